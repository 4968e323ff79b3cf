//! The needs that come from the state of the work: holds, handovers, assignments and submissions.

use super::need::{InboxReason, Need, Subject, is_same_person};
use crate::model::hint::{prose, step};
use crate::model::text::{one_line, shorten};
use crate::model::thread::{Comment, CommentKind};
use crate::model::work::{Delivery, Hold};
use crate::model::{Agent, Result, Slot};
use crate::plan::approval::{Reviews, Verdicts};
use crate::plan::landing::WaitReason;
use crate::plan::stop::Stop;

/// Returns what the work on an artifact needs of people. `wait` is why its submission may not land.
pub fn needs(subject: &Subject, wait: Option<&WaitReason>) -> Result<Vec<Need>> {
    let work = subject.record().work();
    if let Some(hold) = &work.hold {
        return Ok(vec![lift_hold(subject, hold)]);
    }
    let mut needs = Vec::from_iter(take_up_claim(subject));
    match (&work.review, &work.sent_back) {
        _ if !subject.slot.is_free() => {}
        (Some(submission), _) => needs.extend(for_submission(subject, submission, wait)?),
        (None, sent_back) => {
            // A fleet takes its own work up again by itself.
            let by_person = sent_back.as_ref().filter(|submission| submission.by_run != Some(true));
            needs.extend(by_person.map(|submission| redo(subject, submission)).transpose()?);
            needs.extend(work.assigned.iter().filter(|_| subject.record().blocks()).map(
                |assigned| {
                    let from = (&assigned.by, assigned.at);
                    let (what, next) = ("assigned it to you", subject.command("claim"));
                    let need = subject.need(Vec::new(), InboxReason::Assigned, from, what, next);
                    need.addressed_to(Some(&assigned.of))
                },
            ));
        }
    }
    Ok(needs)
}

/// Returns who submitted some work, under their own name and under an agent's.
pub fn submitters(submission: &Delivery) -> Vec<Agent> {
    submission.person.iter().chain([&submission.by]).cloned().collect()
}

/// Returns the need to answer a hold, for everyone who has had a part in the work.
fn lift_hold(subject: &Subject, hold: &Hold) -> Need {
    let work = subject.record().work();
    let mut people = subject.authors();
    people.extend(
        work.review.iter().chain(&work.sent_back).chain(&work.attempt).flat_map(submitters),
    );
    people.push(hold.by.clone());
    let what = format!("put it on hold: {}", shorten(&one_line(&hold.reason), 100));
    let next = step("update").on(subject.id()).flag("unhold").with("message", "<answer>");
    let need = subject.need(people, InboxReason::Held, (&hold.by, hold.at), what, next);
    need.addressed_to(work.assigned.as_ref().map(|assigned| &assigned.of))
}

/// Returns the need to take up a claim that was passed on, even if it has expired meanwhile.
fn take_up_claim(subject: &Subject) -> Option<Need> {
    let (Slot::Live(claim) | Slot::Lapsed(claim)) = subject.slot else { return None };
    let giver = claim.passed_by.as_ref().filter(|_| !claim.released)?;
    let note = claim
        .note
        .as_ref()
        .map_or(String::new(), |note| format!(": {}", shorten(&one_line(note.as_str()), 100)));
    let what = format!("passed it to you{note}");
    let from = (giver, claim.claimed_at);
    let need = subject.need(Vec::new(), InboxReason::Passed, from, what, subject.command("claim"));
    Some(need.addressed_to(Some(&claim.agent_id)))
}

/// Returns the need to redo a submission that a reviewer or the lander has sent back.
fn redo(subject: &Subject, submission: &Delivery) -> Result<Need> {
    let thread = subject.ledger.thread(subject.id())?;
    let cause = thread.numbered().rfind(|entry| {
        entry.kind == CommentKind::ChangesRequested || entry.kind == CommentKind::Failure
    });
    let from =
        cause.as_ref().map_or((&submission.by, submission.at), |cause| (&cause.author, cause.at));
    let words =
        cause.as_ref().map(|cause| shorten(&one_line(&cause.text), 100)).unwrap_or_default();
    let what = format!("sent it back: {words}");
    Ok(subject.need(
        submitters(submission),
        InboxReason::SentBack,
        from,
        what.trim_end_matches([':', ' ']),
        subject.command("claim"),
    ))
}

