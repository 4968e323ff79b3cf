//! Supervises the fleet of `run --jobs`: starts each worker as a process of its own, and replaces
//! those that die.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use super::config::RunConfig;
use super::member::{Member, MemberRole};
use super::queue_notes;
use super::report::RunReport;
use crate::git::text::digest;
use crate::model::text::shorten;
use crate::model::{Agent, Note, Slot};
use crate::operation::prelude::*;
use crate::ops::everyday::release;
use crate::plan::work_state::WorkState;
use crate::runner::control::RunControl;
use crate::runner::events::{SupervisorOrder, WorkerEvent};
use crate::services::grant_claim::Ids;
use crate::sys::host;
use crate::sys::process_group::{exit_code, send_signal};

/// How often a member may die without beginning an attempt before it is no longer replaced.
const MOST_DEATHS: u32 = 5;
/// The lowest exit code that means a panic or a signal.
const LOWEST_CRASH_CODE: u8 = 100;

/// A worker or the lander, with its process.
struct Supervised {
    identity: Member,
    process: Option<Child>,
    /// Whether the member has been told that it may begin an attempt, and has not begun it yet.
    may_begin: bool,
    /// How often the member has died since it last began an attempt.
    deaths: u32,
}

/// A member's index and its next event. The event is None once the member has closed its stdout.
type MemberMessage = (usize, Option<WorkerEvent>);

/// The state of a running fleet.
struct Supervisor<'s, 'c> {
    config: &'s RunConfig,
    control: &'s mut RunControl<'c>,
    members: Vec<Supervised>,
    /// The channel on which each member's reader thread sends that member's events.
    sender: Sender<MemberMessage>,
    /// How many attempts all the workers together have begun.
    attempts: u32,
    report: RunReport,
    /// The first error of any member, which the run ends with.
    first_error: Option<Error>,
}

/// Starts the workers, and a lander if the run lands work, and handles their events until all have
/// ended. Only one fleet of a name can run in a clone.
pub fn supervise(config: &RunConfig, workers: u32, control: &mut RunControl) -> Result<RunReport> {
    let cx = control.cx;
    let fleet = cx.identity(config.actor().agent.as_ref())?.name;
    let lock =
        cx.repo().shared_state().try_lock(&format!("fleets/{}.lock", digest(fleet.as_str())))?;
    let _lock = lock.ok_or_else(|| {
        let message = format!("the workers of {fleet} are running in this clone already");
        Error::invalid(message).fix("run it again with another --agent")
    })?;
    // The target may have been repaired since an earlier lander gave up on it.
    queue_notes::note_lander_idle(cx, None);
    if let Err(error) = release_claims_beyond(cx, &fleet, workers) {
        control.tell(error.message);
    }
    let workers = (1..=workers).map(|number| (MemberRole::Worker, number.to_string()));
    let lander = config.lands.then(|| (MemberRole::Lander, "lander".into()));
    let members = workers.chain(lander).map(|(role, suffix)| {
        let name = member_name(&fleet, suffix);
        Supervised { identity: Member { role, name }, process: None, may_begin: false, deaths: 0 }
    });
    let (sender, messages) = mpsc::channel();
    let mut supervisor = Supervisor {
        config,
        control,
        members: members.collect(),
        sender,
        attempts: 0,
        report: RunReport::default(),
        first_error: None,
    };
    for index in 0..supervisor.members.len() {
        supervisor.start(index)?;
    }
    let mut shown_tip = None;
    while supervisor.members.iter().any(|member| member.process.is_some()) {
        supervisor.forward_signals();
        match messages.recv_timeout(Duration::from_millis(50)) {
            Ok((index, Some(event))) => supervisor.handle_event(index, event),
            Ok((index, None)) => supervisor.reap(index)?,
            Err(_) if shown_tip != Some(cx.store.tip().ok()) => {
                shown_tip = Some(cx.store.tip().ok());
                let _ = supervisor.show_progress();
            }
            Err(_) => {}
        }
    }
    match supervisor.first_error {
        Some(error) if supervisor.control.stop_code().is_none() => Err(error),
        _ => Ok(supervisor.report),
    }
}

/// Returns the agent name of a fleet's member, such as `ana-2` or `ana-lander`.
fn member_name(fleet: &Agent, suffix: impl std::fmt::Display) -> Agent {
    Agent::from_prose(&format!("{}-{suffix}", shorten(fleet.as_str(), 110)))
}

/// Releases the claims of workers numbered above `workers`, which an earlier, larger fleet of this
/// name has left. No worker will come back for them.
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
            note: Some(Note::truncated("its fleet was started again with fewer workers")),
            whereabouts: Default::default(),
            force: false,
            cost: Default::default(),
            acting: ActorArgs { agent: Some(claim.agent_id.clone()), token: Some(claim.token) },
        };
        release.run(cx)?;
    }
    Ok(())
}

impl Supervisor<'_, '_> {
    /// Starts the process of the member at `index`, and a thread that reads its events.
    fn start(&mut self, index: usize) -> Result<()> {
        let member = &mut self.members[index];
        let started = host::restart_command().and_then(|mut command| {
            member.identity.assign_to(&mut command);
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()
        });
        let mut process = started.map_err(|error| Error::storage("start a worker", error))?;
        let lines = process.stdout.take().map(BufReader::new);
        let sender = self.sender.clone();
        std::thread::spawn(move || {
            let lines = lines.into_iter().flat_map(BufRead::lines).map_while(Result::ok);
            for event in lines.filter_map(|line| serde_json::from_str(&line).ok()) {
                let _ = sender.send((index, Some(event)));
            }
            let _ = sender.send((index, None));
        });
        member.process = Some(process);
        self.show(index, &WorkerEvent::Status("starting".into()));
        Ok(())
    }

