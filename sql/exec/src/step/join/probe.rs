//! Streams one partition past the table.
//!
//! A chunk whose rows have one match at most is answered whole, and its columns pass uncopied if all its rows do.
//! Otherwise its pairs come a chunk at a time, however many one row has.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef, BooleanArray, UInt32Array, new_null_array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_select::take::take;
use fulmar_types::{Error, Result, SqlState};
use futures::{StreamExt, TryStreamExt, stream};

use super::index::NO_ROW;
use super::keys::{Key, Keys};
use super::table::Table;
use super::{Alone, Side, Spec};
use crate::chunk::{CHUNK_ROWS, Chunk};
use crate::pipeline::Chunks;
use crate::step::expression::Conjunction;

/// A dictionary's entries are looked up in place of its rows, if it has no more than this many for each.
const ENTRIES_PER_ROW: usize = 4;
/// Without keys, a side of this many rows is tested as it lies against one row of the other at a time.
const SWEEP_ROWS: usize = 256;

pub fn matches(spec: Arc<Spec>, table: Arc<Table>, input: Chunks) -> Chunks {
    if table.is_barren() && matches!(spec.probe.alone, Alone::None | Alone::Matched) {
        return stream::empty().boxed();
    }
    let prober = Prober { spec, table, input, walk: None, entries: None };
    let next = |mut prober: Prober| async move { Ok(prober.next().await?.map(|chunk| (chunk, prober))) };
    stream::try_unfold(prober, next).boxed()
}

/// Once every partition has been probed.
pub fn build_rows_alone(spec: Arc<Spec>, table: Arc<Table>) -> Chunks {
    let starts = stream::iter((0..table.matched.len()).step_by(CHUNK_ROWS));
    let chunks = starts.map(move |start| {
        spec.run.check_wanted()?;
        let rows = start..table.rows.rows.min(start + CHUNK_ROWS);
        let matched = BooleanBuffer::collect_bool(rows.len(), |at| table.matched[start + at].load(Relaxed));
        let (mut chunk, mark) = alone(&spec.build, table.rows.select(&spec.build.output).slice(rows), matched)?;
        chunk.columns.splice(0..0, nulls(&spec.probe, chunk.rows));
        chunk.columns.extend(mark);
        Ok(chunk)
    });
    let polite = chunks.try_filter(|chunk| std::future::ready(chunk.rows > 0)).then(|chunk| async move {
        tokio::task::coop::consume_budget().await;
        chunk
    });
    polite.boxed()
}

struct Prober {
    spec: Arc<Spec>,
    table: Arc<Table>,
    input: Chunks,
    walk: Option<Walk>,
    /// The last dictionary of keys, and the head of each entry's chain.
    entries: Option<(ArrayRef, Vec<u32>)>,
}

/// A chunk whose chains are being followed.
struct Walk {
    chunk: Chunk,
    /// For each row, the next build row to pair it with.
    links: Vec<u32>,
    /// The rows before this have had all their pairs.
    row: usize,
    /// The next build row of a sweep, which needs no links.
    partner: usize,
    matched: Vec<bool>,
}

/// Rows of the two sides, side by side.
struct Pairs {
    probe: UInt32Array,
    build: UInt32Array,
}

impl Prober {
    async fn next(&mut self) -> Result<Option<Chunk>> {
        loop {
            let output = match self.walk.take() {
                Some(walk) => {
                    self.spec.run.check_wanted()?;
                    tokio::task::coop::consume_budget().await;
                    self.advance(walk)?
                }
                None => match self.input.try_next().await? {
                    Some(chunk) => self.start(chunk)?,
                    None => return Ok(None),
                },
            };
            if let Some(chunk) = output.filter(|chunk| chunk.rows > 0) {
                return Ok(Some(chunk));
            }
        }
    }

    fn start(&mut self, chunk: Chunk) -> Result<Option<Chunk>> {
        let heads = self.heads(&chunk)?;
        let any_match_will_do =
            !self.spec.yields_pairs && self.spec.build.alone == Alone::None && self.spec.residual.is_none();
        if self.table.index.is_unique() || any_match_will_do {
            return self.whole(&chunk, heads);
        }
        self.walk = Some(Walk { links: heads, row: 0, partner: 0, matched: vec![false; chunk.rows], chunk });
        Ok(None)
    }

    fn heads(&mut self, chunk: &Chunk) -> Result<Vec<u32>> {
        if let [key] = self.spec.probe.keys[..]
            && let Some(dictionary) = chunk.columns[key.position].as_dictionary_opt::<UInt32Type>()
            && self.spec.dense
            && !(key.nulls_equal && dictionary.null_count() > 0)
        {
            let entries = dictionary.values();
            self.entries.take_if(|(known, _)| !Arc::ptr_eq(known, entries));
            if self.entries.is_none() && entries.len() <= ENTRIES_PER_ROW * chunk.rows {
                let keys = Keys::of(
                    &Chunk { columns: vec![entries.clone()], rows: entries.len() },
                    &[Key { position: 0, ..key }],
                )?;
                self.entries = Some((entries.clone(), self.table.find(&keys)));
            }
            if let Some((_, by_code)) = &self.entries {
                let head = |&code: &u32| by_code.get(code as usize).copied().unwrap_or(NO_ROW);
                let mut heads: Vec<_> = dictionary.keys().values().iter().map(head).collect();
                if let Some(nulls) = dictionary.nulls() {
                    (!nulls.inner()).set_indices().for_each(|row| heads[row] = NO_ROW);
                }
                return Ok(heads);
            }
        }
        Ok(self.table.find(&Keys::of(chunk, &self.spec.probe.keys)?))
    }

