//! `audit`: a code branch beside the claims that were held while it was written.

use super::log::all_holdings;
use crate::git::code;
use crate::model::text::count;
use crate::ops::prelude::*;
use crate::plan::audit::{Finding, Subject, audit};

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// Such as main..HEAD; by default, what HEAD adds
    range: Option<String>,
    /// Exit 1 on a finding
    #[arg(long)]
    #[serde(skip)]
    strict: bool,
}

#[derive(Serialize)]
pub struct Audited {
    pub range: String,
    pub branch: Option<String>,
    pub commits: usize,
    pub artifacts: Vec<Subject>,
    pub findings: Vec<Finding>,
}

impl Operation for Request {
    type Outcome = Audited;

    fn run(&self, cx: &Context) -> Result<Answer<Audited>> {
        let (range, branch) = code::branch(cx.repo(), self.range.as_deref())?;
        let snapshot = cx.read()?;
        let (artifacts, findings) =
            audit(&branch, &all_holdings(&snapshot, cx.now())?, &snapshot.catalog()?);
        let next = findings
            .first()
            .map_or("forgeplan verify".into(), |finding| format!("forgeplan log {}", finding.id));
        let (failed, message) = (
            self.strict && !findings.is_empty(),
            format!("the audit has {}", count(findings.len(), "finding")),
        );
        let audited = Audited {
            range,
            branch: branch.name,
            commits: branch.commits.len(),
            artifacts,
            findings,
        };
        Ok(Answer::new(audited, next).failing_if(failed, Code::CheckFailed, message))
    }
}
