//! `init`: chooses between a local ledger and a shared one.

use crate::ledger::{Choice, Home, Sharing, Snapshot, Transaction, redact};
use crate::model::Claim;
use crate::model::text::{count, sample};
use crate::ops::prelude::*;
use crate::plan::adopt::{Arrival, Renumbered, adopt};
use crate::plan::rules::Past;
use crate::session::location::Location;
use crate::session::writing::Writing;

#[derive(Args, Clone, Default, Deserialize, JsonSchema)]
pub struct Request {
    /// Join this remote's ledger, or publish ours there
    #[arg(long, value_name = "NAME", conflicts_with = "local")]
    pub remote: Option<String>,
    /// Keep it on the remote as the branch `forgeplan`
    #[arg(long, requires = "remote")]
    #[serde(default)]
    pub branch: bool,
    /// When joining, give colliding IDs new numbers
    #[arg(long, requires = "remote")]
    #[serde(default)]
    pub renumber: bool,
    /// Keep the ledger in this clone
    #[arg(long)]
    #[serde(default)]
    pub local: bool,
    /// Allow leaving a shared ledger
    #[arg(long)]
    #[serde(default)]
    pub force: bool,
}

#[derive(Serialize)]
pub struct Initialized {
    pub message: String,
    workspace: Option<String>,
    ledger: Location,
    #[serde(flatten)]
    pub merger: Option<Merger>,
}

/// What joining did with this clone's own ledger.
#[derive(Default, Serialize)]
pub struct Merger {
    pub added: Vec<Id>,
    pub renumbered: Vec<Renumbered>,
    pub dropped_claims: Vec<Claim>,
    /// Changed on both sides, or unreadable: ours is only in the backup.
    pub not_merged: Vec<String>,
    pub backup: String,
}

impl Operation for Request {
    type Outcome = Initialized;

    fn run(&self, cx: &Context) -> Result<Answer<Initialized>> {
        let (ledger, mut merger) = (&cx.ledger, None);
        let before = ledger.repo.choice();
        if let Choice::Shared { remote, .. } = &before
            && !self.force
            && (self.local || self.remote.as_ref().is_some_and(|other| other != remote))
        {
            let message = format!(
                "this clone shares its ledger through {}; once it leaves, its IDs and claims can \
                 collide with the team's",
                redact(remote)
            );
            return Err(Error::new(Code::Cancelled, message, "run the command again with --force"));
        }
        let message = match &self.remote {
            Some(_) if self.local => {
                return Err(Error::invalid("choose `remote` or `local`, not both"));
            }
            Some(remote) => {
                let home = if self.branch { Home::Branch } else { Home::Ref };
                let author = cx.author(&Acting::default())?;
                let join = |tx: &mut Transaction, ours: &Snapshot, base: &Snapshot| {
                    cx.attempt(tx, |w| self.join(w, remote, ours, base))
                };
                let verb = match ledger.share(remote, home, &author, join)? {
                    Sharing::Published => "Published the ledger on",
                    Sharing::Joined => "Joined the ledger on",
                    Sharing::Merged { value: (value, trail), backup } => {
                        cx.follow(trail, &ledger.peek()?);
                        cx.refresh_all(&ledger.peek()?)?;
                        merger = Some(Merger { backup, ..value });
                        "Added this clone's ledger to the one on"
                    }
                };
                format!("{verb} {}", redact(remote))
            }
            None if self.local => {
                ledger.keep_local().map(|()| "The ledger is local to this clone".into())?
            }
            None => match ledger.discover()? {
                Choice::Shared { remote, .. } => {
                    format!("The ledger is shared through {}", redact(&remote))
                }
                Choice::Local | Choice::Open => "The ledger is local to this clone".into(),
            },
        };
        let next = if ledger.peek()?.meta() == &Default::default() {
            "forgeplan new"
        } else {
            "forgeplan list"
        };
        let workspace = ledger.repo.worktree().map(|top| top.display().to_string());
        Ok(Answer::new(
            Initialized { message, workspace, ledger: Location::of(ledger.repo.choice()), merger },
            next,
        ))
    }
}

impl Request {
    /// Adds what `ours` gained since `base` to the remote's ledger.
    fn join(
        &self,
        w: &mut Writing,
        remote: &str,
        ours: &Snapshot,
        base: &Snapshot,
    ) -> Result<Merger> {
        let (mut merger, mut arrivals, catalog) = (Merger::default(), Vec::new(), ours.catalog()?);
        merger.not_merged.extend(catalog.broken.iter().map(|broken| broken.path.clone()));
        let (mut changed, shared) = (Vec::new(), base.catalog()?);
        let deleted = shared.all().iter().filter(|summary| catalog.get(summary.id()).is_none());
        deleted.for_each(|summary| {
            w.tx.warn(format!(
                "{} was deleted here but not on the remote, so it is back",
                summary.id()
            ))
        });
        for id in catalog.all().iter().map(|summary| summary.id()) {
            let stored = ours.require(id)?;
            match base.find(id)? {
                Some(common) if common == stored.artifact => {}
                Some(common) if w.tx.before.find(id)?.as_ref() == Some(&common) => {
                    changed.push(Arrival::of(stored.artifact))
                }
                Some(_) => merger.not_merged.push(stored.artifact.path),
                // Edits come along, since the artifact may be about to leave its file behind.
                None => match w.merge_edits(&stored, stored.artifact.clone(), None)? {
                    artifact if artifact == stored.artifact => {
                        arrivals.push(Arrival { artifact, bytes: stored.bytes })
                    }
                    artifact => arrivals.push(Arrival::of(artifact)),
                },
            }
        }
        let adoption =
            adopt(arrivals, &w.tx.before.catalog()?, &w.tx.before, &mut w.tx.meta, |a, b| {
                a.document() == b.document()
            })?;
        if !adoption.renumbered.is_empty() && !self.renumber {
            let ids: Vec<&Id> = adoption.renumbered.iter().map(|moved| &moved.from).collect();
            let message = format!(
                "both ledgers have handed out {}: {}",
                count(ids.len(), "ID"),
                sample(&ids)
            );
            let fix = format!("forgeplan init --remote {} --renumber", redact(remote));
            return Err(Error::new(Code::Conflict, message, fix).with("ids", ids));
        }
        for mut arrival in changed {
            arrival.follow(&adoption.homes)?;
            w.tx.put(&arrival.artifact)?;
        }
        for Arrival { artifact, bytes } in adoption.added {
            w.tx.put_file(artifact.id(), &artifact.path, Some(bytes));
            merger.added.push(artifact.id().clone());
        }
        merger.renumbered = adoption.renumbered;
        merger.dropped_claims = dropped_claims(ours, &w.tx.before, w.tx.now)?;
        w.tx.describe(
            Action::Join,
            format!("join a local ledger with {}", count(merger.added.len(), "artifact")),
        );
        Ok(merger)
    }
}

/// The live claims in a ledger that is being left, which the one that is followed lacks.
pub fn dropped_claims(
    left: &Snapshot,
    followed: &Snapshot,
    now: crate::model::Time,
) -> Result<Vec<Claim>> {
    let kept = followed.claims(now)?;
    let lost = left.claims(now)?.into_iter().filter(|(id, slot)| kept.get(id) != Some(slot));
    Ok(lost.filter_map(|(_, slot)| slot.live().cloned()).collect())
}
