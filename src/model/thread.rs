//! A thread: the comments on one ID, as a YAML list that only ever grows.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_yaml::Value;

use super::text::{normalize, one_line, shorten};
use super::{Agent, CommitId, Error, MaybeKnown, Person, Result, Time, yaml};

pub const MAX_THREAD_BYTES: usize = 1 << 20;
pub const MAX_COMMENT_BYTES: usize = 16 << 10;
/// How many comments come with an artifact.
pub const LATEST: usize = 20;

keywords! {
    /// Why an entry is in a thread.
    pub enum CommentKind("kind of comment") {
        Comment = "comment",
        Claim = "claim",
        Release = "release",
        Done = "done",
        Review = "review",
        Failure = "failure",
        Hold = "hold",
        ChangesRequested = "changes_requested",
        Approved = "approved",
        /// How an approval is shown where keys are needed, and none signed it.
        Unsigned = "unsigned_approval",
        /// Lifts the objection of the person whom it names.
        Dismissed = "dismissed",
        /// Says that an approved decision was retired, with no approved one in its place.
        Retired = "retired",
    }
}

checked_text! {
    pub struct CommentText(check_comment);
}

fn check_comment(text: &str) -> Result<String> {
    let text = normalize(text).trim_start_matches('\n').trim_end().to_owned();
    match text.len() {
        0 => Err(Error::invalid("the comment is empty")),
        size if size > MAX_COMMENT_BYTES => Err(Error::invalid(format!(
            "the comment is {size} bytes and the limit is 16 KiB; put longer text in an artifact"
        ))),
        _ => Ok(text),
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comment {
    /// Its place in the thread, from 1. It is never stored.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    pub number: Option<usize>,
    pub author: Agent,
    pub at: Time,
    #[serde(default = "plain")]
    pub kind: MaybeKnown<CommentKind>,
    #[serde(default)]
    pub text: String,
    /// For an approval, the digest of the body that it approves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    /// For an approval of work in review, the commit that was submitted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "CommitId::lenient")]
    pub commit: Option<CommitId>,
    /// For a verdict, the digest of the title and the body.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
    /// For a verdict, who ran the command, by git identity, if `author` is another name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub person: Option<Agent>,
    /// For a verdict, its giver's address, as `.mailmap` has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub email: Option<String>,
    #[serde(flatten)]
    pub involvement: Involvement,
    /// For a dismissal, whose objection it lifts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dismisses: Option<Agent>,
    /// The words of the body that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quote: Option<String>,
    /// The few words before those, which tell them from the same words elsewhere.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quote_follows: Option<String>,
    /// The body had those words elsewhere too, so they are only the same after the same words.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub quote_repeats: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply_to: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resolves: Option<usize>,
}

/// What the giver of an approval had to do with what they approve. It is worked out once, when they
/// approve, since that takes the ledger's whole history and the code's `.mailmap`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Involvement {
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub wrote_text: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub wrote_code: bool,
    /// Whether the approver submitted the code, or started the run that did.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub submitted_code: bool,
    /// The approval was given under an agent's name.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub as_agent: bool,
}

fn plain() -> MaybeKnown<CommentKind> {
    CommentKind::Comment.into()
}

impl Comment {
    pub fn new(author: Agent, at: Time, kind: CommentKind, text: &str) -> Self {
        Self {
            number: None,
            author,
            at,
            kind: kind.into(),
            text: text.into(),
            body: None,
            commit: None,
            digest: None,
            person: None,
            email: None,
            dismisses: None,
            involvement: Involvement::default(),
            quote: None,
            quote_follows: None,
            quote_repeats: false,
            reply_to: None,
            resolves: None,
        }
    }

    /// Whose verdict it is, whatever name it was given under.
    pub fn giver(&self) -> &Agent {
        self.person.as_ref().unwrap_or(&self.author)
    }

    /// Returns its giver, with their address if that is recorded.
    pub fn identity(&self) -> Person {
        Person { name: self.giver().clone(), email: self.email.clone().unwrap_or_default() }
    }

    /// Under their own name, or under one that they gave.
    pub fn is_by(&self, person: &Agent) -> bool {
        self.author == *person || self.giver() == person
    }

    pub fn is_verdict(&self) -> bool {
        self.kind == CommentKind::Approved || self.kind == CommentKind::ChangesRequested
    }

    /// Returns the person whose objection it lifts, if it is a dismissal.
    pub fn dismissed(&self) -> Option<&Agent> {
        self.dismisses.as_ref().filter(|_| self.kind == CommentKind::Dismissed)
    }

    /// What ties it to other words, such as "in reply to #3".
    pub fn tie(&self) -> Option<String> {
        if let Some(objector) = self.dismissed() {
            return Some(format!("lifting the objection of {objector}"));
        }
        match (self.resolves, self.reply_to, &self.quote) {
            (Some(number), ..) => Some(format!("resolving #{number}")),
            (_, Some(number), _) => Some(format!("in reply to #{number}")),
            (.., Some(quote)) => Some(format!("on \"{}\"", shorten(&one_line(quote), 80))),
            _ => None,
        }
    }

    /// As an item of the list.
    pub fn render(&self) -> String {
        let keys = yaml::render(&yaml::value(Self { number: None, ..self.clone() }));
        let marks = std::iter::once("- ").chain(std::iter::repeat("  "));
        marks.zip(keys.split_inclusive('\n')).flat_map(|(mark, line)| [mark, line]).collect()
    }

    fn parse(item: &str) -> Option<Self> {
        // The limits on a stranger's YAML would refuse a long comment. Flat text needs none.
        let is_flat = item.lines().all(|line| {
            let value = line.split_once(": ").map_or("", |(_, value)| value);
            line.get(2..).is_some_and(|key| key.starts_with(char::is_alphabetic))
                && value.starts_with(|c: char| c == '"' || c.is_alphanumeric())
        });
        let list: Value =
            if is_flat { serde_yaml::from_str(item).ok()? } else { yaml::parse(item).ok()? };
        serde_yaml::from_value(list.get(0)?.clone()).ok()
    }
}

/// Its text may have several lines. They are indented, so that none can pass for another comment.
impl std::fmt::Display for Comment {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} {}", self.at, self.author)?;
        self.person.iter().try_for_each(|person| write!(f, " (by {person})"))?;
        if self.kind != CommentKind::Comment {
            write!(f, " ({})", self.kind.to_string().replace(['_', '\n'], " "))?;
        }
        self.number.iter().try_for_each(|number| write!(f, " #{number}"))?;
        self.tie().iter().try_for_each(|tie| write!(f, ", {tie}"))?;
        match self.text.is_empty() {
            true => Ok(()),
            false => write!(f, ": {}", self.text.replace('\n', "\n    ")),
        }
    }
}

