//! `sync`: fetches, records every edited working file and refreshes the rest. Also the two ways
//! back from a rewound remote.

use crate::model::Claim;
use crate::model::text::{count, sample};
use crate::ops::prelude::*;
use crate::ops::setup::init::dropped_claims;

#[derive(Args, Default, Deserialize, JsonSchema)]
pub struct Request {
    /// After a rewind: publish this clone's copy again
    #[arg(long, conflicts_with = "accept_remote")]
    #[serde(default)]
    pub restore: bool,
    /// After a rewind: follow the remote, keeping a backup
    #[arg(long)]
    #[serde(default)]
    pub accept_remote: bool,
    #[command(flatten)]
    #[serde(flatten)]
    pub acting: Acting,
}

#[derive(Default, Serialize)]
pub struct Synced {
    pub recorded: Vec<Id>,
    /// How many working files were written or removed.
    pub refreshed: usize,
    /// Edits that could not be recorded. Their files are untouched.
    pub failed: Vec<serde_json::Value>,
    pub restored: bool,
    pub left_behind: Option<LeftBehind>,
}

#[derive(Serialize)]
pub struct LeftBehind {
    pub backup: String,
    pub artifacts: Vec<Id>,
    pub claims: Vec<Claim>,
}

impl Operation for Request {
    type Outcome = Synced;

    fn run(&self, cx: &Context) -> Result<Answer<Synced>> {
        let mut synced = self.recover(cx)?;
        let mut snapshot = cx.ledger.read_current()?;
        let catalog = cx.catalog(&snapshot)?;
        let edited = cx.edited(&snapshot, catalog.all())?;
        let mut failures: Vec<Error> = Vec::new();
        if !edited.is_empty() {
            let written = cx.write(&self.acting, None, |w| {
                let (mut recorded, mut failures) = (Vec::new(), Vec::new());
                for id in edited.iter().map(|summary| summary.id()) {
                    match w.load_edited(id) {
                        Ok(mut artifact) => {
                            recorded.extend(w.save(&mut artifact)?.then(|| id.clone()))
                        }
                        Err(error) => failures.push(error),
                    }
                }
                w.tx.describe(Action::Update, format!("update {}", sample(&recorded)));
                Ok((recorded, failures))
            })?;
            ((synced.recorded, failures), snapshot) = (written.value, written.after);
        }
        synced.refreshed = cx.refresh_all(&snapshot)?;
        cx.warn_of_strays(&snapshot);
        synced.failed = failures.iter().map(Error::to_json).collect();
        let Some(first) = failures.first() else {
            return Ok(Answer::new(synced, "forgeplan status"));
        };
        let message = format!("{} could not be recorded", count(failures.len(), "file"));
        Ok(Answer::new(synced, &first.fix).failing_if(true, first.code, message))
    }
}

impl Request {
    fn recover(&self, cx: &Context) -> Result<Synced> {
        let mut synced = Synced::default();
        match (self.restore, self.accept_remote) {
            (true, true) => {
                return Err(Error::invalid("choose `restore` or `accept_remote`, not both"));
            }
            (true, false) => {
                synced.restored = cx.ledger.restore_remote(&cx.author(&self.acting)?)?
            }
            (false, true) => {
                let left = cx.ledger.accept_remote(&cx.author(&self.acting)?, |ours, theirs| {
                    let (mine, kept) = (ours.catalog()?, theirs.catalog()?);
                    let lost = mine.all().iter().filter(|summary| {
                        kept.get(summary.id()).is_none_or(|other| other.path != summary.path)
                    });
                    Ok((
                        lost.map(|summary| summary.id().clone()).collect(),
                        dropped_claims(ours, theirs, cx.ledger.now())?,
                    ))
                })?;
                synced.left_behind = left.map(|((artifacts, claims), backup)| LeftBehind {
                    backup,
                    artifacts,
                    claims,
                });
            }
            (false, false) => {}
        }
        Ok(synced)
    }
}
