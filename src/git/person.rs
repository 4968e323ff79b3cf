//! A name and an address, as a commit has them.

use git2::Signature;

use crate::model::{Agent, Result, Time};

/// For where git knows no address, and would itself refuse to commit.
pub const UNKNOWN_EMAIL: &str = "unknown@forgeplan.invalid";

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Person {
    pub name: Agent,
    pub email: String,
}

impl Person {
    pub(super) fn signature(&self, time: Time) -> Result<Signature<'static>> {
        // git drops these too, since they would end the field.
        let [name, email] =
            [self.name.as_str(), &self.email].map(|text| text.replace(['<', '>', '\n'], ""));
        let when = git2::Time::new(time.unix(), 0);
        let configured = Signature::new(&name, &email, &when);
        Ok(configured.or_else(|_| Signature::new("unknown", UNKNOWN_EMAIL, &when))?)
    }
}
