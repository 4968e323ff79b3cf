//! Builds a large, legal ledger through `git fast-import`.

use std::fmt::Write as _;
use std::io::{BufWriter, Write};
use std::process::Stdio;

use chrono::{DateTime, SecondsFormat};

use crate::support::{REF, Repo, World};

/// Kind, prefix, folder, and its share in percent: about those of a real workspace.
type Kind = (&'static str, &'static str, &'static str, usize);

const DOCUMENTS: &[Kind] = &[
    ("evidence", "EVID", "evidence", 38),
    ("problem", "PROB", "problems", 20),
    ("prd", "PRD", "prds", 19),
    ("note", "NOTE", "notes", 13),
    ("rfc", "RFC", "rfcs", 6),
    ("adr", "ADR", "adrs", 4),
];

#[derive(Clone, Copy)]
pub struct Shape {
    kinds: &'static [Kind],
    artifacts: usize,
    commits: usize,
    live_claims: usize,
    claims_reserve_files: bool,
    seconds_between_commits: usize,
}

impl Shape {
    pub const YEAR: Self = Self {
        kinds: &[("task", "TASK", "tasks", 100)],
        live_claims: 1000,
        claims_reserve_files: true,
        seconds_between_commits: 318,
        ..Self::documents(10_000, 100_000)
    };

    pub const fn documents(artifacts: usize, commits: usize) -> Self {
        let kinds = DOCUMENTS;
        let claims_reserve_files = false;
        Self {
            kinds,
            artifacts,
            commits,
            live_claims: 32,
            claims_reserve_files,
            seconds_between_commits: 1,
        }
    }
}

struct Builder<W> {
    out: W,
    random: fastrand::Rng,
    sequence: usize,
    shape: Shape,
    /// The time of the last commit.
    end: i64,
}

/// Creates the artifacts one commit at a time, and fills the rest of the history with claims and
/// releases.
pub fn build<'w>(world: &'w World, name: &str, shape: Shape) -> Repo<'w> {
    let repo = world.repo(name);
    let Shape { kinds, artifacts, commits, live_claims, .. } = shape;
    repo.git("config maintenance.auto false");
    let mut git =
        repo.program("git").args(["fast-import", "--quiet"]).stdin(Stdio::piped()).spawn().unwrap();
    let mut builder = Builder {
        out: BufWriter::new(git.stdin.take().unwrap()),
        random: fastrand::Rng::with_seed(1),
        sequence: 0,
        shape,
        end: world.now().timestamp(),
    };
    let mut counters = vec![0; kinds.len()];
    let mut ids = Vec::new();
    let pairs = (commits - artifacts - live_claims) / 2;
    for made in 1..=artifacts {
        let mut shares =
            kinds.iter().enumerate().flat_map(|(at, kind)| std::iter::repeat_n(at, kind.3));
        let at = shares.nth(made * 37 % 100).unwrap();
        counters[at] += 1;
        let id = builder.create(at, &counters, &ids);
        for _ in pairs * (made - 1) / artifacts..pairs * made / artifacts {
            builder.claim(&id);
            builder.commit("release", &id, &[(format!("claims/{id}.yaml"), None)]);
        }
        ids.push(id);
    }
    ids.iter().rev().take(live_claims).for_each(|id| builder.claim(id));
    drop(builder);
    assert!(git.wait().unwrap().success());
    repo
}

impl<W: Write> Builder<W> {
    /// The live claims are taken a second apart, so that none has expired.
    fn next_second(&self) -> i64 {
        let to_come = self.shape.commits.saturating_sub(self.sequence + 1);
        let slow = to_come.saturating_sub(self.shape.live_claims);
        self.end - (to_come - slow + slow * self.shape.seconds_between_commits) as i64
    }

    fn time(&self, ahead: i64) -> String {
        DateTime::from_timestamp(self.next_second() + ahead, 0)
            .unwrap()
            .to_rfc3339_opts(SecondsFormat::Secs, true)
    }

