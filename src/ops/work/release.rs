//! `release`: gives claims up, and may record that the work is finished.

use crate::model::record::Done;
use crate::model::text::sample;
use crate::model::{Agent, Claim, Note, Slot};
use crate::ops::prelude::*;
use crate::session::grant::Ids;
use crate::session::writing::Writing;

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
        let written = cx.write(&self.acting, Some(&self.ids.id), |w| {
            let releases: Vec<Release> =
                ids.iter().map(|id| self.release(w, id)).collect::<Result<_>>()?;
            let action = if self.done { Action::Finish } else { Action::Release };
            let how = if w.tx.event.forced { "force-" } else { "" };
            w.tx.describe(action, format!("{how}{action} {} by {}", sample(&ids), w.who().name));
            w.tx.sweep_claims()?;
            Ok((releases, w.who()))
        })?;
        let (mut releases, who) = written.value;
        let first = releases[0].clone();
        releases.retain(|_| ids.len() > 1);
        Ok(Answer::new(Released { first, releases }, format!("forgeplan next{}", who.flag())))
    }
}

impl Request {
    fn release(&self, w: &mut Writing, id: &Id) -> Result<Release> {
        let (slot, who) = (w.slot(id)?, w.who());
        let note = self.note.clone().filter(|note| !note.as_str().is_empty());
        let mut done = None;
        if self.done {
            slot.check_finish(id, &who)?;
            done = Some(finish(w, id, note.as_ref())?);
        } else {
            slot.check_release(id, &who, self.force)?;
            w.tx.event.forced |= slot.check_release(id, &who, false).is_err();
            let path = w.tx.before.stored(id).ok().flatten().map(|stored| stored.artifact.path);
            w.name(id, path.as_deref());
        }
        match &slot {
            // The file stays only to carry a note to the next holder.
            Slot::Live(held) if note.is_some() && !self.done => {
                let kept = Claim {
                    agent_id: who.name,
                    note,
                    expires_at: w.tx.now,
                    released: true,
                    ..held.clone()
                };
                w.tx.put_claim(id, Some(&kept));
            }
            Slot::Live(_) | Slot::Unreadable(_) => w.tx.put_claim(id, None),
            _ if note.is_some() => w.tx.warn(format!("nobody held {id}, so the note was not kept")),
            _ => {}
        }
        let was_held_by = slot.live().map(|held| held.agent_id.clone());
        Ok(Release { id: id.clone(), released: true, force: self.force, was_held_by, done })
    }
}

fn finish(w: &mut Writing, id: &Id, note: Option<&Note>) -> Result<Done> {
    let commit = w.tx.event.position.commit.clone();
    let done = Done { by: w.who().name, at: w.tx.now, commit, note: note.map(Note::to_string) };
    w.name(id, None);
    // An outside ticket has no header to mark; the commit is its record.
    if w.tx.before.exists(id)? {
        let mut artifact = w.load_edited(id)?;
        artifact.set("done", &done)?;
        w.save(&mut artifact)?;
    }
    Ok(done)
}
