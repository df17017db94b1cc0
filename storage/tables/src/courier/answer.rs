//! The data server's share of a lookup: searches tablets, and sends their rows as they are stored.
//!
//! A call is answered on the thread that received it while its columns are cached and its rows are few. That thread
//! also carries heartbeats, so any other call moves to the workers.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use bytes::Bytes;
use fulmar_raft::Service;
use fulmar_state::Table;
use fulmar_types::{Error, Result, Value};
use futures::future::join_all;
use futures::{FutureExt, StreamExt, stream};
use tokio::runtime::Handle;

use super::message::{
    Answer, Errand, Excerpt, Extent, Piece, Probe, Question, Reply, Total, Totals, decode, encode, malformed,
};
use crate::Priority;
use crate::files::{FILES_AT_ONCE, StoredFile, Stretch, id_at};
use crate::read::{Search, Seek, SeekKey, TabletScan};
use crate::serving::Holdings;

/// What one errand may take. Past it rows are cut, and the root leaves the query to a scan if it needs them.
const MAX_ROWS: usize = 16_384;
const MAX_BYTES: usize = 16 << 20;
/// In the work of sending a row.
const ROWS_A_PROBE: usize = 16;
const TOTALLED_ROWS_A_ROW: usize = 16;
const LIGHT_ROWS: usize = 4096;

/// The work that a call has taken so far, in rows.
#[derive(Default)]
struct Effort {
    rows: AtomicUsize,
    has_moved: AtomicBool,
}

impl Effort {
    async fn add(&self, rows: usize) {
        if self.rows.fetch_add(rows, Relaxed) + rows > LIGHT_ROWS && !self.has_moved.load(Relaxed) {
            tokio::task::yield_now().await;
        }
    }
}

/// The workers are the calling runtime's.
pub(crate) fn listen(holdings: &Arc<Holdings>) {
    let (depot, holdings, workers) = (&holdings.depot, holdings.clone(), Handle::current());
    let receivers =
        depot.messenger().transport().and_then(|transport| transport.runtime()).unwrap_or_else(Handle::current);
    let _on_receivers = receivers.enter();
    depot.messenger().answer(Service::Lookups, move |_, errands: Vec<Bytes>| {
        let (holdings, workers) = (holdings.clone(), workers.clone());
        async move {
            let effort = Arc::new(Effort::default());
            let mut work = answer_all(holdings, errands, effort.clone()).boxed();
            if let Some(answers) = (&mut work).now_or_never() {
                return Ok(Reply { answers, was_light: true });
            }
            effort.has_moved.store(true, Relaxed);
            Ok(Reply { answers: workers.spawn(work).await.map_err(Error::internal)?, was_light: false })
        }
    });
}

async fn answer_all(holdings: Arc<Holdings>, errands: Vec<Bytes>, effort: Arc<Effort>) -> Vec<Result<Bytes>> {
    let answers: Vec<_> = errands.iter().map(|errand| answer(&holdings, errand, &effort)).collect();
    join_all(answers).await
}

async fn answer(holdings: &Holdings, errand: &[u8], effort: &Effort) -> Result<Bytes> {
    effort.add(errand.len().div_ceil(ROWS_A_PROBE)).await;
    let Errand { question, probes, described } = decode(errand)?;
    let ids: Vec<_> = probes.iter().map(|probe| (question.edition, probe.file)).collect();
    let files = match holdings.open(&ids, described.as_slice())? {
        Ok(files) => files,
        Err(lacking) => return encode(&Answer::Lacks(lacking.into_iter().map(|(_, file)| file).collect())),
    };
    let Some(table) = files.first().map(|file| &*file.open.table) else { return Err(malformed()) };
    if question.positions.iter().any(|&position| position >= table.columns.len()) {
        return Err(malformed());
    }
    Priority::note_lookup(table.is_serving());
    let searches: Vec<_> =
        probes.iter().zip(&files).map(|(probe, file)| search(&question, probe, file, effort)).collect();
    let mut searches = stream::iter(searches).buffered(FILES_AT_ONCE);
    let mut packer = Packer { table, question: &question, rows_left: MAX_ROWS, bytes_left: MAX_BYTES };
    let mut pieces = Vec::with_capacity(probes.len());
    while let Some(stretches) = searches.next().await {
        let (probe, stretches, rows_left) = (&*probes[pieces.len()], stretches?, packer.rows_left);
        let totals = if probe.may_total { packer.totals(&stretches) } else { None };
        pieces.push(totals.map_or_else(|| Piece::Rows(packer.excerpt(&stretches, probe.with_ids)), Piece::Totals));
        effort.add(rows_left - packer.rows_left).await;
    }
    encode(&Answer::Found(pieces))
}

