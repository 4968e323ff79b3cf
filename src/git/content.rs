//! Whether a branch has a piece of work. It goes by what the files hold, since a rebase or a
//! squash keeps nothing else.

use std::ops::Range;
use std::path::PathBuf;

use git2::{Oid, Tree};
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::delivery::{self, Context, MOST_SEARCHED, ask};
use super::history::{self, contains, merge_base};
use super::repo::Repo;
use super::text;
use crate::model::CommitId;
use crate::model::work::Delivery;

/// More would not fit on a command line. A commit that brings the work touches these too.
const MOST_PATHS_ASKED: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Presence {
    /// With the commit that brought it.
    There(CommitId),
    Reverted,
    Absent,
    /// This clone lacks its commit, and no patch on the branch is the same.
    Unknown,
}

/// `later` is the tip of the work's branch, which may have fixes from the review.
pub fn find(repo: &Repo, tip: CommitId, work: &Delivery, later: Option<CommitId>) -> Presence {
    if let Some(merged) = work.merged_as.filter(|merged| contains(repo, tip, *merged)) {
        return Presence::There(merged);
    }
    let known = |commit: Option<CommitId>| commit.filter(|commit| history::has(repo, *commit));
    let Some(commit) = known(work.commit) else { return find_by_patch(repo, tip, work) };
    let fork = merge_base(repo, tip, commit);
    let Some(base) = known(work.base).or(fork) else {
        return Presence::Absent;
    };
    if fork == Some(commit) {
        return unless_reverted(repo, tip, base, commit, commit);
    }
    let mut versions = vec![(base, commit)];
    if let Some(later) = later.filter(|later| *later != commit && contains(repo, *later, commit)) {
        versions.extend(merge_base(repo, tip, later).map(|fork| (fork, later)));
    }
    for (base, version) in versions {
        let change = Change::between(repo, base, version);
        if let Some(bringer) = change.and_then(|change| change.first_on(tip, base)) {
            return unless_reverted(repo, tip, base, version, bringer);
        }
    }
    Presence::Absent
}

/// Whether all that a commit changed has been changed back at `tip`.
pub fn is_reverted(repo: &Repo, tip: CommitId, commit: CommitId) -> bool {
    history::first_parent(repo, commit).is_some_and(|parent| {
        unless_reverted(repo, tip, parent, commit, commit) == Presence::Reverted
    })
}

pub fn has_same_files(repo: &Repo, one: CommitId, other: CommitId) -> bool {
    let id = |revision| tree(repo, revision).map(|tree| tree.id());
    id(one) == id(other)
}

fn unless_reverted(
    repo: &Repo,
    tip: CommitId,
    base: CommitId,
    work: CommitId,
    bringer: CommitId,
) -> Presence {
    let undoing = Change::between(repo, work, base);
    let is_still_there =
        || Change::between(repo, base, work).is_some_and(|change| change.is_in(tip));
    if undoing.is_some_and(|undoing| undoing.is_in(tip)) && !is_still_there() {
        Presence::Reverted
    } else {
        Presence::There(bringer)
    }
}

/// For work whose branch is gone, as after a squash. The ledger still has its patch IDs.
fn find_by_patch(repo: &Repo, tip: CommitId, work: &Delivery) -> Presence {
    let Some(wanted) = &work.patch_ids else { return Presence::Unknown };
    let base = work.base.filter(|base| history::has(repo, *base));
    let range = base.map_or(tip.to_string(), |base| format!("{base}..{tip}"));
    let present = delivery::of_commits(repo, &range, Context::Usual);
    let commit_with = |wanted: &String| {
        present
            .iter()
            .find(|(patch, _)| patch == wanted)
            .and_then(|(_, commit)| commit.parse::<CommitId>().ok())
    };
    let squashed = commit_with(&wanted.range).map(|commit| vec![commit]);
    let rebased = || wanted.commits.iter().map(commit_with).collect::<Option<Vec<_>>>();
    let commits = squashed.or_else(rebased).unwrap_or_default();
    let Some((&first, &last)) = commits.first().zip(commits.last()) else {
        return Presence::Unknown;
    };
    let Some(before) = history::first_parent(repo, first) else { return Presence::Unknown };
    if work.lines.is_some() && work.lines != delivery::lines_digest(repo, before, last) {
        return Presence::Unknown;
    }
    unless_reverted(repo, tip, before, last, last)
}

fn tree<'r>(repo: &'r Repo, commit: CommitId) -> Option<Tree<'r>> {
    repo.git.find_commit(history::oid(commit)).ok()?.tree().ok()
}

/// A file's object and mode. None where there is no such file.
type Version = Option<(Oid, i32)>;

