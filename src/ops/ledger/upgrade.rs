//! The `upgrade` command, which moves a format-1 ledger to format 2, in one commit.

use crate::model::{Agent, Format};
use crate::operation::prelude::*;

const CONSEQUENCE: &str =
    "forgeplan 0.1 clients and server hooks stop working with a format-2 ledger";

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// Say what it would do, but write nothing
    #[arg(long)]
    #[serde(default)]
    dry_run: bool,
    /// Who acts
    #[arg(long, value_name = "NAME")]
    agent: Option<Agent>,
}

/// The outcome of `upgrade`.
#[derive(Serialize)]
pub struct Upgraded {
    message: String,
    format: Format,
    changed: bool,
    dry_run: bool,
}

impl Operation for Request {
    const ABOUT: About =
        About::new("upgrade", "Move a ledger of release 0.1 to format 2, as any write does")
            .examples(&["upgrade --dry-run", "upgrade"])
            .tool(
                Toolset::All,
                Effect::Alters,
                "Move the ledger to format 2, which stops 0.1 clients. Ask the user first.",
            );
    type Outcome = Upgraded;

    /// Makes a write that changes nothing itself, since any write moves the ledger to format 2.
    fn run(&self, cx: &Context) -> Result<Answer<Upgraded>> {
        let actor = ActorArgs { agent: self.agent.clone(), token: None };
        let decide = |edit: &mut LedgerEdit| {
            Ok(Change::new(Action::Upgrade, "upgrade to format 2", edit.ledger().meta().format))
        };
        let before = if self.dry_run {
            cx.rehearse(cx.read()?, &actor, decide)?
        } else {
            cx.write(&actor, None, decide)?.answer
        };
        let (message, next) = match before {
            Format::Two => ("The ledger is in format 2 already".into(), step("config")),
            Format::One if self.dry_run => (
                format!(
                    "Would upgrade the ledger to format 2. Update the team first: {CONSEQUENCE}"
                ),
                step("upgrade"),
            ),
            Format::One => (format!("Upgraded the ledger; {CONSEQUENCE}"), step("config")),
        };
        let changed = before == Format::One && !self.dry_run;
        let format = if changed { Format::Two } else { before };
        Ok(Answer::new(Upgraded { message, format, changed, dry_run: self.dry_run }, next))
    }
}

renders!(Upgraded, |upgraded, out| out.wrote(&upgraded.message));
