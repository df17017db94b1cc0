//! Forces every encoding on values that suit it and values that do not, and compares each method with a plain array.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::choose::Plan;
use super::*;

fn parse(mut bytes: Vec<u8>, rows: usize) -> Ints {
    bytes.extend([0; PADDING]);
    let mut input = Reader::new(bytes.into());
    let ints = Ints::parse(&mut input, rows).unwrap();
    input.finish().unwrap();
    ints
}

fn random_values(rng: &mut StdRng) -> Vec<i64> {
    let rows = [1, 2, 64, 65, 1024, 1025, 2500][rng.random_range(0..7)];
    let (base, shift) = (rng.random::<i64>() >> rng.random_range(0..64), rng.random_range(0..64));
    let (step, repeats) = ([1, 1, 100, 3 << 40][rng.random_range(0..4)], [0.0, 0.7, 0.995][rng.random_range(0..3)]);
    let extremes = [0.0, 0.0, 0.01][rng.random_range(0..3)];
    let mut last = base;
    let next = |_| {
        if rng.random_bool(extremes) {
            last = [i64::MIN, i64::MAX][rng.random_range(0..2)];
        } else if !rng.random_bool(repeats) {
            last = base.wrapping_add((rng.random::<i64>() >> shift).wrapping_mul(step));
        }
        last
    };
    (0..rows).map(next).collect()
}

fn conforms(ints: &Ints, values: &[i64], rng: &mut StdRng) {
    let name = ints.describe();
    assert_eq!(ints.read::<i64>(0..values.len(), None), values, "{name}");
    for _ in 0..4 {
        let start = rng.random_range(0..values.len());
        let rows = start..rng.random_range(start..values.len()) + 1;
        assert_eq!(ints.get(start), values[start], "{name}");

        let density = [0.005, 0.05, 0.9][rng.random_range(0..3)];
        let selection: Vec<u32> = (0..rows.len() as u32).filter(|_| rng.random_bool(density)).collect();
        let expected: Vec<i32> = selection.iter().map(|&at| values[start + at as usize] as i32).collect();
        assert_eq!(ints.read::<i32>(rows.clone(), Some(&selection)), expected, "{name}");

        let count = rng.random_range(0..7);
        let mut near = || values[rng.random_range(0..values.len())].saturating_add(rng.random_range(-1..=1));
        let ranges: Vec<(i64, i64)> =
            (0..count).map(|_| (near(), near())).map(|(low, high)| (low, if count > 3 { low } else { high })).collect();
        let matcher = Matcher::of_ranges(ranges.clone(), kernel::bounds(values));
        let block = mask::cut(rows.clone(), BLOCK_ROWS).last().unwrap();
        let mut keep = mask::extract(&[u64::MAX; mask::BLOCK_WORDS], 0, block.len());
        mask::retain(&mut keep, |_| rng.random_bool(density));
        let mut expected = keep;
        mask::retain(&mut expected, |at| {
            ranges.iter().any(|&(low, high)| (low..=high).contains(&values[block.start + at]))
        });
        ints.filter(ints.prepare(&matcher).as_ref().unwrap_or(&matcher), block, &mut keep);
        assert_eq!(keep, expected, "{name} {ranges:?}");

        if values.is_sorted() {
            let bound = values[rng.random_range(0..values.len())].saturating_add(rng.random_range(-1..=1));
            let expected = start + values[rows.clone()].partition_point(|&value| value < bound);
            assert_eq!(ints.seek(rows.clone(), bound), expected, "{name}");
            let beyond = values[(expected + rng.random_range(0..200)).min(values.len() - 1)];
            for limit in [bound.saturating_add(1), beyond.max(bound)] {
                let end = start + values[rows.clone()].partition_point(|&value| value < limit);
                assert_eq!(ints.seek_between(rows.clone(), bound, limit), expected..end, "{name}");
            }
        }
    }
}

#[test]
fn every_encoding_acts_like_a_plain_array() {
    for seed in 0..150 {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut values = random_values(&mut rng);
        if rng.random() {
            values.sort_unstable();
        }
        let mut plan = Plan::packed(&values);
        for scheme in [plan.scheme, Scheme::Packed, Scheme::Delta, Scheme::Runs, Scheme::Dictionary] {
            let mut bytes = Vec::new();
            plan.scheme = scheme;
            plan.write(&values, Default::default(), &mut bytes);
            conforms(&parse(bytes, values.len()), &values, &mut rng);
        }
    }
}

#[test]
fn alp_keeps_every_bit() {
    for seed in 0..30 {
        let mut rng = StdRng::seed_from_u64(seed);
        let precision = if seed % 2 == 0 { float::Precision::Single } else { float::Precision::Double };
        let odd = [f64::NAN, -f64::NAN, -0.0, f64::INFINITY, f64::MIN, 1e-320, 4.5e15, std::f64::consts::PI];
        let key = |_| {
            let decimal = f64::from(rng.random_range(-9_999..99_999)) / 100.0;
            let value = if rng.random_bool(0.02) { odd[rng.random_range(0..odd.len())] } else { decimal };
            if seed % 2 == 0 { float::key_of_single(value as f32).into() } else { float::key_of_double(value) }
        };
        let mut keys: Vec<i64> = (0..2200).map(key).collect();
        if seed % 3 == 0 {
            keys.sort_unstable();
        }
        let mut bytes = vec![Scheme::Alp as u8];
        alp::Split::new(&keys, precision).unwrap().write(Default::default(), &mut bytes);
        conforms(&parse(bytes, keys.len()), &keys, &mut rng);
    }
}
