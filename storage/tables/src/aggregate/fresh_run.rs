//! Fresh facts as one sorted and merged batch, for scans. Each scan adds the facts that came since the last.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_array::{ArrayRef, Int64Array};
use fulmar_state::FreshRow;
use fulmar_types::{Result, key};
use parking_lot::Mutex;

use super::collapse;
use crate::batch::columns_of;
use crate::read::Part;
use crate::write::placement_keys;

static NEXT_SERIAL: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
pub(super) struct LatestRun(Mutex<Option<Arc<FreshRun>>>);

pub(super) struct FreshRun {
    /// Names these exact rows.
    pub serial: u64,
    /// The table's in either stored form, and then row ids.
    pub columns: Vec<ArrayRef>,
    pub rows: usize,
    keys: Option<key::Rows>,
    /// How many of the part's facts it covers, the last of them, and the ids of those that it left out.
    facts: usize,
    last: FreshRow,
    dead: Vec<u64>,
}

impl FreshRun {
    /// None if the part has no live fresh facts.
    pub fn of(part: Part<'_>) -> Result<Option<Arc<Self>>> {
        if part.shipped.is_some() {
            return Self::of_portion(part);
        }
        let facts = part.fresh.rows();
        let (Some(first), Some(last)) = (facts.front(), facts.back()) else { return Ok(None) };
        let mut dead: Vec<_> = part.dead.iter().flat_map(|dead| dead.range(first.id..last.id + 1)).collect();
        dead.sort_unstable();
        let starts_these = |run: &&Arc<Self>| {
            let same = |fact: &FreshRow| fact.id == run.last.id && Arc::ptr_eq(&fact.values, &run.last.values);
            facts.get(run.facts - 1).is_some_and(same)
                && run.dead == dead[..dead.partition_point(|&id| id <= run.last.id)]
        };
        let mut latest = part.layout.merged.fresh_run.0.lock();
        let earlier = latest.as_ref().filter(starts_these);
        if let Some(run) = earlier.filter(|run| run.facts == facts.len()) {
            return Ok(Some(run.clone()).filter(|run| run.rows > 0));
        }

        let table = &part.layout.table;
        let added = facts.skip(earlier.map_or(0, |run| run.facts));
        let added: Vec<_> = added.iter().filter(|fact| !part.is_dead(fact.id)).collect();
        let mut batch = columns_of(table, &added.iter().map(|fact| &fact.values).collect::<Vec<_>>())?;
        batch.push(Arc::new(Int64Array::from_iter_values(added.iter().map(|fact| fact.id as i64))));
        let (columns, rows) = collapse(table, earlier.map(|run| run.columns.clone()).into_iter().chain([batch]))?;
        let (serial, keys) = (NEXT_SERIAL.fetch_add(1, Ordering::Relaxed), placement_keys(table, &columns)?);
        let run = Arc::new(Self { serial, columns, rows, keys, facts: facts.len(), last: last.clone(), dead });
        *latest = Some(run.clone());
        Ok(Some(run).filter(|run| run.rows > 0))
    }

    /// Its facts are columns already, and no later scan has them.
    fn of_portion(part: Part<'_>) -> Result<Option<Arc<Self>>> {
        let (table, batches) = (&part.layout.table, part.live_fresh_batches()?);
        if batches.is_empty() {
            return Ok(None);
        }
        let (columns, rows) = collapse(table, batches.iter().map(|batch| batch.columns().to_vec()))?;
        let (serial, keys) = (NEXT_SERIAL.fetch_add(1, Ordering::Relaxed), placement_keys(table, &columns)?);
        let last = FreshRow { id: 0, version: 0, values: Arc::default() };
        Ok(Some(Arc::new(Self { serial, columns, rows, keys, facts: 0, last, dead: Vec::new() })))
    }

    /// A row's partition followed by its key.
    pub fn key(&self, row: usize) -> &[u8] {
        self.keys.as_ref().map_or(&[], |keys| keys.row(row))
    }
}
