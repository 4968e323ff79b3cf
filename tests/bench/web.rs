//! The pages of `web`, each just after a write, when nothing is current.

use crate::measure::{medians_of, row, time_of};
use crate::support::Repo;
use crate::support::web::Server;

pub fn pages(repo: &Repo) {
    let server = Server::start(repo);
    let [document, inbox] = medians_of(21, |round| {
        let after_a_write = |number: usize, path: &str| {
            repo.ok(&format!("review PRD-{number} --ask Ana --agent Ben"));
            repo.ok(&format!("comment PRD-{number} Why? --on Goals --agent Ben"));
            time_of(|| assert!(server.page(path).contains(&format!("PRD-{number}"))))
        };
        let number = 900 + 2 * round;
        [
            after_a_write(number, &format!("artifacts/PRD-{number}.html")),
            after_a_write(number + 1, "inbox.html"),
        ]
    });
    for (what, time) in [("a document", document), ("the inbox", inbox)] {
        row(&format!("`web` serves {what}"), "100 ms", format!("{time:.0} ms"), Some(time < 100.0));
    }
    memory(&server, "… the server's peak memory");

    for (what, path) in [
        ("the list of all", "index.html"),
        ("the board", "board.html"),
        ("a search", "search?q=velnomi"),
    ] {
        let [time] = medians_of(5, |_| [time_of(|| drop(server.page(path)))]);
        row(&format!("`web` serves {what}"), "", format!("{time:.0} ms"), None);
    }
    let time = time_of(|| drop(server.page("timeline.html"))) / 1e3;
    row("`web` serves the timeline of 100,000 commits", "", format!("{time:.1} s"), None);
    memory(&server, "… its peak memory after all of these");
}

fn memory(server: &Server, what: &str) {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    let megabytes = line.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0;
    row(what, "150 MB", format!("{megabytes:.0} MB"), Some(megabytes < 150.0));
}
