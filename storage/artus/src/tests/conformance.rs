//! A column of any type, in whichever encoding the writer picks, acts like a plain array of its values.

use std::collections::BTreeSet;
use std::ops::{Range, RangeBounds};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use fulmar_types::{CompareOp, Numeric, Objective, Test, Type, Value, value_at};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::generate::{self, TYPES, ordinary, pick};
use super::{ValueAt, stored, stored_for};
use crate::{BLOCK_ROWS, Column, Verdict};

fn some_rows(rng: &mut StdRng, rows: usize) -> Range<usize> {
    let start = rng.random_range(0..=rows);
    let end = rng.random_range(start..=rows);
    pick(rng, &[0..rows, start..end, start..rows, start / BLOCK_ROWS * BLOCK_ROWS..end])
}

fn check_reads(rng: &mut StdRng, column: &Column, values: &[Value]) {
    for density in [None, Some(0.01), Some(0.2), Some(0.8)] {
        let rows = some_rows(rng, values.len());
        let chosen: Vec<u32> = (0..rows.len() as u32).filter(|_| rng.random_bool(density.unwrap_or(1.0))).collect();
        let selection = density.map(|_| &chosen[..]);
        let (canonical, loose) = (column.read(rows.clone(), selection), column.read_loose(rows.clone(), selection));
        assert_eq!(*canonical.data_type(), column.ty().arrow());
        let mut arrays = vec![canonical];
        if let Some(entries) = column.dictionary() {
            assert!(Arc::ptr_eq(loose.as_any_dictionary().values(), entries));
            arrays.push(loose);
        }
        for array in arrays {
            array.to_data().validate_full().unwrap();
            assert_eq!(array.len(), chosen.len());
            for (at, row) in chosen.iter().map(|&at| rows.start + at as usize).enumerate() {
                assert!(value_at(&array, column.ty(), at).identical(&values[row]), "row {row}");
                assert!(at % 16 != 0 || column.get(row).identical(&values[row]), "row {row}");
            }
        }
    }
}

fn check_filters(rng: &mut StdRng, column: &Column, values: &[Value]) {
    for test in generate::tests(rng, column.ty(), values) {
        let (rows, density) = (some_rows(rng, values.len()), pick(rng, &[0.01, 0.5, 1.0]));
        let word = |_| (0..64).fold(0, |word, place| word | u64::from(rng.random_bool(density)) << place);
        let before: Vec<u64> = (0..rows.len().div_ceil(64)).map(word).collect();
        let (filter, mut keep) = (column.prepare(&test), before.clone());
        column.filter(&filter, rows.clone(), &mut keep);
        let verdict = filter.verdict(rows.clone());
        let (mut expected, mut any) = (before, false);
        for (at, value) in values[rows].iter().enumerate() {
            let passes = test.matches(value);
            assert_ne!(verdict, if passes { Verdict::None } else { Verdict::All }, "{test:?}");
            expected[at / 64] &= !(u64::from(!passes) << (at % 64));
            any |= passes;
        }
        assert!(!any || test.may_match(column.zone()), "{test:?}");
        assert_eq!(keep, expected, "{test:?}");
    }
}

fn check_searches(rng: &mut StdRng, column: &Column, values: &[Value], rows: Range<usize>) {
    let check = |found: Range<usize>, passes: &dyn Fn(&Value) -> bool| {
        assert!(rows.start <= found.start && found.start <= found.end && found.end <= rows.end);
        assert_eq!(found.collect::<Vec<_>>(), rows.clone().filter(|&row| passes(&values[row])).collect::<Vec<_>>());
    };
    column.prefetch(rows.clone());
    check(column.equal_range(rows.clone(), &Value::Null), &Value::is_null);
    for _ in 0..3 {
        let key = generate::probe(rng, column.ty(), values);
        check(column.equal_range(rows.clone(), &key), &|value| *value == key);
        let bounds = (generate::bound(rng, column.ty(), values), generate::bound(rng, column.ty(), values));
        let found = column.range(rows.clone(), bounds.0.as_ref(), bounds.1.as_ref());
        check(found, &|value| !value.is_null() && bounds.contains(value));
    }
}

