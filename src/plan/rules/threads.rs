//! The rules for a change to a thread.

use super::powers::Power;
use super::proposed_commit::{FileChange, ProposedCommit};
use crate::model::layout::{self, LedgerPath};
use crate::model::removed_words::without_words;
use crate::model::thread::{Comment, CommentKind, MAX_COMMENT_BYTES, MAX_THREAD_BYTES, Thread};
use crate::model::{Action, Error, Format, Id, Result};
use crate::plan::text_digests::{body_digest, text_digest};

/// Checks that a commit only appends to the thread of `id`, within the size limits. Each new
/// comment must be in the agent's own name and have the commit's time, and an approval must be of
/// the current text. Joins and imports, which bring others' comments, are exempt from that.
pub fn check(commit: &ProposedCommit, id: &Id, change: &FileChange) -> Result<()> {
    require!(commit.format() == Format::Two, "format 1 has no threads");
    commit.check_declares(Power::Comment, "comments on", id)?;
    let before = change.before.as_deref().unwrap_or_default();
    let after = change.after.as_deref().unwrap_or_default();
    let added = after.strip_prefix(before).filter(|added| !added.is_empty());
    let added = added.ok_or_else(|| Error::invalid("it changes or removes earlier comments"))?;
    require!(after.len() <= MAX_THREAD_BYTES, "the thread is over its limit of 1 MiB");
    require!(added.trim_ascii_start().starts_with(b"- "), "it adds to an earlier comment");
    // A join's comments were made in another ledger, and a newer action may write comments that
    // this release cannot read.
    if commit.event.action.known().is_none_or(|action| action == Action::Join) {
        return Ok(());
    }
    for comment in Thread::read(added).entries() {
        let comment =
            comment.ok_or_else(|| Error::invalid("it adds a comment that cannot be read"))?;
        require!(comment.text.len() <= MAX_COMMENT_BYTES, "a comment is over its limit of 16 KiB");
        if commit.event.action == Action::Import {
            require!(
                comment.kind == CommentKind::Comment,
                "it imports a comment of the kind `{}`",
                comment.kind
            );
            continue;
        }
        let agent = &commit.event.agent.name;
        require!(comment.author == *agent, "{agent} comments in the name of {}", comment.author);
        require!(
            comment.at == commit.time,
            "a comment is dated {}, which its commit is not",
            comment.at
        );
        if let Some(number) = comment.removes {
            let removed =
                commit.parent.thread(id)?.numbered().find(|other| other.number == Some(number));
            let is_by_admin = commit.event.forced && commit.parent.has_keys()?;
            require!(
                removed.is_some_and(|removed| removed.is_by(agent) || is_by_admin),
                "it removes a comment of someone else"
            );
        }
        if comment.kind == CommentKind::Approved {
            let artifact = commit.parent.find(id)?;
            let digest = artifact.as_ref().map(|artifact| body_digest(artifact.body()));
            let is_of_title =
                comment.digest.is_none() || comment.digest == artifact.as_ref().map(text_digest);
            require!(
                digest.is_some() && comment.body == digest && is_of_title,
                "it approves a body that {id} does not have"
            );
        }
    }
    Ok(())
}

/// Returns the ID of a claim or an artifact whose change does nothing but take out the words of a
/// comment that is removed after this commit. `check` judges the removal itself.
pub fn only_removes_words(commit: &ProposedCommit, change: &FileChange) -> Option<Id> {
    let ([id], Some(before), Some(after)) = (&commit.event.ids[..], &change.before, &change.after)
    else {
        return None;
    };
    let is_of_id = || match LedgerPath::parse(&change.path) {
        Some(LedgerPath::Claim(claimed)) => claimed == *id,
        Some(LedgerPath::Artifact { name, .. }) => id.names_file(name),
        _ => false,
    };
    if commit.event.action != Action::Comment || !is_of_id() {
        return None;
    }
    let thread_path = layout::thread_path(id);
    let thread = commit.changes.iter().find(|change| change.path == thread_path);
    let removed = thread.and_then(|change| change.after.as_deref()).map(Thread::removed_comments);
    let explains_it = |comment: &Comment| without_words(before, &comment.text) == *after;
    removed.iter().flatten().any(explains_it).then(|| id.clone())
}
