//! The least and greatest of each block, as integers that order like the values: the stored integers themselves,
//! dictionary codes, or the leading bytes of strings.

use std::ops::Range;

use fulmar_types::Result;

use crate::BLOCK_ROWS;
use crate::ints::gallop;
use crate::kernel::{self, mask};
use crate::layout::Reader;

/// How many of some rows pass a test, as far as zone maps can tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    None,
    /// Any number.
    Some,
    All,
}

#[derive(Clone, Copy, Debug)]
pub struct BlockZone {
    pub min: i64,
    pub max: i64,
    pub rows: u16,
    pub nulls: u16,
}

#[derive(Debug)]
pub struct ZoneMap {
    pub blocks: Vec<BlockZone>,
    /// Over all blocks.
    pub bounds: (i64, i64),
}

impl ZoneMap {
    pub fn write(blocks: impl Iterator<Item = (i64, i64)>, out: &mut Vec<u8>) {
        for (min, max) in blocks {
            out.extend(min.to_le_bytes());
            out.extend(max.to_le_bytes());
        }
    }

    pub fn write_ints(values: &[i64], out: &mut Vec<u8>) {
        Self::write(values.chunks(BLOCK_ROWS).map(kernel::bounds), out);
    }

    pub fn stored_bytes(rows: usize) -> usize {
        16 * rows.div_ceil(BLOCK_ROWS)
    }

    /// For a column without values, which stores no map.
    pub fn of_nulls(rows: usize) -> Self {
        let lengths = mask::cut(0..rows, BLOCK_ROWS).map(|block| block.len() as u16);
        Self { blocks: lengths.map(|rows| BlockZone { min: 0, max: 0, rows, nulls: rows }).collect(), bounds: (0, 0) }
    }

    pub fn parse(input: &mut Reader, rows: usize, count_nulls: impl Fn(Range<usize>) -> usize) -> Result<Self> {
        let mut map = Self { blocks: Vec::with_capacity(rows.div_ceil(BLOCK_ROWS)), bounds: (i64::MAX, i64::MIN) };
        for block in mask::cut(0..rows, BLOCK_ROWS) {
            let (min, max) = (input.int()?, input.int()?);
            map.blocks.push(BlockZone { min, max, rows: block.len() as u16, nulls: count_nulls(block) as u16 });
            map.bounds = (map.bounds.0.min(min), map.bounds.1.max(max));
        }
        Ok(map)
    }

    /// The part of sorted `rows` that has the first value of at least `bound`. Keys are mostly spread evenly, so it
    /// starts from a guess, which spares the cache misses of a bisection.
    #[inline]
    pub fn around(&self, rows: Range<usize>, bound: i64) -> Range<usize> {
        let first = rows.start.div_ceil(BLOCK_ROWS);
        let Some(inside @ [lowest, .., highest]) = self.blocks.get(first..rows.end / BLOCK_ROWS) else { return rows };
        let share = (bound as f64 - lowest.min as f64) / (highest.max as f64 - lowest.min as f64);
        let guess = ((share * inside.len() as f64) as usize).min(inside.len() - 1);
        let passed = match inside[guess].max < bound {
            true => gallop(guess + 1..inside.len(), |block| inside[block].max < bound),
            false => guess - gallop(0..guess, |back| inside[guess - 1 - back].max >= bound),
        };
        let start = if passed == 0 { rows.start } else { (first + passed) * BLOCK_ROWS };
        start..if passed == inside.len() { rows.end } else { (first + passed + 1) * BLOCK_ROWS }
    }

    /// Where in sorted `rows` the values pass from below to above, given which blocks are wholly `below` and which
    /// reach `above`. Blocks that lie partly outside `rows` hold other tablets' values, so they tell nothing.
    #[inline]
    pub fn narrow(
        &self,
        rows: Range<usize>,
        below: impl Fn(&BlockZone) -> bool,
        above: impl Fn(&BlockZone) -> bool,
    ) -> Range<usize> {
        let first = rows.start.div_ceil(BLOCK_ROWS);
        let Some(inside) = self.blocks.get(first..rows.end / BLOCK_ROWS) else { return rows };
        let passed = inside.partition_point(below);
        let open = match inside.get(passed) {
            Some(block) if above(block) => passed,
            _ => passed + inside[passed..].partition_point(|block| !above(block)),
        };
        let start = if passed == 0 { rows.start } else { (first + passed) * BLOCK_ROWS };
        start..if open == inside.len() { rows.end } else { (first + open + 1) * BLOCK_ROWS }
    }
}
