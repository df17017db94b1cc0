//! Reduces a row's join keys, whatever their number and types, to one word.

use std::hash::{BuildHasher, Hash};
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal64Type, Decimal128Type, Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, BinaryViewArray};
use arrow_buffer::{NullBuffer, ScalarBuffer};
use arrow_schema::DataType;
use foldhash::quality::RandomState;
use fulmar_types::{Error, Result, Type, bounds, key};

use crate::chunk::{Chunk, widen};

/// The packed word of a key that lies outside the build side's ranges.
const STRANGER: i64 = -1;

#[derive(Clone, Copy)]
pub struct Key {
    pub position: usize,
    /// The type in which both sides meet.
    pub ty: Type,
    pub nulls_equal: bool,
}

/// The keys of some rows, in a form whose plain equality is SQL's.
#[derive(Clone)]
pub struct Keys {
    lanes: Vec<Lane>,
    rows: usize,
}

/// One key, or half of a wide decimal.
#[derive(Clone)]
struct Lane {
    values: Values,
    nulls: Option<NullBuffer>,
    nulls_equal: bool,
}

#[derive(Clone)]
enum Values {
    Ints(ScalarBuffer<i64>),
    Bytes(BinaryViewArray),
}

pub enum Coding {
    /// The word is the one integer key.
    Plain,
    /// The word is a number with a digit for each key.
    Packed(Vec<Digit>),
    /// The only one in which unequal keys may share a word.
    Hashed(RandomState),
}

pub struct Digit {
    min: i64,
    /// How many values it has room for. The digit after them stands for null.
    values: u64,
    weight: i64,
}

impl Keys {
    pub fn of(chunk: &Chunk, keys: &[Key]) -> Result<Self> {
        let mut lanes = Vec::with_capacity(keys.len());
        for &Key { position, ty, nulls_equal } in keys {
            let array = key::comparable(&chunk.columns[position], ty)?;
            let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
            let lane = |values| Lane { values, nulls: nulls.cloned(), nulls_equal };
            match array.as_primitive_opt::<Decimal128Type>() {
                Some(wide) => lanes.extend([0, 64].map(|shift| {
                    lane(Values::Ints(wide.values().iter().map(|&value| (value >> shift) as i64).collect()))
                })),
                None => lanes.push(lane(Values::of(&array)?)),
            }
        }
        Ok(Self { lanes, rows: chunk.rows })
    }

    pub fn slice(&self, rows: Range<usize>) -> Self {
        let lanes = self.lanes.iter().map(|lane| Lane {
            values: match &lane.values {
                Values::Ints(values) => Values::Ints(values.slice(rows.start, rows.len())),
                Values::Bytes(values) => Values::Bytes(values.slice(rows.start, rows.len())),
            },
            nulls: lane.nulls.as_ref().map(|nulls| nulls.slice(rows.start, rows.len())),
            nulls_equal: lane.nulls_equal,
        });
        Self { lanes: lanes.collect(), rows: rows.len() }
    }

    /// Nulls count as equal here.
    #[inline]
    pub fn equal(&self, row: usize, other: &Self, other_row: usize) -> bool {
        self.lanes.iter().zip(&other.lanes).all(|(own, other)| {
            match (own.is_null(row), other.is_null(other_row), &own.values, &other.values) {
                (false, false, Values::Ints(own), Values::Ints(other)) => own[row] == other[other_row],
                (false, false, Values::Bytes(own), Values::Bytes(other)) => own.value(row) == other.value(other_row),
                (own_is_null, other_is_null, ..) => own_is_null && other_is_null,
            }
        })
    }
}

impl Values {
    fn of(array: &ArrayRef) -> Result<Self> {
        Ok(match array.data_type() {
            DataType::Utf8View => Self::Bytes(array.as_string_view().clone().to_binary_view()),
            DataType::BinaryView => Self::Bytes(array.as_binary_view().clone()),
            DataType::Boolean => Self::Ints(array.as_boolean().values().iter().map(i64::from).collect()),
            DataType::Decimal64(..) => Self::Ints(array.as_primitive::<Decimal64Type>().values().clone()),
            DataType::Float32 => {
                let values = array.as_primitive::<Float32Type>().values();
                Self::Ints(values.iter().map(|value| i64::from(value.to_bits())).collect())
            }
            DataType::Float64 => Self::Ints(array.as_primitive::<Float64Type>().values().inner().clone().into()),
            other => Self::Ints(widen(array).ok_or_else(|| Error::internal(format!("a join key of {other}")))?),
        })
    }
}

