//! Who the user is, by git's own rules.

use git2::Signature;

use super::program;
use super::repo::Repo;
use crate::model::{Agent, Result, Time};
use crate::sys::host;

/// For where git knows no address, and would itself refuse to commit.
pub const UNKNOWN_EMAIL: &str = "unknown@forgeplan.invalid";

#[derive(Clone, Copy)]
pub enum Role {
    Author,
    Committer,
}

impl Role {
    pub(super) fn variable(self, field: &str) -> String {
        format!("GIT_{}_{field}", self.section().to_uppercase())
    }

    fn section(self) -> &'static str {
        match self {
            Self::Author => "author",
            Self::Committer => "committer",
        }
    }

    /// `field` is NAME or EMAIL.
    fn configured(self, repo: &Repo, field: &str) -> Option<String> {
        let config = repo.config();
        let from_environment =
            std::env::var(self.variable(field)).ok().filter(|value| !value.is_empty());
        from_environment
            .or_else(|| config.get(&format!("{}.{field}", self.section())))
            .or_else(|| config.get(&format!("user.{field}")))
    }

    fn name(self, repo: &Repo) -> Agent {
        Agent::from_prose(
            &self.configured(repo, "NAME").or_else(host::login_name).unwrap_or_default(),
        )
    }

    pub fn email(self, repo: &Repo) -> String {
        self.configured(repo, "EMAIL")
            .or_else(|| self.guessed_email(repo))
            .unwrap_or_else(|| UNKNOWN_EMAIL.into())
    }

    /// With none configured, git goes by `EMAIL` or by the machine.
    fn guessed_email(self, repo: &Repo) -> Option<String> {
        let mut command = repo.command();
        command.env(self.variable("NAME"), "name").args(["var", &self.variable("IDENT")]);
        let identity = program::stdout(&mut command, "ask git for your address").ok()?;
        let (email, _) = identity.split_once('<')?.1.split_once('>')?;
        (!email.is_empty()).then(|| email.to_owned())
    }

    pub(super) fn signature(self, repo: &Repo, time: Time) -> Result<Signature<'static>> {
        // git drops these too, since they would end the field.
        let [name, email] = [self.name(repo).to_string(), self.email(repo)]
            .map(|text| text.replace(['<', '>', '\n'], ""));
        let when = git2::Time::new(time.unix(), 0);
        let configured = Signature::new(&name, &email, &when);
        Ok(configured.or_else(|_| Signature::new("unknown", UNKNOWN_EMAIL, &when))?)
    }
}

pub fn user(repo: &Repo) -> Agent {
    Role::Author.name(repo)
}
