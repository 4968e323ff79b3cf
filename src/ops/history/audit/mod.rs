//! The `audit` command, which checks the commits of a code branch, or the staged files, against the
//! claims in the ledger.

pub mod report;
pub mod trail;

use std::collections::{BTreeSet, HashMap};

use self::report::{AuditReport, GoverningDecision, short};
use self::trail::AuditTrail;
use crate::git::ancestry::Ancestry;
use crate::git::{checkout, code, history};
use crate::ledger::Snapshot;
use crate::ledger::path_claims::{PathClaim, claims_covering};
use crate::model::{Agent, Claim, Kind, Note, Record};
use crate::operation::prelude::*;
use crate::plan::audit::{Audit, AuditFinding, AuditedBranch, Breach, LedgerRecords, Listings};
use crate::plan::pattern::Pattern;
use crate::plan::{ArtifactSummary, Catalog};
use crate::runner::remote;
use crate::runner::target::Target;
use crate::services::history_walk;

#[derive(Args, Default, Deserialize, JsonSchema)]
pub struct Request {
    /// Such as main..HEAD, one commit, or the ID of some work; by default, what HEAD adds
    range: Option<String>,
    /// The branch's name, where HEAD is detached, as in CI
    #[arg(long, value_name = "NAME")]
    #[serde(skip)]
    branch: Option<String>,
    /// The branch that work lands on; by default, git's forgeplan.onto or the remote's default
    #[arg(long, value_name = "BRANCH")]
    #[serde(skip)]
    onto: Option<String>,
    /// Also report each commit that is under no claim
    #[arg(long)]
    #[serde(default)]
    require_claim: bool,
    /// Also report each commit whose code lacks an approval that counts
    #[arg(long)]
    #[serde(default)]
    require_approval: bool,
    /// Let the findings on this commit stand from now on; this is recorded
    #[arg(long, value_name = "COMMIT", requires = "reason", conflicts_with = "staged")]
    #[serde(skip)]
    accept: Option<String>,
    /// Why they may stand
    #[arg(long, value_name = "TEXT", requires = "accept")]
    #[serde(skip)]
    reason: Option<Note>,
    /// Check the staged files against other agents' live claims; exits 1 on a finding
    #[arg(long, conflicts_with_all = ["range", "branch", "require_claim", "require_approval"])]
    #[serde(default)]
    staged: bool,
    /// Who is about to commit
    #[arg(long, value_name = "NAME", requires = "staged")]
    agent: Option<Agent>,
    /// Exit 1 on a finding
    #[arg(long)]
    #[serde(skip)]
    strict: bool,
}

impl Operation for Request {
    const ABOUT: About =
        About::new("audit", "Check the commits of a code branch against the claims")
            .examples(&[
                "audit",
                "audit TASK-001",
                "audit 3f09c1aa",
                "audit origin/main..HEAD --format markdown --strict --require-approval",
                "audit --staged",
            ])
            .tool(Toolset::All, Effect::Lists, "Check a code branch against the claims.");
    type Outcome = AuditReport;

    /// Audits a branch or the staged files, or with `--accept` lets a commit's findings stand. A
    /// finding is a failure only with `--strict` or `--staged`.
    fn run(&self, cx: &Context) -> Result<Answer<AuditReport>> {
        if let (Some(commit), Some(reason)) = (&self.accept, &self.reason) {
            return self.accept_findings(cx, commit, reason);
        }
        let report = if self.staged { self.audit_staged(cx)? } else { self.audit_branch(cx)? };
        let next = match report.findings.first() {
            Some(AuditFinding { id: Some(id), .. }) if self.staged => {
                prose("leave those files to their holder, or ask: ")
                    .step("comment")
                    .on(id)
                    .on("<text>")
            }
            Some(finding) => next_step_for(finding, &report),
            None if self.staged => Hint::default(),
            None => step("verify"),
        };
        let failed = (self.strict || self.staged) && !report.findings.is_empty();
        let message = format!("the audit has {}", count(report.findings.len(), "finding"));
        Ok(Answer::new(report, next).failing_if(failed, ErrorCode::CheckFailed, message))
    }
}

