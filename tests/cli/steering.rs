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

/// Starts a fleet on TASK-001, and returns once its command has committed a file and is asleep.
/// A later attempt ends at once.
fn start_fleet(world: &World, repo: &Repo) -> std::process::Child {
    let agent =
        format!("test -e one && exit; touch one; git add one; git commit -qm one; {SLEEPER}");
    let agent = world.script("agent", &agent);
    let run = repo.start(&format!("run --jobs 1 --agent m -- {agent}"));
    until("the command has started", || world.path("pid").exists());
    run
}

#[test]
fn a_persons_stop_ends_the_command_and_keeps_its_commits() {
    for (command_line, cause) in [
        ("update task-1 --hold Wait", "held TASK-001: Wait"),
        ("reject task-1 --reason No", "since TASK-001 is rejected"),
        ("update epic-1 --hold Legal", "since EPIC-001 is held: Legal"),
        ("reject epic-1 --reason No", "since EPIC-001 is rejected"),
    ] {
        let world = World::new();
        let (remote, [a, b]) = world.team();
        a.all("new epic Shop\nnew task One --in epic-1");
        let run = start_fleet(&world, &a);
        b.ok(command_line);
        world.advance(1);
        says(wait(run).stderr, cause);
        assert!(has_ended(&a), "{command_line}");
        assert_eq!(remote.git("ls-tree --name-only work/TASK-001 one"), "one");
        assert!(b.ok("get task-1")["failures"].as_u64().is_none_or(|failures| failures == 0));
    }
}

#[test]
fn an_edit_of_the_text_starts_a_new_attempt_at_no_charge() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    a.all("new task One\nconfig work.attempts 1");
    let run = start_fleet(&world, &a);
    b.ok("update task-1 --body Euros");
    world.advance(1);
    says(wait(run).stderr, "changed its text");
    assert_eq!(column(&b.ok("land --check true")["landed"], "id"), ["TASK-001"]);
}

#[test]
fn stopped_work_is_not_handed_out() {
    for (command_line, reason) in [
        ("comment task-1 No --request-changes --agent ben", "asked for changes,"),
        ("comment epic-1 No --request-changes --agent ben", "asked for changes to EPIC-001"),
        ("review epic-1 --ask Cy", "Cy is asked for a review of EPIC-001"),
        ("reject epic-1 --reason No", "EPIC-001 is rejected"),
    ] {
        let world = World::new();
        let repo = world.repo("a");
        repo.all(&format!("new epic Shop\nnew task One --in epic-1\n{command_line}"));
        says(&repo.refused("next --agent w", "nothing_ready")["message"], reason);
        says(repo.run("board --plain").stdout, reason);
        says(repo.ok("dispatch --agents 1")["reasoning"].to_string(), reason);
    }
}

#[test]
fn rejecting_a_task_holds_what_waits_for_it() {
    let world = World::new();
    let repo = world.repo("a");
    repo.all("new task One\nnew task Two --after task-1");
    assert_eq!(repo.ok("reject task-1 --reason Forbidden")["held"], json!(["TASK-002"]));
    says(&repo.refused("next", "nothing_ready")["message"], "which was rejected: Forbidden");
    repo.ok("update task-2 --unhold");
    says(repo.run("next").stdout, "and never done");
}

#[test]
fn a_run_skips_a_blank_document_and_its_command_gets_no_second_task() {
    let world = World::new();
    let repo = world.repo("a");
    repo.all("new prd Maybe\nnew task One\nnew task Two");
    repo.ok("run --next --agent w -- sh -c 'forgeplan next > $WORLD/taken'");
    says(world.read("taken"), "TASK-001");
    assert_eq!(["prd-1", "task-1", "task-2"].map(|id| repo.state(id)), ["ready", "done", "ready"]);
}

#[test]
fn a_fleet_fails_if_work_that_it_submitted_ends_up_held() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.all("new task One\nconfig work.attempts 1");
    let check = "case $PWD in */_land) test ! -e one;; esac";
    let ran = a.run(&format!("run --jobs 1 --commit --check '{check}' --land -- touch one"));
    assert_eq!((ran.code, a.state("task-1")), (1, "held".into()));
    assert_eq!(a.ok("log --summary")["summary"]["tasks"][0]["failed"], 1);
}

#[test]
fn several_tasks_are_updated_together_or_not_at_all() {
    let world = World::new();
    let a = world.repo("a");
    a.all("new task One\nnew task Two\nnew task Three");
    let before = a.commits();
    a.refused("update task-1 task-9 --hold Wait", "not_found");
    for slip in ["task-2 --title Same", "--files a TASK-002", "--hold TASK-002 TASK-003"] {
        a.refused(&format!("update task-1 {slip}"), "invalid_input");
    }
    let reply = a.ok("update task-1 task-3 task-1 --hold Wait");
    assert_eq!(column(&reply["updates"], "id"), ["TASK-001", "TASK-003"]);
    assert_eq!(column(&a.ok("list --state held"), "id"), ["TASK-001", "TASK-003"]);
    assert_eq!(a.commits(), before + 1);
}

#[test]
fn an_agent_that_finishes_held_work_only_submits_it() {
    let world = World::new();
    let a = world.repo("a");
    a.all("new task One\nclaim task-1 --agent w\nupdate task-1 --hold Wait");
    says(&a.ok("release task-1 --done --agent w")["warnings"], "stays on hold");
    assert_eq!(column(&a.ok("list --state held"), "id"), ["TASK-001"]);
    a.ok("release task-1 --done");
    assert_eq!(column(&a.ok("list --state done"), "id"), ["TASK-001"]);
}

#[test]
fn a_hold_stops_the_set_up_too() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    a.ok("new task One");
    let set_up = world.script("set-up", SLEEPER);
    let run = a.start(&format!("run --jobs 1 --setup {set_up} -- sh -c 'touch $WORLD/started'"));
    until("the set-up has started", || world.path("pid").exists());
    b.ok("update task-1 --hold Wait");
    world.advance(1);
    says(wait(run).stderr, "held TASK-001: Wait");
    assert!(has_ended(&a) && !world.path("started").exists());
}

#[test]
fn a_sub_agents_edit_does_not_hold_up_the_work() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.ok("new task One");
    let agent =
        world.script("agent", "forgeplan update $FORGEPLAN_ID --agent sub --body Notes; touch one");
    a.ok(&format!("run --jobs 1 --agent m --commit --check true --land -- {agent}"));
    assert_eq!(a.state("task-1"), "done");
}

#[test]
fn a_loop_fails_if_its_command_asks_a_person() {
    let world = World::new();
    let a = world.repo("a");
    a.ok("new task One");
    assert_eq!(a.run("run --next --loop --agent w -- forgeplan release task-1 --hold Why").code, 1);
}

#[test]
fn an_agent_lifts_no_persons_stop() {
    let world = World::new();
    let a = world.repo("a");
    a.all("new task One\nnew task Held\nnew task Rejected\nupdate task-2 --hold Legal\nreject task-3 --reason No");
    for command_line in ["update task-2 --unhold", "restore task-3", "comment task-2 --approve"] {
        // The shell stays above a tool that has no environment.
        let agent = world.script(
            "agent",
            &format!("env -i PATH=$PATH HOME=$HOME forgeplan {command_line}; exit 75"),
        );
        says(a.run(&format!("run task-1 -- {agent}")).stderr, "only a person can");
    }
    a.all("claim task-2 --agent w\nrelease task-2 --hold Euros? --agent w");
    assert_eq!(a.ok("get task-2")["hold"]["reason"], "Legal; and w adds: Euros?");
}
