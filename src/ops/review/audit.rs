//! `audit`: a code branch, or what is staged, beside the claims.

use std::collections::{BTreeSet, HashMap};

use super::audit_trail::AuditTrail;
use super::chronicle;
use crate::git::ancestry::Ancestry;
use crate::git::history;
use crate::git::{checkout, code};
use crate::ledger::Snapshot;
use crate::ledger::covers::{Cover, claims_covering};
use crate::model::Kind;
use crate::model::text::{joined, literal, sample};
use crate::model::{Agent, Claim};
use crate::ops::prelude::*;
use crate::plan::Catalog;
use crate::plan::Summary;
use crate::plan::audit::{Audit, Breach, Finding, Forced, Judged, Listings, Records, Subject};
use crate::plan::holding::Holding;
use crate::plan::pattern::Pattern;
use crate::runner::remote;
use crate::runner::target::Target;

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// Such as main..HEAD, or the ID of some work; by default, what HEAD adds
    range: Option<String>,
    /// The branch's name, where HEAD is detached, as in CI
    #[arg(long, value_name = "NAME")]
    #[serde(skip)]
    branch: Option<String>,
    /// The branch that work lands on; by default, git's forgeplan.onto or the remote's default
    #[arg(long, value_name = "BRANCH")]
    #[serde(skip)]
    onto: Option<String>,
    /// Also fault each commit that is under no claim
    #[arg(long)]
    #[serde(default)]
    require_claim: bool,
    /// Check the staged files against other agents' live claims; exits 1 on a finding
    #[arg(long, conflicts_with_all = ["range", "branch", "require_claim"])]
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

#[derive(Serialize)]
pub struct Audited {
    range: String,
    branch: Option<String>,
    commits: usize,
    /// How many files are staged, if those are what was checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    staged: Option<usize>,
    /// Each commit, oldest first.
    log: Vec<Judged>,
    artifacts: Vec<Subject>,
    findings: Vec<Finding>,
    /// The decisions in force that list a changed file.
    governed_by: Vec<Governing>,
}

#[derive(Serialize)]
struct Governing {
    id: Id,
    title: String,
    files: Vec<String>,
}

impl Operation for Request {
    const ABOUT: About =
        About::new("audit", "Check the commits of a code branch against the claims")
            .examples(&[
                "audit",
                "audit TASK-001",
                "audit origin/main..HEAD --format markdown --strict",
                "audit --staged",
            ])
            .tool(Toolset::All, Effect::Lists, "Check a code branch against the claims.");
    type Outcome = Audited;

    fn run(&self, cx: &Context) -> Result<Answer<Audited>> {
        let audited = if self.staged { self.of_staged(cx)? } else { self.of_branch(cx)? };
        let next = match audited.findings.first().map(|finding| &finding.id) {
            Some(Some(id)) if self.staged => prose("leave those files to their holder, or ask: ")
                .step("comment")
                .on(id)
                .on("<text>"),
            Some(Some(id)) => step("log").on(id),
            Some(None) => prose("claim the work on its branch, and then submit it: ")
                .step("release")
                .on("<id>")
                .flag("review"),
            None if self.staged => Hint::default(),
            None => step("verify"),
        };
        let failed = (self.strict || self.staged) && !audited.findings.is_empty();
        let message = format!("the audit has {}", count(audited.findings.len(), "finding"));
        Ok(Answer::new(audited, next).failing_if(failed, Code::CheckFailed, message))
    }
}

impl Request {
    fn of_branch(&self, cx: &Context) -> Result<Audited> {
        let snapshot = cx.read()?;
        if self.strict || self.require_claim {
            require_ledger(&snapshot)?;
        }
        let name = self.branch.as_deref().filter(|name| !name.is_empty());
        let base = self.base(cx)?;
        let (range, branch) = match self.work(cx, &snapshot)? {
            Some((range, its_name)) => {
                code::branch(cx.repo(), Some(&range), name.or(its_name.as_deref()), base)?
            }
            None => code::branch(cx.repo(), self.range.as_deref(), name, base)?,
        };
        let catalog = snapshot.catalog()?;
        let since = branch.commits.iter().map(|commit| commit.time).min().unwrap_or(cx.now());
        let mut trail =
            AuditTrail { since, listings: Listings::of(&catalog), forced: HashMap::new() };
        let holdings = chronicle::read(&snapshot, cx.now(), &mut trail)?;

        let records = Records {
            catalog: &catalog,
            holdings: &holdings,
            listings: &trail.listings,
            forced: &trail.forced,
        };
        let Audit { commits, subjects, findings } =
            Audit::of(&branch, &records, &Ancestry::of(cx.repo(), &branch), self.require_claim);
        let changed: BTreeSet<&String> =
            branch.commits.iter().flat_map(|commit| &commit.files).collect();
        Ok(Audited {
            governed_by: governing(&catalog, &changed),
            range,
            branch: branch.name,
            commits: commits.len(),
            staged: None,
            log: commits,
            artifacts: subjects,
            findings,
        })
    }

