//! `run --jobs`: starts each worker as a process of its own, and replaces those that die.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use super::config::RunConfig;
use super::member::{Member, Role};
use super::queue_notes;
use super::report::RunReport;
use crate::git::text::digest;
use crate::model::text::shorten;
use crate::model::{Agent, Note, Slot};
use crate::operation::prelude::*;
use crate::ops::everyday::release;
use crate::plan::work_state::WorkState;
use crate::runner::control::RunControl;
use crate::runner::events::{Order, WorkerEvent};
use crate::services::grant_claim::Ids;
use crate::sys::group::{exit_code, send_signal};
use crate::sys::host;

/// A member that dies this often without getting anywhere would go on doing so.
const MOST_DEATHS: u32 = 5;
/// From this on, an exit code is that of a panic or of a signal.
const DEATH: u8 = 100;

/// A worker or the lander, with its process.
struct Supervised {
    identity: Member,
    process: Option<Child>,
    /// It was told that it may begin an attempt, and has not yet.
    may_begin: bool,
    deaths: u32,
}

/// A member's place in the list, and its news. None once it has no more.
type Message = (usize, Option<WorkerEvent>);

struct Supervisor<'s, 'c> {
    config: &'s RunConfig,
    control: &'s mut RunControl<'c>,
    members: Vec<Supervised>,
    post: Sender<Message>,
    attempts: u32,
    ran: RunReport,
    trouble: Option<Error>,
}

pub fn supervise(config: &RunConfig, workers: u32, control: &mut RunControl) -> Result<RunReport> {
    let cx = control.cx;
    let fleet = cx.identity(config.acting().agent.as_ref())?.name;
    let lock =
        cx.repo().shared_state().try_lock(&format!("fleets/{}.lock", digest(fleet.as_str())))?;
    let _lock = lock.ok_or_else(|| {
        let message = format!("the workers of {fleet} are running in this clone already");
        Error::invalid(message).fix("run it again with another --agent")
    })?;
    // The target may have been mended since an earlier lander gave up on it.
    queue_notes::note_lander_idle(cx, None);
    if let Err(error) = release_claims_beyond(cx, &fleet, workers) {
        control.tell(error.message);
    }
    let workers = (1..=workers).map(|number| (Role::Worker, number.to_string()));
    let lander = config.lands.then(|| (Role::Lander, "lander".into()));
    let members = workers.chain(lander).map(|(role, suffix)| {
        let name = member_name(&fleet, suffix);
        Supervised { identity: Member { role, name }, process: None, may_begin: false, deaths: 0 }
    });
    let (post, messages) = mpsc::channel();
    let mut supervisor = Supervisor {
        config,
        control,
        members: members.collect(),
        post,
        attempts: 0,
        ran: RunReport::default(),
        trouble: None,
    };
    for at in 0..supervisor.members.len() {
        supervisor.start(at)?;
    }
    let mut shown = None;
    while supervisor.members.iter().any(|member| member.process.is_some()) {
        supervisor.forward_signals();
        match messages.recv_timeout(Duration::from_millis(50)) {
            Ok((at, Some(news))) => supervisor.hear(at, news),
            Ok((at, None)) => supervisor.reap(at)?,
            Err(_) if shown != Some(cx.store.tip().ok()) => {
                shown = Some(cx.store.tip().ok());
                let _ = supervisor.show_progress();
            }
            Err(_) => {}
        }
    }
    let trouble = supervisor.trouble.filter(|_| supervisor.control.stopped().is_none());
    trouble.map_or(Ok(supervisor.ran), Err)
}

fn member_name(fleet: &Agent, suffix: impl std::fmt::Display) -> Agent {
    Agent::from_prose(&format!("{}-{suffix}", shorten(fleet.as_str(), 110)))
}

/// Gives up what an earlier, larger fleet of this name still has claimed. No worker will come back for it.
fn release_claims_beyond(cx: &Context, fleet: &Agent, workers: u32) -> Result<()> {
    const MOST_WORKERS: u32 = 64;
    let gone =
        Vec::from_iter((workers + 1..=MOST_WORKERS).map(|number| member_name(fleet, number)));
    let claims = cx.peek()?.claims(cx.now())?;
    let live = claims.values().filter_map(Slot::live);
    for claim in live.filter(|claim| claim.run.is_some() && gone.contains(&claim.agent_id)) {
        let release = release::Request {
            ids: Ids::one(&claim.id),
            ending: Default::default(),
            note: Some(Note::fitted("its fleet was started again with fewer workers")),
            whereabouts: Default::default(),
            force: false,
            acting: ActorArgs { agent: Some(claim.agent_id.clone()), token: Some(claim.token) },
        };
        release.run(cx)?;
    }
    Ok(())
}

