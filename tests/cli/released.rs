//! What a release offered stays: each command, flag, exit code, JSON key, tool and parameter.

use std::collections::BTreeSet;

use crate::client::Client;
use crate::prelude::*;

/// Every key in a value, as a path such as `claims[].agent_id`.
fn keys(value: &Value, path: &str, found: &mut BTreeSet<String>) {
    match value {
        Value::Object(entries) => {
            for (key, inner) in entries {
                let path = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                keys(inner, &path, found);
                found.insert(path);
            }
        }
        Value::Array(items) => {
            for item in items {
                keys(item, &format!("{path}[]"), found);
            }
        }
        _ => {}
    }
}

/// What the binary lacks of an interface file. The file's first lines explain its form.
pub fn missing_from(repo: &Repo, interface: &str) -> Vec<String> {
    let mut client = Client::start(repo, "");
    let tools = client.tools();
    let mut missing = Vec::new();
    let mut last_reply = Value::Null;
    for line in interface.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (verb, rest) = line.split_once(' ').unwrap();
        let (name, list) = rest.split_once(": ").unwrap_or((rest, ""));
        let mut present = BTreeSet::new();
        match verb {
            "flags" => {
                let help = repo.run(&format!("{name} --help"));
                assert_eq!(help.code, 0, "the command `{name}` is gone: {help:?}");
                present.extend(help.stdout.split([' ', ',', '\n', '[', ']']).map(String::from));
            }
            "tool" => {
                let tool = tools.iter().find(|tool| tool["name"] == name);
                let schema = &tool.unwrap_or_else(|| panic!("{name} is gone"))["inputSchema"];
                present.extend(schema["properties"].as_object().unwrap().keys().cloned());
            }
            "keys" => keys(&last_reply, "", &mut present),
            "sh" => {
                repo.sh(&rest.replace("$FIXTURES", &fixture("")));
                continue;
            }
            "wait" => {
                repo.world.advance(rest.parse().unwrap());
                continue;
            }
            "call" => {
                last_reply = client.call(name, serde_json::from_str(list).unwrap());
                continue;
            }
            "exit" => {
                let output = repo.run(&format!("--json {}", list.replace("\\n", "\n")));
                assert_eq!(output.code.to_string(), name, "{list}: {output:?}");
                last_reply = output.json();
                continue;
            }
            _ => panic!("an interface file has no `{verb}` lines"),
        }
        let absent = list.split_whitespace().filter(|word| !present.contains(*word));
        missing.extend(absent.map(|word| format!("{verb} {name}: {word}")));
    }
    missing
}

#[test]
fn all_of_release_0_1_is_still_there() {
    let world = World::new();
    world.remote();
    let interface = std::fs::read_to_string(fixture("interface-0.1.txt")).unwrap();
    assert_eq!(missing_from(&world.clone("shop"), &interface), [""; 0]);
}

#[test]
fn a_missing_flag_key_or_parameter_is_noticed() {
    let world = World::new();
    let interface = "flags claim: --note --gone\ntool forgeplan_get: id gone\n\
                     exit 0: status\nkeys status: ledger.shared ledger.gone";
    assert_eq!(
        missing_from(&world.repo("a"), interface),
        ["flags claim: --gone", "tool forgeplan_get: gone", "keys status: ledger.gone"]
    );
}

/// A remote whose hook is that of 0.1, and the path of that binary.
fn behind_the_old_hook(world: &World) -> (Repo<'_>, String) {
    let old = std::env::var("FORGEPLAN_TEST_0_1").unwrap();
    let remote = world.remote();
    world.script("remote.git/hooks/pre-receive", &format!("exec {old} verify --pre-receive"));
    (remote, old)
}

#[test]
#[ignore = "needs the binary of release 0.1; .ci/run builds it"]
fn release_0_1_and_today_race_on_a_format_1_ledger() {
    let world = World::new();
    let (remote, old) = behind_the_old_hook(&world);
    let clones = ["a", "b", "c"].map(|name| world.clone(name));
    clones[0].sh(&format!("{old} init --remote origin; {old} new prd Work"));
    // Each clone has two of each release, so they also meet in one git directory.
    let race = |line: &str| -> Vec<Value> {
        let mut children = Vec::new();
        for at in 0..12 {
            let mut command = clones[at % 3].program(if at % 2 == 0 { &old } else { BINARY });
            command.args(line.split(' ')).args(["--json", "--agent", &format!("w{at}")]);
            children.push(command.spawn().unwrap());
        }
        children.into_iter().map(|child| wait(child).json()).collect()
    };
    for line in ["claim prd-1", "claim X", "claim Y"] {
        assert_eq!(winners(&race(line), "already_held").len(), 1);
    }
    let ids = column(&json!(winners(&race("new note Same"), "none")), "id");
    assert_eq!(ids.iter().collect::<BTreeSet<_>>().len(), 12);
    says(clones[1].sh(&format!("{old} verify")), "all kept the rules");

    // Each keeps its own index, so neither builds it again after the other.
    let index_times = || clones[0].sh("find .git/forgeplan -path '*index/*' -type f | xargs ls -i");
    clones[0].sh(&format!("{old} list; forgeplan list"));
    let before = index_times();
    clones[0].sh(&format!("{old} list; forgeplan list"));
    assert_eq!(index_times(), before);

    says(&clones[0].refused("upgrade", "remote_refused")["_next_action"], "the server's hook");
    world.script("remote.git/hooks/pre-receive", "exec forgeplan verify --pre-receive");
    clones[0].ok("upgrade");
    let tip = remote.tip();
    let stopped = finish(clones[1].program(&old).args(["claim", "Z", "--json"]));
    assert_eq!((&stopped.json()["error"], remote.tip()), (&json!("newer_format"), tip));
}

#[test]
#[ignore = "needs the binary of release 0.1; .ci/run builds it"]
fn on_a_format_1_ledger_all_that_0_1_could_do_passes_its_hook() {
    let world = World::new();
    let (_, old) = behind_the_old_hook(&world);
    let shop = world.clone("shop");
    shop.sh(&format!("{old} claim SEED; {old} release SEED"));
    let interface = std::fs::read_to_string(fixture("interface-0.1.txt")).unwrap();
    assert_eq!(missing_from(&shop, &interface), [""; 0]);
    says(shop.sh(&format!("{old} verify")), "all kept the rules");
}
