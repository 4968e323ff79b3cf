//! Whose commit it is: the user's name on it, and their signature. git knows the user's signing
//! set-up, be it GPG, SSH or X.509.

use std::collections::HashMap;
use std::time::Duration;

use git2::Signature;

use super::id::ObjectId;
use super::objects::NewCommit;
use super::program;
use super::repo::Repo;
use crate::model::{Error, Result, Time};
use crate::sys::replace_file;

const UNKNOWN_EMAIL: &str = "unknown@forgeplan.invalid";

pub fn is_on(repo: &Repo) -> bool {
    repo.config().flag("forgeplan.sign") == Some(true)
}

fn user(repo: &Repo, time: Time) -> Result<Signature<'static>> {
    let email = repo.config().get("user.email").unwrap_or_else(|| UNKNOWN_EMAIL.into());
    let when = git2::Time::new(time.unix(), 0);
    let configured = Signature::new(repo.config().user().as_str(), &email, &when);
    Ok(configured.or_else(|_| Signature::new("unknown", UNKNOWN_EMAIL, &when))?)
}

pub fn write_unsigned(repo: &Repo, commit: &NewCommit) -> Result<ObjectId> {
    repo.objects().write_commit(commit, &user(repo, commit.time)?)
}

/// With no limit, the signer may ask a person for a passphrase.
pub fn write_signed(repo: &Repo, commit: &NewCommit, limit: Option<Duration>) -> Result<ObjectId> {
    let user = user(repo, commit.time)?;
    let message_file =
        repo.shared_state().join(format!("message-{}", uuid::Uuid::new_v4().simple()));
    let mut command = repo.command();
    command.args(["commit-tree", "-S", &commit.tree.to_string(), "-F"]).arg(&message_file);
    if let Some(parent) = commit.parent {
        command.args(["-p", &parent.to_string()]);
    }
    for role in ["AUTHOR", "COMMITTER"] {
        command.env(format!("GIT_{role}_NAME"), user.name()?);
        command.env(format!("GIT_{role}_EMAIL"), user.email()?);
        command.env(format!("GIT_{role}_DATE"), format!("@{} +0000", commit.time.unix()));
    }
    replace_file(&message_file, commit.message.as_bytes())
        .map_err(|error| Error::storage("sign", error))?;
    let ran = program::run(&mut command, limit, &mut |_| true);
    let _ = std::fs::remove_file(&message_file);
    let ran = ran?;
    ObjectId::from_hex(ran.stdout.trim()).filter(|_| ran.succeeded()).ok_or_else(|| {
        Error::invalid(format!("git could not sign the commit: {}", program::words(&ran))).fix(
            "set up signing so that `git commit -S` works, or `git config forgeplan.sign false`",
        )
    })
}

/// What is wrong with each signature that git does not vouch for, in the commits after `base`.
pub fn faults(
    repo: &Repo,
    base: Option<ObjectId>,
    tip: ObjectId,
) -> Result<HashMap<ObjectId, &'static str>> {
    let mut command = repo.command();
    command.args(["log", "--no-show-signature", "--format=%H %G?", &tip.to_string()]);
    command.args(base.map(|id| format!("^{id}")));
    let ran = program::run(&mut command, None, &mut |_| true)?;
    if !ran.succeeded() || program::said(&ran, &["allowedSignersFile"]) {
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
