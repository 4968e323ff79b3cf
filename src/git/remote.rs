//! Fetches from a remote and pushes to it, by running git.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use super::address::Address;
use super::failure::{Cause, GitFailure};
use super::id::ObjectId;
use super::push::{Advertisement, Push};
use super::repo::Repo;
use super::{hooks, program};
use crate::model::Result;
use crate::model::text::quoted;
use crate::sys::capture_output::{ProcessEnding, ProcessOutput};
use crate::sys::{Deadline, Progress};

/// What git says if it checks a worktree that another process is just making.
const NEW_WORKTREE: &str = "bad object worktrees/";

/// A remote repository that we fetch from and push to.
pub struct Remote<'r> {
    repo: &'r Repo,
    address: Address,
    progress: &'r dyn Progress,
    prompting: Cell<Prompting>,
}

/// Whether git may ask a person for credentials.
#[derive(Clone, Copy, PartialEq)]
enum Prompting {
    /// Nobody is at the terminal.
    Never,
    /// git first runs so that it cannot prompt, which lets the deadline end it.
    IfNeeded,
    /// git has failed for want of credentials, so it runs with prompts from the start.
    Needed,
}

/// What one fetch asks for.
pub struct Fetch<'a> {
    /// The refspecs to fetch, or the IDs of objects.
    pub refspecs: &'a [String],
    /// The prefix of the temporary refs that this fetch and concurrent ones write.
    pub namespace: &'a str,
    pub have: Have<'a>,
    /// Whether to also fetch the history that a shallow clone has cut off.
    pub deepens: bool,
}

/// What the remote may assume that we have already.
#[derive(Clone, Copy, PartialEq)]
pub enum Have<'a> {
    /// All that this ref leads to.
    Ref(&'a str),
    /// Whatever any of our refs leads to.
    AnyRef,
    /// No object. git still skips the fetch if we have what it asks for.
    Nothing,
    /// No object, and the remote must send even what we have. That shows whether it has lost any of
    /// it.
    NothingAndResend,
}

/// A request that a remote move a ref to `commit`, or with None remove it, only if it is at
/// `lease`. With no lease, the ref must not exist.
#[derive(Clone, Copy)]
pub struct RefUpdate<'a> {
    pub name: &'a str,
    pub commit: Option<ObjectId>,
    pub lease: Option<ObjectId>,
}

impl RefUpdate<'_> {
    /// Returns the option of `git push` that states the lease.
    fn lease_option(&self) -> String {
        format!("--force-with-lease={}:{}", self.name, hex(self.lease))
    }
}

/// Returns an ID as `git push` takes it, which for none is an empty text.
fn hex(id: Option<ObjectId>) -> String {
    id.map(|id| id.to_string()).unwrap_or_default()
}

