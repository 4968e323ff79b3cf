//! The `comment` command, which adds an entry to an ID's thread. The entry may quote some words of
//! the text, answer or resolve a discussion, and give a verdict.

pub mod approver;
mod removal;

use self::approver::Approver;
use crate::model::meta::APPROVAL;
use crate::model::thread::{Comment, CommentKind, CommentText, Involvement};
use crate::model::{Agent, Artifact, Kind, Note, Status, layout};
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
    /// The number of the comment that it answers
    #[arg(long, value_name = "N", value_parser = entry_number)]
    pub reply: Option<usize>,
    /// The number of the comment whose discussion it closes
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
    /// Take your comment of this number out of every view
    #[arg(long, value_name = "N", value_parser = entry_number, requires = "message")]
    #[arg(conflicts_with_all = ["text", "on", "reply", "resolve", "approve", "request_changes"])]
    #[serde(skip)]
    pub remove: Option<usize>,
    /// Why it is removed
    #[arg(short, long, value_name = "TEXT", requires = "remove", allow_hyphen_values = true)]
    #[serde(skip)]
    pub message: Option<Note>,
    #[command(flatten)]
    #[serde(flatten)]
    pub acting: ActorArgs,
}

/// The write that `comment` submits: the request, with what was read from the caller's clone
/// beforehand.
#[derive(Serialize, Deserialize)]
pub struct CommentWrite {
    request: Request,
    /// The digests of the version that the caller last read, if the verdict is valid only for that
    /// version.
    read: Option<TextDigests>,
    /// Who gives the verdict, or `None` for a plain comment.
    approver: Option<Approver>,
}

/// The outcome of `comment`.
#[derive(Serialize)]
pub struct Commented {
    pub id: Id,
    pub comment: Comment,
    /// Whether the comment requested changes to work in review, which thereby left review.
    pub sent_back: bool,
}

/// Parses the number of a thread entry, with or without the `#` with which it is shown.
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

    /// Checks the arguments, and submits the comment. For a verdict, it first finds who gives it
    /// and which version they read.
    fn run(&self, cx: &Context) -> Result<Answer<Commented>> {
        let id = &self.id;
        if let Some((number, reason)) = self.remove.zip(self.message.as_ref()) {
            let reason = reason.as_reason()?;
            let comment = cx
                .write(&self.acting, Some(id), |edit| removal::remove(edit, id, number, reason))?
                .answer;
            return Ok(Answer::without_next_step(Commented {
                id: id.clone(),
                comment,
                sent_back: false,
            }));
        }
        self.checked_text()?;
        if self.approve {
            cx.require_person("give an approval")?;
        }
        // An approval is of the version that the caller last read. From a web page, so is a request
        // for changes.
        let is_about_version_read =
            self.approve || (self.request_changes && cx.invocation.caller.page.is_some());
        let read = if is_about_version_read { self.last_read(cx)? } else { None };
        let is_verdict = self.approve || self.request_changes;
        let approver = is_verdict.then(|| Approver::find(cx, id, self.approve)).transpose()?;
        let commenting = CommentWrite { request: self.clone(), read, approver };
        let written = cx.submit(&self.acting, Some(id), &commenting)?;
        let artifact = written.after.and_then(|after| after.find(id)).ok().flatten();
        let next = if artifact.is_some_and(|artifact| artifact.record().work().hold.is_some()) {
            prose("if that settles its hold: ").step("update").on(id).flag("unhold")
        } else if self.approve && written.answer.comment.commit.is_some() {
            step("land").flag("dry-run")
        } else if self.approve {
            step("review").on(id)
        } else {
            Hint::default()
        };
        Ok(Answer::new(written.answer, next))
    }
}

