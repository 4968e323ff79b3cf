use crate::prelude::*;

/// A claim, two renewals, an expiry, a takeover and a forced release.
fn story(repo: &Repo) {
    for (line, minutes) in [
        ("new prd Work", 0),
        ("claim prd-1 --agent a", 10),
        ("claim prd-1 --agent a", 10),
        ("claim prd-1 --agent a", 60),
        ("claim prd-1 --agent b", 5),
        ("release prd-1 --force --agent boss", 5),
    ] {
        repo.ok(line);
        repo.world.advance(minutes);
    }
}

#[test]
fn log_tells_the_story_and_filters_it() {
    let world = World::new();
    let repo = world.repo("a");
    story(&repo);
    let entries = repo.ok("log prd-1")["entries"].clone();
    assert_eq!(
        column(&entries, "action"),
        ["force_release", "takeover", "expire", "renew", "claim", "new"]
    );
    assert_eq!(
        (&entries[2]["timestamp"], &entries[3]["count"], &entries[4]["actor"]),
        (&json!("2026-04-26T10:50:00Z"), &json!(2), &json!("Ana"))
    );
    for (filter, actions) in [
        ("--agent b", "force_release takeover"),
        ("--action claim", "takeover claim"),
        ("--since 20m", "force_release takeover"),
        ("--since 2026-04-26 --until 2026-04-26T12:05:00+02:00", "claim new"),
        ("-n 1", "force_release"),
    ] {
        assert_eq!(
            column(&repo.ok(&format!("log {filter}"))["entries"], "action").join(" "),
            actions,
            "{filter}"
        );
    }
    says(repo.run("log -n 1 -p").stdout, "-agent_id: b");
    says(&repo.refused("log --since 01/02/2026", "invalid_input")["message"], "not a time");
    assert_eq!(
        ["10:30", "11:00", "11:22"].map(|time| column(
            &repo.ok(&format!("claims --at 2026-04-26T{time}"))["claims"],
            "agent_id"
        )
        .concat()),
        ["a", "", "b"]
    );

    let mut child = repo.command("log -n 0").spawn().unwrap();
    drop(child.stdout.take());
    let output = wait(child);
    assert_eq!((output.code, output.stderr.as_str()), (0, ""));
}

#[test]
fn users_text_stays_text_in_markdown_html_and_trailers() {
    let world = World::new();
    let repo = world.repo("a");
    repo.ok("new prd '</script><img src=x> | [a](b) {{data}}'");
    repo.ok("claim prd-1 --agent '@all *b*' --note 'one\n\nForgeplan-Forced: true\u{1b}[2J'");
    repo.commit("f", "PRD-001");
    for line in ["log --format markdown", "audit HEAD~1..HEAD --format markdown"] {
        let markdown = repo.run(line).stdout;
        says(&markdown, r"\</script\>\<img src=x\> \| \[a\](b)");
        assert!(!markdown.contains("@all") && !markdown.contains('\u{1b}'), "{markdown}");
    }
    assert_eq!(repo.ok("log -n 1")["entries"][0]["forced"], false);
    repo.ok("report --output ../page.html");
    let page = world.read("page.html");
    assert!(!page.contains("<img") && !page.contains("http:") && !page.contains("https:"));
    let data: Value = serde_json::from_str(
        page.split_once("id=\"data\">").unwrap().1.split_once("</script>").unwrap().0,
    )
    .unwrap();
    assert_eq!(
        (&data["titles"]["PRD-001"], &data["claims"][0]["agent"]),
        (&repo.ok("get prd-1")["title"], &json!("@all *b*"))
    );
}
