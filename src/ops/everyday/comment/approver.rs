//! Identifies the person who gives a verdict, and finds whether they wrote the text or the code
//! that it is about.

use crate::git::identity::CommitRole;
use crate::git::person::Mailmap;
use crate::git::ssh_signing;
use crate::ledger::{Snapshot, text_writers};
use crate::model::thread::Involvement;
use crate::model::{Agent, Artifact, Kind, Person};
use crate::operation::prelude::*;
use crate::plan::text_digests::TextDigests;
use crate::runner::target::Target;

/// The person who gives a verdict. It is worked out before the write, since that needs their clone.
#[derive(Serialize, Deserialize)]
pub struct Approver {
    /// Their address, as `.mailmap` has it.
    pub email: String,
    /// The name under which the ledger has their key, if git calls them something else.
    pub key_owner: Option<Agent>,
    /// Their part in writing or submitting what they approve.
    pub involvement: Involvement,
    /// The digests of the version for which `involvement` was found.
    pub reading: Option<TextDigests>,
}

impl Approver {
    /// Identifies the caller as the giver of a verdict on `id`. Their involvement takes a while to
    /// find, so that is done only if the verdict `approves`.
    pub fn find(cx: &Context, id: &Id, approves: bool) -> Result<Self> {
        let ledger = cx.read()?;
        let target = Target::new(cx, None).and_then(|target| Ok(target.fetch_if_possible()?.tip));
        let mailmap = Mailmap::at(cx.repo(), target.ok());
        let me = CommitRole::Author.person(cx.repo());
        let key_owner = key_owner(cx, &ledger, &me.name)?;
        let trust = ledger.trust()?;
        let my_name = key_owner.as_ref().unwrap_or(&me.name);
        let is_me = |other: &Person| match trust.has_key_of(&other.name) {
            true => other.name.is(my_name.as_str()),
            false => other.is(&me) || mailmap.resolve(other).is(&mailmap.resolve(&me)),
        };
        let artifact = ledger.find(id)?.filter(|_| approves);
        let involvement = match &artifact {
            Some(artifact) => involvement(&ledger, artifact, is_me)?,
            None => Involvement::default(),
        };
        Ok(Self {
            email: mailmap.resolve(&me).email,
            involvement,
            reading: artifact.as_ref().map(TextDigests::new),
            key_owner,
        })
    }
}

/// Returns the name under which the ledger has the caller's SSH key, if the ledger has keys but
/// none under `git_name`.
fn key_owner(cx: &Context, ledger: &Snapshot, git_name: &Agent) -> Result<Option<Agent>> {
    let trust = ledger.trust()?;
    if !trust.has_keys() || trust.has_key_of(git_name) {
        return Ok(None);
    }
    let key = ssh_signing::public_key(cx.repo(), &cx.store.deadline());
    Ok(key.and_then(|key| trust.owner_of(&key).cloned()))
}

/// Returns whether the person whom `is_me` recognizes wrote the artifact's text, or wrote or
/// submitted its code in review.
fn involvement(
    ledger: &Snapshot,
    artifact: &Artifact,
    is_me: impl Fn(&Person) -> bool,
) -> Result<Involvement> {
    let record = artifact.record();
    let code = record.in_review().filter(|work| work.commit.is_some());
    // Having written a task's text does not count against an approval of its code.
    let is_about_text = code.is_none() || record.kind.is_some_and(Kind::is_gated);
    Ok(Involvement {
        wrote_text: is_about_text && text_writers::find(ledger, artifact)?.iter().any(&is_me),
        wrote_code: code.iter().flat_map(|code| code.authors.iter().flatten()).any(&is_me),
        submitted_code: code.is_some_and(|code| code.submitters().any(|person| is_me(&person))),
        as_agent: false,
    })
}
