use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use super::ddsketch::MAX_VALUES;
use super::hll::MAX_HASHES;
use super::*;
use crate::{Numeric, Style, Value, parse_binary, parse_text, to_text};

fn single(ty: Type, n: i64) -> [u8; 9] {
    match ty {
        Type::Hll => hll_of(&Value::Int(n), Type::Int8, &mut Vec::new()),
        _ => ddsketch_of(n as f64 / 7.0).unwrap(),
    }
}

fn sketch_of(ty: Type, numbers: impl IntoIterator<Item = i64>) -> Vec<u8> {
    let mut union = Union::new(ty);
    numbers.into_iter().for_each(|n| union.add(&single(ty, n)));
    union.to_bytes()
}

#[test]
fn any_tree_of_unions_gives_the_same_bytes() {
    let rng = &mut StdRng::seed_from_u64(1);
    for (ty, limit) in [(Type::Hll, MAX_HASHES), (Type::DdSketch, MAX_VALUES)] {
        for count in [1, 2, 9, limit - 1, limit, limit + 1, limit + 300, 5 * limit] {
            let mut numbers: Vec<i64> = (0..count as i64).map(|n| n - 20).collect();
            if count > limit + 1 {
                numbers.extend_from_within(..count / 2);
            }
            let expected = sketch_of(ty, numbers.iter().copied());
            check(&expected, ty, SqlState::DataException).unwrap();
            for pieces in [1, 2, 3, 40] {
                numbers.shuffle(rng);
                let chunks = numbers.chunks(numbers.len().div_ceil(pieces));
                let mut parts: Vec<_> = chunks.map(|chunk| sketch_of(ty, chunk.iter().copied())).collect();
                while parts.len() > 1 {
                    let [left, right] = [(); 2].map(|()| parts.swap_remove(rng.random_range(0..parts.len())));
                    parts.push(union(ty, &left, &right));
                }
                assert!(parts[0] == expected, "{count} values of {ty} in {pieces} pieces");
            }
        }
    }
}

#[test]
fn small_counts_are_exact_and_ignore_repeats() {
    for count in [0, 1, 2, 100, MAX_HASHES as i64] {
        assert_eq!(hll_count(&sketch_of(Type::Hll, (0..count).chain(0..count))), count);
    }
}

#[test]
fn large_counts_have_the_stated_error() {
    let mut errors = Vec::new();
    for trial in 0..8 {
        let (mut union, mut added) = (Union::new(Type::Hll), 0);
        for count in [1025, 3000, 10_000, 40_000, 80_000, 150_000] {
            (added..count).for_each(|n| union.add(&single(Type::Hll, trial << 32 | n)));
            added = count;
            errors.push(hll_count(&union.to_bytes()) as f64 / count as f64 - 1.0);
        }
    }
    let mean = |term: fn(f64) -> f64| errors.iter().map(|&error| term(error)).sum::<f64>() / errors.len() as f64;
    assert!(errors.iter().all(|error| error.abs() < 0.025), "{errors:?}");
    assert!(mean(|error| error * error).sqrt() < 0.0082, "{errors:?}");
    assert!(mean(|error| error).abs() < 0.004, "{errors:?}");
}

#[test]
fn equal_values_of_different_types_hash_alike() {
    let of = |value, ty| hll_of(&value, ty, &mut Vec::new());
    let seven = of(Value::Int(7), Type::Int2);
    assert_eq!(seven, of(Value::Int(7), Type::Int8));
    assert_eq!(seven, of(Value::Numeric(Numeric::from_fixed(700, 2)), Type::Numeric(None)));
    assert_ne!(seven, of(Value::Numeric(Numeric::from_fixed(701, 2)), Type::Numeric(None)));
    assert_eq!(of(Value::Float(0.0), Type::Float4), of(Value::Float(-0.0), Type::Float8));
    assert_eq!(of(Value::Text("a  ".into()), Type::Char(None)), of(Value::Text("a".into()), Type::Text));
}

