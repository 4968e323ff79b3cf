//! `list`: artifacts without their bodies.

use crate::model::work::{Priority, State};
use crate::model::{Status, Tag, Word};
use crate::ops::prelude::*;
use crate::plan::rules::Past;
use crate::plan::standing::{self, Standing};
use crate::plan::urgency;
use crate::session::Names;
use crate::session::filter::Filter;
use crate::session::standing::reason;

#[derive(Args, Default, Deserialize, JsonSchema)]
pub struct Request {
    #[command(flatten)]
    #[serde(flatten)]
    pub filter: Filter,
    /// Only work in these states: ready, blocked, claimed, review, held, open or done
    #[arg(long, value_delimiter = ',')]
    #[serde(default)]
    #[schemars(description = "")]
    pub state: Vec<State>,
}

#[derive(Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub names: Names,
    pub kind: String,
    pub status: Word<Status>,
    pub title: String,
    pub tags: Vec<Tag>,
    pub done: bool,
    pub state: Option<State>,
    pub priority: Priority,
    /// Why it is in that state, where there is more to say.
    pub reason: Option<String>,
}

#[derive(Serialize)]
pub struct Listed {
    pub artifacts: Vec<Row>,
    total: usize,
}

impl Operation for Request {
    type Outcome = Listed;

    fn run(&self, cx: &Context) -> Result<Answer<Listed>> {
        let snapshot = cx.read()?;
        let catalog = cx.catalog(&snapshot)?;
        let wanted = self.filter.test(&catalog)?;
        let mut artifacts = Vec::new();
        for (at, standing) in
            standing::of_all(&catalog, &snapshot.claims(cx.now())?).iter().enumerate()
        {
            let (record, state) =
                (&catalog.all()[at].record, standing.as_ref().map(Standing::state));
            let is_in_state =
                self.state.is_empty() || state.is_some_and(|state| self.state.contains(&state));
            if is_in_state && wanted(record) {
                artifacts.push(Row {
                    names: Names::of(&record.id),
                    kind: record.kind_name().to_owned(),
                    status: record.status.clone(),
                    title: record.title.clone(),
                    tags: record.tags.clone(),
                    done: record.done.is_some(),
                    state,
                    priority: urgency::priority(&catalog, at),
                    reason: standing.as_ref().and_then(|standing| reason(&catalog, at, standing)),
                });
            }
        }
        let next = artifacts
            .first()
            .map_or("forgeplan new".into(), |row| format!("forgeplan get {}", row.names.id));
        Ok(Answer::new(Listed { total: artifacts.len(), artifacts }, next))
    }
}