    /// Only the first row of each chain counts.
    fn whole(&self, chunk: &Chunk, mut heads: Vec<u32>) -> Result<Option<Chunk>> {
        let spec = &*self.spec;
        let present = |heads: &[u32]| BooleanBuffer::collect_bool(heads.len(), |row| heads[row] != NO_ROW);
        let all_match = heads.iter().fold(true, |all, &head| all & (head != NO_ROW));
        let mut matched = if all_match { BooleanBuffer::new_set(heads.len()) } else { present(&heads) };
        let partners = |heads: Vec<u32>, matched: &BooleanBuffer| match matched.count_set_bits() == heads.len() {
            true => UInt32Array::from(heads),
            false => UInt32Array::from_iter_values(matched.set_indices().map(|row| heads[row])),
        };
        if spec.residual.is_some() {
            let tested = chunk.select(&spec.probe.tested).filter(&matched)?;
            let passed = self.test(tested, &partners(heads.clone(), &matched))?;
            matched.set_indices().zip(&passed).filter(|(_, passed)| !passed).for_each(|(row, _)| heads[row] = NO_ROW);
            matched = present(&heads);
        }
        if spec.build.alone != Alone::None {
            self.flag(matched.set_indices().map(|row| heads[row]))?;
        }
        let own = chunk.select(&spec.probe.output);
        if !spec.yields_pairs {
            return self.alone(own, matched);
        }
        if spec.probe.alone == Alone::None || matched.count_set_bits() == chunk.rows {
            let own = own.filter(&matched)?;
            if spec.build.output.is_empty() {
                return Ok(Some(own));
            }
            return self.beside(own, &spec.build.output, &partners(heads, &matched)).map(Some);
        }
        if matched.count_set_bits() == 0 {
            return self.alone(own, matched);
        }
        heads.iter_mut().for_each(|head| *head = if *head == NO_ROW { 0 } else { *head });
        self.beside(own, &spec.build.output, &UInt32Array::new(heads.into(), Some(NullBuffer::new(matched)))).map(Some)
    }

    /// The walk's next pairs, and after the last of those its rows alone.
    fn advance(&mut self, mut walk: Walk) -> Result<Option<Chunk>> {
        let spec = &*self.spec;
        if walk.row == walk.chunk.rows {
            return self.alone(walk.chunk.select(&spec.probe.output), walk.matched.into());
        }
        let is_long = walk.chunk.rows.max(self.table.rows.rows) >= SWEEP_ROWS;
        let pairs = match &spec.residual {
            None => self.follow(&mut walk),
            Some(residual) if spec.probe.keys.is_empty() && is_long => self.sweep(&mut walk, residual)?,
            Some(_) => {
                let pairs = self.follow(&mut walk);
                let passed = self.test(gather(&walk.chunk, &spec.probe.tested, &pairs.probe)?, &pairs.build)?;
                let keep =
                    |rows: &UInt32Array| UInt32Array::from_iter_values(passed.set_indices().map(|at| rows.value(at)));
                Pairs { probe: keep(&pairs.probe), build: keep(&pairs.build) }
            }
        };
        if spec.build.alone != Alone::None {
            self.flag(pairs.build.values().iter().copied())?;
        }
        if spec.probe.alone != Alone::None {
            for &row in pairs.probe.values() {
                if std::mem::replace(&mut walk.matched[row as usize], true) && spec.probe.matches_once {
                    return Err(second_match());
                }
            }
        }
        let output = match spec.yields_pairs {
            true => Some(self.beside(
                gather(&walk.chunk, &spec.probe.output, &pairs.probe)?,
                &spec.build.output,
                &pairs.build,
            )?),
            false => None,
        };
        self.walk = Some(walk);
        Ok(output)
    }

    fn follow(&self, walk: &mut Walk) -> Pairs {
        let (spec, table) = (&*self.spec, &*self.table);
        let (mut probe, mut build) = (Vec::with_capacity(walk.chunk.rows), Vec::with_capacity(walk.chunk.rows));
        // Where only the existence of a match counts, a chain that can tell nothing new is left.
        let is_settled = |row: usize, link: u32| match spec.build.alone {
            _ if spec.yields_pairs || link == NO_ROW => false,
            Alone::None => walk.matched[row],
            _ => spec.residual.is_none() && table.matched[link as usize].load(Relaxed),
        };
        while walk.row < walk.chunk.rows && probe.len() < CHUNK_ROWS {
            let mut link = if is_settled(walk.row, walk.links[walk.row]) { NO_ROW } else { walk.links[walk.row] };
            while link != NO_ROW && build.len() < CHUNK_ROWS {
                probe.push(walk.row as u32);
                build.push(link);
                link = table.index.next(link);
            }
            walk.links[walk.row] = link;
            walk.row += usize::from(link == NO_ROW);
        }
        Pairs { probe: probe.into(), build: build.into() }
    }

