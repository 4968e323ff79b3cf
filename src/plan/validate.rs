//! Validates one artifact by its kind and depth. Only a finding of the severity MUST fails it.

use serde::Serialize;

use super::evidence::EvidenceFields;
use super::outline::{LineRole, Outline, Section, mentions};
pub use super::sections::Severity;
use super::sections::{self, SectionRule};
use super::template::Template;
use crate::model::hint::{Hint, step};
use crate::model::text::words;
use crate::model::{Artifact, Id, Kind, Record};

/// One problem that validation found in an artifact, with its fix.
#[derive(Clone, Debug, Serialize)]
pub struct ValidationFinding {
    pub rule_id: &'static str,
    pub severity: Severity,
    pub message: String,
    pub section: Option<String>,
    /// The line of the artifact's file that has the problem.
    pub line: usize,
    pub fix: Hint,
}

/// Returns the findings on an artifact, the most severe first. A team's `template` replaces the
/// built-in section rules. `neighbours` are the artifacts that link to this one.
pub fn validate(
    artifact: &Artifact,
    template: Option<&Template>,
    neighbours: &[&Id],
) -> Vec<ValidationFinding> {
    let mut validator = Validator {
        artifact,
        template,
        outline: &Outline::parse(artifact.body()),
        findings: Vec::new(),
    };
    validator.check_header();
    match template {
        Some(template) => template
            .required
            .iter()
            .for_each(|heading| validator.check_team_section(template, heading)),
        None => sections::rules_for(artifact.record().kind)
            .iter()
            .for_each(|rule| validator.check_section(rule)),
    }
    validator.check_placeholders();
    validator.check_unlinked_mentions(neighbours);
    if artifact.record().is(Kind::Evidence) {
        validator.check_evidence_fields();
    }
    validator.findings.sort_by_key(|finding| (finding.severity, finding.line));
    validator.findings
}

/// Returns how many required sections are not filled in, and how many are required.
pub fn count_unfilled(
    record: &Record,
    outline: &Outline,
    template: Option<&Template>,
) -> (usize, usize) {
    if let Some(template) = template {
        let is_empty = |heading: &&String| !is_answered(outline, template, heading);
        return (template.required.iter().filter(is_empty).count(), template.required.len());
    }
    let required = sections::rules_for(record.kind)
        .iter()
        .filter(|rule| rule.severity(record.validation_depth()) == Some(Severity::Must));
    let is_empty = |rule: &&SectionRule| {
        !outline.sections(rule.names).any(|section| outline.is_filled(section))
    };
    (required.clone().filter(is_empty).count(), required.count())
}

/// Whether a body has no content, or leaves half or more of its required sections unfilled. A task
/// is never a stub.
pub fn is_stub(record: &Record, outline: &Outline, template: Option<&Template>) -> bool {
    if record.is(Kind::Task) {
        return false;
    }
    let (unfilled, required) = count_unfilled(record, outline, template);
    !outline.lines.iter().any(|line| line.has_content())
        || (unfilled > 0 && 2 * unfilled >= required)
}

/// Whether nobody has written anything into the body but what its template has.
pub fn is_blank(artifact: &Artifact, template: Option<&Template>) -> bool {
    let outline = Outline::parse(artifact.body());
    !outline
        .lines
        .iter()
        .any(|line| line.has_content() && template.is_none_or(|template| template.is_answer(line)))
}

/// Whether the section with this heading has content beyond the template's guidance.
fn is_answered(outline: &Outline, template: &Template, heading: &str) -> bool {
    let mut lines = outline.sections_called(heading).flat_map(|section| outline.content(section));
    lines.any(|line| template.is_answer(line))
}

/// The state of one artifact's validation, which collects the findings.
struct Validator<'a> {
    template: Option<&'a Template>,
    artifact: &'a Artifact,
    outline: &'a Outline,
    findings: Vec<ValidationFinding>,
}

