//! The `init` command, which shares the ledger through a remote, or keeps it local to the clone.

use crate::git::url::redact;
use crate::ledger::membership::join::{self, Sharing};
use crate::ledger::membership::keep_local;
use crate::ledger::{Home, LedgerChoice, Snapshot, Transaction};
use crate::model::text::sample;
use crate::operation::prelude::*;
use crate::services::ledger_location::LedgerLocation;
use crate::services::ledger_merge::{Edits, LedgerMerge, print_merge, warn_of_lost_settings};

#[derive(Args, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Request {
    /// Join this remote's ledger, or publish ours there
    #[arg(long, value_name = "NAME", conflicts_with = "local")]
    pub remote: Option<String>,
    /// Keep it on the remote as the branch `forgeplan`
    #[arg(long, requires = "remote")]
    pub branch: bool,
    /// When joining, give colliding IDs new numbers
    #[arg(long, requires = "remote")]
    pub renumber: bool,
    /// Move the ledger's home to this remote, and seal the old one
    #[arg(long, requires = "remote")]
    pub here: bool,
    /// When first sharing, put your present name and address on every commit
    #[arg(long, requires = "remote")]
    pub reset_author: bool,
    /// If the remote has two ledgers, rename this one out of the way
    #[arg(long, requires = "remote", value_name = "ref|branch")]
    pub set_aside: Option<Home>,
    /// Keep the ledger in this clone
    #[arg(long)]
    pub local: bool,
    /// Allow leaving a shared ledger, or starting a second
    #[arg(long)]
    pub force: bool,
}

/// The outcome of `init`: where the ledger now is.
#[derive(Serialize)]
pub struct Initialized {
    message: String,
    workspace: Option<String>,
    ledger: LedgerLocation,
    /// What was merged, if this clone's ledger was added to the remote's.
    #[serde(flatten)]
    merger: Option<LedgerMerge>,
}

impl Operation for Request {
    const ABOUT: About = About::new("init", "Share the ledger through a remote, or keep it local")
        .examples(&["init --remote origin", "init --remote origin --branch", "init --local"])
        .tool(
            Toolset::All,
            Effect::Alters,
            "Share the ledger or keep it local. Ask the user first.",
        );
    type Outcome = Initialized;

    /// Shares the ledger or makes it local, as the flags ask, and reports where it is.
    fn run(&self, cx: &Context) -> Result<Answer<Initialized>> {
        self.check_allowed(cx)?;
        let (message, merger) = match &self.remote {
            Some(_) if self.local => {
                return Err(Error::invalid("choose `remote` or `local`, not both"));
            }
            Some(remote) => self.share(cx, remote)?,
            None => (self.init_without_remote(cx)?, None),
        };
        let is_empty = !cx.peek()?.meta().has_handed_out_ids();
        let next = if is_empty { step("new") } else { step("list") };
        let workspace = cx.repo().worktree().map(|root| root.display().to_string());
        let ledger = LedgerLocation::from_choice(LedgerChoice::load(cx.repo()));
        Ok(Answer::new(Initialized { message, workspace, ledger, merger }, next))
    }
}

impl Request {
    /// Refuses an option for sharing without a remote, and refuses to leave a shared ledger without
    /// `--force` or `--here`.
    fn check_allowed(&self, cx: &Context) -> Result<()> {
        let needs_remote = self.branch
            || self.renumber
            || self.here
            || self.reset_author
            || self.set_aside.is_some();
        if needs_remote && self.remote.is_none() {
            return Err(Error::invalid("that option is for sharing, so it needs `remote`"));
        }
        let before = LedgerChoice::load(cx.repo());
        if let LedgerChoice::Shared { remote, .. } = &before
            && !self.force
            && !self.here
            && (self.local || self.remote.as_ref().is_some_and(|other| other != remote))
        {
            let message = format!(
                "this clone shares its ledger through {}; once it leaves, its IDs and claims can \
                 collide with the team's",
                redact(remote)
            );
            let fix = match self.local {
                true => "run the command again with --force",
                false => "to move the whole team, add --here; to leave it, add --force",
            };
            return Err(Error::new(ErrorCode::Cancelled, message, fix));
        }
        Ok(())
    }

    /// Makes the ledger local if `--local` was given, and otherwise lets the clone find its ledger.
    /// Returns a message that says where the ledger is.
    fn init_without_remote(&self, cx: &Context) -> Result<String> {
        if self.local {
            keep_local(&cx.store, &cx.remarks)?;
        } else {
            // A clone that has made no choice joins the team's ledger when it reads.
            cx.read_current()?;
        }
        Ok(match LedgerChoice::load(cx.repo()) {
            LedgerChoice::Shared { remote, .. } => {
                format!("The ledger is shared through {}", redact(&remote))
            }
            LedgerChoice::Local | LedgerChoice::Undecided => {
                "The ledger is local to this clone".into()
            }
        })
    }

    /// Shares the ledger through `remote`: publishes it there, joins the one that is there, or
    /// merges the two. Returns the message for the user, and what was merged.
    fn share(&self, cx: &Context, remote: &str) -> Result<(String, Option<LedgerMerge>)> {
        let request = join::JoinRequest {
            remote,
            home: if self.branch { Home::Branch } else { Home::Ref },
            force: self.force,
            is_home: self.here,
            reset_author: self.reset_author,
            set_aside: self.set_aside,
        };
        let edits = Edits::read(cx)?;
        let mut merge = |tx: &mut Transaction, ours: &Snapshot, base: &Snapshot| {
            LedgerEdit::attempt(tx, |edit| self.join(edit, remote, ours, base, &edits))
        };
        let sharing = join::share(&cx.store, &cx.remarks, &request, &cx.author(None)?, &mut merge)?;
        let (verb, merger) = match sharing {
            Sharing::Published => ("Published the ledger on", None),
            Sharing::Joined => ("Joined the ledger on", None),
            Sharing::Merged(followed) => (
                "Added this clone's ledger to the one on",
                Some(LedgerMerge::conclude(cx, followed)?),
            ),
        };
        cx.publish(&cx.peek()?);
        Ok((format!("{verb} {}", redact(remote)), merger))
    }

    /// Adds what the clone's ledger `ours` has gained since `base` to the remote's ledger. Refuses
    /// if both have handed out the same ID, unless `--renumber` was given.
    fn join(
        &self,
        edit: &mut LedgerEdit,
        remote: &str,
        ours: &Snapshot,
        base: &Snapshot,
        edits: &Edits,
    ) -> Result<Change<LedgerMerge>> {
        let mut merger = LedgerMerge::decide(edit, ours, base, edits)?;
        if !merger.renumbered.is_empty() && !self.renumber {
            let ids: Vec<&String> = merger.renumbered.iter().map(|moved| &moved.from).collect();
            let message = format!(
                "both ledgers have handed out {}: {}",
                count(ids.len(), "ID"),
                sample(&ids)
            );
            let fix = step("init").with("remote", redact(remote)).flag("renumber");
            return Err(Error::new(ErrorCode::Conflict, message, fix).with("ids", ids));
        }
        merger.not_merged.extend(warn_of_lost_settings(edit, ours, base)?);
        let subject = format!("join a local ledger with {}", count(merger.added.len(), "artifact"));
        Ok(Change::new(Action::Join, subject, merger))
    }
}

renders!(Initialized, |initialized, out| {
    out.line(&initialized.message);
    initialized.merger.iter().for_each(|merged| print_merge(out, merged));
});
