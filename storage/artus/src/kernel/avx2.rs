//! The kernels for x86-64 with AVX2 and BMI2. Each has the contract of its portable twin.

use std::arch::x86_64::*;
use std::mem::MaybeUninit;

use bytemuck::cast;

use super::{Frame, mask, portable};
use crate::layout::PADDING;

#[inline]
pub fn is_available() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2") && is_x86_feature_detected!("popcnt")
}

/// The widest value that lies within four bytes wherever it starts.
const NARROW_BITS: usize = 25;

/// Moves packed values into the lanes of a vector. Eight values of `width` bits take `width` bytes, so the same moves
/// serve every group of eight.
#[derive(Clone, Copy)]
struct Moves {
    /// Where in the group each half of the vector is loaded from.
    loads: [usize; 2],
    shuffle: [u8; 32],
    shifts: [u8; 32],
}

impl Moves {
    /// For every width, the moves that put values `first..` of a group into lanes of `lane_bytes`.
    const fn table<const WIDTHS: usize>(lane_bytes: usize, first: usize) -> [Self; WIDTHS] {
        let mut table = [Self { loads: [0; 2], shuffle: [0; 32], shifts: [0; 32] }; WIDTHS];
        let mut width = 0;
        while width < WIDTHS {
            let moves = &mut table[width];
            moves.loads = [first * width / 8, (first + 16 / lane_bytes) * width / 8];
            let mut byte = 0;
            while byte < 32 {
                let bit = (first + byte / lane_bytes) * width;
                moves.shuffle[byte] = (bit / 8 - moves.loads[byte / 16] + byte % lane_bytes) as u8;
                moves.shifts[byte] = if byte % lane_bytes == 0 { (bit % 8) as u8 } else { 0 };
                byte += 1;
            }
            width += 1;
        }
        table
    }

    /// # Safety
    /// The group's bytes, and `PADDING` more, must be readable.
    #[inline]
    #[target_feature(enable = "avx2")]
    unsafe fn gather(&self, group: *const u8) -> __m256i {
        // SAFETY: each load starts within the group and takes 16 bytes, which the padding covers.
        let bytes = unsafe { _mm256_loadu2_m128i(group.add(self.loads[1]).cast(), group.add(self.loads[0]).cast()) };
        _mm256_shuffle_epi8(bytes, cast(self.shuffle))
    }
}

static NARROW: [Moves; NARROW_BITS + 1] = Moves::table(4, 0);
static WIDE: [[Moves; 65]; 2] = [Moves::table(8, 0), Moves::table(8, 4)];

/// Fills `out` eight at a time from `narrow` (one vector of offsets) or `wide` (two), and the rest portably.
#[inline]
#[target_feature(enable = "avx2")]
fn unpack<L: super::Lane, V>(
    packed: &[u8],
    frame: Frame,
    out: &mut [MaybeUninit<L>],
    narrow: impl Fn(__m256i) -> V,
    wide: impl Fn([__m256i; 2]) -> V,
) {
    let width = usize::from(frame.width);
    let (groups, rest) = out.as_chunks_mut::<8>();
    let after = &packed[groups.len() * width..];
    assert!(after.len() >= PADDING);
    let bits = mask::low_bits(width);
    if width <= NARROW_BITS {
        let (moves, bits) = (NARROW[width], _mm256_set1_epi32(bits as i32));
        for (index, group) in groups.iter_mut().enumerate() {
            // SAFETY: the assertion shows that every group and its padding lie within `packed`.
            let lanes = unsafe { moves.gather(packed.as_ptr().add(index * width)) };
            store(group, narrow(_mm256_and_si256(_mm256_srlv_epi32(lanes, cast(moves.shifts)), bits)));
        }
    } else {
        let (low, high, bits) = (WIDE[0][width], WIDE[1][width], _mm256_set1_epi64x(bits as i64));
        for (index, group) in groups.iter_mut().enumerate() {
            let half = |moves: &Moves| {
                // SAFETY: as above.
                let lanes = unsafe { moves.gather(packed.as_ptr().add(index * width)) };
                _mm256_and_si256(_mm256_srlv_epi64(lanes, cast(moves.shifts)), bits)
            };
            store(group, wide([half(&low), half(&high)]));
        }
    }
    portable::unpack(after, frame, rest);
}

#[inline(always)]
fn store<L, V, const N: usize>(out: &mut [MaybeUninit<L>; N], vector: V) {
    const { assert!(size_of::<V>() == N * size_of::<L>()) };
    // SAFETY: the sizes are equal, and `MaybeUninit` admits any bytes.
    unsafe { out.as_mut_ptr().cast::<V>().write_unaligned(vector) }
}

