//! The races and the first join, against real servers on loopback.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use crate::new::races;
use crate::prelude::*;
use crate::sharing::first_join;

struct Server(Child);

impl Server {
    /// Runs a script that serves on `$PORT`, and returns once it listens.
    fn start(place: &Repo, script: &str) -> (Self, u16) {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let mut command = place.program("sh");
        command
            .args(["-ec", script])
            .env("PORT", port.to_string())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let mut server = Self(command.spawn().unwrap());
        until("the server listened", || {
            assert!(server.0.try_wait().unwrap().is_none(), "the server ended: {script}");
            TcpStream::connect(("127.0.0.1", port)).is_ok()
        });
        (server, port)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn keeps_its_promises<'w>(world: &'w World, url: &str, flags: &str) -> Repo<'w> {
    let clone = |at: usize| world.clone_of(url, &format!("clone{at}{flags}"));
    let clones: Vec<Repo> = (0..4).map(clone).collect();
    first_join(&clones[0], &clones[1], flags);
    races(&clones);
    if flags.is_empty() {
        crate::offers::a_killed_writer_is_carried(&clones[0], &clones[1]);
    }
    clones[0].ok("doctor");
    clones[0].clone()
}

#[test]
fn git_daemon() {
    let world = World::new();
    let script = "exec $(git --exec-path)/git-daemon --listen=127.0.0.1 --port=$PORT \
                  --base-path=$WORLD --export-all --enable=receive-pack --max-connections=0";
    let (_server, port) = Server::start(&world.remote(), script);
    keeps_its_promises(&world, &format!("git://127.0.0.1:{port}/remote.git"), "");
}

#[test]
#[ignore = "needs OpenSSH's sshd; .ci/run installs it"]
fn ssh_with_a_key_and_a_host_alias() {
    let world = World::new();
    let remote = world.remote();
    let (_server, port) = Server::start(
        &remote,
        "cd $WORLD; for key in host user; do ssh-keygen -qt ed25519 -N '' -f $key; done
        exec /usr/sbin/sshd -D -f /dev/null -h $WORLD/host -o ListenAddress=127.0.0.1:$PORT -o \
         AuthorizedKeysFile=$WORLD/user.pub -o StrictModes=no -o PidFile=none -o MaxStartups=100 \
         -o UsePAM=yes",
    );
    let hosts =
        world.write("known_hosts", format!("[127.0.0.1]:{port} {}", world.read("host.pub")));
    let alias = format!(
        "Host team\nHostName 127.0.0.1\nPort {port}\nIdentityFile {}\nUserKnownHostsFile {hosts}\n",
        world.path("user").display()
    );
    remote.git(&format!(
        "config --global core.sshCommand 'ssh -F {}'",
        world.write("ssh_config", alias)
    ));
    let clone = keeps_its_promises(&world, &format!("team:{}", remote.path.display()), "");
    world.write("user.pub", "");
    says(&clone.refused("claims", "remote_unreachable")["message"], "Permission denied");
}

const LOGIN: &str = "tester:scratch-pass-1";

fn start_gitea(world: &World) -> (Server, u16) {
    let gitea =
        std::env::var("FORGEPLAN_TEST_GITEA").expect("FORGEPLAN_TEST_GITEA names the binary");
    let home = world.at("gitea");
    let script = format!(
        "user=$(id -un); as=
        # Gitea refuses to run as root.
        if [ $user = root ]; then user=nobody; as='setpriv --reuid=nobody --regid=nogroup \
         --clear-groups'; chmod a+rx $WORLD; fi
        printf '%s\n' RUN_USER=$user '[server]' HTTP_ADDR=127.0.0.1 HTTP_PORT=$PORT \
         DISABLE_SSH=true OFFLINE_MODE=true '[database]' DB_TYPE=sqlite3 '[security]' \
         INSTALL_LOCK=true PASSWORD_HASH_ALGO='pbkdf2$1000$50' '[cron.update_checker]' \
         ENABLED=false > app.ini
        chown -R $user .
        gitea=\"$as env HOME=$PWD USER=$user {gitea} -w $PWD -c $PWD/app.ini\"
        $gitea migrate
        $gitea admin user create --username tester --password scratch-pass-1 --email \
         tester@example.invalid --must-change-password=false
        exec $gitea web"
    );
    Server::start(&home, &script)
}

#[test]
#[ignore = "needs Gitea; .ci/run installs it"]
fn gitea_with_a_credential_helper_and_a_protected_branch() {
    let world = World::new();
    let (_server, port) = start_gitea(&world);
    let seed = world.repo("seed");
    let post = |path: &str, body: Value| {
        seed.sh(&format!("curl -fsS -u {LOGIN} -H content-type:application/json -d '{body}' http://127.0.0.1:{port}/api/v1/{path}"))
    };
    let store = world.write("credentials", format!("http://{LOGIN}@127.0.0.1:{port}\n"));
    seed.git(&format!("config --global credential.helper 'store --file {store}'"));
    for (name, flags) in [("plain", ""), ("protected", "--branch")] {
        post("user/repos", json!({ "name": name, "private": true }));
        post(
            &format!("repos/tester/{name}/branch_protections"),
            json!({ "rule_name": "forgeplan", "enable_push": true }),
        );
        let url = format!("http://127.0.0.1:{port}/tester/{name}.git");
        seed.git(&format!("push -q {url} main"));
        let clone = keeps_its_promises(&world, &url, flags);
        if name == "protected" {
            says(
                clone.git(&format!("push origin +{REF}~1:refs/heads/forgeplan 2>&1 || true")),
                "protected",
            );
        }
    }
}

