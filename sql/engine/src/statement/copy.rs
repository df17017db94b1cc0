//! COPY, in both directions.
//!
//! COPY FROM is a pipeline. The connection's thread only cuts the stream into chunks of whole records, workers parse
//! the chunks side by side, and one task feeds their batches to the table in order. The queue between them is short,
//! so a client that sends faster than we store is made to wait, and the first error is that of the earliest line.

use std::pin::pin;
use std::sync::Arc;

use arrow_array::RecordBatch;
use fulmar_binder::{CopyOption, OptionValue, Query, RowRules, Staged};
use fulmar_formats::{Chunk, CopyColumn, CopyFormat, CopyOptions, CopyReader, CopyWriter, Direction, Splitter};
use fulmar_functions::{Context, Expr, Program, eval_row, fold};
use fulmar_state::Table;
use fulmar_tables::TableLock;
use fulmar_types::{Error, Result, SqlState, Type, Value, canonical};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use super::Run;
use super::rules::{Enforcer, without_row_if};
use super::write::{Feed, Load};
use crate::block::{Block, Inputs};
use crate::interrupt::StopOnDrop;
use crate::workers::Task;
use crate::{Format, Rows, Session, Severity, Tag};

/// What a client is told before the data.
#[derive(Clone, Copy)]
pub struct CopyLayout {
    pub format: Format,
    pub columns: usize,
}

impl CopyLayout {
    fn new(options: &CopyOptions, columns: usize) -> Self {
        Self { format: if options.format() == CopyFormat::Binary { Format::Binary } else { Format::Text }, columns }
    }

    pub fn is_text(self) -> bool {
        self.format == Format::Text
    }
}

pub struct CopyOut {
    pub layout: CopyLayout,
    pub types: Vec<Type>,
    pub writer: CopyWriter,
    pub rows: Rows,
}

/// A COPY FROM that waits for data. Dropping it abandons the load.
pub struct CopyIn {
    layout: CopyLayout,
    splitter: Splitter,
    /// Absent if the data is to be dropped, because its batch is already committed.
    queue: Option<Queue>,
    _stop: StopOnDrop,
}

impl CopyIn {
    /// As [`Bound::hides_rows`](fulmar_binder::Bound::hides_rows) says.
    pub(super) fn hiding_rows(mut self, hides_rows: bool) -> Self {
        self.queue.iter_mut().for_each(|queue| queue.hides_rows = hides_rows);
        self
    }

    pub fn layout(&self) -> CopyLayout {
        self.layout
    }
}

struct Queue {
    parser: Arc<Parser>,
    batches: mpsc::Sender<Task<RecordBatch>>,
    load: Load,
    /// Closes when the latest chunk is parsed.
    latest: Option<oneshot::Receiver<()>>,
    hides_rows: bool,
}

/// The line of each row so far, for a duplicate key, which is found long after its chunk is gone.
#[derive(Default)]
struct Lines {
    rows: u64,
    /// A row and its line, wherever that is not the line after the previous row's.
    jumps: Vec<(u64, u64)>,
    /// The first line of the first chunk that had a row skipped. From there on, rows and records do not pair up.
    unpaired_from: Option<u64>,
}

impl Lines {
    /// Bounds the memory of a load full of quoted line breaks. Later rows go unnamed.
    const MAX_JUMPS: usize = 1 << 20;

    fn extend(&mut self, chunk: &Chunk) {
        if self.jumps.len() >= Self::MAX_JUMPS {
            return;
        }
        for line in chunk.lines() {
            if self.jumps.last().is_none_or(|&(row, start)| start + (self.rows - row) != line) {
                self.jumps.push((self.rows, line));
            }
            self.rows += 1;
        }
    }

    fn of(&self, row: u64) -> Option<u64> {
        let &(first, line) = self.jumps[..self.jumps.partition_point(|&(first, _)| first <= row)].last()?;
        let line = line + (row - first);
        (row < self.rows && self.unpaired_from.is_none_or(|unpaired| line < unpaired)).then_some(line)
    }
}

/// Turns a chunk into whole rows of the table.
struct Parser {
    reader: CopyReader,
    table: Arc<Table>,
    rules: RowRules,
    /// For each of the table's columns.
    origins: Vec<Origin>,
    /// The position and default of each column of the stream, if the DEFAULT option is given.
    markers: Vec<(usize, Expr)>,
    filter: Option<Expr>,
    /// Whether a default is volatile. Chunks then take theirs in turn, so that serial numbers follow the lines.
    draws_in_order: bool,
    context: Context,
    /// Kept only if the table has a key.
    lines: Option<Mutex<Lines>>,
}