/// The matching rows, with the question's columns and then the ids if they are wanted.
async fn search(question: &Question, probe: &Probe, file: &StoredFile, effort: &Effort) -> Result<Vec<Stretch>> {
    effort.add(ROWS_A_PROBE).await;
    let table = &*file.open.table;
    let sorted = SeekKey::Sorted { prefix: &probe.key, range: (question.range.0.as_ref(), question.range.1.as_ref()) };
    let key = question.unique.map_or(sorted, |unique| SeekKey::Unique(unique, &probe.key));
    let columns = [&question.positions[..], probe.with_ids.then(|| table.row_id_position()).as_slice()].concat();
    let seek = Seek { table: table.id, key, tests: &[], columns: &columns };
    let Some(search) = Search::new(table, &seek)? else { return Ok(Vec::new()) };
    let tablet = TabletScan::nth_of(file, probe.tablet).ok_or_else(malformed)?;
    let by_blocks = question.share_bytes > file.open.cache.unpinned_bytes() as u64;
    search.in_one(&tablet, probe.whole_file, probe.asks_filter, by_blocks).await
}

struct Packer<'a> {
    table: &'a Table,
    question: &'a Question,
    rows_left: usize,
    bytes_left: usize,
}

impl Packer<'_> {
    /// None if the rows themselves must do.
    fn totals(&mut self, stretches: &[Stretch]) -> Option<Vec<Totals>> {
        let Question { positions, summed, extent: Extent::Whole(most), .. } = self.question else { return None };
        let rows: usize = stretches.iter().map(|stretch| stretch.rows.len()).sum();
        let cost =
            Some(rows.div_ceil(TOTALLED_ROWS_A_ROW)).filter(|&cost| rows > 1 && cost <= self.rows_left.min(*most))?;
        let totals = |Stretch { rows, columns, .. }: &Stretch| {
            let total = |(index, position): (usize, &usize)| {
                let summary = columns[index].summarize(rows.clone())?;
                (summary.sum.is_some() || !summed.contains(position)).then_some(Total(summary))
            };
            Some(Totals { rows: rows.len(), columns: positions.iter().enumerate().map(total).collect::<Option<_>>()? })
        };
        let all = stretches.iter().map(totals).collect::<Option<_>>()?;
        self.rows_left -= cost;
        Some(all)
    }

    fn excerpt(&mut self, stretches: &[Stretch], with_ids: bool) -> Excerpt {
        let Some(first) = stretches.first() else { return Excerpt::default() };
        let (positions, matching) =
            (&self.question.positions, stretches.iter().map(|stretch| stretch.rows.len()).sum());
        let (most, backwards) = match self.question.extent {
            Extent::Whole(most) => (if matching <= most.min(self.rows_left) { matching } else { 0 }, false),
            Extent::First(most) => (most, false),
            Extent::Last(most) => (most, true),
        };
        let mut rows = stretches.iter().flat_map(|stretch| stretch.rows.clone().map(move |row| (stretch, row)));
        let mut excerpt = Excerpt::default();
        while excerpt.rows < most
            && self.rows_left > 0
            && self.bytes_left > 0
            && let Some((Stretch { columns, .. }, row)) = if backwards { rows.next_back() } else { rows.next() }
        {
            let (values, ids) = columns.split_at(positions.len());
            let start = excerpt.cells.len();
            excerpt.cells.extend(values.iter().map(|column| column.get(row)));
            excerpt.ids.extend(with_ids.then(|| id_at(&ids[0], row)));
            let cells = &mut excerpt.cells[start..];
            if backwards {
                cells.reverse();
            }
            self.bytes_left = self.bytes_left.saturating_sub(cells.iter().map(Value::heap_size).sum());
            self.rows_left -= 1;
            excerpt.rows += 1;
        }
        excerpt.first_row = first.first_row + first.rows.start;
        if backwards {
            excerpt.first_row += matching - excerpt.rows;
            excerpt.cells.reverse();
            excerpt.ids.reverse();
        }
        excerpt.is_cut = excerpt.rows < matching;
        let partial =
            positions.iter().zip(&first.columns).filter(|&(&at, column)| column.ty() != self.table.type_at(at));
        excerpt.partial = partial.map(|(&position, _)| position).collect();
        excerpt
    }
}