    /// Passes a member's event to the event sink, under the member's name.
    fn show(&self, index: usize, event: &WorkerEvent) {
        if let Some(events) = self.control.events() {
            events.hear(Some(&self.members[index].identity.name), event);
        }
    }

    /// Reports how many of the selected items are finished.
    fn show_progress(&self) -> Result<()> {
        let cx = self.control.cx;
        let ledger = cx.peek()?;
        let catalog = ledger.catalog()?;
        let claims = ledger.claims(cx.now())?;
        let board = self.config.work.filter.board(&catalog, &claims, &ledger.meta().settings())?;
        let total = board.count(|work_state| !matches!(work_state, WorkState::Open { .. }));
        if let Some(events) = self.control.events() {
            events.progress(board.count(|work_state| *work_state == WorkState::Finished), total);
        }
        Ok(())
    }

    fn forward_signals(&mut self) {
        for signal in self.control.take_signals() {
            let processes = self.members.iter().filter_map(|member| member.process.as_ref());
            processes.for_each(|process| send_signal(process, signal));
        }
    }

    /// Shows a member's event, and acts on it.
    fn handle_event(&mut self, index: usize, event: WorkerEvent) {
        // The first error ends the run, and is shown then.
        if !matches!(event, WorkerEvent::Quit { .. }) || self.first_error.is_some() {
            self.show(index, &event);
        }
        let member = &mut self.members[index];
        match event {
            WorkerEvent::AsksToBegin => self.answer_request_to_begin(index),
            WorkerEvent::Began => {
                member.may_begin = false;
                member.deaths = 0;
                self.attempts += 1;
            }
            WorkerEvent::Ended(ended) => self.report.record_attempt(ended),
            WorkerEvent::Quit { code, message, fix } => {
                self.first_error
                    .get_or_insert(Error::new(code, message, fix).within(&member.identity.name));
                // A bad key or a lack of credit would stop every other worker too.
                if code == ErrorCode::ProviderFailed {
                    self.drain_workers();
                }
            }
            WorkerEvent::Used(usage) => {
                self.control.note_usage(usage);
                if self.config.is_over_budget(self.control.usage()) {
                    self.drain_workers();
                }
            }
            WorkerEvent::Message(_) | WorkerEvent::Status(_) => {}
        }
    }

    /// Tells each worker to finish its attempt, and to take no more work.
    fn drain_workers(&mut self) {
        let workers =
            self.members.iter_mut().filter(|member| member.identity.role == MemberRole::Worker);
        workers.for_each(|worker| worker.send_order(SupervisorOrder::Drain));
    }

    /// Tells a worker whether it may begin an attempt. The permissions that other workers have not
    /// used yet count toward the most attempts too.
    fn answer_request_to_begin(&mut self, index: usize) {
        self.members[index].may_begin = false;
        let promised = self.members.iter().filter(|member| member.may_begin).count() as u32;
        let may_begin = self.config.max_attempts.is_none_or(|most| self.attempts + promised < most)
            && !self.config.is_over_budget(self.control.usage());
        self.members[index].may_begin = may_begin;
        self.members[index].send_order(if may_begin {
            SupervisorOrder::Begin
        } else {
            SupervisorOrder::DoNotBegin
        });
    }

    /// Waits for a member that has closed its stdout, and replaces it if it crashed.
    fn reap(&mut self, index: usize) -> Result<()> {
        let member = &mut self.members[index];
        member.may_begin = false;
        // `wait` would close the child's stdin, and so kill a member that is just ending.
        let status = member.process.take().and_then(|mut process| {
            let _open = process.stdin.take();
            process.wait().ok()
        });
        let code = status.map_or(0, exit_code);
        if code >= LOWEST_CRASH_CODE && !self.control.is_stopped() {
            member.deaths += 1;
            if member.deaths < MOST_DEATHS {
                self.show(
                    index,
                    &WorkerEvent::Message(format!("died with exit code {code}, and is replaced")),
                );
                self.start(index)?;
            } else {
                let message = format!("{} died {MOST_DEATHS} times in a row", member.identity.name);
                self.first_error.get_or_insert(Error::new(
                    ErrorCode::CommandFailed,
                    message,
                    "run it again with FORGEPLAN_LOG=debug",
                ));
            }
        }
        if self.members[index].process.is_none() {
            self.show(index, &WorkerEvent::Status("ended".into()));
        }
        self.wind_down_if_a_role_has_ended();
        Ok(())
    }

    /// In a fleet that lands work, tells the remaining members to wind down once the lander or the
    /// last worker has ended.
    fn wind_down_if_a_role_has_ended(&mut self) {
        let is_running = |role: MemberRole| {
            self.members
                .iter()
                .any(|member| member.process.is_some() && member.identity.role == role)
        };
        if self.config.lands && !(is_running(MemberRole::Lander) && is_running(MemberRole::Worker))
        {
            // Work that nobody can land would only pile up.
            let has_lander_failed = !is_running(MemberRole::Lander) && self.first_error.is_some();
            let order =
                if has_lander_failed { SupervisorOrder::Drain } else { SupervisorOrder::WindDown };
            self.members.iter_mut().for_each(|member| member.send_order(order));
        }
    }
}

impl Supervised {
    /// Sends an order to the member. A failure is ignored, since a member that has died is noticed
    /// when its stdout closes.
    fn send_order(&mut self, order: SupervisorOrder) {
        if let Some(orders) = self.process.as_mut().and_then(|process| process.stdin.as_mut()) {
            let _ = writeln!(orders, "{order}");
        }
    }
}
