//! The `doctor` command, which looks for what would make forgeplan fail, and says how to repair it.

use crate::git::completeness::Reach;
use crate::git::program;
use crate::ledger::checkup::{self, DoctorCheck};
use crate::ledger::damage;
use crate::ledger::membership::recover;
use crate::operation::prelude::*;

#[derive(Args)]
pub struct Request {
    /// First clear leftover locks and offers, and look through the whole history for lost objects
    #[arg(long)]
    fix: bool,
}

/// The outcome of `doctor`: the result of each check, and what was repaired.
#[derive(Serialize)]
pub struct Diagnosis {
    ok: bool,
    /// What `--fix` did.
    fixed: Vec<String>,
    checks: Vec<DoctorCheck>,
}

impl Operation for Request {
    const ABOUT: About =
        About::new("doctor", "Check git, the repository, the remote and the clock")
            .examples(&["doctor", "doctor --fix"]);
    type Outcome = Diagnosis;

    /// Runs the checks, after the repairs if `--fix` was given. A repair that fails is reported as
    /// a failed check.
    fn run(&self, cx: &Context) -> Result<Answer<Diagnosis>> {
        let mut fixed = Vec::new();
        let mut checks = Vec::new();
        if self.fix
            && let Err(error) = repair(cx, &mut fixed)
        {
            checks.push(DoctorCheck::from_result("fix", Err(error)));
        }
        let reach = if self.fix { Reach::Everything } else { Reach::Recent };
        checks.extend(checkup::run(&cx.store, reach));
        Ok(conclude(fixed, checks))
    }

    fn run_without_repository(&self, open_error: Error) -> Result<Answer<Diagnosis>> {
        Ok(conclude(Vec::new(), vec![DoctorCheck::from_result("repository", Err(open_error))]))
    }
}

/// Repairs the clone's damage, clears leftover offers, and sends the remote any objects that it has
/// lost. Adds a line to `fixed` for each repair.
fn repair(cx: &Context, fixed: &mut Vec<String>) -> Result<()> {
    damage::repair(&cx.store, fixed)?;
    damage::clear_offers(&cx.store, fixed)?;
    if recover::repair_remote(&cx.store, &cx.remarks, &cx.author(None)?)? {
        fixed.push("sent the remote the objects that it had lost".into());
    }
    Ok(())
}

/// Adds the check of git's version to `checks`, and builds the answer, which is a failure if any
/// check failed.
fn conclude(fixed: Vec<String>, mut checks: Vec<DoctorCheck>) -> Answer<Diagnosis> {
    checks.insert(0, DoctorCheck::from_result("git", program::version()));
    let faults = checks.iter().filter(|check| !check.ok).count();
    let next = checks.iter().find_map(|check| check.fix.clone()).unwrap_or(step("status"));
    let message = format!("found {}", count(faults, "problem"));
    Answer::new(Diagnosis { ok: faults == 0, fixed, checks }, next).failing_if(
        faults > 0,
        ErrorCode::CheckFailed,
        message,
    )
}

renders!(Diagnosis, |diagnosis, out| {
    for fixed in &diagnosis.fixed {
        say!(out, "Fixed: {fixed}");
    }
    for check in &diagnosis.checks {
        let verdict = if check.ok { Tone::Good.on("ok  ") } else { Tone::Bad.on("FAIL") };
        out.hanging(verdict + format!(" {:10} ", check.check), out.localized(&check.message));
        if !check.ok {
            say!(out, "{:15} Fix: {}", "", cell(&check.fix));
        }
    }
});
