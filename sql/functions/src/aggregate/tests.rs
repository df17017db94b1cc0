use std::sync::Arc;

use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef, DictionaryArray, UInt32Array};
use arrow_buffer::BooleanBuffer;
use fulmar_types::{Interval, Numeric, Result, SqlState, Style, Type, Value};
use fulmar_types::{array_of, fixed_decimals, parse_text, to_text, value_at};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::{Aggregate, Groups};

const NUMERIC: Type = Type::Numeric(None);

/// Runs one call over columns of comma-separated literals. A last column beyond `args` is the order key.
fn run(call: Aggregate, args: usize, columns: &[(Type, &str)], distinct: bool, descending: bool) -> Result<String> {
    let style = Style::default();
    let column = |&(ty, list): &(Type, &str)| {
        let value = |text| if text == "null" { Value::Null } else { parse_text(text, ty, &style).unwrap() };
        array_of(ty, &list.split_terminator(',').map(value).collect::<Vec<_>>()).unwrap()
    };
    let arrays: Vec<ArrayRef> = columns.iter().map(column).collect();
    let types: Vec<Type> = columns.iter().map(|(ty, _)| *ty).collect();
    let order: Vec<_> = types[args..].iter().map(|ty| (*ty, descending, descending)).collect();
    let groups = Groups { rows: arrays[0].len(), ids: None, total: 1 };

    let mut partial = call.accumulator(&types[..args], distinct, &order)?;
    let mut whole = call.accumulator(&types[..args], distinct, &order)?;
    partial.update(&arrays, groups, None)?;
    whole.merge(&partial.take_state(1)?, Groups { rows: 1, ..groups })?;
    let ty = call.result_type(&types[..args])?;
    let value = value_at(&whole.finish(1)?, ty, 0);
    Ok(if value.is_null() { "null".to_owned() } else { to_text(&value, ty, &style) })
}

#[test]
fn gives_postgresqls_digits() {
    use Aggregate::*;
    let quantities = "2,1,3,1,5,2,7,1,4";
    let cases = [
        (Sum, Type::Int4, "2147483647,2147483647,null", "4294967294"),
        (Sum, Type::Int8, "9223372036854775807,9223372036854775807,1", "18446744073709551615"),
        (Sum, Type::Int8, "", "null"),
        (Sum, NUMERIC, "1.5,0,2.250", "3.750"),
        (
            Sum,
            NUMERIC,
            "1e38,1e38,1e-40",
            "200000000000000000000000000000000000000.0000000000000000000000000000000000000001",
        ),
        (Sum, NUMERIC, "Infinity,-Infinity", "NaN"),
        (Sum, Type::Numeric(Some((10, 2))), "1,NaN", "NaN"),
        (Sum, Type::Float4, "0.1,0.2,0.3", "0.6"),
        (Sum, Type::Float8, "0.1,0.2,0.3", "0.6000000000000001"),
        (Sum, Type::Float8, "-0", "-0"),
        (Avg, Type::Int4, quantities, "2.8888888888888889"),
        (Avg, Type::Numeric(Some((10, 2))), "19.90,250,null", "134.9500000000000000"),
        (Avg, Type::Interval(None), "1 day,1 mon", "15 days 12:00:00"),
        (Max, Type::Float8, "1,NaN,Infinity", "NaN"),
        (Min, Type::Float8, "1,NaN,-2.5", "-2.5"),
        (Max, NUMERIC, "1.0,1.00,0.5", "1.00"),
        (Min, Type::Text, "b,é,Z,null", "Z"),
        (BoolAnd, Type::Bool, "t,null,t", "t"),
        (BitXor, Type::Int2, "5,-1", "-6"),
        (AnyValue, Type::Int4, "null,4,3", "4"),
        (VarSamp, Type::Int4, quantities, "4.3611111111111111"),
        (StddevSamp, Type::Int4, quantities, "2.0883273476902780"),
        (VarPop, NUMERIC, "1.50,1.50", "0"),
        (VarSamp, NUMERIC, "NaN", "null"),
        (VarPop, Type::Float8, "Infinity", "NaN"),
    ];
    for (call, ty, input, expected) in cases {
        assert_eq!(run(call, 1, &[(ty, input)], false, false).unwrap(), expected, "{call:?}({input})");
    }

    let pairs = [(Type::Float8, "0.5,1.25,2,4.75,null,-1.5"), (Type::Float8, "1.5,2.5,-3.5,10.1,1,0")];
    for (call, expected) in [(Corr, "0.6566727658000564"), (CovarSamp, "7.502499999999999"), (RegrCount, "5")] {
        assert_eq!(run(call, 2, &pairs, false, false).unwrap(), expected);
    }
}

