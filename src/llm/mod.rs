//! Asks a language model for a completion, over the OpenAI-compatible API or Anthropic's.

pub mod loose_json;
mod reply;
mod settings;

use std::net::IpAddr;
use std::time::Duration;

use serde_json::{Value, json};
use ureq::http::Uri;
use ureq::tls::{RootCerts, TlsConfig};

use self::reply::ReportedError;
pub use self::reply::{Completion, StopReason};
use self::settings::ApiFormat;
pub use self::settings::Provider;
use crate::git::url::redact;
use crate::model::text::{one_line, shorten};
use crate::model::{Error, ErrorCode, Result, Retry};
use crate::sys::Clock;

const ATTEMPTS: u32 = 3;
/// The longest wait before a retry. If a provider asks for more, we report its error instead.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// A request to the provider that failed.
struct RequestFailure {
    message: String,
    /// Whether to try again and, if the provider said so, after how long.
    retry: Option<Option<Duration>>,
}

impl RequestFailure {
    /// Describes a reply that has an error. `asked` is the wait that its header asks for.
    fn from_reply(status: u16, asked: Option<Duration>, error: ReportedError) -> Self {
        let status = if status == 200 { error.status.unwrap_or(status) } else { status };
        let asked = asked.max(error.retry_delay);
        let wait =
            asked.map_or(String::new(), |wait| format!(" (retry after {} s)", wait.as_secs()));
        Self {
            message: format!("HTTP {status}{wait}: {}", error.message),
            retry: matches!(status, 408 | 429 | 500..).then_some(asked),
        }
    }
}

impl Provider {
    /// Asks the model for an answer, and retries after a temporary failure. `turns` alternate
    /// between the user and the model. `shape` is the JSON schema of the answer.
    pub fn complete(
        &self,
        turns: &[String],
        shape: &Value,
        clock: &dyn Clock,
    ) -> Result<Completion> {
        let body = self.request(turns, shape).to_string();
        let mut attempt = 1;
        loop {
            let failure = match self.post(&body, clock) {
                Ok(completion) => return self.check_usable(completion),
                Err(failure) => failure,
            };
            match failure
                .retry
                .map(|asked| asked.unwrap_or(Duration::from_millis(250) * (1 << attempt)))
            {
                Some(wait) if attempt < ATTEMPTS && wait <= LONGEST_WAIT => {
                    tracing::debug!("asking {} again in {wait:.1?}", self.name);
                    clock.sleep(wait);
                }
                _ if failure.retry.is_some() => {
                    return Err(self.failed(&failure.message).retry(Retry::MayHelp));
                }
                _ => return Err(self.failed(&failure.message)),
            }
            attempt += 1;
        }
    }

    /// Passes a completion on, unless asking again could not improve it. It fails if the model
    /// refused, or used up its tokens on reasoning before it answered.
    fn check_usable(&self, completion: Completion) -> Result<Completion> {
        let (why, fix) = match &completion.stop_reason {
            StopReason::Refused(reason) => (
                format!("the model refused to answer: {reason}"),
                "reword the request, or use another model".into(),
            ),
            StopReason::CutOff if completion.text.trim().is_empty() => (
                format!(
                    "the model reached the limit of {} tokens while reasoning, before it answered",
                    self.max_tokens
                ),
                format!("export FORGEPLAN_LLM_MAX_TOKENS={}", self.max_tokens * 2),
            ),
            StopReason::CutOff | StopReason::Finished => return Ok(completion),
        };
        Err(Error::new(ErrorCode::InvalidAnswer, self.failed(&why).message, fix))
    }

    /// Builds the JSON body of a request in this provider's format.
    fn request(&self, turns: &[String], shape: &Value) -> Value {
        let messages: Vec<Value> = turns
            .iter()
            .zip(["user", "assistant"].iter().cycle())
            .map(|(text, role)| json!({ "role": role, "content": text }))
            .collect();
        let mut request = json!({ "model": self.model, "messages": messages });
        // OpenAI's newer models refuse `max_tokens`, which the others still expect.
        request
            [if self.api == ApiFormat::OpenAi { "max_completion_tokens" } else { "max_tokens" }] =
            self.max_tokens.into();
        if self.api != ApiFormat::Anthropic {
            let schema = json!({ "name": "answer", "schema": shape });
            request["response_format"] = json!({ "type": "json_schema", "json_schema": schema });
        }
        request
    }

