//! Explains the flags of ForgePlan 0.31 that this forgeplan lacks, and what to use instead.

use clap::error::{ContextKind, ErrorKind};

use crate::model::Error;

/// The retired flags, each with why it is gone and what to run instead.
const FLAGS: [(&str, &str, &str); 6] = [
    (
        "--scan",
        "init looks for no documents; import reads a folder of them",
        "forgeplan import .forgeplan --dry-run",
    ),
    ("--no-backup", "init overwrites nothing, so it makes no backup", "forgeplan init"),
    (
        "--adversarial",
        "there is one set of checks; `reason` has a model weigh rival views",
        "run it without --adversarial",
    ),
    ("--level", "route always goes by keywords, and asks no model", "run it without --level"),
    ("--fpf", "there is no FPF knowledge base", "run it without --fpf"),
    ("--source", "history says who acted, and not through what", "forgeplan log --agent NAME"),
];

/// Returns an error with advice, if clap's error is about one of the retired flags.
pub fn advice(error: &clap::Error) -> Option<Error> {
    let given = error.get(ContextKind::InvalidArg)?.to_string();
    let (flag, why, fix) = FLAGS.iter().find(|(flag, ..)| *flag == given)?;
    let message = format!("{flag} is a flag of ForgePlan 0.31; here {why}");
    (error.kind() == ErrorKind::UnknownArgument).then(|| Error::invalid(message).fix(*fix))
}
