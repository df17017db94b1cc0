use std::sync::Arc;

use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef, Decimal64Array, Decimal128Array, DictionaryArray, StringViewArray};
use arrow_schema::DataType;
use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::*;

fn texts(array: &ArrayRef, ty: Type) -> Vec<String> {
    array.to_data().validate_full().unwrap();
    (0..array.len()).map(|row| to_text(&value_at(array, ty, row), ty, &Style::default())).collect()
}

fn numerics(texts: &[&str]) -> ArrayRef {
    let values: Vec<Value> = texts.iter().map(|text| text.parse().map_or(Value::Null, Value::Numeric)).collect();
    array_of(Type::Numeric(None), &values).unwrap()
}

#[test]
fn arrays_hold_write_and_read_back_every_type() {
    let (mut rng, style) = (StdRng::seed_from_u64(5), Style::default());
    for ty in testing::types() {
        let values: Vec<Value> = (0..200).map(|_| testing::value(&mut rng, ty)).collect();
        let array = array_of(ty, &values).unwrap().slice(3, 197);
        assert_eq!(*array.data_type(), ty.arrow());
        let writer = ColumnWriter::new(&array, ty);
        let (mut from_text, mut from_binary) = (ColumnBuilder::new(ty), ColumnBuilder::new(ty));
        for (row, value) in values[3..].iter().enumerate() {
            assert!(value_at(&array, ty, row).identical(value), "{ty} {value:?}");
            if writer.is_null(row) {
                from_text.push_null();
                from_binary.push_null();
                continue;
            }
            let (mut text, mut binary) = (Vec::new(), Vec::new());
            writer.write_text(row, &style, &mut text);
            writer.write_binary(row, &style, &mut binary);
            assert_eq!(text, to_text(value, ty, &style).as_bytes());
            from_text.push_text(check_text(&text).unwrap(), &style).unwrap();
            from_binary.push_binary(&binary, &style).unwrap();
        }
        assert_eq!(texts(&from_text.finish(), ty), texts(&array, ty));
        assert_eq!(texts(&from_binary.finish(), ty), texts(&array, ty));
        assert!(from_text.is_empty());
    }
}

#[test]
fn long_strings_span_buffers() {
    let expected: Vec<String> = (0..40).map(|n| n.to_string().repeat(50_000)).collect();
    let values: Vec<Value> = expected.iter().cloned().map(Value::Text).collect();
    assert!(texts(&array_of(Type::Text, &values).unwrap(), Type::Text) == expected);
}

#[test]
fn a_refused_value_adds_nothing() {
    let mut builder = ColumnBuilder::new(Type::Int2);
    assert_eq!(builder.push(&Value::Int(40_000)).unwrap_err().to_string(), "smallint out of range");
    assert!(builder.push_text("x", &Style::default()).is_err());
    builder.push(&Value::Int(7)).unwrap();
    assert_eq!(texts(&builder.finish(), Type::Int2), ["7"]);
}

#[test]
fn loose_decimals_become_canonical() {
    let narrow = |values: &[Option<i64>]| -> ArrayRef {
        Arc::new(Decimal64Array::from(values.to_vec()).with_precision_and_scale(18, 2).unwrap())
    };
    let convert = |array: &ArrayRef, digits| {
        let ty = Type::Numeric(digits);
        canonical(array, ty).inspect(|array| assert_eq!(*array.data_type(), ty.arrow())).map(|array| texts(&array, ty))
    };
    let plain = narrow(&[Some(-1255), None, Some(0)]);
    for digits in [None, Some((4, 2)), Some((30, 2)), Some((50, 2))] {
        assert_eq!(convert(&plain, digits).unwrap(), ["-12.55", "", "0.00"]);
        assert_eq!(convert(&narrow(&[Some(i64::MAX), Some(1)]), digits).unwrap(), ["NaN", "0.01"]);
    }
    assert_eq!(convert(&plain, Some((3, 1))).unwrap(), ["-12.6", "", "0.0"]);
    assert_eq!(convert(&plain, Some((3, 2))).unwrap_err().state(), SqlState::NumericValueOutOfRange);
    let wide: ArrayRef = Arc::new(Decimal128Array::from(vec![1 << 70, 5]).with_precision_and_scale(38, 1).unwrap());
    assert_eq!(convert(&wide, None).unwrap(), ["118059162071741130342.4", "0.5"]);
    assert_eq!(convert(&wide.slice(1, 1), Some((5, 1))).unwrap(), ["0.5"]);
}

#[test]
fn dictionaries_become_canonical() {
    let entries = StringViewArray::from(vec![Some("ab"), None, Some("longer than an inline view")]);
    let keys = vec![Some(2), None, Some(0), Some(1)].into();
    let loose: ArrayRef = Arc::new(DictionaryArray::<UInt32Type>::new(keys, Arc::new(entries)));
    let plain = canonical(&loose, Type::Text).unwrap();
    assert_eq!(texts(&plain, Type::Text), ["longer than an inline view", "", "ab", ""]);
    assert_eq!((plain.data_type(), plain.null_count()), (&DataType::Utf8View, 2));
    let (writer, mut padded) = (ColumnWriter::new(&loose, Type::Char(Some(4))), Vec::new());
    writer.write_text(2, &Style::default(), &mut padded);
    assert_eq!((&padded[..], writer.is_null(3)), (&b"ab  "[..], true));
}

#[test]
fn only_short_numerics_of_one_scale_are_fixed() {
    let fixed = fixed_decimals(&numerics(&["null", "1.50", "-20.00"])).unwrap();
    assert_eq!(*fixed.data_type(), DataType::Decimal64(18, 2));
    assert_eq!(texts(&fixed, Type::Numeric(None)), ["", "1.50", "-20.00"]);
    for misfit in ["1.5", "NaN", "10000000000000000.00", "1e40"] {
        assert!(fixed_decimals(&numerics(&["1.50", misfit])).is_none());
        assert!(fixed_decimals(&numerics(&["1.50", "null", misfit])).is_none());
    }
}
