//! Finds out in which conversation with a coding agent this process was started, so that the
//! agent's shell and its MCP server can act as one agent.

use super::agent::CodingAgent;

/// The conversation that each coding agent above this process is in. One agent's shell may have
/// started another, so there can be several.
#[derive(Clone, Default)]
pub struct Conversations(Vec<(CodingAgent, String)>);

impl Conversations {
    pub fn from_environment() -> Self {
        let ids = CodingAgent::ALL.iter().map(|agent| (*agent, agent.driver().conversation()));
        Self(ids.filter_map(|(agent, id)| Some((agent, id.filter(|id| !id.is_empty())?))).collect())
    }

    /// Sets the conversation of one agent, as its MCP request names it.
    pub fn set(&mut self, agent: CodingAgent, id: &str) {
        self.0.retain(|(other, _)| *other != agent);
        self.0.push((agent, id.into()));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the MCP client of this name is one of these agents. A client that is not, but was
    /// started from an agent's shell, has that agent's conversation in common with its siblings.
    pub fn include_client(&self, client: &str) -> bool {
        self.0.iter().any(|(agent, _)| client.starts_with(agent.name()))
    }

    /// Returns a text that differs between any two conversations. It has one line for each of the
    /// first two agents in any case, since the instances of stored claims were made from that.
    pub fn key(&self) -> String {
        let id = |agent| self.0.iter().find(|(other, _)| other == agent).map(|(_, id)| id.as_str());
        let lines = CodingAgent::ALL.iter().map(id).enumerate();
        Vec::from_iter(lines.filter_map(|(index, id)| id.or((index < 2).then_some("")))).join("\n")
    }
}
