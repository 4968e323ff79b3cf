//! Merges the edits in a working file with the ledger's current version. It is a three-way merge
//! against the file's base, by key in the header and by line in the body.

use serde_yaml::Value;

use crate::git::text::{self, Side};
use crate::model::header_warnings::header_warnings;
use crate::model::hint::prose;
use crate::model::text::{list, one_line};
use crate::model::{Artifact, Document, Error, ErrorCode, Id, Record, Result, Status, yaml};

/// The header keys that only commands may change. Edits to them are ignored, so that editing a file
/// cannot bypass the lifecycle.
pub const PROTECTED: [&str; 10] = [
    "id",
    "kind",
    "status",
    "done",
    "work",
    "updated_at",
    "accepted_as",
    "written_by",
    "agent_files",
    "reopens",
];
/// The header's lists whose order means nothing, so that both sides can add to them without a
/// conflict.
const SETS: [&str; 3] = ["links", "tags", "affected_files"];

/// A working file that differs from its base.
#[derive(Clone)]
pub struct FileEdit {
    pub path: String,
    /// The version that the file was edited from. It is `None` for a file that forgeplan did not
    /// write.
    pub(super) base: Option<Vec<u8>>,
    pub(super) bytes: Vec<u8>,
}

/// The result of merging a working file, with what the caller should be warned of.
pub struct MergedFile {
    pub artifact: Artifact,
    /// The protected keys whose edits were ignored.
    pub ignored: Vec<&'static str>,
    /// Warnings of values that YAML reads differently from how they look.
    pub surprises: Vec<String>,
}