#[test]
fn orders_and_deduplicates() {
    use Aggregate::*;
    let ordered = |call, ty, fraction: &str, input: &str, descending| {
        let fractions = vec![fraction; input.split(',').count()].join(",");
        run(call, 2, &[(Type::Float8, &fractions), (ty, input), (ty, input)], false, descending)
    };
    assert_eq!(ordered(PercentileCont, Type::Float8, "0.9", "2,1,3,1,5,2,null,7,1,4", false).unwrap(), "5.4");
    assert_eq!(ordered(PercentileCont, Type::Interval(None), "0.5", "1 day,2 days", false).unwrap(), "1 day 12:00:00");
    assert_eq!(ordered(PercentileDisc, Type::Text, "0.25", "a,d,c,b,e", true).unwrap(), "d");
    assert_eq!(ordered(PercentileDisc, Type::Int4, "0", "3,2", false).unwrap(), "2");
    assert_eq!(
        ordered(PercentileDisc, Type::Int4, "95", "3", false).unwrap_err().state(),
        SqlState::NumericValueOutOfRange
    );
    assert_eq!(run(Mode, 1, &[(Type::Int4, "3,3,1,2,2"); 2], false, false).unwrap(), "2");

    let words = [(Type::Text, "b,a,null,c,a"), (Type::Text, "+,+,+,+,+"), (Type::Int4, "1,2,3,null,0")];
    assert_eq!(run(StringAgg, 2, &words, false, true).unwrap(), "c+a+b+a");
    assert_eq!(run(StringAgg, 2, &words[..2], true, false).unwrap(), "a+b+c");
    assert_eq!(run(Count, 1, &[(NUMERIC, "1.0,1.00,2,null")], true, false).unwrap(), "2");
    assert_eq!(run(Count, 1, &[(Type::Float8, "0,-0,NaN,NaN")], true, false).unwrap(), "2");
}

#[test]
fn float_overflow_is_an_error() {
    for call in [Aggregate::Sum, Aggregate::Avg, Aggregate::VarPop] {
        let error = run(call, 1, &[(Type::Float8, "1e308,1e308")], false, false).unwrap_err();
        assert_eq!(error.state(), SqlState::NumericValueOutOfRange);
    }
}

