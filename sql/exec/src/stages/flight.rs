//! Stands on `datafusion-distributed`: its workers hold tasks, and its exchanges carry and shuffle their rows over
//! Arrow Flight. To it a task is one opaque operator.

use std::sync::Arc;

use arrow_schema::SchemaRef;
use bytes::Bytes;
use datafusion::execution::SessionStateBuilder;
use datafusion_common::Result as FlightResult;
use datafusion_common::tree_node::TreeNode;
use datafusion_distributed::{
    DistributedExec, DistributedExt, DistributedLeafExec, NetworkBoundary, NetworkCoalesceExec, NetworkShuffleExec,
    RouteTasksEvent, RouteTasksEventResponse, Stage, Worker, WorkerQueryContext,
};
use datafusion_execution::TaskContext;
use datafusion_execution::config::SessionConfig;
use datafusion_execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion_execution::runtime_env::RuntimeEnvBuilder;
use datafusion_physical_expr::expressions::Column;
use datafusion_physical_expr::{Partitioning, PhysicalExpr};
use datafusion_physical_plan::repartition::RepartitionExec;
use fulmar_raft::{Transport, file_error};
use fulmar_state::ClusterId;
use fulmar_tables::Depot;
use fulmar_types::Result;
use uuid::Uuid;

use super::gate::Gate;
use super::host::Host;
use super::network::{self, Channels, STREAM_WINDOW_BYTES, Wanted, url_of};
use super::task::Batches;
use super::task_exec::{Codec, TaskExec, open};
use crate::errors::from_datafusion;
use crate::executor::Pool;
use crate::pipeline::{PlanRef, gather, properties_of};

/// Where a shuffle keeps the rows that a slow reader has yet to take. It is emptied at each start.
const SHUFFLE_FOLDER: &str = "shuffle";
/// A smaller job is spared the round trip that a [`Gate`] costs.
const GATED_BYTES: usize = 256 << 10;

/// One stage of a job, ready to send.
pub struct Order {
    /// Each task's server, and its bytes.
    pub tasks: Vec<(String, Bytes)>,
    pub schema: SchemaRef,
    /// The columns by which its rows are shuffled, if it is another's input.
    pub hashed: Vec<usize>,
    pub inputs: Vec<Order>,
}

pub struct Flight {
    pub(super) cluster: ClusterId,
    task: Arc<TaskContext>,
    channels: Channels,
}

impl Flight {
    /// Takes tasks from now on, for as long as the pool's threads run.
    pub fn start(depot: Depot, transport: Arc<dyn Transport>, pool: Pool) -> Result<Self> {
        let folder = depot.folder().join(SHUFFLE_FOLDER);
        let emptied = std::fs::create_dir_all(&folder).and_then(|()| std::fs::remove_dir_all(&folder));
        emptied.map_err(|error| file_error("empty", &folder, &error))?;
        let environment = RuntimeEnvBuilder::new()
            .with_memory_pool(pool.memory.account(true))
            .with_disk_manager_builder(
                DiskManagerBuilder::default().with_mode(DiskManagerMode::Directories(vec![folder])),
            )
            .build_arc()
            .map_err(from_datafusion)?;
        let channels = Channels::new(transport.clone());
        let config = configured(SessionConfig::new(), &channels).map_err(from_datafusion)?;
        let config = config.with_distributed_route_tasks_handler(route);
        let task = TaskContext::default().with_session_config(config).with_runtime(environment.clone());

        let cluster = depot.messenger().cluster_id();
        let (host, of_root) = (Arc::new(Host { depot, pool: pool.clone() }), channels.clone());
        let worker = Worker::from_session_builder(move |mut query: WorkerQueryContext| {
            let mut config = query.builder.config().take().unwrap_or_default().with_extension(host.clone());
            Wanted::current().into_iter().for_each(|wanted| config.set_extension(Arc::new(wanted)));
            // Without DataFusion's functions and formats, which no task uses.
            let state = SessionStateBuilder::new().with_runtime_env(environment.clone());
            std::future::ready(configured(config, &channels).map(|config| state.with_config(config).build()))
        });
        pool.handle.spawn(network::serve(worker, &*transport));
        Ok(Self { cluster, task: Arc::new(task), channels: of_root })
    }

