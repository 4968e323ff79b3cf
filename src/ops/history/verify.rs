//! The `verify` command, which replays the ledger's commits, or those that a push would add,
//! against the rules.

use super::audit::report::short;
use super::audit::require_ledger;
use crate::git::{ObjectId, history};
use crate::ledger::verify::{AcceptedViolation, Signatures, Verifier, VerifyReport, Violation};
use crate::model::Note;
use crate::model::text::{quoted, short_hash};
use crate::operation::prelude::*;

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// Also check each commit's signature
    #[arg(long)]
    #[serde(default)]
    signatures: bool,
    /// Ask for signatures only from this ledger commit on
    #[arg(long, value_name = "COMMIT", requires = "signatures", conflicts_with = "pre_receive")]
    #[serde(skip)]
    from: Option<String>,
    /// The fingerprint that the ledger's first key must have
    #[arg(long, value_name = "FINGERPRINT", conflicts_with = "pre_receive")]
    #[serde(skip)]
    root: Option<String>,
    /// Let this commit's breach stand from now on; this is recorded
    #[arg(long, value_name = "COMMIT", requires = "reason", conflicts_with = "pre_receive")]
    #[serde(skip)]
    accept: Option<String>,
    /// Why it may stand
    #[arg(long, value_name = "TEXT", requires = "accept")]
    #[serde(skip)]
    reason: Option<Note>,
    /// The input of a pre-receive hook.
    #[arg(skip)]
    #[serde(skip)]
    pub pushed: Option<String>,
}

/// The outcome of `verify`.
#[derive(Serialize)]
pub struct Verified {
    ok: bool,
    commits: usize,
    /// How many commits only a newer forgeplan could check.
    unchecked: usize,
    violations: Vec<Violation>,
    /// The violations that a person has let stand.
    accepted: Vec<AcceptedViolation>,
    /// Whether `--accept` can be offered. It cannot for commits that are only being pushed.
    #[serde(skip)]
    can_accept: bool,
}

impl Operation for Request {
    const ABOUT: About = About::new("verify", "Check that every ledger commit kept the rules")
        .examples(&["verify --signatures", "verify --pre-receive"])
        .tool(Toolset::All, Effect::Lists, "Check that history kept the rules.");
    type Outcome = Verified;

    /// Checks the ledger's whole history, or in a pre-receive hook the pushed commits. A violation
    /// is a failure, unless this call accepts one.
    fn run(&self, cx: &Context) -> Result<Answer<Verified>> {
        let mut replay = match &self.pushed {
            Some(updates) => Verifier::new(&cx.store, self.signatures(cx)?).push(updates)?,
            None => {
                let ledger = cx.read()?;
                require_ledger(&ledger)?;
                Verifier::new(&cx.store, self.signatures(cx)?)
                    .history(&ledger, self.root.as_deref().map(str::trim))?
            }
        };
        if let (Some(commit), Some(reason)) = (&self.accept, &self.reason) {
            accept_violation(cx, &mut replay, commit, reason.as_reason()?)?;
        }
        if replay.unchecked > 0 {
            let commits = count(replay.unchecked, "commit");
            cx.warn(format!("{commits} could not be checked; that needs a newer forgeplan"));
        }
        let next = match replay.violations.first() {
            Some(_) if self.pushed.is_some() => {
                "change the ledger with forgeplan, not with git".into()
            }
            Some(first) => prose(format!("git show {}", first.commit)),
            None => step("log"),
        };
        let ok = replay.violations.is_empty();
        let message = format!("{} broke the rules", count(replay.violations.len(), "commit"));
        let verified = Verified {
            ok,
            commits: replay.commits - replay.unchecked,
            unchecked: replay.unchecked,
            violations: replay.violations,
            accepted: replay.accepted,
            can_accept: self.pushed.is_none(),
        };
        Ok(Answer::new(verified, next).failing_if(
            !ok && self.accept.is_none(),
            ErrorCode::CheckFailed,
            message,
        ))
    }
}

impl Request {
    /// Returns which commits must be signed, according to `--signatures` and `--from`.
    fn signatures(&self, cx: &Context) -> Result<Signatures> {
        Ok(match &self.from {
            Some(commit) => Signatures::From(ledger_commit(cx, commit)?),
            None if self.signatures => Signatures::All,
            None => Signatures::None,
        })
    }
}

/// Resolves a revision that the user gave for a ledger commit. It checks only that the repository
/// has that commit.
fn ledger_commit(cx: &Context, commit: &str) -> Result<ObjectId> {
    let found = history::resolve(cx.repo(), commit.trim()).map(ObjectId::from);
    let missing = || {
        Error::new(
            ErrorCode::NotFound,
            format!("the ledger has no commit {}", quoted(commit)),
            step("verify"),
        )
    };
    found.ok_or_else(missing)
}

/// Records in the ledger that a commit which broke the rules may stand, and moves its violation to
/// the accepted ones in `replay`. Only a person may do so.
fn accept_violation(
    cx: &Context,
    replay: &mut VerifyReport,
    commit: &str,
    reason: &str,
) -> Result<()> {
    cx.require_person("let a commit stand")?;
    let hash = ledger_commit(cx, commit)?.to_string();
    let short = short_hash(&hash);
    if replay.accepted.iter().any(|accepted| accepted.violation.commit == hash) {
        cx.warn(format!("{short} is accepted already"));
        return Ok(());
    }
    let Some(position) = replay.violations.iter().position(|violation| violation.commit == hash)
    else {
        let message = format!(
            "{short} is not a ledger commit that broke the rules, so there is nothing to accept"
        );
        return Err(Error::invalid(message).fix(step("verify")));
    };
    let written = cx.write(&ActorArgs::default(), None, |edit| {
        edit.tx.record_force();
        edit.tx.accepts = Some(hash.clone());
        edit.tx.reason = Some(reason.to_owned());
        Ok(Change::new(
            Action::Accept,
            format!("accept {short}, which broke the rules"),
            (edit.who().name, edit.now()),
        ))
    })?;
    let (by, at) = written.answer;
    replay.accepted.push(AcceptedViolation {
        violation: replay.violations.remove(position),
        by,
        at,
        reason: reason.into(),
    });
    Ok(())
}

renders!(Verified, |verified, out| {
    for violation in &verified.violations {
        out.heading(format_args!("{} {}", short(&violation.commit), violation.subject));
        for problem in &violation.problems {
            out.hanging("  ", Tone::Bad.on(problem));
        }
    }
    for accepted in &verified.accepted {
        let hash = short(&accepted.violation.commit);
        let subject = &accepted.violation.subject;
        say!(
            out,
            "{hash} {subject}: accepted by {} at {}: {}",
            accepted.by,
            out.time(accepted.at),
            accepted.reason
        );
    }
    let commits = count(verified.commits, "commit");
    match (verified.violations.first(), verified.accepted.len()) {
        (None, 0) => say!(out, "Checked {commits}: all kept the rules."),
        (None, accepted) => {
            say!(out, "Checked {commits}: all kept the rules, apart from {accepted} accepted.")
        }
        (Some(first), _) if verified.can_accept => {
            say!(
                out,
                "To let one stand: forgeplan verify --accept {} --reason \"<why>\"",
                short(&first.commit)
            );
        }
        _ => {}
    }
});
