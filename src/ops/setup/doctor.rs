//! `doctor`: looks for what would make forgeplan fail, and says how to mend it.

use crate::git::program;
use crate::ledger::checkup::{self, Check};
use crate::model::text::count;
use crate::ops::prelude::*;

#[derive(Args)]
pub struct Request {}

#[derive(Serialize)]
pub struct Diagnosis {
    ok: bool,
    pub checks: Vec<Check>,
}

impl Operation for Request {
    type Outcome = Diagnosis;

    fn run(&self, cx: &Context) -> Result<Answer<Diagnosis>> {
        Ok(conclude(checkup::run(&cx.store)))
    }

    fn run_without_repository(&self, why: Error) -> Result<Answer<Diagnosis>> {
        Ok(conclude(vec![Check::of("repository", Err(why))]))
    }
}

fn conclude(mut checks: Vec<Check>) -> Answer<Diagnosis> {
    checks.insert(0, Check::of("git", program::version()));
    let faults = checks.iter().filter(|check| !check.ok).count();
    let next =
        checks.iter().find_map(|check| check.fix.clone()).unwrap_or("forgeplan status".into());
    Answer::new(Diagnosis { ok: faults == 0, checks }, next).failing_if(
        faults > 0,
        Code::CheckFailed,
        format!("found {}", count(faults, "problem")),
    )
}
