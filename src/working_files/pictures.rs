//! Reads pictures from files, and stores them in the ledger with the text that shows them.

use std::io::Read;
use std::path::{Component, Path};

use crate::ledger::Transaction;
use crate::model::hint::step;
use crate::model::picture::{self, MAX_PICTURE_BYTES, Picture};
use crate::model::text::{one_line, sample};
use crate::model::{Artifact, Error, Result, layout};
use crate::operation::context::Context;
use crate::plan::markdown_links;

/// Pictures that were read from disk, each with the address by which a text refers to it.
#[derive(Clone, Default)]
pub struct Pictures(pub Vec<(String, Picture)>);

/// Reads a picture from a file, and checks its size and format.
pub fn read(file: &Path) -> Result<Picture> {
    read_named(file, &file.to_string_lossy())
}

/// Reads a picture from a file, which errors call `name`.
fn read_named(file: &Path, name: &str) -> Result<Picture> {
    let mut bytes = Vec::new();
    if !file.is_file() {
        return Err(Error::invalid(format!("there is no file {}", one_line(name))));
    }
    let read = std::fs::File::open(file)
        .and_then(|file| file.take(MAX_PICTURE_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map_err(|error| Error::unusable_file(format_args!("read {name}"), error))?;
    Picture::new(name, bytes)
}

impl Pictures {
    /// Reads the pictures that `text` shows and that lie beside the working file at `path`. Anyone
    /// may have written the text, so no address may lead out of that folder, not even by a symbolic
    /// link.
    pub fn beside(cx: &Context, path: &str, text: &str) -> Self {
        let mut found = Self::default();
        let shown = markdown_links::pictures(text);
        let Some(workdir) = cx.workdir().filter(|_| !shown.is_empty()) else { return found };
        let Some(worktree_root) = cx.repo().worktree().and_then(|root| root.canonicalize().ok())
        else {
            return found;
        };
        let folder = path.rsplit_once('/').map_or(layout::ROOT, |(folder, _)| folder);
        for file in shown {
            let stored = picture::name_in_link(&file);
            let inside = stored.map_or(format!("{folder}/{file}"), layout::picture_path);
            let is_plain =
                Path::new(&inside).components().all(|part| matches!(part, Component::Normal(_)));
            let real = workdir
                .file(&inside)
                .canonicalize()
                .ok()
                .filter(|real| is_plain && *real == worktree_root.join(&inside));
            match real.map(|real| read_named(&real, &inside)) {
                Some(Ok(picture)) => found.0.push((file, picture)),
                Some(Err(error)) => cx.warn(error.message),
                None => {}
            }
        }
        found
    }

    /// Reads the pictures that `text` refers to by their stored names from `.forgeplan/`, where the
    /// browser's editor puts them until the text is saved.
    pub fn added(cx: &Context, text: &str) -> Self {
        let mut found = Self::beside(cx, &layout::picture_path(""), text);
        found.0.retain(|(file, _)| picture::name_in_link(file).is_some());
        found
    }

    /// Stores each of these pictures that the artifact shows, and points the artifact's links at
    /// the stored copies.
    pub fn store_for(&self, tx: &mut Transaction, artifact: &mut Artifact) -> Result<()> {
        if self.0.is_empty() {
            return Ok(());
        }
        let body = markdown_links::redirect(artifact.body(), |target| {
            let (_, picture) = self
                .0
                .iter()
                .find(|(file, _)| target.is_picture && target.file().as_ref() == Some(file))?;
            tx.put_picture(picture);
            Some(picture.link())
        });
        artifact.set_body(&body)
    }
}

/// Stores a picture, and shows it in an artifact. It replaces any picture of the same name in the
/// text, and is otherwise added at the end.
pub fn attach(tx: &mut Transaction, artifact: &mut Artifact, picture: &Picture) -> Result<()> {
    let label = picture::label(&picture.name);
    let mut shown = markdown_links::pictures(artifact.body());
    shown.retain(|file| picture::label(file) == label);
    if shown.is_empty() {
        artifact.set_body(&format!(
            "{}\n\n![{label}]({})",
            artifact.body().trim_end(),
            picture.link()
        ))?;
        shown.push(picture.link());
    }
    Pictures(shown.into_iter().map(|file| (file, picture.clone())).collect())
        .store_for(tx, artifact)
}

/// Warns if an artifact shows a picture that the ledger lacks.
pub fn warn_of_missing(tx: &mut Transaction, artifact: &Artifact) -> Result<()> {
    if let Some(warning) = missing_pictures_warning(artifact, |name| tx.has_picture(name))? {
        tx.warn(warning);
    }
    Ok(())
}

/// Returns a warning if an artifact shows a picture that the ledger lacks.
pub fn missing_pictures_warning(
    artifact: &Artifact,
    is_stored: impl Fn(&str) -> Result<bool>,
) -> Result<Option<String>> {
    let mut missing = Vec::new();
    for file in markdown_links::pictures(artifact.body()) {
        if !picture::name_in_link(&file).map_or(Ok(false), &is_stored)? {
            missing.push(one_line(&file));
        }
    }
    if missing.is_empty() {
        return Ok(None);
    }
    let id = artifact.id();
    let attach = step("update").on(id).with("attach", "FILE");
    Ok(Some(format!(
        "{id} shows {}, which the ledger lacks; add it with `{attach}`",
        sample(&missing)
    )))
}
