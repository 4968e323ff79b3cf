//! What a run is to do: its flags, with all that they imply, checked before anything is claimed.

use super::flags::Flags;
use crate::model::claim::Run;
use crate::model::text::shorten;
use crate::model::time::Length;
use crate::model::{Agent, Ttl};
use crate::ops::prelude::*;
use crate::runner::control::member_name;
use crate::runner::lander::publish::Publisher;
use crate::runner::program::{Hook, cannot_start, check_command, no_check, require_committed};
use crate::runner::remote;
use crate::sys::host;

pub struct RunConfig {
    pub flags: Flags,
    pub hook: Hook,
    /// Sends the command's output to stderr, so that stdout is only the result.
    pub diverts_output: bool,
}

impl RunConfig {
    pub fn of(cx: &Context, typed: &Flags, diverts_output: bool) -> Result<Self> {
        let mut flags = typed.clone();
        flags.jobs = flags.jobs.or(flags.land.then_some(1));
        if flags.jobs.is_some() {
            remote::join_if_new(cx)?;
            (flags.next, flags.repeat, flags.resume) = (true, true, true);
            (flags.worktree, flags.review) = (true, true);
            flags.push |= remote::is_shared(cx);
            flags.time_limit = flags.time_limit.or(Some(Length::HOUR));
        }
        flags.check = check_command(cx, typed.check.as_ref())?;
        flags.work.terms.run = Some(if flags.review { Run::Submits } else { Run::Finishes });
        check(cx, &flags)?;
        flags.work.acting = acting(cx, &flags)?;
        Ok(Self { hook: Hook(flags.on_event.clone()), flags, diverts_output })
    }

    pub fn acting(&self) -> &Acting {
        &self.flags.work.acting
    }

    pub fn ttl(&self) -> Ttl {
        self.flags.work.terms.ttl_minutes.unwrap_or_default()
    }

    /// Whether it waits out an outage that lasts longer than its claim.
    pub fn is_patient(&self) -> bool {
        self.flags.repeat || self.flags.wait || self.flags.push
    }
}

fn check(cx: &Context, flags: &Flags) -> Result<()> {
    let needs = [
        (flags.push && !flags.worktree, "--push", "--worktree"),
        (flags.commit && !flags.worktree, "--commit", "--worktree"),
        (flags.max_failures.is_some() && !flags.repeat, "--max-failures", "--loop"),
    ];
    if let Some((_, flag, other)) = needs.iter().find(|(is_lacking, ..)| *is_lacking) {
        return Err(Error::invalid(format!("{flag} needs {other}"))
            .fix(format!("run it again with {other}")));
    }
    if flags.jobs.is_some() && flags.work.acting.token.is_some() {
        return Err(Error::invalid("a token belongs to one claim, so it does not go with --jobs"));
    }
    if flags.push && (remote::code_remote(cx).is_none() || cx.store.options.offline) {
        return Err(Error::invalid("the work is to be pushed, but there is no remote to push to"));
    }
    if let Some(program) = flags.command.first().filter(|program| !host::may_start(program)) {
        return Err(cannot_start(program, std::io::ErrorKind::NotFound.into()));
    }
    if let Some(check) = flags.check.as_ref().filter(|_| flags.worktree) {
        require_committed(cx, check)?;
    }
    if flags.land {
        flags
            .check
            .as_ref()
            .ok_or_else(|| no_check(prose("run it again with --check <command>")))?;
        Publisher::check_possible(cx)?;
    }
    Ok(())
}

/// An unnamed run is an agent of its own, or two in one worktree would both hold an ID. It may
/// take over a claim that its caller already has.
fn acting(cx: &Context, flags: &Flags) -> Result<Acting> {
    let given = flags.work.acting.clone();
    let named = |name: Agent| Acting { agent: Some(name), ..given.clone() };
    let caller = cx.identity(member_name().as_ref().or(given.agent.as_ref()))?;
    let Some(instance) = &caller.instance else { return Ok(named(caller.name)) };
    let name = shorten(caller.name.as_str(), 100);
    if flags.jobs.is_some() {
        // The same in this clone each time, so that a fleet that is started again resumes.
        return Ok(named(Agent::from_prose(&format!(
            "{name}/{}",
            instance.get(..6).unwrap_or(instance)
        ))));
    }
    if flags.resume {
        return Err(Error::invalid("--resume takes back a name's claim, so it needs a name")
            .fix("run it again with --agent NAME"));
    }
    let local = cx.peek()?;
    let slot =
        flags.id.as_ref().map(|id| local.slot(&id.in_ledger(&local)?, cx.now())).transpose()?;
    Ok(match slot.as_ref().and_then(|slot| slot.live()).filter(|claim| claim.is_held_by(&caller)) {
        Some(held) => Acting { token: given.token.or(Some(held.token)), ..named(caller.name) },
        None => named(Agent::from_prose(&format!("{name}/run-{:06x}", fastrand::u32(..1 << 24)))),
    })
}