impl Request {
    /// Returns the request for a plain comment, with no quotation, reply or verdict.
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
            remove: None,
            message: None,
            acting,
        }
    }

    /// Whether the comment needs a text and has none. A verdict or a resolution needs no text.
    pub fn lacks_text(&self) -> bool {
        self.text.is_none()
            && !self.approve
            && !self.request_changes
            && self.resolve.or(self.remove).is_none()
    }

    /// Returns the kind of thread entry that the flags ask for.
    fn kind(&self) -> Result<CommentKind> {
        match (self.approve, self.request_changes) {
            (true, true) => Err(Error::invalid("choose `approve` or `request_changes`, not both")),
            (true, false) => Ok(CommentKind::Approved),
            (false, true) => Ok(CommentKind::ChangesRequested),
            (false, false) => Ok(CommentKind::Comment),
        }
    }

    /// Checks that the quotation, the reply and the resolution go together, and returns the
    /// comment's validated text. That is empty for a verdict or a resolution without one.
    fn checked_text(&self) -> Result<String> {
        const MAX_QUOTATION_BYTES: usize = 2 << 10;
        match (&self.on, self.reply.or(self.resolve)) {
            (Some(_), Some(_)) => {
                return Err(Error::invalid(
                    "a reply is about the same words as what it answers, so leave out `on`",
                ));
            }
            (Some(on), None) if on.len() > MAX_QUOTATION_BYTES => {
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
            text => Ok(text.as_deref().unwrap_or_default().parse::<CommentText>()?.to_string()),
        }
    }

    /// Returns the digests of the version of the artifact that the caller last read, if that is
    /// known. Warns if the working file has unrecorded edits, which a verdict does not cover.
    fn last_read(&self, cx: &Context) -> Result<Option<TextDigests>> {
        let id = &self.id;
        let file = WorkingFile::read(cx, &self.id)?;
        if file.edit.is_some() {
            cx.warn(format!(
                "the approval is of the ledger's text, without the unrecorded edits to {id}"
            ));
        }
        let seen = LastSeen::for_caller(cx, &cx.identity(self.acting.agent.as_ref())?);
        Ok(file.path.and_then(|path| seen.last_read(&path)))
    }

    /// Refuses a numbered ID that has no artifact, claim or thread, so that a mistyped number does
    /// not start a thread that nobody reads. An unknown ticket gets only a warning.
    fn check_id_exists(&self, edit: &mut LedgerEdit) -> Result<()> {
        let id = &self.id;
        let before = edit.ledger();
        let is_known = before.exists(id)?
            || before.has(&layout::claim_path(id))?
            || before.has(&layout::thread_path(id))?;
        match id {
            _ if is_known => {}
            Id::Numbered(..) => _ = before.require(id)?,
            Id::Other(_) => edit
                .warn(format!("there is no artifact {id}, so the comment is on an outside ticket")),
        }
        Ok(())
    }
}

impl PortableWrite for CommentWrite {
    const NAME: &str = "comment";
    type Answer = Commented;

    /// Appends the comment to the thread, and applies its verdict, if it has one, to the artifact.
    /// An approval by an objector who lacks a needed key only lifts their objection.
    fn decide(&self, edit: &mut LedgerEdit) -> Result<Change<Commented>> {
        let request = &self.request;
        let id = &self.request.id;
        request.check_id_exists(edit)?;
        let mut comment = self.build_comment(edit)?;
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
        if let Some(artifact) = &artifact {
            self.check_unchanged(artifact)?;
        }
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
                artifact.as_ref().and_then(|artifact| TextDigests::new(artifact).commit);
        }
        append(edit, id, &comment)?;
        let sent_back = match &artifact {
            Some(artifact) => apply_verdict(edit, artifact, &comment)?,
            None => false,
        };
        let verb = match request.kind()? {
            CommentKind::Approved => "approve",
            CommentKind::ChangesRequested => "ask for changes to",
            _ => "comment on",
        };
        let commented = Commented { id: id.clone(), comment, sent_back };
        Ok(Change::new(Action::Comment, format!("{verb} {id}"), commented))
    }
}

