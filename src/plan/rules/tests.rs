//! One row for each rule: a commit on a small ledger, and the fault that it should have.

use std::collections::BTreeMap;

use super::*;
use crate::model::{Artifact, Event, Id, Meta, Result, Time};

const NOW: &str = "2026-04-26T10:00:00Z";
const META: &str = ".forgeplan/ledger.yaml";
const NOTE_1: &str = ".forgeplan/notes/note-001-a.md";
const NOTE_2: &str = ".forgeplan/notes/note-002-b.md";
const NOTE_3: &str = ".forgeplan/notes/note-003-c.md";
const ADR_1: &str = ".forgeplan/adrs/adr-001-a.md";
const HELD: &str = ".forgeplan/claims/NOTE-001.yaml";
const FREE: &str = ".forgeplan/claims/X.yaml";

/// Nine commits long. `ana` holds NOTE-001, and NOTE-002 was deleted.
struct Ledger {
    meta: Meta,
    files: BTreeMap<&'static str, String>,
}

impl Ledger {
    fn new() -> Self {
        let files = BTreeMap::from([
            (META, counters(2)),
            (NOTE_1, artifact("NOTE-001", "")),
            (ADR_1, artifact("ADR-001", "")),
            (HELD, claim("NOTE-001", "ana", 5, "10:30")),
        ]);
        Self { meta: Meta::parse(files[META].as_bytes()).unwrap(), files }
    }

    fn upgraded(extra: &str) -> Self {
        let mut ledger = Self::new();
        ledger.files.insert(META, format_2(extra));
        ledger.meta = Meta::parse(ledger.files[META].as_bytes()).unwrap();
        ledger
    }

    /// `trailers` are separated by commas. An empty text deletes its file.
    fn faults(&self, trailers: &str, files: &[(&str, String)]) -> String {
        let mut message = String::from("subject\n\n");
        for trailer in trailers.split(", ").chain(["Agent: ana", "Sequence: 10", "Operation: o"]) {
            message += &format!("Forgeplan-{trailer}\n");
        }
        let mut changes = Vec::new();
        for (path, text) in files {
            let before = self.files.get(path).map(|text| text.clone().into_bytes());
            let after = (!text.is_empty()).then(|| text.clone().into_bytes());
            changes.push(FileChange { path: path.to_string(), before, after });
        }
        let event = Event::parse(&message).unwrap();
        let commit = ProposedCommit {
            event: &event,
            time: NOW.parse().unwrap(),
            changes: &changes,
            parent: self,
        };
        faults(&commit).join("; ")
    }
}

impl LedgerView for Ledger {
    fn claims(&self, _: Time) -> Result<std::collections::BTreeMap<Id, crate::model::Slot>> {
        Ok(Default::default())
    }

    fn bytes(&self, path: &str) -> Result<Option<Vec<u8>>> {
        Ok(self
            .files
            .iter()
            .find(|(known, _)| **known == path)
            .map(|(_, text)| text.clone().into_bytes()))
    }

    fn sequence(&self) -> Result<u64> {
        Ok(9)
    }

    fn meta(&self) -> &Meta {
        &self.meta
    }

    fn find(&self, id: &Id) -> Result<Option<Artifact>> {
        let parsed = self.files.iter().map(|(path, text)| Artifact::parse(path, text.as_bytes()));
        Ok(parsed.flatten().find(|artifact| artifact.id() == id))
    }

    fn find_deleted(&self, id: &Id) -> Result<Option<Artifact>> {
        let deleted = Artifact::parse(NOTE_2, artifact("NOTE-002", "").as_bytes())?;
        Ok((deleted.id() == id).then_some(deleted))
    }
}

fn counters(notes: u32) -> String {
    format!("format: 1\ncounters:\n  adr: 1\n  note: {notes}\n")
}

fn format_2(extra: &str) -> String {
    counters(2).replace("format: 1", "format: 2") + extra
}

fn artifact(id: &str, header: &str) -> String {
    format!("---\nid: {id}\n{header}\n---\nText.\n")
}

fn claim(id: &str, agent: &str, token: u64, until: &str) -> String {
    format!(
        "id: {id}\nagent_id: {agent}\nclaimed_at: {NOW}\nexpires_at: 2026-04-26T{until}:00Z\ntoken: \
         {token}\n"
    )
}

