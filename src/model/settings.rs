//! The team's settings, which live in the ledger. None names a URL or a program, since anyone who
//! can push can change them.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_yaml::{Mapping, Value};

use super::text::quoted;
use super::{Error, Kind, MaybeKnown, Result, yaml};

const MOST_ATTEMPTS: u32 = 100;
const MOST_APPROVALS: u32 = 20;

keywords! {
    /// The name of a team setting. `meaning` describes each.
    pub enum Setting("setting") {
        WorkKinds = "work.kinds",
        WorkAttempts = "work.attempts",
        GateEvidence = "gate.evidence",
        GateApprovals = "gate.approvals",
        LandApprovals = "land.approvals",
        LandProtect = "land.protect",
        LandSelf = "land.self",
        Offers = "offers",
Publish = "publish",
    }
}

impl Setting {
    /// Describes the setting, as `forgeplan config` lists it.
    pub fn meaning(self) -> &'static str {
        match self {
            Self::WorkKinds => "what `next` hands out when no kind is asked for",
            Self::WorkAttempts => "how many failed attempts put work on hold",
            Self::GateEvidence => {
                "whether acceptance needs evidence; with no gate set, an approval will do"
            }
            Self::GateApprovals => "how many approvals acceptance needs",
            Self::LandApprovals => "how many approvals work needs before `land` takes it",
            Self::LandProtect => "the paths whose edits land only with a person's approval",
            Self::LandSelf => {
                "whether, with keys, whoever started a run may approve its agents' work"
            }
            Self::Publish => {
                "whether the branch forgeplan-docs shows the documents on the git host"
            }
            Self::Offers => "whether a clone may push other clones' writes with its own",
        }
    }

    /// Whether the setting controls who or what may be accepted or landed.
    pub fn is_gate(self) -> bool {
        !matches!(self, Self::WorkKinds | Self::WorkAttempts | Self::Offers | Self::Publish)
    }

    /// Reads a value as a person types it.
    pub fn parse_value(self, text: &str) -> Result<Value> {
        let number = |least: u32, most: u32| {
            let number = text.trim().parse().ok().filter(|number| (least..=most).contains(number));
            number
                .map(Value::from)
                .ok_or_else(|| self.refuse(text, format!("a whole number from {least} to {most}")))
        };
        match self {
            Self::WorkKinds => self.parse_kinds(text),
            Self::LandProtect => {
                let paths = text
                    .trim_matches(['[', ']'])
                    .split(',')
                    .map(|path| path.trim().trim_matches('"'));
                Ok(yaml::value(Vec::from_iter(paths.filter(|path| !path.is_empty()))))
            }
            Self::WorkAttempts => number(1, MOST_ATTEMPTS),
            Self::GateApprovals | Self::LandApprovals => number(0, MOST_APPROVALS),
            Self::GateEvidence | Self::LandSelf | Self::Offers | Self::Publish => {
                match text.trim().to_lowercase().as_str() {
                    "true" | "yes" | "on" | "1" => Ok(true.into()),
                    "false" | "no" | "off" | "0" => Ok(false.into()),
                    _ => Err(self.refuse(text, "true or false".into())),
                }
            }
        }
    }

    /// Parses a list of one or more kinds, and drops repeats.
    fn parse_kinds(self, text: &str) -> Result<Value> {
        let mut kinds: Vec<Kind> = Vec::new();
        // A list may come as `config` prints it, or as JSON.
        for name in text.split([',', ' ', '[', ']', '"']).filter(|name| !name.trim().is_empty()) {
            let kind = name.parse()?;
            if !kinds.contains(&kind) {
                kinds.push(kind);
            }
        }
        if kinds.is_empty() {
            return Err(self.refuse(text, "one or more kinds, such as prd,rfc".into()));
        }
        Ok(yaml::value(kinds))
    }

    /// Builds the error for an invalid value. `valid` describes the values that are allowed.
    fn refuse(self, text: &str, valid: String) -> Error {
        Error::invalid(format!("{self} is {valid}, not {}", quoted(text)))
    }
}

/// The team's settings, as a map from dotted names to the values that were set. Unknown settings
/// are kept, and an unreadable value counts as the default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings(Mapping);

/// The settings that control who and what may be accepted or landed. With keys, only an admin
/// changes them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gates {
    evidence: Option<bool>,
    approvals: Option<u32>,
    land_approvals: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    land_protect: Option<Vec<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    land_self: Option<bool>,
}

/// The approvals and evidence that a document needs before it is accepted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GateRequirement {
    /// Either evidence or one approval is enough.
    EvidenceOrApproval,
    /// It needs this many approvals, and also evidence if `evidence` is true.
    Both { approvals: usize, evidence: bool },
}

impl GateRequirement {
    /// Whether a document with this many approvals, and with or without evidence, meets the
    /// requirement.
    pub fn is_met(self, approval_count: usize, has_evidence: bool) -> bool {
        match self {
            Self::EvidenceOrApproval => has_evidence || approval_count > 0,
            Self::Both { approvals, evidence } => {
                approval_count >= approvals && (has_evidence || !evidence)
            }
        }
    }

    /// Returns how many approvals it takes, however much evidence there is.
    pub fn approvals(self) -> usize {
        match self {
            Self::EvidenceOrApproval => 0,
            Self::Both { approvals, .. } => approvals,
        }
    }
}

impl Settings {
    /// Returns the gate settings, with None for each that is not set.
    pub fn gates(&self) -> Gates {
        Gates {
            evidence: self.stored(Setting::GateEvidence),
            approvals: self.stored(Setting::GateApprovals),
            land_approvals: self.stored(Setting::LandApprovals),
            land_protect: self.stored(Setting::LandProtect),
            land_self: self.stored(Setting::LandSelf),
        }
    }

