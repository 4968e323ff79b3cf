//! What every write has in common: who writes, the token, unrecorded edits and the working files.

use std::collections::BTreeMap;

use clap::Args;
use schemars::JsonSchema;
use serde::Deserialize;

use super::context::Context;
use crate::ledger::text::Side;
use crate::ledger::{Author, Snapshot, Stored, Transaction, Written};
use crate::model::text::list;
use crate::model::{Agent, Artifact, Document, Error, Id, Identity, Result, Slot};
use crate::plan::graph;
use crate::workdir::Edit;

#[derive(Args, Clone, Default, Deserialize, JsonSchema)]
pub struct Acting {
    /// Who acts. Parallel sub-agents must each be named
    #[arg(long, value_name = "NAME")]
    pub agent: Option<Agent>,
    /// Write only if the ID's live claim has this token
    #[arg(long, value_name = "N")]
    pub token: Option<u64>,
}

/// One attempt at a write.
pub struct Writing<'w, 'l> {
    pub tx: &'w mut Transaction<'l>,
    pub cx: &'w Context,
    loaded: BTreeMap<Id, Stored>,
    trail: Trail,
}

/// What the worktree has to learn if this attempt is the one that counts.
#[derive(Default)]
pub struct Trail {
    /// The IDs that the command names, each with its artifact's path.
    named: BTreeMap<Id, Option<String>>,
    recorded: Vec<Edit>,
    /// Paths, each with the body that the caller now knows it by.
    seen: BTreeMap<String, String>,
}

impl Context {
    pub fn author(&self, acting: &Acting) -> Result<Author> {
        let agent = self.identity(acting.agent.as_ref())?;
        let actor = self.ambient_name()?.unwrap_or_else(|| self.default_name());
        let actor = (actor != agent.name).then_some(actor);
        Ok(Author::new(agent, actor))
    }

    /// `first` is the command's first ID, on whose claim a token is checked.
    pub fn write<T>(
        &self,
        acting: &Acting,
        first: Option<&Id>,
        mut decide: impl FnMut(&mut Writing) -> Result<T>,
    ) -> Result<Written<'_, T>> {
        if acting.token.is_some() && first.is_none() {
            return Err(Error::invalid(
                "a token belongs to the claim on an ID, and this command names none",
            ));
        }
        let Written { value: (value, trail), after } =
            self.ledger.write(&self.author(acting)?, |tx| {
                if let Some((token, id)) = acting.token.zip(first) {
                    tx.before.slot(id, tx.now)?.check_token(id, token)?;
                }
                self.attempt(tx, &mut decide)
            })?;
        self.follow(trail, &after);
        Ok(Written { value, after })
    }

    /// Decides as `write` would, and writes nothing.
    pub fn rehearse<T>(
        &self,
        acting: &Acting,
        decide: impl FnOnce(&mut Writing) -> Result<T>,
    ) -> Result<T> {
        Ok(self.ledger.rehearse(&self.author(acting)?, |tx| self.attempt(tx, decide))?.0)
    }

    pub fn attempt<T>(
        &self,
        tx: &mut Transaction,
        decide: impl FnOnce(&mut Writing) -> Result<T>,
    ) -> Result<(T, Trail)> {
        let mut writing =
            Writing { tx, cx: self, loaded: BTreeMap::new(), trail: Trail::default() };
        Ok((decide(&mut writing)?, writing.trail))
    }

    /// The write has happened, so nothing here may turn it into a failure.
    pub fn follow(&self, trail: Trail, after: &Snapshot) {
        let Some(workdir) = self.workdir() else { return };
        trail.seen.iter().for_each(|(path, body)| workdir.note_seen(path, body));
        let settled =
            trail.recorded.iter().try_for_each(|edit| workdir.settle(&edit.path, edit.bytes()));
        let refreshed = (settled.map_err(|error| Error::storage("note what was recorded", error)))
            .and_then(|()| {
                trail
                    .named
                    .iter()
                    .try_for_each(|(id, path)| self.refresh(after, id, path.as_deref()))
            });
        if let Err(error) = refreshed {
            self.ledger.warn(error.message);
        }
    }
}

