//! Recording is a three-way merge against the copy's base: the header by field, the body by line.

use serde_yaml::Value;

use crate::git::text::{self, Side};
use crate::model::hint::prose;
use crate::model::surprises::surprises;
use crate::model::text::{list, one_line};
use crate::model::{Artifact, Document, Error, ErrorCode, Id, Record, Result, Status, yaml};

/// Only commands change these, so that a file is no way round the lifecycle.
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
/// Lists whose order means nothing, so that both sides can add to them.
const SETS: [&str; 3] = ["links", "tags", "affected_files"];

/// A working file that differs from its base.
#[derive(Clone)]
pub struct FileEdit {
    pub path: String,
    /// None for a file that forgeplan did not put there.
    pub(super) base: Option<Vec<u8>>,
    pub(super) bytes: Vec<u8>,
}

pub struct Merged {
    pub artifact: Artifact,
    /// Protected keys that the file changed in vain.
    pub ignored: Vec<&'static str>,
    /// What the header says that its writer may not have meant.
    pub surprises: Vec<String>,
}

impl FileEdit {
    /// The change that another ledger made to an artifact.
    pub fn between(before: &Artifact, after: &Artifact) -> Self {
        let [base, bytes] =
            [before, after].map(|artifact| artifact.document().render().into_bytes());
        Self { path: after.path.clone(), base: Some(base), bytes }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The merged file with conflict markers. None unless the body alone conflicts.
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

    pub fn merge(&self, theirs: &Artifact, winner: Option<Side>) -> Result<Merged> {
        let in_file = |error: Error| {
            error
                .within(&self.path)
                .fix(prose("mend the file, then: ").step("update").on(theirs.id()))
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
        let surprises = surprises(&mine, &base);
        let mut ignored = Vec::new();
        // An older header may have a `work` key of its own, which is plain text.
        let has_marks =
            [&mine, theirs].iter().any(|side| side.get("work").is_some_and(Value::is_mapping));
        let is_draft = stored.record().status == Status::Draft;
        let decided =
            Record::DECISION_KEYS.into_iter().filter(|key| !is_draft || *key == "decided_at");
        for key in PROTECTED.into_iter().filter(|key| *key != "work" || has_marks).chain(decided) {
            let said = |document: &Document| {
                document.get(key).map(|value| yaml::render(value).to_lowercase())
            };
            if key != "updated_at" && said(&mine) != said(&base) && said(&mine) != said(theirs) {
                ignored.push(key);
            }
            mine.put(key, theirs.get(key).cloned());
        }
        // Checked before the merge, while a fault's line is still the file's.
        let typed = Artifact::new(self.path.clone(), mine.clone()).map_err(in_file)?;
        let copied = Artifact::new(self.path.clone(), base.clone()).ok();
        typed
            .check_values(Some(stored))
            .or_else(|_| typed.check_values(copied.as_ref()))
            .map_err(in_file)?;

        let mut clashes = Vec::new();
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
                    clashes.push((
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
            Err(marked) => clashes.push(("body".into(), hunks(&marked))),
        }
        if !clashes.is_empty() {
            let (parts, sides): (Vec<_>, String) = clashes.into_iter().unzip();
            let fix =
                prose("make the file say what you want there (or resolve with `theirs`), then: ")
                    .step("update")
                    .on(id)
                    .with("resolve", "mine");
            return Err(conflict(id, &format!("{} in {}", list(parts), self.path), &sides).fix(fix));
        }
        let artifact = Artifact::new(self.path.clone(), mine).map_err(in_file)?;
        Ok(Merged { artifact, ignored, surprises })
    }
}

/// Applies to `theirs` the change from `seen` to `mine`, for a body that came as an argument.
pub fn bodies(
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

fn conflict(id: &Id, part: &str, sides: &str) -> Error {
    let message = format!(
        "{id} has changed since you last saw it, just where you changed the {part}; nothing was \
         written"
    );
    Error::new(ErrorCode::Conflict, message, "").with("id", id).with("conflict", sides)
}

/// Only the stretches between conflict markers.
fn hunks(marked: &str) -> String {
    let mut inside = false;
    let lines = marked.split_inclusive('\n').filter(|line| {
        let shown = inside || line.starts_with("<<<<<<< mine");
        inside = shown && !line.starts_with(">>>>>>> theirs");
        shown
    });
    lines.collect()
}

/// None unless each is a list or absent.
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
            Ok(Merged { artifact, .. }) => {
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
