//! `verify`: replays the ledger, or what a push would add to it, against the rules.

use crate::ledger::verify::{Verifier, Violation};
use crate::model::text::count;
use crate::ops::prelude::*;

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// Also check each commit's signature
    #[arg(long)]
    #[serde(default)]
    signatures: bool,
    /// The input of a pre-receive hook.
    #[arg(skip)]
    #[serde(skip)]
    pub pushed: Option<String>,
}

#[derive(Serialize)]
pub struct Verified {
    ok: bool,
    pub commits: usize,
    unchecked: usize,
    pub violations: Vec<Violation>,
}

impl Operation for Request {
    type Outcome = Verified;

    fn run(&self, cx: &Context) -> Result<Answer<Verified>> {
        let verifier = Verifier::new(&cx.store, self.signatures);
        let replay = match &self.pushed {
            Some(updates) => verifier.push(updates)?,
            None => verifier.history(&cx.read()?)?,
        };
        if replay.unchecked > 0 {
            let commits = count(replay.unchecked, "commit");
            cx.warn(format!("{commits} could not be checked; that needs a newer forgeplan"));
        }
        let next = match replay.violations.first() {
            Some(_) if self.pushed.is_some() => {
                "change the ledger with forgeplan, not with git".into()
            }
            Some(first) => format!("git show {}", first.commit),
            None => "forgeplan log".into(),
        };
        let (ok, message) = (
            replay.violations.is_empty(),
            format!("{} broke the rules", count(replay.violations.len(), "commit")),
        );
        let verified = Verified {
            ok,
            commits: replay.commits - replay.unchecked,
            unchecked: replay.unchecked,
            violations: replay.violations,
        };
        Ok(Answer::new(verified, next).failing_if(!ok, Code::CheckFailed, message))
    }
}
