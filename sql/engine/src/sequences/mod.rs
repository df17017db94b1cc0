//! Gives out the values of sequences.
//!
//! Drawing a value touches only memory, so it never waits and can happen on any thread. What makes it safe is the
//! commit: a transaction that drew values carries a mark that none of them is past, unless the catalog has one
//! already, and after a crash a sequence goes on from its mark. So no committed value is ever given again.
//!
//! That needs one counter for each sequence. A node that may have peers draws from [`Blocks`] instead, and keeps a
//! counter only for a sequence that the transaction itself has created or restarted, which no other can see.

mod blocks;
mod counter;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use foldhash::HashMap;
use fulmar_functions::Sequences;
use fulmar_state::{Catalog, SchemaId, Sequence, SequenceMark, TableId};
use fulmar_types::{Error, Result, SqlState};
use parking_lot::{Mutex, MutexGuard};

pub use self::blocks::Blocks;
pub use self::counter::Counters;
use self::counter::{Counter, SharedCounter};

/// One session's use of sequences.
pub struct Drawer {
    counters: Arc<Counters>,
    blocks: Option<Arc<Blocks>>,
    /// Never held while `blocks` waits.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    is_read_only: bool,
    /// The schema whose sequences even a read-only transaction may move.
    temporary: Option<SchemaId>,
    /// By sequence and epoch, those that this transaction has moved, each with the turn of the mark that it needs.
    used: HashMap<(TableId, u64), (SharedCounter, u64)>,
    current: HashMap<TableId, i64>,
    latest: Option<TableId>,
}

impl Drawer {
    pub fn new(counters: Arc<Counters>, blocks: Option<Arc<Blocks>>) -> Self {
        Self { counters, blocks, state: Mutex::default() }
    }

    pub fn set_read_only(&self, is_read_only: bool) {
        self.state.lock().is_read_only = is_read_only;
    }

    pub fn set_temporary(&self, schema: SchemaId) {
        self.state.lock().temporary = Some(schema);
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
        // With blocks, a counter ends with its transaction.
        let mark = |counter: &mut Counter| if self.blocks.is_some() { counter.exact_mark() } else { counter.mark() };
        unmarked.map(|(_, (counter, _))| mark(&mut counter.lock())).collect()
    }

    /// Takes in a definition that the transaction is about to give a sequence, in place of `old`. Says where the
    /// sequence stands: the value that it gave last, or is to give first.
    pub async fn redefine(&self, old: Option<&Sequence>, new: &Sequence) -> Result<i64> {
        let Some(blocks) = &self.blocks else { return Ok(self.counters.standing(new).0) };
        let key = (new.id, new.epoch);
        if old.is_none_or(|old| old.epoch != new.epoch) {
            self.state.lock().used.insert(key, (Arc::new(Mutex::new(Counter::new(new))), 0));
        }
        let own = self.state.lock().used.get(&key).map(|(counter, _)| counter.lock().position());
        match own {
            Some(position) => Ok(position),
            None => blocks.settle(new).await,
        }
    }

    pub fn end_transaction(&self) {
        self.state.lock().used.clear();
    }

    /// Forgets what `currval` and `lastval` would give.
    pub fn discard(&self) {
        let mut state = self.state.lock();
        (state.current, state.latest) = (HashMap::default(), None);
    }

    /// The blocks, unless the sequence has a counter here.
    fn blocks_of(&self, state: &State, sequence: &Sequence) -> Option<&Arc<Blocks>> {
        self.blocks.as_ref().filter(|_| !state.used.contains_key(&(sequence.id, sequence.epoch)))
    }

    fn advance<T>(
        &self,
        state: &mut State,
        sequence: &Sequence,
        change: impl FnOnce(&mut Counter) -> Result<T>,
    ) -> Result<T> {
        let entry = state.used.entry((sequence.id, sequence.epoch));
        let (counter, needed) = entry.or_insert_with(|| (self.counters.of(sequence), 0));
        let mut counter = counter.lock();
        change(&mut counter).inspect(|_| *needed = counter.mark().turn)
    }
}

impl State {
    fn check_writable(&self, function: &str, sequence: &Sequence) -> Result<()> {
        if self.is_read_only && self.temporary != Some(sequence.schema) {
            let message = format!("cannot execute {function}() in a read-only transaction");
            return Err(Error::new(SqlState::ReadOnlySqlTransaction, message));
        }
        Ok(())
    }
}

impl Sequences for Drawer {
    fn next(&self, sequence: &Sequence) -> Result<i64> {
        self.blocks.iter().try_for_each(|blocks| blocks.check_writable("nextval()"))?;
        let mut state = self.state.lock();
        state.check_writable("nextval", sequence)?;
        let value = match self.blocks_of(&state, sequence) {
            Some(blocks) => MutexGuard::unlocked(&mut state, || blocks.next(sequence)),
            None => self.advance(&mut state, sequence, |counter| counter.next(sequence)),
        }?;
        state.current.insert(sequence.id, value);
        state.latest = Some(sequence.id);
        Ok(value)
    }

    fn set(&self, sequence: &Sequence, value: i64, called: bool) -> Result<()> {
        self.blocks.iter().try_for_each(|blocks| blocks.check_writable("setval()"))?;
        let mut state = self.state.lock();
        state.check_writable("setval", sequence)?;
        let Sequence { name, min, max, .. } = sequence;
        if !(min..=max).contains(&&value) {
            let message = format!("setval: value {value} is out of bounds for sequence \"{name}\" ({min}..{max})");
            return Err(Error::new(SqlState::NumericValueOutOfRange, message));
        }
        match self.blocks_of(&state, sequence) {
            Some(blocks) => MutexGuard::unlocked(&mut state, || blocks.set(sequence, value, called)),
            None => self.advance(&mut state, sequence, |counter| {
                counter.set(value, called);
                Ok(())
            }),
        }?;
        if called {
            state.current.insert(sequence.id, value);
        }
        Ok(())
    }

    fn standing(&self, sequence: &Sequence) -> (i64, bool) {
        let own =
            self.state.lock().used.get(&(sequence.id, sequence.epoch)).map(|(counter, _)| counter.lock().standing());
        own.unwrap_or_else(|| self.counters.standing(sequence))
    }

    fn current(&self, sequence: Option<TableId>) -> Option<i64> {
        let state = self.state.lock();
        state.current.get(&sequence.or(state.latest)?).copied()
    }
}
