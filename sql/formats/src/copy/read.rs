//! Parses chunks into batches, and says where in the file an error lies.

use std::borrow::Cow;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow_array::{BooleanArray, RecordBatch, RecordBatchOptions};
use arrow_schema::{Schema, SchemaRef};
use arrow_select::filter::filter_record_batch;
use fulmar_types::{ColumnBuilder, Error, Result, Style, Value};

use super::bad_format;
use super::binary::Cursor;
use super::encoding::{invalid_sequence, valid_prefix};
use super::fields::{Field, Fields};
use super::options::{CopyColumn, CopyFormat, CopyOptions, Header, selected};
use super::skipped::Skipped;
use super::split::{Chunk, Record, Splitter};

/// An error's context shows this much of a value or a line.
const SHOWN_BYTES: usize = 100;

/// Reads one `COPY FROM`. It holds no position, so threads can share it.
pub struct CopyReader {
    table: String,
    columns: Vec<CopyColumn>,
    force_not_null: Vec<bool>,
    force_null: Vec<bool>,
    schema: SchemaRef,
    options: CopyOptions,
    style: Style,
    skipped: Mutex<Skipped>,
}

/// Hears of a row that `ON_ERROR ignore` leaves out: its record's index in the chunk, and the bad column and value.
type OnSkip<'a> = &'a mut dyn FnMut(usize, usize, &str) -> Result<()>;

impl CopyReader {
    /// `columns` are those in the stream, in its order.
    pub fn new(table: &str, columns: Vec<CopyColumn>, options: CopyOptions, style: Style) -> Result<Self> {
        let fields = columns.iter().map(|column| arrow_schema::Field::new(&column.name, column.ty.arrow(), true));
        Ok(Self {
            table: table.to_owned(),
            force_not_null: selected("FORCE_NOT_NULL", options.force_not_null.as_ref(), &columns)?,
            force_null: selected("FORCE_NULL", options.force_null.as_ref(), &columns)?,
            schema: Arc::new(Schema::new(fields.collect::<Vec<_>>())),
            columns,
            options,
            style,
            skipped: Mutex::default(),
        })
    }

    pub fn splitter(&self) -> Splitter {
        Splitter::new(&self.table, self.columns.len(), &self.options)
    }

