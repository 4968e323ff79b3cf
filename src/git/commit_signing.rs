//! Writes a commit in the user's name, and with their signature if they ask for one. git does the
//! signing, since it knows their set-up, be it GPG, SSH or X.509.

use std::collections::HashMap;

use super::id::ObjectId;
use super::identity::CommitRole;
use super::objects::NewCommit;
use super::repo::Repo;
use super::{gc, program};
use crate::model::{Error, ErrorKind, Person, Result};
use crate::sys::Deadline;
use crate::sys::capture_output::ProcessEnding;

/// Whether this clone signs its ledger commits, as `forgeplan.sign` says.
pub fn is_on(repo: &Repo) -> bool {
    repo.config().flag("forgeplan.sign") == Some(true)
}

/// Writes a ledger commit with the user as its committer, and signs it if `forgeplan.sign` is set.
/// With no deadline, the signer may ask a person for a passphrase.
pub fn write_commit(
    repo: &Repo,
    commit: &NewCommit,
    author: &Person,
    deadline: Option<&Deadline>,
) -> Result<ObjectId> {
    let author = author.signature(commit.time)?;
    let committer = CommitRole::Committer.person(repo).signature(commit.time)?;
    if !is_on(repo) {
        return repo.objects().write_commit(commit, &author, &committer);
    }
    write_signed_commit(repo, commit, author, committer, deadline)
}

/// Has `git commit-tree -S` write and sign a commit. The staged objects are stored first, since git
/// cannot see them in our memory.
fn write_signed_commit(
    repo: &Repo,
    commit: &NewCommit,
    author: git2::Signature,
    committer: git2::Signature,
    deadline: Option<&Deadline>,
) -> Result<ObjectId> {
    gc::store_objects(repo)?;
    let state = repo.shared_state();
    let message_file = format!("message-{}", uuid::Uuid::new_v4().simple());
    let mut command = repo.command();
    command.args([
        "-c",
        "core.fsync=loose-object",
        "-c",
        "i18n.commitEncoding=UTF-8",
        "commit-tree",
        "-S",
    ]);
    command.args([&commit.tree.to_string(), "-F"]).arg(state.path(&message_file));
    if let Some(parent) = commit.parent {
        command.args(["-p", &parent.to_string()]);
    }
    for (role, person) in [(CommitRole::Author, author), (CommitRole::Committer, committer)] {
        command.env(role.variable("NAME"), person.name()?);
        command.env(role.variable("EMAIL"), person.email()?);
        command.env(role.variable("DATE"), format!("@{} +0000", commit.time.unix()));
    }
    state
        .write(&message_file, commit.message.as_bytes())
        .map_err(|error| Error::storage("sign", error))?;
    let ran = program::run(&mut command, deadline, &mut |_| true);
    let _ = std::fs::remove_file(state.path(&message_file));
    let ran = ran?;
    let why = match (ran.ending, ObjectId::from_hex(ran.stdout.trim())) {
        (ProcessEnding::Succeeded, Some(id)) => return Ok(repo.staged.add(id.0)),
        (ProcessEnding::TimedOut, _) => {
            "the signer did not answer, and may be waiting for a passphrase".into()
        }
        _ => program::stderr_summary(&ran),
    };
    Err(Error::invalid(format!("git could not sign the commit: {why}"))
        .fix("set up signing so that `git commit -S` works, or `git config forgeplan.sign false`")
        .kind(ErrorKind::SignerFailed))
}

/// Returns what is wrong with the signature of each commit after `base`, up to `tip`. A commit
/// whose signature git trusts is left out.
pub fn faults(
    repo: &Repo,
    base: Option<ObjectId>,
    tip: ObjectId,
) -> Result<HashMap<ObjectId, &'static str>> {
    let mut command = repo.command();
    command.args(["log", "--no-show-signature", "--format=%H %G?", &tip.to_string()]);
    command.args(base.map(|id| format!("^{id}")));
    let ran = program::run(&mut command, None, &mut |_| true)?;
    if !ran.succeeded() || program::stderr_mentions(&ran, &["allowedSignersFile"]) {
        let why = ran.stderr.back().map_or("", String::as_str);
        return Err(Error::invalid(format!("git could not check the signatures: {why}")).fix(
            "tell git whom to trust; for SSH keys: git config gpg.ssh.allowedSignersFile FILE",
        ));
    }
    let mut faults = HashMap::new();
    for (hash, mark) in ran.stdout.lines().filter_map(|line| line.split_once(' ')) {
        let fault = match mark {
            "G" => continue,
            "N" => "it is not signed",
            "B" => "its signature is bad",
            "U" | "E" => "it is signed with a key that git does not trust",
            _ => "its signature or its key has expired or been revoked",
        };
        faults.extend(ObjectId::from_hex(hash).map(|id| (id, fault)));
    }
    Ok(faults)
}
