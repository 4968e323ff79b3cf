//! `release`: gives claims up, and may record that the work is finished.

use crate::model::record::Done;
use crate::model::text::sample;
use crate::model::{Agent, Claim, Note, Slot};
use crate::ops::prelude::*;
use crate::session::grant::Ids;

#[derive(Args, Clone, Deserialize, JsonSchema)]
pub struct Request {
    #[command(flatten)]
    #[serde(flatten)]
    pub ids: Ids,
    /// The work is finished: never hand it out again
    #[arg(long, conflicts_with = "force")]
    #[serde(default)]
    pub done: bool,
    /// For the next holder, or on the finished work
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub note: Option<Note>,
    /// Release another agent's claim; this is recorded
    #[arg(long)]
    #[serde(default)]
    pub force: bool,
    #[command(flatten)]
    #[serde(flatten)]
    pub acting: Acting,
}

#[derive(Clone, Serialize)]
pub struct Release {
    pub id: Id,
    /// Nobody holds it now, whether or not anyone did.
    released: bool,
    force: bool,
    pub was_held_by: Option<Agent>,
    pub done: Option<Done>,
}

#[derive(Serialize)]
pub struct Released {
    #[serde(flatten)]
    pub first: Release,
    /// All of them, if there are several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub releases: Vec<Release>,
}

impl Operation for Request {
    type Outcome = Released;

    fn run(&self, cx: &Context) -> Result<Answer<Released>> {
        let ids = self.ids.distinct();
        let mut files = Vec::new();
        if self.done {
            files = ids.iter().map(|id| WorkingFile::read(cx, id)).collect::<Result<_>>()?;
        }
        let written = cx.write(&self.acting, Some(&self.ids.id), |w| {
            let releases: Vec<Release> = if self.done {
                files.iter().map(|file| self.finish(w, file)).collect::<Result<_>>()?
            } else {
                ids.iter().map(|id| self.release(w, id)).collect::<Result<_>>()?
            };
            let action = if self.done { Action::Finish } else { Action::Release };
            let how = if w.tx.is_forced() { "force-" } else { "" };
            let subject = format!("{how}{action} {} by {}", sample(&ids), w.who().name);
            Ok(Change::new(action, subject, releases))
        })?;
        let first = written.answer[0].clone();
        let releases = if ids.len() > 1 { written.answer } else { Vec::new() };
        let who = cx.identity(self.acting.agent.as_ref())?;
        Ok(Answer::new(Released { first, releases }, format!("forgeplan next{}", who.flag())))
    }
}

impl Request {
    fn note(&self) -> Option<Note> {
        self.note.clone().filter(|note| !note.as_str().is_empty())
    }

    fn release(&self, w: &mut Writing, id: &Id) -> Result<Release> {
        let slot = w.slot(id)?;
        let who = w.who();
        slot.check_release(id, &who, self.force)?;
        if slot.check_release(id, &who, false).is_err() {
            w.tx.record_force();
        }
        let path = w.tx.before.stored(id).ok().flatten().map(|stored| stored.artifact.path);
        w.name(id, path.as_deref());
        match (&slot, self.note()) {
            (Slot::Live(held), Some(note)) => {
                w.tx.end_claim_with_note(Claim {
                    agent_id: who.name,
                    note: Some(note),
                    ..held.clone()
                });
            }
            (Slot::Live(_) | Slot::Unreadable(_), _) => w.tx.end_claim(id),
            (_, Some(_)) => w.tx.warn(format!("nobody held {id}, so the note was not kept")),
            (_, None) => {}
        }
        Ok(self.outcome(id, &slot, None))
    }

    fn finish(&self, w: &mut Writing, file: &WorkingFile) -> Result<Release> {
        let id = &file.id;
        let slot = w.slot(id)?;
        slot.check_finish(id, &w.who())?;
        let done = Done {
            by: w.who().name,
            at: w.tx.now,
            commit: w.tx.author.position.commit.clone(),
            note: self.note().map(|note| note.to_string()),
        };
        w.name(id, None);
        // An outside ticket has no header to mark; the commit is its record.
        if w.tx.before.exists(id)? {
            let mut artifact = w.load_edited(file)?;
            artifact.set("done", &done)?;
            w.save(&mut artifact)?;
        }
        w.tx.end_claim(id);
        Ok(self.outcome(id, &slot, Some(done)))
    }

    fn outcome(&self, id: &Id, slot: &Slot, done: Option<Done>) -> Release {
        let was_held_by = slot.live().map(|held| held.agent_id.clone());
        Release { id: id.clone(), released: true, force: self.force, was_held_by, done }
    }
}
