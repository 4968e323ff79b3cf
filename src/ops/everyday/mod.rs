//! The commands that the help lists under "Every day": creating, reading, discussing and claiming.

pub mod accept;
pub mod board;
pub mod claim;
pub mod comment;
pub mod get;
pub mod inbox;
pub mod list;
pub mod new;
pub mod release;
pub mod review;
pub mod search;
