//! Setting up, checking and moving a ledger.

pub mod doctor;
pub mod export;
pub mod import;
pub mod init;
pub mod status;
