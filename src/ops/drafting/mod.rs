//! The commands that the help lists under "Drafting": they help with planning, by rules or with a
//! language model.

pub mod decompose;
pub mod generate;
pub mod reason;
pub mod route;
