//! Merges and copies commits in one of our worktrees.

use super::tree::Worktree;
use crate::git::history::{self, CommitDetails};
use crate::git::program;
use crate::git::repo::Repo;
use crate::model::{CommitId, Error, Result};

/// The result of applying a change.
#[derive(PartialEq)]
pub enum Applied<T> {
    Cleanly(T),
    /// These paths conflict.
    Conflicts(Vec<String>),
}

/// A worktree in which commits are merged, copied and made.
pub struct WorktreeMerger<'m> {
    pub repo: &'m Repo,
    pub tree: &'m Worktree,
}

impl WorktreeMerger<'_> {
    /// Merges the target branch at `tip` into a task's branch. A conflict is left in the worktree,
    /// for the task's command to resolve.
    pub fn merge_target(&self, tip: CommitId, message: &str) -> Result<Applied<()>> {
        let mut merge = vec!["merge", "--quiet", "--no-edit", "--no-log", "--no-autostash", "--ff"];
        merge.extend(["--no-verify-signatures", "-m", message, tip.as_str()]);
        self.unless_conflicts(self.tree.run(&merge, "merge"))
    }

    /// Applies to `head` what `commit` changes since `bases`, and nothing that those have. Returns
    /// the hash of the resulting tree. The caller must reset the worktree afterwards.
    pub fn apply(
        &self,
        head: CommitId,
        commit: CommitId,
        bases: &[CommitId],
    ) -> Result<Applied<String>> {
        if !bases.iter().all(|base| history::contains(self.repo, head, *base)) {
            // git takes the merge base from the history, so it is shown the files of `head` in a
            // commit that descends from `bases`.
            let mut stand_in = self.commit_tree(&format!("{head}^{{tree}}"), bases, "Stand-in");
            let stand_in = program::stdout(&mut stand_in, "merge")?;
            self.tree.run(&["update-ref", "--no-deref", "HEAD", stand_in.trim()], "merge")?;
        }
        let merge = ["merge", "--quiet", "--squash", "--ff", "--no-autostash", commit.as_str()];
        Ok(match self.unless_conflicts(self.tree.run(&merge, "merge"))? {
            Applied::Conflicts(paths) => Applied::Conflicts(paths),
            Applied::Cleanly(()) => {
                Applied::Cleanly(self.tree.run(&["write-tree"], "merge")?.trim().into())
            }
        })
    }

    /// Cherry-picks commits onto HEAD, one by one, and returns the last copy. After a conflict, the
    /// caller must reset the worktree.
    pub fn replay(&self, commits: &[CommitId]) -> Result<Applied<CommitId>> {
        let mut pick = vec!["cherry-pick", "--keep-redundant-commits", "--allow-empty-message"];
        pick.push("--cleanup=verbatim");
        pick.extend(commits.iter().map(CommitId::as_str));
        let picked = self.tree.run(&pick, "copy the commits");
        if picked.is_err() {
            let _ = self.tree.run(&["cherry-pick", "--quit"], "stop copying the commits");
        }
        Ok(match self.unless_conflicts(picked)? {
            Applied::Conflicts(paths) => Applied::Conflicts(paths),
            Applied::Cleanly(()) => Applied::Cleanly(self.tree.head()?),
        })
    }

    /// Interprets the result of a merging command. A failure that left conflicts becomes
    /// `Conflicts`, and any other stays an error.
    fn unless_conflicts(&self, result: Result<String>) -> Result<Applied<()>> {
        let Err(error) = result else { return Ok(Applied::Cleanly(())) };
        let conflicts = self.tree.conflicts()?;
        if conflicts.is_empty() { Err(error) } else { Ok(Applied::Conflicts(conflicts)) }
    }

    /// Makes a commit of a tree, signed if the clone signs its commits, and moves HEAD to it.
    /// With `like`, it has the author and the date of that commit.
    pub fn commit(
        &self,
        tree: &str,
        parents: &[CommitId],
        message: &str,
        like: Option<&CommitDetails>,
    ) -> Result<CommitId> {
        let file = self.tree.git_path("forgeplan-message")?;
        std::fs::write(&file, message).map_err(|error| Error::storage("write a message", error))?;
        let mut command = self.commit_tree(tree, parents, "");
        command.arg("-F").arg(file).args(self.repo.config().signs_commits().then_some("-S"));
        if let Some(CommitDetails { author, author_date, .. }) = like {
            // git reads a commit whose author has no name, but will not write one.
            let name =
                if author.name.contains(char::is_alphanumeric) { &author.name } else { "Unknown" };
            command.env("GIT_AUTHOR_NAME", name).env("GIT_AUTHOR_EMAIL", &author.email);
            command.env("GIT_AUTHOR_DATE", author_date);
        }
        let commit = program::stdout(&mut command, "commit")?.trim().parse()?;
        self.tree.reset_to(commit)?;
        Ok(commit)
    }

    /// Builds a `git commit-tree` command. If `message` is empty, the caller must add one.
    fn commit_tree(
        &self,
        tree: &str,
        parents: &[CommitId],
        message: &str,
    ) -> std::process::Command {
        let mut command = self.tree.git_without_hooks(&self.tree.folder);
        command.args(["commit-tree", tree]);
        command.args(parents.iter().flat_map(|parent| ["-p", parent.as_str()]));
        if !message.is_empty() {
            command.args(["-m", message]);
        }
        command
    }
}
