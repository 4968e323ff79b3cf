//! The `search` command, which ranks artifacts and tickets by how well their titles, tags, bodies
//! and threads match some words.

use crate::model::text::list;
use crate::model::time::PastTime;
use crate::model::{Artifact, Depth, MaybeKnown, Status, layout};
use crate::operation::prelude::*;
use crate::operation::reply::{Dates, IdKeys};
use crate::plan::search::Query;
use crate::plan::{ArtifactSummary, Catalog, score};
use crate::services::filter::Filter;
use crate::terminal::status;

/// The kind and the status that a hit on an outside ticket is given.
const TICKET: &str = "ticket";

#[derive(Args, Deserialize, JsonSchema)]
pub struct Request {
    /// Words, in any script; each matches the start of a word
    query: String,
    #[command(flatten)]
    #[serde(flatten)]
    filter: Filter,
    /// Only this depth
    #[arg(long)]
    #[schemars(with = "Option<String>")]
    depth: Option<Depth>,
    /// Only what has evidence
    #[arg(long, conflicts_with = "no_evidence")]
    #[serde(default)]
    with_evidence: bool,
    /// Only what has no evidence
    #[arg(long)]
    #[serde(default)]
    no_evidence: bool,
    /// Only what was created since a date, a time or an age such as 7d
    #[arg(long, value_name = "TIME")]
    since: Option<PastTime>,
    /// How many to show; 20 by default
    #[arg(short = 'n', long)]
    limit: Option<usize>,
    /// ForgePlan 0.31 scripts pass these, for what we always do.
    #[arg(long = "keyword", alias = "no-expand", hide = true, action = clap::ArgAction::Count)]
    #[serde(skip)]
    _keyword: u8,
}

/// An artifact or a ticket that matches the query.
#[derive(Serialize)]
pub struct SearchHit {
    #[serde(flatten)]
    names: IdKeys,
    kind: String,
    status: MaybeKnown<Status>,
    title: String,
    rejected: bool,
    amended: bool,
    #[serde(flatten)]
    dates: Dates,
    score: f64,
    mode: &'static str,
    r_eff: f64,
    path: String,
    /// The number of the best matching line in the artifact's file, or `None` if the match is in
    /// the title, a tag or the thread.
    line: Option<usize>,
    /// The best matching line of the body, or else of the thread. It has at most one element.
    matched_lines: Vec<String>,
}

/// The outcome of `search`: the hits, best first.
#[derive(Serialize)]
pub struct SearchResults {
    results: Vec<SearchHit>,
    /// How many match, including those beyond the limit.
    total: usize,
    truncated: bool,
}

impl Operation for Request {
    const ABOUT: About = About::new("search", "Search titles, tags, bodies and threads")
        .examples(&["search \"rate limit\" -n 5"])
        .tool(Toolset::Core, Effect::Reads, "Ranked text search.");
    type Outcome = SearchResults;

    /// Ranks everything against the query, and returns the best hits that pass the filters, up to
    /// the limit, each with its best matching line.
    fn run(&self, cx: &Context) -> Result<Answer<SearchResults>> {
        let query = Query::parse(&self.query)?;
        let snapshot = cx.read()?;
        let now = cx.now();
        let catalog = cx.catalog(&snapshot)?;
        let texts = snapshot.search_texts()?;
        let passes_filter = self.filter.predicate(&catalog)?;
        let is_wanted = |summary: &&ArtifactSummary| {
            passes_filter(&summary.record) && self.has_wanted_depth_and_evidence(&catalog, summary)
        };
        let mut undated = 0;
        let mut results = Vec::new();
        let mut total = 0;
        for (id, rank) in query.rank(&texts) {
            let rank = (rank * 1e4).round() / 1e4;
            let is_full = results.len() == self.limit.unwrap_or(20);
            if catalog.get(id).is_none() && self.allows_tickets() {
                total += 1;
                if !is_full {
                    results.push(SearchHit::for_ticket(
                        id,
                        IdKeys::for_list_row(id, &cx.invocation.caller),
                        rank,
                        query.best_comment(&snapshot.thread(id)?),
                    ));
                }
            }
            let Some(summary) = catalog.get(id).filter(is_wanted) else { continue };
            if let Some(since) = self.since {
                let date = creation_date(&snapshot.artifact_at(&summary.path)?);
                undated += usize::from(date.is_none());
                if date.is_none_or(|date| date.latest(now) < since.earliest(now)) {
                    continue;
                }
            }
            total += 1;
            if is_full {
                continue;
            }
            let artifact = snapshot.artifact_at(&summary.path)?;
            let (line, text) = match query.best_line(&artifact) {
                Some((line, text)) => (Some(line), Some(text)),
                None => (None, query.best_comment(&snapshot.thread(id)?)),
            };
            results.push(SearchHit {
                names: IdKeys::for_list_row(id, &cx.invocation.caller),
                kind: summary.record.kind_name().to_owned(),
                status: summary.record.status.clone(),
                title: summary.record.title.clone(),
                rejected: summary.record.is_rejected,
                amended: summary.is_amended,
                dates: Dates::from_record(&summary.record),
                score: rank,
                mode: "keyword",
                r_eff: score::score(&catalog, summary, now).r_eff,
                path: artifact.path,
                line,
                matched_lines: text.into_iter().collect(),
            });
        }
        if undated > 0 {
            cx.warn(format!("--since leaves out {} with no date", count(undated, "artifact")));
        }
        let next = results.first().map_or(step("list"), |hit| {
            step(if hit.kind == TICKET { "context" } else { "get" }).on(&hit.names.id)
        });
        Ok(Answer::new(SearchResults { truncated: total > results.len(), results, total }, next))
    }
}

