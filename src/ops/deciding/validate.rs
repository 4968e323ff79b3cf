//! The `validate` command, which checks one artifact or all of them for missing sections and other
//! faults.

use std::collections::HashMap;

use crate::model::{Artifact, Depth, Kind, MaybeKnown, Status};
use crate::operation::prelude::*;
use crate::plan::template::Template;
use crate::plan::validate::{Severity, ValidationFinding, validate};
use crate::plan::{BrokenFile, Catalog};

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// One artifact; by default, all that are not retired
    id: Option<Id>,
    /// Only active and stale artifacts
    #[arg(long)]
    #[serde(default)]
    ci: bool,
}

/// The findings about one artifact. The two counts each have a second key.
#[derive(Serialize)]
pub struct Validation {
    artifact_id: Id,
    kind: String,
    depth: MaybeKnown<Depth>,
    path: String,
    /// Whether no finding is a MUST.
    pub passed: bool,
    errors: usize,
    warnings: usize,
    error_count: usize,
    warning_count: usize,
    pub findings: Vec<ValidationFinding>,
}

/// The outcome of `validate`.
#[derive(Serialize)]
pub struct Validated {
    results: Vec<Validation>,
    broken: Vec<BrokenFile>,
    total_artifacts: usize,
    total_passed: usize,
    total_errors: usize,
    total_warnings: usize,
}

impl Validation {
    /// Validates `artifact`, against the team's `template` for its kind if there is one.
    pub fn new(artifact: &Artifact, template: Option<&Template>, catalog: &Catalog) -> Self {
        let findings = validate(artifact, template, &catalog.linking_to(artifact.id()));
        let count_at = |level| findings.iter().filter(|finding| finding.severity == level).count();
        let errors = count_at(Severity::Must);
        let warnings = count_at(Severity::Should);
        Self {
            artifact_id: artifact.id().clone(),
            kind: artifact.record().kind_name().to_owned(),
            depth: artifact.record().depth.clone(),
            path: artifact.path.clone(),
            passed: errors == 0,
            errors,
            warnings,
            error_count: errors,
            warning_count: warnings,
            findings,
        }
    }
}

impl Operation for Request {
    const ABOUT: About =
        About::new("validate", "Check artifacts for missing sections; exits 1 on a MUST")
            .examples(&["validate PRD-001", "validate --ci"])
            .tool(Toolset::Default, Effect::Lists, "Find missing sections.");
    type Outcome = Validated;

    /// Validates the named artifact with its unrecorded edits, or else the ledger's version of all
    /// that are not retired, or with `--ci` of all in force. The answer is a failure if any has a
    /// MUST finding, or if a file is broken.
    fn run(&self, cx: &Context) -> Result<Answer<Validated>> {
        let snapshot = cx.read()?;
        let catalog = snapshot.catalog()?;
        let mut results = Vec::new();
        let mut broken = Vec::new();
        let mut templates = HashMap::new();
        for kind in Kind::ALL {
            templates.extend(snapshot.template(*kind)?.map(|template| (Some(*kind), template)));
        }
        let check = |artifact: Artifact| {
            Validation::new(&artifact, templates.get(&artifact.record().kind), &catalog)
        };
        if let Some(id) = &self.id {
            results.push(check(cx.view(&snapshot, id)?.readable()?));
        } else {
            broken.clone_from(&catalog.broken);
            Refresher::new(cx).warn_of_edits(&snapshot, catalog.all())?;
            let is_wanted = |status: &MaybeKnown<Status>| {
                if self.ci { status.is_in_force() } else { !status.is_terminal() }
            };
            for summary in catalog.all().iter().filter(|summary| is_wanted(&summary.record.status))
            {
                results.push(check(snapshot.artifact_at(&summary.path)?));
            }
        }
        let first_finding =
            results.iter().find(|result| !result.passed).and_then(|result| result.findings.first());
        let next = match (first_finding, &self.id) {
            (Some(finding), _) => finding.fix.clone(),
            (None, _) if !broken.is_empty() => step("verify"),
            (None, Some(id)) => step("review").on(id),
            (None, None) => step("health"),
        };
        let total_passed = results.iter().filter(|result| result.passed).count();
        let failures = results.len() - total_passed + broken.len();
        let validated = Validated {
            total_artifacts: results.len(),
            total_passed,
            total_errors: results.iter().map(|result| result.errors).sum(),
            total_warnings: results.iter().map(|result| result.warnings).sum(),
            results,
            broken,
        };
        let message = format!("{} failed validation", count(failures, "artifact"));
        Ok(Answer::new(validated, next).failing_if(
            failures > 0,
            ErrorCode::ValidationFailed,
            message,
        ))
    }
}

/// Returns MUST, SHOULD or COULD in its colour, indented and padded to start a line of findings.
pub fn severity_label(severity: Severity) -> Styled {
    let tone = match severity {
        Severity::Must => Tone::Bad,
        Severity::Should => Tone::Caution,
    };
    (Styled::from("  ") + tone.on(format!("{severity:?}").to_uppercase())).padded(9)
}

/// Prints each finding, with its fix on the line below.
pub fn render_findings(out: &mut TextOutput, findings: &[ValidationFinding]) {
    for ValidationFinding { severity, line, message, rule_id, fix, .. } in findings {
        let rule = Tone::Faint.on(format_args!(" [{rule_id}]"));
        out.hanging(
            severity_label(*severity),
            Styled::from(format!("line {line}: {message}")) + rule,
        );
        out.hanging(" ".repeat(9), Tone::Faint.on(fix));
    }
}

renders!(Validated, |validated, out| {
    for result in validated
        .results
        .iter()
        .filter(|result| !result.findings.is_empty() || validated.total_artifacts == 1)
    {
        let outcome = if result.passed { Tone::Good.on("passes") } else { Tone::Bad.on("fails") };
        out.line(Tone::Strong.on(&result.artifact_id) + " " + outcome + ": " + &result.path);
        render_findings(out, &result.findings);
    }
    for file in &validated.broken {
        say!(out, "{} is broken: {}", file.path, file.reason);
    }
    if validated.total_artifacts != 1 {
        say!(
            out,
            "{} of {} pass.",
            validated.total_passed,
            count(validated.total_artifacts, "artifact")
        );
    }
});
