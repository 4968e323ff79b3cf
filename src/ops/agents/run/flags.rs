//! The flags of `run`, and the configuration that follows from them.

use std::ffi::OsString;

use clap::value_parser;

use crate::coding_agents::CodingAgent;
use crate::git::delivery;
use crate::model::Agent;
use crate::model::claim::OnSuccess;
use crate::model::text::{list, quoted, shorten};
use crate::model::time::TimeSpan;
use crate::model::usage::Budget;
use crate::operation::prelude::*;
use crate::ops::agents::next;
use crate::runner::agent_session::require_installed;
use crate::runner::config::{Mode, Reviewer, RunConfig};
use crate::runner::hook::Hook;
use crate::runner::lander::{self, Method};
use crate::runner::member::{Member, MemberRole};
use crate::runner::program::{cannot_start, check_command, missing_check_error, require_committed};
use crate::runner::remote;
use crate::runner::setup::SetUp;
use crate::services::grant_claim::SpelledId;
use crate::sys::host;

// The arguments of `run`, as they were typed.
#[derive(Args, Clone)]
pub struct Flags {
    /// The artifact or ticket to claim
    #[arg(required_unless_present_any = ["next", "jobs", "land", "with"], conflicts_with_all = ["next", "jobs", "land"])]
    pub id: Option<SpelledId>,
    /// Run the plan with N workers. Implies --next --loop --worktree --review --resume, a time
    /// limit of 1h, and --push if the ledger is shared
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=64))]
    pub jobs: Option<u32>,
    /// The coding agent that does the work: claude, codex, gemini or opencode. Implies --commit
    /// --worktree --review, and --jobs 1 unless there is an ID or --next
    #[arg(long, value_name = "AGENT")]
    pub with: Option<CodingAgent>,
    /// Let that agent run any shell command, and not only the check
    #[arg(long, requires = "with")]
    pub allow_shell: bool,
    /// A coding agent, or a shell command, that reviews each change after the check has passed
    #[arg(long, value_name = "AGENT|CMD")]
    pub review_with: Option<String>,
    /// Start no further attempt once the agents have used this much: 20 is dollars, 5M is tokens
    #[arg(long, value_name = "AMOUNT")]
    pub budget: Option<Budget>,
    /// Also test what the workers submit, and put it on the target branch. Implies --jobs 1
    #[arg(long)]
    pub land: bool,
    /// How each submission joins the target branch: merge, squash or rebase
    #[arg(long, default_value = "merge", hide_possible_values = true, requires = "land")]
    pub method: Method,
    /// The branch that work lands on; by default, git's forgeplan.onto or the remote's default
    #[arg(long, value_name = "BRANCH")]
    pub onto: Option<String>,
    /// A shell command that must pass before the work counts; by default, git's forgeplan.check
    #[arg(long, value_name = "CMD")]
    pub check: Option<String>,
    /// A shell command that gets each worktree ready, such as `npm ci`; by default, git's forgeplan.setup
    #[arg(long, value_name = "CMD")]
    pub setup: Option<String>,
    /// Stop a command or a check after so long, such as 45m; the attempt has then failed
    #[arg(long, value_name = "TIME", value_parser = TimeSpan::at_least_a_second)]
    pub time_limit: Option<TimeSpan>,
    /// Push the work's branch after every attempt
    #[arg(long)]
    pub push: bool,
    /// Commit what the command left uncommitted
    #[arg(long)]
    pub commit: bool,
    /// Put the end of a failed command's output in the thread, where everyone can read it, permanently
    #[arg(long)]
    pub share_output: bool,
    /// Stop after N attempts in all
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub max_attempts: Option<u32>,
    /// A shell command to run when work is submitted, held or landed
    #[arg(long, value_name = "CMD")]
    pub on_event: Option<String>,
    /// Take whatever `forgeplan next` would
    #[arg(long)]
    pub next: bool,
    /// Go on until nothing is left, waiting for others' claims and reviews where need be
    #[arg(long = "loop", conflicts_with = "id")]
    pub repeat: bool,
    /// Stay when nothing is left, for work that comes later
    #[arg(long, conflicts_with = "id")]
    pub wait: bool,
    /// Success submits the work for review, instead of finishing it
    #[arg(long)]
    pub review: bool,
    /// Run in a worktree of its own, on the branch work/<ID>
    #[arg(long)]
    pub worktree: bool,
    /// Stop once this many items in a row have failed
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub max_failures: Option<u32>,
    /// First take back this name's claim, with a new token
    #[arg(long)]
    pub resume: bool,
    #[command(flatten)]
    pub work: next::Request,
    /// The program and its arguments, or further arguments for the agent of --with
    #[arg(last = true, required_unless_present = "with", value_name = "COMMAND")]
    pub command: Vec<OsString>,
}

