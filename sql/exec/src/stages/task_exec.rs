//! A task as an operator of DataFusion's, and how it and its errors are sent.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use datafusion_common::tree_node::TreeNodeRecursion;
use datafusion_common::{DataFusionError, Result as FlightResult};
use datafusion_execution::{SendableRecordBatchStream, TaskContext};
use datafusion_physical_expr::PhysicalExpr;
use datafusion_physical_plan::stream::RecordBatchStreamAdapter;
use datafusion_physical_plan::{DisplayAs, DisplayFormatType, ExecutionPlan, PlanProperties};
use datafusion_proto::physical_plan::{PhysicalExtensionCodec, PhysicalProtoConverterExtension};
use fulmar_types::Error;
use futures::{StreamExt, TryStreamExt, stream};
use url::Url;

use super::host::Host;
use super::network::{Wanted, unreachable};
use super::task::{Batches, RowWriter, decode, encode, malformed, read_rows};
use crate::errors::from_datafusion;
use crate::pipeline::{PlanRef, properties_of};

/// An error travels in a header, and may quote a long value.
const MAX_ERROR_BYTES: usize = 64 << 10;
/// Comes before an error of ours, in hexadecimal, in the text of one of DataFusion's.
const ERROR_MARK: &str = "fulmar error ";

/// A stage, whose first input is a leaf of this type with the bytes of one task, and whose others are shuffles.
#[derive(Clone)]
pub struct TaskExec {
    pub bytes: Bytes,
    /// Known only to the root.
    pub servers: Vec<Url>,
    pub inputs: Vec<PlanRef>,
    pub properties: Arc<PlanProperties>,
}

impl ExecutionPlan for TaskExec {
    fn name(&self) -> &str {
        "Task"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        &self.properties
    }

    fn children(&self) -> Vec<&PlanRef> {
        self.inputs.iter().collect()
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> FlightResult<TreeNodeRecursion>,
    ) -> FlightResult<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, inputs: Vec<PlanRef>) -> FlightResult<PlanRef> {
        Ok(Arc::new(Self { inputs, ..(*self).clone() }))
    }

    fn execute(&self, _: usize, task: Arc<TaskContext>) -> FlightResult<SendableRecordBatchStream> {
        let own = self.inputs.first().and_then(|input| input.downcast_ref::<Self>());
        let config = task.session_config();
        let found = own.zip(config.get_extension::<Host>().zip(config.get_extension::<Wanted>()));
        let (own, (host, wanted)) = found.ok_or_else(|| to_flight(malformed("a stage has no task")))?;
        let shuffled = self.inputs[1..].iter().map(|input| open(input.clone(), task.clone())).collect();
        let batches = host.run(own.bytes.clone(), shuffled, self.schema()).take_until(wanted.ended());
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches.map_err(to_flight))))
    }
}

impl DisplayAs for TaskExec {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl fmt::Debug for TaskExec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Task: {} bytes", self.bytes.len())
    }
}

#[derive(Debug)]
pub struct Codec;

impl PhysicalExtensionCodec for Codec {
    fn try_decode(
        &self,
        encoded: &[u8],
        inputs: &[PlanRef],
        _: &TaskContext,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> FlightResult<PlanRef> {
        let (schema, bytes) = decode(encoded).map_err(to_flight)?;
        let properties = properties_of(read_rows(schema).map_err(to_flight)?.0, 1);
        Ok(Arc::new(TaskExec { bytes, servers: Vec::new(), inputs: inputs.to_vec(), properties }))
    }

    fn try_encode(
        &self,
        plan: PlanRef,
        out: &mut Vec<u8>,
        _: &dyn PhysicalProtoConverterExtension,
    ) -> FlightResult<()> {
        let task = plan.downcast_ref::<TaskExec>().ok_or_else(|| to_flight(Error::internal("not a task")))?;
        let schema = RowWriter::new(task.schema()).and_then(RowWriter::finish);
        *out = schema.and_then(|schema| encode(&(schema, &task.bytes))).map_err(to_flight)?;
        Ok(())
    }
}

pub fn open(plan: PlanRef, task: Arc<TaskContext>) -> Batches {
    stream::once(async move { plan.execute(0, task) }).try_flatten().map_err(from_flight).boxed()
}

fn to_flight(error: Error) -> DataFusionError {
    let clipped =
        || Error::new(error.state(), &error.message()[..error.message().floor_char_boundary(MAX_ERROR_BYTES)]);
    let bytes = encode(&error).ok().filter(|bytes| bytes.len() <= MAX_ERROR_BYTES).or_else(|| encode(&clipped()).ok());
    DataFusionError::Execution(format!("{ERROR_MARK}{}", hex::encode(bytes.unwrap_or_default())))
}

fn from_flight(error: DataFusionError) -> Error {
    let ours = |text: &str| decode(&hex::decode(text.strip_prefix(ERROR_MARK)?).ok()?).ok();
    match error.find_root() {
        DataFusionError::Execution(text) if let Some(ours) = ours(text) => ours,
        DataFusionError::ResourcesExhausted(_) => from_datafusion(error),
        other => unreachable(other),
    }
}
