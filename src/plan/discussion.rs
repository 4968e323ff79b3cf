//! Groups a thread into discussions: each comment with its replies, and whether it is resolved.

use std::collections::BTreeSet;

use pulldown_cmark::Parser;
use serde::{Deserialize, Serialize};

use super::outline::MARKDOWN;
use super::quote::Haystack;
use crate::model::text::{one_line, shorten};
use crate::model::thread::{Comment, CommentKind, Thread};
use crate::model::{Agent, Id, Time};

/// A comment and the replies to it.
pub struct Discussion {
    pub first: Comment,
    pub replies: Vec<Comment>,
    pub is_resolved: bool,
}

impl Discussion {
    pub fn entries(&self) -> impl Iterator<Item = &Comment> {
        std::iter::once(&self.first).chain(&self.replies)
    }
}

/// Groups a thread's entries into discussions, oldest first. A reply to a resolved discussion opens
/// it again.
pub fn group(entries: impl IntoIterator<Item = Comment>) -> Vec<Discussion> {
    let mut discussions: Vec<Discussion> = Vec::new();
    // Maps each entry's number to the index of its discussion.
    let mut discussion_of = std::collections::HashMap::new();
    for comment in entries {
        let index = discussion_of
            .get(&comment.resolves.or(comment.reply_to))
            .copied()
            .unwrap_or(discussions.len());
        discussion_of.insert(comment.number, index);
        match discussions.get_mut(index) {
            Some(discussion) => {
                discussion.is_resolved = comment.resolves.is_some();
                discussion.replies.push(comment);
            }
            None => discussions.push(Discussion {
                first: comment,
                replies: Vec::new(),
                is_resolved: false,
            }),
        }
    }
    discussions
}

/// An open discussion about some words of a text.
#[derive(Serialize)]
pub struct Annotation {
    pub number: usize,
    pub quote: String,
    /// Whether the text no longer has the quoted words.
    pub outdated: bool,
    /// The line of the body on which the quoted words start, from 1.
    line: Option<usize>,
    /// The byte offset of the end of the paragraph, list or table that has the quoted words.
    #[serde(skip)]
    pub after: Option<usize>,
    pub entries: Vec<Comment>,
}

impl Annotation {
    /// Returns the thread's open discussions that quote the body, in the order of the text, with
    /// the outdated ones last.
    pub fn all(body: &str, thread: &Thread) -> Vec<Self> {
        let mut found = Vec::new();
        let haystack = Haystack::new(body);
        for discussion in
            group(thread.numbered()).into_iter().filter(|discussion| !discussion.is_resolved)
        {
            let Comment { number, quote: Some(quote), .. } = discussion.first.clone() else {
                continue;
            };
            let place = haystack.locate(&discussion.first);
            let mut blocks =
                Parser::new_ext(body, MARKDOWN).into_offset_iter().map(|(_, block)| block.end);
            found.push(Self {
                number: number.unwrap_or_default(),
                quote,
                outdated: place.is_none(),
                line: place.as_ref().map(|place| body[..place.start].matches('\n').count() + 1),
                after: place
                    .map(|place| blocks.find(|end| *end >= place.end).unwrap_or(body.len())),
                entries: discussion.entries().cloned().collect(),
            });
        }
        found.sort_by_key(|annotation| annotation.after.unwrap_or(usize::MAX));
        found
    }
}

/// The facts about a thread that `inbox` needs, as the index stores them.
#[derive(Serialize, Deserialize)]
pub struct ThreadSummary {
    pub id: Id,
    pub open: Vec<OpenDiscussion>,
    /// Everyone who has given a verdict.
    pub reviewers: Vec<Agent>,
    /// Whether anyone has ever asked for changes.
    pub has_objections: bool,
    pub notices: Vec<Notice>,
}

/// A message to a reviewer that their verdict was overridden. It stays until they next write in the
/// thread.
#[derive(Serialize, Deserialize)]
pub struct Notice {
    pub to: Agent,
    pub by: Agent,
    pub at: Time,
    /// Whether a decision that they approved was retired. Otherwise their objection was dismissed.
    pub is_retirement: bool,
    /// The start of the reason that was given.
    pub words: String,
}

impl Notice {
    /// Returns the notices whose recipients have not written in the thread since.
    fn all(thread: &Thread) -> Vec<Self> {
        let mut notices: Vec<Self> = Vec::new();
        let mut approvers = BTreeSet::new();
        for comment in thread.numbered() {
            let is_retirement = comment.kind == CommentKind::Retired;
            let recipients = approvers.iter().filter(|_| is_retirement).chain(comment.dismissed());
            notices.extend(recipients.map(|to| Self {
                to: to.clone(),
                by: comment.author.clone(),
                at: comment.at,
                is_retirement,
                words: shorten(&one_line(&comment.text), 100),
            }));
            notices.retain(|notice| !notice.to.is(comment.reviewer().as_str()));
            if comment.kind == CommentKind::Approved {
                approvers.insert(comment.reviewer().clone());
            }
        }
        notices
    }
}

/// An unresolved discussion whose last entry wants an answer.
#[derive(Serialize, Deserialize)]
pub struct OpenDiscussion {
    pub number: usize,
    /// The other people who wrote in the discussion, and have given no verdict since its last
    /// entry. If it follows a hold, whoever asked that question is among them.
    pub waiting: Vec<Agent>,
    /// Whether its last entry is a reply, and not its first.
    pub is_reply: bool,
    pub last_by: Agent,
    pub last_at: Time,
    pub last_words: String,
}

impl ThreadSummary {
    /// Summarizes the thread of `id`: its open discussions, its reviewers and their notices.
    pub fn new(id: Id, thread: &Thread) -> Self {
        let discussions = group(thread.numbered());
        let entries = || discussions.iter().flat_map(Discussion::entries);
        let verdicts: Vec<&Comment> = entries().filter(|comment| comment.is_verdict()).collect();
        let has_verdict_since = |who: &Agent, since: &Comment| {
            verdicts.iter().any(|verdict| verdict.author == *who && verdict.number > since.number)
        };
        let mut open = Vec::new();
        // This is whoever last put the work on hold, until someone else comments.
        let mut asker = None;
        for discussion in &discussions {
            let first = &discussion.first;
            if first.kind == CommentKind::Hold {
                asker = Some(&first.author);
            }
            let answered = asker
                .take_if(|asker| first.kind == CommentKind::Comment && **asker != first.author);
            let shown =
                || discussion.entries().filter(|entry| !entry.removed || entry.is_verdict());
            // The inbox has its own rule for an objection.
            let last = shown().last().filter(|last| last.kind == CommentKind::Comment);
            let Some(last) = last.filter(|_| !discussion.is_resolved) else { continue };
            let speakers = shown().map(|comment| &comment.author).chain(answered);
            let waiting =
                speakers.filter(|who| **who != last.author && !has_verdict_since(who, last));
            open.push(OpenDiscussion {
                number: first.number.unwrap_or_default(),
                waiting: waiting.cloned().collect(),
                is_reply: last.number != first.number,
                last_by: last.author.clone(),
                last_at: last.at,
                last_words: shorten(&one_line(&last.text), 100),
            });
        }
        let mut reviewers: Vec<Agent> =
            verdicts.iter().map(|verdict| verdict.reviewer().clone()).collect();
        reviewers.sort();
        reviewers.dedup();
        let has_objections =
            verdicts.iter().any(|verdict| verdict.kind == CommentKind::ChangesRequested);
        Self { id, open, reviewers, has_objections, notices: Notice::all(thread) }
    }
}