#[test]
fn quantiles_have_the_stated_error() {
    let rng = &mut StdRng::seed_from_u64(2);
    for (count, octaves) in [(1, 4.0), (MAX_VALUES, 20.0), (MAX_VALUES + 1, 1.0), (5000, 10.0), (2000, 1000.0)] {
        let value = |_| f64::from(rng.random_range(-1..=3)) * f64::exp2(rng.random_range(-octaves..octaves));
        let mut values: Vec<f64> = (0..count).map(value).collect();
        let mut union = Union::new(Type::DdSketch);
        values.iter().for_each(|&value| union.add(&ddsketch_of(value).unwrap()));
        let sketch = union.to_bytes();
        values.sort_by(f64::total_cmp);
        for percent in 0..=100 {
            let fraction = f64::from(percent) / 100.0;
            let exact = values[((fraction * count as f64).ceil() as usize).max(1) - 1];
            let allowed = if count <= MAX_VALUES || percent % 100 == 0 { 0.0 } else { exact.abs() / 128.0 };
            let found = quantile(&sketch, fraction).unwrap();
            assert!((found - exact).abs() <= allowed, "{percent}% of {count}: {found} for {exact}");
        }
    }
    assert_eq!(quantile(&Union::new(Type::DdSketch).to_bytes(), 0.5), None);
}

#[test]
fn stored_bytes_do_not_change() {
    assert_eq!(hex::encode(single(Type::Hll, 1)), "11ed55c5c989641e4f");
    assert_eq!(hex::encode(sketch_of(Type::DdSketch, [14, -7])), "13bff00000000000004000000000000000");
    let buckets = sketch_of(Type::DdSketch, [7; 129].into_iter().chain([14]));
    assert_eq!(hex::encode(buckets), "143ff000000000000040000000000000000081014001");
    // The top 14 bits of that first hash choose the register, and one zero follows them.
    let registers = union(Type::Hll, &single(Type::Hll, 1), &[&[0x12], &[0; 16384][..]].concat());
    assert_eq!((registers.len(), registers[0], registers[1 + (0xed55 >> 2)]), (16385, 0x12, 2));
}

#[test]
fn counts_saturate() {
    let mut sketch = sketch_of(Type::DdSketch, 0..200);
    for _ in 0..80 {
        sketch = union(Type::DdSketch, &sketch, &sketch);
    }
    check(&sketch, Type::DdSketch, SqlState::DataException).unwrap();
    assert_eq!(quantile(&sketch, 1.0), Some(199.0 / 7.0));
}

#[test]
fn input_refuses_other_kinds_and_versions() {
    let style = Style::default();
    let text = to_text(&Value::Bytes(sketch_of(Type::Hll, 0..3)), Type::Hll, &style);
    parse_text(&text, Type::Hll, &style).unwrap();
    let newer = text.replacen("\\x1", "\\x2", 1);
    for (text, ty) in [(&*text, Type::DdSketch), (&newer, Type::Hll), ("", Type::Hll), ("\\xzz", Type::Hll)] {
        assert_eq!(parse_text(text, ty, &style).unwrap_err().state(), SqlState::InvalidTextRepresentation);
    }
}

#[test]
fn damaged_input_is_refused_or_is_a_canonical_sketch() {
    let rng = &mut StdRng::seed_from_u64(3);
    let (mut refused, mut accepted) = (0, 0);
    for (ty, count) in [(Type::Hll, 5), (Type::Hll, 2000), (Type::DdSketch, 5), (Type::DdSketch, 140)] {
        let sound = sketch_of(ty, -3..count);
        for _ in 0..200 {
            let mut bytes = sound.clone();
            let reach = if rng.random() { 20 } else { bytes.len() };
            let place = rng.random_range(0..reach);
            match rng.random_range(0..4) {
                0 => bytes.truncate(place),
                1 => bytes.insert(place, rng.random()),
                _ => bytes[place] = rng.random(),
            }
            let merged = union(ty, &bytes, &sound);
            let _ = (hll_count(&bytes), quantile(&bytes, 0.5));
            if parse_binary(&bytes, ty, &Style::default()).is_ok() {
                check(&merged, ty, SqlState::DataException).unwrap();
                assert!(union(ty, &bytes, &Union::new(ty).to_bytes()) == bytes);
                accepted += 1;
            } else {
                refused += 1;
            }
        }
    }
    assert!(refused > 400 && accepted > 40, "{refused} refused, {accepted} accepted");
}