    /// The rows of all the order's tasks. Dropping them stops every task.
    pub fn run(&self, order: &Order) -> Result<Batches> {
        let (query, mut stages) = (Uuid::new_v4(), 0);
        let top = stage_plan(order, query, &mut stages)?;
        let gathered = NetworkCoalesceExec::try_new(top, order.tasks.len(), 1).map_err(from_datafusion)?;
        let plan = DistributedExec::new(gather(numbered(&gathered, query, &mut stages)?));
        Ok(open(Arc::new(plan), self.context_for(order)))
    }

    fn context_for(&self, order: &Order) -> Arc<TaskContext> {
        let sizes = order.task_bytes();
        if sizes.iter().sum::<usize>() < GATED_BYTES {
            return self.task.clone();
        }
        let gate = Gate::new(self.channels.clone(), sizes.len());
        let config = self.task.session_config().clone().with_distributed_channel_resolver(gate);
        Arc::new(TaskContext::default().with_session_config(config).with_runtime(self.task.runtime_env()))
    }
}

impl Order {
    /// For its inputs' tasks too.
    fn task_bytes(&self) -> Vec<usize> {
        self.tasks.iter().map(|(_, bytes)| bytes.len()).chain(self.inputs.iter().flat_map(Self::task_bytes)).collect()
    }
}

fn configured(config: SessionConfig, channels: &Channels) -> FlightResult<SessionConfig> {
    config
        .with_distributed_channel_resolver(channels.clone())
        .with_distributed_user_codec(Codec)
        .with_distributed_compression(None)?
        .with_distributed_worker_connection_buffer_budget_bytes(STREAM_WINDOW_BYTES as usize)
}

fn stage_plan(order: &Order, query: Uuid, stages: &mut usize) -> Result<PlanRef> {
    let properties = properties_of(order.schema.clone(), 1);
    let exec = |bytes, servers, inputs| Arc::new(TaskExec { bytes, servers, inputs, properties: properties.clone() });
    let variants = order.tasks.iter().map(|(_, bytes)| exec(bytes.clone(), Vec::new(), Vec::new()) as PlanRef);
    let own = DistributedLeafExec::try_new(exec(Bytes::new(), Vec::new(), Vec::new()), variants);
    let mut inputs: Vec<PlanRef> = vec![Arc::new(own.map_err(from_datafusion)?)];
    for input in &order.inputs {
        let column = |&at: &usize| Arc::new(Column::new(input.schema.field(at).name(), at)) as Arc<dyn PhysicalExpr>;
        let partitioning = Partitioning::Hash(input.hashed.iter().map(column).collect(), 1);
        let shuffle = RepartitionExec::try_new(stage_plan(input, query, stages)?, partitioning)
            .and_then(|hashed| NetworkShuffleExec::try_new(Arc::new(hashed), input.tasks.len()));
        inputs.push(numbered(&shuffle.map_err(from_datafusion)?, query, stages)?);
    }
    let servers = order.tasks.iter().map(|(address, _)| url_of(address)).collect::<Result<_>>()?;
    Ok(exec(Bytes::new(), servers, inputs))
}

/// What the library's own planner would do.
fn numbered(boundary: &dyn NetworkBoundary, query: Uuid, stages: &mut usize) -> Result<PlanRef> {
    let mut stage = boundary.input_stage().clone();
    if let Stage::Local(local) = &mut stage {
        *stages += 1;
        (local.query_id, local.num) = (query, *stages);
    }
    Ok(boundary.with_input_stage(stage).map_err(from_datafusion)?)
}

fn route(event: RouteTasksEvent<'_>) -> Option<FlightResult<RouteTasksEventResponse>> {
    let mut servers = Vec::new();
    let searched = event.plan.exists(|plan| {
        Ok(plan.downcast_ref::<TaskExec>().inspect(|stage| servers.clone_from(&stage.servers)).is_some())
    });
    Some(searched.map(|_| RouteTasksEventResponse::new(servers)))
}
