//! Attributes each commit of a branch to claims, and reports the commits that no claim accounts
//! for.

mod files;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::attribution::{Basis, Pair};
use super::code::{AuditedBranch, CodeCommit, CodeHistory};
use super::listings::Listings;
use super::names;
use super::report::{Attribution, AuditFinding, AuditSubject, AuditedCommit, Breach, ForcedAction};
use crate::model::text::sample;
use crate::model::time::format_span;
use crate::model::{Id, Kind, MaybeKnown, Record};
use crate::plan::catalog::Catalog;
use crate::plan::claim_history::{ClaimEnding, ClaimPeriod};
use crate::plan::path_set::PathSet;

/// The facts from the ledger that an audit judges commits by.
pub struct LedgerRecords<'a> {
    pub catalog: &'a Catalog,
    /// Every claim period, oldest first. The audit refers to a period by its index here.
    pub periods: &'a [ClaimPeriod],
    pub listings: &'a Listings,
    /// Each use of force, by the ID that it was used on.
    pub forced: &'a HashMap<Id, Vec<ForcedAction>>,
    /// The finished work that each commit has brought to the target branch, by the commit's hash.
    pub merges: &'a HashMap<String, Vec<&'a Record>>,
    pub work_kinds: &'a [MaybeKnown<Kind>],
}

/// The result of an audit: each commit with its claims, the work involved, and the findings.
#[derive(Default)]
pub struct Audit {
    pub commits: Vec<AuditedCommit>,
    pub subjects: Vec<AuditSubject>,
    pub findings: Vec<AuditFinding>,
}

/// The state of an audit while it goes through a branch's commits.
struct Judge<'a> {
    records: &'a LedgerRecords<'a>,
    repository: &'a dyn CodeHistory,
    default_branch: Option<&'a str>,
    /// Whether a commit that is under no claim at all is a finding.
    requires_claim: bool,
    /// The indexes of each ID's claim periods, oldest first.
    periods_by_id: HashMap<&'a Id, Vec<usize>>,
    /// The indexes of the claim periods that could bear on any of the commits.
    relevant: Vec<usize>,
    /// The paths in every list of affected files, each under its list's number in `Listings`.
    listed: PathSet<'a>,
    /// For each ID, the hashes of its commits and the indexes of the periods that bear on them.
    work: BTreeMap<Id, (Vec<String>, BTreeSet<usize>)>,
    findings: Vec<AuditFinding>,
}

/// The facts gathered about one commit while it is judged.
struct CommitCase<'c> {
    commit: &'c CodeCommit,
    /// The files that the commit changed, by the artifacts that listed them at that time.
    files_by_artifact: BTreeMap<&'c Id, Vec<&'c String>>,
    /// The claim periods that the commit is attributed to, by index, each with the basis for that.
    claims: BTreeMap<usize, Basis>,
}

impl Audit {
    /// Audits the commits of a branch. If `requires_claim` is set, a commit under no claim is a
    /// finding even if it names no work.
    pub fn new(
        branch: &AuditedBranch,
        records: &LedgerRecords,
        repository: &dyn CodeHistory,
        requires_claim: bool,
    ) -> Self {
        let mut judge = Judge::new(branch, records, repository, requires_claim);
        let commits = branch.commits.iter().map(|commit| judge.judge_commit(commit)).collect();
        let subjects = judge.take_subjects();
        judge.findings.sort_by(|a, b| (&a.id, a.kind).cmp(&(&b.id, b.kind)));
        Self { commits, subjects, findings: judge.findings }
    }
}

impl<'a> Judge<'a> {
    /// Prepares to judge a branch. A claim period is relevant if it lasted until the oldest commit,
    /// or shares a branch or a patch with any of the commits.
    fn new(
        branch: &'a AuditedBranch,
        records: &'a LedgerRecords,
        repository: &'a dyn CodeHistory,
        requires_claim: bool,
    ) -> Self {
        let oldest = branch.commits.iter().map(|commit| commit.time).min();
        let names: BTreeSet<&String> =
            branch.commits.iter().flat_map(|commit| &commit.branches).collect();
        let patches: BTreeSet<&String> =
            branch.commits.iter().flat_map(|commit| &commit.patch_ids).collect();
        let default_branch = branch.default_name.as_deref();
        let mut by_id = HashMap::<_, Vec<_>>::new();
        let mut relevant = Vec::new();
        for (index, period) in records.periods.iter().enumerate() {
            by_id.entry(&period.id).or_default().push(index);
            let mut branches =
                period.locations.positions.iter().filter_map(|position| position.branch.as_ref());
            let delivered = period
                .locations
                .delivery
                .iter()
                .flat_map(|work| work.patch_ids.iter().chain(&work.narrow_patch_ids));
            let mut delivered = delivered.flat_map(|ids| ids.commits.iter().chain([&ids.range]));
            if Some(period.to) >= oldest
                || branches
                    .any(|name| names.contains(name) && Some(name.as_str()) != default_branch)
                || delivered.any(|patch| patches.contains(patch))
            {
                relevant.push(index);
            }
        }
        let listed = records.listings.index();
        Self {
            records,
            repository,
            default_branch,
            requires_claim,
            periods_by_id: by_id,
            relevant,
            listed,
            work: BTreeMap::new(),
            findings: Vec::new(),
        }
    }

