//! Tables of cases for trust: which statements count, what they do to the keys, what survives a
//! merge, and which act a change needs.
//!
//! A history is written as steps such as `ana: add ben reviewer`. The name before the colon is the
//! key that signs, and `-` leaves the statement unsigned. Every verdict is on ADR-001.

use ssh_key::private::Ed25519Keypair;
use ssh_key::{HashAlg, LineEnding, PrivateKey};

use super::*;
use crate::model::Event;
use crate::model::layout::{META, thread_path};
use crate::model::settings::Setting;
use crate::model::ssh_key::{NAMESPACE, Signature};
use crate::model::text::joined;
use crate::plan::rules::FileChange;
use crate::plan::text_digests::text_digest;

/// The steps that make ana and dee admins, and ben a reviewer.
const TEAM: &str = "ana: add ana admin, ana: add ben reviewer, ana: add dee admin";
const ADR_PATH: &str = ".forgeplan/adrs/adr-001-a.md";

fn adr() -> Id {
    "ADR-001".parse().unwrap()
}

fn adr_file(header: &str, body: &str) -> String {
    format!("---\nid: ADR-001\n{header}\n---\n{body}\n")
}

fn digest_of(body: &str) -> String {
    text_digest(&Artifact::parse(ADR_PATH, adr_file("", body).as_bytes()).unwrap())
}

/// Derives a key from its name, so that each name always has the same one.
fn private_key(name: &str) -> PrivateKey {
    let mut seed = [0; 32];
    seed[..name.len()].copy_from_slice(name.as_bytes());
    Ed25519Keypair::from_seed(&seed).into()
}

fn sign(signer: &str, namespace: &str, text: String) -> StoredStatement {
    let signature = (signer != "-").then(|| {
        let signed = private_key(signer).sign(namespace, HashAlg::Sha512, text.as_bytes());
        Signature::from_armored(&signed.unwrap().to_pem(LineEnding::LF).unwrap())
    });
    StoredStatement { text, signature }
}

/// Parses an act. `add ben reviewer laptop` gives ben the key `laptop`, and not the key `ben`.
fn parse_act(text: &str) -> Act {
    let agent = |name: &str| name.parse::<Agent>().unwrap();
    let add_key = |name: &str, role: &str, key: &str| Act::AddKey {
        name: agent(name),
        role: role.parse().unwrap(),
        key: private_key(key).public_key().to_openssh().unwrap().try_into().unwrap(),
    };
    let verdict = |name: &str| Verdict {
        id: adr(),
        by: agent(name),
        digest: Some(digest_of("Text")),
        commit: None,
        involvement: Default::default(),
    };
    let texts = || Texts::from([(adr(), digest_of("Text"))]);
    match Vec::from_iter(text.split(' '))[..] {
        ["add", name, role] => add_key(name, role, name),
        ["add", name, role, key] => add_key(name, role, key),
        ["revoke", name] => Act::RevokeKey { name: agent(name) },
        ["approve", name] => Act::Approve(verdict(name)),
        ["object", name] => Act::RequestChanges(verdict(name)),
        ["dismiss", name] => Act::Dismiss { id: adr(), name: agent(name) },
        ["withdraw", name] => Act::Withdraw { id: adr(), name: agent(name) },
        ["activate"] => Act::Activate(texts()),
        ["force"] => Act::Force(texts()),
        ["accept"] => Act::AcceptBreach { commit: "abc".into() },
        ["gates"] => {
            let mut settings = Settings::default();
            settings.set(Setting::GateApprovals, Some(2.into()));
            Act::SetGates(settings.gates())
        }
        _ => panic!("no such act: {text}"),
    }
}

/// A ledger's trust at its tip. A commit is named by all the steps that lead to it.
#[derive(Clone, Default)]
struct History {
    trust: Trust,
    tip: String,
}

impl History {
    fn new(steps: &str) -> Self {
        Self::default().followed_by(steps)
    }

    /// Returns the history with more steps, each of which must count.
    fn followed_by(&self, steps: &str) -> Self {
        let mut history = self.clone();
        for step in steps.split(", ").filter(|step| !step.is_empty()) {
            let checked = history.trust.check(&history.state(step), &history.tip).unwrap();
            history.tip += &format!("/{step}");
            if !history.trust.has_keys() {
                history.trust.start(&history.tip, Gates::default(), Texts::new());
            }
            let time = Time::from_unix(history.tip.len() as i64);
            history.trust.record(checked, &history.tip, time);
        }
        history
    }

