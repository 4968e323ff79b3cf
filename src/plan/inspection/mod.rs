//! Inspects a change for what must not be published, and for what needs a person's approval.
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

/// The size of the largest file that may be committed. A larger one belongs in Git LFS.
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

/// One file before and after a change. Its content is None where it does not exist.
pub struct ChangedFile {
    pub path: String,
    pub before: Option<Content>,
    pub after: Option<Content>,
    /// The file's new path, if the change deletes it here and adds the same content there.
    pub moved_to: Option<String>,
}

/// A problem with one changed file.
#[derive(Clone, Debug, PartialEq)]
pub struct InspectionFinding {
    pub path: String,
    pub problem: Problem,
}

/// What can be wrong with a changed file. `severity` says what follows from each.
#[derive(Clone, Debug, PartialEq)]
pub enum Problem {
    Secret { kind: secrets::SecretKind, line: usize },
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
pub enum ProblemSeverity {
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
    /// The paths that a person has listed. A file that is named exactly here is exempt from most
    /// checks.
    listed: Vec<String>,
    /// Every path that the task lists or that its claim reserves, whoever added it.
    all: Vec<String>,
}

impl TaskFiles {
    /// Collects the files of a task. `reserved` has the paths that its claim reserves.
    pub fn new(task: Option<&ArtifactSummary>, reserved: &[String]) -> Self {
        Self {
            listed: task.map(ArtifactSummary::files_listed_by_person).unwrap_or_default(),
            all: task.iter().flat_map(|task| &task.files).chain(reserved).cloned().collect(),
        }
    }
}

/// The rules that the files of one task's change are checked against.
pub struct Inspection<'i> {
    secrets: &'i Secrets,
    listed: &'i [String],
    listed_patterns: Vec<Pattern>,
    protected: Vec<Pattern>,
    check: CheckScripts,
}

impl<'i> Inspection<'i> {
    /// Prepares an inspection. `protected` has the paths in `land.protect`, and `check` is the
    /// command line that tests the work.
    pub fn new(
        secrets: &'i Secrets,
        files: &'i TaskFiles,
        protected: &[String],
        check: Option<&str>,
    ) -> Self {
        Self {
            secrets,
            listed: &files.listed,
            listed_patterns: Pattern::from_list(&files.all),
            protected: Pattern::from_list(protected),
            check: CheckScripts::parse(check.unwrap_or_default()),
        }
    }

    /// Returns the gravest problem of a file, if it has one.
    pub fn inspect(&self, file: &ChangedFile) -> Option<InspectionFinding> {
        let is_exempt =
            self.listed.iter().any(|path| path.trim().trim_start_matches("./") == file.path);
        let problems = [self.find_secret(file, is_exempt), find_conflict_marker(file)];
        let unless_listed = if is_exempt {
            [None, None]
        } else {
            [find_unfit_file(file), self.find_overreach(file)]
        };
        let gravest_last = problems.into_iter().chain(unless_listed).flatten().rev();
        let problem = gravest_last.max_by_key(Problem::severity)?;
        Some(InspectionFinding { path: file.path.clone(), problem })
    }

    /// Finds a secret in a new file's name, or one that the file did not have before. In an exempt
    /// file, only the value of an environment variable counts.
    fn find_secret(&self, file: &ChangedFile, is_exempt: bool) -> Option<Problem> {
        if file.before.is_none() && !self.secrets.find(&file.path).is_empty() {
            return Some(Problem::SecretInName);
        }
        let before = text(&file.before);
        let after = text(&file.after);
        let is_reportable = |found: &secrets::FoundSecret| {
            (!is_exempt || matches!(found.kind, secrets::SecretKind::Variable(_)))
                && memchr::memmem::find(before.as_bytes(), found.value).is_none()
        };
        let found = self.secrets.find(after).into_iter().find(is_reportable)?;
        let line = after.as_bytes()[..found.at].iter().filter(|byte| **byte == b'\n').count() + 1;
        Some(Problem::Secret { kind: found.kind, line })
    }

    /// Finds an edit that goes beyond the task: to the check, to CI or to a protected path, one
    /// that removes tests, or one to a file that the task does not list.
    fn find_overreach(&self, file: &ChangedFile) -> Option<Problem> {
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

/// Returns a file's text, or an empty text if it is missing or is not text.
fn text(content: &Option<Content>) -> &str {
    match content {
        Some(Content::Text(text)) => text,
        _ => "",
    }
}

/// Finds a file that does not belong in a repository: a nested repository, one that is too large,
/// or a new `.env` file. One that was already so is not reported.
fn find_unfit_file(file: &ChangedFile) -> Option<Problem> {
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
fn find_conflict_marker(file: &ChangedFile) -> Option<Problem> {
    let old: HashSet<&str> =
        text(&file.before).lines().filter(|line| is_conflict_marker(line)).collect();
    let at = text(&file.after)
        .lines()
        .position(|line| is_conflict_marker(line) && !old.contains(line))?;
    Some(Problem::ConflictMarker { line: at + 1 })
}

impl Problem {
    /// Returns what follows from this problem for the change.
    pub fn severity(&self) -> ProblemSeverity {
        match self {
            Self::Secret { .. }
            | Self::SecretInName
            | Self::NewEnvFile
            | Self::NestedRepository
            | Self::TooLarge => ProblemSeverity::Unpublishable,
            Self::ConflictMarker { .. } => ProblemSeverity::Refused,
            Self::EditsCheck
            | Self::EditsCi
            | Self::EditsProtected
            | Self::DeletesTest
            | Self::ShortensTest { .. }
            | Self::DeletesUnlisted => ProblemSeverity::NeedsApproval,
            Self::Unlisted => ProblemSeverity::Named,
        }
    }
}

/// Describes the finding in a sentence that never includes the secret itself.
impl fmt::Display for InspectionFinding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let path = one_line(&self.path);
        match &self.problem {
            Problem::Secret { kind, line } => write!(f, "{path}:{line} has {kind}"),
            Problem::SecretInName => write!(f, "the name of a new file has a secret in it"),
            Problem::NewEnvFile => write!(f, "{path} is a new .env file, which may have secrets"),
            Problem::NestedRepository => {
                write!(f, "{path} has a .git of its own, but is not a submodule")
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

/// The findings on all the files of one change.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings(pub Vec<InspectionFinding>);

impl Findings {
    /// Returns the findings that have exactly this severity.
    pub fn with_severity(
        &self,
        severity: ProblemSeverity,
    ) -> impl Iterator<Item = &InspectionFinding> {
        self.0.iter().filter(move |finding| finding.problem.severity() == severity)
    }

    /// Returns why the change must be redone, if it must.
    pub fn refusal(&self) -> Option<String> {
        describe(
            self.with_severity(ProblemSeverity::Unpublishable)
                .chain(self.with_severity(ProblemSeverity::Refused)),
        )
    }

    /// Returns why the change needs a person's approval, if it does.
    pub fn concern(&self) -> Option<String> {
        describe(self.with_severity(ProblemSeverity::NeedsApproval))
    }
}

/// Joins the first five findings into one message, and says how many more there are. Returns None
/// if there are none.
fn describe<'f>(mut findings: impl Iterator<Item = &'f InspectionFinding>) -> Option<String> {
    const MOST_NAMED: usize = 5;
    let mut named =
        Vec::from_iter(findings.by_ref().take(MOST_NAMED).map(InspectionFinding::to_string));
    let more = findings.count();
    if more > 0 {
        named.push(format!("and {more} more"));
    }
    if named.is_empty() { None } else { Some(named.join("; ")) }
}

#[cfg(test)]
mod tests;
