//! A source and the steps fused onto it, as one DataFusion operator.

use std::fmt;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef};
use datafusion_common::tree_node::TreeNodeRecursion;
use datafusion_execution::{SendableRecordBatchStream, TaskContext};
use datafusion_physical_expr::{EquivalenceProperties, Partitioning, PhysicalExpr};
use datafusion_physical_plan::coalesce_partitions::CoalescePartitionsExec;
use datafusion_physical_plan::execution_plan::{Boundedness, EmissionType};
use datafusion_physical_plan::stream::RecordBatchStreamAdapter;
use datafusion_physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use fulmar_types::{Error, Result};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::chunk::Chunk;
use crate::errors::{from_datafusion, to_datafusion};
use crate::run::Run;

const QUEUED_ITEMS: usize = 2;

pub type Chunks = BoxStream<'static, Result<Chunk>>;
pub type PlanRef = Arc<dyn ExecutionPlan>;

/// Called once for each partition.
pub type Step = Arc<dyn Fn(Chunks) -> Chunks + Send + Sync>;

#[derive(Clone)]
pub enum Source {
    /// Opens the partition with this number.
    Leaf(Arc<dyn Fn(usize) -> Chunks + Send + Sync>),
    /// One after the other.
    Plans(Vec<PlanRef>),
}

pub fn schema_of(types: impl IntoIterator<Item = DataType>) -> SchemaRef {
    let fields = types.into_iter().enumerate().map(|(at, ty)| Field::new(format!("c{at}"), ty, true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

pub fn partition_count(plan: &PlanRef) -> usize {
    plan.properties().partitioning.partition_count()
}

/// `plan` as one partition.
pub fn gather(plan: PlanRef) -> PlanRef {
    if partition_count(&plan) == 1 { plan } else { Arc::new(CoalescePartitionsExec::new(plan)) }
}

pub fn properties_of(schema: SchemaRef, partitions: usize) -> Arc<PlanProperties> {
    let (columns, partitioning) = (EquivalenceProperties::new(schema), Partitioning::UnknownPartitioning(partitions));
    Arc::new(PlanProperties::new(columns, partitioning, EmissionType::Both, Boundedness::Bounded))
}

/// What a task of its own sends, and then its error. The task starts now, and stops if the stream is dropped.
pub fn spawned<T, F>(produce: impl FnOnce(mpsc::Sender<T>) -> F) -> BoxStream<'static, Result<T>>
where
    T: Send + 'static,
    F: Future<Output = Result<()>> + Send + 'static,
{
    let ((sender, receiver), mut task) = (mpsc::channel(QUEUED_ITEMS), JoinSet::new());
    task.spawn(produce(sender));
    let items = stream::try_unfold((receiver, task), |(mut receiver, mut task)| async move {
        match receiver.recv().await {
            Some(item) => Ok(Some((item, (receiver, task)))),
            None => match task.join_next().await {
                Some(Ok(outcome)) => outcome.map(|()| None),
                _ => Err(Error::internal("the query stopped unexpectedly")),
            },
        }
    });
    items.boxed()
}

/// One stream that several partitions draw from. Each chunk goes to one of them, and an error to all.
#[derive(Clone)]
pub struct Tap(Arc<tokio::sync::Mutex<Result<Chunks>>>);

impl Tap {
    pub fn new(chunks: Chunks) -> Self {
        Self(Arc::new(Ok(chunks.fuse().boxed()).into()))
    }

    pub fn open(&self) -> Chunks {
        let chunks = stream::try_unfold(self.clone(), |tap| async move {
            let mut state = tap.0.lock().await;
            let next = state.as_mut().map_err(|error| error.clone())?.try_next().await;
            let next = next.inspect_err(|error| *state = Err(error.clone()))?;
            drop(state);
            Ok::<_, Error>(next.map(|chunk| (chunk, tap)))
        });
        chunks.map_ok(|chunk| stream::iter(chunk.split().map(Ok))).try_flatten().boxed()
    }

    pub fn into_source(self) -> Source {
        Source::Leaf(Arc::new(move |_| self.open()))
    }
}

/// Starts one partition of `plan` when it is first polled.
pub fn open(plan: PlanRef, partition: usize, task: Arc<TaskContext>) -> Chunks {
    let batches = stream::once(async move { plan.execute(partition, task) }).try_flatten();
    batches.map_ok(Chunk::from).map_err(from_datafusion).boxed()
}

/// One partition of `source`, passed through `steps`.
pub fn fuse(source: &Source, steps: &[Step], partition: usize, run: &Arc<Run>) -> Chunks {
    let source = match source {
        Source::Leaf(open) => open(partition),
        Source::Plans(plans) => {
            let plans = plans.iter().filter(|plan| partition < partition_count(plan));
            let streams: Vec<_> = plans.map(|plan| open(plan.clone(), partition, run.task.clone())).collect();
            stream::iter(streams).flatten().boxed()
        }
    };
    let run = run.clone();
    // Other queries get their turn, and a cancel is seen, between any two chunks.
    let polite = source.then(move |chunk| {
        let chunk = run.check_wanted().and(chunk);
        async move {
            tokio::task::coop::consume_budget().await;
            chunk
        }
    });
    steps.iter().fold(polite.boxed(), |chunks, step| step(chunks))
}

#[derive(Clone)]
pub struct Pipeline {
    source: Source,
    steps: Vec<Step>,
    run: Arc<Run>,
    properties: Arc<PlanProperties>,
}

impl Pipeline {
    /// The last step must yield arrays of exactly `schema`'s types.
    pub fn plan(source: Source, steps: Vec<Step>, partitions: usize, schema: SchemaRef, run: Arc<Run>) -> PlanRef {
        Arc::new(Self { source, steps, run, properties: properties_of(schema, partitions) })
    }
}

impl ExecutionPlan for Pipeline {
    fn name(&self) -> &str {
        "Pipeline"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&PlanRef> {
        match &self.source {
            Source::Leaf(_) => Vec::new(),
            Source::Plans(plans) => plans.iter().collect(),
        }
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> datafusion_common::Result<TreeNodeRecursion>,
    ) -> datafusion_common::Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, children: Vec<PlanRef>) -> datafusion_common::Result<PlanRef> {
        Ok(if children.is_empty() {
            self
        } else {
            Arc::new(Self { source: Source::Plans(children), ..(*self).clone() })
        })
    }

    fn execute(&self, partition: usize, _: Arc<TaskContext>) -> datafusion_common::Result<SendableRecordBatchStream> {
        let chunks = fuse(&self.source, &self.steps, partition, &self.run);
        let schema = self.schema();
        let batches = chunks.map(move |chunk| chunk?.into_batch(schema.clone())).map_err(to_datafusion);
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

impl DisplayAs for Pipeline {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl fmt::Debug for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pipeline: {} steps", self.steps.len())
    }
}
