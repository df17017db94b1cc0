//! Runs jobs, and runs again at the same version whatever a server takes down with it.
//!
//! The root uses no row twice. It holds a task's rows back until the task has ended, or those of all a job's tasks if
//! they share a shuffle, which a rerun may deal differently. A streamed scan is not held back: its rows come in order
//! of their places, and a rerun begins after the last that was passed on.

use std::collections::BTreeMap;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_schema::SchemaRef;
use fulmar_state::NodeId;
use fulmar_types::{Error, Result, SqlState};
use futures::future::{join_all, ready};
use futures::stream::{self, FuturesUnordered};
use futures::{StreamExt, TryStreamExt};
use tokio::sync::mpsc;

use super::flight::Order;
use super::network::unreachable;
use super::split::Server;
use super::task::{Given, RELEASE, Report, Sends, Share, Task, Work, encode, malformed, take_reports};
use super::{Distributed, StageLog};
use crate::chunk::Chunk;
use crate::errors::from_datafusion;
use crate::pipeline::{Chunks, spawned};
use crate::spill::Spool;

const MAX_ATTEMPTS: usize = 6;
/// How often the root holds what it sends to one task, as that passes through each layer.
const COPIES_IN_FLIGHT: usize = 4;
/// After its last row a job says goodbye to its servers, which nobody waits for.
const FAREWELL_WITHIN: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Stage {
    pub work: Arc<Work>,
    pub tasks: Vec<(Server, Arc<[Share]>)>,
    pub schema: SchemaRef,
    /// The columns by which its rows are shuffled.
    pub hashed: Vec<usize>,
    /// One for each shuffled input of the plan, in its order.
    pub inputs: Vec<Arc<Stage>>,
    pub log: Arc<StageLog>,
}

/// The most that a job may bring to the root before it is given up.
pub struct Allowance {
    pub most_bytes: usize,
    pub taken_bytes: AtomicUsize,
}

/// Where the tasks that were dealt to each server run now.
type Routes = BTreeMap<NodeId, (Server, NodeId)>;

impl Allowance {
    pub fn is_exceeded(&self) -> bool {
        self.taken_bytes.load(Ordering::Relaxed) > self.most_bytes
    }

    fn take(&self, bytes: usize) -> Result<()> {
        self.taken_bytes.fetch_add(bytes, Ordering::Relaxed);
        if self.is_exceeded() { Err(Error::internal("a job exceeded its allowance")) } else { Ok(()) }
    }
}

impl Stage {
    /// Itself and all that are shuffled into it.
    fn all(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.inputs.iter().flat_map(|input| input.all())).collect()
    }

    /// For all its tasks, and its inputs'.
    fn broadcast_bytes(&self) -> usize {
        let bytes = |given: &Given| if let Given::Rows(rows) = given { rows.len() } else { 0 };
        self.all().iter().map(|stage| stage.tasks.len() * stage.work.given.iter().map(bytes).sum::<usize>()).sum()
    }

    /// Whether every task has reported, and every row that they sent has arrived.
    fn is_whole(&self, arrived_rows: usize, reports: &[Report]) -> bool {
        let own = || reports.iter().filter(|report| report.stage == self.work.stage);
        let received = |input: usize| own().filter_map(|report| report.received_rows.get(input)).sum();
        own().count() == self.tasks.len()
            && own().map(|report| report.sent_rows).sum::<usize>() == arrived_rows
            && self.inputs.iter().enumerate().all(|(at, input)| input.is_whole(received(at), reports))
    }
}

impl Distributed {
    /// The rows of all the stage's tasks.
    pub(super) fn run_job(self: &Arc<Self>, stage: Stage, allowance: Option<Arc<Allowance>>) -> Chunks {
        if !stage.inputs.is_empty() {
            return self.spawn_unit(stage, allowance);
        }
        let Stage { work, tasks, schema, log, .. } = stage;
        let alone = |task| {
            let (work, schema, log) = (work.clone(), schema.clone(), log.clone());
            Stage { work, tasks: vec![task], schema, hashed: Vec::new(), inputs: Vec::new(), log }
        };
        stream::select_all(tasks.into_iter().map(|task| self.spawn_unit(alone(task), allowance.clone()))).boxed()
    }

