//! Text made of the pieces that our parsers look for, in any order, must never make one panic.

use forgeplan::git::Push;
use forgeplan::git::url::redact;
use forgeplan::model::layout::LedgerPath;
use forgeplan::model::text::is_control;
use forgeplan::model::time::PastTime;
use forgeplan::model::{
    Action, Agent, Artifact, Document, Event, Id, Identity, Meta, Slot, Time, layout,
};
use forgeplan::plan::outline::mentions;
use forgeplan::plan::pattern::Pattern;
use forgeplan::plan::search::{Query, SearchDocument};
use forgeplan::plan::section_write::{self, SectionMode, SectionWrite};
use forgeplan::plan::{ArtifactSummary, validate};
use proptest::prelude::*;

fn soup(pieces: &'static str) -> impl Strategy<Value = String> {
    let piece = prop::sample::select(pieces.split('¦').map(String::from).collect::<Vec<_>>());
    prop::collection::vec(prop_oneof![9 => piece, 1 => any::<char>().prop_map(String::from)], 0..24)
        .prop_map(|pieces| pieces.concat())
}

const YAML: &str = "---\n¦\n¦\r\n¦\r¦id: ¦PRD-1¦status: ¦links:¦- ¦target: ¦tags: ¦done: \
                    ¦valid_until: ¦expires_at: ¦format: ¦counters: ¦2026-01-01¦[¦]¦{¦}¦&a ¦*a¦!t \
                    ¦? ¦: ¦|¦#¦\"¦ ¦é¦\u{feff}¦99999999999999999999";
const MARKDOWN: &str = "\n¦\n\n¦\r¦# ¦## ¦Goals¦Related¦Affected \
                        Files¦---¦===¦```¦<!--¦-->¦<div>¦|¦|-|¦- ¦> ¦    ¦\t¦verdict: \
                        ¦supports¦id: x¦RFC-¦1¦é¦İ¦{{¦}}¦`¦a/b¦\0";

proptest! {
    #![proptest_config(super::config())]

    #[test]
    fn ids_print_as_they_parse_and_stay_in_their_folder(text in soup("prd¦PROB¦-¦0¦7¦4294967296¦.¦..¦/¦_¦ ¦é¦x")) {
        mentions(&text).for_each(drop);
        let _ = (Id::leading(&text), text.parse::<PastTime>(), LedgerPath::parse(&format!(".forgeplan/{text}")));
        if let Ok(id) = text.parse::<Id>() {
            prop_assert_eq!(id.to_string().parse::<Id>().unwrap(), id.clone());
            let path = layout::claim_path(&id);
            prop_assert_eq!(LedgerPath::parse(&path), Some(LedgerPath::Claim(id)));
        }
    }

    #[test]
    fn any_header_is_refused_or_survives_a_rewrite(header in soup(YAML)) {
        let _ = (Meta::parse(header.as_bytes()), Slot::read(&"X".parse().unwrap(), header.as_bytes(), Time::from_unix(0)));
        let file = format!("---\nid: PRD-1\n{header}\n---\n");
        let _ = Artifact::parse("path", file.as_bytes());
        if let Ok(document) = Document::parse(file.as_bytes()) {
            let rewritten = Document::parse(document.render().as_bytes()).unwrap();
            prop_assert!(document.keys().all(|key| rewritten.get(key.clone()) == document.get(key.clone())));
        }
    }

    #[test]
    fn any_body_can_be_analysed(body in soup(MARKDOWN), kind in "PRD|EVID") {
        let artifact = Artifact::parse("path", format!("---\nid: {kind}-1\n---\n{body}").as_bytes()).unwrap();
        let _ = (ArtifactSummary::new(&artifact), validate::validate(&artifact, None, &[]));
        let query = Query::parse("é goals").unwrap();
        let _ = (query.rank(&[SearchDocument::new(&artifact)]).len(), query.best_line(&artifact));
        if let Ok(SectionWrite { body: filled, .. }) = section_write::write(artifact.body(), "Goals", "marker", SectionMode::Replace) {
            prop_assert!(filled.contains("\nmarker\n"));
        }
    }

    #[test]
    fn no_text_becomes_a_trailer(text in soup("\n¦\n\n¦\r¦Forgeplan-¦Forced: true¦Id: X¦Sequence: ¦Action: claim¦1¦: ¦ ")) {
        let _ = Event::parse(&text);
        let event = Event { statement: None, carrier: None, recovers: None, check: None,
accepts: None, reason: None,
            subject: format!("x{text}"),
            action: Action::Claim.into(),
            ids: Vec::new(),
            agent: Identity::named(Agent::from_prose(&text)),
            actor: None,
            forced: false,
            evidence: None,
            swept: Vec::new(),
            sequence: 1,
            position: forgeplan::model::event::CheckoutPosition { branch: Some(text), commit: None },
            operation: "o".into(),
        };
        let read = Event::parse(&event.message(false)).unwrap();
        prop_assert_eq!(Event { subject: event.subject.clone(), position: event.position.clone(), ..read }, event);
    }

    /// A hook's words reach us inside the summary of a refusal.
    #[test]
    fn no_reason_turns_a_refused_push_into_an_accepted_one(reason in soup("\t¦!¦=¦*¦ ¦a:b¦[rejected]¦[up to date]¦Done¦\u{1b}")) {
        let stdout = format!("To origin\n!\ta:b\t[remote rejected] ({})\nDone\n", reason.replace('\n', " "));
        let verdict = Push::parse(&stdout, "");
        prop_assert!(matches!(&verdict, Some(Push::Rejected(failure)) if !failure.message.contains(is_control)), "{verdict:?}");
    }

    #[test]
    fn a_password_never_survives_redaction(before in soup("a¦ ¦://¦@¦:¦/"), password in "[a-z@:%]{0,3}[a-z][a-z/@%]{0,3}", path in "[a-z/@:]{0,6}") {
        let text = redact(&format!("{before} https://ana:SECRET{password}@host/{path}"));
        prop_assert!(!text.contains("SECRET"), "{text}");
    }

    #[test]
    fn any_two_patterns_can_be_compared(a in soup("a¦é¦/¦*¦**¦?¦[¦]¦{¦}¦,¦.¦\\"), b in soup("a¦é¦/¦*¦.¦]")) {
        prop_assert!(Pattern::new(&a).touches(&Pattern::new(&a)));
        let _ = Pattern::new(&a).touches(&Pattern::new(&b));
    }

    /// The file is made first, and two patterns are then made to match it.
    #[test]
    fn patterns_that_match_one_file_touch(folders in prop::collection::vec("[ab]{1,2}", 0..4), name in "[ab]{1,2}\\.(rs|md)", choices in any::<[[u8; 5]; 2]>()) {
        let parts = [folders, vec![name]].concat();
        let [a, b] = choices.map(|choices| matching(&parts, choices));
        prop_assert!(Pattern::new(&a).touches(&Pattern::new(&b)), "{a} and {b} match {parts:?}");
    }
}

/// A path, a folder or a glob that matches the file with these parts.
fn matching(parts: &[String], choices: [u8; 5]) -> String {
    let mut pattern = Vec::new();
    for (part, choice) in parts.iter().zip(choices) {
        match choice % 8 {
            0 if !pattern.is_empty() => break,
            1 => pattern.push("*".into()),
            2 => pattern.push(format!("{}*", &part[..1])),
            3 => pattern.push(format!("*{}", &part[1..])),
            4 => pattern.push(format!("**/{part}")),
            5 => pattern.push(format!("{{{part},other}}")),
            _ => pattern.push(part.clone()),
        }
    }
    pattern.join("/")
}