    fn period(&self, index: usize) -> &'a ClaimPeriod {
        &self.records.periods[index]
    }

    /// Pairs a commit with the claim period at this index.
    fn pair<'p>(&self, commit: &'p CodeCommit, index: usize) -> Pair<'p>
    where
        'a: 'p,
    {
        Pair {
            commit,
            period: self.period(index),
            default_branch: self.default_branch,
            repository: self.repository,
        }
    }

    /// Attributes one commit to claims, and adds the findings on it. The ledger's records are tried
    /// first, then the IDs that the commit names, and last its files and its branch.
    fn judge_commit(&mut self, commit: &CodeCommit) -> AuditedCommit {
        let recorded = self
            .relevant
            .iter()
            .filter_map(|index| Some((*index, self.pair(commit, *index).recorded_basis()?)));
        let mut case = CommitCase {
            commit,
            files_by_artifact: self.files_by_artifact(commit),
            claims: recorded.collect(),
        };
        self.attribute_by_merge(&mut case);
        let findings_before = self.findings.len();
        self.attribute_by_names(&mut case);
        if case.claims.is_empty() && self.findings.len() == findings_before {
            self.attribute_by_files_or_branch(&mut case);
        }
        self.check_files(&case);
        if self.requires_claim && case.claims.is_empty() && self.findings.len() == findings_before {
            self.report_unclaimed(&case);
        }

        let mut claims = Vec::new();
        for (index, basis) in case.claims {
            let ClaimPeriod { id, agent, .. } = self.period(index);
            self.add_to_subject(id, commit, Some(index));
            claims.push(Attribution {
                id: id.clone(),
                agent: agent.clone(),
                basis,
                why: self.explain(commit, index, basis),
                submission: self.pair(commit, index).submission(basis),
            });
        }
        let author = commit.author().into();
        let subject = commit.subject().into();
        AuditedCommit {
            hash: commit.hash.clone(),
            author,
            written_at: commit.time,
            subject,
            claims,
            check: None,
            approval: None,
        }
    }

    /// Attributes a commit to each submission whose merge the ledger says it is.
    fn attribute_by_merge(&self, case: &mut CommitCase) {
        for record in self.records.merges.get(&case.commit.hash).into_iter().flatten() {
            let Some(done) = &record.done else { continue };
            let has_submitted_it = |index: &&usize| {
                let period = self.period(**index);
                period.ending == ClaimEnding::Submitted
                    && period
                        .locations
                        .delivery
                        .as_ref()
                        .is_some_and(|work| work.commit == done.commit)
            };
            if let Some(&index) =
                self.periods_by_id.get(&record.id).into_iter().flatten().rfind(has_submitted_it)
            {
                let basis = if done.merged_onto.is_some() { Basis::Landed } else { Basis::Merged };
                case.claims
                    .entry(index)
                    .and_modify(|earlier| *earlier = basis.min(*earlier))
                    .or_insert(basis);
            }
        }
    }

    /// Says why a commit is attributed to a claim, and how long before the work's first claim it
    /// was written, if it was.
    fn explain(&self, commit: &CodeCommit, index: usize, basis: Basis) -> String {
        let first =
            self.periods_by_id.get(&self.period(index).id).and_then(|claims| claims.first());
        match first.map(|first| self.period(*first).from.since(commit.time)) {
            Some(early @ 1..) => format!(
                "{}, but it was written {} before the work was claimed",
                basis.explanation(),
                format_span(early)
            ),
            _ => basis.explanation().into(),
        }
    }

    /// Checks each ID that the commit's message or branch names, unless the ledger's records
    /// already account for it. The commit is attributed to its author's live claim on that ID.
    /// Otherwise it gets a finding, unless it only cites the ID.
    fn attribute_by_names(&mut self, case: &mut CommitCase) {
        let commit = case.commit;
        let is_known =
            |id: &Id| self.records.catalog.get(id).is_some() || self.periods_by_id.contains_key(id);
        let in_branch_name = names::mentioned_ids(&commit.branches.join(" "), is_known);
        let at_start_of_subject =
            names::mentioned_ids(commit.subject().split(' ').next().unwrap_or_default(), is_known);
        let recorded: Vec<&ClaimPeriod> =
            case.claims.keys().map(|index| self.period(*index)).collect();
        let mut unsettled = Vec::new();
        for id in &names::mentioned_ids(&commit.message, is_known) | &in_branch_name {
            let mut claims = self.periods_by_id.get(&id).into_iter().flatten().copied();
            let begun = claims.rfind(|index| !self.pair(commit, *index).is_before_claim());
            let live = begun.filter(|index| self.pair(commit, *index).is_during_claim());
            // Submitting a commit later does not excuse writing it under someone else's claim.
            let is_explained = recorded.iter().any(|period| period.id == id)
                && live.is_none_or(|index| case.claims.contains_key(&index));
            match live.map(|index| (index, self.pair(commit, index))) {
                _ if is_explained => {}
                Some((index, pair)) if pair.is_by_holder() => {
                    // Many agents may share one git identity, so a named ID does not override a
                    // record that attributes the commit to another agent.
                    let belongs_to_another_agent =
                        recorded.iter().any(|period| period.agent != pair.period.agent);
                    if in_branch_name.contains(&id)
                        || !(pair.has_other_branch() || belongs_to_another_agent)
                    {
                        case.claims.insert(index, Basis::Named);
                    }
                    self.add_to_subject(&id, commit, Some(index));
                }
                _ => unsettled.push((id, begun)),
            }
        }
        for (id, latest) in unsettled {
            // Work under one claim may well cite other work, or a decision.
            let is_open =
                self.records.catalog.get(&id).is_none_or(|summary| summary.record.blocks());
            let is_about_it =
                at_start_of_subject.contains(&id) || case.files_by_artifact.contains_key(&id);
            if (case.claims.is_empty() && !self.is_only_cited(commit, &id, latest))
                || (is_open && is_about_it && !case.claims.is_empty())
            {
                self.excuse_or_report(case, &id, latest);
            }
        }
    }

    /// Whether a commit merely cites `id`: the artifact is not open work, and its latest claim has
    /// no bearing on the commit. `latest` is the last claim on the ID that began before the commit.
    fn is_only_cited(&self, commit: &CodeCommit, id: &Id, latest: Option<usize>) -> bool {
        let Some(record) = self.records.catalog.get(id).map(|summary| &summary.record) else {
            return false;
        };
        let is_work =
            record.kind.is_some_and(|kind| self.records.work_kinds.contains(&kind.into()));
        let is_open_work = record.is(Kind::Task) || (is_work && record.blocks());
        let is_about_claim = latest.map(|index| self.pair(commit, index)).is_some_and(|pair| {
            pair.is_during_claim()
                || pair.is_on_claim_branch()
                || (pair.is_by_holder() && record.blocks())
                || pair.continuation_basis().is_some()
        });
        !is_open_work && !is_about_claim
    }

    /// Attributes a commit that names no work to its author's live claims that cover its files.
    /// Failing that, if the commit is on the branch of an earlier claim, judges it against that
    /// claim.
    fn attribute_by_files_or_branch(&mut self, case: &mut CommitCase) {
        let commit = case.commit;
        for &index in &self.relevant {
            let pair = self.pair(commit, index);
            let period = self.period(index);
            let has_delivered_code =
                period.locations.delivery.as_ref().is_some_and(|work| work.commit.is_some());
            if !has_delivered_code
                && pair.is_during_claim()
                && pair.is_by_holder()
                && !self.files_covered_by(case, period).is_empty()
                && !pair.has_other_branch()
            {
                case.claims.insert(index, Basis::OnFiles);
            }
        }
        let was_on_this_branch = |index: &&usize| {
            self.pair(commit, **index).is_on_claim_branch()
                && !self.pair(commit, **index).is_before_claim()
        };
        if let Some(&index) =
            self.relevant.iter().rfind(was_on_this_branch).filter(|_| case.claims.is_empty())
        {
            self.excuse_or_report(case, &self.period(index).id, Some(index));
        }
    }

    /// Judges a commit that is about `id`, but was not written under its author's live claim. The
    /// commit is attributed to `latest` if it continues that claim, and otherwise gets a finding.
    /// `latest` is the last claim on the ID that began before the commit.
    fn excuse_or_report(&mut self, case: &mut CommitCase, id: &Id, latest: Option<usize>) {
        let commit = case.commit;
        self.add_to_subject(id, commit, latest);
        if let Some((index, basis)) =
            latest.and_then(|index| Some((index, self.excuse(commit, index)?)))
        {
            case.claims.insert(index, basis);
            return;
        }
        let (kind, message) =
            match latest.map(|index| (self.pair(commit, index), self.period(index))) {
                None => (Breach::NoClaim, format!("written at {} with no claim", commit.time)),
                Some((pair, ClaimPeriod { agent, .. })) if pair.is_during_claim() => (
                    Breach::NotTheHolder,
                    format!("written by {} while {agent} had the claim", commit.author()),
                ),
                Some((_, ClaimPeriod { agent, to, ending, .. })) => {
                    let how = if *ending == ClaimEnding::Expired { "expired" } else { "ended" };
                    (
                        Breach::OutlivedClaim,
                        format!(
                            "written {} after the claim of {agent} {how}",
                            format_span(commit.time.since(*to))
                        ),
                    )
                }
            };
        self.findings.push(AuditFinding {
            kind,
            id: Some(id.clone()),
            commit: Some(commit.hash.clone()),
            message,
        });
    }

    /// Returns the basis on which a commit continues the ended claim at this index, if it does.
    /// Work may outlast its claim until someone else claims it, or it is finished.
    fn excuse(&self, commit: &CodeCommit, index: usize) -> Option<Basis> {
        let ClaimPeriod { id, agent, .. } = self.period(index);
        let is_rival_claim = |later: &usize| {
            *later > index
                && self.period(*later).agent != *agent
                && !self.pair(commit, *later).is_before_claim()
        };
        let done = self.records.catalog.get(id).and_then(|summary| summary.record.done.as_ref());
        let is_over = done.is_some_and(|done| done.at < commit.time);
        let is_taken =
            self.periods_by_id.get(id).is_some_and(|claims| claims.iter().any(is_rival_claim));
        self.pair(commit, index).continuation_basis().filter(|_| !is_over && !is_taken)
    }

    /// Adds the finding that a commit is under no claim. It names an unfinished artifact that lists
    /// some of the commit's files, if there is one.
    fn report_unclaimed(&mut self, case: &CommitCase) {
        let was_over = |id: &Id| {
            self.records.catalog.get(id).is_some_and(|summary| {
                let record = &summary.record;
                record.status.is_terminal()
                    || record.done.as_ref().is_some_and(|done| done.at < case.commit.time)
            })
        };
        let listed = case.files_by_artifact.iter().find(|(id, _)| !was_over(id));
        let message = match listed {
            Some((id, files)) => {
                self.add_to_subject(id, case.commit, None);
                format!("changes {}, which {id} lists, with no claim", sample(files))
            }
            None => "it is under no claim".into(),
        };
        let id = listed.map(|(id, _)| (*id).clone());
        let commit = Some(case.commit.hash.clone());
        self.findings.push(AuditFinding { kind: Breach::NoClaim, id, commit, message });
    }

    /// Records that a commit, and optionally a claim period, belong in the report on `id`.
    fn add_to_subject(&mut self, id: &Id, commit: &CodeCommit, period: Option<usize>) {
        let (commits, periods) = self.work.entry(id.clone()).or_default();
        if commits.last() != Some(&commit.hash) {
            commits.push(commit.hash.clone());
        }
        periods.extend(period);
    }

    /// Builds the report on each ID that the commits are about, and adds a finding for each of
    /// those claims that was released by force.
    fn take_subjects(&mut self) -> Vec<AuditSubject> {
        let mut subjects = Vec::new();
        for (id, (commits, periods)) in std::mem::take(&mut self.work) {
            let holders: Vec<ClaimPeriod> =
                periods.into_iter().map(|index| self.period(index).clone()).collect();
            for ClaimPeriod { agent, to, ended_by, .. } in &holders {
                let Some(by) = ended_by else { continue };
                let late = self.findings.iter().find(|finding| {
                    finding.id.as_ref() == Some(&id) && finding.kind == Breach::OutlivedClaim
                });
                let commit = late.and_then(|finding| finding.commit.clone());
                let message = format!("{by} forced the release of the claim of {agent} at {to}");
                self.findings.push(AuditFinding {
                    kind: Breach::ForcedRelease,
                    id: Some(id.clone()),
                    commit,
                    message,
                });
            }
            let title = self.records.catalog.get(&id).map(|summary| summary.record.title.clone());
            let forced = self.records.forced.get(&id).cloned().unwrap_or_default();
            subjects.push(AuditSubject { id, title, commits, holders, forced });
        }
        subjects
    }
}
