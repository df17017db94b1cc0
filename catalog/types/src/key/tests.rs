use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

use super::*;
use crate::testing::{self, type_named};
use crate::{Style, array_of, parse_text};

fn key(value: &Value, ty: Type) -> Vec<u8> {
    let mut key = Vec::new();
    encode(value, ty, &mut key);
    key
}

/// A value as SQL compares it: `bpchar` ignores trailing spaces.
fn significant(value: &Value, ty: Type) -> Value {
    match (value, ty) {
        (Value::Text(text), Type::Char(_)) => Value::Text(text.trim_end_matches(' ').into()),
        _ => value.clone(),
    }
}

#[test]
fn keys_sort_as_rows_do() {
    let mut rng = StdRng::seed_from_u64(6);
    let all: Vec<Type> = testing::types().collect();
    for &first in all.iter().cycle().take(3 * all.len()) {
        let types = [first, *all.choose(&mut rng).unwrap(), *all.choose(&mut rng).unwrap()];
        let columns = types.map(|ty| {
            let pool: Vec<Value> = (0..40).map(|_| testing::value(&mut rng, ty)).collect();
            (0..120).map(|_| pool.choose(&mut rng).unwrap().clone()).collect::<Vec<_>>()
        });
        let arrays = [0, 1, 2].map(|column| array_of(types[column], &columns[column]).unwrap());
        let keys = encode_rows(&[0, 1, 2].map(|column| (&arrays[column], types[column])));
        let mut rows = Vec::new();
        for (row, encoded) in keys.iter().enumerate() {
            assert_eq!(encoded, [0, 1, 2].map(|column| key(&columns[column][row], types[column])).concat());
            rows.push((encoded, [0, 1, 2].map(|column| significant(&columns[column][row], types[column]))));
        }
        rows.sort_by_key(|(encoded, _)| *encoded);
        for [(left_key, left), (right_key, right)] in rows.array_windows() {
            assert_eq!(left_key.cmp(right_key), left.cmp(right), "{left:?} {right:?}");
        }
    }
}

/// Stored files depend on these bytes.
#[test]
fn keys_and_hashes_never_change() {
    let cases = [
        ("bool", "t", "108000000000000001"),
        ("int2", "-2", "107ffffffffffffffe"),
        ("int8", "-2", "107ffffffffffffffe"),
        ("float4", "-0", "108000000000000000"),
        ("float8", "NaN", "10fff8000000000000"),
        ("numeric", "12345.60", "04800101010a29187000"),
        ("numeric(9,1)", "12345.6", "04800101010a29187000"),
        ("numeric", "-0.5", "028000eb77ff"),
        ("numeric", "0.00", "03"),
        ("numeric", "NaN", "06"),
        ("bpchar", "é  ", "10c3a900"),
        ("bytea", "\\x0001ff", "1001010102ff00"),
        ("date", "2000-01-03", "108000000000000002"),
        ("timestamptz", "2000-01-01 01:00:01+01", "1080000000000f4240"),
        ("interval", "1 mon -29 days", "108000000000000000000000141dd76000"),
        ("uuid", "000102030405060708090a0b0c0d0e0f", "10000102030405060708090a0b0c0d0e0f"),
        ("timetz", "00:00:01+00", "10800001e848100000"),
        ("_text", "[0:1]={a,NULL}", "10106100fe00010000000280000000"),
    ];
    for (name, text, expected) in cases {
        let ty = type_named(name);
        assert_eq!(hex::encode(key(&parse_text(text, ty, &Style::default()).unwrap(), ty)), expected, "{name} {text}");
    }
    assert_eq!(hex::encode([Type::Int4, Type::Text].map(|ty| key(&Value::Null, ty)).concat()), "fe0000000000000000fe");
    assert_eq!((VERSION, hash(&key(&Value::Int(-2), Type::Int8))), (1, 9_617_958_358_589_123_813));
}

#[test]
fn a_whole_number_has_its_columns_key() {
    let (int, numeric) = (Value::Int(70), Value::Numeric(Numeric::from_fixed(700, 1)));
    for ty in [Type::Int4, Type::Numeric(None)] {
        assert_eq!(key(&int, ty), key(&numeric, ty));
    }
}

#[test]
fn comparable_arrays_make_equal_values_identical() {
    let floats = array_of(Type::Float8, &[0.0, -0.0, f64::NAN, -f64::NAN].map(Value::Float)).unwrap();
    let floats = comparable(&floats, Type::Float8).unwrap();
    let bits: Vec<u64> = floats.as_primitive::<Float64Type>().values().iter().map(|value| value.to_bits()).collect();
    assert_eq!(bits, [0, 0, 0x7ff8 << 48, 0x7ff8 << 48]);

    for (name, texts) in [("numeric", ["1.0", "1.00"]), ("interval", ["1 day", "24 hours"]), ("bpchar", ["a", "a "])] {
        let ty = type_named(name);
        let [first, second] = texts.map(|text| parse_text(text, ty, &Style::default()).unwrap());
        let keys = comparable(&array_of(ty, &[first, second, Value::Null]).unwrap(), ty).unwrap();
        assert_eq!(Some(keys.data_type()), comparable_type(ty).as_ref());
        assert_eq!(keys.as_binary_view().value(0), keys.as_binary_view().value(1));
        assert!(keys.is_null(2));
    }
}