/// What differs between two commits.
struct Change<'r> {
    repo: &'r Repo,
    before: Tree<'r>,
    after: Tree<'r>,
    paths: Vec<PathBuf>,
}

impl<'r> Change<'r> {
    /// None if nothing does, or if this clone cannot tell.
    fn between(repo: &'r Repo, before: CommitId, after: CommitId) -> Option<Self> {
        let (before, after) = (tree(repo, before)?, tree(repo, after)?);
        let diff = repo.git.diff_tree_to_tree(Some(&before), Some(&after), None).ok()?;
        let paths: Vec<PathBuf> =
            diff.deltas().filter_map(|delta| Some(delta.new_file().path()?.to_owned())).collect();
        (!paths.is_empty()).then_some(Self { repo, before, after, paths })
    }

    /// The oldest commit since `base` that has all of it.
    fn first_on(&self, tip: CommitId, base: CommitId) -> Option<CommitId> {
        let range = format!("{base}..{tip}");
        let mut args = vec!["--literal-pathspecs", "rev-list", "--first-parent", "--reverse"];
        args.extend([MOST_SEARCHED, &range, "--"]);
        args.extend(self.paths.iter().filter_map(|path| path.to_str()).take(MOST_PATHS_ASKED));
        let listed = ask(self.repo, &args)?;
        listed.lines().filter_map(|line| line.parse().ok()).find(|commit| self.is_in(*commit))
    }

    fn is_in(&self, commit: CommitId) -> bool {
        let Some(target) = tree(self.repo, commit) else { return false };
        self.paths.iter().all(|path| {
            let version = |tree: &Tree| -> Version {
                tree.get_path(path).ok().map(|entry| (entry.id(), entry.filemode()))
            };
            self.file_has([&self.before, &self.after, &target].map(version)).unwrap_or(false)
        })
    }

    fn file_has(&self, [before, after, target]: [Version; 3]) -> Option<bool> {
        if target == after || target == before {
            return Some(target == after);
        }
        let (after, target) = (after?, target?);
        let has_new_mode = before.is_none_or(|before| before.1 == after.1) || target.1 == after.1;
        let read = |id: Oid| {
            let blob = self.repo.git.find_blob(id).ok().filter(|blob| !blob.is_binary())?;
            Some(String::from_utf8_lossy(blob.content()).into_owned())
        };
        let before = before.map_or(Some(String::new()), |(id, _)| read(id))?;
        Some(has_new_mode && text_has(&before, &read(after.0)?, &read(target.0)?))
    }
}

/// Whether `target` has every edit that leads from `before` to `after`, each in its own place.
fn text_has(before: &str, after: &str, target: &str) -> bool {
    let merged = text::merge(before, target, after, None);
    if merged.is_ok_and(|merged| merged.as_deref() == Ok(target)) {
        return true;
    }
    // A merge conflicts where the target has more lines right beside the work's.
    let made = edits(before, target);
    edits(before, after).iter().all(|(place, lines)| {
        let touches = |other: &Range<usize>| other.start <= place.end && place.start <= other.end;
        let near = || made.iter().filter(|(other, _)| touches(other));
        let is_removed = place.clone().all(|line| near().any(|(other, _)| other.contains(&line)));
        let mut added = near().flat_map(|(_, lines)| lines);
        is_removed && lines.iter().all(|line| added.any(|other| other == line))
    })
}

/// Each run of lines that goes, with the lines that take its place.
fn edits<'t>(before: &'t str, after: &'t str) -> Vec<(Range<usize>, Vec<&'t str>)> {
    let [before, after] = [before, after].map(|text| text.lines().collect::<Vec<_>>());
    let steps = capture_diff_slices(Algorithm::Myers, &before, &after);
    let changes = steps.iter().filter(|step| step.tag() != DiffTag::Equal);
    changes.map(|step| (step.old_range(), after[step.new_range()].to_vec())).collect()
}

#[cfg(test)]
mod tests {
    use super::text_has;

    #[test]
    fn an_edit_counts_only_in_its_own_place_and_spelling() {
        let lines =
            |text: &str| text.split(',').map(|line| format!("{line}\n")).collect::<String>();
        for (after, target, has_it) in [
            ("a,b,new,c,d", "a,b,new,c,D", true),
            ("a,b,new,c,d", "a,b,fix,new,more,c,d", true),
            ("a,b,new,c,d", "a,b,c,d,new", false),
            ("a,b,new,c,d", "a,b,  new,c,d", false),
            ("a,b,one,two,c,d", "a,b,one,c,d", false),
            ("a,c,d", "a,C,d", true),
            ("a,c,d", "A,b,c,d", false),
        ] {
            assert_eq!(
                text_has(&lines("a,b,c,d"), &lines(after), &lines(target)),
                has_it,
                "{target}"
            );
        }
    }
}
