//! The needs that come from reviews and discussions.

use super::need::{InboxItem, InboxReason, Need, Subject, is_same_person};
use super::work::submitters;
use crate::model::hint::{prose, step};
use crate::model::text::{list, one_line, shorten};
use crate::model::thread::{Comment, CommentKind};
use crate::model::{Agent, Artifact, Id, Kind, Result, Status};
use crate::plan::approval::{self, Verdicts};
use crate::plan::discussion::{self, Notice, OpenDiscussion, ThreadSummary};
use crate::plan::gate::{self, GateFacts};
use crate::plan::{Catalog, graph, text_digests};

/// Returns what an artifact needs of its reviewers, and what their verdicts and comments need of
/// its authors.
pub fn needs(subject: &Subject) -> Result<Vec<Need>> {
    let record = subject.record();
    let mut needs = Vec::new();
    for ask in record.work().open_review_requests() {
        let has_code = record.in_review().is_some_and(|work| work.commit.is_some());
        let next =
            subject.read_then_approve(subject.command(if has_code { "diff" } else { "get" }));
        let from = (&ask.by, ask.at);
        let need =
            subject.need(Vec::new(), InboxReason::Review, from, "asks for your review", next);
        needs.push(need.addressed_to(Some(&ask.of)));
    }
    let is_undecided =
        subject.summary.is_amended || (record.status == Status::Draft && !record.is(Kind::Task));
    let has_verdicts = subject.thread.is_some_and(|thread| {
        thread.has_objections
            || (!thread.reviewers.is_empty() && (is_undecided || record.in_review().is_some()))
    });
    if has_verdicts && let Some(artifact) = subject.ledger.find(subject.id())? {
        needs.extend(after_verdicts(subject, &artifact, is_undecided)?);
    }
    // Whatever else keeps a decision from being made is for its authors to mend.
    if is_undecided && needs.is_empty() && is_awaited(subject) {
        needs.extend(toward_acceptance(subject, None)?);
    }
    let discussions = subject.thread.iter().flat_map(|thread| &thread.open);
    needs.extend(discussions.flat_map(|open| after_comment(subject, open)));
    Ok(needs)
}

/// Whether an undecided text is more than its author's own draft: it is in review, is an amended
/// decision, or is a proposal that other work waits for.
fn is_awaited(subject: &Subject) -> bool {
    let record = subject.record();
    let is_open = |id: &Id| subject.catalog.get(id).is_some_and(|other| other.record.is_current());
    let holds_work_up = || graph::dependents(subject.catalog, subject.id()).iter().any(is_open);
    record.in_review().is_none()
        && (!record.work().review_requests().is_empty()
            || subject.summary.is_amended
            || (record.is(Kind::Adr) && holds_work_up()))
}

/// Returns the needs that follow from each reviewer's latest verdict.
fn after_verdicts(subject: &Subject, artifact: &Artifact, is_undecided: bool) -> Result<Vec<Need>> {
    let work = subject.record().work();
    let verdicts = Verdicts::load(subject.ledger, artifact)?;
    let latest = approval::latest(&subject.ledger.verdicts(subject.id())?);
    let is_asked_again = |verdict: &&Comment| {
        work.open_review_requests().any(|ask| ask.of.means(verdict.reviewer().as_str()))
    };
    let mut needs = Vec::new();
    for verdict in latest.iter().filter(|verdict| !is_asked_again(verdict)) {
        if verdict.kind == CommentKind::ChangesRequested {
            needs.extend(after_objection(subject, artifact, verdict)?);
        } else if verdicts.lapsed.contains(verdict.reviewer())
            && (is_undecided || work.review.is_some())
        {
            needs.push(review_again(subject, verdict, "has changed it since you approved"));
        }
    }
    let approval = latest.iter().rfind(|verdict| verdicts.approved_by.contains(verdict.reviewer()));
    let has_objection = !verdicts.changes_requested_by.is_empty();
    if is_undecided && approval.is_some() && !has_objection && work.review.is_none() {
        needs.extend(toward_acceptance(subject, approval)?);
    }
    Ok(needs)
}

