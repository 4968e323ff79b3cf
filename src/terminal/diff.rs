//! Colours a diff for a terminal.

use super::styled::{Styled, Tone};

/// Colours each line of a unified diff by whether it is added, removed or a heading.
pub fn by_line(diff: &str) -> Vec<Styled> {
    let mut is_in_hunk = false;
    let paint = |line: &str| {
        is_in_hunk = line.starts_with("@@") || (is_in_hunk && !line.starts_with("diff "));
        let tone = match line.chars().next() {
            _ if !is_in_hunk => Tone::Faint,
            Some('@') => Tone::Name,
            Some('+') => Tone::Good,
            Some('-') => Tone::Bad,
            _ => Tone::Plain,
        };
        tone.on(line.replace('\t', "    "))
    };
    diff.lines().map(paint).collect()
}

/// Colours the `[-removed-]` and `{+added+}` parts of a diff by word. The marks stay, for a reader
/// who sees no colour.
pub fn by_word(diff: &str) -> Vec<Styled> {
    const MARKS: [(&str, &str, Tone); 2] = [("[-", "-]", Tone::Bad), ("{+", "+}", Tone::Good)];
    let mut lines = Vec::new();
    let mut open = None::<(&str, &str, Tone)>;
    for line in diff.lines() {
        if line.starts_with("@@ line ") {
            open = None;
            lines.push(Tone::Name.on(line));
            continue;
        }
        let mut painted = Styled::default();
        let mut start = 0;
        for (at, _) in line.char_indices() {
            let rest = &line[at..];
            match open {
                Some((_, end, tone)) if rest.starts_with(end) => {
                    painted.push(Tone::on(tone, &line[start..at + end.len()]));
                    open = None;
                    start = at + end.len();
                }
                Some(_) => {}
                None => {
                    open = MARKS.into_iter().find(|(mark, ..)| rest.starts_with(mark));
                    if open.is_some() {
                        painted.push(&line[start..at]);
                        start = at;
                    }
                }
            }
        }
        lines.push(painted + open.map_or(Tone::Plain, |(.., tone)| tone).on(&line[start..]));
    }
    lines
}