/// A batch shares a magnitude and often a scale, so that it reaches the paths that depend on them.
fn random_values(random: &mut StdRng, ty: Type, rows: usize) -> Vec<Value> {
    let bits = [3, 20, 39, 40, 41, 62, 63, 100, 126][random.random_range(0..9)];
    let scale = [0, 2, 2, 6, 20, 35][random.random_range(0..6)];
    let (mixed, nulls, nans) = (random.random_bool(0.3), random.random_bool(0.4), random.random_bool(0.1));
    let mut value = || {
        let limit = 1_i128 << bits;
        let n = if random.random_bool(0.2) { limit - 1 } else { random.random_range(-limit..limit) };
        let nan = nans && random.random_bool(0.01);
        match ty {
            _ if nulls && random.random_bool(0.3) => Value::Null,
            Type::Bool => Value::Bool(n % 5 == 0),
            Type::Int2 => Value::Int((n as i16).into()),
            Type::Int4 => Value::Int((n as i32).into()),
            Type::Int8 => Value::Int(n as i64),
            Type::Date => Value::Date(n as i32),
            Type::Float4 | Type::Float8 if nan => Value::Float(f64::NAN),
            // Sums of these are exact, and so the same in any order.
            Type::Float4 | Type::Float8 => Value::Float((n % 64) as f64 / 4.0),
            Type::Numeric(_) if nan => Value::Numeric(Numeric::NAN),
            Type::Numeric(Some((precision, scale))) => {
                Value::Numeric(Numeric::from_fixed(n % 10_i128.pow(precision.into()), scale as u16))
            }
            Type::Numeric(None) if mixed && random.random_bool(0.5) => Value::Numeric(Numeric::ZERO),
            Type::Numeric(None) => Value::Numeric(Numeric::from_fixed(n, scale)),
            Type::Interval(_) => Value::Interval(Interval { months: 0, days: 0, micros: (n as i32).into() }),
            _ => Value::Text(n.to_string()),
        }
    };
    (0..rows).map(|_| value()).collect()
}

fn loosen(array: ArrayRef, ty: Type) -> ArrayRef {
    match ty {
        NUMERIC => fixed_decimals(&array).unwrap_or(array),
        Type::Text => {
            let keys = UInt32Array::new((0..array.len() as u32).collect(), array.nulls().cloned());
            Arc::new(DictionaryArray::<UInt32Type>::new(keys, array))
        }
        _ => array,
    }
}

/// Feeds batches through partial accumulators into a final one, and the same rows to a row accumulator a group.
fn compare_forms(random: &mut StdRng, call: Aggregate, ty: Type, distinct: bool, total: usize, rows: usize) {
    let args = if call == Aggregate::CountRows { &[][..] } else { &[ty] };
    let mut partial = call.accumulator(args, distinct, &[]).unwrap();
    let mut whole = call.accumulator(args, distinct, &[]).unwrap();
    let mut expected = vec![call.row_accumulator(args).unwrap(); total];
    let mut seen = std::collections::HashSet::new();
    let every_group: Vec<u32> = (0..total as u32).collect();
    for batch in 0..4 {
        let values = random_values(random, ty, rows);
        let ids: Vec<u32> = (0..rows).map(|_| random.random_range(0..total as u32)).collect();
        let filter = random.random_bool(0.3).then(|| BooleanBuffer::collect_bool(rows, |_| random.random_bool(0.7)));
        for (row, (value, id)) in values.iter().zip(&ids).enumerate() {
            if filter.as_ref().is_none_or(|filter| filter.value(row))
                && (!distinct || seen.insert((*id, value.clone())))
            {
                expected[*id as usize].push(&std::slice::from_ref(value)[..args.len()]).unwrap();
            }
        }
        let array = array_of(ty, &values).unwrap();
        let arrays = [if random.random_bool(0.6) { loosen(array, ty) } else { array }];
        let groups = Groups { rows, ids: (total > 1).then_some(&ids), total };
        partial.update(&arrays[..args.len()], groups, filter.as_ref()).unwrap();
        if batch == 0 || batch == 3 {
            let state = partial.take_state(total).unwrap();
            assert_eq!(state.iter().map(|array| array.data_type().clone()).collect::<Vec<_>>(), partial.state_types());
            for (start, length) in [(0, total / 2), (total / 2, total - total / 2)] {
                let part: Vec<_> = state.iter().map(|array| array.slice(start, length)).collect();
                whole.merge(&part, Groups { rows: length, ids: Some(&every_group[start..][..length]), total }).unwrap();
            }
        }
    }

    expected.push(call.row_accumulator(args).unwrap());
    let (results, result) = (whole.finish(total + 1).unwrap(), call.result_type(args).unwrap());
    assert_eq!((results.data_type(), results.len()), (&result.arrow(), total + 1));
    for (group, expected) in expected.iter().enumerate() {
        let (got, expected) = (value_at(&results, result, group), expected.value().unwrap());
        assert!(
            got.identical(&expected),
            "{call:?}({ty}), distinct {distinct}, {total} groups: {got:?} != {expected:?}"
        );
    }
}

