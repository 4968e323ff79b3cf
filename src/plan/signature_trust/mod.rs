//! Tracks what a ledger's keys vouch for. This is built from the statements in the history, oldest
//! first, so no change to a file can alter it.

mod merges;
mod required_act;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::approval::{self, Reviews};
use super::gate::{GateFacts, PersonInvolved};
use super::ledger_view::LedgerView;
use super::text_digests::has_text;
use crate::model::settings::Gates;
use crate::model::ssh_key::{PublicKey, Role};
use crate::model::statement::{Act, Statement, StoredStatement, Texts, Verdict};
use crate::model::thread::{Comment, CommentKind};
use crate::model::{Agent, Artifact, Id, Kind, Record, Result, Settings, Status, Time};

/// The keys, gates, verdicts and accepted texts that a ledger's valid statements establish, up to
/// one commit.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Trust {
    /// The commit that added the first key. None in a ledger with no keys.
    start: Option<String>,
    /// Every key, revoked or not, in the order in which they were added.
    pub keys: Vec<TrustedKey>,
    /// The gate settings, as an admin last signed them.
    pub gates: Gates,
    /// Whether a statement has said that the ledger has the feature `approval`.
    has_approval_feature: bool,
    /// The commit of the last act that needed an admin.
    last_by_admin: Option<String>,
    acts_by_admins: usize,
    /// The stated verdicts on each ID, oldest first.
    verdicts: BTreeMap<Id, Vec<StatedVerdict>>,
    /// The digest of the accepted text of each decision.
    accepted: Texts,
    /// The commits with which an admin has let another commit stand.
    acceptances: BTreeSet<String>,
}

/// A person's key, with their role and the time during which it is valid.
#[derive(Clone, Serialize, Deserialize)]
pub struct TrustedKey {
    pub name: Agent,
    pub role: Role,
    pub key: PublicKey,
    pub added_at: Time,
    pub revoked_at: Option<Time>,
    /// The commits whose statements it has signed.
    signed: BTreeSet<String>,
}

/// A statement that has passed `Trust::check`.
pub struct CheckedStatement {
    pub statement: Statement,
    /// The key that signed it, or None if it needs no signature.
    signer: Option<PublicKey>,
}

/// A verdict or a dismissal that a valid statement made, with the commit that has that statement.
#[derive(Clone, Serialize, Deserialize)]
struct StatedVerdict {
    verdict: Verdict,
    /// An approval, a request for changes, or the dismissal of one.
    kind: CommentKind,
    at: Time,
    in_commit: String,
}

/// Whether an artifact is of a gated kind and in force, which it can only become through the gate.
pub fn is_past_gate(record: &Record) -> bool {
    record.kind.is_some_and(Kind::is_gated) && record.status.is_in_force()
}

impl Trust {
    pub fn has_keys(&self) -> bool {
        self.start.is_some()
    }

    /// Returns the name under which each key was added.
    pub fn key_owners(&self) -> impl Iterator<Item = &Agent> {
        self.keys.iter().map(|key| &key.name)
    }

    /// Returns the fingerprint of the ledger's first key.
    pub fn first_key_fingerprint(&self) -> Option<String> {
        self.keys.first().map(|first| first.key.fingerprint())
    }

    fn valid_keys(&self) -> impl Iterator<Item = &TrustedKey> {
        self.keys.iter().filter(|key| key.revoked_at.is_none())
    }

    /// Whether the person with this name has a key that is not revoked.
    pub fn has_key_of(&self, name: &Agent) -> bool {
        self.valid_keys().any(|key| key.name.is(name.as_str()))
    }

    /// Returns the person whose key this is, unless it is revoked.
    pub fn owner_of(&self, key: &PublicKey) -> Option<&Agent> {
        self.valid_keys().find(|valid| valid.key == *key).map(|valid| &valid.name)
    }

    fn stated_on(&self, id: &Id) -> &[StatedVerdict] {
        self.verdicts.get(id).map_or(&[], Vec::as_slice)
    }