/// Gives whether the column has summaries.
fn check_summary(rng: &mut StdRng, column: &Column, values: &[Value]) -> bool {
    let rows = some_rows(rng, values.len());
    let Some(summary) = column.summarize(rows.clone()) else { return false };
    let present = values[rows].iter().filter(|value| !value.is_null());
    assert_eq!(summary.count, present.clone().count());
    assert!(summary.min.identical(present.clone().min().unwrap_or(&Value::Null)));
    assert!(summary.max.identical(present.clone().max().unwrap_or(&Value::Null)));
    let terms = present.filter_map(|value| match value {
        Value::Int(number) => Some(Numeric::from(*number)),
        Value::Numeric(number) => Some(number.clone()),
        _ => None,
    });
    match terms.reduce(|sum, term| sum.add(&term).unwrap()) {
        Some(sum) if column.ty().is_integer() => assert_eq!(summary.sum, sum.to_i64().map(Value::Int)),
        Some(sum) => assert!(summary.sum.is_none_or(|found| found == Value::Numeric(sum))),
        None => assert!(summary.sum.is_none_or(|found| found.is_null())),
    }
    true
}

fn check_zone(column: &Column, values: &[Value]) {
    let (zone, present) = (column.zone(), values.iter().filter(|value| !value.is_null()));
    assert_eq!((zone.rows, zone.nulls), (values.len() as u64, (values.len() - present.clone().count()) as u64));
    assert!(present.clone().all(|value| (zone.min.is_null() || zone.min <= *value) && *value <= zone.max));
    let distinct = present.map(|value| format!("{value:?}")).collect::<BTreeSet<_>>().len() as u64;
    assert!(zone.distinct.abs_diff(distinct) <= 2 + distinct / 12, "{} for {distinct}", zone.distinct);
}

#[test]
fn every_type_reads_filters_and_seeks_like_a_plain_array() {
    let (mut encodings, mut summaries) = (String::new(), 0);
    for (seed, ty) in (0..384).zip(TYPES.into_iter().cycle()) {
        let rng = &mut StdRng::seed_from_u64(seed);
        let mut values = generate::values(rng, ty);
        // The rows outside stand for other tablets.
        let sorted = some_rows(rng, values.len());
        values[sorted.clone()].sort();
        let column = stored_for(Objective::ALL[seed as usize % 3], ty, &values);
        println!("seed {seed}: {ty} as {}", column.encoding());
        check_zone(&column, &values);
        check_reads(rng, &column, &values);
        check_filters(rng, &column, &values);
        check_searches(rng, &column, &values, sorted);
        summaries += usize::from(check_summary(rng, &column, &values));
        encodings += &column.encoding();
    }
    assert!(summaries > 40, "only {summaries} columns had summaries");
    for name in ["nulls", "constant", "packed", "delta", "runs", "dictionary", "alp", "plain", "fsst", "zstd"] {
        assert!(encodings.contains(name), "no column was stored as {name}");
    }
}

#[test]
fn zone_maps_settle_whole_blocks() {
    let text = |n: i64| Value::Text(format!("https://example.com/item/{n:06}"));
    let columns: [(Type, ValueAt<'_>, Verdict); 3] = [
        (Type::Int4, &Value::Int, Verdict::All),
        (Type::Text, &|n| text(n / 100), Verdict::All),
        (Type::Text, &text, Verdict::Some),
    ];
    for (ty, value, first) in columns {
        let column = stored(ty, &(0..3072).map(value).collect::<Vec<_>>());
        let filter = column.prepare(&Test::compare(CompareOp::Lt, value(1500)));
        let verdicts = [0..1024, 1024..2048, 2048..3072].map(|rows| filter.verdict(rows));
        assert_eq!(verdicts, [first, Verdict::Some, Verdict::None]);
    }
}

#[test]
fn bare_bpchar_is_searched_without_its_padding() {
    let values = ["a ", "a", "a  ", "a\t", "b"].map(|text| Value::Text(text.into()));
    assert_eq!(stored(Type::Char(None), &values).equal_range(0..5, &values[0]), 0..3);
}

#[test]
fn the_writer_finds_the_structure_in_values() {
    let scattered = |row: i64| row * row * 7919 % 4093;
    let cases: [(Type, ValueAt<'_>, &str); 6] = [
        (Type::Int8, &Value::Int, "delta(constant)"),
        (Type::Int8, &|row| Value::Int(row / 4), "runs(packed 10 bits)"),
        (Type::Int8, &|row| Value::Int(1 << (scattered(row) % 16 * 4)), "dictionary(16 entries, packed 4 bits)"),
        (Type::Numeric(None), &|row| ordinary(Type::Numeric(None), scattered(row) % 50 * 4), "packed 6 bits x 100"),
        (Type::Float8, &|row| Value::Float(scattered(row) as f64 / 4.0), "alp(packed 12 bits x 25, 0 patches)"),
        (Type::Text, &|row| ordinary(Type::Text, row * 7919), "fsst("),
    ];
    for (ty, value, expected) in cases {
        let encoding = stored(ty, &(0..4096).map(value).collect::<Vec<_>>()).encoding();
        assert!(encoding.starts_with(expected), "{encoding} is not {expected}");
    }
}
