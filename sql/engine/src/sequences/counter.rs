//! Where each sequence stands, which is known only in memory.

use std::sync::Arc;

use foldhash::HashMap;
use fulmar_state::{Catalog, Sequence, SequenceMark, Steps, TableId};
use fulmar_types::{Error, Result, SqlState};
use parking_lot::Mutex;

/// How many values a mark covers beyond the one that it is made for, and so about how many a crash skips.
const VALUES_AHEAD: u32 = 32;
pub const FEWEST_TO_SWEEP: usize = 1024;

/// One epoch of one sequence.
pub struct Counter {
    last: i64,
    called: bool,
    /// The newest. No value given so far is past it.
    mark: SequenceMark,
    /// How many more values the mark covers, so long as the sequence has these `steps`.
    covered: u32,
    steps: Steps,
}

impl Counter {
    pub fn new(sequence: &Sequence) -> Self {
        let Sequence { id, epoch, turn, last, called, .. } = *sequence;
        let mark = SequenceMark { sequence: id, epoch, turn, last, called };
        Self { last, called, mark, covered: 0, steps: sequence.steps() }
    }

    pub fn mark(&self) -> SequenceMark {
        self.mark
    }

    /// One that lets the sequence go on exactly where it is.
    pub fn exact_mark(&mut self) -> SequenceMark {
        self.set(self.last, self.called);
        self.mark
    }

    /// The value that it gave last, or is to give first.
    pub fn position(&self) -> i64 {
        self.last
    }

    pub fn standing(&self) -> (i64, bool) {
        (self.last, self.called)
    }

    pub fn next(&mut self, sequence: &Sequence) -> Result<i64> {
        let steps = sequence.steps();
        let value = steps.next(self.last, self.called).ok_or_else(|| exhausted(sequence))?;
        if self.covered > 0 && steps == self.steps {
            (self.last, self.covered) = (value, self.covered - 1);
            return Ok(value);
        }
        self.set(value, true);
        self.steps = steps;
        while self.covered < VALUES_AHEAD
            && let Some(ahead) = steps.after(self.mark.last)
        {
            (self.mark.last, self.covered) = (ahead, self.covered + 1);
        }
        Ok(value)
    }

    /// Leaves a mark that is exact.
    pub fn set(&mut self, last: i64, called: bool) {
        (self.last, self.called, self.covered) = (last, called, 0);
        self.mark = SequenceMark { turn: self.mark.turn + 1, last, called, ..self.mark };
    }
}

pub fn exhausted(sequence: &Sequence) -> Error {
    let (end, bound) = if sequence.increment > 0 { ("maximum", sequence.max) } else { ("minimum", sequence.min) };
    let message = format!("nextval: reached {end} value of sequence \"{}\" ({bound})", sequence.name);
    Error::new(SqlState::SequenceGeneratorLimitExceeded, message)
}

pub type SharedCounter = Arc<Mutex<Counter>>;

/// The counters of the sequences that have been used since the server started.
#[derive(Default)]
pub struct Counters(Mutex<Known>);

#[derive(Default)]
struct Known {
    by_epoch: HashMap<(TableId, u64), SharedCounter>,
    after_last_sweep: usize,
}

impl Counters {
    /// Only a counter moves the catalog's mark, so any version of the sequence will do to start the first.
    pub fn of(&self, sequence: &Sequence) -> SharedCounter {
        let new = || Arc::new(Mutex::new(Counter::new(sequence)));
        self.0.lock().by_epoch.entry((sequence.id, sequence.epoch)).or_insert_with(new).clone()
    }

    /// The value that it gave last, or is to give first, and which of the two.
    pub fn standing(&self, sequence: &Sequence) -> (i64, bool) {
        let counter = self.0.lock().by_epoch.get(&(sequence.id, sequence.epoch)).cloned();
        counter.map_or((sequence.last, sequence.called), |counter| counter.lock().standing())
    }

    /// Now and then forgets those that were dropped, restarted or rolled back. A transaction holds the counters that
    /// it has used until it has ended.
    pub fn sweep(&self, latest: impl FnOnce() -> Arc<Catalog>) {
        let mut known = self.0.lock();
        if known.by_epoch.len() >= FEWEST_TO_SWEEP.max(2 * known.after_last_sweep) {
            // Counted first: a transaction that lets go of one has committed by then, if it ever will.
            let idle: Vec<_> = known.by_epoch.iter().filter(|(_, held)| Arc::strong_count(held) == 1).collect();
            let catalog = latest();
            let is_gone = |&(id, epoch): &(TableId, u64)| catalog.sequence(id).is_none_or(|now| now.epoch != epoch);
            let gone: Vec<_> = idle.into_iter().map(|(key, _)| *key).filter(is_gone).collect();
            gone.iter().for_each(|key| drop(known.by_epoch.remove(key)));
            known.after_last_sweep = known.by_epoch.len();
        }
    }

    /// The marks that let every sequence go on exactly where it is.
    pub fn exact_marks(&self, catalog: &Catalog) -> Vec<SequenceMark> {
        let known = self.0.lock();
        let mark = |sequence: &Arc<Sequence>| {
            let mark = known.by_epoch.get(&(sequence.id, sequence.epoch))?.lock().exact_mark();
            ((mark.last, mark.called) != (sequence.last, sequence.called)).then_some(mark)
        };
        catalog.sequences().filter_map(mark).collect()
    }
}
