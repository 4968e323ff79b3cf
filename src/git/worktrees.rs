//! The worktrees that `run` and `land` make. Nothing else changes the user's branches.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::identity::Role;
use super::person::Person;
use super::program;
use super::repo::Repo;
use crate::model::{CommitId, Error, Result};
use crate::sys::host::NULL_DEVICE;

/// A file in the git folder of each worktree that we made.
const MARK: &str = "forgeplan-made";

pub struct Worktree {
    pub folder: PathBuf,
    committer: Person,
}

/// A git that finds the repository from a folder, as its user's would.
fn git_in(folder: &Path) -> Command {
    let mut command = program::command();
    command.current_dir(folder).env_remove("GIT_DIR").env_remove("GIT_WORK_TREE");
    command
}

/// git fails if it reads about a worktree that another worker is just making or removing.
fn despite_others<T>(mut step: impl FnMut() -> Result<T>) -> Result<T> {
    for _ in 0..3 {
        if let Ok(done) = step() {
            return Ok(done);
        }
        std::thread::sleep(std::time::Duration::from_millis(fastrand::u64(20..100)));
    }
    step()
}

/// The folder beside the clone that holds our worktrees.
pub fn home(repo: &Repo) -> PathBuf {
    let mut home = repo.top().components().collect::<PathBuf>().into_os_string();
    home.push(".work");
    home.into()
}

/// The worktree in which a branch is checked out.
pub fn holding(repo: &Repo, branch: &str) -> Result<Option<PathBuf>> {
    let list = ["worktree", "list", "--porcelain"];
    let listed =
        despite_others(|| program::stdout(git_in(repo.top()).args(list), "list the worktrees"))?;
    let wanted = format!("branch refs/heads/{branch}");
    let entry = listed.split("\n\n").find(|entry| entry.lines().any(|line| line == wanted));
    Ok(entry.and_then(|entry| entry.lines().next()?.strip_prefix("worktree ")).map(PathBuf::from))
}

/// git refuses if the branch is checked out.
pub fn set_branch(repo: &Repo, branch: &str, commit: Option<CommitId>) -> Result<()> {
    let mut command = git_in(repo.top());
    match commit {
        Some(commit) => {
            command.args(["branch", "--quiet", "--no-track", "--force", branch, commit.as_str()])
        }
        None => command.args(["branch", "--quiet", "-D", branch]),
    };
    program::stdout(&mut command, "change a branch").map(drop)
}

impl Worktree {
    pub fn at(repo: &Repo, folder: PathBuf) -> Self {
        Self { folder, committer: Role::Committer.person(repo) }
    }

    /// Makes it, with the branch at `start`, or with none on a detached HEAD. Returns what the
    /// post-checkout hook said, if that failed.
    pub fn add(
        &self,
        repo: &Repo,
        branch: Option<&str>,
        start: CommitId,
    ) -> Result<Option<String>> {
        let complaint = despite_others(|| {
            let mut command = git_in(repo.top());
            command.args(["worktree", "add", "--quiet"]);
            match branch {
                Some(branch) => command.args(["--no-track", "-B", branch]),
                // git may still remember one here that was deleted by hand.
                None => command.args(["--detach", "--force"]),
            };
            match program::stdout(command.arg(&self.folder).arg(start.as_str()), "make a worktree")
            {
                Ok(_) => Ok(None),
                // git takes a worktree away again for any failure but the hook's.
                Err(error) if self.folder.join(".git").exists() => Ok(Some(error.message)),
                Err(error) => Err(error),
            }
        })?;
        let mark = self.git_path(MARK)?;
        std::fs::write(mark, "").map_err(|error| Error::storage("mark the worktree", error))?;
        Ok(complaint.map(|said| said.replacen("could not make a worktree: ", "", 1)))
    }

    pub fn is_ours(&self) -> bool {
        self.git_path(MARK).is_ok_and(|mark| mark.exists())
    }

    /// Whatever it holds. Without force, git would keep any that has a submodule.
    pub fn remove(&self, repo: &Repo) -> Result<()> {
        despite_others(|| {
            let mut command = git_in(repo.top());
            command.args(["worktree", "remove", "--force"]).arg(&self.folder);
            program::stdout(&mut command, "remove the worktree").map(drop)
        })
    }

    fn git_path(&self, name: &str) -> Result<PathBuf> {
        let path = self.run(&["rev-parse", "--git-path", name], "find the worktree")?;
        Ok(self.folder.join(path.trim_end_matches('\n')))
    }

    /// Its commits have an author even where git knows of none.
    fn git(&self) -> Command {
        let mut command = git_in(&self.folder);
        command.args(["-c", &format!("user.name={}", self.committer.name)]);
        command.args(["-c", &format!("user.email={}", self.committer.email)]);
        command.args(["-c", "gc.auto=0", "-c", "maintenance.auto=false"]);
        command
    }

    /// With no hook, and no remembered resolution that nobody has asked for.
    fn run(&self, args: &[&str], doing: &str) -> Result<String> {
        let mut command = self.git();
        command.args([
            "-c",
            &format!("core.hooksPath={NULL_DEVICE}"),
            "-c",
            "rerere.enabled=false",
        ]);
        program::stdout(command.args(args), doing)
    }

    fn paths(&self, args: &[&str]) -> Result<Vec<String>> {
        let listed = self.run(args, "ask git what has changed")?;
        Ok(listed.split_terminator('\0').map(String::from).collect())
    }

