//! What `doctor` looks at.

use serde::Serialize;

use super::lock::ABANDONED_AFTER;
use super::mirror::Mirror;
use super::remote::GitRemote;
use super::transport::{Push, Transport};
use super::{Choice, Home, Ledger, REF, Snapshot};
use crate::model::time::{ASSUMED_SKEW, span};
use crate::model::{Error, Result};
use crate::sys::files::age;

/// The first with `fetch --no-write-fetch-head` and `git maintenance`.
const OLDEST_GIT: (u32, u32) = (2, 29);

#[derive(Debug, Serialize)]
pub struct Check {
    pub check: &'static str,
    pub ok: bool,
    pub message: String,
    pub fix: Option<String>,
}

impl Check {
    pub fn of(check: &'static str, result: Result<String>) -> Self {
        match result {
            Ok(message) => Self { check, ok: true, message, fix: None },
            Err(error) => Self { check, ok: false, message: error.message, fix: Some(error.fix) },
        }
    }

    /// One check for each fault, or one that says all is well.
    fn each(check: &'static str, faults: Vec<Error>, otherwise: &str) -> Vec<Self> {
        match faults.is_empty() {
            true => vec![Self::of(check, Ok(otherwise.into()))],
            false => faults.into_iter().map(|fault| Self::of(check, Err(fault))).collect(),
        }
    }
}

pub fn git_version() -> Check {
    let output = std::process::Command::new("git").arg("version").output();
    let text = output
        .map(|output| String::from_utf8_lossy(&output.stdout).trim().to_owned())
        .unwrap_or_default();
    let mut numbers = text.split([' ', '.']).filter_map(|part| part.parse::<u32>().ok());
    let fix = format!("install git {}.{} or newer", OLDEST_GIT.0, OLDEST_GIT.1);
    Check::of(
        "git",
        match numbers.next().zip(numbers.next()) {
            Some(version) if version >= OLDEST_GIT => Ok(text),
            Some(_) => Err(Error::invalid(format!("{text} is too old")).fix(fix)),
            None => Err(Error::invalid("git does not run").fix(fix)),
        },
    )
}

impl Ledger {
    /// Changes no ref and no setting.
    pub fn checkup(&self) -> Vec<Check> {
        let mut checks = vec![Check::of("repository", self.check_repository())];
        let mut newest = self.repo.tip(REF).ok().flatten();
        let remote = match self.repo.choice() {
            Choice::Shared { remote, home } => Some((remote, home)),
            Choice::Open => self.repo.default_remote().map(|remote| (remote, Home::Ref)),
            Choice::Local => None,
        };
        match remote {
            Some((remote, home)) if !self.settings.offline => {
                let reached = self.check_remote(&remote, home, &mut newest, &mut checks);
                checks.extend(reached.err().map(|error| Check::of("remote", Err(error))));
            }
            Some(_) => {
                checks.push(Check::of("remote", Ok("not asked, because of --offline".into())))
            }
            None => {
                checks.push(Check::of("remote", Ok("none is used: the ledger is local".into())))
            }
        }
        checks.push(Check::of("clock", self.check_clock(newest)));
        checks.extend(Check::each("refspecs", self.harmful_refspecs(), "none touches the ledger"));
        checks.extend(Check::each("locks", self.leftover_locks(), "none is left over"));
        checks
    }

    fn check_repository(&self) -> Result<String> {
        if self.repo.tip("refs/forgeplan")?.is_some() {
            return Err(Error::invalid(format!("the ref refs/forgeplan is in the way of {REF}"))
                .fix("git update-ref -d refs/forgeplan"));
        }
        let probe = self.repo.shared_state().join("probe");
        (crate::sys::replace_file(&probe, b"probe").and_then(|()| std::fs::remove_file(&probe)))
            .map_err(|error| {
                Error::storage("write in the git directory", error)
                    .fix("free some space, or make the git directory writable")
            })?;
        let snapshot = Snapshot::at(self, self.repo.tip(REF)?)?;
        match snapshot.meta_fault() {
            Some(fault) => Err(Error::invalid(fault)
                .fix("any write restores it; `forgeplan verify` names the commit")),
            None => Ok("SHA-1 with file refs, and writable".into()),
        }
    }

