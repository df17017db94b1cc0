//! Upkeep that a statement waits for, done by the table's worker on whichever node that is.
//!
//! The asker repeats its request until the work is done, and the worker stops work that is no longer asked for. So a
//! lost or doubled message, a cancelled statement and a dead asker all need no further handling.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use fulmar_raft::Service;
use fulmar_state::{Duty, NodeId, TableId};
use fulmar_types::{Error, Result, SqlState};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::{Stamp, pressure, vacuum};
use crate::database::{Shared, stopped};

/// How long a worker holds a request before it answers that the work goes on.
const HOLD_FOR: Duration = Duration::from_millis(500);
const ANSWER_WITHIN: Duration = Duration::from_millis(1500);
const RETRY_AFTER: Duration = Duration::from_millis(100);
const ABANDONED_AFTER: Duration = Duration::from_secs(5);
/// Each has a statement waiting for it, so this is above any sum of connections that write.
const MAX_RUNNING: usize = 16 << 10;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Errand {
    Vacuum,
    Relieve { merge: bool, flush: bool },
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Progress {
    Done,
    /// The duty is another node's now.
    Moved,
}

#[derive(Serialize, Deserialize)]
struct Request {
    id: Stamp,
    table: TableId,
    errand: Errand,
    /// Covers what the asker has seen of the table.
    position: u64,
}

/// With a position that covers the work.
type Report = Result<(Progress, u64)>;

impl Errand {
    /// Returns once the work is done and applied on this node.
    pub async fn run(self, shared: &Arc<Shared>, table: TableId) -> Result<()> {
        let node = &shared.node;
        let request = Request { id: shared.stamp(), table, errand: self, position: node.position() };
        let mut answered_at = Instant::now();
        loop {
            let answer = match node.catalog().worker(Duty::Table(table)) {
                Some((_, worker)) if worker != node.id() => {
                    let answer = node.ask::<_, Option<Report>>(worker, Service::Upkeep, &request);
                    timeout(ANSWER_WITHIN, answer).await.ok().and_then(Result::ok)
                }
                _ => Some(Some(self.run_here(shared, table).await)),
            };
            match answer.map(Option::transpose).transpose()? {
                Some(Some((Progress::Done, position))) => return node.reach(position).await,
                Some(None) => answered_at = Instant::now(),
                Some(Some((Progress::Moved, _))) | None => {
                    node.failure().map_or(Ok(()), Err)?;
                    // Only a majority can appoint another worker.
                    node.catch_up(Duration::ZERO).await?;
                    if answered_at.elapsed() > 2 * shared.options.lease_timeout {
                        return Err(no_worker(shared, table));
                    }
                    sleep(RETRY_AFTER).await;
                }
            }
        }
    }

    async fn run_here(self, shared: &Arc<Shared>, table: TableId) -> Report {
        let progress = match self {
            _ if !shared.has_duty(Duty::Table(table)) => Progress::Moved,
            Self::Vacuum => vacuum::vacuum(shared, table).await?,
            Self::Relieve { merge, flush } => pressure::relieve(shared, table, merge, flush).await?,
        };
        Ok((progress, shared.node.position()))
    }
}

fn no_worker(shared: &Shared, table: TableId) -> Error {
    let catalog = shared.node.catalog();
    let name = catalog.table(table).map_or_else(|| table.0.to_string(), |table| table.name.clone());
    let message = format!("could not reach the node that flushes and merges table \"{name}\"");
    let error = Error::new(SqlState::ConnectionFailure, message);
    match catalog.worker(Duty::Table(table)).and_then(|(_, node)| catalog.cluster().member(node)) {
        Some(member) => error.detail(format!("That is the node at {}.", member.address)),
        None => error,
    }
}

/// The errands that this node runs for others.
struct Desk {
    shared: Arc<Shared>,
    running: Mutex<BTreeMap<(NodeId, Stamp), Running>>,
}

struct Running {
    report: watch::Receiver<Option<Report>>,
    asked_at: Instant,
    _task: JoinSet<()>,
}

impl Desk {
    /// Starts the errand unless it runs already.
    fn take(&self, from: NodeId, request: &Request) -> Result<watch::Receiver<Option<Report>>> {
        let mut all = self.running.lock();
        let is_full = all.len() >= MAX_RUNNING;
        let running = match all.entry((from, request.id)) {
            Entry::Occupied(running) => running.into_mut(),
            Entry::Vacant(_) if is_full => {
                return Err(Error::new(SqlState::InsufficientResources, "too many statements wait for upkeep"));
            }
            Entry::Vacant(place) => place.insert(self.start(request)),
        };
        running.asked_at = Instant::now();
        Ok(running.report.clone())
    }

    fn start(&self, &Request { table, errand, position, .. }: &Request) -> Running {
        let (shared, (sender, report), mut task) = (self.shared.clone(), watch::channel(None), JoinSet::new());
        task.spawn(async move {
            let work = async {
                shared.node.reach(position).await?;
                errand.run_here(&shared, table).await
            };
            sender.send_replace(Some(work.await));
        });
        Running { report, asked_at: Instant::now(), _task: task }
    }
}

/// The errands end with the returned future.
pub(super) fn serve(shared: &Arc<Shared>) -> impl Future<Output = ()> + use<> {
    let desk = Arc::new(Desk { shared: shared.clone(), running: Mutex::default() });
    let weak = Arc::downgrade(&desk);
    shared.node.answer(Service::Upkeep, move |from, request: Request| {
        let desk = weak.clone();
        async move {
            let mut report = desk.upgrade().ok_or_else(stopped)?.take(from, &request)?;
            let Ok(finished) = timeout(HOLD_FOR, report.wait_for(Option::is_some)).await else { return Ok(None) };
            let finished = finished.map_err(|_| stopped())?.clone();
            if let Some(desk) = desk.upgrade() {
                desk.running.lock().remove(&(from, request.id));
            }
            Ok(finished)
        }
    });
    async move {
        loop {
            sleep(HOLD_FOR).await;
            desk.running.lock().retain(|_, running| running.asked_at.elapsed() < ABANDONED_AFTER);
        }
    }
}