enum Origin {
    Stream(usize),
    Default(Program),
}

impl Parser {
    fn parse(&self, chunk: &Chunk, mut previous: Option<oneshot::Receiver<()>>) -> Result<RecordBatch> {
        let mut await_turn = || previous.take().filter(|_| self.draws_in_order).map(oneshot::Receiver::blocking_recv);
        if !self.markers.is_empty() {
            await_turn();
        }
        let marker = |index: usize| {
            let (position, default) = &self.markers[index];
            let column = &self.table.columns[*position];
            if column.default.is_none() && column.identity.is_none() {
                let error = Error::new(SqlState::BadCopyFileFormat, "unexpected default marker in COPY data");
                return Err(error.detail(format!("Column \"{}\" has no default value.", column.name)));
            }
            eval_row(default, &|_| Value::Null, &[], &self.context)
        };
        let parsed = self.reader.parse(chunk, &marker)?;
        let rows = parsed.num_rows();
        await_turn();
        let array = |(origin, column): (&Origin, &fulmar_state::Column)| match origin {
            Origin::Stream(index) => Ok(parsed.column(*index).clone()),
            Origin::Default(program) => canonical(&program.eval(&[], rows, &self.context)?, column.ty),
        };
        let columns = self.origins.iter().zip(&self.table.columns).map(array).collect::<Result<Vec<_>>>()?;
        let (mut block, types) = (Block::Arrays { columns, rows }, self.table.columns.iter().map(|column| column.ty));
        let inputs = Inputs { params: &[], context: &self.context };
        if let Some(filter) = &self.filter {
            block.filter(filter, inputs)?;
        }
        if let Some(lines) = self.lines.as_ref().filter(|_| block.len() < chunk.lines().len()) {
            let unpaired = &mut lines.lock().unpaired_from;
            *unpaired = chunk.lines().take(1).chain(*unpaired).min();
        }
        let is_whole = block.len() == rows;
        let enforced =
            Enforcer { table: &self.table, rules: &self.rules, inputs }.enforce(&mut block, types.clone(), |_| true);
        enforced.map_err(|(row, error)| if is_whole { self.reader.locate(chunk, row, error) } else { error })?;
        block.to_batch(types)
    }

    fn locate(&self, row: u64, error: Error) -> Error {
        match self.lines.as_ref().and_then(|lines| lines.lock().of(row)) {
            Some(line) => error.context(self.reader.line(line)),
            None => error,
        }
    }
}

impl Session {
    pub(super) async fn copy_from(
        &mut self,
        table: &Arc<Table>,
        positions: &[usize],
        defaults: &[(usize, Expr)],
        rules: &RowRules,
        options: &[CopyOption],
        filter: Option<&Expr>,
    ) -> Result<CopyIn> {
        let may_write = self.begin_write_to(table, "COPY FROM").await?;
        let options = check_options(Direction::From, options)?;
        let layout = CopyLayout::new(&options, positions.len());
        let (context, stop) = self.detached_context();

        let default = |position: usize| match defaults.iter().find(|(of, _)| *of == position) {
            Some((_, expr)) => Ok(expr.clone()),
            None => Err(Error::internal("a column of COPY has no default")),
        };
        let origin = |position: usize| match positions.iter().position(|&of| of == position) {
            Some(index) => Ok(Origin::Stream(index)),
            None => Program::compile(&fold(default(position)?, &[], &context)?, &[]).map(Origin::Default),
        };
        let origins = (0..table.columns.len()).map(origin).collect::<Result<_>>()?;
        let markers = positions.iter().map_while(|&position| Some((position, default(position).ok()?))).collect();
        let columns = positions.iter().map(|&position| &table.columns[position]);
        let columns = columns.map(|column| CopyColumn { name: column.name.clone(), ty: column.ty }).collect();
        let reader = CopyReader::new(&table.name, columns, options, context.style.clone())?;
        let splitter = reader.splitter();
        if !may_write {
            return Ok(CopyIn { layout, splitter, queue: None, _stop: stop });
        }
        self.lock_table_for_rows(table, TableLock::RowExclusive).await?;
        let lines = (!table.keys.is_empty()).then(Mutex::default);
        let (rules, draws_in_order) = (rules.clone(), defaults.iter().any(|(_, default)| default.is_volatile()));
        let parser = Parser {
            reader,
            table: table.clone(),
            rules,
            origins,
            markers,
            filter: filter.cloned(),
            draws_in_order,
            context,
            lines,
        };
        let parser = Arc::new(parser);
        let (mut writer, locator) = (self.writer(table)?, parser.clone());
        writer.locate_duplicates(move |row, error| locator.locate(row, error));

        let (batches, receiver) = mpsc::channel(self.engine.workers.cores + 1);
        let load = self.start_load(writer, Feed::Parsed(receiver));
        let queue = Queue { parser, batches, load, latest: None, hides_rows: false };
        Ok(CopyIn { layout, splitter, queue: Some(queue), _stop: stop })
    }

