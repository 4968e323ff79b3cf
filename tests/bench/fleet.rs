//! What `run` and `land` spend of their own, with commands that return at once.

use std::time::Instant;

use crate::measure::{medians, peak, row};
use crate::support::{Repo, World};

const AGENT: &str = "--commit -- sh -c 'echo 1 > $FORGEPLAN_ID'";

fn seconds(clone: &Repo, line: &str) -> f64 {
    let started = Instant::now();
    clone.ok(line);
    started.elapsed().as_secs_f64()
}

fn add_tasks(clone: &Repo, tasks: usize) {
    (0..tasks).for_each(|_| _ = clone.ok("new task Work --allow-duplicate"));
}

pub fn tasks_and_batches() {
    let world = World::unverified();
    let (_, [clone]) = world.team();
    clone.sh(
        "for folder in $(seq 50); do mkdir $folder; for file in $(seq 100); do seq $folder $((file + 200)) > $folder/$file; done; done
         git add .; git commit -qm files; git gc -q; git push -q",
    );
    add_tasks(&clone, 9);
    let each = seconds(&clone, &format!("run --jobs 1 {AGENT}")) / 9.0;
    row("`run`, for each task, in 5,000 files", "1 s", format!("{each:.2} s"), Some(each < 1.0));
    let first = seconds(&clone, "land task-1 --check true");
    row("`land` of one submission, with a new worktree", "", format!("{first:.2} s"), None);
    let batch = seconds(&clone, "land --check true");
    row("`land` of eight submissions", "2 s", format!("{batch:.2} s"), Some(batch < 2.0));
}

/// Makes a clone whose remote has this many submissions, each on a branch of its own.
fn queue_of(world: &World, length: usize) -> Repo<'_> {
    let (remote, [clone]) = world.team();
    let ids = Vec::from_iter((1..=length).map(|number| format!("TASK-{number:03}")));
    let mut commits = String::new();
    for id in &ids {
        world.write(&format!("plan/tasks/{id}-t.md"), format!("---\nid: {id}\n---\n"));
        commits += &format!(
            "commit refs/heads/cloud/{id}\ncommitter A <a@example.invalid> 1800000000 +0000\n\
             data <<END\nWork\n\nCloses: {id}\nEND\nfrom refs/heads/main\nM 644 inline {id}\ndata 1\nx\n"
        );
    }
    remote.git(&format!("fast-import --quiet < {}", world.write("commits", commits)));
    clone.ok("import ../plan");
    clone.ok("sync --branches 'cloud/*'");
    world.clone("lander")
}

pub fn long_queues() {
    let [short, long] = [16, 160].map(|length| {
        let world = World::unverified();
        let lander = queue_of(&world, length);
        let took = seconds(&lander, "land --check true");
        assert_eq!(lander.ok("list --state done").as_array().unwrap().len(), length);
        took
    });
    let measured = format!("{:.1}× ({short:.2} s and {long:.2} s)", long / short);
    row("`land` of 160 submissions, against 16", "about 10×", measured, Some(long < 13.0 * short));
}

pub fn shared_pushes() {
    let world = World::unverified();
    let (remote, [clone]) = world.team();
    add_tasks(&clone, 32);
    world.script(
        "remote.git/hooks/post-receive",
        "! grep -q forgeplan/main || echo >> $WORLD/pushes",
    );
    clone.meter("sleep 0.3");
    let before = remote.commits();
    clone.ok(&format!("run --jobs 16 {AGENT}"));
    let writes = remote.commits() - before;
    let pushes = world.read("pushes").len();
    row(
        "16 workers in one clone, remote 300 ms away",
        "fewer pushes than writes",
        format!("{writes} writes in {pushes} pushes"),
        Some(pushes < writes),
    );
}

/// Makes a clone with a task, and returns it with the `run` whose agent writes so many lines.
fn worker_writing(world: &World, files: usize, lines: usize) -> (Repo<'_>, String) {
    let (_, [clone]) = world.team();
    add_tasks(&clone, 1);
    let line = "let value_%g = compute(the, next, row);  // fifty";
    let agent =
        format!("for file in $(seq {files}); do seq -f \"$file {line}\" {lines} > $file.rs; done");
    (clone, format!("run --jobs 1 --commit -- {}", world.script("agent", &agent)))
}

pub fn inspection() {
    let worlds = [World::unverified(), World::unverified(), World::unverified()];
    let [small, large] =
        [(&worlds[0], 1, 1), (&worlds[1], 10, 100)].map(|(world, files, lines)| {
            let (clone, run) = worker_writing(world, files, lines);
            clone.ok(&run);
            clone
        });
    let [one_line, thousand] =
        medians(11, |_| [&small, &large].map(|clone| clone.command("land --dry-run")));
    let measured =
        format!("{:.1} ms more than for one line ({thousand:.0} ms in all)", thousand - one_line);
    row(
        "`land --dry-run` inspects 1,000 lines",
        "100 ms more",
        measured,
        Some(thousand - one_line < 100.0),
    );

    let (clone, run) = worker_writing(&worlds[2], 20, 100_000);
    for line in [&run, "land --check true"] {
        let started = Instant::now();
        let memory = peak(&clone, line);
        let what = format!(
            "`{}` of 100 MB of text in 20 files, with git",
            line.split(' ').next().unwrap()
        );
        let measured = format!("{:.1} s, {memory:.0} MB", started.elapsed().as_secs_f64());
        row(&what, "less memory than the change", measured, Some(memory < 100.0));
    }
    assert_eq!(clone.ok("list --state done").as_array().unwrap().len(), 1);
}