impl Request {
    /// Whether the artifact passes `--depth`, `--with-evidence` and `--no-evidence`.
    fn has_wanted_depth_and_evidence(&self, catalog: &Catalog, summary: &ArtifactSummary) -> bool {
        let has_evidence = || catalog.evidence(&summary.record).next().is_some();
        self.depth.is_none_or(|depth| summary.record.depth == depth)
            && (!self.with_evidence || has_evidence())
            && !(self.no_evidence && has_evidence())
    }

    /// Whether outside tickets can be among the hits. A ticket has only a thread, so every filter
    /// but `--no-evidence` excludes it.
    fn allows_tickets(&self) -> bool {
        let Filter { kind, status, tag, epic } = &self.filter;
        let by_record = !kind.is_empty() || status.is_some() || tag.is_some() || epic.is_some();
        !by_record && self.depth.is_none() && self.since.is_none() && !self.with_evidence
    }
}

impl SearchHit {
    /// Returns the hit for an outside ticket, with the `comment` of its thread that matches best.
    fn for_ticket(id: &Id, names: IdKeys, score: f64, comment: Option<String>) -> Self {
        Self {
            names,
            kind: TICKET.into(),
            status: MaybeKnown::read(TICKET),
            title: String::new(),
            rejected: false,
            amended: false,
            dates: Dates { created_at: None, decided_at: None },
            score,
            mode: "keyword",
            r_eff: 0.0,
            path: layout::thread_path(id),
            line: None,
            matched_lines: comment.into_iter().collect(),
        }
    }
}

/// Returns the artifact's date for `--since`: `created_at`, or failing that another date in its
/// header or in a line such as `Date:` near the top of its body, where an imported artifact may
/// have it.
fn creation_date(artifact: &Artifact) -> Option<PastTime> {
    let keys = ["created_at", "created", "date", "updated_at", "updated"];
    let in_header = keys.into_iter().filter_map(|key| artifact.header_text(key));
    let in_body = artifact.body().lines().take(30).filter_map(|line| {
        let (key, value) = line.trim_start_matches(['|', '-', '*', ' ']).split_once([':', '|'])?;
        let is_date = keys.contains(&key.trim_matches(['*', ' ']).to_lowercase().as_str());
        is_date.then(|| value.trim_matches(['|', '*', '"', ' ']).to_owned())
    });
    in_header.chain(in_body).find_map(|text| text.parse().ok())
}

renders!(SearchResults, |search, out| {
    for hit in &search.results {
        let dates = [("written", hit.dates.created_at), ("decided", hit.dates.decided_at)];
        let dates =
            dates.into_iter().filter_map(|(verb, time)| Some(format!("{verb} {}", out.day(time?))));
        let status = status(&hit.status, hit.rejected, hit.amended);
        let dates = list(dates);
        if out.screen.is_some() {
            let about =
                Styled::dotted([Tone::Strong.on(&hit.title), status, Tone::Faint.on(dates)]);
            out.hanging(Tone::Name.on(&hit.names.id) + "  ", about);
        } else {
            let facts = list([status.plain(), &dates].into_iter().filter(|fact| !fact.is_empty()));
            out.heading(format_args!("{} ({facts}) {}", hit.names.id, hit.title));
        }
        for text in &hit.matched_lines {
            let location = hit.line.map_or("thread".into(), |line| format!("line {line}"));
            out.hanging(Tone::Faint.on(format_args!("  {location}: ")), text);
        }
    }
    match (search.results.is_empty(), search.truncated) {
        (_, true) => say!(out, "{} match in all; raise -n to see more.", search.total),
        (true, _) => out.line("Nothing matches."),
        _ => {}
    }
});