    /// Gives the chunk's rows as canonical arrays, or its first error. `default` gives the value for a field that
    /// holds the DEFAULT option's marker, by the column's position in the stream.
    pub fn parse(&self, chunk: &Chunk, default: &dyn Fn(usize) -> Result<Value>) -> Result<RecordBatch> {
        let (mut builders, first) = (self.builders(chunk), usize::from(chunk.has_header));
        let rows = chunk.records.len().saturating_sub(first);
        let mut kept = None;
        let mut skip = |index: usize, column: usize, text: &str| {
            kept.get_or_insert_with(|| vec![true; rows])[index - first] = false;
            let (line, name) = (chunk.records[index].line, &self.columns[column].name);
            self.options.ignore.map_or(Ok(()), |ignore| self.skipped().add(ignore, line, name, &shown(text)))
        };
        match self.options.format {
            CopyFormat::Binary => self.parse_binary(chunk, &mut builders)?,
            CopyFormat::Text | CopyFormat::Csv => self.parse_lines(chunk, &mut builders, default, &mut skip)?,
        }
        if let Some(fault) = &chunk.fault {
            return Err(fault.clone());
        }
        let arrays = builders.iter_mut().map(ColumnBuilder::finish).collect();
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options)
            .and_then(|batch| match kept {
                Some(kept) => filter_record_batch(&batch, &BooleanArray::from(kept)),
                None => Ok(batch),
            })
            .map_err(|error| Error::internal(error.to_string()))
    }

    /// What to tell the client about skipped rows, once every chunk is parsed.
    pub fn take_notices(&self) -> Vec<Error> {
        self.options.ignore.map_or_else(Vec::new, |ignore| std::mem::take(&mut *self.skipped()).into_notices(ignore))
    }

    /// Adds to `error` the line that gave this row of the chunk's batch.
    pub fn locate(&self, chunk: &Chunk, row: usize, error: Error) -> Error {
        let mut wanted = row + usize::from(chunk.has_header);
        if self.options.ignore.is_some() {
            // Reading the chunk again finds the records that gave no row.
            let mut step_over = |index, _, _: &str| {
                wanted += usize::from(index <= wanted);
                Ok(())
            };
            if self.parse_lines(chunk, &mut self.builders(chunk), &|_| Ok(Value::Null), &mut step_over).is_err() {
                return error;
            }
        }
        match chunk.records.get(wanted) {
            Some(record) => self.in_record(error, chunk, *record),
            None => error,
        }
    }

    fn skipped(&self) -> MutexGuard<'_, Skipped> {
        self.skipped.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn builders(&self, chunk: &Chunk) -> Vec<ColumnBuilder> {
        // Short records are errors, so no more room is set aside than the bytes could fill.
        let capacity = chunk.records.len().min(chunk.bytes.len() / self.columns.len().max(1));
        self.columns.iter().map(|column| ColumnBuilder::with_capacity(column.ty, capacity)).collect()
    }

    fn parse_lines(
        &self,
        chunk: &Chunk,
        builders: &mut [ColumnBuilder],
        default: &dyn Fn(usize) -> Result<Value>,
        skip: OnSkip<'_>,
    ) -> Result<()> {
        let text = valid_prefix(&chunk.bytes);
        let mut fields = Fields::new(&self.options, text, self.columns.len());
        let forced = self.options.force_not_null.is_some() || self.options.force_null.is_some();
        for (index, &record) in chunk.records.iter().enumerate() {
            if record.range().end > text.len() {
                return Err(self.not_text(chunk, record, text.len()));
            }
            let in_record = |error| self.in_record(error, chunk, record);
            if index == 0 && chunk.has_header {
                self.check_header(&mut fields, record).map_err(in_record)?;
                continue;
            }
            if fields.split(record.range()).map_err(in_record)? > builders.len() {
                return Err(in_record(bad_format("extra data after last expected column")));
            }
            for (column, builder) in builders.iter_mut().enumerate() {
                let Some(field) = fields.get(column) else {
                    let name = &self.columns[column].name;
                    return Err(in_record(bad_format(format!("missing data for column \"{name}\""))));
                };
                match if forced { self.force(column, field) } else { field } {
                    Field::Text(text) => {
                        if let Err(error) = builder.push_text(text, &self.style) {
                            let skipped =
                                if self.options.ignore.is_some() { skip(index, column, text) } else { Err(error) };
                            skipped.map_err(|error| self.in_field(error, record, column, Some(text)))?;
                            // The row is filled out here, and dropped from the finished batch.
                            builders[column..].iter_mut().for_each(ColumnBuilder::push_null);
                            break;
                        }
                    }
                    Field::Null => builder.push_null(),
                    Field::Default => default(column).and_then(|value| builder.push(&value)).map_err(in_record)?,
                }
            }
        }
        Ok(())
    }

    fn force<'a>(&'a self, column: usize, field: Field<'a>) -> Field<'a> {
        match field {
            Field::Null if self.force_not_null[column] => Field::Text(&self.options.null),
            Field::Text(text) if self.force_null[column] && text == self.options.null => Field::Null,
            field => field,
        }
    }

    fn check_header(&self, fields: &mut Fields, record: Record) -> Result<()> {
        if self.options.header != Header::Match {
            return Ok(());
        }
        let (got, expected) = (fields.split(record.range())?, self.columns.len());
        if got != expected {
            return Err(bad_format(format!("wrong number of fields in header line: got {got}, expected {expected}")));
        }
        for (index, CopyColumn { name, .. }) in self.columns.iter().enumerate() {
            let got = match fields.get(index) {
                Some(Field::Text(text)) => Some(text),
                Some(Field::Default) => self.options.default.as_deref(),
                Some(Field::Null) | None => None,
            };
            if got != Some(name) {
                let got = got.map_or(format!("null value (\"{}\")", self.options.null), |got| format!("\"{got}\""));
                let field = index + 1;
                return Err(bad_format(format!(
                    "column name mismatch in header line field {field}: got {got}, expected \"{name}\""
                )));
            }
        }
        Ok(())
    }

    fn parse_binary(&self, chunk: &Chunk, builders: &mut [ColumnBuilder]) -> Result<()> {
        for &record in &chunk.records {
            let mut cursor = Cursor(&chunk.bytes[record.range()]);
            cursor.field_count(builders.len()).map_err(|fault| self.in_record(fault.into(), chunk, record))?;
            for (column, builder) in builders.iter_mut().enumerate() {
                let in_field = |error| self.in_field(error, record, column, None);
                match cursor.field().map_err(|fault| in_field(fault.into()))? {
                    Some(bytes) => builder.push_binary(bytes, &self.style).map_err(in_field)?,
                    None => builder.push_null(),
                }
            }
        }
        Ok(())
    }

    /// The context of an error in this line.
    pub fn line(&self, line: u64) -> String {
        format!("COPY {}, line {line}", self.table)
    }

    /// Names the line of the bad byte itself, since the context cannot show it.
    #[cold]
    fn not_text(&self, chunk: &Chunk, record: Record, at: usize) -> Error {
        let quoted_breaks = match self.options.format {
            CopyFormat::Csv => memchr::memchr_iter(b'\n', &chunk.bytes[at..record.range().end]).count() as u64,
            _ => 0,
        };
        let line = record.line.saturating_sub(quoted_breaks).max(1);
        invalid_sequence(&chunk.bytes[at..], self.options.encoding).context(self.line(line))
    }

    #[cold]
    fn in_record(&self, error: Error, chunk: &Chunk, record: Record) -> Error {
        let line = self.line(record.line);
        error.context(match self.options.format {
            CopyFormat::Binary => line,
            _ => format!("{line}: \"{}\"", shown(valid_prefix(&chunk.bytes[record.range()]))),
        })
    }

    #[cold]
    fn in_field(&self, error: Error, record: Record, column: usize, text: Option<&str>) -> Error {
        let place = format!("{}, column {}", self.line(record.line), self.columns[column].name);
        error.context(match text {
            Some(text) => format!("{place}: \"{}\"", shown(text)),
            None => place,
        })
    }
}

fn shown(text: &str) -> Cow<'_, str> {
    if text.len() <= SHOWN_BYTES {
        return text.into();
    }
    format!("{}...", &text[..text.floor_char_boundary(SHOWN_BYTES)]).into()
}
