//! `release`: ends claims, and says what became of the work.

mod endings;
mod request;

use std::collections::BTreeSet;

use self::endings::{Delivered, Release};
use self::request::Ending;
pub use self::request::{Endings, Request};
use crate::model::claim::OnSuccess;
use crate::model::text::sample;
use crate::model::work::Hold;
use crate::model::{Agent, Identity};
use crate::operation::prelude::*;
use crate::services::submission::{Whereabouts, warn_of_uncommitted, whereabouts};

#[derive(Serialize)]
pub struct Released {
    #[serde(flatten)]
    pub first: Release,
    /// All of them, if there are several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub releases: Vec<Release>,
}

/// A release, with what was read from the checkout before the write.
#[derive(Serialize, Deserialize)]
pub struct Releasing {
    request: Request,
    delivered: Vec<Delivered>,
}

impl Operation for Request {
    const ABOUT: About = About::new("release", "Give up a claim, or finish the work")
        .examples(&[
            "release PRD-001 --agent worker-1 --done",
            "release TASK-001 --review --note \"see the pull request\"",
            "release TASK-001 --hold \"Which currency?\"",
            "release PRD-001 --force",
        ])
        .tool(Toolset::Core, Effect::Alters, "End a claim, in at most one of five ways.")
        .ids(IdCandidates::Claimed)
        .asks("Release");
    type Outcome = Released;

    fn run(&self, cx: &Context) -> Result<Answer<Released>> {
        let ending = self.ending()?;
        let who = cx.identity(self.acting.agent.as_ref())?;
        let delivered = self.read_checkout(cx, &who, ending)?;
        let first = self.ids.first(cx)?;
        let written =
            cx.submit(&self.acting, Some(&first), &Releasing { request: self.clone(), delivered })?;

        let first = written.answer[0].clone();
        let releases = if written.answer.len() > 1 { written.answer } else { Vec::new() };
        Ok(Answer::new(
            Released { first, releases },
            step("next").with_any("agent", who.given_name()),
        ))
    }
}

impl PortableWrite for Releasing {
    const NAME: &str = "release";
    type Answer = Vec<Release>;

    fn can_travel(&self) -> bool {
        self.delivered.iter().all(|delivered| delivered.edited.is_none())
    }

    fn decide(&self, edit: &mut LedgerEdit) -> Result<Change<Vec<Release>>> {
        let Self { request, delivered } = self;
        let ids = request.ids.in_ledger(edit.ledger())?;
        let ending = match request.ending()? {
            Ending::Done if is_for_review(edit, &ids)? => Ending::Review,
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
    fn read_checkout(
        &self,
        cx: &Context,
        who: &Identity,
        ending: Ending,
    ) -> Result<Vec<Delivered>> {
        if matches!(ending, Ending::Plain) {
            return Ok(Vec::new());
        }
        let has_succeeded = matches!(ending, Ending::Done | Ending::Review);
        // Whoever gives up may stand on any branch.
        let only_since_claim = self.whereabouts.only_since_claim || !has_succeeded;
        let whereabouts = Whereabouts { only_since_claim, ..self.whereabouts.clone() };
        let mut local = cx.peek()?;
        // A claim that was passed on may be news to this clone, and with it the task and its earlier code.
        let slot = local.slot(&self.ids.first(cx)?, cx.now())?;
        if matches!(ending, Ending::Review)
            && !slot.live().is_some_and(|claim| claim.answers_to(who))
        {
            local = cx.read()?;
        }
        let mut delivered = Vec::new();
        for id in &self.ids.in_ledger(&local)? {
            let code = whereabouts.find(cx, id, who.name.clone(), !self.ending.done)?;
            if !has_succeeded {
                delivered.push(Delivered { edited: None, code });
                continue;
            }
            if !whereabouts.is_given() && local.slot(id, cx.now())?.live().is_some() {
                warn_of_uncommitted(cx, id)?;
            }
            let file = WorkingFile::read_at(cx, &local, id)?;
            delivered.push(Delivered { edited: file.edit.is_some().then_some(file), code });
        }
        Ok(delivered)
    }
}

/// Whether work that is said to be done must be submitted instead. A command that `run --review`
/// started cannot skip the review, and no agent ends someone else's hold by finishing.
fn is_for_review(edit: &LedgerEdit, ids: &[Id]) -> Result<bool> {
    let who = edit.who();
    for id in ids {
        let slot = edit.slot(id)?;
        let claim = slot.live();
        let artifact = edit.ledger().find(id)?;
        let hold = artifact.as_ref().and_then(|it| it.record().work().hold.as_ref());
        // A person who takes up held work by hand has settled the matter.
        let stands = |hold: &Hold| {
            who.given_name().is_some() || claim.is_some_and(|claim| hold.at > claim.claimed_at)
        };
        if claim.is_some_and(|claim| claim.run == Some(OnSuccess::Submits))
            || hold.is_some_and(|hold| hold.by != who.name && stands(hold))
        {
            return Ok(true);
        }
    }
    Ok(false)
}

renders!(Released, |released, out| {
    for release in std::iter::once(&released.first).chain(released.releases.iter().skip(1)) {
        out.wrote(what_became_of(out, release));
        out.items("Code", release.done.iter().chain(&release.review).filter_map(whereabouts));
    }
});

fn what_became_of(out: &TextOutput, release: &Release) -> String {
    let id = &release.id;
    if release.done.is_some() {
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
        format!("Released {id}, which {holder} held")
    } else {
        format!("Nobody holds {id}")
    }
}
