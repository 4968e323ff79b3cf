//! The MCP server, on stdio. It keeps no state: each call opens the repository afresh.

pub mod install;
mod schema;
mod stdio;
mod tools;

use std::time::Duration;

use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::Value;

use self::tools::Tool;
pub use self::tools::Toolset;
use crate::model::{Agent, Error, Result};
use crate::session::Setup;

struct Server {
    setup: Setup,
    tools: Vec<Tool>,
}

/// Serves until stdin ends.
pub fn serve(mut setup: Setup, toolset: Toolset) -> Result<()> {
    setup.caller.place = Some(uuid::Uuid::new_v4().to_string());
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .map_err(Error::internal)?;
    let served = runtime.block_on(async {
        match (Server { setup, tools: tools::all(toolset) }).serve(stdio::Stdio::open()).await {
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

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("forgeplan", env!("CARGO_PKG_VERSION")))
            .with_instructions(include_str!("../../templates/mcp-instructions.md"))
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
        let call = tokio::task::spawn_blocking(move || tool.call(setup, arguments));
        let json = call
            .await
            .map_err(Error::internal)
            .and_then(|json| json)
            .unwrap_or_else(|error| error.to_json());
        let failed = json.get("error").is_some();
        Ok(if failed {
            CallToolResult::structured_error(json)
        } else {
            CallToolResult::structured(json)
        }
        .into())
    }
}
