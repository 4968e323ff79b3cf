//! The MCP server, on stdio. It keeps no state: each call opens the repository afresh.

mod clients;
pub mod install;
mod schema;
mod stdio;
mod tools;

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;

pub use self::tools::Tool;
use crate::model::hint::{Step, word_steps_with};
use crate::model::{Agent, Error, Result};
use crate::operation::context::Invocation;
use crate::sys::Call;

/// Clients give up on a call after this long. A user whose client does not can raise `--timeout`.
const CLIENTS_PATIENCE: Duration = Duration::from_secs(60);
/// With the last look at a push in doubt, and git's time to end, a call stays under 45 s.
const CALL_LIMIT: Duration = Duration::from_secs(30);

struct Server {
    setup: Invocation,
    tools: Vec<Tool>,
}

/// Serves until stdin ends.
pub fn serve(mut setup: Invocation, tools: Vec<Tool>) -> Result<()> {
    setup.caller.place = Some(uuid::Uuid::new_v4().to_string());
    // An editor with no folder open leaves its variable as it is.
    setup.dir.take_if(|dir| dir.as_os_str().is_empty() || dir.to_string_lossy().starts_with("${"));
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Error::internal)?;
    let served = runtime.block_on(async {
        match (Server { setup, tools }).serve(stdio::Stdio::open()).await {
            Ok(running) => running.waiting().await.map(drop).map_err(Error::internal),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => {
                Err(Error::invalid(format!("the MCP client did not start a session: {error}")))
            }
        }
    });
    // A call that still waits on the remote has nobody left to answer.
    runtime.shutdown_timeout(Duration::from_secs(1));
    served
}

impl Server {
    /// A paragraph is left out if it names a tool that is not offered.
    fn instructions(&self) -> String {
        let is_offered = |rest: &str| self.tools.iter().any(|tool| rest.starts_with(tool.name));
        let paragraphs =
            include_str!("../../templates/mcp-instructions.md").split_inclusive("\n\n");
        paragraphs.filter(|text| text.split(tools::PREFIX).skip(1).all(is_offered)).collect()
    }
}

/// A step that is no tool of this server is for a person, or for an agent that has a shell.
fn word(tools: &[Tool], step: &Step) -> String {
    let tool = tools.iter().find(|tool| tool.name == step.command);
    tool.map_or_else(|| step.shell_line(None), |tool| tool.word(step))
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("forgeplan", env!("CARGO_PKG_VERSION")))
            .with_instructions(self.instructions())
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools =
            ListToolsResult::with_all_items(self.tools.iter().map(Tool::definition).collect());
        Ok(tools.with_ttl_ms(3_600_000).with_cache_scope(CacheScope::Public))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = self
            .tools
            .iter()
            .find(|tool| request.name.strip_prefix(tools::PREFIX) == Some(tool.name));
        let tool = *tool.ok_or_else(|| {
            ErrorData::invalid_params(format!("there is no tool {}", request.name), None)
        })?;
        let mut arguments = request.arguments.unwrap_or_default();
        // Some clients send null for every parameter that they leave out.
        arguments.retain(|_, value| !value.is_null());

        let mut setup = self.setup.clone();
        let client =
            context.client_info().map(|client| format!("{}/{}", client.name, client.version));
        setup.caller.client = Some(Agent::from_prose(client.as_deref().unwrap_or("mcp-client")));
        let conversation = ["threadId", "vscode.conversationId"]
            .iter()
            .find_map(|key| context.meta.get(*key))
            .map(Value::to_string);
        setup.caller.conversation = conversation.or(setup.caller.conversation);
        let limit = (setup.options.timeout <= CLIENTS_PATIENCE).then_some(CALL_LIMIT);
        let call = Arc::new(Call::limited_to(limit, &*setup.clock));
        setup.call = call.clone();
        let offered = self.tools.clone();
        let working = tokio::task::spawn_blocking(move || {
            let names: Vec<&str> = offered.iter().map(|tool| tool.name).collect();
            word_steps_with(Rc::new(move |step| word(&offered, step)));
            tool.call(setup, arguments, &names).unwrap_or_else(|error| error.to_json())
        });
        let Some(finished) = context.ct.run_until_cancelled(working).await else {
            call.cancel();
            return Err(ErrorData::internal_error("the call was cancelled", None));
        };
        let json = finished.unwrap_or_else(|panic| Error::internal(panic).to_json());
        let failed = json.get("error").is_some();
        Ok(if failed {
            CallToolResult::structured_error(json)
        } else {
            CallToolResult::structured(json)
        }
        .into())
    }
}
