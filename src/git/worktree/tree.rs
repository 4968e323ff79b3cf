//! One of our worktrees, and the git commands that we run in it.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::git::identity::CommitRole;
use crate::git::repo::Repo;
use crate::git::{hooks, lfs, program, text};
use crate::model::{CommitId, Error, Result};
use crate::sys::files::remove_tree;

/// The file, in a worktree's git folder, that shows that we made the worktree.
const MARK: &str = "forgeplan-made";
/// What the `MARK` file holds until the worktree has all its files.
const HALF_MADE: &str = "half made";
/// The file, in a worktree's git folder, with the `checkout_rules` under which its files were
/// written.
const RULES: &str = "forgeplan-checkout-rules";

/// Settings that make our own git commands do the same in every clone.
const OVERRIDES: [&str; 7] = [
    "gc.auto=0",
    "maintenance.auto=false",
    "core.sparseCheckout=false",
    "index.sparse=false",
    "core.fsmonitor=false",
    // Submodules are updated in a step of their own, which says whose fault a failure is.
    "submodule.recurse=false",
    // Nobody has asked for a remembered resolution.
    "rerere.enabled=false",
];

/// A linked worktree that forgeplan makes for a task or for the lander.
pub struct Worktree {
    pub folder: PathBuf,
    /// The `-c` settings of every git command that we run in it.
    settings: Vec<String>,
    /// The further `-c` settings that turn the person's hooks off.
    without_hooks: Vec<String>,
}

/// Runs a step, and retries it up to three times if it fails. git fails if it reads about a
/// worktree that another worker is just making or removing.
fn retry_during_worktree_changes<T>(mut step: impl FnMut() -> Result<T>) -> Result<T> {
    for _ in 0..3 {
        if let Ok(done) = step() {
            return Ok(done);
        }
        std::thread::sleep(std::time::Duration::from_millis(fastrand::u64(20..100)));
    }
    step()
}

/// Returns the worktree in which a branch is checked out.
pub fn with_branch(repo: &Repo, branch: &str) -> Result<Option<PathBuf>> {
    let list = ["worktree", "list", "--porcelain"];
    let listed = retry_during_worktree_changes(|| {
        program::stdout(program::command_in(repo.root()).args(list), "list the worktrees")
    })?;
    let wanted = format!("branch refs/heads/{branch}");
    let entry = listed.split("\n\n").find(|entry| entry.lines().any(|line| line == wanted));
    Ok(entry.and_then(|entry| entry.lines().next()?.strip_prefix("worktree ")).map(PathBuf::from))
}

/// Whether any worktree is in the middle of a rebase of the branch. git lists it as detached then.
pub fn is_being_rebased(repo: &Repo, branch: &str) -> bool {
    let linked = std::fs::read_dir(repo.common_dir().join("worktrees")).into_iter().flatten();
    let git_dirs = linked.flatten().map(|entry| entry.path()).chain([repo.common_dir().to_owned()]);
    git_dirs
        .flat_map(|git_dir| ["rebase-merge", "rebase-apply"].map(|state| git_dir.join(state)))
        .filter_map(|state| std::fs::read_to_string(state.join("head-name")).ok())
        .any(|name| name.trim_end().strip_prefix("refs/heads/") == Some(branch))
}

/// Moves a branch, or with no commit deletes it. git refuses if the branch is checked out.
pub fn set_branch(repo: &Repo, branch: &str, commit: Option<CommitId>) -> Result<()> {
    let mut command = program::command_in(repo.root());
    program::configure(&mut command, &hooks::disabling(&repo.config()));
    match commit {
        Some(commit) => {
            command.args(["branch", "--quiet", "--no-track", "--force", branch, commit.as_str()])
        }
        None => command.args(["branch", "--quiet", "-D", branch]),
    };
    program::stdout(&mut command, "change a branch").map(drop)
}

