//! What we need to know about the machine and its user.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

pub const NULL_DEVICE: &str = "/dev/null";

pub fn hostname() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn login_name() -> Option<String> {
    std::env::var("USER").ok()
}

/// Where desktop programs keep a user's settings.
pub fn settings_dir() -> Option<PathBuf> {
    let home = std::env::home_dir()?;
    Some(match std::env::var_os("XDG_CONFIG_HOME") {
        _ if cfg!(target_os = "macos") => home.join("Library/Application Support"),
        Some(dir) if !dir.is_empty() => dir.into(),
        _ => home.join(".config"),
    })
}

/// A command line from the user's settings, such as an editor, with one more argument.
pub fn shell_command(line: &str, argument: &OsStr) -> Command {
    let mut command = Command::new("sh");
    command.arg("-c").arg(format!("{line} \"$@\"")).arg("sh").arg(argument);
    command
}