impl FileEdit {
    /// Describes the change from `before` to `after` as an edit, so that a change in another ledger
    /// can be merged like one in a file.
    pub fn between(before: &Artifact, after: &Artifact) -> Self {
        let [base, bytes] =
            [before, after].map(|artifact| artifact.document().render().into_bytes());
        Self { path: after.path.clone(), base: Some(base), bytes }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Returns the merged file with conflict markers in its body. It returns `None` if the body has
    /// no conflict, or if the header has one too.
    pub fn with_both_sides(&self, theirs: &Artifact) -> Option<String> {
        let [mine, other] =
            [Side::Mine, Side::Theirs].map(|side| self.merge(theirs, Some(side)).ok());
        let mut merged = mine?.artifact.document().clone();
        let other = other?.artifact;
        let base = Document::parse(self.base.as_ref()?).ok()?;
        let typed = Document::parse(&self.bytes).ok()?;
        let marked = text::merge(base.body(), typed.body(), theirs.body(), None).ok()?.err()?;
        merged.set_body(&marked).ok()?;
        (merged.render_header() == other.document().render_header()).then(|| merged.render())
    }

    /// Merges this edit with `theirs`, the ledger's current version. A conflict is an error, unless
    /// `winner` says whose side to take.
    pub fn merge(&self, theirs: &Artifact, winner: Option<Side>) -> Result<MergedFile> {
        let in_file = |error: Error| {
            error
                .within(&self.path)
                .fix(prose("fix the file, then: ").step("update").on(theirs.id()))
        };
        let mut mine = Document::parse(&self.bytes).map_err(in_file)?;
        let base =
            self.base.as_ref().and_then(|bytes| Document::parse(bytes).ok()).unwrap_or_default();
        let stored = theirs;
        let id = stored.id();
        let theirs = stored.document();

        let is_marked =
            |document: &Document| document.body().lines().position(|line| line == "<<<<<<< mine");
        if let Some(index) = is_marked(&mine).filter(|_| is_marked(&base).is_none()) {
            return Err(in_file(Error::invalid(format!(
                "line {}: a conflict marker is left",
                mine.body_line() + index
            ))));
        }
        let surprises = header_warnings(&mine, &base);
        let mut ignored = Vec::new();
        // An older header may have a `work` key of its own, which is plain text.
        let has_work_header =
            [&mine, theirs].iter().any(|side| side.get("work").is_some_and(Value::is_mapping));
        let is_draft = stored.record().status == Status::Draft;
        let decided =
            Record::DECISION_KEYS.into_iter().filter(|key| !is_draft || *key == "decided_at");
        for key in
            PROTECTED.into_iter().filter(|key| *key != "work" || has_work_header).chain(decided)
        {
            let value_in = |document: &Document| {
                document.get(key).map(|value| yaml::render(value).to_lowercase())
            };
            if key != "updated_at"
                && value_in(&mine) != value_in(&base)
                && value_in(&mine) != value_in(theirs)
            {
                ignored.push(key);
            }
            mine.put(key, theirs.get(key).cloned());
        }
        // The values are checked before the merge, so that an error's line number fits the file.
        let typed = Artifact::new(self.path.clone(), mine.clone()).map_err(in_file)?;
        let copied = Artifact::new(self.path.clone(), base.clone()).ok();
        typed
            .check_values(Some(stored))
            .or_else(|_| typed.check_values(copied.as_ref()))
            .map_err(in_file)?;

        let mut conflicts = Vec::new();
        let removed = base.keys().filter(|key| theirs.get((*key).clone()).is_none());
        for key in theirs.keys().chain(removed) {
            let name = key.as_str().unwrap_or_default().to_lowercase();
            let [b, m, t] =
                [&base, &mine, theirs].map(|document| document.get(key.clone()).cloned());
            let as_set = SETS.contains(&name.as_str()).then(|| merge_sets(&b, &m, &t)).flatten();
            let value = match (as_set, winner) {
                _ if t == b || t == m => continue,
                _ if m == b => t,
                (Some(items), _) => (!items.is_empty()).then_some(Value::Sequence(items)),
                (None, Some(Side::Theirs)) => t,
                (None, Some(Side::Mine)) => continue,
                (None, None) => {
                    let [m, t] = [m, t]
                        .map(|value| one_line(yaml::render(&value.unwrap_or_default()).trim()));
                    conflicts.push((
                        name.clone(),
                        format!(
                            "<<<<<<< mine\n{name}: {m}\n=======\n{name}: {t}\n>>>>>>> theirs\n"
                        ),
                    ));
                    continue;
                }
            };
            mine.put(key.clone(), value);
        }
        match text::merge(base.body(), mine.body(), theirs.body(), winner)? {
            Ok(body) => mine.set_body(&body).map_err(in_file)?,
            Err(marked) => conflicts.push(("body".into(), hunks(&marked))),
        }
        if !conflicts.is_empty() {
            let (parts, sides): (Vec<_>, String) = conflicts.into_iter().unzip();
            let fix =
                prose("make the file say what you want there (or resolve with `theirs`), then: ")
                    .step("update")
                    .on(id)
                    .with("resolve", "mine");
            return Err(conflict(id, &format!("{} in {}", list(parts), self.path), &sides).fix(fix));
        }
        let artifact = Artifact::new(self.path.clone(), mine).map_err(in_file)?;
        Ok(MergedFile { artifact, ignored, surprises })
    }
}

/// Merges a body that was given as an argument: it applies the change from `seen` to `mine` to the
/// ledger's body, `theirs`.
pub fn merge_bodies(
    id: &Id,
    seen: &str,
    mine: &str,
    theirs: &str,
    winner: Option<Side>,
) -> Result<String> {
    text::merge(seen, mine, theirs, winner)?.map_err(|marked| {
        conflict(id, "body", &hunks(&marked))
            .fix(prose("read it with `").step("get").on(id).prose("` and send your change again"))
    })
}

/// Makes the error for a merge conflict in one `part` of an artifact. `sides` shows both versions.
fn conflict(id: &Id, part: &str, sides: &str) -> Error {
    let message = format!(
        "{id} has changed since you last saw it, just where you changed the {part}; nothing was \
         written"
    );
    Error::new(ErrorCode::Conflict, message, "").with("id", id).with("conflict", sides)
}

/// Returns only the parts of a text that lie between conflict markers, with the markers.
fn hunks(marked: &str) -> String {
    let mut inside = false;
    let lines = marked.split_inclusive('\n').filter(|line| {
        let shown = inside || line.starts_with("<<<<<<< mine");
        inside = shown && !line.starts_with(">>>>>>> theirs");
        shown
    });
    lines.collect()
}

/// Merges a list as a set: it keeps what either side added, and drops what either side removed.
/// Returns `None` if one of the values is present and not a list.
fn merge_sets(
    base: &Option<Value>,
    mine: &Option<Value>,
    theirs: &Option<Value>,
) -> Option<Vec<Value>> {
    let items = |value: &Option<Value>| {
        value.as_ref().map_or(Some(Vec::new()), |value| value.as_sequence().cloned())
    };
    let base = items(base)?;
    let mut mine = items(mine)?;
    let theirs = items(theirs)?;
    mine.retain(|item| theirs.contains(item) || !base.contains(item));
    let added: Vec<Value> =
        theirs.into_iter().filter(|item| !base.contains(item) && !mine.contains(item)).collect();
    Some([mine, added].concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each side is header lines, then `|`, then the body. A conflict reads as "conflict".
    fn merged(base: &str, mine: &str, theirs: &str, winner: Option<Side>) -> String {
        let file = |side: &str| format!("---\nid: NOTE-001\n{}\n", side.replace('|', "\n---\n"));
        let base = Some(file(base).into_bytes());
        let edit = FileEdit { path: "note.md".into(), base, bytes: file(mine).into_bytes() };
        let theirs = Artifact::parse("note.md", file(theirs).as_bytes()).unwrap();
        match edit.merge(&theirs, winner) {
            Ok(MergedFile { artifact, .. }) => {
                let header = artifact.document().render_header().replace("id: NOTE-001\n", "");
                format!("{}|{}", header.trim(), artifact.body().trim())
            }
            Err(error) if error.code == ErrorCode::Conflict => "conflict".into(),
            Err(error) => error.message,
        }
    }

    #[test]
    fn the_header_merges_by_key_and_the_body_by_line() {
        let cases = [
            // base, mine, theirs, result
            ("a: 1|x", "a: 2|x", "a: 1|y", "a: 2|y"),
            ("a: 1|x", "a: 1\nb: 2|x", "a: 3|x", "a: 3\nb: 2|x"),
            ("a: 1\nb: 1|x", "a: 1|x", "a: 2\nb: 1|x", "a: 2|x"),
            ("a: 1\nb: 1|x", "a: 2\nb: 1|x", "a: 1|x", "a: 2|x"),
            ("a: 1|x", "a: 2|x", "a: 2|x", "a: 2|x"),
            ("a: 1|x", "a: 2|x", "a: 3|x", "conflict"),
            ("tags: [a]|x", "tags: [a, b]|x", "tags: [c]|x", "tags:\n- b\n- c|x"),
            ("a: 1|1\n2\n3", "a: 1|one\n2\n3", "a: 1|1\n2\nthree", "a: 1|one\n2\nthree"),
            ("a: 1|x", "a: 1|y", "a: 1|z", "conflict"),
            ("status: draft|x", "status: active|y", "status: draft|x", "status: draft|y"),
            ("a: 1|x", "a: 1|<<<<<<< mine", "a: 1|x", "note.md: line 5: a conflict marker is left"),
        ];
        for (base, mine, theirs, expected) in cases {
            assert_eq!(merged(base, mine, theirs, None), expected, "{base:?} {mine:?} {theirs:?}");
        }
    }

    #[test]
    fn a_winner_takes_only_what_conflicts() {
        let base = "a: 1\nb: 1|x";
        let mine = "a: 2\nb: 2|y";
        let theirs = "a: 3\nb: 1|z";
        assert_eq!(merged(base, mine, theirs, Some(Side::Mine)), "a: 2\nb: 2|y");
        assert_eq!(merged(base, mine, theirs, Some(Side::Theirs)), "a: 3\nb: 2|z");
    }
}
