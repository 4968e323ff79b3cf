//! `site`: the ledger as static pages, for colleagues who have no command line.

use std::path::PathBuf;

use crate::operation::prelude::*;
use crate::operation::reply::{failing_if_left_alone, json};
use crate::pages::edition::Edition;
use crate::pages::history::{History, Story};
use crate::pages::templates::{ASSETS, Place, Templates};
use crate::pages::{artifact, board, index, timeline};
use crate::services::output_folder::{Changes, OutputFolder, SITE_LIST};

#[derive(Args)]
pub struct Request {
    /// The folder to write, or to bring up to date
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
}

#[derive(Serialize)]
pub struct Built {
    written_to: String,
    artifacts: usize,
    #[serde(flatten)]
    changes: Changes,
}

impl Operation for Request {
    const ABOUT: About =
        About::new("site", "Write the decisions, the board and the timeline as a web site")
            .examples(&["site --output ../site"]);
    type Outcome = Built;

    fn run(&self, cx: &Context) -> Result<Answer<Built>> {
        let snapshot = cx.read()?;
        let edition = Edition::of(cx, &snapshot)?;
        let catalog = &edition.catalog;
        Refresher::of(cx).warn_of_edits(&snapshot, catalog.all())?;

        let written_to = self.output.display().to_string();
        let fail = |error| Error::unusable_file(format_args!("write to {written_to}"), error);
        let mut folder = OutputFolder::open(&cx.resolve(&self.output), SITE_LIST).map_err(fail)?;
        build(&edition, &mut |path, text| folder.write(path, text.as_bytes()).map_err(fail))?;
        let changes = folder.finish().map_err(fail)?;

        let index = self.output.join("index.html").display().to_string();
        let next = format!("open {} in a browser", shell_words::quote(&index));
        let left_alone = changes.left_alone.clone();
        let built = Built { written_to, artifacts: catalog.all().len(), changes };
        Ok(failing_if_left_alone(Answer::new(built, next), &left_alone))
    }
}

fn build(edition: &Edition, write: &mut dyn FnMut(&str, String) -> Result<()>) -> Result<()> {
    #[derive(Serialize)]
    struct WithHistory<'e> {
        #[serde(flatten)]
        page: artifact::Page<'e>,
        history: Story,
    }
    let Edition { cx, snapshot, catalog, now, .. } = edition;
    let templates = Templates::new(cx, None)?;
    for (name, text) in ASSETS {
        write(name, (*text).to_owned())?;
    }
    write("age.js", templates.render("age.js", Place::Top, ())?)?;
    write("words.js", format!("wordsLoaded({});\n", json(&snapshot.search_texts()?)))?;
    write("index.html", templates.render("index.html", Place::Top, index::Page::of(edition)?)?)?;
    write("board.html", templates.render("board.html", Place::Top, board::Page::of(edition)?)?)?;

    cx.store.progress.waiting("the history to be read");
    let mut history = History::read(snapshot, *now, true)?;
    let mut stories = history.stories.take().unwrap_or_default();
    write("timeline.html", timeline::render(&templates, Place::Top, catalog, history)?)?;

    for (at, summary) in catalog.all().iter().enumerate() {
        cx.store.progress.advanced("writing pages", at as u64, catalog.all().len() as u64);
        let page = artifact::Page::of(edition, at, &snapshot.artifact_at(&summary.path)?)?;
        let page = WithHistory { page, history: stories.remove(summary.id()).unwrap_or_default() };
        let html = templates.render("artifact.html", Place::AmongArtifacts, page)?;
        write(&format!("artifacts/{}.html", summary.id()), html)?;
    }
    Ok(())
}

renders!(Built, |built, out| {
    say!(out, "Wrote {}: the pages of {}", built.written_to, count(built.artifacts, "artifact"));
    folder_changes(out, &built.changes);
});

pub fn folder_changes(out: &mut TextOutput, changes: &Changes) {
    let written = count(changes.files_written, "file");
    let removed = changes.files_removed;
    say!(out, "{written} new or changed, {removed} removed");
}
