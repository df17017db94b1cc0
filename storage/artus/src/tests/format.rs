//! The stored bytes stay what they were.

use bytes::Bytes;
use fulmar_types::{Interval, Numeric, SqlState, Style, Type, Value, array_of, key, parse_text};

use super::{ValueAt, bytes_of, contents};
use crate::{Column, Contents, Header, KeyData, KeyFilter, RowIds, inspect, write};

/// Never regenerate this file once it is released: it stands for those that users have. A new version gets a file of
/// its own.
pub const VERSION_3: &[u8] = include_bytes!("version_3.artus");
const ROWS: i64 = 1100;

/// One column for each encoding and each form of value.
fn sample() -> Vec<(Type, Vec<Value>)> {
    let scattered = |row: i64| row * row % 61;
    let decimal = |mantissa: i64, scale| Value::Numeric(Numeric::from_fixed(mantissa.into(), scale));
    let rare = |row: i64, value| if row % 400 == 7 { value } else { Value::Null };
    let columns: [(Type, ValueAt<'_>); 14] = [
        (Type::Int8, &|row| Value::Int(row / 8)),
        (Type::Timestamp(Some(0)), &|row| Value::Timestamp((row * 4 + row % 3) * 1_000_000)),
        (Type::Date, &|_| Value::Date(9000)),
        (Type::Time(None), &|_| Value::Null),
        (Type::Bool, &|row| if row % 9 == 0 { Value::Null } else { Value::Bool(row % 2 == 0) }),
        (Type::Int4, &|row| Value::Int(1 << (scattered(row) % 4 * 9))),
        (Type::Float8, &|row| Value::Float(if row == 5 { f64::NAN } else { (row * row % 1021) as f64 / 10.0 })),
        (Type::Numeric(Some((9, 2))), &|row| decimal(scattered(row) % 8 * 100, 2)),
        (Type::Numeric(None), &|row| rare(row, decimal(row, (row % 3) as u16))),
        (Type::Varchar(Some(20)), &|row| Value::Text(["AIR", "RAIL", "DELIVER IN PERSON"][row as usize % 3].into())),
        (Type::Text, &|row| Value::Text(format!("fulmar {row}"))),
        (Type::Uuid, &|row| rare(row, Value::Uuid([row as u8; 16]))),
        (Type::Interval(None), &|row| rare(row, Value::Interval(Interval { months: -1, days: 2, micros: row }))),
        (Type::Float4, &|row| Value::Float((row / 100) as f64 - 0.5)),
    ];
    columns.map(|(ty, value)| (ty, (0..ROWS).map(value).collect())).into()
}

fn key_of(int: i64) -> Vec<u8> {
    let mut bytes = Vec::new();
    key::encode(&Value::Int(int), Type::Int8, &mut bytes);
    bytes
}

#[test]
fn version_3_reads_back() {
    let file = Bytes::from_static(VERSION_3);
    let header = Header::parse(&file).unwrap();
    assert_eq!((header.rows, header.row_ids, &header.sort_by[..]), (ROWS as usize, RowIds::Base(77), &[1, 2][..]));
    for (id, (ty, values)) in (1..).zip(sample()) {
        let entry = header.column(id).unwrap();
        let column = Column::parse(entry, bytes_of(&file, &entry.piece)).unwrap();
        assert_eq!(column.ty(), ty);
        assert!(values.iter().enumerate().all(|(row, value)| column.get(row).identical(value)), "{ty}");
    }
    let entry = header.key_filters[0].clone();
    let filter = KeyFilter::parse(&entry.piece, &bytes_of(&file, &entry.piece)).unwrap();
    assert!((0..ROWS / 8).all(|key| filter.may_contain(&key_of(key))));
    assert!((ROWS..ROWS + 5000).filter(|&key| filter.may_contain(&key_of(key))).count() < 100);
    assert_eq!(inspect(file).unwrap().to_string(), include_str!("version_3.txt"));
}

/// Shredded columns, an inverted index and zstd frames. The bytes of those depend on the library, so this is only read.
#[test]
fn version_3_reads_back_nested_values_and_indexes() {
    let column = |ty, text: &dyn Fn(i64) -> String| {
        (ty, (0..ROWS).map(|row| parse_text(&text(row), ty, &Style::default()).unwrap()).collect::<Vec<_>>())
    };
    let columns = [
        column(Type::Int4, &|row| if row % 2 == 0 { 0 } else { row % 7 }.to_string()),
        column(Type::Jsonb, &|row| {
            format!(r#"{{"n": {row}.5, "a": {{"on": {}, "s": "s{}"}}, "k{row}": []}}"#, row > 9, row % 3)
        }),
        column(Type::Int4.array().unwrap(), &|row| format!("[0:1]={{{},NULL}}", row % 5)),
        column(Type::Text, &|row| format!("{row} {}", "the same long tail, again and again; ".repeat(9))),
    ];
    let file = Bytes::from_static(include_bytes!("version_3_nested.artus"));
    let header = Header::parse(&file).unwrap();
    for (id, (ty, values)) in (1..).zip(columns) {
        let entry = header.column(id).unwrap();
        let column = Column::parse(entry, bytes_of(&file, &entry.piece)).unwrap();
        assert!(values.iter().enumerate().all(|(row, value)| column.get(row).identical(value)), "{ty}");
    }
    assert_eq!(inspect(file).unwrap().to_string(), include_str!("version_3_nested.txt"));
}

#[test]
fn the_writer_gives_the_same_bytes() {
    let contents = Contents {
        sort_by: vec![1, 2],
        keys: vec![KeyData { columns: vec![1], order: None }],
        row_ids: RowIds::Base(77),
        ..contents(&sample())
    };
    assert!(write(&contents).unwrap().bytes == VERSION_3);
}

#[test]
fn each_key_is_found_by_its_columns() {
    let ints = |ty, value: ValueAt<'_>| (ty, (0..50).map(value).collect::<Vec<_>>());
    let columns = [ints(Type::Int8, &Value::Int), ints(Type::Int8, &|row| Value::Int(1000 - row))];
    let order = array_of(Type::Int4, &ints(Type::Int4, &|rank| Value::Int(49 - rank)).1).unwrap();
    let keys = vec![KeyData { columns: vec![1], order: None }, KeyData { columns: vec![2], order: Some(order) }];
    let file = write(&Contents { keys, ..contents(&columns) }).unwrap().bytes;
    let header = Header::parse(&file).unwrap();
    for (id, held, absent) in [(1, 7, 993), (2, 993, 7)] {
        let entry = header.key_filter(&[id]).unwrap();
        let filter = KeyFilter::parse(&entry.piece, &bytes_of(&file, &entry.piece)).unwrap();
        assert!(filter.may_contain(&key_of(held)) && !filter.may_contain(&key_of(absent)));
    }
    let entry = header.key_order(&[2]).unwrap();
    assert_eq!(Column::parse(entry, bytes_of(&file, &entry.piece)).unwrap().get(0), Value::Int(49));
    assert!(header.key_order(&[1]).is_none() && header.key_filter(&[1, 2]).is_none());
    assert!(inspect(file).unwrap().to_string().contains("order by column 2: integer"));
}

#[test]
fn a_newer_version_is_refused_by_name() {
    let mut file = VERSION_3.to_vec();
    file[8] = 4;
    let checksum = crc32fast::hash(&file[8..Header::length(&file).unwrap()]);
    file[4..8].copy_from_slice(&checksum.to_le_bytes());
    let error = Header::parse(&file).unwrap_err();
    assert_eq!(error.state(), SqlState::FeatureNotSupported);
    assert!(error.to_string().contains("version 4"));
}
