//! Compares the files that a commit changes with the files that claims covered.

use std::collections::{BTreeMap, BTreeSet};

use super::{CommitCase, Judge};
use crate::model::Id;
use crate::model::text::sample;
use crate::plan::audit::attribution::Basis;
use crate::plan::audit::code::CodeCommit;
use crate::plan::audit::report::{AuditFinding, Breach};
use crate::plan::claim_history::ClaimPeriod;
use crate::plan::pattern::Pattern;

impl<'a> Judge<'a> {
    /// Groups the commit's files by the artifacts that listed them when the commit was written.
    pub(super) fn files_by_artifact<'c>(
        &self,
        commit: &'c CodeCommit,
    ) -> BTreeMap<&'c Id, Vec<&'c String>>
    where
        'a: 'c,
    {
        let mut files_by_artifact: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for file in &commit.files {
            let lists: BTreeSet<usize> = self.listed.touching(&Pattern::file(file)).collect();
            for id in lists
                .into_iter()
                .filter_map(|list| self.records.listings.owner_at(list, commit, self.repository))
            {
                files_by_artifact.entry(id).or_default().push(file);
            }
        }
        files_by_artifact
    }

    /// Returns the commit's files that a claim covered: those that its artifact listed, and those
    /// that it had reserved by then.
    pub(super) fn files_covered_by<'c>(
        &self,
        case: &CommitCase<'c>,
        period: &ClaimPeriod,
    ) -> Vec<&'c String> {
        let mut files = case.files_by_artifact.get(&period.id).cloned().unwrap_or_default();
        for (_, path) in
            period.locations.reserved.iter().filter(|(since, _)| *since <= case.commit.time)
        {
            let reserved = Pattern::new(path);
            files.extend(
                case.commit.files.iter().filter(|file| reserved.touches(&Pattern::file(file))),
            );
        }
        files.sort();
        files.dedup();
        files
    }

    /// Adds a finding for each claim of another agent that covered some of the commit's files when
    /// it was written. A claim on a container of the commit's own work does not count.
    pub(super) fn check_files(&mut self, case: &CommitCase) {
        let catalog = self.records.catalog;
        let positions =
            case.claims.keys().filter_map(|index| catalog.position(&self.period(*index).id));
        let containers: Vec<&Id> = positions
            .flat_map(|index| catalog.hierarchy().ancestors(index))
            .map(|index| catalog.all()[index].id())
            .collect();
        // A squash is dated when it was merged, but its work was done by the end of its claim.
        let squashed_by = case
            .claims
            .iter()
            .find(|(_, basis)| matches!(basis, Basis::Squashed | Basis::Landed | Basis::Merged))
            .map(|(index, _)| self.period(*index).to);
        let written = CodeCommit {
            time: case.commit.time.min(squashed_by.unwrap_or(case.commit.time)),
            ..case.commit.clone()
        };

        for &index in &self.relevant {
            let period = self.period(index);
            let is_same_work = |index: &usize| {
                let pair = self.pair(&written, *index);
                pair.period.agent == period.agent
                    || (pair.period.id == period.id && !pair.is_before_claim())
            };
            let is_unrelated =
                !case.claims.keys().any(is_same_work) && !containers.contains(&&period.id);
            let files = if is_unrelated { self.files_covered_by(case, period) } else { Vec::new() };
            if !files.is_empty() && self.pair(&written, index).is_during_claim() {
                let branch = period.branch.as_deref().unwrap_or("a detached HEAD");
                self.findings.push(AuditFinding {
                    kind: Breach::FilesUnderOtherClaim,
                    id: Some(period.id.clone()),
                    commit: Some(case.commit.hash.clone()),
                    message: format!(
                        "changes {} while {} had the claim, on {branch}",
                        sample(&files),
                        period.agent
                    ),
                });
            }
        }
    }
}
