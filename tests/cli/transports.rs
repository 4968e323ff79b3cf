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

#[test]
#[ignore = "needs Gitea; .ci/run installs it"]
fn gitea_with_a_credential_helper_and_a_protected_branch() {
    const LOGIN: &str = "tester:scratch-pass-1";
    let world = World::new();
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
    let (_server, port) = Server::start(&home, &script);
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
