//! The MCP server, on stdio. It keeps no state: each call opens the repository afresh.

mod clients;
pub mod install;
mod schema;
mod stdio;
mod tools;

use std::rc::Rc;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;

pub use self::tools::Tool;
use crate::coding_agents::CodingAgent;
use crate::model::hint::{Step, word_steps_with};
use crate::model::{Agent, Error, Result};
use crate::operation::context::{Caller, Invocation};
use crate::sys::Call;

/// The time after which MCP clients give up on a call. A user whose client waits longer can raise
/// `--timeout`.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(60);
/// The time limit of one call. With the last check of an unanswered push, and the time that git
/// takes to end, a call stays under 45 s.
const CALL_LIMIT: Duration = Duration::from_secs(30);

/// The MCP server, with the tools that it offers.
struct McpServer {
    invocation: Invocation,
    tools: Vec<Tool>,
    /// A value that is unique to this process.
    id: String,
    /// The fingerprint of the worktree in which the server was started, once it has been needed.
    home: OnceLock<Option<String>>,
}

/// Serves the given tools on stdin and stdout, until stdin ends.
pub fn serve(mut invocation: Invocation, tools: Vec<Tool>) -> Result<()> {
    // An editor with no folder open passes `${workspaceFolder}` without expanding it.
    invocation
        .dir
        .take_if(|dir| dir.as_os_str().is_empty() || dir.to_string_lossy().starts_with("${"));
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Error::internal)?;
    let served = runtime.block_on(async {
        let id = uuid::Uuid::new_v4().to_string();
        match (McpServer { invocation, tools, id, home: OnceLock::new() })
            .serve(stdio::Stdio::open())
            .await
        {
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

impl McpServer {
    /// Returns who makes a request. A coding agent whose conversation is known is the same agent as
    /// its shell in the server's worktree. Any other client is told apart by this process.
    fn caller(&self, request: &RequestContext<RoleServer>) -> Caller {
        let client =
            request.client_info().map(|client| format!("{}/{}", client.name, client.version));
        let client = Agent::from_prose(client.as_deref().unwrap_or("mcp-client"));
        let mut caller = self.invocation.caller.clone();
        if let Some(thread) = request.meta.get("threadId").and_then(Value::as_str) {
            caller.conversations.set(CodingAgent::Codex, thread);
        }
        let home = || {
            let fingerprint = || Some(self.invocation.open().ok()?.worktree_fingerprint());
            self.home.get_or_init(fingerprint).clone()
        };
        let shared_place =
            caller.conversations.include_client(client.as_str()).then(home).flatten();
        let editor_conversation = request.meta.get("vscode.conversationId").unwrap_or(&Value::Null);
        let place = shared_place.unwrap_or_else(|| format!("{} {editor_conversation}", self.id));
        Caller { client: Some(client), place: Some(place), ..caller }
    }

    /// Returns the instructions that the client gives its model. A paragraph is left out if it
    /// names a tool that is not offered.
    fn instructions(&self) -> String {
        let is_offered = |rest: &str| self.tools.iter().any(|tool| rest.starts_with(tool.name));
        let paragraphs =
            include_str!("../../templates/mcp-instructions.md").split_inclusive("\n\n");
        paragraphs.filter(|text| text.split(tools::PREFIX).skip(1).all(is_offered)).collect()
    }
}

/// Formats a hint's command as a tool call. A command that is not a tool of this server is
/// formatted as a shell line, for a person or for an agent that has a shell.
fn format_step(tools: &[Tool], step: &Step) -> String {
    let tool = tools.iter().find(|tool| tool.command == step.command);
    tool.map_or_else(|| step.shell_line(None), |tool| tool.format_step(step))
}

impl ServerHandler for McpServer {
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

        let mut invocation = self.invocation.clone();
        invocation.caller = self.caller(&context);
        let limit = (invocation.options.timeout <= CLIENT_TIMEOUT).then_some(CALL_LIMIT);
        let call = Arc::new(Call::limited_to(limit, &*invocation.clock));
        invocation.call = call.clone();
        let offered = self.tools.clone();
        let working = tokio::task::spawn_blocking(move || {
            let commands: Vec<&str> = offered.iter().map(|tool| tool.command).collect();
            word_steps_with(Rc::new(move |step| format_step(&offered, step)));
            tool.call(invocation, arguments, &commands).unwrap_or_else(|error| error.to_json())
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
