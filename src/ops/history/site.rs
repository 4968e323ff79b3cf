//! The `site` command, which writes the ledger as static web pages, for colleagues who have no
//! command line.

use std::path::PathBuf;

use crate::operation::prelude::*;
use crate::operation::reply::{failing_if_left_alone, json};
use crate::pages::history::{ArtifactHistory, History};
use crate::pages::page_data::PageData;
use crate::pages::templates::{ASSETS, PageLocation, Templates};
use crate::pages::{artifact, board, index, timeline};
use crate::services::output_folder::{FolderChanges, OutputFolder, SITE_LIST};

#[derive(Args)]
pub struct Request {
    /// The folder to write, or to bring up to date
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

/// The outcome of `site`: the folder, and what changed in it.
#[derive(Serialize)]
pub struct SiteWritten {
    written_to: String,
    artifacts: usize,
    #[serde(flatten)]
    changes: FolderChanges,
}

impl Operation for Request {
    const ABOUT: About =
        About::new("site", "Write the decisions, the board and the timeline as a web site")
            .examples(&["site --output ../site"]);
    type Outcome = SiteWritten;

    /// Writes the site into the output folder, or brings it up to date. The answer is a failure if
    /// a file that forgeplan did not write, or that was edited, was in the way.
    fn run(&self, cx: &Context) -> Result<Answer<SiteWritten>> {
        let snapshot = cx.read()?;
        let edition = PageData::load(cx, &snapshot)?;
        let catalog = &edition.catalog;
        Refresher::new(cx).warn_of_edits(&snapshot, catalog.all())?;

        let written_to = self.output.display().to_string();
        let fail = |error| Error::unusable_file(format_args!("write to {written_to}"), error);
        let mut folder =
            OutputFolder::open(&cx.resolve_path(&self.output), SITE_LIST).map_err(fail)?;
        write_pages(&edition, &mut |path, text| folder.write(path, text.as_bytes()).map_err(fail))?;
        let changes = folder.finish().map_err(fail)?;

        let index = self.output.join("index.html").display().to_string();
        let next = format!("open {} in a browser", shell_words::quote(&index));
        let left_alone = changes.left_alone.clone();
        let site = SiteWritten { written_to, artifacts: catalog.all().len(), changes };
        Ok(failing_if_left_alone(Answer::new(site, next), &left_alone))
    }
}

/// Renders every file of the site, and passes each to `write` with its path: the assets, the search
/// words, the index, the board, the timeline, and a page for each artifact.
fn write_pages(
    edition: &PageData,
    write: &mut dyn FnMut(&str, String) -> Result<()>,
) -> Result<()> {
    /// An artifact's page, with its history.
    #[derive(Serialize)]
    struct WithHistory<'e> {
        #[serde(flatten)]
        page: artifact::ArtifactPage<'e>,
        history: ArtifactHistory,
    }
    let PageData { cx, snapshot, catalog, now, .. } = edition;
    let templates = Templates::new(cx, None)?;
    for (name, text) in ASSETS {
        write(name, (*text).to_owned())?;
    }
    write("age.js", templates.render("age.js", PageLocation::Top, ())?)?;
    write("words.js", format!("wordsLoaded({});\n", json(&snapshot.search_texts()?)))?;
    write(
        "index.html",
        templates.render("index.html", PageLocation::Top, index::IndexPage::load(edition)?)?,
    )?;
    write(
        "board.html",
        templates.render("board.html", PageLocation::Top, board::BoardPage::load(edition)?)?,
    )?;

    cx.store.progress.waiting("the history to be read");
    let mut history = History::read(snapshot, *now, true)?;
    let mut stories = history.by_artifact.take().unwrap_or_default();
    write("timeline.html", timeline::render(&templates, PageLocation::Top, catalog, history)?)?;

    for (at, summary) in catalog.all().iter().enumerate() {
        cx.store.progress.advanced("writing pages", at as u64, catalog.all().len() as u64);
        let page =
            artifact::ArtifactPage::load(edition, at, &snapshot.artifact_at(&summary.path)?)?;
        let page = WithHistory { page, history: stories.remove(summary.id()).unwrap_or_default() };
        let html = templates.render("artifact.html", PageLocation::AmongArtifacts, page)?;
        write(&format!("artifacts/{}.html", summary.id()), html)?;
    }
    Ok(())
}

renders!(SiteWritten, |site, out| {
    say!(out, "Wrote {}: the pages of {}", site.written_to, count(site.artifacts, "artifact"));
    render_folder_changes(out, &site.changes);
});

/// Prints how many files of an output folder were written and removed.
pub fn render_folder_changes(out: &mut TextOutput, changes: &FolderChanges) {
    let written = count(changes.files_written, "file");
    let removed = changes.files_removed;
    say!(out, "{written} new or changed, {removed} removed");
}
