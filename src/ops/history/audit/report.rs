//! The outcome of `audit`, and how it is printed as text and as Markdown.

use crate::model::text::{escape_markdown, joined, list, sample};
use crate::operation::prelude::*;
use crate::plan::audit::{
    AcceptedFinding, AuditFinding, AuditSubject, AuditedCommit, ForcedAction,
};
use crate::plan::claim_history::ClaimPeriod;

/// The outcome of `audit`: the commits, the work that they belong to, and the findings.
#[derive(Serialize)]
pub struct AuditReport {
    /// The range of commits as it was understood, or "staged".
    pub(super) range: String,
    pub(super) branch: Option<String>,
    pub(super) commits: usize,
    /// How many files are staged, if those are what was checked.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) staged: Option<usize>,
    /// Each commit, oldest first.
    pub(super) log: Vec<AuditedCommit>,
    /// The work that the commits belong to.
    pub(super) artifacts: Vec<AuditSubject>,
    pub(super) findings: Vec<AuditFinding>,
    /// The findings that a person has let stand.
    pub(super) accepted: Vec<AcceptedFinding>,
    /// The decisions in force that list a changed file.
    pub(super) governed_by: Vec<GoverningDecision>,
}

/// A decision in force, with the changed files that it lists.
#[derive(Serialize)]
pub(super) struct GoverningDecision {
    pub(super) id: Id,
    pub(super) title: String,
    pub(super) files: Vec<String>,
}

/// A wrapper that prints an outcome as Markdown. Its JSON is that of the outcome.
#[derive(Serialize)]
pub struct Markdown<T>(pub T);

/// Returns the first eight characters of a commit's hash.
pub fn short(hash: &str) -> &str {
    hash.get(..8).unwrap_or(hash)
}

/// Describes a period of a claim: who had it, on which branch, from when to when, and how it ended.
fn describe_period(period: &ClaimPeriod) -> String {
    let ClaimPeriod { agent, from, to, ending, .. } = period;
    let branch = period.branch.as_deref().unwrap_or("a detached HEAD");
    let ending = format!("{ending:?}").to_lowercase();
    format!("{agent} on {branch}, {from} to {to} ({ending})")
}

/// Returns the report's first line: what was audited, and how many findings there are.
fn headline(report: &AuditReport) -> String {
    let findings = count(report.findings.len(), "finding");
    if let Some(files) = report.staged {
        return format!("{}, {findings}", count(files, "staged file"));
    }
    let on = report.branch.as_ref().map_or(String::new(), |branch| format!(" on {branch}"));
    format!("{}{on}: {}, {findings}", report.range, count(report.commits, "commit"))
}

/// Returns the lines shown under a commit: one for each claim that it falls under, and those for
/// its check and its approval.
fn commit_notes(commit: &AuditedCommit) -> Vec<String> {
    let claims = commit
        .claims
        .iter()
        .map(|claim| format!("under the claim of {} on {}: {}", claim.agent, claim.id, claim.why));
    let mut lines = if commit.claims.is_empty() {
        vec!["under no claim".into()]
    } else {
        Vec::from_iter(claims)
    };
    lines.extend(commit.check.iter().map(|check| format!("passed the check `{check}`")));
    let was_submitted = commit.claims.iter().any(|claim| claim.submission.is_some());
    match &commit.approval {
        Some(approval) => {
            let signed = if approval.signed { "signed" } else { "not signed" };
            lines.push(format!("approved by {} ({signed})", list(&approval.names)));
        }
        None if was_submitted => lines.push("not approved".into()),
        None => {}
    }
    lines
}

/// Describes an accepted finding, with who accepted it, when and why.
fn describe_accepted(AcceptedFinding { finding, acceptance }: &AcceptedFinding) -> String {
    format!(
        "{}; accepted by {} at {}: {}",
        finding.message, acceptance.by, acceptance.at, acceptance.reason
    )
}

fn describe_forced(forced: &ForcedAction) -> String {
    format!("forced by {} at {}: {}", forced.by, forced.at, forced.summary)
}