impl Flags {
    /// Whether the run is a supervisor with worker processes, as with `--jobs` or `--land`.
    pub fn is_fleet(&self) -> bool {
        self.jobs.is_some() || self.land || (self.with.is_some() && self.id.is_none() && !self.next)
    }

    /// Returns the run's configuration, with all that the flags imply filled in. Refuses what
    /// cannot work, before anything is claimed.
    pub fn resolve(&self, cx: &Context, diverts_output: bool) -> Result<RunConfig> {
        let is_fleet = self.is_fleet();
        let is_unattended = is_fleet || self.with.is_some();
        if is_unattended {
            remote::join_if_new(cx)?;
        }
        let default_time_limit = if is_unattended { Some(TimeSpan::HOUR) } else { None };
        let mut config = RunConfig {
            mode: self.mode(),
            work: self.work.clone(),
            agent: self.with,
            command: self.command.clone(),
            allows_shell: self.allow_shell,
            reviewer: self.review_with.as_deref().map(parse_reviewer).transpose()?,
            budget: self.budget,
            check: check_command(cx, self.check.as_ref())?,
            setup: SetUp::choose(cx, self.setup.as_ref()),
            onto: self.onto.clone(),
            time_limit: self.time_limit.or(default_time_limit),
            hook: Hook(self.on_event.clone()),
            max_attempts: self.max_attempts,
            max_failures: self.max_failures,
            repeats: self.repeat || is_fleet,
            waits: self.wait,
            resumes: self.resume || is_fleet,
            uses_worktree: self.worktree || is_unattended,
            commits: self.commit || self.with.is_some(),
            pushes: self.push || (is_unattended && remote::is_shared(cx)),
            submits: self.review || is_unattended,
            lands: self.land,
            method: self.method,
            shares_output: self.share_output,
            diverts_output,
        };
        config.work.terms.run =
            Some(if config.submits { OnSuccess::Submits } else { OnSuccess::Finishes });
        self.check_possible(cx, &config)?;
        config.work.acting = self.choose_actor(cx)?;
        Ok(config)
    }

    /// Returns the part that this process plays: a worker or the lander if a supervisor started it,
    /// and otherwise what the flags ask for.
    fn mode(&self) -> Mode {
        match (Member::current().map(|member| member.role), &self.id) {
            (Some(MemberRole::Worker), _) => Mode::Worker,
            (Some(MemberRole::Lander), _) => Mode::Lander,
            (None, Some(id)) => Mode::One(id.clone()),
            (None, None) if self.is_fleet() => Mode::Supervisor { workers: self.jobs.unwrap_or(1) },
            (None, None) => Mode::Next,
        }
    }

    /// Refuses a configuration that cannot work: a flag without another that it needs, a push with
    /// no remote, a command that cannot start, or a check or target branch that is unusable.
    fn check_possible(&self, cx: &Context, config: &RunConfig) -> Result<()> {
        // Each row says whether a flag lacks another that it needs, and names the two.
        let requirements = [
            (config.pushes && !config.uses_worktree, "--push", "--worktree"),
            (config.commits && !config.uses_worktree, "--commit", "--worktree"),
            (self.setup.is_some() && !config.uses_worktree, "--setup", "--worktree"),
            (config.max_failures.is_some() && !config.repeats, "--max-failures", "--loop"),
            (config.reviewer.is_some() && !config.uses_worktree, "--review-with", "--worktree"),
            (
                config.budget.is_some() && config.coding_agents().next().is_none(),
                "--budget",
                "--with",
            ),
        ];
        if let Some((_, flag, other)) = requirements.iter().find(|(is_lacking, ..)| *is_lacking) {
            return Err(Error::invalid(format!("{flag} needs {other}"))
                .fix(format!("run it again with {other}")));
        }
        if self.is_fleet() && self.work.acting.token.is_some() {
            return Err(Error::invalid(
                "a token belongs to one claim, so it does not go with --jobs",
            ));
        }
        if config.pushes && (remote::code_remote(cx).is_none() || cx.store.options.offline) {
            return Err(Error::invalid(
                "the work is to be pushed, but there is no remote to push to",
            ));
        }
        check_agents(cx, config)?;
        let own_program = self.command.first().filter(|_| self.with.is_none());
        if let Some(program) = own_program.filter(|program| !host::may_start(program)) {
            return Err(cannot_start(program, std::io::ErrorKind::NotFound.into()));
        }
        if config.uses_worktree {
            if let Some(check) = &config.check {
                require_committed(cx, check)?;
            }
            config.target(cx)?.fetch_if_possible()?;
        }
        if config.lands {
            if config.check.is_none() {
                return Err(missing_check_error(prose("run it again with --check <command>")));
            }
            lander::check_possible(cx, &config.target(cx)?)?;
        }
        Ok(())
    }

