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