    pub fn head(&self) -> Result<CommitId> {
        self.run(&["rev-parse", "HEAD"], "read the worktree's HEAD")?.trim().parse()
    }

    /// The paths that differ from HEAD, or that git neither tracks nor ignores.
    pub fn uncommitted(&self) -> Result<Vec<String>> {
        let status =
            ["status", "--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules=none"];
        Ok(self
            .paths(&status)?
            .iter()
            .filter_map(|entry| entry.get(3..))
            .map(String::from)
            .collect())
    }

    pub fn is_merging(&self) -> bool {
        self.run(&["rev-parse", "--quiet", "--verify", "MERGE_HEAD"], "look for a merge").is_ok()
    }

    /// The paths that a merge could not decide, and that nobody has added since.
    pub fn conflicts(&self) -> Result<Vec<String>> {
        self.paths(&["diff", "--name-only", "-z", "--diff-filter=U"])
    }

    /// Such commits are stored in the worktree's own git folder, and would go with it.
    pub fn has_unpushed_submodule(&self) -> bool {
        let unpushed = "git rev-list -1 HEAD --branches --not --remotes --tags";
        let each = ["submodule", "foreach", "--quiet", "--recursive", unpushed];
        self.has_submodules()
            && !self.run(&each, "look at the submodules").is_ok_and(|found| found.is_empty())
    }

    fn has_submodules(&self) -> bool {
        self.folder.join(".gitmodules").exists()
    }

    /// git refuses if that would lose a commit or an uncommitted change.
    pub fn fast_forward(&self, commit: CommitId) -> Result<()> {
        self.run(&["merge", "--quiet", "--ff-only", commit.as_str()], "update the branch").map(drop)
    }

    /// Frees its branch, and changes no file.
    pub fn detach(&self) -> Result<()> {
        self.run(&["update-ref", "--no-deref", "HEAD", "HEAD"], "free the branch").map(drop)
    }

    /// Returns the paths that conflict. If there are any, the merge is left unfinished.
    pub fn merge(
        &self,
        commit: CommitId,
        message: &str,
        is_always_a_commit: bool,
    ) -> Result<Vec<String>> {
        let how = if is_always_a_commit { "--no-ff" } else { "--ff" };
        let merge = [
            "merge",
            "--quiet",
            "--no-edit",
            "--no-log",
            "--no-autostash",
            how,
            "-m",
            message,
            commit.as_str(),
        ];
        let Err(error) = self.run(&merge, "merge") else { return Ok(Vec::new()) };
        Some(self.conflicts()?).filter(|conflicts| !conflicts.is_empty()).ok_or(error)
    }

    /// For work that nobody has reviewed, so the user's hooks have their say.
    pub fn commit_all(&self, message: &str) -> Result<()> {
        self.run(&["add", "--all"], "add the files")?;
        program::stdout(self.git().args(["commit", "--quiet", "-m", message]), "commit").map(drop)
    }

    /// Throws away every change, and every file that git neither tracks nor ignores.
    pub fn reset_to(&self, commit: CommitId) -> Result<()> {
        self.run(&["reset", "--quiet", "--hard", commit.as_str()], "reset the worktree")?;
        self.run(&["clean", "--quiet", "-ffd"], "clean the worktree").map(drop)
    }

    /// Puts each submodule at the commit that HEAD names.
    pub fn update_submodules(&self) -> Result<()> {
        if self.has_submodules() {
            let update = [
                "submodule",
                "update",
                "--quiet",
                "--init",
                "--force",
                "--checkout",
                "--recursive",
            ];
            self.run(&update, "check out the submodules")?;
        }
        Ok(())
    }

    /// Makes one commit of all that HEAD has beyond `onto`, by the author of the commit `like`.
    pub fn squash(&self, onto: CommitId, like: CommitId, message: &str) -> Result<()> {
        let author = self.run(
            &["show", "-s", "--no-show-signature", "--format=%an <%ae>", like.as_str()],
            "read a commit",
        )?;
        self.run(&["reset", "--quiet", "--soft", onto.as_str()], "squash")?;
        self.run(&["commit", "--quiet", "--author", author.trim(), "-m", message], "squash")
            .map(drop)
    }

    /// Copies onto HEAD each commit of `tip` that is no merge, and adds a line to the last message.
    pub fn replay(&self, tip: CommitId, line: &str) -> Result<()> {
        let range = format!("HEAD..{tip}");
        let listed = self.run(
            &["rev-list", "--reverse", "--topo-order", "--no-merges", &range],
            "list the commits",
        )?;
        let pick = ["cherry-pick", "--allow-empty"].into_iter().chain(listed.lines());
        if let Err(error) = self.run(&pick.collect::<Vec<_>>(), "rebase") {
            let _ = self.run(&["cherry-pick", "--quit"], "give up the rebase");
            return Err(error);
        }
        let message =
            self.run(&["show", "-s", "--no-show-signature", "--format=%B"], "read a commit")?;
        let message = format!("{}\n\n{line}", message.trim_end());
        let amend = [
            "commit",
            "--quiet",
            "--amend",
            "--allow-empty",
            "--cleanup=whitespace",
            "-m",
            &message,
        ];
        self.run(&amend, "rebase").map(drop)
    }
}