/// The trailers, the files, and a part of the fault. No fault means that the commit is legal.
type Case<'a> = (&'a str, Vec<(&'a str, String)>, &'a str);

fn check(ledger: &Ledger, cases: &[Case]) {
    for (trailers, files, expected) in cases {
        let faults = ledger.faults(trailers, files);
        let is_as_expected =
            if expected.is_empty() { faults.is_empty() } else { faults.contains(expected) };
        assert!(is_as_expected, "{trailers}: expected {expected:?}, and got {faults:?}");
    }
}

#[test]
#[rustfmt::skip]
fn claims() {
    let gone = String::new;
    check(&Ledger::new(), &[
        ("Action: claim, Id: X", vec![(FREE, claim("X", "ana", 10, "10:30"))], ""),
        ("Action: claim, Id: X", vec![(FREE, claim("X", "ana", 3, "10:30"))], "its token or its times"),
        ("Action: claim, Id: X", vec![(FREE, claim("X", "bob", 10, "10:30"))], "the holder is bob"),
        ("Action: claim, Id: X", vec![(FREE, "{".into())], "an unreadable claim"),
        ("Action: claim", vec![(FREE, claim("X", "ana", 10, "10:30"))], "trailers do not name"),
        ("Action: tag, Id: X", vec![(FREE, claim("X", "ana", 10, "10:30"))], "its action is `tag`"),
        ("Action: renew, Id: NOTE-001", vec![(HELD, claim("NOTE-001", "ana", 5, "11:00"))], ""),
        ("Action: claim, Id: NOTE-001, Agent: bob", vec![(HELD, claim("NOTE-001", "bob", 10, "10:30"))], "takes a live claim"),
        ("Action: release, Id: NOTE-001", vec![(HELD, gone())], ""),
        ("Action: release, Id: NOTE-001, Agent: bob", vec![(HELD, gone())], "no recorded force"),
        ("Action: release, Id: NOTE-001, Agent: bob, Forced: true", vec![(HELD, gone())], ""),
        ("Action: finish, Id: NOTE-001, Agent: bob, Forced: true", vec![(HELD, gone())], "no recorded force"),
        ("Action: release, Swept: NOTE-001", vec![(HELD, gone())], "trailers do not name"),
    ]);
}

#[test]
#[rustfmt::skip]
fn numbers() {
    let note = |id: &str| artifact(id, "");
    check(&Ledger::new(), &[
        ("Action: new, Id: NOTE-003", vec![(META, counters(3)), (NOTE_3, note("NOTE-003"))], ""),
        ("Action: new, Id: NOTE-003", vec![(NOTE_3, note("NOTE-003"))], "without raising the counter"),
        ("Action: new, Id: NOTE-002", vec![(NOTE_2, note("NOTE-002"))], "reuses the ID"),
        ("Action: import, Id: NOTE-002", vec![(NOTE_2, note("NOTE-002"))], "which was deleted"),
        ("Action: restore, Id: NOTE-002", vec![(NOTE_2, note("NOTE-002"))], ""),
        ("Action: restore, Id: NOTE-002", vec![(NOTE_2, note("NOTE-002") + "More.")], "not what was deleted"),
        ("Action: new, Id: NOTE-003", vec![(META, counters(3)), (NOTE_2, note("NOTE-003"))], "does not match its path"),
        ("Action: recover", vec![(META, counters(1))], "lowers a counter"),
        ("Action: recover", vec![(META, String::new())], "deletes ledger.yaml"),
        ("Action: recover, Sequence: 50", vec![], ""),
        ("Action: init, Sequence: 50", vec![], "sequence number is 50, not 10"),
        ("Action: init, Id: X", vec![], "which it does not change"),
        ("Action: update", vec![("README.md", "x".into())], "does not write this path"),
    ]);
}

