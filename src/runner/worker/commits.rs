//! Turns what a command has left into commits that may be pushed.

use std::collections::HashSet;

use super::worktree::TaskWorktree;
use crate::git::checkout;
use crate::git::tree_diff::{Missing, TreeDiff};
use crate::model::text::{one_line, sample};
use crate::model::{CommitId, Result};
use crate::plan::ArtifactSummary;
use crate::plan::commit_message::subject_for;
use crate::plan::inspection::{Findings, ProblemSeverity, TaskFiles};
use crate::plan::ledger_view::LedgerView;
use crate::plan::work_state::covered_by;
use crate::runner::config::RunConfig;
use crate::runner::inspector::Inspector;
use crate::services::grant_claim::Granted;

/// Commits, inspects and if need be rewrites the work in a task's worktree.
pub struct Committer<'c> {
    worktree: &'c TaskWorktree,
    inspector: Inspector<'c>,
    /// The subject of the commits that it makes.
    subject: String,
}

impl<'c> Committer<'c> {
    /// Creates a committer for the claimed task. It reads the task's title and files from the
    /// ledger.
    pub fn new(worktree: &'c TaskWorktree, claim: &Granted, config: &RunConfig) -> Result<Self> {
        let ledger = worktree.cx.peek()?;
        let id = &claim.id;
        let summary = ledger.find(id)?.map(|artifact| ArtifactSummary::new(&artifact));
        let title = summary.as_ref().map(|it| one_line(&it.record.title)).unwrap_or_default();
        let covered = covered_by(&ledger.slot(id, worktree.cx.now())?, summary.as_ref());
        let files = TaskFiles::new(summary.as_ref(), &covered);
        let inspector = Inspector::new(
            worktree.cx.repo(),
            Missing::Fetch,
            files,
            &ledger.settings()?,
            config.judging_lines(),
        );
        Ok(Self { worktree, inspector, subject: subject_for(id, &title) })
    }

    /// Commits every uncommitted change, except the set-up's files and those that the inspection
    /// refuses. Returns why the attempt has failed, if a conflict is unresolved, a file is refused,
    /// or git fails.
    pub fn commit_what_is_left(&self) -> Result<Option<String>> {
        let worktree = self.worktree;
        let tree = &worktree.tree;
        let unresolved = worktree.unresolved()?;
        if !unresolved.is_empty() {
            return Ok(Some(format!("the conflicts in {} are not resolved", sample(&unresolved))));
        }
        if worktree.uncommitted()?.is_empty() && !tree.is_merging() {
            return Ok(None);
        }
        let commit = || -> Result<Option<String>> {
            // In a merge, what the target brings is not the command's doing.
            let since = if tree.is_merging() { worktree.base } else { worktree.fork_point()? };
            let changed = tree.uncommitted()?;
            let from_set_up = changed.iter().filter(|path| worktree.is_in_baseline(path));
            let staged = tree.stage_all(&Vec::from_iter(from_set_up.map(String::as_str)))?;
            let findings = self.inspector.inspect_diff(since, staged);
            let refused = findings
                .with_severity(ProblemSeverity::Unpublishable)
                .chain(findings.with_severity(ProblemSeverity::Refused));
            tree.unstage(tree.head()?, &Vec::from_iter(refused.map(|it| it.path.as_str())))?;
            tree.commit_staged(&self.subject)?;
            Ok(findings.refusal())
        };
        Ok(commit().unwrap_or_else(|error| Some(error.message)))
    }

    /// Inspects the branch, and returns what is wrong with the work as the command left it. If a
    /// commit has what must not be published, the commits are replaced by one without those files,
    /// which stay on disk.
    pub fn inspect(&self) -> Result<Findings> {
        self.drop_files_of_set_up()?;
        let findings = self.inspector.inspect_commits(&self.worktree.own_commits()?);
        if findings.with_severity(ProblemSeverity::Unpublishable).next().is_none() {
            return Ok(findings);
        }
        let fork = self.worktree.fork_point()?;
        let head = self.worktree.head()?;
        let at_head = self.inspector.inspect_diff(fork, head);
        let paths = Vec::from_iter(
            at_head.with_severity(ProblemSeverity::Unpublishable).map(|it| it.path.as_str()),
        );
        self.squash(fork, &paths)?;
        // A file that the command added by force is ignored again now.
        self.worktree.note_made_ignored()?;
        Ok(at_head)
    }

    /// Squashes the branch without the files that the set-up made or copied, if the command has
    /// committed any of them.
    fn drop_files_of_set_up(&self) -> Result<()> {
        let fork = self.worktree.fork_point()?;
        let head = self.worktree.head()?;
        let diff = TreeDiff::between(self.worktree.cx.repo(), fork, head, Missing::Fetch);
        let changed = diff.iter().flat_map(TreeDiff::paths).filter_map(|path| path.to_str());
        let paths = Vec::from_iter(changed.filter(|path| self.worktree.is_in_baseline(path)));
        if paths.is_empty() { Ok(()) } else { self.squash(fork, &paths) }
    }

    /// Replaces the commits since `fork` with one commit, which omits the changes to the `left_out`
    /// paths.
    fn squash(&self, fork: CommitId, left_out: &[&str]) -> Result<()> {
        let TaskWorktree { cx, tree, branch, .. } = self.worktree;
        // The command may have switched to a person's branch, which is not ours to rewrite.
        if checkout::position(cx.repo()).branch.as_ref() != Some(branch) {
            tree.detach()?;
        }
        tree.squash(fork, left_out, &self.subject)
    }

    /// Squashes the commits of several attempts if one has added a file that another has removed.
    /// That file may be why the earlier attempt failed, and so must stay out of the target's
    /// history.
    pub fn drop_removed_files(&self) -> Result<()> {
        if !self.worktree.continues_earlier_work {
            return Ok(());
        }
        let change = self.worktree.own_commits()?;
        let fork = self.worktree.fork_point()?;
        let added = |before, after| {
            let diff = TreeDiff::between(self.worktree.cx.repo(), before, after, Missing::Fetch);
            HashSet::<_>::from_iter(
                diff.iter().flat_map(TreeDiff::added_paths).map(ToOwned::to_owned),
            )
        };
        let kept = added(fork, change.commit);
        let has_removed = change.own.iter().any(
            |node| matches!(node.parents[..], [parent] if !added(parent, node.id).is_subset(&kept)),
        );
        if has_removed { self.squash(fork, &[]) } else { Ok(()) }
    }
}
