//! Finds the rows in each row's window frame.

use std::cmp::Ordering;
use std::ops::Range;

use fulmar_binder::Exclusion;
use fulmar_types::Value;

use super::{Input, Partition};

pub struct Frame {
    pub start: Edge,
    pub end: Edge,
    pub exclusion: Option<Exclusion>,
}

#[derive(Clone, Copy)]
pub enum Distance {
    Fixed(i64),
    /// From a subquery or an enclosing query.
    Column {
        count: Input,
        sign: i64,
    },
}

pub enum Edge {
    Unbounded,
    /// This many rows after the current one; before it if negative.
    Rows(Distance),
    /// The same in groups of peers.
    Groups(Distance),
    /// Where the sort `key` passes the current row's `limit`.
    Value {
        key: Input,
        limit: Input,
        descending: bool,
        nulls_first: bool,
    },
}

impl Frame {
    /// The frame of `row`, which is in peer group `group`.
    pub(super) fn rows(&self, partition: &Partition, row: usize, group: usize) -> Range<usize> {
        let start = self.start.find(partition, row, group, false);
        start..self.end.find(partition, row, group, true).max(start)
    }

    /// What the exclusion leaves of it: the rows before the gap, the row itself if it stays, and the rows after.
    pub(super) fn pieces(&self, partition: &Partition, row: usize, group: usize) -> [Range<usize>; 3] {
        let frame = self.rows(partition, row, group);
        let gap = match self.exclusion {
            None => frame.end..frame.end,
            Some(Exclusion::CurrentRow) => row..row + 1,
            Some(Exclusion::Group | Exclusion::Ties) => partition.peers[group]..partition.peers[group + 1],
        };
        let stays = self.exclusion == Some(Exclusion::Ties) && frame.contains(&row);
        let within = |at: usize| at.clamp(frame.start, frame.end);
        [frame.start..within(gap.start), row..row + usize::from(stays), within(gap.end)..frame.end]
    }
}

impl Distance {
    fn at(self, partition: &Partition, row: usize) -> i64 {
        match self {
            Self::Fixed(by) => by,
            Self::Column { count, sign } => match count.value(partition.chunk, row) {
                Value::Int(count) => sign * count,
                _ => 0,
            },
        }
    }
}

impl Edge {
    /// The first row at this edge or, with `after`, the first one past it.
    fn find(&self, partition: &Partition, row: usize, group: usize, after: bool) -> usize {
        let rows = partition.rows();
        let moved = |from: usize, by: i64| (from + usize::from(after)).saturating_add_signed(by as isize);
        match *self {
            Self::Unbounded => {
                if after {
                    rows.end
                } else {
                    rows.start
                }
            }
            Self::Rows(by) => moved(row, by.at(partition, row)).clamp(rows.start, rows.end),
            Self::Groups(by) => partition.peers[moved(group, by.at(partition, row)).min(partition.groups())],
            Self::Value { key, limit, descending, nulls_first } => {
                let limit = limit.value(partition.chunk, row);
                if limit.is_null() {
                    return partition.peers[moved(group, 0)];
                }
                let before = partition.peers[..partition.groups()].partition_point(|&first| {
                    let order = match key.value(partition.chunk, first) {
                        key if key.is_null() => {
                            if nulls_first {
                                Ordering::Less
                            } else {
                                Ordering::Greater
                            }
                        }
                        key if descending => limit.cmp(&key),
                        key => key.cmp(&limit),
                    };
                    if after { order.is_le() } else { order.is_lt() }
                });
                partition.peers[before]
            }
        }
    }
}