#[test]
#[ignore = "needs Gitea; .ci/run installs it"]
fn on_gitea_work_lands_directly_or_through_a_pull_request() {
    let world = World::new();
    let (_server, port) = start_gitea(&world);
    let api = world.script(
        "api",
        &format!("curl -fsS -u {LOGIN} -H content-type:application/json -d \"$2\" http://127.0.0.1:{port}/api/v1/$1"),
    );
    let seed = world.repo("seed");
    let store = world.write("credentials", format!("http://{LOGIN}@127.0.0.1:{port}\n"));
    seed.git(&format!("config --global credential.helper 'store --file {store}'"));
    seed.sh(&format!("{api} user/repos '{}'", json!({ "name": "shop", "default_branch": "main" })));
    let url = format!("http://127.0.0.1:{port}/tester/shop.git");
    seed.git(&format!("push -q {url} main"));
    let [lead, machine] = ["lead", "machine"].map(|name| world.clone_of(&url, name));
    lead.ok("init --remote origin");
    crate::landing::submit(&machine, &["direct"]);
    assert_eq!(crate::landing::landed(&lead.ok("land --check 'test -e direct'")), ["TASK-001"]);
    assert_eq!(lead.git("ls-remote origin 'work/*'"), "");

    lead.sh(&format!(
        "{api} repos/tester/shop/branch_protections '{}'",
        json!({ "rule_name": "main" })
    ));
    lead.all("new task First\nnew task Second --after task-2");
    let open = world.script(
        "open",
        &format!(
            r#"test $FORGEPLAN_EVENT = submitted || exit 0
            {api} repos/tester/shop/pulls '{{"base":"main","title":"Work","head":"'$FORGEPLAN_BRANCH'"}}' >> $WORLD/opened"#
        ),
    );
    let agent = world.script(
        "agent",
        "test $FORGEPLAN_ID = TASK-002 || grep -q fixed TASK-002 || exit 1; seq 3 > $FORGEPLAN_ID",
    );
    let fleet =
        machine.start(&format!("run --jobs 1 --agent m --commit --on-event {open} -- {agent}"));
    until("a pull request was opened", || !world.read("opened").is_empty());
    says(
        &lead.refused("land --check true", "remote_refused")["_next_action"],
        "only pull requests",
    );
    lead.sh("git fetch -q; git checkout -q work/TASK-002; printf '1\nfixed\n3\n' > TASK-002; git commit -qam fix; git push -q");
    let squash = format!(
        "{api} repos/tester/shop/pulls/1/merge '{}' && echo merged; true",
        json!({ "Do": "squash" })
    );
    until("the host squashed it", || lead.sh(&squash) == "merged");
    assert_eq!(wait(fleet).code, 0);
    assert_eq!([lead.state("task-2"), lead.state("task-3")], ["done", "review"]);
}

#[test]
#[ignore = "needs Gitea; .ci/run installs it"]
fn on_gitea_the_printed_link_opens_the_document_with_its_picture() {
    let world = World::new();
    let (_server, port) = start_gitea(&world);
    let repo = world.repo("a");
    let site = format!("http://127.0.0.1:{port}");
    let body = json!({ "name": "shop", "default_branch": "main" });
    repo.sh(&format!(
        "curl -fsS -u {LOGIN} -H content-type:application/json -d '{body}' {site}/api/v1/user/repos
         git remote add origin http://{LOGIN}@127.0.0.1:{port}/tester/shop.git; git push -q origin main"
    ));
    repo.ok("init --remote origin");
    repo.ok("config publish true");
    let picture = r#"<svg xmlns="http://www.w3.org/2000/svg" id="our-flow"/>"#;
    world.write("a/flow.svg", picture);
    repo.ok("new adr 'Keep sessions' --body 'One **row** each. ![Flow](flow.svg)'");
    repo.ok("update ADR-001 --attach flow.svg");

    let link = repo.ok("review ADR-001 --ask Ben")["url"].as_str().unwrap().to_owned();

    assert_eq!(repo.ok("get ADR-001")["url"], link);
    assert!(link.starts_with(&site), "{link}");
    let page = repo.sh(&format!("curl -fsSL {link}"));
    says(&page, "One <strong>row</strong> each.");
    let source = page
        .split('"')
        .find(|part| part.contains("/pictures/") && !part.contains("/src/"))
        .unwrap();
    assert_eq!(repo.sh(&format!("curl -fsSL {site}{source}")), picture);
}
