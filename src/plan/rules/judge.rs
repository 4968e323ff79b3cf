//! Sends each changed file to its rules, and checks the trailers against them all.

use super::powers::Power;
use super::step::{FileChange, ProposedCommit};
use super::{artifacts, claims, meta, threads};
use crate::model::layout::{self, LedgerPath, META};
use crate::model::picture::Picture;
use crate::model::{Action, Error, Format, Id, Kind, Meta, Result};
use crate::plan::template::Template;

/// Empty for a legal step.
pub fn faults(step: &ProposedCommit) -> Vec<String> {
    let mut faults = Vec::new();
    let mut meta_after = step.past.meta().clone();
    if let Some(change) = step.changes.iter().find(|change| change.path == META) {
        match meta::check(step, change) {
            Ok(meta) => meta_after = meta,
            Err(fault) => faults.push(fault.message),
        }
    }
    let mut touched = Vec::new();
    for change in step.changes {
        match check_file(step, change, &meta_after) {
            Ok(id) => touched.extend(id),
            Err(fault) => faults.push(fault.within(&change.path).message),
        }
    }
    if faults.is_empty()
        && let Err(fault) = check_trailers(step, touched, &meta_after)
    {
        faults.push(fault.message);
    }
    faults
}

/// Returns the ID whose file it is.
fn check_file(step: &ProposedCommit, change: &FileChange, meta_after: &Meta) -> Result<Option<Id>> {
    let is_newer = step.format() == Format::Two && layout::is_for_newer(&change.path);
    match LedgerPath::of(&change.path) {
        _ if is_newer && step.may(Power::WriteUnknownPaths) => Ok(None),
        Some(LedgerPath::Meta) => Ok(None),
        Some(LedgerPath::Claim(id)) => claims::check(step, &id, change).map(|()| Some(id)),
        Some(LedgerPath::Thread(id)) => threads::check(step, &id, change).map(|()| Some(id)),
        Some(LedgerPath::Picture(name)) => check_picture(step, name, change).map(|()| None),
        Some(LedgerPath::Template(kind)) => check_template(step, kind, change).map(|()| None),
        Some(place) => artifacts::check(step, &place, change, meta_after).map(Some),
        None => Err(Error::invalid("forgeplan does not write this path")),
    }
}

/// A picture is only ever added, so that each text that has shown it still can.
fn check_picture(step: &ProposedCommit, name: &str, change: &FileChange) -> Result<()> {
    let action = &step.event.action;
    require!(
        step.may(Power::Edit) || step.may(Power::WriteUnknownPaths),
        "it adds a picture, but its action is `{action}`"
    );
    let picture = change.after.clone().and_then(|bytes| Picture::stored(name, bytes));
    require!(picture.is_some(), "it is not the picture that its name stands for");
    Ok(())
}

fn check_template(step: &ProposedCommit, kind: Kind, change: &FileChange) -> Result<()> {
    require!(
        step.may(Power::SetTemplate),
        "it changes a template, but its action is `{}`",
        step.event.action
    );
    change.after.iter().try_for_each(|bytes| Template::parse(kind, bytes).map(drop))
}

fn check_trailers(step: &ProposedCommit, mut touched: Vec<Id>, meta_after: &Meta) -> Result<()> {
    let action = &step.event.action;
    let is_of_format_1 = action.known().is_some_and(Action::is_in_format_1);
    require!(
        is_of_format_1 || meta_after.format == Format::Two,
        "format 1 has no action `{action}`"
    );
    let is_explained =
        *action == Action::Accept && step.event.forced && step.event.reason.is_some();
    require!(
        step.event.accepts.is_none() || is_explained,
        "it accepts a commit with no recorded force and reason"
    );
    let sequence = step.event.sequence;
    let due = step.past.sequence()? + 1;
    require!(
        sequence == due || (step.may(Power::SkipSequence) && sequence > due),
        "its sequence number is {sequence}, not {due}"
    );
    // We cannot tell whose an unknown file is.
    if step.may(Power::WriteUnknownPaths) {
        return Ok(());
    }
    touched.sort();
    for id in &step.event.ids {
        require!(
            touched.binary_search(id).is_ok() || touched.iter().any(|other| other.means(id)),
            "its trailers name {id}, which it does not change"
        );
    }
    Ok(())
}
