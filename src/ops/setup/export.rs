//! `export`: everything, in a form that ForgePlan 0.31 reads.

use std::path::{Path, PathBuf};

use crate::model::bundle::Bundle;
use crate::model::layout::ROOT;
use crate::model::text::count;
use crate::ops::prelude::*;
use crate::plan::rules::Past;
use crate::plan::score;
use crate::sys::replace_file;

/// At the top of the worktree.
const DEFAULT: &str = ".forgeplan/export.json";

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// A file, or with --folder a new folder
    #[arg(short, long, value_name = "PATH", default_value = DEFAULT)]
    #[schemars(description = "A path; without one, the export is the result")]
    output: Option<PathBuf>,
    /// Write the Markdown files, not JSON
    #[arg(long, requires = "output")]
    #[serde(default)]
    folder: bool,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Exported {
    Written { artifacts: usize, relations: usize, written_to: String },
    Inline(Bundle),
}

impl Operation for Request {
    type Outcome = Exported;

    fn run(&self, cx: &Context) -> Result<Answer<Exported>> {
        let snapshot = cx.read()?;
        let catalog = cx.catalog(&snapshot)?;
        Copies::of(cx).warn_of_edits(&snapshot, catalog.all())?;
        let threads = snapshot.thread_texts()?.len();
        if threads > 0 {
            cx.warn(format!(
                "an export has no comments, so it leaves out {}",
                count(threads, "thread")
            ));
        }
        let runs = score::Runs::of(&catalog, cx.now());
        let mut bundle = Bundle { version: 1, artifacts: Vec::new(), relations: Vec::new() };
        for summary in catalog.all() {
            bundle.add(
                &snapshot.artifact_at(&summary.path)?,
                score::score_with(&runs, &catalog, summary, cx.now()).r_eff,
            );
        }
        let Some(output) = &self.output else {
            return Ok(Answer::new(Exported::Inline(bundle), "pass this to `forgeplan import`"));
        };
        let (written_to, workdir) =
            (output.display().to_string(), cx.workdir().filter(|_| output == Path::new(DEFAULT)));
        let target =
            workdir.as_ref().map_or_else(|| cx.resolve(output), |workdir| workdir.file(DEFAULT));
        let fail = |error| Error::unusable_file(format_args!("write {written_to}"), error);
        if !self.folder {
            let is_other = |bytes: Vec<u8>| {
                !bytes.is_empty() && serde_json::from_slice::<Bundle>(&bytes).is_err()
            };
            if std::fs::read(&target).is_ok_and(is_other) {
                return Err(Error::invalid(format!("{written_to} exists, and is not an export"))
                    .fix("name another file with --output"));
            }
            workdir.iter().try_for_each(|workdir| workdir.ignore(DEFAULT)).map_err(fail)?;
            replace_file(&target, crate::session::json(&bundle).as_bytes()).map_err(fail)?;
        } else if target.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(Error::invalid(format!("{written_to} is not empty"))
                .fix("name a new folder with --output"));
        } else {
            for summary in catalog.all() {
                let bytes = snapshot.bytes(&summary.path)?.unwrap_or_default();
                replace_file(&target.join(&summary.path[ROOT.len() + 1..]), &bytes)
                    .map_err(fail)?;
            }
        }
        let next =
            format!("in another repository: forgeplan import {}", shell_words::quote(&written_to));
        Ok(Answer::new(
            Exported::Written {
                artifacts: bundle.artifacts.len(),
                relations: bundle.relations.len(),
                written_to,
            },
            next,
        ))
    }
}
