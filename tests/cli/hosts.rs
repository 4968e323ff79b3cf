//! What hosts do: they lag, ration, hang, and refuse one commit of many.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{self, Receiver};

use crate::prelude::*;

/// Lists the remote's refs over HTTP, and answers each push with this status. Returns its URL, and
/// a message for each push.
fn refusing_host(remote: &Repo, status: &'static str) -> (String, Receiver<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/remote.git", listener.local_addr().unwrap());
    let listings = ["upload-pack", "receive-pack"].map(|service| {
        let refs = remote.git(&format!("{service} --stateless-rpc --advertise-refs ."));
        let first = format!("# service=git-{service}\n");
        (service, format!("{:04x}{first}0000{refs}", first.len() + 4))
    });
    let (sender, pushes) = mpsc::channel();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let mut request = [0; 65_536];
            let _ = stream.read(&mut request);
            let request = String::from_utf8_lossy(&request);
            let asked = listings
                .iter()
                .find(|(service, _)| request.contains(&format!("service=git-{service}")));
            let (head, body) = match asked {
                Some((service, refs)) => (
                    format!("200 OK\r\nContent-Type: application/x-git-{service}-advertisement"),
                    refs.as_str(),
                ),
                None => {
                    let _ = sender.send(());
                    (status.to_owned(), "")
                }
            };
            let _ = write!(
                stream,
                "HTTP/1.1 {head}\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{body}",
                body.len()
            );
            let _ = stream.read_to_end(&mut Vec::new());
        }
    });
    (url, pushes)
}

#[test]
fn a_rate_limit_or_a_size_limit_is_a_refusal_in_the_hosts_words() {
    for (status, cause) in [("429 Too Many Requests", "limiting"), ("413 Too Large", "too large")] {
        let world = World::new();
        let (remote, [a]) = world.team();
        let (url, pushes) = refusing_host(&remote, status);
        a.git(&format!("remote set-url origin {url}"));
        let refusal = a.refused("claim X --timeout 4", "remote_refused");
        says(&refusal["message"], cause);
        says(&refusal["message"], &status[..3]);
        assert!(pushes.try_iter().count() <= 3, "it backs off");
    }
}

#[test]
fn one_look_at_a_lagging_replica_is_no_rewind() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.git("clone -q --mirror ../remote.git ../replica.git");
    a.ok("claim X");
    a.meter("if mkdir $WORLD/lagged 2>/dev/null; then set -- $WORLD/replica.git; fi");
    assert_eq!(a.ok("claims")["count"], 1);
    assert!(world.path("lagged").exists());
}

#[test]
fn a_read_gives_up_on_a_silent_remote_long_before_its_timeout() {
    let world = World::new();
    let (_, [a]) = world.team();
    a.ok("new prd One");
    // Were the read to wait for this remote, it would get a current answer in the end.
    a.meter("sleep 40");
    assert_eq!(a.ok("get prd-1 --timeout 300")["from_mirror"], true);
}

#[test]
fn a_hook_that_rejects_one_commit_of_a_batch_fails_only_that_one() {
    let world = World::new();
    let (_, [a]) = world.team();
    world.script(
        "remote.git/hooks/pre-receive",
        "read old new ref; sleep 0.2; ! git log $old..$new | grep -q BANNED",
    );
    let ids = (0..12).map(|at| if at == 3 { "BANNED".into() } else { format!("T-{at}") });
    let replies = race(ids.map(|id: String| (&a, format!("claim {id}"))));
    assert_eq!(replies[3]["error"], "remote_refused");
    assert_eq!(winners(&replies, "remote_refused").len(), 11);
}

#[test]
fn a_ledger_is_published_under_a_corrected_address() {
    let world = World::new();
    let remote = world.remote();
    let a = world.clone("a");
    a.git("config user.email old@example.invalid");
    a.ok("new prd One");
    world.script(
        "remote.git/hooks/pre-receive",
        "read old new ref; ! git log --format=%ce $new | grep -v ana@",
    );
    a.git("config --unset user.email");
    says(&a.refused("init --remote origin", "remote_refused")["_next_action"], "--reset-author");
    a.ok("init --remote origin --reset-author");
    assert_eq!(remote.commits(), 2);
}

#[test]
fn a_claim_that_was_lost_with_the_pushs_answer_is_not_reported_as_won() {
    let world = World::new();
    let (_, [a, _]) = world.team();
    let push = "git receive-pack \"$@\"
        unset $(git rev-parse --local-env-vars); cd $WORLD/clone1
        forgeplan release prd-1 --force >&2; forgeplan claim prd-1 --agent rival >&2; exit 1";
    world.script(
        "remote.git/hooks/reference-transaction",
        "test $1 = committed && mkdir $WORLD/died 2>/dev/null && kill -9 $PPID; exit 0",
    );
    a.git(&format!("config remote.origin.receivepack {}", world.script("lossy", push)));
    says(&a.refused("new prd One --claim --agent a", "claim_lost")["message"], "PRD-001");
}

#[test]
fn without_offers_a_clone_rests_after_five_wins_running_and_not_after_anothers_write() {
    let world = World::new();
    let (_, [a, b]) = world.team();
    b.ok("config offers false");
    let rests = |id: usize| {
        let trace =
            finish(a.command(&format!("claim T-{id}")).env("FORGEPLAN_LOG", "debug")).stderr;
        trace.contains("so we rest")
    };
    assert_eq!((0..8).filter(|id| rests(*id)).collect::<Vec<_>>(), [5]);
    b.ok("claim OTHER");
    assert_eq!((8..14).filter(|id| rests(*id)).collect::<Vec<_>>(), [13]);
}
