//! Compares the files of two commits of the code, and looks for those changes in other commits.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsStr;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use git2::{Object, ObjectType, Oid, Tree};

use super::history::{self, MOST_SEARCHED};
use super::line_edits::has_edits;
use super::program;
use super::repo::Repo;
use crate::model::CommitId;
use crate::plan::inspection::{ChangedFile, Content, MOST_BYTES};

/// The size limit for comparing by line. A larger file is compared only as a whole, and a larger
/// change gets no patch IDs.
pub(super) const MOST_BYTES_COMPARED: usize = 16 << 20;

/// What to do about an object that a partial clone lacks. libgit2 never fetches one.
#[derive(Clone, Copy, PartialEq)]
pub enum Missing {
    Fetch,
    GiveUp,
}

/// A file's object and mode. None where there is no such file.
type FileVersion = Option<(Oid, i32)>;

/// A file that differs between the two commits.
struct DiffEntry {
    path: PathBuf,
    before: FileVersion,
    after: FileVersion,
}

/// The files that differ between two commits.
pub struct TreeDiff<'r> {
    reader: ObjectReader<'r>,
    files: Vec<DiffEntry>,
}

impl<'r> TreeDiff<'r> {
    /// Compares two commits. None if they have the same files, or if this clone cannot tell.
    pub fn between(
        repo: &'r Repo,
        before: CommitId,
        after: CommitId,
        missing: Missing,
    ) -> Option<Self> {
        let reader = ObjectReader { repo, missing };
        let mut files = Vec::new();
        // libgit2's own diff visits every file. This skips the folders that are the same.
        let mut folders =
            vec![(PathBuf::new(), Some(reader.root(before)?), Some(reader.root(after)?))];
        while let Some((folder, before, after)) = folders.pop() {
            let mut entries: BTreeMap<(PathBuf, bool), [FileVersion; 2]> = BTreeMap::new();
            for (side, tree, other) in [(0, &before, &after), (1, &after, &before)] {
                for entry in tree.iter().flatten() {
                    let version = (entry.id(), entry.filemode());
                    let counterpart =
                        other.as_ref().and_then(|other| other.get_name_bytes(entry.name_bytes()));
                    if counterpart.is_none_or(|counterpart| {
                        (counterpart.id(), counterpart.filemode()) != version
                    }) {
                        let path = folder.join(OsStr::from_bytes(entry.name_bytes()));
                        let is_folder = entry.kind() == Some(ObjectType::Tree);
                        entries.entry((path, is_folder)).or_default()[side] = Some(version);
                    }
                }
            }
            for ((path, is_folder), [before, after]) in entries {
                if is_folder {
                    folders.push((path, reader.folder(before)?, reader.folder(after)?));
                } else {
                    files.push(DiffEntry { path, before, after });
                }
            }
        }
        (!files.is_empty()).then_some(Self { reader, files })
    }