    /// The pairs that pass, of one row of the shorter side and a stretch of the longer.
    fn sweep(&self, walk: &mut Walk, residual: &Conjunction) -> Result<Pairs> {
        let (spec, table) = (&*self.spec, &self.table.rows);
        let (probe, build) = match walk.chunk.rows >= table.rows {
            true => (0..walk.chunk.rows, walk.partner..walk.partner + 1),
            false => (walk.row..walk.row + 1, walk.partner..table.rows.min(walk.partner + CHUNK_ROWS)),
        };
        let length = probe.len().max(build.len());
        let stretch = |from: &Chunk, positions: &[usize], rows: &Range<usize>| match rows.len() == length {
            true => Ok(from.select(positions).slice(rows.clone())),
            false => gather(from, positions, &UInt32Array::from_value(rows.start as u32, length)),
        };
        let mut tested = stretch(&walk.chunk, &spec.probe.tested, &probe)?;
        tested.columns.extend(stretch(table, &spec.build.tested, &build)?.columns);
        let mut passed = residual.test(&tested, &spec.run.context)?;

        let any_match_will_do = !spec.yields_pairs && spec.build.alone == Alone::None && probe.len() == 1;
        let first_match = passed.set_indices().next().filter(|_| any_match_will_do);
        passed = first_match.map_or(passed.clone(), |at| passed.slice(0, at + 1));
        let is_done = build.end == table.rows || first_match.is_some();
        (walk.row, walk.partner) = if is_done { (probe.end, 0) } else { (probe.start, build.end) };
        let rows = |rows: Range<usize>| match rows.len() == length {
            true => UInt32Array::from_iter_values(passed.set_indices().map(|at| (rows.start + at) as u32)),
            false => UInt32Array::from_value(rows.start as u32, passed.count_set_bits()),
        };
        Ok(Pairs { probe: rows(probe), build: rows(build) })
    }

    /// Which pairs pass the residual, given the probe side's tested columns.
    fn test(&self, tested: Chunk, partners: &UInt32Array) -> Result<BooleanBuffer> {
        let Some(residual) = &self.spec.residual else { return Ok(BooleanBuffer::new_set(tested.rows)) };
        residual.test(&self.beside(tested, &self.spec.build.tested, partners)?, &self.spec.run.context)
    }

    /// Notes that these build rows have a match.
    fn flag(&self, mut rows: impl Iterator<Item = u32>) -> Result<()> {
        let flags = &self.table.matched;
        if self.spec.build.matches_once {
            return if rows.any(|row| flags[row as usize].swap(true, Relaxed)) { Err(second_match()) } else { Ok(()) };
        }
        // A store takes the cache line from the other threads, so a flag that is set is only read.
        rows.map(|row| &flags[row as usize])
            .filter(|flag| !flag.load(Relaxed))
            .for_each(|flag| flag.store(true, Relaxed));
        Ok(())
    }

    fn beside(&self, mut own: Chunk, positions: &[usize], partners: &UInt32Array) -> Result<Chunk> {
        own.columns.extend(gather(&self.table.rows, positions, partners)?.columns);
        Ok(own)
    }

    fn alone(&self, own: Chunk, matched: BooleanBuffer) -> Result<Option<Chunk>> {
        if self.spec.probe.alone == Alone::None {
            return Ok(None);
        }
        let (mut chunk, mark) = alone(&self.spec.probe, own, matched)?;
        chunk.columns.extend(nulls(&self.spec.build, chunk.rows).chain(mark));
        Ok(Some(chunk))
    }
}

/// Those of a side's rows that it yields alone, and their marks if it has them.
fn alone(side: &Side, rows: Chunk, matched: BooleanBuffer) -> Result<(Chunk, Option<ArrayRef>)> {
    Ok(match side.alone {
        Alone::None => (rows.slice(0..0), None),
        Alone::Unmatched => (rows.filter(&!&matched)?, None),
        Alone::Matched => (rows.filter(&matched)?, None),
        Alone::Marked => (rows, Some(Arc::new(BooleanArray::new(matched, None)))),
    })
}

fn nulls(side: &Side, rows: usize) -> impl Iterator<Item = ArrayRef> {
    side.output.iter().map(move |&at| new_null_array(&side.types[at].arrow(), rows))
}

fn gather(from: &Chunk, positions: &[usize], rows: &UInt32Array) -> Result<Chunk> {
    let columns = positions.iter().map(|&at| take(&from.columns[at], rows, None)).collect::<Result<_, _>>()?;
    Ok(Chunk { columns, rows: rows.len() })
}

fn second_match() -> Error {
    Error::new(SqlState::CardinalityViolation, "more than one row returned by a subquery used as an expression")
}