    fn check_remote(
        &self,
        remote: &str,
        home: Home,
        newest: &mut Option<git2::Oid>,
        checks: &mut Vec<Check>,
    ) -> Result<()> {
        let (remote, deadline) = (GitRemote::new(self, remote, home)?, self.deadline());
        let (name, ours, theirs) = (remote.name(), *newest, remote.fetch(&deadline)?);
        *newest = theirs.or(ours);
        checks.push(Check::of("remote", Ok(format!("{name} answers"))));

        let same = match ours {
            Some(ours) if !self.repo.contains(theirs, ours)? => {
                match (self.repo.choice(), theirs) {
                    (Choice::Shared { .. }, _) => Err(Mirror::of(self, &remote).rewound(theirs)),
                    (_, Some(_)) => Err(Error::invalid(format!(
                        "this clone has a local ledger, and {name} has another"
                    ))
                    .fix(format!("forgeplan init --remote {name}"))),
                    (_, None) => Ok(format!("{name} has none, and this one is local")),
                }
            }
            _ if theirs.is_none() => Ok("there is none yet".into()),
            _ => Ok(format!("the same as {name}'s, at {}", remote.home().ref_name())),
        };
        checks.push(Check::of("ledger", same));

        if let Some(commit) = *newest {
            let writable = match remote.try_push(commit, theirs, &deadline) {
                Push::Accepted | Push::Stale => {
                    Ok(format!("{name} lets us push (a dry run, which its hooks do not see)"))
                }
                failure => {
                    Err(failure.into_error(&remote, "").fix("get write access to the remote"))
                }
            };
            checks.push(Check::of("push", writable));
        }
        Ok(())
    }

    /// A clock that is ahead shows only on the others' machines, once it has written.
    fn check_clock(&self, newest: Option<git2::Oid>) -> Result<String> {
        match Snapshot::at(self, newest)?.time().map(|time| time.since(self.now())) {
            Some(ahead) if ahead > ASSUMED_SKEW => Err(Error::invalid(format!(
                "the ledger's last commit is dated {} ahead of this clock",
                span(ahead)
            ))
            .fix(
                "turn on network time, here and on the machine that wrote it (`forgeplan log -n \
                 1`)",
            )),
            _ => Ok("not behind the ledger's last commit".into()),
        }
    }

    fn harmful_refspecs(&self) -> Vec<Error> {
        let covers = |pattern: &str, name: &str| match pattern.split_once('*') {
            Some((start, end)) => name.starts_with(start) && name.ends_with(end),
            None => pattern == name,
        };
        let mut faults = Vec::new();
        let Ok(remotes) = self.repo.git.remotes() else { return faults };
        for name in remotes.iter().flatten().flatten() {
            for (direction, harm) in [
                ("fetch", "overwrite or prune the local ledger"),
                ("push", "overwrite the remote's ledger"),
            ] {
                let key = format!("remote.{name}.{direction}");
                for spec in self.repo.settings(&key) {
                    let destination =
                        spec.trim_start_matches('+').rsplit(':').next().unwrap_or_default();
                    if covers(destination, REF)
                        && (direction == "fetch" || spec.starts_with(['+', ':']))
                    {
                        let fix = shell_words::join([
                            "git",
                            "config",
                            "--unset-all",
                            &key,
                            &exactly(&spec),
                        ]);
                        faults.push(
                            Error::invalid(format!("{key} = {spec} lets `git {direction}` {harm}"))
                                .fix(fix),
                        );
                    }
                }
            }
            let key = format!("remote.{name}.mirror");
            if self.repo.flag(&key) == Some(true) {
                let fix = shell_words::join(["git", "config", "--unset", &key]);
                faults.push(
                    Error::invalid(format!(
                        "{key} lets `git push` rewind or delete the remote's ledger"
                    ))
                    .fix(fix),
                );
            }
        }
        faults
    }

    fn leftover_locks(&self) -> Vec<Error> {
        let files = [&format!("{REF}.lock"), "packed-refs.lock", "config.lock"]
            .map(|name| self.repo.git.commondir().join(name));
        let leftover = files.iter().filter_map(|file| {
            let age = age(file).filter(|age| *age > ABANDONED_AFTER)?;
            let path = file.display().to_string();
            let message = format!(
                "{path} was left {} ago by a process that died",
                span(age.as_secs() as i64)
            );
            Some(Error::invalid(message).fix(format!("rm {}", shell_words::quote(&path))))
        });
        leftover.collect()
    }
}

/// The pattern by which `git config` matches this one value; `--fixed-value` needs git 2.30.
fn exactly(value: &str) -> String {
    let escaped = r"\.[(){*+?|^$"
        .chars()
        .fold(value.to_owned(), |text, special| text.replace(special, &format!(r"\{special}")));
    format!("^{escaped}$")
}
