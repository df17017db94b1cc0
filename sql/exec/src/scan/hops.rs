//! Scan-to-seek: answers a filter on any column of the sort order without looking at every row.
//!
//! Rows that agree on the earlier columns are sorted by the later one. So it hops from each distinct prefix to the
//! next by binary search, and searches for the filter's values under each. That pays only while prefixes are few,
//! which no statistic knows for one stretch of rows, so each morsel has a budget of searches. When that runs out the
//! rest of the morsel is scanned, and so are ever more of the morsels after it.

use std::ops::{Bound, ControlFlow, Range};
use std::sync::Arc;

use fulmar_artus::{BLOCK_ROWS, Column};
use fulmar_state::Table;
use fulmar_tables::TabletScan;
use fulmar_types::{Result, Test, Type, Value};

use crate::run::HopCounters;

/// A morsel may make one search for this many of its rows, which cost about as much to test on their encoding.
const ROWS_PER_SEARCH: usize = 128;
/// The most morsels that are scanned between two attempts.
const LONGEST_REST: usize = 64;

pub struct HopPlan {
    /// One for each column of the sort order, up to the last that has a test.
    levels: Vec<Level>,
    answered: Vec<usize>,
}

struct Level {
    position: usize,
    /// Disjoint and in ascending order.
    wanted: Vec<Wanted>,
}

enum Wanted {
    Any,
    /// A null stands for IS NULL.
    Equal(Value),
    Between(Bound<Value>, Bound<Value>),
}

/// The columns of one tablet, one for each level.
pub struct Hopper(Vec<Arc<Column>>);

impl HopPlan {
    /// None unless a column of the sort order has a test that a search can answer.
    pub fn new(table: &Table, tests: &[(usize, Test)]) -> Option<Self> {
        let mut answered = Vec::new();
        let mut levels = Vec::new();
        let mut depth = 0;
        for &position in &table.sort_by {
            // A search of a bare `bpchar` ignores padding, which its tests do not.
            let searchable = table.columns[position].ty != Type::Char(None);
            let on_column = tests.iter().enumerate().filter(|(_, (at, _))| *at == position && searchable);
            let mut choices = on_column.filter_map(|(index, (_, test))| Some((index, Wanted::of(test)?)));
            let wanted = choices.next().map_or(vec![Wanted::Any], |(index, wanted)| {
                answered.push(index);
                depth = levels.len() + 1;
                wanted
            });
            levels.push(Level { position, wanted });
        }
        levels.truncate(depth);
        (depth > 0).then_some(Self { levels, answered })
    }

    /// The indexes of the tests that every row passes which a finished hop has kept.
    pub fn answered(&self) -> &[usize] {
        &self.answered
    }

    /// None if hopping is so plainly hopeless that the prefix's columns are not worth loading.
    pub async fn open(&self, tablet: &TabletScan) -> Result<Option<Hopper>> {
        let is_nearly_unique = |level: &Level| {
            matches!(level.wanted[..], [Wanted::Any])
                && tablet.zone(level.position).is_some_and(|zone| zone.distinct > zone.rows / 4)
        };
        if tablet.rows().len() < 2 * ROWS_PER_SEARCH || self.levels.iter().any(is_nearly_unique) {
            return Ok(None);
        }
        let mut columns = Vec::with_capacity(self.levels.len());
        for level in &self.levels {
            columns.push(tablet.column(level.position).await?);
        }
        Ok(Some(Hopper(columns)))
    }
}

impl Wanted {
    fn of(test: &Test) -> Option<Vec<Self>> {
        Some(match test {
            Test::IsNull => vec![Self::Equal(Value::Null)],
            Test::Range(Bound::Included(low), Bound::Included(high)) if low == high => vec![Self::Equal(low.clone())],
            Test::Range(low, high) => vec![Self::Between(low.clone(), high.clone())],
            Test::In(values) => {
                let mut values = values.clone();
                values.sort_unstable();
                values.dedup();
                values.into_iter().map(Self::Equal).collect()
            }
            Test::NotNull | Test::NotEq(_) | Test::Ints(_) | Test::Text(_) => return None,
        })
    }
}

