//! The scan threads, and a query's life on them.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, ready};

use arrow_array::RecordBatch;
use datafusion_execution::TaskContext;
use datafusion_execution::config::SessionConfig;
use datafusion_execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion_execution::runtime_env::RuntimeEnvBuilder;
use fulmar_binder::Query;
use fulmar_functions::{Context, Slot};
use fulmar_planner::{Node, Planned, Reuse, Slots};
use fulmar_tables::{Depot, Fleet, Priority, Scratch, View};
use fulmar_types::{Error, Result, Value};
use futures::future::OptionFuture;
use futures::{FutureExt, Stream, StreamExt};
use parking_lot::Mutex;
use tokio::runtime::{Handle, Runtime};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::admission::{Admission, Turn, is_heavy, may_wait_for_lock};
use crate::chunk::CHUNK_ROWS;
use crate::errors::from_datafusion;
use crate::explain::PlanStep;
use crate::lower::lower_query;
use crate::memory::Memory;
use crate::pipeline::{self, PlanRef};
use crate::run::Run;
use crate::stages::{Cluster, Distributed, Flight, Places};

/// Streams nest as deeply as the plan, and only the pages that are touched cost memory.
const STACK_BYTES: usize = 64 << 20;
const RESULT_QUEUE_BATCHES: usize = 2;
/// By default, one may run for each core, and at least this many.
const LEAST_HEAVY_QUERIES: usize = 4;

pub struct Executor {
    /// Taken only by `drop`.
    runtime: Option<Runtime>,
    pool: Pool,
    /// Set if the node has a catalog, and may have peers.
    cluster: Option<Arc<Cluster>>,
}

#[derive(Clone)]
pub(crate) struct Pool {
    pub handle: Handle,
    pub task: Arc<TaskContext>,
    threads: usize,
    scratch: Arc<Scratch>,
    pub memory: Arc<Memory>,
    admission: Arc<Admission>,
}

impl Pool {
    pub fn start(&self, context: Context) -> Arc<Run> {
        Arc::new(Run::new(context, self.task.clone(), self.threads, self.scratch.clone(), &self.memory))
    }
}

impl Executor {
    /// Running queries may take `memory_bytes` together, with the tasks that other nodes send. Only with a `fleet` does
    /// it send any itself.
    pub fn new(memory_bytes: usize, heavy_queries: Option<usize>, depot: Depot, fleet: Option<Fleet>) -> Result<Self> {
        let threads = std::thread::available_parallelism().map_or(1, usize::from);
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(threads)
            .thread_name("scan")
            .thread_stack_size(STACK_BYTES)
            .on_thread_start(|| Priority::Scan.adopt())
            .enable_all()
            .build()
            .map_err(Error::internal)?;
        let memory = Memory::new(memory_bytes);
        let admission = Admission::new(heavy_queries.unwrap_or(threads.max(LEAST_HEAVY_QUERIES)));
        let environment = RuntimeEnvBuilder::new()
            .with_memory_pool(memory.account(false))
            .with_disk_manager_builder(DiskManagerBuilder::default().with_mode(DiskManagerMode::Disabled))
            .build_arc()
            .map_err(from_datafusion)?;
        let config = SessionConfig::new().with_batch_size(CHUNK_ROWS);
        let task = Arc::new(TaskContext::default().with_session_config(config).with_runtime(environment));
        let scratch = Arc::new(depot.scratch());
        let pool = Pool { handle: runtime.handle().clone(), task, threads, scratch, memory, admission };
        let mut executor = Self { pool: pool.clone(), runtime: Some(runtime), cluster: None };
        let flight = depot.transport().map(|transport| Flight::start(depot, transport, pool)).transpose()?;
        executor.cluster = fleet.zip(flight).map(|(fleet, flight)| Arc::new(Cluster { fleet, flight }));
        Ok(executor)
    }

