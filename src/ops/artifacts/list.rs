//! `list`: artifacts without their bodies.

use crate::model::{Status, Tag, Word};
use crate::ops::prelude::*;
use crate::session::Names;
use crate::session::filter::Filter;

#[derive(Args, Default, Deserialize, JsonSchema)]
pub struct Request {
    #[command(flatten)]
    #[serde(flatten)]
    pub filter: Filter,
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
}

#[derive(Serialize)]
pub struct Listed {
    pub artifacts: Vec<Row>,
    total: usize,
}

impl Operation for Request {
    type Outcome = Listed;

    fn run(&self, cx: &Context) -> Result<Answer<Listed>> {
        let catalog = cx.catalog(&cx.read()?)?;
        let wanted = self.filter.test(&catalog)?;
        let artifacts: Vec<Row> = (catalog.all().iter().map(|summary| &summary.record))
            .filter(|record| wanted(record))
            .map(|record| Row {
                names: Names::of(&record.id),
                kind: record.kind_name().to_owned(),
                status: record.status.clone(),
                title: record.title.clone(),
                tags: record.tags.clone(),
                done: record.done.is_some(),
            })
            .collect();
        let next = artifacts
            .first()
            .map_or("forgeplan new".into(), |row| format!("forgeplan get {}", row.names.id));
        Ok(Answer::new(Listed { total: artifacts.len(), artifacts }, next))
    }
}
