//! Picks out the rows whose groups begin and end within one chunk of a scan, and so need never be held.
//!
//! One of the keys is the table's first sort column, and a chunk is an ordered part of one tablet. All rows with a value
//! strictly between its first and its last are then in it, unless another tablet or a fresh row may have that value.

use arrow_buffer::BooleanBufferBuilder;
use fulmar_tables::ScanParts;
use fulmar_types::Result;

use super::groups::{held_as, relabel};
use crate::chunk::{Chunk, widen};

pub struct SortedKey {
    /// Among the aggregation's keys.
    key: usize,
    /// The inclusive ranges of values that are not one tablet's alone, in order and apart.
    shared: Vec<(i64, i64)>,
}

impl SortedKey {
    /// `position` is the key's in the table. None unless it is stored as integers whose bounds are known.
    pub fn new(key: usize, position: usize, parts: &ScanParts) -> Option<Self> {
        let zones: Vec<_> = parts.tablets.iter().map(|tablet| tablet.zone(position)).collect::<Option<_>>()?;
        let filled = zones.iter().filter(|zone| zone.nulls < zone.rows);
        let mut spans: Vec<_> =
            filled.map(|zone| zone.min.physical_int().zip(zone.max.physical_int())).collect::<Option<_>>()?;
        spans.sort_unstable();
        let (mut shared, mut reached) = (Vec::new(), None::<i64>);
        for (first, last) in spans {
            shared.extend(reached.filter(|&reached| first <= reached).map(|reached| (first, last.min(reached))));
            reached = reached.max(Some(last));
        }
        for batch in &parts.fresh {
            shared.extend(widen(batch.column(position))?.iter().map(|&value| (value, value)));
        }
        shared.sort_unstable();
        shared.dedup_by(|next, kept| {
            let touches = next.0 <= kept.1.saturating_add(1);
            kept.1 = if touches { kept.1.max(next.1) } else { kept.1 };
            touches
        });
        Some(Self { key, shared })
    }

    /// The rows of whole groups, if there are any, and the rest.
    pub fn split(&self, chunk: Chunk) -> Result<(Option<Chunk>, Chunk)> {
        let key = &chunk.columns[self.key];
        let values = widen(&relabel(key, held_as(key.data_type()))?).filter(|_| key.null_count() == 0);
        let Some(values) = values.filter(|values| !values.is_empty() && values.is_sorted()) else {
            return Ok((None, chunk));
        };
        let (first, last) = (values[0], values[chunk.rows - 1]);
        let between = &self.shared[self.shared.partition_point(|range| range.1 < first)..];
        let between = between.iter().take_while(|range| range.0 <= last).copied();
        let mut whole = BooleanBufferBuilder::new(chunk.rows);
        for (low, high) in [(first, first)].into_iter().chain(between).chain([(last, last)]) {
            whole.append_n(values[whole.len()..].partition_point(|&value| value < low), true);
            whole.append_n(values[whole.len()..].partition_point(|&value| value <= high), false);
        }
        let whole = whole.finish();
        if whole.count_set_bits() == 0 {
            return Ok((None, chunk));
        }
        Ok((Some(chunk.clone().filter(&whole)?), chunk.filter(&!&whole)?))
    }
}
