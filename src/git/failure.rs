//! Works out why a fetch or a push failed, from git's messages. git gives no other sign of the
//! cause.

use std::fmt;

use crate::model::{CommitId, DiskFault, Error};

/// A failed git command, with its messages and the cause that they point to.
#[derive(Clone, Debug, PartialEq)]
pub struct GitFailure {
    pub cause: Cause,
    /// What git and the remote printed, on one line.
    pub message: String,
}

/// Why a git command failed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cause {
    Credentials,
    RateLimit,
    TooLarge,
    /// A disk is full or read-only. For a fetch it is ours, and for a push the remote's.
    Disk,
    /// One of git's lock files was in the way. For a fetch it is ours, and for a push the remote's.
    LockFile,
    /// The clone's settings allow no push to this remote.
    PushingIsOff,
    /// The server's hook runs a forgeplan that is too old for this ledger.
    OldHook,
    /// The remote has a ref to something that it has lost.
    LostObjects,
    /// The remote cannot move several refs as one.
    NotAtomic,
    /// Data was still arriving when the time ran out.
    TooSlow,
    /// A partial clone could not fetch an object that it lacks.
    LazyFetch,
    /// Git LFS could not upload the content of a file.
    LfsContent,
    /// git checks the objects that it receives, and one is malformed.
    MalformedObject,
    Other,
}

/// A rule for which a host refuses a push to a branch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HostRule {
    PullRequests,
    LinearHistory,
    SignedCommits,
    /// A file is too large, or holds a secret.
    Content,
}

/// The phrases by which each rule is recognised; the first match wins. A host may call any of its
/// rules a protection, so that word comes last.
const HOST_RULES: [(HostRule, &[&str]); 5] = [
    (
        HostRule::PullRequests,
        &["through a pull request", "through a merge request", "status check"],
    ),
    (HostRule::LinearHistory, &["merge commits", "linear history"]),
    (
        HostRule::SignedCommits,
        &["signature", "must be signed", "unverified commit", "signed commit"],
    ),
    (
        HostRule::Content,
        &["secret", "push protection", "large files", "file size limit", "allowed size"],
    ),
    (HostRule::PullRequests, &["protected", "pull request", "merge request"]),
];

/// The phrases, in lower case, by which each cause is recognised. The first match wins.
const PHRASES: [(Cause, &[&str]); 10] = [
    (Cause::MalformedObject, &["fsck error in packed object"]),
    (Cause::LazyFetch, &["from promisor remote"]),
    (Cause::NotAtomic, &["does not support --atomic"]),
    (Cause::OldHook, &["this forgeplan knows up to", "server's forgeplan is too old"]),
    (Cause::RateLimit, &["http 429", "error: 429", "rate limit", "too many requests"]),
    (Cause::TooLarge, &["http 413", "error: 413"]),
    (
        Cause::Credentials,
        &[
            "http 401",
            "error: 401",
            "http 403",
            "error: 403",
            "authentication failed",
            "could not read username",
            "could not read password",
            "terminal prompts disabled",
            "interactivity has been disabled",
            "unable to get password",
            "permission denied (",
            "host key verification failed",
        ],
    ),
    (
        Cause::Disk,
        &[
            "no space left",
            "out of diskspace",
            "disk quota",
            "read-only file system",
            "insufficient permission",
            ".lock': permission denied",
            ".lock': operation not permitted",
            "unable to create temporary",
            "': couldn't write '",
            "unable to write loose object",
            "unable to write file",
            "unable to create directory",
            "reftable: transaction prepare: i/o error",
        ],
    ),
    (
        Cause::LockFile,
        &[".lock': file exists", "cannot lock references", "shallow file has changed"],
    ),
    (
        Cause::LostObjects,
        &[
            "not our ref",
            "missing necessary objects",
            "possible repository corruption on the remote",
        ],
    ),
];

impl GitFailure {
    /// Creates a failure from git's messages, and works out its cause from them.
    pub fn from_message(words: String) -> Self {
        let lower = words.to_lowercase();
        let found =
            PHRASES.iter().find(|(_, phrases)| phrases.iter().any(|phrase| lower.contains(phrase)));
        Self { cause: found.map_or(Cause::Other, |(cause, _)| *cause), message: words }
    }

    /// Returns the git failure that caused an error, if there is one.
    pub fn from_cause_of(error: &Error) -> Option<&Self> {
        error.cause()
    }

    /// Sets the cause, unless the messages have already shown one.
    pub(super) fn or_cause(self, cause: Cause) -> Self {
        if self.cause == Cause::Other { Self { cause, ..self } } else { self }
    }

    /// Returns the rule that a host's refusal names, if it is one that we know.
    pub fn host_rule(&self) -> Option<HostRule> {
        let may_be_by_rule = matches!(self.cause, Cause::Other | Cause::Credentials);
        if !may_be_by_rule {
            return None;
        }
        HOST_RULES.iter().find(|(_, phrases)| self.mentions_any(phrases)).map(|(rule, _)| *rule)
    }

    /// Whether the messages name the commit, as a hook does that refuses it.
    pub fn mentions_commit(&self, commit: CommitId) -> bool {
        self.message.contains(&commit.as_str()[..7])
    }

    /// Returns whether the disk is full or not writable, if the messages say either.
    pub fn disk_fault(&self) -> Option<DiskFault> {
        if self.mentions_any(&["no space left", "out of diskspace", "disk quota"]) {
            return Some(DiskFault::Full);
        }
        let is_denied = self.mentions_any(&[
            "permission denied",
            "read-only file system",
            "insufficient permission",
        ]);
        (is_denied && self.cause != Cause::Credentials).then_some(DiskFault::NotWritable)
    }

    /// Whether the messages contain any of these lower-case phrases, ignoring case.
    fn mentions_any(&self, phrases: &[&str]) -> bool {
        let words = self.message.to_lowercase();
        phrases.iter().any(|phrase| words.contains(phrase))
    }

    /// Whether a person at the terminal could help, with a password or a yes.
    pub(super) fn wants_input(&self) -> bool {
        self.cause == Cause::Credentials && !self.is_http_refusal()
    }

    /// Whether an HTTP server turned the request down, so that none of it took effect.
    pub(super) fn is_http_refusal(&self) -> bool {
        self.message.contains("HTTP 4") || self.message.contains("returned error: 4")
    }
}

/// Converts the error for a git that could not be started.
impl From<Error> for GitFailure {
    fn from(error: Error) -> Self {
        Self::from_message(error.message)
    }
}

impl std::error::Error for GitFailure {}

impl fmt::Display for GitFailure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gits_words_name_their_cause() {
        let cases = [
            (
                "error: RPC failed; HTTP 429 curl 22 The requested URL returned error: 429",
                Cause::RateLimit,
            ),
            ("API rate limit exceeded; The requested URL returned error: 403", Cause::RateLimit),
            ("error: RPC failed; HTTP 413 curl 22", Cause::TooLarge),
            ("git@host: Permission denied (publickey).", Cause::Credentials),
            (
                "could not read Username for 'http://h': terminal prompts disabled",
                Cause::Credentials,
            ),
            ("Unable to create '/r/.git/refs/x.lock': Permission denied", Cause::Disk),
            ("write error: No space left on device", Cause::Disk),
            ("Unable to create '/r/refs/forgeplan/main.lock': File exists.", Cause::LockFile),
            ("Could not resolve host: h; Could not read from remote repository.", Cause::Other),
        ];
        for (words, cause) in cases {
            assert_eq!(GitFailure::from_message(words.into()).cause, cause, "{words}");
        }
    }
}