impl Worktree {
    /// Returns a handle on the worktree in `folder`, which need not exist yet.
    pub fn at(repo: &Repo, folder: PathBuf) -> Self {
        let config = repo.config();
        // Its commits have an author even where git knows of none.
        let committer = CommitRole::Committer.person(repo);
        let mut settings = vec![
            format!("user.name={}", committer.name),
            format!("user.email={}", committer.email),
        ];
        settings.extend(OVERRIDES.map(String::from));
        settings.extend(lfs::filter_settings(&config));
        Self { folder, settings, without_hooks: hooks::disabling(&config) }
    }

    /// Makes the worktree with all the files of `start`, on the branch or else on a detached HEAD.
    pub fn add(&self, repo: &Repo, branch: Option<&str>, start: CommitId) -> Result<()> {
        retry_during_worktree_changes(|| {
            let mut command = self.git_without_hooks(repo.root());
            // The files come later, so that a kill during a long checkout leaves a marked worktree.
            // The force is for one that git still remembers here, though its folder is gone.
            command.args(["worktree", "add", "--quiet", "--no-checkout", "--detach"]);
            command.args(["--force", "--force"]).arg(&self.folder).arg(start.as_str());
            program::stdout(&mut command, "make a worktree")
        })?;
        self.mark(HALF_MADE)?;
        self.end_sparse_checkout()?;
        self.reset_to(start)?;
        self.note_checkout_rules()?;
        // Last, so that a worktree that is on a branch always has its files.
        if let Some(branch) = branch {
            set_branch(repo, branch, Some(start))?;
            self.attach(branch)?;
        }
        self.mark("")
    }

    /// Writes `state` to the file that marks the worktree as ours.
    fn mark(&self, state: &str) -> Result<()> {
        std::fs::write(self.git_path(MARK)?, state)
            .map_err(|error| Error::storage("mark the worktree", error))
    }

    /// Whether its making was cut short, so that nobody has worked in it.
    pub fn is_half_made(&self) -> bool {
        self.git_path(MARK)
            .is_ok_and(|mark| std::fs::read_to_string(mark).is_ok_and(|state| state == HALF_MADE))
    }

    /// Removes the sparse settings that git copies from the person's checkout, since the command's
    /// own git would go by them.
    pub(super) fn end_sparse_checkout(&self) -> Result<()> {
        let _ = std::fs::remove_file(self.git_path("info/sparse-checkout")?);
        let own_settings = self.git_path("config.worktree")?;
        if own_settings.exists() {
            for key in ["core.sparseCheckout", "index.sparse"] {
                let mut command = program::command_in(&self.folder);
                command.args(["config", "--file"]).arg(&own_settings).args([key, "false"]);
                program::stdout(&mut command, "turn off the sparse checkout")?;
            }
        }
        Ok(())
    }

    /// Returns a digest of the `.gitattributes` and `.gitmodules` files, which say how git writes
    /// the others. Returns None if the index has git skip a file, as after a sparse checkout.
    fn checkout_rules(&self) -> Result<Option<String>> {
        let mut entries = self.paths(&["ls-files", "-z", "-v", "--stage"])?;
        if entries.iter().any(|entry| !entry.starts_with('H')) {
            return Ok(None);
        }
        entries.retain(|entry| entry.ends_with(".gitattributes") || entry.ends_with(".gitmodules"));
        Ok(Some(text::digest(&entries.concat())))
    }

    /// Saves the digest of `checkout_rules`, after git has written every file under those rules. A
    /// later checkout compares it, to see whether the files must all be written again.
    pub(super) fn note_checkout_rules(&self) -> Result<()> {
        let rules = self.checkout_rules()?.unwrap_or_default();
        std::fs::write(self.git_path(RULES)?, rules)
            .map_err(|error| Error::storage("mark the worktree", error))
    }

    /// Whether every file is there, and was written under the present rules.
    pub(super) fn follows_checkout_rules(&self) -> Result<bool> {
        let noted = std::fs::read_to_string(self.git_path(RULES)?).unwrap_or_default();
        Ok(self.checkout_rules()? == Some(noted))
    }

