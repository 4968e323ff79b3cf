//! `comment`: adds to an ID's thread. It may be about some words, answer or close a discussion,
//! and give a verdict.

pub mod approver;

use self::approver::Approver;
use crate::ledger::Snapshot;
use crate::model::meta::APPROVAL;
use crate::model::thread::{Comment, CommentKind, CommentText, Involvement};
use crate::model::{Agent, Artifact, Kind, Status, layout};
use crate::operation::input;
use crate::operation::prelude::*;
use crate::plan::approval::{Reviews, code_under_review, objections};
use crate::plan::quote;
use crate::plan::text_digests::{self, TextDigests, body_digest, text_digest};
use crate::services::dismissal::dismiss;
use crate::services::failed_attempts::count_setback;
use crate::services::threads::append;
use crate::working_files::LastSeen;

#[derive(Args, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    /// An artifact, or an outside ticket
    pub id: Id,
    /// Up to 16 KiB; `-` reads it from stdin
    #[arg(allow_hyphen_values = true)]
    pub text: Option<String>,
    /// The words of the text that it is about
    #[arg(long, value_name = "QUOTATION", allow_hyphen_values = true)]
    pub on: Option<String>,
    /// On a page, the words before those that were selected.
    #[arg(skip)]
    #[schemars(skip)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub follows: Option<String>,
    /// The number of the entry that it answers
    #[arg(long, value_name = "N", value_parser = entry_number)]
    pub reply: Option<usize>,
    /// The number of the entry whose discussion it closes
    #[arg(long, value_name = "N", value_parser = entry_number)]
    pub resolve: Option<usize>,
    /// Approve what you last read, if it has not changed
    #[arg(long, conflicts_with = "request_changes")]
    #[serde(default)]
    pub approve: bool,
    /// Ask for changes; work in review goes back to ready
    #[arg(long)]
    #[serde(default)]
    pub request_changes: bool,
    #[command(flatten)]
    #[serde(flatten)]
    pub acting: ActorArgs,
}

/// A comment, with what its writer had read before the write.
#[derive(Serialize, Deserialize)]
pub struct Commenting {
    request: Request,
    read: Option<TextDigests>,
    /// None unless it is a verdict.
    approver: Option<Approver>,
}

#[derive(Serialize)]
pub struct Commented {
    pub id: Id,
    pub comment: Comment,
    pub sent_back: bool,
}

/// It is shown as `#3`.
fn entry_number(text: &str) -> Result<usize, std::num::ParseIntError> {
    text.trim().trim_start_matches('#').parse()
}

impl Operation for Request {
    const ABOUT: About = About::new("comment", "Add to the thread of an artifact or a ticket")
        .examples(&[
            "comment RFC-001 \"Who clears them?\" --on \"each session is a row\"",
            "comment RFC-001 \"A nightly job\" --reply 1",
            "comment TASK-001 \"It needs a test\" --request-changes",
            "comment ADR-001 --approve",
        ])
        .tool(Toolset::Core, Effect::Adds, "Add to an ID's thread.");
    type Outcome = Commented;

    fn read_input(&mut self, invocation: &Invocation) -> Result<()> {
        if self.text.as_deref() == Some("-") {
            self.text = Some(input::read(invocation, "-")?);
        }
        Ok(())
    }

    fn run(&self, cx: &Context) -> Result<Answer<Commented>> {
        let id = &self.id;
        self.checked_text()?;
        if self.approve {
            cx.require_person("give an approval")?;
        }
        // On a page, a request for changes is about what the page shows, too.
        let is_of_a_text =
            self.approve || (self.request_changes && cx.invocation.caller.page.is_some());
        let read = if is_of_a_text { self.last_read(cx)? } else { None };
        let is_verdict = self.approve || self.request_changes;
        let approver = is_verdict.then(|| Approver::find(cx, id, self.approve)).transpose()?;
        let commenting = Commenting { request: self.clone(), read, approver };
        let written = cx.submit(&self.acting, Some(id), &commenting)?;
        let is_held = |after: Snapshot| Some(after.find(id).ok()??.record().work().hold.is_some());
        let next = match written.after.ok().and_then(is_held) {
            Some(true) => prose("if that settles its hold: ").step("update").on(id).flag("unhold"),
            _ if self.approve && written.answer.comment.commit.is_some() => {
                step("land").flag("dry-run")
            }
            _ if self.approve => step("review").on(id),
            _ => Hint::default(),
        };
        Ok(Answer::new(written.answer, next))
    }
}

