//! Corrects the base of a working file that came from another version than the one that we last
//! copied out.

use super::closest_version::{closest, same_text, updated_at};
use super::{FileEdit, Workdir};
use crate::ledger::Snapshot;
use crate::model::Document;
use crate::operation::context::Context;

/// Sets the base of an edited file to the version that the file was really made from, and returns
/// whether the base changed.
///
/// An editor, a stash or an agent can bring back an older copy. Merged against the newer base, that
/// copy would undo every change since. The file's `updated_at` and its likeness to each candidate
/// tell which version it came from.
pub(super) fn correct_base(
    cx: &Context,
    workdir: &Workdir,
    snapshot: &Snapshot,
    edit: &FileEdit,
) -> bool {
    let path = &edit.path;
    let typed = edit.bytes();
    let base = workdir.base(path);
    let wanted = updated_at(typed);
    let has_stamp = |version: &Vec<u8>| updated_at(version) == wanted;
    if base.as_ref().is_some_and(has_stamp) || Document::parse(typed).is_err() {
        return false;
    }
    let last_save = workdir.last_save(path).filter(has_stamp);
    let mut candidates = Vec::from_iter(last_save.clone());
    let versions = snapshot.versions(path).skip_while(|version| !has_stamp(version));
    candidates.extend(versions.take_while(has_stamp));
    // A header that was written from scratch may simply have left `updated_at` out.
    if wanted.is_none() {
        let Some(base) = &base else { return false };
        candidates.push(base.clone());
    }
    let Some(origin) = closest(typed, candidates).filter(|origin| Some(origin) != base.as_ref())
    else {
        return false;
    };
    if same_text(&origin, typed) && base.is_some_and(|base| updated_at(&base) > wanted) {
        cx.warn(format!(
            "{path} was an older copy with no edits, so it undoes nothing; to go back to an old \
             text, pass it to `forgeplan update --body`"
        ));
    } else if last_save.is_some_and(|save| save != origin) && updated_at(&origin) == wanted {
        cx.warn(format!(
            "{path} lacks what was last recorded from it, which is kept; if you meant to take that \
             back, reload the file and edit it again"
        ));
    }
    workdir.set_base(path, &origin).is_ok()
}
