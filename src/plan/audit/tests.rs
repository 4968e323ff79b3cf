//! Tables of cases for the audit: the IDs that a message names, the claim that a commit is
//! attributed to, and the findings on it.
//!
//! Times are minutes after 10:00. TASK-001 lists `src/a.rs`, TASK-002 lists `src/b.rs`, both are
//! inside EPIC-001, which lists `src`, and ADR-001 is accepted.

use std::collections::HashMap;

use super::*;
use crate::model::event::CheckoutPosition;
use crate::model::text::joined;
use crate::model::work::{Delivery, PatchIds};
use crate::model::{Artifact, CommitId, Id, Settings, Time};
use crate::plan::claim_history::ClaimEnding::{self, Expired, Released, Submitted};
use crate::plan::claim_history::{ClaimPeriod, WorkLocations};
use crate::plan::{ArtifactSummary, Catalog};

/// The commits of the code, which form one line. Each case audits the middle one.
const EARLIER: u8 = 0x11;
const AUDITED: u8 = 0x22;
const LATER: u8 = 0x33;

fn hash(byte: u8) -> CommitId {
    CommitId::from_hash(&[byte; 20])
}

fn minute(minutes: i64) -> Time {
    "2026-04-26T10:00:00Z".parse::<Time>().unwrap().plus(minutes * 60)
}

/// A history in which each commit contains those with a lower hash.
struct LinearHistory;

impl CodeHistory for LinearHistory {
    fn contains(&self, tip: &str, commit: &str) -> Option<bool> {
        Some(commit <= tip)
    }

    fn lines(&self, _: &str) -> Option<String> {
        Some("its lines".into())
    }

    fn has_branch(&self, _: &str) -> bool {
        true
    }
}

fn person(name: &str) -> (String, String) {
    (name.into(), format!("{name}@team.invalid"))
}

/// Returns the audited commit. It changes `README`, which no artifact lists.
fn commit(author: &str, written: i64, branch: &str, message: &str) -> CodeCommit {
    CodeCommit {
        hash: hash(AUDITED).to_string(),
        time: minute(written),
        authors: vec![person(author)],
        committer: person(author),
        message: message.into(),
        files: vec!["README".into()],
        branches: vec![branch.into()],
        patch_ids: vec!["its patch".into()],
    }
}

fn changing(file: &str, commit: CodeCommit) -> CodeCommit {
    CodeCommit { files: vec![file.into()], ..commit }
}

/// Returns a claim from minute 10 to minute 20, taken on `branch` at the earlier commit.
fn claim(id: &str, agent: &str, branch: &str, ending: ClaimEnding) -> ClaimPeriod {
    let period = ClaimPeriod {
        id: id.parse().unwrap(),
        agent: agent.parse().unwrap(),
        actor: None,
        from: minute(10),
        to: minute(20),
        ending,
        ended_by: None,
        taken_over_from: None,
        is_passed: false,
        is_passed_on: false,
        renewals: 0,
        branch: Some(branch.into()),
        note: None,
        notes: Vec::new(),
        steps: Vec::new(),
        locations: WorkLocations::default(),
    };
    with_checkout(branch, EARLIER, period)
}

/// Adds a command that the holder ran with this branch and commit checked out.
fn with_checkout(branch: &str, tip: u8, mut period: ClaimPeriod) -> ClaimPeriod {
    let branch = Some(branch.into());
    period
        .locations
        .positions
        .push(CheckoutPosition { branch, commit: Some(hash(tip).to_string()) });
    period
}

/// Returns ana's claim on TASK-001, which she ended by submitting `tip` from the branch `work`.
fn submission(tip: u8, change: impl FnOnce(&mut Delivery)) -> ClaimPeriod {
    let mut period = claim("TASK-001", "ana", "work", Submitted);
    let mut delivery = Delivery::new(period.agent.clone(), period.to);
    delivery.commit = Some(hash(tip));
    change(&mut delivery);
    period.locations.delivery = Some(Box::new(delivery));
    period
}

