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
}

/// Serves the given tools on stdin and stdout, until stdin ends.
pub fn serve(mut invocation: Invocation, tools: Vec<Tool>) -> Result<()> {
    invocation.caller.place = Some(uuid::Uuid::new_v4().to_string());
    // An editor with no folder open passes `${workspaceFolder}` without expanding it.
    invocation
        .dir
        .take_if(|dir| dir.as_os_str().is_empty() || dir.to_string_lossy().starts_with("${"));
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Error::internal)?;
    let served = runtime.block_on(async {
        match (McpServer { invocation, tools }).serve(stdio::Stdio::open()).await {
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
        let client =
            context.client_info().map(|client| format!("{}/{}", client.name, client.version));
        invocation.caller.client =
            Some(Agent::from_prose(client.as_deref().unwrap_or("mcp-client")));
        let conversation = ["threadId", "vscode.conversationId"]
            .iter()
            .find_map(|key| context.meta.get(*key))
            .map(Value::to_string);
        invocation.caller.conversation = conversation.or(invocation.caller.conversation);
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