    pub fn prepare(
        &self,
        query: &Query,
        reuse: Option<&Reuse>,
        params: &[Value],
        context: Context,
        view: View,
    ) -> Result<Execution> {
        let Planned { root, slots, is_reused } =
            fulmar_planner::plan(query, reuse, params, &context, &|table| view.statistics(table))?;
        let output = query.columns.iter().map(|column| column.slot).collect();
        let is_queued = is_heavy(&root, &view, &context, self.pool.memory.limit_bytes) && !may_wait_for_lock(query);
        let (root, pool, last_run) = (Arc::new(root), self.pool.clone(), Mutex::default());
        let places = self.cluster.as_ref().map(|cluster| Places::of(&root, &view, &cluster.fleet, &context));
        let stages = places.transpose()?.flatten().map(Arc::new).zip(self.cluster.clone());
        Ok(Execution { root, slots, is_reused, is_queued, output, context, view, pool, stages, last_run })
    }
}

impl Drop for Executor {
    fn drop(&mut self) {
        // Waiting for the threads would panic where the owner is dropped inside another runtime.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

/// A planned query.
pub struct Execution {
    root: Arc<Node>,
    slots: Slots,
    is_reused: bool,
    /// Whether it needs a turn to run.
    is_queued: bool,
    output: Vec<Slot>,
    context: Context,
    view: View,
    pool: Pool,
    /// Set if some of it runs on data servers.
    stages: Option<(Arc<Places>, Arc<Cluster>)>,
    last_run: Mutex<Option<Arc<Run>>>,
}

impl Execution {
    /// Starts the query on the scan threads.
    pub fn run(&self) -> Batches {
        let (run, task) = (self.pool.start(self.context.clone()), self.pool.task.clone());
        *self.last_run.lock() = Some(run.clone());
        let stages = self.stages.clone().map(|(places, cluster)| {
            Distributed::new(self.root.clone(), places, self.view.clone(), run.clone(), cluster)
        });
        let plan = lower_query(&self.root, &self.output, self.slots.names().len(), &self.view, &run, stages.as_ref());
        let (sender, receiver) = mpsc::channel(RESULT_QUEUE_BATCHES);
        let admitted = self.is_queued.then(|| self.pool.admission.clone().admit(self.context.session.clone()));
        let producer = self.pool.handle.spawn(async move {
            let plan = plan?;
            let turn = OptionFuture::from(admitted).await.transpose()?;
            produce(plan, task, sender, turn).await
        });
        Batches { receiver, run, producer: Some(producer) }
    }

    /// With `analyze`, what the last run did.
    pub fn explain(&self, analyze: bool) -> PlanStep {
        let run = self.last_run.lock().clone().filter(|_| analyze);
        let places = self.stages.as_ref().map(|(places, _)| &**places);
        let mut root = crate::explain::explain(&self.root, self.slots.names(), &self.context, places, run.as_deref());
        root.details.extend((analyze && self.is_reused).then(|| ("Plan", "reused".to_owned())));
        root
    }
}

async fn produce(
    plan: PlanRef,
    task: Arc<TaskContext>,
    sender: mpsc::Sender<RecordBatch>,
    mut turn: Option<Turn>,
) -> Result<()> {
    let schema = plan.schema();
    let mut chunks = pipeline::open(plan, 0, task);
    while let Some(chunk) = chunks.next().await {
        let sending = sender.send(chunk?.into_batch(schema.clone())?);
        let sent = match &mut turn {
            Some(turn) => turn.awaiting_reader(sending).await?,
            None => sending.await,
        };
        if sent.is_err() {
            break;
        }
    }
    Ok(())
}

/// A running query's result. Dropping it stops the query.
pub struct Batches {
    receiver: mpsc::Receiver<RecordBatch>,
    run: Arc<Run>,
    /// None once its outcome has been reported.
    producer: Option<JoinHandle<Result<()>>>,
}

impl Stream for Batches {
    type Item = Result<RecordBatch>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut task::Context<'_>) -> Poll<Option<Self::Item>> {
        if let Some(batch) = ready!(self.receiver.poll_recv(cx)) {
            return Poll::Ready(Some(Ok(batch)));
        }
        // The queue also closes if the producer panics or its threads stop, and a cut result must not pass as whole.
        let Some(producer) = &mut self.producer else { return Poll::Ready(None) };
        let outcome = ready!(producer.poll_unpin(cx));
        self.producer = None;
        Poll::Ready(outcome.unwrap_or_else(|_| Err(Error::internal("the query stopped unexpectedly"))).err().map(Err))
    }
}

impl Drop for Batches {
    fn drop(&mut self) {
        self.run.abandon();
        self.producer.iter().for_each(JoinHandle::abort);
    }
}