    /// Whether forgeplan made it, in this clone.
    pub fn is_ours(&self, repo: &Repo) -> bool {
        let Ok(mark) =
            self.git_path(MARK).and_then(|mark| mark.canonicalize().map_err(Error::internal))
        else {
            return false;
        };
        repo.common_dir().canonicalize().is_ok_and(|git_dir| mark.starts_with(git_dir))
    }

    /// Removes the worktree, whatever it holds.
    pub fn remove(&self, repo: &Repo) -> Result<()> {
        retry_during_worktree_changes(|| {
            let mut command = program::command_in(repo.root());
            command.args(["worktree", "remove", "--force", "--force"]).arg(&self.folder);
            let removed = program::stdout(&mut command, "remove the worktree");
            if removed.is_err() {
                // git gives up on a read-only folder, and on a worktree whose own files are
                // damaged.
                let _ = remove_tree(&self.folder);
            }
            removed.map(drop)
        })
    }

    /// Returns the path of a file in the worktree's own git folder.
    pub(super) fn git_path(&self, name: &str) -> Result<PathBuf> {
        let link = std::fs::read_to_string(self.folder.join(".git"))
            .map_err(|error| Error::storage("find the worktree", error))?;
        let git_dir = link.trim_end_matches('\n').trim_start_matches("gitdir: ");
        Ok(self.folder.join(git_dir).join(name))
    }

    /// Builds a git command that runs in `folder` with our settings. The person's hooks run.
    fn git(&self, folder: &Path) -> Command {
        let mut command = program::command_in(folder);
        program::configure(&mut command, &self.settings);
        // Large files are fetched in a step of their own, and nobody is there to type a password.
        command.env(lfs::SKIP_DOWNLOAD, "1").env("GIT_TERMINAL_PROMPT", "0");
        command
    }

    /// Builds a git command that runs in `folder` with our settings, and with no hooks.
    pub(super) fn git_without_hooks(&self, folder: &Path) -> Command {
        let mut command = self.git(folder);
        program::configure(&mut command, &self.without_hooks);
        command
    }

    /// Runs git in the worktree with no hooks, and returns its stdout. `doing` describes the step
    /// in an error.
    pub(super) fn run(&self, args: &[&str], doing: &str) -> Result<String> {
        program::stdout(self.git_without_hooks(&self.folder).args(args), doing)
    }

    /// Runs a git command that prints NUL-terminated entries, and returns those.
    pub(super) fn paths(&self, args: &[&str]) -> Result<Vec<String>> {
        program::entries(
            self.git_without_hooks(&self.folder).args(args),
            "ask git what has changed",
        )
    }

    pub fn head(&self) -> Result<CommitId> {
        self.run(&["rev-parse", "HEAD"], "read the worktree's HEAD")?.trim().parse()
    }

    /// Returns the paths that differ from HEAD, or that git neither tracks nor ignores.
    pub fn uncommitted(&self) -> Result<Vec<String>> {
        let status =
            ["status", "--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules=none"];
        program::status_paths(self.git_without_hooks(&self.folder).args(status))
    }

    /// Returns the ignored files. A folder stands for all that is in it only if it is ignored
    /// itself.
    pub fn ignored(&self) -> Result<Vec<String>> {
        let status = ["status", "--porcelain", "-z", "-uall", "--no-renames", "--ignored=matching"];
        let entries = self.paths(&status)?;
        Ok(entries.iter().filter_map(|entry| entry.strip_prefix("!! ")).map(String::from).collect())
    }

    /// Removes the lock files that a killed git has left. No git may be running here.
    pub fn remove_stale_locks(&self) {
        for lock in
            ["index.lock", "HEAD.lock"].map(|name| self.git_path(name)).into_iter().flatten()
        {
            let _ = std::fs::remove_file(lock);
        }
    }

    /// Puts HEAD on the branch, and changes no file.
    pub fn attach(&self, branch: &str) -> Result<()> {
        self.run(&["symbolic-ref", "HEAD", &format!("refs/heads/{branch}")], "switch to the branch")
            .map(drop)
    }

    /// Whether a merge has been started here, and is not committed yet.
    pub fn is_merging(&self) -> bool {
        self.run(&["rev-parse", "--quiet", "--verify", "MERGE_HEAD"], "look for a merge").is_ok()
    }

