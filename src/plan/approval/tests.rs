//! Tables of cases for two rules: whose approval counts, and whether the gate is open.

use super::{Reviews, Verdicts};
use crate::model::thread::Thread;
use crate::model::{Artifact, Meta};
use crate::plan::gate::{GateFacts, PersonInvolved};
use crate::plan::text_digests::text_digest;

const NOW: &str = "2026-04-26T10:00:00Z";

fn hash(digit: char) -> String {
    format!("'{}'", String::from(digit).repeat(40))
}

fn artifact(header: &str) -> Artifact {
    let header = header.replace("ONE", &hash('1')).replace("TWO", &hash('2')).replace("NOW", NOW);
    Artifact::parse("", format!("---\nauthor: Ana\n{header}\n---\nText\n").as_bytes()).unwrap()
}

/// Reads verdicts such as `Ben+, Cy-, Ben+ wrote_text`. `+` approves, `-` objects, and `x` is
/// dismissed.
fn reviews(artifact: &Artifact, given: &str, allows_self: bool) -> Reviews {
    let mut thread = String::new();
    for verdict in given.split(", ").filter(|verdict| !verdict.is_empty()) {
        let (first, rest) = verdict.split_once(' ').unwrap_or((verdict, ""));
        let (name, sign) = first.split_at(first.len() - 1);
        let kind = match sign {
            "+" => "approved".into(),
            "-" => "changes_requested".into(),
            _ => format!("dismissed, dismisses: {name}"),
        };
        let digest = if rest.contains("old") { "0".into() } else { text_digest(artifact) };
        let keys = rest.split_whitespace().map(|word| match word {
            "one" => format!(", commit: {}", hash('1')),
            word if word.contains('@') => format!(", email: {word}"),
            flag => format!(", {flag}: true"),
        });
        let keys = String::from_iter(keys);
        thread +=
            &format!("- {{author: {name}, at: {NOW}, kind: {kind}, digest: '{digest}'{keys}}}\n");
    }
    Reviews { entries: Thread::read(thread.as_bytes()).verdicts(), allows_self }
}

fn shown(verdicts: &Verdicts) -> (usize, String) {
    (verdicts.approvals, verdicts.approver_names().join(" "))
}

#[test]
fn every_writer_of_a_text_needs_someone_else() {
    let adr = artifact("id: ADR-001");
    for (given, count, names) in [
        ("Ben+", 1, "Ben"),
        ("Ana+", 0, ""),
        ("ana+, Ben+", 1, "Ben"),
        ("Ben+ wrote_text", 0, ""),
        ("Ben+ wrote_text, Ana+", 1, "Ben Ana"),
        ("Ben+ wrote_text, Ana+, Cy+", 2, "Cy Ben Ana"),
        ("Ben+ old", 0, ""),
        ("Ben+, Ben-", 0, ""),
        ("Ben+, Ben-, Benx", 0, ""),
        ("Ben+, Benx", 1, "Ben"),
        ("Ben+ b@x, Benny+ B@X", 1, "Benny"),
        ("Ben+ unknown@forgeplan.invalid, Cy+ unknown@forgeplan.invalid", 2, "Ben Cy"),
        ("Ben+ one", 0, ""),
    ] {
        assert_eq!(
            shown(&reviews(&adr, given, true).on_artifact(&adr)),
            (count, names.into()),
            "{given}"
        );
    }
}

#[test]
fn an_approval_of_code_is_of_that_code_in_every_state() {
    const BY_HAND: &str =
        "by: Dee, email: d@x, at: NOW, commit: ONE, authors: [{name: Eve, email: e@x}]";
    const BY_RUN: &str = "by: m-1, person: Dee, by_run: true, at: NOW, commit: ONE";
    for (code, given, allows_self, names) in [
        (BY_HAND, "Ana+ one", true, "Ana"),
        (BY_HAND, "Ben+", true, ""),
        (BY_HAND, "Ben+ one old", true, ""),
        (BY_HAND, "Dee+ one", true, ""),
        (BY_HAND, "Dora+ one d@x", true, ""),
        (BY_HAND, "Eve+ one", true, ""),
        (BY_HAND, "Ben+ one wrote_code", true, ""),
        (BY_HAND, "Dee+ one, Eve+ one", true, "Dee Eve"),
        ("by: Dee, at: NOW, commit: TWO", "Ben+ one", true, ""),
        ("by: Dee, at: NOW, commit: ONE, was_replaced: true", "Ben+ one", true, ""),
        (BY_RUN, "Dee+ one", true, "Dee, who ran it"),
        (BY_RUN, "Dee+ one", false, ""),
        (BY_RUN, "Dee+ one as_agent", true, ""),
        (BY_RUN, "Dee+ one wrote_code", true, ""),
    ] {
        for state in ["work: {review: {CODE}}", "work: {sent_back: {CODE}}", "done: {CODE}"] {
            let task = artifact(&format!("id: TASK-001\n{}", state.replace("CODE", code)));
            assert_eq!(
                shown(&reviews(&task, given, allows_self).on_artifact(&task)).1,
                names,
                "{code}: {given}, {state}"
            );
        }
    }
}

#[test]
fn the_gate_opens_only_as_the_manual_says() {
    const ASKED: Option<PersonInvolved> = Some(PersonInvolved::Asked);
    let adr = artifact("id: ADR-001");
    for (settings, involved, has_evidence, given, is_open) in [
        ("", None, false, "", false),
        ("", None, true, "", true),
        ("", None, false, "Ben+", true),
        ("", None, true, "Ben-", false),
        ("", None, true, "Ben-, Benx", true),
        ("", None, false, "Ben+, Cy-", false),
        ("", ASKED, true, "", false),
        ("", ASKED, false, "Ben+", true),
        ("gate.evidence: false", None, false, "", true),
        ("gate.evidence: false", None, false, "Ben-", false),
        ("gate.evidence: false", ASKED, false, "", false),
        ("gate.evidence: true", None, false, "Ben+", false),
        ("gate.evidence: true", ASKED, true, "", false),
        ("gate.evidence: true", ASKED, true, "Ben+", true),
        ("gate.approvals: 0", ASKED, true, "", true),
        ("gate.approvals: 1", None, false, "Ben+", false),
        ("gate.approvals: 2, gate.evidence: false", None, true, "Ben+", false),
        ("gate.approvals: 2, gate.evidence: false", None, false, "Ben+, Cy+", true),
    ] {
        let meta = Meta::parse(format!("format: 2\nsettings: {{{settings}}}").as_bytes()).unwrap();
        let facts = GateFacts::new(
            &adr,
            &reviews(&adr, given, true),
            &meta.settings(),
            involved,
            has_evidence,
        );
        assert_eq!(facts.is_backed(), is_open, "{settings}, {involved:?}, {has_evidence}, {given}");
    }
}