    /// Returns the target branch, under the name that the person's own git has for its tip.
    fn base(&self, cx: &Context) -> Result<Option<code::Base>> {
        let target = match Target::new(cx, self.onto.as_deref())?.fetch_if_possible() {
            Ok(target) => target,
            Err(error) if self.onto.is_some() => return Err(error),
            Err(_) => return Ok(None),
        };
        let tracking = remote::code_remote(cx).map(|remote| format!("{remote}/{}", target.name));
        let mut names = tracking.into_iter().chain([target.name.clone()]);
        let revision = names.find(|name| history::resolve(cx.repo(), name) == Some(target.tip));
        let revision = revision.unwrap_or_else(|| target.tip.short().into());
        Ok(Some(code::Base { name: target.name, revision }))
    }

    /// The range and the branch of the work, if an ID was given.
    fn work(&self, cx: &Context, ledger: &Snapshot) -> Result<Option<(String, Option<String>)>> {
        let Some(id @ Id::Numbered(..)) = self.range.as_deref().and_then(|text| text.parse().ok())
        else {
            return Ok(None);
        };
        // A branch may be named for its task, and then it is the branch that is meant.
        if self.range.as_deref().is_some_and(|text| history::resolve(cx.repo(), text).is_some()) {
            return Ok(None);
        }
        let artifact = ledger.require(&id)?.artifact;
        let marks = artifact.record().work();
        let mut deliveries = artifact
            .record()
            .done
            .as_deref()
            .into_iter()
            .chain(&marks.review)
            .chain(&marks.sent_back)
            .chain(&marks.attempt);
        let Some(work) = deliveries.find(|work| work.commit.is_some() || work.merged_as.is_some())
        else {
            return Err(Error::new(
                Code::NotFound,
                format!("the ledger records no code for {id}"),
                step("log").on(&id),
            ));
        };
        let at_hand = remote::obtain(cx, work)?;
        let range = match (work.base, at_hand, work.merged_as) {
            (Some(base), Some(commit), _) => {
                format!("{}..{}", base.short(), commit.short())
            }
            (.., Some(merged)) => format!("{0}^..{0}", merged.short()),
            _ => {
                return Err(Error::new(
                    Code::NotFound,
                    format!("this clone lacks the code of {id}"),
                    "git fetch",
                ));
            }
        };
        Ok(Some((range, work.branch.clone())))
    }

    fn of_staged(&self, cx: &Context) -> Result<Audited> {
        let (files, snapshot) = (code::staged_files(cx.repo())?, cx.read()?);
        let who = cx.identity(self.agent.as_ref())?;
        // A hook is given no name, so a named claim that was taken in this checkout is ours too.
        let here = cx.author(Some(&who.name))?.checkout.filter(|_| who.instance.is_some());
        let is_ours =
            |claim: &Claim| claim.answers_to(&who) || (here.is_some() && claim.checkout == here);
        let mut findings = Vec::new();
        for Cover { id, slot, path } in claims_covering(&snapshot, &files, cx.now())? {
            let message = match slot.live() {
                Some(claim) if is_ours(claim) => continue,
                Some(claim) => format!(
                    "{path} is under the claim of {} until {}",
                    claim.holder(&who),
                    claim.expires_at
                ),
                None => format!("{path} is under a claim that cannot be read"),
            };
            findings.push(Finding {
                kind: Breach::FilesUnderOtherClaim,
                id: Some(id),
                commit: None,
                message,
            });
        }
        let branch = checkout::position(cx.repo()).branch;
        Ok(Audited {
            governed_by: Vec::new(),
            range: "staged".into(),
            branch,
            commits: 0,
            staged: Some(files.len()),
            log: Vec::new(),
            artifacts: Vec::new(),
            findings,
        })
    }
}

/// Keeps a required check from passing only because there is nothing to check.
pub fn require_ledger(snapshot: &Snapshot) -> Result<()> {
    let fix = "run it in a clone of the repository that has the ledger, and not in a copy of its branches";
    let missing = || Error::new(Code::CheckFailed, "there is no ledger to check against", fix);
    snapshot.tip().map(drop).ok_or_else(missing)
}

fn governing(catalog: &Catalog, changed: &BTreeSet<&String>) -> Vec<Governing> {
    let changed: Vec<(&String, Pattern)> =
        changed.iter().map(|file| (*file, Pattern::file(file))).collect();
    let governs = |summary: &Summary| {
        let listed = Pattern::readings_of_all(&summary.files);
        let touched =
            changed.iter().filter(|(_, file)| listed.iter().any(|listed| listed.touches(file)));
        let files: Vec<String> = touched.map(|(file, _)| (*file).clone()).collect();
        (!files.is_empty()).then(|| Governing {
            id: summary.id().clone(),
            title: summary.record.title.clone(),
            files,
        })
    };
    let is_in_force = |summary: &&Summary| {
        summary.record.status.is_in_force() && summary.record.kind.is_some_and(Kind::is_decision)
    };
    catalog.all().iter().filter(is_in_force).filter_map(governs).collect()
}

