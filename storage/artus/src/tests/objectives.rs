//! What the writer picks for each objective, and what that costs its readers.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use fulmar_types::{Objective, SqlState, Test, TextTest, Type, Value, array_of, key};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::blocks::{Source, assert_holds};
use super::{ValueAt, stored, stored_for};
use crate::{Column, ColumnEntry, Piece, block_rows, column};

fn random(row: i64) -> i64 {
    (key::hash(&row.to_le_bytes()) >> 1) as i64
}

fn address(page: i64) -> Value {
    let section = ["catalogue/outdoor-and-garden", "help/returns-and-refunds", "stories"][page as usize % 3];
    Value::Text(format!("https://www.example.com/{section}/{page}/reviews?sort=newest&language=en"))
}

fn rows(count: i64, value: ValueAt<'_>) -> Vec<Value> {
    (0..count).map(value).collect()
}

#[test]
fn each_objective_has_its_encodings() {
    let cases: [(Type, ValueAt<'_>, [&str; 3]); 4] = [
        (Type::Int8, &|row| Value::Int(row * 100 + random(row) % 7), ["delta(", "delta(", "packed"]),
        (Type::Int8, &|row| Value::Int(random(random(row) % 16) % 97), ["packed", "dictionary(", "packed"]),
        (Type::Text, &|row| address(random(row) % 99_999_999), ["fsst(", "zstd(plain(", "plain(offsets packed"]),
        (Type::Text, &|row| address(random(row) % 50), ["dictionary("; 3]),
    ];
    for (ty, value, expected) in cases {
        let sources = Objective::ALL.map(|objective| Source::written_for(objective, ty, &rows(8000, value)));
        for (source, expected) in sources.iter().zip(expected) {
            let encoding = source.whole().encoding();
            assert!(encoding.starts_with(expected) || encoding.starts_with(&format!("zstd({expected}")), "{encoding}");
        }
        let [balanced, size, speed] = sources.map(|source| source.entry.piece.bytes());
        assert!(size <= balanced && balanced <= speed, "{size}, {balanced} and {speed} bytes");
    }
}

#[test]
fn long_strings_get_a_dictionary_for_their_repeats_and_not_for_empty_rows() {
    let common = |row| address(if row % 5 < 3 { random(row) % 40 } else { row });
    let blank = |row| if row % 5 < 3 { Value::Text(String::new()) } else { address(row) };
    let short = |row| Value::Text(format!("{:x}", random(row) % 30_000));
    let cases: [(ValueAt<'_>, bool); 3] = [(&common, true), (&blank, false), (&short, false)];
    for (value, has_dictionary) in cases {
        assert_eq!(stored(Type::Text, &rows(40_000, value)).dictionary().is_some(), has_dictionary);
    }
}

#[test]
fn a_few_rows_do_not_pay_for_a_large_dictionary() {
    let column = stored(Type::Text, &rows(20_000, &|row| address(random(row) % 4000)));
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    let test = TextTest::new(None, move |_| counter.fetch_add(1, Ordering::Relaxed) == usize::MAX);
    let filter = column.prepare(&Test::Text(test));
    column.filter(&filter, 500..510, &mut [0x3ff]);
    assert_eq!(calls.load(Ordering::Relaxed), 10);
    column.filter(&filter, 0..20_000, &mut [u64::MAX; 313]);
    assert_eq!(calls.load(Ordering::Relaxed), 10 + column.dictionary().unwrap().len());
}

#[test]
fn a_block_of_a_compressed_column_takes_a_few_frames() {
    let values = rows(40_000, &|row| if row % 90 == 0 { Value::Null } else { address(random(row)) });
    let mut source = Source::written_for(Objective::Size, Type::Text, &values);
    let (outline, piece_bytes) = (source.outline().unwrap(), source.entry.piece.bytes());
    assert!(source.whole().encoding().starts_with("zstd("));
    for number in [0, 17, 39] {
        source.read_bytes = 0;
        let block = source.read(|pages| outline.block(number, pages)).unwrap();
        assert_holds(&block, &values[block_rows(number, values.len())]);
        assert!(source.read_bytes < piece_bytes / 4, "{} of {piece_bytes} bytes", source.read_bytes);
    }
}

#[test]
fn a_compressed_column_counts_what_it_expands_to() {
    let values = rows(3000, &|row| Value::Text(format!("{row}{}", "-".repeat(500))));
    let column = stored_for(Objective::Size, Type::Text, &values);
    assert!(column.encoding().starts_with("zstd(plain") && column.memory_bytes() > 1_500_000);
}

/// As if a faulty writer had put a good checksum on bad bytes.
#[test]
fn damaged_frames_are_refused_or_can_be_read() {
    let values = array_of(Type::Text, &rows(1500, &|row| address(random(row)))).unwrap();
    let (sound, zone) = column::encode(&values, Type::Text, Objective::Size).unwrap();
    let (mut rng, mut refused) = (StdRng::seed_from_u64(1), 0);
    for round in 0..200 {
        let mut bytes = sound.clone();
        // The lengths come first.
        let at = if round < 40 { round / 2 } else { rng.random_range(0..bytes.len()) };
        bytes[at] = if round % 2 == 0 { 255 } else { rng.random() };
        let entry = ColumnEntry { id: 0, ty: Type::Text, zone: zone.clone(), piece: Piece::of(&bytes), shreds: None };
        match Column::parse(&entry, bytes.into()) {
            Ok(column) => column.read(0..1500, None).to_data().validate_full().unwrap(),
            Err(error) => refused += usize::from(error.state() == SqlState::DataCorrupted),
        }
    }
    assert!(refused > 40, "{refused} refused");
}
