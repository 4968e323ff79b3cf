//! One row for each way in which another tool's record is read, and for what becomes of it.

use super::record::{ParsedSource, SourceFile};
use super::{adr, backlog, beads, convert, dates};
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
        ("0005-a.md", "# **5. Use `queues`**", "ADR-005", "Use queues"),
        ("0005-a.md", "# 5. Use [queues](https://a.invalid) *now*", "ADR-005", "Use queues now"),
        (
            "0005-a.md",
            "# Keep __init__, 2*3*4 and Vec<T>",
            "ADR-005",
            "Keep __init__, 2*3*4 and Vec<T>",
        ),
        ("0006-agents.md", "# Agents", "ADR-006", "Agents"),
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
        ("AGENTS.md", DECIDED, "it is a guide for people or agents"),
        ("web/CLAUDE.local.md", DECIDED, "it is a guide for people or agents"),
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
        (depends("blocked-by"), "TASK-002 draft based_on TASK-001"),
        (depends("Depends_On"), "TASK-002 draft based_on TASK-001"),
        (depends("parent-child"), "TASK-002 draft in TASK-001"),
        (depends("discovered-from"), "TASK-002 draft informs TASK-001"),
    ] {
        let first = r#"{"id":"bd-1","title":"First"}"#;
        let parsed =
            beads::read(&format!("{first}\n{{\"id\":\"bd-2\",\"title\":\"Next\",{keys}}}"));
        assert_eq!(describe(&import(&parsed, &[], &[])[1..]), expected, "{keys}");
    }
}

/// Imports three accepted decisions, of which the second has this text under its title.
fn with_second(text: &str) -> String {
    let first = format!("# Postgres only\n{DECIDED}");
    let second = format!("# Second\n{text}\n## Decision\nSo.\n\n[new]: 0003-new.md\n");
    let third = format!("# MySQL only\n{DECIDED}");
    let all = [("0001-old.md", &*first), ("0002-second.md", &second), ("0003-new.md", &third)];
    describe(&import(&adr::read(&files(&all), None), &[], &[]))
}

