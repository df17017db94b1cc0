//! Times a seek to one row by its key, and the reading of its ten other columns, in Artus and in Parquet.
//!
//! Both files are in memory, with whatever their readers can parse once already parsed.

use std::error::Error;
use std::hint::black_box;
use std::ops::Range;
use std::time::{Duration, Instant};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, RecordBatch};
use bytes::Bytes;
use fulmar_artus::{Column, ColumnData, ColumnEntry, Contents, RowIds};
use fulmar_types::{Numeric, Objective, Type, Value, array_of, key, value_at};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder, RowSelector,
};
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::file::metadata::PageIndexPolicy;
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::properties::WriterProperties;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The key comes first.
const TYPES: [Type; 11] = [
    Type::Int8,
    Type::Int8,
    Type::Int4,
    Type::Int4,
    Type::Date,
    Type::Timestamp(None),
    Type::Numeric(Some((15, 2))),
    Type::Float8,
    Type::Text,
    Type::Text,
    Type::Text,
];
const CHECKED_SEEKS: usize = 200;
/// Between readings of the clock.
const SEEKS_A_ROUND: usize = 32;

/// One file's figures.
pub struct Seeks {
    pub format: &'static str,
    pub bytes: usize,
    pub mean: Duration,
}

/// Seeks random keys for `duration` in each format, having checked its answers.
pub fn time_seeks(rows: usize, duration: Duration) -> Result<Vec<Seeks>> {
    let column = |(place, ty)| array_of(ty, &(0..rows).map(|row| value(place, row)).collect::<Vec<_>>());
    let arrays = TYPES.into_iter().enumerate().map(column).collect::<fulmar_types::Result<Vec<_>>>()?;
    let formats: [(_, &dyn Format); 3] = [
        ("Artus", &Artus::of(&arrays)?),
        ("Parquet", &Parquet::of(&arrays, true)?),
        ("Parquet without dictionaries", &Parquet::of(&arrays, false)?),
    ];
    let time = |(format, file): (&'static str, &dyn Format)| {
        let mut random = StdRng::seed_from_u64(1);
        for row in (0..CHECKED_SEEKS).map(|_| random.random_range(0..rows)).chain([0, rows - 1]) {
            let expected: Vec<_> = (1..TYPES.len()).map(|place| value(place, row)).collect();
            if file.seek(key_of(row))? != Some(expected) || file.seek(key_of(row) + 1)?.is_some() {
                return Err(format!("{format} gave a wrong answer for row {row}").into());
            }
        }
        let (start, mut seeks) = (Instant::now(), 0);
        while seeks == 0 || start.elapsed() < duration {
            for _ in 0..SEEKS_A_ROUND {
                black_box(file.seek(key_of(random.random_range(0..rows)))?);
            }
            seeks += SEEKS_A_ROUND;
        }
        Ok(Seeks { format, bytes: file.bytes(), mean: start.elapsed().div_f64(seeks as f64) })
    };
    formats.into_iter().map(time).collect()
}

fn hash(place: usize, row: usize) -> i64 {
    (key::hash(&(row * TYPES.len() + place).to_le_bytes()) >> 1) as i64
}

/// Even, ascending and unevenly spaced.
fn key_of(row: usize) -> i64 {
    row as i64 * 16 + hash(0, row) % 8 * 2
}

fn value(place: usize, row: usize) -> Value {
    const WORDS: [&str; 8] = ["air", "rail", "ship", "truck", "mail", "express", "returned", "held at customs"];
    let random = hash(place, row);
    match place {
        0 => Value::Int(key_of(row)),
        1 => Value::Int(random),
        2 => Value::Int(random % 200_000),
        3 if random % 10 == 0 => Value::Null,
        3 => Value::Int(random % 50),
        4 => Value::Date((random % 2500) as i32),
        5 => Value::Timestamp((row as i64 * 3 + random % 600) * 1_000_000),
        6 => Value::Numeric(Numeric::from_fixed((random % 10_000_000).into(), 2)),
        7 => Value::Float((random % 100_000) as f64 / 1000.0),
        8 => Value::Text(WORDS[random as usize % 8].into()),
        9 => Value::Text(format!("customer {:07}", random % 5000)),
        _ => Value::Text(format!(
            "{} by {} #{}",
            WORDS[random as usize % 8],
            WORDS[random as usize / 8 % 8],
            random >> 30
        )),
    }
}

trait Format {
    fn bytes(&self) -> usize;

    /// The other columns of the row that has the key.
    fn seek(&self, key: i64) -> Result<Option<Vec<Value>>>;
}

struct Artus {
    bytes: usize,
    columns: Vec<Column>,
}

