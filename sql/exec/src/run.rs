//! What all the operators of one running query share.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use datafusion_execution::TaskContext;
use datafusion_execution::memory_pool::{MemoryConsumer, MemoryPool, MemoryReservation};
use fulmar_functions::Context;
use fulmar_planner::Node;
use fulmar_tables::Scratch;
use fulmar_types::{Error, Result, SqlState};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::memory::Memory;
use crate::stages::StageLog;

pub struct Run {
    pub context: Context,
    pub task: Arc<TaskContext>,
    pub threads: usize,
    /// Never written: it says where spill files go.
    pub scratch: Arc<Scratch>,
    /// What all running queries may hold together.
    pub memory_bytes: usize,
    fixed_memory: Arc<dyn MemoryPool>,
    spillable_memory: Arc<dyn MemoryPool>,
    abandoned: AtomicBool,
    /// By the node's address: the plan is not moved while it runs.
    counters: Mutex<HashMap<usize, Arc<Counters>>>,
}

/// What EXPLAIN ANALYZE reports for one node.
#[derive(Default)]
pub struct Counters {
    pub rows: Counter,
    pub tablets: Counter,
    pub tablets_pruned: Counter,
    pub blocks: Counter,
    pub blocks_skipped: Counter,
    pub fresh_rows: Counter,
    pub facts_merged: Counter,
    pub spilled_bytes: Counter,
    pub hops: HopCounters,
    pub indexes: IndexCounters,
    pub top: TopCounters,
    pub groups: GroupCounters,
    pub keys_sought: Counter,
    /// How a join indexed its build side.
    pub join_table: OnceLock<String>,
    /// How a join's sides met, if it ran on data servers.
    pub exchange: OnceLock<String>,
    /// Those that sent its rows on.
    pub stages: Mutex<Vec<Arc<StageLog>>>,
}

/// One node's counters as a task reports them.
#[derive(Serialize, Deserialize)]
pub struct Counts {
    numbers: Vec<usize>,
    join_table: Option<String>,
}

impl Counters {
    /// These travel by position: add new ones last.
    #[rustfmt::skip]
    fn numbers(&self) -> [&Counter; 23] {
        let Self { hops, indexes, top, groups, .. } = self;
        [
            &self.rows, &self.tablets, &self.tablets_pruned, &self.blocks, &self.blocks_skipped, &self.fresh_rows,
            &self.facts_merged, &self.spilled_bytes, &self.keys_sought,
            &hops.searches, &hops.rows_skipped, &hops.given_up,
            &indexes.unlisted, &indexes.searched, &indexes.passed_over, &indexes.rows_skipped,
            &top.rows_dropped, &top.tablets_walked, &top.rows_unread, &top.rows_fetched,
            &groups.coded_rows, &groups.sorted, &groups.tablets_from_metadata,
        ]
    }

    pub fn counts(&self) -> Counts {
        Counts { numbers: self.numbers().map(Counter::get).into(), join_table: self.join_table.get().cloned() }
    }

    pub fn add(&self, counts: &Counts) {
        self.numbers().into_iter().zip(&counts.numbers).for_each(|(counter, &count)| counter.add(count));
        counts.join_table.iter().for_each(|kind| _ = self.join_table.set(kind.clone()));
    }
}

/// What an aggregation was spared.
#[derive(Default)]
pub struct GroupCounters {
    /// Rows that found their group with no hash of their own.
    pub coded_rows: Counter,
    /// Groups that were finished as the scan passed them.
    pub sorted: Counter,
    pub tablets_from_metadata: Counter,
}

/// What a top-k spared.
#[derive(Default)]
pub struct TopCounters {
    /// By its threshold, in zone maps or on the encodings.
    pub rows_dropped: Counter,
    /// Tablets that were read in order, and their rows after the last that could win.
    pub tablets_walked: Counter,
    pub rows_unread: Counter,
    pub rows_fetched: Counter,
}

/// What indexes did. All but `rows_skipped` count tablets.
#[derive(Default)]
pub struct IndexCounters {
    pub unlisted: Counter,
    pub searched: Counter,
    pub passed_over: Counter,
    pub rows_skipped: Counter,
}

/// What scan-to-seek did.
#[derive(Default)]
pub struct HopCounters {
    pub searches: Counter,
    pub rows_skipped: Counter,
    /// Morsels that it began and left to the scan.
    pub given_up: Counter,
}

#[derive(Default)]
pub struct Counter(AtomicUsize);

impl Counter {
    pub fn add(&self, count: usize) {
        self.0.fetch_add(count, Ordering::Relaxed);
    }

    pub fn get(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }
}

impl Run {
    pub fn new(
        context: Context,
        task: Arc<TaskContext>,
        threads: usize,
        scratch: Arc<Scratch>,
        memory: &Arc<Memory>,
    ) -> Self {
        Self {
            context,
            task,
            threads,
            scratch,
            memory_bytes: memory.limit_bytes,
            fixed_memory: memory.account(false),
            spillable_memory: memory.account(true),
            abandoned: AtomicBool::new(false),
            counters: Mutex::default(),
        }
    }

    /// Nobody reads the result any more.
    pub fn abandon(&self) {
        self.abandoned.store(true, Ordering::Relaxed);
    }

    /// Every loop over batches calls this.
    pub fn check_wanted(&self) -> Result<()> {
        if self.abandoned.load(Ordering::Relaxed) {
            return Err(Error::new(SqlState::QueryCanceled, "the query's result is no longer read"));
        }
        fulmar_tables::Priority::give_way();
        self.context.check_cancelled()
    }

    /// For an operator that fails if it is refused.
    pub fn reservation(&self, operator: &str) -> MemoryReservation {
        MemoryConsumer::new(operator).register(&self.fixed_memory)
    }

    /// For an operator that spills if it is refused, which it is sooner.
    pub fn spillable(&self, operator: &str) -> MemoryReservation {
        MemoryConsumer::new(operator).register(&self.spillable_memory)
    }

    pub fn counters(&self, node: &Node) -> Arc<Counters> {
        self.counters_at(node.address())
    }

    pub fn counters_at(&self, address: usize) -> Arc<Counters> {
        self.counters.lock().entry(address).or_default().clone()
    }
}
