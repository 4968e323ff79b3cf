//! `run`: holds a claim for as long as a command lives.

mod keeper;

use std::ffi::OsString;
use std::process::Command;
use std::time::Duration;

use self::keeper::Keeper;
use super::{claim, next, release};
use crate::model::text::{one_line, sample, shorten};
use crate::model::time::ASSUMED_SKEW;
use crate::model::{Agent, Class, Note, Retry, Situation, Ttl};
use crate::ops::prelude::*;
use crate::session::grant::{Granted, Ids};
use crate::sys::group::{ProcessGroup, exit_code};
use crate::sys::signals::Signals;

const TICK: Duration = Duration::from_millis(25);
/// How long a command has to end by itself, once it is asked to.
const GRACE: Duration = Duration::from_secs(5);
const LONGEST_POLL: Duration = Duration::from_secs(30);

#[derive(Args)]
pub struct Request {
    /// The artifact or ticket to hold
    #[arg(required_unless_present = "next")]
    id: Option<Id>,
    /// Take whatever `forgeplan next` would
    #[arg(long, conflicts_with = "id")]
    next: bool,
    /// Go on until nothing is left, waiting for others' claims where need be
    #[arg(long = "loop", requires = "next")]
    repeat: bool,
    #[command(flatten)]
    work: next::Request,
    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    /// Tells a person how it goes.
    #[arg(skip)]
    pub tell: Option<fn(&str)>,
    /// Sends the command's output to stderr, so that stdout is only the result.
    #[arg(skip)]
    pub divert_output: bool,
}

#[derive(Default, Serialize)]
pub struct Ran {
    pub finished: Vec<Id>,
    pub failed: Vec<Id>,
    /// The command released these itself, without finishing them.
    pub handed_on: Vec<Id>,
    /// That of the last command that failed.
    pub exit_code: u8,
}

struct Runner<'a> {
    request: &'a Request,
    cx: &'a Context,
    signals: Signals,
    acting: Acting,
    /// The exit code to end with, once we have been told to stop.
    stopped: Option<u8>,
    has_worked: bool,
}

impl Operation for Request {
    type Outcome = Ran;

    fn run(&self, cx: &Context) -> Result<Answer<Ran>> {
        let signals = Signals::catch().map_err(Error::internal)?;
        let mut runner = Runner {
            request: self,
            cx,
            signals,
            acting: self.acting(cx)?,
            stopped: None,
            has_worked: false,
        };
        let mut ran = Ran::default();
        while let Some((claim, path)) = runner.take([&ran.failed[..], &ran.handed_on].concat())? {
            match runner.work(&claim, path) {
                Ok((0, Action::Finish)) => ran.finished.push(claim.id),
                Ok((0, _)) => ran.handed_on.push(claim.id),
                Err(error) if !self.repeat => return Err(error),
                // Trouble with one item does not end a loop, but a command that cannot start does.
                Err(error)
                    if error.situation == Some(Situation::ProgramCannotStart)
                        || !is_about_one_item(&error) =>
                {
                    return Err(error);
                }
                result => {
                    ran.exit_code = result
                        .inspect_err(|error| runner.tell(&error.message))
                        .map_or(1, |(code, _)| code);
                    ran.failed.push(claim.id);
                }
            }
            if !self.repeat {
                break;
            }
        }
        ran.exit_code = runner.stopped.filter(|_| self.repeat).unwrap_or(ran.exit_code);
        let next =
            ran.failed.last().map_or("forgeplan status".into(), |id| format!("forgeplan log {id}"));
        let (failed, message) = (
            !ran.failed.is_empty(),
            format!("{} not finished; the exit code was {}", sample(&ran.failed), ran.exit_code),
        );
        Ok(Answer::new(ran, next).failing_if(failed, Code::CommandFailed, message))
    }
}