impl Supervisor<'_, '_> {
    fn start(&mut self, at: usize) -> Result<()> {
        let member = &mut self.members[at];
        let started = host::own_command().and_then(|mut command| {
            member.identity.assign_to(&mut command);
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()
        });
        let mut process = started.map_err(|error| Error::storage("start a worker", error))?;
        let lines = process.stdout.take().map(BufReader::new);
        let post = self.post.clone();
        std::thread::spawn(move || {
            let lines = lines.into_iter().flat_map(BufRead::lines).map_while(Result::ok);
            for news in lines.filter_map(|line| serde_json::from_str(&line).ok()) {
                let _ = post.send((at, Some(news)));
            }
            let _ = post.send((at, None));
        });
        member.process = Some(process);
        self.show(at, &WorkerEvent::Status("starting".into()));
        Ok(())
    }

    fn show(&self, at: usize, news: &WorkerEvent) {
        if let Some(events) = self.control.events() {
            events.hear(Some(&self.members[at].identity.name), news);
        }
    }

    fn show_progress(&self) -> Result<()> {
        let cx = self.control.cx;
        let ledger = cx.peek()?;
        let catalog = ledger.catalog()?;
        let claims = ledger.claims(cx.now())?;
        let board = self.config.work.filter.board(&catalog, &claims, &ledger.meta().settings())?;
        let total = board.count(|standing| !matches!(standing, WorkState::Open { .. }));
        if let Some(events) = self.control.events() {
            events.progress(board.count(|standing| *standing == WorkState::Finished), total);
        }
        Ok(())
    }

    fn forward_signals(&mut self) {
        for signal in self.control.signals() {
            let processes = self.members.iter().filter_map(|member| member.process.as_ref());
            processes.for_each(|process| send_signal(process, signal));
        }
    }

    fn hear(&mut self, at: usize, news: WorkerEvent) {
        // The first error ends the run, and is shown then.
        if !matches!(news, WorkerEvent::Quit { .. }) || self.trouble.is_some() {
            self.show(at, &news);
        }
        let member = &mut self.members[at];
        match news {
            WorkerEvent::AsksToBegin => self.answer(at),
            WorkerEvent::Began => {
                (member.may_begin, member.deaths, self.attempts) = (false, 0, self.attempts + 1)
            }
            WorkerEvent::Ended(ended) => self.ran.note(ended),
            WorkerEvent::Quit { code, message, fix } => {
                self.trouble
                    .get_or_insert(Error::new(code, message, fix).within(&member.identity.name));
            }
            WorkerEvent::Message(_) | WorkerEvent::Status(_) => {}
        }
    }

    fn answer(&mut self, at: usize) {
        self.members[at].may_begin = false;
        let promised = self.members.iter().filter(|member| member.may_begin).count() as u32;
        let may_begin = self.config.max_attempts.is_none_or(|most| self.attempts + promised < most);
        self.members[at].may_begin = may_begin;
        self.members[at].order(if may_begin { Order::Begin } else { Order::DoNotBegin });
    }

    fn reap(&mut self, at: usize) -> Result<()> {
        let member = &mut self.members[at];
        member.may_begin = false;
        // Waiting would close its stdin, and so kill one that is just ending.
        let status = member.process.take().and_then(|mut process| {
            let _open = process.stdin.take();
            process.wait().ok()
        });
        let code = status.map_or(0, exit_code);
        if code >= DEATH && !self.control.is_stopped() {
            member.deaths += 1;
            if member.deaths < MOST_DEATHS {
                self.show(
                    at,
                    &WorkerEvent::Message(format!("died with exit code {code}, and is replaced")),
                );
                self.start(at)?;
            } else {
                let message = format!("{} died {MOST_DEATHS} times in a row", member.identity.name);
                self.trouble.get_or_insert(Error::new(
                    ErrorCode::CommandFailed,
                    message,
                    "run it again with FORGEPLAN_LOG=debug",
                ));
            }
        }
        if self.members[at].process.is_none() {
            self.show(at, &WorkerEvent::Status("ended".into()));
        }
        let is_left = |role: Role| {
            self.members
                .iter()
                .any(|member| member.process.is_some() && member.identity.role == role)
        };
        if self.config.lands && !(is_left(Role::Lander) && is_left(Role::Worker)) {
            // Work that nobody can land would only pile up.
            let has_lander_failed = !is_left(Role::Lander) && self.trouble.is_some();
            let order = if has_lander_failed { Order::Drain } else { Order::WindDown };
            self.members.iter_mut().for_each(|member| member.order(order));
        }
        Ok(())
    }
}

impl Supervised {
    /// One that has died is noticed by other means.
    fn order(&mut self, order: Order) {
        if let Some(orders) = self.process.as_mut().and_then(|process| process.stdin.as_mut()) {
            let _ = writeln!(orders, "{order}");
        }
    }
}