impl CommentWrite {
    /// Builds the thread entry, with its number, its quotation, and the entry that it answers or
    /// resolves. Refuses a reference to an entry or to words that are not there.
    fn build_comment(&self, edit: &LedgerEdit) -> Result<Comment> {
        let Request { id, on, reply, resolve, .. } = &self.request;
        let entry_count = edit.ledger().thread(id)?.entries().len();
        if let Some(number) =
            reply.or(*resolve).filter(|number| !(1..=entry_count).contains(number))
        {
            let message = format!("the thread of {id} has no comment #{number}");
            return Err(Error::new(ErrorCode::NotFound, message, step("get").on(id)).with("id", id));
        }
        let mut comment = Comment::new(
            edit.who().name,
            edit.now(),
            self.request.kind()?,
            &self.request.checked_text()?,
        );
        comment.number = Some(entry_count + 1);
        comment.reply_to = *reply;
        comment.resolves = *resolve;
        if let Some(quotation) = on {
            let artifact = edit.ledger().require(id)?.artifact;
            let quote =
                quote::find_quote(artifact.body(), quotation, self.request.follows.as_deref())
                    .map_err(|error| error.fix(step("get").on(id)))?;
            comment.quote = Some(quote.text);
            comment.quote_follows = Some(quote.follows);
            comment.quote_repeats = quote.repeats;
        }
        Ok(comment)
    }

    /// Returns the caller's name if they approve something to which they have objected, and have no
    /// key although the ledger uses keys.
    fn objector_without_key(&self, edit: &LedgerEdit) -> Result<Option<Agent>> {
        let has_key = self.approver.as_ref().is_some_and(|approver| approver.key_owner.is_some());
        if !self.request.approve || has_key {
            return Ok(None);
        }
        let me = edit.person_behind().unwrap_or(edit.who().name);
        let trust = edit.ledger().trust()?;
        let open_objections = objections(&edit.ledger().verdicts(&self.request.id)?);
        let has_objected =
            open_objections.iter().any(|objection| objection.reviewer().is(me.as_str()));
        let lacks_key = trust.has_keys() && !trust.has_key_of(&me);
        Ok(if has_objected && lacks_key { Some(me) } else { None })
    }

    /// Refuses the verdict if the artifact has changed since the caller read it, or since their
    /// involvement in it was worked out.
    fn check_unchanged(&self, artifact: &Artifact) -> Result<()> {
        let checked_for_involvement = self.approver.iter().flat_map(|approver| &approver.reading);
        let agent = &self.request.acting.agent;
        let fix = step("diff").on(artifact.id()).flag("since-review").with_any("agent", agent);
        let outcome =
            if self.request.approve { "it is not approved" } else { "nothing was written" };
        let checked = self
            .read
            .iter()
            .chain(checked_for_involvement)
            .try_for_each(|read| read.check_unchanged(artifact, outcome));
        checked.map_err(|error| error.fix(fix))
    }
}

/// Applies a verdict to the artifact's header: it answers the requests for review that were put to
/// its giver, and a request for changes sends submitted work back. Returns whether work was sent
/// back. `before` is the artifact as it was before this write.
fn apply_verdict(edit: &mut LedgerEdit, before: &Artifact, verdict: &Comment) -> Result<bool> {
    let id = before.id();
    let record = before.record();
    let is_approval = verdict.kind == CommentKind::Approved;
    let VerdictEffect { is_by_writer, objections_remain } = weigh_verdict(edit, before, verdict)?;
    // A writer must not answer for a reviewer by using the reviewer's name as their agent name.
    let answers_for = |reviewer: &Agent| {
        reviewer.means(verdict.reviewer().as_str())
            || (!is_by_writer && reviewer.means(verdict.author.as_str()))
    };
    // An approved document stays in review until it is accepted. Other work goes on by itself.
    let is_undecided = record.status == Status::Draft || text_digests::is_amended(before);
    let stays_in_review = is_approval && is_undecided && record.kind.is_some_and(Kind::is_decision);
    let mut artifact = edit.load(id)?.artifact;
    artifact.update_work(|header| {
        let mut is_any_answered = false;
        header.update_review_requests(|asks| {
            for ask in asks.iter_mut().filter(|ask| answers_for(&ask.of)) {
                ask.answered_at = Some(verdict.at);
            }
            is_any_answered = asks.iter().any(|ask| ask.answered_at.is_some());
            asks.retain(|ask| stays_in_review || ask.answered_at.is_none());
        });
        if is_any_answered && is_undecided && record.kind.is_some_and(Kind::is_gated) {
            header.was_asked_for = Some(true);
        }
        if stays_in_review && !objections_remain {
            // The document no longer counts as sent back, but its code is kept as an attempt.
            if let Some(code) = header.sent_back.take().filter(|work| work.commit.is_some()) {
                header.attempt = Some(code);
            }
        }
    })?;
    if is_approval
        && record.is(Kind::Task)
        && verdict.commit.is_none()
        && record.latest_code().is_some()
    {
        edit.warn(format!("{id} is not in review, so this approves none of its code; approve again once it is submitted"));
    }
    let sends_back = !is_approval && record.in_review().is_some();
    if sends_back {
        count_setback(edit, &mut artifact, &verdict.text)?;
    }
    if record.work().hold.is_none()
        && let Some(hold) = &artifact.record().work().hold
    {
        edit.warn(format!("{id} is now on hold, after {}", hold.reason));
    }
    edit.save_quietly(&mut artifact)?;
    Ok(sends_back)
}

