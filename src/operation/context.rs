//! The context in which a command runs: the open repository, and the identity of the caller.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;

use crate::coding_agents::Conversations;
use crate::git::{Repo, checkout, identity, text};
use crate::ledger::{Author, Decider, LedgerReader, Options, Remarks, Snapshot, Store};
use crate::model::claim::Slot;
use crate::model::{Agent, Error, Identity, Result, Time};
use crate::plan::ledger_view::LedgerView;
use crate::plan::text_digests::TextDigests;
use crate::sys::files::fingerprint;
use crate::sys::{Call, Clock, Progress, descendants, host};
use crate::working_files::Workdir;

/// What a front end knows about a caller who may not have given a name.
#[derive(Clone, Default)]
pub struct Caller {
    /// The `name/version` of the MCP client, which is the caller's default name. It is `None` on
    /// the command line, where git's user name is the default.
    pub client: Option<Agent>,
    /// A value that tells this caller apart from others of the same name, such as one that is
    /// unique to a server process. If it is `None`, the worktree's fingerprint is used.
    pub place: Option<String>,
    /// The conversations with coding agents that the caller is in. Unnamed callers in different
    /// conversations count as different agents.
    pub conversations: Conversations,
    /// Whether the work is done in another checkout, so that this checkout's branch and commit must
    /// not be recorded for it.
    pub works_elsewhere: bool,
    /// Whether the caller is a worker of `run`, which records what its command has done.
    pub is_worker: bool,
    /// Whether the caller has said that what looks like a secret in their text is none.
    pub allows_secret: bool,
    /// What the caller's web page shows, if the caller is in a browser. Such a caller sees the
    /// ledger's text, and no working file.
    pub page: Option<PageState>,
}

/// What a web page showed of an artifact when the user sent a request about it.
#[derive(Clone, Default, serde::Deserialize)]
pub struct PageState {
    /// The digests of the version that the page showed.
    pub reading: Option<TextDigests>,
    /// The body that an edit started from.
    pub body: Option<String>,
    /// The key that makes it safe to send the request again.
    #[serde(skip)]
    pub idempotency_key: Option<IdempotencyKey>,
}

/// A key that gives every retry of one browser action the same operation ID, so that the action is
/// stored at most once.
#[derive(Clone)]
pub struct IdempotencyKey {
    /// The operation ID that all the tries share.
    pub operation: String,
    /// The ledger's sequence number before the first try.
    pub since: u64,
}

/// The settings and services of one call of a command: everything that is needed to open a
/// `Context`, in any thread.
#[derive(Clone)]
pub struct Invocation {
    /// The directory to run in, from `-C` or a tool's `workspace`. `None` means the current
    /// directory.
    pub dir: Option<PathBuf>,
    pub options: Options,
    pub caller: Caller,
    pub clock: Arc<dyn Clock>,
    pub progress: Arc<dyn Progress>,
    /// The handle through which the call is cancelled.
    pub call: Arc<Call>,
    /// The function that decides other writers' requests, when this process pushes them along with
    /// its own.
    pub decider: Decider,
}

/// What a command runs with: the clone's ledger store, the warnings collected for the reply, and
/// the invocation from which it was opened.
pub struct Context {
    pub store: Store,
    pub remarks: Remarks,
    pub invocation: Invocation,
}

impl Invocation {
    /// Opens the repository, and returns a fresh context for running a command in it.
    pub fn open(&self) -> Result<Context> {
        let Self { dir, options, clock, progress, call, .. } = self.clone();
        let repo = Repo::open(dir.as_deref())?;
        let last_ties = Default::default();
        let store = Store { repo, clock, progress, options, call, last_relations: last_ties };
        Ok(Context { store, remarks: Remarks::default(), invocation: self.clone() })
    }

    /// Returns a copy for a caller whose work is in a separate worktree, so that its writes do not
    /// record this checkout's branch and commit.
    pub fn working_elsewhere(&self) -> Self {
        Self { caller: Caller { works_elsewhere: true, ..self.caller.clone() }, ..self.clone() }
    }
}

impl Context {
    pub fn repo(&self) -> &Repo {
        &self.store.repo
    }

