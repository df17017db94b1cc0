//! What the tests share: seeded values of every type, and files of cases with PostgreSQL's answers.

use num_bigint::BigInt;
use rand::RngExt;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use crate::datetime::{IntervalModifier, MICROS_PER_DAY, TimeTz};
use crate::{
    Array, ByteaOutput, DateFormat, DateOrder, Dimension, Interval, IntervalStyle, Numeric, Result, Style, TimeZone,
    Type, Value, apply_modifier, parse_text, sketch,
};

/// Every type that can be read with no catalog, with a modifier for each kind of array and each kind of fitting.
pub fn types() -> impl Iterator<Item = Type> {
    let numerics = [(15, 2), (18, 0), (38, 10), (50, 5), (5, -2), (3, 5)].map(|digits| Type::Numeric(Some(digits)));
    let others = [Type::Char(Some(20)), Type::Varchar(Some(20)), Type::Time(Some(2)), Type::Timestamptz(Some(0))];
    let interval = Type::Interval(IntervalModifier::new(Some("day to second"), Some(1)));
    let elements = [Type::Int4, Type::Text, Type::Numeric(None), Type::Char(Some(20)), Type::Bytea, Type::Jsonb];
    let is_readable = |ty: &Type| ty.category() != b'P' && *ty != Type::PgNodeTree;
    let scalars = Type::ALL.into_iter().filter(is_readable).chain(numerics).chain(others).chain([interval]);
    scalars.chain(elements.into_iter().filter_map(Type::array))
}

/// An integer of any size up to `bits`, often an extreme.
fn integer(rng: &mut StdRng, bits: u32) -> i128 {
    let full = if rng.random_bool(0.1) { *[i128::MIN, i128::MAX].choose(rng).unwrap() } else { rng.random() };
    full >> (128 - if rng.random_bool(0.2) { bits } else { rng.random_range(1..=bits) })
}

pub fn finite_numeric(rng: &mut StdRng) -> Numeric {
    let scale = *[0, 0, 1, 2, 2, 3, 4, 5, 17, 38, 45].choose(rng).unwrap();
    let bits = *[4, 16, 64, 128].choose(rng).unwrap();
    let zeros = *[0, 0, 0, 1, 4, 30].choose(rng).unwrap();
    Numeric::from_big(BigInt::from(integer(rng, bits)) * BigInt::from(10).pow(zeros), scale).unwrap()
}

/// A valid value of `ty`, sometimes null.
pub fn value(rng: &mut StdRng, ty: Type) -> Value {
    let special = rng.random_bool(0.15);
    let float = *[0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 1.0, -1.0].choose(rng).unwrap();
    let length = *[0, 1, 2, 3, 12, 13, 20].choose(rng).unwrap();
    let value = match ty {
        _ if rng.random_bool(0.1) => Value::Null,
        Type::Bool => Value::Bool(rng.random()),
        Type::Int2 | Type::Int4 | Type::Int8 => Value::Int(integer(rng, ty.length() as u32 * 8) as i64),
        Type::Float4 | Type::Float8 if special => Value::Float(float),
        Type::Float4 => Value::Float(f32::from_bits(rng.random()).into()),
        Type::Float8 => Value::Float(f64::from_bits(rng.random())),
        Type::Numeric(_) if special => Value::Numeric(Numeric::from_f64(float)),
        Type::Numeric(_) => Value::Numeric(finite_numeric(rng)),
        Type::Text | Type::Varchar(_) | Type::Char(_) | Type::Name | Type::Unknown => {
            Value::Text((0..length).map(|_| ['\u{1}', ' ', 'a', 'é', '\u{10ffff}'].choose(rng).unwrap()).collect())
        }
        Type::Bytea => Value::Bytes((0..length).map(|_| *[0, 1, 2, b'\\', 0xfe, 0xff].choose(rng).unwrap()).collect()),
        Type::Date if special => Value::Date(if rng.random() { i32::MIN } else { i32::MAX }),
        Type::Date => Value::Date(integer(rng, 22) as i32),
        Type::Time(_) => Value::Time(rng.random_range(0..=MICROS_PER_DAY)),
        Type::Timestamp(_) | Type::Timestamptz(_) if special => {
            Value::Timestamp(if rng.random() { i64::MIN } else { i64::MAX })
        }
        Type::Timestamp(_) | Type::Timestamptz(_) => Value::Timestamp(integer(rng, 58) as i64),
        Type::Interval(_) if special => {
            let month = [Interval::new(1, 0, 0), Interval::new(0, 30, 0), Interval::new(0, 29, MICROS_PER_DAY)];
            Value::Interval(**month.iter().chain(&[Interval::INFINITY]).collect::<Vec<_>>().choose(rng).unwrap())
        }
        Type::Interval(_) => {
            Value::Interval(Interval::new(integer(rng, 31) as i32, integer(rng, 31) as i32, integer(rng, 63) as i64))
        }
        Type::Uuid => Value::Uuid(integer(rng, 128).to_be_bytes()),
        Type::Hll | Type::DdSketch => {
            let mut union = sketch::Union::new(ty);
            for n in (0..length).map(|_| integer(rng, 16) as i64) {
                union.add(&match ty {
                    Type::Hll => sketch::hll_of(&Value::Int(n), Type::Int8, &mut Vec::new()),
                    _ => sketch::ddsketch_of(n as f64).unwrap(),
                });
            }
            Value::Bytes(union.to_bytes())
        }
        Type::Oid | Type::Reg(_) | Type::Xid | Type::Cid => Value::Int((integer(rng, 32) as u32).into()),
        Type::InternalChar => Value::Int(rng.random::<u8>().into()),
        Type::Xid8 | Type::PgLsn => Value::Int(integer(rng, 64) as i64 & i64::MAX),
        Type::Tid => Value::Int(integer(rng, 48) as i64 & ((1 << 48) - 1)),
        Type::TimeTz(_) => {
            Value::Int(TimeTz::new(rng.random_range(0..=MICROS_PER_DAY), integer(rng, 16) as i32).unwrap().pack())
        }
        Type::Int2Vector => Value::vector(Type::Int2, (0..length).map(|_| Value::Int(integer(rng, 16) as i64))),
        Type::OidVector => Value::vector(Type::Oid, (0..length).map(|_| Value::Int((integer(rng, 32) as u32).into()))),
        Type::Array(element) => {
            let dimension = |_| Dimension { length: rng.random_range(1..3), lower: rng.random_range(0..3) };
            let dims: Vec<_> = (0..length % 3).map(dimension).collect();
            let values = (0..Array::count(&dims).unwrap()).map(|_| value(rng, element.ty())).collect();
            Array::shaped(element.ty(), dims, values).unwrap().into()
        }
        _ => parse_text(spellings(ty).choose(rng).unwrap(), ty, &Style::default()).unwrap(),
    };
    apply_modifier(value, ty, true).unwrap_or(Value::Null)
}

