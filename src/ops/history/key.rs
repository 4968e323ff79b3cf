//! The `key` commands, which add, revoke and list the SSH keys that say whose approvals count, and
//! who may change that.

use std::path::PathBuf;

use crate::model::meta::{APPROVAL, KEYS};
use crate::model::ssh_key::{PublicKey, Role};
use crate::model::statement::Act;
use crate::model::{Agent, Time};
use crate::operation::input;
use crate::operation::prelude::*;

#[derive(Args)]
pub struct Add {
    /// Whose it is, as their git's user.name has it
    name: Agent,
    /// Their public SSH key
    #[arg(value_name = "FILE.pub")]
    file: PathBuf,
    /// admin or reviewer; the first key is an admin's, and later ones are reviewers'
    #[arg(long)]
    role: Option<Role>,
}

#[derive(Args)]
pub struct Revoke {
    /// Whose keys
    name: Agent,
}

#[derive(Args)]
pub struct List {}

/// The outcome of `key add`.
#[derive(Serialize)]
pub struct KeyAdded {
    name: Agent,
    role: Role,
    fingerprint: String,
    /// Whether this is the ledger's first key, after which only signed approvals count.
    first: bool,
}

/// The outcome of `key revoke`.
#[derive(Serialize)]
pub struct KeyRevoked {
    name: Agent,
}

/// The outcome of `key list`.
#[derive(Serialize)]
pub struct Keys {
    /// The first key's fingerprint.
    root: Option<String>,
    keys: Vec<KeyRow>,
}

/// One key of the ledger, which may have been revoked.
#[derive(Serialize)]
struct KeyRow {
    name: Agent,
    role: Role,
    fingerprint: String,
    added_at: Time,
    revoked_at: Option<Time>,
}

fn add_key_step() -> Hint {
    step("key").on("add").on("<name>").on("<file.pub>")
}

impl Operation for Add {
    const ABOUT: About = About::new("key", "Add someone's key");
    type Outcome = KeyAdded;

    /// Adds the public key in the file to the ledger. The first key must be the caller's own, and
    /// is an admin's by default.
    fn run(&self, cx: &Context) -> Result<Answer<KeyAdded>> {
        let text = input::read(&cx.invocation, &self.file.to_string_lossy())?;
        let key = PublicKey::try_from(text).map_err(|error| {
            error.within(self.file.display()).fix("give the file whose name ends in .pub")
        })?;
        let written = cx.write(&ActorArgs::default(), None, |edit| {
            let name = self.name.clone();
            let first = !edit.ledger().unpinned_trust()?.has_keys();
            if first {
                self.check_is_callers_name(edit)?;
            }
            let role = self.role.unwrap_or(if first { Role::Admin } else { Role::Reviewer });
            edit.tx.meta.require(KEYS);
            edit.tx.meta.require(APPROVAL);
            edit.tx.act = Some(Act::AddKey { name: name.clone(), role, key: key.clone() });
            let subject = format!("add the key of {name}, as {role}");
            Ok(Change::new(
                Action::Key,
                subject,
                KeyAdded { name, role, fingerprint: key.fingerprint(), first },
            ))
        })?;
        // Loading the trust makes this clone pin the ledger's first key.
        written.after?.trust()?;
        let next = if written.answer.first {
            prose("for each reviewer: ").then(add_key_step())
        } else {
            Hint::default()
        };
        Ok(Answer::new(written.answer, next))
    }
}

impl Add {
    /// Refuses a name for the key other than git's name for the caller. Approvals go by git's name
    /// for a person, so a key under another name could never approve.
    fn check_is_callers_name(&self, edit: &LedgerEdit) -> Result<()> {
        let me = edit.person_behind().unwrap_or(edit.who().name);
        if me.is(self.name.as_str()) {
            return Ok(());
        }
        let fix = step("key").on("add").on(&me).on(self.file.display());
        Err(Error::invalid(format!("the first key must be your own, and git calls you {me}"))
            .fix(fix))
    }
}

impl Operation for Revoke {
    const ABOUT: About = About::new("key", "Revoke someone's keys");
    type Outcome = KeyRevoked;

    /// Revokes every key of the named person, and refuses if they have none.
    fn run(&self, cx: &Context) -> Result<Answer<KeyRevoked>> {
        let name = self.name.clone();
        cx.write(&ActorArgs::default(), None, |edit| {
            if !edit.ledger().trust()?.has_key_of(&name) {
                return Err(Error::new(
                    ErrorCode::NotFound,
                    format!("{name} has no key"),
                    step("key").on("list"),
                ));
            }
            edit.tx.meta.require(APPROVAL);
            edit.tx.act = Some(Act::RevokeKey { name: name.clone() });
            Ok(Change::new(Action::Key, format!("revoke the key of {name}"), ()))
        })?;
        Ok(Answer::without_next_step(KeyRevoked { name }))
    }
}

impl Operation for List {
    const ABOUT: About = About::new("key", "List the keys").only_looks();
    type Outcome = Keys;

    fn run(&self, cx: &Context) -> Result<Answer<Keys>> {
        let ledger = cx.read()?;
        let trust = ledger.trust()?;
        let rows = trust.keys.iter().map(|key| KeyRow {
            name: key.name.clone(),
            role: key.role,
            fingerprint: key.key.fingerprint(),
            added_at: key.added_at,
            revoked_at: key.revoked_at,
        });
        let next = if trust.has_keys() { Hint::default() } else { add_key_step() };
        Ok(Answer::new(Keys { root: trust.first_key_fingerprint(), keys: rows.collect() }, next))
    }
}

renders!(KeyAdded, |added, out| {
    out.wrote(format_args!("Added the key of {}, as {}", added.name, added.role));
    out.line(&added.fingerprint);
    if added.first {
        out.line("From now on, an approval counts only if its reviewer's key signed it.");
    }
});

renders!(KeyRevoked, |revoked, out| {
    out.wrote(format_args!("Revoked the key of {}; earlier approvals stand", revoked.name));
});

renders!(Keys, |keys, out| {
    let rows: Vec<_> = (keys.keys.iter())
        .map(|row| {
            let role = row
                .revoked_at
                .map_or(row.role.to_string(), |at| format!("revoked {}", out.day(at)));
            [row.name.to_string(), role, row.fingerprint.clone()]
        })
        .collect();
    out.table(["NAME", "ROLE", "KEY"], rows, "No keys.");
});
