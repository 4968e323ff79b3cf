//! Adds to a commit the statement that a ledger with keys needs of it.

use super::transaction::{Proposal, Transaction};
use crate::git::ssh;
use crate::model::hint::{Hint, prose};
use crate::model::meta::APPROVAL;
use crate::model::statement::{Act, Statement, StoredStatement};
use crate::model::{Action, Error, ErrorCode, Result};
use crate::sys::{Deadline, descendants};

#[derive(Clone, Copy)]
pub enum Signer<'d> {
    Owner(&'d Deadline<'d>),
    /// It has only the signatures that came with the request.
    Carrier,
}

pub fn state(tx: &Transaction, proposal: &mut Proposal, signer: Signer) -> Result<()> {
    let Proposal { event, changes } = proposal;
    if matches!(
        event.action.known(),
        Some(Action::Claim | Action::Renew | Action::Release | Action::New)
    ) {
        return Ok(());
    }
    // A first key that the remote has lost may be added again.
    let unpinned = (event.action == Action::Key).then(|| tx.before.unpinned_trust()).transpose()?;
    let trust = unpinned.as_ref().map_or_else(|| tx.before.trust(), Ok)?;
    let Some(act) = tx.act.clone().or_else(|| trust.act_of(event, changes)) else { return Ok(()) };
    if let Some(objection) = trust.objection(&act) {
        return Err(refusal(&act, format!("{} is refused: {objection}", act.name())));
    }
    let parent = tx.before.tip().map(|tip| tip.to_string()).unwrap_or_default();
    let approval = tx.meta.has_feature(APPROVAL);
    let text = Statement { approval, ..trust.statement(act.clone(), &parent) }.render();
    let stated = match act.needs_signature() {
        true => sign(tx, text, signer)
            .map_err(|error| error.within(format!("{} needs a signature", act.name())))?,
        false => StoredStatement { text, signature: None },
    };
    trust.check(&stated, &parent).map_err(|fault| refusal(&act, fault))?;
    event.stated = Some(stated);
    Ok(())
}

/// A write may be decided many times, but asks for a passphrase or a touch only once.
fn sign(tx: &Transaction, text: String, signer: Signer) -> Result<StoredStatement> {
    let mut signed = tx.author.signed.borrow_mut();
    if let Some(earlier) = signed.iter().find(|earlier| earlier.text == text) {
        return Ok(earlier.clone());
    }
    let Signer::Owner(deadline) = signer else {
        return Err(Error::invalid("only its owner can sign it"));
    };
    if descendants::descends_from_marked() {
        return Err(Error::only_for_a_person("sign"));
    }
    let store = tx.before.store;
    let signature = match store.unless_attended(deadline) {
        None => deadline.excluding(|| ssh::sign(&store.repo, &text, None)),
        deadline => ssh::sign(&store.repo, &text, deadline),
    }?;
    let stated = StoredStatement { text, signature: Some(signature) };
    signed.push(stated.clone());
    Ok(stated)
}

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