    /// Returns the statement that the next commit needs for this step.
    fn state(&self, step: &str) -> StoredStatement {
        let (signer, act) = step.split_once(": ").unwrap();
        sign(signer, NAMESPACE, self.trust.statement(parse_act(act), &self.tip).render())
    }

    /// Returns why a statement would not count in the next commit, or "counts".
    fn judge(&self, statement: &StoredStatement) -> String {
        match self.trust.check(statement, &self.tip) {
            Ok(_) => "counts".into(),
            Err(fault) => fault.rsplit(": ").next().unwrap().into(),
        }
    }
}

/// Lists the owner of each valid key, and then each latest verdict as `name+` or `name-`.
fn summary(trust: &Trust) -> String {
    let owners = trust.valid_keys().map(|key| key.name.to_string());
    let verdicts = approval::latest(&trust.verdicts(&adr(), &[])).into_iter().map(|verdict| {
        let sign = if verdict.kind == CommentKind::Approved { '+' } else { '-' };
        format!("{}{sign}", verdict.author)
    });
    joined(owners.chain(verdicts), " ")
}

#[test]
fn the_first_key_is_an_admin_s_own() {
    for (step, expected) in [
        ("ana: add ana admin", "counts"),
        ("ana: add ana reviewer", "the first key must be an admin's"),
        ("ben: add ana admin", "the first key must sign the statement that adds it"),
        ("-: add ana admin", "the first key must sign the statement that adds it"),
        ("ana: approve ana", "the first key must be an admin's"),
    ] {
        let history = History::default();
        assert_eq!(history.judge(&history.state(step)), expected, "{step}");
    }
}

#[test]
fn a_statement_counts_only_with_the_signature_that_it_needs() {
    const NO_ADMIN: &str = "no admin's key signed it";
    let team = History::new(TEAM);
    for (earlier, step, expected) in [
        ("", "ben: approve ben", "counts"),
        ("", "ben: approve BEN", "counts"),
        ("", "ana: approve ben", "no key of ben signed it"),
        ("", "-: approve ben", "no key of ben signed it"),
        ("", "cy: approve cy", "cy has no key"),
        ("", "-: object ben", "counts"),
        ("", "-: object cy", "counts"),
        ("", "-: withdraw cy", "counts"),
        ("", "-: withdraw ben", "ben has a key, so they lift their objection by approving"),
        ("", "-: activate", "counts"),
        ("", "dee: dismiss ben", "counts"),
        ("", "ben: dismiss cy", NO_ADMIN),
        ("", "ana: gates", "counts"),
        ("", "ben: gates", NO_ADMIN),
        ("", "ana: force", "counts"),
        ("", "-: force", NO_ADMIN),
        ("", "ana: accept", "counts"),
        ("", "ben: accept", NO_ADMIN),
        ("", "dee: add cy admin", "counts"),
        ("", "ben: add cy reviewer", NO_ADMIN),
        ("", "cy: add cy admin", NO_ADMIN),
        ("", "ana: add cy reviewer ben", "that key is already ben's"),
        ("", "ana: revoke ana", "counts"),
        ("", "ben: revoke ben", NO_ADMIN),
        ("", "ana: revoke cy", "cy has no key"),
        ("ana: revoke dee", "ana: revoke ana", "ana is the last admin"),
        ("ana: revoke dee, ana: add ana admin laptop", "ana: revoke ana", "ana is the last admin"),
        ("ana: revoke dee", "dee: gates", NO_ADMIN),
        ("ana: revoke ben", "ben: approve ben", "ben has no key"),
        ("ana: add ben reviewer laptop", "laptop: approve ben", "counts"),
        (
            "ana: revoke ben, ana: add ben reviewer laptop",
            "ben: approve ben",
            "no key of ben signed it",
        ),
    ] {
        let history = team.followed_by(earlier);
        assert_eq!(history.judge(&history.state(step)), expected, "{earlier}; {step}");
    }
}