/// How the reviews of an artifact stand once a new verdict is counted.
struct VerdictEffect {
    /// Whether the verdict is an approval by one of the writers, which does not count.
    is_by_writer: bool,
    /// Whether anybody's request for changes still stands.
    objections_remain: bool,
}

/// Counts a new verdict along with the artifact's earlier ones, and warns if it is an approval that
/// does not count because its giver is one of the writers.
fn weigh_verdict(
    edit: &mut LedgerEdit,
    artifact: &Artifact,
    verdict: &Comment,
) -> Result<VerdictEffect> {
    let giver = verdict.reviewer();
    let mut reviews = Reviews::load(edit.ledger(), artifact)?;
    let had_objected = reviews.on_artifact(artifact).changes_requested_by.contains(giver);
    // In a ledger with keys, a person is identified by their key, so the address is left out.
    let email = verdict.email.clone().filter(|_| !edit.ledger().has_keys().unwrap_or(false));
    reviews.entries.push(Comment { email, ..verdict.clone() });
    let verdicts = reviews.on_artifact(artifact);
    let is_by_writer = verdicts.self_approved_by.contains(giver);
    if is_by_writer {
        let remaining_effect = if had_objected {
            ", beyond lifting their objection"
        } else if verdict.commit.is_some() && verdicts.is_vouched_for {
            ", except that it clears the inspection's concern"
        } else {
            ""
        };
        edit.warn(format!(
            "{giver} {}, so this approval does not count{remaining_effect}",
            describe_involvement(artifact, verdict)
        ));
    }
    Ok(VerdictEffect { is_by_writer, objections_remain: !verdicts.changes_requested_by.is_empty() })
}

/// Returns a phrase, such as "wrote commits of TASK-001", that says why the giver of an approval
/// counts as one of the writers.
fn describe_involvement(artifact: &Artifact, approval: &Comment) -> String {
    let id = artifact.id();
    let Involvement { wrote_code, submitted_code, as_agent, .. } = approval.involvement;
    let is_by_run =
        code_under_review(artifact.record()).is_some_and(|code| code.by_run == Some(true));
    if submitted_code && !is_by_run {
        format!("submitted the code of {id}")
    } else if wrote_code {
        format!("wrote commits of {id}")
    } else if submitted_code && as_agent {
        format!("started the run that made {id}, and approves under an agent's name")
    } else if submitted_code {
        format!("started the run that made {id}, and land.self is not true")
    } else if artifact.record().is_written_by(approval.reviewer()) {
        format!("wrote {id}")
    } else {
        format!("wrote some of {id}, under this name or this address")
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
        (Some(CommentKind::Removal), _) => {
            out.wrote(format_args!("Removed #{} from {id}", cell(&comment.removes)));
            out.line("The ledger's history still has it, and so has the thread's file, in every clone and on the git host. If it had a secret, change that secret.");
        }
        (_, Some(number)) => out.wrote(format_args!("Resolved #{number} on {id}")),
        _ => out.wrote(format_args!("Commented on {id}, as #{}", cell(&comment.number))),
    }
});
