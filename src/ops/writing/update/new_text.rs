//! The text that `update` is given: for the whole body or one section, in its place or after it.

use crate::git::text::Side;
use crate::model::{Artifact, Document};
use crate::operation::prelude::*;
use crate::plan::section_write::{self, Mode, paragraphs};
use crate::working_files::{closest_version, merge};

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
    /// The text is a change to a body that the caller has `seen`. So it merges with what others
    /// have written since, or conflicts with that.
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
            Some(_) => tidy(text)?,
            None => tidy(edit.take_front_matter(text, &mut document))?,
        };
        if text.trim().is_empty() && (self.section.is_none() || self.append) {
            return Err(Error::invalid("the new body is empty"));
        }
        let current = artifact.body();
        let body = match &self.section {
            Some(name) => self.write_section(edit, artifact, name, &text, seen, winner)?,
            None if self.append => paragraphs(current, &text, ""),
            None => {
                let seen = closest_version::closest(text.as_bytes(), seen.iter().collect());
                edit.saw(&artifact.path, &text);
                merge::bodies(
                    artifact.id(),
                    seen.map_or(current, |seen| seen),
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
        let mode = if self.append { Mode::Append } else { Mode::Replace };
        let written = section_write::write(current, name, text, mode)?;
        for remark in &written.remarks {
            edit.warn(format!("{id}: {remark}"));
        }
        let seen = closest_version::closest(current.as_bytes(), seen.iter().collect());
        let Some(seen) = seen.filter(|_| mode == Mode::Replace) else { return Ok(written.body) };
        let Ok(mine) = section_write::write(seen, name, text, mode) else {
            return Ok(written.body);
        };
        edit.saw(&artifact.path, &mine.body);
        if mine.replaced.as_deref().map(str::trim) == written.replaced.as_deref().map(str::trim) {
            return Ok(written.body);
        }
        merge::bodies(id, seen, &mine.body, current, winner)
    }
}

/// As a body is stored.
fn tidy(text: &str) -> Result<String> {
    let mut document = Document::default();
    document.set_body(text)?;
    Ok(document.body().to_owned())
}
