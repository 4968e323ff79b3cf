//! `export`: everything, in a form that ForgePlan 0.31 reads.

use std::path::{Path, PathBuf};

use crate::model::Time;
use crate::model::bundle::Bundle;
use crate::model::layout::ROOT;
use crate::model::text::{count, list, literal};
use crate::ops::prelude::*;
use crate::plan::rules::Past;
use crate::plan::{Catalog, Summary, score};
use crate::session::output::failing_if_left_alone;
use crate::sys::replace_file;
use crate::workdir::output::{Changes, EXPORT_LIST, INDEX, OutputFolder};

/// At the top of the worktree.
const DEFAULT: &str = ".forgeplan/export.json";

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// A file, or with --folder a folder
    #[arg(short, long, value_name = "PATH", default_value = DEFAULT)]
    #[schemars(description = "A path; without one, the export is the result")]
    output: Option<PathBuf>,
    /// Write the Markdown files, not JSON
    #[arg(long, requires = "output")]
    #[serde(default)]
    folder: bool,
    /// Bring a folder that was exported before up to date
    #[arg(long, requires = "folder")]
    #[serde(skip)]
    update: bool,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Exported {
    Written {
        artifacts: usize,
        relations: usize,
        written_to: String,
        #[serde(flatten)]
        changes: Option<Changes>,
    },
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
        let changes = if self.folder {
            let is_occupied = target.read_dir().is_ok_and(|mut entries| entries.next().is_some());
            if is_occupied && !self.update {
                let folder = shell_words::quote(&written_to);
                return Err(Error::invalid(format!("{written_to} is not empty"))
                    .fix(format!("forgeplan export --folder --output {folder} --update")));
            }
            let mut folder = OutputFolder::open(&target, EXPORT_LIST).map_err(fail)?;
            for summary in catalog.all() {
                let bytes = snapshot.bytes(&summary.path)?.unwrap_or_default();
                folder.write(path_in_folder(summary), &bytes).map_err(fail)?;
            }
            folder.write(INDEX, index(&catalog).as_bytes()).map_err(fail)?;
            Some(folder.finish().map_err(fail)?)
        } else {
            let is_other = |bytes: Vec<u8>| {
                !bytes.is_empty() && serde_json::from_slice::<Bundle>(&bytes).is_err()
            };
            if std::fs::read(&target).is_ok_and(is_other) {
                return Err(Error::invalid(format!("{written_to} exists, and is not an export"))
                    .fix("name another file with --output"));
            }
            workdir.iter().try_for_each(|workdir| workdir.ignore(DEFAULT)).map_err(fail)?;
            replace_file(&target, crate::session::json(&bundle).as_bytes()).map_err(fail)?;
            None
        };

        let next = match self.update {
            true => String::new(),
            false => format!(
                "in another repository: forgeplan import {}",
                shell_words::quote(&written_to)
            ),
        };
        let left_alone: Vec<String> =
            changes.iter().flat_map(|changes| changes.left_alone.clone()).collect();
        let (artifacts, relations) = (bundle.artifacts.len(), bundle.relations.len());
        let written = Exported::Written { artifacts, relations, written_to, changes };
        Ok(failing_if_left_alone(Answer::new(written, next), &left_alone))
    }
}

fn path_in_folder(summary: &Summary) -> &str {
    &summary.path[ROOT.len() + 1..]
}

/// A table for each kind, which a host shows when someone opens the folder.
fn index(catalog: &Catalog) -> String {
    let mut text = "# Index\n\nforgeplan exported this copy. Change an artifact with `forgeplan edit`, and not here.\n".to_owned();
    for of_kind in catalog.all().chunk_by(|a, b| a.record.kind_name() == b.record.kind_name()) {
        let kind = literal(of_kind[0].record.kind_name());
        text += &format!("\n## {kind}\n\n| ID | Title | Status | Date |\n|---|---|---|---|\n");
        for summary in of_kind {
            let record = &summary.record;
            let [id, title, status] =
                [&record.id.to_string(), &record.title, &record.status_name()].map(literal);
            let day = list(record.decided_at.or(record.created_at).map(Time::day));
            let link = as_link(path_in_folder(summary));
            text += &format!("| [{id}]({link}) | {title} | {status} | {day} |\n");
        }
    }
    text
}

fn as_link(path: &str) -> String {
    let encode = |byte: u8| match byte.is_ascii_alphanumeric() || b"/.-_".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    path.bytes().map(encode).collect()
}
