//! When each recent version was committed.

use std::ops::Range;

use imbl::Vector;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Times {
    /// So many versions have been forgotten, and the next is the first of `times`.
    forgotten: u64,
    /// Never decreasing, whatever the proposers' clocks did.
    times: Vector<i64>,
    /// No later version has an earlier time.
    floor: Option<i64>,
    /// The numbers that promotions left out, in order.
    skipped: Vec<Range<u64>>,
}

impl Times {
    pub fn push(&mut self, time: i64) {
        let time = self.floor.map_or(time, |floor| floor.max(time));
        self.floor = Some(time);
        self.times.push_back(time);
    }

    pub fn skip(&mut self, versions: Range<u64>) {
        self.skipped.push(versions);
    }

    pub fn is_skipped(&self, version: u64) -> bool {
        self.skipped.iter().any(|skipped| skipped.contains(&version))
    }

    /// Counting from 1.
    fn nth_version(&self, place: u64) -> u64 {
        self.skipped
            .iter()
            .fold(place, |version, gap| version + if version >= gap.start { gap.end - gap.start } else { 0 })
    }

    /// How many versions are not after this number.
    fn count_until(&self, version: u64) -> u64 {
        version - self.skipped.iter().map(|gap| gap.end.min(version + 1).saturating_sub(gap.start)).sum::<u64>()
    }

    /// That of the first version after this one, or if that is forgotten of the oldest.
    pub fn first_after(&self, version: u64) -> Option<i64> {
        self.times.get(self.count_until(version).saturating_sub(self.forgotten) as usize).copied()
    }

    pub fn settle(&mut self, time: i64) {
        self.floor = self.floor.max(Some(time.saturating_add(1)));
    }

    pub fn is_settled(&self, time: i64) -> bool {
        self.floor > Some(time)
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, i64)> {
        (self.forgotten + 1..).map(|place| self.nth_version(place)).zip(self.times.iter().copied())
    }

    /// The version that was the latest at that time. None if it is forgotten, or there was none yet.
    pub fn version_at(&self, time: i64) -> Option<u64> {
        let (Ok(earlier) | Err(earlier)) =
            self.times.binary_search_by(|other| other.cmp(&time).then(std::cmp::Ordering::Less));
        (earlier > 0).then(|| self.nth_version(self.forgotten + earlier as u64))
    }

    /// Whether there were any.
    pub fn forget_before(&mut self, version: u64) -> bool {
        let count = self.count_until(version).saturating_sub(self.forgotten + 1);
        for _ in 0..count {
            self.times.pop_front();
        }
        self.forgotten += count;
        count > 0
    }
}
