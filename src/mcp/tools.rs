//! An operation as a tool: its request type gives the schema, and its outcome the result.

use rmcp::model::ToolAnnotations;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::schema;
use crate::llm::loose;
use crate::model::hint::{Hint, Step};
use crate::model::{Error, Result, text};
use crate::operation::context::Invocation;
use crate::operation::definition::Effect::{self, *};
use crate::operation::definition::{Operation, Toolset};
use crate::operation::reply::Answer;

pub const PREFIX: &str = "forgeplan_";
const PAGE: usize = 50;

#[derive(Clone, Copy)]
pub struct Tool {
    pub name: &'static str,
    pub set: Toolset,
    description: &'static str,
    effect: Effect,
    keeps_empty: Option<&'static str>,
    schema: fn() -> Map<String, Value>,
    /// How the command line names the same parameters.
    add_arguments: fn(clap::Command) -> clap::Command,
    perform: fn(&Invocation, &Value, &[&str]) -> Result<Value>,
}

fn perform<O: Operation + DeserializeOwned>(
    setup: &Invocation,
    arguments: &Value,
    offered: &[&str],
) -> Result<Value> {
    let mut reply = setup.perform(&parse::<O>(arguments)?);
    reply.result = reply.result.map_err(|error| error.or_fix(|| SEE_SCHEMA.into()));
    // A next step that is no tool would only mislead. A fix may be for a person.
    if let Ok(Answer { next, failure: None, .. }) = &mut reply.result
        && next.steps().any(|step| !offered.contains(&step.command))
    {
        *next = Hint::default();
    }
    serde_json::to_value(reply).map_err(Error::internal)
}

const SEE_SCHEMA: &str = "call the tool again; its input schema gives the form of each argument";

fn parse<T: DeserializeOwned>(arguments: &Value) -> Result<T> {
    loose::parse(arguments).map_err(refusal)
}

fn refusal(fault: impl Into<String>) -> Error {
    Error::invalid(fault.into()).fix(SEE_SCHEMA)
}

/// The arguments that the adapter takes for itself.
#[derive(Deserialize)]
struct Common {
    workspace: Option<std::path::PathBuf>,
    limit: Option<usize>,
    #[serde(default)]
    offset: usize,
}

impl Tool {
    pub const fn of<O: Operation + DeserializeOwned + JsonSchema>() -> Option<Self> {
        let Some((set, effect, description)) = O::ABOUT.tool else { return None };
        Some(Self {
            name: O::ABOUT.name,
            set,
            description,
            effect,
            keeps_empty: O::ABOUT.keeps_empty,
            schema: schema::of::<O>,
            add_arguments: O::augment_args,
            perform: perform::<O>,
        })
    }

    /// A step as a call of this tool. What only the command line takes, such as `--yes`, is left out.
    pub fn word(&self, step: &Step) -> String {
        let command = (self.add_arguments)(clap::Command::new(self.name));
        let schema = Value::Object((self.schema)());
        let mut arguments = Map::new();
        let operands: Vec<_> = command.get_positionals().collect();
        for (at, value) in step.operands.iter().enumerate() {
            // The last operand may be a list.
            let Some(operand) = operands.get(at).or(operands.last()) else { break };
            let values = arguments.entry(operand.get_id().as_str()).or_insert(json!([]));
            values.as_array_mut().into_iter().for_each(|values| values.push(json!(value)));
        }
        for (long, value) in &step.options {
            let option = command.get_arguments().find(|option| option.get_long() == Some(long));
            let names = option.into_iter().flat_map(|option| [option.get_id().as_str(), long]);
            if let Some(name) =
                names.into_iter().find(|name| schema["properties"][name].is_object())
            {
                arguments.insert(name.into(), value.as_deref().unwrap_or("true").into());
            }
        }
        let arguments = loose::tighten(arguments.into(), &schema, &mut Default::default());
        format!("{PREFIX}{} {arguments}", self.name)
    }

    pub fn definition(&self) -> rmcp::model::Tool {
        let mut schema = (self.schema)();
        if self.effect == Lists {
            schema["properties"]["limit"] =
                json!({ "type": "integer", "description": "Items per list; 50" });
            schema["properties"]["offset"] =
                json!({ "type": "integer", "description": "Items to skip" });
        }
        let annotations = ToolAnnotations::new()
            .read_only(matches!(self.effect, Reads | Lists))
            .destructive(matches!(self.effect, Alters | Rewrites))
            .idempotent(matches!(self.effect, Reads | Lists | Ensures | Alters))
            .open_world(self.effect == Consults);
        rmcp::model::Tool::new(format!("{PREFIX}{}", self.name), self.description, schema)
            .with_annotations(annotations)
    }

