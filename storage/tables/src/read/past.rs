//! Views of old versions.
//!
//! The catalog says which files and dead rows a version had. Rows that were fresh then, and have been flushed since,
//! are read back from their archives, after which an old version is read by the same code as the latest.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use foldhash::HashSet;
use fulmar_raft::blocking;
use fulmar_state::{AsOf, Catalog, DataFile, FileId, FileList, FreshRow, Past, Table, TableId, version_expired};
use fulmar_types::Result;
use parking_lot::Mutex;

use super::{Attached, FileRows, NO_ROWS, View};
use crate::Database;
use crate::batch::row_of;
use crate::database::Shared;
use crate::files::{Layouts, NamedIds, StoredFile};

/// Enough for a report that compares a few versions of a few tables. Each may hold a flush's worth of rows a table.
const KEPT_VIEWS: usize = 8;

/// The views last built, least recently used first.
#[derive(Default)]
pub(crate) struct PastViews(Mutex<VecDeque<Kept>>);

struct Kept {
    view: View,
    only: Option<TableId>,
    expired: Vec<TableId>,
    /// That of the catalog that it was made from.
    schema_epoch: u64,
}

impl Database {
    /// Every table as it was at `version`. Reading one whose history has passed fails with 72000.
    pub async fn view_at(&self, version: u64) -> Result<View> {
        let latest = self.view();
        if latest.catalog().version() == version { Ok(latest) } else { past_view(&self.shared, version, None).await }
    }

    /// One table as it was at `version`, with the definition that it had then.
    pub async fn table_at(&self, table: TableId, version: u64) -> Result<Attached> {
        let latest = self.view();
        let unchanged = |changed_at| (changed_at..=latest.catalog().version()).contains(&version);
        if latest.state(table).is_some_and(|state| unchanged(state.changed_at)) {
            return latest.detach(table);
        }
        past_view(&self.shared, version, Some(table)).await?.detach(table)
    }
}

async fn past_view(shared: &Shared, version: u64, only: Option<TableId>) -> Result<View> {
    let files = &shared.files;
    loop {
        let (catalog, now) = (shared.node.catalog(), shared.clock.now());
        catalog.resolve_version(&AsOf::Version(version))?;
        if let Some(view) = files.past.get(&catalog, version, only, now) {
            return Ok(view);
        }
        let schema_epoch = catalog.schema_epoch();
        let mut past = blocking(move || Ok(catalog.as_of(version, now, only))).await?;
        let layouts = files.layouts_of(&past.catalog, &Layouts::default());
        let archives = open_archives(shared, &past);
        // Holding a file keeps it only if the collector had not already let it go.
        let named = NamedIds::of(&shared.node.catalog());
        let mut archived = past.archives.iter().flat_map(|(_, files)| files);
        let is_named = |file: &DataFile| named.contains(&file.id);
        if !past.catalog.states().all(|state| state.files.iter().all(|file| is_named(file)))
            || !archived.all(|file| is_named(file))
        {
            continue;
        }

        for (table, archive) in archives {
            let mut rows = Vec::new();
            for file in &archive {
                rows.extend(rows_until(file, version).await?);
            }
            past = blocking(move || {
                past.restore(table, rows);
                Ok(past)
            })
            .await?;
        }
        let Past { catalog, expired, .. } = past;
        let catalog = Arc::new(catalog);
        let refuse = |view: View, table: &Arc<Table>| view.refusing(table, version_expired(table, version));
        let view = expired.iter().filter_map(|&id| catalog.table(id)).fold(View::new(catalog.clone(), layouts), refuse);
        files.past.keep(Kept { view: view.clone(), only, expired, schema_epoch });
        return Ok(view);
    }
}

fn open_archives(shared: &Shared, past: &Past) -> Vec<(TableId, Vec<StoredFile>)> {
    let archives = past.archives.iter().filter_map(|(id, files)| Some((past.catalog.table(*id)?, files)));
    archives
        .map(|(table, files)| (table.id, files.iter().map(|file| shared.files.reopen(table, file.clone())).collect()))
        .collect()
}

/// An archive's rows that were there at `version`, dead or live.
async fn rows_until(file: &StoredFile, version: u64) -> Result<Vec<FreshRow>> {
    let (mut reader, table) = (FileRows::all(file, [&NO_ROWS; 2]).await?, file.open.table.clone());
    blocking(move || {
        let mut rows = Vec::new();
        while let Some(batch) = reader.next_batch(usize::MAX)? {
            let hidden = |index: usize| batch.columns[table.columns.len() + index].as_primitive::<Int64Type>().values();
            let numbered = hidden(0).iter().zip(hidden(1)).enumerate();
            rows.extend(numbered.filter(|(_, (_, written))| **written as u64 <= version).map(
                |(row, (&id, &written))| FreshRow {
                    id: id as u64,
                    version: written as u64,
                    values: row_of(&table, &batch.columns, row),
                },
            ));
        }
        Ok(rows)
    })
    .await
}

impl PastViews {
    /// A kept view, if it is the one that `latest` would give now.
    fn get(&self, latest: &Catalog, version: u64, only: Option<TableId>, now: i64) -> Option<View> {
        let mut views = self.0.lock();
        let index = views.iter().position(|kept| kept.view.catalog().version() == version && kept.only == only)?;
        let kept = views.remove(index).filter(|kept| kept.schema_epoch == latest.schema_epoch())?;
        let is_as_then = |id: TableId| latest.is_retained(id, version, now) != kept.expired.contains(&id);
        let view = kept.view.catalog().tables().all(|table| is_as_then(table.id)).then(|| kept.view.clone())?;
        views.push_back(kept);
        Some(view)
    }

    fn keep(&self, kept: Kept) {
        let mut views = self.0.lock();
        if views.len() == KEPT_VIEWS {
            views.pop_front();
        }
        views.push_back(kept);
    }

    /// Drops the views that would keep one of these files, which nothing else needs.
    pub fn release(&self, unnamed: &HashSet<FileId>) {
        let has_any = |files: &FileList| match files.len() < unnamed.len() {
            true => files.iter().any(|file| unnamed.contains(&file.id)),
            false => unnamed.iter().any(|&id| files.contains(id)),
        };
        self.0.lock().retain(|kept| !kept.view.catalog().states().any(|state| has_any(&state.files)));
    }
}
