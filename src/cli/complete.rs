//! Completes command lines for shells. A short script passes in the line, and the candidates come
//! from the mirror, without the network.

use std::any::TypeId;
use std::collections::BTreeSet;
use std::ffi::OsStr;

use clap::{Arg, Command, ValueHint};
use clap_complete::Shell;
use clap_complete::engine::{self, ArgValueCompleter, CompletionCandidate};

use super::entry::Registry;
use super::new::FirstWord;
use crate::ledger::Snapshot;
use crate::model::settings::Setting;
use crate::model::text::{one_line, shorten};
use crate::model::work::State;
use crate::model::{Agent, Depth, Id, Kind, NamedStatus, Relation, Result, Status, Tag};
use crate::operation::context::Invocation;
use crate::operation::definition::IdCandidates;
use crate::ops::everyday::list::Order;
use crate::plan::rules::LedgerView;
use crate::services::filter::{AnyStatus, KindName};
use crate::services::grant_claim::SpelledId;

/// How far back in the history agents' names are looked for.
const RECENT_COMMITS: usize = 500;

/// Returns the completion script for a shell.
pub fn script(registry: Registry, shell: Shell) -> String {
    match shell {
        Shell::Bash => include_str!("../../templates/completion/forgeplan.bash").into(),
        Shell::Zsh => include_str!("../../templates/completion/forgeplan.zsh").into(),
        Shell::Fish => include_str!("../../templates/completion/forgeplan.fish").into(),
        // These get only the commands and flags.
        other => {
            let mut script = Vec::new();
            clap_complete::generate(other, &mut registry.parser(), "forgeplan", &mut script);
            String::from_utf8_lossy(&script).into_owned()
        }
    }
}

/// Returns the completions for the last word of `line`, one to a line: the word, a tab, and its
/// description. If there are none, the shell offers files.
pub fn candidates(registry: Registry, invocation: &Invocation, line: &str) -> String {
    let words = words_of(line);
    let mut invocation = invocation.clone();
    let mut cli = registry.parser();
    if let Some(pair) = words.windows(2).rev().skip(1).find(|pair| pair[0] == "-C") {
        invocation.dir = Some(pair[1].clone().into());
    }
    cli.build();
    let last = words.len().saturating_sub(1);
    let wants_flag = words.last().is_some_and(|word| word.starts_with('-'));
    let words = words.into_iter().map(Into::into).collect();
    let found =
        engine::complete(&mut with_value_completers(registry, cli, &invocation), words, last, None);
    let mut lines = String::new();
    for candidate in found.unwrap_or_default().iter().filter(|candidate| !candidate.is_hide_set()) {
        let word = one_line(&candidate.get_value().to_string_lossy());
        let about = candidate.get_help().map(ToString::to_string).unwrap_or_default();
        if wants_flag || !word.starts_with('-') {
            lines += &format!("{word}\t{}\n", shorten(&one_line(&about), 64));
        }
    }
    lines
}

/// Splits the line into words as a shell would. The last word is the one being typed, which may be
/// empty or have an open quote.
fn words_of(line: &str) -> Vec<String> {
    // The `_` makes an empty last word count, and is removed again below.
    let split = |closing| shell_words::split(&format!("{line}_{closing}")).ok();
    let mut words = ["", "\"", "'"].into_iter().find_map(split).unwrap_or_default();
    words.last_mut().map(String::pop);
    words
}

/// Adds completers for values, such as IDs and tags, to the arguments of the command and its
/// subcommands.
fn with_value_completers(registry: Registry, command: Command, invocation: &Invocation) -> Command {
    let ids = registry.find(command.get_name()).map(|entry| entry.about.ids);
    let offer = |arg: Arg| match ValueKind::for_argument(ids, &arg) {
        Some(values) => {
            let invocation = invocation.clone();
            arg.add(ArgValueCompleter::new(move |typed: &OsStr| {
                starting_with(
                    &typed.to_string_lossy(),
                    values,
                    values.all(&invocation).unwrap_or_default(),
                )
            }))
        }
        None if arg.get_action().takes_values() => arg.value_hint(ValueHint::Other),
        None => arg,
    };
    command
        .mut_args(offer)
        .mut_subcommands(|command| with_value_completers(registry, command, invocation))
}

/// A word to offer, and its description.
type Offered = (String, String);