/// Returns a hint on how to resolve a finding, or else how to accept it.
fn next_step_for(finding: &AuditFinding, report: &AuditReport) -> Hint {
    let subject = report.artifacts.iter().find(|subject| finding.id.as_ref() == Some(&subject.id));
    let commit = finding.commit.as_ref().or(subject.and_then(|subject| subject.commits.first()));
    let remedy = match (finding.kind, &finding.id) {
        (Breach::NotApproved, Some(id)) => {
            prose(format!("have the code of {id} submitted and approved"))
        }
        (_, Some(id)) => prose("see `").step("log").on(id).prose("`"),
        (_, None) => prose("claim the work on its branch, and submit it"),
    };
    let accept = step("audit").with("accept", commit.map_or("<commit>", |hash| short(hash)));
    remedy.prose("; or, if it may stand: ").then(accept.with("reason", "<why>"))
}

/// Returns the ID of the first piece of work that a commit of the code belongs to, if any.
pub fn work_of_commit(cx: &Context, commit: CommitId) -> Result<Option<Id>> {
    let request = Request { range: Some(commit.to_string()), ..Request::default() };
    let AuditReport { log, artifacts, .. } = request.audit_branch(cx)?;
    let claimed = log.into_iter().flat_map(|commit| commit.claims).map(|claim| claim.id);
    Ok(claimed.chain(artifacts.into_iter().map(|subject| subject.id)).next())
}

impl Request {
    /// Records that the findings on a commit may stand, and returns that commit's audit.
    fn accept_findings(
        &self,
        cx: &Context,
        revision: &str,
        reason: &Note,
    ) -> Result<Answer<AuditReport>> {
        cx.require_person("accept a finding")?;
        require_ledger(&cx.read()?)?;
        let commit = history::require(cx.repo(), revision.trim())?;
        let reason = reason.as_reason()?;
        cx.write(&ActorArgs::default(), None, |edit| {
            edit.tx.record_force();
            edit.tx.accepts = Some(commit.to_string());
            edit.tx.reason = Some(reason.to_owned());
            Ok(Change::new(
                Action::Accept,
                format!("accept the audit's findings on {}", commit.short()),
                (),
            ))
        })?;
        let recheck =
            Self { range: Some(commit.to_string()), require_approval: true, ..Self::default() };
        Ok(Answer::new(recheck.audit_branch(cx)?, step("audit").flag("strict")))
    }

    /// Audits the requested commits against the ledger's history of claims, and its approvals.
    /// Findings that a person has accepted are listed separately.
    fn audit_branch(&self, cx: &Context) -> Result<AuditReport> {
        let snapshot = cx.read()?;
        if self.strict || self.require_claim || self.require_approval {
            require_ledger(&snapshot)?;
        }
        let (range, branch) = self.commits_to_audit(cx, &snapshot)?;
        let catalog = snapshot.catalog()?;
        let since = branch.commits.iter().map(|commit| commit.time).min().unwrap_or(cx.now());
        let mut trail = AuditTrail::new(since, Listings::from_catalog(&catalog), snapshot.trust()?);
        let periods = history_walk::read(&snapshot, cx.now(), &mut trail)?;

        let records = LedgerRecords {
            catalog: &catalog,
            periods: &periods,
            listings: &trail.listings,
            forced: &trail.forced,
            merges: &finished_work_by_commit(cx, &catalog, &branch),
            work_kinds: &snapshot.meta().settings().work_kinds(),
        };
        let mut audit =
            Audit::new(&branch, &records, &Ancestry::new(cx.repo(), &branch), self.require_claim);
        audit.add_approvals(&snapshot, self.require_approval)?;
        let accepted = audit.take_accepted(&trail.acceptances);
        let changed: BTreeSet<&String> =
            branch.commits.iter().flat_map(|commit| &commit.files).collect();
        Ok(AuditReport {
            governed_by: governing_decisions(&catalog, &changed),
            range,
            branch: branch.name,
            commits: audit.commits.len(),
            staged: None,
            log: audit.commits,
            artifacts: audit.subjects,
            findings: audit.findings,
            accepted,
        })
    }