impl Hopper {
    /// Clears the bits of those of `rows` that cannot pass. `keep` starts with the word that the first block of `rows`
    /// does. False if it gave up, which leaves the later rows' bits as they were.
    pub fn hop(&self, plan: &HopPlan, rows: Range<usize>, keep: &mut [u64], counters: &HopCounters) -> bool {
        let budget = rows.len().div_ceil(ROWS_PER_SEARCH);
        let origin = rows.start / BLOCK_ROWS * BLOCK_ROWS;
        let mut walk = Walk { keep, origin, settled: rows.start, skipped: 0, searches_left: budget };
        let finished = walk.descend(&plan.levels, &self.0, rows.clone()).is_continue();
        if finished {
            walk.skip_to(rows.end);
        }
        counters.searches.add(budget - walk.searches_left);
        counters.rows_skipped.add(walk.skipped);
        counters.given_up.add(usize::from(!finished));
        finished
    }
}

/// One pass over a morsel, in ascending order of rows.
struct Walk<'a> {
    keep: &'a mut [u64],
    /// The row of the first bit of `keep`.
    origin: usize,
    /// The bits of the rows before this are final.
    settled: usize,
    skipped: usize,
    searches_left: usize,
}

impl Walk<'_> {
    /// `rows` agree on the columns before `levels`. Breaks when the budget is spent.
    fn descend(&mut self, levels: &[Level], columns: &[Arc<Column>], mut rows: Range<usize>) -> ControlFlow<()> {
        let (Some((level, deeper)), Some((column, others))) = (levels.split_first(), columns.split_first()) else {
            self.skip_to(rows.start);
            self.settled = rows.end;
            return ControlFlow::Continue(());
        };
        for wanted in &level.wanted {
            let mut found = match wanted {
                _ if rows.is_empty() => break,
                Wanted::Any => rows.clone(),
                Wanted::Equal(value) => self.search(|| column.equal_range(rows.clone(), value))?,
                Wanted::Between(low, high) => {
                    self.search(|| column.range(rows.clone(), low.as_ref(), high.as_ref()))?
                }
            };
            rows.start = rows.start.max(found.end);
            while !found.is_empty() {
                let mut group = found.clone();
                if !deeper.is_empty() && !matches!(wanted, Wanted::Equal(_)) {
                    let alike = self.search(|| column.equal_range(found.clone(), &column.get(found.start)))?;
                    // Even rows that are out of order must not hold it in one place.
                    group.end = alike.end.max(found.start + 1);
                }
                found.start = group.end;
                self.descend(deeper, others, group)?;
            }
        }
        ControlFlow::Continue(())
    }

    fn search(&mut self, search: impl FnOnce() -> Range<usize>) -> ControlFlow<(), Range<usize>> {
        let Some(left) = self.searches_left.checked_sub(1) else { return ControlFlow::Break(()) };
        self.searches_left = left;
        ControlFlow::Continue(search())
    }

    /// Drops the unsettled rows before `row`.
    fn skip_to(&mut self, row: usize) {
        let (mut bit, end) = (self.settled - self.origin, row - self.origin);
        self.skipped += end.saturating_sub(bit);
        while bit < end {
            let bits = (64 - bit % 64).min(end - bit);
            self.keep[bit / 64] &= !(u64::MAX >> (64 - bits) << (bit % 64));
            bit += bits;
        }
        self.settled = row;
    }
}

/// Makes the searches that come to nothing a vanishing share of a long scan.
#[derive(Default)]
pub struct Patience {
    /// How many morsels the last failure cost, and how many of them are left.
    rest: usize,
    resting: usize,
}

impl Patience {
    /// Whether `hop` was run and finished.
    pub fn attempt(&mut self, hop: impl FnOnce() -> bool) -> bool {
        if self.resting > 0 {
            self.resting -= 1;
            return false;
        }
        let finished = hop();
        self.rest = if finished { 0 } else { (2 * self.rest).clamp(1, LONGEST_REST) };
        self.resting = self.rest;
        finished
    }
}
