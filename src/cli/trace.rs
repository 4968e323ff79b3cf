//! Sets up debug logging: `FORGEPLAN_LOG=debug` writes each git call, lock wait and retry to
//! stderr.

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;
use tracing_subscriber::{Layer, fmt};

use crate::model::text::quoted;
use crate::model::{Error, Result};

/// Starts logging to stderr at the level that `FORGEPLAN_LOG` names, if it names one.
pub fn start() -> Result<()> {
    let setting = std::env::var("FORGEPLAN_LOG").unwrap_or_default();
    if ["", "off"].contains(&setting.trim()) {
        return Ok(());
    }
    let level: Level = setting.trim().parse().map_err(|_| {
        Error::invalid(format!("FORGEPLAN_LOG is {}, which is not a log level", quoted(&setting)))
            .fix("export FORGEPLAN_LOG=debug")
    })?;
    // Only forgeplan's own lines are logged: those of libraries can have whole requests, keys
    // included.
    let ours = Targets::new().with_target("forgeplan", level);
    let lines = fmt::layer().with_writer(std::io::stderr).with_timer(fmt::time::uptime());
    tracing_subscriber::registry().with(lines.with_filter(ours)).init();
    Ok(())
}

/// Logs the chain of causes behind an error, at debug level.
pub fn log_causes(error: &Error) {
    let mut cause = std::error::Error::source(error);
    while let Some(inner) = cause {
        tracing::debug!("caused by: {}", crate::git::url::redact(&inner.to_string()));
        cause = inner.source();
    }
}
