//! Arranges an artifact's thread as the discussions on its page.

use serde::Serialize;

use super::page_data::PageLinkResolver;
use crate::model::Artifact;
use crate::model::thread::Comment;
use crate::plan::approval::{ApprovalWeight, Verdicts};
use crate::plan::{discussion, quote};

/// A comment with its replies, as a page shows them.
#[derive(Serialize)]
pub struct DiscussionView {
    first: CommentView,
    replies: Vec<CommentView>,
    /// The words that the discussion is about, without their Markdown.
    quotation: Option<String>,
    pub is_resolved: bool,
    /// Whether the text no longer has the quoted words.
    is_outdated: bool,
}

/// A comment with its HTML and, for an approval, whether it counts.
#[derive(Serialize)]
struct CommentView {
    #[serde(flatten)]
    comment: Comment,
    html: String,
    worth: Option<ApprovalWeight>,
}

impl DiscussionView {
    pub fn first(&self) -> &Comment {
        &self.first.comment
    }
}

/// Groups an artifact's comments into discussions, and renders each comment.
pub fn discussions(
    comments: Vec<Comment>,
    artifact: &Artifact,
    verdicts: &Verdicts,
    resolver: &PageLinkResolver,
) -> Vec<DiscussionView> {
    let all_verdicts =
        Vec::from_iter(comments.iter().filter(|comment| comment.is_verdict()).cloned());
    let haystack = quote::Haystack::new(artifact.body());
    let render = |comment: Comment| CommentView {
        html: resolver.note(&comment.text),
        worth: verdicts.weight_of(&comment, &all_verdicts),
        comment,
    };
    let to_view = |discussion::Discussion { first, replies, is_resolved }| DiscussionView {
        is_outdated: first.quote.is_some() && haystack.locate(&first).is_none(),
        quotation: first.quote.as_deref().map(quote::without_markup),
        first: render(first),
        replies: replies.into_iter().map(render).collect(),
        is_resolved,
    };
    discussion::group(comments).into_iter().map(to_view).collect()
}
