//! An aggregate over a frame that moves forward, at a constant cost a row however wide the frame is.
//!
//! Rows enter one accumulator. When the first of them has to leave, they are turned into a stack of suffix
//! aggregates, from which each later departure is a pop. Nothing is subtracted, so floats do not drift.

use std::ops::Range;

use fulmar_functions::RowAccumulator;
use fulmar_types::{Result, Value};

pub struct Sliding<'a> {
    empty: RowAccumulator,
    /// Feeds a row to an accumulator.
    add: &'a dyn Fn(&mut RowAccumulator, usize) -> Result<()>,
    frame: Range<usize>,
    /// The last entry covers the frame's first `suffixes.len()` rows, the one before it all but the first of those.
    suffixes: Vec<RowAccumulator>,
    /// The rest of the frame.
    tail: RowAccumulator,
    value: Option<Value>,
}

impl<'a> Sliding<'a> {
    pub fn new(empty: RowAccumulator, add: &'a dyn Fn(&mut RowAccumulator, usize) -> Result<()>) -> Self {
        Self { tail: empty.clone(), empty, add, frame: 0..0, suffixes: Vec::new(), value: None }
    }

    pub fn value(&mut self, frame: Range<usize>) -> Result<&Value> {
        let value = match self.value.take() {
            Some(value) if frame == self.frame => value,
            _ => {
                self.move_to(frame)?;
                if self.suffixes.is_empty() { self.tail.value()? } else { self.whole()?.value()? }
            }
        };
        Ok(self.value.insert(value))
    }

    /// For a caller that has more rows to add. It must not also ask for [`Sliding::value`].
    pub fn accumulator(&mut self, frame: Range<usize>) -> Result<RowAccumulator> {
        self.move_to(frame)?;
        self.whole()
    }

    fn whole(&self) -> Result<RowAccumulator> {
        let Some(mut whole) = self.suffixes.last().cloned() else { return Ok(self.tail.clone()) };
        whole.merge(&self.tail)?;
        Ok(whole)
    }

    fn move_to(&mut self, frame: Range<usize>) -> Result<()> {
        if frame.start < self.frame.start || frame.end < self.frame.end || frame.start >= self.frame.end {
            self.suffixes.clear();
            (self.frame, self.tail) = (frame.start..frame.start, self.empty.clone());
        }
        match self.suffixes.len().checked_sub(frame.start - self.frame.start) {
            Some(kept) => self.suffixes.truncate(kept),
            None => {
                self.suffixes.clear();
                self.tail = self.empty.clone();
                for row in (frame.start..self.frame.end).rev() {
                    let mut suffix = self.empty.clone();
                    (self.add)(&mut suffix, row)?;
                    if let Some(later) = self.suffixes.last() {
                        suffix.merge(later)?;
                    }
                    self.suffixes.push(suffix);
                }
            }
        }
        (self.frame.end..frame.end).try_for_each(|row| (self.add)(&mut self.tail, row))?;
        self.frame = frame;
        Ok(())
    }
}
