//! Sums up what a version holds, in a way that does not depend on how its rows are stored or ordered.
//!
//! Every byte is read from the store, since a cache would hide a copy that has been damaged or lost.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow_array::ArrayRef;
use fulmar_artus::BLOCK_ROWS;
use fulmar_raft::blocking;
use fulmar_state::{Catalog, LeaseId, Sequence, Table, TableId};
use fulmar_types::{Error, Result};
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_128;

use crate::batch::row_of;
use crate::database::Shared;
use crate::files::{Cache, Files, NamedIds};
use crate::{Database, Priority, ScanParts, View};

const CACHE_BYTES: usize = 64 << 20;

#[derive(Debug)]
pub struct Checksum {
    /// None for the definitions of all but tables.
    pub table: Option<Arc<Table>>,
    /// None where it has no past, and has changed since the version.
    pub definition: Option<u128>,
    /// The number of rows with their checksum, or why they cannot be read. None for all but tables.
    pub rows: Option<Result<(u64, u128)>>,
}

#[derive(Clone, Copy, Default)]
struct Sum {
    rows: u64,
    hash: u128,
}

impl Sum {
    fn add(&mut self, item: &impl Serialize) -> Result<()> {
        *self = Self { rows: self.rows + 1, hash: self.hash.wrapping_add(hash_of(item)?) };
        Ok(())
    }

    fn add_rows(&mut self, table: &Table, columns: &[ArrayRef], rows: usize) -> Result<()> {
        Priority::give_way();
        (0..rows).try_for_each(|row| self.add(&row_of(table, columns, row)))
    }
}

fn hash_of(item: &impl Serialize) -> Result<u128> {
    postcard::to_io(item, Vec::new()).map(|bytes| xxh3_128(&bytes)).map_err(Error::internal)
}

impl Database {
    /// Of the view's committed rows. Also verifies the files that are kept for any other version.
    pub async fn checksums(&self, view: View) -> Result<Vec<Checksum>> {
        let (shared, catalog) = (&*self.shared, view.shared_catalog());
        let (store, cache) = (shared.files.store.clone(), Cache::new(CACHE_BYTES));
        let files = Files::new(store, LeaseId::default(), cache, &catalog, &shared.options);
        let mut faults = verify_files(shared, &files).await;
        let (_, layouts) = files.pin(|| catalog.clone());
        let stored = View::new(catalog.clone(), layouts);
        let mut sums = vec![Checksum { table: None, definition: other_definitions(&catalog)?, rows: None }];
        // A temporary table keeps no history, and only its session reads it.
        let lasts = |table: &&Arc<Table>| catalog.schema(table.schema).is_none_or(|schema| schema.temporary.is_none());
        for table in catalog.tables().filter(lasts).collect::<Vec<_>>() {
            let rows = match faults.remove(&table.id).map(|(_, fault)| fault).or(view.parts(table.id).err()) {
                Some(fault) => Err(fault),
                None => sum_table(&stored, table).await.map(|sum| (sum.rows, sum.hash)),
            };
            sums.push(Checksum { table: Some(table.clone()), definition: Some(hash_of(table)?), rows: Some(rows) });
        }
        let others = faults.into_values();
        sums.extend(others.map(|(table, fault)| Checksum {
            table: Some(table),
            definition: None,
            rows: Some(Err(fault)),
        }));
        Ok(sums)
    }
}

/// Where a sequence stands is of no version.
fn other_definitions(catalog: &Catalog) -> Result<Option<u128>> {
    if catalog.defined_at() > catalog.version() {
        return Ok(None);
    }
    let mut sum = Sum::default();
    catalog.objects().try_for_each(|object| sum.add(object))?;
    catalog.all_properties().try_for_each(|properties| sum.add(&properties))?;
    for sequence in catalog.sequences() {
        sum.add(&Sequence { last: 0, called: false, turn: 0, set_turn: 0, ..Sequence::clone(sequence) })?;
    }
    Ok(Some(sum.hash))
}

/// The first fault of each table that has one.
async fn verify_files(shared: &Shared, files: &Files) -> BTreeMap<TableId, (Arc<Table>, Error)> {
    let catalog = shared.node.catalog();
    let (mut seen, mut faults) = (BTreeSet::new(), BTreeMap::new());
    let states: Vec<_> = catalog.states().chain(catalog.eras().map(|(_, era)| &*era.state)).collect();
    for state in states {
        for file in state.named_files().cloned().collect::<Vec<_>>() {
            let id = file.id;
            if !faults.contains_key(&state.table.id)
                && seen.insert(id)
                && let Err(fault) = files.reopen(&state.table, file).open.verify().await
                // Nothing has kept it from being deleted meanwhile.
                && NamedIds::of(&shared.node.catalog()).contains(&id)
            {
                faults.insert(state.table.id, (state.table.clone(), fault));
            }
        }
    }
    faults
}

async fn sum_table(view: &View, table: &Arc<Table>) -> Result<Sum> {
    if !table.is_aggregate() {
        return add_parts(Sum::default(), table, view.scan(table.id, &[])?).await;
    }
    let scan = view.scan_merged(table.id, &[], &Vec::from_iter(0..table.columns.len()))?;
    let mut sum = add_parts(Sum::default(), table, scan.plain).await?;
    while let Some(merged) = scan.overlaps.next().await? {
        merged.overflows.iter().try_for_each(|overflow| sum.add(&overflow.values))?;
        sum = add_parts(sum, table, merged.parts).await?;
    }
    Ok(sum)
}

async fn add_parts(mut sum: Sum, table: &Arc<Table>, parts: ScanParts) -> Result<Sum> {
    for tablet in parts.tablets {
        let mut columns = Vec::new();
        for position in 0..table.columns.len() {
            columns.push(tablet.column(position).await?);
        }
        let (dead, rows, table) = (tablet.dead_positions().await?, tablet.rows(), table.clone());
        sum = blocking(move || {
            for start in rows.clone().step_by(BLOCK_ROWS) {
                let block = start..rows.end.min(start + BLOCK_ROWS);
                let live = block.clone().filter(|&row| dead.as_ref().is_none_or(|dead| !dead.contains(row)));
                let live: Vec<_> = live.map(|row| (row - start) as u32).collect();
                let arrays: Vec<_> = columns.iter().map(|column| column.read(block.clone(), Some(&live))).collect();
                sum.add_rows(&table, &arrays, live.len())?;
            }
            Ok(sum)
        })
        .await?;
    }
    let (fresh, table) = (parts.fresh, table.clone());
    blocking(move || {
        fresh.iter().try_for_each(|batch| sum.add_rows(&table, batch.columns(), batch.num_rows())).map(|()| sum)
    })
    .await
}
