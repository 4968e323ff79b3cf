//! Keeps secrets out of the ledger, which is shared and permanent.

use std::borrow::Cow;

use crate::ledger::Transaction;
use crate::model::hint::prose;
use crate::model::layout::LedgerPath;
use crate::model::{Action, Error, Result};
use crate::plan::ledger_view::LedgerView;
use crate::plan::secrets::SecretKind;
use crate::runner::log::secrets;

/// Refuses a write that would add a secret to the ledger. An action that only brings in what was
/// written elsewhere or earlier is let through, since it must not change that.
pub fn check_write(tx: &Transaction, action: Action) -> Result<()> {
    use Action::{Import, Join, Recover, Restore, Unpack, Upgrade};
    if matches!(action, Import | Join | Recover | Restore | Unpack | Upgrade)
        && !tx.author.is_under_run
    {
        return Ok(());
    }
    for (path, text) in written_texts(tx) {
        check_text(tx, Some(path), &text)?;
    }
    tx.reason.iter().try_for_each(|reason| check_text(tx, None, reason))
}

/// Warns of each file in which an import brings a secret.
pub fn warn_of_secrets(tx: &mut Transaction) -> Result<()> {
    let mut warnings = Vec::new();
    for (path, text) in written_texts(tx) {
        if let Some((kind, line)) = find_new(tx, Some(path), &text)? {
            warnings.push(format!("line {line} of {path} has {kind}, which is imported as it is"));
        }
    }
    warnings.into_iter().for_each(|warning| tx.warn(warning));
    Ok(())
}

/// Refuses a text that has a secret, unless the ledger's file at `path` has that already.
pub fn check_text(tx: &Transaction, path: Option<&str>, text: &str) -> Result<()> {
    let found = if tx.author.allows_secret { None } else { find_new(tx, path, text)? };
    let Some((kind, line)) = found else { return Ok(()) };
    let is_artifact =
        |path: &&str| matches!(LedgerPath::parse(path), Some(LedgerPath::Artifact { .. }));
    let place = match path.filter(is_artifact) {
        Some(path) if tx.before.has(path)? => format!("line {line} of {path}"),
        _ => "the text".into(),
    };
    let mut fix = prose("leave the secret out, and run the command again");
    if !tx.author.is_under_run {
        fix = fix.prose("; if it is no secret, add --allow-secret");
    }
    Err(Error::invalid(format!("{place} has {kind}, so it was not stored")).fix(fix))
}

/// Returns the path and the text of each written file that has people's words. A claim is left out,
/// since its note is in the thread too.
fn written_texts<'t>(tx: &'t Transaction) -> impl Iterator<Item = (&'t str, Cow<'t, str>)> {
    let has_words = |path: &str| {
        matches!(
            LedgerPath::parse(path),
            Some(LedgerPath::Artifact { .. } | LedgerPath::Thread(_) | LedgerPath::Template(_))
        )
    };
    tx.written_files()
        .filter(move |(path, _)| has_words(path))
        .map(|(path, bytes)| (path, String::from_utf8_lossy(bytes)))
}

/// Returns the kind and the line of the first secret in `text` that the ledger's file at `path` does
/// not have as often already.
fn find_new(
    tx: &Transaction,
    path: Option<&str>,
    text: &str,
) -> Result<Option<(SecretKind, usize)>> {
    for found in secrets().find(text) {
        let times_in = |bytes: &[u8]| memchr::memmem::find_iter(bytes, found.value).count();
        let before =
            path.map(|path| tx.before.bytes(path)).transpose()?.flatten().unwrap_or_default();
        // A variable such as BASIC_AUTH_USER may have the writer's own name.
        let mut names = tx.author.person.iter().chain([&tx.author.agent.name]);
        let is_name = names.any(|name| times_in(name.as_str().as_bytes()) > 0);
        if !is_name && times_in(text.as_bytes()) > times_in(&before) {
            return Ok(Some((found.kind, text[..found.at].matches('\n').count() + 1)));
        }
    }
    Ok(None)
}
