use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{ArrayRef, DictionaryArray, UInt32Array};
use fulmar_types::{Numeric, Type, Value, array_of, value_at};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::groups::Grouper;

const TYPES: [Type; 8] = [
    Type::Bool,
    Type::Int2,
    Type::Int4,
    Type::Int8,
    Type::Float8,
    Type::Text,
    Type::Text,
    Type::Numeric(Some((30, 2))),
];

fn value(ty: Type, number: i64) -> Value {
    match ty {
        Type::Bool => Value::Bool(number % 2 == 0),
        Type::Int2 => Value::Int((number as i16).into()),
        Type::Int4 => Value::Int((number as i32).into()),
        Type::Int8 => Value::Int(number),
        Type::Float8 => Value::Float(number as f64),
        Type::Text => Value::Text(format!("{}{number}", "long é ".repeat(number.rem_euclid(3) as usize))),
        _ => Value::Numeric(Numeric::from_fixed(i128::from(number) << 20, 2)),
    }
}

/// Keys in runs or not, from a range that grows, moves and thins. Text is often coded, by a dictionary that lasts.
fn column(ty: Type, rows: usize, centre: &mut i64, entries: &ArrayRef, rng: &mut StdRng) -> ArrayRef {
    let spread: i64 = [2, 2, 300, 300, 1 << 40][rng.random_range(0..5)];
    *centre = centre.saturating_add(rng.random_range(-spread..spread));
    let (run, present) = ([1, 1, 70][rng.random_range(0..3)], [1.0, 1.0, 0.9][rng.random_range(0..3)]);
    let draw = |_| rng.random_bool(present).then(|| centre.saturating_add(rng.random_range(-spread..spread)));
    let numbers: Vec<_> = (0..rows).map(draw).collect();
    let numbers = (0..rows).map(|row| numbers[row / run]);
    if ty == Type::Text && rng.random_bool(0.6) {
        let codes: UInt32Array = numbers.map(|n| n.map(|n| n.rem_euclid(entries.len() as i64) as u32)).collect();
        return Arc::new(DictionaryArray::<UInt32Type>::new(codes, entries.clone()));
    }
    array_of(ty, &numbers.map(|n| n.map_or(Value::Null, |n| value(ty, n))).collect::<Vec<_>>()).unwrap()
}

#[test]
fn equal_keys_get_one_id_and_come_back() {
    for seed in 0..300 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let count = [1, 1, 2, 3, 7][rng.random_range(0..5)];
        let types: Vec<_> = (0..count).map(|_| TYPES[rng.random_range(0..TYPES.len())]).collect();
        let words: Vec<_> = (0..[5, 5, 6000][seed as usize % 3]).map(|n| value(Type::Text, n % 4000)).collect();
        let entries = array_of(Type::Text, &words).unwrap();
        let mut grouper = Grouper::new(&types.iter().map(|ty| ty.arrow()).collect::<Vec<_>>(), seed % 5 != 0);
        let row_of =
            |keys: &[ArrayRef], row| keys.iter().zip(&types).map(|(key, &ty)| value_at(key, ty, row)).collect();
        let (mut model, mut centre) = (HashMap::<Vec<_>, _>::new(), [0, i64::MIN, i64::MAX, -5000][seed as usize % 4]);
        for _ in 0..5 {
            let (rows, mut ids) = (rng.random_range(1..300), Vec::new());
            let keys: Vec<_> = types.iter().map(|&ty| column(ty, rows, &mut centre, &entries, rng)).collect();
            let starts = grouper.assign(&keys, &mut ids).unwrap().unwrap_or_else(|| (0..rows as u32).collect());
            for row in 0..rows {
                let id = ids[starts.partition_point(|&start| start as usize <= row) - 1] as usize;
                assert_eq!(*model.entry(row_of(&keys, row)).or_insert(id), id, "seed {seed}");
            }
        }
        let keys = grouper.take_keys().unwrap();
        keys.iter().filter_map(|key| key.as_string_view_opt()).for_each(|text| {
            arrow_array::Array::to_data(text).validate_full().unwrap();
        });
        let found: HashMap<_, _> = (0..keys[0].len()).map(|id| (row_of(&keys, id), id)).collect();
        assert_eq!((keys[0].len(), found), (model.len(), model), "seed {seed}");
    }
}