impl Request {
    pub fn plain(id: Id, text: Option<String>, acting: ActorArgs) -> Self {
        Self {
            id,
            text,
            on: None,
            follows: None,
            reply: None,
            resolve: None,
            approve: false,
            request_changes: false,
            acting,
        }
    }

    /// A verdict or a resolution says something by itself.
    pub fn lacks_text(&self) -> bool {
        self.text.is_none() && !self.approve && !self.request_changes && self.resolve.is_none()
    }

    fn kind(&self) -> Result<CommentKind> {
        match (self.approve, self.request_changes) {
            (true, true) => Err(Error::invalid("choose `approve` or `request_changes`, not both")),
            (true, false) => Ok(CommentKind::Approved),
            (false, true) => Ok(CommentKind::ChangesRequested),
            (false, false) => Ok(CommentKind::Comment),
        }
    }

    fn checked_text(&self) -> Result<String> {
        const MOST_QUOTED: usize = 2 << 10;
        match (&self.on, self.reply.or(self.resolve)) {
            (Some(_), Some(_)) => {
                return Err(Error::invalid(
                    "a reply is about the same words as what it answers, so leave out `on`",
                ));
            }
            (Some(on), None) if on.len() > MOST_QUOTED => {
                return Err(Error::invalid("a quotation is at most 2 KiB"));
            }
            _ => {}
        }
        if self.reply.zip(self.resolve).is_some_and(|(reply, resolve)| reply != resolve) {
            return Err(Error::invalid(
                "one entry cannot answer one discussion and resolve another",
            ));
        }
        match &self.text {
            None if !self.lacks_text() => Ok(String::new()),
            given => Ok(given.as_deref().unwrap_or_default().parse::<CommentText>()?.to_string()),
        }
    }

    fn last_read(&self, cx: &Context) -> Result<Option<TextDigests>> {
        let id = &self.id;
        let file = WorkingFile::read(cx, &self.id)?;
        if file.edit.is_some() {
            cx.warn(format!(
                "the approval is of the ledger's text, without the unrecorded edits to {id}"
            ));
        }
        let seen = LastSeen::by(cx, &cx.identity(self.acting.agent.as_ref())?);
        Ok(file.path.and_then(|path| seen.last_read(&path)))
    }

    /// A slip in an artifact's number must not start a thread that nobody reads.
    fn check_that_it_exists(&self, edit: &mut LedgerEdit) -> Result<()> {
        let id = &self.id;
        let before = edit.ledger();
        let is_known = before.exists(id)?
            || before.has(&layout::claim_path(id))?
            || before.has(&layout::thread_path(id))?;
        match id {
            _ if is_known => {}
            Id::Numbered(..) => _ = before.require(id)?,
            Id::Other(_) => {
                edit.warn(format!("there is no artifact {id}, so the thread is on the name alone"))
            }
        }
        Ok(())
    }
}

impl PortableWrite for Commenting {
    const NAME: &str = "comment";
    type Answer = Commented;

