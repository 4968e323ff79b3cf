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
        artifact.mark_work(|header| {
            header.attempt = Some(self.code.clone().without_patch_ids());
            header.fresh = None;
        })
    }

    fn load(&self, edit: &mut LedgerEdit, id: &Id) -> Result<Artifact> {
        match &self.edited {
            Some(file) => edit.load_edited(file),
            None => Ok(edit.load(id)?.artifact),
        }
    }
}

impl Request {
    fn note(&self) -> Option<&Note> {
        self.note.as_ref().filter(|note| !note.as_str().is_empty())
    }

    pub(super) fn end(
        &self,
        edit: &mut LedgerEdit,
        id: &Id,
        ending: Ending,
        delivered: Option<&Delivered>,
        grants: &mut Vec<Claim>,
    ) -> Result<Release> {
        let slot = edit.slot(id)?;
        let path = edit.ledger().stored(id).ok().flatten().map(|stored| stored.artifact.path);
        edit.refresh_afterwards(id, path.as_deref());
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
                release.done = Some(self.finish(edit, id, &slot, delivered)?)
            }
            (Ending::Review, Some(delivered)) => {
                release.review = Some(self.submit(edit, id, &slot, delivered)?)
            }
            (Ending::Failed, Some(delivered)) => {
                let header = self.fail(edit, id, &slot, delivered)?;
                release.failures = Some(header.failed_attempts());
                release.hold = header.hold;
            }
            (Ending::Hold(reason), Some(delivered)) => {
                release.hold = self.hold(edit, id, &slot, reason, delivered)?
            }
            (Ending::To(agent), Some(delivered)) => {
                let claim = self.pass(edit, id, &slot, agent, delivered)?;
                release.passed_to = Some(Granted::of(&claim, false));
                grants.push(claim);
            }
            _ => self.release(edit, id, &slot)?,
        }
        Ok(release)
    }

    fn release(&self, edit: &mut LedgerEdit, id: &Id, slot: &Slot) -> Result<()> {
        let who = edit.who();
        slot.check_release(id, &who, self.force)?;
        if slot.check_release(id, &who, false).is_err() {
            edit.tx.record_force();
        }
        leave(edit, id, slot, self.note());
        keep_note(edit, id, CommentKind::Release, self.note())
    }

    fn delivery(&self, edit: &LedgerEdit, delivered: &Delivered) -> Delivery {
        Delivery {
            at: edit.now(),
            note: self.note().map(Note::to_string),
            ..delivered.code.clone()
        }
    }

    fn finish(
        &self,
        edit: &mut LedgerEdit,
        id: &Id,
        slot: &Slot,
        delivered: &Delivered,
    ) -> Result<Delivery> {
        let mut done = self.delivery(edit, delivered);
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
        let review = edit.ledger().require(id)?.artifact.record().work().review.clone();
        match review.filter(|_| slot.is_free()) {
            // Whoever finishes it, the work is what was submitted.
            Some(review) if !self.whereabouts.is_given() => {
                done = Delivery { at: done.at, note: done.note.or(review.note.clone()), ..review };
            }
            Some(review) => done.by = review.by,
            None => {
                slot.check_finish(id, &edit.who())?;
                edit.tx.end_claim(id);
            }
        }
        let mut artifact = delivered.load(edit, id)?;
        mark_finished(&mut artifact, &done)?;
        edit.save(&mut artifact)?;
        keep_note(edit, id, CommentKind::Done, self.note())?;
        Ok(done)
    }

    fn submit(
        &self,
        edit: &mut LedgerEdit,
        id: &Id,
        slot: &Slot,
        delivered: &Delivered,
    ) -> Result<Delivery> {
        slot.check_finish(id, &edit.who())?;
        let mut artifact = delivered.load(edit, id)?;
        check_unfinished(&artifact)?;
        let held = slot.live();
        let token = delivered.code.token.or(held.map(|claim| claim.token));
        let editor = edit.ledger().editor_since(id, token.unwrap_or(u64::MAX), &edit.who().name)?;
        let review = Delivery {
            token,
            text: editor.is_none().then(|| text_digests::text_digest(&artifact)),
            files: held.map(|claim| claim.files.clone()).filter(|files| !files.is_empty()),
            person: edit.person_behind(),
            by_run: held.and_then(|claim| claim.run).map(|_| true),
            ..self.delivery(edit, delivered)
        };
        if review.commit.is_none() {
            edit.warn(format!(
                "no commit here is the work, so only a `Closes: {id}` line or `forgeplan release {id} --done` will finish it"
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
        artifact.mark_work(|header| {
            header.review = Some(review.clone());
            header.sent_back = None;
            header.attempt = None;
            header.fresh = None;
            header.change_asks(|asks| asks.retain(|ask| ask.answered_at.is_none()));
        })?;
        edit.save(&mut artifact)?;
        edit.tx.end_claim(id);
        keep_note(edit, id, CommentKind::Review, self.note())?;
        Ok(review)
    }

    fn fail(
        &self,
        edit: &mut LedgerEdit,
        id: &Id,
        slot: &Slot,
        delivered: &Delivered,
    ) -> Result<WorkHeader> {
        slot.check_finish(id, &edit.who())?;
        leave(edit, id, slot, self.note());
        keep_note(edit, id, CommentKind::Failure, self.note())?;
        if !edit.ledger().exists(id)? {
            let thread = edit.ledger().thread(id)?;
            let earlier = thread
                .entries()
                .flatten()
                .filter(|comment| comment.kind == CommentKind::Failure)
                .count();
            return Ok(WorkHeader { failures: earlier as u32 + 1, ..WorkHeader::default() });
        }
        let mut artifact = edit.load(id)?.artifact;
        artifact.mark_work(|header| {
            header.failures = header.failures.saturating_add(1);
            header.take_back_submission();
        })?;
        delivered.leave_on(&mut artifact)?;
        hold_if_spent(edit, &mut artifact, self.note().map_or("", Note::as_str))?;
        edit.save(&mut artifact)?;
        Ok(artifact.record().work().clone())
    }

    fn hold(
        &self,
        edit: &mut LedgerEdit,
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
        slot.check_finish(id, &edit.who())?;
        let mut artifact = edit.load(id)?.artifact;
        keep_note(edit, id, CommentKind::Release, self.note())?;
        put_on_hold(edit, &mut artifact, reason)?;
        // Its holder had taken it up again, so an earlier submission is not what is to land.
        artifact.mark_work(WorkHeader::take_back_submission)?;
        delivered.leave_on(&mut artifact)?;
        edit.save(&mut artifact)?;
        leave(edit, id, slot, self.note());
        Ok(artifact.record().work().hold.clone())
    }

    fn pass(
        &self,
        edit: &mut LedgerEdit,
        id: &Id,
        slot: &Slot,
        agent: &Agent,
        delivered: &Delivered,
    ) -> Result<Claim> {
        slot.check_finish(id, &edit.who())?;
        let held = slot.live().ok_or_else(|| Error::bug("a claim that is held is not live"))?;
        keep_note(edit, id, CommentKind::Release, self.note())?;
        let claim = Slot::Empty.acquire(&ClaimRequest {
            id,
            who: &Identity::named(agent.clone()),
            ttl: Ttl::lasting_until(held.expires_at, edit.now()),
            note: self.note(),
            now: edit.now(),
            sequence: edit.tx.sequence(),
            wants_new_token: true,
        })?;
        let branch = delivered.code.branch.clone().or(held.branch.clone());
        Ok(Claim { files: held.files.clone(), branch, ..claim })
    }
}

/// Ends the claim. With a note its file stays, so that the next holder sees that.
fn leave(edit: &mut LedgerEdit, id: &Id, slot: &Slot, note: Option<&Note>) {
    match (slot, note) {
        (Slot::Live(held), Some(note)) => {
            let released_by = Some(edit.who().name).filter(|name| *name != held.agent_id);
            edit.tx.end_claim_with_note(Claim {
                note: Some(note.clone()),
                released_by,
                ..held.clone()
            });
        }
        (Slot::Live(_) | Slot::Unreadable(_), _) => edit.tx.end_claim(id),
        (Slot::Empty | Slot::Lapsed(_), _) => {}
    }
}
