//! What a seek finds.

use std::ops::Range;

use fulmar_artus::Column;
use fulmar_state::{FreshRow, RowSet};

use crate::files::id_at;

/// Live rows that match a seek's key.
#[derive(Clone, Debug)]
pub enum Hit<'a> {
    /// One row, with all its columns.
    Fresh(&'a FreshRow),
    /// At least one row, in sort order, with the columns that the seek asked for.
    Stored { columns: &'a [&'a Column], rows: LiveRows<'a> },
}

/// The places of the live rows in a range of a file. Each is tested as it is reached, so a LIMIT stays cheap.
#[derive(Clone, Debug)]
pub struct LiveRows<'a> {
    rows: Range<usize>,
    /// None if the file has no dead row.
    dead: Option<(Ids<'a>, [&'a RowSet; 2])>,
}

/// How to learn the id of the row at a place.
#[derive(Clone, Copy, Debug)]
pub(super) enum Ids<'a> {
    From(u64),
    Stored(&'a Column),
}

impl<'a> LiveRows<'a> {
    /// None if no row is live.
    #[inline]
    pub(super) fn new(rows: Range<usize>, dead: Option<(Ids<'a>, [&'a RowSet; 2])>) -> Option<Self> {
        let mut live = Self { rows, dead };
        live.rows.start = live.next()?;
        Some(live)
    }

    /// How many rows are left, counting the dead.
    pub fn at_most(&self) -> usize {
        self.rows.len()
    }

    /// The rows that are left, if none of them is dead.
    pub fn unbroken(&self) -> Option<Range<usize>> {
        let is_unbroken = match self.dead {
            None => true,
            Some((Ids::From(first), dead)) => {
                !dead.iter().any(|dead| dead.any_in(first + self.rows.start as u64..first + self.rows.end as u64))
            }
            Some((Ids::Stored(_), _)) => self.rows.clone().all(|row| Self::is_live(self.dead, row)),
        };
        is_unbroken.then(|| self.rows.clone())
    }

    #[inline]
    fn is_live(dead: Option<(Ids<'_>, [&RowSet; 2])>, row: usize) -> bool {
        dead.is_none_or(|(ids, dead)| {
            let id = match ids {
                Ids::From(first) => first + row as u64,
                Ids::Stored(column) => id_at(column, row),
            };
            !dead.iter().any(|dead| dead.contains(id))
        })
    }
}

impl Iterator for LiveRows<'_> {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        self.rows.find(|&row| Self::is_live(self.dead, row))
    }
}

impl DoubleEndedIterator for LiveRows<'_> {
    #[inline]
    fn next_back(&mut self) -> Option<usize> {
        self.rows.rfind(|&row| Self::is_live(self.dead, row))
    }
}