/// Returns the candidates that start with the typed text. IDs match in either case, and are
/// completed in the case that was typed.
fn starting_with(typed: &str, values: ValueKind, all: Vec<Offered>) -> Vec<CompletionCandidate> {
    // A shell drops what differs in case from the typed text, and an ID may be in either case.
    let is_id = matches!(values, ValueKind::Artifacts | ValueKind::Claimed | ValueKind::Deleted);
    let is_lower = is_id && typed.contains(char::is_lowercase);
    let offer = |(word, about): Offered| {
        let (start, rest) = word.split_at_checked(typed.len())?;
        let matches = start == typed || (is_id && start.eq_ignore_ascii_case(typed));
        let rest = if is_lower { rest.to_lowercase() } else { rest.to_owned() };
        matches.then(|| CompletionCandidate::new(format!("{typed}{rest}")).help(Some(about.into())))
    };
    all.into_iter().filter_map(offer).collect()
}

/// The kind of values that an argument can be completed with.
#[derive(Clone, Copy)]
enum ValueKind {
    Artifacts,
    Claimed,
    Deleted,
    Tags,
    Agents,
    Words(fn() -> Vec<Offered>),
}

/// Returns the values as words to offer, without descriptions.
fn names(all: &[impl ToString]) -> Vec<Offered> {
    all.iter().map(|name| (name.to_string(), String::new())).collect()
}

impl ValueKind {
    /// Returns the kind of values for an argument, if it has one. It goes by the argument's type,
    /// so that a new command needs nothing here. `ids` says which IDs the command takes.
    fn for_argument(ids: Option<IdCandidates>, arg: &Arg) -> Option<Self> {
        let ids = match ids {
            Some(IdCandidates::Claimed) => Self::Claimed,
            Some(IdCandidates::Deleted) => Self::Deleted,
            _ => Self::Artifacts,
        };
        let kinds = Self::Words(|| {
            Kind::ALL.iter().map(|kind| (kind.to_string(), kind.purpose().into())).collect()
        });
        let statuses =
            Self::Words(|| [names(Status::ALL), names(&[NamedStatus::REJECTED])].concat());
        let by_type = [
            (TypeId::of::<Id>(), ids),
            (TypeId::of::<SpelledId>(), ids),
            (TypeId::of::<Tag>(), Self::Tags),
            (TypeId::of::<Agent>(), Self::Agents),
            (TypeId::of::<Kind>(), kinds),
            (TypeId::of::<KindName>(), kinds),
            (TypeId::of::<FirstWord>(), kinds),
            (TypeId::of::<Status>(), statuses),
            (TypeId::of::<NamedStatus>(), statuses),
            (TypeId::of::<AnyStatus>(), statuses),
            (TypeId::of::<State>(), Self::Words(|| names(State::ALL))),
            (TypeId::of::<Depth>(), Self::Words(|| names(Depth::ALL))),
            (TypeId::of::<Relation>(), Self::Words(|| names(Relation::ALL))),
            (TypeId::of::<Order>(), Self::Words(|| names(Order::ALL))),
            (TypeId::of::<Setting>(), Self::Words(|| names(Setting::ALL))),
        ];
        let parsed = arg.get_value_parser().type_id();
        by_type.into_iter().find(|(of_type, _)| parsed == *of_type).map(|(_, values)| values)
    }

    /// Lists all the values of this kind, from this clone's copy of the ledger if need be.
    fn all(self, invocation: &Invocation) -> Result<Vec<Offered>> {
        if let Self::Words(words) = self {
            return Ok(words());
        }
        let cx = invocation.open()?;
        let snapshot = cx.peek()?;
        let catalog = snapshot.catalog();
        let claims = snapshot.claims(cx.now())?;
        cx.store.progress.clear();
        let catalog = catalog?;
        let records = catalog.all().iter().map(|summary| &summary.record);
        let live = claims.values().filter_map(|slot| slot.live());
        let titled = |id: &Id| {
            (id.to_string(), catalog.get(id).map_or("", |found| &found.record.title).to_owned())
        };
        Ok(match self {
            Self::Artifacts => records.map(|record| titled(&record.id)).collect(),
            Self::Claimed => live.map(|claim| titled(&claim.id)).collect(),
            Self::Deleted => names(&snapshot.deleted_ids()?),
            Self::Tags => each_once(records.flat_map(|record| &record.tags)),
            Self::Agents => {
                each_once(live.map(|claim| claim.agent_id.clone()).chain(recent_agents(&snapshot)))
            }
            Self::Words(words) => words(),
        })
    }
}

/// Returns the values as words to offer, sorted and without duplicates.
fn each_once<T: Ord + ToString>(all: impl Iterator<Item = T>) -> Vec<Offered> {
    names(&Vec::from_iter(BTreeSet::from_iter(all)))
}

fn recent_agents(snapshot: &Snapshot) -> Vec<Agent> {
    let events =
        snapshot.history().take(RECENT_COMMITS).filter_map(|commit| commit.ok()?.info.event);
    events.map(|event| event.agent.name).collect()
}
