//! `init`: chooses between a local ledger and a shared one.

use crate::model::thread::Comment;
use crate::model::{Artifact, Claim, Format, Kind, layout};
use crate::plan::gate;
use std::collections::{BTreeMap, HashMap};

use crate::git::url::redact;
use crate::ledger::membership::join::{self, Sharing};
use crate::ledger::membership::{dropped_claims, keep_local};
use crate::ledger::{Choice, Home, Snapshot, Transaction};
use crate::model::text::{count, sample};
use crate::ops::prelude::*;
use crate::plan::adopt::{Arrival, Renumbered, adopt};
use crate::plan::rules::Past;
use crate::session::location::Location;
use crate::workdir::Edit;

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
    /// This remote is the ledger's home now, and not a copy
    #[arg(long, requires = "remote")]
    #[serde(default)]
    pub here: bool,
    /// When first sharing, put your present name and address on every commit
    #[arg(long, requires = "remote")]
    #[serde(default)]
    pub reset_author: bool,
    /// If the remote has two ledgers, rename this one out of the way
    #[arg(long, requires = "remote", value_name = "ref|branch")]
    pub set_aside: Option<Home>,
    /// Keep the ledger in this clone
    #[arg(long)]
    #[serde(default)]
    pub local: bool,
    /// Allow leaving a shared ledger, or starting a second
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
        let needs_remote = self.branch
            || self.renumber
            || self.here
            || self.reset_author
            || self.set_aside.is_some();
        if needs_remote && self.remote.is_none() {
            return Err(Error::invalid("that option is for sharing, so it needs `remote`"));
        }
        let before = Choice::of(cx.repo());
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
        let mut merger = None;
        let message = match &self.remote {
            Some(_) if self.local => {
                return Err(Error::invalid("choose `remote` or `local`, not both"));
            }
            Some(remote) => self.share(cx, remote, &mut merger)?,
            None => {
                if self.local {
                    keep_local(&cx.store, &cx.remarks)?;
                } else {
                    // A clone that has made no choice joins the team's ledger when it reads.
                    cx.read_current()?;
                }
                match Choice::of(cx.repo()) {
                    Choice::Shared { remote, .. } => {
                        format!("The ledger is shared through {}", redact(&remote))
                    }
                    Choice::Local | Choice::Open => "The ledger is local to this clone".into(),
                }
            }
        };
        let is_empty = !cx.peek()?.meta().has_handed_out_ids();
        let next = if is_empty { "forgeplan new" } else { "forgeplan list" };
        let workspace = cx.repo().worktree().map(|top| top.display().to_string());
        let ledger = Location::of(Choice::of(cx.repo()));
        Ok(Answer::new(Initialized { message, workspace, ledger, merger }, next))
    }
}

impl Request {
    /// Returns what to tell the user.
    fn share(&self, cx: &Context, remote: &str, merger: &mut Option<Merger>) -> Result<String> {
        let terms = join::Terms {
            remote,
            home: if self.branch { Home::Branch } else { Home::Ref },
            force: self.force,
            is_home: self.here,
            reset_author: self.reset_author,
            set_aside: self.set_aside,
        };
        let local = cx.peek()?;
        let mut files = HashMap::new();
        for summary in Copies::of(cx).edited(&local, local.catalog()?.all())? {
            files.insert(summary.id().clone(), WorkingFile::read_at(cx, &local, summary.id())?);
        }
        let mut merge = |tx: &mut Transaction, ours: &Snapshot, base: &Snapshot| {
            Writing::attempt(tx, |w| self.join(w, remote, ours, base, &files))
        };
        let verb = match join::share(&cx.store, &cx.remarks, &terms, &cx.author(None)?, &mut merge)?
        {
            Sharing::Published => "Published the ledger on",
            Sharing::Joined => "Joined the ledger on",
            Sharing::Merged(followed) => {
                let (merged, follow_up) = followed.answer;
                let after = cx.peek()?;
                follow_up.apply(cx, &after);
                Copies::of(cx).refresh_all(&after)?;
                *merger = Some(Merger { backup: followed.backup, ..merged });
                "Added this clone's ledger to the one on"
            }
        };
        Ok(format!("{verb} {}", redact(remote)))
    }

