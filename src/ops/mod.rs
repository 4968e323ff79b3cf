//! One file for each command: a request in, an outcome out. The command line and MCP both parse
//! their input into these requests, whose field comments are the help text of both.

pub mod artifacts;
pub mod assist;
pub mod context;
pub mod decisions;
pub mod files;
pub mod input;
pub mod operation;
pub mod prelude;
pub mod reply;
pub mod review;
pub mod setup;
pub mod work;
pub mod write;
pub mod writing;
