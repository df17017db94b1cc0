//! DDSketch (Masson, Rim and Lee, 2019), which keeps the values themselves while they are few.
//!
//! | form | after the header |
//! | --- | --- |
//! | up to 128 values | each as a big-endian double, ascending |
//! | more | the least and the greatest; then, as varints, each bucket's distance from the one before and its count |
//!
//! A value's bucket is its sign, its exponent and the first six bits of its fraction. The paper takes a logarithm,
//! which could round differently on another machine. A bucket's middle is within 1/128 of each value in it, subnormal
//! ones aside. Buckets are never collapsed, so that bound holds for every quantile, at 64 buckets for each doubling.

use super::{Form, words};
use crate::{Error, Result, SqlState};

pub(super) const MAX_VALUES: usize = 128;
/// Of a double's 52 bits of fraction.
const DROPPED_BITS: u32 = 46;

/// Ordered as their values are. Zero has one of its own.
type Bucket = i32;

fn bucket_of(value: f64) -> Bucket {
    if value == 0.0 { 0 } else { ((value.abs().to_bits() >> DROPPED_BITS) as Bucket + 1) * value.signum() as Bucket }
}

fn middle_of(bucket: Bucket) -> f64 {
    let Some(prefix) = u64::from(bucket.unsigned_abs()).checked_sub(1) else { return 0.0 };
    f64::from_bits(prefix << DROPPED_BITS | 1 << (DROPPED_BITS - 1)).copysign(bucket.into())
}

/// The sketch of one value.
#[inline]
pub fn ddsketch_of(value: f64) -> Result<[u8; 9]> {
    if !value.is_finite() {
        let what = if value.is_nan() { "NaN" } else { "infinity" };
        return Err(Error::new(SqlState::NumericValueOutOfRange, format!("cannot add {what} to a ddsketch")));
    }
    // The sum turns -0 into 0.
    Ok(Form::Values.with_one_word((value + 0.0).to_bits()))
}

/// What `percentile_disc` would give for a `fraction` from 0 to 1, or `None` if the sketch is empty.
pub fn quantile(sketch: &[u8], fraction: f64) -> Option<f64> {
    let rank_among = |count: u128| ((fraction * count as f64).ceil() as u128).min(count).max(1);
    if let Some(body) = Form::Values.body(sketch) {
        return values(body).nth(rank_among(body.len() as u128 / 8) as usize - 1);
    }
    let (least, greatest, mut buckets) = read_buckets(sketch)?;
    let total = buckets.clone().map(|(_, count)| u128::from(count)).sum();
    match rank_among(total) {
        1 => Some(least),
        rank if rank == total => Some(greatest),
        rank => {
            let mut seen = 0;
            let (bucket, _) = buckets.find(|&(_, count)| {
                seen += u128::from(count);
                seen >= rank
            })?;
            Some(middle_of(bucket).max(least).min(greatest))
        }
    }
}

fn values(body: &[u8]) -> impl ExactSizeIterator<Item = f64> + Clone {
    words(body).map(f64::from_bits)
}

/// The least value, the greatest, and each bucket with its count.
fn read_buckets(sketch: &[u8]) -> Option<(f64, f64, impl Iterator<Item = (Bucket, u64)> + Clone)> {
    let (extremes, mut rest) = Form::Buckets.body(sketch)?.split_at_checked(16)?;
    let mut extremes = values(extremes);
    let (least, greatest) = (extremes.next()?, extremes.next()?);
    let mut bucket = bucket_of(least);
    let buckets = std::iter::from_fn(move || {
        bucket = bucket.checked_add(take_varint(&mut rest)?.try_into().ok()?)?;
        Some((bucket, take_varint(&mut rest)?))
    });
    Some((least, greatest, buckets))
}

fn write_buckets(least: f64, greatest: f64, buckets: &[(Bucket, u64)]) -> Vec<u8> {
    let mut sketch = Vec::with_capacity(17 + 3 * buckets.len());
    sketch.push(Form::Buckets.header());
    sketch.extend([least, greatest].iter().flat_map(|extreme| extreme.to_be_bytes()));
    let mut previous = bucket_of(least);
    for &(bucket, count) in buckets {
        put_varint(bucket.abs_diff(previous).into(), &mut sketch);
        put_varint(count, &mut sketch);
        previous = bucket;
    }
    sketch
}

fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let length = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
    Some(bytes.split_off(..length)?.iter().rev().fold(0, |number, byte| number << 7 | u64::from(byte & 0x7f)))
}