/// Returns a submission of other commits than the audited one, with these patch IDs and lines.
fn submission_of_patch(each: &str, range: &str, lines: &str) -> ClaimPeriod {
    submission(LATER, |work| {
        work.patch_ids = Some(PatchIds { commits: vec![each.into()], range: range.into() });
        work.lines = Some(lines.into());
    })
}

/// Audits one commit. `header` has more lines for the header of TASK-001.
fn audit(commit: CodeCommit, claims: &[ClaimPeriod], header: &str, requires_claim: bool) -> Audit {
    let headers = [
        &format!("id: TASK-001\npart_of: EPIC-001\naffected_files: [src/a.rs]\n{header}"),
        "id: TASK-002\npart_of: EPIC-001\naffected_files: [src/b.rs]",
        "id: EPIC-001\naffected_files: [src]",
        "id: ADR-001\nstatus: active",
    ];
    let summaries = headers.map(|header| {
        let text = format!("---\n{header}\n---\n");
        ArtifactSummary::new(&Artifact::parse("", text.as_bytes()).unwrap())
    });
    let catalog = Catalog::new(summaries.into(), Vec::new());
    let mut merges = HashMap::new();
    for record in catalog.all().iter().map(|summary| &summary.record) {
        if let Some(merge) = record.done.as_ref().and_then(|done| done.merged_as) {
            merges.insert(merge.to_string(), vec![record]);
        }
    }
    let records = LedgerRecords {
        catalog: &catalog,
        periods: claims,
        listings: &Listings::from_catalog(&catalog),
        forced: &HashMap::new(),
        merges: &merges,
        work_kinds: &Settings::default().work_kinds(),
    };
    let branch = AuditedBranch {
        name: None,
        default_name: Some("main".into()),
        base: hash(EARLIER).to_string(),
        commits: vec![commit],
    };
    Audit::new(&branch, &records, &LinearHistory, requires_claim)
}

/// Lists the basis of each claim on the commit. A star marks the submitted code itself.
fn bases(audit: &Audit) -> String {
    let bases = audit.commits[0].claims.iter().map(|claim| {
        format!("{:?}{}", claim.basis, if claim.submission.is_some() { "*" } else { "" })
    });
    joined(bases, ", ")
}

fn findings(audit: &Audit) -> String {
    let findings = audit.findings.iter().map(|finding| {
        let id = finding.id.as_ref().map_or("-".into(), Id::to_string);
        format!("{:?} {id}: {}", finding.kind, finding.message)
    });
    joined(findings, "; ")
}

#[test]
fn a_message_names_a_known_id_in_any_spelling() {
    let known = ["RFC-001", "TASK-007", "NOTE-002", "JIRA-7", "ISSUE-12"];
    let is_known = |id: &Id| known.contains(&id.to_string().as_str());
    for (text, expected) in [
        ("RFC-001: add a queue", "RFC-001"),
        ("RFC001", "RFC-001"),
        ("rfc_001", "RFC-001"),
        ("feature/rfc/001-queue", "RFC-001"),
        ("as rfc 1 says", "RFC-001"),
        ("Fix it (task-7).", "TASK-007"),
        ("TASK-007, RFC-1 and TASK-7", "RFC-001 TASK-007"),
        ("NOTE 2", "NOTE-002"),
        ("Note 2 things", ""),
        ("task 7 of the list", ""),
        ("Follow RFC-7231", ""),
        ("SUBTASK-007", ""),
        ("TASK-007b", ""),
        ("TASK-0071", ""),
        ("jira-7-login", "JIRA-7"),
        ("Done with JIRA-7.", "JIRA-7"),
        ("JIRA-77", ""),
        ("Fixes #12", "ISSUE-12"),
        ("Fixes #123", ""),
        ("Готово: TASK-007…", "TASK-007"),
    ] {
        assert_eq!(joined(names::mentioned_ids(text, is_known), " "), expected, "{text}");
    }
}

