//! Judges each commit of a branch against the claims.

mod files;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::attribute::{Basis, Pair};
use super::code::{Branch, CodeCommit, Repository};
use super::listings::Listings;
use super::names;
use super::outcome::{AuditFinding, AuditedCommit, Breach, Forced, Subject, Under};
use crate::model::text::sample;
use crate::model::time::span;
use crate::model::{Id, Kind, MaybeKnown, Record};
use crate::plan::catalog::Catalog;
use crate::plan::claim_history::{ClaimEnding, ClaimPeriod};
use crate::plan::path_set::PathSet;

/// What the ledger has to say.
pub struct Records<'a> {
    pub catalog: &'a Catalog,
    /// Oldest first.
    pub holdings: &'a [ClaimPeriod],
    pub listings: &'a Listings,
    pub forced: &'a HashMap<Id, Vec<Forced>>,
    /// The finished work that each commit has brought to the target branch, by the commit's hash.
    pub merges: &'a HashMap<String, Vec<&'a Record>>,
    pub work_kinds: &'a [MaybeKnown<Kind>],
}

#[derive(Default)]
pub struct Audit {
    pub commits: Vec<AuditedCommit>,
    pub subjects: Vec<Subject>,
    pub findings: Vec<AuditFinding>,
}

struct Judge<'a> {
    records: &'a Records<'a>,
    repository: &'a dyn Repository,
    default_branch: Option<&'a str>,
    requires_claim: bool,
    /// The positions of each ID's holdings, and of those that could bear on any of the commits.
    by_id: HashMap<&'a Id, Vec<usize>>,
    relevant: Vec<usize>,
    listed: PathSet<'a>,
    /// For each ID, its commits and the holdings that bear on them.
    work: BTreeMap<Id, (Vec<String>, BTreeSet<usize>)>,
    findings: Vec<AuditFinding>,
}

/// One commit while it is judged.
struct Case<'c> {
    commit: &'c CodeCommit,
    /// The files that it changed, under each artifact that listed them then.
    touched: BTreeMap<&'c Id, Vec<&'c String>>,
    /// The holdings that it falls under.
    own: BTreeMap<usize, Basis>,
}

impl Audit {
    pub fn of(
        branch: &Branch,
        records: &Records,
        repository: &dyn Repository,
        requires_claim: bool,
    ) -> Self {
        let mut judge = Judge::new(branch, records, repository, requires_claim);
        let commits = branch.commits.iter().map(|commit| judge.commit(commit)).collect();
        let subjects = judge.subjects();
        judge.findings.sort_by(|a, b| (&a.id, a.kind).cmp(&(&b.id, b.kind)));
        Self { commits, subjects, findings: judge.findings }
    }
}

impl<'a> Judge<'a> {
    fn new(
        branch: &'a Branch,
        records: &'a Records,
        repository: &'a dyn Repository,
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
        for (at, holding) in records.holdings.iter().enumerate() {
            by_id.entry(&holding.id).or_default().push(at);
            let mut branches =
                holding.traces.positions.iter().filter_map(|position| position.branch.as_ref());
            let delivered = holding
                .traces
                .delivery
                .iter()
                .flat_map(|work| work.patch_ids.iter().chain(&work.narrow_patch_ids));
            let mut delivered = delivered.flat_map(|ids| ids.commits.iter().chain([&ids.range]));
            if Some(holding.to) >= oldest
                || branches
                    .any(|name| names.contains(name) && Some(name.as_str()) != default_branch)
                || delivered.any(|patch| patches.contains(patch))
            {
                relevant.push(at);
            }
        }
        let listed = records.listings.index();
        Self {
            records,
            repository,
            default_branch,
            requires_claim,
            by_id,
            relevant,
            listed,
            work: BTreeMap::new(),
            findings: Vec::new(),
        }
    }

