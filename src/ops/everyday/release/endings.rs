//! Applies each way of ending a claim to the ledger: releasing, finishing, submitting, failing,
//! putting on hold, and passing on.

use super::request::{Ending, Request};
use crate::model::claim::{ClaimRequest, Ttl};
use crate::model::meta::{LANDING, PEOPLE};
use crate::model::thread::CommentKind;
use crate::model::work::{Delivery, Hold, WorkHeader};
use crate::model::{Agent, Artifact, Claim, Identity, Note, Slot};
use crate::operation::prelude::*;
use crate::plan::landing::WaitReason;
use crate::plan::text_digests;
use crate::services::failed_attempts::hold_if_out_of_attempts;
use crate::services::grant_claim::Granted;
use crate::services::threads::{keep_cost, keep_note};
use crate::services::work_changes::{check_unfinished, mark_finished, put_on_hold};

/// What became of one ID in a `release`. Which of the optional fields are set depends on how the
/// claim ended.
#[derive(Clone, Serialize)]
pub struct Release {
    pub id: Id,
    /// Whether the claim, if there was one, is over. It is false only if a worker of `run` is to
    /// submit the work, once it has checked it.
    pub released: bool,
    force: bool,
    /// The agent who had the live claim, if there was one.
    pub was_held_by: Option<Agent>,
    pub done: Option<Delivery>,
    pub review: Option<Delivery>,
    pub hold: Option<Hold>,
    /// How many attempts have failed, if this one did.
    pub failures: Option<u32>,
    pub passed_to: Option<Granted>,
}

impl Release {
    /// Returns the result for an ID whose claim has not ended.
    pub(super) fn pending(id: &Id, slot: &Slot) -> Self {
        Self {
            id: id.clone(),
            released: false,
            force: false,
            was_held_by: slot.live().map(|live_claim| live_claim.agent_id.clone()),
            done: None,
            review: None,
            hold: None,
            failures: None,
            passed_to: None,
        }
    }
}

/// What an attempt at some work has produced, as read from the caller's checkout before the write.
#[derive(Serialize, Deserialize)]
pub(super) struct ReportedEnding {
    /// The artifact's working file, if it has edits to record.
    #[serde(skip)]
    pub edited: Option<WorkingFile>,
    /// Where the attempt's code is.
    pub code: Delivery,
}

impl ReportedEnding {
    /// Records the code in the artifact's header, for the next attempt to continue from. Does
    /// nothing if there is no commit.
    fn record_as_attempt(&self, artifact: &mut Artifact) -> Result<()> {
        if self.code.commit.is_none() {
            return Ok(());
        }
        artifact.update_work(|header| {
            header.attempt = Some(self.code.clone().without_patch_ids());
            header.fresh = None;
        })
    }

    /// Loads the artifact, with the edits of its working file if there are any.
    fn load(&self, edit: &mut LedgerEdit, id: &Id) -> Result<Artifact> {
        match &self.edited {
            Some(file) => edit.load_edited(file),
            None => Ok(edit.load(id)?.artifact),
        }
    }
}

impl Request {
    /// Returns the `--note`, unless it is empty.
    fn note(&self) -> Option<&Note> {
        self.note.as_ref().filter(|note| !note.as_str().is_empty())
    }

    /// Ends the claim on `id` in the way that `ending` says, and returns what became of the work. A
    /// claim that is passed to another agent is added to `grants`. `attempt` is `None` for a plain
    /// release.
    pub(super) fn end(
        &self,
        edit: &mut LedgerEdit,
        id: &Id,
        ending: Ending,
        attempt: Option<&ReportedEnding>,
        grants: &mut Vec<Claim>,
    ) -> Result<Release> {
        let slot = edit.slot_before(id)?;
        let path = edit.ledger().stored(id).ok().flatten().map(|stored| stored.artifact.path);
        edit.refresh_afterwards(id, path.as_deref());
        let mut release =
            Release { released: true, force: self.force, ..Release::pending(id, &slot) };
        keep_cost(edit, id, &self.cost)?;
        match (ending, attempt) {
            (Ending::Done, Some(attempt)) => {
                release.done = Some(self.finish(edit, id, &slot, attempt)?)
            }
            (Ending::Review, Some(attempt)) => {
                release.review = Some(self.submit(edit, id, &slot, attempt)?)
            }
            (Ending::Failed, Some(attempt)) => {
                let header = self.fail(edit, id, &slot, attempt)?;
                release.failures = Some(header.failed_attempts());
                release.hold = header.hold;
            }
            (Ending::Hold(reason), Some(attempt)) => {
                release.hold = self.hold(edit, id, &slot, reason, attempt)?
            }
            (Ending::To(agent), Some(attempt)) => {
                let claim = self.pass(edit, id, &slot, agent, attempt)?;
                release.passed_to = Some(Granted::from_claim(&claim, false));
                grants.push(claim);
            }
            _ => self.release(edit, id, &slot)?,
        }
        Ok(release)
    }

