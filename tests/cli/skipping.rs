//! Skipping a test that this machine cannot run, in a way that shows.

/// Ends the test, and says that it was skipped, unless this machine has what the test needs.
macro_rules! skip_unless {
    ($has_it:expr, $need:expr) => {
        if !$has_it {
            return $crate::skipping::report_skip($need);
        }
    };
}

/// Writes straight to stderr, since the harness hides what a passing test prints.
pub fn report_skip(need: &str) {
    let thread = std::thread::current();
    let line = format!("SKIPPED {}: it needs {need}\n", thread.name().unwrap_or("a test"));
    std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes()).unwrap();
}

/// Whether a program is in the `PATH`.
pub fn has_program(name: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| folder.join(name).is_file())
}