impl Request {
    /// An unnamed run is an agent of its own, or two in one worktree would both hold an ID. It
    /// may take over a claim that its caller already has.
    fn acting(&self, cx: &Context) -> Result<Acting> {
        let (mut acting, caller) =
            (self.work.acting.clone(), cx.identity(self.work.acting.agent.as_ref())?);
        if caller.instance.is_some() {
            let slot = self.id.as_ref().map(|id| cx.peek()?.slot(id, cx.now())).transpose()?;
            let held = slot
                .as_ref()
                .and_then(|slot| slot.live())
                .filter(|claim| claim.is_held_by(&caller));
            let own = format!(
                "{}/run-{:06x}",
                shorten(caller.name.as_str(), 100),
                fastrand::u32(..1 << 24)
            );
            acting.token = acting.token.or(held.map(|claim| claim.token));
            acting.agent = Some(if held.is_some() { caller.name } else { Agent::from_prose(&own) });
        }
        Ok(acting)
    }
}

impl Runner<'_> {
    fn tell(&self, news: &str) {
        self.cx.store.progress.clear();
        if let Some(tell) = self.request.tell {
            tell(news);
        }
    }

    fn ttl(&self) -> Ttl {
        self.request.work.terms.ttl_minutes.unwrap_or_default()
    }

    fn is_stopped(&mut self, mut forward: impl FnMut(i32)) -> bool {
        for signal in self.signals.pending() {
            forward(signal);
            self.stopped =
                self.stopped.or(Signals::means_stop(signal).then_some(128 + signal as u8));
        }
        self.stopped.is_some()
    }

    /// Waits for about so long, unless it is told to stop.
    fn pause(&mut self, time: Duration) {
        let clock = &self.cx.store.clock;
        let until = clock.uptime() + time.mul_f64(0.5 + fastrand::f64());
        while clock.uptime() < until && !self.is_stopped(drop) {
            clock.sleep(TICK);
        }
    }

    /// Claims the next item, with its path. None once a loop has nothing left to wait for.
    fn take(&mut self, except: Vec<Id>) -> Result<Option<(Granted, Option<String>)>> {
        let mut work = next::Request { acting: self.acting.clone(), ..self.request.work.clone() };
        if let Some(id) = &self.request.id {
            let claimed =
                claim::Request { ids: Ids::one(id), terms: work.terms, acting: work.acting }
                    .run(self.cx)?;
            let stored = self.cx.peek()?.stored(id).ok().flatten();
            return Ok(Some((claimed.outcome.first, stored.map(|stored| stored.artifact.path))));
        }
        work.filter.except = except;
        let (mut pause, mut told) = (Duration::from_millis(200), false);
        while !self.is_stopped(drop) {
            let error = match work.run(self.cx) {
                Ok(Answer { outcome, .. }) => return Ok(Some((outcome.claim, Some(outcome.path)))),
                Err(error) => error,
            };
            let may_pass = match error.code {
                Code::NothingReady | Code::Busy | Code::ClaimLost => true,
                // A remote that has answered before is worth waiting for.
                Code::RemoteUnreachable | Code::OutcomeUnknown => told || self.has_worked,
                _ => false,
            };
            if !(self.request.repeat && may_pass) {
                return Err(error);
            }
            if error.retry == Retry::Useless && error.code == Code::NothingReady {
                self.tell("nothing is left to take or to wait for");
                break;
            }
            if !std::mem::replace(&mut told, true) {
                self.tell(&format!("waiting, since {error}"));
            }
            self.pause(pause);
            pause = pause.mul_f64(1.5).min(LONGEST_POLL);
        }
        Ok(None)
    }

    /// Runs the command under the claim, and gives the claim up whatever happens. Returns the
    /// command's exit code, and whether the claim ended in a release or a finish.
    fn work(&mut self, claim: &Granted, path: Option<String>) -> Result<(u8, Action)> {
        let acting = Acting { token: Some(claim.token), ..self.acting.clone() };
        self.has_worked = true;
        for warning in self.cx.remarks.take_warnings().iter() {
            self.tell(warning);
        }
        self.tell(&format!("holding {} until {}", claim.id, claim.expires_at));
        let keeper = Keeper::start(self.cx, claim, self.ttl(), acting.clone());
        let result = self.supervise(claim, path, &keeper);
        let note = match &result {
            Ok(0) => None,
            Ok(code) => Some(format!("the command failed with exit code {code}")),
            Err(error) if error.code == Code::ClaimLost => return Err(error.clone()),
            Err(error) => Some(error.message.clone()),
        };
        let (done, note) = (note.is_none(), note.and_then(|note| note.parse::<Note>().ok()));
        let mut request =
            release::Request { ids: Ids::one(&claim.id), done, note, force: false, acting };
        let ending = loop {
            match request.run(self.cx) {
                Ok(_) => break if done { Action::Finish } else { Action::Release },
                Err(error) if error.code == Code::ClaimLost => {
                    break keeper::own_release(self.cx, claim).ok_or(error)?;
                }
                // Work that is done is worth waiting out an outage for, while the claim lasts.
                Err(error) if done && error.retry != Retry::Useless => {
                    if self.is_stopped(drop) || keeper.check(self.cx.now()).is_err() {
                        return Err(error.within("the command succeeded, but").fix(format!(
                            "forgeplan release {} --done{}",
                            claim.id,
                            self.cx.identity(self.acting.agent.as_ref())?.flag()
                        )));
                    }
                    self.pause(keeper::RETRY_EVERY);
                }
                // Edits that cannot be recorded leave the work unfinished, but it must not stay
                // held.
                Err(error) if done && is_about_one_item(&error) => {
                    (request.done, request.note) = (false, error.message.parse().ok());
                    return request.run(self.cx).and(Err(error));
                }
                Err(error) => return Err(error),
            }
        };
        self.tell(&format!(
            "{} {}",
            if ending == Action::Finish { "finished" } else { "released" },
            claim.id
        ));
        result.map(|code| (code, ending))
    }

    fn supervise(&mut self, claim: &Granted, path: Option<String>, keeper: &Keeper) -> Result<u8> {
        let (program, arguments) = self
            .request
            .command
            .split_first()
            .ok_or_else(|| Error::invalid("there is no command"))?;
        let mut command = Command::new(program);
        command.args(arguments).current_dir(self.cx.resolve(".".as_ref()));
        command
            .env("FORGEPLAN_ID", claim.id.to_string())
            .env("FORGEPLAN_AGENT", claim.agent_id.as_str());
        let file = self.cx.workdir().zip(path).map(|(workdir, path)| workdir.file(&path));
        command
            .env("FORGEPLAN_TOKEN", claim.token.to_string())
            .env("FORGEPLAN_PATH", file.unwrap_or_default());
        if self.request.divert_output {
            command.stdout(std::io::stderr());
        }
        let program = one_line(&program.to_string_lossy());
        let cannot_start = |error| {
            Error::invalid(format!("could not start {program}: {error}"))
                .situation(Situation::ProgramCannotStart)
                .with("program", &program)
                .caused_by(error)
        };
        let mut group = ProcessGroup::new(0).map_err(cannot_start)?;
        group.take_terminal();
        let mut child = group.spawn(&mut command).map_err(cannot_start)?;
        // Early enough to have ended before a rival with a fast clock can take the claim.
        let margin = GRACE.as_secs() as i64 + ASSUMED_SKEW.min(self.ttl().seconds() / 6);
        let result = loop {
            self.is_stopped(|signal| group.forward(signal));
            if let Some(status) = child.try_wait().map_err(Error::internal)? {
                break Ok(exit_code(status));
            }
            if let Err(error) = keeper.check(self.cx.now().plus(margin)) {
                break Err(error);
            }
            group.keep_awake();
            self.cx.store.clock.sleep(TICK);
        };
        self.stopped = self.stopped.or_else(|| group.interruption());
        // Whatever the command left behind would be working without a claim.
        group.stop(GRACE, || !matches!(child.try_wait(), Ok(None)));
        let _ = child.wait();
        // A command that tidies up and exits with 0 when it is told to stop has not finished the
        // work.
        result.map(|code| self.stopped.filter(|_| code == 0).unwrap_or(code))
    }
}

fn is_about_one_item(error: &Error) -> bool {
    matches!(error.code.class(), Class::Refusal | Class::Input)
}
