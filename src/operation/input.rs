//! Arguments that name a file or stdin. Over MCP the same parameters are always literal.

use std::io::Read;

use super::context::Invocation;
use crate::model::document::MAX_FILE_BYTES;
use crate::model::text::{decode, normalize};
use crate::model::{Error, Result};

/// A file's text, or stdin's for `-`.
pub fn read(invocation: &Invocation, name: &str) -> Result<String> {
    let fail = |error| Error::unusable_file(format_args!("read {name}"), error);
    let source: Box<dyn Read> = match name {
        "-" => Box::new(std::io::stdin()),
        _ => Box::new(
            std::fs::File::open(invocation.dir.clone().unwrap_or_default().join(name))
                .map_err(fail)?,
        ),
    };
    let mut bytes = Vec::new();
    if source.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(fail)?
        > MAX_FILE_BYTES
    {
        return Err(Error::invalid(format!("{name} is too large; a body's limit is 1 MiB")));
    }
    decode(&bytes).map(String::from).map_err(|error| error.within(name))
}

/// `TEXT`, `@FILE` or `-`.
pub fn body(invocation: &Invocation, body: &mut Option<String>) -> Result<()> {
    if let Some(name) =
        body.as_deref().and_then(|text| text.strip_prefix('@').or((text == "-").then_some(text)))
    {
        let text = read(invocation, name)?;
        // More likely a program that failed than a wish to clear the text.
        if normalize(&text).trim().is_empty() {
            let source = if name == "-" { "stdin" } else { name };
            return Err(Error::invalid(format!("{source} is empty, so nothing was written"))
                .fix("to clear a section on purpose, pass --body \"\""));
        }
        *body = Some(text);
    }
    Ok(())
}

pub fn answer(invocation: &Invocation, answer: &mut Option<serde_json::Value>) -> Result<()> {
    if let Some(name) = answer.as_ref().and_then(|name| name.as_str()) {
        *answer = Some(read(invocation, name.strip_prefix('@').unwrap_or(name))?.into());
    }
    Ok(())
}
