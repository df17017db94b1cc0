//! Holds both the portable kernels and those that this processor picks to plain definitions.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::*;
use crate::layout::PADDING;

const LENGTHS: [usize; 7] = [0, 1, 8, 63, 64, 201, BLOCK_ROWS];

fn filled<L: Lane>(length: usize, kernel: impl Fn(&mut [MaybeUninit<L>])) -> Vec<i64> {
    let mut out = vec![MaybeUninit::new(L::truncate(0x5a5a_5a5a)); length];
    kernel(&mut out);
    // SAFETY: initialised before the kernel ran.
    unsafe { out.assume_init_ref() }.iter().map(|&value| value.into()).collect()
}

fn marked(length: usize, kernel: impl Fn(&mut [u64])) -> Vec<bool> {
    let mut mask = mask::BlockMask::default();
    kernel(&mut mask);
    (0..length).map(|row| bit(&mask, row)).collect()
}

fn bit(words: &[u64], at: usize) -> bool {
    words[at / 64] >> (at % 64) & 1 == 1
}

fn truncated(values: &[i64]) -> Vec<i64> {
    values.iter().map(|&value| (value as i32).into()).collect()
}

#[test]
fn every_width_unpacks() {
    let mut rng = StdRng::seed_from_u64(1);
    for (width, length) in (0..=64).filter(|&width| is_width(width)).flat_map(|width| LENGTHS.map(|n| (width, n))) {
        let offsets: Vec<u64> = (0..length).map(|_| rng.random::<u64>() & mask::low_bits(width.into())).collect();
        let mut packed = Vec::new();
        pack(offsets.iter().copied(), width, &mut packed);
        assert_eq!(packed.len(), (length * usize::from(width)).div_ceil(8));
        packed.extend([0xff; PADDING]);
        let frame = Frame { base: rng.random(), step: if rng.random() { 1 } else { rng.random() }, width };
        let expected: Vec<i64> = offsets.iter().map(|&offset| frame.value(offset)).collect();
        assert_eq!(filled(length, |out| i64::unpack(&packed, frame, out)), expected, "{frame:?}");
        assert_eq!(filled(length, |out| i32::unpack(&packed, frame, out)), truncated(&expected), "{frame:?}");
        assert_eq!(filled::<i64>(length, |out| portable::unpack(&packed, frame, out)), expected, "{frame:?}");
    }
}

#[test]
fn runs_spread_over_rows() {
    let mut rng = StdRng::seed_from_u64(2);
    for (length, density) in LENGTHS.into_iter().flat_map(|length| [0.0, 0.02, 0.5, 1.0].map(|p| (length, p))) {
        let (mut starts, mut runs) = (mask::BlockMask::default(), Vec::new());
        for row in 0..length {
            starts[row / 64] |= u64::from(row > 0 && rng.random_bool(density)) << (row % 64);
            runs.push(mask::count(&starts));
        }
        let values: Vec<i64> = (0..=mask::count(&starts) + SPREAD_SLACK).map(|_| rng.random()).collect();
        let narrow: Vec<i32> = values.iter().map(|&value| value as i32).collect();
        let expected: Vec<i64> = runs.iter().map(|&run| values[run]).collect();
        assert_eq!(filled(length, |out| i64::spread(&starts, &values, out)), expected);
        assert_eq!(filled(length, |out| i32::spread(&starts, &narrow, out)), truncated(&expected));
        assert_eq!(filled(length, |out| portable::spread(&starts, &values, out)), expected);

        starts[0] |= 1;
        let answers: mask::BlockMask = rng.random();
        let expected: Vec<bool> = runs.iter().map(|&run| bit(&answers, run)).collect();
        assert_eq!(marked(length, |out| spread_mask(&starts, &answers, out)), expected);
        assert_eq!(marked(length, |out| portable::spread_mask(&starts, &answers, out)), expected);
    }
}

#[test]
fn comparisons_and_probes_mark_the_right_rows() {
    let mut rng = StdRng::seed_from_u64(3);
    for (length, low) in LENGTHS.into_iter().flat_map(|n| [i32::MIN, -100, i32::MAX - 191].map(|low| (n, low))) {
        let narrow: Vec<i32> = (0..length).map(|_| low.wrapping_add(rng.random_range(-50..250))).collect();
        let wide: Vec<i64> = narrow.iter().map(|&value| value.into()).collect();
        let expected: Vec<bool> = narrow.iter().map(|value| (low..=low + 100).contains(value)).collect();
        assert_eq!(marked(length, |out| i32::between(&narrow, low.into(), 100, out)), expected);
        assert_eq!(marked(length, |out| i64::between(&wide, low.into(), 100, out)), expected);
        assert_eq!(marked(length, |out| portable::between32(&narrow, low, 100, out)), expected);
        assert_eq!(marked(length, |out| portable::between64(&wide, low.into(), 100, out)), expected);

        let bitmap = [rng.random::<u64>() | 1, rng.random(), rng.random::<u64>() | 1 << 63];
        let found = |&value: &i32| (low..=low + 191).contains(&value) && bit(&bitmap, (value - low) as usize);
        let expected: Vec<bool> = narrow.iter().map(found).collect();
        assert_eq!(marked(length, |out| probe(&narrow, low, &bitmap, out)), expected);
        assert_eq!(marked(length, |out| portable::probe(&narrow, low, &bitmap, out)), expected);
    }
}
