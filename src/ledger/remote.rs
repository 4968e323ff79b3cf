//! A remote, reached through the system's git so that SSH settings and credential helpers work.

use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::process::Command;

use git2::Oid;

use super::deadline::Deadline;
use super::process::{self, Ran};
use super::transport::{Home, Push, Transport, redact, unreachable};
use super::{Choice, Ledger, REF, Repo};
use crate::model::layout::META;
use crate::model::{Code, Error, Result};
use crate::sys::host::NULL_DEVICE;

/// Each fetch lands in refs of its own, since concurrent fetches into one ref fail.
pub const FETCH_REFS: &str = "refs/forgeplan/fetch-";

pub struct GitRemote<'l> {
    ledger: &'l Ledger,
    /// A remote's name or a URL, as the settings have it.
    pub configured: String,
    /// What git is given: the name where that leads to one place, and otherwise the push URL.
    target: String,
    url: String,
    home: Cell<Home>,
    /// The last fetch found a code branch called `forgeplan`.
    pub branch_is_code: Cell<bool>,
    needs_prompt: Cell<bool>,
}

impl<'l> GitRemote<'l> {
    pub fn new(ledger: &'l Ledger, configured: &str, home: Home) -> Result<Self> {
        let (mut target, mut url) = ledger.repo.resolve(configured)?;
        // A clone on this disk holds only a mirror if its ledger is shared: go where that leads.
        for _ in 0..8 {
            let Some(clone) = ledger.repo.on_disk(&url) else { break };
            let Choice::Shared { remote, .. } = clone.choice() else { break };
            let (_, onward) = clone.resolve(&remote)?;
            url = clone.local_path(&onward).map_or(onward, |path| path.display().to_string());
            target = url.clone();
        }
        let (configured, home) = (configured.to_owned(), Cell::new(home));
        Ok(Self {
            ledger,
            configured,
            target,
            url,
            home,
            branch_is_code: false.into(),
            needs_prompt: false.into(),
        })
    }

    /// git is first run so that it cannot prompt. Only if it wanted to, and a person is there,
    /// does it run again with the terminal.
    fn git(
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
        let command = || {
            let mut command = self.ledger.repo.command();
            command.args(["-c", &format!("core.hooksPath={NULL_DEVICE}")]);
            if self.target != self.url {
                command.args(["-c", &format!("remote.{}.mirror=false", self.target)]);
            }
            if args[0] == "push" {
                command.env("GIT_TRACE_PACKET", "2");
            }
            command.args(args);
            command
        };
        self.ledger.progress.waiting(&self.name());
        if !self.needs_prompt.get() {
            let ran =
                process::run(self.without_prompts(&mut command()), Some(deadline.left()), keep)?;
            if ran.succeeded || !self.ledger.settings.attended || !ran.said(&WANTS_INPUT) {
                return Ok(ran);
            }
            self.needs_prompt.set(true);
        }
        self.ledger.progress.clear();
        deadline.excluding(|| process::run(&mut command(), None, keep))
    }

