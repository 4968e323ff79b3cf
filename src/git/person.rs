//! People in git's commits.

use git2::Signature;

use crate::model::person::UNKNOWN_EMAIL;
use crate::model::{Person, Result, Time};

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
