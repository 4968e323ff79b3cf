//! Adds our entry to an MCP client's settings, and keeps the rest of the file as the user wrote it.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use jsonc_parser::cst::{CstInputValue, CstObject, CstRootNode};
use serde::Serialize;
use toml_edit::{Array, DocumentMut, Item, Table, value};

use crate::model::{Error, Result};
use crate::session::{Answer, Context, Operation};
use crate::sys::{host, replace_file};

#[derive(Args)]
pub struct Request {
    /// The program that will start the server
    #[arg(short, long)]
    client: Client,
    /// Whose settings to change; by default the project's, where the client has such
    #[arg(short, long)]
    scope: Option<Scope>,
    /// The command to put there; by default `forgeplan` for a project, and this binary's path for
    /// a user
    #[arg(long, value_name = "PATH", alias = "use-name")]
    binary_path: Option<String>,
    /// Show the file as it would be, but write nothing
    #[arg(long)]
    dry_run: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Client {
    Claude,
    Cursor,
    Codex,
    Gemini,
    Vscode,
    Windsurf,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Scope {
    Project,
    User,
}

#[derive(Serialize)]
pub struct Installed {
    pub path: String,
    pub changed: bool,
    /// On a dry run, our entry as a file of its own would have it. The user's may hold secrets.
    pub entry: Option<String>,
}

impl Operation for Request {
    type Outcome = Installed;

    fn run(&self, cx: &Context) -> Result<Answer<Installed>> {
        self.install(
            cx.repo()
                .worktree()
                .map(Into::into)
                .ok_or_else(|| Error::invalid("a bare repository has no project settings")),
        )
    }

    fn run_without_repository(&self, why: Error) -> Result<Answer<Installed>> {
        self.install(Err(why))
    }
}

impl Request {
    fn install(&self, project: Result<PathBuf>) -> Result<Answer<Installed>> {
        let scope = self.scope.unwrap_or(if self.client == Client::Windsurf {
            Scope::User
        } else {
            Scope::Project
        });
        let file = self.client.file(scope, project)?;
        // A dotfile is often a link into another repository, and must stay one.
        let (path, file) = (file.display().to_string(), file.canonicalize().unwrap_or(file));
        let own_path = std::env::current_exe()
            .ok()
            .filter(|_| scope == Scope::User)
            .map(|path| path.display().to_string());
        let command = self.binary_path.clone().or(own_path).unwrap_or("forgeplan".into());

        let fail = |error: std::io::Error| Error::invalid(format!("{path}: {error}"));
        let before = fs::read_to_string(&file).or_else(|error| {
            if error.kind() == ErrorKind::NotFound { Ok(String::new()) } else { Err(fail(error)) }
        })?;
        let text = before.trim_start_matches('\u{feff}');
        let edited = self.client.edit(text, &command).map_err(|fault| {
            Error::invalid(format!("{path} was left alone: {fault}"))
                .fix("mend the file and run the command again")
        })?;
        let changed = edited != text;
        if changed && !self.dry_run {
            let bom = &before[..before.len() - text.len()];
            replace_file(&file, format!("{bom}{edited}").as_bytes()).map_err(fail)?;
        }
        let entry = self.dry_run.then(|| self.client.edit("", &command).ok()).flatten();
        let next = if self.dry_run {
            "run it again without --dry-run"
        } else {
            "restart the client, and ask it to call forgeplan_prime"
        };
        Ok(Answer::new(Installed { path, changed, entry }, next))
    }
}

impl Client {
    fn file(self, scope: Scope, project: Result<PathBuf>) -> Result<PathBuf> {
        let found =
            |dir: Option<PathBuf>| dir.ok_or_else(|| Error::invalid("there is no home directory"));
        let (in_project, for_user) = match self {
            Self::Claude => (Some(".mcp.json"), ".claude.json"),
            Self::Cursor => (Some(".cursor/mcp.json"), ".cursor/mcp.json"),
            Self::Codex => (Some(".codex/config.toml"), ".codex/config.toml"),
            Self::Gemini => (Some(".gemini/settings.json"), ".gemini/settings.json"),
            Self::Vscode => (Some(".vscode/mcp.json"), "Code/User/mcp.json"),
            Self::Windsurf => (None, ".codeium/windsurf/mcp_config.json"),
        };
        match (scope, in_project) {
            (Scope::Project, Some(name)) => Ok(project?.join(name)),
            (Scope::Project, None) => Err(Error::invalid("Windsurf has no project settings")
                .fix("forgeplan mcp install --client windsurf --scope user")),
            (Scope::User, _) if self == Self::Vscode => {
                Ok(found(host::settings_dir())?.join(for_user))
            }
            (Scope::User, _) => Ok(found(std::env::home_dir())?.join(for_user)),
        }
    }

    /// An entry that is there already keeps everything but its command.
    fn edit(self, text: &str, command: &str) -> Result<String, String> {
        if self == Self::Codex {
            return edit_toml(text, command);
        }
        let root =
            CstRootNode::parse(text, &Default::default()).map_err(|error| error.to_string())?;
        let key = if self == Self::Vscode { "servers" } else { "mcpServers" };
        let entry = root
            .object_value_or_create()
            .and_then(|top| top.object_value_or_create(key)?.object_value_or_create("forgeplan"));
        let entry: CstObject =
            entry.ok_or_else(|| format!("`{key}` is not an object of servers"))?;
        match entry.get("command") {
            Some(old) => old.set_value(command.into()),
            None => _ = entry.append("command", command.into()),
        }
        if entry.get("args").is_none() {
            entry.append("args", CstInputValue::Array(vec!["serve".into()]));
        }
        Ok(root.to_string())
    }
}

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
    // Codex clears a server's environment, and git needs these to reach a remote.
    entry.entry("env_vars").or_insert(value(Array::from_iter([
        "SSH_AUTH_SOCK",
        "HTTPS_PROXY",
        "NO_PROXY",
        "FORGEPLAN_AGENT",
    ])));
    let edited = document.to_string();
    Ok(if text.contains("\r\n") {
        edited.replace("\r\n", "\n").replace('\n', "\r\n")
    } else {
        edited
    })
}
