//! Seeded values of every type, in the shapes that call for each encoding, and tests to hold against them.

use std::ops::Bound;
use std::sync::Arc;

use fulmar_types::{Clue, IntSet, Interval, Numeric, Test, TextTest, Type, Value};
use rand::RngExt;
use rand::rngs::StdRng;

pub const TYPES: [Type; 16] = [
    Type::Bool,
    Type::Int2,
    Type::Int4,
    Type::Int8,
    Type::Float4,
    Type::Float8,
    Type::Numeric(Some((15, 2))),
    Type::Numeric(Some((38, 2))),
    Type::Numeric(None),
    Type::Text,
    Type::Bytea,
    Type::Date,
    Type::Time(None),
    Type::Timestamptz(None),
    Type::Interval(None),
    Type::Uuid,
];

pub fn pick<T: Clone>(rng: &mut StdRng, choices: &[T]) -> T {
    choices[rng.random_range(0..choices.len())].clone()
}

fn decimal(mantissa: i128, scale: u16) -> Value {
    Value::Numeric(Numeric::from_fixed(mantissa, scale))
}

/// The `n`th of a type's ordinary values.
pub fn ordinary(ty: Type, n: i64) -> Value {
    const WORDS: [&str; 8] = ["", "a", "carefully ", "final ", "żółw ", "deposits ", "海鳥", "x"];
    let words = || (0..n.rem_euclid(7)).map(|at| WORDS[(n >> at & 7) as usize]).collect::<String>();
    match ty {
        Type::Bool => Value::Bool(n & 1 == 1),
        Type::Int2 => Value::Int((n as i16).into()),
        Type::Int4 => Value::Int(n),
        Type::Int8 => Value::Int(n * 1_000_003),
        Type::Float4 => Value::Float((n as f32 / 10.0).into()),
        Type::Float8 => Value::Float(n as f64 / 100.0),
        Type::Numeric(_) => decimal(i128::from(n) * 25, 2),
        Type::Bytea => Value::Bytes(
            [words().as_bytes(), &[0; 5][..n.rem_euclid(5) as usize], &n.to_le_bytes()[..n as usize & 3]].concat(),
        ),
        Type::Date => Value::Date(n as i32),
        Type::Time(_) => Value::Time(n.rem_euclid(86_400) * 1_000_000),
        Type::Timestamp(_) | Type::Timestamptz(_) => Value::Timestamp(n * 3_600_000_000),
        Type::Interval(_) => {
            Value::Interval(Interval { months: (n % 3) as i32, days: (n % 61) as i32, micros: n / 200 })
        }
        Type::Uuid => Value::Uuid((n as u128).wrapping_mul(0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835).to_be_bytes()),
        _ => Value::Text(format!("item {}{}", n / 4, words())),
    }
}

fn extremes(ty: Type) -> Vec<Value> {
    let nan = Value::Numeric(Numeric::NAN);
    let floats = [f64::NAN, -f64::NAN, 0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY, f32::MIN_POSITIVE.into()];
    let (long, highest) = ("long żółw ".repeat(900), "\u{10ffff}".repeat(20));
    let texts = ["".into(), "twelve bytes".into(), "thirteen byte".into(), long, highest];
    match ty {
        Type::Int2 => vec![Value::Int(i16::MIN.into()), Value::Int(i16::MAX.into())],
        Type::Int4 => vec![Value::Int(i32::MIN.into()), Value::Int(i32::MAX.into())],
        Type::Int8 => vec![Value::Int(i64::MIN), Value::Int(i64::MAX)],
        Type::Float4 | Type::Float8 => floats.map(Value::Float).into(),
        Type::Numeric(Some((15, _))) => vec![nan, decimal(1 - 10i128.pow(15), 2)],
        Type::Numeric(Some(_)) => vec![nan, decimal(1 - 10i128.pow(38), 2), decimal(i64::MAX.into(), 2)],
        Type::Numeric(None) => vec![nan, decimal(1, 0), decimal(1000, 3), decimal(i128::MIN + 1, 40)],
        Type::Text => texts.map(Value::Text).into(),
        Type::Bytea => [vec![], vec![0], vec![255; 70], [255, 0, 254].repeat(2000)].map(Value::Bytes).into(),
        Type::Date => vec![Value::Date(i32::MIN), Value::Date(i32::MAX)],
        Type::Timestamptz(_) => vec![Value::Timestamp(i64::MIN), Value::Timestamp(i64::MAX)],
        Type::Interval(_) => vec![Value::Interval(Interval { months: -7, days: i32::MAX, micros: i64::MIN + 1 })],
        _ => vec![ordinary(ty, 0)],
    }
}

