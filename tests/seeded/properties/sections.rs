use forgeplan::plan::section_write::{SectionMode, write};
use proptest::prelude::*;

const NAMES: [&str; 5] = ["Decision", "Decision Drivers", "2. Goals", "2026-12-01 Log", "Risks"];

/// Lines that leave no fence or comment open, and make no heading of level 2.
fn harmless_lines() -> impl Strategy<Value = String> {
    let line = prop::sample::select(vec![
        "",
        "text",
        "### Detail",
        "```\n## Goals\n```",
        "<!-- a -->",
        "- item  ",
    ]);
    prop::collection::vec(line, 0..4)
        .prop_map(|lines| lines.iter().map(|line| format!("{line}\n")).collect())
}

fn any_text() -> impl Strategy<Value = String> {
    let line = prop::sample::select(vec![
        "",
        "new",
        "# Top",
        "## Risks",
        "## Decision",
        "###### Deep",
        "---",
        "===",
        "```",
        "~~~",
        "<!--",
        "-->",
        "<pre>",
        "> ## Quoted",
        "    ## Code",
        "id: X",
        "é\u{a0}ü",
    ]);
    prop::collection::vec(line, 0..6).prop_map(|lines| lines.join("\n"))
}

proptest! {
    #![proptest_config(super::config())]

    #[test]
    fn a_section_write_leaves_the_others_alone_and_a_second_changes_nothing(
        names in prop::sample::subsequence(NAMES.to_vec(), 0..=5).prop_shuffle(),
        contents in prop::collection::vec(harmless_lines(), 5),
        name in prop::sample::select(vec!["decision", "Goals", "2026-12-02 Log", "Risk", "Other"]),
        text in any_text(),
    ) {
        let sections: Vec<String> =
            names.iter().zip(&contents).map(|(name, lines)| format!("## {name}\n{lines}")).collect();
        let body = format!("# Title\n\n{}", sections.concat());
        let Ok(first) = write(&body, name, &text, SectionMode::Replace) else { return Ok(()) };

        let exact = |title: &str| title.trim_start_matches("2. ").eq_ignore_ascii_case(name);
        let target = names.iter().position(|title| exact(title)).or_else(|| {
            let is_near = |at: &usize| names[*at].to_lowercase().starts_with(&name.to_lowercase());
            (0..names.len()).find(is_near).filter(|at| contents[*at].trim().is_empty())
        });
        let (before, after) = match target {
            Some(at) => (sections[..at].concat(), sections[at + 1..].concat()),
            None => (sections.concat(), String::new()),
        };
        prop_assert!(first.body.starts_with(&format!("# Title\n\n{before}")), "{}", first.body);
        prop_assert!(first.body.ends_with(&after), "{}", first.body);
        let second = write(&first.body, name, &text, SectionMode::Replace).unwrap();
        prop_assert_eq!(second.body, first.body);
    }
}
