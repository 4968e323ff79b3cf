//! One row for each way in which another tool's record is read, and for what becomes of it.

use super::record::{ParsedSource, SourceFile};
use super::{adr, backlog, beads, convert};
use crate::model::text::joined;
use crate::model::{Artifact, Id, Meta, Time};

const DECIDED: &str = "## Status\nAccepted\n## Decision\nWe do it.\n";

fn files(files: &[(&str, &str)]) -> Vec<SourceFile> {
    let file = |(path, text): &(&str, &str)| SourceFile {
        path: path.to_string(),
        bytes: Ok(text.as_bytes().to_vec()),
    };
    files.iter().map(file).collect()
}

/// Imports a source into a ledger in which the IDs `taken` are in use.
fn import(parsed: &ParsedSource, taken: &[&str], imported_before: &[Artifact]) -> Vec<Artifact> {
    let is_taken = |id: &Id| taken.contains(&id.to_string().as_str());
    let mut meta = Meta::default();
    let converted = convert(parsed, imported_before, is_taken, &mut meta, Time::from_unix(0));
    converted.unwrap().added.into_iter().map(|(artifact, _)| artifact).collect()
}

/// Describes each artifact by its ID, its status or state, its container and its links.
fn describe(artifacts: &[Artifact]) -> String {
    let one = |artifact: &Artifact| {
        let record = artifact.record();
        let mut words = vec![record.id.to_string(), record.status_name()];
        words.extend(record.done.as_ref().map(|_| "done".to_owned()));
        words.extend(record.work().hold.as_ref().map(|_| "held".to_owned()));
        words.extend(artifact.header_text("part_of").map(|container| format!("in {container}")));
        words.extend(record.links.iter().map(|link| format!("{} {}", link.relation, link.target)));
        words.join(" ")
    };
    joined(artifacts.iter().map(one), "; ")
}

#[test]
fn a_decision_gets_its_number_and_title_from_its_file() {
    for (name, heading, id, title) in [
        ("0007-queues.md", "# 7. Use queues", "ADR-007", "Use queues"),
        ("ADR-12-queues.md", "# ADR-12: Use queues", "ADR-012", "Use queues"),
        ("ENG-ADR-0003-queues.md", "# [ADR-3] Use queues", "ADR-003", "Use queues"),
        ("0002-year.md", "# 2024 in review", "ADR-002", "2024 in review"),
        ("0004-use-queues.md", "", "ADR-004", "use queues"),
        ("20240301-queues.md", "# Use queues", "ADR-001", "Use queues"),
        ("2024-03-01-queues.md", "# Use queues", "ADR-001", "Use queues"),
    ] {
        let parsed = adr::read(&files(&[(name, &format!("{heading}\n\n{DECIDED}"))]), None);
        let artifacts = import(&parsed, &[], &[]);
        let record = artifacts[0].record();
        assert_eq!((record.id.to_string().as_str(), record.title.as_str()), (id, title), "{name}");
    }
}

#[test]
fn a_file_that_is_no_decision_is_left_out_with_the_reason() {
    for (name, text, reason) in [
        ("README.md", DECIDED, "it is an index"),
        ("0000-template.md", DECIDED, "it is a template"),
        ("templates/short.md", DECIDED, "it is a template"),
        ("0001-queues.rst", DECIDED, "it is not Markdown"),
        ("notes.md", "# Notes\nSome thoughts.", "it has no status and no decision"),
    ] {
        let parsed = adr::read(&files(&[(name, text)]), None);
        assert!(parsed.is_empty(), "{name}");
        assert_eq!(parsed.left_out[0].reason, reason, "{name}");
    }
}

#[test]
fn a_reference_between_decisions_becomes_a_link() {
    for (status_of_second, expected) in [
        ("Accepted", "ADR-001 active; ADR-002 active"),
        (
            "Accepted\n\nSupersedes [1. Old](0001-old.md)",
            "ADR-001 superseded; ADR-002 active supersedes ADR-001",
        ),
        ("Accepted\n\nReplaces ADR-1", "ADR-001 superseded; ADR-002 active supersedes ADR-001"),
        ("Proposed\n\nSupersedes ADR-1", "ADR-001 active; ADR-002 draft supersedes ADR-001"),
        (
            "Accepted\n\nSupersedes the retry rule of [1](0001-old.md)",
            "ADR-001 active; ADR-002 active informs ADR-001",
        ),
        ("Accepted\n\nAmends ADR-1", "ADR-001 active; ADR-002 active refines ADR-001"),
        ("Accepted\n\nAmends ADR-9", "ADR-001 active; ADR-002 active"),
    ] {
        let second = format!("# New\n## Status\n{status_of_second}\n## Decision\nSo.\n");
        let first = format!("# Old\n{DECIDED}");
        let parsed = adr::read(&files(&[("0001-old.md", &first), ("0002-new.md", &second)]), None);
        assert_eq!(describe(&import(&parsed, &[], &[])), expected, "{status_of_second}");
    }
}

