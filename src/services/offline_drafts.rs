//! Keeps a draft without a number while the remote is unreachable, and later numbers each such
//! draft exactly once.

use serde_yaml::Value;

use crate::git::text::digest;
use crate::model::draft::{DRAFT_ID, Draft, NO_NUMBER};
use crate::model::layout::{self, DRAFTS};
use crate::model::{Artifact, Document, Status, Title};
use crate::operation::prelude::*;
use crate::plan::ArtifactSummary;
use crate::working_files::{Unimported, Workdir, drafts, folder};

/// The header keys that the ledger sets, and that are not copied from a draft.
const NOT_FROM_A_DRAFT: [&str; 9] =
    ["id", "kind", "title", "status", "done", "work", "updated_at", "decided_at", DRAFT_ID];

/// A draft that has become an artifact: the draft's path, and the artifact's ID and path.
#[derive(Serialize)]
pub struct Numbered {
    pub draft: String,
    pub id: Id,
    pub path: String,
}

/// Saves an artifact from a write that was only rehearsed as a draft file, without its number.
/// Returns the file's path, and its body.
pub fn keep(cx: &Context, artifact: &Artifact) -> Result<(String, String)> {
    let workdir =
        cx.workdir().ok_or_else(|| Error::invalid("a bare repository has no place for a draft"))?;
    let mut document =
        with_id_replaced(artifact.document(), &artifact.id().to_string(), NO_NUMBER)?;
    document.put("id", None);
    document.put("status", None);
    document.set(DRAFT_ID, new_draft_id());
    let record = artifact.record();
    let stem = format!("{}-{}", record.kind_name(), Title::from_prose(&record.title)?.slug());
    let path = drafts::create(&workdir, &stem, document.render().as_bytes());
    let path = path.map_err(|error| Error::storage("write the draft", error))?;
    Refresher::new(cx).back_up(&path);
    Ok((path, document.body().to_owned()))
}

fn new_draft_id() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

/// Returns the document with `from` replaced by `to` in its body, and in its header's text values
/// other than the title.
fn with_id_replaced(document: &Document, from: &str, to: &str) -> Result<Document> {
    let mut replaced = document.clone();
    replaced.set_body(&document.body().replace(from, to))?;
    for key in document.keys().filter(|key| *key != "title") {
        if let Some(Value::String(text)) = document.get(key.clone())
            && text.contains(from)
        {
            replaced.put(key.clone(), Some(text.replace(from, to).into()));
        }
    }
    Ok(replaced)
}

/// Turns each draft file into an artifact, oldest first. Returns those that were numbered, and the
/// errors of those that are invalid or refused, which stay as they are.
pub fn number_all(cx: &Context, actor: &ActorArgs) -> Result<(Vec<Numbered>, Vec<Error>)> {
    let mut numbered = Vec::new();
    let mut failures = Vec::new();
    let Some(workdir) = cx.workdir() else { return Ok((numbered, failures)) };
    let mut paths = drafts::paths(&workdir);
    paths.sort_by_cached_key(|path| {
        workdir.file(path).metadata().and_then(|file| file.modified()).ok()
    });
    for path in paths {
        match number(cx, &workdir, actor, &path) {
            Ok(done) => numbered.extend(done),
            Err(error) if error.code == ErrorCode::InvalidInput && !error.needs_remote() => {
                failures.push(
                    error.within(&path).fix(prose(format!("correct {path}, then: ")).step("sync")),
                );
            }
            Err(error) if error.code.class() == crate::model::ErrorClass::Refusal => {
                failures.push(error.within(&path))
            }
            Err(error) => return Err(error.within(&path)),
        }
    }
    Ok((numbered, failures))
}

/// Stores the draft at `path` as an artifact, unless an earlier run has, and deletes its file.
/// Returns None if the file is gone, as when another `sync` was quicker.
fn number(
    cx: &Context,
    workdir: &Workdir,
    actor: &ActorArgs,
    path: &str,
) -> Result<Option<Numbered>> {
    let Some((draft, bytes)) = read_with_id(workdir, path)? else { return Ok(None) };
    // The key includes the path, since a copy of a draft is another draft.
    let draft_key = digest(&format!("{} {path}", draft.id().unwrap_or_default()));
    let unimported = Unimported::read(cx)?;
    let written = cx.write(actor, None, |edit| {
        let is_from_draft =
            |summary: &ArtifactSummary| summary.record.drafted_as.as_ref() == Some(&draft_key);
        match edit.ledger().catalog()?.all().iter().find(|summary| is_from_draft(summary)) {
            Some(earlier) => update_from_draft(edit, &draft, earlier.id()),
            None => create(edit, &unimported, &draft, &draft_key),
        }
    })?;
    let Artifact { path: stored_at, .. } = &written.answer;
    let id = written.answer.id().clone();
    if !drafts::swap(workdir, path, &bytes, None).unwrap_or(false) && workdir.file(path).exists() {
        cx.warn(format!(
            "{path} is {id} now, but it was saved meanwhile or cannot be removed; sync again"
        ));
    }
    Ok(Some(Numbered { draft: path.to_owned(), id, path: stored_at.clone() }))
}