/// Asserts that each of the texts, as the second decision's status, has the expected result.
fn assert_statuses(expected: &str, statuses: &[&str]) {
    let results = statuses.iter().map(|text| (text, with_second(&format!("## Status\n{text}"))));
    let wrong: Vec<_> = results.filter(|(_, result)| result != expected).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

const SECOND_IS_SUPERSEDED: &str =
    "ADR-001 active; ADR-002 superseded; ADR-003 active supersedes ADR-002";
const FIRST_IS_SUPERSEDED: &str =
    "ADR-001 superseded; ADR-002 active supersedes ADR-001; ADR-003 active";

#[test]
fn a_successor_is_found_in_every_usual_spelling() {
    assert_statuses(
        SECOND_IS_SUPERSEDED,
        &[
            "Accepted, superseded by ADR-0003 (third-party login)",
            "Accepted, superseded by ADR-0003 (MySQL only)",
            "Accepted, superseded by [Partial indexes, in part](0003-new.md)",
            "Superseded by ADR-3: Part numbers",
            "Superseded by ADR-3 (Postgres replaces MySQL 1)",
            "Superseded by\n[3. New](0003-new.md)",
            "Superseded by:\n\n* [3. New](0003-new.md)",
            "Superseded\n\nby ADR 3",
            "Superseded\n\nSee [Rejected ideas](0003-new.md)",
            "Superseded [3. New](0003-new.md)",
            "Superseded: ADR-0003",
            "Accepted\n\nThis decision has been superseded by ADR-3.",
            "**Superseded** → `0003-new.md`",
            "Superseded (see ADR #3)",
            "Superseded in favour of ADR-3",
            "Superseded on 2021-06-01 by 3",
            "Superseded (1 June 2021) by ADR-3",
            "Superseded by the design in [this record](/docs/adr/0003-new.html)",
            "Superseded by [the new one][new]",
            "Superseded by [[0003-new]]",
            "[Superseded by ADR-3](0003-new.md)",
            "Superseded by [3](0003-new.md). See also [1](0001-old.md).",
            "~~Accepted~~ Replaced by ADR-3",
            "Accepted\n\n## Superseded by\n\nADR-3",
        ],
    );
    for top in [
        "| Status | Superseded by |\n|---|---|\n| Superseded | ADR-3 |",
        "| Status | Accepted |\n|---|---|\n| Supersedes | N/A |\n| Superseded by: | ADR-3 |",
        "* Status: superseded by\n  [3](0003-new.md)",
    ] {
        assert_eq!(with_second(&format!("\n{top}\n")), SECOND_IS_SUPERSEDED, "{top}");
    }
}

#[test]
fn the_words_of_a_title_do_not_limit_a_supersession() {
    assert_statuses(
        FIRST_IS_SUPERSEDED,
        &[
            "Accepted\n\nSupersedes ADR-0001 (REST API)",
            "Accepted\n\nSupersedes ADR-0001 (the REST API)",
            "Accepted\n\nSupersedes ADR-0001 (Postgres only)",
            "Accepted\n\nSupersedes ADR-0001: Use only read-only replicas",
            "Accepted\n\nSupersedes ADR-0001 (Section headers in OAuth 3)",
            "Accepted\n\nSupersedes Postgres only (ADR-1)",
            "Accepted\n\nSupersedes the REST API decision (ADR-1)",
            "Accepted by the department; supersedes ADR-1",
            "Accepted\n\nSupersedes:\n- [Rejected ideas](0001-old.md)",
            "Accepted\n\nSupersedes [1](0001-old.md), as discussed in [3](0003-new.md)",
        ],
    );
    assert_statuses(
        "ADR-001 superseded; ADR-002 superseded supersedes ADR-001; ADR-003 active supersedes ADR-002",
        &["Accepted\n\nSupersedes ADR-1, superseded by ADR-3"],
    );
    assert_statuses(
        "ADR-001 superseded; ADR-002 active supersedes ADR-001 supersedes ADR-003; ADR-003 superseded",
        &[
            "Accepted\nSupersedes 1 and 3",
            "Accepted\nSupersedes ADR-1 (REST), ADR-3 (SOAP)",
            "Accepted\nSupersedes:\n- ADR-1: REST\n- ADR-3: SOAP",
        ],
    );
}

#[test]
fn a_partial_or_denied_supersession_retires_nothing() {
    assert_statuses(
        "ADR-001 active; ADR-002 active informs ADR-001; ADR-003 active",
        &[
            "Accepted\n\nPartially supersedes ADR-1",
            "Accepted\n\nSupersedes ADR-1 in part",
            "Accepted\n\nSupersedes parts of ADR-1",
            "Accepted\n\nSupersedes ADR-1 (retry rule only)",
            "Accepted\n\nSupersedes ADR-1 (section 2)",
            "Accepted\n\nSupersedes section 2 of ADR-1",
            "Accepted\n\nSupersedes ADR-1, except for its retries",
            "Accepted\n\nSupersedes [1](0001-old.md) on retries; the rest stands",
            "Accepted\n\nThe IP ranges have been superseded by ADR-1.",
            "Accepted\n\nSuperseded ADR-1",
            "Partly superseded by ADR-1",
            "Superseded in part by ADR-1",
            "Accepted, superseded by ADR-1 (partially)",
        ],
    );
    assert_statuses(
        "ADR-001 active; ADR-002 active; ADR-003 active",
        &[
            "Accepted, not superseded by ADR-3",
            "Accepted, may be superseded by ADR-3",
            "Accepted\n\nSupersedes: none\nSuperseded by: N/A",
            "Accepted\n\n~~Supersedes ADR-1~~",
            "Accepted\n\nSupersedes https://a.invalid/pull/1",
            "Accepted\n\n## Related\n\n- ADR-1 (superseded by ADR-3)",
        ],
    );
}

#[test]
fn a_date_is_read_if_it_can_mean_only_one_day() {
    let day = |text| dates::time_in(text).map(|time| time.day().to_string());
    for text in [
        "2023-09-22",
        "20230922",
        "22-September-2023",
        "Sept. 22nd, 2023",
        "Friday, the 22nd of September 2023",
        "Fri Sep 22 10:00:00 2023",
        "2023 Sep 22",
        "22-09-2023",
        "9.22.2023",
        "22/Sep/2023 (revised later)",
        "2023年9月22日",
    ] {
        assert_eq!(day(text).as_deref(), Some("2023-09-22"), "{text}");
    }
    for text in ["03/04/2021", "03-04-2021", "January, 2026", "22/09/23", "31 June 2023", "soon"] {
        assert_eq!(day(text), None, "{text}");
    }
}

#[test]
fn a_decision_s_dates_and_people_are_read_under_their_usual_names() {
    for (top, expected) in [
        ("Status: Accepted\nDate started: 4 May 2021", "2021-05-04 2021-05-04"),
        (
            "Status: Accepted\nCreated: 2021-05-04\nDate decided: 2021-06-01",
            "2021-05-04 2021-06-01",
        ),
        ("Status: Accepted on May 4th, 2021", "2021-05-04 2021-05-04"),
        ("## Status\n\n2020-01-01 Proposed\n\n2020-02-01 Accepted", "2020-01-01 2020-02-01"),
        ("Authors: [Ann](@ann), [Ben](https://a.invalid)", "Ann, Ben"),
        ("**Author(s):** **Ann** and Ben", "Ann and Ben"),
        ("Deciders: **Ann**, [Ben](mailto:ben@a.invalid)", "Ann Ben"),
    ] {
        let text = format!("# Title\n\n{top}\n\n## Decision\nSo.");
        let artifacts = import(&adr::read(&files(&[("0001-a.md", &text)]), None), &[], &[]);
        let record = artifacts[0].record().clone();
        let days =
            record.created_at.iter().chain(&record.decided_at).map(|at| at.day().to_string());
        assert_eq!(
            joined(days.chain(record.author).chain(record.deciders), " "),
            expected,
            "{top}"
        );
    }
}

#[test]
fn among_numbered_records_another_file_needs_a_clear_status_or_a_decision() {
    for (text, is_record) in [
        ("Status: A=Accepted P=Proposed", false),
        ("# How we work\n## Decision process\nTalk.", false),
        ("# Queues\nStatus: Proposed", true),
        ("# Queues\n## Decision\nSo.", true),
    ] {
        let all = [("0001-a.md", DECIDED), ("0002-b.md", DECIDED), ("other.md", text)];
        assert_eq!(adr::read(&files(&all), None).left_out.is_empty(), is_record, "{text}");
    }
}

#[test]
fn a_link_to_another_record_leads_to_its_artifact() {
    for (link, leads_there) in [
        ("0001-old.md", true),
        ("./0001-old.html", true),
        ("../0001-old/", true),
        ("../adr/0001-old.md", true),
        ("/docs/adr/0001-old.md", true),
        ("docs/adr/0001-old.md", true),
        ("/adr/0001-old.html", true),
        ("/web/adr/0001-old.md", false),
        ("https://a.invalid/docs/adr/0001-old.md", false),
    ] {
        let first = format!("# Old\n{DECIDED}");
        let second = format!("# New\n{DECIDED}[it]({link})");
        let mut parsed =
            adr::read(&files(&[("0001-old.md", &first), ("0002-b.md", &second)]), None);
        parsed.folder = "docs/adr".into();
        let expected = if leads_there { "../adrs/adr-001-old.md" } else { link };
        let artifacts = import(&parsed, &[], &[]);
        assert_eq!(artifacts[1].body().lines().last(), Some(&*format!("[it]({expected})")));
    }
}

#[test]
fn a_beads_decision_is_in_force_until_it_is_closed() {
    let closed = |reason| format!(r#""status":"closed","close_reason":"{reason}""#);
    let waits = r#""dependencies":[{"depends_on_id":"bd-1"}]"#;
    let is_decision = r#""issue_type":"decision""#;
    for (first, second, expected, guesses) in [
        (r#""status":"open""#.to_owned(), is_decision, "ADR-001 active; ADR-002 active", 0),
        (
            closed("Superseded by bd-2."),
            is_decision,
            "ADR-001 superseded; ADR-002 active supersedes ADR-001",
            0,
        ),
        (r#""status":"Open.""#.into(), is_decision, "ADR-001 active; ADR-002 active", 0),
        (closed("Reversed"), is_decision, "ADR-001 deprecated; ADR-002 active", 1),
        (closed("Decided: files"), is_decision, "ADR-001 active; ADR-002 active", 1),
        (r#""status":"open""#.into(), waits, "ADR-001 draft; TASK-002 draft based_on ADR-001", 1),
    ] {
        let parsed = beads::read(&format!(
            "{{\"id\":\"bd-1\",{is_decision},{first}}}\n{{\"id\":\"bd-2\",{second}}}"
        ));
        assert_eq!(describe(&import(&parsed, &[], &[])), expected, "{first}");
        assert_eq!(parsed.guessed.len(), guesses, "{first}");
    }
}