#[test]
fn a_record_keeps_its_number_unless_that_is_taken() {
    let text = format!("# A title\n{DECIDED}");
    let parsed = adr::read(&files(&[("0001-a.md", &text), ("0002-b.md", &text)]), None);
    for (taken, expected) in [
        (&[][..], "ADR-001 active; ADR-002 active"),
        (&["ADR-001"], "ADR-003 active; ADR-002 active"),
        (&["ADR-001", "ADR-002", "ADR-003"], "ADR-004 active; ADR-005 active"),
    ] {
        assert_eq!(describe(&import(&parsed, taken, &[])), expected, "{taken:?}");
    }
}

#[test]
fn a_second_import_adds_only_what_is_new() {
    let queues = format!("# Queues\n{DECIDED}");
    let caches = format!("# Caches\n{DECIDED}");
    let read = |name, text| adr::read(&files(&[(name, text)]), Some("docs/adr"));
    let first = import(&read("0001-queues.md", &queues), &[], &[]);
    for (name, text, added) in [
        ("0001-queues.md", &queues, ""),
        ("0001-queues.md", &caches, ""),
        ("0001-message-queues.md", &queues, ""),
        ("0001-caches.md", &caches, "ADR-002 active"),
    ] {
        assert_eq!(describe(&import(&read(name, text), &["ADR-001"], &first)), added, "{name}");
    }
}

#[test]
fn a_backlog_task_s_folder_and_column_give_its_state() {
    let config = "statuses: [Inbox, Doing, Released]";
    for (folder, status, expected) in [
        ("tasks", "To Do", "TASK-007 draft"),
        ("tasks", "Inbox", "TASK-007 draft"),
        ("tasks", "Released", "TASK-007 draft done"),
        ("tasks", "Won't do", "TASK-007 deprecated"),
        ("tasks", "Blocked", "TASK-007 draft held"),
        ("tasks", "Banana", "TASK-007 draft held"),
        ("completed", "To Do", "TASK-007 draft done"),
        ("archive/tasks", "To Do", "TASK-007 deprecated"),
        ("drafts", "To Do", "TASK-001 draft held"),
    ] {
        let path = format!("{folder}/task-7 - Pay.md");
        let text = format!("---\nid: task-7\ntitle: Pay\nstatus: {status}\n---\nText.");
        let parsed = backlog::read(&files(&[(&path, &text)]), config);
        assert_eq!(describe(&import(&parsed, &[], &[])), expected, "{folder}, {status}");
    }
}

#[test]
fn a_beads_issue_s_keys_give_its_kind_state_and_links() {
    let depends = |kind| format!(r#""dependencies":[{{"depends_on_id":"bd-1","type":"{kind}"}}]"#);
    for (keys, expected) in [
        (r#""status":"open""#.to_owned(), "TASK-002 draft"),
        (r#""status":"closed""#.into(), "TASK-002 draft done"),
        (r#""status":"deferred""#.into(), "TASK-002 draft held"),
        (r#""status":"tombstone""#.into(), ""),
        (r#""ephemeral":true"#.into(), ""),
        (r#""issue_type":"epic""#.into(), "EPIC-002 draft"),
        (r#""issue_type":"gate""#.into(), "TASK-002 draft held"),
        (r#""pinned":true"#.into(), "NOTE-002 active"),
        (depends("blocks"), "TASK-002 draft based_on TASK-001"),
        (depends("parent-child"), "TASK-002 draft in TASK-001"),
        (depends("discovered-from"), "TASK-002 draft informs TASK-001"),
    ] {
        let first = r#"{"id":"bd-1","title":"First"}"#;
        let parsed =
            beads::read(&format!("{first}\n{{\"id\":\"bd-2\",\"title\":\"Next\",{keys}}}"));
        assert_eq!(describe(&import(&parsed, &[], &[])[1..]), expected, "{keys}");
    }
}
