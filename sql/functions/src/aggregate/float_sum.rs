//! `sum` and `avg` of floats.
//!
//! A rounded sum depends on the order of its terms. Small batches are added in row order, so that they have
//! PostgreSQL's digits and those of a lookup. Large ones are added in lanes, as a parallel plan reorders them anyway.

use std::borrow::Cow;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{ArrayRef, Float32Array, Float64Array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::DataType;
use fulmar_types::{Error, Result, Type};
use multiversion::multiversion;

use super::count::{count_each, merge_counts, take_counts};
use super::selection::{Selection, bytes_of, fold_lanes, grow, take};
use super::{Accumulator, Groups};

const ORDERED_ROWS: usize = 4096;
/// No number of terms below this can make a finite sum overflow: they vanish beside one that is about to.
const HARMLESS: f64 = 1e200;

pub(super) struct FloatSum {
    arithmetic: FloatArithmetic,
    sums: Vec<f64>,
    counts: Vec<i64>,
}

/// What the vector and row forms share.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(super) struct FloatArithmetic {
    average: bool,
    /// `sum(float4)` rounds to a float4 at every step.
    single: bool,
}

impl FloatArithmetic {
    pub fn new(average: bool, result: Type) -> Self {
        Self { average, single: result == Type::Float4 }
    }

    /// In PostgreSQL the sum of negative zeros is one too, and their average is not.
    pub fn zero(self) -> f64 {
        if self.average { 0.0 } else { -0.0 }
    }

    #[inline]
    pub fn add(self, sum: f64, term: f64) -> Result<f64> {
        let result = if self.single { f64::from(sum as f32 + term as f32) } else { sum + term };
        if result.is_infinite() && sum.is_finite() && term.is_finite() {
            return Err(Error::out_of_range(Type::Float8));
        }
        Ok(result)
    }

    pub fn result(self, sum: f64, count: i64) -> f64 {
        if self.average { sum / count as f64 } else { sum }
    }
}

impl FloatSum {
    pub fn new(average: bool, result: Type) -> Self {
        Self { arithmetic: FloatArithmetic::new(average, result), sums: Vec::new(), counts: Vec::new() }
    }

    fn add_in_order(&mut self, terms: &[f64], ids: Option<&[u32]>) -> Result<()> {
        let (arithmetic, sums) = (self.arithmetic, self.sums.as_mut_slice());
        match ids {
            None => sums[0] = terms.iter().try_fold(sums[0], |sum, term| arithmetic.add(sum, *term))?,
            Some(ids) => {
                for (id, term) in ids.iter().zip(terms) {
                    let sum = &mut sums[*id as usize];
                    *sum = arithmetic.add(*sum, *term)?;
                }
            }
        }
        Ok(())
    }
}

impl Accumulator for FloatSum {
    fn update(&mut self, args: &[ArrayRef], groups: Groups<'_>, filter: Option<&BooleanBuffer>) -> Result<()> {
        grow(&mut self.sums, groups.total, self.arithmetic.zero());
        grow(&mut self.counts, groups.total, 0);
        let selection = Selection::new(groups, filter, Some(&args[0]));
        let terms: Cow<[f64]> = match args[0].as_primitive_opt::<Float32Type>() {
            Some(singles) => selection.gather(singles.values()).iter().map(|term| f64::from(*term)).collect(),
            None => selection.gather(args[0].as_primitive::<Float64Type>().values()),
        };
        let reorder = || terms.len() > ORDERED_ROWS && !self.arithmetic.single && all_harmless(&terms);
        match selection.ids() {
            None => {
                if reorder() {
                    self.sums[0] += sum(&terms);
                } else {
                    self.add_in_order(&terms, None)?;
                }
                self.counts[0] += terms.len() as i64;
            }
            Some(ids) if selection.suits_lanes() && reorder() => {
                let add = |cell: &mut [f64; 2], term| *cell = [cell[0] + term, cell[1] + 1.0];
                for lane in &fold_lanes(&terms, &ids, [-0.0, 0.0], add) {
                    for ((sum, count), partial) in self.sums.iter_mut().zip(&mut self.counts).zip(lane) {
                        *sum += partial[0];
                        *count += partial[1] as i64;
                    }
                }
            }
            Some(ids) => {
                self.add_in_order(&terms, Some(&ids))?;
                count_each(&mut self.counts, &ids);
            }
        }
        Ok(())
    }

    fn state_types(&self) -> Vec<DataType> {
        vec![DataType::Float64, DataType::Int64]
    }

    fn take_state(&mut self, total: usize) -> Result<Vec<ArrayRef>> {
        let sums = Float64Array::from(take(&mut self.sums, total, self.arithmetic.zero()));
        Ok(vec![Arc::new(sums), take_counts(&mut self.counts, total)])
    }

    fn merge(&mut self, state: &[ArrayRef], groups: Groups<'_>) -> Result<()> {
        grow(&mut self.sums, groups.total, self.arithmetic.zero());
        merge_counts(&mut self.counts, &state[1], groups);
        self.add_in_order(state[0].as_primitive::<Float64Type>().values(), groups.ids)
    }

    fn finish(&mut self, total: usize) -> Result<ArrayRef> {
        let (sums, counts) = (take(&mut self.sums, total, 0.0), take(&mut self.counts, total, 0));
        let nulls = Some(NullBuffer::new(BooleanBuffer::collect_bool(total, |group| counts[group] > 0)));
        let results = sums.into_iter().zip(counts).map(|(sum, count)| self.arithmetic.result(sum, count));
        Ok(if self.arithmetic.single {
            Arc::new(Float32Array::new(results.map(|result| result as f32).collect(), nulls))
        } else {
            Arc::new(Float64Array::new(results.collect(), nulls))
        })
    }

    fn size(&self) -> usize {
        bytes_of(&self.sums) + bytes_of(&self.counts)
    }
}

#[multiversion(targets("x86_64+avx2"))]
fn all_harmless(terms: &[f64]) -> bool {
    terms.iter().fold(true, |harmless, term| harmless & (term.abs() < HARMLESS))
}

#[multiversion(targets("x86_64+avx2"))]
fn sum(terms: &[f64]) -> f64 {
    let (blocks, rest) = terms.as_chunks::<16>();
    let mut lanes = [-0.0; 16];
    for block in blocks {
        lanes.iter_mut().zip(block).for_each(|(lane, term)| *lane += term);
    }
    lanes.iter().chain(rest).sum()
}
