//! One row for each reason to wait. TASK-001 is in review, inside EPIC-001, which is inside
//! EPIC-002.

use std::collections::BTreeMap;

use super::*;
use crate::model::{Meta, Slot, layout};
use crate::plan::ArtifactSummary;

const NOW: &str = "2026-04-26T10:00:00Z";
const COMMIT: &str = "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa";

/// One way in which a ledger differs from the plain one.
#[derive(Clone, Copy)]
enum Variation {
    /// An artifact has this line in its header.
    Header(&'static str, &'static str),
    /// An artifact has this under `work`.
    Work(&'static str, &'static str),
    /// Someone's verdict is on an artifact as it stands.
    Verdict(&'static str, &'static str, &'static str),
    NeedsApproval,
    EditedBy(&'static str),
    Claimed,
}
use Variation::*;

const HOLD: &str = "hold: {by: ben, at: NOW, reason: Not yet}";
const ASKED: &str = "asked: [{of: ben, by: ana, at: NOW}]";
const REVIEW: &str = "review: {by: w, at: NOW, commit: COMMIT, target: main, token: 5}";
const AFTER_2: Variation = Header("TASK-001", "links: [{target: TASK-002, relation: based_on}]");
const DONE_2: Variation = Header("TASK-002", "done: {by: w, at: NOW}");
const REJECTED_2: Variation = Header("TASK-002", "status: rejected");

struct Ledger<'g> {
    variations: &'g [Variation],
    meta: Meta,
}

impl<'g> Ledger<'g> {
    fn new(variations: &'g [Variation]) -> Self {
        let needed =
            variations.iter().filter(|variation| matches!(variation, NeedsApproval)).count();
        let meta = format!("format: 2\nsettings: {{land.approvals: {needed}}}\n");
        Self { variations, meta: Meta::parse(meta.as_bytes()).unwrap() }
    }

    fn catalog(&self) -> Catalog {
        let ids = ["TASK-001", "TASK-002", "EPIC-001", "EPIC-002"].map(|id| id.parse().unwrap());
        let artifacts = ids.iter().map(|id| self.find(id).unwrap().unwrap());
        Catalog::new(
            artifacts.map(|artifact| ArtifactSummary::new(&artifact)).collect(),
            Vec::new(),
        )
    }
}

impl LedgerView for Ledger<'_> {
    fn find(&self, id: &Id) -> Result<Option<Artifact>> {
        let plain = [
            Header("TASK-001", "part_of: EPIC-001"),
            Header("EPIC-001", "part_of: EPIC-002"),
            Work("TASK-001", REVIEW),
        ];
        let mut header = format!("id: {id}\n");
        let mut work_keys = Vec::new();
        for variation in plain.iter().chain(self.variations) {
            match variation {
                Header(of, line) if *of == id.to_string() => header += &format!("{line}\n"),
                Work(of, key) if *of == id.to_string() => work_keys.push(*key),
                _ => {}
            }
        }
        let text = format!("---\n{header}work: {{{}}}\n---\n", work_keys.join(", "));
        Artifact::parse("", text.replace("NOW", NOW).replace("COMMIT", COMMIT).as_bytes()).map(Some)
    }

    fn bytes(&self, path: &str) -> Result<Option<Vec<u8>>> {
        let mut thread = String::new();
        for variation in self.variations {
            if let Verdict(of, by, kind) = variation
                && path == layout::thread_path(&of.parse()?)
            {
                let digest = text_digests::text_digest(&self.find(&of.parse()?)?.unwrap());
                thread += &format!(
                    "- {{author: {by}, at: {NOW}, kind: {kind}, text: '', digest: '{digest}', commit: {COMMIT}}}\n"
                );
            }
        }
        Ok(Some(thread.into_bytes()))
    }

    fn slot(&self, id: &Id, now: Time) -> Result<Slot> {
        let claim =
            format!("{{id: {id}, agent_id: w2, claimed_at: {NOW}, expires_at: {}}}", now.plus(60));
        let is_claimed = self.variations.iter().any(|variation| matches!(variation, Claimed));
        Ok(if is_claimed { Slot::read(id, claim.as_bytes(), now) } else { Slot::Empty })
    }

    fn editor_since(&self, _: &Id, _: u64, other_than: &Agent) -> Result<Option<Agent>> {
        let editor = |variation: &Variation| {
            if let EditedBy(name) = variation { name.parse().ok() } else { None }
        };
        Ok(self.variations.iter().filter_map(editor).find(|editor| editor != other_than))
    }

    fn meta(&self) -> &Meta {
        &self.meta
    }

    fn sequence(&self) -> Result<u64> {
        Ok(9)
    }

    fn claims(&self, _: Time) -> Result<BTreeMap<Id, Slot>> {
        Ok(BTreeMap::new())
    }

    fn find_deleted(&self, _: &Id) -> Result<Option<Artifact>> {
        Ok(None)
    }
}

/// Returns why TASK-001 waits, or "lands".
fn judge(variations: &[Variation], code: &CodeFacts) -> String {
    let ledger = Ledger::new(variations);
    let rule =
        LandingRule { ledger: &ledger, catalog: &ledger.catalog(), now: NOW.parse().unwrap() };
    let wait = rule.reason_to_wait(&"TASK-001".parse().unwrap(), code).unwrap();
    wait.map_or("lands".into(), |wait| wait.to_string())
}