    /// Sends one request, and reads the completion from the response.
    fn post(&self, body: &str, clock: &dyn Clock) -> Result<Completion, RequestFailure> {
        // A redirect could take the key to another host.
        let mut config = ureq::Agent::config_builder()
            .max_redirects(0)
            .timeout_global(Some(self.timeout))
            .http_status_as_error(false)
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build());
        if self.is_on_this_machine() {
            config = config.proxy(None);
        }
        let path = if self.api == ApiFormat::Anthropic { "messages" } else { "chat/completions" };
        let request = config
            .build()
            .new_agent()
            .post(format!("{}/{path}", self.base_url.trim_end_matches('/')));
        let request = match (self.api, &self.key) {
            (ApiFormat::Anthropic, key) => request
                .header("anthropic-version", "2023-06-01")
                .header("x-api-key", key.as_deref().unwrap_or_default()),
            (_, Some(key)) => request.header("authorization", format!("Bearer {key}")),
            (_, None) => request,
        };
        let broken = |error: ureq::Error| match error {
            ureq::Error::Timeout(_) => RequestFailure {
                message: format!("no answer in {} s", self.timeout.as_secs()),
                retry: None,
            },
            error => RequestFailure {
                retry: matches!(error, ureq::Error::Io(_)).then_some(None),
                message: error.to_string(),
            },
        };
        let mut response = request.content_type("application/json").send(body).map_err(broken)?;
        let status = response.status().as_u16();
        let text = response.body_mut().read_to_string().map_err(broken)?;
        let reply: Value = serde_json::from_str(&text).unwrap_or_default();
        let error = ReportedError::find(&reply);
        if status != 200 || error.is_some() {
            let header = response.headers().get("retry-after");
            let asked = header.and_then(|value| retry_after(value.to_str().ok()?, clock));
            let error =
                error.unwrap_or(ReportedError { message: text, status: None, retry_delay: None });
            return Err(RequestFailure::from_reply(status, asked, error));
        }
        let completion = Completion::read(self.api, &reply).ok_or_else(|| RequestFailure {
            message: format!("its reply is not a completion: {text}"),
            retry: None,
        })?;
        Ok(Completion { text: self.hide_key(completion.text), ..completion })
    }

    /// Whether the provider runs on this machine, where a proxy could not reach it.
    fn is_on_this_machine(&self) -> bool {
        let url = self.base_url.parse::<Uri>().unwrap_or_default();
        let host = url.host().unwrap_or_default().trim_matches(['[', ']']);
        let is_local = |address: IpAddr| address.is_loopback() || address.is_unspecified();
        host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(is_local)
    }

    /// Replaces the API key in a text with `***`.
    fn hide_key(&self, text: String) -> String {
        self.key
            .as_ref()
            .filter(|key| key.len() >= 8)
            .map(|key| text.replace(key, "***"))
            .unwrap_or(text)
    }

    /// Makes the error for a failed request, with no key or password in its message.
    fn failed(&self, message: &str) -> Error {
        let message = shorten(&one_line(&self.hide_key(message.to_owned())), 400);
        let message = redact(&format!("{} at {} failed: {message}", self.name, self.base_url));
        Error::new(
            ErrorCode::ProviderFailed,
            message,
            "check the FORGEPLAN_LLM_* settings, or try again later",
        )
    }
}

/// Reads a `Retry-After` header, which is a number of seconds or an HTTP date.
fn retry_after(text: &str, clock: &dyn Clock) -> Option<Duration> {
    let until = || {
        Some(
            (chrono::DateTime::parse_from_rfc2822(text).ok()?.timestamp() - clock.unix_time())
                .max(0) as f64,
        )
    };
    Duration::try_from_secs_f64(text.trim().parse().ok().or_else(until)?).ok()
}
