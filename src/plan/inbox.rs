//! Finds the things that need a person's attention. They are derived from the ledger, so an item
//! disappears once it is dealt with.

use std::collections::HashMap;

use serde::Serialize;

use super::approval::{self, Verdicts};
use super::catalog::{ArtifactSummary, Catalog};
use super::discussion::{Notice, ThreadSummary};
use super::gate::{self, GateFacts};
use super::landing::{WaitReason, Waits};
use super::ledger_view::LedgerView;
use super::stop::Stop;
use super::text_digests;
use crate::model::hint::{Hint, prose, step};
use crate::model::text::{one_line, shorten};
use crate::model::thread::{Comment, CommentKind};
use crate::model::{Agent, Artifact, Id, Kind, Result, Status, Time};

/// The reason why an item is in a person's inbox, the most pressing first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum InboxReason {
    /// They were asked for a review.
    Review,
    /// What they reviewed has changed since.
    ReviewAgain,
    /// Their objection was dismissed, or a decision that they approved was retired.
    Overridden,
    /// Someone answered in a discussion that they took part in.
    Reply,
    /// Someone commented on an artifact that they wrote.
    Comment,
    /// Their draft has an approval.
    Accept,
    /// Their work is on hold, or they put some work on hold.
    Held,
    /// Their submission cannot land.
    Stuck,
    Assigned,
}

/// One thing that needs a person's attention.
#[derive(Clone, Serialize)]
pub struct InboxItem {
    pub need: InboxReason,
    pub id: Id,
    pub title: String,
    /// What happened, in a few words that follow the name in `from`.
    pub what: String,
    pub from: Agent,
    pub since: Time,
    pub next_action: Hint,
}

/// The state of one person's inbox while its items are collected.
struct InboxBuilder<'i> {
    me: &'i Agent,
    /// The name that suggested commands must pass as `--agent`, if any.
    agent: Option<&'i Agent>,
    ledger: &'i dyn LedgerView,
    catalog: &'i Catalog,
    items: Vec<InboxItem>,
}

/// Returns the items that need the attention of `me`, the most pressing and then the oldest first.
/// `agent` is the name that suggested commands pass as `--agent`, and `waits` has the submissions
/// that may not land.
pub fn items_for(
    me: &Agent,
    agent: Option<&Agent>,
    ledger: &dyn LedgerView,
    catalog: &Catalog,
    thread_summaries: &[ThreadSummary],
    waits: &Waits,
) -> Result<Vec<InboxItem>> {
    let mut inbox = InboxBuilder { me, agent, ledger, catalog, items: Vec::new() };
    thread_summaries.iter().for_each(|thread| inbox.add_notice(thread));
    let thread_summaries: HashMap<&Id, &ThreadSummary> =
        thread_summaries.iter().map(|thread| (&thread.id, thread)).collect();
    for summary in catalog.all().iter().filter(|summary| summary.record.is_current()) {
        let count_before = inbox.items.len();
        inbox.add_work_items(summary);
        if let Some(thread) = thread_summaries.get(summary.id()) {
            inbox.add_open_discussions(summary, thread);
            inbox.add_verdict_items(summary, thread)?;
        }
        if let Some(wait) = waits.get(summary.id()).filter(|_| inbox.items.len() == count_before) {
            inbox.add_stuck_submission(summary, wait);
        }
    }
    inbox.items.sort_by_key(|item| (item.need, item.since));
    Ok(inbox.items)
}