#[test]
#[rustfmt::skip]
fn a_commit_is_attributed_on_the_surest_basis() {
    let on_work = |ending| claim("TASK-001", "ana", "work", ending);
    let on_main = || claim("TASK-001", "ana", "main", Released);
    let by_ana = |written, branch| commit("ana", written, branch, "Do it");
    let by_ben = |written, branch| commit("ben", written, branch, "Do it");
    let naming = |branch| commit("ana", 15, branch, "TASK-001: do it");
    let range = || submission(LATER, |work| work.base = Some(hash(EARLIER)));
    for (case, commit, period, expected) in [
        ("the submitted tip", by_ben(5, "other"), submission(AUDITED, |_| {}), "Submitted*"),
        ("in the submitted range", by_ana(15, "other"), range(), "Submitted*"),
        ("someone else's, in that range", by_ben(15, "other"), range(), ""),
        ("the base of the range", by_ana(5, "main"), submission(LATER, |work| work.base = Some(hash(AUDITED))), ""),
        ("rebased", by_ben(30, "main"), submission_of_patch("its patch", "all", "its lines"), "SamePatch*"),
        ("rebased and indented", by_ben(30, "main"), submission_of_patch("its patch", "all", "other lines"), "SamePatch"),
        ("squashed", by_ben(30, "main"), submission_of_patch("one", "its patch", "its lines"), "Squashed*"),
        ("changed since", by_ana(15, "work"), submission_of_patch("one", "all", "other lines"), "Reworked"),
        ("on the claim's branch", by_ana(15, "work"), on_work(Released), "OnBranch"),
        ("committed by the holder", CodeCommit { committer: person("ana"), ..by_ben(15, "work") }, on_work(Released), "OnBranch"),
        ("co-authored", CodeCommit { authors: vec![person("ben"), person("ana")], ..by_ben(15, "work") }, on_work(Released), "OnBranch"),
        ("pushed there by another", by_ben(15, "work"), on_work(Released), ""),
        ("before the claim", by_ana(9, "work"), on_work(Released), ""),
        ("in the claim's first second", by_ana(10, "work"), on_work(Released), "OnBranch"),
        ("checked out at the release", by_ana(20, "work"), with_checkout("work", AUDITED, on_work(Released)), "OnBranch"),
        ("just after the release", by_ana(20, "work"), with_checkout("work", EARLIER, on_work(Released)), ""),
        ("on the default branch", by_ana(15, "main"), on_main(), ""),
        ("checked out later", by_ana(15, "renamed"), with_checkout("work", LATER, on_main()), "InCheckout"),
        ("named in the message", naming("main"), on_main(), "Named"),
        ("named by its branch", by_ana(15, "task-1-fix"), on_work(Released), "Named"),
        ("named, off the claim's branch", naming("other"), on_work(Released), ""),
        ("on the claim's files", changing("src/a.rs", by_ana(15, "main")), on_main(), "OnFiles"),
        ("on its files, off its branch", changing("src/a.rs", by_ana(15, "main")), on_work(Released), ""),
        ("after submitting", by_ana(25, "work"), on_work(Submitted), "FollowUp"),
        ("after the expiry", by_ana(25, "work"), on_work(Expired), "Overrun"),
        ("after the release", by_ana(25, "work"), on_work(Released), ""),
    ] {
        assert_eq!(bases(&audit(commit, &[period], "", false)), expected, "{case}");
    }
}

#[test]
fn a_recorded_merge_is_attributed_to_its_submission() {
    let onto = format!(", merged_onto: '{}'", hash(EARLIER));
    for (case, finished_with, more, expected) in [
        ("merged by `land`", LATER, &onto[..], "Landed*"),
        ("merged by hand", LATER, "", "Merged"),
        ("a merge of other code", EARLIER, &onto, ""),
    ] {
        let header = format!(
            "done: {{by: ana, at: {}, commit: '{}', merged_as: '{}'{more}}}",
            minute(30),
            hash(finished_with),
            hash(AUDITED)
        );
        let merge = commit("ben", 30, "main", "Merge");
        let audit = audit(merge, &[submission(LATER, |_| {})], &header, false);
        assert_eq!(bases(&audit), expected, "{case}");
    }
}