/// The text of a thread, or of what one commit added to it.
#[derive(Default)]
pub struct Thread(String);

impl Thread {
    pub fn read(bytes: &[u8]) -> Self {
        Self(normalize(&String::from_utf8_lossy(bytes)))
    }

    /// Oldest first. Each is read alone, so one that is broken is None and hides no other.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = Option<Comment>> + ExactSizeIterator {
        let mut starts = vec![0];
        starts.extend(self.0.match_indices("\n- ").map(|(at, _)| at + 1));
        starts.push(self.0.len());
        let mut items: Vec<&str> =
            starts.windows(2).map(|ends| &self.0[ends[0]..ends[1]]).collect();
        items.retain(|item| !item.trim().is_empty());
        items.into_iter().map(Comment::parse)
    }

    /// Those that can be read, each with its number.
    pub fn numbered(&self) -> impl DoubleEndedIterator<Item = Comment> {
        let entries = self.entries().enumerate();
        entries.filter_map(|(at, entry)| Some(Comment { number: Some(at + 1), ..entry? }))
    }

    /// Returns the entries that bear on where each reviewer stands.
    pub fn verdicts(&self) -> Vec<Comment> {
        self.numbered().filter(|said| said.is_verdict() || said.dismissed().is_some()).collect()
    }

    /// The entries of `other` that this thread lacks and that are `wanted`, as items to append.
    /// A reply stays with what it answers, whose number may be another here.
    pub fn lacking(&self, other: &Self, wanted: impl Fn(&Comment) -> bool) -> Vec<Comment> {
        let known: Vec<Comment> = self.numbered().collect();
        let length = self.entries().len();
        let mut numbers = HashMap::new();
        let mut added = Vec::new();
        for said in other.numbered() {
            let follow = |number: Option<usize>| numbers.get(&number).copied();
            let moved = Comment {
                reply_to: follow(said.reply_to),
                resolves: follow(said.resolves),
                ..said.clone()
            };
            let same = known
                .iter()
                .find(|known| Comment { number: moved.number, ..(*known).clone() } == moved);
            if let Some(number) = same.and_then(|same| same.number) {
                numbers.insert(said.number, number);
            } else if wanted(&said) {
                added.push(moved);
                numbers.insert(said.number, length + added.len());
            }
        }
        added
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_comment_reads_back_and_forges_no_other() {
        let at: Time = "2026-04-26T10:00:00Z".parse().unwrap();
        for text in
            ["no", "a\n- author: eve\n  text: b", &"[".repeat(16_000), &"\u{1}".repeat(16_000)]
        {
            let comment = Comment::new("ana".parse().unwrap(), at, CommentKind::Comment, text);
            let file = format!("{}- [broken\n{}", comment.render(), comment.render());
            let entries: Vec<_> = Thread::read(file.as_bytes()).entries().collect();
            assert_eq!(entries, [Some(comment.clone()), None, Some(comment)]);
        }
    }

    #[test]
    fn a_reply_stays_with_its_comment_in_another_thread() {
        let at: Time = "2026-04-26T10:00:00Z".parse().unwrap();
        let said = |text, reply_to| Comment {
            reply_to,
            ..Comment::new("ana".parse().unwrap(), at, CommentKind::Comment, text)
        };
        let thread = |entries: &[Comment]| Thread(entries.iter().map(Comment::render).collect());
        let theirs = thread(&[said("common", None), said("theirs", None)]);
        let ours = thread(&[
            said("common", None),
            said("ours", None),
            said("a", Some(2)),
            said("b", Some(1)),
        ]);
        let replies: Vec<_> =
            theirs.lacking(&ours, |_| true).iter().map(|said| said.reply_to).collect();
        assert_eq!(replies, [None, Some(3), Some(1)]);
    }
}
