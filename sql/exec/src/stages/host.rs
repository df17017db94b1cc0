//! Runs the tasks that roots send to this node.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use bytes::Bytes;
use fulmar_artus::BLOCK_ROWS;
use fulmar_planner::{Node, Op};
use fulmar_state::{Table, TableId};
use fulmar_tables::{Depot, View};
use fulmar_types::{Result, Test};
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::network::unreachable;
use super::task::{
    Batches, Given, RELEASE, Report, Share, Task, decode, last_batch, malformed, rows_batch, take_reports, text_tests,
};
use crate::chunk::{COPIED_BYTES, Chunk};
use crate::executor::Pool;
use crate::lower::lower_task;
use crate::pipeline::{Chunks, Tap, spawned};
use crate::run::Run;

const MESSAGE_BYTES: usize = 128 << 10;

pub struct Host {
    pub depot: Depot,
    pub pool: Pool,
}

/// What has come through one shuffled input.
#[derive(Default)]
struct Received {
    rows: usize,
    reports: Vec<Report>,
}

/// Stops even an expression that is in the middle of one long value.
struct Stop(Arc<Run>);

impl Drop for Stop {
    fn drop(&mut self) {
        self.0.context.cancelled.store(true, Ordering::Relaxed);
    }
}

impl Host {
    /// Dropping the result stops the task.
    pub fn run(self: Arc<Self>, bytes: Bytes, shuffled: Vec<Batches>, schema: SchemaRef) -> Batches {
        let task = match self.accept(&bytes) {
            Ok(task) => task,
            Err(error) => return futures::stream::iter([Err(error)]).boxed(),
        };
        let run = self.pool.start(task.work.context.clone().into());
        let stop = Stop(run.clone());
        let batches = spawned(|sender| async move { self.produce(task, run, shuffled, schema, sender).await });
        batches.inspect(move |_| _ = &stop).boxed()
    }

    fn accept(&self, bytes: &[u8]) -> Result<Task> {
        let (release, task) = postcard::take_from_bytes::<(&str, &str)>(bytes).map_err(malformed)?;
        if release != RELEASE {
            return Err(malformed(format!("it comes from release {}, and this is {}", release.0, RELEASE.0)));
        }
        let task: Task = decode(task)?;
        let is_ours = task.cluster == self.depot.messenger().cluster_id();
        if is_ours { Ok(task) } else { Err(unreachable("a node of another cluster has its address")) }
    }

    async fn produce(
        &self,
        task: Task,
        run: Arc<Run>,
        shuffled: Vec<Batches>,
        schema: SchemaRef,
        sender: mpsc::Sender<RecordBatch>,
    ) -> Result<()> {
        let (started, Task { work, shares, after, .. }) = (Instant::now(), task);
        let mut work = Arc::into_inner(work).ok_or_else(|| malformed("a task is shared"))?;
        let (mut view, mut spans) = (self.depot.empty_view(), Vec::new());
        self.attach(&mut work.plan, &shares, &mut view, &mut spans)?;
        let (taps, received): (Vec<_>, Vec<_>) = shuffled.into_iter().map(receive).unzip();

        let sent_rows = send_rows(lower_task(&work, spans, &taps, after, &view, &run)?, &schema, &sender).await?;
        // A plan may end before its inputs, whose reports come last.
        for tap in &taps {
            tap.open().try_for_each(|_| std::future::ready(Ok(()))).await?;
        }

        let mut report = Report {
            stage: work.stage,
            node: self.depot.id(),
            sent_rows,
            received_rows: received.iter().map(|input| input.lock().rows).collect(),
            scanned_rows: 0,
            spilled_bytes: 0,
            microseconds: started.elapsed().as_micros() as u64,
            counts: Vec::new(),
        };
        for (node, given) in work.plan.subtree().into_iter().zip(&work.given) {
            let (&Given::Nothing(address), counters) = (given, run.counters(node)) else { continue };
            report.scanned_rows += counters.blocks.get() * BLOCK_ROWS + counters.fresh_rows.get();
            report.spilled_bytes += counters.spilled_bytes.get();
            report.counts.push((address, counters.counts()));
        }
        self.depot.note_scanned(report.scanned_rows as u64);
        let others = received.iter().flat_map(|input| std::mem::take(&mut input.lock().reports));
        let reports: Vec<_> = others.chain([report]).collect();
        drop(sender.send(last_batch(&reports, &schema)?).await);
        Ok(())
    }

    /// Has each scan read its share, under an id of its own, since two may be of one table. Adds its spans.
    fn attach(
        &self,
        node: &mut Node,
        shares: &[Share],
        view: &mut View,
        spans: &mut Vec<Option<(usize, Vec<Test>)>>,
    ) -> Result<()> {
        if let Op::Scan(scan) = &mut node.op {
            let share = shares.get(spans.len()).ok_or_else(|| malformed("a scan has no share"))?;
            let id = TableId(TableId::FIRST_ATTACHED.0 + spans.len() as u32);
            *view = self.depot.attach(view.clone(), id, share.portion.clone())?;
            scan.table = Arc::new(Table { id, ..(*scan.table).clone() });
            scan.tests.extend(text_tests(scan).collect::<Vec<_>>());
            spans.push(share.spans.clone());
        }
        node.inputs_mut().into_iter().try_for_each(|input| self.attach(input, shares, view, spans))
    }
}

/// Gives their number. Small chunks, such as a selective scan's, are joined, since each message has a price.
async fn send_rows(mut chunks: Chunks, schema: &SchemaRef, sender: &mpsc::Sender<RecordBatch>) -> Result<usize> {
    let (mut waiting, mut waiting_bytes, mut sent_rows) = (Vec::new(), 0, 0);
    loop {
        // The rows before an error are sent too: their reader may want no more.
        let end = chunks.try_next().await.map(|chunk| {
            waiting_bytes += chunk.as_ref().map_or(0, |chunk| chunk.bytes() + chunk.rows);
            chunk.map(|chunk| waiting.push(chunk)).is_none()
        });
        if !waiting.is_empty() && (waiting_bytes >= MESSAGE_BYTES || end != Ok(false)) {
            for piece in Chunk::concat(&waiting)?.split_to_fit(COPIED_BYTES) {
                sent_rows += piece.rows;
                sender.send(rows_batch(piece, schema)?).await.map_err(|_| unreachable("nobody reads its rows"))?;
            }
            (waiting, waiting_bytes) = (Vec::new(), 0);
        }
        if end? {
            return Ok(sent_rows);
        }
    }
}

fn receive(batches: Batches) -> (Tap, Arc<Mutex<Received>>) {
    let received = Arc::new(Mutex::new(Received::default()));
    let counting = received.clone();
    let chunks = batches.map(move |batch| {
        let mut received = counting.lock();
        let chunk = take_reports(batch?, &mut received.reports)?;
        received.rows += chunk.rows;
        Ok(chunk)
    });
    (Tap::new(chunks.boxed()), received)
}
