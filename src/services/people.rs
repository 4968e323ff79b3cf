//! Finds the people of a project, and checks the names that work and reviews are addressed to.

use crate::git::identity::CommitRole;
use crate::git::{checkout, history};
use crate::ledger::LedgerChoice;
use crate::model::text::{list, quoted};
use crate::model::{Agent, Person};
use crate::operation::prelude::*;
use crate::plan::people::{self, NameMatch};

/// How many of the ledger's latest commits are searched for names.
const MOST_COMMITS: usize = 2000;

/// The people and agents that the ledger or the code's history names, the most recent first.
pub struct KnownPeople {
    /// Those who have a git identity.
    people: Vec<Person>,
    /// Those who have acted under a name of their own, or have a key.
    others: Vec<Person>,
}

impl KnownPeople {
    /// Reads the names from this clone, without asking the remote.
    pub fn load(cx: &Context) -> Result<Self> {
        let repo = cx.repo();
        let ledger = cx.peek()?;
        let mut people = Vec::new();
        let mut others = Vec::new();
        for recorded in ledger.history().map_while(Result::ok).take(MOST_COMMITS) {
            people.push(Person {
                name: Agent::from_prose(&recorded.info.author),
                email: recorded.info.email,
            });
            others.extend(recorded.info.event.map(|event| Person::named(event.agent.name)));
        }
        let tips =
            ["HEAD", "origin/HEAD"].into_iter().filter_map(|name| history::resolve(repo, name));
        for tip in std::collections::HashSet::<_>::from_iter(tips) {
            let authors = history::recent(repo, tip)?.into_iter().map(|commit| commit.author);
            people.extend(authors.map(|author| Person {
                name: Agent::from_prose(&author.name),
                email: author.email,
            }));
        }
        people.push(CommitRole::Author.person(repo));
        others.extend(ledger.trust()?.key_owners().map(|name| Person::named(name.clone())));
        let mut seen = std::collections::HashSet::new();
        people.retain(|person| seen.insert((person.name.clone(), person.email.clone())));
        Ok(Self { people, others })
    }

    /// Returns the names of the people other than the caller, without bots.
    pub fn colleagues(&self, cx: &Context) -> Vec<Agent> {
        let me = CommitRole::Author.person(cx.repo());
        people::distinct(
            self.people
                .iter()
                .filter(|person| !person.is(&me) && !person.name.as_str().ends_with("[bot]")),
        )
    }

    fn find(&self, typed: &Agent) -> NameMatch {
        people::find(typed, &[&self.people[..], &self.others].concat())
    }
}

/// Returns the names under which these people find things in their inboxes. Warns of each name that
/// matches nobody, or several people.
pub fn resolve(cx: &Context, typed: &[Agent]) -> Result<Vec<Agent>> {
    if typed.is_empty() {
        return Ok(Vec::new());
    }
    let mut known = KnownPeople::load(cx)?;
    // A newcomer may have written to the ledger since this clone last fetched it.
    if typed.iter().any(|name| matches!(known.find(name), NameMatch::Nobody(_)))
        && cx.read_current().is_ok()
    {
        known = KnownPeople::load(cx)?;
    }
    let resolve_one = |name: &Agent| {
        let shown = quoted(name.as_str());
        cx.warn(match known.find(name) {
            NameMatch::One(found) => return found,
            NameMatch::Several(all) => {
                format!("{shown} could be any of {}; the whole name tells them apart", list(all))
            }
            NameMatch::Nobody(near) if near.is_empty() => {
                format!("nobody in the ledger or in the code's history is called {shown}")
            }
            NameMatch::Nobody(near) => format!(
                "nobody in the ledger or in the code's history is called {shown}; the nearest: {}",
                list(near)
            ),
        });
        name.clone()
    };
    Ok(typed.iter().map(resolve_one).collect())
}

/// Whether a name refers to anyone whom the ledger or the code's history knows.
pub fn is_known(cx: &Context, name: &Agent) -> Result<bool> {
    Ok(!matches!(KnownPeople::load(cx)?.find(name), NameMatch::Nobody(_)))
}

/// Returns the step after asking for a review. Nobody else sees the request until the ledger is
/// shared, so that comes first.
pub fn step_after_asking(cx: &Context) -> Hint {
    let is_undecided = matches!(LedgerChoice::load(cx.repo()), LedgerChoice::Undecided);
    match checkout::default_remote(cx.repo()).filter(|_| is_undecided) {
        Some(remote) => prose("so that they can see it: ").step("init").with("remote", remote),
        None => step("inbox"),
    }
}