    /// Returns the paths of the files that differ.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|file| file.path.as_path())
    }

    /// Returns the paths in which two diffs overlap: each path of either that the other changes
    /// too, or that lies under a path that the other changes as a file.
    pub fn paths_shared_with<'d>(&'d self, other: &'d Self) -> HashSet<&'d Path> {
        let mut shared = HashSet::new();
        for (one, other) in [(self, other), (other, self)] {
            let changed: HashSet<&Path> = other.paths().collect();
            shared.extend(
                one.paths().filter(|path| path.ancestors().any(|above| changed.contains(above))),
            );
        }
        shared
    }

    /// Makes sure that a partial clone has both versions of these files.
    pub(super) fn fetch_files(&self, paths: &HashSet<&Path>) {
        let files = self.files.iter().filter(|file| paths.contains(file.path.as_path()));
        for (id, _) in files.flat_map(|file| [file.before, file.after]).flatten() {
            if self.reader.size(id).is_none() {
                self.reader.object(id);
            }
        }
    }

    /// Whether the commit has all of these changes.
    pub fn is_in(&self, commit: CommitId) -> bool {
        self.has_all_changes(commit, |file| [file.before, file.after])
    }

    /// Whether the commit has none of these changes, and the old lines in their place.
    pub fn is_undone_in(&self, commit: CommitId) -> bool {
        self.has_all_changes(commit, |file| [file.after, file.before]) && !self.is_in(commit)
    }

    /// Returns the oldest commit of the branch at `tip`, since `base`, that made these changes.
    pub fn first_made_on(&self, tip: CommitId, base: CommitId) -> Option<CommitId> {
        /// How many paths git is given; more would not fit on a command line. A commit that makes
        /// all the changes touches these paths too.
        const MOST_PATHS: usize = 100;
        let repo = self.reader.repo;
        if history::contains(repo, base, tip) {
            return None;
        }
        let mut command = repo.command();
        command.args(["--literal-pathspecs", "rev-list", "--first-parent", "--reverse"]);
        command.args([format!("--max-count={MOST_SEARCHED}"), format!("{base}..{tip}")]);
        command.arg("--").args(self.paths().take(MOST_PATHS));
        let listed = program::stdout(&mut command, "search the history").ok()?;
        // A branch that never had a file has not made the change that deletes it.
        let made_changes = |commit: &CommitId| {
            self.is_in(*commit)
                && history::first_parent(repo, *commit).is_none_or(|parent| !self.is_in(parent))
        };
        listed.lines().filter_map(|line| line.parse().ok()).find(made_changes)
    }

    /// Returns how often each line is added, less how often it is removed. Files that are not text
    /// are left out.
    pub fn line_balance(&self) -> LineBalance {
        let mut balance = LineBalance::default();
        for file in &self.files {
            let Some((before, after)) =
                self.reader.text(file.before).zip(self.reader.text(file.after))
            else {
                continue;
            };
            for (text, step) in [(before, -1), (after, 1)] {
                text.lines().for_each(|line| balance.add(&file.path, line, step));
            }
        }
        balance.0.retain(|_, count| *count != 0);
        balance.0.shrink_to_fit();
        balance
    }

    /// Returns each file with both of its versions, reading one file at a time. `commit` is the
    /// later of the two commits.
    pub fn changed_files(&self, commit: CommitId) -> impl Iterator<Item = ChangedFile> {
        let root = self.reader.root(commit);
        let modules = root.and_then(|root| {
            root.get_name(".gitmodules").map(|entry| (entry.id(), entry.filemode()))
        });
        let modules = self.reader.text(modules).unwrap_or_default();
        let added = self.files.iter().filter(|file| file.before.is_none());
        let added: HashMap<FileVersion, &Path> =
            added.map(|file| (file.after, file.path.as_path())).collect();
        let removed = self.files.iter().filter(|file| file.after.is_none());
        let removed: HashSet<FileVersion> = removed.map(|file| file.before).collect();
        self.files.iter().map(move |file| {
            let path = file.path.to_string_lossy().into_owned();
            let content = |version| self.reader.content(version, &path, &modules);
            let moved_to = added.get(&file.before).filter(|_| file.after.is_none());
            // A file that is only moved brings nothing that the target lacks, so it counts as
            // having had the same content before.
            let is_moved_here = file.before.is_none() && removed.contains(&file.after);
            let before = content(if is_moved_here { file.after } else { file.before });
            let after = content(file.after);
            ChangedFile {
                path,
                before,
                after,
                moved_to: moved_to.map(|path| path.to_string_lossy().into()),
            }
        })
    }

    /// Returns the paths that the later commit has, and the earlier lacks.
    pub fn added_paths(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().filter(|file| file.before.is_none()).map(|file| file.path.as_path())
    }

    /// Whether most of the smaller change is in the larger, as after an amend, or a rebase that
    /// had conflicts.
    pub fn resembles(&self, other: &Self) -> bool {
        let results = |diff: &Self| -> HashSet<_> {
            diff.files.iter().map(|file| (file.path.clone(), file.after)).collect()
        };
        let added_or_removed = |diff: &Self, sign: i64| -> HashSet<u64> {
            let lines = diff.line_balance().0.into_iter();
            lines.filter(|(_, count)| count.signum() == sign).map(|(line, _)| line).collect()
        };
        let added = added_or_removed(self, 1);
        let others_added = added_or_removed(other, 1);
        mostly_shared(&results(self), &results(other))
            || mostly_shared(&added, &others_added)
            || (added.is_empty()
                && mostly_shared(&added_or_removed(self, -1), &added_or_removed(other, -1)))
    }

    /// Whether the files, before and after, are too large to be compared line by line.
    pub fn is_huge(&self) -> bool {
        let versions = self.files.iter().flat_map(|file| [file.before, file.after]).flatten();
        versions.filter_map(|(id, _)| self.reader.size(id)).sum::<usize>() > MOST_BYTES_COMPARED
    }

    /// Whether `commit` has a change in every file of this diff. `change` gives the versions, from
    /// and to, to look for in a file.
    fn has_all_changes(
        &self,
        commit: CommitId,
        change: impl Fn(&DiffEntry) -> [FileVersion; 2],
    ) -> bool {
        let Some(root) = self.reader.root(commit) else { return false };
        self.files.iter().all(|file| {
            let entry = root
                .get_path(&file.path)
                .ok()
                .filter(|entry| entry.kind() != Some(ObjectType::Tree));
            let target = entry.map(|entry| (entry.id(), entry.filemode()));
            self.has_change(change(file), target).unwrap_or(false)
        })
    }

    /// Whether the version `target` of a file has the change from one version to another. Returns
    /// None if that cannot be told, as for a binary or a deleted file.
    fn has_change(&self, [from, to]: [FileVersion; 2], target: FileVersion) -> Option<bool> {
        if target == to || target == from {
            return Some(target == to);
        }
        let ((_, new_mode), (_, target_mode)) = to.zip(target)?;
        let has_mode = from.is_none_or(|(_, mode)| mode == new_mode) || target_mode == new_mode;
        let text = |version| self.reader.text(version);
        Some(has_mode && has_edits(&text(from)?, &text(to)?, &text(target)?))
    }
}

