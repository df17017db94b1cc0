//! Runs a lookup's seeks through data servers, all its keys at once.

use std::ops::{Bound, ControlFlow};

use fulmar_functions::Aggregate;
use fulmar_tables::{Extent, Fetch, Find, Route, SeekStanding, View};
use fulmar_types::{Result, SqlState, Value};

use crate::Lookup;
use crate::keys::Keys;
use crate::lookup::{Step, Wanted};
use crate::rows::{MAX_ROWS, Rows, Stop};

/// A LIMIT first asks for this many rows more than it needs, in case some are dead.
const SPARE_ROWS: usize = 8;
/// And for this many times as many, if a filter may drop some.
const FILTERED_FACTOR: usize = 8;

/// How a run reads, which it changes when a shorter way has not sufficed.
#[derive(Clone, Copy)]
pub(crate) struct Attempt {
    pub as_facts: bool,
    /// Whether to ask for as many rows as a lookup may take, whatever its LIMIT.
    pub is_generous: bool,
}

impl Lookup {
    /// Gives the reason if it stops before the last key.
    pub(crate) async fn gather_from(
        &self,
        route: &Route<'_>,
        view: &View,
        constants: &[Value],
        attempt: Attempt,
        rows: &mut Rows<'_>,
    ) -> Result<Option<Stop>> {
        let Some(mut all_keys) = Keys::new(&self.key, constants) else { return Ok(Some(Stop::Decline)) };
        let mut keys = Vec::new();
        while let Some(key) = all_keys.next() {
            keys.extend(self.may_find(key).then(|| key.to_vec()));
        }
        let bound = |bound: Bound<usize>| bound.map(|index| &constants[index]);
        let fetch = Fetch {
            keys: &keys,
            unique: self.key.unique,
            range: (bound(self.key.range.0), bound(self.key.range.1)),
            tests: &self.pruning_tests(constants),
            columns: &self.columns,
            as_facts: attempt.as_facts,
            extent: self.extent(rows.needed(), attempt.is_generous),
            summed: self.summed(),
        };
        let Some(fetched) = route.fetch(&fetch).await? else { return Ok(Some(Stop::Unserved)) };
        let (comes_in_order, mut stop) = (self.comes_in_order(view)?, None);
        for key in 0..keys.len() {
            if comes_in_order {
                rows.expect_order();
            }
            let mut visit = |find: Find<'_>| {
                stop = rows.take_found(find).err();
                if stop.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            };
            match fetched.visit(key, &mut visit).await {
                Ok(SeekStanding::Stands) if matches!(stop, None | Some(Stop::EnoughHere)) => {}
                Ok(SeekStanding::Stands) => break,
                Ok(SeekStanding::MustMerge) => return Ok(Some(Stop::MustMerge)),
                Ok(SeekStanding::Short) => return Ok(Some(Stop::Short)),
                // A sum has overflowed, but perhaps in a row that a filter would drop.
                Err(error) if error.state() == SqlState::NumericValueOutOfRange => return Ok(Some(Stop::Decline)),
                Err(error) => return Err(error),
            }
        }
        Ok(stop)
    }

    fn extent(&self, needed: usize, is_generous: bool) -> Extent {
        let filters = self.per_row.iter().any(|step| matches!(step, Step::Filter(_)));
        let likely = needed.saturating_add(SPARE_ROWS).saturating_mul(if filters { FILTERED_FACTOR } else { 1 });
        let most = if is_generous { MAX_ROWS } else { likely.min(MAX_ROWS) };
        match self.cutoff.map(|cutoff| cutoff.wanted) {
            None => Extent::Whole(MAX_ROWS),
            Some(Wanted::Any | Wanted::First) => Extent::First(most),
            Some(Wanted::Last) => Extent::Last(most),
        }
    }

    /// If the fold can take totals in place of rows, the positions of the columns that it sums.
    fn summed(&self) -> Option<Vec<usize>> {
        let fold = self.fold.as_ref().filter(|fold| fold.keys.is_empty() && self.per_row.is_empty())?;
        let mut summed = Vec::new();
        for call in &fold.calls {
            let None = call.filter else { return None };
            let Some(argument) = &call.argument else { continue };
            let position = self.columns[self.column_of(argument)?];
            match call.function {
                Aggregate::Sum | Aggregate::Avg => summed.push(position),
                Aggregate::Min | Aggregate::Max | Aggregate::Count => {}
                _ => return None,
            }
        }
        Some(summed)
    }
}