    fn decide(&self, edit: &mut LedgerEdit) -> Result<Change<Commented>> {
        let request = &self.request;
        let id = &self.request.id;
        request.check_that_it_exists(edit)?;
        let mut comment = self.entry(edit)?;
        if let Some(objector) = self.objector_without_key(edit)? {
            edit.warn(format!(
                "{objector} has no key, so this lifts their objection, and is no approval"
            ));
            let lifted = dismiss(edit, id, &objector, &comment.text)?;
            return Ok(lifted.map(|comment| Commented {
                id: id.clone(),
                comment,
                sent_back: false,
            }));
        }
        let artifact = if comment.is_verdict() { edit.ledger().find(id)? } else { None };
        artifact.iter().try_for_each(|artifact| self.check_unchanged(artifact))?;
        if request.approve {
            let artifact = edit.ledger().require(id)?.artifact;
            comment.body = Some(body_digest(artifact.body()));
        }
        if let Some(approver) = &self.approver {
            edit.tx.meta.require(APPROVAL);
            comment.person = approver.key_owner.clone().or(edit.person_behind());
            comment.email = Some(approver.email.clone());
            let as_agent = request.approve && edit.person_behind().is_some();
            comment.involvement = Involvement { as_agent, ..approver.involvement };
            comment.digest = artifact.as_ref().map(text_digest);
            comment.commit =
                artifact.as_ref().and_then(|artifact| TextDigests::of(artifact).commit);
        }
        append(edit, id, &comment)?;
        let sent_back =
            artifact.map(|artifact| follow_verdict(edit, &artifact, &comment)).transpose()?;
        let verb = match request.kind()? {
            CommentKind::Approved => "approve",
            CommentKind::ChangesRequested => "ask for changes to",
            _ => "comment on",
        };
        let commented =
            Commented { id: id.clone(), comment, sent_back: sent_back.unwrap_or(false) };
        Ok(Change::new(Action::Comment, format!("{verb} {id}"), commented))
    }
}

impl Commenting {
    fn entry(&self, edit: &LedgerEdit) -> Result<Comment> {
        let Request { id, on, reply, resolve, .. } = &self.request;
        let entries = edit.ledger().thread(id)?.entries().len();
        if let Some(number) = reply.or(*resolve).filter(|number| !(1..=entries).contains(number)) {
            let message = format!("the thread of {id} has no entry #{number}");
            return Err(Error::new(ErrorCode::NotFound, message, step("get").on(id)).with("id", id));
        }
        let mut comment = Comment::new(
            edit.who().name,
            edit.now(),
            self.request.kind()?,
            &self.request.checked_text()?,
        );
        comment.number = Some(entries + 1);
        comment.reply_to = *reply;
        comment.resolves = *resolve;
        if let Some(quotation) = on {
            let artifact = edit.ledger().require(id)?.artifact;
            let quote = quote::take(artifact.body(), quotation, self.request.follows.as_deref())
                .map_err(|error| error.fix(step("get").on(id)))?;
            (comment.quote, comment.quote_follows) = (Some(quote.text), Some(quote.follows));
            comment.quote_repeats = quote.repeats;
        }
        Ok(comment)
    }

    /// Returns the caller, if they approve what they have objected to, and have no key where one is needed.
    fn objector_without_key(&self, edit: &LedgerEdit) -> Result<Option<Agent>> {
        if !self.request.approve || self.approver.as_ref().is_some_and(|it| it.key_owner.is_some())
        {
            return Ok(None);
        }
        let me = edit.person_behind().unwrap_or(edit.who().name);
        let trust = edit.ledger().trust()?;
        let standing = objections(&edit.ledger().verdicts(&self.request.id)?);
        let objects = standing.iter().any(|comment| comment.giver().is(me.as_str()));
        Ok((objects && trust.has_keys() && !trust.has_key_of(&me)).then_some(me))
    }

    fn check_unchanged(&self, artifact: &Artifact) -> Result<()> {
        let involved_in = self.approver.iter().flat_map(|approver| &approver.reading);
        let agent = &self.request.acting.agent;
        let see = step("diff").on(artifact.id()).flag("since-review").with_any("agent", agent);
        let outcome =
            if self.request.approve { "it is not approved" } else { "nothing was written" };
        let checked =
            self.read.iter().chain(involved_in).try_for_each(|read| read.check(artifact, outcome));
        checked.map_err(|error| error.fix(see))
    }
}

