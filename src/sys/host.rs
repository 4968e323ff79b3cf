//! Facts about the machine, its user and its processes.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::errno::Errno;
use nix::sys::signal::kill;
use nix::unistd::Pid;

pub const NULL_DEVICE: &str = "/dev/null";

pub fn hostname() -> String {
    nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into_owned()
}

pub fn login_name() -> Option<String> {
    std::env::var("USER").ok()
}

/// Returns the folder in which desktop programs keep a user's settings.
pub fn settings_dir() -> Option<PathBuf> {
    if cfg!(target_os = "macos") {
        return Some(std::env::home_dir()?.join("Library/Application Support"));
    }
    xdg_config_dir()
}

/// Builds a command that has the shell run `line` with `argument` appended. The line comes from the
/// user's settings, such as their editor.
pub fn shell_command(line: &str, argument: &OsStr) -> Command {
    let mut command = Command::new("sh");
    command.arg("-c").arg(format!("{line} \"$@\"")).arg("sh").arg(argument);
    command
}

/// Builds a command that runs a command line from the user's settings. A single word is run without
/// a shell, so that it fails to start if there is no such program.
pub fn command_from_line(line: &str) -> Command {
    if line.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) {
        return Command::new(line);
    }
    let mut command = Command::new("sh");
    command.arg("-c").arg(line);
    command
}

/// Whether we seem to run in a Docker, Podman or Kubernetes container. Containers that start from
/// one image have the same files, down to their inodes.
pub fn is_container() -> bool {
    let has_marker =
        ["/.dockerenv", "/run/.containerenv"].iter().any(|file| Path::new(file).exists());
    has_marker || std::env::var_os("KUBERNETES_SERVICE_HOST").is_some()
}

/// Whether a process with this ID exists.
pub fn is_alive(process: u32) -> bool {
    let Ok(process @ 1..) = i32::try_from(process) else { return false };
    kill(Pid::from_raw(process), None) != Err(Errno::ESRCH)
}

/// Whether the process with this ID is suspended, as by Ctrl-Z.
pub fn is_stopped(process: u32) -> bool {
    if cfg!(target_os = "linux") {
        let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
        return stat.rsplit_once(") ").is_some_and(|(_, state)| state.starts_with('T'));
    }
    let state = Command::new("ps").args(["-o", "state=", "-p", &process.to_string()]).output();
    state.is_ok_and(|state| state.stdout.trim_ascii().starts_with(b"T"))
}

/// Returns the folder for a user's settings under the XDG convention, which some programs follow on
/// every system.
pub fn xdg_config_dir() -> Option<PathBuf> {
    folder_from_env("XDG_CONFIG_HOME").or_else(|| Some(std::env::home_dir()?.join(".config")))
}

/// Returns the path in an environment variable. A variable that is empty counts as not set.
pub fn folder_from_env(variable: &str) -> Option<PathBuf> {
    std::env::var_os(variable).filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

/// Builds a command that starts this program again, with the same arguments.
pub fn restart_command() -> std::io::Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(std::env::args_os().skip(1));
    Ok(command)
}

/// Whether `program` may exist, as a path or on the `PATH`. A relative path always counts, since it
/// may exist only in the folder where it is to run.
pub fn may_start(program: &OsStr) -> bool {
    let path = Path::new(program);
    if path.components().count() > 1 {
        return path.is_relative() || path.is_file();
    }
    let folders = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&folders).any(|folder| folder.join(path).is_file())
}

/// Removes the variables for credentials and certificates that are empty. Gemini CLI passes those
/// that are unset to its servers in that way, and an empty `SSL_CERT_FILE` trusts no host.
///
/// # Safety
///
/// No other thread may be running.
pub unsafe fn remove_empty_variables() {
    for name in ["SSL_CERT_FILE", "SSL_CERT_DIR", "SSH_AUTH_SOCK", "GH_TOKEN", "GITHUB_TOKEN"] {
        if std::env::var_os(name).is_some_and(|value| value.is_empty()) {
            // SAFETY: The caller has promised that no other thread reads the environment.
            unsafe { std::env::remove_var(name) };
        }
    }
}
