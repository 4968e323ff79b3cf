//! Reads the settings that say which provider to ask. They come from the environment and the user's
//! own git config. They never come from the ledger or a tracked file, since those could send a key
//! elsewhere.

use std::time::Duration;

use crate::git::Repo;
use crate::model::text::quoted;
use crate::model::{Error, Result};

/// The API format that a provider speaks.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ApiFormat {
    OpenAi,
    Compatible,
    Anthropic,
}

/// A configured provider of a language model.
pub struct Provider {
    pub name: String,
    pub model: String,
    pub(super) api: ApiFormat,
    pub(super) base_url: String,
    pub(super) key: Option<String>,
    pub(super) max_tokens: u64,
    pub(super) timeout: Duration,
}

impl Provider {
    /// Returns the provider that the user has configured, or `None` unless a provider or a URL is
    /// named. An API key that merely happens to be set makes us send nothing.
    pub fn configured(repo: &Repo) -> Result<Option<Self>> {
        let variable = |name: &str| {
            std::env::var(name)
                .ok()
                .map(|value| value.trim().to_owned())
                .filter(|value| !value.is_empty())
        };
        // git ignores a key's case, so BASE_URL is `baseUrl`.
        let setting = |name: &str| {
            variable(&format!("FORGEPLAN_LLM_{name}")).or_else(|| {
                repo.config().get_untracked(&format!("forgeplan.llm.{}", name.replace('_', "")))
            })
        };
        let unset = |name: &str, provider: &str| {
            Error::invalid(format!("the provider {} needs {name}", quoted(provider)))
                .fix(format!("export {name}=…"))
        };
        let number = |name: &str, default: u64| {
            let parse =
                |text: String| text.parse().ok().filter(|number| (1..=1_000_000).contains(number));
            setting(name).map_or(Some(default), parse).ok_or_else(|| {
                Error::invalid(format!("FORGEPLAN_LLM_{name} must be a whole number above 0"))
            })
        };
        let url = setting("BASE_URL");
        let Some(name) = setting("PROVIDER").or(url.as_ref().map(|_| "openai-compatible".into()))
        else {
            return Ok(None);
        };
        let name = name.to_lowercase();
        let (api, usual_url, usual_key) = match name.as_str() {
            "none" => return Ok(None),
            "openai" => {
                (ApiFormat::OpenAi, Some("https://api.openai.com/v1"), Some("OPENAI_API_KEY"))
            }
            "claude" | "anthropic" => (
                ApiFormat::Anthropic,
                Some("https://api.anthropic.com/v1"),
                Some("ANTHROPIC_API_KEY"),
            ),
            "gemini" => (
                ApiFormat::Compatible,
                Some("https://generativelanguage.googleapis.com/v1beta/openai"),
                Some("GEMINI_API_KEY"),
            ),
            "ollama" => (ApiFormat::Compatible, Some("http://localhost:11434/v1"), None),
            _ => (ApiFormat::Compatible, None, None),
        };
        let key_name = setting("API_KEY_ENV").or(usual_key.map(String::from));
        // Someone may have put the key itself there, so the setting is not echoed.
        let shown = usual_key
            .filter(|usual| key_name.as_deref() == Some(usual))
            .unwrap_or("the variable that FORGEPLAN_LLM_API_KEY_ENV names");
        Ok(Some(Self {
            api,
            base_url: url
                .or(usual_url.map(String::from))
                .ok_or_else(|| unset("FORGEPLAN_LLM_BASE_URL", &name))?,
            model: setting("MODEL")
                .or((api == ApiFormat::OpenAi).then(|| "gpt-4o-mini".into()))
                .ok_or_else(|| unset("FORGEPLAN_LLM_MODEL", &name))?,
            key: key_name
                .as_ref()
                .map(|key| variable(key).ok_or_else(|| unset(shown, &name)))
                .transpose()?,
            max_tokens: number("MAX_TOKENS", 16_384)?,
            timeout: Duration::from_secs(number("TIMEOUT", 300)?),
            name,
        }))
    }
}
