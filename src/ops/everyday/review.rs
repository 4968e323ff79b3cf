//! The `review` command, which asks people for their verdicts, and reports what stands in the way
//! of accepting an artifact.

use crate::ledger::{Snapshot, publishing};
use crate::model::text::list;
use crate::model::{Agent, Artifact, Kind, Note, Status};
use crate::operation::prelude::*;
use crate::ops::deciding::validate::severity_label;
use crate::plan::approval::Verdicts;
use crate::plan::gate::{GateFacts, Obstacle};
use crate::plan::text_digests::is_amended;
use crate::plan::validate::{Severity, validate};
use crate::plan::{Catalog, graph};
use crate::services::dismissal::dismiss;
use crate::services::people;
use crate::services::status_change::Gate;
use crate::services::work_changes::{ask_for_review, withdraw_from_review};

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// The artifact
    id: Id,
    /// Ask these people for a verdict; it is in review until it is decided or sent back
    #[arg(long, value_name = "NAME", num_args = 1..)]
    #[serde(default)]
    ask: Vec<Agent>,
    /// Take back every such request
    #[arg(long, conflicts_with = "ask")]
    #[serde(default)]
    withdraw: bool,
    /// Lift this person's objection; this is recorded, and they are told
    #[arg(long, value_name = "NAME", requires = "message", conflicts_with_all = ["ask", "withdraw"])]
    dismiss: Option<Agent>,
    /// Why the objection is dismissed
    #[arg(short, long, value_name = "TEXT", requires = "dismiss", allow_hyphen_values = true)]
    message: Option<Note>,
    #[command(flatten)]
    #[serde(flatten)]
    acting: ActorArgs,
}

/// The outcome of `review`: whether an artifact can be accepted, and how its verdicts stand.
#[derive(Serialize)]
pub struct ReviewStatus {
    artifact_id: Id,
    can_activate: bool,
    /// The messages of `obstacles`.
    must_findings: Vec<String>,
    /// What `validate` recommends, which does not block acceptance.
    should_findings: Vec<String>,
    obstacles: Vec<Obstacle>,
    #[serde(flatten)]
    verdicts: Verdicts,
    approvals_needed: usize,
    /// The reviewers who were asked, and have not answered.
    waiting_for: Vec<Agent>,
    /// Who decided, if it is accepted as it stands.
    accepted_by: Option<Vec<String>>,
    /// The address at which the git host shows it, if the ledger is published.
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
    /// The reviewers whom this call asked.
    #[serde(skip)]
    asked: Vec<Agent>,
    /// Whether this call withdrew the requests for review.
    #[serde(skip)]
    has_withdrawn: bool,
    /// Whose objection this call dismissed.
    #[serde(skip_serializing_if = "Option::is_none")]
    dismissed: Option<Agent>,
}

impl Operation for Request {
    const ABOUT: About =
        About::new("review", "Ask for a review, or see what stands in the way of acceptance")
            .examples(&[
                "review RFC-001 --ask Ben Cy",
                "review PRD-001",
                "review ADR-001 --dismiss Ben -m \"He has left\"",
            ])
            .tool(
                Toolset::All,
                Effect::Ensures,
                "Ask for a review, or see what stands in the way of acceptance.",
            );
    type Outcome = ReviewStatus;

    /// Makes the write that `--ask`, `--withdraw` or `--dismiss` calls for, if any, and then
    /// reports on the artifact.
    fn run(&self, cx: &Context) -> Result<Answer<ReviewStatus>> {
        let id = &self.id;
        let asked = people::resolve(cx, &Vec::from_iter(self.ask.iter().flat_map(Agent::as_list)))?;
        let snapshot = match &self.dismiss {
            Some(name) => self.dismiss(cx, name)?,
            None if self.ask.is_empty() && !self.withdraw => cx.read()?,
            None => self.change_requests(cx, &asked)?,
        };
        let artifact = cx.view(&snapshot, id)?.readable()?;
        let catalog = snapshot.catalog()?;
        let reviewed =
            ReviewStatus::load(&snapshot, &catalog, &artifact, &Gate::prepare(cx, id, false)?)?;
        for blocker in graph::blockers(&catalog, artifact.record()) {
            cx.warn(format!("{id} builds on {blocker}, which is not active"));
        }
        let next = match reviewed.obstacles.first() {
            _ if !self.ask.is_empty() => people::step_after_asking(cx),
            _ if artifact.record().is(Kind::Task) => match artifact.record().in_review() {
                Some(_) => step("land").flag("dry-run"),
                None => step("get").on(id),
            },
            Some(first) => first.fix.clone(),
            None => step("accept").on(id),
        };
        Ok(Answer::new(
            ReviewStatus {
                asked,
                url: publishing::link(&cx.store, &snapshot, &artifact),
                has_withdrawn: self.withdraw,
                dismissed: self.dismiss.clone(),
                ..reviewed
            },
            next,
        ))
    }
}