    fn without_prompts<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        command.env("GIT_TERMINAL_PROMPT", "0").env("GCM_INTERACTIVE", "never");
        command.env("SSH_ASKPASS", "false").env("SSH_ASKPASS_REQUIRE", "force");
        // An askpass program that the user named may be a script that hands over a token.
        let repo = &self.ledger.repo;
        if std::env::var_os("GIT_ASKPASS").is_none() && repo.setting("core.askPass").is_none() {
            command.env("GIT_ASKPASS", "");
        }
        let custom =
            std::env::var("GIT_SSH_COMMAND").ok().or_else(|| repo.setting("core.sshCommand"));
        let ssh = custom.or_else(|| std::env::var_os("GIT_SSH").is_none().then(|| "ssh".into()));
        let is_openssh = |line: &String| {
            line.split(' ').next().is_some_and(|program| Path::new(program).ends_with("ssh"))
        };
        if let Some(ssh) = ssh.filter(is_openssh) {
            command.env("GIT_SSH_COMMAND", format!("{ssh} -o BatchMode=yes"));
        }
        command
    }

    /// git checks what it fetched against every local ref, and fails if another fetch's ref is
    /// deleted just then. That is no fault of the remote's, so it is tried again.
    fn run_fetch(&self, args: &[&str], deadline: &Deadline) -> Result<Ran> {
        let vanished = format!("bad object {FETCH_REFS}");
        let fetch = || {
            self.git(args, deadline, &mut |line| match parse_progress(line) {
                Some((task, done, total)) => {
                    let task = format!("joining the ledger: {}", task.to_lowercase());
                    self.ledger.progress.advanced(&task, done, total);
                    false
                }
                None => line.contains(&vanished) || !line.contains(FETCH_REFS),
            })
        };
        for _ in 0..3 {
            let ran = fetch()?;
            if ran.succeeded || !ran.said(&[&vanished]) {
                return Ok(ran);
            }
        }
        fetch()
    }

    /// Reads and deletes the refs that a fetch made.
    fn collect(&self, prefix: &str) -> Result<[Option<Oid>; 2]> {
        let git = &self.ledger.repo.git;
        let tips = [
            self.ledger.repo.tip(&format!("{prefix}ref"))?,
            self.ledger.repo.tip(&format!("{prefix}branch"))?,
        ];
        let made: Vec<_> =
            git.references_glob(&format!("{prefix}*")).into_iter().flatten().flatten().collect();
        made.into_iter().for_each(|mut reference| _ = reference.delete());
        Ok(tips)
    }

    fn send(&self, commit: Oid, lease: Option<Oid>, deadline: &Deadline, dry_run: bool) -> Push {
        let name = self.home().ref_name();
        let lease = format!(
            "--force-with-lease={name}:{}",
            lease.map(|id| id.to_string()).unwrap_or_default()
        );
        let refspec = format!("{commit}:{name}");
        let mut args = vec![
            "push",
            "--porcelain",
            "--no-verify",
            "--no-follow-tags",
            "--no-signed",
            "--recurse-submodules=no",
        ];
        args.extend(dry_run.then_some("--dry-run"));
        args.extend([&lease, "--", &self.target, &refspec]);

        // git traces a request before it sends it, which tells a push that never left from one
        // that may have landed. A third-party remote helper traces nothing.
        let scheme = self.url.split_once("://").map_or("ssh", |(scheme, _)| scheme);
        let mut sent =
            self.url.contains("::") || !["file", "git", "ssh", "http", "https"].contains(&scheme);
        let commit = commit.to_string();
        let ran = self.git(&args, deadline, &mut |line| {
            let packet = line.split_once(" packet: ").map(|(_, packet)| packet);
            sent |= packet
                .and_then(|packet| packet.split_once("> "))
                .is_some_and(|(_, data)| data.contains(&commit));
            packet.is_none()
        });
        let ran = match ran {
            Ok(ran) => ran,
            Err(error) => return Push::NotSent(error.message),
        };
        let words = ran.words();
        match Push::parse(&ran.stdout, &words) {
            Some(Push::Unanswered(_)) | None if ran.said(&["HTTP 401", "HTTP 403"]) => {
                Push::Rejected(words)
            }
            Some(verdict) => verdict,
            None if sent => Push::Unanswered(words),
            None => Push::NotSent(words),
        }
    }

    /// Goes as far as the remote's door, which checks credentials but runs none of its hooks.
    pub fn try_push(&self, commit: Oid, lease: Option<Oid>, deadline: &Deadline) -> Push {
        self.send(commit, lease, deadline, true)
    }
}