/// What a verdict does to the requests for review, and to submitted work. Returns whether that
/// was sent back.
fn follow_verdict(edit: &mut LedgerEdit, before: &Artifact, verdict: &Comment) -> Result<bool> {
    let id = before.id();
    let record = before.record();
    let giver = verdict.giver();
    let is_approval = verdict.kind == CommentKind::Approved;
    let mut reviews = Reviews::load(edit.ledger(), before)?;
    let had_objected = reviews.on(before).changes_requested_by.contains(giver);
    // The address is left out where a person is their key.
    let email = verdict.email.clone().filter(|_| !edit.ledger().has_keys().unwrap_or(false));
    reviews.given.push(Comment { email, ..verdict.clone() });
    let now = reviews.on(before);
    let is_own = now.own.contains(giver);
    if is_own {
        let still_does = match () {
            _ if had_objected => ", beyond lifting their objection",
            _ if verdict.commit.is_some() && now.is_vouched_for => {
                ", beyond answering the inspection"
            }
            _ => "",
        };
        edit.warn(format!(
            "{giver} {}, so this approval does not count{still_does}",
            part_played(before, verdict)
        ));
    }
    let is_settled = is_approval && now.changes_requested_by.is_empty();
    // No writer answers for a reviewer by borrowing their name.
    let is_answered = |asked: &Agent| {
        asked.means(giver.as_str()) || (!is_own && asked.means(verdict.author.as_str()))
    };
    // A document stays in review until it is accepted. Other work goes on by itself.
    let is_undecided = record.status == Status::Draft || text_digests::is_amended(before);
    let stays = is_approval && is_undecided && record.kind.is_some_and(Kind::is_decision);
    let mut artifact = edit.load(id)?.artifact;
    let sends_back = !is_approval && record.in_review().is_some();
    artifact.mark_work(|header| {
        let mut was_asked = false;
        header.change_asks(|asks| {
            for ask in asks.iter_mut().filter(|ask| is_answered(&ask.of)) {
                ask.answered_at = Some(verdict.at);
            }
            was_asked = asks.iter().any(|ask| ask.answered_at.is_some());
            asks.retain(|ask| stays || ask.answered_at.is_none());
        });
        if was_asked && is_undecided && record.kind.is_some_and(Kind::is_gated) {
            header.was_asked_for = Some(true);
        }
        if is_settled && stays {
            header.attempt = header
                .sent_back
                .take()
                .filter(|work| work.commit.is_some())
                .or(header.attempt.take());
        }
    })?;
    if sends_back {
        count_setback(edit, &mut artifact, &verdict.text)?;
    }
    if let Some(hold) =
        artifact.record().work().hold.as_ref().filter(|_| record.work().hold.is_none())
    {
        edit.warn(format!("{id} is now held, after {}", hold.reason));
    }
    edit.save_quietly(&mut artifact)?;
    Ok(sends_back)
}

/// Says what makes the giver of an approval one of the writers.
fn part_played(artifact: &Artifact, approval: &Comment) -> String {
    let id = artifact.id();
    let Involvement { wrote_code, submitted_code, as_agent, .. } = approval.involvement;
    let is_by_run =
        code_under_review(artifact.record()).is_some_and(|code| code.by_run == Some(true));
    match () {
        _ if submitted_code && !is_by_run => format!("submitted the code of {id}"),
        _ if wrote_code => format!("wrote commits of {id}"),
        _ if submitted_code && as_agent => {
            format!("started the run that made {id}, and approves under an agent's name")
        }
        _ if submitted_code => format!("started the run that made {id}, and land.self is not true"),
        _ if artifact.record().is_written_by(approval.giver()) => format!("wrote {id}"),
        _ => format!("wrote some of {id}, under this name or this address"),
    }
}

renders!(Commented, |commented, out| {
    let Commented { id, comment, sent_back } = commented;
    match (comment.kind.known(), comment.resolves) {
        _ if *sent_back => out.wrote(format_args!("Sent {id} back for changes")),
        (Some(CommentKind::Approved), _) => out.wrote(format_args!("Approved {id}")),
        (Some(CommentKind::ChangesRequested), _) => {
            out.wrote(format_args!("Asked for changes to {id}"))
        }
        (Some(CommentKind::Dismissed), _) => {
            out.wrote(format_args!("Lifted your objection to {id}"))
        }
        (_, Some(number)) => out.wrote(format_args!("Resolved #{number} on {id}")),
        _ => out.wrote(format_args!("Commented on {id}, as #{}", cell(&comment.number))),
    }
});
