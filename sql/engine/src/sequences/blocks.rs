//! The values of sequences that this root has reserved through the log, so that no other gives them.
//!
//! A block starts at one value and doubles while blocks are soon used up. A slow sequence then counts in order across
//! roots, and a fast one costs a commit for many values. Expressions are evaluated synchronously, so a draw from an
//! empty block holds up its thread: statements that draw run on workers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use fulmar_state::{Entry, Outcome, Refusal, Reservation, Sequence, SequenceAction, SequenceChange, Steps, TableId};
use fulmar_tables::Database;
use fulmar_types::{Error, Result, SqlState};
use futures::FutureExt;
use futures::future::{BoxFuture, Shared, join_all};
use parking_lot::Mutex;
use tokio::runtime::{Handle, RuntimeFlavor};

use super::counter::{FEWEST_TO_SWEEP, exhausted};
use crate::workers::Workers;

const MAX_BLOCK_VALUES: u32 = 1 << 18;
/// The next block is larger if the last lasted less than this, and else smaller.
const BLOCK_LIFE: Duration = Duration::from_millis(500);
/// A node that stops without a majority leaves gaps rather than wait.
const GIVE_BACK_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Blocks {
    database: Database,
    workers: Workers,
    stocks: Mutex<Stocks>,
}

#[derive(Default)]
struct Stocks {
    by_sequence: HashMap<TableId, Stock>,
    after_last_sweep: usize,
}

#[derive(Default)]
struct Stock {
    block: Option<Block>,
    /// The reservation on its way. All who find the block empty wait for this one, and share its error.
    refill: Option<Shared<BoxFuture<'static, Result<()>>>>,
}

struct Block {
    epoch: u64,
    turn: u64,
    steps: Steps,
    first: i64,
    values: u32,
    taken: u32,
    reserved_at: Instant,
}

impl Block {
    fn serves(&self, latest: &Sequence, steps: Steps) -> bool {
        self.epoch == latest.epoch && self.turn > latest.set_turn && self.steps == steps
    }

    fn value(&self, index: u32) -> i64 {
        // The result is in range even if the product is not.
        self.first.wrapping_add(self.steps.increment.wrapping_mul(index.into()))
    }

    fn take(&mut self) -> Option<i64> {
        (self.taken < self.values).then(|| {
            self.taken += 1;
            self.value(self.taken - 1)
        })
    }

    fn size_of_next(&self) -> u32 {
        if self.reserved_at.elapsed() < BLOCK_LIFE { self.values * 2 } else { self.values / 2 }
    }
}

impl Blocks {
    pub fn new(database: Database, workers: Workers) -> Arc<Self> {
        Arc::new(Self { database, workers, stocks: Mutex::default() })
    }

    /// `seen` is the sequence as the statement sees it. A restart or a `setval` since then counts all the same.
    pub fn next(self: &Arc<Self>, seen: &Sequence) -> Result<i64> {
        loop {
            let latest = self.latest(seen)?;
            let definition = if latest.epoch == seen.epoch { seen } else { &latest };
            let mut stocks = self.stocks.lock();
            let Stock { block, refill } = self.stock(&mut stocks, seen.id);
            let mut block = block.as_mut().filter(|block| block.serves(&latest, definition.steps()));
            if let Some(value) = block.as_mut().and_then(|block| block.take()) {
                return Ok(value);
            }
            let wanted = block.map_or(1, |block| block.size_of_next());
            let reserve = || self.workers.detach(self.clone().reserve(definition.clone(), wanted)).shared();
            let refill = refill.get_or_insert_with(reserve).clone();
            drop(stocks);
            wait_for(refill)?;
        }
    }

    /// Returns once every statement that starts later, on any root, goes on from `last`.
    pub fn set(self: &Arc<Self>, seen: &Sequence, last: i64, called: bool) -> Result<()> {
        loop {
            let (blocks, latest) = (self.clone(), self.latest(seen)?);
            let set =
                async move { blocks.propose(latest.id, latest.epoch, SequenceAction::Set { last, called }).await };
            // Only a restart or a drop meanwhile has it refused.
            if let Outcome::Applied(_) = wait_for(self.workers.detach(set))? {
                return Ok(());
            }
        }
    }

