//! Fetching from a remote, and pushing to it.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::id::ObjectId;
use super::program;
use super::push::Push;
use super::repo::Repo;
use crate::model::text::quoted;
use crate::model::{Error, Result};
use crate::sys::host::NULL_DEVICE;
use crate::sys::process::Ran;
use crate::sys::{Deadline, Progress};

/// Where a remote's name or URL leads.
pub struct Address {
    /// What git is given: the name where that leads to one place, and otherwise the push URL.
    target: String,
    url: String,
}

pub struct Remote<'r> {
    repo: &'r Repo,
    address: Address,
    progress: &'r dyn Progress,
    prompting: Cell<Prompting>,
}

#[derive(Clone, Copy, PartialEq)]
enum Prompting {
    /// Nobody is at the terminal.
    Never,
    /// git first runs so that it cannot prompt, which lets the deadline end it.
    IfNeeded,
    Needed,
}

pub struct Fetch<'a> {
    pub refspecs: &'a [String],
    /// What the names of all fetches' refs start with.
    pub namespace: &'a str,
    /// The local ref that has most of what is wanted. With none, the fetch shows its progress.
    pub have: Option<&'a str>,
}

/// Asks a remote to move a ref to `commit`, only if it is still at `lease`.
#[derive(Clone, Copy)]
pub struct RefUpdate<'a> {
    pub name: &'a str,
    pub commit: ObjectId,
    pub lease: Option<ObjectId>,
}

impl Address {
    pub fn of_url(url: String) -> Self {
        Self { target: url.clone(), url }
    }

    pub fn resolve(repo: &Repo, name_or_url: &str) -> Result<Self> {
        let Ok(remote) = repo.git.find_remote(name_or_url) else {
            if name_or_url.contains([':', '/']) && !name_or_url.starts_with('-') {
                return Ok(Self::of_url(name_or_url.to_owned()));
            }
            let message = format!("this repository has no remote called {}", quoted(name_or_url));
            return Err(Error::invalid(message).fix(
                "add it with `git remote add`, or choose another with `forgeplan init --remote NAME`",
            ));
        };
        let mut push_urls = repo.config().all(&format!("remote.{name_or_url}.pushurl"));
        if push_urls.is_empty() {
            push_urls = repo.config().all(&format!("remote.{name_or_url}.url"));
        }
        if push_urls.len() > 1 {
            return Ok(Self::of_url(push_urls.swap_remove(0)));
        }
        let url = remote.url()?;
        Ok(match remote.pushurl()? {
            Some(push_url) if push_url != url => Self::of_url(push_url.to_owned()),
            _ => Self { target: name_or_url.to_owned(), url: url.to_owned() },
        })
    }

    /// The folder that it leads to, if that is on this disk.
    pub fn local_path(&self, repo: &Repo) -> Option<PathBuf> {
        let path = match self.url.strip_prefix("file://") {
            Some(path) => path,
            None if self.url.contains("://") => return None,
            None => &self.url,
        };
        repo.top().join(path).canonicalize().ok()
    }

    /// The same place, in a form that means it from any repository.
    pub fn absolute(self, repo: &Repo) -> Self {
        Self::of_url(self.local_path(repo).map_or(self.url, |path| path.display().to_string()))
    }

    /// Whether git itself speaks to it. A third-party remote helper traces no packets.
    fn is_traced(&self) -> bool {
        let scheme = self.url.split_once("://").map_or("ssh", |(scheme, _)| scheme);
        !self.url.contains("::") && ["file", "git", "ssh", "http", "https"].contains(&scheme)
    }
}

impl<'r> Remote<'r> {
    /// `attended` says that a person is at the terminal, so git may ask for a password.
    pub fn new(
        repo: &'r Repo,
        address: Address,
        progress: &'r dyn Progress,
        attended: bool,
    ) -> Self {
        let prompting = Cell::new(if attended { Prompting::IfNeeded } else { Prompting::Never });
        Self { repo, address, progress, prompting }
    }

    /// The inner error is what git said.
    pub fn fetch(&self, fetch: &Fetch, deadline: &Deadline) -> Result<Result<(), String>> {
        let mut args = vec!["fetch", "--no-tags", "--no-write-fetch-head", "--no-auto-gc"];
        args.extend(["--no-recurse-submodules", "--refmap=", "--no-filter", "--no-prune"]);
        let have = fetch.have.map(|name| format!("--negotiation-tip={name}"));
        args.extend(["--no-write-commit-graph", have.as_deref().unwrap_or("--progress")]);
        args.extend(["--", &self.address.target]);
        args.extend(fetch.refspecs.iter().map(String::as_str));

        // git checks what it fetched against every local ref, and fails if another fetch's ref is
        // deleted just then. That is no fault of the remote's, so it is tried again.
        let vanished = format!("bad object {}", fetch.namespace);
        let mut keep = |line: &str| {
            if let Some((task, done, total)) = parse_progress(line) {
                let task = format!("joining the ledger: {}", task.to_lowercase());
                self.progress.advanced(&task, done, total);
                return false;
            }
            line.contains(&vanished) || !line.contains(fetch.namespace)
        };
        let mut ran = self.run(&args, deadline, &mut keep)?;
        for _ in 0..3 {
            if ran.succeeded() || !program::said(&ran, &[&vanished]) {
                break;
            }
            tracing::debug!("fetching again, since another fetch's ref went away");
            ran = self.run(&args, deadline, &mut keep)?;
        }
        Ok(if ran.succeeded() { Ok(()) } else { Err(program::words(&ran)) })
    }