pub fn values(rng: &mut StdRng, ty: Type) -> Vec<Value> {
    let rows = pick(rng, &[0, 1, 70, 1024, 2100, 2100, 3300]);
    let (spread, repeats) = (pick(rng, &[1, 6, 200, 500_000, 500_000]), pick(rng, &[0.0, 0.0, 0.75, 0.99]));
    let (odd, nulls) = (pick(rng, &[0.0, 0.01]), pick(rng, &[0.0, 0.0, 0.0, 0.05, 0.05, 0.5, 0.5, 1.0]));
    let (extremes, mut last) = (extremes(ty), Value::Null);
    let next = |row| {
        if row == 0 || !rng.random_bool(repeats) {
            let n = rng.random_range(0..spread) - spread / 3;
            last = if rng.random_bool(odd) { pick(rng, &extremes) } else { ordinary(ty, n) };
        }
        if rng.random_bool(nulls) { Value::Null } else { last.clone() }
    };
    (0..rows).map(next).collect()
}

/// A value of the column's family: mostly one that it holds, but also of other scales, and out of its range.
pub fn probe(rng: &mut StdRng, ty: Type, values: &[Value]) -> Value {
    let exact = ty.is_integer() || matches!(ty, Type::Numeric(_));
    match (rng.random_range(0..8), values.get(rng.random_range(0..=values.len()))) {
        (0, _) => pick(rng, &extremes(ty)),
        (1, _) if exact => decimal(rng.random_range(-3000..3000), 3),
        (2, _) if exact => pick(rng, &[Value::Int(1), Value::Int(i64::MIN), decimal(1 << 100, 0)]),
        (1, Some(Value::Float(float))) => Value::Float(float.next_up()),
        (3.., Some(value)) if !value.is_null() => value.clone(),
        _ => ordinary(ty, rng.random_range(-100..100)),
    }
}

pub fn bound(rng: &mut StdRng, ty: Type, values: &[Value]) -> Bound<Value> {
    let value = probe(rng, ty, values);
    pick(rng, &[Bound::Included(value.clone()), Bound::Excluded(value), Bound::Unbounded])
}

pub fn tests(rng: &mut StdRng, ty: Type, values: &[Value]) -> Vec<Test> {
    let probes: Vec<Value> = (0..9).map(|_| probe(rng, ty, values)).collect();
    let mut tests = vec![
        pick(rng, &[Test::IsNull, Test::NotNull]),
        Test::Range(bound(rng, ty, values), bound(rng, ty, values)),
        Test::Range(bound(rng, ty, values), bound(rng, ty, values)),
        Test::NotEq(probes[0].clone()),
        Test::In(probes[..rng.random_range(0..=9)].into()),
    ];
    let keys: Vec<i64> = probes.iter().filter_map(Value::physical_int).take(rng.random_range(0..9)).collect();
    let set = IntSet::new(&keys);
    if ordinary(ty, 0).physical_int().is_some() {
        tests.push(Test::Ints(Arc::new(set)));
    }
    if let Value::Text(text) = &probes[1] {
        let prefix: String = text.chars().take(rng.random_range(0..16)).collect();
        let start = prefix.clone();
        let matches = Arc::new(move |bytes: &[u8]| bytes.starts_with(start.as_bytes()) && !bytes.ends_with(b" "));
        tests.push(Test::Text(TextTest { prefix: Some(prefix), clue: None, matches }));

        let (is_prefix, is_enough) = rng.random();
        let skipped = if is_prefix { 0 } else { rng.random_range(0..8) };
        let literal: String = text.chars().skip(skipped).take(pick(rng, &[1, 4, 9, 60])).collect();
        let test = TextTest::new(Some(Clue::required(literal.as_bytes(), is_prefix, is_enough)), move |bytes| {
            let place = memchr::memmem::find(bytes, literal.as_bytes());
            place.is_some_and(|place| place == 0 || !is_prefix) && (is_enough || bytes.len() % 2 == 0)
        });
        tests.extend([test.clone(), test.negated()].map(Test::Text));
    }
    tests
}
