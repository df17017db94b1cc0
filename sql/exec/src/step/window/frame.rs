//! Finds the rows in each row's window frame.

use std::cmp::Ordering;
use std::ops::Range;

use super::{Input, Partition};

pub struct Frame {
    pub start: Edge,
    pub end: Edge,
}

pub enum Edge {
    Unbounded,
    /// This many rows after the current one; before it if negative.
    Rows(i64),
    /// The same in groups of peers.
    Groups(i64),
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
            Self::Rows(by) => moved(row, by).clamp(rows.start, rows.end),
            Self::Groups(by) => partition.peers[moved(group, by).min(partition.groups())],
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