renders!(AuditReport, |report, out| {
    out.heading(headline(report));
    for commit in &report.log {
        let hash = Tone::Caution.on(short(&commit.hash));
        out.hanging(hash + " ", format!("{}: {}", commit.author, commit.subject));
        commit_notes(commit).iter().for_each(|note| out.hanging("  ", out.localized(note)));
    }
    for subject in &report.artifacts {
        say!(
            out,
            "{} {} ({})",
            subject.id,
            cell(&subject.title),
            count(subject.commits.len(), "commit")
        );
        let holders =
            subject.holders.iter().map(|period| format!("claimed by {}", describe_period(period)));
        for line in holders.chain(subject.forced.iter().map(describe_forced)) {
            out.hanging("  ", out.localized(&line));
        }
    }
    for GoverningDecision { id, title, files } in &report.governed_by {
        out.hanging("Governed by ", format!("{id} {title} ({})", sample(files)));
    }
    for accepted in &report.accepted {
        let lead = format!("{:8} ", short(&cell(&accepted.finding.commit)));
        out.hanging(Tone::Faint.on(lead), out.localized(&describe_accepted(accepted)));
    }
    for finding in &report.findings {
        let id = finding.id.as_ref().map_or(String::new(), |id| format!("{id} "));
        let lead = format!("! {id}{:8} ", short(&cell(&finding.commit)));
        out.hanging(Tone::Bad.on(lead), out.localized(&finding.message));
    }
});

renders!(Markdown<AuditReport>, |Markdown(report), out| {
    out.is_document = true;
    let verdict = if report.findings.is_empty() {
        "passed".into()
    } else {
        count(report.findings.len(), "finding")
    };
    out.block(&format!("### Claim audit: {verdict}\n\n{}", escape_markdown(headline(report))));
    markdown_findings(out, report);
    markdown_decisions(out, report);
    markdown_commits(out, report);
    markdown_artifacts(out, report);
});

/// Prints the accepted findings and then the others, as a Markdown list.
fn markdown_findings(out: &mut TextOutput, report: &AuditReport) {
    if !report.findings.is_empty() || !report.accepted.is_empty() {
        out.line("");
    }
    for accepted in &report.accepted {
        say!(
            out,
            "- {} {}",
            short(&cell(&accepted.finding.commit)),
            escape_markdown(describe_accepted(accepted))
        );
    }
    for finding in &report.findings {
        let id =
            finding.id.as_ref().map_or(String::new(), |id| format!("**{}** ", escape_markdown(id)));
        say!(out, "- {id}{} {}", short(&cell(&finding.commit)), escape_markdown(&finding.message));
    }
}

/// Prints a Markdown table of the decisions that list a changed file, if there are any.
fn markdown_decisions(out: &mut TextOutput, report: &AuditReport) {
    if !report.governed_by.is_empty() {
        out.block("\n| Decision that governs this change | Its files that changed |\n|---|---|");
    }
    for GoverningDecision { id, title, files } in &report.governed_by {
        say!(
            out,
            "| {} {} | {} |",
            escape_markdown(id),
            escape_markdown(title),
            escape_markdown(sample(files))
        );
    }
}

/// Prints a Markdown table of the audited commits and their claims, if there are any.
fn markdown_commits(out: &mut TextOutput, report: &AuditReport) {
    if !report.log.is_empty() {
        out.block("\n| Commit | Author | Subject | Claim |\n|---|---|---|---|");
    }
    for commit in &report.log {
        let claims = joined(commit_notes(commit).iter().map(escape_markdown), "<br>");
        say!(
            out,
            "| {} | {} | {} | {claims} |",
            short(&commit.hash),
            escape_markdown(&commit.author),
            escape_markdown(&commit.subject)
        );
    }
}

/// Prints a Markdown table of the artifacts that were worked on and their holders, if there are
/// any.
fn markdown_artifacts(out: &mut TextOutput, report: &AuditReport) {
    if !report.artifacts.is_empty() {
        out.block("\n| Artifact | Commits | Claimed by |\n|---|---|---|");
    }
    for subject in &report.artifacts {
        let lines = subject
            .holders
            .iter()
            .map(describe_period)
            .chain(subject.forced.iter().map(describe_forced));
        let holders = joined(lines.map(escape_markdown), "<br>");
        let holders = if holders.is_empty() { "nobody" } else { &holders };
        say!(
            out,
            "| {} {} | {} | {holders} |",
            escape_markdown(&subject.id),
            escape_markdown(cell(&subject.title)),
            subject.commits.len()
        );
    }
}
