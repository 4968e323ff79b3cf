//! Gets a JSON answer from a model: from a coding agent, from a configured provider, or else from
//! the caller, who is often a model already. All answers are validated in the same way.

use std::ffi::OsString;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::coding_agents::CodingAgent;
use crate::llm::loose_json::UnknownKeys;
use crate::llm::{Provider, StopReason, loose_json};
use crate::model::Artifact;
use crate::model::text::{quoted, shorten};
use crate::operation::prelude::*;
use crate::plan::template::replace_placeholders;
use crate::runner::agent_questions::AgentQuestions;

#[derive(Args, Clone, Deserialize, JsonSchema)]
pub struct Consultation {
    /// Your answer to the prompt, as JSON
    #[arg(long, value_name = "FILE|-", value_parser = |text: &str| Ok::<_, Error>(Value::from(text)))]
    #[schemars(
        with = "Option<serde_json::Map<String, Value>>",
        description = "Your answer to the prompt of a first call"
    )]
    pub answer: Option<Value>,
    /// The coding agent to ask, which may read the code: claude, codex, gemini or opencode
    #[arg(long, value_name = "AGENT", conflicts_with = "answer")]
    #[serde(skip)]
    with: Option<CodingAgent>,
    /// Further arguments for that agent
    #[arg(last = true, requires = "with", value_name = "ARGUMENTS")]
    #[serde(skip)]
    arguments: Vec<OsString>,
}

/// The type of an answer that a model is asked for.
pub trait ModelAnswer: DeserializeOwned + JsonSchema {
    /// Checks the rules that a JSON schema cannot express. The error is sent to the model, so that
    /// it can do better.
    fn check(&self) -> Result<(), String>;
}

/// The result of a command that needs a model: the prompt for the caller to answer, or the outcome
/// of an answer.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Consulted<T> {
    Asked {
        stored: bool,
        prompt: String,
        answer_schema: Value,
    },
    Answered {
        #[serde(flatten)]
        outcome: T,
        provider: String,
        model: Option<String>,
    },
}

impl Consultation {
    /// Returns the coding agent that `--with` names.
    pub fn agent(&self) -> Option<CodingAgent> {
        self.with
    }

    /// Gets an answer to `prompt` from `--answer`, `--with` or the configured provider, validates
    /// it, and passes it to `store`. With none of them, it returns the prompt for the caller.
    /// No lock is held until `store` runs.
    pub fn consult<A: ModelAnswer, T>(
        &self,
        cx: &Context,
        prompt: String,
        store: impl FnOnce(A) -> Result<Answer<T>>,
    ) -> Result<Answer<Consulted<T>>> {
        let settings = schemars::generate::SchemaSettings::default().with(|settings| {
            settings.inline_subschemas = true;
            settings.meta_schema = None;
        });
        let schema = settings.into_generator().into_root_schema_for::<A>().to_value();
        let prompt = format!(
            "{}\n\nAnswer with one JSON object and nothing else, in this schema:\n{schema}\n",
            prompt.trim_end()
        );
        let (answer, provider, model) = if let Some(from_caller) = &self.answer {
            let answer = parse_answer(
                cx,
                &schema,
                &from_caller.as_str().map_or_else(|| from_caller.to_string(), String::from),
            );
            (
                answer.map_err(|problem| {
                    unusable(&problem, "correct the answer and send it again")
                })?,
                "caller".into(),
                None,
            )
        } else if let Some(agent) = self.with {
            let questions = AgentQuestions::open(cx, agent, &self.arguments)?;
            (ask_agent(cx, questions, &prompt, &schema)?, agent.to_string(), None)
        } else if let Some(provider) = Provider::configured(cx.repo())? {
            (ask_provider(cx, &provider, prompt, &schema)?, provider.name, Some(provider.model))
        } else {
            let next = "nothing was stored: answer the prompt, and call again with the answer \
                        (--answer FILE, or `answer` over MCP); or name a coding agent with \
                        --with; or set FORGEPLAN_LLM_PROVIDER and FORGEPLAN_LLM_MODEL";
            return Ok(Answer::new(
                Consulted::Asked { stored: false, prompt, answer_schema: schema },
                next,
            ));
        };
        Ok(store(answer)?.map(|outcome| Consulted::Answered { outcome, provider, model }))
    }
}

/// Sends the prompt to the provider, and returns its validated answer. After an unusable answer,
/// the model is told what was wrong and gets one more try.
fn ask_provider<A: ModelAnswer>(
    cx: &Context,
    provider: &Provider,
    prompt: String,
    schema: &Value,
) -> Result<A> {
    let mut turns = vec![prompt];
    loop {
        cx.store.progress.waiting(&provider.model);
        let completion = provider.complete(&turns, schema, &*cx.store.clock)?;
        cx.store.call.restart(&*cx.store.clock);
        if let Some(warning) = completion.truncation_warning(&turns) {
            cx.remarks.warn(warning);
        }
        let answer = if completion.stop_reason == StopReason::CutOff {
            Err("it was cut off at the length limit".into())
        } else {
            parse_answer(cx, schema, &completion.text)
        };
        match answer {
            Ok(answer) => return Ok(answer),
            Err(problem) if turns.len() > 1 => {
                return Err(unusable(
                    &problem,
                    "try again, with a stronger model or a higher FORGEPLAN_LLM_MAX_TOKENS",
                ));
            }
            Err(problem) => {
                // Anthropic refuses an empty turn.
                let bad_answer = if completion.text.trim().is_empty() {
                    "(nothing)".into()
                } else {
                    completion.text
                };
                turns.extend([bad_answer, request_to_correct(&problem)]);
            }
        }
    }
}

