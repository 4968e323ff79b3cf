//! The manual against the binary.

use std::path::Path;

use pulldown_cmark::{Event, Options, Parser, Tag};

use crate::prelude::*;

#[test]
fn the_command_reference_is_what_help_says() {
    let world = World::new();
    let mut reference = "# Commands\n\nGenerated from `--help`. To refresh it: `UPDATE_DOCS=1 \
                         cargo test command_reference`.\n"
        .to_owned();
    let nowhere = world.at("nowhere");
    reference += &format!("\n```text\n{}```\n", nowhere.run("help all").stdout);
    for command in commands(&nowhere) {
        let shown = without_global_options(&nowhere.run(&format!("{command} -h")).stdout);
        let lines: Vec<&str> = shown.lines().map(str::trim_end).collect();
        reference += &format!("\n## forgeplan {command}\n\n```text\n{}\n```\n", lines.join("\n"));
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &reference).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == reference,
        "run UPDATE_DOCS=1 cargo test command_reference"
    );
}

/// Outside a repository, a command whose arguments are in order either works or says where it is.
#[test]
fn every_command_has_examples_that_parse() {
    let world = World::new();
    let nowhere = world.at("nowhere");
    world.write("nowhere/goals.md", "Fewer steps.");
    world.write("nowhere/template.md", "## Why");
    world.write("nowhere/answer.json", "{}");
    for command in commands(&nowhere) {
        let help = nowhere.run(&format!("{command} -h")).stdout;
        let (_, examples) = help.split_once("Examples:\n").expect("it has examples");
        for example in examples.lines() {
            let line = example.trim().strip_prefix("forgeplan ").unwrap().replace('~', ".");
            assert!(line.starts_with(&command), "{example} is no example of {command}");
            let output = nowhere.run(&line);
            let printed = output.stdout + &output.stderr;
            let got_past_its_arguments = output.code == 0
                || printed.contains("is not in a git repository")
                || printed.contains("Error: --watch needs a terminal");
            assert!(got_past_its_arguments, "{example}: {printed}");
        }
    }
}

#[test]
fn completions_and_man_pages() {
    let world = World::new();
    let nowhere = world.at("nowhere");
    says(nowhere.run("completions bash").stdout, "forgeplan __complete");
    says(nowhere.run("completions powershell").stdout, "ttl-minutes");
    nowhere.ok("man pages");
    says(world.read("nowhere/pages/forgeplan-claim.1"), "renew your claim");
}

#[test]
fn the_quickstart_tells_its_story() {
    let world = World::new();
    let story = world.at("nowhere").sh(&format!(
        "FORGEPLAN={BINARY} sh {}/docs/quickstart.sh 2>&1",
        env!("CARGO_MANIFEST_DIR")
    ));
    [
        "Created: .forgeplan/prds/prd-001",
        "is claimed by worker-1",
        "Claimed PRD-001 for worker-2",
        "all kept the rules",
    ]
    .iter()
    .for_each(|part| says(&story, part));
}

#[test]
fn a_hint_that_would_not_parse_is_noticed() {
    assert_eq!(hints::fault_in("wait, then: forgeplan release X --done"), None);
    for hint in ["forgeplan claim", "see `forgeplan log --gone`", "then: forgeplan get 'X"] {
        assert!(hints::fault_in(hint).is_some(), "{hint}");
    }
}

#[test]
fn a_hint_keeps_the_folder_that_was_named() {
    let world = World::new();
    world.repo("a").ok("new prd One");
    let outside = world.at("nowhere");
    assert_eq!(outside.follow(&outside.ok("-C ../a search one"))["id"], "PRD-001");
}

/// Where a page's links lead, and the anchors that GitHub gives its headings.
fn links_and_anchors(page: &Path) -> (Vec<String>, Vec<String>) {
    let text = std::fs::read_to_string(page).unwrap();
    let mut links = Vec::new();
    let mut anchors = Vec::new();
    for (event, range) in Parser::new_ext(&text, Options::ENABLE_TABLES).into_offset_iter() {
        match event {
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                links.push(dest_url.into_string());
            }
            Event::Start(Tag::Heading { .. }) => {
                let title = text[range].trim_start_matches('#').trim().to_lowercase();
                let is_kept = |c: &char| c.is_alphanumeric() || " -_".contains(*c);
                anchors.push(title.chars().filter(is_kept).collect::<String>().replace(' ', "-"));
            }
            _ => {}
        }
    }
    (links, anchors)
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let top = Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut pages = vec![top.join("README.md"), top.join("CHANGELOG.md")];
    pages.extend(top.join("docs").read_dir().unwrap().map(|entry| entry.unwrap().path()));
    pages.retain(|page| page.extension().is_some_and(|extension| extension == "md"));
    let mut broken = Vec::new();
    for page in &pages {
        for link in links_and_anchors(page).0.iter().filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_anchor = || links_and_anchors(&target).1.iter().any(|known| known == anchor);
            if !target.exists() || !(anchor.is_empty() || has_anchor()) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}
