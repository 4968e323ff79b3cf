//! Hints, which tell the user what to do next. The commands in a hint are values, so that each
//! front end can word them its own way.

use std::cell::RefCell;
use std::fmt::{self, Display};
use std::rc::Rc;

/// A suggested next step or fix: a sequence of prose and commands, in reading order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hint(Vec<HintPart>);

/// A piece of a hint: either prose or a command.
#[derive(Clone, Debug, PartialEq)]
pub enum HintPart {
    Prose(String),
    Step(Step),
}

/// A command with its arguments. A value such as `<why>` is a blank for the reader to fill in.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub command: &'static str,
    pub operands: Vec<String>,
    /// The options, by their long names. A flag has no value.
    pub options: Vec<(&'static str, Option<String>)>,
}

/// A function with which a front end turns a command into text.
pub type Wording = Rc<dyn Fn(&Step) -> String>;

thread_local!(static WORDING: RefCell<Option<Wording>> = const { RefCell::new(None) });

/// Sets how this thread turns commands into text. This is thread-local because hints are serialized
/// deep inside outcomes, where serde can pass no context.
pub fn word_steps_with(wording: Wording) {
    WORDING.set(Some(wording));
}

/// Starts a hint with a forgeplan command.
pub fn step(command: &'static str) -> Hint {
    Hint::default().step(command)
}

/// Starts a hint with some text.
pub fn prose(text: impl Into<String>) -> Hint {
    Hint::default().prose(text)
}

impl Hint {
    /// Appends text.
    pub fn prose(mut self, text: impl Into<String>) -> Self {
        self.0.push(HintPart::Prose(text.into()));
        self
    }

    /// Appends a forgeplan command.
    pub fn step(mut self, command: &'static str) -> Self {
        self.0.push(HintPart::Step(Step { command, operands: Vec::new(), options: Vec::new() }));
        self
    }

    /// Applies `change` to the command that ends the hint. Does nothing if the hint ends with
    /// prose.
    fn change_last_step(mut self, change: impl FnOnce(&mut Step)) -> Self {
        if let Some(HintPart::Step(step)) = self.0.last_mut() {
            change(step);
        }
        self
    }

    /// Adds a positional argument to the last command.
    pub fn on(self, operand: impl Display) -> Self {
        self.change_last_step(|step| step.operands.push(operand.to_string()))
    }

    /// Adds `--name` to the last command.
    pub fn flag(self, name: &'static str) -> Self {
        self.change_last_step(|step| step.options.push((name, None)))
    }

    /// Adds `--name value` to the last command.
    pub fn with(self, name: &'static str, value: impl Display) -> Self {
        self.change_last_step(|step| step.options.push((name, Some(value.to_string()))))
    }

    /// Adds `--name value` to the last command once for each of the values, of which there may be
    /// none.
    pub fn with_any(self, name: &'static str, values: impl IntoIterator<Item: Display>) -> Self {
        values.into_iter().fold(self, |hint, value| hint.with(name, value))
    }

    /// Appends another hint.
    pub fn then(mut self, rest: Self) -> Self {
        self.0.extend(rest.0);
        self
    }

    pub fn parts(&self) -> &[HintPart] {
        &self.0
    }

    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.0
            .iter()
            .filter_map(|part| if let HintPart::Step(step) = part { Some(step) } else { None })
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Step {
    /// Renders the command as a shell command line. `extra_options` are added after its own
    /// options, and must be quoted already.
    pub fn shell_line(&self, extra_options: Option<&str>) -> String {
        let is_placeholder = |text: &str| {
            text.starts_with('<') && text.chars().all(|c| c.is_alphabetic() || "<>. ".contains(c))
        };
        let quote = |text: &String| match is_placeholder(text) {
            true => format!("\"{text}\""),
            false => shell_words::quote(text).into_owned(),
        };
        let operands = self.operands.iter().map(quote);
        let options = self.options.iter().map(|(name, value)| match value {
            Some(value) if value.starts_with('-') => format!("--{name}={}", quote(value)),
            Some(value) => format!("--{name} {}", quote(value)),
            None => format!("--{name}"),
        });
        let options = options.chain(extra_options.map(String::from));
        let mut line = vec!["forgeplan".to_owned(), self.command.into()];
        if self.operands.iter().any(|operand| operand.starts_with('-')) {
            line.extend(options.chain(["--".into()]).chain(operands));
        } else {
            line.extend(operands.chain(options));
        }
        line.join(" ")
    }
}

impl<T: Into<String>> From<T> for Hint {
    fn from(text: T) -> Self {
        prose(text)
    }
}

impl Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let wording = WORDING.with_borrow(Clone::clone);
        f.write_str(&wording.map_or_else(|| self.shell_line(None), |word| word(self)))
    }
}

impl Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|part| match part {
            HintPart::Prose(text) => f.write_str(text),
            HintPart::Step(step) => step.fmt(f),
        })
    }
}

impl serde::Serialize for Hint {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(self)
    }
}
