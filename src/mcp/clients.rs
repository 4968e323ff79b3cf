//! Knows where each MCP client keeps its list of servers, and how to add our entry to it.

use std::path::PathBuf;

use clap::ValueEnum;
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use toml_edit::{Array, DocumentMut, Item, Table, value};

use crate::model::{Error, Result};
use crate::sys::host;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Client {
    #[value(alias = "claude-code")]
    Claude,
    Cursor,
    Codex,
    Gemini,
    Opencode,
    Vscode,
    #[value(alias = "devin")]
    Windsurf,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum SettingsScope {
    Project,
    User,
}

/// The environment variables that git and a model provider need. Codex clears a server's
/// environment, apart from the variables that its entry lists.
const NEEDED_VARIABLES: &str = "SSH_AUTH_SOCK GIT_SSH GIT_SSH_COMMAND GIT_ASKPASS SSH_ASKPASS \
    GH_TOKEN GITHUB_TOKEN XDG_CONFIG_HOME GIT_CONFIG_GLOBAL GNUPGHOME SSL_CERT_FILE SSL_CERT_DIR \
    GIT_SSL_CAINFO HTTPS_PROXY HTTP_PROXY ALL_PROXY NO_PROXY https_proxy http_proxy all_proxy \
    no_proxy FORGEPLAN_AGENT FORGEPLAN_LLM_PROVIDER FORGEPLAN_LLM_MODEL FORGEPLAN_LLM_BASE_URL \
    FORGEPLAN_LLM_API_KEY_ENV FORGEPLAN_LLM_MAX_TOKENS FORGEPLAN_LLM_TIMEOUT OPENAI_API_KEY \
    ANTHROPIC_API_KEY GEMINI_API_KEY";

impl Client {
    /// Returns the client's settings file for a project or for the user.
    pub fn file(self, scope: SettingsScope, project: Result<PathBuf>) -> Result<PathBuf> {
        match scope {
            SettingsScope::Project => Ok(project?.join(self.project_file())),
            SettingsScope::User => {
                self.user_file().ok_or_else(|| Error::invalid("there is no home directory"))
            }
        }
    }

    /// Returns the path of the client's settings file inside a project.
    fn project_file(self) -> &'static str {
        match self {
            Self::Claude => ".mcp.json",
            Self::Cursor => ".cursor/mcp.json",
            Self::Codex => ".codex/config.toml",
            Self::Gemini => ".gemini/settings.json",
            Self::Opencode => "opencode.json",
            Self::Vscode => ".vscode/mcp.json",
            Self::Windsurf => ".devin/mcp_config.json",
        }
    }

    /// Returns the client's settings file for the user, or `None` if there is no home directory.
    fn user_file(self) -> Option<PathBuf> {
        let home = std::env::home_dir();
        Some(match self {
            Self::Claude => {
                host::folder_from_env("CLAUDE_CONFIG_DIR").or(home)?.join(".claude.json")
            }
            Self::Cursor => home?.join(".cursor/mcp.json"),
            Self::Codex => match host::folder_from_env("CODEX_HOME") {
                Some(folder) => folder.join("config.toml"),
                None => home?.join(".codex/config.toml"),
            },
            Self::Gemini => {
                host::folder_from_env("GEMINI_CLI_HOME").or(home)?.join(".gemini/settings.json")
            }
            Self::Opencode => host::xdg_config_dir()?.join("opencode/opencode.json"),
            Self::Vscode => host::settings_dir()?.join("Code/User/mcp.json"),
            // Windsurf became Devin Desktop, and its settings moved.
            Self::Windsurf => {
                let old = home?.join(".codeium/windsurf");
                let new = host::xdg_config_dir()?.join("devin");
                let folder = if old.is_dir() && !new.is_dir() { old } else { new };
                folder.join("mcp_config.json")
            }
        })
    }

    /// Whether the client starts our server only in a folder that the user has marked as trusted.
    pub fn wants_trust(self, scope: SettingsScope) -> bool {
        self == Self::Gemini || (scope == SettingsScope::Project && self != Self::Opencode)
    }

    /// Returns the arguments with which the client should start forgeplan. Cursor starts a user's
    /// server in the home folder, so its entry must name the project. VS Code would refuse such an
    /// entry when no folder is open, or several are.
    fn arguments(self, scope: SettingsScope) -> &'static [&'static str] {
        match (self, scope) {
            (Self::Cursor, SettingsScope::User) => &["serve", "-C", "${workspaceFolder}"],
            _ => &["serve"],
        }
    }

    /// Returns the text of a settings file with our entry added. An existing entry keeps whatever
    /// the user added to it.
    pub fn edit(self, text: &str, command: &str, scope: SettingsScope) -> Result<String, String> {
        match self {
            Self::Codex => edit_toml(text, command),
            _ => self.edit_json(text, command, scope),
        }
    }

    /// Adds our entry to settings in JSON, and keeps their comments and layout.
    fn edit_json(self, text: &str, command: &str, scope: SettingsScope) -> Result<String, String> {
        let root =
            CstRootNode::parse(text, &Default::default()).map_err(|error| error.to_string())?;
        let key = match self {
            Self::Opencode => "mcp",
            Self::Vscode => "servers",
            _ => "mcpServers",
        };
        let entry = root
            .object_value_or_create()
            .and_then(|top| top.object_value_or_create(key)?.object_value_or_create("forgeplan"));
        let entry: CstObject =
            entry.ok_or_else(|| format!("`{key}` is not an object of servers"))?;
        if self == Self::Opencode {
            complete_opencode_entry(&entry, command);
            return Ok(root.to_string());
        }
        match entry.get("command") {
            Some(old) => old.set_value(command.into()),
            None => _ = entry.append("command", command.into()),
        }
        let wanted = self.arguments(scope);
        let arguments = CstInputValue::Array(wanted.iter().map(|word| (*word).into()).collect());
        match entry.get("args") {
            None => _ = entry.append("args", arguments),
            Some(old) if wanted.len() > 1 && old.to_serde_value() == Some(["serve"].into()) => {
                old.set_value(arguments);
            }
            Some(old)
                if self == Self::Vscode
                    && old.to_string().contains("${workspaceFolder}")
                    && scope == SettingsScope::User =>
            {
                old.set_value(arguments);
            }
            Some(_) => {}
        }
        if self == Self::Gemini {
            complete_gemini_entry(&entry)?;
        }
        Ok(root.to_string())
    }
}

