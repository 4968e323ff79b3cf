//! Finds the user's name and email address, by git's own rules.

use super::program;
use super::repo::Repo;
use crate::model::Agent;
use crate::model::person::{Person, UNKNOWN_EMAIL};
use crate::sys::host;

/// One of the two people that a commit names. git has separate settings for each.
#[derive(Clone, Copy)]
pub enum CommitRole {
    Author,
    Committer,
}

impl CommitRole {
    /// Returns the name of git's environment variable for a field, such as `GIT_AUTHOR_NAME`.
    pub(super) fn variable(self, field: &str) -> String {
        format!("GIT_{}_{field}", self.section().to_uppercase())
    }

    /// Returns the role's section in git's config.
    fn section(self) -> &'static str {
        match self {
            Self::Author => "author",
            Self::Committer => "committer",
        }
    }

    /// Returns the `field`, NAME or EMAIL, from the first that has it: the environment, the role's
    /// config section, or the section `user`.
    fn configured(self, repo: &Repo, field: &str) -> Option<String> {
        let config = repo.config();
        let from_environment =
            std::env::var(self.variable(field)).ok().filter(|value| !value.is_empty());
        from_environment
            .or_else(|| config.get(&format!("{}.{field}", self.section())))
            .or_else(|| config.get(&format!("user.{field}")))
    }

    /// Returns the configured name, or else the login name.
    fn name(self, repo: &Repo) -> Agent {
        Agent::from_prose(
            &self.configured(repo, "NAME").or_else(host::login_name).unwrap_or_default(),
        )
    }

    /// Returns the configured email address, or else git's guess, or else a placeholder.
    pub fn email(self, repo: &Repo) -> String {
        self.configured(repo, "EMAIL")
            .or_else(|| self.guessed_email(repo))
            .unwrap_or_else(|| UNKNOWN_EMAIL.into())
    }

    /// Asks git which address it uses when none is configured. It goes by `EMAIL` or by the
    /// machine's name.
    fn guessed_email(self, repo: &Repo) -> Option<String> {
        let mut command = repo.command();
        command.env(self.variable("NAME"), "name").args(["var", &self.variable("IDENT")]);
        let identity = program::stdout(&mut command, "ask git for your address").ok()?;
        let (email, _) = identity.split_once('<')?.1.split_once('>')?;
        (!email.is_empty()).then(|| email.to_owned())
    }

    /// Returns the user's name and email address in this role.
    pub fn person(self, repo: &Repo) -> Person {
        Person { name: self.name(repo), email: self.email(repo) }
    }
}

/// Returns the name under which the user authors commits.
pub fn user(repo: &Repo) -> Agent {
    CommitRole::Author.name(repo)
}