    /// Ends the claim without saying anything about the work. Ending another agent's claim needs
    /// `--force`, and is recorded as force.
    fn release(&self, edit: &mut LedgerEdit, id: &Id, slot: &Slot) -> Result<()> {
        let who = edit.who();
        slot.check_release(id, &who, self.force)?;
        if slot.check_release(id, &who, false).is_err() {
            edit.tx.record_force();
        }
        end_claim(edit, id, slot, self.note());
        keep_note(edit, id, CommentKind::Release, self.note())
    }

    /// Returns the record of the attempt's code, with the time of this write and the `--note`.
    fn delivery(&self, edit: &LedgerEdit, attempt: &ReportedEnding) -> Delivery {
        Delivery { at: edit.now(), note: self.note().map(Note::to_string), ..attempt.code.clone() }
    }

    /// Marks the work as done, and returns the record of it. The caller must have the claim, which
    /// ends, unless the work is in review and unclaimed.
    fn finish(
        &self,
        edit: &mut LedgerEdit,
        id: &Id,
        slot: &Slot,
        attempt: &ReportedEnding,
    ) -> Result<Delivery> {
        let mut done = self.delivery(edit, attempt);
        if !edit.ledger().exists(id)? {
            // An outside ticket has no header to mark.
            slot.check_finish(id, &edit.who())?;
            edit.tx.end_claim(id);
            keep_note(
                edit,
                id,
                CommentKind::Done,
                Some(self.note().unwrap_or(&"finished".parse()?)),
            )?;
            return Ok(done);
        }
        let submission = edit.ledger().require(id)?.artifact.record().work().review.clone();
        // Once the work is claimed again, an earlier submission is no longer what is finished.
        let review = if slot.is_free() { submission } else { None };
        match review {
            // The finished work is what was submitted, whoever marks it as done.
            Some(review) if !self.whereabouts.is_given() => {
                done = Delivery { at: done.at, note: done.note.or(review.note.clone()), ..review };
            }
            Some(review) => done.by = review.by,
            None => {
                slot.check_finish(id, &edit.who())?;
                edit.tx.end_claim(id);
            }
        }
        let mut artifact = attempt.load(edit, id)?;
        if let Some(hold) = &artifact.record().work().hold {
            edit.warn(format!("finishing {id} ends its hold, whose reason was: {}", hold.reason));
        }
        mark_finished(&mut artifact, &done)?;
        edit.save(&mut artifact)?;
        keep_note(edit, id, CommentKind::Done, self.note())?;
        Ok(done)
    }

    /// Ends the caller's claim and puts the work in review, and returns the submission. Warns if it
    /// has no commit, if someone else changed the text since the claim, or if it is on hold.
    fn submit(
        &self,
        edit: &mut LedgerEdit,
        id: &Id,
        slot: &Slot,
        attempt: &ReportedEnding,
    ) -> Result<Delivery> {
        slot.check_finish(id, &edit.who())?;
        let mut artifact = attempt.load(edit, id)?;
        check_unfinished(&artifact)?;
        let live_claim = slot.live();
        let token = attempt.code.token.or(live_claim.map(|claim| claim.token));
        let editor = edit.ledger().editor_since(id, token.unwrap_or(u64::MAX), &edit.who().name)?;
        let review = Delivery {
            token,
            text: editor.is_none().then(|| text_digests::text_digest(&artifact)),
            files: live_claim.map(|claim| claim.files.clone()).filter(|files| !files.is_empty()),
            person: edit.person_behind(),
            by_run: live_claim.and_then(|claim| claim.run).map(|_| true),
            ..self.delivery(edit, attempt)
        };
        if review.commit.is_none() {
            edit.warn(format!(
                "no commit was found for this work, so only a `Closes: {id}` line or `{}` will finish it", step("release").on(id).flag("done")
            ));
        } else if let Some(editor) = editor {
            edit.warn(format!(
                "{id} will not land as it is, since {}",
                WaitReason::TextChanged(editor)
            ));
        }
        if let Some(hold) = &artifact.record().work().hold {
            edit.warn(format!(
                "{id} stays on hold, and will not land until that is lifted: {}",
                hold.reason
            ));
        }
        edit.tx.meta.require(LANDING);
        artifact.update_work(|header| {
            header.review = Some(review.clone());
            header.sent_back = None;
            header.attempt = None;
            header.fresh = None;
            header.update_review_requests(|asks| asks.retain(|ask| ask.answered_at.is_none()));
        })?;
        edit.save(&mut artifact)?;
        edit.tx.end_claim(id);
        keep_note(edit, id, CommentKind::Review, self.note())?;
        Ok(review)
    }