#[target_feature(enable = "avx2")]
pub fn unpack32(packed: &[u8], frame: Frame, out: &mut [MaybeUninit<i32>]) {
    let (base, step) = (_mm256_set1_epi32(frame.base as i32), _mm256_set1_epi32(frame.step as i32));
    let values =
        |offsets| _mm256_add_epi32(if frame.step == 1 { offsets } else { _mm256_mullo_epi32(offsets, step) }, base);
    unpack(packed, frame, out, values, |[low, high]| {
        let low_halves = _mm256_shuffle_ps::<0b10_00_10_00>(cast(low), cast(high));
        values(_mm256_permute4x64_epi64::<0b11_01_10_00>(cast(low_halves)))
    });
}

#[target_feature(enable = "avx2")]
pub fn unpack64(packed: &[u8], frame: Frame, out: &mut [MaybeUninit<i64>]) {
    let (base, step) = (_mm256_set1_epi64x(frame.base), _mm256_set1_epi64x(frame.step as i64));
    let scaled = |offsets| {
        let crossed = _mm256_add_epi64(
            _mm256_mul_epu32(offsets, _mm256_srli_epi64::<32>(step)),
            _mm256_mul_epu32(_mm256_srli_epi64::<32>(offsets), step),
        );
        _mm256_add_epi64(_mm256_mul_epu32(offsets, step), _mm256_slli_epi64::<32>(crossed))
    };
    let values = |offsets| _mm256_add_epi64(if frame.step == 1 { offsets } else { scaled(offsets) }, base);
    let narrow = |offsets| {
        let (low, high) = (_mm256_castsi256_si128(offsets), _mm256_extracti128_si256::<1>(offsets));
        [values(_mm256_cvtepu32_epi64(low)), values(_mm256_cvtepu32_epi64(high))]
    };
    unpack(packed, frame, out, narrow, |[low, high]| [values(low), values(high)]);
}

/// For each pattern of run starts among the rows of a vector after its first, the 32-bit lane that each lane copies.
const fn spread_table<const PATTERNS: usize>(lanes_per_row: usize) -> [[u32; 8]; PATTERNS] {
    let mut table = [[0; 8]; PATTERNS];
    let mut index = 0;
    while index < PATTERNS * 8 {
        let (pattern, lane) = (index / 8, index % 8);
        let run = (pattern & ((1 << (lane / lanes_per_row)) - 1)).count_ones() as usize;
        table[pattern][lane] = (run * lanes_per_row + lane % lanes_per_row) as u32;
        index += 1;
    }
    table
}

#[inline]
#[target_feature(enable = "avx2,popcnt")]
fn spread<L: super::Lane + bytemuck::Pod, const ROWS: usize>(
    table: &[[u32; 8]],
    starts: &[u64],
    values: &[L],
    out: &mut [MaybeUninit<L>],
) {
    let mut run = 0;
    let (words, _) = out.as_chunks_mut::<64>();
    let done = words.len() * 64;
    for (index, rows) in words.iter_mut().enumerate() {
        let mut word = starts[index] as usize;
        for group in rows.as_chunks_mut::<ROWS>().0 {
            let pattern = word & ((1 << ROWS) - 1);
            let first = run + (pattern & 1);
            let source = bytemuck::pod_read_unaligned(bytemuck::cast_slice(&values[first..first + ROWS]));
            store(group, _mm256_permutevar8x32_epi32(source, cast(table[pattern >> 1])));
            run += pattern.count_ones() as usize;
            word >>= ROWS;
        }
    }
    portable::spread_from(done, starts, &values[run..], out);
}

#[target_feature(enable = "avx2,popcnt")]
pub fn spread32(starts: &[u64], values: &[i32], out: &mut [MaybeUninit<i32>]) {
    static TABLE: [[u32; 8]; 128] = spread_table(1);
    spread::<_, 8>(&TABLE, starts, values, out);
}

#[target_feature(enable = "avx2,popcnt")]
pub fn spread64(starts: &[u64], values: &[i64], out: &mut [MaybeUninit<i64>]) {
    static TABLE: [[u32; 8]; 8] = spread_table(2);
    spread::<_, 4>(&TABLE, starts, values, out);
}