/// Whether more than half of the smaller set is in the larger.
fn mostly_shared<T: Eq + Hash>(one: &HashSet<T>, other: &HashSet<T>) -> bool {
    one.intersection(other).count() * 2 > one.len().min(other.len())
}

/// How a diff changes the number of times that each line occurs in each file. Unlike a patch, that
/// does not depend on how the lines are matched up. The keys are hashes of a path and a line.
#[derive(Default)]
pub struct LineBalance(HashMap<u64, i64>);

impl LineBalance {
    /// Adds `step` to the count of a line in a file.
    fn add(&mut self, path: &Path, line: &str, step: i64) {
        let key = BuildHasherDefault::<DefaultHasher>::default().hash_one((path, line));
        *self.0.entry(key).or_default() += step;
    }

    /// Whether this diff undoes all that the other does, and perhaps does more.
    pub fn takes_back(&self, other: &Self) -> bool {
        other.0.iter().all(|(line, count)| {
            self.0
                .get(line)
                .is_some_and(|own| own.signum() != count.signum() && own.abs() >= count.abs())
        })
    }

    /// Whether the diffs, taken together, change nothing.
    pub fn cancel_out<'b>(balances: impl Iterator<Item = &'b Self>) -> bool {
        let mut sum: HashMap<u64, i64> = HashMap::new();
        for (line, count) in balances.flat_map(|balance| &balance.0) {
            *sum.entry(*line).or_default() += count;
        }
        sum.values().all(|count| *count == 0)
    }
}

/// A reader of the code's trees and files, which can fetch what a partial clone lacks.
#[derive(Clone, Copy)]
struct ObjectReader<'r> {
    repo: &'r Repo,
    missing: Missing,
}

impl<'r> ObjectReader<'r> {
    /// Returns a commit's root tree.
    fn root(self, commit: CommitId) -> Option<Tree<'r>> {
        let id = self.repo.git.find_commit(history::oid(commit)).ok()?.tree_id();
        self.object(id)?.into_tree().ok()
    }

    /// Reads one version of a folder. The outer None is for a folder that cannot be read, and the
    /// inner for one that does not exist.
    fn folder(self, version: FileVersion) -> Option<Option<Tree<'r>>> {
        version.map_or(Some(None), |(id, _)| self.object(id)?.into_tree().ok().map(Some))
    }

    /// Returns a file's text, which is empty for no file. None if it is binary or too large.
    fn text(self, version: FileVersion) -> Option<String> {
        let Some((id, mode)) = version else { return Some(String::new()) };
        let is_submodule = mode == i32::from(git2::FileMode::Commit);
        if is_submodule || self.size(id).is_some_and(|size| size > MOST_BYTES_COMPARED) {
            return None;
        }
        let blob = self.object(id)?.into_blob().ok().filter(|blob| !blob.is_binary())?;
        Some(String::from_utf8_lossy(blob.content()).into_owned())
    }

    /// Returns what the inspection sees of one version of the file at `path`, or None if there is
    /// no file. `gitmodules` is the text of `.gitmodules`, which tells a submodule from a
    /// repository that was added by mistake.
    fn content(self, version: FileVersion, path: &str, gitmodules: &str) -> Option<Content> {
        let (id, mode) = version?;
        let is_repository = mode == i32::from(git2::FileMode::Commit);
        Some(if is_repository && gitmodules.contains(path) {
            Content::Submodule
        } else if is_repository {
            Content::NestedRepository
        } else if self.size(id) > Some(MOST_BYTES) {
            Content::TooLarge
        } else {
            self.text(version).map_or(Content::Opaque, Content::Text)
        })
    }

    /// Returns an object's size in bytes, or None if this clone lacks it.
    fn size(self, id: Oid) -> Option<usize> {
        Some(self.repo.git.odb().ok()?.read_header(id).ok()?.0)
    }

    /// Reads an object. If a partial clone lacks it and `missing` allows, git fetches it first.
    fn object(self, id: Oid) -> Option<Object<'r>> {
        let find = || self.repo.git.find_object(id, None).ok();
        find().or_else(|| {
            if self.missing == Missing::GiveUp || !self.repo.config().is_partial_clone() {
                return None;
            }
            // git fetches a promised object when it is asked about it.
            let mut command = self.repo.command();
            command.env("GIT_TERMINAL_PROMPT", "0").args(["cat-file", "-e", &id.to_string()]);
            program::output(&mut command).ok().and_then(|_| find())
        })
    }
}
