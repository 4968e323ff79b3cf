//! Decides whose fault it is that a batch did not land.

use super::config::{LanderConfig, Method};
use crate::git::{self, Cause, HostRule, Repo};
use crate::model::hint::prose;
use crate::model::{Error, ErrorCode, Retry};

/// The party that is at fault for a failed landing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Culprit {
    /// A submission in the batch. It is sent back, and the rest land.
    Submission,
    /// The target branch, or the host's rules for it. No task is charged with a failed attempt.
    Target,
    /// This machine, or its connection to the host. No task is charged with a failed attempt.
    Machine,
    /// Only trying with fewer submissions can tell.
    Unclear,
}

/// A step of a landing that failed, and whose fault that is.
#[derive(Debug)]
pub struct LandingFailure {
    pub culprit: Culprit,
    pub error: Error,
}

impl LandingFailure {
    /// Assigns the fault for an error of this machine's git in merging or checking out some code.
    /// An error that would have happened to any code, such as a full disk, is the machine's. Any
    /// other is the fault of `otherwise`.
    pub fn from_local_git(error: Error, otherwise: Culprit) -> Self {
        let is_machine_fault = match git::GitFailure::from_cause_of(&error) {
            Some(failure) => {
                failure.disk_fault().is_some()
                    || matches!(failure.cause, Cause::LockFile | Cause::LazyFetch)
            }
            None => {
                error.code != ErrorCode::StorageFailed || error.cause::<std::io::Error>().is_some()
            }
        };
        Self { culprit: if is_machine_fault { Culprit::Machine } else { otherwise }, error }
    }

    /// Assigns the fault for a failed push to the branch `target`. If the host refused the push,
    /// the error is reworded, with a fix for the host's rule.
    pub fn from_push(error: Error, repo: &Repo, target: &str, config: &LanderConfig) -> Self {
        let is_refusal = error.code == ErrorCode::RemoteRefused && error.retry == Retry::Useless;
        let Some(refusal) = git::GitFailure::from_cause_of(&error).filter(|_| is_refusal) else {
            return Self { culprit: Culprit::Machine, error };
        };
        let culprit = culprit_of_refusal(refusal, config.method, repo.config().signs_commits());
        let fix = match refusal.host_rule() {
            Some(HostRule::SignedCommits) if culprit == Culprit::Machine => prose(
                "have this clone sign the commits that it lands, then run the command again: ",
            )
            .prose("git config commit.gpgSign true"),
            _ if culprit == Culprit::Machine => error.fix.clone(),
            Some(HostRule::LinearHistory) => {
                LanderConfig { method: Method::Squash, ..config.clone() }.command()
            }
            _ => prose(format!(
                "if {target} takes only pull requests, leave out the lander and open one "
            ))
            .prose("for each branch, as `run --on-event` can; once the host has merged them: ")
            .step("sync")
            .flag("merged")
            .with_any("onto", &config.onto),
        };
        let message = format!("the remote refused the push to {target}: {refusal}");
        Self {
            culprit,
            error: Error::new(ErrorCode::RemoteRefused, message, fix).caused_by(refusal.clone()),
        }
    }
}

/// Returns who is at fault for a push that the host refused, by the rule or the cause that the host
/// named.
fn culprit_of_refusal(refusal: &git::GitFailure, method: Method, lander_signs: bool) -> Culprit {
    match (refusal.host_rule(), refusal.cause) {
        (Some(HostRule::PullRequests | HostRule::LinearHistory), _) => Culprit::Target,
        // Under the other methods, every commit that lands is the lander's.
        (Some(HostRule::SignedCommits), _) if lander_signs && method == Method::Merge => {
            Culprit::Submission
        }
        (Some(HostRule::SignedCommits), _) => Culprit::Machine,
        (Some(HostRule::Content), _)
        | (None, Cause::TooLarge | Cause::LfsContent | Cause::MalformedObject) => {
            Culprit::Submission
        }
        (None, Cause::Other) => Culprit::Unclear,
        (None, _) => Culprit::Machine,
    }
}

#[cfg(test)]
mod tests {
    use super::Culprit::*;
    use super::Method::*;
    use super::*;

    #[test]
    fn a_hosts_words_say_whose_fault_a_refusal_is() {
        let unsigned =
            "GH006: Protected branch update failed; Commits must have verified signatures";
        for (words, method, lander_signs, culprit) in [
            ("GH013: Changes must be made through a pull request", Merge, false, Target),
            ("You are not allowed to push code to protected branches", Merge, false, Target),
            ("GH013: This branch must not contain merge commits", Merge, false, Target),
            (unsigned, Merge, true, Submission),
            (unsigned, Merge, false, Machine),
            (unsigned, Squash, true, Machine),
            (
                "GH013: GITHUB PUSH PROTECTION; Push cannot contain secrets",
                Merge,
                false,
                Submission,
            ),
            ("GH001: Large files detected", Squash, false, Submission),
            ("RPC failed; HTTP 413", Merge, false, Submission),
            ("Unable to create '/r/refs/heads/main.lock': File exists", Merge, false, Machine),
            ("The requested URL returned error: 403", Merge, false, Machine),
            ("pre-receive hook declined", Merge, false, Unclear),
        ] {
            let refusal = git::GitFailure::from_message(words.into());
            assert_eq!(culprit_of_refusal(&refusal, method, lander_signs), culprit, "{words}");
        }
    }
}
