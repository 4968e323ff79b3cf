//! `claim`: takes or renews the claims on some IDs, all or nothing.

use crate::model::id::MAX_TICKET_LENGTH;
use crate::model::text::{joined, sample};
use crate::ops::prelude::*;
use crate::session::grant::{Granted, Ids, Terms, grant};

#[derive(Args, Clone, Deserialize, JsonSchema)]
pub struct Request {
    #[command(flatten)]
    #[serde(flatten)]
    pub ids: Ids,
    #[command(flatten)]
    #[serde(flatten)]
    pub terms: Terms,
    #[command(flatten)]
    #[serde(flatten)]
    pub acting: Acting,
}

#[derive(Serialize)]
pub struct Claimed {
    #[serde(flatten)]
    pub first: Granted,
    /// All of them, if there are several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub claims: Vec<Granted>,
}

impl Operation for Request {
    type Outcome = Claimed;

    fn run(&self, cx: &Context) -> Result<Answer<Claimed>> {
        let ids = self.ids.distinct();
        let written = cx.write(&self.acting, Some(&self.ids.id), |w| {
            let mut grants = Vec::new();
            let mut claims = Vec::new();
            for id in &ids {
                look_for_artifact(w, id)?;
                let (claim, granted) = grant(w, id, &self.terms)?;
                grants.push(claim);
                claims.push(granted);
            }
            let is_renewal = claims.iter().all(|claim| claim.renewed);
            let action = if is_renewal { Action::Renew } else { Action::Claim };
            let subject = format!("{action} {} for {}", sample(&ids), w.who().name);
            Ok(Change::granting(action, subject, grants, claims))
        })?;
        let first = written.answer[0].clone();
        let claims = if ids.len() > 1 { written.answer } else { Vec::new() };
        let who = cx.identity(self.acting.agent.as_ref())?;
        let next = format!("forgeplan release {}{}", joined(&ids, " "), who.flag());
        Ok(Answer::new(Claimed { first, claims }, next).hinted())
    }
}

fn look_for_artifact(w: &mut Writing, id: &Id) -> Result<()> {
    match w.tx.before.stored(id) {
        Ok(Some(stored)) => {
            w.name(id, Some(&stored.artifact.path));
            if let Some(done) = &stored.artifact.record().done {
                w.tx.warn(format!("{id} was finished by {} at {}", done.by, done.at));
            }
        }
        Ok(None) if id.to_string().len() > MAX_TICKET_LENGTH => {
            return Err(Error::invalid(format!(
                "an ID with no artifact is at most {MAX_TICKET_LENGTH} characters"
            )));
        }
        Ok(None) => {
            w.tx.warn(format!("there is no artifact {id}, so the claim is on the name alone"))
        }
        Err(error) if error.code == Code::UnreadableArtifact => w.tx.warn(error.message),
        Err(error) => return Err(error),
    }
    Ok(())
}
