//! Sets the commits of a code branch beside the claims that were held while they were written.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde::Serialize;

use super::Catalog;
use super::holding::{Ending, Holding};
use super::outline::mentions;
use super::pattern::Pattern;
use crate::model::text::sample;
use crate::model::time::span;
use crate::model::{Id, Time};

#[derive(Clone, Debug)]
pub struct CodeCommit {
    pub hash: String,
    /// The author's date, which a rebase keeps.
    pub time: Time,
    pub message: String,
    pub files: Vec<String>,
}

pub struct Branch {
    pub name: Option<String>,
    pub default_name: Option<String>,
    /// Oldest first.
    pub commits: Vec<CodeCommit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Breach {
    NoClaim,
    OutlivedClaim,
    ForcedRelease,
    FilesUnderOtherClaim,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub kind: Breach,
    pub id: Id,
    pub commit: Option<String>,
    pub message: String,
}

#[derive(Debug, Serialize)]
pub struct Subject {
    pub id: Id,
    pub title: Option<String>,
    pub commits: Vec<String>,
    /// The claims that were live while those commits were written, or that they outlived.
    pub holders: Vec<Holding>,
}

pub fn audit(
    branch: &Branch,
    holdings: &[Holding],
    catalog: &Catalog,
) -> (Vec<Subject>, Vec<Finding>) {
    let tickets: HashSet<&Id> =
        holdings.iter().map(|h| &h.id).filter(|id| matches!(id, Id::Other(_))).collect();
    let named = |text: &str| -> BTreeSet<Id> {
        let upper = text.to_uppercase();
        let outside =
            tickets.iter().filter(|id| has_word(&upper, &id.to_string())).map(|id| (*id).clone());
        mentions(text).chain(outside).collect()
    };
    let by_branch = named(branch.name.as_deref().unwrap_or_default());

    let mut patterns = HashMap::new();
    let mut findings = Vec::new();
    let mut work: BTreeMap<Id, Vec<&CodeCommit>> = BTreeMap::new();
    for commit in &branch.commits {
        let ids = &named(&commit.message) | &by_branch;
        findings.extend(trespasses(branch, commit, &ids, holdings, catalog, &mut patterns));
        for id in ids {
            work.entry(id).or_default().push(commit);
        }
    }
    let subjects = (work.into_iter())
        .map(|(id, commits)| Subject {
            title: catalog.get(&id).map(|summary| summary.record.title.clone()),
            commits: commits.iter().map(|commit| commit.hash.clone()).collect(),
            holders: examine(&id, &commits, holdings, &mut findings),
            id,
        })
        .collect();
    findings.sort_by(|a, b| (&a.id, a.kind).cmp(&(&b.id, b.kind)));
    (subjects, findings)
}

fn has_word(text: &str, word: &str) -> bool {
    text.match_indices(word).any(|(at, _)| {
        !text[..at].ends_with(char::is_alphanumeric)
            && !text[at + word.len()..].starts_with(char::is_alphanumeric)
    })
}

/// Checks one artifact's commits against its claims, and returns the claims that bear on them.
fn examine(
    id: &Id,
    commits: &[&CodeCommit],
    holdings: &[Holding],
    findings: &mut Vec<Finding>,
) -> Vec<Holding> {
    let held: Vec<&Holding> = holdings.iter().filter(|holding| holding.id == *id).collect();
    let mut relevant = BTreeSet::new();
    for commit in commits {
        let latest = held.iter().rposition(|holding| holding.from <= commit.time);
        relevant.extend(latest);
        let (kind, message) = match latest.map(|at| held[at]) {
            Some(holding) if holding.covers(commit.time) => continue,
            Some(Holding { agent, to, ending, .. }) => {
                let how = if *ending == Ending::Expired { "expired" } else { "ended" };
                (
                    Breach::OutlivedClaim,
                    format!(
                        "written {} after the claim of {agent} {how}",
                        span(commit.time.since(*to))
                    ),
                )
            }
            None => (Breach::NoClaim, format!("written at {} with no claim", commit.time)),
        };
        findings.push(Finding { kind, id: id.clone(), commit: Some(commit.hash.clone()), message });
    }
    // A claim that was forced away just before this work began is part of its story.
    let first = relevant.first().copied().unwrap_or(0);
    let forced_before = first.checked_sub(1).filter(|at| held[*at].ending == Ending::Forced);
    let involved = forced_before.unwrap_or(first)..relevant.last().map_or(0, |last| last + 1);
    for holding in held.get(involved.clone()).unwrap_or_default() {
        if let Some(by) = &holding.ended_by {
            let message = format!(
                "{by} forced the release of the claim of {} at {}",
                holding.agent, holding.to
            );
            findings.push(Finding {
                kind: Breach::ForcedRelease,
                id: id.clone(),
                commit: None,
                message,
            });
        }
    }
    involved.map(|at| held[at].clone()).collect()
}

/// Changes to files that a claim taken from another branch covered at the time.
fn trespasses(
    branch: &Branch,
    commit: &CodeCommit,
    own: &BTreeSet<Id>,
    holdings: &[Holding],
    catalog: &Catalog,
    compiled: &mut HashMap<Id, Vec<Pattern>>,
) -> Vec<Finding> {
    let changed: Vec<Pattern> = commit.files.iter().map(|file| Pattern::file(file)).collect();
    let from_elsewhere = |holding: &&Holding| {
        // People claim on the default branch and then branch off to do that very work.
        let before_branching = own.contains(&holding.id)
            && (holding.branch.is_none() || holding.branch == branch.default_name);
        holding.branch != branch.name && !before_branching
    };
    (holdings.iter().filter(|holding| holding.covers(commit.time)).filter(from_elsewhere))
        .filter_map(|holding| {
            let listed = &catalog.get(&holding.id)?.files;
            let patterns = compiled
                .entry(holding.id.clone())
                .or_insert_with(|| listed.iter().map(|text| Pattern::new(text)).collect());
            let is_covered = |file: &Pattern| patterns.iter().any(|pattern| pattern.touches(file));
            let files = commit.files.iter().zip(&changed).filter(|(_, file)| is_covered(file));
            let files: Vec<&String> = files.map(|(name, _)| name).collect();
            let place = holding.branch.as_deref().unwrap_or("a detached HEAD");
            (!files.is_empty()).then(|| Finding {
                kind: Breach::FilesUnderOtherClaim,
                id: holding.id.clone(),
                commit: Some(commit.hash.clone()),
                message: format!(
                    "changes {} while {} held it from {place}",
                    sample(&files),
                    holding.agent
                ),
            })
        })
        .collect()
}
