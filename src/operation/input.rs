//! Reads the command-line arguments that name a file or stdin. Over MCP the same parameters are
//! always literal text.

use std::io::Read;

use super::context::Invocation;
use crate::model::document::MAX_FILE_BYTES;
use crate::model::text::{decode, normalize};
use crate::model::{Error, Result};

/// Returns the text of the file `name`, or of stdin if `name` is `-`. Refuses more than 1 MiB.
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
    let length = source.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(fail)?;
    if length > MAX_FILE_BYTES {
        return Err(Error::invalid(format!("{name} is too large; a body's limit is 1 MiB")));
    }
    decode(&bytes).map(String::from).map_err(|error| error.within(name))
}

/// Replaces a `--body` of the form `@FILE` or `-` with the text read from that file or stdin. Any
/// other value is the text itself, and is left as it is.
pub fn expand_body(invocation: &Invocation, body: &mut Option<String>) -> Result<()> {
    let Some(argument) = body.as_deref() else { return Ok(()) };
    let name = match argument.strip_prefix('@') {
        Some(file) => file,
        None if argument == "-" => argument,
        None => return Ok(()),
    };
    let text = read(invocation, name)?;
    // Empty input more likely comes from a program that failed than from a wish to clear the text.
    if normalize(&text).trim().is_empty() {
        let source = if name == "-" { "stdin" } else { name };
        return Err(Error::invalid(format!("{source} is empty, so nothing was written"))
            .fix("to clear a section on purpose, pass --body \"\""));
    }
    *body = Some(text);
    Ok(())
}

/// Replaces the value of `--answer`, which is `FILE`, `@FILE` or `-`, with the text read from
/// there.
pub fn expand_answer(
    invocation: &Invocation,
    answer: &mut Option<serde_json::Value>,
) -> Result<()> {
    if let Some(name) = answer.as_ref().and_then(|name| name.as_str()) {
        *answer = Some(read(invocation, name.strip_prefix('@').unwrap_or(name))?.into());
    }
    Ok(())
}
