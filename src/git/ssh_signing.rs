//! Signs a text with the person's SSH key, which is found as git finds it.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use super::program;
use super::repo::Repo;
use crate::model::ssh_key::{NAMESPACE, PublicKey, Signature};
use crate::model::{Error, ErrorKind, Result};
use crate::sys::Deadline;
use crate::sys::capture_output::{self, ProcessEnding};

/// The SSH key that git's settings name for signing.
enum SigningKey {
    /// A public key, whose private half an SSH agent has.
    Literal(String),
    /// A private key, a public key or a certificate.
    File(PathBuf),
}

impl SigningKey {
    /// Finds `forgeplan.signingKey`, or else the SSH key with which git would sign.
    fn find(repo: &Repo, deadline: Option<&Deadline>) -> Result<Self> {
        let setting = |name| repo.config().get(name).filter(|value| !value.trim().is_empty());
        if let Some(configured) = setting("forgeplan.signingKey") {
            return Ok(Self::from_setting(repo, &configured));
        }
        let git_uses_ssh = setting("gpg.format").is_some_and(|format| format == "ssh");
        match setting("user.signingKey").map(|key| Self::from_setting(repo, &key)) {
            Some(Self::File(file)) if !git_uses_ssh && !file.is_file() => {
                Err(signing_error("git's user.signingkey is not an SSH key"))
            }
            Some(key) => Ok(key),
            None => Self::from_default_command(repo, deadline),
        }
    }

    /// Interprets a setting's value as git does: as a literal key, or else as the path of a key
    /// file.
    fn from_setting(repo: &Repo, setting: &str) -> Self {
        match setting.strip_prefix("key::").or(setting.starts_with("ssh-").then_some(setting)) {
            Some(literal) => Self::Literal(literal.into()),
            None => Self::File(repo.root().join(expand_path(repo, setting))),
        }
    }

    /// Takes the first line that `gpg.ssh.defaultKeyCommand` prints. git runs that without a shell.
    fn from_default_command(repo: &Repo, deadline: Option<&Deadline>) -> Result<Self> {
        let line = repo.config().get_untracked("gpg.ssh.defaultKeyCommand").unwrap_or_default();
        let words = shell_words::split(&line).unwrap_or_default();
        let (name, arguments) =
            words.split_first().ok_or_else(|| signing_error("no SSH key is set for signing"))?;
        let mut command = Command::new(name);
        command.args(arguments).current_dir(repo.root()).stdin(Stdio::null());
        let ran = capture_output::run(&mut command, deadline, &mut |_| true)
            .ok()
            .filter(|ran| ran.succeeded());
        let key = ran.as_ref().and_then(|ran| ran.stdout.lines().next());
        let key =
            key.ok_or_else(|| signing_error("git's gpg.ssh.defaultKeyCommand gave no key"))?;
        Ok(Self::Literal(key.trim_start_matches("key::").into()))
    }
}

/// Returns the public half of the key that `sign` would use, if it can be told without signing.
pub fn public_key(repo: &Repo, deadline: &Deadline) -> Option<PublicKey> {
    match SigningKey::find(repo, Some(deadline)).ok()? {
        SigningKey::Literal(text) => text.try_into().ok(),
        SigningKey::File(file) => {
            let text = std::fs::read_to_string(file).ok()?;
            PublicKey::from_private_key(&text).or_else(|| text.try_into().ok())
        }
    }
}

/// Signs a text with `ssh-keygen -Y sign`. With no deadline, that may ask a person for a
/// passphrase.
pub fn sign(repo: &Repo, text: &str, deadline: Option<&Deadline>) -> Result<Signature> {
    let key = SigningKey::find(repo, deadline)?;
    let state = repo.shared_state();
    let name = format!("statement-{}", uuid::Uuid::new_v4().simple());
    let [message, public, signature] = ["", ".pub", ".sig"].map(|ending| format!("{name}{ending}"));
    let write = |name: &str, text: &str| {
        state.write(name, text.as_bytes()).map_err(|error| Error::storage("sign", error))
    };

    let signer =
        repo.config().get_untracked("gpg.ssh.program").map(|name| expand_path(repo, &name));
    let mut command = Command::new(signer.unwrap_or("ssh-keygen".into()));
    command
        .current_dir(repo.root())
        .stdin(Stdio::null())
        .args(["-Y", "sign", "-n", NAMESPACE, "-f"]);
    match key {
        SigningKey::Literal(literal) => {
            write(&public, &literal)?;
            command.arg(state.path(&public))
        }
        SigningKey::File(file) => command.arg(file),
    };
    write(&message, text)?;
    let ran = capture_output::run(command.arg(state.path(&message)), deadline, &mut |_| true);
    let armored = state.read(&signature);
    for file in [message, public, signature] {
        let _ = std::fs::remove_file(state.path(&file));
    }
    let ran =
        ran.map_err(|error| signing_error(&format!("could not start ssh-keygen: {error}")))?;
    match (ran.ending, armored) {
        (ProcessEnding::Succeeded, Some(armored)) => {
            Ok(Signature::from_armored(&String::from_utf8_lossy(&armored)))
        }
        (ProcessEnding::TimedOut, _) => {
            Err(signing_error("ssh-keygen did not answer, and may be waiting for a passphrase"))
        }
        _ => Err(signing_error(&format!(
            "ssh-keygen could not sign: {}",
            program::stderr_summary(&ran)
        ))),
    }
}

/// Has git expand a setting that starts with `~/`, `~user/` or `%(prefix)/`.
fn expand_path(repo: &Repo, setting: &str) -> PathBuf {
    if !setting.starts_with(['~', '%']) {
        return setting.into();
    }
    let mut command = repo.command();
    command.args([
        "-c",
        &format!("forgeplan.path={setting}"),
        "config",
        "--type=path",
        "forgeplan.path",
    ]);
    let expanded = program::stdout(&mut command, "expand a path");
    expanded.as_deref().map_or(setting, |path| path.trim_end_matches('\n')).into()
}

/// Returns the error for a signature that could not be made. Its fix names a setting of our own,
/// since `user.signingkey` also decides how commits are signed.
fn signing_error(message: &str) -> Error {
    Error::invalid(message)
        .fix("name your key with `git config forgeplan.signingKey ~/.ssh/id_ed25519.pub`, and unlock it with `ssh-add`")
        .kind(ErrorKind::SignerFailed)
}
