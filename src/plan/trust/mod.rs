//! What a ledger's keys vouch for. It is built from the statements in the history, oldest first,
//! so no change to a file can alter it.

mod merges;
mod needed;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::approval::{self, Reviews};
use super::gate::{GateFacts, Involved};
use super::ledger_view::LedgerView;
use super::text_digests::has_text;
use crate::model::key::{PublicKey, Role};
use crate::model::settings::Gates;
use crate::model::statement::{Act, Statement, StoredStatement, Texts, Verdict};
use crate::model::thread::{Comment, CommentKind};
use crate::model::{Agent, Artifact, Id, Kind, Record, Result, Settings, Status, Time};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Trust {
    /// The commit that added the first key. None in a ledger with no keys.
    start: Option<String>,
    /// In the order in which they were added.
    pub keys: Vec<Key>,
    pub gates: Gates,
    /// Whether a statement has said that the ledger has the feature `approval`.
    has_approval_feature: bool,
    last_by_admin: Option<String>,
    acts_by_admins: usize,
    /// Oldest first.
    verdicts: BTreeMap<Id, Vec<Given>>,
    accepted: Texts,
    /// The commits with which an admin has let another commit stand.
    acceptances: BTreeSet<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Key {
    pub name: Agent,
    pub role: Role,
    pub key: PublicKey,
    pub added_at: Time,
    pub revoked_at: Option<Time>,
    /// The commits whose statements it has signed.
    signed: BTreeSet<String>,
}

/// A statement that counts.
pub struct Checked {
    pub statement: Statement,
    /// None for one that needs no signature.
    signer: Option<PublicKey>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Given {
    verdict: Verdict,
    /// An approval, a request for changes, or the dismissal of one.
    kind: CommentKind,
    at: Time,
    in_commit: String,
}

/// Whether it has a status that only the gate gives.
pub fn is_past_gate(record: &Record) -> bool {
    record.kind.is_some_and(Kind::is_gated) && record.status.is_in_force()
}

impl Trust {
    pub fn has_keys(&self) -> bool {
        self.start.is_some()
    }

    /// The fingerprint of the first key.
    pub fn root(&self) -> Option<String> {
        self.keys.first().map(|first| first.key.fingerprint())
    }

    fn valid_keys(&self) -> impl Iterator<Item = &Key> {
        self.keys.iter().filter(|key| key.revoked_at.is_none())
    }

    pub fn has_key_of(&self, name: &Agent) -> bool {
        self.valid_keys().any(|key| key.name.is(name.as_str()))
    }

    /// Returns the person whose key this is, unless it is revoked.
    pub fn owner_of(&self, key: &PublicKey) -> Option<&Agent> {
        self.valid_keys().find(|known| known.key == *key).map(|known| &known.name)
    }

    fn given_on(&self, id: &Id) -> &[Given] {
        self.verdicts.get(id).map_or(&[], Vec::as_slice)
    }

    /// What must be stated to do this in the commit after `parent`.
    pub fn statement(&self, act: Act, parent: &str) -> Statement {
        let after = match &act {
            Act::Approve(Verdict { id, by, .. }) => {
                let last = self.given_on(id).iter().rfind(|given| given.verdict.by.is(by.as_str()));
                last.map(|given| given.in_commit.clone())
            }
            _ => self.last_by_admin.clone().filter(|_| act.needs_admin()),
        };
        Statement {
            ledger: self.start.as_deref().unwrap_or(parent).into(),
            after,
            act,
            approval: self.has_approval_feature,
        }
    }

    /// Why nobody may do this, whoever signs it.
    pub fn objection(&self, act: &Act) -> Option<String> {
        let is_other_admin =
            |key: &Key, name: &Agent| key.role == Role::Admin && !key.name.is(name.as_str());
        match act {
            Act::AddKey { role: Role::Admin, .. } if !self.has_keys() => None,
            _ if !self.has_keys() => Some("the first key must be an admin's".into()),
            Act::AddKey { key, .. } => {
                self.owner_of(key).map(|owner| format!("that key is already {owner}'s"))
            }
            Act::RevokeKey { name } | Act::Approve(Verdict { by: name, .. })
                if !self.has_key_of(name) =>
            {
                Some(format!("{name} has no key"))
            }
            Act::Withdraw { name, .. } if self.has_key_of(name) => {
                Some(format!("{name} has a key, and lifts it by approving"))
            }
            Act::RevokeKey { name } if !self.valid_keys().any(|key| is_other_admin(key, name)) => {
                Some(format!("{name} is the last admin"))
            }
            _ => None,
        }
    }

    /// Returns the statement, if it counts in the commit after `parent`, or else why it does not.
    pub fn check(&self, stated: &StoredStatement, parent: &str) -> Result<Checked, String> {
        let Statement { ledger, after, act, approval } =
            serde_json::from_str(&stated.text).map_err(|_| "its statement cannot be read")?;
        let due = self.statement(act, parent);
        let signer = if ledger != due.ledger {
            Err("it was made for another ledger".into())
        } else if after != due.after {
            Err("it was made for another place in the history".into())
        } else {
            self.objection(&due.act).map_or_else(|| self.signer(&due.act, stated), Err)
        };
        let signer =
            signer.map_err(|fault| format!("{} does not count: {fault}", due.act.name()))?;
        Ok(Checked { statement: Statement { approval: approval || due.approval, ..due }, signer })
    }

    /// Returns the key that has signed an act and may do so, or None if it needs none.
    fn signer(&self, act: &Act, stated: &StoredStatement) -> Result<Option<PublicKey>, String> {
        let has_signed = |key: &&PublicKey| {
            stated
                .signature
                .as_ref()
                .is_some_and(|signature| key.has_signed(&stated.text, signature))
        };
        let among = |may_sign: &dyn Fn(&Key) -> bool| {
            self.valid_keys().filter(|key| may_sign(key)).map(|key| &key.key).find(has_signed)
        };
        let signer = match act {
            _ if !act.needs_signature() => return Ok(None),
            Act::AddKey { key, .. } if !self.has_keys() => {
                Some(key).filter(has_signed).ok_or("the first key must be its adder's own".into())
            }
            Act::Approve(Verdict { by, .. }) => {
                among(&|key| key.name.is(by.as_str())).ok_or(format!("no key of {by} signed it"))
            }
            _ => among(&|key| key.role == Role::Admin).ok_or("no admin's key signed it".into()),
        };
        signer.cloned().map(Some)
    }

    /// Whether the gate lets these texts through. `ledger` has them. `approval` says whether the
    /// ledger has that feature.
    pub fn passes_gate(
        &self,
        texts: &Texts,
        ledger: &dyn LedgerView,
        has_evidence: bool,
        approval: bool,
    ) -> bool {
        let settings = Settings::default().with_gates(&self.gates);
        texts.iter().all(|(id, digest)| {
            let Ok(Some(artifact)) = ledger.find(id) else { return false };
            let reviews = Reviews { given: self.verdicts(id, &[]), allows_self: false };
            let case = match approval {
                true => GateFacts::new(
                    &artifact,
                    &reviews,
                    &settings,
                    Some(Involved::Keys),
                    has_evidence,
                ),
                false => GateFacts::before_feature(
                    &artifact,
                    self.verdicts_before_feature(id, &[]),
                    &settings,
                    has_evidence,
                ),
            };
            has_text(&artifact, digest) && case.is_backed()
        })
    }

    /// The first key takes the ledger as it finds it.
    pub fn start(&mut self, commit: &str, gates: Gates, accepted: Texts) {
        self.start = Some(commit.into());
        self.gates = gates;
        self.accepted = accepted;
    }

    /// Takes in a statement that has passed `check`.
    pub fn record(&mut self, checked: Checked, commit: &str, at: Time) {
        let Statement { act, approval, .. } = checked.statement;
        if let Some(key) =
            self.keys.iter_mut().rfind(|key| checked.signer.as_ref() == Some(&key.key))
        {
            key.signed.insert(commit.into());
        }
        self.has_approval_feature = approval;
        if act.needs_admin() {
            self.last_by_admin = Some(commit.into());
            self.acts_by_admins += 1;
        }
        let mut give = |verdict: Verdict, kind| {
            let given = self.verdicts.entry(verdict.id.clone()).or_default();
            given.push(Given { verdict, kind, at, in_commit: commit.into() });
        };
        match act {
            Act::AddKey { name, role, key } => self.keys.push(Key {
                name,
                role,
                key,
                added_at: at,
                revoked_at: None,
                signed: BTreeSet::new(),
            }),
            Act::RevokeKey { name } => {
                for key in self.keys.iter_mut().filter(|key| key.name.is(name.as_str())) {
                    key.revoked_at.get_or_insert(at);
                }
            }
            Act::SetGates(gates) => self.gates = gates,
            Act::AcceptBreach { .. } => _ = self.acceptances.insert(commit.into()),
            Act::Force(texts) | Act::Activate(texts) => self.accepted.extend(texts),
            Act::Approve(verdict) => give(verdict, CommentKind::Approved),
            Act::RequestChanges(verdict) => give(verdict, CommentKind::ChangesRequested),
            Act::Dismiss { id, name } | Act::Withdraw { id, name } => {
                let verdict = Verdict {
                    id,
                    by: name,
                    digest: None,
                    commit: None,
                    involvement: Default::default(),
                };
                give(verdict, CommentKind::Dismissed);
            }
        }
    }

    /// Returns every verdict on an ID. Of those `in_thread`, only the objections that stand there count.
    /// They come last, since one that a join has brought was never stated. None has an address, since
    /// here a person is their key.
    pub fn verdicts(&self, id: &Id, in_thread: &[Comment]) -> Vec<Comment> {
        self.stated(id).chain(objections_by_name(in_thread)).collect()
    }

    /// Returns the verdicts as they counted before the feature `approval`. A stated verdict outranked
    /// the thread, and the objection of someone with no key closed no gate.
    pub fn verdicts_before_feature(&self, id: &Id, in_thread: &[Comment]) -> Vec<Comment> {
        let mut latest =
            approval::latest(&Vec::from_iter(objections_by_name(in_thread).chain(self.stated(id))));
        latest.retain(|said| said.kind == CommentKind::Approved || self.has_key_of(said.giver()));
        latest
    }

    fn stated(&self, id: &Id) -> impl Iterator<Item = Comment> {
        self.given_on(id).iter().map(Given::as_comment)
    }

    /// Marks each approval in a thread that no signature stands behind.
    pub fn mark_unsigned<'c>(&self, id: &Id, thread: impl Iterator<Item = &'c mut Comment>) {
        let mut unused: Vec<&Given> =
            self.given_on(id).iter().filter(|given| given.kind == CommentKind::Approved).collect();
        for said in thread.filter(|said| self.has_keys() && said.kind == CommentKind::Approved) {
            let is_it = |given: &&Given| {
                given.at == said.at
                    && given.verdict.by.is(said.giver().as_str())
                    && given.verdict.digest == said.digest
            };
            match unused.iter().position(is_it) {
                Some(at) => _ = unused.remove(at),
                None => said.kind = CommentKind::Unsigned.into(),
            }
        }
    }

    /// Whether this is the commit that added the first key.
    pub fn starts_with(&self, commit: &str) -> bool {
        self.start.as_deref() == Some(commit)
    }

    /// Whether an admin has signed this commit, which lets another stand.
    pub fn has_acceptance(&self, commit: &str) -> bool {
        self.acceptances.contains(commit)
    }

    pub fn has_accepted(&self, id: &Id, digest: &str) -> bool {
        self.accepted.get(id).is_some_and(|accepted| accepted == digest)
    }

    /// Undoes what only the gate may write. Returns whether there was any such thing.
    pub fn correct(&self, artifact: &mut Artifact) -> Result<bool> {
        if !self.has_keys() || !is_past_gate(artifact.record()) {
            return Ok(false);
        }
        match self.accepted.get(artifact.id()) {
            Some(digest) if has_text(artifact, digest) => return Ok(false),
            Some(digest) if artifact.record().accepted_as.as_ref() == Some(digest) => {
                return Ok(false);
            }
            Some(digest) => artifact.set("accepted_as", digest)?,
            None => {
                artifact.set("status", Status::Draft)?;
                for key in ["accepted_as", "decided_at", "deciders"] {
                    artifact.set(key, None::<String>)?;
                }
            }
        }
        Ok(true)
    }
}

fn objections_by_name(in_thread: &[Comment]) -> impl Iterator<Item = Comment> + use<> {
    approval::objections(in_thread).into_iter().map(|said| Comment { email: None, ..said })
}

impl Given {
    fn as_comment(&self) -> Comment {
        let Verdict { by, digest, commit, involvement, .. } = self.verdict.clone();
        let dismisses = (self.kind == CommentKind::Dismissed).then(|| by.clone());
        Comment {
            digest,
            commit,
            involvement,
            dismisses,
            ..Comment::new(by, self.at, self.kind, "")
        }
    }
}
