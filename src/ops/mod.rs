//! The commands, one to a file, in the groups in which the help lists them. Each takes a request
//! and returns an outcome. The command line and MCP both parse their input into these requests,
//! whose field comments are the help text of both.

pub mod agents;
pub mod deciding;
pub mod drafting;
pub mod everyday;
pub mod history;
pub mod ledger;
pub mod upkeep;
pub mod writing;
