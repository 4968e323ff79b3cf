use super::*;

/// Reads a checklist, and describes each task as `label title [state] <the labels it waits for`.
fn tasks(text: &str) -> Vec<String> {
    let file = SourceFile { path: "tasks.md".into(), bytes: Ok(text.into()) };
    let records = read(&file, "tasks.md").unwrap().unwrap_or_default().records;
    let describe = |record: &SourceRecord| {
        let mut line = format!("{} {}", record.old_id, record.title);
        if record.work != SourceWork::Open {
            line += &format!(" [{}]", record.state_word());
        }
        for reference in &record.references {
            line += &format!(" <{}", records[reference.names[0].parse::<usize>().unwrap()].old_id);
        }
        line
    };
    records.iter().map(describe).collect()
}

#[test]
fn items_are_read_in_their_usual_spellings() {
    for (text, expected) in [
        ("- [ ] T001 [P] [US1] Add a cart", "T001 Add a cart"),
        ("* [X] **T001** [US1] [p] Add a cart", "T001 Add a cart [done]"),
        ("\u{feff}1. [x] t001a: Add a cart\r\n\r\n", "T001A Add a cart [done]"),
        ("- [] [T001] Add a cart", "T001 Add a cart"),
        ("-\u{a0}[\u{a0}]\u{a0}T001\u{a0}Add a cart", "T001 Add a cart"),
        ("- [~] 1.2 Add a cart", "1.2 Add a cart [held]"),
        ("- [ ] 3. Add a\n  cart\n  - [x] 3.1 with a total", "3 Add a cart"),
        ("- [ ] 3 carts at most", "item 1 3 carts at most"),
        (
            "## A\n- [x] Fix\n- [x] Ship\n## B\n- [ ] 2.0 notes",
            "item 1 Fix [done], item 2 Ship [done], item 3 2.0 notes",
        ),
        ("- Cart\n  - [ ] Add it", "item 1 Add it"),
        ("- [x](https://example.com) is a link\n- [P] means parallel\n- [ ]", ""),
        ("```\n- [ ] T001 An example\n```\n<!--\n- [ ] T002 Another\n-->", ""),
        ("# Use Redis\n\n## Status\n\nAccepted\n\n## Follow-up\n\n- [ ] Tell ops", ""),
        ("## Work\n- [ ] T1 Add\n## Success\n- [ ] Fast\n## Again\n- [ ] T1 Add", "T1 Add"),
    ] {
        assert_eq!(tasks(text).join(", "), expected, "{text}");
    }
}

#[test]
fn phases_marks_and_dependencies_give_the_order() {
    for (text, expected) in [
        ("- [ ] 1.1 a\n- [ ] 1.2 b\n## Two\n- [ ] 2.1 c", "1.1 a, 1.2 b <1.1, 2.1 c <1.2"),
        (
            "- [ ] T1 a\n- [ ] T2 [P] b\n- [ ] T3 [P] c\n- [ ] T4 d",
            "T1 a, T2 b <T1, T3 c <T1, T4 d <T2 <T3",
        ),
        ("## One\n- [ ] T1 [P] a\n## Two\n- [ ] T2 [P] b", "T1 a, T2 b <T1"),
        ("- [ ] T1 a\n- [x] T2 b\n- [ ] T3 c", "T1 a, T2 b [done], T3 c <T1"),
        ("- [ ] T1 [P] a\n- [ ] T2 [P] b (Depends on T1)", "T1 a, T2 b (Depends on T1) <T1"),
        ("- [ ] T1 [P] a\n- [ ] T2 [P] b (deps: T1)", "T1 a, T2 b (deps: T1) <T1"),
        ("- [x] T1 a\n- [ ] T2 no longer depends on T1", "T1 a [done], T2 no longer depends on T1"),
        ("- [ ] T1 a, depends on T2.\n- [ ] T2 b", "T1 a, depends on T2. <T2, T2 b"),
        (
            "- [x] T1 a\n- [x] T2 b\n- [x] T3 c\n- [ ] T4 d\n  - depends on T1–T3 and T9",
            "T1 a [done], T2 b [done], T3 c [done], T4 d <T1 <T2 <T3",
        ),
        ("- [ ] 1.1 [P] a\n- [ ] 1.2 [P] depends on the mood", "1.1 a, 1.2 depends on the mood"),
    ] {
        assert_eq!(tasks(text).join(", "), expected, "{text}");
    }
}
