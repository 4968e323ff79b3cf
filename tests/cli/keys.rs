//! Signed approvals, against someone who can push anything to the ledger. These need `ssh-keygen`.

use crate::prelude::*;
use crate::skipping::has_program;

/// Ana is the admin, and Ben a reviewer. Eve has a key that the ledger does not know.
/// ADR-001 is Ana's, and needs one approval.
struct Team<'w> {
    remote: Repo<'w>,
    ana: Repo<'w>,
    ben: Repo<'w>,
    eve: Repo<'w>,
}

fn give_key(clone: &Repo, name: &str, algorithm: &str) {
    clone.sh(&format!(
        "test -e $WORLD/{name} || ssh-keygen -q -t {algorithm} -N '' -f $WORLD/{name}
        git config user.name {name}; git config user.email {name}@example.invalid; git config user.signingkey $WORLD/{name}"
    ));
}

impl<'w> Team<'w> {
    fn new(world: &'w World) -> Self {
        let (remote, [ana, ben, eve]) = world.team();
        for (clone, name, algorithm) in
            [(&ana, "Ana", "ed25519"), (&ben, "Ben", "ecdsa"), (&eve, "Eve", "ed25519")]
        {
            give_key(clone, name, algorithm);
        }
        ana.decision("Sessions");
        ana.all("config gate.evidence false\nconfig gate.approvals 1\nkey add Ana ../Ana.pub\nkey add Ben ../Ben.pub");
        world.script(
            "remote.git/hooks/pre-receive",
            "test -e $WORLD/open || exec forgeplan verify --pre-receive",
        );
        Self { remote, ana, ben, eve }
    }

    /// The statement and signature of the ledger's last commit, as `forge` takes trailers.
    fn last_statement(clone: &Repo) -> String {
        clone.sh(&format!(
            "git log -1 --format=%B {REF} | sed -n 's/^Forgeplan-\\(S[ti][ag].*\\)/\\1/p'"
        ))
    }

    /// A statement that `signer` really signs.
    fn signed_by(&self, signer: &str, after: &str, act: Value) -> String {
        let find =
            |subject: &str| self.ana.git(&format!("log {REF} --format=%H -1 --grep '{subject}'"));
        let statement = json!({"ledger": find("key of Ana"), "after": (!after.is_empty()).then(|| find(after)), "act": act});
        self.signed(signer, &statement)
    }

    fn signed(&self, signer: &str, statement: &Value) -> String {
        self.eve.world.write("statement", statement.to_string());
        let signature = self.eve.sh(&format!(
            "ssh-keygen -q -Y sign -n forgeplan -f $WORLD/{signer} < $WORLD/statement | grep -v ^----- | tr -d '\\n'"
        ));
        format!("Statement: {statement}\nSignature: {signature}")
    }

    /// The hook refuses the forgery. Without the hook it lands, and `verify` names it until an admin
    /// lets it stand.
    fn push_forgery(&self, script: &str, trailers: &str, fault: &str) {
        let Self { ana, ben, eve, remote } = self;
        eve.ok("claims");
        let forged = eve.forge(script, trailers);
        let push = format!("push origin {forged}:{REF} 2>&1 || true");
        says(eve.git(&push), fault);
        assert_ne!(remote.tip(), forged);
        eve.world.write("open", "");
        eve.git(&push);
        eve.sh("rm $WORLD/open");
        says(&ben.refused("verify", "check_failed")["violations"], fault);
        let accept = format!("verify --accept {forged} --reason Forged");
        says(&ben.refused(&accept, "validation_failed")["message"], "no admin's key");
        ana.ok(&accept);
        ben.ok("verify");
    }

    fn check_that_nothing_is_approved(&self) {
        let fresh = self.ana.world.clone("fresh");
        for clone in [&self.ana, &fresh] {
            assert_eq!(clone.ok("review adr-1")["approved_by"], json!([]));
            assert_eq!(clone.ok("get adr-1")["status"], "draft");
            assert_eq!(clone.ok("list")[0]["status"], "draft");
            clone.refused("accept adr-1", "validation_failed");
        }
    }

