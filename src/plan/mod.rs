//! Pure analysis of artifacts, claims and history.

pub mod adopt;
pub mod audit;
pub mod board;
pub mod catalog;
pub mod dispatch;
pub mod drift;
pub mod evidence;
pub mod family;
pub mod foreign;
pub mod gate;
pub mod graph;
pub mod health;
pub mod holding;
pub mod html;
pub mod outline;
pub mod overlap;
mod past;
pub mod path_set;
pub mod paths;
pub mod pattern;
pub mod route;
pub mod rules;
pub mod score;
pub mod search;
pub mod section_write;
pub mod sections;
pub mod similar;
pub mod standing;
pub mod tally;
pub mod template;
pub mod timeline;
pub mod urgency;
pub mod validate;
pub mod verdicts;
pub mod words;

pub use self::catalog::{Broken, Catalog, Summary};
