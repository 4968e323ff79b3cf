//! What each way of ending a claim does to the ledger.

use super::request::{Ending, Request};
use crate::model::claim::{ClaimRequest, Ttl};
use crate::model::meta::LANDING;
use crate::model::thread::CommentKind;
use crate::model::work::{Delivery, Hold, WorkHeader};
use crate::model::{Agent, Artifact, Claim, Identity, Note, Slot};
use crate::operation::prelude::*;
use crate::plan::landing::WaitReason;
use crate::plan::text_digests;
use crate::services::failed_attempts::hold_if_spent;
use crate::services::grant_claim::Granted;
use crate::services::threads::keep_note;
use crate::services::work_changes::{check_unfinished, mark_finished, put_on_hold};

#[derive(Clone, Serialize)]
pub struct Release {
    pub id: Id,
    /// The claim that there was, if any, is over.
    released: bool,
    force: bool,
    pub was_held_by: Option<Agent>,
    pub done: Option<Delivery>,
    pub review: Option<Delivery>,
    pub hold: Option<Hold>,
    /// How many attempts have failed, if this one did.
    pub failures: Option<u32>,
    pub passed_to: Option<Granted>,
}

/// What the end of an attempt records.
#[derive(Serialize, Deserialize)]
pub(super) struct Delivered {
    /// None unless the working file has edits.
    #[serde(skip)]
    pub edited: Option<WorkingFile>,
    pub code: Delivery,
}

impl Delivered {
    /// For the next attempt to go on from.
    fn leave_on(&self, artifact: &mut Artifact) -> Result<()> {
        if self.code.commit.is_none() {
            return Ok(());
        }
        artifact.mark_work(|marks| {
            marks.attempt = Some(self.code.clone().without_patch_ids());
            marks.fresh = None;
        })
    }

    fn load(&self, w: &mut LedgerEdit, id: &Id) -> Result<Artifact> {
        match &self.edited {
            Some(file) => w.load_edited(file),
            None => Ok(w.load(id)?.artifact),
        }
    }
}

impl Request {
    fn note(&self) -> Option<&Note> {
        self.note.as_ref().filter(|note| !note.as_str().is_empty())
    }

    pub(super) fn end(
        &self,
        w: &mut LedgerEdit,
        id: &Id,
        ending: Ending,
        delivered: Option<&Delivered>,
        grants: &mut Vec<Claim>,
    ) -> Result<Release> {
        let slot = w.slot(id)?;
        let path = w.ledger().stored(id).ok().flatten().map(|stored| stored.artifact.path);
        w.refresh_afterwards(id, path.as_deref());
        let mut release = Release {
            id: id.clone(),
            released: true,
            force: self.force,
            was_held_by: slot.live().map(|held| held.agent_id.clone()),
            done: None,
            review: None,
            hold: None,
            failures: None,
            passed_to: None,
        };
        match (ending, delivered) {
            (Ending::Done, Some(delivered)) => {
                release.done = Some(self.finish(w, id, &slot, delivered)?)
            }
            (Ending::Review, Some(delivered)) => {
                release.review = Some(self.submit(w, id, &slot, delivered)?)
            }
            (Ending::Failed, Some(delivered)) => {
                let marks = self.fail(w, id, &slot, delivered)?;
                release.failures = Some(marks.failed_attempts());
                release.hold = marks.hold;
            }
            (Ending::Hold(reason), Some(delivered)) => {
                release.hold = self.hold(w, id, &slot, reason, delivered)?
            }
            (Ending::To(agent), Some(delivered)) => {
                let claim = self.pass(w, id, &slot, agent, delivered)?;
                release.passed_to = Some(Granted::of(&claim, false));
                grants.push(claim);
            }
            _ => self.release(w, id, &slot)?,
        }
        Ok(release)
    }

    fn release(&self, w: &mut LedgerEdit, id: &Id, slot: &Slot) -> Result<()> {
        let who = w.who();
        slot.check_release(id, &who, self.force)?;
        if slot.check_release(id, &who, false).is_err() {
            w.tx.record_force();
        }
        leave(w, id, slot, self.note());
        keep_note(w, id, CommentKind::Release, self.note())
    }

    fn delivery(&self, w: &LedgerEdit, delivered: &Delivered) -> Delivery {
        Delivery { at: w.now(), note: self.note().map(Note::to_string), ..delivered.code.clone() }
    }

    fn finish(
        &self,
        w: &mut LedgerEdit,
        id: &Id,
        slot: &Slot,
        delivered: &Delivered,
    ) -> Result<Delivery> {
        let mut done = self.delivery(w, delivered);
        if !w.ledger().exists(id)? {
            // An outside ticket has no header to mark.
            slot.check_finish(id, &w.who())?;
            w.tx.end_claim(id);
            keep_note(w, id, CommentKind::Done, Some(self.note().unwrap_or(&"finished".parse()?)))?;
            return Ok(done);
        }
        let review = w.ledger().require(id)?.artifact.record().work().review.clone();
        match review.filter(|_| slot.is_free()) {
            // Whoever finishes it, the work is what was submitted.
            Some(review) if !self.whereabouts.is_given() => {
                done = Delivery { at: done.at, note: done.note.or(review.note.clone()), ..review };
            }
            Some(review) => done.by = review.by,
            None => {
                slot.check_finish(id, &w.who())?;
                w.tx.end_claim(id);
            }
        }
        let mut artifact = delivered.load(w, id)?;
        mark_finished(&mut artifact, &done)?;
        w.save(&mut artifact)?;
        keep_note(w, id, CommentKind::Done, self.note())?;
        Ok(done)
    }

