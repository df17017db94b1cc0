//! Runs a lookup: evaluates its constants, seeks each key, and sends the rows once nothing can make it decline.

use std::ops::{Bound, ControlFlow};

use fulmar_functions::{Context, Optimization, eval_row};
use fulmar_tables::{Hit, Priority, Seek, SeekKey, View};
use fulmar_types::{Result, SqlState, Test, Type, Value};
use smallvec::SmallVec;

use crate::Lookup;
use crate::keys::Keys;
use crate::lookup::Wanted;
use crate::remote::Attempt;
use crate::rows::{Rows, Stop};

/// Enough for most keys and most statements' constants to stay off the heap.
type Few<T> = SmallVec<[T; 4]>;

impl Lookup {
    /// Hands each row of the answer to `sink`, in the order of the query's columns, and gives their number. `None`
    /// means that nothing was sent and that the general path must answer.
    ///
    /// It suspends only to load a column that is not cached, or to wait for the data servers that the view leads to.
    pub async fn run(
        &self,
        view: &View,
        params: &[Value],
        context: &Context,
        sink: &mut (dyn FnMut(&[Value]) -> Result<()> + Send),
    ) -> Result<Option<u64>> {
        Priority::note_lookup(self.is_served);
        let mut constants = Few::new();
        for expr in &self.constants {
            let Ok(value) = eval_row(expr, &|_| Value::Null, params, context) else { return Ok(None) };
            constants.push(value);
        }
        let mut route = if context.uses(Optimization::Distribution) { view.route(self.table.id)? } else { None };
        let mut attempt = Attempt { as_facts: self.absorbs, is_generous: self.cutoff.is_none() };
        loop {
            let Some(mut rows) = Rows::new(self, &constants, context) else { return Ok(None) };
            let stop = match &route {
                None => self.gather(view, &constants, attempt.as_facts, &mut rows).await?,
                Some(route) => Box::pin(self.gather_from(route, view, &constants, attempt, &mut rows)).await?,
            };
            match stop {
                Some(Stop::Short) if !attempt.is_generous => attempt.is_generous = true,
                Some(Stop::Decline | Stop::Short) => return Ok(None),
                Some(Stop::MustMerge) => attempt.as_facts = false,
                Some(Stop::Unserved) => route = None,
                Some(Stop::Enough | Stop::EnoughHere) | None => {
                    let Some(order) = rows.finish() else { return Ok(None) };
                    for &index in &order {
                        sink(&rows.row(index)[..self.outputs])?;
                    }
                    return Ok(Some(order.len() as u64));
                }
            }
        }
    }

    /// Seeks each key, and gives the reason if it stops before the last.
    async fn gather(
        &self,
        view: &View,
        constants: &[Value],
        as_facts: bool,
        rows: &mut Rows<'_>,
    ) -> Result<Option<Stop>> {
        let bound = |bound: Bound<usize>| bound.map(|index| &constants[index]);
        let range = (bound(self.key.range.0), bound(self.key.range.1));
        let tests = self.pruning_tests(constants);
        let Some(mut keys) = Keys::new(&self.key, constants) else { return Ok(Some(Stop::Decline)) };
        let wanted = self.cutoff.map(|cutoff| cutoff.wanted);
        let comes_in_order = self.comes_in_order(view)?;
        let mut stop = None;
        while matches!(stop, None | Some(Stop::EnoughHere))
            && let Some(values) = keys.next()
        {
            if !self.may_find(values) {
                continue;
            }
            let key = match self.key.unique {
                Some(key) => SeekKey::Unique(key, values),
                None => SeekKey::Sorted { prefix: values, range },
            };
            let seek = Seek { table: self.table.id, key, tests: &tests, columns: &self.columns };
            if comes_in_order {
                rows.expect_order();
            }
            let mut visit = |hit: Hit<'_>| {
                stop = rows.take(hit).err();
                Ok(if stop.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            };
            let stands = match as_facts {
                true => view.seek_facts(&seek, &mut visit).await,
                false => view.seek_from(&seek, wanted == Some(Wanted::Last), &mut visit).await.map(|()| true),
            };
            match stands {
                Ok(true) => {}
                Ok(false) => return Ok(Some(Stop::MustMerge)),
                // A sum has overflowed, but perhaps in a row that a filter would drop.
                Err(error) if error.state() == SqlState::NumericValueOutOfRange => return Ok(Some(Stop::Decline)),
                Err(error) => return Err(error),
            }
        }
        Ok(stop)
    }

    /// Whether a seek visits its rows one by one, in the order that a LIMIT wants.
    pub(crate) fn comes_in_order(&self, view: &View) -> Result<bool> {
        Ok(self.cutoff.is_some_and(|cutoff| cutoff.wanted != Wanted::Any) && view.merges(self.table.id)?)
    }

    pub(crate) fn may_find(&self, key: &[Value]) -> bool {
        !key.iter().any(Value::is_null) && !self.has_padding(key)
    }

    /// A `char(n)` is compared as text without its padding, so it never equals text that ends in a space. The key
    /// encoding would take that space for padding.
    fn has_padding(&self, key: &[Value]) -> bool {
        key.iter().zip(self.key.columns(&self.table)).any(|(value, position)| {
            matches!(value, Value::Text(text) if text.ends_with(' '))
                && matches!(self.table.columns[*position].ty, Type::Char(_))
        })
    }

    pub(crate) fn pruning_tests(&self, constants: &[Value]) -> Vec<(usize, Test)> {
        let comparisons = self.key.pruning.iter().filter(|(_, _, value)| !constants[*value].is_null());
        comparisons.map(|&(position, op, value)| (position, Test::compare(op, constants[value].clone()))).collect()
    }
}
