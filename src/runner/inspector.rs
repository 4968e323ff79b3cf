//! Reads a change from git, for `plan::inspection` to judge. Workers and the lander both use this.

use super::log::secrets;
use crate::git::tree_diff::{Missing, TreeDiff};
use crate::git::{Repo, history};
use crate::model::{CommitId, Settings};
use crate::plan::inspection::{
    ChangedFile, Content, Findings, Inspection, InspectionFinding, Severity, TaskFiles,
};
use crate::plan::own_commits::OwnCommits;
use crate::plan::secrets::Secrets;

/// Stands for the path of a finding that is in no file.
const MESSAGE: &str = "a commit message";

pub struct Inspector<'i> {
    repo: &'i Repo,
    missing: Missing,
    secrets: Secrets,
    files: TaskFiles,
    protected: Vec<String>,
    check: Option<&'i str>,
}

impl<'i> Inspector<'i> {
    pub fn new(
        repo: &'i Repo,
        missing: Missing,
        files: TaskFiles,
        settings: &Settings,
        check: Option<&'i str>,
    ) -> Self {
        Self { repo, missing, secrets: secrets(), files, protected: settings.land_protect(), check }
    }

    fn inspection(&self) -> Inspection<'_> {
        Inspection::new(&self.secrets, &self.files, &self.protected, self.check)
    }

    /// Inspects the difference between two commits.
    pub fn between(&self, before: CommitId, after: CommitId) -> Findings {
        let inspection = self.inspection();
        let diff = TreeDiff::between(self.repo, before, after, self.missing);
        let files = diff.iter().flat_map(|diff| diff.changed_files(after));
        Findings(files.filter_map(|file| inspection.inspect(&file)).collect())
    }

    /// Inspects a change as a whole, and each of its commits for what must not be published.
    pub fn of_change(&self, change: &OwnCommits) -> Findings {
        let base = match history::independent(self.repo, &change.bases)[..] {
            [base] if !change.is_interleaved => Some(base),
            _ => None,
        };
        let mut findings = base.map(|base| self.between(base, change.commit)).unwrap_or_default();
        for node in &change.own {
            let mut found = Vec::from_iter(self.of_message(node.id));
            // What no one diff describes is judged commit by commit.
            if let [parent] = node.parents[..]
                && (Some(parent), node.id) != (base, change.commit)
            {
                let counts = |it: &InspectionFinding| {
                    base.is_none() || it.problem.severity() == Severity::Unpublishable
                };
                found.extend(self.between(parent, node.id).0.into_iter().filter(counts));
            }
            found.extend(self.of_merge(node.id, &node.parents));
            found.retain(|finding| !findings.0.contains(finding));
            findings.0.extend(found);
        }
        findings
    }

    /// Finds what must not be published, and came with a merge commit itself and from neither side.
    fn of_merge(&self, commit: CommitId, parents: &[CommitId]) -> Vec<InspectionFinding> {
        let [others @ .., last] = parents else { return Vec::new() };
        if others.is_empty() {
            return Vec::new();
        }
        let mut found =
            Vec::from_iter(self.between(*last, commit).of(Severity::Unpublishable).cloned());
        for other in others {
            if !found.is_empty() {
                let against_other = self.between(*other, commit);
                found.retain(|finding| against_other.0.contains(finding));
            }
        }
        found
    }

    fn of_message(&self, commit: CommitId) -> Option<InspectionFinding> {
        let after = Some(Content::Text(history::details(self.repo, commit).ok()?.message));
        let file = ChangedFile { path: MESSAGE.into(), before: None, after, moved_to: None };
        self.inspection()
            .inspect(&file)
            .filter(|it| it.problem.severity() == Severity::Unpublishable)
    }
}