    fn go_on(&self) {
        self.ben.all("get adr-1\ncomment adr-1 --approve");
        self.ana.ok("accept adr-1");
        assert_eq!(self.eve.ok("get adr-1")["status"], "active");
        self.eve.ok("verify");
    }
}

/// A script that adds the last entry of the clone's thread to the ledger's.
fn last_entry_of(clone: &Repo) -> String {
    let thread = clone.stored("threads/ADR-001.yaml");
    let entry = &thread[thread.rfind("- author").unwrap()..];
    let file = clone.world.write("entry", format!("{}\n", entry.trim_end()));
    format!("mkdir -p threads; cat {file} >> threads/ADR-001.yaml")
}

const COMMENT: &str = "Action: comment\nId: ADR-001\nAgent: Ben";

#[test]
fn only_the_right_key_signs_and_a_refusal_writes_nothing() {
    skip_unless!(has_program("ssh-keygen"), "ssh-keygen");
    let world = World::new();
    let team = Team::new(&world);
    let Team { remote, ana, ben, eve } = &team;
    let tip = remote.tip();
    says(&eve.refused("comment adr-1 --approve", "validation_failed")["message"], "Eve has no key");
    eve.git("config user.name Ben");
    says(&eve.refused("comment adr-1 --approve", "validation_failed")["message"], "no key of Ben");
    for line in [
        "config gate.approvals 0",
        "config land.approvals 1",
        "accept adr-1 --force",
        "key add Eve ../Eve.pub",
        "key revoke Ben",
    ] {
        says(&ben.refused(line, "validation_failed")["message"], "no admin's key");
    }
    says(&ana.refused("key revoke Ana", "validation_failed")["message"], "last admin");
    assert!(!ana.run("key add Eve ../Eve").stderr.contains("PRIVATE"));
    eve.git("config --unset user.signingkey");
    says(&eve.refused("comment adr-1 --approve", "invalid_input")["message"], "no SSH key");
    eve.sh("ssh-keygen -q -p -N secret -f $WORLD/Eve; git config user.signingkey $WORLD/Eve");
    says(&eve.refused("comment adr-1 --approve", "invalid_input")["_next_action"], "ssh-add");
    assert_eq!(remote.tip(), tip);

    eve.all("new task One\nclaim task-1\ncomment task-1 Hello\nrelease task-1 --done\nconfig work.attempts 5");
    team.go_on();
}

