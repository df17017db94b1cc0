//! Late fetch: rows go through a top-k with their places, and the winners' other columns are read afterwards.

use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array};
use fulmar_artus::BLOCK_ROWS;
use fulmar_tables::TabletScan;
use fulmar_types::{Error, Result};
use futures::{StreamExt, TryStreamExt, stream};

use crate::chunk::Chunk;
use crate::pipeline::Step;
use crate::run::{Counters, Run};
use crate::scan::{ArtusScan, Tablet};
use crate::step::sort::gather;

/// A place is the index of a tablet, or past those of a chunk of fresh rows, and below that a row.
const ROW_BITS: u32 = 32;
/// On a cold cache their reads overlap.
const PARTS_AT_ONCE: usize = 8;

/// What the places of one scan refer to.
#[derive(Default)]
pub struct Places(OnceLock<(Vec<TabletScan>, Vec<Chunk>)>);

pub fn places(part: usize, rows: impl Iterator<Item = usize>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(rows.map(|row| (part as i64) << ROW_BITS | row as i64)))
}

impl ArtusScan {
    /// Passes over the tablets and blocks that lie wholly before a place.
    pub(super) fn skip_to(&self, place: i64) {
        let (part, row) = (((place >> ROW_BITS) as usize).min(self.tablets.len()), place as u32 as usize);
        self.tablets[..part].iter().for_each(Tablet::give_up);
        self.next_tablet.store(part, Ordering::Relaxed);
        if let Some(tablet) = self.tablets.get(part) {
            tablet.next_row.fetch_max(row / BLOCK_ROWS * BLOCK_ROWS, Ordering::Relaxed);
        }
    }
}

impl Places {
    pub(super) fn learn(&self, scan: &ArtusScan) {
        self.0.get_or_init(|| (scan.tablets.iter().map(|tablet| tablet.scan.clone()).collect(), scan.fresh.clone()));
    }

    /// Appends the table's columns at `positions`. The column at `place` has the rows' places, which are distinct.
    pub fn fetch(self: Arc<Self>, place: usize, positions: Vec<usize>, run: Arc<Run>, counters: Arc<Counters>) -> Step {
        let fetch = Arc::new(Fetch { places: self, place, positions, run, counters });
        Arc::new(move |input| {
            let fetch = fetch.clone();
            input.and_then(move |chunk| fetch.clone().complete(chunk)).boxed()
        })
    }
}

struct Fetch {
    places: Arc<Places>,
    place: usize,
    positions: Vec<usize>,
    run: Arc<Run>,
    counters: Arc<Counters>,
}

impl Fetch {
    async fn complete(self: Arc<Self>, mut chunk: Chunk) -> Result<Chunk> {
        let places = chunk.columns[self.place].as_primitive::<Int64Type>().values();
        let mut wanted: Vec<_> = places.iter().copied().zip(0..chunk.rows).collect();
        wanted.sort_unstable();
        let (mut reads, mut found_at) = (Vec::new(), vec![(0, 0); chunk.rows]);
        for of_part in wanted.chunk_by(|a, b| a.0 >> ROW_BITS == b.0 >> ROW_BITS) {
            of_part.iter().enumerate().for_each(|(at, &(_, row))| found_at[row] = (reads.len(), at));
            let rows = of_part.iter().map(|&(place, _)| place as u32).collect();
            reads.push(self.clone().read((of_part[0].0 >> ROW_BITS) as usize, rows));
        }
        let found: Vec<_> = stream::iter(reads).buffered(PARTS_AT_ONCE).try_collect().await?;
        chunk.columns.extend(gather(&found, self.positions.len(), &found_at)?.columns);
        self.counters.top.rows_fetched.add(chunk.rows);
        Ok(chunk)
    }

    /// `rows` ascend.
    async fn read(self: Arc<Self>, part: usize, rows: Vec<u32>) -> Result<Chunk> {
        self.run.check_wanted()?;
        let (tablets, fresh) = self.places.0.get().ok_or_else(|| Error::internal("rows are fetched from no scan"))?;
        let Some(tablet) = tablets.get(part) else {
            let places: Vec<_> = rows.iter().map(|&row| (0, row as usize)).collect();
            return gather(&[fresh[part - tablets.len()].select(&self.positions)], self.positions.len(), &places);
        };
        let tablet = tablet.with_columns(&self.positions).await?;
        let span = rows[0] as usize..rows[rows.len() - 1] as usize + 1;
        let (selection, mut columns): (Vec<_>, _) = (rows.iter().map(|row| row - rows[0]).collect(), Vec::new());
        for &position in &self.positions {
            columns.push(tablet.column(position).await?.read(span.clone(), Some(&selection)));
        }
        Ok(Chunk { columns, rows: rows.len() })
    }
}
