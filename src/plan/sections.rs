//! The sections that each kind must or should have, and the headings that count as them.

use serde::Serialize;

use self::Severity::{Must, Should};
use crate::model::{Depth, Kind};

/// How much a validation finding matters. Only `Must` fails an artifact.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Severity {
    Must,
    Should,
}

/// A section that artifacts of some kind are expected to have.
pub struct SectionRule {
    pub id: &'static str,
    /// The heading that the template uses.
    pub heading: &'static str,
    /// The beginnings, in lower case, of the headings that count as this section.
    pub names: &'static [&'static str],
    /// The severity at the depths tactical, standard and deep.
    severity: SeverityByDepth,
}

impl SectionRule {
    /// Returns how much it matters if the section is missing at this depth, or None if it is not
    /// expected there.
    pub fn severity(&self, depth: Depth) -> Option<Severity> {
        match depth {
            Depth::Note | Depth::Tactical => self.severity[0],
            Depth::Standard => self.severity[1],
            Depth::Deep => self.severity[2],
        }
    }
}

type SeverityByDepth = [Option<Severity>; 3];
type HeadingPrefixes = &'static [&'static str];

const MUST: SeverityByDepth = [Some(Must); 3];
const SHOULD: SeverityByDepth = [Some(Should); 3];
const MUST_FROM_STANDARD: SeverityByDepth = [None, Some(Must), Some(Must)];
const MUST_IF_DEEP: SeverityByDepth = [None, None, Some(Must)];
const SHOULD_IF_DEEP: SeverityByDepth = [None, None, Some(Should)];
const SHOULD_THEN_MUST: SeverityByDepth = [Some(Should), Some(Should), Some(Must)];

pub const RELATED: HeadingPrefixes = &["related", "dependencies", "связан", "зависимости"];
pub const AFFECTED_FILES: HeadingPrefixes =
    &["affected files", "affected scope", "затронутые", "затрагиваемые"];
const SUMMARY: HeadingPrefixes =
    &["summary", "executive summary", "overview", "кратк", "резюме", "обзор", "сводка"];
const RISKS: HeadingPrefixes = &["risk", "риск"];
const INVARIANTS: HeadingPrefixes = &["invariants", "инвариант"];
const ROLLBACK: HeadingPrefixes = &["rollback", "mitigation", "откат", "план отката", "смягчение"];
pub const SUCCESS_METRICS: &str = "prd-success-metrics";

/// Makes the rule that a document should have a section. `heading` is the name that we suggest for
/// it, and any heading that starts with one of `names` counts as that section.
const fn rule(
    id: &'static str,
    heading: &'static str,
    severity: SeverityByDepth,
    names: HeadingPrefixes,
) -> SectionRule {
    SectionRule { id, heading, names, severity }
}

#[rustfmt::skip]
const PRD: &[SectionRule] = &[
    rule("prd-problem-exists", "Problem", MUST,
        &["problem", "motivation", "background", "проблем", "мотивация", "предыстория", "предпосылки"]),
    rule("prd-target-audience", "Target Users", MUST_FROM_STANDARD,
        &["target", "audience", "users", "целев", "аудитория", "пользователи"]),
    rule("prd-goals-exist", "Goals", MUST,
        &["goals", "success criteria", "objectives", "цели", "цель", "критерии успеха", "задачи"]),
    rule("prd-non-goals", "Non-Goals", MUST,
        &["non-goals", "non goals", "out of scope", "product scope",
          "не цели", "не-цели", "нецели", "антицели", "вне ", "за рамками", "не входит", "границы"]),
    rule("prd-fr-exist", "Functional Requirements", MUST,
        &["functional requirements", "requirements", "функциональные требования", "требования"]),
    rule("prd-related", "Related", MUST, RELATED),
    rule(SUCCESS_METRICS, "Success Metrics", MUST_IF_DEEP,
        &["success metrics", "success criteria", "метрики", "критерии успеха"]),
    rule("prd-acceptance", "Acceptance Criteria", MUST_IF_DEEP,
        &["acceptance criteria", "критерии приемки", "критерии приёмки"]),
    rule("prd-risk-assessment", "Risks", MUST_IF_DEEP, RISKS),
    rule("prd-rollback", "Rollback", SHOULD_IF_DEEP, &["rollback", "revert", "откат", "план отката"]),
    rule("prd-dependencies", "Dependencies", SHOULD_IF_DEEP, &["dependencies", "depends", "зависимости"]),
    rule("prd-timeline", "Timeline", MUST_IF_DEEP, &["timeline", "сроки", "график"]),
    rule("prd-stakeholders", "Stakeholders", MUST_IF_DEEP,
        &["stakeholders", "заинтересованные", "стейкхолдеры"]),
];

