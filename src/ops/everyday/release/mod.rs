//! The `release` command, which ends claims and records what became of the work.

mod endings;
mod request;

use std::collections::BTreeSet;

use self::endings::{Release, ReportedEnding};
use self::request::Ending;
pub use self::request::{Endings, Request};
use crate::model::claim::OnSuccess;
use crate::model::text::sample;
use crate::model::work::Hold;
use crate::model::{Agent, Identity, Slot};
use crate::operation::prelude::*;
use crate::runner::finish_signal;
use crate::services::people;
use crate::services::submission::{CodeLocation, describe_location, warn_of_uncommitted};
use crate::sys::descendants;

/// The next step for an agent under `run`, which must not take other work.
const STOP_NOW: &str = "stop now; `run` does the rest";

/// The outcome of `release`.
#[derive(Serialize)]
pub struct Released {
    #[serde(flatten)]
    pub first: Release,
    /// Every release, including the first, if there are several. Otherwise it is empty.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub releases: Vec<Release>,
}

/// The write that `release` submits: the request, with what was read from the checkout beforehand.
#[derive(Serialize, Deserialize)]
pub struct ReleaseWrite {
    request: Request,
    /// The result of the attempt at each ID, in order. It is empty for a plain release.
    delivered: Vec<ReportedEnding>,
}

impl Operation for Request {
    const ABOUT: About = About::new("release", "Give up a claim, or finish the work")
        .examples(&[
            "release PRD-001 --agent worker-1 --done",
            "release TASK-001 --review --note \"see the pull request\"",
            "release TASK-001 --hold \"Which currency?\"",
            "release PRD-001 --force",
        ])
        .tool(
            Toolset::Core,
            Effect::Alters,
            "End a claim. Give at most one of done, review, failed, hold and to.",
        )
        .ids(IdCandidates::Claimed)
        .asks("Release");
    type Outcome = Released;

    /// Reads the work's code and edits from the checkout, and then submits the write.
    fn run(&self, cx: &Context) -> Result<Answer<Released>> {
        let ending = self.ending()?;
        let who = cx.identity(self.acting.agent.as_ref())?;
        if let Some(first) = self.leave_to_worker(cx, &who, ending)? {
            return Ok(Answer::new(Released { first, releases: Vec::new() }, STOP_NOW));
        }
        let delivered = self.read_checkout(cx, &who, ending)?;
        let first_id = self.ids.first(cx)?;
        let mut request = self.clone();
        request.ending.to = people::resolve(cx, self.ending.to.as_slice())?.pop();
        let goes_to_stranger = match &request.ending.to {
            Some(name) => !people::is_known(cx, name)?,
            None => false,
        };
        let written =
            cx.submit(&self.acting, Some(&first_id), &ReleaseWrite { request, delivered })?;

        if goes_to_stranger {
            let ids = written.answer.iter().map(|release| &release.id);
            let undo = ids.fold(step("release"), Hint::on).flag("force");
            cx.warn(format!("if that name is a slip, `{undo}` ends its claim"));
        }
        let first = written.answer[0].clone();
        let releases = if written.answer.len() > 1 { written.answer } else { Vec::new() };
        let next = match descendants::has_mark() {
            true => prose(STOP_NOW),
            false => step("next").with_any("agent", who.explicit_name()),
        };
        Ok(Answer::new(Released { first, releases }, next))
    }
}

impl PortableWrite for ReleaseWrite {
    const NAME: &str = "release";
    type Answer = Vec<Release>;

    fn can_be_carried(&self) -> bool {
        self.delivered.iter().all(|delivered| delivered.edited.is_none())
    }

    /// Ends the claim on each ID, all in the same way. `--done` becomes a submission for review if
    /// any of the work may not skip that.
    fn decide(&self, edit: &mut LedgerEdit) -> Result<Change<Vec<Release>>> {
        let Self { request, delivered } = self;
        let ids = request.ids.resolve(edit.ledger())?;
        let ending = match request.ending()? {
            Ending::Done if must_go_to_review(edit, &ids)? => Ending::Review,
            ending => ending,
        };
        let mut releases = Vec::new();
        let mut grants = Vec::new();
        for (at, id) in ids.iter().enumerate() {
            releases.push(request.end(edit, id, ending, delivered.get(at), &mut grants)?);
        }
        let action = ending.action();
        let how = if edit.tx.is_forced() { "force-" } else { "" };
        let mut subject = format!("{how}{action} {} by {}", sample(&ids), edit.who().name);
        let holders: BTreeSet<&Agent> =
            releases.iter().filter_map(|release| release.was_held_by.as_ref()).collect();
        if edit.tx.is_forced() && !holders.is_empty() {
            subject += &format!(", taken from {}", sample(&Vec::from_iter(holders)));
        }
        if let Ending::To(agent) = ending {
            subject += &format!(" to {agent}");
        }
        Ok(Change::granting(action, subject, grants, releases))
    }
}