#[test]
fn vector_form_agrees_with_row_form() {
    use Aggregate::*;
    let mut random = StdRng::seed_from_u64(7);
    let (narrow, wide) = (Type::Numeric(Some((18, 2))), Type::Numeric(Some((38, 4))));
    let numbers = [Type::Int2, Type::Int4, Type::Int8, Type::Float4, Type::Float8, narrow, wide, NUMERIC, NUMERIC];
    let summed = numbers.iter().chain(&[Type::Interval(None)]).flat_map(|ty| [(Sum, *ty), (Avg, *ty)]);
    let others = [Type::Text, Type::Date, Type::Interval(None), Type::Char(None)];
    let picked = numbers.iter().chain(&others).flat_map(|ty| [(Min, *ty), (Max, *ty), (Count, *ty), (AnyValue, *ty)]);
    let rest =
        [(CountRows, Type::Int4), (BoolAnd, Type::Bool), (BoolOr, Type::Bool), (BitXor, Type::Int8), (VarPop, narrow)];
    for (call, ty) in summed.chain(picked).chain(rest) {
        for total in [1, 4, 9, 300] {
            compare_forms(&mut random, call, ty, false, total, 400);
        }
        if matches!(call, Sum | Count) {
            compare_forms(&mut random, call, ty, true, 3, 100);
        }
    }
    for total in [1, 3] {
        compare_forms(&mut random, Avg, Type::Float8, false, total, 9000);
    }
    for _ in 0..200 {
        compare_forms(&mut random, Sum, NUMERIC, false, 4, 6);
    }
}

#[test]
fn lanes_hold_a_whole_block_of_the_widest_terms() {
    let (rows, ids) = (20_000, vec![1; 20_000]);
    let terms = [(1 << 40) - 1, -(1 << 40), 1 << 40, (1 << 41) - 1];
    for (term, total) in terms.into_iter().flat_map(|term| [(term, 2), (term, 20)]) {
        let mut average = Aggregate::Avg.accumulator(&[Type::Int8], false, &[]).unwrap();
        let terms = array_of(Type::Int8, std::iter::repeat_n(&Value::Int(term), rows)).unwrap();
        average.update(&[terms], Groups { rows, ids: Some(&ids), total }, None).unwrap();
        let results = average.finish(total).unwrap();
        assert_eq!([0, 1].map(|group| value_at(&results, NUMERIC, group)), [Value::Null, Value::Int(term)]);
    }
}

#[test]
fn merging_row_accumulators_is_pushing_their_rows() {
    let text = |text: &str| Value::Text(text.to_owned());
    let words = [[text("a"), text("<")], [Value::Null, text("?")], [text("b"), Value::Null], [text("c"), text(", ")]];
    let points = [(1.0, 2.0), (3.0, 6.0), (5.0, 2.0), (7.0, 6.0)].map(|(y, x)| [Value::Float(y), Value::Float(x)]);
    let calls = [
        (Aggregate::StringAgg, Type::Text, words, text("ab, c")),
        (Aggregate::CovarPop, Type::Float8, points, Value::Float(2.0)),
    ];
    for (call, ty, rows, expected) in calls {
        for cut in [0, 2, 4] {
            let [mut early, late] = [&rows[..cut], &rows[cut..]].map(|rows| {
                let mut accumulator = call.row_accumulator(&[ty, ty]).unwrap();
                rows.iter().for_each(|row| accumulator.push(row).unwrap());
                accumulator
            });
            early.merge(&late).unwrap();
            assert_eq!(early.value().unwrap(), expected);
        }
    }
}
