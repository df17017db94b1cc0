//! Turns the ids of deleted rows into places in a file.
//!
//! The catalog knows dead rows by id, which survives merges; a scan wants a bit for each place. Each file remembers
//! the last set that it was asked about with its bits, and answers for another set, newer or older, from the
//! difference. So a commit that deletes one row costs the next scan one search.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use fulmar_artus::Column;
use fulmar_raft::blocking;
use fulmar_state::{RowIds, RowSet};
use fulmar_types::Result;

use super::cache::Slot;
use super::{Hidden, StoredFile};

/// Finding one id costs about as much as testing this many rows.
const ROWS_PER_SEARCH: usize = 32;

/// A bit for each row of a file, set if the row is dead.
#[derive(Clone, Debug)]
pub struct DeadPositions(Arc<[u64]>);

impl DeadPositions {
    /// Those of a file of `rows` rows, and some `more`. None only if there are none.
    pub(crate) fn with(dead: Option<Self>, rows: usize, more: impl ExactSizeIterator<Item = usize>) -> Option<Self> {
        if more.len() == 0 {
            return dead;
        }
        let mut bits = dead.map_or_else(|| std::iter::repeat_n(0, rows.div_ceil(64)).collect(), |dead| dead.0);
        let words = Arc::make_mut(&mut bits);
        more.for_each(|place| words[place / 64] |= 1 << (place % 64));
        Some(Self(bits))
    }

    #[inline]
    pub fn contains(&self, row: usize) -> bool {
        self.0[row / 64] >> (row % 64) & 1 == 1
    }

    pub fn count(&self) -> u64 {
        self.0.iter().map(|word| u64::from(word.count_ones())).sum()
    }

    /// Clears the bits of dead rows in `keep`, whose first bit stands for `first_row`, a multiple of 64.
    pub fn clear_in(&self, first_row: usize, keep: &mut [u64]) {
        debug_assert!(first_row.is_multiple_of(64));
        keep.iter_mut().zip(&self.0[first_row / 64..]).for_each(|(keep, dead)| *keep &= !dead);
    }
}

pub(super) struct DeadCache {
    /// For committed deletes, and for a transaction's.
    last: [tokio::sync::Mutex<Option<Answer>>; 2],
    /// The file's places in order of row id.
    by_id: Arc<Slot<Vec<u32>>>,
}

impl Default for DeadCache {
    fn default() -> Self {
        Self { last: Default::default(), by_id: Slot::empty() }
    }
}

struct Answer {
    ids: RowSet,
    bits: Arc<[u64]>,
}

impl StoredFile {
    /// False only if none of its rows is in one of the sets. Reads nothing.
    #[inline]
    pub fn may_hold_any(&self, dead: [&RowSet; 2]) -> bool {
        dead.iter().any(|ids| !ids.is_empty() && ids.any_in(self.meta.id_span.clone()))
    }

    /// Where the rows of a part's two sets are. None only if there are none.
    pub async fn dead_positions(&self, dead: [&RowSet; 2]) -> Result<Option<DeadPositions>> {
        let mut all: Option<Arc<[u64]>> = None;
        for (ids, last) in dead.into_iter().zip(&self.open.dead.last) {
            if !ids.any_in(self.meta.id_span.clone()) {
                continue;
            }
            let mut last = last.lock().await;
            let bits = self.bits_of(ids, last.as_ref()).await?;
            *last = Some(Answer { ids: ids.clone(), bits: bits.clone() });
            all = Some(match all {
                Some(earlier) => earlier.iter().zip(&*bits).map(|(earlier, word)| earlier | word).collect(),
                None => bits,
            });
        }
        Ok(all.map(DeadPositions))
    }

    async fn bits_of(&self, ids: &RowSet, last: Option<&Answer>) -> Result<Arc<[u64]>> {
        let (rows, span) = (self.meta.rows as usize, self.meta.id_span.clone());
        let (known, mut bits) = match last {
            Some(last) => (last.ids.clone(), last.bits.clone()),
            None => (RowSet::default(), vec![0; rows.div_ceil(64)].into()),
        };
        if let RowIds::From(base) = self.meta.row_ids {
            flip(&mut bits, ids.differences(&known, span).map(|id| (id - base) as usize));
            return Ok(bits);
        }
        let most = rows / ROWS_PER_SEARCH;
        let changed: Vec<u64> = ids.differences(&known, span).take(most + 1).collect();
        if changed.is_empty() {
            return Ok(bits);
        }
        let column = self.open.column(Hidden::RowId.position(&self.open.table)).await?;
        if changed.len() > most || last.is_none() {
            let ids = ids.clone();
            return blocking(move || Ok(test_every_row(&column, &ids))).await;
        }
        let order = self.places_by_id(&column).await?;
        let place_of = |id: u64| order.binary_search_by_key(&id, |&place| id_at(&column, place as usize)).ok();
        flip(&mut bits, changed.into_iter().filter_map(place_of).map(|rank| order[rank] as usize));
        Ok(bits)
    }

    async fn places_by_id(&self, ids: &Arc<Column>) -> Result<Arc<Vec<u32>>> {
        let ids = ids.clone();
        let sort = move || {
            let mut places: Vec<u32> = (0..ids.rows() as u32).collect();
            with_ids(&ids, 0..ids.rows(), |ids| places.sort_by_key(|&place| ids[place as usize]));
            let bytes = size_of_val(&places[..]);
            Ok((places, bytes))
        };
        self.open.cache.get(&self.open.dead.by_id, async { blocking(sort).await }).await
    }
}

/// The id at one place of a file's column of row ids.
#[inline]
pub(crate) fn id_at(ids: &Column, place: usize) -> u64 {
    ids.get(place).physical_int().unwrap_or_default() as u64
}

fn with_ids<T>(ids: &Column, rows: Range<usize>, work: impl FnOnce(&[i64]) -> T) -> T {
    work(ids.read(rows, None).as_primitive::<Int64Type>().values())
}

/// Copies the bits only if there is one to change.
fn flip(bits: &mut Arc<[u64]>, places: impl Iterator<Item = usize>) {
    let mut places = places.peekable();
    if places.peek().is_some() {
        let bits = Arc::make_mut(bits);
        places.for_each(|place| bits[place / 64] ^= 1 << (place % 64));
    }
}

fn test_every_row(ids: &Column, dead: &RowSet) -> Arc<[u64]> {
    let word = |ids: &[i64]| ids.iter().rfold(0, |word, &id| word << 1 | u64::from(dead.contains(id as u64)));
    with_ids(ids, 0..ids.rows(), |ids| ids.chunks(64).map(word).collect())
}