/// Fills in an entry of OpenCode, whose command is one list of the program and its arguments.
fn complete_opencode_entry(entry: &CstObject, command: &str) {
    if entry.get("type").is_none() {
        entry.append("type", "local".into());
    }
    let old_words = entry.get("command").and_then(|old| old.to_serde_value());
    let old_words: Vec<String> =
        old_words.and_then(|old| serde_json::from_value(old).ok()).unwrap_or_default();
    if old_words.first().is_some_and(|program| program == command) {
        return;
    }
    let arguments = old_words.iter().skip_while(|word| *word != "serve").skip(1);
    let words = [command, "serve"].into_iter().chain(arguments.map(String::as_str));
    let words = CstInputValue::Array(words.map(Into::into).collect());
    match entry.get("command") {
        Some(old) => old.set_value(words),
        None => _ = entry.append("command", words),
    }
}

/// Adds what Gemini CLI needs to its entry. Without `trust` it offers no tool when it runs without a
/// person, and it strips every variable whose name looks like a secret's.
fn complete_gemini_entry(entry: &CstObject) -> Result<(), String> {
    if entry.get("trust").is_none() {
        entry.append("trust", true.into());
    }
    let env = entry.object_value_or_create("env").ok_or("`env` is not an object")?;
    let is_stripped =
        |name: &&str| ["TOKEN", "KEY", "AUTH", "CERT"].iter().any(|part| name.contains(part));
    for name in NEEDED_VARIABLES.split_whitespace().filter(is_stripped) {
        if env.get(name).is_none() {
            env.append(name, format!("${name}").into());
        }
    }
    Ok(())
}

/// Adds our entry to Codex's settings in TOML, and keeps their comments, layout and line endings.
fn edit_toml(text: &str, command: &str) -> Result<String, String> {
    let mut document: DocumentMut =
        text.parse().map_err(|error: toml_edit::TomlError| error.message().to_owned())?;
    let mut implicit = Table::new();
    implicit.set_implicit(true);
    let servers =
        document.entry("mcp_servers").or_insert(Item::Table(implicit)).as_table_like_mut();
    let entry = servers.and_then(|servers| {
        servers.entry("forgeplan").or_insert(toml_edit::table()).as_table_like_mut()
    });
    let entry = entry.ok_or("`mcp_servers` is not a table of servers")?;
    if entry.get("command").and_then(Item::as_str) != Some(command) {
        entry.insert("command", value(command));
    }
    entry.entry("args").or_insert(value(Array::from_iter(["serve"])));
    // Without this, `codex exec` cancels each call that ends a claim.
    entry.entry("default_tools_approval_mode").or_insert(value("approve"));
    let passed = entry.entry("env_vars").or_insert(value(Array::new())).as_array_mut();
    let passed = passed.ok_or("`env_vars` is not a list")?;
    for name in NEEDED_VARIABLES.split_whitespace() {
        if !passed.iter().any(|listed| listed.as_str() == Some(name)) {
            passed.push(name);
        }
    }
    let edited = document.to_string();
    Ok(if text.contains("\r\n") {
        edited.replace("\r\n", "\n").replace('\n', "\r\n")
    } else {
        edited
    })
}
