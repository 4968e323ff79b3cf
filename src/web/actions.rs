//! Performs the actions that a page may ask for. Each action is a command, limited to some of its
//! arguments.

use std::sync::{Mutex, PoisonError};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::llm::loose_json;
use crate::model::text::quoted;
use crate::model::{Error, ErrorCode, ErrorKind, Result};
use crate::operation::context::{IdempotencyKey, Invocation, PageState};
use crate::operation::definition::Operation;
use crate::ops::deciding::deprecate;
use crate::ops::everyday::{accept, comment, new, review};
use crate::ops::writing::update;
use crate::plan::text_digests::body_digest;

/// A command that a page may run.
struct PageAction {
    name: &'static str,
    /// The arguments that a page may give, separated by spaces. None of them reads a file, forces
    /// anything or acts as someone else.
    arguments: &'static str,
    perform: fn(&Invocation, &Value) -> Result<Value>,
}

const fn action<O: Operation + DeserializeOwned>(arguments: &'static str) -> PageAction {
    PageAction { name: O::ABOUT.name, arguments, perform: perform::<O> }
}

const ACTIONS: [PageAction; 6] = [
    action::<comment::Request>("id text on follows reply resolve approve request_changes"),
    action::<review::Request>("id ask withdraw"),
    action::<accept::Request>("id"),
    action::<deprecate::Reject>("id reason"),
    action::<new::Request>("kind title body in"),
    action::<update::Request>(
        "id title body message amend resolve if_revision priority assign unhold",
    ),
];

/// Parses a command's arguments from JSON, runs the command, and returns its reply as JSON.
fn perform<O: Operation + DeserializeOwned>(
    invocation: &Invocation,
    arguments: &Value,
) -> Result<Value> {
    let reply = invocation.perform(&loose_json::parse::<O>(arguments).map_err(Error::invalid)?);
    reply.result.as_ref().map_err(Error::clone)?;
    serde_json::to_value(reply).map_err(Error::internal)
}

/// What a page sends in order to write to the ledger.
#[derive(Deserialize)]
pub struct ActionRequest {
    /// A key that stays the same for each try at one action, so that a second click or a retry
    /// writes nothing more.
    key: String,
    arguments: Map<String, Value>,
    /// The ledger's sequence number when the key was made.
    #[serde(default)]
    since: u64,
    #[serde(default)]
    shown: PageState,
}

/// Performs the pages' actions one at a time, so that they keep their order.
#[derive(Default)]
pub struct ActionRunner(Mutex<()>);

impl ActionRunner {
    /// Runs the command `name` for a page, if pages may run it with these arguments. A repeated
    /// request succeeds without writing again.
    pub fn perform(
        &self,
        invocation: &Invocation,
        name: &str,
        request: ActionRequest,
    ) -> Result<Value> {
        let Some(action) = ACTIONS.iter().find(|action| action.name == name) else {
            return Err(Error::new(
                ErrorCode::NotFound,
                format!("a page cannot {}", quoted(name)),
                "",
            ));
        };
        let is_allowed = |key: &str| action.arguments.split(' ').any(|allowed| allowed == key);
        if let Some(key) = request.arguments.keys().find(|key| !is_allowed(key)) {
            return Err(Error::invalid(format!("a page cannot give {name} {}", quoted(key))));
        }
        // Otherwise the command would approve a text that nobody has shown.
        if request.arguments.contains_key("approve") && request.shown.reading.is_none() {
            return Err(Error::invalid("an approval must say which text the page shows"));
        }

        // The arguments are part of the key, so a text that was changed after a try is a new action.
        let arguments = Value::from(request.arguments);
        let operation = body_digest(&format!("{} {name} {arguments}", request.key));
        let mut invocation = invocation.clone();
        let once = Some(IdempotencyKey { operation, since: request.since });
        invocation.caller.page = Some(PageState { idempotency_key: once, ..request.shown });

        let _guard = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        match (action.perform)(&invocation, &arguments) {
            Err(error) if error.kind == Some(ErrorKind::StoredAlready) => {
                Ok(json!({ "id": error.detail("id") }))
            }
            result => result,
        }
    }
}
