//! `supersede`: retires a decision in favour of another.

use crate::model::{Link, Relation, Status};
use crate::ops::prelude::*;
use crate::plan::graph;

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// The artifact
    id: Id,
    /// Its replacement
    #[arg(long, value_name = "ID")]
    by: Id,
    #[command(flatten)]
    #[serde(flatten)]
    acting: Acting,
}

#[derive(Serialize)]
pub struct Superseded {
    pub superseded: Id,
    pub replacement: Id,
    pub dependents_affected: Vec<Id>,
    receipt_id: String,
}

impl Operation for Request {
    type Outcome = Superseded;

    fn run(&self, cx: &Context) -> Result<Answer<Superseded>> {
        let Self { id, by, .. } = self;
        if id == by {
            return Err(Error::invalid(format!("{id} cannot supersede itself")));
        }
        let written = cx.write(&self.acting, Some(id), |w| {
            let (mut old, mut new) = (w.load_edited(id)?, w.load_edited(by)?);
            match new.record().status {
                status if status.is_terminal() => {
                    return Err(Error::new(
                        Code::InvalidTransition,
                        format!("{by} is {status}, so it cannot replace anything"),
                        "forgeplan list --status active",
                    ));
                }
                Status::Draft => w.tx.warn(format!("the replacement {by} is still a draft")),
                _ => {}
            }
            w.move_to(&mut old, Status::Superseded, false)?;
            old.set("superseded_by", by)?;
            let catalog = w.tx.before.catalog()?;
            match graph::check_acyclic(&catalog, by, id) {
                Ok(()) => {
                    _ =
                        new.add_link(&Link { target: id.clone(), relation: Relation::Supersedes })?
                }
                Err(_) => w.tx.warn(format!("{id} depends on {by}, so they were not linked")),
            }
            w.save(&mut old)?;
            w.save(&mut new)?;
            w.tx.describe(Action::Supersede, format!("supersede {id} by {by}"));
            let dependents_affected =
                graph::dependents(&catalog, id).into_iter().filter(|other| other != by).collect();
            Ok(Superseded {
                superseded: id.clone(),
                replacement: by.clone(),
                dependents_affected,
                receipt_id: w.tx.event.operation.clone(),
            })
        })?;
        Ok(Answer::new(written.value, format!("forgeplan review {by}")))
    }
}