impl ReviewStatus {
    /// Works out what stands in the way of accepting `artifact`, and who has approved it, objected
    /// to it or yet to answer.
    pub fn load(
        snapshot: &Snapshot,
        catalog: &Catalog,
        artifact: &Artifact,
        gate: &Gate,
    ) -> Result<Self> {
        let id = artifact.id();
        let record = artifact.record();
        let has_evidence = catalog.evidence(record).next().is_some();
        let facts = GateFacts::load(artifact, snapshot, has_evidence)?;
        let obstacles = match record.status.check_move(Status::Active, id) {
            Err(_) if !is_amended(artifact) => vec![Obstacle {
                message: format!("it is {} already", record.status_name()),
                fix: step("get").on(id),
            }],
            _ => gate.obstacles(catalog, &facts, artifact),
        };
        let is_accepted = record.status == Status::Active && !is_amended(artifact);
        let should_findings = validate(artifact, facts.template.as_ref(), &catalog.linking_to(id))
            .into_iter()
            .filter(|finding| finding.severity == Severity::Should);
        Ok(Self {
            artifact_id: id.clone(),
            can_activate: obstacles.is_empty(),
            must_findings: obstacles.iter().map(|obstacle| obstacle.message.clone()).collect(),
            should_findings: should_findings.map(|finding| finding.message).collect(),
            obstacles,
            approvals_needed: facts.requirement.approvals(),
            verdicts: Verdicts::load(snapshot, artifact)?,
            waiting_for: record.work().open_review_requests().map(|ask| ask.of.clone()).collect(),
            accepted_by: is_accepted.then(|| record.deciders.clone()),
            url: None,
            asked: Vec::new(),
            has_withdrawn: false,
            dismissed: None,
        })
    }
}

impl Request {
    /// Dismisses the objection of `name`, and returns the ledger after that write. Only a person
    /// may do so, and only with a reason.
    fn dismiss<'c>(&self, cx: &'c Context, name: &Agent) -> Result<Snapshot<'c>> {
        cx.require_person("dismiss an objection")?;
        let missing =
            || Error::invalid("a dismissal needs a reason").fix("run it again with -m <why>");
        let reason = self.message.as_ref().ok_or_else(missing)?.as_reason()?;
        cx.write(&self.acting, Some(&self.id), |edit| dismiss(edit, &self.id, name, reason))?.after
    }

    /// Adds the requests for review of `--ask`, or with `--withdraw` removes them all, and returns
    /// the ledger after that write. Edits in the working file are recorded too, since that is the
    /// text to be reviewed.
    fn change_requests<'c>(&self, cx: &'c Context, reviewers: &[Agent]) -> Result<Snapshot<'c>> {
        let id = &self.id;
        let file = WorkingFile::read(cx, &self.id)?;
        if self.withdraw {
            cx.require_person("withdraw a request for review")?;
        }
        let written = cx.write(&self.acting, Some(id), |edit| {
            let mut artifact = edit.load_edited(&file)?;
            if !artifact.record().is_current() {
                let message = format!("{id} is finished or retired, so there is nothing to review");
                return Err(Error::new(ErrorCode::InvalidTransition, message, step("get").on(id)));
            }
            if self.withdraw {
                withdraw_from_review(edit, &mut artifact)?;
            }
            ask_for_review(edit, &mut artifact, reviewers)?;
            edit.save(&mut artifact)?;
            let subject = match self.withdraw {
                true => format!("withdraw {id} from review"),
                false => format!("ask {} to review {id}", list(reviewers)),
            };
            Ok(Change::new(Action::Update, subject, ()))
        })?;
        written.after
    }
}

renders!(ReviewStatus, |reviewed, out| {
    let id = &reviewed.artifact_id;
    if let Some(objector) = &reviewed.dismissed {
        return out.wrote(format_args!("Dismissed the objection of {objector} to {id}"));
    } else if reviewed.has_withdrawn {
        return out.wrote(format_args!("Withdrew {id} from review"));
    } else if !reviewed.asked.is_empty() {
        out.wrote(format_args!("Asked {} to review {id}", list(&reviewed.asked)));
        return reviewed.url.iter().for_each(|url| out.line(url));
    } else if let Some(deciders) = &reviewed.accepted_by {
        say!(out, "{id} is accepted.");
        out.items("Decided by", deciders);
        return out.items("Approved by", reviewed.verdicts.approver_names());
    }
    // A task is finished, and not accepted, so only its verdicts are shown.
    let is_task = matches!(id, Id::Numbered(Kind::Task, _));
    match (is_task, reviewed.can_activate) {
        (true, _) => say!(out, "{id} is a task, which needs no acceptance."),
        (false, true) => say!(out, "{id} can be accepted."),
        (false, false) => say!(out, "{id} cannot be accepted."),
    }
    out.items("Approved by", reviewed.verdicts.approver_names());
    out.items("Waiting for", &reviewed.waiting_for);
    out.items("Approved an earlier version", &reviewed.verdicts.lapsed);
    out.items("Changes asked for by", &reviewed.verdicts.changes_requested_by);
    for finding in &reviewed.must_findings {
        out.hanging(severity_label(Severity::Must), finding);
    }
    for finding in &reviewed.should_findings {
        out.hanging(severity_label(Severity::Should), finding);
    }
});
