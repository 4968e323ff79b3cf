//! Sets the files that a commit changes beside those that claims covered.

use std::collections::{BTreeMap, BTreeSet};

use super::{Case, Judge};
use crate::model::Id;
use crate::model::text::sample;
use crate::plan::audit::attribute::Basis;
use crate::plan::audit::code::CodeCommit;
use crate::plan::audit::outcome::{AuditFinding, Breach};
use crate::plan::claim_history::ClaimPeriod;
use crate::plan::pattern::Pattern;

impl<'a> Judge<'a> {
    /// Returns the commit's files under each artifact that listed them when it was written.
    pub(super) fn touched<'c>(&self, commit: &'c CodeCommit) -> BTreeMap<&'c Id, Vec<&'c String>>
    where
        'a: 'c,
    {
        let mut touched: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for file in &commit.files {
            let lists: BTreeSet<usize> = self.listed.touching(&Pattern::file(file)).collect();
            for id in lists
                .into_iter()
                .filter_map(|list| self.records.listings.owner_at(list, commit, self.repository))
            {
                touched.entry(id).or_default().push(file);
            }
        }
        touched
    }

    /// Returns the changed files that a claim covered: those listed, and those reserved by then.
    pub(super) fn files_under<'c>(
        &self,
        case: &Case<'c>,
        holding: &ClaimPeriod,
    ) -> Vec<&'c String> {
        let mut files = case.touched.get(&holding.id).cloned().unwrap_or_default();
        for (_, path) in
            holding.traces.reserved.iter().filter(|(since, _)| *since <= case.commit.time)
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

    /// Faults changes to files that another agent's claim covered at the time.
    pub(super) fn check_files(&mut self, case: &Case) {
        let catalog = self.records.catalog;
        let positions = case.own.keys().filter_map(|at| catalog.position(&self.holding(*at).id));
        let containers: Vec<&Id> = positions
            .flat_map(|at| catalog.family().above(at))
            .map(|at| catalog.all()[at].id())
            .collect();
        // A squash is dated when it was merged, but its work was done by the end of its claim.
        let squashed_by = case
            .own
            .iter()
            .find(|(_, basis)| matches!(basis, Basis::Squashed | Basis::Landed | Basis::Merged))
            .map(|(at, _)| self.holding(*at).to);
        let written = CodeCommit {
            time: case.commit.time.min(squashed_by.unwrap_or(case.commit.time)),
            ..case.commit.clone()
        };

        for &at in &self.relevant {
            let holding = self.holding(at);
            let is_own = |own: &usize| {
                let pair = self.pair(&written, *own);
                pair.holding.agent == holding.agent
                    || (pair.holding.id == holding.id && !pair.is_before())
            };
            let is_other = !case.own.keys().any(is_own) && !containers.contains(&&holding.id);
            let files = if is_other { self.files_under(case, holding) } else { Vec::new() };
            if !files.is_empty() && self.pair(&written, at).is_during() {
                let place = holding.branch.as_deref().unwrap_or("a detached HEAD");
                self.findings.push(AuditFinding {
                    kind: Breach::FilesUnderOtherClaim,
                    id: Some(holding.id.clone()),
                    commit: Some(case.commit.hash.clone()),
                    message: format!(
                        "changes {} while {} held it from {place}",
                        sample(&files),
                        holding.agent
                    ),
                });
            }
        }
    }
}
