//! Picks an encoding from statistics, and encodes once.
//!
//! Costs are bits a row. Plain packing reads fastest, so every other encoding must also save a toll.

use super::alp::Split;
use super::delta::{self, Delta};
use super::float::Precision;
use super::packed::{Frames, Packed};
use super::{Constant, Dictionary, Runs, Scheme};
use crate::BLOCK_ROWS;

const RUNS_TOLL: f64 = 0.5;
const DELTA_TOLL: f64 = 3.0;
const DICTIONARY_TOLL: f64 = 3.0;
const ALP_TOLL: f64 = 3.0;

/// The most entries whose lookups stay in cache.
const DICTIONARY_ENTRIES: usize = 1 << 15;
/// Fewer rows than this cannot repay the headers of a cascade.
const CASCADE_ROWS: usize = 128;
const SAMPLE_BLOCKS: usize = 16;

pub(super) struct Plan {
    pub scheme: Scheme,
    cost: f64,
    frames: Frames,
}

impl Plan {
    pub fn packed(values: &[i64]) -> Self {
        let frames = Frames::of(values);
        let scheme = if frames.is_constant() { Scheme::Constant } else { Scheme::Packed };
        Self { scheme, cost: frames.mean_width(), frames }
    }

    fn best(values: &[i64], distinct: Option<usize>) -> Self {
        let mut plan = Self::packed(values);
        let width = plan.cost;
        if values.len() < CASCADE_ROWS || width <= 1.0 + RUNS_TOLL {
            return plan;
        }
        let blocks = values.chunks(BLOCK_ROWS);
        let sample: Vec<_> = blocks.clone().step_by(blocks.len().div_ceil(SAMPLE_BLOCKS)).collect();
        let sample = sample.concat();

        let anchors = (width + 4.0) / delta::STRIDE as f64;
        plan.consider(Scheme::Delta, Frames::of(&Delta::deltas(&sample)).mean_width() + anchors + DELTA_TOLL);

        let changes = sample.windows(2).filter(|pair| pair[0] != pair[1]).count() as f64 / sample.len() as f64;
        let as_runs = |cost: f64| 1.0 + changes * cost + RUNS_TOLL;
        plan.consider(Scheme::Runs, as_runs(width));
        if let Some(distinct) = distinct.filter(|&distinct| distinct <= DICTIONARY_ENTRIES) {
            let code = (distinct as f64).log2().ceil();
            let entries = 64.0 * distinct as f64 / values.len() as f64;
            plan.consider(Scheme::Dictionary, code.min(as_runs(code)) + entries + DICTIONARY_TOLL);
        }
        plan
    }

    fn consider(&mut self, scheme: Scheme, cost: f64) {
        if cost < self.cost {
            (self.scheme, self.cost) = (scheme, cost);
        }
    }

    pub fn write(&self, values: &[i64], out: &mut Vec<u8>) {
        out.push(self.scheme as u8);
        match self.scheme {
            Scheme::Constant => Constant::write(values, out),
            Scheme::Packed => Packed::write(values, &self.frames, out),
            Scheme::Delta => Delta::write(values, out),
            Scheme::Runs => Runs::write(values, out),
            Scheme::Dictionary => Dictionary::write(values, out),
            Scheme::Alp => unreachable!("only write_floats chooses ALP"),
        }
    }
}

/// Appends the values in the best encoding but a dictionary.
pub fn write(values: &[i64], out: &mut Vec<u8>) {
    Plan::best(values, None).write(values, out);
}

pub fn write_with_distinct(values: &[i64], distinct: usize, out: &mut Vec<u8>) {
    Plan::best(values, Some(distinct)).write(values, out);
}

/// Appends the keys of floats.
pub fn write_floats(keys: &[i64], precision: Precision, distinct: usize, out: &mut Vec<u8>) {
    let plan = Plan::best(keys, Some(distinct));
    let wins = |split: &Split| {
        let patches = split.patch_rows.len() as f64 / keys.len() as f64 * (8.0 * f64::from(precision as u8) + 32.0);
        Plan::best(&split.digits, None).cost + patches + ALP_TOLL < plan.cost
    };
    let may_win = plan.cost > ALP_TOLL && keys.len() >= CASCADE_ROWS;
    match may_win.then(|| Split::new(keys, precision)).flatten().filter(wins) {
        Some(split) => {
            out.push(Scheme::Alp as u8);
            split.write(out);
        }
        None => plan.write(keys, out),
    }
}

/// Ends a cascade.
pub(super) fn write_packed(values: &[i64], out: &mut Vec<u8>) {
    Plan::packed(values).write(values, out);
}
