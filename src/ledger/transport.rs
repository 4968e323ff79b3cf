//! What the protocol needs from a remote, and what can come of a push.

use git2::Oid;

use super::REF;
use super::deadline::Deadline;
use crate::model::{Code, Error, Result};

/// The name under which a remote keeps the ledger.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Home {
    Ref,
    /// For hosts that take only branches.
    Branch,
}

impl Home {
    pub fn ref_name(self) -> &'static str {
        match self {
            Self::Ref => REF,
            Self::Branch => "refs/heads/forgeplan",
        }
    }
}

pub trait Transport {
    /// Fit to show: it has no credentials in it.
    fn name(&self) -> String;

    fn home(&self) -> Home;

    /// Brings the remote's ledger into the object store, and returns its tip. Moves no ref.
    fn fetch(&self, deadline: &Deadline) -> Result<Option<Oid>>;

    /// Asks the remote to move its ref to `commit`, only if it is still at `lease`.
    fn push(&self, commit: Oid, lease: Option<Oid>, deadline: &Deadline) -> Push;
}

/// Failures hold what git and the remote said.
#[derive(Clone, Debug, PartialEq)]
pub enum Push {
    Accepted,
    /// The remote had moved before we asked.
    Stale,
    /// The words cannot tell a lost race from a stuck lock or a hook. Only a fetch can.
    Rejected(String),
    NotSent(String),
    /// It may have landed, or may yet.
    Unanswered(String),
}

impl Push {
    /// Reads `git push --porcelain`. None if that has no verdict on our ref.
    pub fn parse(stdout: &str, words: &str) -> Option<Self> {
        stdout.lines().find_map(|line| {
            let mut fields = line.splitn(3, '\t');
            let (flag, _refs, summary) = (fields.next()?, fields.next()?, fields.next()?);
            let words =
                format!("{} {words}", crate::model::text::one_line(summary)).trim().to_owned();
            match flag {
                " " | "*" | "=" | "+" => Some(Self::Accepted),
                "!" if summary.starts_with("[rejected]") => Some(Self::Stale),
                "!" if summary.starts_with("[remote rejected]") => Some(Self::Rejected(words)),
                "!" => Some(Self::Unanswered(words)),
                _ => None,
            }
        })
    }

    /// The error to report when a fetch shows that the remote has not moved.
    pub fn into_error(self, remote: &dyn Transport, operation: &str) -> Error {
        let words = match self {
            Self::Unanswered(words) => return outcome_unknown(remote, operation, &words),
            Self::Rejected(words) | Self::NotSent(words) => words,
            Self::Accepted | Self::Stale => "it shows one tip to fetch and another to push".into(),
        };
        let (name, home) = (remote.name(), remote.home());
        let lock = format!("{}.lock", home.ref_name());
        let fix = match home {
            _ if words.contains(&lock) && words.contains("File exists") => format!(
                "run the command again; if the lock is still there, delete {lock} in the remote \
                 repository"
            ),
            Home::Ref => format!(
                "check that you may push; if the host takes only branches: forgeplan init \
                 --remote {name} --branch"
            ),
            Home::Branch => {
                "check that you may push to the branch `forgeplan`, then: forgeplan doctor".into()
            }
        };
        Error::new(
            Code::RemoteRefused,
            format!("{name} refused the push to {}: {words}", home.ref_name()),
            fix,
        )
    }
}

pub fn unreachable(remote: &str, words: &str) -> Error {
    Error::new(
        Code::RemoteUnreachable,
        format!("cannot reach {remote}: {words}"),
        "run the command again when the remote answers; reads also take --offline",
    )
}

pub fn outcome_unknown(remote: &dyn Transport, operation: &str, words: &str) -> Error {
    Error::new(
        Code::OutcomeUnknown,
        format!("the push to {} got no answer, and may still land ({words})", remote.name()),
        format!("forgeplan log --operation {operation}"),
    )
    .with("operation_id", operation)
}

/// Hides the user and password of every URL in a text.
pub fn redact(text: &str) -> String {
    let mut parts = text.split("://");
    let mut out = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let url = part.split(char::is_whitespace).next().unwrap_or_default();
        // A password typed without escapes may hold a slash; a path does not follow a colon.
        let authority = url.split('/').next().unwrap_or_default();
        let has_password =
            authority.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
        match if has_password { url.rfind('@') } else { authority.rfind('@') } {
            Some(at) => out.extend(["://***", &part[at..]]),
            None => out.extend(["://", part]),
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_line_that_git_prints_has_its_verdict() {
        let rejected = |words: &str| Some(Push::Rejected(words.into()));
        let cases = [
            (" \ta:b\t1234567..89abcde", Some(Push::Accepted)),
            ("*\ta:b\t[new reference]", Some(Push::Accepted)),
            ("=\ta:b\t[up to date]", Some(Push::Accepted)),
            ("+\ta:b\t1234567...89abcde (forced update)", Some(Push::Accepted)),
            ("!\ta:b\t[rejected] (stale info)", Some(Push::Stale)),
            ("!\ta:b\t[rejected] (fetch first)", Some(Push::Stale)),
            ("!\ta:b\t[remote rejected] (locked)", rejected("[remote rejected] (locked) why")),
            ("!\ta:b\t[remote failure]", Some(Push::Unanswered("[remote failure] why".into()))),
            ("", None),
        ];
        for (line, expected) in cases {
            assert_eq!(
                Push::parse(&format!("To origin\n{line}\nDone\n"), "why"),
                expected,
                "{line}"
            );
        }
    }

    #[test]
    fn credentials_are_hidden_and_nothing_else_is() {
        let cases = [
            ("https://ana:secret@host/r.git", "https://***@host/r.git"),
            ("https://token@host:8080/r.git", "https://***@host:8080/r.git"),
            ("https://ana:se/cret@host/r.git", "https://***@host/r.git"),
            ("a ssh://u@h/x and http://v:w@h/y", "a ssh://***@h/x and http://***@h/y"),
            ("https://host:8080/ana@home/r.git", "https://host:8080/ana@home/r.git"),
            ("git@host:team/r.git", "git@host:team/r.git"),
        ];
        for (text, expected) in cases {
            assert_eq!(redact(text), expected);
        }
    }
}