    /// Returns these settings with the gate settings replaced by `gates`.
    pub fn with_gates(mut self, gates: &Gates) -> Self {
        if self.gates() != *gates {
            self.set(Setting::LandProtect, gates.land_protect.as_ref().map(yaml::value));
            self.set(Setting::LandSelf, gates.land_self.map(Value::from));
            self.set(Setting::GateEvidence, gates.evidence.map(Value::from));
            self.set(Setting::GateApprovals, gates.approvals.map(Value::from));
            self.set(Setting::LandApprovals, gates.land_approvals.map(Value::from));
        }
        self
    }

    /// Whether these settings let something be accepted or landed that the settings `before` did
    /// not.
    pub fn is_looser_than(&self, before: &Self) -> bool {
        let lets_more_through = |involves_person| {
            let now = self.gate_requirement(involves_person);
            let then = before.gate_requirement(involves_person);
            let mut cases =
                (0..=MOST_APPROVALS as usize).flat_map(|count| [(count, false), (count, true)]);
            cases.any(|(count, evidence)| {
                now.is_met(count, evidence) && !then.is_met(count, evidence)
            })
        };
        lets_more_through(false)
            || lets_more_through(true)
            || self.land_approvals() < before.land_approvals()
            || before.land_protect().iter().any(|path| !self.land_protect().contains(path))
            || (self.land_self() == Some(true) && before.land_self() != Some(true))
    }

    /// Returns the value that was set, or None if it is missing or unreadable.
    fn stored<T: DeserializeOwned>(&self, setting: Setting) -> Option<T> {
        serde_yaml::from_value(self.0.get(setting.name())?.clone()).ok()
    }

    pub fn work_kinds(&self) -> Vec<MaybeKnown<Kind>> {
        use Kind::*;
        let usual = [Prd, Spec, Rfc, Problem, Solution, Task];
        self.stored(Setting::WorkKinds).unwrap_or_else(|| usual.map(MaybeKnown::Known).into())
    }

    pub fn work_attempts(&self) -> u32 {
        self.stored(Setting::WorkAttempts).unwrap_or(3)
    }

    pub fn gate_evidence(&self) -> bool {
        self.stored(Setting::GateEvidence).unwrap_or(true)
    }

    /// Returns what the gate requires. Where a person is involved, evidence alone is not enough,
    /// unless the team has set how many approvals it wants.
    pub fn gate_requirement(&self, involves_person: bool) -> GateRequirement {
        let evidence: Option<bool> = self.stored(Setting::GateEvidence);
        match (self.stored::<u32>(Setting::GateApprovals), evidence) {
            (Some(count), _) => {
                GateRequirement::Both { approvals: count as usize, evidence: self.gate_evidence() }
            }
            (None, None) if !involves_person => GateRequirement::EvidenceOrApproval,
            (None, _) => GateRequirement::Both {
                approvals: involves_person.into(),
                evidence: evidence == Some(true),
            },
        }
    }

    pub fn gate_approvals(&self) -> u32 {
        self.stored(Setting::GateApprovals).unwrap_or(0)
    }

    pub fn land_approvals(&self) -> u32 {
        self.stored(Setting::LandApprovals).unwrap_or(0)
    }

    pub fn land_protect(&self) -> Vec<String> {
        self.stored(Setting::LandProtect).unwrap_or_default()
    }

    pub fn land_self(&self) -> Option<bool> {
        self.stored(Setting::LandSelf)
    }

    pub fn offers(&self) -> bool {
        self.stored(Setting::Offers).unwrap_or(true)
    }

    pub fn publish(&self) -> bool {
        self.stored(Setting::Publish).unwrap_or(false)
    }

    /// Returns the value in force: the one that was set, or else the default.
    pub fn value(&self, setting: Setting) -> Value {
        match setting {
            Setting::WorkKinds => yaml::value(self.work_kinds()),
            Setting::WorkAttempts => self.work_attempts().into(),
            Setting::GateEvidence => self.gate_evidence().into(),
            Setting::GateApprovals => self.gate_approvals().into(),
            Setting::LandApprovals => self.land_approvals().into(),
            Setting::LandProtect => yaml::value(self.land_protect()),
            Setting::LandSelf => self.land_self().unwrap_or(false).into(),
            Setting::Offers => self.offers().into(),
            Setting::Publish => self.publish().into(),
        }
    }

    /// Changes a setting as a person asks, with its effect on `gate.evidence`. A team that asks for
    /// approvals and has not set `gate.evidence` needs no evidence, for as long as it asks for
    /// approvals.
    pub fn choose(&mut self, setting: Setting, value: Option<Value>) {
        // This key records that `gate.evidence` was turned off here, and not by a person.
        const FOLLOWS: &str = "gate.evidence_follows_approvals";
        self.set(setting, value);
        if setting == Setting::GateEvidence {
            self.0.shift_remove(FOLLOWS);
        } else if setting == Setting::GateApprovals && self.gate_approvals() == 0 {
            if self.0.shift_remove(FOLLOWS).is_some() {
                self.set(Setting::GateEvidence, None);
            }
        } else if setting == Setting::GateApprovals
            && self.stored::<bool>(Setting::GateEvidence).is_none()
        {
            self.set(Setting::GateEvidence, Some(false.into()));
            self.0.insert(FOLLOWS.into(), true.into());
        }
    }

    /// Sets a setting, or with None resets it to the default.
    pub fn set(&mut self, setting: Setting, value: Option<Value>) {
        match value {
            Some(value) => self.0.insert(setting.name().into(), value),
            None => self.0.shift_remove(setting.name()),
        };
    }
}
