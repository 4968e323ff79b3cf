//! Adds to a commit the statement that a ledger with keys needs of it.

use super::transaction::{Proposal, Transaction};
use crate::git::ssh_signing;
use crate::model::hint::{Hint, prose};
use crate::model::meta::APPROVAL;
use crate::model::statement::{Act, Statement, StoredStatement};
use crate::model::{Action, Error, ErrorCode, Result};
use crate::sys::{Deadline, descendants};

/// Who is deciding a write, which says whether a new signature can be made.
#[derive(Clone, Copy)]
pub enum Signer<'d> {
    /// The write's owner, who can sign until this deadline.
    Owner(&'d Deadline<'d>),
    /// Another writer, which has only the signatures that came with the request.
    Carrier,
}

/// Adds a statement to the proposal's event if the ledger's keys require one for what it does, and
/// signs that if need be. Fails if the keys do not allow the act.
pub fn add_if_required(tx: &Transaction, proposal: &mut Proposal, signer: Signer) -> Result<()> {
    let Proposal { event, changes } = proposal;
    if matches!(
        event.action.known(),
        Some(Action::Claim | Action::Renew | Action::Release | Action::New)
    ) {
        return Ok(());
    }
    // A change of keys skips the check against the remembered first key, so that a first key that
    // the remote has lost can be added again.
    let unpinned;
    let trust = if event.action == Action::Key {
        unpinned = tx.before.unpinned_trust()?;
        &unpinned
    } else {
        tx.before.trust()?
    };
    let Some(act) = tx.act.clone().or_else(|| trust.required_act(event, changes)) else {
        return Ok(());
    };
    if let Some(objection) = trust.refusal_reason(&act) {
        return Err(refusal(&act, format!("{} is refused: {objection}", act.describe())));
    }
    let parent = tx.before.tip().map(|tip| tip.to_string()).unwrap_or_default();
    let approval = tx.meta.has_feature(APPROVAL);
    let text = Statement { approval, ..trust.statement(act.clone(), &parent) }.render();
    let stated = if act.needs_signature() {
        sign(tx, text, signer)
            .map_err(|error| error.within(format!("{} needs a signature", act.describe())))?
    } else {
        StoredStatement { text, signature: None }
    };
    trust.check(&stated, &parent).map_err(|fault| refusal(&act, fault))?;
    event.statement = Some(stated);
    Ok(())
}

/// Signs a statement's text with the user's SSH key, or reuses this command's earlier signature of
/// the same text. A write may be decided many times, but asks for a passphrase or a touch only
/// once. A process that `run` or `land` started may not sign.
fn sign(tx: &Transaction, text: String, signer: Signer) -> Result<StoredStatement> {
    let mut signed = tx.author.signed.borrow_mut();
    if let Some(earlier) = signed.iter().find(|earlier| earlier.text == text) {
        return Ok(earlier.clone());
    }
    let Signer::Owner(deadline) = signer else {
        return Err(Error::invalid("only the writer that asked for it can sign it"));
    };
    if descendants::descends_from_marked() {
        return Err(Error::only_for_a_person("sign"));
    }
    let store = tx.before.store;
    let signature = match store.unless_attended(deadline) {
        None => deadline.excluding(|| ssh_signing::sign(&store.repo, &text, None)),
        deadline => ssh_signing::sign(&store.repo, &text, deadline),
    }?;
    let stated = StoredStatement { text, signature: Some(signature) };
    signed.push(stated.clone());
    Ok(stated)
}

/// Returns the error for an act that the keys do not allow.
fn refusal(act: &Act, message: String) -> Error {
    let fix: Hint = match act {
        Act::Approve(verdict) => {
            prose("have git's forgeplan.signingKey name your key; an admin adds it with: ")
                .step("key")
                .on("add")
                .on(&verdict.by)
                .on("<file.pub>")
        }
        _ => prose("see whose keys count: ").step("key").on("list"),
    };
    Error::new(ErrorCode::ValidationFailed, message, fix)
}