    pub fn call(
        &self,
        mut setup: Invocation,
        arguments: Map<String, Value>,
        offered: &[&str],
    ) -> Result<Value> {
        let arguments = self.tighten(arguments)?;
        let unknown = self.unknown(&arguments);
        // A write that dropped `dry_run`, or a misspelt `agent`, would do what nobody asked for.
        if let Some(unknown) = unknown.as_ref().filter(|_| !matches!(self.effect, Reads | Lists)) {
            return Err(refusal(unknown));
        }
        let Common { workspace, limit, offset } = parse(&arguments)?;
        setup.dir =
            workspace.map(|path| setup.dir.clone().unwrap_or_default().join(path)).or(setup.dir);
        let mut reply = (self.perform)(&setup, &arguments, offered)?;
        if self.effect == Lists {
            page(&mut reply, offset, limit.unwrap_or(PAGE).max(1));
        }
        for (warnings, text) in
            reply.get_mut("warnings").and_then(Value::as_array_mut).into_iter().zip(unknown)
        {
            warnings.push(text.into());
        }
        Ok(reply)
    }

    fn tighten(&self, given: Map<String, Value>) -> Result<Value> {
        let is_empty = |key: &str| given.get(key).is_some_and(|value| value == "");
        let empty_body = is_empty("body");
        let kept_empty = self.keeps_empty.filter(|key| is_empty(key));
        let schema = Value::Object((*self.definition().input_schema).clone());
        let mut arguments = loose::tighten(given.into(), &schema, &mut Default::default());
        // An empty text clears a section, or a claim's note.
        if empty_body && arguments["section"].is_string() {
            arguments["body"] = "".into();
        }
        if let Some(key) = kept_empty {
            arguments[key] = "".into();
        }
        if let Some(kinds) = arguments["kind"].as_array() {
            arguments["kind"] = text::joined(kinds.iter().filter_map(Value::as_str), ",").into();
        }
        // No claim has the token 0.
        if arguments["token"] == 0 {
            arguments["token"] = Value::Null;
        }
        let file = arguments["body"].as_str().and_then(|body| body.trim().strip_prefix('@'));
        if file.is_some_and(|file| {
            let is_word = file.contains(['/', '.']) && !file.contains(char::is_whitespace);
            is_word || (file.ends_with(".md") && !file.contains('\n'))
        }) {
            return Err(refusal(
                "`body`: a tool reads no file, so `@path` would replace the text with that path; \
                 send the text itself, or edit the working file and call update with only `id`",
            ));
        }
        Ok(arguments)
    }

    /// Says which argument the tool does not take, if any.
    fn unknown(&self, arguments: &Value) -> Option<String> {
        /// Other names for parameters; `agent`, which callers are told to pass freely; and what
        /// Gemini CLI adds to every tool.
        const TOLERATED: [&str; 7] =
            ["part_of", "in", "parent_id", "type", "task", "agent", "wait_for_previous"];
        let schema = self.definition().input_schema;
        let known = schema["properties"].as_object()?;
        let key = arguments
            .as_object()?
            .keys()
            .find(|key| !known.contains_key(*key) && !TOLERATED.contains(&key.as_str()))?;
        Some(format!(
            "{} is not a parameter of this tool, which takes {}",
            text::quoted(key),
            text::list(known.keys())
        ))
    }
}

/// Cuts every list in a reply to the same window, and says so.
fn page(reply: &mut Value, offset: usize, limit: usize) {
    let mut lists = Vec::new();
    for (key, value) in reply.as_object_mut().into_iter().flatten() {
        match (key.as_str(), value) {
            ("warnings" | "hints" | "next_actions", _) => {}
            // There is always one bucket for each agent.
            ("buckets", Value::Array(buckets)) => {
                lists.extend(buckets.iter_mut().filter_map(Value::as_array_mut))
            }
            (_, value) => lists.extend(value.as_array_mut()),
        }
    }
    let end = offset.saturating_add(limit);
    let was_cut = lists.iter().any(|list| list.len() > end);
    for list in lists {
        list.truncate(end);
        list.drain(..offset.min(list.len()));
    }
    if was_cut {
        reply["truncated"] = true.into();
        reply["next_offset"] = end.into();
    }
}
