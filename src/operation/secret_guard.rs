//! Keeps secrets out of the ledger, which is shared and permanent.

use crate::ledger::Transaction;
use crate::model::hint::prose;
use crate::model::layout::LedgerPath;
use crate::model::{Action, Error, Result};
use crate::plan::ledger_view::LedgerView;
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
    for (path, bytes) in tx.written_files() {
        // A claim's note is in the thread too.
        if matches!(
            LedgerPath::parse(path),
            Some(LedgerPath::Artifact { .. } | LedgerPath::Thread(_) | LedgerPath::Template(_))
        ) {
            check_text(tx, Some(path), &String::from_utf8_lossy(bytes))?;
        }
    }
    tx.reason.iter().try_for_each(|reason| check_text(tx, None, reason))
}

/// Refuses a text that has a secret, unless the ledger's file at `path` has that already.
pub fn check_text(tx: &Transaction, path: Option<&str>, text: &str) -> Result<()> {
    let author = &tx.author;
    if author.allows_secret {
        return Ok(());
    }
    for found in secrets().find(text) {
        let has_it = |bytes: &[u8]| memchr::memmem::find(bytes, found.value).is_some();
        // A variable such as BASIC_AUTH_USER may have the writer's own name.
        let mut names = author.person.iter().chain([&author.agent.name]);
        let before = path.map(|path| tx.before.bytes(path)).transpose()?.flatten();
        if names.any(|name| has_it(name.as_str().as_bytes()))
            || before.is_some_and(|before| has_it(&before))
        {
            continue;
        }
        let place = match path
            .filter(|path| matches!(LedgerPath::parse(path), Some(LedgerPath::Artifact { .. })))
        {
            Some(path) if tx.before.has(path)? => {
                format!("line {} of {path}", text[..found.at].matches('\n').count() + 1)
            }
            _ => "the text".into(),
        };
        let mut fix = prose("leave the secret out, and run the command again");
        if !author.is_under_run {
            fix = fix.prose("; if it is no secret, add --allow-secret");
        }
        return Err(
            Error::invalid(format!("{place} has {}, so it was not stored", found.kind)).fix(fix)
        );
    }
    Ok(())
}
