//! Runs parts of a query on data servers. `docs/distributed-queries.md` has the rules.
//!
//! A *stage* is a subtree of the plan. Each server runs it as one *task*, over its share of the tables. A *job* is a
//! stage whose rows come to the root, with the stages that are shuffled into it. The root keeps what it broadcasts, and
//! servers keep nothing, so any job can be run again on other servers.
//!
//! | module | job |
//! | --- | --- |
//! | `place` | which nodes run where, before the query starts |
//! | `exchange`, `fragment` | making stages as it runs, once the sizes of joins' build sides are seen |
//! | `split` | dealing a stage's files, key ranges or buckets to servers |
//! | `balance` | moving the last files of a slow server to one that has ended |
//! | `task` | what a server is sent, and what it reports |
//! | `job` | running jobs, and running again what a server takes down with it |
//! | `flight`, `task_exec`, `network`, `gate` | `datafusion-distributed`, which delivers tasks and carries and shuffles their rows |
//! | `host` | running a task |
//! | `log` | what EXPLAIN ANALYZE says of a stage |

mod balance;
mod exchange;
mod flight;
mod fragment;
mod gate;
mod host;
mod job;
mod log;
mod network;
mod place;
mod split;
mod task;
mod task_exec;

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

pub use flight::Flight;
pub use fragment::{layout_of, slots_of};
use fulmar_planner::Node;
use fulmar_tables::{Fleet, View};
pub use log::StageLog;
pub use place::{Place, Places};
pub use task::{Given, Head, Sends, Work, malformed, read_rows};

use crate::run::Run;

/// What a root has for running stages.
pub struct Cluster {
    pub fleet: Fleet,
    pub flight: Flight,
}

/// One run of a query that has stages.
pub struct Distributed {
    root: Arc<Node>,
    pub places: Arc<Places>,
    /// Keeps the files that tasks read.
    pub view: View,
    pub run: Arc<Run>,
    cluster: Arc<Cluster>,
    stages: AtomicU32,
}

impl Distributed {
    pub fn new(root: Arc<Node>, places: Arc<Places>, view: View, run: Arc<Run>, cluster: Arc<Cluster>) -> Arc<Self> {
        Arc::new(Self { root, places, view, run, cluster, stages: AtomicU32::new(0) })
    }
}