impl Validator<'_> {
    /// Converts the index of a line in the body to its number in the file.
    fn file_line(&self, index_in_body: usize) -> usize {
        self.artifact.document().body_line() + index_in_body
    }

    /// Adds a finding of the severity SHOULD.
    fn add_should(
        &mut self,
        rule_id: &'static str,
        index_in_body: usize,
        message: String,
        fix: Hint,
    ) {
        let severity = Severity::Should;
        let line = self.file_line(index_in_body);
        self.findings.push(ValidationFinding {
            rule_id,
            severity,
            message,
            section: None,
            line,
            fix,
        });
    }

    /// Reports a header that has no status.
    fn check_header(&mut self) {
        if self.artifact.header_text("status").is_none() {
            self.findings.push(ValidationFinding {
                rule_id: "meta-status",
                severity: Severity::Must,
                message: "the header has no status".into(),
                section: None,
                line: 1,
                fix: step("update").on(self.artifact.id()).with("status", "draft"),
            });
        }
    }

    /// Reports a built-in section that is missing or not filled in, or success metrics with no
    /// number.
    fn check_section(&mut self, rule: &SectionRule) {
        let Some(severity) = rule.severity(self.artifact.record().validation_depth()) else {
            return;
        };
        let outline = self.outline;
        let found: Vec<_> = outline.sections(rule.names).collect();
        let mut text = found.iter().flat_map(|section| outline.content(section));
        let fault = if found.is_empty() {
            "is missing"
        } else if !found.iter().any(|section| outline.is_filled(section)) {
            "is not filled in"
        } else if rule.id == sections::SUCCESS_METRICS
            && !text.any(|line| line.text.contains(|c: char| c.is_numeric() || "%<>≤≥".contains(c)))
        {
            "has no number to measure against"
        } else {
            return;
        };
        self.add_section_finding((rule.id, severity), rule.heading, found.first().copied(), fault);
    }

    /// Reports a section that the team's template requires, and that is missing or not filled in.
    fn check_team_section(&mut self, template: &Template, heading: &str) {
        let found = self.outline.sections_called(heading).next();
        if !is_answered(self.outline, template, heading) {
            let fault = if found.is_some() { "is not filled in" } else { "is missing" };
            self.add_section_finding(("template-section", Severity::Must), heading, found, fault);
        }
    }

    /// Adds a finding on the section `wanted`. It points to the section that was `found`, or else
    /// to the end of the body.
    fn add_section_finding(
        &mut self,
        (rule_id, severity): (&'static str, Severity),
        wanted: &str,
        found: Option<&Section>,
        fault: &str,
    ) {
        let end = self.outline.lines.len().saturating_sub(1);
        let (heading, index) =
            found.map_or((wanted, end), |section| (section.title.trim(), section.index));
        self.findings.push(ValidationFinding {
            rule_id,
            severity,
            message: format!("the {wanted} section {fault}"),
            section: Some(wanted.to_owned()),
            line: self.file_line(index),
            fix: step("update")
                .on(self.artifact.id())
                .with("section", heading)
                .with("body", "<text>"),
        });
    }

    /// Reports a body that is a stub, and up to ten lines with a leftover TODO, FIXME, XXX or
    /// `{{…}}`.
    fn check_placeholders(&mut self) {
        const MOST: usize = 10;
        let edit = step("edit").on(self.artifact.id());
        if is_stub(self.artifact.record(), self.outline, self.template) {
            self.add_should("no-stub-content", 0, "the body is still a stub".into(), edit.clone());
        }
        let lines = self
            .outline
            .lines
            .iter()
            .filter(|line| matches!(line.role, LineRole::Prose | LineRole::Table));
        let marked = lines.filter_map(|line| {
            let outside_code: String = line.text.split('`').step_by(2).collect();
            let braces = outside_code.split_once("{{").is_some_and(|(_, rest)| rest.contains("}}"));
            let marker = ["TODO", "FIXME", "XXX"]
                .into_iter()
                .find(|marker| words(&outside_code).any(|w| w == *marker));
            Some((line.index, marker.or(braces.then_some("{{…}}"))?))
        });
        for (index, marker) in marked.take(MOST) {
            self.add_should("no-placeholders", index, format!("a {marker} is left"), edit.clone());
        }
    }

    /// Reports each ID that the Related section names, but that is not linked in either direction.
    fn check_unlinked_mentions(&mut self, neighbours: &[&Id]) {
        let record = self.artifact.record();
        let outline = self.outline;
        let mut seen = std::collections::HashSet::from([record.id.clone()]);
        let lines =
            outline.sections(sections::RELATED).flat_map(|section| outline.content(section));
        for line in lines.filter(|line| line.role != LineRole::Code) {
            for id in mentions(&line.text) {
                if !record.links_to(&id) && !neighbours.contains(&&id) && seen.insert(id.clone()) {
                    let fix = step("link").on(&record.id).on(&id);
                    self.add_should(
                        "body-links-drift",
                        line.index,
                        format!("{id} is named but not linked"),
                        fix,
                    );
                }
            }
        }
    }

    /// Reports the faults in the structured fields of evidence.
    fn check_evidence_fields(&mut self) {
        for (index, message) in EvidenceFields::read(self.outline).1 {
            let fix = step("edit").on(self.artifact.id());
            self.add_should("evidence-fields", index, message, fix);
        }
    }
}
