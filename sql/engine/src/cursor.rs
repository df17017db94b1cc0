//! A place in a query's result, which FETCH and MOVE change.

use arrow_array::{RecordBatch, UInt32Array};
use arrow_select::take::take;
use fulmar_binder::Motion;
use fulmar_types::{Error, Result, SqlState};

use crate::rows::{Stream, batch_of};
use crate::spool::{Shape, Spool};

/// After an error, or if one of its futures is dropped, it is of no further use.
pub struct Cursor {
    /// Absent once all rows have been read.
    source: Option<Box<Stream>>,
    read: Spool,
    /// The current row, from 1. It is 0 before the first, and one more than the count after the last.
    position: u64,
    /// If it was not declared either way, it scrolls as long as what it has passed fits in memory.
    scrolls: Option<bool>,
}

impl Cursor {
    pub fn new(source: Option<Box<Stream>>, shape: Shape, scrolls: Option<bool>) -> Self {
        Self { source, read: Spool::new(shape), position: 0, scrolls }
    }

    pub fn can_scroll(&self) -> bool {
        self.scrolls != Some(false)
    }

    /// Makes it independent of its transaction.
    pub async fn read_to_end(&mut self) -> Result<()> {
        while self.read_more().await? {}
        Ok(())
    }

    /// Up to `limit` rows forward, which is at least one.
    pub async fn next(&mut self, limit: usize) -> Result<Option<RecordBatch>> {
        if self.position >= self.read.rows() && !self.read_more().await? {
            self.position = self.read.rows() + 1;
            return Ok(None);
        }
        let (batch, start) = self.read.batch_with(self.position).await?;
        let count = limit.min(batch.num_rows() - start);
        self.position += count as u64;
        Ok(Some(batch.slice(start, count)))
    }

    /// The rows that the motion selects, as a cursor of their own.
    pub async fn fetch(&mut self, motion: Motion) -> Result<Self> {
        let mut selected = Spool::new(self.read.shape().clone());
        self.travel(motion, Some(&mut selected)).await?;
        Ok(Self { source: None, read: selected, position: 0, scrolls: Some(false) })
    }

    /// How many rows [`Self::fetch`] would give.
    pub async fn skip(&mut self, motion: Motion) -> Result<u64> {
        self.travel(motion, None).await
    }

    async fn travel(&mut self, motion: Motion, selected: Option<&mut Spool>) -> Result<u64> {
        // Every motion is some rows passed over, and then some selected.
        let (passed, wanted) = match motion {
            Motion::Forward(0) | Motion::Relative(0) => {
                let is_on_row = (1..=self.read.rows()).contains(&self.position);
                if !is_on_row || selected.is_none() {
                    return Ok(is_on_row.into());
                }
                (-1, 1)
            }
            Motion::Forward(count) => (0, count),
            Motion::Relative(offset) => (offset - offset.signum(), offset.signum()),
            Motion::Absolute(0) => (-(self.position as i64), 0),
            Motion::Absolute(row @ 1..) => (row - 1 - self.position as i64, 1),
            Motion::Absolute(from_end) => {
                self.scrolls.get_or_insert(true);
                self.check_scrolls()?;
                self.step(i64::MAX, None).await?;
                (from_end + 1, -1)
            }
        };
        self.step(passed, None).await?;
        self.step(wanted, selected).await
    }

    /// Gives the number of rows that it came upon.
    async fn step(&mut self, count: i64, mut selected: Option<&mut Spool>) -> Result<u64> {
        if count < 0 {
            return self.step_back(count.unsigned_abs(), selected).await;
        }
        let (count, mut done) = (count.unsigned_abs(), 0);
        while done < count
            && let Some(batch) = self.next((count - done) as usize).await?
        {
            done += batch.num_rows() as u64;
            if let Some(selected) = &mut selected {
                selected.push(batch).await?;
            }
        }
        Ok(done)
    }

    async fn step_back(&mut self, count: u64, selected: Option<&mut Spool>) -> Result<u64> {
        self.check_scrolls()?;
        let before = self.position.saturating_sub(1);
        let (start, mut end) = (before.saturating_sub(count), before);
        self.position = self.position.saturating_sub(count);
        if let Some(selected) = selected {
            while end > start {
                let (batch, last) = self.read.batch_with(end - 1).await?;
                let rows = (last + 1).min((end - start) as usize);
                let reversed = UInt32Array::from_iter_values((0..rows).map(|back| (last - back) as u32));
                let columns = batch.columns().iter().map(|column| take(column, &reversed, None));
                selected.push(batch_of(columns.collect::<Result<_, _>>()?, rows)?).await?;
                end -= rows as u64;
            }
        }
        Ok(before - start)
    }

    async fn read_more(&mut self) -> Result<bool> {
        let Some(source) = &mut self.source else { return Ok(false) };
        let Some(batch) = source.next(usize::MAX).await? else {
            self.source = None;
            return Ok(false);
        };
        if self.position >= self.read.rows() && !self.scrolls.unwrap_or_else(|| self.read.fits_in_memory(&batch)) {
            self.scrolls = Some(false);
            self.read.forget();
        }
        self.read.push(batch).await.map(|()| true)
    }

    fn check_scrolls(&self) -> Result<()> {
        if !self.can_scroll() {
            return Err(Error::new(SqlState::ObjectNotInPrerequisiteState, "cursor can only scan forward")
                .hint("Declare it with SCROLL."));
        }
        Ok(())
    }
}
