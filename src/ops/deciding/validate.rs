//! `validate`: findings about one artifact or all.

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

#[derive(Serialize)]
pub struct Validation {
    artifact_id: Id,
    kind: String,
    depth: MaybeKnown<Depth>,
    path: String,
    pub passed: bool,
    errors: usize,
    warnings: usize,
    error_count: usize,
    warning_count: usize,
    pub findings: Vec<ValidationFinding>,
}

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
    pub fn of(artifact: &Artifact, template: Option<&Template>, catalog: &Catalog) -> Self {
        let findings = validate(artifact, template, &catalog.linking_to(artifact.id()));
        let [errors, warnings] = [Severity::Must, Severity::Should]
            .map(|level| findings.iter().filter(|f| f.severity == level).count());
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

    fn run(&self, cx: &Context) -> Result<Answer<Validated>> {
        let snapshot = cx.read()?;
        let catalog = snapshot.catalog()?;
        let mut results = Vec::new();
        let mut broken = Vec::new();
        let mut templates = HashMap::new();
        for kind in Kind::ALL {
            templates.extend(snapshot.template(*kind)?.map(|template| (Some(*kind), template)));
        }
        let judge = |artifact: Artifact| {
            Validation::of(&artifact, templates.get(&artifact.record().kind), &catalog)
        };
        if let Some(id) = &self.id {
            results.push(judge(cx.view(&snapshot, id)?.readable()?));
        } else {
            broken.clone_from(&catalog.broken);
            Refresher::of(cx).warn_of_edits(&snapshot, catalog.all())?;
            let wanted = |status: &MaybeKnown<Status>| {
                if self.ci { status.is_in_force() } else { !status.is_terminal() }
            };
            for summary in catalog.all().iter().filter(|summary| wanted(&summary.record.status)) {
                results.push(judge(snapshot.artifact_at(&summary.path)?));
            }
        }
        let failed =
            results.iter().find(|result| !result.passed).and_then(|result| result.findings.first());
        let next = match (failed, &self.id) {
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

pub fn marked(severity: Severity) -> Styled {
    let tone = match severity {
        Severity::Must => Tone::Bad,
        Severity::Should => Tone::Caution,
        Severity::Could => Tone::Faint,
    };
    (Styled::from("  ") + tone.on(format!("{severity:?}").to_uppercase())).padded(9)
}

pub fn findings(out: &mut TextOutput, findings: &[ValidationFinding]) {
    for ValidationFinding { severity, line, message, rule_id, fix, .. } in findings {
        let rule = Tone::Faint.on(format_args!(" [{rule_id}]"));
        out.hanging(marked(*severity), Styled::from(format!("line {line}: {message}")) + rule);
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
        findings(out, &result.findings);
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
