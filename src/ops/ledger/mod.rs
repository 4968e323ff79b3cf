//! The commands that the help lists under "Ledger": they set up, configure, repair and move a
//! ledger.

pub mod config;
pub mod doctor;
pub mod export;
pub mod import;
pub mod init;
pub mod status;
pub mod template;
pub mod upgrade;
