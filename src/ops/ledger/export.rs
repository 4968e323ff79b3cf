//! The `export` command, which writes a backup of the ledger, in a form that ForgePlan 0.31 reads.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::model::bundle::{self, Bundle};
use crate::model::layout::THREADS;
use crate::model::layout::{META, without_root};
use crate::model::picture::PICTURES;
use crate::model::text::{escape_markdown, list, one_line, sample};
use crate::model::thread::Thread;
use crate::model::{Artifact, Time};
use crate::operation::prelude::*;
use crate::operation::reply::{failing_if_left_alone, json};
use crate::ops::history::site::render_folder_changes;
use crate::plan::{ArtifactSummary, Catalog, score};
use crate::services::output_folder::{
    EXPORT_LIST, FolderChanges, INDEX, OTHER_FILES, OutputFolder,
};
use crate::sys::replace_file;
use crate::working_files::Workdir;
use crate::working_files::folder::read_export;

const ESCAPED_IN_LINKS: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
/// Where the export goes by default, relative to the worktree's root.
const DEFAULT_OUTPUT: &str = ".forgeplan/export.json";

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// A file, or with --folder a folder
    #[arg(short, long, value_name = "PATH", default_value = DEFAULT_OUTPUT)]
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

/// The outcome of `export`: where it was written, or the export itself if a tool call named no
/// path.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Exported {
    Written {
        artifacts: usize,
        relations: usize,
        written_to: String,
        #[serde(flatten)]
        changes: Option<FolderChanges>,
    },
    Inline(Bundle),
}

impl Operation for Request {
    const ABOUT: About = About::new("export", "Export everything, as JSON or as a folder")
        .examples(&[
            "export --output plan.json",
            "export --folder --output ../plan",
            "export --folder --output docs/decisions --update",
        ])
        .tool(Toolset::All, Effect::Alters, "Back up the ledger.");
    type Outcome = Exported;

    /// Collects every file of the ledger, and writes them as one JSON file or as a folder. With no
    /// output path, it returns the JSON instead.
    fn run(&self, cx: &Context) -> Result<Answer<Exported>> {
        let snapshot = cx.read()?;
        let catalog = cx.catalog(&snapshot)?;
        Refresher::new(cx).warn_of_edits(&snapshot, catalog.all())?;
        let (mut other_files, unsafe_paths) = snapshot.files()?;
        if !unsafe_paths.is_empty() {
            let paths = one_line(&sample(&unsafe_paths));
            cx.warn(format!(
                "left out {paths}, because the name is unsafe or it is not a plain file"
            ));
        }
        for bytes in other_files
            .iter_mut()
            .filter(|(path, _)| path.starts_with(THREADS))
            .map(|(_, bytes)| bytes)
        {
            let thread = Thread::read(bytes);
            if !thread.removed_numbers().is_empty() {
                *bytes = thread.as_str().into();
            }
        }
        // The meta file is rendered afresh, since the stored one may be broken or not exist yet.
        other_files.insert(without_root(META).to_owned(), snapshot.meta().render().into_bytes());
        let mut take_out = |path| other_files.remove(without_root(path)).unwrap_or_default();
        let artifacts: Vec<(&ArtifactSummary, Vec<u8>)> =
            catalog.all().iter().map(|summary| (summary, take_out(&summary.path))).collect();

        let runs = score::RefinementChains::new(&catalog, cx.now());
        let mut bundle = Bundle::new(&other_files);
        for (summary, bytes) in &artifacts {
            let r_eff = score::score_with(&runs, &catalog, summary, cx.now()).r_eff;
            bundle.add(&Artifact::parse(&summary.path, bytes)?, bytes, r_eff);
        }
        let Some(output) = &self.output else {
            return Ok(Answer::new(
                Exported::Inline(bundle),
                prose("pass this to `").step("import").prose("`"),
            ));
        };
        let written_to = output.display().to_string();
        let destination = Destination::new(cx, output, &written_to);
        let changes = if self.folder {
            Some(destination.write_folder(&catalog, &artifacts, &other_files, self.update)?)
        } else {
            destination.write_json(&bundle)?;
            None
        };

        let next = match self.update {
            true => Hint::default(),
            false => prose("in another repository: ").step("import").on(&written_to),
        };
        let left_alone: Vec<String> =
            changes.iter().flat_map(|changes| changes.left_alone.clone()).collect();
        let artifacts = bundle.artifacts.len();
        let relations = bundle.relations.len();
        let written = Exported::Written { artifacts, relations, written_to, changes };
        Ok(failing_if_left_alone(Answer::new(written, next), &left_alone))
    }
}

/// The file or folder that an export is written to.
struct Destination<'a> {
    path: PathBuf,
    /// The path as the user gave it, for messages.
    name: &'a str,
    /// The folder of working files, if the export goes to its default place in there.
    workdir: Option<Workdir<'a>>,
}