    /// Builds the statement that the commit after `parent` must carry in order to perform `act`.
    pub fn statement(&self, act: Act, parent: &str) -> Statement {
        let after = match &act {
            Act::Approve(Verdict { id, by, .. }) => {
                let last =
                    self.stated_on(id).iter().rfind(|entry| entry.verdict.by.is(by.as_str()));
                last.map(|entry| entry.in_commit.clone())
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

    /// Returns why `act` is not allowed at this point, whoever signs it, or None if it is allowed.
    pub fn refusal_reason(&self, act: &Act) -> Option<String> {
        let is_other_admin =
            |key: &TrustedKey, name: &Agent| key.role == Role::Admin && !key.name.is(name.as_str());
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
                Some(format!("{name} has a key, so they lift their objection by approving"))
            }
            Act::RevokeKey { name } if !self.valid_keys().any(|key| is_other_admin(key, name)) => {
                Some(format!("{name} is the last admin"))
            }
            _ => None,
        }
    }

    /// Checks a statement for the commit after `parent`: it must be for this ledger and this place
    /// in its history, be allowed, and have the right signature. Returns why it does not count, if
    /// it does not.
    pub fn check(
        &self,
        stored: &StoredStatement,
        parent: &str,
    ) -> Result<CheckedStatement, String> {
        let Statement { ledger, after, act, approval } =
            serde_json::from_str(&stored.text).map_err(|_| "its statement cannot be read")?;
        let expected = self.statement(act, parent);
        let signer = if ledger != expected.ledger {
            Err("it was made for another ledger".into())
        } else if after != expected.after {
            Err("it was made for another point in the ledger's history".into())
        } else if let Some(reason) = self.refusal_reason(&expected.act) {
            Err(reason)
        } else {
            self.signer(&expected.act, stored)
        };
        let signer = signer
            .map_err(|fault| format!("{} does not count: {fault}", expected.act.describe()))?;
        Ok(CheckedStatement {
            statement: Statement { approval: approval || expected.approval, ..expected },
            signer,
        })
    }

    /// Returns the key that signed `act` and is entitled to, or None if the act needs no signature.
    /// Fails with the reason if no such key signed it.
    fn signer(&self, act: &Act, stored: &StoredStatement) -> Result<Option<PublicKey>, String> {
        let has_signed = |key: &&PublicKey| {
            stored
                .signature
                .as_ref()
                .is_some_and(|signature| key.has_signed(&stored.text, signature))
        };
        let find_signer = |may_sign: &dyn Fn(&TrustedKey) -> bool| {
            self.valid_keys().filter(|key| may_sign(key)).map(|key| &key.key).find(has_signed)
        };
        let signer = match act {
            _ if !act.needs_signature() => return Ok(None),
            Act::AddKey { key, .. } if !self.has_keys() => Some(key)
                .filter(has_signed)
                .ok_or("the first key must sign the statement that adds it".into()),
            Act::Approve(Verdict { by, .. }) => find_signer(&|key| key.name.is(by.as_str()))
                .ok_or(format!("no key of {by} signed it")),
            _ => {
                find_signer(&|key| key.role == Role::Admin).ok_or("no admin's key signed it".into())
            }
        };
        signer.cloned().map(Some)
    }

    /// Whether each artifact in `texts` has that text in `ledger`, and has the signed approvals and
    /// the evidence that the signed gates require. `has_approval_feature` says whether the ledger
    /// has the feature `approval`.
    pub fn passes_gate(
        &self,
        texts: &Texts,
        ledger: &dyn LedgerView,
        has_evidence: bool,
        has_approval_feature: bool,
    ) -> bool {
        let settings = Settings::default().with_gates(&self.gates);
        texts.iter().all(|(id, digest)| {
            let Ok(Some(artifact)) = ledger.find(id) else { return false };
            let reviews = Reviews { entries: self.verdicts(id, &[]), allows_self: false };
            let facts = match has_approval_feature {
                true => GateFacts::new(
                    &artifact,
                    &reviews,
                    &settings,
                    Some(PersonInvolved::Keys),
                    has_evidence,
                ),
                false => GateFacts::before_feature(
                    &artifact,
                    self.verdicts_before_feature(id, &[]),
                    &settings,
                    has_evidence,
                ),
            };
            has_text(&artifact, digest) && facts.is_backed()
        })
    }

    /// Starts trusting at the `commit` that adds the first key. The gates and the accepted texts
    /// that the ledger has by then are taken as they are.
    pub fn start(&mut self, commit: &str, gates: Gates, accepted: Texts) {
        self.start = Some(commit.into());
        self.gates = gates;
        self.accepted = accepted;
    }

    /// Applies a statement that has passed `check`, and that `commit` made at the time `at`.
    pub fn record(&mut self, checked: CheckedStatement, commit: &str, at: Time) {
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
        let mut add_verdict = |verdict: Verdict, kind| {
            let entries = self.verdicts.entry(verdict.id.clone()).or_default();
            entries.push(StatedVerdict { verdict, kind, at, in_commit: commit.into() });
        };
        match act {
            Act::AddKey { name, role, key } => self.keys.push(TrustedKey {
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
            Act::RemoveComment { .. } => {}
            Act::AcceptBreach { .. } => _ = self.acceptances.insert(commit.into()),
            Act::Force(texts) | Act::Activate(texts) => self.accepted.extend(texts),
            Act::Approve(verdict) => add_verdict(verdict, CommentKind::Approved),
            Act::RequestChanges(verdict) => add_verdict(verdict, CommentKind::ChangesRequested),
            Act::Dismiss { id, name } | Act::Withdraw { id, name } => {
                let verdict = Verdict {
                    id,
                    by: name,
                    digest: None,
                    commit: None,
                    involvement: Default::default(),
                };
                add_verdict(verdict, CommentKind::Dismissed);
            }
        }
    }

    /// Returns the stated verdicts on an ID, followed by the objections that stand among the
    /// entries `in_thread`. Those come last, since an objection that a join brought was never
    /// stated. No verdict has an address, since with keys a person is identified by their key's
    /// name.
    pub fn verdicts(&self, id: &Id, in_thread: &[Comment]) -> Vec<Comment> {
        self.stated_verdicts(id).chain(objections_by_name(in_thread)).collect()
    }

    /// Returns the verdicts as they counted before the feature `approval`. A stated verdict
    /// outranked the thread, and the objection of someone with no key closed no gate.
    pub fn verdicts_before_feature(&self, id: &Id, in_thread: &[Comment]) -> Vec<Comment> {
        let mut latest = approval::latest(&Vec::from_iter(
            objections_by_name(in_thread).chain(self.stated_verdicts(id)),
        ));
        latest.retain(|comment| {
            comment.kind == CommentKind::Approved || self.has_key_of(comment.reviewer())
        });
        latest
    }

    /// Returns the stated verdicts on an ID as thread entries, oldest first.
    fn stated_verdicts(&self, id: &Id) -> impl Iterator<Item = Comment> {
        self.stated_on(id).iter().map(StatedVerdict::as_comment)
    }

    /// Changes the kind of each approval in a thread to `Unsigned`, unless a signed statement
    /// matches it. Each statement backs only one approval.
    pub fn mark_unsigned<'c>(&self, id: &Id, thread: impl Iterator<Item = &'c mut Comment>) {
        let mut unused: Vec<&StatedVerdict> =
            self.stated_on(id).iter().filter(|entry| entry.kind == CommentKind::Approved).collect();
        for comment in
            thread.filter(|comment| self.has_keys() && comment.kind == CommentKind::Approved)
        {
            let backs_comment = |entry: &&StatedVerdict| {
                entry.at == comment.at
                    && entry.verdict.by.is(comment.reviewer().as_str())
                    && entry.verdict.digest == comment.digest
            };
            match unused.iter().position(backs_comment) {
                Some(at) => _ = unused.remove(at),
                None => comment.kind = CommentKind::Unsigned.into(),
            }
        }
    }

    /// Whether this is the commit that added the first key.
    pub fn is_first_key_commit(&self, commit: &str) -> bool {
        self.start.as_deref() == Some(commit)
    }

    /// Whether this commit has an admin's signed statement that lets another commit stand.
    pub fn has_acceptance(&self, commit: &str) -> bool {
        self.acceptances.contains(commit)
    }

    /// Whether the text with this digest is the one that was last accepted for `id`.
    pub fn has_accepted(&self, id: &Id, digest: &str) -> bool {
        self.accepted.get(id).is_some_and(|accepted| accepted == digest)
    }

    /// Corrects an artifact whose file claims an acceptance that no statement backs, and returns
    /// whether it had to. One that was never accepted becomes a draft. One with another text gets
    /// the `accepted_as` that was stated, so that it shows as amended.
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

/// Returns the objections that stand in a thread, without their addresses, so that they are matched
/// by name only.
fn objections_by_name(in_thread: &[Comment]) -> impl Iterator<Item = Comment> + use<> {
    approval::objections(in_thread).into_iter().map(|comment| Comment { email: None, ..comment })
}

impl StatedVerdict {
    /// Returns the verdict as a thread entry with no text.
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

#[cfg(test)]
mod tests;
