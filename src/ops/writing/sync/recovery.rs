//! `sync --restore` and `sync --accept-remote`, the two ways to recover when the remote has lost
//! ledger commits that this clone has.

use std::collections::BTreeSet;

use serde_yaml::Value;

use crate::ledger::membership::dropped_claims;
use crate::ledger::membership::recover::{self, RestoreResult};
use crate::ledger::{Snapshot, Transaction};
use crate::model::settings::Setting;
use crate::model::text::decode;
use crate::model::{Claim, Kind, layout};
use crate::operation::prelude::*;
use crate::services::ledger_merge::{
    Edits, LedgerMerge, changed_templates, is_only_ours, warn_of_lost_settings,
};

/// What a recovery did.
#[derive(Default, Serialize)]
pub struct Recovered {
    /// Whether `--restore` gave the remote back what it had lost.
    pub restored: bool,
    /// What was merged, if the remote had also gained commits since its loss.
    pub merged_back: Option<LedgerMerge>,
    /// What `--accept-remote` gave up.
    pub left_behind: Option<LeftBehind>,
}

/// What this clone had and the remote lacks, which is given up by following the remote.
#[derive(Default, Serialize)]
pub struct LeftBehind {
    /// The backup that keeps the clone's former ledger.
    pub backup: String,
    /// The artifacts that the remote lacks, or whose edits, status, work or comments it lacks.
    pub artifacts: Vec<Id>,
    pub claims: Vec<Claim>,
    pub templates: Vec<String>,
}

/// The changes to settings and templates that the remote has lost. The commit that merges two
/// ledgers may not change those, so they are restored by commits of their own.
#[derive(Default)]
struct LostSettings {
    settings: Vec<(Setting, Value)>,
    templates: Vec<(Kind, Option<String>)>,
}

/// Gives the remote back the commits that it has lost. If it has gained others meanwhile, the two
/// ledgers are merged, and the lost settings and templates are then restored.
pub fn restore(cx: &Context, actor: &ActorArgs) -> Result<Recovered> {
    let edits = Edits::read(cx)?;
    let mut lost = LostSettings::default();
    let mut merge = |tx: &mut Transaction, ours: &Snapshot, base: &Snapshot| {
        LedgerEdit::attempt(tx, |edit| {
            let mut merger = LedgerMerge::decide(edit, ours, base, &edits)?;
            lost = LostSettings::find(edit, ours, base, &mut merger)?;
            Ok(Change::new(Action::Join, "merge back what the remote had lost", merger))
        })
    };
    let author = cx.author(actor.agent.as_ref())?;
    let merged_back = match recover::restore(&cx.store, &cx.remarks, &author, &mut merge)? {
        RestoreResult::NothingWasLost => return Ok(Recovered::default()),
        RestoreResult::Published => None,
        RestoreResult::Merged(followed) => Some(LedgerMerge::conclude(cx, followed)?),
    };
    lost.bring_back(cx, actor)?;
    cx.publish(&cx.peek()?);
    Ok(Recovered { restored: true, merged_back, left_behind: None })
}

/// Warns of each person whose key the remote has lost, or whose revocation it has lost. Only an
/// admin can add or revoke those keys again.
fn warn_of_lost_keys(edit: &mut LedgerEdit, ours: &Snapshot) -> Result<()> {
    let ours = ours.unpinned_trust()?;
    let theirs = edit.ledger().unpinned_trust()?;
    for name in ours.keys.iter().map(|key| &key.name) {
        match (ours.has_key_of(name), theirs.has_key_of(name)) {
            (true, false) => {
                edit.warn(format!("the remote lost the key of {name}; an admin must add it again"))
            }
            (false, true) => edit
                .warn(format!("the key of {name} is valid again; an admin must revoke it again")),
            _ => {}
        }
    }
    Ok(())
}