    /// Takes the next bytes of the stream, cut anywhere.
    pub async fn copy_data(&self, copy: &mut CopyIn, bytes: &[u8]) -> Result<()> {
        let Some(queue) = &mut copy.queue else { return Ok(()) };
        match copy.splitter.push(bytes) {
            Ok(chunks) => {
                for chunk in chunks {
                    self.enqueue(queue, Ok(chunk)).await?;
                }
                Ok(())
            }
            Err(error) => self.enqueue(queue, Err(error)).await,
        }
    }

    pub async fn copy_done(&mut self, copy: CopyIn) -> Result<Tag> {
        let CopyIn { splitter, queue, _stop, .. } = copy;
        let Some(mut queue) = queue else { return Ok(Tag::counting("COPY", 0)) };
        if let Some(last) = splitter.finish().transpose() {
            self.enqueue(&mut queue, last).await?;
        }
        drop(queue.batches);
        let rows = self.finish_load(queue.load).await.map_err(|error| without_row_if(queue.hides_rows, error))?;
        // The load outlives the call that began it, and may have waited for rows since.
        self.storage().end_statement();
        for notice in queue.parser.reader.take_notices() {
            self.notify(Severity::Notice, notice);
        }
        Ok(Tag::counting("COPY", rows))
    }

    /// The splitter's error waits its turn too, since a chunk before it may hold an earlier one.
    async fn enqueue(&self, queue: &mut Queue, chunk: Result<Chunk>) -> Result<()> {
        if let (Some(lines), Ok(chunk)) = (&queue.parser.lines, &chunk) {
            lines.lock().extend(chunk);
        }
        let send = async {
            let (parser, is_sound) = (queue.parser.clone(), chunk.is_ok());
            if let Ok(place) = queue.batches.reserve().await {
                let (parsing, parsed) = oneshot::channel();
                let previous = queue.latest.replace(parsed);
                place.send(self.engine.workers.compute(move || {
                    let _closes_when_done = parsing;
                    parser.parse(&chunk?, previous)
                }));
                if is_sound {
                    return Ok(());
                }
            }
            (&mut queue.load).await.map_err(|error| without_row_if(queue.hides_rows, error))?;
            Err(Error::internal("a load ended before its data"))
        };
        self.interrupts.guard(pin!(send)).await
    }

    pub(super) async fn copy_to(&self, source: &Query, options: &[CopyOption], run: Run<'_>) -> Result<CopyOut> {
        let copy = self.copy_out(source, options)?;
        Ok(CopyOut { rows: self.query(run).await?, ..copy })
    }

    pub(super) async fn copy_staged_to(
        &mut self,
        source: &Staged,
        options: &[CopyOption],
        run: Run<'_>,
    ) -> Result<CopyOut> {
        let result = source.result.as_ref().ok_or_else(|| Error::internal("COPY has no rows to send"))?;
        let copy = self.copy_out(result, options)?;
        Ok(CopyOut { rows: self.returned_rows(source, run).await?, ..copy })
    }

    /// With no rows yet.
    fn copy_out(&self, source: &Query, options: &[CopyOption]) -> Result<CopyOut> {
        let options = check_options(Direction::To, options)?;
        let layout = CopyLayout::new(&options, source.columns.len());
        let columns = source.columns.iter().map(|column| CopyColumn { name: column.name.clone(), ty: column.ty });
        let writer = CopyWriter::new(columns.collect(), options, self.context.style.clone())?;
        let types = source.columns.iter().map(|column| column.ty).collect();
        Ok(CopyOut { layout, types, writer, rows: Rows::default() })
    }
}

fn check_options(direction: Direction, options: &[CopyOption]) -> Result<CopyOptions> {
    let translate = |option: &CopyOption| {
        let value = match &option.value {
            OptionValue::Absent => fulmar_formats::OptionValue::Absent,
            OptionValue::Text(text) => fulmar_formats::OptionValue::Text(text.clone()),
            OptionValue::AllColumns => fulmar_formats::OptionValue::AllColumns,
            OptionValue::Columns(names) => fulmar_formats::OptionValue::Columns(names.clone()),
        };
        (option.name.clone(), value)
    };
    CopyOptions::new(direction, &options.iter().map(translate).collect::<Vec<_>>())
}