    /// Returns the paths that a merge could not decide, and that nobody has added since.
    pub fn conflicts(&self) -> Result<Vec<String>> {
        self.paths(&["diff", "--name-only", "-z", "--diff-filter=U"])
    }

    /// Whether a submodule has commits that exist only here. They are stored in the worktree's own
    /// git folder, and would go with it.
    pub fn has_unpushed_submodule(&self) -> bool {
        let unpushed = "git rev-list -1 HEAD --branches --not --remotes --tags";
        let each = ["submodule", "foreach", "--quiet", "--recursive", unpushed];
        self.has_submodules()
            && !self.run(&each, "look at the submodules").is_ok_and(|found| found.is_empty())
    }

    pub(super) fn has_submodules(&self) -> bool {
        self.folder.join(".gitmodules").exists()
    }

    /// Moves the branch ahead. git refuses if that would lose a commit or an uncommitted change.
    pub fn fast_forward(&self, commit: CommitId) -> Result<()> {
        let merge = ["merge", "--quiet", "--ff-only", "--no-verify-signatures", commit.as_str()];
        self.run(&merge, "update the branch").map(drop)
    }

    /// Detaches HEAD, so that its branch can be checked out elsewhere. No file changes.
    pub fn detach(&self) -> Result<()> {
        self.run(&["update-ref", "--no-deref", "HEAD", "HEAD"], "free the branch").map(drop)
    }

    /// Stages every change, except to the paths in `left_out`, and returns a commit of the result
    /// that is on no branch.
    pub fn stage_all(&self, left_out: &[&str]) -> Result<CommitId> {
        self.run(&["add", "--all"], "add the files")?;
        self.unstage(self.head()?, left_out)?;
        let tree = self.run(&["write-tree"], "add the files")?;
        let commit = ["commit-tree", "--no-gpg-sign", tree.trim(), "-p", "HEAD", "-m", "Staged"];
        self.run(&commit, "add the files")?.trim().parse()
    }

    /// Stages these paths as the commit has them, and leaves their files as they are.
    pub fn unstage(&self, commit: CommitId, paths: &[&str]) -> Result<()> {
        for paths in paths.chunks(500) {
            let reset = ["--literal-pathspecs", "reset", "--quiet", commit.as_str(), "--"];
            self.run(&[&reset, paths].concat(), "leave files out of the commit")?;
        }
        Ok(())
    }

    /// Whether the index differs from HEAD. The answer is also yes if git fails.
    fn has_staged(&self) -> bool {
        self.run(&["diff", "--cached", "--quiet", "--ignore-submodules=none"], "compare").is_err()
    }

    /// Commits what is staged, if anything is. The user's hooks run, since nobody has reviewed it.
    pub fn commit_staged(&self, message: &str) -> Result<()> {
        if !self.has_staged() && !self.is_merging() {
            return Ok(());
        }
        let commit = ["commit", "--quiet", "-m", message];
        program::stdout(self.git(&self.folder).args(commit), "commit").map(drop)
    }

    /// Replaces the commits since `base` with one, which leaves out the changes to these paths.
    /// No file changes.
    pub fn squash(&self, base: CommitId, left_out: &[&str], message: &str) -> Result<()> {
        self.run(&["reset", "--quiet"], "squash the commits")?;
        self.run(&["reset", "--quiet", "--soft", base.as_str()], "squash the commits")?;
        self.unstage(base, left_out)?;
        if self.has_staged() {
            self.run(&["commit", "--quiet", "-m", message], "squash the commits")?;
        }
        Ok(())
    }

    /// Moves HEAD to the commit, and throws away every change to a tracked file.
    pub fn reset_to(&self, commit: CommitId) -> Result<()> {
        self.run(&["reset", "--quiet", "--hard", commit.as_str()], "check out the files").map(drop)
    }

    /// Removes every file that git neither tracks nor ignores.
    pub fn remove_untracked(&self) -> Result<()> {
        self.run(&["clean", "--quiet", "-ffd"], "clean the worktree").map(drop)
    }
}