#[test]
fn a_statement_counts_only_in_its_own_place() {
    const MOVED: &str = "it was made for another point in the ledger's history";
    let team = History::new(TEAM);
    for (step, meanwhile, expected) in [
        ("ben: approve ben", "dee: approve dee, ana: gates", "counts"),
        ("ben: approve ben", "ben: approve ben", MOVED),
        ("ben: approve ben", "-: object ben", MOVED),
        ("ana: add cy admin", "ben: approve ben", "counts"),
        ("ana: add cy admin", "ana: add cy admin, ana: revoke cy", MOVED),
        ("ana: dismiss cy", "ana: dismiss cy, -: object cy", MOVED),
        ("-: object cy", "ana: gates, ben: approve ben", "counts"),
    ] {
        let judged = team.followed_by(meanwhile).judge(&team.state(step));
        assert_eq!(judged, expected, "{step}, after {meanwhile}");
    }

    let approval = team.state("ben: approve ben");
    let other_ledger = History::new("dee: add dee admin, dee: add ben reviewer");
    let edited = approval.text.replace("ADR-001", "ADR-002");
    for (statement, expected) in [
        (other_ledger.state("ben: approve ben"), "it was made for another ledger"),
        (StoredStatement { text: edited, ..approval.clone() }, "no key of ben signed it"),
        (sign("ben", "git", approval.text.clone()), "no key of ben signed it"),
        (sign("ben", NAMESPACE, "{".into()), "its statement cannot be read"),
    ] {
        assert_eq!(team.judge(&statement), expected, "{}", statement.text);
    }
}

#[test]
fn statements_add_and_revoke_keys_and_verdicts() {
    let team = History::new(TEAM);
    for (steps, expected) in [
        ("", "ana ben dee"),
        ("ana: add cy reviewer", "ana ben dee cy"),
        ("ana: revoke ben", "ana dee"),
        ("ana: add ben reviewer laptop", "ana ben dee ben"),
        ("ana: add ben reviewer laptop, ana: revoke BEN", "ana dee"),
        ("ana: revoke ben, ana: add ben admin, ben: revoke ana", "dee ben"),
        ("ben: approve ben, ana: revoke ben", "ana dee ben+"),
        ("-: object ben, ben: approve ben", "ana ben dee ben+"),
        ("ben: approve ben, -: object ben", "ana ben dee ben-"),
        ("-: object ben, ana: dismiss ben", "ana ben dee"),
        ("ben: approve ben, ana: dismiss ben", "ana ben dee ben+"),
        ("-: object cy, -: withdraw cy", "ana ben dee"),
    ] {
        assert_eq!(summary(&team.followed_by(steps).trust), expected, "{steps}");
    }
}

#[test]
#[rustfmt::skip]
fn a_merge_hides_no_revocation_and_no_objection() {
    let fork = History::new(TEAM);
    // Each row has the two sides, the steps that the clone had seen, and what is then trusted.
    for (one, other, remembered, expected) in [
        ("ben: approve ben", "", "", "ana ben dee ben+"),
        ("ana: add cy reviewer", "ben: approve ben", "", "ana ben dee cy"),
        ("ben: approve ben", "-: object cy", "", "ana ben dee ben+ cy-"),
        ("ben: approve ben", "-: object ben", "", "ana ben dee ben-"),
        ("-: object cy, ana: dismiss cy", "-: object cy", "", "ana ben dee"),
        ("ana: revoke ben", "dee: add cy admin, dee: gates", "", "ana dee cy"),
        ("ana: revoke ben", "ben: approve ben", "", "ana dee"),
        ("ana: revoke dee", "dee: add cy admin, cy: gates, cy: force", "", "ana ben"),
        ("ana: revoke dee", "dee: add cy admin, -: object ben", "", "ana ben ben-"),
        ("dee: gates, ana: revoke dee", "dee: gates", "", "ana ben"),
        ("ana: revoke dee", "dee: revoke ana", "ana: revoke dee", "ana ben"),
        ("ana: revoke dee", "dee: revoke ana", "dee: revoke ana", "ben dee"),
        ("ana: revoke dee", "dee: revoke ana", "", "ben"),
    ] {
        let [one_side, other_side, remembered] =
            [one, other, remembered].map(|steps| fork.followed_by(steps).trust);
        for sides in [[&one_side, &other_side], [&other_side, &one_side]] {
            let merged = Trust::after_merge(&sides, &remembered, || Ok(fork.trust.clone()));
            assert_eq!(summary(&merged.unwrap()), expected, "{one} | {other}");
        }
    }
}

