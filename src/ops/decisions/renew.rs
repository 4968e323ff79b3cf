//! `renew`: extends an artifact's validity. A claim is renewed by claiming again.

use crate::model::{Day, Note, Status};
use crate::ops::prelude::*;
use crate::session::Gate;

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// The artifact
    id: Id,
    /// Why it still holds; it is added to the body
    #[arg(long, value_name = "TEXT")]
    #[schemars(description = "")]
    reason: Note,
    /// The last day on which it holds
    #[arg(long, value_name = "DATE")]
    until: Day,
    #[command(flatten)]
    #[serde(flatten)]
    acting: Acting,
}

#[derive(Serialize)]
pub struct Renewed {
    pub id: Id,
    status: Status,
    pub valid_until: Day,
}

impl Operation for Request {
    type Outcome = Renewed;

    fn run(&self, cx: &Context) -> Result<Answer<Renewed>> {
        let (id, reason, until) = (&self.id, self.reason.as_reason()?, self.until);
        if until < cx.now().day() {
            return Err(Error::invalid(format!("{until} is in the past")));
        }
        let file = WorkingFile::read(cx, id)?;
        let gate = Gate::approach(cx, id, false)?;
        cx.write(&self.acting, Some(id), |w| {
            let mut artifact = w.load_edited(&file)?;
            if artifact.record().status != Status::Active {
                w.move_to(&mut artifact, Status::Active, &gate)?;
            }
            artifact.set("valid_until", until)?;
            let today = w.tx.now.day();
            artifact.append_section("Renewal", &format!("{today}, until {until}: {reason}"))?;
            w.save(&mut artifact)?;
            Ok(Change::new(Action::Extend, format!("extend {id} until {until}"), ()))
        })?;
        Ok(Answer::new(
            Renewed { id: id.clone(), status: Status::Active, valid_until: until },
            "forgeplan stale",
        ))
    }
}