    /// Gives this root's block back, and says where the sequence then stands.
    pub async fn settle(&self, seen: &Sequence) -> Result<i64> {
        self.give_back(seen.id).await?;
        Ok(self.latest(seen)?.last)
    }

    pub fn check_writable(&self, function: &str) -> Result<()> {
        self.database.node().check_writable(function)
    }

    pub async fn give_back_all(&self) {
        let ids: Vec<_> = self.stocks.lock().by_sequence.keys().copied().collect();
        let returns = join_all(ids.into_iter().map(|id| self.give_back(id)));
        // A failure costs a gap and nothing else.
        let _ = tokio::time::timeout(GIVE_BACK_TIMEOUT, returns).await;
    }

    async fn give_back(&self, id: TableId) -> Result<()> {
        let block = self.stocks.lock().by_sequence.get_mut(&id).and_then(|stock| stock.block.take());
        let Some(block) = block.filter(|block| (1..block.values).contains(&block.taken)) else { return Ok(()) };
        let action = SequenceAction::Return { turn: block.turn, last: block.value(block.taken - 1) };
        self.propose(id, block.epoch, action).await.map(drop).map_err(as_no_commit)
    }

    async fn reserve(self: Arc<Self>, sequence: Sequence, wanted: u32) -> Result<()> {
        let Sequence { id, epoch, cache, .. } = sequence;
        let (steps, values) = (sequence.steps(), cache.max(wanted.into()).min(MAX_BLOCK_VALUES.into()) as u32);
        let outcome = self.propose(id, epoch, SequenceAction::Reserve { steps, values }).await;
        let mut stocks = self.stocks.lock();
        let stock = self.stock(&mut stocks, id);
        stock.refill = None;
        match outcome.map_err(as_no_commit)? {
            Outcome::Reserved(Reservation { first, values, turn }) => {
                stock.block = Some(Block { epoch, turn, steps, first, values, taken: 0, reserved_at: Instant::now() });
                Ok(())
            }
            Outcome::Refused(Refusal::SequenceExhausted) => Err(exhausted(&sequence)),
            // It was restarted or dropped, which the caller will now see.
            Outcome::Refused(Refusal::TableChanged(_)) => Ok(()),
            other => Err(Error::internal(format!("a request for values was answered with {other:?}"))),
        }
    }

    async fn propose(&self, sequence: TableId, epoch: u64, action: SequenceAction) -> Result<Outcome> {
        self.database.node().propose(Entry::Sequence(SequenceChange { sequence, epoch, action })).await
    }

    fn latest(&self, seen: &Sequence) -> Result<Arc<Sequence>> {
        self.database.node().catalog().sequence(seen.id).cloned().ok_or_else(|| {
            Error::new(SqlState::UndefinedTable, format!("relation \"{}\" does not exist", seen.name))
                .detail("A concurrent transaction dropped it.")
        })
    }

    /// Now and then forgets the sequences that were dropped.
    fn stock<'a>(&self, stocks: &'a mut Stocks, id: TableId) -> &'a mut Stock {
        if stocks.by_sequence.len() >= FEWEST_TO_SWEEP.max(2 * stocks.after_last_sweep) {
            let catalog = self.database.node().catalog();
            stocks.by_sequence.retain(|&id, _| catalog.sequence(id).is_some());
            stocks.after_last_sweep = stocks.by_sequence.len();
        }
        stocks.by_sequence.entry(id).or_default()
    }
}

/// A block whose fate is unknown is only a gap. The client must not take it for a commit in doubt.
fn as_no_commit(error: Error) -> Error {
    match error.state() {
        SqlState::TransactionResolutionUnknown => {
            Error::new(SqlState::CannotConnectNow, "cannot move a sequence without a majority of the metadata servers")
        }
        _ => error,
    }
}

/// Has another thread take over this one's tasks meanwhile, as the work may be among them.
fn wait_for<T>(work: impl Future<Output = T>) -> T {
    let wait = || futures::executor::block_on(work);
    match Handle::try_current().map(|runtime| runtime.runtime_flavor()) {
        Ok(RuntimeFlavor::MultiThread) => tokio::task::block_in_place(wait),
        _ => wait(),
    }
}
