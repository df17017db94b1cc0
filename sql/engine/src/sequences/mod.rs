//! Gives out the values of sequences.
//!
//! Drawing a value touches only memory, so it never waits and can happen on any thread. What makes it safe is the
//! commit: a transaction that drew values carries a mark that none of them is past, unless the catalog has one
//! already, and after a crash a sequence goes on from its mark. So no committed value is ever given again.

mod counter;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use foldhash::HashMap;
use fulmar_functions::Sequences;
use fulmar_state::{Catalog, Sequence, SequenceMark, TableId};
use fulmar_types::{Error, Result, SqlState};
use parking_lot::Mutex;

pub use self::counter::Counters;
use self::counter::{Counter, SharedCounter};

/// One session's use of sequences.
pub struct Drawer {
    counters: Arc<Counters>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    is_read_only: bool,
    /// By sequence and epoch, those that this transaction has moved, each with the turn of the mark that it needs.
    used: HashMap<(TableId, u64), (SharedCounter, u64)>,
    current: HashMap<TableId, i64>,
    latest: Option<TableId>,
}

impl Drawer {
    pub fn new(counters: Arc<Counters>) -> Self {
        Self { counters, state: Mutex::default() }
    }

    pub fn set_read_only(&self, is_read_only: bool) {
        self.state.lock().is_read_only = is_read_only;
    }

    pub fn has_drawn(&self) -> bool {
        !self.state.lock().used.is_empty()
    }

    /// What the commit must carry. `own` is the catalog as the transaction sees it, and `durable` the latest.
    pub fn marks(&self, own: &Catalog, durable: &Catalog) -> Vec<SequenceMark> {
        let turn_in = |catalog: &Catalog, (id, epoch)| {
            catalog.sequence(id).filter(|sequence| sequence.epoch == epoch).map(|sequence| sequence.turn)
        };
        let state = self.state.lock();
        let unmarked = state.used.iter().filter(|&(&key, &(_, needed))| {
            turn_in(own, key).is_some() && turn_in(durable, key).is_none_or(|turn| turn < needed)
        });
        unmarked.map(|(_, (counter, _))| counter.lock().mark()).collect()
    }

    pub fn end_transaction(&self) {
        self.state.lock().used.clear();
    }

    /// Forgets what `currval` and `lastval` would give.
    pub fn discard(&self) {
        let mut state = self.state.lock();
        (state.current, state.latest) = (HashMap::default(), None);
    }

    fn advance<T>(
        &self,
        state: &mut State,
        function: &str,
        sequence: &Sequence,
        change: impl FnOnce(&mut Counter) -> Result<T>,
    ) -> Result<T> {
        if state.is_read_only {
            let message = format!("cannot execute {function}() in a read-only transaction");
            return Err(Error::new(SqlState::ReadOnlySqlTransaction, message));
        }
        let entry = state.used.entry((sequence.id, sequence.epoch));
        let (counter, needed) = entry.or_insert_with(|| (self.counters.of(sequence), 0));
        let mut counter = counter.lock();
        change(&mut counter).inspect(|_| *needed = counter.mark().turn)
    }
}

impl Sequences for Drawer {
    fn next(&self, sequence: &Sequence) -> Result<i64> {
        let mut state = self.state.lock();
        let value = self.advance(&mut state, "nextval", sequence, |counter| counter.next(sequence))?;
        state.current.insert(sequence.id, value);
        state.latest = Some(sequence.id);
        Ok(value)
    }

    fn set(&self, sequence: &Sequence, value: i64, called: bool) -> Result<()> {
        let mut state = self.state.lock();
        self.advance(&mut state, "setval", sequence, |counter| {
            let Sequence { name, min, max, .. } = sequence;
            if !(min..=max).contains(&&value) {
                let message = format!("setval: value {value} is out of bounds for sequence \"{name}\" ({min}..{max})");
                return Err(Error::new(SqlState::NumericValueOutOfRange, message));
            }
            counter.set(value, called);
            Ok(())
        })?;
        if called {
            state.current.insert(sequence.id, value);
        }
        Ok(())
    }

    fn current(&self, sequence: Option<TableId>) -> Option<i64> {
        let state = self.state.lock();
        state.current.get(&sequence.or(state.latest)?).copied()
    }
}