/// Returns the name of the act that a commit needs, or "nothing". Its trailers are separated by
/// commas.
fn act_needed(trust: &Trust, trailers: &str, change: FileChange) -> String {
    let mut message = String::from("subject\n\n");
    for trailer in trailers.split(", ").chain(["Agent: ana", "Sequence: 10", "Operation: o"]) {
        message += &format!("Forgeplan-{trailer}\n");
    }
    let act = trust.required_act(&Event::parse(&message).unwrap(), &[change]);
    act.map_or("nothing".into(), |act| {
        format!("{act:?}").chars().take_while(char::is_ascii_alphabetic).collect()
    })
}

#[test]
#[rustfmt::skip]
fn each_change_needs_its_act() {
    let change = |path: &str, before: &str, after: &str| FileChange {
        path: path.into(),
        before: Some(before.into()),
        after: Some(after.into()),
    };
    let settings = |after: &str| change(META, "format: 2", &format!("format: 2\nsettings: {{{after}}}"));
    let thread = |entries: &[(&str, &str)]| {
        let entries = entries.iter().map(|(author, kind)| {
            format!("- {{author: {author}, at: 2026-04-26T10:00:00Z, kind: {kind}}}\n")
        });
        change(&thread_path(&adr()), "", &String::from_iter(entries))
    };
    let decision = |header: &str, body: &str| change(ADR_PATH, "", &adr_file(header, body));
    let active = |body: &str| decision("status: active", body);
    let accepted_as = |text: &str| format!("status: active\naccepted_as: '{}'", digest_of(text));
    let note = change(".forgeplan/notes/note-001-a.md", "", "---\nid: NOTE-001\nstatus: active\n---\n");
    let no_keys = Trust::default();
    let team = History::new(TEAM).trust;
    let accepted = History::new(TEAM).followed_by("ana: force").trust;
    let cases = [
        (&no_keys, "Action: activate", active("Text"), "nothing"),
        (&team, "Action: config", settings("gate.approvals: 2"), "SetGates"),
        (&team, "Action: config", settings("land.protect: [ci]"), "SetGates"),
        (&team, "Action: config", settings("work.attempts: 5"), "nothing"),
        (&team, "Action: config", change(META, "{", "format: 2\nsettings: {gate.approvals: 2}"), "nothing"),
        (&team, "Action: config", change(META, "format: 2\nsettings: {gate.approvals: 2}", "format: 2"), "nothing"),
        (&team, "Action: accept, Accepts: abc", settings(""), "AcceptBreach"),
        (&team, "Action: comment", thread(&[("ben", "comment")]), "nothing"),
        (&team, "Action: comment", thread(&[("ben", "approved")]), "Approve"),
        (&team, "Action: comment", thread(&[("ben", "changes_requested")]), "RequestChanges"),
        (&team, "Action: comment", thread(&[("ana", "dismissed, dismisses: cy")]), "Dismiss"),
        (&team, "Action: comment", thread(&[("ben", "dismissed, dismisses: ben")]), "Dismiss"),
        (&team, "Action: comment", thread(&[("cy", "dismissed, dismisses: cy")]), "Withdraw"),
        (&team, "Action: comment", thread(&[("ben", "approved"), ("dee", "approved")]), "Force"),
        (&team, "Action: join", thread(&[("ben", "approved")]), "Force"),
        (&team, "Action: join", thread(&[("ben", "changes_requested")]), "nothing"),
        (&team, "Action: update", decision("status: draft", "Text"), "nothing"),
        (&team, "Action: activate", note, "nothing"),
        (&team, "Action: activate", active("Text"), "Activate"),
        (&team, "Action: update", active("Text"), "Activate"),
        (&team, "Action: activate, Forced: true", active("Text"), "Force"),
        (&team, "Action: import", active("Text"), "Force"),
        (&accepted, "Action: tag", decision(&accepted_as("Text"), "Text"), "nothing"),
        (&accepted, "Action: update", decision(&accepted_as("Text"), "Amended"), "nothing"),
        (&accepted, "Action: activate", decision(&accepted_as("Amended"), "Amended"), "Activate"),
    ];
    for (number, (trust, trailers, change, expected)) in cases.into_iter().enumerate() {
        assert_eq!(act_needed(trust, trailers, change), expected, "case {number}: {trailers}");
    }
}