impl InboxBuilder<'_> {
    fn is_me(&self, name: &Agent) -> bool {
        self.me.means(name.as_str()) || name.means(self.me.as_str())
    }

    /// Whether this person created the artifact.
    fn has_written(&self, summary: &ArtifactSummary) -> bool {
        summary
            .record
            .author
            .iter()
            .chain(&summary.record.written_by)
            .any(|name| self.me.means(name))
    }

    /// Whether this person has an unanswered request to review the artifact.
    fn is_asked(&self, summary: &ArtifactSummary) -> bool {
        summary.record.work().open_review_requests().any(|ask| self.is_me(&ask.of))
    }

    /// Adds an item about an artifact. `from` is who caused it, and `since` is when.
    fn add(
        &mut self,
        need: InboxReason,
        summary: &ArtifactSummary,
        (from, since): (&Agent, Time),
        what: impl Into<String>,
        next_action: Hint,
    ) {
        let id = summary.id().clone();
        let title = one_line(&summary.record.title);
        self.items.push(InboxItem {
            need,
            id,
            title,
            what: what.into(),
            from: from.clone(),
            since,
            next_action,
        });
    }

    /// Returns a hint to run the command `read`, and then approve `id`.
    fn read_then_approve(&self, read: Hint, id: &Id) -> Hint {
        let read = read.with_any("agent", self.agent);
        prose("read `")
            .then(read)
            .prose("`, then: ")
            .step("comment")
            .on(id)
            .flag("approve")
            .with_any("agent", self.agent)
    }

    /// Adds the latest notice that this person's verdict was overridden. A retirement that has been
    /// undone is left out.
    fn add_notice(&mut self, thread: &ThreadSummary) {
        let id = &thread.id;
        let record = self.catalog.get(id).map(|summary| &summary.record);
        let is_in_force = record.is_some_and(|record| record.status.is_in_force());
        let is_news =
            |notice: &&Notice| self.is_me(&notice.to) && !(notice.is_retirement && is_in_force);
        let Some(notice) = thread.notices.iter().rfind(is_news) else { return };
        let answer = step("comment").on(id).on("<answer>").with_any("agent", self.agent);
        let (what, next_action) = match notice.is_retirement {
            true => (
                "retired what you approved",
                prose("undo that with `").step("restore").on(id).prose("`, or: ").then(answer),
            ),
            false => ("dismissed your objection", answer),
        };
        self.items.push(InboxItem {
            need: InboxReason::Overridden,
            id: id.clone(),
            title: record.map_or("(deleted)".into(), |record| one_line(&record.title)),
            what: format!("{what}: {}", notice.words),
            from: notice.by.clone(),
            since: notice.at,
            next_action,
        });
    }

    /// Adds a request for this person's review, and then a hold, a submission with no code or an
    /// assignment that concerns them.
    fn add_work_items(&mut self, summary: &ArtifactSummary) {
        let id = summary.id();
        let work = summary.record.work();
        if let Some(ask) = work.open_review_requests().find(|ask| self.is_me(&ask.of)) {
            let next = self.read_then_approve(step("get").on(id), id);
            self.add(InboxReason::Review, summary, (&ask.by, ask.at), "asks for your review", next);
        }
        let deliveries = work.review.iter().chain(&work.sent_back).chain(&work.attempt);
        let mut submitters =
            deliveries.flat_map(|work| [Some(&work.by), work.person.as_ref()]).flatten();
        let is_mine = self.has_written(summary)
            || submitters.any(|name| self.is_me(name))
            || work.assigned.iter().any(|assigned| self.is_me(&assigned.of));
        match (&work.hold, &work.review, &work.assigned) {
            (Some(hold), ..) if is_mine || self.is_me(&hold.by) => {
                let next = step("update").on(id).flag("unhold").with("message", "<answer>");
                let what = format!("put it on hold: {}", shorten(&one_line(&hold.reason), 100));
                self.add(InboxReason::Held, summary, (&hold.by, hold.at), what, next);
            }
            (None, Some(review), _)
                if is_mine && review.commit.is_none() && work.review_requests().is_empty() =>
            {
                let next = prose("if it needs no code: ").step("release").on(id).flag("done");
                self.add(
                    InboxReason::Stuck,
                    summary,
                    (&review.by, review.at),
                    "submitted it with no code",
                    next,
                );
            }
            (None, None, Some(assigned)) if self.is_me(&assigned.of) && summary.record.blocks() => {
                let next = step("claim").on(id).with_any("agent", self.agent);
                self.add(
                    InboxReason::Assigned,
                    summary,
                    (&assigned.by, assigned.at),
                    "assigned it to you",
                    next,
                );
            }
            _ => {}
        }
    }

    /// Adds a submission that may not land, if this person wrote the task, submitted it, or changed
    /// its text.
    fn add_stuck_submission(&mut self, summary: &ArtifactSummary, wait: &WaitReason) {
        let Some(work) = summary.record.in_review() else { return };
        let is_mine = self.has_written(summary)
            || std::iter::once(&work.by).chain(&work.person).any(|name| self.is_me(name));
        let needs_me = match wait {
            // These are in someone else's hands.
            WaitReason::NoCode
            | WaitReason::Reclaimed(_)
            | WaitReason::Stopped(Stop::ReviewAsked(_)) => false,
            WaitReason::TextChanged(editor) => is_mine || self.is_me(editor),
            _ => is_mine,
        };
        if needs_me {
            let next = wait.next_step(summary.id(), work);
            self.add(
                InboxReason::Stuck,
                summary,
                (&work.by, work.at),
                format!("submitted it, but {wait}"),
                next,
            );
        }
    }

    /// Adds each open discussion in which someone else spoke last, if this person took part in it
    /// or wrote the artifact.
    fn add_open_discussions(&mut self, summary: &ArtifactSummary, thread: &ThreadSummary) {
        for open in &thread.open {
            let (need, verb) = match open {
                _ if self.is_me(&open.last_by) => continue,
                _ if open.waiting.iter().any(|name| self.is_me(name)) => {
                    (InboxReason::Reply, "replied to")
                }
                _ if self.has_written(summary) => (InboxReason::Comment, "wrote"),
                _ => continue,
            };
            let comment = step("comment").on(summary.id());
            let next = match need {
                InboxReason::Reply => {
                    prose("if that settles it: ").then(comment.with("resolve", open.number))
                }
                _ => comment.on("<answer>").with("reply", open.number),
            };
            let what = format!("{verb} #{}: {}", open.number, open.last_words);
            let what = what.trim_end_matches([':', ' ']);
            self.add(
                need,
                summary,
                (&open.last_by, open.last_at),
                what,
                next.with_any("agent", self.agent),
            );
        }
    }

    /// Adds an item if the artifact has changed since this person reviewed it, and one if it is
    /// their own undecided text and has an approval.
    fn add_verdict_items(
        &mut self,
        summary: &ArtifactSummary,
        thread: &ThreadSummary,
    ) -> Result<()> {
        let id = summary.id();
        let record = &summary.record;
        let is_undecided =
            summary.is_amended || (record.status == Status::Draft && !record.is(Kind::Task));
        let has_reviewed =
            thread.reviewers.iter().any(|name| self.is_me(name)) && !self.is_asked(summary);
        let may_accept = is_undecided && self.has_written(summary) && !thread.reviewers.is_empty();
        if !may_accept && !(has_reviewed && (is_undecided || record.in_review().is_some())) {
            return Ok(());
        }
        let Some(artifact) = self.ledger.find(id)? else { return Ok(()) };
        let latest = approval::latest(&self.ledger.verdicts(id)?);
        if has_reviewed
            && let Some(my_verdict) = latest.iter().rfind(|comment| self.is_me(comment.reviewer()))
        {
            self.add_if_changed_since(summary, &artifact, my_verdict)?;
        }
        if may_accept && record.work().open_review_requests().next().is_none() {
            self.add_if_approved(summary, &artifact, &latest)?;
        }
        Ok(())
    }

    /// Adds an item to review the artifact again, if it has changed since this person's `verdict`.
    fn add_if_changed_since(
        &mut self,
        summary: &ArtifactSummary,
        artifact: &Artifact,
        verdict: &Comment,
    ) -> Result<()> {
        let id = summary.id();
        let record = &summary.record;
        let is_lapsed = Verdicts::load(self.ledger, artifact)?.lapsed.contains(verdict.reviewer());
        let is_revised = record.in_review().is_some()
            || (verdict.digest.is_some() && !text_digests::is_of_text(verdict, artifact));
        let what = match verdict.kind == CommentKind::Approved {
            true if is_lapsed => "has changed it since you approved",
            false if is_revised => "has revised it since you asked for changes",
            _ => return Ok(()),
        };
        let author = Agent::from_prose(record.author.as_deref().unwrap_or("someone"));
        let changed = match record.in_review() {
            Some(work) => (&work.by, work.at),
            None => (&author, record.updated_at.unwrap_or(verdict.at)),
        };
        let next = self.read_then_approve(step("diff").on(id).flag("since-review"), id);
        self.add(InboxReason::ReviewAgain, summary, changed, what, next);
        Ok(())
    }

    /// Adds an item to accept the artifact, if one of the `latest` verdicts is an approval that
    /// counts. If the gate is still closed, the item suggests `review`, which says why.
    fn add_if_approved(
        &mut self,
        summary: &ArtifactSummary,
        artifact: &Artifact,
        latest: &[Comment],
    ) -> Result<()> {
        let has_evidence = self.catalog.evidence(&summary.record).next().is_some();
        let facts = GateFacts::load(artifact, self.ledger, has_evidence)?;
        let counts = |verdict: &&Comment| facts.verdicts.approved_by.contains(verdict.reviewer());
        let Some(approval) = latest.iter().rfind(counts) else { return Ok(()) };
        let is_gate_open = gate::obstacles(artifact, &facts).is_empty();
        let next = if is_gate_open { step("accept") } else { step("review") };
        let approved = (approval.reviewer(), approval.at);
        self.add(InboxReason::Accept, summary, approved, "approved it", next.on(summary.id()));
        Ok(())
    }
}
