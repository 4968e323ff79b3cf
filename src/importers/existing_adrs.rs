//! Notices a repository's own ADRs before the ledger hands out their numbers.

use super::detect;
use crate::model::Kind;
use crate::model::text::one_line;
use crate::operation::prelude::*;
use crate::working_files::folder;

/// A folder of numbered ADRs that the ledger has not imported.
pub struct ExistingAdrs {
    /// Its path from the folder in which the command runs.
    pub folder: String,
    pub count: usize,
}

/// Returns the checkout's folder of ADRs, if it has the number that the next new ADR would get, or a
/// higher one, and the ledger has never imported an ADR.
pub fn find(cx: &Context) -> Result<Option<ExistingAdrs>> {
    let Some(root) = cx.repo().worktree() else { return Ok(None) };
    for place in detect::decision_folders(root) {
        let folder = root.join(&place);
        let numbers = Vec::from_iter(
            folder::markdown_under(&folder).iter().filter_map(|path| number_of(path)),
        );
        if numbers.is_empty() || folder.join(crate::services::output_folder::OTHER_FILES).exists() {
            continue;
        }
        let ledger = cx.read()?;
        let Id::Numbered(_, next) = ledger.meta().clone().allocate_id(Kind::Adr)? else { continue };
        let has_imported =
            ledger.summaries_of(Kind::Adr)?.iter().any(|adr| adr.record.imported_id.is_some());
        if !has_imported && numbers.iter().any(|number| *number >= u64::from(next)) {
            let is_at_root =
                cx.resolve_path(".".as_ref()).canonicalize().ok() == root.canonicalize().ok();
            let folder = if is_at_root { place } else { folder.display().to_string() };
            return Ok(Some(ExistingAdrs { folder, count: numbers.len() }));
        }
    }
    Ok(None)
}

/// Refuses while a new ADR would take the number of one in the checkout.
pub fn check_are_imported(cx: &Context) -> Result<()> {
    let Some(existing) = find(cx)? else { return Ok(()) };
    let fix = prose("to keep their numbers: `")
        .step("import")
        .on(&existing.folder)
        .prose("`; or add --allow-duplicate, to leave them behind");
    Err(Error::new(
        ErrorCode::ImportNeeded,
        format!("{existing}, and a new one would take one of their numbers"),
        fix,
    ))
}

impl std::fmt::Display for ExistingAdrs {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            f,
            "{} has {} that the ledger lacks",
            one_line(&self.folder),
            count(self.count, "ADR")
        )
    }
}

/// Returns the number in a name such as `0007-use-queues.md` or `ADR-7.md`. A date is no number.
fn number_of(path: &str) -> Option<u64> {
    let name = path.rsplit('/').next()?.to_lowercase();
    let rest = name.trim_start_matches("adr").trim_start_matches(['-', '_', ' ']);
    let digits = rest.split(|c: char| !c.is_ascii_digit()).next()?;
    digits.parse().ok().filter(|number| *number < 1900)
}