    fn submit(
        &self,
        w: &mut LedgerEdit,
        id: &Id,
        slot: &Slot,
        delivered: &Delivered,
    ) -> Result<Delivery> {
        slot.check_finish(id, &w.who())?;
        let mut artifact = delivered.load(w, id)?;
        check_unfinished(&artifact)?;
        let held = slot.live();
        let token = delivered.code.token.or(held.map(|claim| claim.token));
        let editor = w.ledger().editor_since(id, token.unwrap_or(u64::MAX), &w.who().name)?;
        let review = Delivery {
            token,
            text: editor.is_none().then(|| text_digests::text_digest(&artifact)),
            files: held.map(|claim| claim.files.clone()).filter(|files| !files.is_empty()),
            person: w.person_behind(),
            by_run: held.and_then(|claim| claim.run).map(|_| true),
            ..self.delivery(w, delivered)
        };
        if review.commit.is_none() {
            w.warn(format!(
                "no commit here is the work, so only a `Closes: {id}` line or `forgeplan release {id} --done` will finish it"
            ));
        } else if let Some(editor) = editor {
            w.warn(format!(
                "{id} will not land as it is, since {}",
                WaitReason::TextChanged(editor)
            ));
        }
        if let Some(hold) = &artifact.record().work().hold {
            w.warn(format!(
                "{id} stays on hold, and will not land until that is lifted: {}",
                hold.reason
            ));
        }
        w.tx.meta.require(LANDING);
        artifact.mark_work(|marks| {
            marks.review = Some(review.clone());
            marks.sent_back = None;
            marks.attempt = None;
            marks.fresh = None;
            marks.change_asks(|asks| asks.retain(|ask| ask.answered_at.is_none()));
        })?;
        w.save(&mut artifact)?;
        w.tx.end_claim(id);
        keep_note(w, id, CommentKind::Review, self.note())?;
        Ok(review)
    }

    fn fail(
        &self,
        w: &mut LedgerEdit,
        id: &Id,
        slot: &Slot,
        delivered: &Delivered,
    ) -> Result<WorkHeader> {
        slot.check_finish(id, &w.who())?;
        leave(w, id, slot, self.note());
        keep_note(w, id, CommentKind::Failure, self.note())?;
        if !w.ledger().exists(id)? {
            let thread = w.ledger().thread(id)?;
            let earlier =
                thread.entries().flatten().filter(|said| said.kind == CommentKind::Failure).count();
            return Ok(WorkHeader { failures: earlier as u32 + 1, ..WorkHeader::default() });
        }
        let mut artifact = w.load(id)?.artifact;
        artifact.mark_work(|marks| {
            marks.failures = marks.failures.saturating_add(1);
            marks.take_back_submission();
        })?;
        delivered.leave_on(&mut artifact)?;
        hold_if_spent(w, &mut artifact, self.note().map_or("", Note::as_str))?;
        w.save(&mut artifact)?;
        Ok(artifact.record().work().clone())
    }

    fn hold(
        &self,
        w: &mut LedgerEdit,
        id: &Id,
        slot: &Slot,
        reason: &Note,
        delivered: &Delivered,
    ) -> Result<Option<Hold>> {
        if slot.is_free() {
            let fix = step("update").on(id).with("hold", reason.as_str());
            return Err(Error::new(
                ErrorCode::NotHeldByRequester,
                format!("nobody holds {id}"),
                fix,
            )
            .with("id", id));
        }
        slot.check_finish(id, &w.who())?;
        let mut artifact = w.load(id)?.artifact;
        keep_note(w, id, CommentKind::Release, self.note())?;
        put_on_hold(w, &mut artifact, reason)?;
        // Its holder had taken it up again, so an earlier submission is not what is to land.
        artifact.mark_work(WorkHeader::take_back_submission)?;
        delivered.leave_on(&mut artifact)?;
        w.save(&mut artifact)?;
        leave(w, id, slot, self.note());
        Ok(artifact.record().work().hold.clone())
    }

    fn pass(
        &self,
        w: &mut LedgerEdit,
        id: &Id,
        slot: &Slot,
        agent: &Agent,
        delivered: &Delivered,
    ) -> Result<Claim> {
        slot.check_finish(id, &w.who())?;
        let held = slot.live().ok_or_else(|| Error::bug("a claim that is held is not live"))?;
        keep_note(w, id, CommentKind::Release, self.note())?;
        let claim = Slot::Empty.acquire(&ClaimRequest {
            id,
            who: &Identity::named(agent.clone()),
            ttl: Ttl::lasting_until(held.expires_at, w.now()),
            note: self.note(),
            now: w.now(),
            sequence: w.tx.sequence(),
            wants_new_token: true,
        })?;
        let branch = delivered.code.branch.clone().or(held.branch.clone());
        Ok(Claim { files: held.files.clone(), branch, ..claim })
    }
}

/// Ends the claim. With a note its file stays, so that the next holder sees that.
fn leave(w: &mut LedgerEdit, id: &Id, slot: &Slot, note: Option<&Note>) {
    match (slot, note) {
        (Slot::Live(held), Some(note)) => {
            let released_by = Some(w.who().name).filter(|name| *name != held.agent_id);
            w.tx.end_claim_with_note(Claim {
                note: Some(note.clone()),
                released_by,
                ..held.clone()
            });
        }
        (Slot::Live(_) | Slot::Unreadable(_), _) => w.tx.end_claim(id),
        (Slot::Empty | Slot::Lapsed(_), _) => {}
    }
}
