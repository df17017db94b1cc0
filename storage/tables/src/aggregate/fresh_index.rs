//! Fresh facts by key, for seeks. Seeks have it built, so ingestion alone pays nothing for it.
//!
//! Views of many versions share one index, and each sees a prefix of its facts. A seek takes no lock: it looks through
//! the facts that the index lacks, and leaves it to another thread to add them.

use std::ops::Range;
use std::sync::Arc;

use arc_swap::{ArcSwap, Guard};
use fulmar_raft::{blocking, is_simulated};
use fulmar_state::{FreshRow, Table};
use fulmar_types::{Result, Type};
use imbl::Vector;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::key_run::KeyRun;
use crate::read::{Part, Search};

/// Fewer facts than this are not worth waking a thread for.
const MIN_EXTENSION: usize = 64;
/// A seek that finds more than this unindexed waits for the index.
const MAX_UNINDEXED: usize = 4096;
/// This many runs of like size become one.
const FAN_IN: usize = 4;

#[derive(Default)]
pub(super) struct FreshIndex {
    indexed: Arc<ArcSwap<Indexed>>,
    extending: Arc<Mutex<()>>,
}

#[derive(Default)]
struct Indexed {
    facts: Vector<FreshRow>,
    /// Each has the facts that follow those of the one before.
    runs: Vec<Arc<KeyRun>>,
}

/// The facts of one part that a search may want.
pub(super) struct FreshFacts {
    /// None if it is of other facts.
    indexed: Option<Guard<Arc<Indexed>>>,
    unindexed: KeyRun,
}

impl Indexed {
    /// Whether it has the same facts as far as both go. A rollback to a savepoint replaces some.
    fn agrees_with(&self, facts: &Vector<FreshRow>) -> bool {
        let Some(last) = self.facts.len().min(facts.len()).checked_sub(1) else { return true };
        let (own, theirs) = (&self.facts[last], &facts[last]);
        own.id == theirs.id && Arc::ptr_eq(&own.values, &theirs.values)
    }

    /// The places of the facts that it lacks.
    fn lacks(&self, facts: &Vector<FreshRow>) -> Range<usize> {
        if self.agrees_with(facts) { self.facts.len().min(facts.len())..facts.len() } else { 0..facts.len() }
    }

    /// None if it lacks nothing.
    fn extended(&self, table: &Table, facts: Vector<FreshRow>) -> Result<Option<Self>> {
        let mut added = self.lacks(&facts);
        if added.is_empty() {
            return Ok(None);
        }
        let mut runs = if added.start == 0 { Vec::new() } else { self.runs.clone() };
        loop {
            let size = added.len().ilog(FAN_IN);
            let peers = runs.iter().rev().take_while(|run| run.len().ilog(FAN_IN) <= size).count();
            if peers + 1 < FAN_IN {
                break;
            }
            added.start -= runs.drain(runs.len() - peers..).map(|run| run.len()).sum::<usize>();
        }
        runs.push(Arc::new(KeyRun::new(table, &facts, numbered(&facts, added))?));
        Ok(Some(Self { facts, runs }))
    }
}

fn numbered(facts: &Vector<FreshRow>, places: Range<usize>) -> impl Iterator<Item = (usize, &FreshRow)> {
    let rest = (!places.is_empty()).then(|| facts.focus().narrow(places.clone()));
    places.zip(rest.into_iter().flatten())
}

impl FreshIndex {
    /// A merge or a load changes the files and leaves the facts, which then need not be indexed again.
    pub fn inherit(&self, earlier: &Self, facts: &Vector<FreshRow>) {
        let indexed = earlier.indexed.load_full();
        if indexed.facts.len() <= facts.len() && indexed.agrees_with(facts) {
            self.indexed.store(indexed);
        }
    }

    /// Returns once the index lacks fewer than `tolerated` of the part's facts.
    async fn catch_up(&self, part: Part<'_>, tolerated: usize) -> Result<()> {
        let lag = self.indexed.load().lacks(part.fresh.rows()).len();
        if lag >= MIN_EXTENSION && (lag >= tolerated || is_simulated()) {
            let extension = self.extension(part, Box::pin(self.extending.clone().lock_owned()).await);
            Box::pin(blocking(extension)).await?;
        } else if lag >= MIN_EXTENSION
            && let Ok(turn) = self.extending.clone().try_lock_owned()
        {
            // If this fails, so will a seek that waits for it.
            tokio::task::spawn_blocking(self.extension(part, turn));
        }
        Ok(())
    }

    fn extension(&self, part: Part<'_>, turn: OwnedMutexGuard<()>) -> impl FnOnce() -> Result<()> + use<> {
        let (indexed, table, facts) = (self.indexed.clone(), part.layout.table.clone(), part.fresh.rows().clone());
        move || {
            if let Some(extended) = indexed.load_full().extended(&table, facts)? {
                indexed.store(Arc::new(extended));
            }
            drop(turn);
            Ok(())
        }
    }
}

impl FreshFacts {
    /// For a caller that is about to search many times.
    pub async fn index(part: Part<'_>) -> Result<()> {
        part.layout.merged.fresh_index.catch_up(part, MIN_EXTENSION).await
    }

    pub async fn of(part: Part<'_>, search: &Search<'_>) -> Result<Self> {
        let (index, table, facts) = (&part.layout.merged.fresh_index, &*part.layout.table, part.fresh.rows());
        index.catch_up(part, MAX_UNINDEXED).await?;
        let indexed = index.indexed.load();
        let unindexed = indexed.lacks(facts);
        // Only a padded string may differ from a value with the same key.
        let sieve = search.searched.first().zip(search.equal.first());
        let sieve = sieve.filter(|&(&position, _)| !matches!(table.type_at(position), Type::Char(_)));
        let may_match = |(_, fact): &(_, &FreshRow)| sieve.is_none_or(|(&at, value)| fact.values[at] == *value);
        Ok(Self {
            indexed: (unindexed.start > 0).then_some(indexed),
            unindexed: KeyRun::new(table, facts, numbered(facts, unindexed).filter(may_match))?,
        })
    }

    pub fn runs(&self) -> impl Iterator<Item = &KeyRun> {
        self.indexed.iter().flat_map(|indexed| &indexed.runs).map(Arc::as_ref).chain([&self.unindexed])
    }
}
