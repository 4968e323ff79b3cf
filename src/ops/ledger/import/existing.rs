//! Deals with the incoming artifacts that the ledger has already. Only `--force` changes them, and
//! then only their texts.

use super::Imported;
use crate::model::text::sample;
use crate::model::{Artifact, ErrorKind, Record};
use crate::operation::prelude::*;
use crate::plan::text_digests::appended_reasons;
use crate::working_files::merge::PROTECTED;

/// The artifacts that differ from their source, by what the report says about them.
#[derive(Default)]
struct Differences {
    status: Vec<Id>,
    /// The source has links or tags that the ledger lacks.
    links: Vec<Id>,
    /// The text differs, and nobody has changed the artifact in the ledger.
    text: Vec<Id>,
    /// The text differs, and may have been edited in the ledger.
    edited_text: Vec<Id>,
    /// The text was kept in spite of `--force`, since people have approved it.
    approved_text: Vec<Id>,
}

/// Skips each of the `known` artifacts, or overwrites its text if `overwrites` is set. Warns of all
/// that differs from the source.
pub fn reconcile(
    edit: &mut LedgerEdit,
    known: Vec<Artifact>,
    overwrites: bool,
    imported: &mut Imported,
) -> Result<()> {
    let mut differences = Differences::default();
    for arrival in known {
        let id = arrival.id();
        let Some(existing) = edit.ledger().find(id)? else {
            imported.skipped += 1;
            continue;
        };
        let mut updated = with_text_of(&existing, &arrival)?;
        let mut was_saved = false;
        if overwrites && updated != existing {
            edit.load(id)?;
            match edit.save(&mut updated) {
                Err(error) if error.kind == Some(ErrorKind::Amendment) => {
                    differences.approved_text.push(id.clone());
                    imported.skipped += 1;
                    continue;
                }
                saved => was_saved = saved?,
            }
        }
        differences.note(&existing, &arrival, updated.body());
        if was_saved {
            imported.imported += 1;
            edit.tx.record_force();
        } else {
            imported.skipped += 1;
        }
    }
    differences.warn(edit, overwrites);
    Ok(())
}

/// Returns `existing` with the title and the body of `arrival`, and with those of its header keys
/// that mean nothing to forgeplan. The reasons that a rejection, a deprecation or a renewal has
/// appended to the body stay.
fn with_text_of(existing: &Artifact, arrival: &Artifact) -> Result<Artifact> {
    let mut document = existing.document().clone();
    for key in arrival.document().keys() {
        let name = key.as_str().unwrap_or_default().to_lowercase();
        let is_ours = [Record::KEYS, &Record::DECISION_KEYS, &PROTECTED]
            .iter()
            .any(|keys| keys.contains(&name.as_str()));
        if name == "title" || !is_ours {
            document.put(key.clone(), arrival.document().get(key.clone()).cloned());
        }
    }
    let mut body = arrival.body().to_owned();
    for section in appended_reasons(existing).split("\n## ").skip(1) {
        if !body.contains(section.trim_end()) {
            body = format!("{}\n\n## {section}", body.trim_end());
        }
    }
    let is_same = body.trim_end() == existing.body().trim_end();
    document.set_body(if is_same { existing.body() } else { &body })?;
    Artifact::new(existing.path.clone(), document)
}

impl Differences {
    /// Notes how an artifact in the ledger differs from `arrival`, which would give it `new_body`.
    fn note(&mut self, existing: &Artifact, arrival: &Artifact, new_body: &str) {
        let [ours, theirs] = [existing, arrival].map(Artifact::record);
        let lifecycle =
            |record: &Record| (record.status.clone(), record.is_rejected, record.done.is_some());
        if lifecycle(ours) != lifecycle(theirs) {
            self.status.push(ours.id.clone());
        }
        if theirs.links.iter().any(|link| !ours.links.contains(link))
            || theirs.tags.iter().any(|tag| !ours.tags.contains(tag))
        {
            self.links.push(ours.id.clone());
        }
        if existing.body() != new_body || ours.title != theirs.title {
            let is_untouched = ours.updated_at == theirs.updated_at;
            let list = if is_untouched { &mut self.text } else { &mut self.edited_text };
            list.push(ours.id.clone());
        }
    }

    /// Warns of each sort of difference. It suggests `--force` only if that would lose no edit.
    fn warn(&self, edit: &mut LedgerEdit, overwrites: bool) {
        let mut warn = |ids: &[Id], what: &str, outcome: &str| {
            if !ids.is_empty() {
                edit.warn(format!("the ledger's {what} of {} {outcome}", sample(ids)));
            }
        };
        warn(&self.status, "status", "differs, and was kept; an import never changes one");
        warn(&self.links, "links and tags", "lack some of the source's, and were kept as they are");
        warn(
            &self.approved_text,
            "text",
            "was approved, so it was kept; `update --amend` changes it",
        );
        if overwrites {
            warn(
                &self.edited_text,
                "text",
                "is overwritten by --force; `log ID -p` keeps what it was",
            );
        } else if self.edited_text.is_empty() {
            warn(&self.text, "text", "differs, and was kept; --force overwrites it");
        } else {
            warn(&self.text, "text", "differs, and was kept");
            let outcome = "differs, and was kept; `log ID -p` shows what was changed in the ledger";
            warn(&self.edited_text, "text", outcome);
        }
    }
}
