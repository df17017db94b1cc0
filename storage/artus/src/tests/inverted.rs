//! An inverted index finds the rows that a test passes, and damage to it is an error.

use std::ops::Bound;
use std::sync::Arc;

use bytes::Bytes;
use fulmar_types::{CompareOp, Numeric, SqlState, Test, TextTest, Type, Value, array_of};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{ValueAt, bytes_of, contents};
use crate::{Contents, Header, IndexEntry, InvertedIndex, Piece, Postings, inspect, write};

const ROWS: usize = 3000;

fn postings(ty: Type, values: &[Value]) -> Postings {
    let mut rows: Vec<u32> = (0..values.len() as u32).collect();
    rows.sort_by_key(|&row| &values[row as usize]);
    let (mut distinct, mut starts) = (Vec::new(), vec![0]);
    for group in rows.chunk_by(|&a, &b| values[a as usize] == values[b as usize]) {
        distinct.push(values[group[0] as usize].clone());
        starts.push(starts[starts.len() - 1] + group.len() as u32);
    }
    Postings { column: 1, ty, values: array_of(ty, &distinct).unwrap(), rows, starts }
}

fn indexed(ty: Type, values: &[Value]) -> (Bytes, IndexEntry) {
    let contents = Contents { indexes: vec![postings(ty, values)], ..contents(&[(ty, values.to_vec())]) };
    let file = write(&contents).unwrap().bytes;
    let entry = Header::parse(&file).unwrap().inverted_index(1).unwrap().clone();
    (file, entry)
}

/// One value in a run, one scattered and frequent, nulls, and many that are rare.
fn skewed(value: ValueAt<'_>) -> Vec<Value> {
    let at = |row: i64| match row {
        ..400 => value(500),
        _ if row % 4 == 0 => value(3),
        _ if row % 17 == 0 => Value::Null,
        _ => value(row * 7919 % 1500),
    };
    (0..ROWS as i64).map(at).collect()
}

#[test]
fn a_search_finds_the_rows_that_pass() {
    let float = |n| Value::Float([f64::NAN, -0.0, 0.0, n as f64 / 8.0 - 50.0][(n as usize % 100).min(3)]);
    let columns: [(Type, ValueAt<'_>); 7] = [
        (Type::Int4, &|n| Value::Int(n - 700)),
        (Type::Bool, &|n| Value::Bool(n % 2 == 0)),
        (Type::Date, &|_| Value::Null),
        (Type::Float8, &float),
        (Type::Numeric(None), &|n| Value::Numeric(Numeric::from_fixed(n.into(), (n % 3) as u16))),
        (Type::Text, &|n| Value::Text(format!("key {n}"))),
        (Type::Uuid, &|n| Value::Uuid((n as u128 * 0x1234_5678_9abc).to_le_bytes())),
    ];
    let rng = &mut StdRng::seed_from_u64(2);
    for (ty, value) in columns {
        let values = skewed(value);
        let (file, entry) = indexed(ty, &values);
        let index = InvertedIndex::parse(&entry, bytes_of(&file, &entry.piece), ROWS).unwrap();
        let prefix =
            TextTest { prefix: Some("key 1".into()), clue: None, matches: Arc::new(|text| text.starts_with(b"key 1")) };
        let mut tests = vec![Test::IsNull, Test::NotNull];
        tests.extend((ty == Type::Text).then_some(Test::Text(prefix)));
        for n in [0, 1, 3, 500, 1499, 2000].into_iter().filter(|&n| !value(n).is_null()) {
            let other = value(rng.random_range(0..1500));
            let ops = [CompareOp::Eq, CompareOp::NotEq, CompareOp::Lt, CompareOp::GtEq];
            tests.extend(ops.map(|op| Test::compare(op, value(n))));
            tests.push(Test::Range(Bound::Excluded(value(n)), Bound::Included(other.clone())));
            tests.push(Test::In(vec![other.clone(), value(n), other]));
        }
        for test in tests {
            let passing: Vec<_> = (0..ROWS as u32).filter(|&row| test.matches(&values[row as usize])).collect();
            let found = index.search(&test);
            assert_eq!((found.count(), found.rows().iter().collect()), (passing.len(), passing), "{ty} {test:?}");
        }
        assert!(index.holds(&postings(ty, &values)));
        assert!(inspect(file).unwrap().to_string().contains("inverted index: column 1"));
    }
}

#[test]
fn damage_is_refused_and_whatever_parses_can_be_searched() {
    let (file, entry) = indexed(Type::Int4, &skewed(&Value::Int));
    let (sound, rng) = (bytes_of(&file, &entry.piece), &mut StdRng::seed_from_u64(3));
    assert!(InvertedIndex::parse(&entry, sound.clone(), ROWS - 1).is_err());
    let (mut refused, mut searched) = (0, 0);
    for _ in 0..1000 {
        let mut bytes = sound.to_vec();
        bytes[rng.random_range(0..sound.len())] ^= rng.random_range(1..=u8::MAX);
        let error = InvertedIndex::parse(&entry, bytes.clone().into(), ROWS).unwrap_err();
        assert_eq!(error.state(), SqlState::DataCorrupted);
        // As if a faulty writer had put a good checksum on bad bytes.
        let entry = IndexEntry { piece: Piece::of(&bytes), ..entry.clone() };
        let Ok(index) = InvertedIndex::parse(&entry, bytes.into(), ROWS) else {
            refused += 1;
            continue;
        };
        assert!(index.search(&Test::NotNull).rows().max() < Some(ROWS as u32));
        searched += 1;
    }
    assert!(refused > 50 && searched > 50, "{refused} refused, {searched} searched");
}
