use super::*;
use crate::model::thread::{Comment, CommentKind};
use crate::model::{Agent, Time};
use crate::plan::outline::for_reading;

struct OneDecision;

impl LinkResolver for OneDecision {
    fn page_of(
        &self,
        (IdReference::AsWritten(id) | IdReference::Here(id)): IdReference,
    ) -> Option<String> {
        (id.to_string() == "ADR-001").then(|| format!("{id}.html"))
    }
}

fn html(markdown: &str) -> String {
    body(&for_reading(markdown, "Title"), &[], &OneDecision).html.trim().to_owned()
}

#[test]
fn nothing_of_the_authors_runs_or_loads() {
    for markdown in [
        "<script>alert(1)</script>",
        "a <img src=x onerror=alert(1)> b",
        "a <b onclick=alert(1)>b</b>",
        "<details ontoggle=alert(1)>",
        "[a](javascript:alert(1))",
        "[a]( JaVa&#83;cript:alert(1))",
        "<javascript:alert(1)>",
        "javascript://host.invalid/%0aalert(1)",
        "[a]\n\n[a]: data:text/html,x",
        "![a](//example.invalid/a.png)",
        "```\"><script>\nx\n```",
    ] {
        for html in [html(markdown), note(markdown, &OneDecision)] {
            let tags = ["<script", "<img", "<a ", "<b ", "<details"];
            assert!(!tags.iter().any(|tag| html.contains(tag)), "{html}");
        }
    }
}

#[test]
fn links_lead_to_the_web_and_to_artifacts() {
    for (markdown, expected) in [
        ("See adr-1, ADR-002.", r#"<p>See <a href="ADR-001.html">adr-1</a>, ADR-002.</p>"#),
        ("[it](../adrs/adr-001-a.md)", r#"<p><a href="ADR-001.html">it</a></p>"#),
        ("[it](0001-a.html)", r#"<p><a href="ADR-001.html">it</a></p>"#),
        ("![it](https://a.invalid/a.png)", r#"<p><a href="https://a.invalid/a.png">it</a></p>"#),
        ("[it](src/a.rs) `ADR-001`", "<p>it (src/a.rs) <code>ADR-001</code></p>"),
        ("## What's new?", r#"<h2 id="section-whats-new">What's new?</h2>"#),
        ("[up](#Whats-new)", r##"<p><a href="#section-whats-new">up</a></p>"##),
        (
            "At https://a.invalid/ADR-001, not main.rs.",
            r#"<p>At <a href="https://a.invalid/ADR-001">https://a.invalid/ADR-001</a>, not main.rs.</p>"#,
        ),
    ] {
        assert_eq!(html(markdown), expected);
    }
}

#[test]
fn a_body_is_shown_as_on_github() {
    for (markdown, expected) in [
        ("## Risks\n\n## Risks", r#"<h2 id="section-risks-1">"#),
        ("| a | b |\n|---|--:|\n| 1 | 2 |", r#"<td>1</td><td><div class="right">2</div></td>"#),
        ("a<br>b<BR />c", "a<br>b<br>c"),
        (
            "So[^main].\n\n[^main]: Why.\n\nLast.",
            "Last.</p>\n<div class=\"footnote-definition\" id=\"footnote-main\">",
        ),
        ("<!-- never closed\n\n## Rest", "&lt;!-- never closed</p>\n<h2"),
        ("<details>\n<summary>More</summary>\n\nText.\n\n</details>", "<p>Text.</p>\n</details>"),
        ("<details>\n\nNever closed.", "closed.</p>\n</details>"),
        ("a <b>b\n\nc </b>", "<b>b</b></p>\n<p>c &lt;/b&gt;"),
    ] {
        assert!(html(markdown).contains(expected), "{}", html(markdown));
    }
}

#[test]
fn a_note_keeps_every_character() {
    for typed in
        ["uses __init__ and 2*3*4", "# one\ntwo\n\n    three", r"\\server\share", "- a\n1. b"]
    {
        assert_eq!(note(typed, &OneDecision), typed);
    }
    assert_eq!(
        note("> `a<b` in ADR-001, [here](https://a.invalid)\n```\n*x*\n```", &OneDecision),
        "&gt; <code>a&lt;b</code> in <a href=\"ADR-001.html\">ADR-001</a>, \
         <a href=\"https://a.invalid\">here</a>\n<pre><code>*x*\n</code></pre>"
    );
}

#[test]
fn quoted_words_are_marked_across_emphasis_and_where_they_overlap() {
    let about = |number, quote: &str| Comment {
        number: Some(number),
        quote: Some(quote.into()),
        ..Comment::new(Agent::from_prose("Ben"), Time::from_unix(0), CommentKind::Comment, "Why?")
    };
    let comments = [&about(1, "is a row"), &about(2, "row here"), &about(3, "gone")];
    assert_eq!(
        body("It is **a** row here.", &comments, &OneDecision)
            .html
            .replace("mark data-entries=", ""),
        "<p>It <\"1\">is </mark><strong><\"1\">a</mark></strong><\"1\"> </mark><\"1 2\">row</mark>\
         <\"2\"> here</mark>.</p>\n"
    );
}

#[test]
fn an_embedded_picture_is_shown_and_never_spelled_out() {
    let gif = "data:image/gif;base64,R0lGODlh";
    for (markdown, expected) in [
        (format!("![a][b]\n\n[b]: <{gif}>"), format!(r#"<p><img src="{gif}" alt="a" /></p>"#)),
        (format!("A <img width=9 src='{gif}'>"), format!(r#"<p>A <img src="{gif}" alt="" /></p>"#)),
        ("![a](data:image/bmp;base64,Qk0=)".into(), "<p>a (embedded data)</p>".into()),
    ] {
        assert_eq!(html(&markdown), expected);
    }
}