fn spellings(ty: Type) -> &'static [&'static str] {
    match ty {
        Type::Json | Type::Jsonb => {
            &["null", "[]", "1.0", "1", "\"a\"", "[1, [2]]", "{}", "{\"b\": true, \"aa\": [\"\"]}"]
        }
        Type::JsonPath => &["$", "strict $.a[*] ? (@ > 1)"],
        Type::Inet | Type::Cidr => &["10.0.0.0/8", "10.0.0.0/16", "9.1.2.3", "::1", "2001:db8::/32"],
        Type::TsVector => &["", "a:1 b:2A", "a"],
        Type::TsQuery => &["a", "a & !b", "(a | b) <-> c:*"],
        Type::AclItem => &["=r/a", "b=arw*/a"],
        _ => panic!("no values of type {ty}"),
    }
}

/// Checks a file of cases, one a line: arguments split by `|`, then `=>` and PostgreSQL's answer, or its SQLSTATE and
/// message. A line such as `set DateStyle German` holds for those after it.
pub fn check_cases(cases: &str, answer: impl Fn(&[&str], &Style) -> Result<String>) {
    let mut style = Style::default();
    let mut failures = Vec::new();
    for line in cases.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        if let Some(setting) = line.strip_prefix("set ") {
            set(&mut style, setting);
            continue;
        }
        let (arguments, expected) = line.split_once(" => ").unwrap();
        let actual = answer(&arguments.split('|').collect::<Vec<_>>(), &style)
            .unwrap_or_else(|error| format!("{} {error}", error.state().code()));
        if actual != expected {
            failures.push(format!("{line}\n    got {actual}"));
        }
    }
    assert!(failures.is_empty(), "{} cases differ:\n{}", failures.len(), failures.join("\n"));
}

fn set(style: &mut Style, setting: &str) {
    match setting.split_once(' ').unwrap() {
        ("TimeZone", name) => style.zone = TimeZone::named(name).unwrap(),
        ("extra_float_digits", digits) => style.extra_float_digits = digits.parse().unwrap(),
        ("bytea_output", "escape") => style.bytea_output = ByteaOutput::Escape,
        ("DateStyle", "ISO") => style.date_format = DateFormat::Iso,
        ("DateStyle", "SQL") => style.date_format = DateFormat::Sql,
        ("DateStyle", "Postgres") => style.date_format = DateFormat::Postgres,
        ("DateStyle", "German") => style.date_format = DateFormat::German,
        ("DateStyle", "MDY") => style.date_order = DateOrder::Mdy,
        ("DateStyle", "DMY") => style.date_order = DateOrder::Dmy,
        ("DateStyle", "YMD") => style.date_order = DateOrder::Ymd,
        ("IntervalStyle", "postgres") => style.interval_style = IntervalStyle::Postgres,
        ("IntervalStyle", "postgres_verbose") => style.interval_style = IntervalStyle::PostgresVerbose,
        ("IntervalStyle", "sql_standard") => style.interval_style = IntervalStyle::SqlStandard,
        ("IntervalStyle", "iso_8601") => style.interval_style = IntervalStyle::Iso8601,
        _ => panic!("unknown setting {setting}"),
    }
}

/// The type with a name such as `int4` or `numeric(5,2)`.
pub fn type_named(name: &str) -> Type {
    let mut words = name.split(['(', ',', ')']);
    let base = words.next().unwrap();
    let numbers: Vec<i16> = words.filter_map(|word| word.parse().ok()).collect();
    match (Type::named(base).unwrap(), &numbers[..]) {
        (Type::Numeric(_), &[precision, scale]) => Type::Numeric(Some((precision as u16, scale))),
        (Type::Varchar(_), &[length]) => Type::Varchar(Some(length as u32)),
        (Type::Char(_), &[length]) => Type::Char(Some(length as u32)),
        (Type::Time(_), &[digits]) => Type::Time(Some(digits as u8)),
        (Type::Timestamp(_), &[digits]) => Type::Timestamp(Some(digits as u8)),
        (ty, _) => ty,
    }
}