impl Lane {
    #[inline]
    fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    fn mix<T: Hash>(&self, hasher: &RandomState, words: &mut [i64], value: impl Fn(usize) -> T) {
        for (row, word) in words.iter_mut().enumerate().filter(|(row, _)| !self.is_null(*row)) {
            *word = hasher.hash_one((*word, value(row))) as i64;
        }
    }
}

impl Coding {
    pub fn hashed() -> Self {
        Self::Hashed(RandomState::default())
    }

    /// One that needs no hashing, if the build side's keys allow it.
    pub fn exact(build: &Keys) -> Option<Self> {
        if let [Lane { values: Values::Ints(_), nulls, nulls_equal }] = &build.lanes[..]
            && (nulls.is_none() || !nulls_equal)
        {
            return Some(Self::Plain);
        }
        let mut combinations = 1_i64;
        let digits = build.lanes.iter().map(|lane| {
            let Values::Ints(values) = &lane.values else { return None };
            let (min, max) = bounds(&without_nulls(values, lane.nulls.as_ref()));
            let values = if min > max { 1 } else { max.abs_diff(min).checked_add(1)? };
            let (weight, base) = (combinations, i64::try_from(values).ok()?.checked_add(lane.nulls_equal.into())?);
            combinations = combinations.checked_mul(base)?;
            Some(Digit { min, values, weight })
        });
        digits.collect::<Option<_>>().map(Self::Packed)
    }

    /// The rows that can have a match. The words of the others mean nothing.
    pub fn joinable(&self, keys: &Keys) -> Option<NullBuffer> {
        let strict = keys.lanes.iter().filter(|lane| !lane.nulls_equal || matches!(self, Self::Plain));
        strict.fold(None, |joinable, lane| NullBuffer::union(joinable.as_ref(), lane.nulls.as_ref()))
    }

    pub fn words(&self, keys: &Keys) -> ScalarBuffer<i64> {
        if let (Self::Plain, [Lane { values: Values::Ints(values), .. }]) = (self, &keys.lanes[..]) {
            return values.clone();
        }
        let mut words = vec![0; keys.rows];
        for (at, lane) in keys.lanes.iter().enumerate() {
            match (self, &lane.values) {
                (Self::Packed(digits), Values::Ints(values)) => digits[at].add(&mut words, values, lane),
                (Self::Hashed(hasher), Values::Ints(values)) => lane.mix(hasher, &mut words, |row| values[row]),
                (Self::Hashed(hasher), Values::Bytes(values)) => lane.mix(hasher, &mut words, |row| values.value(row)),
                _ => unreachable!("both sides' keys have the types that the coding was chosen for"),
            }
        }
        words.into()
    }
}

impl Digit {
    fn add(&self, words: &mut [i64], values: &[i64], lane: &Lane) {
        let add = |word: &mut i64, digit: u64, fits: bool| {
            let sum = word.wrapping_add((digit as i64).wrapping_mul(self.weight));
            *word = std::hint::select_unpredictable(fits & (*word != STRANGER), sum, STRANGER);
        };
        let digits = words.iter_mut().zip(values.iter().map(|value| value.wrapping_sub(self.min) as u64));
        match lane.nulls.as_ref().filter(|_| lane.nulls_equal) {
            None => digits.for_each(|(word, digit)| add(word, digit, digit < self.values)),
            Some(nulls) => digits.zip(nulls).for_each(|((word, digit), valid)| {
                if valid { add(word, digit, digit < self.values) } else { add(word, self.values, true) }
            }),
        }
    }
}

pub fn without_nulls(values: &ScalarBuffer<i64>, nulls: Option<&NullBuffer>) -> ScalarBuffer<i64> {
    nulls.map_or_else(|| values.clone(), |nulls| nulls.valid_indices().map(|row| values[row]).collect())
}
