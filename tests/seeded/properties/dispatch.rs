use std::collections::{BTreeMap, BTreeSet};

use forgeplan::model::{Artifact, Id, Kind, Slot};
use forgeplan::plan::board::Board;
use forgeplan::plan::dispatch::dispatch;
use forgeplan::plan::overlap::Threshold;
use forgeplan::plan::work_state::StateRules;
use forgeplan::plan::{ArtifactSummary, Catalog};
use proptest::prelude::*;

/// Each pattern, with the files that it stands for.
const PATTERNS: [(&str, &[u8]); 10] = [
    ("src/a.rs", &[0]),
    ("./src/b.rs", &[1]),
    ("src/db/c.rs", &[2]),
    ("docs/d.md", &[3]),
    ("e.md", &[4]),
    ("src/*.rs", &[0, 1]),
    ("src/db/", &[2]),
    ("src", &[0, 1, 2]),
    ("**/*.md", &[3, 4]),
    ("src/{a,db/c}.rs", &[0, 2]),
];

#[derive(Clone, Debug)]
struct Work {
    patterns: BTreeSet<usize>,
    is_claimed: bool,
    waits_for: Option<u32>,
    needs_skill: bool,
}

fn works(patterns: usize) -> impl Strategy<Value = Vec<Work>> {
    let fields = (
        prop::collection::btree_set(0..patterns, 0..4),
        prop::bool::weighted(0.15),
        prop::option::weighted(0.15, 1..12_u32),
        any::<bool>(),
    );
    prop::collection::vec(
        fields.prop_map(|(patterns, is_claimed, waits_for, needs_skill)| Work {
            patterns,
            is_claimed,
            waits_for,
            needs_skill,
        }),
        0..12,
    )
}

fn check(works: &[Work], agents: usize, threshold: f64) {
    let id = |at: usize| Id::Numbered(Kind::Rfc, at as u32 + 1);
    let summary = |(at, work): (usize, &Work)| {
        let files: Vec<&str> = work.patterns.iter().map(|pattern| PATTERNS[*pattern].0).collect();
        let link = work
            .waits_for
            .map_or(String::new(), |other| format!("{{target: RFC-{other}, relation: based_on}}"));
        let domain = if work.needs_skill { "db" } else { "" };
        let text = format!(
            "---\nid: {}\naffected_files: {files:?}\nlinks: [{link}]\ndomain: {domain}\n---\n",
            id(at)
        );
        ArtifactSummary::new(&Artifact::parse("path", text.as_bytes()).unwrap())
    };
    let catalog = Catalog::new(works.iter().enumerate().map(summary).collect(), Vec::new());
    let claims: BTreeMap<Id, Slot> = (0..works.len())
        .filter(|at| works[*at].is_claimed)
        .map(|at| (id(at), Slot::Unreadable(String::new())))
        .collect();
    let limit = Threshold::try_from(threshold).unwrap();
    let skills =
        (0..agents).map(|agent| vec![["db", "web"][agent % 2].to_owned()]).collect::<Vec<_>>();
    let board = Board::new(
        &catalog,
        &claims,
        StateRules { threshold: limit, takes_epics: false, takes_adrs: false },
        |_| true,
    );
    let ready: Vec<&ArtifactSummary> = board.ready().map(|item| item.summary).collect();
    let plan = dispatch(&ready, &skills, limit);
    assert_eq!(plan, dispatch(&ready, &skills, limit));

    let mut placed: Vec<&Id> = plan.buckets.iter().flatten().chain(&plan.serial_queue).collect();
    placed.sort();
    assert_eq!(
        placed,
        ready
            .iter()
            .map(|summary| summary.id())
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect::<Vec<_>>()
    );
    let files = |at: usize| {
        works[at].patterns.iter().flat_map(|pattern| PATTERNS[*pattern].1).collect::<BTreeSet<_>>()
    };
    let overlap = |a: usize, b: usize| {
        let shared = (&files(a) & &files(b)).len();
        shared > 0 && shared as f64 / (&files(a) | &files(b)).len() as f64 >= threshold
    };
    let agent = |at: usize| plan.buckets.iter().position(|bucket| bucket.contains(&id(at)));
    for (at, work) in works.iter().enumerate() {
        if !placed.contains(&&id(at)) {
            // A glob may be taken to overlap more than it does, but a plain path may not.
            let is_exact = |work: &Work| work.patterns.iter().all(|pattern| *pattern < 5);
            let may_cover = |other: usize| {
                let is_in_doubt = !is_exact(work) || !is_exact(&works[other]);
                works[other].is_claimed && (overlap(at, other) || is_in_doubt)
            };
            let is_covered = !work.patterns.is_empty() && (0..works.len()).any(may_cover);
            assert!(work.is_claimed || work.waits_for.is_some() || is_covered, "{at} is left out");
            continue;
        }
        assert!(
            !work.is_claimed
                && work.waits_for.is_none()
                && !(work.needs_skill && agent(at).is_some_and(|agent| agent % 2 == 1))
        );
        for other in (0..works.len()).filter(|other| overlap(at, *other)) {
            assert!(
                !works[other].is_claimed && agent(at).zip(agent(other)).is_none_or(|(a, b)| a == b),
                "{at} and {other}"
            );
        }
    }
}

proptest! {
    #![proptest_config(super::config())]

    #[test]
    fn files_that_overlap_by_the_threshold_stay_together(works in works(5), agents in 1..5_usize, threshold in 0.0..=1.0) {
        check(&works, agents, threshold);
    }

    #[test]
    fn globs_and_folders_overlap_what_they_match(works in works(10), agents in 1..5_usize) {
        check(&works, agents, 0.0);
    }
}