/// Returns whose turn it is after an objection: the objector's once the work is revised or an
/// author has answered, and until then the authors'. Work that was sent back is its submitter's to redo.
fn after_objection(
    subject: &Subject,
    artifact: &Artifact,
    objection: &Comment,
) -> Result<Option<Need>> {
    let record = subject.record();
    let objector = objection.reviewer();
    let is_sent_back = record.work().sent_back.is_some() && record.in_review().is_none();
    let is_reworded = objection.digest.is_some() && !text_digests::is_of_text(objection, artifact);
    if record.in_review().is_some() || (is_reworded && !is_sent_back) {
        return Ok(Some(review_again(
            subject,
            objection,
            "has revised it since you asked for changes",
        )));
    }
    let mut authors = subject.authors();
    let last = last_word_on(subject, objection)?;
    let words = shorten(&one_line(&last.text), 100);
    let with_words =
        |what: &str| if words.is_empty() { what.to_owned() } else { format!("{what}: {words}") };
    let lift = prose("if that settles it: ").then(subject.command("comment").flag("approve"));
    authors.retain(|author| !is_same_person(author, objector));
    let (people, reason, what, next) = if !last.is_by(objector) {
        (vec![objector.clone()], InboxReason::Answered, "answered your objection", lift)
    } else if is_sent_back {
        return Ok(None);
    } else if authors.is_empty() {
        (vec![objector.clone()], InboxReason::Objection, "asks for changes", lift)
    } else {
        let answer = subject.command("comment").on("<answer>").with_any("reply", objection.number);
        let next =
            prose("make them with `").then(subject.command("edit")).prose("`, or: ").then(answer);
        (authors, InboxReason::Objection, "asks for changes", next)
    };
    Ok(Some(subject.need(people, reason, (&last.author, last.at), with_words(what), next)))
}

/// Returns the last comment since an objection that is by the objector or by one who may answer it,
/// or else the objection itself. A reply in another discussion does not count. If nobody is known to
/// have written the artifact, anyone may answer.
fn last_word_on(subject: &Subject, objection: &Comment) -> Result<Comment> {
    let mut answerers = subject.authors();
    answerers.retain(|author| !is_same_person(author, objection.reviewer()));
    answerers.extend(subject.record().work().sent_back.iter().flat_map(submitters));
    let has_a_say = |entry: &Comment| {
        answerers.is_empty()
            || entry.is_by(objection.reviewer())
            || answerers.iter().any(|name| entry.is_by(name))
    };
    let discussions = discussion::group(subject.ledger.thread(subject.id())?.numbered());
    let entries = discussions.iter().flat_map(|discussion| {
        let is_its_own = discussion.entries().any(|entry| entry.number == objection.number);
        let is_on_the_whole = discussion.first.quote.is_none() && !discussion.first.is_verdict();
        discussion.entries().filter(move |_| is_its_own || is_on_the_whole)
    });
    let answers = entries.filter(|entry| {
        let is_later = entry.number > objection.number;
        is_later && entry.kind == CommentKind::Comment && !entry.removed && has_a_say(entry)
    });
    Ok(answers.max_by_key(|entry| entry.number).unwrap_or(objection).clone())
}

/// Returns the need for whoever gave `verdict` to look at what has changed since.
fn review_again(subject: &Subject, verdict: &Comment, what: &str) -> Need {
    let record = subject.record();
    let author = Agent::from_prose(record.author.as_deref().unwrap_or("someone"));
    let change = match record.in_review() {
        Some(work) => (&work.by, work.at),
        None => (&author, record.updated_at.unwrap_or(verdict.at)),
    };
    let next = subject.read_then_approve(subject.command("diff").flag("since-review"));
    subject.need(vec![verdict.reviewer().clone()], InboxReason::ReviewAgain, change, what, next)
}