#[rustfmt::skip]
const EPIC: &[SectionRule] = &[
    rule("epic-vision", "Vision", MUST, &["vision", "goals", "executive summary", "видение", "цели", "резюме"]),
    rule("epic-outcomes", "Outcomes", MUST,
        &["outcomes", "success criteria", "goals", "результаты", "критерии успеха", "цели"]),
    rule("epic-children", "Children", MUST,
        &["children", "artifacts", "prds", "components", "дочерние", "артефакты", "компоненты", "состав"]),
    rule("epic-phases", "Phases", MUST, &["phase", "implementation phases", "timeline", "фаз", "этап", "сроки"]),
    rule("epic-progress", "Progress", MUST, &["progress", "status", "прогресс", "статус"]),
];

#[rustfmt::skip]
const SPEC: &[SectionRule] = &[
    rule("spec-summary", "Summary", MUST, SUMMARY),
    rule("spec-contracts", "API Contracts", MUST,
        &["api", "data model", "contracts", "модель данных", "модели данных", "контракт"]),
    rule("spec-related", "Related", MUST, RELATED),
];

#[rustfmt::skip]
const RFC: &[SectionRule] = &[
    rule("rfc-summary", "Summary", MUST, SUMMARY),
    rule("rfc-motivation", "Motivation", MUST,
        &["motivation", "problem", "background", "why", "мотивация", "проблем", "предыстория", "зачем"]),
    rule("rfc-options", "Options Considered", SHOULD,
        &["options", "alternatives", "вариант", "альтернатив", "рассмотренные"]),
    rule("rfc-proposed", "Proposed Direction", MUST,
        &["proposed", "direction", "architecture", "design",
          "предлагаем", "предложение", "направление", "архитектура", "дизайн"]),
    rule("rfc-risks", "Risks", MUST_IF_DEEP, RISKS),
    rule("rfc-phases", "Implementation Phases", SHOULD,
        &["implementation", "phase", "plan", "timeline", "реализация", "фаз", "этап", "план", "сроки"]),
];

#[rustfmt::skip]
const ADR: &[SectionRule] = &[
    rule("adr-context", "Context", MUST, &["context", "контекст"]),
    rule("adr-decision", "Decision", MUST, &["decision", "решение"]),
    rule("adr-consequences", "Consequences", MUST, &["consequences", "последствия", "decision outcome", "positive consequences", "negative consequences"]),
    rule("adr-invariants", "Invariants", SHOULD_THEN_MUST, INVARIANTS),
    rule("adr-rollback", "Rollback", SHOULD_THEN_MUST, ROLLBACK),
    rule("adr-affected-files", "Affected Files", SHOULD,
        &["affected files", "affected scope", "scope", "затронутые", "затрагиваемые", "область"]),
];

/// Returns the built-in section rules of a kind. Only gated kinds have any.
pub fn rules_for(kind: Option<Kind>) -> &'static [SectionRule] {
    match kind {
        Some(Kind::Prd) => PRD,
        Some(Kind::Epic) => EPIC,
        Some(Kind::Spec) => SPEC,
        Some(Kind::Rfc) => RFC,
        Some(Kind::Adr) => ADR,
        _ => &[],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn validation_asks_only_for_sections_that_the_template_has() {
        for (kind, depth) in
            Kind::ALL.iter().flat_map(|kind| [(*kind, Depth::Standard), (*kind, Depth::Deep)])
        {
            let outline = crate::plan::outline::Outline::parse(kind.template(depth));
            for rule in rules_for(Some(kind)).iter().filter(|rule| rule.severity(depth).is_some()) {
                assert!(
                    outline.sections(rule.names).next().is_some(),
                    "{kind}, {depth}: {}",
                    rule.heading
                );
            }
        }
    }

    /// `verify` puts old activations through the gate again. So a MUST may be dropped or given
    /// more names, but it may be added only under a new feature.
    #[test]
    fn the_gate_asks_no_more_than_it_did_in_release_0_1() {
        let released = include_str!("../../fixtures/gate-0.1.txt");
        for kind in Kind::ALL {
            for rule in rules_for(Some(*kind)) {
                for depth in Depth::ALL.iter().filter(|depth| rule.severity(**depth) == Some(Must))
                {
                    let start = format!("{kind} {depth} {}: ", rule.id);
                    let names = released.lines().find_map(|line| line.strip_prefix(&start));
                    let names = names.unwrap_or_else(|| panic!("{start}this MUST is new"));
                    for name in names.split('|') {
                        assert!(rule.names.contains(&name), "{start}{name} no longer counts");
                    }
                }
            }
        }
    }
}
