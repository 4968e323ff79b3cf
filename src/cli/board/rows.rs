//! Builds the rows of the board's three tabs.

use super::feed::BoardContents;
use crate::model::text::folded;
use crate::model::work::State;
use crate::model::{Id, Time};
use crate::ops::everyday::board::{progress_bar, row_detail};
use crate::ops::everyday::{board, list};
use crate::plan::inbox;
use crate::terminal::{Styled, Tone, state};

/// One of the board's three lists.
#[derive(Clone, Copy, PartialEq)]
pub enum Tab {
    Work,
    All,
    Inbox,
}

impl Tab {
    pub fn next(self) -> Self {
        match self {
            Self::Work => Self::All,
            Self::All => Self::Inbox,
            Self::Inbox => Self::Work,
        }
    }
}

/// One line of a list: a state's heading, or an artifact with a remark beside its title.
pub enum Row {
    Heading(Styled),
    Item { id: Id, title: String, aside: Styled },
}

impl Row {
    pub fn id(&self) -> Option<&Id> {
        match self {
            Self::Heading(_) => None,
            Self::Item { id, .. } => Some(id),
        }
    }
}

/// Returns the rows of a tab that have every word of the filter in their ID, title, state, tags or
/// remark. The work tab's rows are grouped under a heading for each state.
pub fn for_tab(contents: &BoardContents, tab: Tab, filter: &str, now: Time) -> Vec<Row> {
    let words: Vec<String> = filter.split_whitespace().map(folded).collect();
    let named: Vec<Option<Id>> = words.iter().map(|word| word.parse().ok()).collect();
    let item = |id: &Id, title: &str, aside: Styled, hidden_text: &str| {
        let text = folded(&format!("{id} {title} {} {hidden_text}", aside.plain()));
        let has = |(word, named): (&String, &Option<Id>)| {
            text.contains(word) || named.as_ref() == Some(id)
        };
        words.iter().zip(&named).all(has).then(|| Row::Item {
            id: id.clone(),
            title: title.into(),
            aside,
        })
    };
    if tab == Tab::Inbox {
        let row = |need: &inbox::InboxItem| {
            item(&need.id, &need.title, format!("{} {}", need.from, need.what).into(), "")
        };
        return contents.inbox.iter().filter_map(row).collect();
    }
    if tab == Tab::All {
        let row = |row: &list::ArtifactRow| {
            let aside = Styled::dotted([row.styled_status(), state(row.state)]);
            item(&row.names.id, &row.title, aside, &crate::model::text::list(&row.tags))
        };
        return contents.all.iter().filter_map(row).collect();
    }

    let mut rows = Vec::new();
    let mut add = |name: &str, tone: Tone, items: Vec<Row>| {
        if !items.is_empty() {
            let heading = Styled::new(name.to_uppercase(), tone.style().bold());
            rows.push(Row::Heading(heading + Tone::Faint.on(format!(" {}", items.len()))));
            rows.extend(items);
        }
    };
    let open = contents.work.containers.iter().filter(|container| container.state == State::Open);
    let open = open.filter_map(|container| {
        item(&container.id, &container.title, progress_bar(container), "open")
    });
    add("open", Tone::for_state(State::Open), open.collect());
    for work in contents.work.items.chunk_by(|a, b| a.state == b.state) {
        let state = work[0].state;
        let row = |row: &board::BoardRow| {
            item(&row.id, &row.title, Tone::Faint.on(remark(row, now)), state.name())
        };
        add(state.name(), Tone::for_state(state), work.iter().filter_map(row).collect());
    }
    rows
}

/// Returns the short text beside a row's title: the reason for its state, or else its priority. The
/// state's name is dropped, since there is little room and the heading has it.
fn remark(row: &board::BoardRow, now: Time) -> String {
    match &row.reason {
        _ if row.holder.is_some() => row_detail(row, row.heard_at.map(|at| now.since(at))),
        Some(reason) => reason.without_lead().to_owned(),
        None => format!("P{}", row.priority),
    }
}
