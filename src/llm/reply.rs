//! Reads a provider's reply.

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
                let blocks = reply["content"].as_array()?.iter();
                let text = blocks.filter_map(|block| block["text"].as_str()).collect();
                (text, &reply["stop_reason"], None)
            }
            ApiFormat::OpenAi | ApiFormat::Compatible => {
                let choice = reply["choices"].get(0)?;
                let message = &choice["message"];
                let text = message["content"].as_str().unwrap_or_default().to_owned();
                (text, &choice["finish_reason"], message["refusal"].as_str())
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
