//! Restores what an export holds besides its artifacts: settings, counters, threads, templates and
//! pictures. Only an empty ledger gets all of that. A ledger in use gets only pictures and plain
//! comments, since whoever edits an export could forge approvals and settings.

use std::collections::{BTreeMap, HashSet};

use super::LeftOut;
use crate::ledger::Snapshot;
use crate::model::Meta;
use crate::model::layout::{self, Files, LedgerPath, META, ROOT};
use crate::model::picture::Picture;
use crate::model::text::{normalize, one_line, quoted};
use crate::model::thread::{Comment, CommentKind, MAX_COMMENT_BYTES, MAX_THREAD_BYTES, Thread};
use crate::operation::prelude::*;
use crate::plan::id_collisions::IncomingArtifact;
use crate::plan::template::Template;

/// The reason that the first commits of a restore carry. A ledger with only such commits still
/// counts as empty, so a restore that was interrupted can be run again.
const PREPARING: &str = "a backup is being restored";

/// The files of an export, other than its artifacts.
pub struct Backup {
    meta: Meta,
    threads: BTreeMap<Id, String>,
    pictures: Vec<Picture>,
    /// The other files by their paths, each with the action that may write it.
    files: Vec<(Action, String, Vec<u8>)>,
    /// The files that are left out because no legal commit may hold them. Someone pushed them to
    /// the exported ledger by hand.
    pub left_out: Vec<LeftOut>,
}

/// Whether nobody has put anything in the ledger, not even a setting.
pub fn is_empty(ledger: &Snapshot) -> Result<bool> {
    for recorded in ledger.history() {
        let Some(event) = recorded?.info.event else { return Ok(false) };
        let is_neutral = match event.action.known() {
            Some(Action::Init | Action::Upgrade) => true,
            Some(Action::Config | Action::Template | Action::Unpack) => {
                event.reason.as_deref() == Some(PREPARING)
            }
            _ => false,
        };
        if !is_neutral {
            return Ok(false);
        }
    }
    Ok(true)
}

impl Backup {
    /// Sorts and checks an export's files. Everything is checked here, so that no later commit of
    /// the restore is refused.
    pub fn read(mut files: Files, incoming: &[IncomingArtifact]) -> Result<Self> {
        check_that_no_file_is_a_folder(&files, incoming)?;
        let name = layout::without_root(META);
        let meta =
            files.remove(name).ok_or_else(|| Error::invalid(format!("the export lacks {name}")))?;
        let meta = Meta::parse(&meta).map_err(|error| error.within(name))?;
        let mut backup = Self {
            meta,
            threads: BTreeMap::new(),
            pictures: Vec::new(),
            files: Vec::new(),
            left_out: Vec::new(),
        };
        for (name, bytes) in files {
            if let Err(fault) = backup.add(format!("{ROOT}/{name}"), bytes) {
                backup.left_out.push(left_out(&name, &fault.message));
            }
        }
        Ok(backup)
    }

    /// Adds one file to the backup, or says why a ledger cannot hold it.
    fn add(&mut self, path: String, bytes: Vec<u8>) -> Result<()> {
        let text = || normalize(&String::from_utf8_lossy(&bytes));
        // The rules see no deeper than a folder's own entries.
        let as_judged = path.split('/').take(3).collect::<Vec<_>>().join("/");
        match LedgerPath::parse(&path) {
            Some(LedgerPath::Thread(id)) => {
                let text = text();
                if !text.trim_ascii_start().starts_with("- ") || text.len() > MAX_THREAD_BYTES {
                    return Err(Error::invalid("it is not a list of comments of up to 1 MiB"));
                }
                self.threads.insert(id, text);
            }
            Some(LedgerPath::Picture(name)) => {
                let picture = Picture::from_stored(name, bytes);
                self.pictures.push(picture.ok_or_else(|| {
                    Error::invalid("it is not the picture that its name stands for")
                })?);
            }
            Some(LedgerPath::Template(kind)) => {
                Template::parse(kind, &bytes)?;
                self.files.push((Action::Template, path, text().into_bytes()));
            }
            _ if layout::is_reserved_for_newer(&as_judged)
                && layout::is_safe_path(layout::without_root(&path)) =>
            {
                self.files.push((Action::Unpack, path, bytes));
            }
            _ => return Err(Error::invalid("it is broken, or is no file of a ledger")),
        }
        Ok(())
    }