impl Request {
    /// Tells the worker of `run` that the caller's task is finished, if that worker wants to check
    /// and submit it itself. Returns None if the release is to be written as usual. Such a caller may
    /// end only its own task, and must say how.
    fn leave_to_worker(
        &self,
        cx: &Context,
        who: &Identity,
        ending: Ending,
    ) -> Result<Option<Release>> {
        let Some(claim) = finish_signal::task_at_hand(cx, who)? else { return Ok(None) };
        let id = &claim.id;
        if self.ids.resolve(&cx.peek()?)?.iter().any(|other| other != id) {
            return Err(finish_signal::other_work_error(id));
        }
        let slot = Slot::Live(claim.clone());
        self.acting.token.iter().try_for_each(|token| slot.check_token(id, *token))?;
        match ending {
            Ending::Done | Ending::Review => {
                finish_signal::send(cx, &claim, self.note.as_ref())?;
                Ok(Some(Release::pending(id, &slot)))
            }
            Ending::Plain if !self.force => {
                let fix = prose("if all of it is done: `").step("release").on(id).flag("review");
                let fix =
                    fix.prose("`; otherwise: ").step("release").on(id).with("hold", "<question>");
                Err(Error::invalid(format!("say how the work on {id} has ended")).fix(fix))
            }
            _ => Ok(None),
        }
    }

    /// Finds the code of each ID in the checkout and, if the work is finished or submitted, the
    /// edits of its working file. Returns nothing for a plain release.
    fn read_checkout(
        &self,
        cx: &Context,
        who: &Identity,
        ending: Ending,
    ) -> Result<Vec<ReportedEnding>> {
        if matches!(ending, Ending::Plain) {
            return Ok(Vec::new());
        }
        let has_succeeded = matches!(ending, Ending::Done | Ending::Review);
        // A caller who gives up may be on any branch, so only commits since the claim count.
        let only_since_claim = self.whereabouts.only_since_claim || !has_succeeded;
        let whereabouts = CodeLocation { only_since_claim, ..self.whereabouts.clone() };
        let mut ledger = cx.peek()?;
        // This clone may not yet know of a claim that was passed to the caller, nor of the task and
        // its earlier code. In that case the ledger is fetched first.
        let slot = ledger.slot(&self.ids.first(cx)?, cx.now())?;
        if matches!(ending, Ending::Review)
            && !slot.live().is_some_and(|claim| claim.is_controlled_by(who))
        {
            ledger = cx.read()?;
        }
        let mut attempts = Vec::new();
        for id in &self.ids.resolve(&ledger)? {
            let code = whereabouts.find_delivery(cx, id, who.name.clone(), !self.ending.done)?;
            if !has_succeeded {
                attempts.push(ReportedEnding { edited: None, code });
                continue;
            }
            if !whereabouts.is_given() && ledger.slot(id, cx.now())?.live().is_some() {
                warn_of_uncommitted(cx, id)?;
            }
            let file = WorkingFile::read_at(cx, &ledger, id)?;
            let edited = if file.edit.is_some() { Some(file) } else { None };
            attempts.push(ReportedEnding { edited, code });
        }
        Ok(attempts)
    }
}

/// Whether `--done` must submit the work for review instead of finishing it. A command that `run
/// --review` started cannot skip the review, and no agent may end someone else's hold by finishing.
fn must_go_to_review(edit: &LedgerEdit, ids: &[Id]) -> Result<bool> {
    let who = edit.who();
    for id in ids {
        let slot = edit.slot_before(id)?;
        let claim = slot.live();
        let artifact = edit.ledger().find(id)?;
        let hold = artifact.as_ref().and_then(|artifact| artifact.record().work().hold.as_ref());
        // A hold no longer applies to an unnamed caller, taken to be a person, who claimed the work
        // after it was put on hold.
        let still_applies = |hold: &Hold| {
            who.explicit_name().is_some() || claim.is_some_and(|claim| hold.at > claim.claimed_at)
        };
        if claim.is_some_and(|claim| claim.run == Some(OnSuccess::Submits))
            || hold.is_some_and(|hold| hold.by != who.name && still_applies(hold))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

renders!(Released, |released, out| {
    for release in std::iter::once(&released.first).chain(released.releases.iter().skip(1)) {
        out.wrote(describe_release(out, release));
        out.items("Code", release.done.iter().chain(&release.review).filter_map(describe_location));
    }
});

/// Returns the line that tells the user what became of one ID.
fn describe_release(out: &TextOutput, release: &Release) -> String {
    let id = &release.id;
    if !release.released {
        format!("Noted that {id} is finished; `run` will now check and submit it")
    } else if release.done.is_some() {
        let also = if release.was_held_by.is_some() { " and released" } else { "" };
        format!("Finished{also} {id}")
    } else if release.review.is_some() {
        format!("Submitted {id} for review")
    } else if let Some(hold) = &release.hold {
        format!("Put {id} on hold: {}", hold.reason)
    } else if let Some(failures) = release.failures {
        format!("Released {id}, after failure {failures}")
    } else if let Some(claim) = &release.passed_to {
        format!(
            "Passed {id} to {} until {}, token {}",
            claim.agent_id,
            out.time(claim.expires_at),
            claim.token
        )
    } else if let Some(holder) = &release.was_held_by {
        format!("Released {id}, which {holder} had claimed")
    } else {
        format!("Nobody has claimed {id}")
    }
}
