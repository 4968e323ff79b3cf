//! The `config` command, which shows or changes the team's settings.

use serde_yaml::Value;

use crate::model::meta::APPROVAL;
use crate::model::settings::Setting;
use crate::model::statement::Act;
use crate::model::text::joined;
use crate::model::{Agent, Settings, yaml};
use crate::operation::prelude::*;

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// A setting, such as gate.approvals; by default, all
    key: Option<Setting>,
    /// Its new value
    #[arg(allow_negative_numbers = true)]
    value: Option<String>,
    /// Go back to the default
    #[arg(long, requires = "key", conflicts_with = "value")]
    #[serde(default)]
    unset: bool,
    /// Who acts
    #[arg(long, value_name = "NAME")]
    agent: Option<Agent>,
}

/// One setting, with its current value, its default and its meaning.
#[derive(Serialize)]
pub struct SettingRow {
    key: Setting,
    value: Value,
    default: Value,
    meaning: &'static str,
}

/// The outcome of `config`: the requested setting, or all of them.
#[derive(Serialize)]
pub struct Configured {
    settings: Vec<SettingRow>,
    /// Whether the setting's value changed, or `None` if the request only reads.
    #[serde(skip_serializing_if = "Option::is_none")]
    changed: Option<bool>,
}

impl Operation for Request {
    const ABOUT: About = About::new("config", "Show or change the team's settings")
        .examples(&["config", "config work.kinds prd,rfc"])
        .tool(Toolset::All, Effect::Alters, "Show or change the team's settings.")
        .only_looks();
    type Outcome = Configured;

    /// Sets or unsets the setting if the request says so, and then returns it, or all settings if
    /// none is named.
    fn run(&self, cx: &Context) -> Result<Answer<Configured>> {
        let (settings, changed) = match (self.key, &self.value) {
            (_, Some(_)) if self.unset => {
                return Err(Error::invalid("give a `value` or `unset`, not both"));
            }
            (Some(key), Some(text)) => {
                let value =
                    key.parse_value(text).map_err(|error| error.fix(step("config").on(key)))?;
                self.set(cx, key, Some(value))?
            }
            (Some(key), None) if self.unset => self.set(cx, key, None)?,
            (_, None) if !self.unset => (cx.read()?.settings()?, None),
            _ => return Err(Error::invalid("say which setting to change").fix(step("config"))),
        };
        let mut rows = Vec::new();
        for key in self.key.map_or(Setting::ALL.to_vec(), |key| vec![key]) {
            let default = Settings::default().value(key);
            rows.push(SettingRow {
                key,
                value: settings.value(key),
                default,
                meaning: key.meaning(),
            });
        }
        Ok(Answer::without_next_step(Configured { settings: rows, changed }))
    }
}

impl Request {
    /// Sets `key` to `value`, or to its default for `None`. Returns the new settings, and whether
    /// they changed.
    ///
    /// Only a person may change a gate, and loosening one is recorded as force.
    fn set(
        &self,
        cx: &Context,
        key: Setting,
        value: Option<Value>,
    ) -> Result<(Settings, Option<bool>)> {
        if key.is_gate() {
            cx.require_person("change a gate")?;
        }
        let actor = ActorArgs { agent: self.agent.clone(), token: None };
        let written = cx.write(&actor, None, |edit| {
            let before = edit.ledger().settings()?;
            let mut settings = before.clone();
            settings.choose(key, value.clone());
            if key != Setting::GateEvidence && settings.gate_evidence() != before.gate_evidence() {
                edit.warn(format!("gate.evidence is now {} too", settings.gate_evidence()));
            }
            let changed = settings != before;
            if changed {
                edit.tx.meta.set_settings(settings.clone());
            }
            if settings.gates() != before.gates() {
                edit.tx.meta.require(APPROVAL);
            }
            if settings.is_looser_than(&before) {
                edit.tx.record_force();
            }
            if settings.gates() != before.gates() && edit.ledger().trust()?.has_keys() {
                // The gates are signed even if the settings file has these values already, since
                // somebody may have forged that.
                edit.tx.act = Some(Act::SetGates(settings.gates()));
            }
            let subject = format!("config {key} = {}", as_argument(&settings.value(key)));
            Ok(Change::new(Action::Config, subject, (settings, Some(changed))))
        })?;
        Ok(written.answer)
    }
}

/// Formats a value in the form that `config KEY VALUE` takes.
fn as_argument(value: &Value) -> String {
    match value {
        Value::Sequence(items) => joined(items.iter().map(as_argument), ","),
        _ => yaml::render(value).trim().to_owned(),
    }
}

renders!(Configured, |configured, out| match (&configured.settings[..], configured.changed) {
    // A single setting is printed as its bare value, so that a script can read it.
    ([row], None) => out.line(as_argument(&row.value)),
    ([row], Some(changed)) => {
        let verb = if changed { "is now" } else { "is already" };
        out.wrote(format_args!("{} {verb} {}", row.key, as_argument(&row.value)));
    }
    (rows, _) => {
        let rows = rows
            .iter()
            .map(|row| [row.key.to_string(), as_argument(&row.value), row.meaning.into()]);
        out.table(["SETTING", "VALUE", "MEANING"], rows, "");
    }
});
