//! The flags of `run`, as they are typed.

use std::ffi::OsString;

use clap::{Args, value_parser};

use crate::model::time::Length;
use crate::ops::work::grant::Named;
use crate::ops::work::next;

#[derive(Args, Clone)]
pub struct Flags {
    /// The artifact or ticket to hold
    #[arg(required_unless_present_any = ["next", "jobs", "land"], conflicts_with_all = ["next", "jobs", "land"])]
    pub id: Option<Named>,
    /// Run the plan with N workers. Implies --next --loop --worktree --review --resume, a time
    /// limit of 1h, and --push if the ledger is shared
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..=64))]
    pub jobs: Option<u32>,
    /// Also test what the workers submit, and put it on the default branch. Implies --jobs 1
    #[arg(long)]
    pub land: bool,
    /// A shell command that must pass before the work counts; by default, git's forgeplan.check
    #[arg(long, value_name = "CMD")]
    pub check: Option<String>,
    /// Stop a command or a check after so long, such as 45m; the attempt has then failed
    #[arg(long, value_name = "TIME", value_parser = Length::at_least_a_second)]
    pub time_limit: Option<Length>,
    /// Push the work's branch after every attempt
    #[arg(long)]
    pub push: bool,
    /// Commit what the command left uncommitted
    #[arg(long)]
    pub commit: bool,
    /// Put the end of a failed command's output in the thread, for everyone and for good
    #[arg(long)]
    pub share_output: bool,
    /// Stop after N attempts in all
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub max_attempts: Option<u32>,
    /// A shell command to run when work is submitted, held or landed
    #[arg(long, value_name = "CMD")]
    pub on_event: Option<String>,
    /// Take whatever `forgeplan next` would
    #[arg(long)]
    pub next: bool,
    /// Go on until nothing is left, waiting for others' claims and reviews where need be
    #[arg(long = "loop", conflicts_with = "id")]
    pub repeat: bool,
    /// Stay when nothing is left, for work that comes later
    #[arg(long, conflicts_with = "id")]
    pub wait: bool,
    /// Success submits the work for review, instead of finishing it
    #[arg(long)]
    pub review: bool,
    /// Run in a worktree of its own, on the branch work/<ID>
    #[arg(long)]
    pub worktree: bool,
    /// Stop once this many items in a row have failed
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub max_failures: Option<u32>,
    /// First take back this name's claim, with a new token
    #[arg(long)]
    pub resume: bool,
    #[command(flatten)]
    pub work: next::Request,
    /// The program and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    pub command: Vec<OsString>,
}
