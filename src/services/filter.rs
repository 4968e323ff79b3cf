//! The filters that `list`, `search`, `dispatch` and `next` share.

use std::collections::HashSet;
use std::str::FromStr;

use crate::model::record::split_commas;
use crate::model::{Kind, NamedStatus, Record, Status, Tag};
use crate::operation::prelude::*;
use crate::plan::overlap::Threshold;
use crate::plan::work_state::StateRules;
use crate::plan::{Catalog, graph};

#[derive(Args, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Filter {
    /// Only these kinds
    #[arg(short = 't', long, visible_alias = "type", value_delimiter = ',')]
    #[serde(default, alias = "type", with = "kinds")]
    #[schemars(with = "Option<String>")]
    pub kind: Vec<KindName>,
    /// Only this status: draft, active, stale, superseded, deprecated, rejected or any
    #[arg(short, long)]
    pub status: Option<AnyStatus>,
    /// Only with this tag; `team` also matches `team=web`
    #[arg(long)]
    pub tag: Option<Tag>,
    /// Only what belongs to this epic, directly or through its parts
    #[arg(long, value_name = "ID", visible_alias = "in")]
    #[serde(alias = "in")]
    pub epic: Option<Id>,
}

checked_text! {
    /// One of our kinds, or the name of an imported one.
    pub struct KindName(kind_name);
}

/// The value of `--status`: one status, or None for `any`.
#[derive(Clone, Copy, PartialEq, derive_more::Display)]
#[display("{}", _0.map_or("any".into(), |status| status.to_string()))]
pub struct AnyStatus(pub Option<NamedStatus>);

impl Filter {
    /// Returns a predicate for the records that match every filter. Fails if a kind or the epic is
    /// unknown.
    pub fn predicate<'a>(&'a self, catalog: &'a Catalog) -> Result<impl Fn(&Record) -> bool + 'a> {
        for KindName(name) in &self.kind {
            if !catalog.all().iter().any(|summary| summary.record.kind_name() == name) {
                name.parse::<Kind>()?;
            }
        }
        let in_epic: Option<HashSet<&Id>> = match &self.epic {
            Some(epic) if catalog.get(epic).is_none() => return Err(epic.not_found()),
            epic => epic.as_ref().map(|epic| graph::descendants(catalog, epic)),
        };
        Ok(move |record: &Record| {
            (self.kind.is_empty()
                || self.kind.iter().any(|kind| kind.as_str() == record.kind_name()))
                && self.status.and_then(|status| status.0).is_none_or(|named| {
                    record.status == named.status && (record.is_rejected || !named.is_rejected)
                })
                && self.tag.as_ref().is_none_or(|tag| record.has_tag(tag))
                && in_epic.as_ref().is_none_or(|in_epic| in_epic.contains(&record.id))
        })
    }

    /// Returns the rules for deriving the states of work under this filter. Epics count as work
    /// only if `--kind` names them.
    pub fn rules(&self, threshold: Threshold) -> StateRules {
        StateRules {
            threshold,
            // ADRs that are not among the kinds of work are left out before these rules apply.
            takes_adrs: true,
            takes_epics: self.kind.iter().any(|kind| kind.as_str() == Kind::Epic.name()),
        }
    }

    /// Whether the record's status lets it count as work. With no `--status` only a draft does, and
    /// with `--status any` all but retired ones do. A named status is left for the filter itself to
    /// test.
    pub fn is_work(&self, record: &Record) -> bool {
        match self.status {
            None => record.status == Status::Draft,
            Some(AnyStatus(None)) => {
                record.status.known().is_some_and(|status| !status.is_terminal())
            }
            Some(_) => true,
        }
    }
}

/// Serializes the list of kinds as one string with commas.
mod kinds {
    use super::*;

    pub fn serialize<S: serde::Serializer>(kinds: &[KindName], to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&crate::model::text::joined(kinds, ","))
    }

    pub fn deserialize<'de, D: serde::Deserializer<'de>>(
        from: D,
    ) -> Result<Vec<KindName>, D::Error> {
        let names = split_commas(&String::deserialize(from)?);
        names.iter().map(|name| name.parse().map_err(serde::de::Error::custom)).collect()
    }
}

/// Returns a kind's standard name or, for a kind that is not ours, the text in lower case.
fn kind_name(text: &str) -> Result<String> {
    Ok(text.parse::<Kind>().map_or_else(|_| text.trim().to_lowercase(), |kind| kind.to_string()))
}

impl FromStr for AnyStatus {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.trim().eq_ignore_ascii_case("any") {
            return Ok(Self(None));
        }
        Ok(Self(Some(text.parse()?)))
    }
}

as_text!(AnyStatus);