impl<'r> Remote<'r> {
    /// Creates a remote. `attended` says that a person is at the terminal, so git may ask for a
    /// password.
    pub fn new(
        repo: &'r Repo,
        address: Address,
        progress: &'r dyn Progress,
        attended: bool,
    ) -> Self {
        let prompting = Cell::new(if attended { Prompting::IfNeeded } else { Prompting::Never });
        Self { repo, address, progress, prompting }
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Runs `git fetch`, and shows its progress. It is retried if a ref vanishes meanwhile.
    pub fn fetch(&self, fetch: &Fetch, deadline: &Deadline) -> Result<(), GitFailure> {
        let negotiation_tip = match fetch.have {
            Have::Ref(name) => Some(format!("--negotiation-tip={name}")),
            _ => None,
        };
        let args = self.fetch_args(fetch, negotiation_tip.as_deref());
        let is_sending = Cell::new(false);
        let mut keep = |line: &str| {
            if let Some((task, done, total)) = parse_progress(line) {
                is_sending.set(true);
                self.progress.advanced(
                    &format!("fetching the ledger: {}", task.to_lowercase()),
                    done,
                    total,
                );
                return false;
            }
            let is_chatter = ["From ", " * ", "remote: Total ", "remote: Enumerating "]
                .iter()
                .any(|start| line.starts_with(start));
            !is_chatter
        };
        // git checks what it fetched against every local ref, and fails if another fetch's ref is
        // deleted just then. That is no fault of the remote's, so it is tried again. So is a
        // fetch that wanted a ref which the remote listed, and then deleted.
        let vanished = format!("bad object {}", fetch.namespace);
        let mut ran = self.run(&args, deadline, &mut keep)?;
        for _ in 0..5 {
            if ran.succeeded()
                || !program::stderr_mentions(&ran, &[&vanished, NEW_WORKTREE, "not our ref"])
            {
                break;
            }
            tracing::debug!("fetching again, since a ref went away");
            ran = self.run(&args, deadline, &mut keep)?;
        }
        let failure = program::failure(&ran);
        match ran.ending {
            ProcessEnding::Succeeded => Ok(()),
            ProcessEnding::TimedOut if is_sending.get() => {
                Err(GitFailure { cause: Cause::TooSlow, ..failure })
            }
            _ => Err(failure),
        }
    }

    /// Returns git's arguments for a fetch. `negotiation_tip` is the option that names the ref
    /// whose history we have, if there is one.
    fn fetch_args<'a>(
        &'a self,
        fetch: &Fetch<'a>,
        negotiation_tip: Option<&'a str>,
    ) -> Vec<&'a str> {
        let mut args = Vec::new();
        if matches!(fetch.have, Have::Nothing | Have::NothingAndResend) {
            args.extend(["-c", "fetch.negotiationAlgorithm=noop"]);
        }
        args.extend(["fetch", "--no-tags", "--no-write-fetch-head", "--no-auto-gc", "--progress"]);
        args.extend(["--no-recurse-submodules", "--refmap=", "--no-filter", "--no-prune"]);
        args.push("--no-write-commit-graph");
        args.extend(negotiation_tip);
        if fetch.deepens {
            args.push("--depth=2147483647");
        } else if fetch.have == Have::NothingAndResend {
            // Any depth makes git ask the remote even for what we have. The greatest depth would
            // also deepen a shallow clone's code.
            args.push("--depth=2147483646");
        }
        args.extend(["--", &self.address.target]);
        args.extend(fetch.refspecs.iter().map(String::as_str));
        args
    }

    /// Returns the remote's refs that match the patterns, without storing anything.
    pub fn list(
        &self,
        patterns: &[&str],
        deadline: &Deadline,
    ) -> Result<BTreeMap<String, ObjectId>, GitFailure> {
        let listed = self.ls_remote(&[], patterns, deadline)?;
        let lines = listed.lines().filter_map(|line| line.split_once('\t'));
        Ok(lines.filter_map(|(id, name)| Some((name.into(), ObjectId::from_hex(id)?))).collect())
    }

    /// Runs `git ls-remote`, and returns what it prints.
    pub(super) fn ls_remote(
        &self,
        options: &[&str],
        patterns: &[&str],
        deadline: &Deadline,
    ) -> Result<String, GitFailure> {
        let args = [&["ls-remote"], options, &["--", &self.address.target], patterns].concat();
        let ran = self.run(&args, deadline, &mut |_| true)?;
        if ran.succeeded() { Ok(ran.stdout) } else { Err(program::failure(&ran)) }
    }

    /// Pushes the updates, which land together or not at all. Also returns what the remote
    /// advertised.
    pub fn push(&self, updates: &[RefUpdate], deadline: &Deadline) -> (Push, Advertisement) {
        let mut flags = Vec::from_iter(updates.iter().map(RefUpdate::lease_option));
        flags.extend((updates.len() > 1).then(|| "--atomic".into()));
        let mut advertisement = Advertisement::default();
        let answer = self.send(updates, &flags, &mut advertisement, deadline);
        (answer, advertisement)
    }

    /// Creates a ref on the remote, or moves it to `commit` if that descends from where it is.
    pub fn fast_forward(&self, name: &str, commit: ObjectId, deadline: &Deadline) -> Push {
        let update = RefUpdate { name, commit: Some(commit), lease: None };
        self.send(&[update], &[], &mut Advertisement::default(), deadline)
    }

    /// Makes a dry run of a push. The remote checks our credentials, but runs none of its hooks.
    pub fn rehearse_push(&self, update: RefUpdate, deadline: &Deadline) -> (Push, Advertisement) {
        let mut advertisement = Advertisement::default();
        let answer = self.send(
            &[update],
            &["--dry-run".into(), update.lease_option()],
            &mut advertisement,
            deadline,
        );
        (answer, advertisement)
    }

    /// Runs `git push` with these extra `flags`, and works out whether it landed, failed or is in
    /// doubt. What the remote advertises is recorded in `advertisement`.
    fn send(
        &self,
        updates: &[RefUpdate],
        flags: &[String],
        advertisement: &mut Advertisement,
        deadline: &Deadline,
    ) -> Push {
        if let Some(url) = &self.address.disabled_push_url {
            let words = format!("remote.{}.pushurl is {}", self.address.target, quoted(url));
            return Push::NotSent(GitFailure { cause: Cause::PushingIsOff, message: words });
        }
        let refspecs = Vec::from_iter(
            updates.iter().map(|update| format!("{}:{}", hex(update.commit), update.name)),
        );
        // The user's push options are meant for their code, and a negotiation would look to us
        // like the push itself.
        let mut args = vec!["-c", "push.pushOption=", "-c", "push.negotiate=false"];
        args.extend(["push", "--porcelain", "--no-verify", "--no-follow-tags"]);
        args.extend(["--no-signed", "--recurse-submodules=no"]);
        args.extend(flags.iter().map(String::as_str));
        args.extend(["--", &self.address.target]);
        args.extend(refspecs.iter().map(String::as_str));

        // git traces a request before it sends it, which tells a push that never left from one
        // that may have landed.
        let first_hash = hex(updates.first().and_then(|update| update.commit.or(update.lease)));
        let mut may_have_been_sent = !self.address.is_traced();
        let ran = self.run(&args, deadline, &mut |line| {
            let Some((_, packet)) = line.split_once(" packet: ") else { return true };
            may_have_been_sent |=
                packet.split_once("> ").is_some_and(|(_, data)| data.contains(&first_hash));
            if let Some((_, received)) = packet.split_once("< ") {
                advertisement.record_packet(received);
            }
            false
        });
        let ran = match ran {
            Ok(ran) => ran,
            Err(error) => return Push::NotSent(GitFailure::from_message(error.message)),
        };
        let failure = program::failure(&ran);
        match Push::parse(&ran.stdout, &failure.message) {
            // git gives up before it sends anything, though over HTTP its trace looks as if it had.
            _ if failure.cause == Cause::NotAtomic => Push::NotSent(failure),
            Some(Push::Unanswered(_)) | None if failure.is_http_refusal() => {
                Push::Rejected(failure)
            }
            Some(verdict) => verdict,
            None if may_have_been_sent => Push::Unanswered(failure),
            None => Push::NotSent(failure),
        }
    }

    /// Runs a git command that talks to the remote. It first runs with prompts forbidden, so that
    /// the deadline can end it. If it needs credentials and a person is there, it runs again with
    /// prompts, and that time does not count.
    pub(super) fn run(
        &self,
        args: &[&str],
        deadline: &Deadline,
        keep: &mut dyn FnMut(&str) -> bool,
    ) -> Result<ProcessOutput> {
        if self.prompting.get() != Prompting::Needed {
            let mut command = self.command(args);
            self.forbid_prompts(&mut command);
            let ran = program::run(&mut command, Some(deadline), keep)?;
            let wants_input = !ran.succeeded() && program::failure(&ran).wants_input();
            if !wants_input || self.prompting.get() == Prompting::Never {
                return Ok(ran);
            }
            self.prompting.set(Prompting::Needed);
        }
        self.progress.clear();
        deadline.excluding(|| program::run(&mut self.command(args), None, keep))
    }

    /// Builds a git command for this remote, with the user's hooks turned off. A push traces its
    /// packets.
    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.repo.command();
        command.current_dir(self.repo.main_worktree_root());
        program::configure(&mut command, &hooks::disabling(&self.repo.config()));
        if self.address.is_named(&self.repo.config()) {
            command.args(["-c", &format!("remote.{}.mirror=false", self.address.target)]);
        }
        if args.contains(&"push") {
            command.env("GIT_TRACE_PACKET", "2");
        }
        command.args(args);
        command
    }

    /// Sets up a command so that git, ssh and credential helpers fail where they would prompt.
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

/// Returns the task, the steps done and the total from a line such as `Receiving objects:  45%
/// (9/20), 1.2 MiB`.
fn parse_progress(line: &str) -> Option<(&str, u64, u64)> {
    let (task, rest) = line.trim_start_matches("remote: ").split_once(": ")?;
    let (done, total) = rest.split_once("% (")?.1.split_once(')')?.0.split_once('/')?;
    Some((task, done.parse().ok()?, total.parse().ok()?))
}