    /// From a vocabulary of 4,096, of which a few are common.
    fn words(&mut self, count: usize) -> String {
        const SYLLABLES: [&str; 16] = [
            "ka", "lo", "mi", "ren", "su", "ta", "vel", "no", "pri", "da", "xe", "bo", "ful", "gi",
            "ha", "ze",
        ];
        let mut word = || {
            let number = (self.random.f64().powi(3) * 4096.0) as usize;
            [0, 4, 8].map(|shift| SYLLABLES[number >> shift & 15]).concat()
        };
        (0..count).map(|_| word()).collect::<Vec<_>>().join(" ")
    }

    fn create(&mut self, at: usize, counters: &[usize], earlier: &[String]) -> String {
        let (kind, prefix, folder, _) = self.shape.kinds[at];
        let title = self.words(5);
        let id = format!("{prefix}-{:03}", counters[at]);
        let mut text = format!(
            "---\nid: {id}\nkind: {kind}\ntitle: {title}\nstatus: draft\ndepth: standard\nauthor: \
             Ana\ncreated_at: \"{}\"\n",
            self.time(0)
        );
        if let Some(target) = self.random.choice(&earlier[earlier.len().saturating_sub(200)..]) {
            let relation =
                if kind != "evidence" && self.random.u8(..3) == 0 { "based_on" } else { "informs" };
            write!(text, "links:\n- target: {target}\n  relation: {relation}\n").unwrap();
        }
        write!(text, "---\n\n# {id}: {title}\n\nverdict: supports\n").unwrap();
        for heading in ["Problem", "Goals", "Summary", "Decision", "Related"] {
            write!(text, "\n## {heading}\n\n{}\n", self.words(60)).unwrap();
        }
        let [module, file, other] = [300, 20, 300].map(|bound| self.random.u32(..bound));
        let glob = if self.random.u8(..10) == 0 { "**" } else { "mod.rs" };
        write!(text, "\n## Affected Files\n\n- src/m{module}/f{file}.rs\n- src/m{other}/{glob}\n")
            .unwrap();
        let meta = self
            .shape
            .kinds
            .iter()
            .zip(counters)
            .fold("format: 2\ncounters:\n".to_owned(), |meta, (kind, last)| {
                meta + &format!("  {}: {last}\n", kind.0)
            });
        let path = format!("{folder}/{}-{}.md", id.to_lowercase(), title.replace(' ', "-"));
        self.commit("new", &id, &[(path, Some(text)), ("ledger.yaml".into(), Some(meta))]);
        id
    }

    fn claim(&mut self, id: &str) {
        let from = self.time(0);
        let to = self.time(1800);
        let token = self.sequence + 1;
        let mut text = format!(
            "id: {id}\nagent_id: builder\nclaimed_at: \"{from}\"\nexpires_at: \"{to}\"\ntoken: \
             {token}\n"
        );
        if self.shape.claims_reserve_files {
            write!(text, "files:\n- tests/t{token}.rs\n").unwrap();
        }
        self.commit("claim", id, &[(format!("claims/{id}.yaml"), Some(text))]);
    }

    fn commit(&mut self, action: &str, id: &str, files: &[(String, Option<String>)]) {
        let time = self.next_second();
        self.sequence += 1;
        let sequence = self.sequence;
        let operation = self.random.u128(..);
        let message = format!(
            "{action} {id}\n\nForgeplan-Action: {action}\nForgeplan-Id: {id}\nForgeplan-Agent: \
             builder\nForgeplan-Sequence: {sequence}\nForgeplan-Operation: {operation:032x}\n"
        );
        write!(
            self.out,
            "commit {REF}\ncommitter Ana <ana@example.invalid> {time} +0000\ndata {}\n{message}",
            message.len()
        )
        .unwrap();
        for (path, text) in files {
            match text {
                Some(text) => write!(
                    self.out,
                    "M 100644 inline .forgeplan/{path}\ndata {}\n{text}\n",
                    text.len()
                ),
                None => writeln!(self.out, "D .forgeplan/{path}"),
            }
            .unwrap();
        }
    }
}
