//! Inspection: what in a change must not be published, and what needs a person's approval.
//!
//! It looks at one file at a time, so that a change of any size takes little memory.

mod paths;

use std::collections::HashSet;
use std::fmt;

use self::paths::CheckScripts;
pub use self::paths::is_env_file;
use super::ArtifactSummary;
use super::pattern::Pattern;
use super::secrets::{self, Secrets};
use crate::model::text::one_line;

/// A larger file belongs in Git LFS.
pub const MOST_BYTES: usize = 10 << 20;

/// What a commit has at a path.
#[derive(Clone, Debug, PartialEq)]
pub enum Content {
    Text(String),
    /// A binary file, or one that this clone cannot read.
    Opaque,
    TooLarge,
    Submodule,
    /// Another repository's commit, for which `.gitmodules` gives no address.
    NestedRepository,
}

pub struct ChangedFile {
    pub path: String,
    pub before: Option<Content>,
    pub after: Option<Content>,
    /// Where the same change puts this very content, if it deletes the file.
    pub moved_to: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct InspectionFinding {
    pub path: String,
    pub problem: Problem,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Problem {
    Secret { kind: secrets::Kind, line: usize },
    SecretInName,
    NewEnvFile,
    NestedRepository,
    TooLarge,
    ConflictMarker { line: usize },
    EditsCheck,
    EditsCi,
    EditsProtected,
    DeletesTest,
    ShortensTest { lines: usize },
    DeletesUnlisted,
    Unlisted,
}

/// What follows from a finding, from the mildest to the gravest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The change lands, and the file is named.
    Named,
    NeedsApproval,
    /// The attempt fails.
    Refused,
    /// The attempt fails, and no commit that has the file may leave the machine.
    Unpublishable,
}

/// The files that a task is about.
pub struct TaskFiles {
    /// What a person has listed. A path that is named exactly here is exempt.
    listed: Vec<String>,
    /// All that is listed or reserved, by whomever.
    all: Vec<String>,
}

impl TaskFiles {
    /// `reserved` has the paths of the task's claim.
    pub fn new(task: Option<&ArtifactSummary>, reserved: &[String]) -> Self {
        Self {
            listed: task.map(ArtifactSummary::files_listed_by_person).unwrap_or_default(),
            all: task.iter().flat_map(|task| &task.files).chain(reserved).cloned().collect(),
        }
    }
}

/// What a change is judged by.
pub struct Inspection<'i> {
    secrets: &'i Secrets,
    listed: &'i [String],
    listed_patterns: Vec<Pattern>,
    protected: Vec<Pattern>,
    check: CheckScripts,
}

impl<'i> Inspection<'i> {
    /// `protected` has the paths in `land.protect`.
    pub fn new(
        secrets: &'i Secrets,
        files: &'i TaskFiles,
        protected: &[String],
        check: Option<&str>,
    ) -> Self {
        Self {
            secrets,
            listed: &files.listed,
            listed_patterns: Pattern::readings_of_all(&files.all),
            protected: Pattern::readings_of_all(protected),
            check: CheckScripts::of(check.unwrap_or_default()),
        }
    }

    /// Returns the gravest problem of a file, if it has one.
    pub fn inspect(&self, file: &ChangedFile) -> Option<InspectionFinding> {
        let is_exempt =
            self.listed.iter().any(|path| path.trim().trim_start_matches("./") == file.path);
        let problems = [self.secret(file, is_exempt), conflict_marker(file)];
        let unless_listed =
            if is_exempt { [None, None] } else { [unfit_file(file), self.overreach(file)] };
        let gravest_last = problems.into_iter().chain(unless_listed).flatten().rev();
        let problem = gravest_last.max_by_key(Problem::severity)?;
        Some(InspectionFinding { path: file.path.clone(), problem })
    }

    /// Finds a secret that the file did not have before.
    fn secret(&self, file: &ChangedFile, is_exempt: bool) -> Option<Problem> {
        if file.before.is_none() && !self.secrets.find(&file.path).is_empty() {
            return Some(Problem::SecretInName);
        }
        let before = text(&file.before);
        let after = text(&file.after);
        let counts = |found: &secrets::Found| {
            (!is_exempt || matches!(found.kind, secrets::Kind::Variable(_)))
                && memchr::memmem::find(before.as_bytes(), found.value).is_none()
        };
        let found = self.secrets.find(after).into_iter().find(counts)?;
        let line = after.as_bytes()[..found.at].iter().filter(|byte| **byte == b'\n').count() + 1;
        Some(Problem::Secret { kind: found.kind, line })
    }