    pub fn push(&self, update: RefUpdate, deadline: &Deadline) -> Push {
        self.send(update, &[], deadline)
    }

    /// Goes as far as the remote's door, which checks credentials but runs none of its hooks.
    pub fn rehearse_push(&self, update: RefUpdate, deadline: &Deadline) -> Push {
        self.send(update, &["--dry-run"], deadline)
    }

    fn send(&self, update: RefUpdate, flags: &[&str], deadline: &Deadline) -> Push {
        let commit = update.commit.to_string();
        let lease = update.lease.map(|id| id.to_string()).unwrap_or_default();
        let lease = format!("--force-with-lease={}:{lease}", update.name);
        let refspec = format!("{commit}:{}", update.name);
        let mut args = vec!["push", "--porcelain", "--no-verify", "--no-follow-tags"];
        args.extend(["--no-signed", "--recurse-submodules=no"]);
        args.extend(flags);
        args.extend([&lease, "--", &self.address.target, &refspec]);

        // git traces a request before it sends it, which tells a push that never left from one
        // that may have landed.
        let mut may_have_left = !self.address.is_traced();
        let ran = self.run(&args, deadline, &mut |line| {
            let Some((_, packet)) = line.split_once(" packet: ") else { return true };
            may_have_left |=
                packet.split_once("> ").is_some_and(|(_, data)| data.contains(&commit));
            false
        });
        let ran = match ran {
            Ok(ran) => ran,
            Err(error) => return Push::NotSent(error.message),
        };
        let words = program::words(&ran);
        match Push::parse(&ran.stdout, &words) {
            Some(Push::Unanswered(_)) | None if program::said(&ran, &["HTTP 401", "HTTP 403"]) => {
                Push::Rejected(words)
            }
            Some(verdict) => verdict,
            None if may_have_left => Push::Unanswered(words),
            None => Push::NotSent(words),
        }
    }

    fn run(
        &self,
        args: &[&str],
        deadline: &Deadline,
        keep: &mut dyn FnMut(&str) -> bool,
    ) -> Result<Ran> {
        const WANTS_INPUT: [&str; 6] = [
            "terminal prompts disabled",
            "could not read",
            "interactivity has been disabled",
            "Permission denied (",
            "Host key verification failed",
            "unable to get password",
        ];
        if self.prompting.get() != Prompting::Needed {
            let mut command = self.command(args);
            self.forbid_prompts(&mut command);
            let ran = program::run(&mut command, Some(deadline.left()), keep)?;
            let wants_input = !ran.succeeded() && program::said(&ran, &WANTS_INPUT);
            if !wants_input || self.prompting.get() == Prompting::Never {
                return Ok(ran);
            }
            self.prompting.set(Prompting::Needed);
        }
        self.progress.clear();
        deadline.excluding(|| program::run(&mut self.command(args), None, keep))
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.repo.command();
        command.args(["-c", &format!("core.hooksPath={NULL_DEVICE}")]);
        let Address { target, url } = &self.address;
        if target != url {
            command.args(["-c", &format!("remote.{target}.mirror=false")]);
        }
        if args[0] == "push" {
            command.env("GIT_TRACE_PACKET", "2");
        }
        command.args(args);
        command
    }

    fn forbid_prompts(&self, command: &mut Command) {
        let config = self.repo.config();
        command.env("GIT_TERMINAL_PROMPT", "0").env("GCM_INTERACTIVE", "never");
        command.env("SSH_ASKPASS", "false").env("SSH_ASKPASS_REQUIRE", "force");
        // An askpass program that the user named may be a script that hands over a token.
        if std::env::var_os("GIT_ASKPASS").is_none() && config.get("core.askPass").is_none() {
            command.env("GIT_ASKPASS", "");
        }
        let custom =
            std::env::var("GIT_SSH_COMMAND").ok().or_else(|| config.get("core.sshCommand"));
        let ssh = match custom {
            Some(line) => line,
            None if std::env::var_os("GIT_SSH").is_some() => return,
            None => "ssh".into(),
        };
        let program = ssh.split(' ').next().unwrap_or_default();
        if Path::new(program).ends_with("ssh") {
            command.env("GIT_SSH_COMMAND", format!("{ssh} -o BatchMode=yes"));
        }
    }
}

/// Reads a line such as `Receiving objects:  45% (9/20), 1.2 MiB`.
fn parse_progress(line: &str) -> Option<(&str, u64, u64)> {
    let (task, rest) = line.trim_start_matches("remote: ").split_once(": ")?;
    let (done, total) = rest.split_once("% (")?.1.split_once(')')?.0.split_once('/')?;
    Some((task, done.parse().ok()?, total.parse().ok()?))
}
