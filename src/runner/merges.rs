//! `sync --merged`: finishes the work whose code has reached a branch.

use crate::git::content::{self, Presence};
use crate::git::delivery;
use crate::ledger::Snapshot;
use crate::model::text::sample;
use crate::model::work::Delivery;
use crate::model::{Record, Time};
use crate::ops::prelude::*;
use crate::ops::work::marks::mark_finished;
use crate::plan::rules::Past;
use crate::runner::remote::Branches;
use crate::runner::target::TargetView;

#[derive(Clone, Serialize)]
pub struct Merged {
    pub id: Id,
    /// The commit with which the branch has it.
    pub commit: CommitId,
    #[serde(skip)]
    pub branch: Option<String>,
}

/// Work that stays in review.
#[derive(Serialize)]
pub struct Unmerged {
    pub id: Id,
    pub reason: &'static str,
}

#[derive(Default)]
pub struct Found {
    pub merged: Vec<Merged>,
    pub left: Vec<Unmerged>,
}

enum Proof {
    /// The branch has the changes of this submission.
    Changes(Box<Delivery>),
    /// A commit of this time has a `Closes:` line.
    Closes(Time),
}

pub fn finish(cx: &Context, target: &TargetView, acting: &Acting) -> Result<Found> {
    let TargetView { tip, ref branches, .. } = *target;
    let (repo, snapshot) = (cx.repo(), &cx.peek()?);
    let mut closed = delivery::closed(repo, tip.as_str());
    let (mut found, mut left) = (Vec::new(), Vec::new());
    for summary in snapshot.catalog()?.all() {
        let (id, record) = (summary.id(), &summary.record);
        let branch = record.in_review().and_then(|review| review.branch.as_ref());
        let merged = |commit: CommitId| Merged { id: id.clone(), commit, branch: branch.cloned() };
        let mut proofs = Vec::new();
        let mut reason = None;
        if let Some(review) = record.in_review() {
            let presence = look_for(branches, cx, tip, review)?;
            reason = Some(why_it_stays(review, &presence));
            if let Presence::There(commit) = presence {
                proofs.push((merged(commit), Proof::Changes(Box::new(review.clone()))));
            }
        }
        proofs
            .extend(closed.remove(id).map(|(commit, time)| (merged(commit), Proof::Closes(time))));
        let holds = |(merged, proof): &(Merged, Proof)| {
            let is_undone = || {
                matches!(proof, Proof::Closes(_)) && content::is_reverted(repo, tip, merged.commit)
            };
            finishes(record, merged, proof) && !is_undone()
        };
        match proofs.into_iter().find(holds) {
            Some(proven) => found.push(proven),
            None => left.extend(reason.map(|reason| Unmerged { id: id.clone(), reason })),
        }
    }
    for (id, (commit, time)) in closed {
        if matches!(id, Id::Other(_)) && ends_ticket(snapshot, &id, time, cx.now())? {
            found.push((Merged { id, commit, branch: None }, Proof::Closes(time)));
        }
    }
    if found.is_empty() {
        return Ok(Found { merged: Vec::new(), left });
    }
    found.sort_by(|a, b| a.0.id.cmp(&b.0.id));
    let written = cx.write(acting, None, |w| {
        let mut finished = Vec::new();
        for (merged, proof) in &found {
            if finish_one(w, merged, proof)? {
                finished.push(merged.clone());
            }
        }
        let ids: Vec<&Id> = finished.iter().map(|merged| &merged.id).collect();
        Ok(Change::new(Action::Merge, format!("finish {}, as merged", sample(&ids)), finished))
    })?;
    Ok(Found { merged: written.answer, left })
}

fn look_for(
    branches: &Branches,
    cx: &Context,
    tip: CommitId,
    review: &Delivery,
) -> Result<Presence> {
    let later =
        review.branch.as_deref().map(|branch| branches.fetch_tip(branch)).transpose()?.flatten();
    branches.obtain(review)?;
    Ok(content::find(cx.repo(), tip, review, later))
}

fn why_it_stays(review: &Delivery, presence: &Presence) -> &'static str {
    match presence {
        _ if review.commit.is_none() => "it has no code, and no commit closes it",
        Presence::There(_) => "it was reopened after that code was merged",
        Presence::Reverted => "it was merged, and then reverted",
        Presence::Absent => "the branch does not have all of its changes",
        Presence::Unknown => "neither this clone nor the remote has its commit",
    }
}

fn finishes(record: &Record, merged: &Merged, proof: &Proof) -> bool {
    let work = record.work();
    let is_open = record.done.is_none() && !record.status.is_terminal();
    let reopened = work.reopened.as_ref();
    let was_reopened_after =
        reopened.is_some_and(|reopened| reopened.after.as_ref() == Some(&merged.commit));
    let stands = match proof {
        Proof::Changes(review) => work.review.as_ref() == Some(review),
        Proof::Closes(time) => reopened.is_none_or(|reopened| *time > reopened.at),
    };
    is_open && stands && !was_reopened_after
}

/// A ticket has only its claim, which a commit from before that claim does not end.
fn ends_ticket(snapshot: &Snapshot, id: &Id, closed_at: Time, now: Time) -> Result<bool> {
    Ok(snapshot.slot(id, now)?.live().is_some_and(|claim| claim.claimed_at <= closed_at))
}

/// The ledger may have moved since the code was searched, so everything is checked again.
fn finish_one(w: &mut Writing, merged: &Merged, proof: &Proof) -> Result<bool> {
    let (id, commit) = (&merged.id, Some(merged.commit));
    let holder = w.slot(id)?.live().map(|claim| claim.agent_id.clone());
    match (w.ledger().find(id)?, proof) {
        (Some(found), _) if finishes(found.record(), merged, proof) => {
            let mut artifact = w.load(id)?.artifact;
            let by = holder.clone().unwrap_or(w.who().name);
            let unsubmitted = Delivery { commit, ..Delivery::new(by, w.now()) };
            let delivery = artifact.record().work().review.clone().unwrap_or(unsubmitted);
            let done = Delivery {
                at: w.now(),
                commit: delivery.commit.or(commit),
                merged_as: commit,
                ..delivery
            };
            mark_finished(&mut artifact, &done)?;
            w.save_quietly(&mut artifact)?;
        }
        (None, Proof::Closes(time)) if ends_ticket(w.ledger(), id, *time, w.now())? => {
            w.refresh_afterwards(id, None)
        }
        _ => return Ok(false),
    }
    if holder.is_some() {
        w.tx.end_claim(id);
    }
    Ok(true)
}
