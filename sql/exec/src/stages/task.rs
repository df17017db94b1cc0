//! What a server is sent, and what it sends back.
//!
//! Rows travel with a last column that is null in all but one extra row, the task's last. That holds [`Report`]s, whose
//! counts prove that no stream was cut short: the transport ends one quietly if its sender is torn down.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray, RecordBatch, new_null_array};
use arrow_cast::cast;
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{DataType, SchemaRef};
use bytes::Bytes;
use fulmar_functions::{Expr, PortableContext, Slot, as_test};
use fulmar_planner::{JoinFilterId, Node, Scan};
use fulmar_state::{ClusterId, NodeId};
use fulmar_tables::Portion;
use fulmar_types::{Error, Result, SqlState, Test};
use futures::stream::BoxStream;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::chunk::Chunk;
use crate::pipeline::schema_of;
use crate::run::Counts;
use crate::spill::without_shared_bytes;

pub type Batches = BoxStream<'static, Result<RecordBatch>>;

/// Another release may read a plan differently, or shuffle a key to another server.
pub const RELEASE: (&str, &str) = (env!("CARGO_PKG_VERSION"), datafusion::DATAFUSION_VERSION);

/// It travels after the root's [`RELEASE`].
#[derive(Serialize, Deserialize)]
pub struct Task {
    /// Whose files it names. A byte stream reaches whichever node has the address and the key.
    pub cluster: ClusterId,
    pub work: Arc<Work>,
    /// One for each scan, in the order of the plan.
    pub shares: Arc<[Share]>,
    /// For a stream: the place of the last row that the root has.
    pub after: Option<i64>,
}

/// What all the tasks of a stage have in common.
#[derive(Serialize, Deserialize)]
pub struct Work {
    pub stage: u32,
    /// An empty `Values` stands for each input that comes from elsewhere. Scans lack their tests of text.
    pub plan: Node,
    /// For each node, parents first.
    pub given: Vec<Given>,
    /// Those of joins that run elsewhere.
    pub join_filters: Vec<(JoinFilterId, Test)>,
    pub head: Head,
    pub context: PortableContext,
    pub first_free_slot: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Given {
    /// The node is the task's to run. Its counts are reported under this, its address on the root.
    Nothing(usize),
    /// In Arrow's stream format.
    Rows(Bytes),
    /// The stage's next shuffled input.
    Shuffled,
    /// The same, with the keys and states for the aggregation above.
    States,
}

/// What is made of the plan's top node.
#[derive(Clone, Serialize, Deserialize)]
pub struct Head {
    pub sends: Sends,
    pub limit: Option<usize>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Sends {
    Rows(Vec<Slot>),
    /// Of a top-k that the root does again.
    Candidates(Vec<Slot>),
    /// And then the hash of these keys.
    Hashed(Vec<Slot>, Vec<Expr>),
    /// Of a scan, in order, and then each row's place.
    Stream(Vec<Slot>),
    /// An aggregation's keys and states.
    States,
}

/// One task's rows of one scan.
#[derive(Serialize, Deserialize)]
pub struct Share {
    pub portion: Portion,
    /// If set, only those whose value at this position passes one of these tests, which no value passes two of.
    pub spans: Option<(usize, Vec<Test>)>,
}

/// Of a task that has ended well.
#[derive(Serialize, Deserialize)]
pub struct Report {
    pub stage: u32,
    pub node: NodeId,
    pub sent_rows: usize,
    /// For each shuffled input.
    pub received_rows: Vec<usize>,
    pub scanned_rows: usize,
    pub spilled_bytes: usize,
    pub microseconds: u64,
    /// By the addresses that the root gave.
    pub counts: Vec<(usize, Counts)>,
}

/// Those of a scan's tests that cannot be sent, made again from its predicate.
pub fn text_tests(scan: &Scan) -> impl Iterator<Item = (usize, Test)> {
    scan.filters.iter().filter_map(|term| {
        let (slot, test) = as_test(term).filter(|(_, test)| matches!(test, Test::Text(_)))?;
        let column = scan.columns.iter().find(|(own, _)| *own == slot && !scan.residual.contains(term));
        column.map(|&(_, position)| (position, test))
    })
}

pub fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(Error::internal)
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(malformed)
}

pub fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::new(SqlState::ProtocolViolation, format!("could not read another node's part of a query: {cause}"))
}

