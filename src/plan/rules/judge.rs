//! Checks a whole commit: each changed file by the rules for its path, and then the trailers.

use super::powers::Power;
use super::proposed_commit::{FileChange, ProposedCommit};
use super::{artifacts, claims, meta, threads};
use crate::model::layout::{self, LedgerPath, META};
use crate::model::picture::Picture;
use crate::model::{Action, Error, Format, Id, Kind, Meta, Result};
use crate::plan::template::Template;

/// Returns a message for each rule that the commit breaks, or none if it is legal.
pub fn faults(commit: &ProposedCommit) -> Vec<String> {
    let mut faults = Vec::new();
    let mut meta_after = commit.parent.meta().clone();
    if let Some(change) = commit.changes.iter().find(|change| change.path == META) {
        match meta::check(commit, change) {
            Ok(meta) => meta_after = meta,
            Err(fault) => faults.push(fault.message),
        }
    }
    let mut touched = Vec::new();
    for change in commit.changes {
        match check_file(commit, change, &meta_after) {
            Ok(id) => touched.extend(id),
            Err(fault) => faults.push(fault.within(&change.path).message),
        }
    }
    if faults.is_empty()
        && let Err(fault) = check_trailers(commit, touched, &meta_after)
    {
        faults.push(fault.message);
    }
    faults
}

/// Checks one changed file by the rules for its path, and returns the ID that the file belongs to,
/// if any.
fn check_file(
    commit: &ProposedCommit,
    change: &FileChange,
    meta_after: &Meta,
) -> Result<Option<Id>> {
    if let Some(id) = threads::only_removes_words(commit, change) {
        return Ok(Some(id));
    }
    let is_newer = commit.format() == Format::Two && layout::is_reserved_for_newer(&change.path);
    match LedgerPath::parse(&change.path) {
        _ if is_newer && commit.may(Power::WriteUnknownPaths) => Ok(None),
        Some(LedgerPath::Meta) => Ok(None),
        Some(LedgerPath::Claim(id)) => claims::check(commit, &id, change).map(|()| Some(id)),
        Some(LedgerPath::Thread(id)) => threads::check(commit, &id, change).map(|()| Some(id)),
        Some(LedgerPath::Picture(name)) => check_picture(commit, name, change).map(|()| None),
        Some(LedgerPath::Template(kind)) => check_template(commit, kind, change).map(|()| None),
        Some(ledger_path) => artifacts::check(commit, &ledger_path, change, meta_after).map(Some),
        None => Err(Error::invalid("forgeplan does not write this path")),
    }
}

/// Checks that the commit may add a picture, and that its bytes match its name. A picture is never
/// changed or deleted, so that every text that has shown it still can.
fn check_picture(commit: &ProposedCommit, name: &str, change: &FileChange) -> Result<()> {
    let action = &commit.event.action;
    require!(
        commit.may(Power::Edit) || commit.may(Power::WriteUnknownPaths),
        "it adds a picture, but its action is `{action}`"
    );
    let picture = change.after.clone().and_then(|bytes| Picture::from_stored(name, bytes));
    require!(picture.is_some(), "its contents do not match the digest in its name");
    Ok(())
}

/// Checks that the commit may change a team's template, and that the new template is valid.
fn check_template(commit: &ProposedCommit, kind: Kind, change: &FileChange) -> Result<()> {
    require!(
        commit.may(Power::SetTemplate),
        "it changes a template, but its action is `{}`",
        commit.event.action
    );
    change.after.iter().try_for_each(|bytes| Template::parse(kind, bytes).map(drop))
}

/// Checks the commit's action, its sequence number, and that each ID that it names is among those
/// whose files it `touched`.
fn check_trailers(commit: &ProposedCommit, mut touched: Vec<Id>, meta_after: &Meta) -> Result<()> {
    let action = &commit.event.action;
    let is_of_format_1 = action.known().is_some_and(Action::is_in_format_1);
    require!(
        is_of_format_1 || meta_after.format == Format::Two,
        "format 1 has no action `{action}`"
    );
    let is_explained =
        *action == Action::Accept && commit.event.forced && commit.event.reason.is_some();
    require!(
        commit.event.accepts.is_none() || is_explained,
        "it accepts a commit with no recorded force and reason"
    );
    let sequence = commit.event.sequence;
    let expected = commit.parent.sequence()? + 1;
    require!(
        sequence == expected || (commit.may(Power::SkipSequence) && sequence > expected),
        "its sequence number is {sequence}, not {expected}"
    );
    // The ID that an unknown file belongs to cannot be told, so the named IDs are not checked.
    if commit.may(Power::WriteUnknownPaths) {
        return Ok(());
    }
    touched.sort();
    for id in &commit.event.ids {
        require!(
            touched.binary_search(id).is_ok() || touched.iter().any(|other| other.means(id)),
            "its trailers name {id}, which it does not change"
        );
    }
    Ok(())
}
