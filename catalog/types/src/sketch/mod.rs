//! The sketch types: `hll` counts distinct values and `ddsketch` gives quantiles.
//!
//! A sketch's bytes are a function of the values that went into it, whatever the order and grouping of the unions. So
//! compaction can never change an answer, and two sketches of the same values are the same bytes. That is why these
//! are not Apache DataSketches': its HLL estimates from the history of its updates until it is first merged, its small
//! form keeps only part of each hash, and its DDSketch holds a floating-point sum.
//!
//! The stored and the binary form are one. Its first byte has the format's version above the [`Form`]. A sketch of one
//! value is nine bytes, which an array holds inline.

mod ddsketch;
mod hll;
#[cfg(test)]
mod tests;

pub use ddsketch::{ddsketch_of, quantile};
pub use hll::{hll_count, hll_of, hll_of_key};

use crate::{Error, Result, SqlState, Type};

const VERSION: u8 = 1;

// Stored: never renumber or reuse one.
#[derive(Clone, Copy)]
enum Form {
    Hashes = 1,
    Registers = 2,
    Values = 3,
    Buckets = 4,
}

impl Form {
    const fn header(self) -> u8 {
        VERSION << 4 | self as u8
    }

    /// What follows the header, if the sketch has this form.
    fn body(self, sketch: &[u8]) -> Option<&[u8]> {
        sketch.strip_prefix(&[self.header()])
    }

    fn with_one_word(self, word: u64) -> [u8; 9] {
        let mut sketch = [self.header(); 9];
        sketch[1..].copy_from_slice(&word.to_be_bytes());
        sketch
    }
}

fn words(body: &[u8]) -> impl ExactSizeIterator<Item = u64> + Clone {
    body.as_chunks().0.iter().map(|word| u64::from_be_bytes(*word))
}

/// The union of any number of sketches of one type. Adding one costs about its own size, not the union's.
#[derive(Clone, Debug)]
pub struct Union(Kind);

#[derive(Clone, Debug)]
enum Kind {
    Hll(hll::Union),
    DdSketch(ddsketch::Union),
}

impl Union {
    /// Empty. `ty` is a sketch type.
    pub fn new(ty: Type) -> Self {
        debug_assert!(ty.is_sketch());
        Self(if ty == Type::Hll { Kind::Hll(Default::default()) } else { Kind::DdSketch(Default::default()) })
    }

    /// Cannot fail, since values were checked on input. Malformed bytes would give a meaningless union, but no panic.
    #[inline]
    pub fn add(&mut self, sketch: &[u8]) {
        match &mut self.0 {
            Kind::Hll(union) => union.add(sketch),
            Kind::DdSketch(union) => union.add(sketch),
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        match &self.0 {
            Kind::Hll(union) => union.to_bytes(),
            Kind::DdSketch(union) => union.to_bytes(),
        }
    }

    /// The bytes that it holds on the heap.
    pub fn heap_size(&self) -> usize {
        match &self.0 {
            Kind::Hll(union) => union.heap_size(),
            Kind::DdSketch(union) => union.heap_size(),
        }
    }
}

/// The union of two sketches. For more, a [`Union`] saves copying the result at each step.
pub fn union(ty: Type, left: &[u8], right: &[u8]) -> Vec<u8> {
    let mut union = Union::new(ty);
    union.add(left);
    union.add(right);
    union.to_bytes()
}

/// Refuses, with `state`, bytes that are not a sketch of type `ty` in its one canonical form.
pub(crate) fn check(sketch: &[u8], ty: Type, state: SqlState) -> Result<()> {
    let fault = match sketch.first().map(|header| header >> 4) {
        None => "It is empty.".into(),
        Some(VERSION) => match if ty == Type::Hll { hll::check(sketch) } else { ddsketch::check(sketch) } {
            Ok(()) => return Ok(()),
            Err(fault) => fault.into(),
        },
        Some(other) => format!("Its format has version {other}, and this server reads version {VERSION}."),
    };
    Err(Error::new(state, format!("invalid value for type {ty}")).detail(fault))
}
