//! Reads a provider's reply.

use std::time::Duration;

use serde_json::Value;

use super::settings::ApiFormat;

/// A model's answer, and why it ended.
pub struct Completion {
    pub text: String,
    pub stop_reason: StopReason,
    /// The number of tokens of the prompt that the provider says it read.
    pub(super) prompt_tokens: Option<u64>,
}

/// The reason why a model stopped writing.
#[derive(PartialEq)]
pub enum StopReason {
    Finished,
    CutOff,
    /// The model refused, for the reason that the provider gave.
    Refused(String),
}

impl Completion {
    /// Reads the completion from a provider's JSON, or returns `None` if that has another shape.
    pub(super) fn read(api: ApiFormat, reply: &Value) -> Option<Self> {
        let (text, stop, refusal) = match api {
            ApiFormat::Anthropic => {
                let content = Some(&reply["content"]).filter(|content| content.is_array())?;
                (text_in(content), &reply["stop_reason"], None)
            }
            ApiFormat::OpenAi | ApiFormat::Compatible => {
                let choice = reply["choices"].get(0)?;
                let message = &choice["message"];
                (
                    text_in(&message["content"]),
                    &choice["finish_reason"],
                    message["refusal"].as_str(),
                )
            }
        };
        let ending = match (refusal, stop.as_str().unwrap_or_default()) {
            (Some(reason), _) if !reason.is_empty() => StopReason::Refused(reason.into()),
            // Gemini adds its reason to the word.
            (_, stop) if stop == "refusal" || stop.starts_with("content_filter") => {
                StopReason::Refused(stop.into())
            }
            (_, "length" | "max_tokens" | "model_context_window_exceeded") => StopReason::CutOff,
            _ => StopReason::Finished,
        };
        Some(Self {
            text,
            stop_reason: ending,
            prompt_tokens: reply["usage"]["prompt_tokens"].as_u64(),
        })
    }

    /// Returns a warning if the provider seems to have read only part of the prompt. Ollama
    /// silently drops what does not fit its context. Only its count of tokens shows that: the count
    /// is below one for each word, or is exactly a usual size of context.
    pub fn truncation_warning(&self, turns: &[String]) -> Option<String> {
        const SMALLEST_CONTEXT: u64 = 512;
        let read = self.prompt_tokens.filter(|read| *read >= SMALLEST_CONTEXT)?;
        let words = turns.iter().flat_map(|turn| turn.split_whitespace()).count() as u64;
        let is_cut = read < words || (read >= 2048 && read.is_power_of_two());
        is_cut.then(|| {
            format!(
                "the prompt seems to have been cut: the model read {read} tokens of {words} \
                 words; for Ollama, start it with a larger OLLAMA_CONTEXT_LENGTH"
            )
        })
    }
}

/// Returns the text of a message's content, which is a string or a list of parts. The parts in
/// which a model reasons are left out.
fn text_in(content: &Value) -> String {
    let Some(parts) = content.as_array() else {
        return content.as_str().unwrap_or_default().to_owned();
    };
    let is_answer = |part: &&Value| part["type"].as_str().is_none_or(|kind| kind.ends_with("text"));
    parts.iter().filter(is_answer).filter_map(|part| part["text"].as_str()).collect()
}

/// An error that a provider reports in the body of its reply.
pub(super) struct ReportedError {
    pub message: String,
    /// The HTTP status that the body names. OpenRouter sends its errors under HTTP 200.
    pub status: Option<u16>,
    /// How long to wait before asking again. Gemini says so here, and not in a header.
    pub retry_delay: Option<Duration>,
}

impl ReportedError {
    /// Finds the error at the top of a reply, in a list, or in the first choice.
    pub fn find(reply: &Value) -> Option<Self> {
        let places = [reply, &reply[0], &reply["choices"][0]];
        let error = places.into_iter().map(|place| &place["error"]).find(|error| {
            error.as_str().is_some_and(|text| !text.is_empty())
                || error.as_object().is_some_and(|keys| !keys.is_empty())
        })?;
        let message = error["message"].as_str().or(error.as_str());
        let mut details = error["details"].as_array().into_iter().flatten();
        let retry_delay = details.find_map(|detail| {
            let seconds = detail["retryDelay"].as_str()?.strip_suffix('s')?;
            Duration::try_from_secs_f64(seconds.parse().ok()?).ok()
        });
        Some(Self {
            message: message.map_or_else(|| error.to_string(), String::from),
            status: error["code"].as_u64().and_then(|code| code.try_into().ok()),
            retry_delay,
        })
    }
}