#[derive(Serialize)]
pub struct Markdown<T>(pub T);

pub fn short(hash: &str) -> &str {
    hash.get(..8).unwrap_or(hash)
}

fn held(holding: &Holding) -> String {
    let Holding { agent, from, to, ending, .. } = holding;
    let (branch, ending) = (
        holding.branch.as_deref().unwrap_or("a detached HEAD"),
        format!("{ending:?}").to_lowercase(),
    );
    format!("{agent} on {branch}, {from} to {to} ({ending})")
}

fn headline(audited: &Audited) -> String {
    let findings = count(audited.findings.len(), "finding");
    if let Some(files) = audited.staged {
        return format!("{}, {findings}", count(files, "staged file"));
    }
    let on = audited.branch.as_ref().map_or(String::new(), |branch| format!(" on {branch}"));
    format!("{}{on}: {}, {findings}", audited.range, count(audited.commits, "commit"))
}

/// One line for each claim that a commit falls under.
fn claims_of(commit: &Judged) -> Vec<String> {
    let claims = commit
        .claims
        .iter()
        .map(|claim| format!("under the claim of {} on {}: {}", claim.agent, claim.id, claim.why));
    if commit.claims.is_empty() { vec!["under no claim".into()] } else { claims.collect() }
}

fn by_force(forced: &Forced) -> String {
    format!("forced by {} at {}: {}", forced.by, forced.at, forced.summary)
}

renders!(Audited, |audited, page| {
    page.heading(headline(audited));
    for commit in &audited.log {
        let hash = Tone::Caution.on(short(&commit.hash));
        page.hanging(hash + " ", format!("{}: {}", commit.author, commit.subject));
        claims_of(commit).iter().for_each(|claim| page.hanging("  ", page.localized(claim)));
    }
    for subject in &audited.artifacts {
        say!(
            page,
            "{} {} ({})",
            subject.id,
            cell(&subject.title),
            count(subject.commits.len(), "commit")
        );
        let holders = subject.holders.iter().map(|holding| format!("held by {}", held(holding)));
        for line in holders.chain(subject.forced.iter().map(by_force)) {
            page.hanging("  ", page.localized(&line));
        }
    }
    for Governing { id, title, files } in &audited.governed_by {
        page.hanging("Governed by ", format!("{id} {title} ({})", sample(files)));
    }
    for finding in &audited.findings {
        let id = finding.id.as_ref().map_or(String::new(), |id| format!("{id} "));
        let lead = format!("! {id}{:8} ", short(&cell(&finding.commit)));
        page.hanging(Tone::Bad.on(lead), page.localized(&finding.message));
    }
});

renders!(Markdown<Audited>, |Markdown(audited), page| {
    page.is_document = true;
    let verdict = if audited.findings.is_empty() {
        "passed".into()
    } else {
        count(audited.findings.len(), "finding")
    };
    page.block(&format!("### Claim audit: {verdict}\n\n{}", literal(headline(audited))));
    if !audited.findings.is_empty() {
        page.line("");
    }
    for finding in &audited.findings {
        let id = finding.id.as_ref().map_or(String::new(), |id| format!("**{}** ", literal(id)));
        say!(page, "- {id}{} {}", short(&cell(&finding.commit)), literal(&finding.message));
    }
    if !audited.governed_by.is_empty() {
        page.block("\n| Decision that governs this change | Its files that changed |\n|---|---|");
    }
    for Governing { id, title, files } in &audited.governed_by {
        say!(page, "| {} {} | {} |", literal(id), literal(title), literal(sample(files)));
    }
    if !audited.log.is_empty() {
        page.block("\n| Commit | Author | Subject | Claim |\n|---|---|---|---|");
    }
    for commit in &audited.log {
        let claims = joined(claims_of(commit).iter().map(literal), "<br>");
        say!(
            page,
            "| {} | {} | {} | {claims} |",
            short(&commit.hash),
            literal(&commit.author),
            literal(&commit.subject)
        );
    }
    if !audited.artifacts.is_empty() {
        page.block("\n| Artifact | Commits | Held by |\n|---|---|---|");
    }
    for subject in &audited.artifacts {
        let lines = subject.holders.iter().map(held).chain(subject.forced.iter().map(by_force));
        let holders = joined(lines.map(literal), "<br>");
        let holders = if holders.is_empty() { "nobody" } else { &holders };
        say!(
            page,
            "| {} {} | {} | {holders} |",
            literal(&subject.id),
            literal(cell(&subject.title)),
            subject.commits.len()
        );
    }
});
