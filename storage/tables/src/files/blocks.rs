//! Searches a file that is not in memory, and brings only the blocks that hold what was found.

use std::ops::Range;
use std::sync::Arc;

use fulmar_artus::{BLOCK_ROWS, Column, Sought};
use fulmar_types::{Error, Result, Value};
use futures::future::try_join_all;
use smallvec::SmallVec;

use super::OpenFile;
use super::parts::Source;

/// Rows in more blocks than these come in whole columns, as they would for a scan.
const MAX_BLOCKS: usize = 32;

/// A zone map leaves the block that is sought this near to an end of the rows, unless it cannot tell blocks apart.
const LIKELY_BLOCKS: usize = 2;

/// For one search of one file.
pub(crate) struct BlockReader<'a> {
    file: &'a OpenFile,
    /// By position and number. Asking the cache again would count as a second use, or find the block gone.
    held: SmallVec<[(usize, usize, Arc<Column>); 4]>,
}

/// Some rows of a file, in columns that start at one of its rows.
pub(crate) struct Stretch {
    pub first_row: usize,
    /// Within the columns.
    pub rows: Range<usize>,
    /// As [`OpenFile::stored_column`] gives them.
    pub columns: Vec<Arc<Column>>,
}

impl<'a> BlockReader<'a> {
    pub fn new(file: &'a OpenFile) -> Self {
        Self { file, held: SmallVec::new() }
    }

    fn held(&self, position: usize, number: usize) -> Option<Arc<Column>> {
        self.held.iter().find(|(at, of, _)| (*at, *of) == (position, number)).map(|(.., block)| block.clone())
    }

    async fn block(&mut self, position: usize, number: usize) -> Result<Arc<Column>> {
        if let Some(block) = self.held(position, number) {
            return Ok(block);
        }
        let block = self.file.blocks(position, number..number + 1).await?.pop();
        let block = block.ok_or_else(|| Error::internal("a block was not read"))?;
        self.held.push((position, number, block.clone()));
        Ok(block)
    }

    /// With its type as stored.
    pub async fn value(&mut self, position: usize, row: usize) -> Result<Value> {
        let whole = self.file.columns[position].peek().as_ref().map(|column| column.get(row));
        match whole {
            Some(value) => Ok(value),
            None => Ok(self.block(position, row / BLOCK_ROWS).await?.get(row % BLOCK_ROWS)),
        }
    }

    /// As [`Column::find`].
    pub async fn find(&mut self, position: usize, mut rows: Range<usize>, sought: Sought<'_>) -> Result<Range<usize>> {
        if blocks_of(&rows).len() > 1 || self.file.is_cached(position) {
            match self.file.source(position).await? {
                Source::Whole(column) => return Ok(column.find(rows, sought)),
                // One value throughout, which takes next to no memory.
                Source::MadeUp => return Ok(Box::pin(self.file.stored_column(position)).await?.find(rows, sought)),
                Source::Pages(outline) => rows = outline.narrow(rows, sought),
            }
        }
        if rows.is_empty() {
            return Ok(rows);
        }
        let blocks = blocks_of(&rows);
        // The first block that does not end before what is sought, or else the last.
        let (mut first, mut high) = (blocks.start, blocks.end - 1);
        while first < high {
            let probe = if first < blocks.start + LIKELY_BLOCKS { first } else { first.midpoint(high) };
            let ends_before = self.block(position, probe).await?.locate(within(&rows, probe).end - 1, sought).is_lt();
            if ends_before { first = probe + 1 } else { high = probe }
        }
        let found = self.block(position, first).await?.find(within(&rows, first), sought);
        let start = first * BLOCK_ROWS + found.start;
        if found.is_empty() || found.end < within(&rows, first).end {
            return Ok(start..start + found.len());
        }
        // The last block that does not begin after it.
        let (mut last, mut high) = (first, blocks.end - 1);
        while last < high {
            let probe = if high + LIKELY_BLOCKS >= blocks.end { high } else { (last + high).div_ceil(2) };
            let begins_after = self.block(position, probe).await?.locate(0, sought).is_gt();
            if begins_after { high = probe - 1 } else { last = probe }
        }
        Ok(start..last * BLOCK_ROWS + self.block(position, last).await?.find(within(&rows, last), sought).end)
    }

    /// The rows in order, with these columns.
    pub async fn stretches(&self, rows: Range<usize>, positions: &[usize]) -> Result<Vec<Stretch>> {
        let numbers = blocks_of(&rows);
        if numbers.is_empty() {
            return Ok(Vec::new());
        }
        if numbers.len() > MAX_BLOCKS || positions.iter().all(|&position| self.file.is_cached(position)) {
            let columns = Box::pin(self.file.stored_columns(positions)).await?;
            return Ok(vec![Stretch { first_row: 0, rows, columns }]);
        }
        let loads: Vec<_> = positions.iter().map(|&position| self.blocks(position, numbers.clone())).collect();
        let columns = try_join_all(loads).await?;
        let stretch = |(index, number): (usize, usize)| Stretch {
            first_row: number * BLOCK_ROWS,
            rows: within(&rows, number),
            columns: columns.iter().map(|blocks| blocks[index].clone()).collect(),
        };
        Ok(numbers.enumerate().map(stretch).collect())
    }

    async fn blocks(&self, position: usize, numbers: Range<usize>) -> Result<Vec<Arc<Column>>> {
        match numbers.clone().map(|number| self.held(position, number)).collect() {
            Some(held) => Ok(held),
            None => self.file.blocks(position, numbers).await,
        }
    }
}

fn blocks_of(rows: &Range<usize>) -> Range<usize> {
    if rows.is_empty() { 0..0 } else { rows.start / BLOCK_ROWS..rows.end.div_ceil(BLOCK_ROWS) }
}

/// Those of the rows that lie in a block, counted from its start.
fn within(rows: &Range<usize>, block: usize) -> Range<usize> {
    let first = block * BLOCK_ROWS;
    rows.start.saturating_sub(first)..BLOCK_ROWS.min(rows.end - first)
}
