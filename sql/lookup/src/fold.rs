//! Groups the rows that a lookup finds, and aggregates each group.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::fast::RandomState;
use fulmar_functions::{Aggregate, RowAccumulator};
use fulmar_tables::Summary;
use fulmar_types::Value;
use hashbrown::HashTable;
use smallvec::SmallVec;

use crate::Lookup;
use crate::lookup::{Call, Fold};
use crate::rows::Scope;

/// Groups are numbered as they are met. Methods give `None` for an error, and the lookup then declines.
pub(crate) struct Groups<'a> {
    fold: &'a Fold,
    /// Group after group, one for each call.
    accumulators: SmallVec<[RowAccumulator; 2]>,
    /// Each group's hash and number.
    by_key: HashTable<(u64, usize)>,
    hasher: RandomState,
}

impl<'a> Groups<'a> {
    pub fn new(fold: &'a Fold) -> Self {
        let mut groups =
            Self { fold, accumulators: SmallVec::new(), by_key: HashTable::new(), hasher: RandomState::default() };
        if fold.keys.is_empty() {
            groups.open();
        }
        groups
    }

    fn open(&mut self) {
        self.accumulators.extend(self.fold.calls.iter().map(|call| call.empty.clone()));
    }

    /// `firsts` has the first row of each group so far. Gives whether this row must join them.
    pub fn push(&mut self, firsts: &[Value], row: &[Value], scope: Scope<'_>) -> Option<bool> {
        let known = self.by_key.len();
        let group = if self.fold.keys.is_empty() { 0 } else { self.group_of(firsts, row) };
        let calls = &self.fold.calls;
        for (call, accumulator) in calls.iter().zip(&mut self.accumulators[group * calls.len()..]) {
            if call.filter.as_ref().map_or(Some(true), |filter| scope.holds(filter, row))? {
                let argument = call.argument.as_ref().map_or(Some(None), |arg| scope.eval(arg, row).map(Some))?;
                accumulator.push(argument.as_slice()).ok()?;
            }
        }
        Some(self.by_key.len() > known)
    }

    fn group_of(&mut self, firsts: &[Value], row: &[Value]) -> usize {
        let keys = || self.fold.keys.iter().map(|cell| cell.0 as usize);
        let mut hasher = self.hasher.build_hasher();
        keys().for_each(|cell| row[cell].hash(&mut hasher));
        let hash = hasher.finish();
        let is_same = |&(_, group): &(u64, usize)| keys().all(|cell| firsts[group * row.len() + cell] == row[cell]);
        if let Some(&(_, group)) = self.by_key.find(hash, is_same) {
            return group;
        }
        let group = self.by_key.len();
        self.by_key.insert_unique(hash, (hash, group), |&(hash, _)| hash);
        self.open();
        group
    }

    /// Takes some rows at once from the summary of each of the lookup's columns, if every call can. Gives whether it did.
    pub fn push_totals(
        &mut self,
        lookup: &Lookup,
        rows: usize,
        summarize: impl Fn(usize) -> Option<Summary>,
    ) -> Option<bool> {
        if !self.fold.keys.is_empty() || !lookup.per_row.is_empty() {
            return Some(false);
        }
        let total = |call: &Call| {
            let None = call.filter else { return None };
            let Some(argument) = &call.argument else { return Some((None, rows)) };
            let summary = summarize(lookup.column_of(argument)?)?;
            let total = match call.function {
                Aggregate::Sum | Aggregate::Avg => summary.sum?,
                Aggregate::Min | Aggregate::Count => summary.min,
                Aggregate::Max => summary.max,
                _ => return None,
            };
            Some((Some(total), summary.count))
        };
        let Some(totals) = self.fold.calls.iter().map(total).collect::<Option<SmallVec<[_; 4]>>>() else {
            return Some(false);
        };
        for ((total, count), accumulator) in totals.iter().zip(&mut self.accumulators) {
            accumulator.push_total(total.as_slice(), *count).ok()?;
        }
        Some(true)
    }

    /// Puts a group's results in their cells.
    pub fn finish(&self, group: usize, row: &mut [Value]) -> Option<()> {
        let calls = &self.fold.calls;
        for (call, accumulator) in calls.iter().zip(&self.accumulators[group * calls.len()..]) {
            row[call.cell.0 as usize] = accumulator.value().ok()?;
        }
        Some(())
    }
}