#[test]
fn reviewers_approve_at_once_also_with_an_agent_s_key_and_stay_valid_after_revocation() {
    skip_unless!(has_program("ssh-keygen"), "ssh-keygen");
    let world = World::new();
    let Team { ana, ben, eve, .. } = &Team::new(&world);
    give_key(eve, "Dee", "rsa");
    ana.all("key add Dee ../Dee.pub\nconfig gate.approvals 2");
    let approve = || "comment adr-1 --approve".to_owned();
    let replies = race([(ben, approve()), (eve, approve()), (ana, "new task One".into())]);
    assert_eq!(winners(&replies, "none").len(), 3);
    eve.sh(r#"git config user.signingkey "key::$(cat $WORLD/Dee.pub)"
        ssh-agent sh -c 'ssh-add -q $WORLD/Dee; forgeplan comment adr-1 Again --approve'"#);
    ana.all("key revoke Ben\naccept adr-1");
    assert_eq!(column(&ben.ok("get adr-1")["comments"], "kind"), ["approved"; 3]);
}

#[test]
fn an_old_approval_cannot_be_replayed_or_moved() {
    skip_unless!(has_program("ssh-keygen"), "ssh-keygen");
    let world = World::unverified();
    let team = Team::new(&world);
    team.ben.ok("comment adr-1 --approve");
    let entry = last_entry_of(&team.ben);
    let statement = Team::last_statement(&team.ben);
    team.ben.ok("comment adr-1 No --request-changes");
    team.push_forgery(
        &entry,
        &format!("{COMMENT}\n{statement}"),
        "another point in the ledger's history",
    );
    team.push_forgery(&entry, COMMENT, "no statement backs it");
    team.check_that_nothing_is_approved();
    let kinds = column(&team.ana.ok("get adr-1")["comments"], "kind");
    assert_eq!(kinds, ["approved", "changes_requested", "unsigned_approval", "unsigned_approval"]);

    team.ana.decision("Other");
    let moved = format!("{COMMENT}\n{statement}").replace("ADR-001", "ADR-002");
    team.push_forgery(&entry.replace("ADR-001", "ADR-002"), &moved, "no key of Ben signed it");
    assert_eq!(team.ana.ok("review adr-2")["approved_by"], json!([]));
    team.go_on();
}

#[test]
fn an_approval_from_another_ledger_or_by_a_revoked_key_counts_for_nothing() {
    skip_unless!(has_program("ssh-keygen"), "ssh-keygen");
    let world = World::unverified();
    let team = Team::new(&world);
    let other = world.repo("other");
    other.decision("Sessions");
    give_key(&other, "Ben", "ecdsa");
    other.all("key add Ben ../Ben.pub\ncomment adr-1 --approve");
    let entry = last_entry_of(&other);
    let statement = Team::last_statement(&other);
    team.push_forgery(&entry, &format!("{COMMENT}\n{statement}"), "another ledger");

    team.ana.ok("key revoke Ben");
    let text = statement.lines().next().unwrap().strip_prefix("Statement: ").unwrap();
    let act = serde_json::from_str::<Value>(text).unwrap()["act"].clone();
    team.push_forgery(
        &entry,
        &format!("{COMMENT}\n{}", team.signed_by("Ben", "", act)),
        "Ben has no key",
    );
    team.check_that_nothing_is_approved();
}

#[test]
fn a_forger_s_key_is_neither_added_nor_swapped_in_nor_taken_for_the_first() {
    skip_unless!(has_program("ssh-keygen"), "ssh-keygen");
    let world = World::unverified();
    let team = Team::new(&world);
    let add = |name: &str| json!({"add_key": {"name": name, "role": "admin", "key": world.read("Eve.pub").trim()}});
    for (name, after) in [("Eve", "key of Ben"), ("Ben", "which broke the rules")] {
        let statement = team.signed_by("Eve", after, add(name));
        team.push_forgery("", &format!("Action: key\n{statement}"), "no admin's key signed it");
    }
    let first =
        team.signed("Eve", &json!({"ledger": team.remote.tip(), "after": null, "act": add("Eve")}));
    team.push_forgery("", &format!("Action: key\n{first}"), "another ledger");

    let keys = world.clone("fresh").ok("key list");
    assert_eq!(column(&keys["keys"], "name"), ["Ana", "Ben"]);
    let fingerprint =
        |name: &str| team.ana.sh(&format!("ssh-keygen -lf $WORLD/{name}.pub | cut -d' ' -f2"));
    team.ben.ok(&format!("verify --root {}", fingerprint("Ana")));
    team.ben.refused(&format!("verify --root {}", fingerprint("Eve")), "ledger_diverged");
    team.go_on();
}

#[test]
fn a_lowered_gate_and_a_status_or_a_text_set_by_hand_count_for_nothing() {
    skip_unless!(has_program("ssh-keygen"), "ssh-keygen");
    let world = World::unverified();
    let team = Team::new(&world);
    let lower = "sed -i 's/gate.approvals: 1/gate.approvals: 0/' ledger.yaml";
    team.push_forgery(lower, "Action: config", "changing a gate does not count");
    let activate = "sed -i 's/^status: draft/status: active/' adrs/*";
    team.push_forgery(
        activate,
        "Action: activate\nId: ADR-001\nForced: true",
        "by force does not count",
    );
    team.push_forgery("sed -i '/- keys/d' ledger.yaml", "Action: config", "drops a feature");
    team.check_that_nothing_is_approved();
    team.ana.ok("site -o ../site");
    assert!(!world.read("site/artifacts/ADR-001.html").contains(">active<"));
    team.go_on();

    let rewrite =
        "echo 'The opposite.' >> adrs/adr-001*; sed -i 's/^accepted_as: .*/accepted_as: x/' adrs/*";
    let rewrite = rewrite.replace("adrs/adr-001*", "$(ls adrs/*)");
    team.push_forgery(&rewrite, "Action: update\nId: ADR-001", "accepting ADR-001 does not count");
    says(team.ben.run("list").stdout, "amended");
}

#[test]
fn land_takes_no_work_on_a_forged_approval_or_setting() {
    skip_unless!(has_program("ssh-keygen"), "ssh-keygen");
    let world = World::unverified();
    let team = Team::new(&world);
    team.ana.ok("config land.approvals 1");
    crate::landing::submit(&team.eve, &["one"]);
    let commit = team.eve.git("rev-parse work/TASK-001");
    let approval =
        format!("- author: Ben\\n  at: \"{START}\"\\n  kind: approved\\n  commit: {commit}\\n");
    let script = format!("mkdir -p threads; printf -- '{approval}' >> threads/TASK-001.yaml");
    team.push_forgery(&script, &COMMENT.replace("ADR", "TASK"), "no statement backs it");
    team.push_forgery(
        "sed -i '/land.approvals/d' ledger.yaml",
        "Action: config",
        "changing a gate",
    );
    team.ana.refused("land task-1 --check true", "nothing_ready");
    team.ben.all("get task-1\ncomment task-1 --approve");
    assert_eq!(crate::landing::landed(&team.ana.ok("land --check true")), ["TASK-001"]);
}

#[test]
fn a_clone_remembers_the_first_key_and_the_team_goes_on_after_losing_it() {
    skip_unless!(has_program("ssh-keygen"), "ssh-keygen");
    let world = World::unverified();
    let repo = world.repo("a");
    repo.decision("Sessions");
    repo.ok("accept adr-1 --force");
    let before = repo.tip();
    give_key(&repo, "Ana", "ed25519");
    says(&repo.refused("key add Ben ../Ana.pub", "invalid_input")["_next_action"], "key add Ana");
    repo.all("key add Ana ../Ana.pub\nexport -o ../backup.json");
    assert_eq!(repo.ok("get adr-1")["status"], "active");

    repo.land(&before);
    says(&repo.refused("get adr-1", "ledger_diverged")["message"], "has no keys");
    repo.all("key add Ana ../Ana.pub\nget adr-1");

    let new = world.repo("new");
    give_key(&new, "Ben", "ed25519");
    new.all("import ../backup.json\nkey add Ben ../Ben.pub\nverify");
    assert_eq!(new.ok("get adr-1")["status"], "active");
}

#[test]
fn signed_commits_can_be_asked_for_from_a_commit_on() {
    skip_unless!(has_program("ssh-keygen"), "ssh-keygen");
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new task Unsigned");
    give_key(&repo, "Ana", "ed25519");
    repo.sh("echo \"* $(cat $WORLD/Ana.pub)\" > $WORLD/signers; git config gpg.format ssh
        git config gpg.ssh.allowedSignersFile $WORLD/signers; git config forgeplan.sign true");
    repo.ok("new task Signed");
    repo.refused("verify --signatures", "check_failed");
    repo.ok(&format!("verify --signatures --from {}", repo.tip()));
}

#[test]
fn a_merge_a_broken_file_and_a_retirement_launder_nothing() {
    skip_unless!(has_program("ssh-keygen"), "ssh-keygen");
    let world = World::unverified();
    let team = Team::new(&world);
    let Team { remote, ana, ben, eve } = &team;
    world.write("open", "");
    let push = |commit: String| eve.git(&format!("push -q origin {commit}:{REF}"));
    let forge = |script: &str| {
        eve.ok("claims");
        push(eve.forge(script, "Action: update\nId: ADR-001"))
    };
    ben.ok("comment adr-1 --approve");
    let approved = remote.tip();
    ben.ok("comment adr-1 No --request-changes");
    ana.ok("config gate.approvals 2");
    eve.ok("claims");
    push(eve.git(&format!("commit-tree -m Merge -p {approved} -p {REF} {approved}^{{tree}}")));
    for clone in [ana, &world.clone("new")] {
        assert_eq!(clone.ok("review adr-1")["changes_requested_by"], json!(["Ben"]));
        assert_eq!(clone.run("config gate.approvals").stdout.trim(), "2");
    }

    forge("sed -i '/gate.approvals/d' ledger.yaml");
    forge("echo [ > ledger.yaml");
    ana.ok("comment adr-1 Hello");
    assert_eq!(ben.run("config gate.approvals").stdout.trim(), "2");

    forge("sed -i 's/^status: draft/status: active/' adrs/*");
    forge("sed -i 's/^status: active/status: deprecated/' adrs/*");
    ana.ok("restore adr-1");
    team.check_that_nothing_is_approved();

    ana.all("accept adr-1 --force\nrenew adr-1 --reason 'Still true'");
    assert!(!ben.run("list").stdout.contains("amended"));
    forge("printf '\\n## Decision\\n\\nThe opposite.\\n' >> $(ls adrs/*)");
    says(ben.run("list").stdout, "amended");
}

#[test]
fn a_restore_needs_no_admin_for_approvals_and_names_a_lost_revocation() {
    skip_unless!(has_program("ssh-keygen"), "ssh-keygen");
    let world = World::unverified();
    let Team { remote, ana, ben, eve } = &Team::new(&world);
    eve.ok("claims");
    let backup = remote.tip();
    ben.ok("comment adr-1 --approve");
    ana.ok("key revoke Ben");
    ben.ok("claims");
    remote.land(&backup);
    eve.ok("new task Meanwhile");
    says(&ben.ok("sync --restore")["warnings"], "the key of Ben is valid again");
    assert_eq!(column(&eve.ok("get adr-1")["comments"], "kind"), ["unsigned_approval"]);
    eve.ok("verify");
}

#[test]
fn signing_works_wherever_gits_own_does() {
    skip_unless!(has_program("ssh-keygen"), "ssh-keygen");
    for set_up in [
        "git config user.signingkey '~/key'",
        "git config user.signingkey 0A46826A; git config --unset gpg.format; git config forgeplan.signingKey ~/key",
        "ssh-keygen -q -s ~/key -I ana -n ana ~/key.pub; git config user.signingkey ~/key-cert.pub",
        "printf '#!/bin/sh\\nexec ssh-keygen \"$@\"' > ~/signer; chmod +x ~/signer
         git config gpg.ssh.program '~/signer'; git config user.signingkey ~/key",
        "eval $(ssh-agent -s -a $WORLD/agent); trap 'kill $SSH_AGENT_PID' EXIT; ssh-add -q ~/key
         git config gpg.ssh.defaultKeyCommand 'ssh-add -L'",
    ] {
        let world = World::new();
        let repo = world.repo("a");
        repo.ok("new task One");
        repo.sh(&format!(
            "ssh-keygen -q -t ed25519 -N '' -f ~/key; git config gpg.format ssh; {set_up}; forgeplan key add Ana ~/key.pub"
        ));
        assert_eq!(column(&repo.ok("key list")["keys"], "name"), ["Ana"], "{set_up}");
    }
}

#[test]
fn the_fix_for_a_missing_key_leaves_the_signing_of_commits_alone() {
    skip_unless!(has_program("ssh-keygen"), "ssh-keygen");
    let world = World::new();
    let repo = world.repo("a");
    repo.sh("ssh-keygen -q -t ed25519 -N '' -f ~/key; git config user.signingkey 0A46826A");
    let refusal = repo.refused("key add Ana ../home/key.pub", "invalid_input");
    says(&refusal["message"], "is not an SSH key");
    says(&refusal["_next_action"], "git config forgeplan.signingKey");
}

#[test]
fn a_person_is_their_key_and_an_admin_settles_what_others_cannot() {
    skip_unless!(has_program("ssh-keygen"), "ssh-keygen");
    let world = World::new();
    let Team { ana, ben, eve, .. } = &Team::new(&world);
    ben.sh("git config user.name Okafor; forgeplan comment adr-1 No --request-changes");
    eve.ok("comment adr-1 No --request-changes");
    assert_eq!(ana.ok("review adr-1")["changes_requested_by"], json!(["Ben", "Eve"]));
    says(
        &eve.refused("review adr-1 --dismiss Ben -m Gone", "validation_failed")["message"],
        "no admin's key",
    );
    says(&eve.ok("comment adr-1 --approve")["warnings"], "is no approval");
    ana.ok("review adr-1 --dismiss Ben -m Gone");
    ben.ok("comment adr-1 --approve");
    ana.ok("accept adr-1");

    ana.all("config land.approvals 1\nnew task One\nrun --jobs 1 --agent m --commit -- touch one");
    says(&ana.ok("comment task-1 --approve")["warnings"], "land.self is not true");
    ben.refused("config land.self true", "validation_failed");
    ana.all("config land.self true\nland --check true");
    says(ana.run("audit TASK-001").stdout, "approved by Ana, who ran it (signed)");
    ben.refused("audit --accept HEAD --reason Fine", "validation_failed");
    ana.ok("audit --accept HEAD --reason Fine");
    ben.ok("audit HEAD --strict --require-approval");
}

#[test]
fn a_fork_from_before_a_revocation_gains_nothing() {
    skip_unless!(has_program("ssh-keygen"), "ssh-keygen");
    for revenge in ["key list", "key revoke Ana"] {
        let world = World::unverified();
        let Team { remote, ana, eve, .. } = &Team::new(&world);
        world.write("open", "");
        ana.ok("key add Eve ../Eve.pub --role admin");
        let before = remote.tip();
        // Eve goes on in a remote of her own making, while the team's waits.
        eve.all(&format!(
            "config land.approvals 1\nconfig land.approvals 2\naccept adr-1 --force\n{revenge}"
        ));
        let fork = remote.tip();
        remote.git(&format!("update-ref {REF} {before}"));
        ana.all("key revoke Eve\nkey list");
        let honest = remote.tip();
        remote.git(&format!(
            "update-ref {REF} $(git commit-tree -p {fork} -p {honest} -m Merge {fork}^{{tree}})"
        ));
        for clone in [ana, &world.clone("fresh")] {
            assert_eq!(clone.ok("get adr-1")["status"], "draft", "{revenge}");
            assert!(!clone.ok("key list")["keys"][2]["revoked_at"].is_null());
        }
        assert!(ana.ok("key list")["keys"][0]["revoked_at"].is_null());
    }
}

#[test]
fn only_an_admin_removes_a_comment_of_someone_else() {
    skip_unless!(has_program("ssh-keygen"), "ssh-keygen");
    let world = World::new();
    let Team { ana, ben, eve, .. } = &Team::new(&world);
    eve.ok("comment adr-1 'Something rude'");
    eve.ok("update adr-1 --hold 'Something ruder'");
    ben.refused("comment adr-1 --remove 1 -m Rude", "validation_failed");
    ben.refused("comment adr-1 --remove 2 -m Rude", "validation_failed");
    says(ben.run("get adr-1").stdout, "Something rude");

    ana.ok("comment adr-1 --remove 1 -m Rude");
    ana.ok("comment adr-1 --remove 2 -m Rude");

    assert!(!ben.run("get adr-1").stdout.contains("Something rude"));
    says(ben.run("log --forced").stdout, "ADR-001");
    ben.ok("verify");
}
