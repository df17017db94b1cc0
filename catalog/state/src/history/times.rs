//! When each recent version was committed.

use imbl::Vector;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Times {
    /// The versions up to this one have been forgotten, and the next is the first of `times`.
    forgotten: u64,
    /// Never decreasing, whatever the proposers' clocks did.
    times: Vector<i64>,
    /// No later version has an earlier time.
    floor: Option<i64>,
}

impl Times {
    pub fn push(&mut self, time: i64) {
        let time = self.floor.map_or(time, |floor| floor.max(time));
        self.floor = Some(time);
        self.times.push_back(time);
    }

    pub fn settle(&mut self, time: i64) {
        self.floor = self.floor.max(Some(time.saturating_add(1)));
    }

    pub fn is_settled(&self, time: i64) -> bool {
        self.floor > Some(time)
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, i64)> {
        (self.forgotten + 1..).zip(self.times.iter().copied())
    }

    /// The version that was the latest at that time. None if it is forgotten, or there was none yet.
    pub fn version_at(&self, time: i64) -> Option<u64> {
        let (Ok(earlier) | Err(earlier)) =
            self.times.binary_search_by(|other| other.cmp(&time).then(std::cmp::Ordering::Less));
        (earlier > 0).then(|| self.forgotten + earlier as u64)
    }

    /// Whether there were any.
    pub fn forget_before(&mut self, version: u64) -> bool {
        let count = version.saturating_sub(self.forgotten + 1);
        for _ in 0..count {
            self.times.pop_front();
        }
        self.forgotten += count;
        count > 0
    }
}
