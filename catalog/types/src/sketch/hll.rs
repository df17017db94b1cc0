//! HyperLogLog, which keeps the hashes themselves while they are few.
//!
//! | form | after the header |
//! | --- | --- |
//! | up to 1,024 distinct values | their 64-bit hashes, big-endian and ascending |
//! | more | 16,384 registers of one byte |
//!
//! The first form counts exactly, unless two hashes collide. The second has a standard error of 1.04 / √16384 = 0.81%.
//! It uses Ertl's improved estimator ("New cardinality estimation algorithms for HyperLogLog sketches", 2017), which
//! needs no table of corrections, and no logarithm that could round differently on another machine.

use super::{Form, words};
use crate::{Type, Value, key};

pub(super) const MAX_HASHES: usize = 1024;
const INDEX_BITS: u32 = 14;
const REGISTERS: usize = 1 << INDEX_BITS;
/// That of a hash with only zeros below its index.
const MAX_RANK: usize = (u64::BITS - INDEX_BITS) as usize + 1;

/// The sketch of one value, which is not null. Equal values give the same one, as do a whole number's several types.
/// `scratch` saves an allocation.
#[inline]
pub fn hll_of(value: &Value, ty: Type, scratch: &mut Vec<u8>) -> [u8; 9] {
    scratch.clear();
    key::encode(value, if matches!(ty, Type::Numeric(_)) { Type::Int8 } else { ty }, scratch);
    hll_of_key(scratch)
}

/// As [`hll_of`], from the key of a value that is not a numeric.
#[inline]
pub fn hll_of_key(key: &[u8]) -> [u8; 9] {
    Form::Hashes.with_one_word(key::hash(key))
}

/// How many distinct values went into the sketch.
pub fn hll_count(sketch: &[u8]) -> i64 {
    match Form::Registers.body(sketch) {
        Some(registers) => (estimate(registers).round() as i64).max(MAX_HASHES as i64 + 1),
        None => sketch.len() as i64 / 8,
    }
}

fn estimate(registers: &[u8]) -> f64 {
    let mut with_rank = [0u32; MAX_RANK + 1];
    for &rank in registers {
        with_rank[usize::from(rank).min(MAX_RANK)] += 1;
    }
    let all = REGISTERS as f64;
    let saturated = all * tau(1.0 - f64::from(with_rank[MAX_RANK]) / all);
    let ranked = with_rank[1..MAX_RANK].iter().rev().fold(saturated, |sum, &count| 0.5 * (sum + f64::from(count)));
    all * all / (2.0 * std::f64::consts::LN_2 * (ranked + all * sigma(f64::from(with_rank[0]) / all)))
}

/// The paper's correction for the share `x` of registers that are empty.
fn sigma(mut x: f64) -> f64 {
    let (mut sum, mut weight) = (x, 1.0);
    loop {
        x *= x;
        let next = sum + x * weight;
        if next == sum {
            return sum;
        }
        (sum, weight) = (next, 2.0 * weight);
    }
}

/// The paper's correction for the share `1 - x` of registers that are saturated.
fn tau(mut x: f64) -> f64 {
    let (mut sum, mut weight) = (1.0 - x, 1.0);
    loop {
        (x, weight) = (x.sqrt(), 0.5 * weight);
        let next = sum - (1.0 - x) * (1.0 - x) * weight;
        if next == sum {
            return sum / 3.0;
        }
        sum = next;
    }
}

pub(super) fn check(sketch: &[u8]) -> Result<(), &'static str> {
    match (Form::Hashes.body(sketch), Form::Registers.body(sketch)) {
        (Some(body), _) if body.len() % 8 != 0 || body.len() > 8 * MAX_HASHES => Err("Its length is wrong."),
        (Some(body), _) if !words(body).is_sorted_by(|a, b| a < b) => Err("Its hashes are out of order."),
        (_, Some(body)) if body.len() != REGISTERS => Err("Its length is wrong."),
        (_, Some(body)) if body.iter().any(|&rank| usize::from(rank) > MAX_RANK) => Err("A register is out of range."),
        (None, None) => Err("It is another kind of sketch."),
        _ => Ok(()),
    }
}

#[derive(Clone, Debug)]
pub(super) enum Union {
    Hashes(Vec<u64>),
    Registers(Box<[u8; REGISTERS]>),
}

impl Default for Union {
    fn default() -> Self {
        Self::Hashes(Vec::new())
    }
}

impl Union {
    #[inline]
    pub fn add(&mut self, sketch: &[u8]) {
        if let Some(theirs) = Form::Registers.body(sketch) {
            self.registers().iter_mut().zip(theirs).for_each(|(ours, &theirs)| *ours = theirs.max(*ours));
            return;
        }
        let mut added = words(Form::Hashes.body(sketch).unwrap_or_default());
        match self {
            Self::Registers(registers) => added.for_each(|hash| raise(registers, hash)),
            Self::Hashes(hashes) => {
                if added.len() > 1 {
                    hashes.extend(added);
                    // The stable sort merges two runs in linear time.
                    hashes.sort();
                    hashes.dedup();
                } else if let Some(hash) = added.next()
                    && let Err(place) = hashes.binary_search(&hash)
                {
                    hashes.insert(place, hash);
                }
                if hashes.len() > MAX_HASHES {
                    self.registers();
                }
            }
        }
    }

    /// Moves to the form with registers, if it has the other.
    fn registers(&mut self) -> &mut [u8; REGISTERS] {
        match self {
            Self::Registers(registers) => registers,
            Self::Hashes(hashes) => {
                let mut registers = Box::new([0; REGISTERS]);
                hashes.iter().for_each(|&hash| raise(&mut registers, hash));
                *self = Self::Registers(registers);
                self.registers()
            }
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        match self {
            Self::Registers(registers) => [&[Form::Registers.header()], &registers[..]].concat(),
            Self::Hashes(hashes) => {
                let mut sketch = Vec::with_capacity(1 + 8 * hashes.len());
                sketch.push(Form::Hashes.header());
                hashes.iter().for_each(|hash| sketch.extend_from_slice(&hash.to_be_bytes()));
                sketch
            }
        }
    }

    pub fn heap_size(&self) -> usize {
        match self {
            Self::Hashes(hashes) => 8 * hashes.capacity(),
            Self::Registers(_) => REGISTERS,
        }
    }
}

#[inline]
fn raise(registers: &mut [u8; REGISTERS], hash: u64) {
    let rank = ((hash << INDEX_BITS).leading_zeros() + 1).min(MAX_RANK as u32) as u8;
    let register = &mut registers[(hash >> (u64::BITS - INDEX_BITS)) as usize];
    *register = rank.max(*register);
}