impl LostSettings {
    /// Returns the settings and templates that `ours` has changed since `base`, and the remote has
    /// not. Where both changed one, the remote's stands: a setting gets a warning, and a template
    /// is listed in `merger`. It also warns of lost keys.
    fn find(
        edit: &mut LedgerEdit,
        ours: &Snapshot,
        base: &Snapshot,
        merger: &mut LedgerMerge,
    ) -> Result<Self> {
        let mut lost = Self::default();
        warn_of_lost_keys(edit, ours)?;
        let sides = [base.settings()?, ours.settings()?, edit.ledger().settings()?];
        for setting in Setting::ALL {
            let [in_base, in_ours, in_theirs] =
                sides.each_ref().map(|settings| settings.value(*setting));
            if in_ours != in_base && in_theirs == in_base {
                lost.settings.push((*setting, in_ours));
            } else if in_ours != in_base && in_ours != in_theirs {
                edit.warn(format!("both sides changed {setting}; the remote's value stands"));
            }
        }
        for kind in changed_templates(ours, base, edit.ledger())? {
            let path = layout::template_path(kind);
            if edit.ledger().bytes(&path)? == base.bytes(&path)? {
                let text = ours.bytes(&path)?.map(|bytes| decode(&bytes).map(String::from));
                lost.templates.push((kind, text.transpose()?));
            } else {
                merger.not_merged.push(path);
            }
        }
        Ok(lost)
    }

    /// Restores the lost settings in one commit, and the lost templates in another.
    fn bring_back(&self, cx: &Context, actor: &ActorArgs) -> Result<()> {
        if !self.settings.is_empty() {
            cx.write(actor, None, |edit| {
                let mut settings = edit.ledger().settings()?;
                for (setting, value) in &self.settings {
                    settings.set(*setting, Some(value.clone()));
                }
                edit.tx.meta.set_settings(settings);
                Ok(Change::new(Action::Config, "restore the settings that were lost", ()))
            })?;
        }
        if !self.templates.is_empty() {
            cx.write(actor, None, |edit| {
                for (kind, text) in &self.templates {
                    edit.tx.set_template(*kind, text.as_deref());
                }
                Ok(Change::new(Action::Template, "restore the templates that were lost", ()))
            })?;
        }
        Ok(())
    }
}

/// Makes this clone follow a remote that was rewound, and reports what is left behind in a backup.
/// The ledger's counters are kept, so that no number is handed out twice.
pub fn accept_remote(cx: &Context, actor: &ActorArgs) -> Result<Recovered> {
    let mut list_losses = |tx: &mut Transaction, ours: &Snapshot, base: &Snapshot| {
        LedgerEdit::attempt(tx, |edit| {
            let left = LeftBehind {
                artifacts: ids_with_lost_changes(ours, base, edit.ledger())?,
                claims: dropped_claims(ours, edit.ledger(), edit.now())?,
                templates: warn_of_lost_settings(edit, ours, base)?,
                ..LeftBehind::default()
            };
            Ok(Change::new(Action::Recover, "keep the counters of a ledger that was rewound", left))
        })
    };
    let author = cx.author(actor.agent.as_ref())?;
    let followed = recover::accept_remote(&cx.store, &cx.remarks, &author, &mut list_losses)?;
    let left_behind =
        followed.map(|followed| LeftBehind { backup: followed.backup, ..followed.answer.0 });
    Ok(Recovered { left_behind, ..Recovered::default() })
}

/// Returns the IDs whose artifact or thread in `ours` differs from both `base` and `theirs`.
fn ids_with_lost_changes(ours: &Snapshot, base: &Snapshot, theirs: &Snapshot) -> Result<Vec<Id>> {
    let mut paths = Vec::new();
    for catalog in [ours.catalog()?, base.catalog()?] {
        paths.extend(catalog.all().iter().map(|found| (found.id().clone(), found.path.clone())));
    }
    for thread in ours.thread_summaries()? {
        paths.push((thread.id.clone(), layout::thread_path(&thread.id)));
    }
    let mut ids = BTreeSet::new();
    for (id, path) in paths {
        if is_only_ours(&path, [ours, base, theirs])? {
            ids.insert(id);
        }
    }
    Ok(ids.into_iter().collect())
}
