//! The `claim` command, which takes or renews the claims on some IDs: on all of them, or on none.

use crate::ledger::partial_catalog::{CatalogQuestion, catalog_for};
use crate::model::id::MAX_TICKET_LENGTH;
use crate::model::thread::CommentKind;
use crate::model::work::State;
use crate::model::{Artifact, Claim, yaml};
use crate::operation::prelude::*;
use crate::plan::hierarchy::declared_containers;
use crate::plan::rules::LedgerView;
use crate::plan::work_state::{self, StateRules};
use crate::plan::{ArtifactSummary, Catalog};
use crate::runner::finish_signal;
use crate::services::grant_claim::{
    ClaimTerms, Granted, Ids, check_files_are_free, grant_with_note, print_granted, usual_ending,
    warn_if_files_are_claimed,
};
use crate::services::{grant_claim, path_arguments};

#[derive(Args, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    #[command(flatten)]
    #[serde(flatten)]
    pub ids: Ids,
    #[command(flatten)]
    #[serde(flatten)]
    pub terms: ClaimTerms,
    /// Reserve these paths too; refused if another agent has one
    #[arg(long, value_name = "PATH", num_args = 1..)]
    #[serde(default)]
    pub files: Vec<String>,
    #[command(flatten)]
    #[serde(flatten)]
    pub acting: ActorArgs,
}

/// The outcome of `claim`.
#[derive(Serialize)]
pub struct Claimed {
    #[serde(flatten)]
    pub first: Granted,
    /// Every claim, including the first, if there are several. Otherwise it is empty.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub claims: Vec<Granted>,
}

impl Operation for Request {
    const ABOUT: About = About::new("claim", "Claim work, or renew your claim")
        .examples(&[
            "claim PRD-001 --agent worker-1 --note \"implementing FR-003\"",
            "claim RFC-001 RFC-002 --ttl-minutes 120",
        ])
        .tool(
            Toolset::Core,
            Effect::Adds,
            "Claim work so that no other agent takes it. Claim again to renew.",
        )
        .ids(IdCandidates::Free)
        .asks("Claim")
        .keeps_empty("note");
    type Outcome = Claimed;

    /// Makes the paths to reserve relative to the worktree's root, submits the write, and suggests
    /// how to release the claims.
    fn run(&self, cx: &Context) -> Result<Answer<Claimed>> {
        let files = if self.files.is_empty() {
            Vec::new()
        } else {
            path_arguments::relative_to_root(cx, &self.files)?
        };

        finish_signal::refuse_other_work(cx, &self.acting)?;
        let first_id = self.ids.first(cx)?;
        let written = cx.submit(&self.acting, Some(&first_id), &Self { files, ..self.clone() })?;

        let first = written.answer[0].clone();
        let release = prose("do the work, then: ").step("release");
        let release = written.answer.iter().fold(release, |release, claim| release.on(&claim.id));
        let claims = if written.answer.len() > 1 { written.answer } else { Vec::new() };
        let who = cx.identity(self.acting.agent.as_ref())?;
        let next =
            release.flag(usual_ending(&written.after)).with_any("agent", who.explicit_name());
        Ok(Answer::new(Claimed { first, claims }, next).with_warnings_as_hints())
    }
}

impl PortableWrite for Request {
    const NAME: &str = "claim";
    type Answer = Vec<Granted>;

    /// Grants or renews the claim on each ID, and warns of newly claimed work that is not ready.
    /// The commit is a renewal only if every claim was renewed.
    fn decide(&self, edit: &mut LedgerEdit) -> Result<Change<Vec<Granted>>> {
        let ids = self.ids.resolve(edit.ledger())?;
        let mut claims = Vec::new();
        let mut outcomes = Vec::new();
        let mut newly_claimed = Vec::new();
        for id in &ids {
            let (mut claim, mut granted) = grant_with_note(edit, id, &self.terms)?;
            let artifact = find_unfinished_artifact(edit, id)?;
            if !granted.renewed {
                newly_claimed.extend(artifact);
            }
            if granted.renewed && self.acting.token.is_none() {
                warn_if_name_is_shared(edit, &claim)?;
            }
            reserve_paths(edit, &mut claim, &self.files)?;
            granted.files = claim.files.clone();
            claims.push(claim);
            outcomes.push(granted);
        }
        warn_unless_ready(edit, &newly_claimed)?;
        let is_renewal = outcomes.iter().all(|granted| granted.renewed);
        let action = if is_renewal { Action::Renew } else { Action::Claim };
        let subject = grant_claim::subject(action, &outcomes, &edit.who().name);
        Ok(Change::granting(action, subject, claims, outcomes))
    }
}

