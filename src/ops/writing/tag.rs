//! The `tag` and `untag` commands, which add tags to an artifact and remove them.

use std::collections::HashSet;

use serde_yaml::Value;

use crate::model::Tag;
use crate::model::record::scalar;
use crate::model::text::{list, normalize_label};
use crate::operation::prelude::*;

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// The artifact
    id: Id,
    /// Words, or key=value pairs
    #[arg(required = true, value_delimiter = ',')]
    tags: Vec<Tag>,
    #[command(flatten)]
    #[serde(flatten)]
    acting: ActorArgs,
}

#[derive(Args, Deserialize, JsonSchema)]
pub struct Untag {
    #[command(flatten)]
    #[serde(flatten)]
    request: Request,
}

/// The outcome of `tag` or `untag`: all the tags that the artifact now has.
#[derive(Serialize)]
pub struct Tagged {
    id: Id,
    tags: Vec<Tag>,
}

impl Operation for Request {
    const ABOUT: About = About::new("tag", "Add tags")
        .examples(&["tag PRD-001 security team=web"])
        .tool(Toolset::All, Effect::Ensures, "Add tags.");
    type Outcome = Tagged;

    fn run(&self, cx: &Context) -> Result<Answer<Tagged>> {
        self.change_tags(cx, Action::Tag, |stored, tags| {
            let mut present: HashSet<String> = stored.iter().filter_map(tag_text).collect();
            let new = tags.iter().filter(|tag| present.insert(tag.to_string()));
            stored.extend(new.map(|tag| tag.as_str().into()));
        })
    }
}

impl Operation for Untag {
    const ABOUT: About = About::new("untag", "Remove tags")
        .examples(&["untag PRD-001 security"])
        .tool(Toolset::All, Effect::Alters, "Remove tags.");
    type Outcome = Tagged;

    fn run(&self, cx: &Context) -> Result<Answer<Tagged>> {
        self.request.change_tags(cx, Action::Untag, |stored, tags| {
            let unwanted: HashSet<String> = tags.iter().map(Tag::to_string).collect();
            stored.retain(|kept| tag_text(kept).is_none_or(|tag| !unwanted.contains(&tag)));
        })
    }
}

impl Request {
    /// Changes the artifact's tags with `apply`, and saves it if they differ. `apply` gets the YAML
    /// values as they are in the header, so that the others keep their spelling, and the requested
    /// tags.
    fn change_tags(
        &self,
        cx: &Context,
        action: Action,
        apply: fn(&mut Vec<Value>, &[Tag]),
    ) -> Result<Answer<Tagged>> {
        let id = &self.id;
        let written = cx.write(&self.acting, Some(id), |edit| {
            let mut artifact = edit.load(id)?.artifact;
            let mut tags = artifact.raw_tags();
            apply(&mut tags, &self.tags);
            if tags != artifact.raw_tags() {
                artifact.set("tags", &tags)?;
                edit.save(&mut artifact)?;
            }
            let tags = artifact.record().tags.clone();
            Ok(Change::new(action, format!("{action} {id}: {}", list(&self.tags)), tags))
        })?;
        let next = written
            .answer
            .last()
            .map_or(step("get").on(id), |tag| step("list").with("tag", tag.as_str()));
        Ok(Answer::new(Tagged { id: id.clone(), tags: written.answer }, next))
    }
}

/// Returns the tag that a YAML value of the header stands for, or `None` if the value is not a
/// scalar.
fn tag_text(stored: &Value) -> Option<String> {
    scalar(stored).ok().map(|text| normalize_label(&text))
}

renders!(Tagged, |tagged, out| match tagged.tags.is_empty() {
    true => out.wrote(format_args!("{} has no tags", tagged.id)),
    false => out.wrote(format_args!("{} is tagged {}", tagged.id, list(&tagged.tags))),
});
