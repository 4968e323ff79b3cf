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
    pub enum Setting("setting") {
        WorkKinds = "work.kinds",
        WorkAttempts = "work.attempts",
        GateEvidence = "gate.evidence",
        GateApprovals = "gate.approvals",
        LandApprovals = "land.approvals",
        LandProtect = "land.protect",
        LandSelf = "land.self",
        Offers = "offers",
    }
}

impl Setting {
    pub fn meaning(self) -> &'static str {
        match self {
            Self::WorkKinds => "what `next` hands out when no kind is asked for",
            Self::WorkAttempts => "failures after which work is held",
            Self::GateEvidence => {
                "whether acceptance needs evidence; with no gate set, an approval will do"
            }
            Self::GateApprovals => "how many approvals acceptance needs",
            Self::LandApprovals => "how many approvals work needs before `land` takes it",
            Self::LandProtect => "the paths whose edits land only with a person's approval",
            Self::LandSelf => {
                "whether, with keys, whoever started a run may approve its agents' work"
            }
            Self::Offers => "whether a clone may push other clones' writes with its own",
        }
    }

    /// Whether it says who or what may pass.
    pub fn is_gate(self) -> bool {
        !matches!(self, Self::WorkKinds | Self::WorkAttempts | Self::Offers)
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
            Self::GateEvidence | Self::LandSelf | Self::Offers => {
                match text.trim().to_lowercase().as_str() {
                    "true" | "yes" | "on" | "1" => Ok(true.into()),
                    "false" | "no" | "off" | "0" => Ok(false.into()),
                    _ => Err(self.refuse(text, "true or false".into())),
                }
            }
        }
    }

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

    fn refuse(self, text: &str, valid: String) -> Error {
        Error::invalid(format!("{self} is {valid}, not {}", quoted(text)))
    }
}

/// Each setting that was given a value, under its dotted name. Those that we do not know are kept,
/// and a value that we cannot read counts as the default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings(Mapping);

/// The settings that say who and what may pass. With keys, only an admin changes them.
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

/// What must stand behind a document before it is accepted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GateRequirement {
    EvidenceOrApproval,
    Both { approvals: usize, evidence: bool },
}

impl GateRequirement {
    pub fn is_met(self, has_approvals: usize, has_evidence: bool) -> bool {
        match self {
            Self::EvidenceOrApproval => has_evidence || has_approvals > 0,
            Self::Both { approvals, evidence } => {
                has_approvals >= approvals && (has_evidence || !evidence)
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
    pub fn gates(&self) -> Gates {
        Gates {
            evidence: self.stored(Setting::GateEvidence),
            approvals: self.stored(Setting::GateApprovals),
            land_approvals: self.stored(Setting::LandApprovals),
            land_protect: self.stored(Setting::LandProtect),
            land_self: self.stored(Setting::LandSelf),
        }
    }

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

    /// Whether something could pass now that could not pass before.
    pub fn is_looser_than(&self, before: &Self) -> bool {
        let lets_more_through = |involves_person| {
            let now = self.backing(involves_person);
            let then = before.backing(involves_person);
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

    /// Returns what the gate asks for. Where a person is involved, evidence alone is not enough,
    /// unless the team has said how many approvals it wants.
    pub fn backing(&self, involves_person: bool) -> GateRequirement {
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

    /// The value in force.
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
        }
    }

    /// Like `set`, for a person's choice. A team that asks for approvals and says nothing of evidence
    /// needs none, for as long as it asks for them.
    pub fn choose(&mut self, setting: Setting, value: Option<Value>) {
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

    /// With no value, goes back to the default.
    pub fn set(&mut self, setting: Setting, value: Option<Value>) {
        match value {
            Some(value) => self.0.insert(setting.name().into(), value),
            None => self.0.shift_remove(setting.name()),
        };
    }
}
