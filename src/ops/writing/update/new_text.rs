//! Applies the new text that `update` is given, which replaces or is appended to the whole body or
//! one section.

use crate::git::text::Side;
use crate::model::{Artifact, Document};
use crate::operation::prelude::*;
use crate::plan::section_write::{self, SectionMode, paragraphs};
use crate::working_files::{closest_version, merge};

// The flags that give a new text, and say where it goes.
#[derive(Args, Clone, Default, Deserialize, JsonSchema)]
pub struct NewText {
    /// Markdown: the whole body, or one section's
    #[arg(long, value_name = "TEXT|@FILE|-", allow_hyphen_values = true)]
    pub body: Option<String>,
    /// The heading under which the body goes
    #[arg(long, value_name = "NAME", requires = "body")]
    section: Option<String>,
    /// Add to the text, and replace nothing
    #[arg(long, requires = "body")]
    #[serde(default)]
    append: bool,
}

impl NewText {
    /// Writes the new text, if there is one, into the artifact's body.
    ///
    /// A replacement counts as a change to one of the bodies that the caller has `seen`, so it is
    /// merged with what others have written since. `winner` is the side that wins a conflict;
    /// without it, a conflict is an error.
    pub fn apply(
        &self,
        edit: &mut LedgerEdit,
        artifact: &mut Artifact,
        seen: &[String],
        winner: Option<Side>,
    ) -> Result<()> {
        let Some(text) = &self.body else {
            if self.section.is_some() || self.append {
                return Err(Error::invalid("`section` and `append` need a `body`"));
            }
            return Ok(());
        };
        let mut document = artifact.document().clone();
        let text = match self.section {
            Some(_) => normalize_body(text)?,
            None => normalize_body(edit.take_front_matter(text, &mut document))?,
        };
        if text.trim().is_empty() && (self.section.is_none() || self.append) {
            return Err(Error::invalid("the new body is empty"));
        }
        let current = artifact.body();
        let body = match &self.section {
            Some(name) => self.write_section(edit, artifact, name, &text, seen, winner)?,
            None if self.append => paragraphs(current, &text, ""),
            None => {
                let base = closest_version::closest(text.as_bytes(), seen.iter().collect());
                edit.mark_seen(&artifact.path, &text);
                merge::merge_bodies(
                    artifact.id(),
                    base.map_or(current, |base| base),
                    &text,
                    current,
                    winner,
                )?
            }
        };
        document.set_body(&body)?;
        *artifact = Artifact::new(artifact.path.clone(), document)?;
        Ok(())
    }

    /// Returns the artifact's body with `text` written under the heading `name`. If that replaces a
    /// section which has changed since the caller saw it, the two changes are merged.
    fn write_section(
        &self,
        edit: &mut LedgerEdit,
        artifact: &Artifact,
        name: &str,
        text: &str,
        seen: &[String],
        winner: Option<Side>,
    ) -> Result<String> {
        let id = artifact.id();
        let current = artifact.body();
        let mode = if self.append { SectionMode::Append } else { SectionMode::Replace };
        let written = section_write::write(current, name, text, mode)?;
        for remark in &written.remarks {
            edit.warn(format!("{id}: {remark}"));
        }
        if mode != SectionMode::Replace {
            return Ok(written.body);
        }
        let base = closest_version::closest(current.as_bytes(), seen.iter().collect());
        let Some(base) = base else { return Ok(written.body) };
        let Ok(mine) = section_write::write(base, name, text, mode) else {
            return Ok(written.body);
        };
        edit.mark_seen(&artifact.path, &mine.body);
        if mine.replaced.as_deref().map(str::trim) == written.replaced.as_deref().map(str::trim) {
            return Ok(written.body);
        }
        merge::merge_bodies(id, base, &mine.body, current, winner)
    }
}

/// Returns `text` in the form in which a body is stored, or an error if it cannot be stored.
fn normalize_body(text: &str) -> Result<String> {
    let mut document = Document::default();
    document.set_body(text)?;
    Ok(document.body().to_owned())
}
