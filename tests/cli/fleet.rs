use crate::prelude::*;

fn work(repo: &Repo, flags: &[&str]) {
    for (at, flags) in flags.iter().enumerate() {
        let id = repo.ok(&format!("new rfc 'Part {at}'"))["id"].clone();
        repo.ok(&format!("update {id} {flags}"));
    }
}

#[test]
fn dispatch_keeps_overlapping_files_with_one_agent() {
    let world = World::new();
    let repo = world.repo("a");
    work(
        &repo,
        &[
            "--files src/a.rs",
            "--files 'src/*.rs'",
            "--files web/ --domain frontend",
            "--files db/schema.sql",
            "--files db",
            "",
            "--files x --domain ml",
            "--files y",
        ],
    );
    repo.ok("link rfc-8 rfc-1 --relation based_on");
    repo.ok("claim rfc-4");
    let tip = repo.tip();
    let line = "dispatch -n 2 --skills backend --skills Frontend";
    let plan = repo.ok(line);
    assert_eq!(plan["buckets"], json!([["RFC-001", "RFC-002"], ["RFC-003"]]));
    assert_eq!(
        (&plan["serial_queue"], &plan["deferred"]),
        (&json!(["RFC-006", "RFC-007"]), &json!(["RFC-005"]))
    );
    assert_eq!(
        (
            &plan["claimed_count"],
            &plan["blocked_count"],
            plan["reasoning"].as_array().unwrap().len()
        ),
        (&json!(1), &json!(1), 8)
    );
    assert_eq!((repo.ok(line), repo.tip()), (plan, tip));
    for (line, cause) in [
        ("dispatch -n 0", "1 to 64"),
        ("dispatch -n 1 --overlap-threshold 1.5", "0 to 1"),
        ("update rfc-1 --files 'src/[a'", "not a path or a glob"),
    ] {
        says(&repo.refused(line, "invalid_input")["message"], cause);
    }
}

#[test]
fn next_takes_what_unblocks_most_and_finished_work_stays_finished() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new note 'Not work'");
    work(&repo, &["--files src/a.rs", "--files src", ""]);
    repo.ok("link rfc-3 rfc-2 --relation based_on");
    assert_eq!(repo.ok("next --agent a")["id"], "RFC-002");
    let why = repo.refused("next --agent b", "nothing_ready")["message"].clone();
    ["RFC-001 (its files are under the claim on RFC-002)", "RFC-003 (blocked by RFC-002)"]
        .iter()
        .for_each(|reason| says(&why, reason));
    repo.ok("release rfc-2 --agent a --note 'look at line 9'");
    let taken = repo.ok("next --agent b");
    assert_eq!(taken["previous_note"], "look at line 9");
    says(&taken["body"], "## Summary");
    repo.commit("src/a.rs", "the work");
    let commits = repo.commits();
    assert_eq!(
        repo.ok("release rfc-2 --done --agent b")["done"]["commit"],
        repo.git("rev-parse HEAD")
    );
    assert_eq!((repo.commits(), &repo.ok("get rfc-2")["status"]), (commits + 1, &json!("draft")));
    assert_eq!([0, 1].map(|_| repo.ok("next")["id"].clone()), ["RFC-001", "RFC-003"]);
    repo.refused("release rfc-2 --done", "not_held_by_requester");
    repo.ok("release rfc-1");
    repo.ok("update rfc-2 --not-done");
    assert_eq!(repo.ok("next")["id"], "RFC-002");
    assert_eq!(repo.ok("next --kind note")["id"], "NOTE-001");
}

#[test]
fn eight_workers_and_five_ready_items() {
    let world = World::new();
    let (_, clones) = world.team::<8>();
    (0..5).for_each(|at| _ = clones[0].ok(&format!("new prd 'Ready {at}'")));
    (0..2).for_each(|at| _ = clones[0].ok(&format!("new rfc 'Blocked {at}' --parent prd-1")));
    let mut ids = column(
        &json!(winners(&race(clones.iter().map(|clone| (clone, "next".into()))), "nothing_ready")),
        "id",
    );
    ids.sort();
    assert_eq!(ids, ["PRD-001", "PRD-002", "PRD-003", "PRD-004", "PRD-005"]);
}

#[test]
fn eight_workers_drain_forty_items_though_one_is_killed() {
    let world = World::new();
    let (_, clones) = world.team::<8>();
    let parent = |number: usize| {
        (number > 8).then(|| number - 8 + number % 3 - 1).filter(|parent| *parent > 0)
    };
    let file = |number: usize| number % 11;
    for number in 1..=40 {
        let link = parent(number).map_or(String::new(), |parent| {
            format!("links: [{{target: RFC-{parent}, relation: based_on}}]\n")
        });
        world.write(
            &format!("plan/rfcs/rfc-{number}.md"),
            format!(
                "---\nid: RFC-{number}\naffected_files: [src/f{}.rs]\n{link}---\nBuild it.\n",
                file(number)
            ),
        );
    }
    clones[0].ok("import ../plan");
    let mut victim = clones[0]
        .start("run --next --loop --agent victim --ttl 1 -- sh -c 'touch $WORLD/stuck; sleep 600'");
    until("the victim took work", || world.path("stuck").exists());
    let worker = |at: usize| {
        clones[at].start(&format!(
            "run --next --loop --agent w{at} --timeout 300 -- sh -c 'echo $FORGEPLAN_ID >> \
             $WORLD/worked'"
        ))
    };
    let mut workers: Vec<_> = (1..8).map(worker).collect();
    until("the others got going", || world.read("worked").lines().count() >= 8);
    victim.kill().unwrap();
    wait(victim);
    workers.push(worker(0));
    world.advance(1);
    workers.into_iter().map(wait).for_each(|output| assert_eq!(output.code, 0, "{output:?}"));

    assert_eq!(world.read("worked").lines().count(), 40);
    let mut held = Vec::new();
    let mut finished = Vec::new();
    for entry in clones[0].ok("log -n 0")["entries"].as_array().unwrap().iter().rev() {
        let Some(number) =
            entry["artifact_id"].as_str().map(|id| id[4..].parse::<usize>().unwrap())
        else {
            continue;
        };
        match entry["action"].as_str().unwrap() {
            "claim" | "takeover" => {
                assert!(
                    parent(number).is_none_or(|parent| finished.contains(&parent)),
                    "RFC-{number} was taken too early"
                );
                assert!(
                    !finished.contains(&number)
                        && held.iter().all(|other| file(*other) != file(number)),
                    "RFC-{number} beside {held:?}"
                );
                held.push(number);
            }
            ending @ ("finish" | "expire") => {
                held.retain(|other| *other != number);
                finished.extend((ending == "finish").then_some(number));
            }
            "comment" => says(&entry["note"], "and was lost"),
            other => assert_eq!(other, "import"),
        }
    }
    finished.sort();
    assert_eq!(finished, (1..=40).collect::<Vec<_>>());
}
