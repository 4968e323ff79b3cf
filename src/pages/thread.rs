//! An artifact's thread, as the discussions on its page.

use serde::Serialize;

use super::edition::Around;
use crate::model::Artifact;
use crate::model::thread::Comment;
use crate::plan::approval::{ApprovalWeight, Verdicts};
use crate::plan::{discussion, quote};

#[derive(Serialize)]
pub struct Discussed {
    first: Said,
    replies: Vec<Said>,
    /// The words that it is about, without their Markdown.
    quotation: Option<String>,
    pub is_resolved: bool,
    /// The text no longer has the words that it is about.
    is_outdated: bool,
}

#[derive(Serialize)]
struct Said {
    #[serde(flatten)]
    comment: Comment,
    html: String,
    worth: Option<ApprovalWeight>,
}

impl Discussed {
    pub fn first(&self) -> &Comment {
        &self.first.comment
    }
}

pub fn discussions(
    comments: Vec<Comment>,
    artifact: &Artifact,
    verdicts: &Verdicts,
    around: &Around,
) -> Vec<Discussed> {
    let given = Vec::from_iter(comments.iter().filter(|said| said.is_verdict()).cloned());
    let haystack = quote::Haystack::of(artifact.body());
    let said = |comment: Comment| Said {
        html: around.note(&comment.text),
        worth: verdicts.worth(&comment, &given),
        comment,
    };
    let discussed = |discussion::Discussion { first, replies, is_resolved }| Discussed {
        is_outdated: first.quote.is_some() && haystack.place_of(&first).is_none(),
        quotation: first.quote.as_deref().map(quote::plain),
        first: said(first),
        replies: replies.into_iter().map(said).collect(),
        is_resolved,
    };
    discussion::all(comments).into_iter().map(discussed).collect()
}