impl Artus {
    fn of(arrays: &[ArrayRef]) -> Result<Self> {
        let columns =
            (0..).zip(TYPES).zip(arrays).map(|((id, ty), array)| ColumnData { id, ty, values: array.clone() });
        let written = fulmar_artus::write(&Contents {
            rows: arrays[0].len(),
            columns: columns.collect(),
            sort_by: vec![0],
            keys: Vec::new(),
            indexes: Vec::new(),
            row_ids: RowIds::Assigned,
            objective: Objective::Balanced,
        })?;
        let parse = |entry: &ColumnEntry| {
            let range = entry.piece.range();
            Column::parse(entry, written.bytes.slice(range.start as usize..range.end as usize))
        };
        let columns = written.header.columns.iter().map(parse).collect::<fulmar_types::Result<_>>()?;
        Ok(Self { bytes: written.bytes.len(), columns })
    }
}

impl Format for Artus {
    fn bytes(&self) -> usize {
        self.bytes
    }

    fn seek(&self, key: i64) -> Result<Option<Vec<Value>>> {
        let (keys, others) = (&self.columns[0], &self.columns[1..]);
        let mut found = keys.equal_range(0..keys.rows(), &Value::Int(key));
        others.iter().for_each(|column| column.prefetch(found.clone()));
        Ok(found.next().map(|row| others.iter().map(|column| column.get(row)).collect()))
    }
}

/// Uncompressed, in one row group, with the crate's default pages.
struct Parquet {
    file: Bytes,
    metadata: ArrowReaderMetadata,
    /// From the page index: the greatest key of each page of keys, and its rows.
    pages: Vec<(i64, Range<usize>)>,
    key_column: ProjectionMask,
    other_columns: ProjectionMask,
}

impl Parquet {
    /// A reader decodes a column's whole dictionary for any row of it, so seeks may be faster without.
    fn of(arrays: &[ArrayRef], has_dictionaries: bool) -> Result<Self> {
        let batch = RecordBatch::try_from_iter((0..).zip(arrays).map(|(n, array)| (format!("c{n}"), array.clone())))?;
        let properties =
            WriterProperties::builder().set_dictionary_enabled(has_dictionaries).set_max_row_group_row_count(None);
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties.build()))?;
        writer.write(&batch)?;
        let file = Bytes::from(writer.into_inner()?);

        let options = ArrowReaderOptions::new().with_page_index_policy(PageIndexPolicy::Required);
        let metadata = ArrowReaderMetadata::load(&file, options)?;
        let indexes = metadata.metadata().column_index().zip(metadata.metadata().offset_index());
        let Some((ColumnIndexMetaData::INT64(bounds), offsets)) = indexes.map(|(a, b)| (&a[0][0], &b[0][0])) else {
            return Err("the keys have no page index".into());
        };
        let starts = offsets.page_locations().iter().map(|page| page.first_row_index as usize);
        let rows = starts.clone().zip(starts.skip(1).chain([batch.num_rows()])).map(|(start, end)| start..end);
        let pages = bounds.max_values().iter().copied().zip(rows).collect();
        let key_column = ProjectionMask::leaves(metadata.parquet_schema(), [0]);
        let other_columns = ProjectionMask::leaves(metadata.parquet_schema(), 1..TYPES.len());
        Ok(Self { file, metadata, pages, key_column, other_columns })
    }

    /// The offset index lets the reader pass over every page that the selection leaves out.
    fn read(&self, columns: &ProjectionMask, rows: Range<usize>) -> Result<RecordBatch> {
        let mut reader = ParquetRecordBatchReaderBuilder::new_with_metadata(self.file.clone(), self.metadata.clone())
            .with_projection(columns.clone())
            .with_row_selection(vec![RowSelector::skip(rows.start), RowSelector::select(rows.len())].into())
            .with_batch_size(rows.len())
            .build()?;
        Ok(reader.next().ok_or("no rows were read")??)
    }
}

impl Format for Parquet {
    fn bytes(&self) -> usize {
        self.file.len()
    }

    fn seek(&self, key: i64) -> Result<Option<Vec<Value>>> {
        let page = self.pages.partition_point(|&(greatest, _)| greatest < key);
        let Some((_, rows)) = self.pages.get(page) else { return Ok(None) };
        let keys = self.read(&self.key_column, rows.clone())?;
        let Ok(place) = keys.column(0).as_primitive::<Int64Type>().values().binary_search(&key) else {
            return Ok(None);
        };
        let row = self.read(&self.other_columns, rows.start + place..rows.start + place + 1)?;
        Ok(Some(row.columns().iter().zip(&TYPES[1..]).map(|(array, &ty)| value_at(array, ty, 0)).collect()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// More rows than one page of Parquet holds.
    #[test]
    fn every_format_finds_its_rows() {
        assert_eq!(time_seeks(21_000, Duration::ZERO).unwrap().len(), 3);
    }
}