/// Returns what a submission needs in order to land.
fn for_submission(
    subject: &Subject,
    submission: &Delivery,
    wait: Option<&WaitReason>,
) -> Result<Option<Need>> {
    let mut people = [subject.authors(), submitters(submission)].concat();
    let wait = match wait {
        None => return land(subject, submission),
        // The reviewers' own needs cover these.
        Some(
            WaitReason::Reclaimed(_)
            | WaitReason::Stopped(Stop::ReviewAsked(_) | Stop::Objection(_)),
        ) => return Ok(None),
        Some(WaitReason::NoCode)
            if subject.record().work().open_review_requests().next().is_some() =>
        {
            return Ok(None);
        }
        Some(wait @ (WaitReason::Approvals { .. } | WaitReason::Concern(_))) => {
            return approve(subject, submission, wait);
        }
        Some(wait) => wait,
    };
    let what = match wait {
        WaitReason::NoCode => "submitted it with no code".into(),
        _ => format!("submitted it, but {wait}"),
    };
    if let WaitReason::TextChanged(editor) = wait {
        people.push(editor.clone());
    }
    let next = wait.next_step(subject.id(), submission);
    Ok(Some(subject.need(people, InboxReason::Stuck, (&submission.by, submission.at), what, next)))
}

/// Returns the need for an approval. It goes to those of the task's authors and submitters whose
/// approval would count. If there are none, they are all to ask someone else.
fn approve(subject: &Subject, submission: &Delivery, wait: &WaitReason) -> Result<Option<Need>> {
    let Some(artifact) = subject.ledger.find(subject.id())? else { return Ok(None) };
    let reviews = Reviews::load(subject.ledger, &artifact)?;
    let approved_by = reviews.on_artifact(&artifact).approved_by;
    let record = subject.record();
    let author =
        record.written_by.as_ref().or(record.author.as_ref()).map(|name| Agent::from_prose(name));
    let mut approvers = Vec::from_iter(
        author.into_iter().chain([submission.person.clone().unwrap_or(submission.by.clone())]),
    );
    let own_approval_helps = reviews.allows_self && matches!(wait, WaitReason::Concern(_));
    approvers.retain(|name| {
        (own_approval_helps || !reviews.is_writer_of(name, submission))
            && !approved_by.iter().any(|other| is_same_person(other, name))
    });
    let (people, reason, next) = match approvers.is_empty() {
        false => {
            (approvers, InboxReason::Review, subject.read_then_approve(subject.command("diff")))
        }
        true => (
            [subject.authors(), submitters(submission)].concat(),
            InboxReason::Stuck,
            subject.command("review").with("ask", "<name>"),
        ),
    };
    Ok(Some(subject.need(
        people,
        reason,
        (&submission.by, submission.at),
        format!("submitted it, but {wait}"),
        next,
    )))
}

/// Returns the need to land a submission that nothing keeps waiting. A fleet that is at work lands
/// its own.
fn land(subject: &Subject, submission: &Delivery) -> Result<Option<Need>> {
    if submission.by_run == Some(true) && subject.is_fleet_at_work {
        return Ok(None);
    }
    let next = prose("merge it, or: ").step("land").on(subject.id());
    let approval = last_approval(subject)?;
    let (from, what) = match &approval {
        Some(approval) => ((approval.reviewer(), approval.at), "approved it"),
        None => ((&submission.by, submission.at), "submitted it, and it may land"),
    };
    Ok(Some(subject.need(submitters(submission), InboxReason::Land, from, what, next)))
}

/// Returns the latest approval that counts.
fn last_approval(subject: &Subject) -> Result<Option<Comment>> {
    if subject.thread.is_none_or(|thread| thread.reviewers.is_empty()) {
        return Ok(None);
    }
    let Some(artifact) = subject.ledger.find(subject.id())? else { return Ok(None) };
    let approved_by = Verdicts::load(subject.ledger, &artifact)?.approved_by;
    let mut verdicts = subject.ledger.verdicts(subject.id())?.into_iter();
    Ok(verdicts.rfind(|verdict| approved_by.contains(verdict.reviewer())))
}