/// That of a task which sends columns of these types.
pub fn wire_schema(types: impl IntoIterator<Item = DataType>) -> SchemaRef {
    // Flight declares a list with 64-bit offsets as one with 32, and then sends the 64.
    let sent = |ty| if let DataType::LargeList(item) = ty { DataType::List(item) } else { ty };
    schema_of(types.into_iter().map(sent).chain([DataType::Binary]))
}

pub fn rows_batch(mut chunk: Chunk, schema: &SchemaRef) -> Result<RecordBatch> {
    for (column, field) in chunk.columns.iter_mut().zip(schema.fields()) {
        if let DataType::List(_) = field.data_type() {
            // The transport trims the strings that a column shares with others, but not those inside lists.
            *column = cast(&without_shared_bytes(column), field.data_type())?;
        }
    }
    chunk.columns.push(new_null_array(&DataType::Binary, chunk.rows));
    chunk.into_batch(schema.clone())
}

pub fn last_batch(reports: &[Report], schema: &SchemaRef) -> Result<RecordBatch> {
    let mut columns: Vec<_> = schema.fields().iter().map(|field| new_null_array(field.data_type(), 1)).collect();
    columns.pop();
    columns.push(Arc::new(BinaryArray::from_iter_values([encode(&reports)?])) as ArrayRef);
    Chunk { columns, rows: 1 }.into_batch(schema.clone())
}

/// A shuffle may have joined the last rows of tasks with others.
pub fn take_reports(batch: RecordBatch, reports: &mut Vec<Report>) -> Result<Chunk> {
    let mut chunk = Chunk::from(batch);
    let last = chunk.columns.pop();
    let notes =
        last.as_ref().and_then(|column| column.as_binary_opt::<i32>()).ok_or_else(|| malformed("no reports"))?;
    for column in &mut chunk.columns {
        if let DataType::List(item) = column.data_type() {
            *column = cast(column, &DataType::LargeList(item.clone()))?;
        }
    }
    if notes.null_count() == chunk.rows {
        return Ok(chunk);
    }
    for note in notes.iter().flatten() {
        reports.extend(decode::<Vec<Report>>(note)?);
    }
    chunk.filter(&(0..notes.len()).map(|row| notes.is_null(row)).collect())
}

/// Makes a [`Given::Rows`].
pub struct RowWriter(StreamWriter<Vec<u8>>, SchemaRef);

impl RowWriter {
    pub fn new(schema: SchemaRef) -> Result<Self> {
        Ok(Self(StreamWriter::try_new(Vec::new(), &schema)?, schema))
    }

    pub fn write(&mut self, chunk: &Chunk) -> Result<()> {
        let own = Chunk { columns: chunk.columns.iter().map(without_shared_bytes).collect(), rows: chunk.rows };
        Ok(self.0.write(&own.into_batch(self.1.clone())?)?)
    }

    pub fn bytes(&self) -> usize {
        self.0.get_ref().len()
    }

    pub fn finish(self) -> Result<Bytes> {
        Ok(self.0.into_inner()?.into())
    }
}

/// Their schema, and the rows.
pub fn read_rows(bytes: Bytes) -> Result<(SchemaRef, impl Iterator<Item = Result<Chunk>> + Send)> {
    let reader = StreamReader::try_new(std::io::Cursor::new(bytes), None).map_err(malformed)?;
    Ok((reader.schema(), reader.map(|batch| batch.map(Chunk::from).map_err(malformed))))
}
