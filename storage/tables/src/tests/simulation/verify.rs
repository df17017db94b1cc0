//! The promises about versions: which can be read, what they hold, and that no file outlives them.

use std::collections::BTreeSet;
use std::time::Duration;

use fulmar_state::TableId;
use fulmar_types::SqlState;

use super::dice::Dice;
use super::model::{Model, Tables};
use super::{Verdict, Violation, read, require, statement};
use crate::{Database, View};

/// A table's `history` may have changed, and between its least and its greatest a version may be either.
#[derive(PartialEq)]
enum Retention {
    Kept,
    Either,
    Expired,
}

fn retention(model: &Model, table: TableId, version: u64, now: i64) -> Retention {
    let is_current = model.latest().get(&table).is_some_and(|contents| contents.changed_at <= version);
    if is_current || model.snapshots.values().any(|&pinned| pinned == version) {
        return Retention::Kept;
    }
    let age = Duration::from_micros((now - model.versions[version as usize + 1].time) as u64);
    let mut histories = model.versions.iter().filter_map(|other| Some(other.tables.get(&table)?.table.history));
    if histories.clone().all(|history| age < history) {
        Retention::Kept
    } else if histories.any(|history| age < history) {
        Retention::Either
    } else {
        Retention::Expired
    }
}

pub(super) async fn view(view: &View, tables: &Tables, dice: &mut Dice) -> Verdict {
    let found: Vec<_> = view.catalog().tables().map(|table| table.id).collect();
    require(found.iter().eq(tables.keys()), || format!("the tables are {found:?}, not {:?}", tables.keys()))?;
    for contents in tables.values() {
        read::compare(view, contents, dice).await?;
    }
    Ok(())
}

pub(super) async fn latest(database: &Database, model: &Model, dice: &mut Dice) -> Verdict {
    let latest = database.view();
    let (catalog, version) = (latest.catalog(), model.version());
    require(catalog.version() == version, || format!("the version is {}, not {version}", catalog.version()))?;
    let snapshots: Vec<_> = catalog.snapshots().map(|snapshot| (&snapshot.name, &snapshot.version)).collect();
    require(snapshots.iter().copied().eq(&model.snapshots), || format!("the snapshots are {snapshots:?}"))?;
    let batches: BTreeSet<_> = catalog.batches().map(|batch| batch.id.clone()).collect();
    let expected = model.batches.iter().map(|&batch| statement::batch_id(batch)).collect();
    require(batches == expected, || format!("the batches are {batches:?}, not {expected:?}"))?;
    view(&latest, model.latest(), dice).await
}

/// Returns how many of its tables could be read.
pub(super) async fn version(database: &Database, model: &Model, version: u64, dice: &mut Dice) -> Verdict<usize> {
    let at_version = |Violation(violation)| Violation(format!("at version {version}, {violation}"));
    let (view, tables) = (database.view_at(version).await?, model.at(version));
    let stranger = view.catalog().tables().find(|table| !tables.contains_key(&table.id));
    require(stranger.is_none(), || format!("there is {stranger:?}")).map_err(at_version)?;
    let mut readable = 0;
    for (&id, contents) in tables {
        let (retention, name) = (retention(model, id, version, database.now()), &contents.table.name);
        let verdict = match view.parts(id).map(drop) {
            Ok(()) if retention == Retention::Expired => Err(Violation(format!("{name} should have expired"))),
            Ok(()) => {
                readable += 1;
                if dice.percent(85) {
                    read::compare(&view, contents, dice).await
                } else {
                    // FOR VERSION AS OF builds one table's past alone.
                    let alone = view.clone().attach(id, database.table_at(id, version).await?);
                    read::compare(&alone, contents, dice).await
                }
            }
            Err(error) => {
                let is_gone = matches!(error.state(), SqlState::SnapshotTooOld | SqlState::UndefinedTable);
                require(is_gone && retention != Retention::Kept, || format!("{name} cannot be read: {error}"))
            }
        };
        verdict.map_err(at_version)?;
    }
    Ok(readable)
}

/// For when no view, transaction or chore is left to hold a file.
pub(super) async fn no_orphans(database: &Database) -> Verdict {
    let stored = database.shared.files.store.list().await?;
    let named = database.view().catalog().named_files().map(|file| file.id).collect();
    let odd: Vec<_> = stored.symmetric_difference(&named).map(|&id| database.shared.files.store.path(id)).collect();
    require(odd.is_empty(), || format!("files are named and not stored, or stored and not named: {odd:?}"))
}