    /// Returns the folder of working files, or `None` in a bare repository.
    pub fn workdir(&self) -> Option<Workdir<'_>> {
        Workdir::open(self.repo(), &*self.store.clock, self.store.options.timeout)
    }

    pub fn now(&self) -> Time {
        self.store.now()
    }

    /// Adds a warning to the command's reply.
    pub fn warn(&self, warning: impl Into<String>) {
        self.remarks.warn(warning);
    }

    fn reader(&self) -> LedgerReader<'_> {
        LedgerReader { store: &self.store, remarks: &self.remarks }
    }

    /// Returns the current ledger. If the remote is unreachable, it warns and returns the mirror.
    pub fn read(&self) -> Result<Snapshot<'_>> {
        self.reader().read()
    }

    /// Returns the current ledger, for an answer on which others act. Unlike `read`, it falls back
    /// to the mirror only with `--offline`.
    pub fn read_current(&self) -> Result<Snapshot<'_>> {
        self.reader().read_current()
    }

    /// Returns the clone's copy of the ledger without contacting the remote. If that is a mirror,
    /// the reply says so and gives its age.
    pub fn read_without_fetching(&self) -> Result<Snapshot<'_>> {
        self.reader().read_without_asking()
    }

    /// Returns the clone's copy of the ledger, without contacting the remote or adding anything to
    /// the reply.
    pub fn peek(&self) -> Result<Snapshot<'_>> {
        self.reader().peek()
    }

    /// Returns the name of a caller who gave none: the MCP client's, or else git's user name.
    fn default_name(&self) -> Agent {
        self.invocation.caller.client.clone().unwrap_or_else(|| identity::user(self.repo()))
    }

    /// Returns who the caller is: `explicit_name`, or else `FORGEPLAN_AGENT`, or else the default
    /// name.
    ///
    /// Many callers share the default name, so that comes with an instance: a digest of the
    /// caller's worktree or server, and of its conversation.
    pub fn identity(&self, explicit_name: Option<&Agent>) -> Result<Identity> {
        if let Some(name) = explicit_name.cloned().or(name_from_environment()?) {
            return Ok(Identity::named(name));
        }
        let Caller { place, conversations, .. } = &self.invocation.caller;
        let place = place.clone().unwrap_or_else(|| self.worktree_fingerprint());
        let instance = text::digest(&format!("{place}\n{}", conversations.key()));
        let name = if conversations.is_empty() { None } else { self.name_on_claims(&instance) };
        Ok(Identity { name: name.unwrap_or_else(|| self.default_name()), instance: Some(instance) })
    }

    /// Returns the name under which an instance has claimed work. A conversation's shell and its
    /// tools have different default names, and this lets each act on the other's claims.
    fn name_on_claims(&self, instance: &str) -> Option<Agent> {
        let slots = self.peek().ok()?.claims(self.now()).ok()?;
        let mut claims = slots.values().filter_map(Slot::live);
        claims
            .find(|claim| claim.instance.as_deref() == Some(instance))
            .map(|claim| claim.agent_id.clone())
    }

    /// Returns a string that identifies this worktree: the fingerprint of a marker file, which is
    /// created on first use.
    ///
    /// It stays the same when the clone moves or its machine is renamed, and differs in a copy. In
    /// a container, or if the file has no fingerprint, the host's name is part of it.
    pub fn worktree_fingerprint(&self) -> String {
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

    /// Returns the author of a new operation: the agent that it is for, who ran the command, and
    /// the checkout that it comes from.
    pub fn author(&self, explicit_name: Option<&Agent>) -> Result<Author> {
        let agent = self.identity(explicit_name)?;
        let actor = name_from_environment()?.unwrap_or_else(|| self.default_name());
        // The actor is recorded only if it is someone other than the agent.
        let actor = if actor == agent.name { None } else { Some(actor) };
        let person = Some(identity::user(self.repo()));
        let is_under_run = self.invocation.caller.is_worker || descendants::has_mark();
        let allows_secret = self.invocation.caller.allows_secret && !is_under_run;
        if self.invocation.caller.works_elsewhere {
            return Ok(Author {
                person,
                is_under_run,
                allows_secret,
                ..Author::new(agent, actor, Default::default())
            });
        }
        // The checkout is recorded unless the agent's instance identifies it already. A named agent
        // has no instance, and a server's instance ends with its process.
        let needs_checkout = agent.instance.is_none() || self.invocation.caller.place.is_some();
        let checkout = needs_checkout.then(|| text::digest(&self.worktree_fingerprint()));
        Ok(Author {
            checkout,
            person,
            is_under_run,
            allows_secret,
            ..Author::new(agent, actor, checkout::position(self.repo()))
        })
    }

    /// Refuses an action that only a person may take, if this process was started by `run`.
    /// `action` is the phrase that follows "cannot" in the error.
    pub fn require_person(&self, action: &str) -> Result<()> {
        if !descendants::descends_from_marked() {
            return Ok(());
        }
        Err(Error::only_for_a_person(action))
    }

    /// Resolves a path that the caller gave against the directory of `-C` or `workspace`.
    pub fn resolve_path(&self, path: &std::path::Path) -> PathBuf {
        self.invocation.dir.clone().unwrap_or_default().join(path)
    }

    /// Returns the project's name, which is that of the worktree's root folder, or "ledger" in a
    /// bare repository.
    pub fn project_name(&self) -> String {
        let name = self.repo().worktree().and_then(|root| root.file_name());
        name.map_or("ledger".into(), |name| name.to_string_lossy().into_owned())
    }
}

/// Returns the agent name in `FORGEPLAN_AGENT`, or `None` if that is unset or blank.
fn name_from_environment() -> Result<Option<Agent>> {
    let name = std::env::var("FORGEPLAN_AGENT").unwrap_or_default();
    if name.trim().is_empty() {
        return Ok(None);
    }
    name.parse::<Agent>().map(Some).map_err(|error| error.within("FORGEPLAN_AGENT"))
}
