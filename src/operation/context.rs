//! Who is calling, and on which repository.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use crate::git::{Repo, checkout, identity, text};
use crate::ledger::{Author, Decider, Options, Reader, Remarks, Snapshot, Store};
use crate::model::{Agent, Error, Identity, Result, Time};
use crate::plan::text_digests::TextDigests;
use crate::sys::files::fingerprint;
use crate::sys::{Call, Clock, Progress, descendants, host};
use crate::working_files::Workdir;

/// What a front end knows about a caller who may not have given a name.
#[derive(Clone, Default)]
pub struct Caller {
    /// An MCP client's `name/version`. On the command line, git's user serves.
    pub client: Option<Agent>,
    /// What tells this caller from another of the same name. By default, the worktree.
    pub place: Option<String>,
    pub conversation: Option<String>,
    /// The work is done in another checkout, so this one's branch says nothing about it.
    pub works_elsewhere: bool,
    /// The caller is a worker of `run`, which records what its command has done.
    pub is_worker: bool,
    /// The caller is in a browser, and sees the ledger's text and no working file.
    pub page: Option<PageState>,
}

/// What a page shows of the artifact that a request is about.
#[derive(Clone, Default, serde::Deserialize)]
pub struct PageState {
    pub reading: Option<TextDigests>,
    /// The body that an edit started from.
    pub body: Option<String>,
    #[serde(skip)]
    pub once: Option<IdempotencyKey>,
}

/// Makes each try at one action the same operation, so that a second try stores nothing more.
#[derive(Clone)]
pub struct IdempotencyKey {
    pub operation: String,
    /// The ledger's sequence number before the first try.
    pub since: u64,
}

/// Everything needed to open a context, in any thread.
#[derive(Clone)]
pub struct Invocation {
    pub dir: Option<PathBuf>,
    pub options: Options,
    pub caller: Caller,
    pub clock: Arc<dyn Clock>,
    pub progress: Arc<dyn Progress>,
    pub call: Arc<Call>,
    /// Decides the requests that this process carries for others.
    pub decider: Decider,
}

pub struct Context {
    pub store: Store,
    pub remarks: Remarks,
    pub invocation: Invocation,
}

impl Invocation {
    pub fn open(&self) -> Result<Context> {
        let Self { dir, options, clock, progress, call, .. } = self.clone();
        let repo = Repo::open(dir.as_deref())?;
        let last_ties = Default::default();
        let store = Store { repo, clock, progress, options, call, last_ties };
        Ok(Context { store, remarks: Remarks::default(), invocation: self.clone() })
    }

    /// For a caller whose work is in a worktree of its own.
    pub fn working_elsewhere(&self) -> Self {
        Self { caller: Caller { works_elsewhere: true, ..self.caller.clone() }, ..self.clone() }
    }
}

impl Context {
    pub fn repo(&self) -> &Repo {
        &self.store.repo
    }

    /// None in a bare repository.
    pub fn workdir(&self) -> Option<Workdir<'_>> {
        Workdir::of(self.repo(), &*self.store.clock, self.store.options.timeout)
    }

    pub fn now(&self) -> Time {
        self.store.now()
    }

    pub fn warn(&self, warning: impl Into<String>) {
        self.remarks.warn(warning);
    }

    fn reader(&self) -> Reader<'_> {
        Reader { store: &self.store, remarks: &self.remarks }
    }

    /// See `Reader` for how these differ.
    pub fn read(&self) -> Result<Snapshot<'_>> {
        self.reader().read()
    }

    pub fn read_current(&self) -> Result<Snapshot<'_>> {
        self.reader().read_current()
    }

    pub fn read_without_asking(&self) -> Result<Snapshot<'_>> {
        self.reader().read_without_asking()
    }

    pub fn peek(&self) -> Result<Snapshot<'_>> {
        self.reader().peek()
    }

    fn default_name(&self) -> Agent {
        self.invocation.caller.client.clone().unwrap_or_else(|| identity::user(self.repo()))
    }

    pub fn identity(&self, named: Option<&Agent>) -> Result<Identity> {
        if let Some(name) = named.cloned().or(name_from_environment()?) {
            return Ok(Identity::named(name));
        }
        let Caller { place, conversation, .. } = &self.invocation.caller;
        let place = place.clone().unwrap_or_else(|| self.worktree_mark());
        let seed = format!("{place}\n{}", conversation.as_deref().unwrap_or_default());
        Ok(Identity { name: self.default_name(), instance: Some(text::digest(&seed)) })
    }

    /// Stays the same when the clone moves or its machine is renamed, and differs in a copy.
    fn worktree_mark(&self) -> String {
        const FILE: &str = "instance";
        let state = self.repo().worktree_state();
        let file = state.path(FILE);
        if !file.exists() {
            let _ = std::fs::create_dir_all(state.path("")).and_then(|()| File::create_new(&file));
            state.share(FILE);
        }
        match fingerprint(&file) {
            Some(mark) if host::is_container() => format!("{} {mark}", host::hostname()),
            Some(mark) => mark,
            None => format!("{} {}", host::hostname(), file.display()),
        }
    }

    /// Who writes, for a new operation.
    pub fn author(&self, named: Option<&Agent>) -> Result<Author> {
        let agent = self.identity(named)?;
        let actor = name_from_environment()?.unwrap_or_else(|| self.default_name());
        let actor = (actor != agent.name).then_some(actor);
        let person = Some(identity::user(self.repo()));
        let is_under_run = self.invocation.caller.is_worker || descendants::has_mark();
        if self.invocation.caller.works_elsewhere {
            return Ok(Author {
                person,
                is_under_run,
                ..Author::new(agent, actor, Default::default())
            });
        }
        // A server's instance ends with its process, so its claims say where they were made too.
        let is_placeless = agent.instance.is_none() || self.invocation.caller.place.is_some();
        let checkout = is_placeless.then(|| text::digest(&self.worktree_mark()));
        Ok(Author {
            checkout,
            person,
            is_under_run,
            ..Author::new(agent, actor, checkout::position(self.repo()))
        })
    }

    /// Refuses what only a person may do, if `run` has started this process. `action` follows "cannot".
    pub fn require_person(&self, action: &str) -> Result<()> {
        if !descendants::descends_from_marked() {
            return Ok(());
        }
        Err(Error::only_for_a_person(action))
    }

    /// A path that the caller gave, which is relative to `-C` or `workspace`.
    pub fn resolve(&self, path: &std::path::Path) -> PathBuf {
        self.invocation.dir.clone().unwrap_or_default().join(path)
    }

    pub fn project(&self) -> String {
        let name = self.repo().worktree().and_then(|top| top.file_name());
        name.map_or("ledger".into(), |name| name.to_string_lossy().into_owned())
    }
}

/// The name that the environment gives to everything this process does.
fn name_from_environment() -> Result<Option<Agent>> {
    let name = std::env::var("FORGEPLAN_AGENT").unwrap_or_default();
    if name.trim().is_empty() {
        return Ok(None);
    }
    name.parse::<Agent>().map(Some).map_err(|error| error.within("FORGEPLAN_AGENT"))
}
