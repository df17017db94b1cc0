//! Orders a scan's tests by how many rows each has been seen to drop.

use fulmar_types::Test;

/// A join filter that drops almost nothing is tried on one morsel in this many.
const RETRY_PERIOD: usize = 16;
const USELESS_PASS_RATE: f64 = 0.85;

pub struct TestOrder {
    tests: Vec<Record>,
    morsels: usize,
}

struct Record {
    index: usize,
    /// The join repeats it, so it may be left out.
    optional: bool,
    /// It may have to decode strings, so it goes after the cheap ones.
    slow: bool,
    pass_rate: Option<f64>,
}

impl TestOrder {
    /// The tests after the scan's `own` are its joins'.
    pub fn new<'a>(tests: impl Iterator<Item = &'a Test>, own: usize) -> Self {
        let record = |(index, test): (usize, &Test)| Record {
            index,
            optional: index >= own,
            slow: matches!(test, Test::Text(_)) || index >= own && matches!(test, Test::In(_)),
            pass_rate: None,
        };
        Self { tests: tests.enumerate().map(record).collect(), morsels: 0 }
    }

    /// Narrows `rows` candidates with `apply`, which runs the test of an index and says how many are left.
    pub fn run(&mut self, mut rows: usize, mut apply: impl FnMut(usize) -> usize) {
        let rate = |test: &Record| test.pass_rate.unwrap_or(0.0);
        self.tests.sort_by(|a, b| a.slow.cmp(&b.slow).then(rate(a).total_cmp(&rate(b))));
        self.morsels += 1;
        for test in &mut self.tests {
            let resting = test.optional && rate(test) > USELESS_PASS_RATE && !self.morsels.is_multiple_of(RETRY_PERIOD);
            if rows > 0 && !resting {
                let before = std::mem::replace(&mut rows, apply(test.index));
                let seen = rows as f64 / before as f64;
                test.pass_rate = Some(test.pass_rate.map_or(seen, |earlier| (earlier + seen) / 2.0));
            }
        }
    }
}
