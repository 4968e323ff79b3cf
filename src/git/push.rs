//! Parses the result of a push, and what the remote advertises at its start.

use super::failure::GitFailure;
use super::id::ObjectId;
use crate::model::text::one_line;

/// The result of a push.
#[derive(Clone, Debug, PartialEq)]
pub enum Push {
    Accepted,
    /// A ref on the remote was not where the push expected it.
    Stale,
    /// The remote refused the push. Its messages cannot tell a lost race from a stuck lock or a
    /// hook; only a fetch can.
    Rejected(GitFailure),
    /// The push failed before it left, so it cannot land.
    NotSent(GitFailure),
    /// The push got no answer. It may have landed, or may yet.
    Unanswered(GitFailure),
}

impl Push {
    /// Parses the output of `git push --porcelain`, or returns None if that reports on no ref.
    /// `words` are git's messages, for a failure. A ref that had nothing to move counts as accepted
    /// even in a push that failed, so any other result takes precedence.
    pub fn parse(stdout: &str, words: &str) -> Option<Self> {
        let verdicts = stdout.lines().filter_map(|line| Self::parse_line(line, words));
        verdicts.min_by_key(|verdict| *verdict == Self::Accepted)
    }

    /// Parses the result for one ref: a flag, the refs and a summary, separated by tabs.
    fn parse_line(line: &str, words: &str) -> Option<Self> {
        let (flag, rest) = line.split_once('\t')?;
        let (_refs, summary) = rest.split_once('\t')?;
        let failure =
            GitFailure::from_message(format!("{} {words}", one_line(summary)).trim().to_owned());
        match flag {
            " " | "*" | "=" | "+" | "-" => Some(Self::Accepted),
            "!" if summary.starts_with("[rejected]") => Some(Self::Stale),
            "!" if summary.starts_with("[remote rejected]") => Some(Self::Rejected(failure)),
            "!" => Some(Self::Unanswered(failure)),
            _ => None,
        }
    }
}

/// What a remote says of itself at the start of a push.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Advertisement {
    /// Whether it takes several updates as one, deletions among them. None if its capabilities were
    /// not seen.
    pub is_atomic: Option<bool>,
    /// The names of its refs under `refs/forgeplan/`.
    pub refs: Vec<String>,
}

impl Advertisement {
    /// Records one packet as git traces it: an ID and a ref's name, and in the first packet the
    /// capabilities.
    pub(super) fn record_packet(&mut self, packet: &str) {
        let (listed, capabilities) = packet.split_once("\\0").unwrap_or((packet, ""));
        let has = |name| capabilities.split(' ').any(|capability| capability == name);
        if has("report-status") {
            self.is_atomic = Some(has("atomic") && has("delete-refs"));
        }
        if let Some((id, name)) = listed.split_once(' ')
            && ObjectId::from_hex(id).is_some()
            && name.starts_with("refs/forgeplan/")
        {
            self.refs.push(name.to_owned());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_line_that_git_prints_has_its_verdict() {
        let rejected = |words: &str| Some(Push::Rejected(GitFailure::from_message(words.into())));
        let cases = [
            (" \ta:b\t1234567..89abcde", Some(Push::Accepted)),
            ("*\ta:b\t[new reference]", Some(Push::Accepted)),
            ("=\ta:b\t[up to date]", Some(Push::Accepted)),
            ("+\ta:b\t1234567...89abcde (forced update)", Some(Push::Accepted)),
            ("!\ta:b\t[rejected] (stale info)", Some(Push::Stale)),
            ("!\ta:b\t[rejected] (fetch first)", Some(Push::Stale)),
            ("!\ta:b\t[remote rejected] (locked)", rejected("[remote rejected] (locked) why")),
            (
                "!\ta:b\t[remote failure]",
                Some(Push::Unanswered(GitFailure::from_message("[remote failure] why".into()))),
            ),
            ("=\ta:b\t[up to date]\n!\tc:d\t[rejected] (stale info)", Some(Push::Stale)),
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
}
