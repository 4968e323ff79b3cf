//! `deprecate`: retires an artifact that nothing replaces.

use crate::model::{Note, Status};
use crate::ops::prelude::*;
use crate::plan::graph;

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
        let (id, reason) = (&self.id, self.reason.as_reason()?);
        let written = cx.write(&self.acting, Some(id), |w| {
            let mut artifact = w.load_edited(id)?;
            w.move_to(&mut artifact, Status::Deprecated, false)?;
            artifact.append_section("Deprecation", &format!("{}: {reason}", w.tx.now.day()))?;
            w.save(&mut artifact)?;
            w.tx.describe(Action::Deprecate, format!("deprecate {id}"));
            Ok(Deprecated {
                deprecated: id.clone(),
                reason: self.reason.clone(),
                dependents_affected: graph::dependents(&w.tx.before.catalog()?, id),
                receipt_id: w.tx.event.operation.clone(),
            })
        })?;
        let next = written
            .value
            .dependents_affected
            .first()
            .map_or("forgeplan health".into(), |id| format!("forgeplan get {id}"));
        Ok(Answer::new(written.value, next))
    }
}
