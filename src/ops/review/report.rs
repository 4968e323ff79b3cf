//! `report`: the claim history as one HTML page that needs nothing else.

use std::path::PathBuf;

use crate::ops::prelude::*;
use crate::sys::replace_file;

const PAGE: &str = include_str!("../../../templates/report.html");

#[derive(Args)]
pub struct Request {
    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
}

#[derive(Serialize)]
pub struct Reported {
    pub written_to: String,
    pub claims: usize,
    pub artifacts: usize,
}

impl Operation for Request {
    type Outcome = Reported;

    fn run(&self, cx: &Context) -> Result<Answer<Reported>> {
        let (snapshot, now) = (cx.read()?, cx.now());
        let (catalog, claims) =
            (cx.catalog(&snapshot)?, super::chronicle::read(&snapshot, now, &mut Deaf)?);
        let records = catalog.all().iter().map(|summary| &summary.record);
        let artifacts: Vec<_> = records
            .map(|r| (&r.id, &r.title, &r.status, r.done.as_ref().map(|done| &done.by)))
            .collect();
        let data = (cx.project(), now, snapshot.tip(), &artifacts, &claims);
        // With no `<` in it, the data cannot end its element. The page shows it only as text.
        let page =
            PAGE.replacen("{{data}}", &crate::session::json(&data).replace('<', "\\u003c"), 1);
        let written_to = self.output.display().to_string();
        replace_file(&cx.resolve(&self.output), page.as_bytes())
            .map_err(|error| Error::unusable_file(format_args!("write {written_to}"), error))?;
        let next = format!("open {} in a browser", shell_words::quote(&written_to));
        Ok(Answer::new(
            Reported { written_to, claims: claims.len(), artifacts: artifacts.len() },
            next,
        ))
    }
}

struct Deaf;
impl super::chronicle::Listener for Deaf {
    fn entry(
        &mut self,
        _: &crate::plan::timeline::Entry,
        _: Option<(&crate::plan::timeline::Revision, &[crate::plan::rules::FileChange])>,
    ) -> crate::plan::holding::Traces {
        Default::default()
    }
}
