//! Reads a change from git, and has `plan::inspection` look for problems in it, such as secrets.
//! Workers and the lander both use this.

use super::log::secrets;
use crate::git::tree_diff::{Missing, TreeDiff};
use crate::git::{Repo, history};
use crate::model::{CommitId, Settings};
use crate::plan::inspection::{
    ChangedFile, Content, Findings, Inspection, InspectionFinding, ProblemSeverity, TaskFiles,
};
use crate::plan::own_commits::OwnCommits;
use crate::plan::secrets::Secrets;

/// The path that is reported for a finding in a commit message.
const COMMIT_MESSAGE_PATH: &str = "a commit message";

/// Finds the problems in one task's commits, such as secrets or edits to protected files.
pub struct Inspector<'i> {
    repo: &'i Repo,
    /// What to do about objects that a partial clone lacks.
    missing: Missing,
    secrets: Secrets,
    files: TaskFiles,
    /// The path patterns that the ledger's settings protect from unreviewed changes.
    protected: Vec<String>,
    /// The shell lines that judge the work, whose scripts it may not edit unseen.
    check: Option<String>,
}

impl<'i> Inspector<'i> {
    pub fn new(
        repo: &'i Repo,
        missing: Missing,
        files: TaskFiles,
        settings: &Settings,
        check: Option<String>,
    ) -> Self {
        Self { repo, missing, secrets: secrets(), files, protected: settings.land_protect(), check }
    }

    fn inspection(&self) -> Inspection<'_> {
        Inspection::new(&self.secrets, &self.files, &self.protected, self.check.as_deref())
    }

    /// Inspects the difference between two commits.
    pub fn inspect_diff(&self, before: CommitId, after: CommitId) -> Findings {
        let inspection = self.inspection();
        let diff = TreeDiff::between(self.repo, before, after, self.missing);
        let files = diff.iter().flat_map(|diff| diff.changed_files(after));
        Findings(files.filter_map(|file| inspection.inspect(&file)).collect())
    }

    /// Inspects a task's commits: their combined diff for every kind of problem, and each commit
    /// and its message for what must not be published.
    pub fn inspect_commits(&self, change: &OwnCommits) -> Findings {
        let base = match history::independent(self.repo, &change.bases)[..] {
            [base] if !change.is_interleaved => Some(base),
            _ => None,
        };
        let mut findings =
            base.map(|base| self.inspect_diff(base, change.commit)).unwrap_or_default();
        for node in &change.own {
            let mut found = Vec::from_iter(self.inspect_message(node.id));
            // If no single diff describes the change, every finding in a commit counts.
            if let [parent] = node.parents[..]
                && (Some(parent), node.id) != (base, change.commit)
            {
                let is_relevant = |finding: &InspectionFinding| {
                    base.is_none() || finding.problem.severity() == ProblemSeverity::Unpublishable
                };
                found.extend(self.inspect_diff(parent, node.id).0.into_iter().filter(is_relevant));
            }
            found.extend(self.inspect_merge(node.id, &node.parents));
            found.retain(|finding| !findings.0.contains(finding));
            findings.0.extend(found);
        }
        findings
    }

    /// Returns the unpublishable content that a merge commit itself introduced, which none of its
    /// parents has. Returns nothing for a commit that is no merge.
    fn inspect_merge(&self, commit: CommitId, parents: &[CommitId]) -> Vec<InspectionFinding> {
        let [others @ .., last] = parents else { return Vec::new() };
        if others.is_empty() {
            return Vec::new();
        }
        let mut found = Vec::from_iter(
            self.inspect_diff(*last, commit).with_severity(ProblemSeverity::Unpublishable).cloned(),
        );
        for other in others {
            if !found.is_empty() {
                let against_other = self.inspect_diff(*other, commit);
                found.retain(|finding| against_other.0.contains(finding));
            }
        }
        found
    }

    /// Returns a finding if the commit's message must not be published, as when it has a secret.
    fn inspect_message(&self, commit: CommitId) -> Option<InspectionFinding> {
        let after = Some(Content::Text(history::details(self.repo, commit).ok()?.message));
        let file =
            ChangedFile { path: COMMIT_MESSAGE_PATH.into(), before: None, after, moved_to: None };
        self.inspection()
            .inspect(&file)
            .filter(|finding| finding.problem.severity() == ProblemSeverity::Unpublishable)
    }
}