impl Transport for GitRemote<'_> {
    fn name(&self) -> String {
        redact(&self.configured)
    }

    fn home(&self) -> Home {
        self.home.get()
    }

    fn fetch(&self, deadline: &Deadline) -> Result<Option<Oid>> {
        let repo = &self.ledger.repo;
        let prefix =
            format!("{FETCH_REFS}{}-{}-", self.ledger.now().unix(), uuid::Uuid::new_v4().simple());
        // A missing ref fails a fetch, but a glob that matches nothing does not. These two globs
        // match the ledger's names with an empty `*`, and hardly anything else.
        let refspecs = [
            format!("+refs/forgeplan/ma*in:{prefix}ref*"),
            format!("+refs/heads/forg*eplan:{prefix}branch*"),
        ];
        let tip = format!("--negotiation-tip={REF}");
        let mut args = vec![
            "fetch",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-auto-gc",
            "--no-recurse-submodules",
        ];
        args.extend(["--refmap=", "--no-filter", "--no-prune", "--no-write-commit-graph"]);
        args.push(if repo.tip(REF)?.is_some() { &tip } else { "--progress" });
        args.extend(["--", &self.target, &refspecs[0], &refspecs[1]]);
        let ran = self.run_fetch(&args, deadline);
        let [at_ref, at_branch] = self.collect(&prefix)?;
        let ran = ran?;
        if !ran.succeeded {
            return Err(unreachable(&self.name(), &ran.words()));
        }

        let is_ledger = |id: &Oid| {
            repo.git
                .find_commit(*id)
                .and_then(|commit| commit.tree()?.get_path(Path::new(META)))
                .is_ok()
        };
        let known = |id: &Oid| {
            repo.tip(REF)
                .ok()
                .flatten()
                .is_some_and(|ours| repo.contains(Some(*id), ours).unwrap_or(false))
        };
        let ledger_branch = at_branch.filter(|id| is_ledger(id) || known(id));
        self.branch_is_code.set(at_branch != ledger_branch);
        match (at_ref, ledger_branch) {
            (Some(_), Some(_)) => {
                let (name, branch) = (self.name(), Home::Branch.ref_name());
                return Err(Error::new(
                    Code::LedgerDiverged,
                    format!("{name} has two ledgers, at {REF} and at {branch}"),
                    format!("agree on one and delete the other, as in `git push {name} :{branch}`"),
                ));
            }
            (Some(_), None) => self.home.set(Home::Ref),
            (None, Some(_)) => self.home.set(Home::Branch),
            (None, None) => {}
        }
        Ok(at_ref.or(ledger_branch))
    }

    fn push(&self, commit: Oid, lease: Option<Oid>, deadline: &Deadline) -> Push {
        self.send(commit, lease, deadline, false)
    }
}

/// Reads a line such as `Receiving objects:  45% (9/20), 1.2 MiB`.
fn parse_progress(line: &str) -> Option<(&str, u64, u64)> {
    let (task, rest) = line.trim_start_matches("remote: ").split_once(": ")?;
    let (done, total) = rest.split_once("% (")?.1.split_once(')')?.0.split_once('/')?;
    Some((task, done.parse().ok()?, total.parse().ok()?))
}

impl Repo {
    /// What to hand to git for a remote's name or URL, and the one URL that this leads to.
    fn resolve(&self, configured: &str) -> Result<(String, String)> {
        let Ok(remote) = self.git.find_remote(configured) else {
            if configured.contains([':', '/']) && !configured.starts_with('-') {
                return Ok((configured.to_owned(), configured.to_owned()));
            }
            let name = crate::model::text::quoted(configured);
            return Err(Error::invalid(format!("this repository has no remote called {name}"))
                .fix(
                    "add it with `git remote add`, or choose another with `forgeplan init \
                     --remote NAME`",
                ));
        };
        let url = remote.url()?.to_owned();
        let listed =
            ["pushurl", "url"].map(|key| self.settings(&format!("remote.{configured}.{key}")));
        let push_url = match listed.iter().find(|urls| !urls.is_empty()) {
            Some(urls) if urls.len() > 1 => return Ok((urls[0].clone(), urls[0].clone())),
            _ => remote.pushurl()?.map(String::from),
        };
        Ok(match push_url {
            Some(push_url) if push_url != url => (push_url.clone(), push_url),
            _ => (configured.to_owned(), url),
        })
    }

    fn local_path(&self, url: &str) -> Option<PathBuf> {
        let path = url.strip_prefix("file://").or((!url.contains("://")).then_some(url))?;
        self.worktree().unwrap_or(self.git.path()).join(path).canonicalize().ok()
    }

    fn on_disk(&self, url: &str) -> Option<Self> {
        git2::Repository::open(self.local_path(url)?).ok().map(|git| Self { git })
    }
}
