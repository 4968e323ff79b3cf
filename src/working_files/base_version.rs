//! Makes a working file's base the version that the file came from.

use super::closest_version::{closest, same_text, stamp};
use super::{FileEdit, Workdir};
use crate::ledger::Snapshot;
use crate::model::Document;
use crate::operation::context::Context;

/// Returns whether the base changed.
pub(super) fn rebase(
    cx: &Context,
    workdir: &Workdir,
    snapshot: &Snapshot,
    edit: &FileEdit,
) -> bool {
    let path = &edit.path;
    let typed = edit.bytes();
    let base = workdir.base(path);
    let wanted = stamp(typed);
    let has_stamp = |version: &Vec<u8>| stamp(version) == wanted;
    if base.as_ref().is_some_and(has_stamp) || Document::parse(typed).is_err() {
        return false;
    }
    let last_save = workdir.last_save(path).filter(has_stamp);
    let mut candidates = Vec::from_iter(last_save.clone());
    let versions = snapshot.versions(path).skip_while(|version| !has_stamp(version));
    candidates.extend(versions.take_while(has_stamp));
    // A header that was written afresh may have just left the stamp out.
    if wanted.is_none() {
        let Some(base) = &base else { return false };
        candidates.push(base.clone());
    }
    let Some(origin) = closest(typed, candidates).filter(|origin| Some(origin) != base.as_ref())
    else {
        return false;
    };
    if same_text(&origin, typed) && base.is_some_and(|base| stamp(&base) > wanted) {
        cx.warn(format!(
            "{path} was an older copy with no edits, so it undoes nothing; to go back to an old \
             text, pass it to `forgeplan update --body`"
        ));
    } else if last_save.is_some_and(|save| save != origin) && stamp(&origin) == wanted {
        cx.warn(format!(
            "{path} lacks what was last recorded from it, which is kept; if you meant to take that \
             back, reload the file and edit it again"
        ));
    }
    workdir.settle(path, &origin).is_ok()
}