    /// Restores the settings, the templates and the files of newer releases, which each need a
    /// commit of their own. It does nothing unless the ledger is empty. The counters come first, so
    /// that nobody is handed one of the backup's numbers meanwhile.
    pub fn prepare(&self, cx: &Context, actor: &ActorArgs) -> Result<()> {
        let steps = [
            (Action::Config, "restore the settings and the counters"),
            (Action::Template, "restore the templates"),
            (Action::Unpack, "restore the files of a newer forgeplan"),
        ];
        for (action, subject) in steps {
            let files = || self.files.iter().filter(|file| file.0 == action);
            if action != Action::Config && files().count() == 0 {
                continue;
            }
            cx.write(actor, None, |edit| {
                if is_empty(edit.ledger())? {
                    self.restore_meta(edit)?;
                    files().for_each(|(_, path, bytes)| edit.tx.put_file(path, bytes));
                    edit.tx.reason = Some(PREPARING.into());
                }
                Ok(Change::new(action, subject, ()))
            })?;
        }
        Ok(())
    }

    /// Replaces the ledger's settings and counters with the backup's. The ledger keeps its own
    /// home, and no counter goes down.
    pub fn restore_meta(&self, edit: &mut LedgerEdit) -> Result<()> {
        self.meta.check_writable()?;
        let mut meta = self.meta.clone();
        meta.home = edit.tx.meta.home.clone();
        meta.reserve_all(&edit.tx.meta);
        meta.upgrade();
        edit.tx.meta = meta;
        Ok(())
    }

    /// Stores the backup's pictures. That is safe in any ledger, since a picture's name is derived
    /// from its content.
    pub fn add_pictures(&self, edit: &mut LedgerEdit) {
        self.pictures.iter().for_each(|picture| edit.tx.put_picture(picture));
    }

    /// Restores every thread whole, and returns the number of comments.
    pub fn restore_threads(&self, edit: &mut LedgerEdit) -> Result<usize> {
        let mut comments = 0;
        for (id, text) in &self.threads {
            edit.tx.append_to_thread(id, text)?;
            comments += Thread::read(text.as_bytes()).entries().count();
        }
        Ok(comments)
    }

    /// Adds the plain comments on the `added` artifacts to a ledger that is in use. `new_ids` maps
    /// the old ID of each renumbered artifact to its new one. Returns the number of comments added,
    /// and all that is left out.
    pub fn add_comments(
        &self,
        edit: &mut LedgerEdit,
        added: &[IncomingArtifact],
        new_ids: &BTreeMap<Id, Id>,
    ) -> Result<(usize, Vec<LeftOut>)> {
        const WHY: &str = "only an empty ledger takes";
        let added: HashSet<&Id> = added.iter().map(|incoming| incoming.artifact.id()).collect();
        let mut comments = 0;
        let mut left = Vec::new();
        if self.meta.settings() != edit.tx.meta.settings() {
            left.push(left_out(META, &format!("{WHY} settings")));
        }
        let (present, _) = edit.ledger().files()?;
        for (_, path, bytes) in &self.files {
            if present.get(layout::without_root(path)) != Some(bytes) {
                left.push(left_out(path, &format!("{WHY} it")));
            }
        }
        let is_plain = |comment: &Comment| {
            comment.kind == CommentKind::Comment && comment.text.len() <= MAX_COMMENT_BYTES
        };
        for (id, text) in &self.threads {
            let new_id = new_ids.get(id).unwrap_or(id);
            let takes_comments = added.contains(new_id);
            let here = edit.ledger().thread(new_id)?;
            let theirs = Thread::read(text.as_bytes());
            let broken = theirs.entries().filter(Option::is_none).count();
            let mut missing = here.missing_entries(&theirs, |_| true).len() + broken;
            for comment in
                here.missing_entries(&theirs, |comment| takes_comments && is_plain(comment))
            {
                if edit.tx.append_to_thread(new_id, &comment.render())? {
                    comments += 1;
                    missing = missing.saturating_sub(1);
                }
            }
            if missing > 0 {
                let reason = format!(
                    "{} of it; {WHY} verdicts, notes on work, and comments on what is here already",
                    count(missing, "comment")
                );
                left.push(left_out(&layout::thread_path(id), &reason));
            }
        }
        Ok((comments, left))
    }
}

fn left_out(path: &str, reason: &str) -> LeftOut {
    LeftOut { file: one_line(layout::without_root(path)), reason: one_line(reason) }
}

/// Refuses an export that uses one path both for a file and for a folder, which git cannot store.
fn check_that_no_file_is_a_folder(files: &Files, incoming: &[IncomingArtifact]) -> Result<()> {
    let artifacts = incoming.iter().map(|incoming| layout::without_root(&incoming.artifact.path));
    let paths: HashSet<&str> = files.keys().map(String::as_str).chain(artifacts).collect();
    let mut folders =
        paths.iter().flat_map(|path| path.match_indices('/').map(|(at, _)| &path[..at]));
    match folders.find(|folder| paths.contains(folder)) {
        Some(path) => Err(Error::invalid(format!(
            "the export has {} as a file and as a folder",
            quoted(path)
        ))),
        None => Ok(()),
    }
}