    /// Returns the range as it was understood, and the commits in it. The `range` argument may be
    /// the ID of some work, one commit or a git range; without it, this is what HEAD adds to the
    /// target.
    fn commits_to_audit(
        &self,
        cx: &Context,
        snapshot: &Snapshot,
    ) -> Result<(String, AuditedBranch)> {
        let repo = cx.repo();
        let name = self.branch.as_deref().filter(|name| !name.is_empty());
        let base = self.base(cx)?;
        if let Some((range, work_branch)) = self.range_of_work(cx, snapshot)? {
            return code::branch(repo, Some(&range), name.or(work_branch.as_deref()), base);
        }
        let requested = self.range.as_deref().map(str::trim);
        // A single commit that the target lacks stands for its whole branch if it is `HEAD`, or
        // under --strict.
        let is_on_target = |commit: &CommitId| {
            let tip = base.as_ref().and_then(|base| history::resolve(repo, &base.revision));
            tip.is_none_or(|tip| history::contains(repo, tip, *commit))
        };
        let commit = match requested {
            Some("HEAD") => history::resolve(repo, "HEAD").filter(is_on_target),
            Some(revision) => code::named_commit(repo, revision)
                .filter(|commit| !self.strict || is_on_target(commit)),
            None => None,
        };
        match commit {
            Some(commit) => code::one_commit(repo, commit, name, base),
            None => code::branch(repo, requested, name, base),
        }
    }

    /// Returns the target branch, with a revision for its tip: its remote-tracking or local name if
    /// that points there, and otherwise the hash. Returns `None` if no target can be had and
    /// `--onto` named none.
    fn base(&self, cx: &Context) -> Result<Option<code::DefaultBranch>> {
        let target = match Target::new(cx, self.onto.as_deref())?.fetch_if_possible() {
            Ok(target) => target,
            Err(error) if self.onto.is_some() => return Err(error),
            Err(_) => return Ok(None),
        };
        let tracking = remote::code_remote(cx).map(|remote| format!("{remote}/{}", target.name));
        let mut names = tracking.into_iter().chain([target.name.clone()]);
        let revision = names.find(|name| history::resolve(cx.repo(), name) == Some(target.tip));
        let revision = revision.unwrap_or_else(|| target.tip.short().into());
        Ok(Some(code::DefaultBranch { name: target.name, revision }))
    }

    /// Returns the git range and the branch of the code that the ledger records for some work, if
    /// the `range` argument is an artifact's ID. It fetches that code if the clone lacks it.
    fn range_of_work(
        &self,
        cx: &Context,
        ledger: &Snapshot,
    ) -> Result<Option<(String, Option<String>)>> {
        let Some(id @ Id::Numbered(..)) = self.range.as_deref().and_then(|text| text.parse().ok())
        else {
            return Ok(None);
        };
        // A branch may be named for its task, and then it is the branch that is meant.
        if self.range.as_deref().is_some_and(|text| history::resolve(cx.repo(), text).is_some()) {
            return Ok(None);
        }
        let artifact = ledger.require(&id)?.artifact;
        let header = artifact.record().work();
        let mut deliveries = artifact
            .record()
            .done
            .as_deref()
            .into_iter()
            .chain(&header.review)
            .chain(&header.sent_back)
            .chain(&header.attempt);
        let Some(work) = deliveries.find(|work| work.commit.is_some() || work.merged_as.is_some())
        else {
            return Err(Error::new(
                ErrorCode::NotFound,
                format!("the ledger records no code for {id}"),
                step("log").on(&id),
            ));
        };
        let fetched = remote::obtain(cx, work)?;
        let range = match (work.base, fetched, work.merged_as) {
            (Some(base), Some(commit), _) if work.was_replaced != Some(true) => {
                format!("{}..{}", base.short(), commit.short())
            }
            (.., Some(merged)) => format!("{0}^..{0}", merged.short()),
            _ => {
                return Err(Error::new(
                    ErrorCode::NotFound,
                    format!("this clone lacks the code of {id}"),
                    "git fetch",
                ));
            }
        };
        Ok(Some((range, work.branch.clone())))
    }