#[test]
#[rustfmt::skip]
fn the_lifecycle() {
    let note = |header| artifact("NOTE-001", header);
    let adr = |header| artifact("ADR-001", header);
    let done = "done: {by: ana, at: 2026-04-26T10:00:00Z}";
    check(&Ledger::new(), &[
        ("Action: update, Id: NOTE-001", vec![(NOTE_1, note("title: New"))], ""),
        ("Action: claim, Id: NOTE-001", vec![(NOTE_1, note("title: New"))], "its action is `claim`"),
        ("Action: update, Id: NOTE-001", vec![(NOTE_1, note("kind: adr"))], "changes the ID or kind"),
        ("Action: update, Id: NOTE-001", vec![(NOTE_1, String::new())], "without saying so"),
        ("Action: delete, Id: NOTE-001", vec![(NOTE_1, String::new())], ""),
        ("Action: activate, Id: NOTE-001", vec![(NOTE_1, note("status: active"))], ""),
        ("Action: tag, Id: NOTE-001", vec![(NOTE_1, note("status: active"))], "its action is `tag`"),
        ("Action: update, Id: NOTE-001", vec![(NOTE_1, note("status: stale"))], "cannot become stale"),
        ("Action: activate, Id: ADR-001", vec![(ADR_1, adr("status: active"))], "skips the gate"),
        ("Action: activate, Id: ADR-001, Forced: true", vec![(ADR_1, adr("status: active"))], ""),
        ("Action: finish, Id: NOTE-001", vec![(HELD, String::new()), (NOTE_1, note(done))], ""),
        ("Action: finish, Id: ADR-001", vec![(ADR_1, adr(done))], "without a claim on it"),
        ("Action: update, Id: NOTE-001", vec![(NOTE_1, note(done))], "its action is `update`"),
        ("Action: new, Id: NOTE-003", vec![(META, counters(3)), (NOTE_3, artifact("NOTE-003", "status: active"))], "does not start as a draft"),
    ]);
}

#[test]
#[rustfmt::skip]
fn format_1_takes_nothing_newer() {
    check(&Ledger::new(), &[
        ("Action: upgrade", vec![(META, format_2(""))], ""),
        ("Action: init", vec![(META, format_2(""))], "raises the format"),
        ("Action: config", vec![(META, counters(2) + "settings: {offers: false}")], "format 1 has no action"),
        ("Action: vote, Id: NOTE-001", vec![(NOTE_1, artifact("NOTE-001", "votes: 1"))], "format 1 has no action"),
        ("Action: update, Id: NOTE-001", vec![(NOTE_1, artifact("NOTE-001", "depth: abyssal"))], "unknown depth"),
    ]);
}

#[test]
#[rustfmt::skip]
fn format_2_takes_what_is_newer_within_the_rules() {
    let note = |header| artifact("NOTE-001", header);
    let votes = ".forgeplan/votes/NOTE-001.yaml";
    let known = "  goal: 4\nfeatures: {write: [votes]}\n";
    check(&Ledger::upgraded(known), &[
        ("Action: vote, Id: NOTE-001", vec![(votes, "1".into()), (NOTE_1, note("votes: 1"))], ""),
        ("Action: vote, Id: NOTE-001", vec![(HELD, String::new())], "its action is `vote`"),
        ("Action: vote, Id: NOTE-001", vec![(NOTE_1, note("status: active"))], "its action is `vote`"),
        ("Action: vote", vec![("README.md", "x".into())], "does not write this path"),
        ("Action: vote", vec![(".forgeplan/../x", "x".into())], "does not write this path"),
        ("Action: tag", vec![(votes, "1".into())], "does not write this path"),
        ("Action: update, Id: NOTE-001", vec![(NOTE_1, note("depth: abyssal"))], ""),
        ("Action: update, Id: NOTE-001", vec![(NOTE_1, note("status: paused"))], "no feature that says"),
        ("Action: claim, Id: X", vec![(FREE, claim("X", "ana", 10, "10:30") + "budget: 5")], ""),
        ("Action: new, Id: GOAL-005", vec![(".forgeplan/goals/goal-005-a.md", artifact("GOAL-005", "kind: goal"))], ""),
        ("Action: config", vec![(META, format_2(known) + "settings: {offers: false}")], ""),
        ("Action: init", vec![(META, format_2(known) + "settings: {offers: false}")], "changes offers"),
        ("Action: config", vec![(META, format_2(&known.replace('4', "3")))], "lowers a counter"),
        ("Action: config", vec![(META, format_2("  goal: 4\n"))], "drops a feature"),
        ("Action: recover", vec![(META, counters(2) + known)], "lowers the format"),
    ]);
}
