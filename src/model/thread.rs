//! Threads: the comments on one ID, stored as a YAML list that is only ever appended to.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};
use serde_yaml::Value;

use super::removed_words::REMOVED;
use super::text::{normalize, one_line, shorten};
use super::usage::Usage;
use super::{Agent, CommitId, Error, MaybeKnown, Person, Result, Time, yaml};

pub const MAX_THREAD_BYTES: usize = 1 << 20;
pub const MAX_COMMENT_BYTES: usize = 16 << 10;
/// How many of the latest comments are shown with an artifact.
pub const LATEST: usize = 20;

keywords! {
    /// The kind of an entry in a thread: a plain comment, a verdict, or a note that came with some
    /// action.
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
        /// An approval that no key signed, in a ledger with keys. It is only shown so, and never
        /// stored.
        Unsigned = "unsigned_approval",
        /// Lifts the objection of the person whom it names.
        Dismissed = "dismissed",
        /// Says that an approved decision was retired, with no approved one in its place.
        Retired = "retired",
        /// Says what the coding agents used in one attempt.
        Cost = "cost",
        /// Takes the text of an earlier entry out of every view.
        Removal = "removal",
    }
}

impl CommentKind {
    /// Returns the size up to which a thread takes entries of this kind. The last of its room is kept
    /// for the entries without which work cannot go on.
    pub fn thread_limit(self) -> usize {
        match self {
            Self::Approved
            | Self::ChangesRequested
            | Self::Dismissed
            | Self::Retired
            | Self::Removal => MAX_THREAD_BYTES,
            Self::Failure | Self::Hold => MAX_THREAD_BYTES - (48 << 10),
            _ => MAX_THREAD_BYTES - (128 << 10),
        }
    }
}

checked_text! {
    /// The text of a new comment, which is neither empty nor over the size limit.
    pub struct CommentText(check_comment);
}

/// Validates a comment's text, and returns it without leading newlines or trailing whitespace.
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

/// One entry of a thread, of any `CommentKind`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comment {
    /// The entry's position in the thread, from 1. It is never stored.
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
    /// For a verdict, the reviewer's address, as `.mailmap` has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub email: Option<String>,
    #[serde(flatten)]
    pub involvement: Involvement,
    /// For a dismissal, whose objection it lifts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dismisses: Option<Agent>,
    /// The words of the body that the comment is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quote: Option<String>,
    /// The few words before the quotation, which distinguish it from the same words elsewhere.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quote_follows: Option<String>,
    /// Whether the body had the quoted words more than once. A later match then counts only if it
    /// comes after `quote_follows`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub quote_repeats: bool,
    /// The number of the comment that this one answers.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply_to: Option<usize>,
    /// The number of the comment whose discussion this one resolves.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resolves: Option<usize>,
    /// For a removal, the number of the comment that it removes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub removes: Option<usize>,
    /// Whether a later entry has removed this one's text.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub removed: bool,
    /// For a cost, the tokens and the dollars.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
}

/// The part that an approver had in the work that they approve. It is computed once, when they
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
    /// Whether the approval was given under an agent's name.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub as_agent: bool,
}

fn plain() -> MaybeKnown<CommentKind> {
    CommentKind::Comment.into()
}