    /// Checks the staged files, and reports each claim of another agent that covers one.
    fn audit_staged(&self, cx: &Context) -> Result<AuditReport> {
        let files = code::staged_files(cx.repo())?;
        let snapshot = cx.read()?;
        let who = cx.identity(self.agent.as_ref())?;
        // A git hook is given no agent name, so for an unnamed caller a named claim that was taken
        // in this checkout counts as its own too.
        let this_checkout = cx.author(Some(&who.name))?.checkout.filter(|_| who.instance.is_some());
        let is_ours = |claim: &Claim| {
            claim.is_controlled_by(&who)
                || (this_checkout.is_some() && claim.checkout == this_checkout)
        };
        let mut findings = Vec::new();
        for PathClaim { id, slot, path } in claims_covering(&snapshot, &files, cx.now())? {
            let message = match slot.live() {
                Some(claim) if is_ours(claim) => continue,
                Some(claim) => format!(
                    "{path} is under the claim of {} until {}",
                    claim.describe_holder(&who),
                    claim.expires_at
                ),
                None => format!("{path} is under a claim that cannot be read"),
            };
            findings.push(AuditFinding {
                kind: Breach::FilesUnderOtherClaim,
                id: Some(id),
                commit: None,
                message,
            });
        }
        let branch = checkout::position(cx.repo()).branch;
        Ok(AuditReport {
            governed_by: Vec::new(),
            range: "staged".into(),
            branch,
            commits: 0,
            staged: Some(files.len()),
            log: Vec::new(),
            accepted: Vec::new(),
            artifacts: Vec::new(),
            findings,
        })
    }
}

/// Refuses if there is no ledger, so that a required check cannot pass only because there is
/// nothing to check against.
pub fn require_ledger(snapshot: &Snapshot) -> Result<()> {
    let fix = "run it in a clone of the repository that has the ledger, and not in a copy of its branches";
    let missing = || Error::new(ErrorCode::CheckFailed, "there is no ledger to check against", fix);
    snapshot.tip().map(drop).ok_or_else(missing)
}

/// Returns the decisions in force that list any of the `changed` files, each with those files.
fn governing_decisions(catalog: &Catalog, changed: &BTreeSet<&String>) -> Vec<GoverningDecision> {
    let changed: Vec<(&String, Pattern)> =
        changed.iter().map(|file| (*file, Pattern::file(file))).collect();
    let governs = |summary: &ArtifactSummary| {
        let listed = Pattern::from_list(&summary.files);
        let touched =
            changed.iter().filter(|(_, file)| listed.iter().any(|listed| listed.touches(file)));
        let files: Vec<String> = touched.map(|(file, _)| (*file).clone()).collect();
        (!files.is_empty()).then(|| GoverningDecision {
            id: summary.id().clone(),
            title: summary.record.title.clone(),
            files,
        })
    };
    let is_in_force = |summary: &&ArtifactSummary| {
        summary.record.status.is_in_force() && summary.record.kind.is_some_and(Kind::is_decision)
    };
    catalog.all().iter().filter(is_in_force).filter_map(governs).collect()
}

/// Returns, by commit hash, the finished work that each commit brought to the target. It covers the
/// work whose last landed commit is in `branch`.
fn finished_work_by_commit<'c>(
    cx: &Context,
    catalog: &'c Catalog,
    branch: &AuditedBranch,
) -> HashMap<String, Vec<&'c Record>> {
    let audited: BTreeSet<&str> =
        branch.commits.iter().map(|commit| commit.hash.as_str()).collect();
    let mut merges: HashMap<String, Vec<&Record>> = HashMap::new();
    for record in catalog.all().iter().map(|summary| &summary.record) {
        let Some(done) = &record.done else { continue };
        let Some(last) = done.merged_as.filter(|last| audited.contains(last.as_str())) else {
            continue;
        };
        let landed =
            done.merged_onto.and_then(|onto| history::range(cx.repo(), last, &[onto]).ok());
        let commits = match landed {
            Some(nodes) => nodes.iter().map(|node| node.id).collect(),
            None => vec![last],
        };
        for commit in commits {
            merges.entry(commit.to_string()).or_default().push(record);
        }
    }
    merges
}
