//! Reads a Markdown file from another tool, whose front matter may be absent or not quite YAML.

use serde_yaml::{Mapping, Value};

use super::fields::SourceFields;
use super::record::SourceFile;
use crate::model::document::{MAX_FILE_BYTES, entries, split_header};
use crate::model::layout::is_markdown;
use crate::model::text::{decode, normalize};
use crate::model::{Error, Result, yaml};

/// The size of the largest record, with the pictures that it embeds.
pub const MAX_RECORD_BYTES: usize = 32 << 20;

/// Returns a file's front matter and its body.
pub fn read(file: &SourceFile) -> Result<(SourceFields, String)> {
    let bytes = file.bytes.as_ref().map_err(Error::invalid)?;
    // Embedded pictures are taken out of the body later, so they do not count toward its limit.
    let embeds_pictures = memchr::memmem::find(bytes, b"data:image/").is_some();
    if bytes.len() > if embeds_pictures { MAX_RECORD_BYTES } else { MAX_FILE_BYTES } {
        return Err(Error::invalid("the file is too large; a body's limit is 1 MiB"));
    }
    let text = normalize(decode(bytes)?);
    if text.trim().is_empty() || text.contains('\0') {
        return Err(Error::invalid("the file is empty, or is not text"));
    }
    let Some((header, body)) = split_header(&text) else {
        let is_unclosed =
            text.trim_start().lines().next().is_some_and(|line| line.trim_end() == "---");
        if is_unclosed {
            return Err(Error::invalid("line 1: the front matter is never closed with `---`"));
        }
        return Ok((SourceFields::default(), text));
    };
    Ok((keys_in(&header)?, body.to_owned()))
}

/// Parses front matter as YAML, or else line by line in the looser way of the tool that wrote it.
pub fn keys_in(header: &str) -> Result<SourceFields> {
    Ok(SourceFields(match yaml::parse::<Option<Mapping>>(header) {
        Ok(keys) => keys.unwrap_or_default(),
        Err(fault) => read_loosely(header).ok_or(fault)?,
    }))
}

/// Parses front matter that is not valid YAML, one key at a time. These tools accept `assignee:
/// @ana` and `title: Fix: a thing`, although YAML does not.
fn read_loosely(header: &str) -> Option<Mapping> {
    let mut keys = Mapping::new();
    for entry in entries(header.trim_start_matches('\n')) {
        if let Ok(parsed) = yaml::parse::<Option<Mapping>>(entry) {
            keys.extend(parsed.unwrap_or_default());
            continue;
        }
        let (key, value) = entry.split_once(':')?;
        let value = value.trim();
        let plain = |item: &str| Value::from(item.trim().trim_matches(['"', '\'']));
        let value =
            if let Some(items) = value.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
                items.split(',').map(plain).collect()
            } else if value.starts_with("- ") {
                value
                    .lines()
                    .map(|line| line.trim().strip_prefix("- ").map(plain))
                    .collect::<Option<_>>()?
            } else if value.contains('\n')
                || (value.starts_with(['[', '{', '"', '\'']) && !value.contains(']'))
            {
                return None;
            } else {
                value.into()
            };
        keys.insert(key.trim().into(), value);
    }
    Some(keys)
}

/// Returns a file's name without its folder and without a Markdown extension.
pub fn stem(path: &str) -> &str {
    let name = path.rsplit('/').next().unwrap_or(path);
    if is_markdown(name) { name.rsplit_once('.').map_or(name, |(stem, _)| stem) } else { name }
}
