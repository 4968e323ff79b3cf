//! Gets an answer from a model: a provider, or else the caller, who is often a model already.
//! Both routes pass one check.

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::llm::loose::Strays;
use crate::llm::{Ending, Provider, loose};
use crate::model::Artifact;
use crate::model::text::{quoted, shorten};
use crate::operation::prelude::*;
use crate::plan::template::replace_placeholders;

#[derive(Args, Clone, Deserialize, JsonSchema)]
pub struct Consultation {
    /// Your answer to the prompt, as JSON
    #[arg(long, value_name = "FILE|-", value_parser = |text: &str| Ok::<_, Error>(Value::from(text)))]
    #[schemars(
        with = "Option<serde_json::Map<String, Value>>",
        description = "Your answer to the prompt of a first call"
    )]
    pub answer: Option<Value>,
}

/// What a model is asked for.
pub trait Shape: DeserializeOwned + JsonSchema {
    /// What a schema cannot say. The error is put to the model, so that it can do better.
    fn check(&self) -> Result<(), String>;
}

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
    /// `store` gets a checked answer. No lock is held until it runs.
    pub fn consult<A: Shape, T>(
        &self,
        cx: &Context,
        prompt: String,
        store: impl FnOnce(A) -> Result<Answer<T>>,
    ) -> Result<Answer<Consulted<T>>> {
        let settings = schemars::generate::SchemaSettings::default()
            .with(|s| (s.inline_subschemas, s.meta_schema) = (true, None));
        let shape = settings.into_generator().into_root_schema_for::<A>().to_value();
        let prompt = format!(
            "{}\n\nAnswer with one JSON object and nothing else, in this schema:\n{shape}\n",
            prompt.trim_end()
        );
        let (answer, provider, model) = if let Some(given) = &self.answer {
            let answer =
                read(cx, &shape, &given.as_str().map_or_else(|| given.to_string(), String::from));
            (
                answer.map_err(|fault| unusable(&fault, "mend the answer and send it again"))?,
                "caller".into(),
                None,
            )
        } else if let Some(provider) = Provider::configured(cx.repo())? {
            (ask(cx, &provider, prompt, &shape)?, provider.name, Some(provider.model))
        } else {
            let next = "nothing was stored: answer the prompt, and call again with the answer \
                        (--answer FILE, or `answer` over MCP); or set FORGEPLAN_LLM_PROVIDER and \
                        FORGEPLAN_LLM_MODEL";
            return Ok(Answer::new(
                Consulted::Asked { stored: false, prompt, answer_schema: shape },
                next,
            ));
        };
        Ok(store(answer)?.map(|outcome| Consulted::Answered { outcome, provider, model }))
    }
}

/// A bad answer gets one attempt at repair.
fn ask<A: Shape>(cx: &Context, provider: &Provider, prompt: String, shape: &Value) -> Result<A> {
    let mut turns = vec![prompt];
    loop {
        cx.store.progress.waiting(&provider.model);
        let completion = provider.complete(&turns, shape, &*cx.store.clock)?;
        cx.store.call.restart(&*cx.store.clock);
        if let Some(warning) = completion.cut_prompt(&turns) {
            cx.remarks.warn(warning);
        }
        let answer = if completion.ending == Ending::CutOff {
            Err("it was cut off at the length limit".into())
        } else {
            read(cx, shape, &completion.text)
        };
        match answer {
            Ok(answer) => return Ok(answer),
            Err(fault) if turns.len() > 1 => {
                return Err(unusable(
                    &fault,
                    "try again, with a stronger model or a higher FORGEPLAN_LLM_MAX_TOKENS",
                ));
            }
            Err(fault) => {
                // Anthropic refuses an empty turn.
                let said = Some(completion.text)
                    .filter(|text| !text.trim().is_empty())
                    .unwrap_or("(nothing)".into());
                turns.extend([
                    said,
                    format!(
                        "That answer cannot be used: {fault}. Send the whole JSON object again, \
                         mended and concise."
                    ),
                ]);
            }
        }
    }
}

fn unusable(fault: &str, fix: &str) -> Error {
    Error::new(
        ErrorCode::InvalidAnswer,
        format!("the answer cannot be used: {}; nothing was stored", shorten(fault, 300)),
        fix,
    )
}

/// Models like to wrap their JSON in a fence or a sentence, or to think aloud first.
fn read<A: Shape>(cx: &Context, shape: &Value, text: &str) -> Result<A, String> {
    let text = text
        .split_once("</think>")
        .filter(|_| text.trim_start().starts_with("<think>"))
        .map_or(text, |(_, rest)| rest);
    let start = text.find('{').ok_or(if text.trim().is_empty() {
        "it is empty"
    } else {
        "it holds no JSON object"
    })?;
    let object = Value::deserialize(&mut serde_json::Deserializer::from_str(&text[start..]))
        .map_err(|error| error.to_string())?;
    let mut strays = Strays::default();
    let object = loose::tighten(object, shape, &mut strays);
    if let Some(fault) = strays.misnamed {
        return Err(fault);
    }
    let answer: A = loose::parse(&object)?;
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

/// An artifact and the start of those that are linked with it, as a prompt quotes them.
pub fn dossier(cx: &Context, id: &Id) -> Result<(Artifact, String, f64)> {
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

pub fn check_has_words(what: &str, text: &str) -> Result<(), String> {
    if text.contains(char::is_alphabetic) { Ok(()) } else { Err(format!("{what} has no words")) }
}

impl<T: Render> Render for Consulted<T> {
    fn render(&self, page: &mut TextOutput) {
        match self {
            Self::Answered { outcome, .. } => outcome.render(page),
            Self::Asked { prompt, .. } => {
                page.is_document = true;
                page.block(prompt);
            }
        }
    }
}