    fn holding(&self, at: usize) -> &'a ClaimPeriod {
        &self.records.holdings[at]
    }

    fn pair<'p>(&self, commit: &'p CodeCommit, at: usize) -> Pair<'p>
    where
        'a: 'p,
    {
        Pair {
            commit,
            holding: self.holding(at),
            default_branch: self.default_branch,
            repository: self.repository,
        }
    }

    fn commit(&mut self, commit: &CodeCommit) -> AuditedCommit {
        let recorded =
            self.relevant.iter().filter_map(|at| Some((*at, self.pair(commit, *at).recorded()?)));
        let mut case = Case { commit, touched: self.touched(commit), own: recorded.collect() };
        self.follow_merges(&mut case);
        let findings_before = self.findings.len();
        self.follow_names(&mut case);
        if case.own.is_empty() && self.findings.len() == findings_before {
            self.guess(&mut case);
        }
        self.check_files(&case);
        if self.requires_claim && case.own.is_empty() && self.findings.len() == findings_before {
            self.require_claim(&case);
        }

        let mut claims = Vec::new();
        for (at, basis) in case.own {
            let ClaimPeriod { id, agent, .. } = self.holding(at);
            self.tie(id, commit, Some(at));
            claims.push(Under {
                id: id.clone(),
                agent: agent.clone(),
                basis,
                why: self.explain(commit, at, basis),
                submission: self.pair(commit, at).submission(basis),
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

    /// Ties a commit to the submission whose merge the ledger says it is.
    fn follow_merges(&self, case: &mut Case) {
        for record in self.records.merges.get(&case.commit.hash).into_iter().flatten() {
            let Some(done) = &record.done else { continue };
            let has_submitted_it = |at: &&usize| {
                let holding = self.holding(**at);
                holding.ending == ClaimEnding::Submitted
                    && holding
                        .traces
                        .delivery
                        .as_ref()
                        .is_some_and(|work| work.commit == done.commit)
            };
            if let Some(&at) =
                self.by_id.get(&record.id).into_iter().flatten().rfind(has_submitted_it)
            {
                let basis = if done.merged_onto.is_some() { Basis::Landed } else { Basis::Merged };
                case.own.entry(at).and_modify(|known| *known = basis.min(*known)).or_insert(basis);
            }
        }
    }

    /// Says why a commit is under a claim, and so whether it was there before anyone had claimed the work.
    fn explain(&self, commit: &CodeCommit, at: usize, basis: Basis) -> String {
        let first = self.by_id.get(&self.holding(at).id).and_then(|claims| claims.first());
        match first.map(|first| self.holding(*first).from.since(commit.time)) {
            Some(early @ 1..) => format!(
                "{}, but it was written {} before the work was claimed",
                basis.explanation(),
                span(early)
            ),
            _ => basis.explanation().into(),
        }
    }

    /// Checks each ID that the commit or its branch names, where the ledger has not spoken.
    fn follow_names(&mut self, case: &mut Case) {
        let commit = case.commit;
        let is_known =
            |id: &Id| self.records.catalog.get(id).is_some() || self.by_id.contains_key(id);
        let by_branch = names::in_text(&commit.branches.join(" "), is_known);
        let leading =
            names::in_text(commit.subject().split(' ').next().unwrap_or_default(), is_known);
        let recorded: Vec<&ClaimPeriod> = case.own.keys().map(|at| self.holding(*at)).collect();
        let mut unsettled = Vec::new();
        for id in &names::in_text(&commit.message, is_known) | &by_branch {
            let mut claims = self.by_id.get(&id).into_iter().flatten().copied();
            let begun = claims.rfind(|at| !self.pair(commit, *at).is_before());
            let live = begun.filter(|at| self.pair(commit, *at).is_during());
            // To submit a commit later does not undo that it was written under another's claim.
            let is_explained = recorded.iter().any(|own| own.id == id)
                && live.is_none_or(|at| case.own.contains_key(&at));
            match live.map(|at| (at, self.pair(commit, at))) {
                _ if is_explained => {}
                Some((at, pair)) if pair.is_by_holder() => {
                    // One git identity may serve many agents, so a name alone beats no record.
                    let is_another_agent_s =
                        recorded.iter().any(|own| own.agent != pair.holding.agent);
                    if by_branch.contains(&id) || !(pair.has_other_branch() || is_another_agent_s) {
                        case.own.insert(at, Basis::Named);
                    }
                    self.tie(&id, commit, Some(at));
                }
                _ => unsettled.push((id, begun)),
            }
        }
        for (id, latest) in unsettled {
            // Work under one claim may well cite other work, or a decision.
            let is_open =
                self.records.catalog.get(&id).is_none_or(|summary| summary.record.blocks());
            let is_about_it = leading.contains(&id) || case.touched.contains_key(&id);
            if (case.own.is_empty() && !self.is_only_cited(commit, &id, latest))
                || (is_open && is_about_it && !case.own.is_empty())
            {
                self.fault(case, &id, latest);
            }
        }
    }

    /// Whether the ID is that of a document that is not open work, and on which the commit's author
    /// had no claim, nor anyone else just then. `latest` is the last claim that began before the commit.
    fn is_only_cited(&self, commit: &CodeCommit, id: &Id, latest: Option<usize>) -> bool {
        let Some(record) = self.records.catalog.get(id).map(|summary| &summary.record) else {
            return false;
        };
        let is_work =
            record.kind.is_some_and(|kind| self.records.work_kinds.contains(&kind.into()));
        let is_open_work = record.is(Kind::Task) || (is_work && record.blocks());
        let is_about_claim = latest.map(|at| self.pair(commit, at)).is_some_and(|pair| {
            pair.is_during()
                || pair.is_on_its_branch()
                || (pair.is_by_holder() && record.blocks())
                || pair.goes_on().is_some()
        });
        !is_open_work && !is_about_claim
    }

    /// For a commit that names no work: its branch may have had a claim, or its files have one.
    fn guess(&mut self, case: &mut Case) {
        let commit = case.commit;
        for &at in &self.relevant {
            let pair = self.pair(commit, at);
            let holding = self.holding(at);
            let has_said_what_is_its =
                holding.traces.delivery.as_ref().is_some_and(|work| work.commit.is_some());
            if !has_said_what_is_its
                && pair.is_during()
                && pair.is_by_holder()
                && !self.files_under(case, holding).is_empty()
                && !pair.has_other_branch()
            {
                case.own.insert(at, Basis::OnFiles);
            }
        }
        let was_here = |at: &&usize| {
            self.pair(commit, **at).is_on_its_branch() && !self.pair(commit, **at).is_before()
        };
        if let Some(&at) = self.relevant.iter().rfind(was_here).filter(|_| case.own.is_empty()) {
            self.fault(case, &self.holding(at).id, Some(at));
        }
    }

    /// `latest` is the last claim on the ID that began before the commit.
    fn fault(&mut self, case: &mut Case, id: &Id, latest: Option<usize>) {
        let commit = case.commit;
        self.tie(id, commit, latest);
        if let Some((at, basis)) = latest.and_then(|at| Some((at, self.excuse(commit, at)?))) {
            case.own.insert(at, basis);
            return;
        }
        let (kind, message) = match latest.map(|at| (self.pair(commit, at), self.holding(at))) {
            None => (Breach::NoClaim, format!("written at {} with no claim", commit.time)),
            Some((pair, ClaimPeriod { agent, .. })) if pair.is_during() => (
                Breach::NotTheHolder,
                format!("written by {} while {agent} held it", commit.author()),
            ),
            Some((_, ClaimPeriod { agent, to, ending, .. })) => {
                let how = if *ending == ClaimEnding::Expired { "expired" } else { "ended" };
                (
                    Breach::OutlivedClaim,
                    format!(
                        "written {} after the claim of {agent} {how}",
                        span(commit.time.since(*to))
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

    /// Work may outlast its claim, until someone else takes it or it is finished.
    fn excuse(&self, commit: &CodeCommit, at: usize) -> Option<Basis> {
        let ClaimPeriod { id, agent, .. } = self.holding(at);
        let is_rival_s = |later: &usize| {
            *later > at
                && self.holding(*later).agent != *agent
                && !self.pair(commit, *later).is_before()
        };
        let done = self.records.catalog.get(id).and_then(|summary| summary.record.done.as_ref());
        let is_over = done.is_some_and(|done| done.at < commit.time);
        let is_taken = self.by_id.get(id).is_some_and(|claims| claims.iter().any(is_rival_s));
        self.pair(commit, at).goes_on().filter(|_| !is_over && !is_taken)
    }

    fn require_claim(&mut self, case: &Case) {
        let was_over = |id: &Id| {
            self.records.catalog.get(id).is_some_and(|summary| {
                let record = &summary.record;
                record.status.is_terminal()
                    || record.done.as_ref().is_some_and(|done| done.at < case.commit.time)
            })
        };
        let listed = case.touched.iter().find(|(id, _)| !was_over(id));
        let message = match listed {
            Some((id, files)) => {
                self.tie(id, case.commit, None);
                format!("changes {}, which {id} lists, with no claim", sample(files))
            }
            None => "it is under no claim".into(),
        };
        let id = listed.map(|(id, _)| (*id).clone());
        let commit = Some(case.commit.hash.clone());
        self.findings.push(AuditFinding { kind: Breach::NoClaim, id, commit, message });
    }

    fn tie(&mut self, id: &Id, commit: &CodeCommit, holding: Option<usize>) {
        let (commits, holdings) = self.work.entry(id.clone()).or_default();
        if commits.last() != Some(&commit.hash) {
            commits.push(commit.hash.clone());
        }
        holdings.extend(holding);
    }

    fn subjects(&mut self) -> Vec<Subject> {
        let mut subjects = Vec::new();
        for (id, (commits, holdings)) in std::mem::take(&mut self.work) {
            let holders: Vec<ClaimPeriod> =
                holdings.into_iter().map(|at| self.holding(at).clone()).collect();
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
            subjects.push(Subject { id, title, commits, holders, forced });
        }
        subjects
    }
}