    /// Chooses the name under which the run claims work.
    ///
    /// A name that was given is used as it is. An unnamed run gets a name of its own, since two
    /// runs in one worktree would otherwise both have the same claim. The exception is a run on an
    /// ID that its caller has claimed already, which continues that claim.
    fn choose_actor(&self, cx: &Context) -> Result<ActorArgs> {
        let requested = self.work.acting.clone();
        let actor_named = |name: Agent| ActorArgs { agent: Some(name), ..requested.clone() };
        let member = Member::current().map(|member| member.name);
        let caller = cx.identity(member.as_ref().or(requested.agent.as_ref()))?;
        let Some(instance) = &caller.instance else { return Ok(actor_named(caller.name)) };
        let name = shorten(caller.name.as_str(), 100);
        if self.is_fleet() {
            // The name is the same in this clone each time, so that a restarted fleet resumes.
            let clone_id = instance.get(..6).unwrap_or(instance);
            return Ok(actor_named(Agent::from_prose(&format!("{name}/{clone_id}"))));
        }
        if self.resume {
            return Err(Error::invalid("--resume takes back a name's claim, so it needs a name")
                .fix("run it again with --agent NAME"));
        }
        let ledger = cx.peek()?;
        let slot = match &self.id {
            Some(id) => Some(ledger.slot(&id.resolve(&ledger)?, cx.now())?),
            None => None,
        };
        let live = slot.as_ref().and_then(|slot| slot.live());
        Ok(match live.filter(|claim| claim.is_held_by(&caller)) {
            Some(claim) => ActorArgs {
                token: requested.token.or(Some(claim.token)),
                ..actor_named(caller.name)
            },
            None => actor_named(Agent::from_prose(&format!(
                "{name}/run-{:06x}",
                fastrand::u32(..1 << 24)
            ))),
        })
    }
}

/// Reads `--review-with`: the name of a coding agent, or else a shell command.
fn parse_reviewer(text: &str) -> Result<Reviewer> {
    if let Ok(agent) = text.parse() {
        return Ok(Reviewer::Agent(agent));
    }
    // A misspelt name would otherwise fail every attempt.
    let is_one_word = text.trim().chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
    if is_one_word && !host::may_start(text.trim().as_ref()) {
        let message = format!("{} is neither a coding agent nor a program", quoted(text));
        return Err(Error::invalid(message).fix(format!(
            "give --review-with a shell command, or one of {}",
            list(CodingAgent::ALL)
        )));
    }
    Ok(Reviewer::Command(text.into()))
}

/// Refuses a coding agent that is not installed, a reviewing script that is missing, and a
/// budget in dollars for an agent that reports none.
fn check_agents(cx: &Context, config: &RunConfig) -> Result<()> {
    if let (Some(Budget::Dollars(_)), Some(agent)) = (config.budget, config.coding_agents().next())
        && !agent.driver().reports_dollars()
    {
        let message =
            format!("{agent} reports no dollars, so a budget in dollars could not stop it");
        return Err(Error::invalid(message)
            .fix("run it again with a budget in tokens, such as --budget 5M"));
    }
    if let Some(Reviewer::Command(line)) = &config.reviewer {
        require_committed(cx, line)?;
        // A task may create its check, but never its own reviewer.
        let script = line.split_whitespace().next().and_then(|word| word.strip_prefix("./"));
        if let Some(script) = script.filter(|script| !delivery::is_committed(cx.repo(), script)) {
            return Err(cannot_start(script.as_ref(), std::io::ErrorKind::NotFound.into()));
        }
    }
    config.coding_agents().try_for_each(require_installed)
}