#[target_feature(enable = "bmi2,popcnt")]
pub fn spread_mask(starts: &[u64], runs: &[u64], out: &mut [u64]) {
    portable::spread_mask_by(starts, runs, out, |bits, places| _pdep_u64(bits, places));
}

#[inline(always)]
fn eight(values: &[i32; 64], group: usize) -> __m256i {
    cast(values.as_chunks::<8>().0[group])
}

/// The sign bits of eight vectors.
#[inline]
#[target_feature(enable = "avx2")]
fn signs(vector: impl Fn(usize) -> __m256i) -> u64 {
    let bytes = |first| {
        let halves = |first| _mm256_packs_epi32(vector(first), vector(first + 1));
        // Packing interleaves the vectors' halves.
        let packed = _mm256_packs_epi16(halves(first), halves(first + 2));
        _mm256_movemask_epi8(_mm256_permutevar8x32_epi32(packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))) as u32
    };
    u64::from(bytes(0)) | u64::from(bytes(4)) << 32
}

#[target_feature(enable = "avx2")]
pub fn between32(values: &[i32], low: i32, span: u32, out: &mut [u64]) {
    // There is no unsigned comparison, so both sides have their top bit flipped.
    let (origin, limit) = (_mm256_set1_epi32(low ^ i32::MIN), _mm256_set1_epi32(span as i32 ^ i32::MIN));
    let (words, rest) = values.as_chunks();
    for (values, out) in words.iter().zip(&mut *out) {
        *out |= !signs(|group| _mm256_cmpgt_epi32(_mm256_sub_epi32(eight(values, group), origin), limit));
    }
    portable::between32(rest, low, span, &mut out[words.len()..]);
}

#[target_feature(enable = "avx2")]
pub fn between64(values: &[i64], low: i64, span: u64, out: &mut [u64]) {
    let (origin, limit) = (_mm256_set1_epi64x(low ^ i64::MIN), _mm256_set1_epi64x(span as i64 ^ i64::MIN));
    let (words, rest) = values.as_chunks::<64>();
    for (values, out) in words.iter().zip(&mut *out) {
        let mut outside = 0;
        for (index, group) in values.as_chunks::<4>().0.iter().enumerate() {
            let above = _mm256_cmpgt_epi64(_mm256_sub_epi64(cast(*group), origin), limit);
            outside |= (_mm256_movemask_pd(cast(above)) as u64) << (4 * index);
        }
        *out |= !outside;
    }
    portable::between64(rest, low, span, &mut out[words.len()..]);
}

/// Outside `probe`, because a closure with target features is not inlined into an iterator.
#[inline(always)]
fn word_indexes(values: &[i32], min: i32, last_bit: u32) -> impl Iterator<Item = i32> {
    values.iter().map(move |value| ((value.wrapping_sub(min) as u32).min(last_bit) / 32) as i32)
}

/// Fetches with plain loads between two vector passes. The gather instruction takes twice as long on processors with
/// the Downfall microcode, and gains little on AMD's.
#[target_feature(enable = "avx2")]
pub fn probe(values: &[i32], min: i32, bitmap: &[u64], out: &mut [u64]) {
    let bitmap: &[i32] = bytemuck::cast_slice(bitmap);
    assert!((1..1 << 26).contains(&bitmap.len()));
    let last_bit = bitmap.len() as u32 * 32 - 1;
    let (words, rest) = values.as_chunks::<64>();
    let mut scratch = super::scratch();
    let whole = words.as_flattened();
    let fetched = super::fill(&mut scratch[..whole.len()], word_indexes(whole, min, last_bit));
    for slot in &mut *fetched {
        // SAFETY: the clamp keeps every index within `bitmap`. The read is volatile so that it stays a plain load.
        *slot = unsafe { bitmap.as_ptr().add(*slot as u32 as usize).read_volatile() };
    }
    let (origin, last_bit) = (_mm256_set1_epi32(min), _mm256_set1_epi32(last_bit as i32));
    for ((values, fetched), out) in words.iter().zip(fetched.as_chunks::<64>().0).zip(&mut *out) {
        *out |= signs(|group| {
            let bits = _mm256_sub_epi32(eight(values, group), origin);
            let at_sign = _mm256_sllv_epi32(eight(fetched, group), _mm256_andnot_si256(bits, _mm256_set1_epi32(31)));
            _mm256_and_si256(at_sign, _mm256_cmpeq_epi32(bits, _mm256_min_epu32(bits, last_bit)))
        });
    }
    portable::probe(rest, min, bytemuck::cast_slice(bitmap), &mut out[words.len()..]);
}
