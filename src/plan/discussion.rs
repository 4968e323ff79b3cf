//! A thread as discussions: each comment with its replies, and whether it is resolved.

use std::collections::BTreeSet;

use pulldown_cmark::Parser;
use serde::{Deserialize, Serialize};

use super::outline::MARKDOWN;
use super::quote::Haystack;
use crate::model::text::{one_line, shorten};
use crate::model::thread::{Comment, CommentKind, Thread};
use crate::model::{Agent, Id, Time};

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

/// Oldest first. A reply opens a resolved one again.
pub fn all(entries: impl IntoIterator<Item = Comment>) -> Vec<Discussion> {
    let mut discussions: Vec<Discussion> = Vec::new();
    // For each entry's number, the discussion that it is in.
    let mut homes = std::collections::HashMap::new();
    for said in entries {
        let home =
            homes.get(&said.resolves.or(said.reply_to)).copied().unwrap_or(discussions.len());
        homes.insert(said.number, home);
        match discussions.get_mut(home) {
            Some(discussion) => {
                discussion.is_resolved = said.resolves.is_some();
                discussion.replies.push(said);
            }
            None => discussions.push(Discussion {
                first: said,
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
    /// The text no longer has those words.
    pub outdated: bool,
    /// Where they start in the body, from 1.
    line: Option<usize>,
    /// The end of the paragraph, list or table that has them.
    #[serde(skip)]
    pub after: Option<usize>,
    pub entries: Vec<Comment>,
}

impl Annotation {
    /// In the order of the text, with the outdated ones last.
    pub fn all(body: &str, thread: &Thread) -> Vec<Self> {
        let mut found = Vec::new();
        let haystack = Haystack::of(body);
        for discussion in
            all(thread.numbered()).into_iter().filter(|discussion| !discussion.is_resolved)
        {
            let Comment { number, quote: Some(quote), .. } = discussion.first.clone() else {
                continue;
            };
            let place = haystack.place_of(&discussion.first);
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

/// As much of a thread as `inbox` needs, for the index.
#[derive(Serialize, Deserialize)]
pub struct ThreadSummary {
    pub id: Id,
    pub open: Vec<Open>,
    /// Everyone who has given a verdict.
    pub reviewers: Vec<Agent>,
    pub notices: Vec<Notice>,
}

/// Tells a reviewer that their verdict was overridden. It stays until they next write in the thread.
#[derive(Serialize, Deserialize)]
pub struct Notice {
    pub to: Agent,
    pub by: Agent,
    pub at: Time,
    /// Whether a decision that they approved was retired. Otherwise their objection was dismissed.
    pub is_retirement: bool,
    pub words: String,
}

impl Notice {
    fn all(thread: &Thread) -> Vec<Self> {
        let mut notices: Vec<Self> = Vec::new();
        let mut approvers = BTreeSet::new();
        for said in thread.numbered() {
            let is_retirement = said.kind == CommentKind::Retired;
            let told = approvers.iter().filter(|_| is_retirement).chain(said.dismissed());
            notices.extend(told.map(|to| Self {
                to: to.clone(),
                by: said.author.clone(),
                at: said.at,
                is_retirement,
                words: shorten(&one_line(&said.text), 100),
            }));
            notices.retain(|notice| !notice.to.is(said.giver().as_str()));
            if said.kind == CommentKind::Approved {
                approvers.insert(said.giver().clone());
            }
        }
        notices
    }
}

/// A discussion that nobody has resolved.
#[derive(Serialize, Deserialize)]
pub struct Open {
    pub number: usize,
    /// Those who spoke before the last entry, and have given no verdict since that.
    pub waiting: Vec<Agent>,
    pub last_by: Agent,
    pub last_at: Time,
    pub last_words: String,
}

impl ThreadSummary {
    pub fn of(id: Id, thread: &Thread) -> Self {
        let discussions = all(thread.numbered());
        let entries = || discussions.iter().flat_map(Discussion::entries);
        let verdicts: Vec<&Comment> = entries().filter(|said| said.is_verdict()).collect();
        let has_verdict_since = |who: &Agent, since: &Comment| {
            verdicts.iter().any(|verdict| verdict.author == *who && verdict.number > since.number)
        };
        let mut open = Vec::new();
        for discussion in discussions.iter().filter(|discussion| !discussion.is_resolved) {
            let first = &discussion.first;
            let last = discussion.replies.last().unwrap_or(&discussion.first);
            let wants_answer = match last.kind.known() {
                Some(CommentKind::Comment) => true,
                Some(CommentKind::ChangesRequested) => !has_verdict_since(&last.author, last),
                _ => false,
            };
            let speakers = discussion.entries().map(|said| &said.author);
            let waiting =
                speakers.filter(|who| **who != last.author && !has_verdict_since(who, last));
            open.extend(wants_answer.then(|| Open {
                number: first.number.unwrap_or_default(),
                waiting: waiting.cloned().collect(),
                last_by: last.author.clone(),
                last_at: last.at,
                last_words: shorten(&one_line(&last.text), 100),
            }));
        }
        let mut reviewers: Vec<Agent> =
            verdicts.iter().map(|verdict| verdict.giver().clone()).collect();
        reviewers.sort();
        reviewers.dedup();
        Self { id, open, reviewers, notices: Notice::all(thread) }
    }
}
