//! Advisory locks, which mean what applications agree that they mean. They live in one server's memory.

use std::time::Instant;

use foldhash::{HashMap, HashSet};
use fulmar_functions::{AdvisoryKey, AdvisoryLock, Context};
use fulmar_state::DatabaseId;
use fulmar_system::LockState;
use fulmar_types::{Error, Result, SqlState};
use parking_lot::{Condvar, Mutex};

use super::access::WAIT_STEP;

const MAX_LOCKS: usize = 1_000_000;

#[derive(Default)]
pub struct AdvisoryLocks {
    table: Mutex<Table>,
    released: Condvar,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Claim {
    database: DatabaseId,
    key: AdvisoryKey,
    is_shared: bool,
}

#[derive(Default)]
struct Table {
    /// How often each session holds a claim.
    holders: HashMap<Claim, HashMap<i32, u64>>,
    sessions: HashMap<i32, Holdings>,
    waiters: HashMap<i32, Claim>,
}

#[derive(Default)]
struct Holdings {
    lasting: HashMap<Claim, u64>,
    /// In the order in which they were taken.
    of_transaction: Vec<Claim>,
}

impl Table {
    fn blockers(&self, pid: i32, claim: Claim) -> impl Iterator<Item = i32> {
        let modes = [false, true].into_iter().filter(move |&is_shared| !(is_shared && claim.is_shared));
        let holders = modes.filter_map(move |is_shared| self.holders.get(&Claim { is_shared, ..claim }));
        holders.flat_map(HashMap::keys).copied().filter(move |&holder| holder != pid)
    }

    fn would_deadlock(&self, pid: i32, claim: Claim) -> bool {
        let (mut seen, mut open) = (HashSet::default(), Vec::from_iter(self.blockers(pid, claim)));
        while let Some(blocker) = open.pop() {
            if blocker == pid {
                return true;
            }
            if let Some(&wanted) = self.waiters.get(&blocker).filter(|_| seen.insert(blocker)) {
                open.extend(self.blockers(blocker, wanted));
            }
        }
        false
    }

    fn grant(&mut self, pid: i32, claim: Claim, is_transactional: bool) -> Result<()> {
        let holdings = self.sessions.entry(pid).or_default();
        if self.holders.len().max(holdings.of_transaction.len()) >= MAX_LOCKS {
            return Err(Error::new(SqlState::ProgramLimitExceeded, "too many advisory locks")
                .detail(format!("A server may hold up to {MAX_LOCKS}.")));
        }
        match is_transactional {
            true => holdings.of_transaction.push(claim),
            false => *holdings.lasting.entry(claim).or_default() += 1,
        }
        *self.holders.entry(claim).or_default().entry(pid).or_default() += 1;
        Ok(())
    }

    fn release(&mut self, pid: i32, claim: Claim, times: u64) {
        let Some(holders) = self.holders.get_mut(&claim) else { return };
        if let Some(held) = holders.remove(&pid).filter(|&held| held > times) {
            holders.insert(pid, held - times);
        } else if holders.is_empty() {
            self.holders.remove(&claim);
        }
    }
}

fn claim_of(lock: AdvisoryLock, context: &Context) -> Claim {
    Claim { database: context.viewpoint.database, key: lock.key, is_shared: lock.is_shared }
}

impl AdvisoryLocks {
    pub fn try_lock(&self, pid: i32, lock: AdvisoryLock, context: &Context) -> Result<bool> {
        let (mut table, claim) = (self.table.lock(), claim_of(lock, context));
        // Under the mutex, so that nothing is granted after the session has given its locks up.
        context.check_cancelled()?;
        if table.blockers(pid, claim).next().is_some() {
            return Ok(false);
        }
        table.grant(pid, claim, lock.is_transactional).map(|()| true)
    }

    /// Holds up the thread.
    pub fn lock(&self, pid: i32, lock: AdvisoryLock, deadline: Option<Instant>, context: &Context) -> Result<()> {
        let (mut table, claim) = (self.table.lock(), claim_of(lock, context));
        loop {
            context.check_cancelled()?;
            if table.blockers(pid, claim).next().is_none() {
                return table.grant(pid, claim, lock.is_transactional);
            }
            if table.would_deadlock(pid, claim) {
                return Err(Error::new(SqlState::DeadlockDetected, "deadlock detected")
                    .detail(format!("Process {pid} waits for an advisory lock whose holder waits for it.")));
            }
            if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                return Err(Error::new(SqlState::LockNotAvailable, "canceling statement due to lock timeout"));
            }
            table.waiters.insert(pid, claim);
            self.released.wait_for(&mut table, WAIT_STEP);
            table.waiters.remove(&pid);
        }
    }

    /// False if the session does not hold it, or only for its transaction.
    pub fn unlock(&self, pid: i32, lock: AdvisoryLock, context: &Context) -> bool {
        let (mut table, claim) = (self.table.lock(), claim_of(lock, context));
        let Some(lasting) = table.sessions.get_mut(&pid).map(|holdings| &mut holdings.lasting) else { return false };
        let Some(held) = lasting.remove(&claim) else { return false };
        if held > 1 {
            lasting.insert(claim, held - 1);
        }
        table.release(pid, claim, 1);
        self.released.notify_all();
        true
    }

    /// Those of the transaction stay.
    pub fn unlock_lasting(&self, pid: i32) {
        let mut table = self.table.lock();
        let lasting = table.sessions.get_mut(&pid).map(|holdings| std::mem::take(&mut holdings.lasting));
        lasting.into_iter().flatten().for_each(|(claim, times)| table.release(pid, claim, times));
        self.released.notify_all();
    }

    /// How many the transaction has taken.
    pub fn mark(&self, pid: i32) -> usize {
        self.table.lock().sessions.get(&pid).map_or(0, |holdings| holdings.of_transaction.len())
    }

    /// Keeps only the first so many of the transaction's.
    pub fn unlock_since(&self, pid: i32, mark: usize) {
        let mut table = self.table.lock();
        let Some(Holdings { lasting, of_transaction }) = table.sessions.get_mut(&pid) else { return };
        let later = of_transaction.split_off(mark.min(of_transaction.len()));
        if lasting.is_empty() && of_transaction.is_empty() {
            table.sessions.remove(&pid);
        }
        later.into_iter().for_each(|claim| table.release(pid, claim, 1));
        self.released.notify_all();
    }

    /// The rows of `pg_locks`.
    pub fn states(&self) -> Vec<LockState> {
        let table = self.table.lock();
        let state = |pid: i32, Claim { database, key, is_shared }: Claim, is_granted: bool| LockState {
            pid,
            database,
            key: match key {
                AdvisoryKey::One(key) => ((key >> 32) as u32, key as u32, 1),
                AdvisoryKey::Two(first, second) => (first as u32, second as u32, 2),
            },
            is_shared,
            is_granted,
        };
        let held = table.holders.iter().flat_map(|(&claim, pids)| pids.keys().map(move |&pid| state(pid, claim, true)));
        held.chain(table.waiters.iter().map(|(&pid, &claim)| state(pid, claim, false))).collect()
    }
}