/// Returns the draft and its bytes, or None if the file is gone. A draft that a person wrote first
/// gets a draft ID in its file, so that a later run can tell that it has been stored.
fn read_with_id(workdir: &Workdir, path: &str) -> Result<Option<(Draft, Vec<u8>)>> {
    let fail = |error| Error::unusable_file("use it", error);
    loop {
        let Some(bytes) = folder::read_file(&workdir.file(path)).map_err(fail)? else {
            return Ok(None);
        };
        let mut draft = Draft::parse(&path[layout::path(DRAFTS, "").len()..], &bytes)?;
        if draft.id().is_some() {
            return Ok(Some((draft, bytes)));
        }
        draft.document.set(DRAFT_ID, new_draft_id());
        drafts::swap(workdir, path, &bytes, Some(draft.document.render().as_bytes()))
            .map_err(fail)?;
    }
}

/// Creates an artifact from the draft, and marks it with `draft_key`, so that the draft is never
/// numbered twice.
fn create(
    edit: &mut LedgerEdit,
    unimported: &Unimported,
    draft: &Draft,
    draft_key: &str,
) -> Result<Change<Artifact>> {
    let blank = edit.new_draft(unimported, draft.kind, &draft.title, None, Some(""))?;
    let mut artifact = fill_from_draft(edit, &blank, draft)?;
    artifact.set("drafted_as", draft_key)?;
    edit.tx.put(&artifact)?;
    Ok(Change::new(Action::New, format!("new {}: {}", artifact.id(), draft.title), artifact))
}

/// Updates the artifact `id` from its draft, which an earlier run numbered but did not remove.
/// Fails if the two differ and the artifact has been updated since.
fn update_from_draft(edit: &mut LedgerEdit, draft: &Draft, id: &Id) -> Result<Change<Artifact>> {
    let stored = edit.load(id)?.artifact;
    let mut artifact = fill_from_draft(edit, &stored, draft)?;
    if artifact != stored && stored.record().updated_at.is_some() {
        let message = format!("it is {id} already, and the two differ now");
        let fix = prose("bring over what you want to keep with `")
            .step("edit")
            .on(id)
            .prose("`, and delete the draft");
        return Err(Error::new(ErrorCode::Conflict, message, fix).with("id", id));
    }
    edit.save(&mut artifact)?;
    Ok(Change::new(Action::Update, format!("update {id} from its draft"), artifact))
}

/// Returns the artifact with the draft's title, header keys and body. Fails if the draft has an
/// unknown value, or refers to an artifact that does not exist.
fn fill_from_draft(edit: &mut LedgerEdit, artifact: &Artifact, draft: &Draft) -> Result<Artifact> {
    let id = artifact.id();
    let from_draft = with_id_replaced(&draft.document, NO_NUMBER, &id.to_string())?;
    let mut document = artifact.document().clone();
    for key in from_draft.keys() {
        let name = key.as_str().unwrap_or_default().to_lowercase();
        if !NOT_FROM_A_DRAFT.contains(&name.as_str()) {
            document.put(key.clone(), from_draft.get(key.clone()).cloned());
        }
    }
    let status = from_draft.get("status").and_then(Value::as_str);
    if status.is_some_and(|status| status.parse().ok() != Some(Status::Draft)) {
        edit.warn(format!(
            "{id} starts as a draft, whatever its file said; `{}` accepts it",
            step("accept").on(id)
        ));
    }
    document.set("title", &draft.title);
    document.set_body(from_draft.body())?;

    let filled = Artifact::new(artifact.path.clone(), document)?;
    if let Some(value) = filled.record().unknown.first() {
        return Err(value.refusal(&draft.document));
    }
    for target in
        filled.record().links.iter().map(|link| &link.target).chain(&filled.record().part_of)
    {
        edit.ledger().require(target)?;
    }
    edit.check_can_start(&filled)?;
    Ok(filled)
}
