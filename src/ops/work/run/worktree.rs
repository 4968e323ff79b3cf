//! A worktree for one item, on the branch `work/<ID>`, in a folder beside the clone.

use std::path::PathBuf;

use crate::git::{delivery, worktrees};
use crate::ops::prelude::*;
use crate::session::{Setup, code};

pub struct Worktree {
    pub cx: Context,
    folder: PathBuf,
}

impl Worktree {
    /// Goes on with an earlier attempt's branch, be it here or on the remote.
    pub fn open(cx: &Context, id: &Id) -> Result<Self> {
        let (repo, branch) = (cx.repo(), format!("work/{id}"));
        let default_tip = code::default_tip(cx)?;
        let pushed = code::fetch(cx, &branch)?;
        let local = delivery::resolve(repo, &format!("refs/heads/{branch}"));
        let latest = match (local.clone(), pushed) {
            (Some(local), Some(pushed)) if delivery::contains(repo, &pushed, &local) => {
                Some(pushed)
            }
            (local, pushed) => local.or(pushed),
        };
        // A branch with nothing of its own starts afresh.
        let start = latest
            .filter(|tip| !delivery::contains(repo, &default_tip, tip))
            .unwrap_or(default_tip);

        let mut home = repo.top().components().collect::<PathBuf>().into_os_string();
        home.push(".work");
        let usual = PathBuf::from(home).join(id.to_string());
        let existing = worktrees::holding(repo, &branch)?;
        let folder = existing.clone().unwrap_or(usual);
        if existing.is_some() && folder.exists() {
            if let Err(error) = worktrees::fast_forward(&folder, &start) {
                cx.warn(format!("{} goes on from where it was: {error}", folder.display()));
            }
        } else {
            if existing.is_some() {
                worktrees::remove(repo, &folder)?;
            }
            worktrees::add(
                repo,
                &folder,
                &branch,
                Some(start.as_str()).filter(|start| local.as_deref() != Some(start)),
            )?;
        }
        Ok(Self { cx: Setup { dir: Some(folder.clone()), ..cx.setup.clone() }.open()?, folder })
    }

    /// The branch stays. The error says why the worktree does too.
    pub fn close(self, cx: &Context) -> Result<()> {
        let keep = |why: &str| Error::invalid(format!("kept {}, {why}", self.folder.display()));
        let is_ours =
            self.folder.parent().and_then(|home| home.extension()).is_some_and(|end| end == "work");
        let local = self.cx.peek()?;
        if !is_ours {
            return Ok(());
        } else if !delivery::uncommitted(self.cx.repo()).is_empty() {
            return Err(keep("which has uncommitted work"));
        } else if !Copies::of(&self.cx).edited(&local, local.catalog()?.all())?.is_empty() {
            return Err(keep("whose working files have unrecorded edits"));
        }
        worktrees::remove(cx.repo(), &self.folder)
            .map_err(|error| keep(&format!("since we {error}")))?;
        // The folder that held it goes only if it is empty.
        let _ = self.folder.parent().map(std::fs::remove_dir);
        Ok(())
    }
}
