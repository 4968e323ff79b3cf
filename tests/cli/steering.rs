//! A stop stops: the command, and all that it has started.

use crate::prelude::*;

/// Writes its process ID to `$WORLD/pid`, and sleeps.
const SLEEPER: &str = "echo $$ > $WORLD/pid.new; mv $WORLD/pid.new $WORLD/pid; exec sleep 600";

fn has_ended(repo: &Repo) -> bool {
    !repo.sh("ps -o stat= -p $(cat $WORLD/pid) || true").starts_with(|state| state != 'Z')
}

#[test]
fn a_command_is_followed_out_of_its_process_group() {
    // Perl stands in for `setsid` and `timeout`, which macOS lacks. git needs it too.
    let new_session = "perl -MPOSIX -e 'setsid; exec @ARGV'";
    for wrapped in [
        format!("exec {new_session} SLEEPER"),
        format!("({new_session} SLEEPER &); sleep 600"),
        format!("env -i PATH=\"$PATH\" WORLD=$WORLD {new_session} SLEEPER"),
    ] {
        for is_killed in [false, true] {
            let world = World::new();
            let repo = world.repo("a");
            repo.ok("new task One");
            let agent = wrapped.replace("SLEEPER", &world.script("sleeper", SLEEPER));
            let agent = world.script("agent", &agent);
            let mut run = repo.start(&format!("run --jobs 1 --agent m -- {agent}"));
            until("the command has started", || world.path("pid").exists());
            // With its parent gone, only its environment could give it away.
            if is_killed && !wrapped.starts_with("env") {
                run.kill().unwrap();
            } else {
                repo.sh(&format!("kill {}", run.id()));
            }
            wait(run);
            until(&format!("it has ended: {wrapped}"), || has_ended(&repo));
        }
    }
}
