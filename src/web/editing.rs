//! What the editor needs before anything is saved.

use serde::{Deserialize, Serialize};

use crate::model::picture::{self, Picture};
use crate::model::{Error, Result, layout};
use crate::operation::context::Invocation;
use crate::pages::edition::Edition;
use crate::pages::markdown::{self, Body};
use crate::pages::templates::Place;
use crate::plan::outline;
use crate::working_files::pictures::Pictures;

#[derive(Deserialize)]
pub struct Draft {
    title: String,
    body: String,
}

pub fn preview(mirror: &Invocation, draft: &Draft) -> Result<Body> {
    let cx = mirror.open()?;
    let snapshot = cx.peek()?;
    let edition = Edition::of(&cx, &snapshot)?;
    let mut around = edition.around(Place::InAnotherFolder, None);
    around.unsaved = Pictures::added(&cx, &draft.body);
    Ok(markdown::body(&outline::for_reading(&draft.body, &draft.title), &[], &around))
}

#[derive(Serialize)]
pub struct Kept {
    markdown: String,
}

/// It waits among the working files, and enters the ledger with the first text that shows it.
pub fn keep_picture(mirror: &Invocation, file: &str, bytes: Vec<u8>) -> Result<Kept> {
    let cx = mirror.open()?;
    let picture = Picture::of(file, bytes)?;
    let workdir =
        cx.workdir().ok_or_else(|| Error::invalid("a bare repository has no room for it"))?;
    let markdown = format!("![{}]({})", picture::label(&picture.name), picture.link());
    workdir
        .add_if_absent(&layout::picture_path(&picture.name), || Some(picture.bytes))
        .map_err(|error| Error::storage("keep the picture", error))?;
    Ok(Kept { markdown })
}