    /// Adds what `ours` gained since `base` to the remote's ledger.
    fn join(
        &self,
        w: &mut Writing,
        remote: &str,
        ours: &Snapshot,
        base: &Snapshot,
        files: &HashMap<Id, WorkingFile>,
    ) -> Result<Change<Merger>> {
        if ours.meta().has_tasks() {
            w.tx.meta.require_format_2("a task")?;
        }
        let catalog = ours.catalog()?;
        let mut merger = Merger::default();
        for path in ours.unread_paths()? {
            if ours.bytes(&path)? != w.tx.before.bytes(&path)? || !ours.has(&path)? {
                merger.not_merged.push(path);
            }
        }
        for id in base.catalog()?.all().iter().map(|summary| summary.id()) {
            if catalog.get(id).is_none() {
                w.tx.warn(format!("{id} was deleted here but not on the remote, so it is back"));
            }
        }
        let mut arrivals = Vec::new();
        let mut changed = Vec::new();
        for id in catalog.all().iter().map(|summary| summary.id()) {
            let stored = ours.require(id)?;
            match base.find(id)? {
                Some(common) if common == stored.artifact => {}
                Some(common) if w.tx.before.find(id)?.as_ref() == Some(&common) => {
                    changed.push(Arrival::of(stored.artifact))
                }
                Some(common) => match merge_both(w, &common, &stored.artifact)? {
                    Some(merged) => changed.push(Arrival::of(merged)),
                    None => merger.not_merged.push(stored.artifact.path),
                },
                // Edits come along, since the artifact may be about to leave its file behind.
                None => arrivals.push(match files.get(id) {
                    Some(file) => Arrival::of(w.merge_edits(file, stored.artifact, None)?),
                    None => Arrival { artifact: stored.artifact, bytes: stored.bytes },
                }),
            }
        }
        let adoption =
            adopt(arrivals, &w.tx.before.catalog()?, &w.tx.before, &mut w.tx.meta, |a, b| {
                a.document() == b.document()
            })?;
        if !adoption.renumbered.is_empty() && !self.renumber {
            let ids: Vec<&String> = adoption.renumbered.iter().map(|moved| &moved.from).collect();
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
            let theirs = w.load(arrival.artifact.id())?.artifact;
            if gate::is_activation(theirs.record(), arrival.artifact.record()) {
                w.tx.record_force();
            }
            w.save(&mut arrival.artifact)?;
        }
        for Arrival { artifact, bytes } in adoption.added {
            w.tx.put_as_typed(&artifact, bytes)?;
            merger.added.push(artifact.id().clone());
        }
        merger.not_merged.extend(carry_threads(w, ours, base, &adoption.homes)?);
        for path in Kind::ALL.iter().map(|kind| layout::template_path(*kind)) {
            let template = ours.bytes(&path)?;
            if template != base.bytes(&path)? && template != w.tx.before.bytes(&path)? {
                merger.not_merged.push(path);
            }
        }
        merger.renumbered = adoption.renumbered;
        merger.dropped_claims = dropped_claims(ours, &w.tx.before, w.tx.now)?;
        let subject = format!("join a local ledger with {}", count(merger.added.len(), "artifact"));
        Ok(Change::new(Action::Join, subject, merger))
    }
}

/// For an artifact that both ledgers changed. None if that is a conflict, of which it warns.
fn merge_both(w: &mut Writing, common: &Artifact, ours: &Artifact) -> Result<Option<Artifact>> {
    let id = ours.id();
    let theirs = w.tx.before.find(id)?;
    match theirs.map(|theirs| Edit::between(common, ours).merge(&theirs, None)) {
        Some(Ok(merged)) if merged.ignored.is_empty() => Ok(Some(merged.artifact)),
        _ => {
            w.tx.warn(format!(
                "both ledgers changed {id}, in conflict; the remote's version stands"
            ));
            Ok(None)
        }
    }
}

/// Adds the comments that `ours` has gained since `base`. Returns the threads that it could not.
fn carry_threads(
    w: &mut Writing,
    ours: &Snapshot,
    base: &Snapshot,
    homes: &BTreeMap<Id, Id>,
) -> Result<Vec<String>> {
    let mut left = Vec::new();
    for id in ours.thread_texts()?.into_iter().map(|said| said.id) {
        let home = homes.get(&id).unwrap_or(&id);
        let known: Vec<Comment> = w.tx.before.thread(home)?.entries().flatten().collect();
        let (thread, earlier) = (ours.thread(&id)?, base.thread(&id)?.entries().count());
        let new =
            thread.entries().skip(earlier).flatten().filter(|comment| !known.contains(comment));
        let items: String = new.map(|comment| comment.render()).collect();
        if !items.is_empty()
            && (w.tx.meta.format == Format::One || !w.tx.append_to_thread(home, &items)?)
        {
            left.push(layout::thread_path(&id));
        }
    }
    Ok(left)
}