impl Writing<'_, '_> {
    pub fn who(&self) -> Identity {
        self.tx.event.agent.clone()
    }

    pub fn slot(&self, id: &Id) -> Result<Slot> {
        self.tx.before.slot(id, self.tx.now)
    }

    /// Has the ID's working files refreshed after the write.
    pub fn name(&mut self, id: &Id, path: Option<&str>) {
        let known = self.trail.named.entry(id.clone()).or_default();
        *known = path.map(String::from).or(known.take());
    }

    /// Notes the body that the caller has written, or is about to be shown.
    pub fn saw(&mut self, path: &str, body: &str) {
        self.trail.seen.insert(path.to_owned(), body.to_owned());
    }

    /// The artifact as the ledger has it.
    pub fn load(&mut self, id: &Id) -> Result<Stored> {
        let stored = self.tx.before.require(id)?;
        self.name(id, Some(&stored.artifact.path));
        self.loaded.insert(id.clone(), stored.clone());
        Ok(stored)
    }

    /// The artifact with the edits in its working file, which this write then records.
    pub fn load_edited(&mut self, id: &Id) -> Result<Artifact> {
        let stored = self.load(id)?;
        self.merge_edits(&stored, stored.artifact.clone(), None)
    }

    /// Adds the edits in the working file of `stored` to `artifact`.
    pub fn merge_edits(
        &mut self,
        stored: &Stored,
        artifact: Artifact,
        winner: Option<Side>,
    ) -> Result<Artifact> {
        let Some(edit) = self.cx.edit_of(stored)? else { return Ok(artifact) };
        let (id, merged) = (artifact.id(), edit.merge(&artifact, winner)?);
        if !merged.ignored.is_empty() {
            self.tx.warn(format!(
                "a file cannot change {}, so that edit to {id} is undone; commands such as \
                 `forgeplan activate {id}` do it",
                list(merged.ignored)
            ));
        }
        let record = merged.artifact.record();
        let mut added = record
            .links
            .iter()
            .filter(|link| link.relation.is_blocking() && !artifact.record().links.contains(link))
            .peekable();
        if added.peek().is_some() {
            let mut catalog = self.tx.before.catalog()?;
            // Other files in this commit may add links too.
            self.trail
                .recorded
                .iter()
                .filter_map(|edit| Artifact::parse(&edit.path, edit.bytes()).ok())
                .for_each(|other| _ = catalog.overlay(&other));
            added.try_for_each(|link| graph::check_acyclic(&catalog, id, &link.target)).map_err(
                |error| {
                    error
                        .within(&edit.path)
                        .fix(format!("take the link out of the file, then: forgeplan update {id}"))
                },
            )?;
        }
        self.saw(&edit.path, Document::parse(edit.bytes())?.body());
        self.trail.recorded.push(edit);
        Ok(merged.artifact)
    }

    /// Stores an artifact that was loaded, if it has changed, and says whether it had.
    pub fn save(&mut self, artifact: &mut Artifact) -> Result<bool> {
        let id = artifact.id().clone();
        if self
            .loaded
            .get(&id)
            .is_some_and(|was| was.artifact.document().render() == artifact.document().render())
        {
            return Ok(false);
        }
        // A caller who knew the body knows it still, after a change of their own.
        let seen = self.cx.workdir().and_then(|workdir| workdir.seen(&artifact.path));
        if self.loaded.get(&id).is_some_and(|was| seen.as_deref() == Some(was.artifact.body())) {
            self.saw(&artifact.path, artifact.body());
        }
        artifact.set("updated_at", self.tx.now)?;
        self.tx.put(artifact)?;
        self.advise(&id).map(|()| true)
    }

    /// Claims are advisory: a change to another's artifact goes through, and names the holder.
    pub fn advise(&mut self, id: &Id) -> Result<()> {
        let who = self.who();
        if let Some(claim) = self.slot(id)?.live().filter(|claim| !claim.answers_to(&who)) {
            self.tx.warn(format!(
                "{id} is claimed by {} until {}",
                claim.holder(&who),
                claim.expires_at
            ));
        }
        Ok(())
    }
}