fn put_varint(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

pub(super) fn check(sketch: &[u8]) -> Result<(), &'static str> {
    let is_plain = |value: f64| value.is_finite() && value.to_bits() != (-0f64).to_bits();
    let require = |holds: bool, fault| if holds { Ok(()) } else { Err(fault) };
    if let Some(body) = Form::Values.body(sketch) {
        require(body.len() % 8 == 0 && body.len() <= 8 * MAX_VALUES, "Its length is wrong.")?;
        require(values(body).all(is_plain), "A value is out of range.")?;
        return require(values(body).is_sorted(), "Its values are out of order.");
    }
    require(Form::Buckets.body(sketch).is_some(), "It is another kind of sketch.")?;
    let (least, greatest, buckets) = read_buckets(sketch).ok_or("Its length is wrong.")?;
    require(is_plain(least) && is_plain(greatest) && least <= greatest, "A value is out of range.")?;
    let buckets: Vec<_> = buckets.collect();
    let ends = buckets.first().zip(buckets.last()).map(|(first, last)| (first.0, last.0));
    let consistent = ends == Some((bucket_of(least), bucket_of(greatest)))
        && buckets.is_sorted_by(|a, b| a.0 < b.0)
        && buckets.iter().all(|&(_, count)| count > 0)
        && buckets.iter().map(|&(_, count)| u128::from(count)).sum::<u128>() > MAX_VALUES as u128
        && write_buckets(least, greatest, &buckets) == sketch;
    require(consistent, "Its buckets are malformed.")
}

#[derive(Clone, Debug)]
pub(super) enum Union {
    /// In any order.
    Values(Vec<f64>),
    Buckets(Histogram),
}

/// Counts saturate, which keeps their sum associative.
#[derive(Clone, Debug)]
pub(super) struct Histogram {
    least: f64,
    greatest: f64,
    /// Ascending.
    buckets: Vec<(Bucket, u64)>,
}

impl Default for Union {
    fn default() -> Self {
        Self::Values(Vec::new())
    }
}

impl Union {
    #[inline]
    pub fn add(&mut self, sketch: &[u8]) {
        if let Some(body) = Form::Values.body(sketch) {
            match self {
                Self::Values(ours) if ours.len() + body.len() / 8 <= MAX_VALUES => ours.extend(values(body)),
                _ => {
                    let histogram = self.histogram();
                    values(body).for_each(|value| histogram.count(value));
                }
            }
        } else if let Some((least, greatest, buckets)) = read_buckets(sketch) {
            self.histogram().merge(least, greatest, buckets);
        }
    }

    /// Moves to the form with buckets, if it has the other.
    fn histogram(&mut self) -> &mut Histogram {
        match self {
            Self::Buckets(histogram) => histogram,
            Self::Values(values) => {
                let mut histogram = Histogram { least: f64::MAX, greatest: f64::MIN, buckets: Vec::new() };
                values.iter().for_each(|&value| histogram.count(value));
                *self = Self::Buckets(histogram);
                self.histogram()
            }
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        match self {
            Self::Buckets(Histogram { least, greatest, buckets }) => write_buckets(*least, *greatest, buckets),
            Self::Values(values) => {
                let mut values = values.clone();
                values.sort_unstable_by(f64::total_cmp);
                [Form::Values.header()].into_iter().chain(values.iter().flat_map(|value| value.to_be_bytes())).collect()
            }
        }
    }

    pub fn heap_size(&self) -> usize {
        match self {
            Self::Values(values) => 8 * values.capacity(),
            Self::Buckets(histogram) => size_of::<(Bucket, u64)>() * histogram.buckets.capacity(),
        }
    }
}

impl Histogram {
    #[inline]
    fn count(&mut self, value: f64) {
        (self.least, self.greatest) = (self.least.min(value), self.greatest.max(value));
        let bucket = bucket_of(value);
        match self.buckets.binary_search_by_key(&bucket, |&(bucket, _)| bucket) {
            Ok(place) => self.buckets[place].1 = self.buckets[place].1.saturating_add(1),
            Err(place) => self.buckets.insert(place, (bucket, 1)),
        }
    }

    fn merge(&mut self, least: f64, greatest: f64, buckets: impl Iterator<Item = (Bucket, u64)>) {
        (self.least, self.greatest) = (self.least.min(least), self.greatest.max(greatest));
        self.buckets.extend(buckets);
        // The stable sort merges two runs in linear time.
        self.buckets.sort_by_key(|&(bucket, _)| bucket);
        self.buckets.dedup_by(|later, kept| {
            let same = later.0 == kept.0;
            if same {
                kept.1 = kept.1.saturating_add(later.1);
            }
            same
        });
    }
}
