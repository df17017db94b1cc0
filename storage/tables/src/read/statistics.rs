//! Estimates for the planner, from zone maps alone.

use fulmar_artus::zone_of;
use fulmar_state::{OWN_ROWS, RowSet, TableId};
use fulmar_types::{Value, Zone};

use super::{LaidFiles, Part, View};
use crate::transaction::OwnWrite;

/// Distinct counts are estimates, so a column this close to unique is taken to be.
const UNIQUE_RATIO: f64 = 0.95;

#[derive(Clone, Debug, Default)]
pub struct TableStatistics {
    pub rows: u64,
    /// By position.
    pub columns: Vec<Zone>,
}

impl View {
    /// Empty for a table that does not exist.
    pub fn statistics(&self, table: TableId) -> TableStatistics {
        let parts = self.parts_to_scan(table).unwrap_or_default();
        let Some(first) = parts.iter().flatten().next() else { return TableStatistics::default() };
        let pieces: Vec<_> = parts.iter().flatten().flat_map(Part::statistics).collect();
        let pieces: Vec<_> = pieces.iter().map(|piece| (piece.rows, &piece.columns[..])).collect();
        let committed_in = |dead: &RowSet| dead.len() - dead.count_in(OWN_ROWS..u64::MAX);
        let committed = parts[0].map_or(0, |part| part.dead.into_iter().map(committed_in).sum());
        let own = parts[1].and(self.own_write(table)).map_or(0, OwnWrite::dead_rows);
        combine(first.layout.table.columns.len(), &pieces).without(committed + own)
    }
}

impl TableStatistics {
    /// Takes the dead rows to have been like the rest.
    fn without(mut self, dead: u64) -> Self {
        if dead > 0 {
            self.rows = self.rows.saturating_sub(dead);
            for zone in &mut self.columns {
                zone.nulls = (zone.nulls as f64 / zone.rows.max(1) as f64 * self.rows as f64) as u64;
                zone.rows = self.rows;
                zone.distinct = zone.distinct.min(zone.rows.saturating_sub(zone.nulls));
            }
        }
        self
    }
}

impl<'a> Part<'a> {
    /// Those of the files together, which are worked out once for each list of them.
    pub(crate) fn stored_statistics(&self) -> &'a TableStatistics {
        let layout = self.layout;
        layout.statistics.get_or_init(|| match &layout.files {
            LaidFiles::Few(files) => {
                let files = files.iter().map(|file| (u64::from(file.meta.rows), &file.meta.zones[..]));
                combine(layout.table.columns.len(), &files.collect::<Vec<_>>())
            }
            LaidFiles::Many(forest) => forest.statistics(),
        })
    }

    /// Those of the files together, and of each batch of fresh rows.
    fn statistics(&self) -> Vec<TableStatistics> {
        let (columns, stored) = (&self.layout.table.columns, self.stored_statistics());
        let fresh = self.fresh_batches().unwrap_or_default().into_iter().map(|batch| {
            let rows = batch.rows.num_rows() as u64;
            let unknown = || Zone { rows, distinct: rows, ..Zone::default() };
            let zones = batch.zones.get_or_init(|| {
                let arrays = batch.rows.columns().iter().zip(columns);
                arrays.map(|(array, column)| zone_of(array, column.ty).unwrap_or_else(|_| unknown())).collect()
            });
            TableStatistics { rows, columns: zones.clone() }
        });
        fresh.chain([stored.clone()]).collect()
    }
}

fn combine(width: usize, pieces: &[(u64, &[Zone])]) -> TableStatistics {
    let column = |position| union(pieces.iter().filter_map(|(_, zones)| zones.get(position)).collect());
    TableStatistics { rows: pieces.iter().map(|(rows, _)| rows).sum(), columns: (0..width).map(column).collect() }
}

/// It rules out no test that one of them does not, so it serves for pruning too.
pub(super) fn union(mut zones: Vec<&Zone>) -> Zone {
    let rows = zones.iter().map(|zone| zone.rows).sum();
    let nulls = zones.iter().map(|zone| zone.nulls).sum();
    zones.retain(|zone| zone.nulls < zone.rows);
    zones.sort_by(|a, b| a.min.cmp(&b.min));
    // Null, an unknown bound, sorts last.
    let min = zones.first().filter(|_| zones.iter().all(|zone| !zone.min.is_null())).map(|zone| zone.min.clone());
    let max = zones.iter().map(|zone| &zone.max).max().cloned();
    let (min, max) = (min.unwrap_or(Value::Null), max.unwrap_or(Value::Null));

    // Zones that do not overlap share no values, so their counts add up.
    let mut distinct = 0;
    let mut rest = &zones[..];
    while let [first, later @ ..] = rest {
        let mut end = &first.max;
        let overlapping = later.iter().take_while(|zone| {
            let overlaps = zone.min < *end || zone.max == *end;
            end = end.max(&zone.max);
            overlaps
        });
        let cluster;
        (cluster, rest) = rest.split_at(1 + overlapping.count());
        distinct += distinct_in(cluster);
    }
    if let (Some(min), Some(max)) = (min.physical_int(), max.physical_int()) {
        distinct = distinct.min(max.abs_diff(min).saturating_add(1));
    }
    Zone { min, max, nulls, rows, distinct }
}

/// Takes overlapping zones for uniform samples of one domain, whose size the largest sample gives away.
fn distinct_in(zones: &[&Zone]) -> u64 {
    let values = |zone: &Zone| (zone.rows - zone.nulls) as f64;
    let Some(sample) = zones.iter().max_by_key(|zone| zone.rows - zone.nulls) else { return 0 };
    let at_least = zones.iter().map(|zone| zone.distinct).max().unwrap_or(0);
    let at_most: u64 = zones.iter().map(|zone| zone.distinct).sum();
    let seen = sample.distinct.max(1) as f64;
    if zones.len() == 1 || seen >= UNIQUE_RATIO * values(sample) {
        return at_most;
    }
    let expected = |domain: f64, draws: f64| -domain * (-draws / domain).exp_m1();
    let (mut low, mut high) = (seen, 16.0 * values(sample));
    while high - low > low / 1000.0 {
        let domain = (low * high).sqrt();
        if expected(domain, values(sample)) < seen { low = domain } else { high = domain }
    }
    (expected(low, zones.iter().map(|zone| values(zone)).sum()).round() as u64).clamp(at_least, at_most)
}