    /// Finds an edit to what judges the work, or to what is not the task's.
    fn overreach(&self, file: &ChangedFile) -> Option<Problem> {
        let path = Pattern::file(&file.path);
        let is_in = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.touches(&path));
        let is_unlisted = !self.listed_patterns.is_empty() && !is_in(&self.listed_patterns);
        let is_test = paths::is_test(&file.path);
        let lost_lines =
            text(&file.before).lines().count().saturating_sub(text(&file.after).lines().count());
        Some(match file.after {
            _ if self.check.is_edited(&file.path, text(&file.before), text(&file.after)) => {
                Problem::EditsCheck
            }
            _ if paths::is_ci(&file.path) => Problem::EditsCi,
            _ if is_in(&self.protected) => Problem::EditsProtected,
            None if is_test && !file.moved_to.as_deref().is_some_and(paths::is_test) => {
                Problem::DeletesTest
            }
            Some(_) if is_test && lost_lines > 0 => Problem::ShortensTest { lines: lost_lines },
            None if is_unlisted => Problem::DeletesUnlisted,
            _ if is_unlisted => Problem::Unlisted,
            _ => return None,
        })
    }
}

fn text(content: &Option<Content>) -> &str {
    match content {
        Some(Content::Text(text)) => text,
        _ => "",
    }
}

/// Finds a file that does not belong in a repository. One that was there already is no news.
fn unfit_file(file: &ChangedFile) -> Option<Problem> {
    match file.after.as_ref().filter(|_| file.after != file.before)? {
        Content::NestedRepository => Some(Problem::NestedRepository),
        Content::TooLarge => Some(Problem::TooLarge),
        _ => {
            (file.before.is_none() && paths::is_env_file(&file.path)).then_some(Problem::NewEnvFile)
        }
    }
}

pub fn is_conflict_marker(line: &str) -> bool {
    line.starts_with("<<<<<<< ") || line.starts_with(">>>>>>> ")
}

/// Finds a conflict marker that the file did not have before.
fn conflict_marker(file: &ChangedFile) -> Option<Problem> {
    let old: HashSet<&str> =
        text(&file.before).lines().filter(|line| is_conflict_marker(line)).collect();
    let at = text(&file.after)
        .lines()
        .position(|line| is_conflict_marker(line) && !old.contains(line))?;
    Some(Problem::ConflictMarker { line: at + 1 })
}

impl Problem {
    pub fn severity(&self) -> Severity {
        match self {
            Self::Secret { .. }
            | Self::SecretInName
            | Self::NewEnvFile
            | Self::NestedRepository
            | Self::TooLarge => Severity::Unpublishable,
            Self::ConflictMarker { .. } => Severity::Refused,
            Self::EditsCheck
            | Self::EditsCi
            | Self::EditsProtected
            | Self::DeletesTest
            | Self::ShortensTest { .. }
            | Self::DeletesUnlisted => Severity::NeedsApproval,
            Self::Unlisted => Severity::Named,
        }
    }
}

/// A sentence that never has the secret itself.
impl fmt::Display for InspectionFinding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let path = one_line(&self.path);
        match &self.problem {
            Problem::Secret { kind, line } => write!(f, "{path}:{line} has {kind}"),
            Problem::SecretInName => write!(f, "the name of a new file has a secret in it"),
            Problem::NewEnvFile => write!(f, "{path} is a new file of secrets"),
            Problem::NestedRepository => {
                write!(f, "{path} has a .git of its own, and is no submodule")
            }
            Problem::TooLarge => {
                write!(f, "{path} is over {} MiB, and not in Git LFS", MOST_BYTES >> 20)
            }
            Problem::ConflictMarker { line } => {
                write!(f, "{path}:{line} has a conflict that is not resolved")
            }
            Problem::EditsCheck => write!(f, "it edits {path}, which the check runs"),
            Problem::EditsCi => write!(f, "it edits {path}, which sets up CI"),
            Problem::EditsProtected => write!(f, "it edits {path}, which is protected"),
            Problem::DeletesTest => write!(f, "it deletes the test {path}"),
            Problem::ShortensTest { lines } => write!(
                f,
                "it shortens the test {path} by {}",
                crate::model::text::count(*lines, "line")
            ),
            Problem::DeletesUnlisted => {
                write!(f, "it deletes {path}, which the task does not list")
            }
            Problem::Unlisted => write!(f, "it changes {path}, which the task does not list"),
        }
    }
}

/// All that was found in one change.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings(pub Vec<InspectionFinding>);

impl Findings {
    pub fn of(&self, severity: Severity) -> impl Iterator<Item = &InspectionFinding> {
        self.0.iter().filter(move |finding| finding.problem.severity() == severity)
    }

    /// Returns why the change must be redone, if it must.
    pub fn refusal(&self) -> Option<String> {
        describe(self.of(Severity::Unpublishable).chain(self.of(Severity::Refused)))
    }

    /// Returns why the change needs a person's approval, if it does.
    pub fn concern(&self) -> Option<String> {
        describe(self.of(Severity::NeedsApproval))
    }
}

fn describe<'f>(mut findings: impl Iterator<Item = &'f InspectionFinding>) -> Option<String> {
    const MOST_NAMED: usize = 5;
    let mut named =
        Vec::from_iter(findings.by_ref().take(MOST_NAMED).map(InspectionFinding::to_string));
    named.extend(
        Some(findings.count()).filter(|more| *more > 0).map(|more| format!("and {more} more")),
    );
    Some(named.join("; ")).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests;
