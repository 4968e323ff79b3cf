//! The `mcp install` command, which adds our entry to an MCP client's settings and keeps the rest
//! of the file as the user wrote it.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use super::clients::{Client, SettingsScope};
use crate::operation::prelude::*;
use crate::sys::replace_file;

#[derive(Args)]
pub struct Request {
    /// The program that will start the server
    #[arg(short, long)]
    client: Client,
    /// Whose settings to change; by default the project's, and for windsurf the user's
    #[arg(short, long)]
    scope: Option<SettingsScope>,
    /// The command to put there; by default `forgeplan` for a project, and this binary's path for
    /// a user
    #[arg(long, value_name = "PATH", alias = "use-name")]
    binary_path: Option<String>,
    /// Show the file as it would be, but write nothing
    #[arg(long)]
    dry_run: bool,
}

/// The outcome of `mcp install`.
#[derive(Serialize)]
pub struct Installed {
    path: String,
    changed: bool,
    /// Our entry by itself, for a dry run. The whole file is not shown, since it may hold secrets.
    entry: Option<String>,
}

impl Operation for Request {
    const ABOUT: About = About::new("install", "Add forgeplan to a client's settings");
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
    /// Edits the client's settings file. `project` is the worktree's root, or the reason why there
    /// is none, which matters only for a project's settings.
    fn install(&self, project: Result<PathBuf>) -> Result<Answer<Installed>> {
        let scope = self.scope.unwrap_or(if self.client == Client::Windsurf {
            SettingsScope::User
        } else {
            SettingsScope::Project
        });
        let file = self.client.file(scope, project)?;
        // A dotfile is often a link into another repository, and must stay one.
        let path = file.display().to_string();
        let file = file.canonicalize().unwrap_or(file);
        let own_path = std::env::current_exe()
            .ok()
            .filter(|_| scope == SettingsScope::User)
            .map(|path| path.display().to_string());
        let command = self.binary_path.clone().or(own_path).unwrap_or("forgeplan".into());

        let fail = |error: std::io::Error| Error::invalid(format!("{path}: {error}"));
        let before = fs::read_to_string(&file).or_else(|error| {
            if error.kind() == ErrorKind::NotFound { Ok(String::new()) } else { Err(fail(error)) }
        })?;
        let text = before.trim_start_matches('\u{feff}');
        let edited = self.client.edit(text, &command, scope).map_err(|fault| {
            Error::invalid(format!("{path} was left alone: {fault}"))
                .fix("fix the file and run the command again")
        })?;
        let changed = edited != text;
        if changed && !self.dry_run {
            let bom = &before[..before.len() - text.len()];
            replace_file(&file, format!("{bom}{edited}").as_bytes()).map_err(fail)?;
        }
        let entry = self.dry_run.then(|| self.client.edit("", &command, scope).ok()).flatten();
        let next = if self.dry_run {
            "run it again without --dry-run"
        } else if self.client.wants_trust(scope) {
            "restart the client, and tell it to trust this folder, or it will not start the server; \
             then ask it to call forgeplan_prime"
        } else {
            "restart the client, and ask it to call forgeplan_prime"
        };
        Ok(Answer::new(Installed { path, changed, entry }, next))
    }
}

renders!(Installed, |installed, out| match (&installed.entry, installed.changed) {
    (_, false) => say!(out, "{} has forgeplan already", installed.path),
    (None, true) => say!(out, "Added forgeplan to {}", installed.path),
    (Some(entry), true) => {
        say!(out, "Would add to {}:", installed.path);
        out.block(entry);
    }
});