    /// The rows of each stage in turn, while the next few run ahead.
    pub(super) fn run_in_turn(
        self: Arc<Self>,
        stages: impl Iterator<Item = Stage> + Send + 'static,
        at_once: usize,
    ) -> Chunks {
        stream::iter(stages).map(move |stage| ready(self.spawn_unit(stage, None))).buffered(at_once).flatten().boxed()
    }

    /// A unit succeeds or is run again as a whole.
    fn spawn_unit(self: &Arc<Self>, stage: Stage, allowance: Option<Arc<Allowance>>) -> Chunks {
        let servers = stage.all().into_iter().flat_map(|stage| &stage.tasks);
        let routes = servers.map(|(server, _)| (server.node, (server.clone(), server.node))).collect();
        let query = self.clone();
        spawned(|sender| Unit { query, stage, allowance, sender, routes, failed: Vec::new(), after: None }.run())
    }
}

struct Unit {
    query: Arc<Distributed>,
    stage: Stage,
    allowance: Option<Arc<Allowance>>,
    sender: mpsc::Sender<Chunk>,
    routes: Routes,
    failed: Vec<NodeId>,
    /// The place of the last row of a stream that was passed on.
    after: Option<i64>,
}

/// Whether another server might not meet it.
fn is_servers_fault(error: &Error) -> bool {
    let code = error.state().code();
    ["08", "57P", "58"].iter().any(|class| code.starts_with(class))
}

impl Unit {
    async fn run(mut self) -> Result<()> {
        let mut attempts = 0;
        let mut held = loop {
            let (resumed_after, mut held) = (self.after, Spool::new(&self.query.run));
            let Err(error) = self.attempt(&mut held).await else { break held.read() };
            // A stream may break any number of times, so long as it gets further each time.
            attempts = if self.after > resumed_after { 1 } else { attempts + 1 };
            if !is_servers_fault(&error) || held.has_failed() || attempts == MAX_ATTEMPTS {
                return Err(error);
            }
            tracing::info!("running part of a query again: {error}");
            self.reroute(attempts, error).await?;
            self.stage.all().into_iter().for_each(|stage| stage.log.reruns.add(1));
        };
        while let Some(chunk) = held.try_next().await? {
            self.pass_on(chunk).await?;
        }
        Ok(())
    }

    async fn pass_on(&self, chunk: Chunk) -> Result<()> {
        let sent = self.sender.send(chunk).await;
        sent.map_err(|_| Error::new(SqlState::QueryCanceled, "the query's result is no longer read"))
    }

    fn other_servers(&self) -> Vec<NodeId> {
        let own = self.query.cluster.fleet.id();
        let mut nodes: Vec<_> = self.routes.values().map(|&(_, node)| node).filter(|&node| node != own).collect();
        nodes.sort_unstable();
        nodes.dedup();
        nodes
    }

    fn address(&self, node: NodeId) -> Result<String> {
        self.query.cluster.fleet.address(node).ok_or_else(|| unreachable(format!("node {node} has left the cluster")))
    }

    fn order(&self, stage: &Stage) -> Result<Order> {
        let cluster = self.query.cluster.flight.cluster;
        let task = |(server, shares): &(Server, Arc<[Share]>)| {
            let task = Task { cluster, work: stage.work.clone(), shares: shares.clone(), after: self.after };
            Ok((self.address(self.routes[&server.node].1)?, encode(&(RELEASE, task))?.into()))
        };
        Ok(Order {
            tasks: stage.tasks.iter().map(task).collect::<Result<_>>()?,
            schema: stage.schema.clone(),
            hashed: stage.hashed.clone(),
            inputs: stage.inputs.iter().map(|input| self.order(input)).collect::<Result<_>>()?,
        })
    }

