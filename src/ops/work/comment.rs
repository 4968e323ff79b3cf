//! `comment`: adds to an ID's thread, and may send work back.

use crate::model::layout;
use crate::model::thread::{Comment, CommentText, Occasion};
use crate::ops::prelude::*;
use crate::plan::rules::Past;

#[derive(Args, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    /// An artifact, or an outside ticket
    id: Id,
    /// Up to 16 KiB; `-` reads it from stdin
    #[schemars(description = "")]
    #[arg(allow_hyphen_values = true)]
    pub text: Option<String>,
    /// Ask for changes; work in review goes back to ready
    #[arg(long)]
    #[serde(default)]
    #[schemars(description = "")]
    request_changes: bool,
    #[command(flatten)]
    #[serde(flatten)]
    acting: Acting,
}

#[derive(Serialize)]
pub struct Commented {
    pub id: Id,
    pub comment: Comment,
    pub sent_back: bool,
}

impl Operation for Request {
    type Outcome = Commented;

    fn run(&self, cx: &Context) -> Result<Answer<Commented>> {
        let id = &self.id;
        self.checked_text()?;
        let written = cx.submit(&self.acting, self)?;
        let is_held = |after: crate::ledger::Snapshot| {
            Some(after.find(id).ok()??.record().work().hold.is_some())
        };
        let next = match written.after.ok().and_then(is_held) {
            Some(true) => format!("if that settles its hold: forgeplan update {id} --unhold"),
            _ => String::new(),
        };
        Ok(Answer::new(written.answer, next))
    }
}

impl Portable for Request {
    const NAME: &str = "comment";
    type Answer = Commented;

    fn decide(&self, w: &mut Writing) -> Result<Change<Commented>> {
        let id = &self.id;
        self.acting.check_token(w, Some(id))?;
        let kind =
            if self.request_changes { Occasion::ChangesRequested } else { Occasion::Comment };

        let comment = w.comment(id, kind, &self.checked_text()?)?;
        self.check_that_it_exists(w)?;
        let sent_back = self.request_changes && send_back(w, id)?;
        let verb = if self.request_changes { "ask for changes to" } else { "comment on" };
        let subject = format!("{verb} {id}");
        Ok(Change::new(Action::Comment, subject, Commented { id: id.clone(), comment, sent_back }))
    }
}

impl Request {
    fn checked_text(&self) -> Result<String> {
        match &self.text {
            None if self.request_changes => Ok(String::new()),
            given => Ok(given.as_deref().unwrap_or_default().parse::<CommentText>()?.to_string()),
        }
    }

    /// A slip in an artifact's number must not start a thread that nobody reads.
    fn check_that_it_exists(&self, w: &mut Writing) -> Result<()> {
        let (id, before) = (&self.id, &w.tx.before);
        let is_known = before.exists(id)?
            || before.has(&layout::claim_path(id))?
            || before.has(&layout::thread_path(id))?;
        match id {
            _ if is_known => {}
            Id::Numbered(..) => _ = before.require(id)?,
            Id::Other(_) => {
                w.tx.warn(format!("there is no artifact {id}, so the thread is on the name alone"))
            }
        }
        Ok(())
    }
}

/// False if the work is not in review.
fn send_back(w: &mut Writing, id: &Id) -> Result<bool> {
    if w.tx.before.find(id)?.is_none_or(|artifact| artifact.record().work().review.is_none()) {
        return Ok(false);
    }
    let mut artifact = w.load(id)?.artifact;
    artifact.mark_work(|marks| marks.sent_back = marks.review.take())?;
    w.save(&mut artifact)
}
