//! Reads the people that commits name, and resolves them through `.mailmap`.

use git2::Signature;

use super::repo::Repo;
use super::{history, program};
use crate::model::person::UNKNOWN_EMAIL;
use crate::model::{Agent, CommitId, Person, Result, Time};

impl Person {
    /// Returns the person as a commit's author or committer at `time`. A name or address that
    /// libgit2 rejects gives a placeholder.
    pub(super) fn signature(&self, time: Time) -> Result<Signature<'static>> {
        // git drops these characters too, since they would end the field.
        let [name, email] =
            [self.name.as_str(), &self.email].map(|text| text.replace(['<', '>', '\n'], ""));
        let when = git2::Time::new(time.unix(), 0);
        let configured = Signature::new(&name, &email, &when);
        Ok(configured.or_else(|_| Signature::new("unknown", UNKNOWN_EMAIL, &when))?)
    }
}

/// Returns the author of a commit, and then those whom its message names as co-authors.
pub fn authors_of(repo: &Repo, commit: CommitId) -> Result<Vec<Person>> {
    let details = history::details(repo, commit)?;
    let authors = author_and_co_authors(details.author, &details.message);
    Ok(authors.map(|(name, email)| Person { name: Agent::from_prose(&name), email }).collect())
}

/// Returns the name and the address of a commit's author, and then of each co-author that its
/// message names.
pub(super) fn author_and_co_authors(
    author: history::CommitAuthor,
    message: &str,
) -> impl Iterator<Item = (String, String)> {
    std::iter::once((author.name, author.email)).chain(co_authors(message))
}

/// Returns the name and the address in each `Co-authored-by` trailer.
fn co_authors(message: &str) -> impl Iterator<Item = (String, String)> {
    message.lines().filter_map(|line| {
        let (_, person) =
            line.split_once(':').filter(|(key, _)| key.eq_ignore_ascii_case("co-authored-by"))?;
        let (name, email) = person.split_once('<')?;
        Some((name.trim().to_owned(), email.trim().trim_end_matches('>').to_owned()))
    })
}

/// The `.mailmap` of one commit, which joins the identities of each person.
pub struct Mailmap(Option<git2::Mailmap>);

impl Mailmap {
    /// Reads the `.mailmap` of a commit. With no commit, or no such file in it, the map is empty.
    pub fn at(repo: &Repo, commit: Option<CommitId>) -> Self {
        let read = |commit| {
            // A partial clone may lack the file, which only git itself fetches.
            let text = program::stdout(
                repo.command().args(["cat-file", "blob", &format!("{commit}:.mailmap")]),
                "read .mailmap",
            )
            .ok()?;
            git2::Mailmap::from_buffer(text.trim_start_matches('\u{feff}')).ok()
        };
        Self(commit.and_then(read))
    }

    /// Returns the canonical identity that the map gives this person, or else the person unchanged.
    pub fn resolve(&self, person: &Person) -> Person {
        let resolved = || {
            let original = Signature::now(person.name.as_str(), &person.email).ok()?;
            let canonical = self.0.as_ref()?.resolve_signature(&original).ok()?;
            Some(Person {
                name: Agent::from_prose(canonical.name().ok()?),
                email: canonical.email().ok()?.into(),
            })
        };
        resolved().unwrap_or_else(|| person.clone())
    }
}
