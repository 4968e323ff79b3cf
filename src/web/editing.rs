//! Serves the browser's editor before anything is saved: the preview, and pasted pictures.

use serde::{Deserialize, Serialize};

use crate::model::picture::{self, Picture};
use crate::model::{Error, Result, layout};
use crate::operation::context::Invocation;
use crate::pages::markdown::{self, RenderedBody};
use crate::pages::page_data::PageData;
use crate::pages::templates::PageLocation;
use crate::plan::outline;
use crate::working_files::pictures::Pictures;

/// The unsaved text in the editor.
#[derive(Deserialize)]
pub struct UnsavedText {
    title: String,
    body: String,
}

/// Renders an unsaved text as its page would show it.
pub fn preview(mirror: &Invocation, draft: &UnsavedText) -> Result<RenderedBody> {
    let cx = mirror.open()?;
    let snapshot = cx.peek()?;
    let data = PageData::load(&cx, &snapshot)?;
    let mut resolver = data.link_resolver(PageLocation::InAnotherFolder, None);
    resolver.unsaved = Pictures::added(&cx, &draft.body);
    Ok(markdown::body(&outline::for_reading(&draft.body, &draft.title), &[], &resolver))
}

/// The Markdown that shows an uploaded picture.
#[derive(Serialize)]
pub struct UploadedPicture {
    markdown: String,
}

/// Saves an uploaded picture among the working files, and returns the Markdown that shows it. The
/// picture enters the ledger with the first text that uses it.
pub fn keep_picture(mirror: &Invocation, file: &str, bytes: Vec<u8>) -> Result<UploadedPicture> {
    let cx = mirror.open()?;
    let picture = Picture::new(file, bytes)?;
    let workdir =
        cx.workdir().ok_or_else(|| Error::invalid("a bare repository has no room for it"))?;
    let markdown = format!("![{}]({})", picture::label(&picture.name), picture.link());
    workdir
        .add_if_absent(&layout::picture_path(&picture.name), || Some(picture.bytes))
        .map_err(|error| Error::storage("keep the picture", error))?;
    Ok(UploadedPicture { markdown })
}