    /// Ends the caller's claim and counts a failed attempt, which puts the work on hold once it has
    /// used up its attempts. Returns the new work header; for a ticket, that has only the count of
    /// failures in its thread.
    fn fail(
        &self,
        edit: &mut LedgerEdit,
        id: &Id,
        slot: &Slot,
        attempt: &ReportedEnding,
    ) -> Result<WorkHeader> {
        slot.check_finish(id, &edit.who())?;
        end_claim(edit, id, slot, self.note());
        keep_note(edit, id, CommentKind::Failure, self.note())?;
        if !edit.ledger().exists(id)? {
            let thread = edit.ledger().thread(id)?;
            let earlier_failures = thread
                .entries()
                .flatten()
                .filter(|comment| comment.kind == CommentKind::Failure)
                .count();
            return Ok(WorkHeader {
                failures: earlier_failures as u32 + 1,
                ..WorkHeader::default()
            });
        }
        let mut artifact = edit.load(id)?.artifact;
        artifact.update_work(|header| {
            header.failures = header.failures.saturating_add(1);
            header.take_back_submission();
        })?;
        attempt.record_as_attempt(&mut artifact)?;
        hold_if_out_of_attempts(edit, &mut artifact, self.note().map_or("", Note::as_str))?;
        edit.save(&mut artifact)?;
        Ok(artifact.record().work().clone())
    }

    /// Ends the caller's claim and puts the work on hold for `reason`. Returns the hold.
    fn hold(
        &self,
        edit: &mut LedgerEdit,
        id: &Id,
        slot: &Slot,
        reason: &Note,
        attempt: &ReportedEnding,
    ) -> Result<Option<Hold>> {
        if slot.is_free() {
            let fix = step("update").on(id).with("hold", reason.as_str());
            return Err(Error::new(
                ErrorCode::NotHeldByRequester,
                format!("nobody has claimed {id}"),
                fix,
            )
            .with("id", id));
        }
        slot.check_finish(id, &edit.who())?;
        let mut artifact = edit.load(id)?.artifact;
        keep_note(edit, id, CommentKind::Release, self.note())?;
        put_on_hold(edit, &mut artifact, reason)?;
        // The work was claimed again after any earlier submission, so that must no longer land.
        artifact.update_work(WorkHeader::take_back_submission)?;
        attempt.record_as_attempt(&mut artifact)?;
        edit.save(&mut artifact)?;
        end_claim(edit, id, slot, self.note());
        Ok(artifact.record().work().hold.clone())
    }

    /// Returns a new claim for `agent` that replaces the caller's. It has a new token, and keeps
    /// the reserved files and the time that is left.
    fn pass(
        &self,
        edit: &mut LedgerEdit,
        id: &Id,
        slot: &Slot,
        agent: &Agent,
        attempt: &ReportedEnding,
    ) -> Result<Claim> {
        slot.check_finish(id, &edit.who())?;
        let live_claim = slot.live().ok_or_else(|| Error::bug("the caller's claim is not live"))?;
        keep_note(edit, id, CommentKind::Release, self.note())?;
        let claim = Slot::Empty.acquire(&ClaimRequest {
            id,
            who: &Identity::named(agent.clone()),
            ttl: Ttl::lasting_until(live_claim.expires_at, edit.now()),
            note: self.note(),
            now: edit.now(),
            sequence: edit.tx.sequence(),
            wants_new_token: true,
        })?;
        let branch = attempt.code.branch.clone().or(live_claim.branch.clone());
        edit.tx.meta.require(PEOPLE);
        Ok(Claim {
            files: live_claim.files.clone(),
            branch,
            passed_by: Some(edit.who().name),
            ..claim
        })
    }
}

/// Ends the claim in `slot`, if there is one. With a note, the claim's file is kept, so that the
/// next holder sees the note.
fn end_claim(edit: &mut LedgerEdit, id: &Id, slot: &Slot, note: Option<&Note>) {
    match (slot, note) {
        (Slot::Live(live_claim), Some(note)) => {
            let released_by = Some(edit.who().name).filter(|name| *name != live_claim.agent_id);
            edit.tx.end_claim_with_note(Claim {
                note: Some(note.clone()),
                released_by,
                ..live_claim.clone()
            });
        }
        (Slot::Live(_) | Slot::Unreadable(_), _) => edit.tx.end_claim(id),
        (Slot::Empty | Slot::Lapsed(_), _) => {}
    }
}