impl<'a> Destination<'a> {
    /// Resolves `output`. The default path is relative to the worktree's root, and any other to the
    /// caller's directory.
    fn new(cx: &'a Context, output: &Path, name: &'a str) -> Self {
        let workdir = cx.workdir().filter(|_| output == Path::new(DEFAULT_OUTPUT));
        let path = match &workdir {
            Some(workdir) => workdir.file(DEFAULT_OUTPUT),
            None => cx.resolve_path(output),
        };
        Self { path, name, workdir }
    }

    fn write_error(&self, error: std::io::Error) -> Error {
        Error::unusable_file(format_args!("write {}", self.name), error)
    }

    /// Writes the artifacts, the ledger's other files and an index into the folder, and returns
    /// what changed there. Refuses a folder that is not empty, unless `update` is set.
    fn write_folder(
        &self,
        catalog: &Catalog,
        artifacts: &[(&ArtifactSummary, Vec<u8>)],
        other_files: &BTreeMap<String, Vec<u8>>,
        update: bool,
    ) -> Result<FolderChanges> {
        let name = self.name;
        let fail = |error| self.write_error(error);
        let is_occupied = self.path.read_dir().is_ok_and(|mut entries| entries.next().is_some());
        if is_occupied && !update {
            return Err(Error::invalid(format!("{name} is not empty"))
                .fix(step("export").flag("folder").with("output", name).flag("update")));
        }
        let mut folder = OutputFolder::open(&self.path, EXPORT_LIST).map_err(fail)?;
        for (summary, bytes) in artifacts {
            folder.write(without_root(&summary.path), bytes).map_err(fail)?;
        }
        for (path, bytes) in other_files {
            // Pictures keep their paths, so that the artifacts' links to them still work.
            let is_picture = Path::new(path).starts_with(PICTURES);
            let place = if is_picture { path.clone() } else { format!("{OTHER_FILES}/{path}") };
            folder.write(&place, bytes).map_err(fail)?;
        }
        folder.write(INDEX, index_page(catalog).as_bytes()).map_err(fail)?;
        folder.finish().map_err(fail)
    }

    /// Writes `bundle` as one JSON file, which git is told to ignore if it is in the default place.
    /// Refuses to replace a file that is not an export, and a bundle that is too large to import.
    fn write_json(&self, bundle: &Bundle) -> Result<()> {
        let name = self.name;
        let fail = |error| self.write_error(error);
        if !may_replace(&self.path) {
            return Err(Error::invalid(format!("{name} exists, and is not an export"))
                .fix("name another file with --output"));
        }
        let json = json(bundle);
        if json.len() > bundle::MAX_BYTES {
            return Err(Error::invalid("as JSON it is over 100 MiB, which `import` would refuse")
                .fix(step("export").flag("folder").with("output", "<DIR>")));
        }
        if let Some(workdir) = &self.workdir {
            workdir.ignore(DEFAULT_OUTPUT).map_err(fail)?;
        }
        replace_file(&self.path, json.as_bytes()).map_err(fail)
    }
}

/// Whether an export may be written to `file`: it does not exist, is empty, or is an earlier
/// export. A file that cannot be read may be anything, so it is kept.
fn may_replace(file: &Path) -> bool {
    let is_ours = |text: String| text.is_empty() || Bundle::is_export(&text);
    !file.exists() || (file.is_file() && read_export(file).is_ok_and(is_ours))
}

/// Returns the Markdown index of an exported folder, with a table for each kind. A git host shows
/// it when someone opens the folder.
fn index_page(catalog: &Catalog) -> String {
    let mut text = "# Index\n\nforgeplan exported this copy. Change an artifact with `forgeplan edit`, and not here.\n".to_owned();
    for of_kind in catalog.all().chunk_by(|a, b| a.record.kind_name() == b.record.kind_name()) {
        let kind = escape_markdown(of_kind[0].record.kind_name());
        text += &format!("\n## {kind}\n\n| ID | Title | Status | Date |\n|---|---|---|---|\n");
        for summary in of_kind {
            let record = &summary.record;
            let [id, title, status] =
                [&record.id.to_string(), &record.title, &cell(&summary.shown_status())]
                    .map(escape_markdown);
            let day = list(record.decided_at.or(record.created_at).map(Time::day));
            let link = utf8_percent_encode(without_root(&summary.path), ESCAPED_IN_LINKS);
            text += &format!("| [{id}]({link}) | {title} | {status} | {day} |\n");
        }
    }
    text
}

renders!(Exported, |exported, out| match exported {
    Exported::Written { artifacts, relations, written_to, changes } => {
        say!(
            out,
            "Exported {} with {} to {written_to}",
            count(*artifacts, "artifact"),
            count(*relations, "link")
        );
        changes.iter().for_each(|changes| render_folder_changes(out, changes));
    }
    Exported::Inline(bundle) => out.block(&json(bundle)),
});
