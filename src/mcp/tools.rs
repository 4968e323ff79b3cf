//! Offers an operation as an MCP tool. Its request type gives the schema, and its outcome gives the
//! result.

use rmcp::model::ToolAnnotations;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::schema;
use crate::llm::loose_json;
use crate::model::hint::{Hint, Step};
use crate::model::{Error, Result, text};
use crate::operation::context::Invocation;
use crate::operation::definition::Effect::{self, *};
use crate::operation::definition::{Operation, Toolset};
use crate::operation::reply::Answer;

pub const PREFIX: &str = "forgeplan_";
/// The number of items that a list in a reply has by default.
const PAGE_SIZE: usize = 50;

/// One MCP tool.
#[derive(Clone, Copy)]
pub struct Tool {
    pub name: &'static str,
    /// The command that does the same on the command line, and that hints name.
    pub command: &'static str,
    pub set: Toolset,
    description: &'static str,
    effect: Effect,
    keeps_empty: Option<&'static str>,
    schema: fn() -> Map<String, Value>,
    /// Adds the command's arguments to a clap parser, from which we learn how the command line
    /// names each parameter.
    add_arguments: fn(clap::Command) -> clap::Command,
    perform: fn(&Invocation, &Value, &[&str]) -> Result<Value>,
}

/// Parses a tool's arguments, runs its operation, and returns the reply as JSON. `offered` has
/// the commands that a next step may refer to.
fn perform<O: Operation + DeserializeOwned>(
    invocation: &Invocation,
    arguments: &Value,
    offered: &[&str],
) -> Result<Value> {
    let mut reply = invocation.perform(&parse::<O>(arguments)?);
    reply.result = reply.result.map_err(|error| error.or_fix(|| SEE_SCHEMA.into()));
    // A next step that is not an offered tool would only mislead. A fix stays, since it may be
    // meant for a person.
    if let Ok(Answer { next, failure: None, .. }) = &mut reply.result
        && next.steps().any(|step| !offered.contains(&step.command))
    {
        *next = Hint::default();
    }
    serde_json::to_value(reply).map_err(Error::internal)
}

const SEE_SCHEMA: &str = "call the tool again; its input schema gives the form of each argument";

fn parse<T: DeserializeOwned>(arguments: &Value) -> Result<T> {
    loose_json::parse(arguments).map_err(refusal)
}

fn refusal(fault: impl Into<String>) -> Error {
    Error::invalid(fault.into()).fix(SEE_SCHEMA)
}

/// The arguments that the MCP layer handles for every tool.
#[derive(Deserialize)]
struct CommonArguments {
    workspace: Option<std::path::PathBuf>,
    limit: Option<usize>,
    #[serde(default)]
    offset: usize,
}

impl Tool {
    /// Makes the tool for the operation `O`, or returns `None` if that is not offered over MCP.
    pub const fn for_operation<O: Operation + DeserializeOwned + JsonSchema>() -> Option<Self> {
        let Some((set, effect, description)) = O::ABOUT.tool else { return None };
        Some(Self {
            name: O::ABOUT.tool_name,
            command: O::ABOUT.name,
            set,
            description,
            effect,
            keeps_empty: O::ABOUT.keeps_empty,
            schema: schema::input_schema::<O>,
            add_arguments: O::augment_args,
            perform: perform::<O>,
        })
    }

    /// Formats a hint's command as a call of this tool, with JSON arguments. Flags that only the
    /// command line takes, such as `--yes`, are left out.
    pub fn format_step(&self, step: &Step) -> String {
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
        let arguments = loose_json::coerce(arguments.into(), &schema, &mut Default::default());
        format!("{PREFIX}{} {arguments}", self.name)
    }

    /// Returns the tool's name, description, schema and annotations, as the client lists them.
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

    /// Runs the tool. An unknown argument makes a write fail, and only adds a warning to a read.
    /// Long lists are cut to one page.
    pub fn call(
        &self,
        mut invocation: Invocation,
        arguments: Map<String, Value>,
        offered: &[&str],
    ) -> Result<Value> {
        let arguments = self.coerce_arguments(arguments)?;
        let unknown = self.unknown_argument(&arguments);
        // A write that dropped `dry_run`, or a misspelt `agent`, would do what nobody asked for.
        if let Some(unknown) = unknown.as_ref().filter(|_| !matches!(self.effect, Reads | Lists)) {
            return Err(refusal(unknown));
        }
        let CommonArguments { workspace, limit, offset } = parse(&arguments)?;
        invocation.dir = workspace
            .map(|path| invocation.dir.clone().unwrap_or_default().join(path))
            .or(invocation.dir);
        let mut reply = (self.perform)(&invocation, &arguments, offered)?;
        if self.effect == Lists {
            paginate(&mut reply, offset, limit.unwrap_or(PAGE_SIZE).max(1));
        }
        for (warnings, text) in
            reply.get_mut("warnings").and_then(Value::as_array_mut).into_iter().zip(unknown)
        {
            warnings.push(text.into());
        }
        Ok(reply)
    }

    /// Converts the arguments that a model sent to the types that the schema asks for. It refuses a
    /// body that is `@path`, since a tool reads no files.
    fn coerce_arguments(&self, given: Map<String, Value>) -> Result<Value> {
        let is_empty = |key: &str| given.get(key).is_some_and(|value| value == "");
        let empty_body = is_empty("body");
        let kept_empty = self.keeps_empty.filter(|key| is_empty(key));
        let schema = Value::Object((*self.definition().input_schema).clone());
        let mut arguments = loose_json::coerce(given.into(), &schema, &mut Default::default());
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

    /// Returns a message that names the first argument that the tool does not take, if there is
    /// one.
    fn unknown_argument(&self, arguments: &Value) -> Option<String> {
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

/// Cuts every list in a reply to the same window, and adds the next offset if any list goes on.
fn paginate(reply: &mut Value, offset: usize, limit: usize) {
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
