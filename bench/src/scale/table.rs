//! The simulated table: its definition, and the descriptions of files that do not exist.

use std::ops::{Bound, Range};
use std::sync::Arc;

use bytes::Bytes;
use fulmar_state::{
    Column, DEFAULT_SCHEMA, DataFile, Delta, FIRST_USER_OID, FileId, KeySpan, PartitionBy, Row, RowIds, Table,
    TableDefinition, TableId, Tablet, TimeUnit, UniqueKey,
};
use fulmar_types::{CompareOp, Test, Type, Value, Zone, key};

pub const TABLE: TableId = TableId(FIRST_USER_OID);
pub const FILE_ROWS: u32 = 384 << 10;
const KEY: usize = 0;
const TIME: usize = 1;
const DAY: i64 = 86_400_000_000;
/// Between the first keys of neighbouring files.
const KEYS: i64 = 1 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// Partitioned by day and sorted by key. The days were loaded in no order.
    Both,
    /// Merged by its primary key, with files in no order.
    Keyed,
    /// Neither sorted nor partitioned, and loaded in order of time.
    Appended,
}

/// Its tablets form a square: so many days, each with so many ranges of keys or stretches of time.
pub struct Grid {
    pub shape: Shape,
    pub table: Arc<Table>,
    pub tablets: i64,
    pub side: i64,
}

impl Grid {
    pub fn new(shape: Shape, tablets: i64) -> Self {
        let columns = [
            ("key", Type::Int8),
            ("ts", Type::Timestamptz(None)),
            ("country", Type::Text),
            ("device", Type::Text),
            ("views", Type::Int8),
            ("clicks", Type::Int8),
            ("seconds", Type::Int8),
            ("cents", Type::Int8),
        ];
        let definition = TableDefinition {
            name: "events".into(),
            columns: columns.map(|(name, ty)| Column::new(name, ty)).into(),
            keys: Vec::from_iter((shape == Shape::Keyed).then(|| UniqueKey::primary("events_pkey", vec![KEY]))),
            sort_by: Vec::from_iter((shape != Shape::Appended).then_some(KEY)),
            partition_by: Vec::from_iter((shape == Shape::Both).then_some(PartitionBy::Time(TimeUnit::Day, TIME))),
            ..TableDefinition::default()
        };
        Self { shape, table: Arc::new(Table::new(TABLE, DEFAULT_SCHEMA, definition)), tablets, side: tablets.isqrt() }
    }

    /// The keys and the times of one tablet.
    fn extent(&self, cell: i64) -> (Range<i64>, Range<i64>) {
        let (day, part, side) = (cell / self.side, cell % self.side, self.side);
        match self.shape {
            Shape::Both => {
                // Each day's files are cut at other keys.
                let first = part * KEYS + day * 7919 % KEYS;
                (first..first + KEYS, day * DAY..(day + 1) * DAY)
            }
            Shape::Keyed => (cell * KEYS..(cell + 1) * KEYS, 0..side * DAY),
            Shape::Appended => (0..side * KEYS, day * DAY + part * DAY / side..day * DAY + (part + 1) * DAY / side),
        }
    }

    /// A file of one tablet, as a bulk load describes it.
    pub fn file(&self, id: FileId, cell: i64, rows: u32) -> DataFile {
        let (keys, times) = self.extent(cell);
        let span = || KeySpan {
            first: encoded(&Value::Int(keys.start), Type::Int8),
            last: encoded(&Value::Int(keys.end - 1), Type::Int8),
        };
        let all = u64::from(rows);
        let zone = |min, max, distinct: u64| Zone { min, max, nulls: 0, rows: all, distinct: distinct.min(all) };
        let text = |min: &str, max: &str, distinct| zone(Value::Text(min.into()), Value::Text(max.into()), distinct);
        let count = |most: i64| zone(Value::Int(0), Value::Int(most), most as u64);
        let day = || encoded(&Value::Timestamp(times.start), self.table.columns[TIME].ty);
        let tablet = Tablet {
            rows: 0..rows,
            partition: if self.shape == Shape::Both { day() } else { Bytes::new() },
            buckets: Vec::new(),
            sort_keys: if self.shape == Shape::Appended { KeySpan::default() } else { span() },
            zones: Vec::new(),
        };
        DataFile {
            id,
            bytes: all * 16,
            rows,
            decoded_bytes: all * 80,
            objective: self.table.objective(),
            row_ids: RowIds::From(0),
            id_span: 0..all,
            versions: 0..=0,
            since: 0,
            delta: Delta::default(),
            partial: false,
            keys: self.table.keys.iter().map(|_| Some(span())).collect(),
            zones: vec![
                zone(Value::Int(keys.start), Value::Int(keys.end - 1), all),
                zone(Value::Timestamp(times.start), Value::Timestamp(times.end - 1), all),
                text("AD", "ZW", 200),
                text("desktop", "tv", 5),
                count(1000),
                count(100),
                count(86_400),
                count(50_000),
            ],
            indexes: Vec::new(),
            tablets: vec![tablet],
        }
    }

    /// One that belongs in this tablet.
    pub fn row(&self, cell: i64) -> Row {
        let (keys, times) = self.extent(cell);
        let labels =
            [Value::Int(keys.start), Value::Timestamp(times.start), Value::Text("AD".into()), Value::Text("tv".into())];
        labels.into_iter().chain(std::iter::repeat_n(Value::Int(0), 4)).collect()
    }

    /// One in the middle of this tablet's.
    pub fn key(&self, cell: i64) -> Value {
        Value::Int(self.extent(cell).0.start + KEYS / 2)
    }

    /// None where the table's shape cannot prune by it.
    pub fn key_test(&self, cell: i64) -> Option<(usize, Test)> {
        (self.shape != Shape::Appended).then(|| (KEY, Test::compare(CompareOp::Eq, self.key(cell))))
    }

    /// Likewise.
    pub fn day_test(&self, cell: i64) -> Option<(usize, Test)> {
        let [start, end] = [0, 1].map(|later| Value::Timestamp((cell / self.side + later) * DAY));
        (self.shape != Shape::Keyed).then_some((TIME, Test::Range(Bound::Included(start), Bound::Excluded(end))))
    }

    /// One that no tablet passes.
    pub fn hopeless_test(&self) -> (usize, Test) {
        (TIME, Test::IsNull)
    }
}

fn encoded(value: &Value, ty: Type) -> Bytes {
    let mut bytes = Vec::new();
    key::encode(value, ty, &mut bytes);
    Bytes::copy_from_slice(&bytes)
}