#[test]
fn what_the_ledger_says_makes_it_wait() {
    let objection = |id| Verdict(id, "ben", "changes_requested");
    let approval = |by| Verdict("TASK-001", by, "approved");
    let cases: &[(&[Variation], &str)] = &[
        (&[], "lands"),
        (&[Work("TASK-001", HOLD)], "it is held: Not yet"),
        (&[Work("EPIC-002", HOLD)], "EPIC-002 is held: Not yet"),
        (&[Work("TASK-002", HOLD)], "lands"),
        (&[Header("EPIC-001", "status: rejected")], "EPIC-001 is rejected"),
        (&[objection("TASK-001")], "ben asked for changes, and has not approved since"),
        (
            &[objection("TASK-001"), approval("cy")],
            "ben asked for changes, and has not approved since",
        ),
        (&[objection("TASK-001"), approval("ben")], "lands"),
        (&[objection("EPIC-002")], "ben asked for changes to EPIC-002, and has not approved since"),
        (&[Work("TASK-001", ASKED)], "ben is asked for a review"),
        (&[Work("EPIC-001", ASKED)], "ben is asked for a review of EPIC-001"),
        (&[Claimed], "w2 is working on it again"),
        (&[AFTER_2], "TASK-002 must be done first"),
        (&[AFTER_2, DONE_2], "lands"),
        (&[AFTER_2, REJECTED_2], "TASK-002 must be done first, but is rejected"),
        (
            &[Header("EPIC-001", "links: [{target: TASK-002, relation: based_on}]")],
            "TASK-002 must be done first",
        ),
        (&[EditedBy("ana")], "ana changed its text after the work began"),
        (&[EditedBy("w")], "lands"),
        (&[EditedBy("ana"), approval("ben")], "lands"),
        (&[NeedsApproval], "it has 0 of 1 approval"),
        (&[NeedsApproval, approval("w")], "it has 0 of 1 approval"),
        (&[NeedsApproval, approval("ben")], "lands"),
    ];
    for (number, (variations, expected)) in cases.iter().enumerate() {
        assert_eq!(judge(variations, &CodeFacts::default()), *expected, "case {number}");
    }
}

#[test]
fn what_the_code_shows_makes_it_wait_or_go_back() {
    let plain = CodeFacts::default;
    let other = || vec!["TASK-002".parse().unwrap()];
    let conflict = || Some(Defect::Conflicts(vec!["a.rs".into()]));
    let stacked = || CodeFacts { builds_on: other(), ..plain() };
    let twin = || CodeFacts { shares_commits_with: other(), ..plain() };
    let closer = || CodeFacts { closes: other(), ..plain() };
    let concern = || CodeFacts { concern: Some("it edits CI".into()), ..plain() };
    let in_review = Work("TASK-002", REVIEW);
    let held = Work("TASK-002", HOLD);
    let after_1 = Header("TASK-002", "links: [{target: TASK-001, relation: based_on}]");
    let cases: &[(&[Variation], CodeFacts, &str)] = &[
        (&[], CodeFacts { target: Some("main".into()), ..plain() }, "lands"),
        (
            &[],
            CodeFacts { target: Some("develop".into()), ..plain() },
            "it is meant for the branch main",
        ),
        (
            &[],
            CodeFacts { is_missing_from_remote: true, ..plain() },
            "its commit has not been pushed",
        ),
        (
            &[],
            CodeFacts { defect: conflict(), ..plain() },
            "it conflicts with the target branch in a.rs",
        ),
        (&[Work("TASK-001", HOLD)], CodeFacts { defect: conflict(), ..plain() }, "it is held"),
        (&[held], stacked(), "lands"),
        (
            &[held],
            CodeFacts { needs_its_base: true, ..stacked() },
            "it needs the commits of TASK-002",
        ),
        (&[], CodeFacts { defect: conflict(), ..stacked() }, "it needs the commits of TASK-002"),
        (&[after_1], CodeFacts { defect: conflict(), ..stacked() }, "it conflicts"),
        (&[REJECTED_2], CodeFacts { defect: conflict(), ..stacked() }, "it conflicts"),
        (&[DONE_2], CodeFacts { needs_its_base: true, ..stacked() }, "lands"),
        (&[in_review], twin(), "lands"),
        (&[in_review, held], twin(), "it shares commits with TASK-002"),
        (
            &[in_review, NeedsApproval, Verdict("TASK-001", "ben", "approved")],
            twin(),
            "it shares commits",
        ),
        (&[], twin(), "it shares commits with TASK-002"),
        (&[REJECTED_2], twin(), "it has commits of TASK-002, which is retired"),
        (&[], concern(), "a person must approve it, since it edits CI"),
        (&[Verdict("TASK-001", "ben", "approved")], concern(), "lands"),
        (&[], closer(), "lands"),
        (&[held], closer(), "TASK-002 is held"),
        (&[in_review], closer(), "lands"),
        (&[in_review, after_1], closer(), "lands"),
        (
            &[in_review, NeedsApproval, Verdict("TASK-001", "ben", "approved")],
            closer(),
            "it closes TASK-002, which may not land yet",
        ),
        (&[held], CodeFacts { contained_in: other(), ..plain() }, "TASK-002 is held"),
        (
            &[],
            CodeFacts { defect: conflict(), leaves_commits_out: true, ..plain() },
            "without the commits beneath it",
        ),
    ];
    for (number, (variations, code, expected)) in cases.iter().enumerate() {
        let outcome = judge(variations, code);
        assert!(outcome.starts_with(expected), "case {number}: {outcome}");
    }
}