    async fn attempt(&mut self, held: &mut Spool) -> Result<()> {
        let query = self.query.clone();
        let (fleet, run) = (&query.cluster.fleet, &query.run);
        let copies = run.reservation("broadcast");
        copies.try_grow(COPIES_IN_FLIGHT * self.stage.broadcast_bytes()).map_err(from_datafusion)?;
        let mut batches = query.cluster.flight.run(&self.order(&self.stage)?)?;
        let watch = |node| async move {
            fleet.lost(node).await;
            node
        };
        let mut losses = pin!(self.other_servers().into_iter().map(watch).collect::<FuturesUnordered<_>>());
        let (mut reports, mut rows) = (Vec::new(), 0);
        while !self.stage.is_whole(rows, &reports) {
            let batch = tokio::select! {
                biased;
                batch = batches.try_next() => batch?.ok_or_else(|| unreachable("its rows ended early"))?,
                Some(node) = losses.next() => {
                    self.failed.push(node);
                    return Err(unreachable(format!("node {node} does not answer")));
                }
            };
            run.check_wanted()?;
            let mut chunk = take_reports(batch, &mut reports)?;
            rows += chunk.rows;
            if chunk.rows == 0 {
                continue;
            }
            if let Sends::Stream(_) = self.stage.work.head.sends {
                let places = chunk.columns.pop();
                let places = places.as_ref().and_then(|places| places.as_primitive_opt::<Int64Type>());
                let places = places.map(|it| it.values()).filter(|places| places.first().copied() > self.after);
                self.after = places.ok_or_else(|| malformed("a stream is out of order"))?.last().copied();
                self.pass_on(chunk).await?;
            } else {
                self.allowance.iter().try_for_each(|allowance| allowance.take(chunk.bytes()))?;
                held.push(chunk)?;
            }
        }
        tokio::spawn(tokio::time::timeout(FAREWELL_WITHIN, batches.count()));
        self.record(&reports);
        Ok(())
    }

    fn record(&self, reports: &[Report]) {
        for stage in self.stage.all() {
            for report in reports.iter().filter(|report| report.stage == stage.work.stage) {
                stage.log.add(report);
                report.counts.iter().for_each(|(address, counts)| self.query.run.counters_at(*address).add(counts));
            }
        }
    }

    /// Moves the tasks of servers that do not answer. If all do, the first failure may have been a stale connection.
    /// Later ones bring the tasks together, until one server is left to blame. The last attempt is the root's own.
    async fn reroute(&mut self, attempts: usize, cause: Error) -> Result<()> {
        let (fleet, in_use) = (self.query.cluster.fleet.clone(), self.other_servers());
        if !in_use.iter().any(|node| self.failed.contains(node)) {
            let answers = join_all(in_use.iter().map(|&node| fleet.answers(node))).await;
            self.failed.extend(in_use.iter().zip(&answers).filter(|(_, answers)| !**answers).map(|(node, _)| *node));
            if attempts > 1 && !answers.contains(&false) {
                match in_use[..] {
                    [] => return Err(cause),
                    [only] => {
                        fleet.note(only, Err(()));
                        self.failed.push(only);
                    }
                    _ => self.bring_together(),
                }
            }
        }
        for (Server { table, file, .. }, node) in self.routes.values_mut() {
            *node = match fleet.placement(table).without(&self.failed).choices(*file)[0] {
                _ if attempts + 1 == MAX_ATTEMPTS && !table.is_confined() => fleet.id(),
                _ if !self.failed.contains(node) => continue,
                Some(other) => other,
                None if table.is_confined() => return Err(table.no_server().context(cause.to_string())),
                None => fleet.id(),
            };
        }
        Ok(())
    }

    /// On one server of each set.
    fn bring_together(&mut self) {
        let mut chosen = BTreeMap::new();
        for (server, node) in self.routes.values_mut() {
            *node = *chosen.entry(server.table.server_set().to_owned()).or_insert(*node);
        }
    }
}
