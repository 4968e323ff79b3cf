//! When an artifact was written and decided, as replies give it.

use serde::Serialize;

use crate::model::{Record, Time};

#[derive(Serialize)]
pub struct Dates {
    pub created_at: Option<Time>,
    pub decided_at: Option<Time>,
}

impl Dates {
    pub fn of(record: &Record) -> Self {
        Self { created_at: record.created_at, decided_at: record.decided_at }
    }
}
