//! `deprecate`: retires an artifact that nothing replaces.

use crate::model::{Note, Status};
use crate::ops::prelude::*;
use crate::plan::graph;
use crate::session::Gate;

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// The artifact
    id: Id,
    /// Why; it is added to the body
    #[arg(long, value_name = "TEXT")]
    #[schemars(description = "")]
    reason: Note,
    #[command(flatten)]
    #[serde(flatten)]
    acting: Acting,
}

#[derive(Serialize)]
pub struct Deprecated {
    pub deprecated: Id,
    reason: Note,
    pub dependents_affected: Vec<Id>,
    receipt_id: String,
}

impl Operation for Request {
    type Outcome = Deprecated;

    fn run(&self, cx: &Context) -> Result<Answer<Deprecated>> {
        let id = &self.id;
        let reason = self.reason.as_reason()?;
        let file = WorkingFile::read(cx, id)?;
        let written = cx.write(&self.acting, Some(id), |w| {
            let mut artifact = w.load_edited(&file)?;
            w.move_to(&mut artifact, Status::Deprecated, &Gate::default())?;
            artifact.append_section("Deprecation", &format!("{}: {reason}", w.tx.now.day()))?;
            w.save(&mut artifact)?;
            let deprecated = Deprecated {
                deprecated: id.clone(),
                reason: self.reason.clone(),
                dependents_affected: graph::dependents(&w.tx.before.catalog()?, id),
                receipt_id: w.tx.author.operation.clone(),
            };
            Ok(Change::new(Action::Deprecate, format!("deprecate {id}"), deprecated))
        })?;
        let next = written
            .answer
            .dependents_affected
            .first()
            .map_or("forgeplan health".into(), |id| format!("forgeplan get {id}"));
        Ok(Answer::new(written.answer, next))
    }
}
