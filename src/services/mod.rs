//! The steps that several commands, or the commands and the runner, have in common. Unlike the
//! rules in `plan`, they read and write the ledger and the repository.

pub mod amendment;
pub mod ask_model;
pub mod briefing;
pub mod code_diff;
pub mod dismissal;
pub mod failed_attempts;
pub mod filter;
pub mod grant_claim;
pub mod history_walk;
pub mod ledger_location;
pub mod ledger_merge;
pub mod offline_drafts;
pub mod output_folder;
pub mod path_arguments;
pub mod people;
pub mod placement;
pub mod removed_comments;
pub mod status_change;
pub mod submission;
pub mod threads;
pub mod work_changes;
pub mod work_facts;