/// Sends the prompt to a coding agent, and returns its validated answer. After an unusable answer,
/// the agent is told what was wrong and gets one more try.
fn ask_agent<A: ModelAnswer>(
    cx: &Context,
    mut questions: AgentQuestions,
    prompt: &str,
    schema: &Value,
) -> Result<A> {
    let prompt =
        format!("You may read the code in your working folder. Change nothing.\n\n{prompt}");
    let problem = match parse_answer(cx, schema, &questions.ask(&prompt)?) {
        Ok(answer) => return Ok(answer),
        Err(problem) => problem,
    };
    let second_answer = questions.ask(&request_to_correct(&problem))?;
    parse_answer(cx, schema, &second_answer)
        .map_err(|problem| unusable(&problem, "try again, or with another agent"))
}

fn request_to_correct(problem: &str) -> String {
    format!(
        "That answer cannot be used: {problem}. Send the whole JSON object again, corrected and concise."
    )
}

/// Returns the error for an answer that cannot be used.
fn unusable(problem: &str, fix: &str) -> Error {
    Error::new(
        ErrorCode::InvalidAnswer,
        format!("the answer cannot be used: {}; nothing was stored", shorten(problem, 300)),
        fix,
    )
}

/// Extracts the JSON object from a model's text, and validates it. Models like to wrap their JSON
/// in a fence or a sentence, or to think aloud first. Keys that the schema lacks are dropped with a
/// warning.
fn parse_answer<A: ModelAnswer>(cx: &Context, schema: &Value, text: &str) -> Result<A, String> {
    let text = match text.split_once("</think>") {
        Some((_, rest)) if text.trim_start().starts_with("<think>") => rest,
        _ => text,
    };
    // A sentence before a fenced answer may have braces of its own.
    let fenced = text
        .split_once("```json\n")
        .filter(|(before, _)| !before.contains("{\"") && !before.trim_start().starts_with('{'));
    let text = fenced.map_or(text, |(_, answer)| answer);
    let start = text.find('{').ok_or(if text.trim().is_empty() {
        "it is empty"
    } else {
        "it contains no JSON object"
    })?;
    let object = Value::deserialize(&mut serde_json::Deserializer::from_str(&text[start..]))
        .map_err(|error| error.to_string())?;
    let mut strays = UnknownKeys::default();
    let object = loose_json::coerce(object, schema, &mut strays);
    if let Some(problem) = strays.misnamed {
        return Err(problem);
    }
    let answer: A = loose_json::parse(&object)?;
    answer.check()?;
    for key in strays.keys {
        cx.warn(format!("the answer's {} is not in the schema, and was not stored", quoted(&key)));
    }
    Ok(answer)
}

/// Fills in `{{name}}` in one pass, so that a value is never taken for a placeholder.
pub fn fill(template: &str, values: &[(&str, &str)]) -> String {
    replace_placeholders(template, |name| {
        values.iter().find(|(key, _)| *key == name).map(|(_, value)| value.trim().to_owned())
    })
}

/// Returns the artifact, the text that quotes it and the start of its linked artifacts for a
/// prompt, and its evidence score (`r_eff`).
pub fn quote_with_links(cx: &Context, id: &Id) -> Result<(Artifact, String, f64)> {
    const MOST_LINKED: usize = 12;
    let snapshot = cx.read()?;
    let artifact = cx.view(&snapshot, id)?.readable()?;
    let mut catalog = snapshot.catalog()?;
    let summary = catalog.overlay(&artifact).clone();
    let quote = |artifact: &Artifact, max_chars: usize| {
        let record = artifact.record();
        let body = shorten(artifact.body().trim(), max_chars);
        let links = crate::model::text::list(
            record.links.iter().map(|link| format!("{} {}", link.relation, link.target)),
        );
        format!(
            "<document id=\"{}\" status=\"{}\" links=\"{links}\">\n{}\n\n{body}\n</document>\n\n",
            record.id, record.status, record.title
        )
    };
    let mut text = quote(&artifact, 60_000);
    for linked in catalog.neighbours(artifact.record()).into_iter().take(MOST_LINKED) {
        text += &quote(&snapshot.artifact_at(&linked.path)?, 2000);
    }
    Ok((artifact, text, crate::plan::score::score(&catalog, &summary, cx.now()).r_eff))
}

/// Fails if the text has no letters. `what` names the text in the error.
pub fn check_has_words(what: &str, text: &str) -> Result<(), String> {
    if text.contains(char::is_alphabetic) { Ok(()) } else { Err(format!("{what} has no words")) }
}

impl<T: Render> Render for Consulted<T> {
    fn render(&self, out: &mut TextOutput) {
        match self {
            Self::Answered { outcome, .. } => outcome.render(out),
            Self::Asked { prompt, .. } => {
                out.is_document = true;
                out.block(prompt);
            }
        }
    }
}
