//! The `report` command, which writes the history of claims as one self-contained HTML page.

use std::path::PathBuf;

use crate::operation::prelude::*;
use crate::pages::history::History;
use crate::pages::templates::{PageLocation, Templates};
use crate::pages::timeline;
use crate::sys::replace_file;

#[derive(Args)]
pub struct Request {
    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

/// The outcome of `report`: the file, and how many claims and artifacts it covers.
#[derive(Serialize)]
pub struct ReportWritten {
    written_to: String,
    claims: usize,
    artifacts: usize,
}

impl Operation for Request {
    const ABOUT: About = About::new("report", "Write the claim history as one HTML page")
        .examples(&["report --output claims.html"]);
    type Outcome = ReportWritten;

    fn run(&self, cx: &Context) -> Result<Answer<ReportWritten>> {
        let snapshot = cx.read()?;
        let now = cx.now();
        let catalog = cx.catalog(&snapshot)?;
        let history = History::read(&snapshot, now, false)?;
        let templates = Templates::new(cx, None)?;
        let claims = history.claims.len();
        let html = timeline::render(&templates, PageLocation::Alone, &catalog, history)?;
        let written_to = self.output.display().to_string();
        replace_file(&cx.resolve_path(&self.output), html.as_bytes())
            .map_err(|error| Error::unusable_file(format_args!("write {written_to}"), error))?;
        let next = format!("open {} in a browser", shell_words::quote(&written_to));
        Ok(Answer::new(ReportWritten { written_to, claims, artifacts: catalog.all().len() }, next))
    }
}

renders!(ReportWritten, |reported, out| {
    say!(
        out,
        "Wrote {}: {} on {}",
        reported.written_to,
        count(reported.claims, "claim"),
        count(reported.artifacts, "artifact")
    )
});