#[test]
#[rustfmt::skip]
fn a_commit_that_no_claim_accounts_for_is_a_finding() {
    let ana = |ending| claim("TASK-001", "ana", "work", ending);
    let ben = |id| claim(id, "ben", "side", Released);
    let takeover = ClaimPeriod { from: minute(22), to: minute(23), ..ben("TASK-001") };
    let forced = || ClaimPeriod { ended_by: "cy".parse().ok(), ..ana(ClaimEnding::Forced) };
    let reserving = |since| {
        let mut period = ben("JIRA-7");
        period.locations.reserved.push((minute(since), "README".into()));
        period
    };
    let on_work = |written| commit("ana", written, "work", "Do it");
    for (case, commit, periods, expected) in [
        ("under its claim", on_work(15), vec![ana(Released)], ""),
        ("about no work", on_work(15), vec![], ""),
        ("never claimed", commit("ana", 15, "work", "TASK-001: do it"), vec![],
            "NoClaim TASK-001: written at 2026-04-26T10:15:00Z with no claim"),
        ("claimed too late", commit("ana", 5, "work", "TASK-001: do it"), vec![ana(Released)],
            "NoClaim TASK-001: written at 2026-04-26T10:05:00Z with no claim"),
        ("cites a decision", commit("ana", 15, "work", "Follow ADR-001"), vec![], ""),
        ("cites other work", commit("ana", 15, "work", "Prepare for TASK-002"), vec![ana(Released)], ""),
        ("does other work", commit("ana", 15, "work", "TASK-002: do it"), vec![ana(Released)],
            "NoClaim TASK-002: written at 2026-04-26T10:15:00Z with no claim"),
        ("names another's work", commit("ben", 15, "main", "TASK-001: do it"), vec![ana(Released)],
            "NotTheHolder TASK-001: written by ben while ana had the claim"),
        ("on another's branch", commit("ben", 15, "work", "Do it"), vec![ana(Released)],
            "NotTheHolder TASK-001: written by ben while ana had the claim"),
        ("after the release", on_work(25), vec![ana(Released)],
            "OutlivedClaim TASK-001: written 5m after the claim of ana ended"),
        ("after the expiry", on_work(25), vec![ana(Expired)], ""),
        ("after a takeover", on_work(25), vec![ana(Expired), takeover],
            "OutlivedClaim TASK-001: written 5m after the claim of ana expired"),
        ("released by force", on_work(15), vec![forced()],
            "ForcedRelease TASK-001: cy forced the release of the claim of ana at 2026-04-26T10:20:00Z"),
        ("another's listed file", changing("src/b.rs", on_work(15)), vec![ana(Released), ben("TASK-002")],
            "FilesUnderOtherClaim TASK-002: changes src/b.rs while ben had the claim, on side"),
        ("that file, once it is free", changing("src/b.rs", on_work(25)), vec![ben("TASK-002")], ""),
        ("a container's file", changing("src/a.rs", on_work(15)), vec![ana(Released), ben("EPIC-001")], ""),
        ("another's reserved file", on_work(15), vec![ana(Released), reserving(12)],
            "FilesUnderOtherClaim JIRA-7: changes README while ben had the claim, on side"),
        ("a file reserved later", on_work(15), vec![ana(Released), reserving(18)], ""),
    ] {
        assert_eq!(findings(&audit(commit, &periods, "", false)), expected, "{case}");
    }
}

#[test]
#[rustfmt::skip]
fn finished_work_and_a_required_claim_change_the_findings() {
    let done = format!("done: {{by: ana, at: {}}}", minute(22));
    let expired = || vec![claim("TASK-001", "ana", "work", Expired)];
    let late = || commit("ana", 25, "work", "Do it");
    for (case, commit, periods, header, expected) in [
        ("continues its claim", late(), expired(), "", ""),
        ("continues finished work", late(), expired(), &done,
            "OutlivedClaim TASK-001: written 5m after the claim of ana expired"),
        ("about no work", late(), vec![], "", "NoClaim -: it is under no claim"),
        ("a listed file", changing("src/c.rs", late()), vec![], "",
            "NoClaim EPIC-001: changes src/c.rs, which EPIC-001 lists, with no claim"),
    ] {
        assert_eq!(findings(&audit(commit, &periods, header, true)), expected, "{case}");
    }
}
