//! Keeps the person's hooks from running for our own git commands.

use super::config::Config;
use crate::sys::host::NULL_DEVICE;

/// Returns the `-c` settings that turn off every hook. Since git 2.54 a hook may also be defined in
/// the config, where `core.hooksPath` does not reach it.
pub(super) fn disabling(config: &Config) -> Vec<String> {
    let configured = config.subsections("hook", "event");
    let mut settings = vec![format!("core.hooksPath={NULL_DEVICE}")];
    settings.extend(configured.map(|(name, _)| format!("hook.{name}.enabled=false")));
    settings
}
