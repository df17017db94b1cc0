//! Picks an encoding from statistics, and encodes once.
//!
//! Costs are bits a row. Plain packing reads fastest, so every other encoding must also save a toll.

use fulmar_types::Objective;

use super::alp::Split;
use super::delta::{self, Delta};
use super::float::Precision;
use super::packed::{Frames, Packed};
use super::{Constant, Dictionary, Runs, Scheme};
use crate::BLOCK_ROWS;

/// What an objective asks of each encoding.
struct Tolls {
    runs: f64,
    delta: f64,
    dictionary: f64,
    alp: f64,
    /// The most that a dictionary may have.
    entries: usize,
}

impl Tolls {
    fn of(objective: Objective) -> Self {
        /// The most whose lookups stay in cache.
        const CACHED: usize = 1 << 15;
        match objective {
            Objective::Balanced => Self { runs: 0.5, delta: 3.0, dictionary: 3.0, alp: 3.0, entries: CACHED },
            Objective::Size => Self { runs: 0.0, delta: 0.0, dictionary: 0.0, alp: 0.0, entries: usize::MAX },
            Objective::Speed => Self { runs: 4.0, delta: 64.0, dictionary: 24.0, alp: 24.0, entries: CACHED / 8 },
        }
    }
}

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

    fn best(values: &[i64], distinct: Option<usize>, objective: Objective) -> Self {
        let (mut plan, tolls) = (Self::packed(values), Tolls::of(objective));
        let width = plan.cost;
        if values.len() < CASCADE_ROWS || width <= 1.0 + tolls.runs {
            return plan;
        }
        let blocks = values.chunks(BLOCK_ROWS);
        let sample: Vec<_> = blocks.clone().step_by(blocks.len().div_ceil(SAMPLE_BLOCKS)).collect();
        let sample = sample.concat();

        let anchors = (width + 4.0) / delta::STRIDE as f64;
        plan.consider(Scheme::Delta, Frames::of(&Delta::deltas(&sample)).mean_width() + anchors + tolls.delta);

        let changes = sample.windows(2).filter(|pair| pair[0] != pair[1]).count() as f64 / sample.len() as f64;
        let as_runs = |cost: f64| 1.0 + changes * cost + tolls.runs;
        plan.consider(Scheme::Runs, as_runs(width));
        if let Some(distinct) = distinct.filter(|&distinct| distinct <= tolls.entries) {
            let code = (distinct as f64).log2().ceil();
            let entries = 64.0 * distinct as f64 / values.len() as f64;
            plan.consider(Scheme::Dictionary, code.min(as_runs(code)) + entries + tolls.dictionary);
        }
        plan
    }

    fn consider(&mut self, scheme: Scheme, cost: f64) {
        if cost < self.cost {
            (self.scheme, self.cost) = (scheme, cost);
        }
    }

    pub fn write(&self, values: &[i64], objective: Objective, out: &mut Vec<u8>) {
        out.push(self.scheme as u8);
        match self.scheme {
            Scheme::Constant => Constant::write(values, out),
            Scheme::Packed => Packed::write(values, &self.frames, out),
            Scheme::Delta => Delta::write(values, out),
            Scheme::Runs => Runs::write(values, out),
            Scheme::Dictionary => Dictionary::write(values, objective, out),
            Scheme::Alp => unreachable!("only write_floats chooses ALP"),
        }
    }
}

/// Appends the values in the best encoding but a dictionary.
pub fn write(values: &[i64], objective: Objective, out: &mut Vec<u8>) {
    Plan::best(values, None, objective).write(values, objective, out);
}

pub fn write_with_distinct(values: &[i64], distinct: usize, objective: Objective, out: &mut Vec<u8>) {
    Plan::best(values, Some(distinct), objective).write(values, objective, out);
}

/// Appends the keys of floats.
pub fn write_floats(keys: &[i64], precision: Precision, distinct: usize, objective: Objective, out: &mut Vec<u8>) {
    let (plan, toll) = (Plan::best(keys, Some(distinct), objective), Tolls::of(objective).alp);
    let wins = |split: &Split| {
        let patches = split.patch_rows.len() as f64 / keys.len() as f64 * (8.0 * f64::from(precision as u8) + 32.0);
        Plan::best(&split.digits, None, objective).cost + patches + toll < plan.cost
    };
    let may_win = plan.cost > toll && keys.len() >= CASCADE_ROWS;
    match may_win.then(|| Split::new(keys, precision)).flatten().filter(wins) {
        Some(split) => {
            out.push(Scheme::Alp as u8);
            split.write(objective, out);
        }
        None => plan.write(keys, objective, out),
    }
}

/// Ends a cascade.
pub(super) fn write_packed(values: &[i64], out: &mut Vec<u8>) {
    Plan::packed(values).write(values, Objective::Speed, out);
}