/// Adds `paths` to the files that the claim reserves. Refuses a path that another agent's claim
/// covers, and a claim that would grow too large.
fn reserve_paths(edit: &mut LedgerEdit, claim: &mut Claim, paths: &[String]) -> Result<()> {
    let new: Vec<String> =
        paths.iter().filter(|path| !claim.files.contains(path)).cloned().collect();
    if new.is_empty() {
        return Ok(());
    }
    check_files_are_free(edit, &claim.id, &new)?;
    claim.files.extend(new);
    if claim.render().len() > yaml::MAX_BYTES / 2 {
        return Err(Error::invalid(
            "a claim can reserve up to 32 KiB of paths; use folders or globs",
        ));
    }
    Ok(())
}

/// Warns if a claim is renewed from a different checkout than before, which suggests that two
/// agents use one name.
fn warn_if_name_is_shared(edit: &mut LedgerEdit, claim: &Claim) -> Result<()> {
    let last_checkout =
        edit.slot_before(&claim.id)?.live().and_then(|previous| previous.checkout.clone());
    if last_checkout.is_some() && last_checkout != claim.checkout {
        let Claim { id, agent_id, .. } = claim;
        edit.warn(format!(
            "{id} was last claimed as {agent_id} from another checkout; if that is another agent, \
             the name is shared, and each needs its own"
        ));
    }
    Ok(())
}

/// Returns the artifact of a claimed ID, if it exists and is not finished.
///
/// It warns if the ID is finished, has no artifact or has an unreadable one, since the claim is
/// granted all the same. It refuses only a ticket whose ID is too long.
fn find_unfinished_artifact(edit: &mut LedgerEdit, id: &Id) -> Result<Option<Artifact>> {
    match edit.ledger().stored(id) {
        Ok(Some(stored)) => {
            edit.refresh_afterwards(id, Some(&stored.artifact.path));
            match &stored.artifact.record().done {
                Some(done) => edit.warn(format!("{id} was finished by {} at {}", done.by, done.at)),
                None => return Ok(Some(stored.artifact)),
            }
        }
        Ok(None) => check_ticket(edit, id)?,
        Err(error) if error.code == ErrorCode::UnreadableArtifact => edit.warn(error.message),
        Err(error) => return Err(error),
    }
    Ok(None)
}

/// Refuses a claimed ID with no artifact if it is too long. Otherwise warns that it has no
/// artifact, and also if its thread says that it is finished.
fn check_ticket(edit: &mut LedgerEdit, id: &Id) -> Result<()> {
    if id.to_string().len() > MAX_TICKET_LENGTH {
        return Err(Error::invalid(format!(
            "an ID with no artifact is at most {MAX_TICKET_LENGTH} characters"
        )));
    }
    edit.warn(format!("there is no artifact {id}, so it is claimed as an outside ticket"));
    let thread = edit.ledger().thread(id)?;
    if let Some(done) = thread.entries().flatten().rfind(|entry| entry.kind == CommentKind::Done) {
        edit.warn(format!("{id} was finished by {} at {}", done.author, done.at));
    }
    Ok(())
}

/// Warns of each artifact that is in review, on hold or blocked, or whose files another agent's
/// claim covers.
fn warn_unless_ready(edit: &mut LedgerEdit, artifacts: &[Artifact]) -> Result<()> {
    let may_wait = |artifact: &Artifact| {
        let record = artifact.record();
        declared_containers(record).next().is_some()
            || record.links.iter().any(|link| link.relation.is_blocking())
    };
    // A claim should stay quick, so no more of the catalog is read than is needed. Most work has no
    // container and no blocking link, and needs none of it.
    let catalog = match artifacts {
        _ if !artifacts.iter().any(may_wait) => {
            Catalog::new(artifacts.iter().map(ArtifactSummary::new).collect(), Vec::new())
        }
        [artifact] => catalog_for(edit.ledger(), artifact, &[CatalogQuestion::Waits])?,
        _ => edit.ledger().catalog()?,
    };
    let positions: Vec<usize> =
        artifacts.iter().filter_map(|artifact| catalog.position(artifact.id())).collect();
    let work_states =
        work_state::for_positions(&catalog, &Default::default(), &positions, StateRules::default());
    for (at, work_state) in positions.into_iter().zip(work_states) {
        if matches!(work_state.state(), State::Review | State::Held | State::Blocked) {
            edit.warn(format!("{} is not ready: {work_state}", catalog.all()[at].id()));
        }
    }
    artifacts.iter().try_for_each(|artifact| warn_if_files_are_claimed(edit, artifact))
}

renders!(Claimed, |claimed, out| {
    for claim in std::iter::once(&claimed.first).chain(claimed.claims.iter().skip(1)) {
        print_granted(out, claim);
    }
});
