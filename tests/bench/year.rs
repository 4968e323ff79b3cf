//! A ledger after a year of a fleet's work.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::measure::{
    COMMIT, git, git_commit, medians, medians_of, milliseconds, ratio, row, time_of,
};
use crate::support::{REF, Repo};

pub fn year(repo: &Repo) {
    assert_eq!(repo.ok("claims")["claims"].as_array().unwrap().len(), 1000);
    let on = |verb: &str, number: usize| repo.command(&format!("{verb} TASK-{number}"));
    let [commit, claim, get] =
        medians(41, |round| [git_commit(repo), on("claim", 500 + round), on("get", 600 + round)]);
    ratio("`claim`, on a year's ledger", claim, 2.0, COMMIT, commit);
    ratio("`get`, on the same", get, 1.5, COMMIT, commit);

    let [commit, _, claim] = medians(21, |round| {
        [git_commit(repo), on("release --done", 500 + round), on("claim", 700 + round)]
    });
    let measured = format!("{:.2}× ({claim:.1} ms)", claim / commit);
    row("`claim` just after a task has changed, which updates the index", "", measured, None);

    let mut server = Server::start(repo);
    let [commit, claim] = medians_of(41, |round| {
        let arguments = json!({ "id": format!("TASK-{}", 800 + round), "agent": "bench" });
        [milliseconds(git_commit(repo)), time_of(|| server.claim(arguments))]
    });
    ratio("`claim` through a running MCP server", claim, 1.0, COMMIT, commit);

    repo.ok("release TASK-9999 --force");
    assert_eq!(repo.ok("log --forced")["entries"].as_array().unwrap().len(), 1);
    let [log, forced, doctor] = medians(5, |_| {
        [git(repo, &format!("log {REF}")), repo.command("log --forced"), repo.command("doctor")]
    });
    ratio("`log --forced`", forced, 1.5, "`git log`", log);
    row("`doctor`", "1 s", format!("{:.2} s", doctor / 1e3), Some(doctor < 1e3));
}

struct Server(Child);

impl Server {
    fn start(repo: &Repo) -> Self {
        let mut server = Self(repo.command("serve").stdin(Stdio::piped()).spawn().unwrap());
        let client = json!({ "name": "bench", "version": "1" });
        let hello =
            json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client });
        server.ask("initialize", hello);
        server.tell(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        server
    }

    fn tell(&mut self, message: Value) {
        self.0.stdin.as_mut().unwrap().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.tell(json!({ "jsonrpc": "2.0", "id": fastrand::u32(..), "method": method, "params": params }));
        let mut line = String::new();
        BufReader::new(self.0.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        serde_json::from_str(&line).unwrap()
    }

    fn claim(&mut self, arguments: Value) {
        let answer =
            self.ask("tools/call", json!({ "name": "forgeplan_claim", "arguments": arguments }));
        assert!(answer["result"]["structuredContent"]["token"].is_number(), "{answer}");
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.stdin.take();
        self.0.wait().unwrap();
    }
}