/// Returns the need for the authors to accept the artifact or, if the gate is closed, to remove its
/// first obstacle. While the gate is closed and a reviewer has yet to answer, the authors can only
/// wait. `approval` is the latest one that counts.
fn toward_acceptance(subject: &Subject, approval: Option<&Comment>) -> Result<Option<Need>> {
    let record = subject.record();
    let Some(artifact) = subject.ledger.find(subject.id())? else { return Ok(None) };
    let has_evidence = subject.catalog.evidence(record).next().is_some();
    let facts = GateFacts::load(&artifact, subject.ledger, has_evidence)?;
    let obstacle = gate::obstacles(&artifact, &facts).into_iter().next();
    // An imported record may have no author here, so whoever asked for its review stands in.
    let mut people = subject.authors();
    people.extend(record.work().review_requests().iter().map(|ask| ask.by.clone()));
    let (reason, from, since, what) =
        match (approval, people.first(), record.updated_at.or(record.created_at)) {
            (Some(approval), ..) => {
                (InboxReason::Accept, approval.reviewer().clone(), approval.at, "approved it")
            }
            (None, Some(author), Some(since)) => {
                (InboxReason::Stuck, author.clone(), since, "wrote it, and it waits for a decision")
            }
            _ => return Ok(None),
        };
    let awaited = list(record.work().open_review_requests().map(|ask| &ask.of));
    let accept = step("accept").on(subject.id());
    let (what, next) = match (obstacle, awaited.is_empty()) {
        (Some(obstacle), true) => (format!("{what}, but {}", obstacle.message), obstacle.fix),
        (Some(_), false) => return Ok(None),
        (None, true) => (what.to_owned(), accept),
        (None, false) => (what.to_owned(), prose(format!("wait for {awaited}, or: ")).then(accept)),
    };
    Ok(Some(subject.need(people, reason, (&from, since), what, next)))
}

/// Returns the needs for those who spoke earlier in a discussion, and for the artifact's authors,
/// to answer its last comment.
fn after_comment(subject: &Subject, open: &OpenDiscussion) -> [Need; 2] {
    let need = |mut people: Vec<Agent>, reason, verb, next| {
        people.retain(|person| !is_same_person(person, &open.last_by));
        let what = format!("{verb} #{}: {}", open.number, open.last_words);
        subject.need(
            people,
            reason,
            (&open.last_by, open.last_at),
            what.trim_end_matches([':', ' ']),
            next,
        )
    };
    let resolve =
        prose("if that settles it: ").then(subject.command("comment").with("resolve", open.number));
    let answer = subject.command("comment").on("<answer>").with("reply", open.number);
    let mut authors = subject.authors();
    authors.retain(|author| !open.waiting.iter().any(|speaker| is_same_person(speaker, author)));
    [
        need(
            open.waiting.clone(),
            InboxReason::Reply,
            if open.is_reply { "replied to" } else { "answered in" },
            resolve,
        ),
        need(
            authors,
            InboxReason::Comment,
            if open.is_reply { "replied to" } else { "wrote" },
            answer,
        ),
    ]
}

/// Returns a need for each reviewer whose verdict was overridden, whatever has become of the
/// artifact. A retirement that has been undone is left out.
pub fn overridden_verdicts(
    thread: &ThreadSummary,
    catalog: &Catalog,
    agent: Option<&Agent>,
) -> Vec<Need> {
    let id = &thread.id;
    let need = |notice: &Notice| {
        let record = catalog.get(id).map(|summary| &summary.record);
        let answer = step("comment").on(id).on("<answer>").with_any("agent", agent);
        let (what, next_action) = match notice.is_retirement {
            true if record.is_some_and(|record| record.status.is_in_force()) => return None,
            true => (
                "retired what you approved",
                prose("undo that with `").step("restore").on(id).prose("`, or: ").then(answer),
            ),
            false => ("dismissed your objection", answer),
        };
        let item = InboxItem {
            need: InboxReason::Overridden,
            id: id.clone(),
            title: record.map_or("(deleted)".into(), |record| one_line(&record.title)),
            what: format!("{what}: {}", notice.words),
            from: notice.by.clone(),
            since: notice.at,
            next_action,
            more: 0,
        };
        Some(Need { people: vec![notice.to.clone()], addressee: None, item })
    };
    thread.notices.iter().rev().filter_map(need).collect()
}