impl Comment {
    /// Creates an entry that has only an author, a time, a kind and a text.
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
            removes: None,
            removed: false,
            usage: None,
        }
    }

    /// Returns the person whose verdict this is, even if they gave it under an agent's name.
    pub fn reviewer(&self) -> &Agent {
        self.person.as_ref().unwrap_or(&self.author)
    }

    /// Returns the person whose verdict this is, with their address if that is recorded.
    pub fn identity(&self) -> Person {
        Person { name: self.reviewer().clone(), email: self.email.clone().unwrap_or_default() }
    }

    /// Whether `person` is the comment's author, or ran the command under the author's name.
    pub fn is_by(&self, person: &Agent) -> bool {
        self.author == *person || self.reviewer() == person
    }

    /// Whether this is an approval or a request for changes.
    pub fn is_verdict(&self) -> bool {
        self.kind == CommentKind::Approved || self.kind == CommentKind::ChangesRequested
    }

    /// Returns the person whose objection it lifts, if it is a dismissal.
    pub fn dismissed(&self) -> Option<&Agent> {
        self.dismisses.as_ref().filter(|_| self.kind == CommentKind::Dismissed)
    }

    /// Describes what the comment refers to, such as "in reply to #3", if it refers to anything.
    pub fn describe_reference(&self) -> Option<String> {
        if let Some(objector) = self.dismissed() {
            return Some(format!("lifting the objection of {objector}"));
        }
        if let Some(number) = self.removes {
            return Some(format!("of #{number}"));
        }
        match (self.resolves, self.reply_to, &self.quote) {
            (Some(number), ..) => Some(format!("resolving #{number}")),
            (_, Some(number), _) => Some(format!("in reply to #{number}")),
            (.., Some(quote)) => Some(format!("on \"{}\"", shorten(&one_line(quote), 80))),
            _ => None,
        }
    }

    /// Returns the entry as it is shown once it has been removed.
    pub fn without_text(self) -> Self {
        Self {
            text: REMOVED.into(),
            removed: true,
            quote: None,
            quote_follows: None,
            quote_repeats: false,
            ..self
        }
    }

    /// Whether this is the same entry as `other` of another thread, even if only one of the two
    /// threads has removed it.
    fn is_copy_of(&self, other: &Self) -> bool {
        let renumbered = Self { number: other.number, ..self.clone() };
        match self.removed || other.removed {
            true => renumbered.without_text() == other.clone().without_text(),
            false => renumbered == *other,
        }
    }

    /// Renders the comment as a YAML list item, ready to be appended to a thread.
    pub fn render(&self) -> String {
        let keys = yaml::render(&yaml::value(Self { number: None, ..self.clone() }));
        let indents = std::iter::once("- ").chain(std::iter::repeat("  "));
        indents.zip(keys.split_inclusive('\n')).flat_map(|(indent, line)| [indent, line]).collect()
    }

    /// Parses one YAML list item of a thread, or returns None if it is broken.
    fn parse(item: &str) -> Option<Self> {
        // The limits on untrusted YAML would refuse a long comment. An item with only flat `key:
        // text` lines is safe to parse without them.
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

/// Shows the time, the author and the text. Later lines of the text are indented, so that none can
/// pass for another comment.
impl std::fmt::Display for Comment {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{} {}", self.at, self.author)?;
        self.person.iter().try_for_each(|person| write!(f, " (by {person})"))?;
        if self.kind != CommentKind::Comment {
            write!(f, " ({})", self.kind.to_string().replace(['_', '\n'], " "))?;
        }
        self.number.iter().try_for_each(|number| write!(f, " #{number}"))?;
        self.describe_reference().iter().try_for_each(|reference| write!(f, ", {reference}"))?;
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
    /// Reads a thread, without the texts of the comments that have been removed. Every view gets its
    /// comments from here.
    pub fn read(bytes: &[u8]) -> Self {
        let thread = Self::as_stored(bytes);
        match thread.named_by_removals() {
            numbers if numbers.is_empty() => thread,
            numbers => thread.without_texts(&numbers),
        }
    }

    fn as_stored(bytes: &[u8]) -> Self {
        Self(normalize(&String::from_utf8_lossy(bytes)))
    }

    /// Returns the removed comments of a thread's file with their texts, so that a view of the
    /// history can leave out whatever repeats them.
    pub fn removed_comments(bytes: &[u8]) -> Vec<Comment> {
        let thread = Self::as_stored(bytes);
        let numbers = thread.named_by_removals();
        if numbers.is_empty() {
            return Vec::new();
        }
        let is_removed = |entry: &Comment| entry.number.is_some_and(|at| numbers.contains(&at));
        thread.numbered().filter(is_removed).collect()
    }

    /// Returns the numbers of the entries that a later entry removes.
    fn named_by_removals(&self) -> HashSet<usize> {
        if !self.0.contains("\n  removes: ") {
            return HashSet::new();
        }
        let is_removal =
            |entry: &Comment| entry.kind == CommentKind::Removal && entry.removes < entry.number;
        self.numbered().filter(is_removal).filter_map(|entry| entry.removes).collect()
    }

    /// Returns the numbers of the comments that have been removed.
    pub fn removed_numbers(&self) -> HashSet<usize> {
        if !self.0.contains("\n  removed: ") {
            return HashSet::new();
        }
        self.numbered().filter(|entry| entry.removed).filter_map(|entry| entry.number).collect()
    }

    /// Returns the thread without the texts of the comments with these numbers. A view of the past
    /// uses this to leave out what has been removed since.
    pub fn without_texts(&self, numbers: &HashSet<usize>) -> Self {
        let shown = |(number, item): (usize, &str)| match numbers
            .contains(&number)
            .then(|| Comment::parse(item))
            .flatten()
        {
            Some(comment) => comment.without_text().render(),
            None => item.to_owned(),
        };
        Self((1..).zip(self.items()).map(shown).collect())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Returns the YAML of each entry.
    fn items(&self) -> Vec<&str> {
        let mut starts = vec![0];
        starts.extend(self.0.match_indices("\n- ").map(|(at, _)| at + 1));
        starts.push(self.0.len());
        let items = starts.windows(2).map(|ends| &self.0[ends[0]..ends[1]]);
        items.filter(|item| !item.trim().is_empty()).collect()
    }

    /// Returns the entries, oldest first. Each is parsed on its own, so a broken one is None and
    /// does not hide the others.
    pub fn entries(&self) -> impl DoubleEndedIterator<Item = Option<Comment>> + ExactSizeIterator {
        self.items().into_iter().map(Comment::parse)
    }

    /// Returns the readable entries, oldest first, each with its `number` set.
    pub fn numbered(&self) -> impl DoubleEndedIterator<Item = Comment> {
        let entries = self.entries().enumerate();
        entries.filter_map(|(at, entry)| Some(Comment { number: Some(at + 1), ..entry? }))
    }

    /// Returns the approvals, requests for changes and dismissals, oldest first.
    pub fn verdicts(&self) -> Vec<Comment> {
        self.numbered()
            .filter(|comment| comment.is_verdict() || comment.dismissed().is_some())
            .collect()
    }

    /// Returns the entries of `other` that this thread lacks and that are `wanted`, ready to be
    /// appended. Their `reply_to` and `resolves` are renumbered, so that each still refers to the
    /// same comment.
    pub fn missing_entries(&self, other: &Self, wanted: impl Fn(&Comment) -> bool) -> Vec<Comment> {
        let existing: Vec<Comment> = self.numbered().collect();
        let length = self.entries().len();
        let mut numbers = HashMap::new();
        let mut added = Vec::new();
        for comment in other.numbered() {
            let renumber = |number: Option<usize>| numbers.get(&number).copied();
            let renumbered = Comment {
                reply_to: renumber(comment.reply_to),
                resolves: renumber(comment.resolves),
                removes: renumber(comment.removes),
                ..comment.clone()
            };
            let same = existing.iter().find(|entry| entry.is_copy_of(&renumbered));
            if let Some(number) = same.and_then(|same| same.number) {
                numbers.insert(comment.number, number);
            } else if wanted(&comment) {
                added.push(renumbered);
                numbers.insert(comment.number, length + added.len());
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
        let comment = |text, reply_to| Comment {
            reply_to,
            ..Comment::new("ana".parse().unwrap(), at, CommentKind::Comment, text)
        };
        let thread = |entries: &[Comment]| Thread(entries.iter().map(Comment::render).collect());
        let theirs = thread(&[comment("common", None), comment("theirs", None)]);
        let ours = thread(&[
            comment("common", None),
            comment("ours", None),
            comment("a", Some(2)),
            comment("b", Some(1)),
        ]);
        let replies: Vec<_> = theirs
            .missing_entries(&ours, |_| true)
            .iter()
            .map(|comment| comment.reply_to)
            .collect();
        assert_eq!(replies, [None, Some(3), Some(1)]);
    }
}
