//! Runs a plan with nobody watching. Workers take tasks and submit their code, the lander tests
//! that code and puts it on the target branch, and `merges` notices what got there in other ways.
//!
//! The commands `run`, `land` and `sync --merged` only parse their flags and call this module.

mod agent_pauses;
pub mod agent_questions;
pub mod agent_session;
pub mod config;
pub mod control;
pub mod deferrals;
pub mod events;
pub mod finish_signal;
pub mod hook;
mod inspector;
pub mod lander;
pub mod log;
pub mod member;
pub mod merges;
pub mod ownership;
pub mod program;
pub mod queue;
mod queue_notes;
pub mod remote;
mod renewer;
pub mod report;
pub mod run;
pub mod setup;
mod supervisor;
pub mod target;
mod task_watch;
mod worker;
