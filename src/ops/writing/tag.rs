//! `tag` and `untag`.

use std::collections::HashSet;

use serde_yaml::Value;

use crate::model::Tag;
use crate::model::record::scalar;
use crate::model::text::{label, list};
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
        self.change(cx, Action::Tag, |typed, tags| {
            let mut present: HashSet<String> = typed.iter().filter_map(reading_of).collect();
            let new = tags.iter().filter(|tag| present.insert(tag.to_string()));
            typed.extend(new.map(|tag| tag.as_str().into()));
        })
    }
}

impl Operation for Untag {
    const ABOUT: About = About::new("untag", "Remove tags")
        .examples(&["untag PRD-001 security"])
        .tool(Toolset::All, Effect::Alters, "Remove tags.");
    type Outcome = Tagged;

    fn run(&self, cx: &Context) -> Result<Answer<Tagged>> {
        self.request.change(cx, Action::Untag, |typed, tags| {
            let unwanted: HashSet<String> = tags.iter().map(Tag::to_string).collect();
            typed.retain(|kept| reading_of(kept).is_none_or(|tag| !unwanted.contains(&tag)));
        })
    }
}

impl Request {
    fn change(
        &self,
        cx: &Context,
        action: Action,
        apply: fn(&mut Vec<Value>, &[Tag]),
    ) -> Result<Answer<Tagged>> {
        let id = &self.id;
        let written = cx.write(&self.acting, Some(id), |edit| {
            let mut artifact = edit.load(id)?.artifact;
            let mut tags = artifact.typed_tags();
            apply(&mut tags, &self.tags);
            if tags != artifact.typed_tags() {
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

fn reading_of(typed: &Value) -> Option<String> {
    scalar(typed).ok().map(|text| label(&text))
}

renders!(Tagged, |tagged, out| match tagged.tags.is_empty() {
    true => out.wrote(format_args!("{} has no tags", tagged.id)),
    false => out.wrote(format_args!("{} is tagged {}", tagged.id, list(&tagged.tags))),
});
