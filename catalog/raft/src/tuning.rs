//! The sizes and times that steer the log and the cluster.

use std::ops::RangeInclusive;
use std::time::Duration;

pub(crate) const RELEASE: &str = env!("CARGO_PKG_VERSION");

#[derive(Clone, Copy, Debug)]
pub struct Tuning {
    /// A segment that has reached this size takes no more writes.
    pub segment_bytes: u64,
    /// How far a segment is filled with zeros ahead of small writes.
    pub zero_ahead_bytes: u64,
    /// How much log causes a snapshot. The log since the last one is held in memory and replayed at a start.
    pub snapshot_after_bytes: u64,
    /// The free space below which new data is refused, so that what was accepted can be written. Other proposals
    /// may use half of it, since a restart and a DROP TABLE are how a full disk is emptied.
    pub headroom_bytes: u64,
    /// How long the log is idle before an empty write shows that the one before it was complete.
    pub witness_after: Duration,
    /// A snapshot travels in pieces of this size.
    pub snapshot_piece_bytes: usize,
    /// The lowest and highest feature level that this binary can run at.
    pub levels: (u32, u32),
    pub timing: Timing,
}

impl Tuning {
    pub const DEFAULT: Self = Self {
        segment_bytes: 16 << 20,
        zero_ahead_bytes: 128 << 10,
        snapshot_after_bytes: 32 << 20,
        headroom_bytes: 2 << 20,
        witness_after: Duration::from_millis(100),
        snapshot_piece_bytes: 4 << 20,
        levels: (1, 1),
        timing: Timing { heartbeat: Duration::from_millis(200), patience: Duration::from_secs(5) },
    };

    pub(crate) fn levels(&self) -> RangeInclusive<u32> {
        self.levels.0..=self.levels.1
    }
}

impl Default for Tuning {
    fn default() -> Self {
        Self::DEFAULT
    }
}

/// Leases are safe only if every node of a cluster has the same heartbeat, so no flag sets it.
#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// Also the longest round trip between nodes that counts as an answer.
    pub heartbeat: Duration,
    /// How long a statement waits for a majority.
    pub patience: Duration,
}

impl Timing {
    /// A node that has heard from a leader, or has just started, helps elect no other for at least this long.
    pub(crate) fn election_min(&self) -> Duration {
        self.heartbeat * 9 / 2
    }

    pub(crate) fn election_max(&self) -> Duration {
        self.heartbeat * 6
    }

    /// How old a majority's answer may be for the leader to rely on it.
    pub(crate) fn majority_age(&self) -> Duration {
        self.heartbeat * 3 / 2
    }

    /// With `majority_age` it is less than `election_min`, by what two clocks may drift.
    pub(crate) fn read_lease(&self) -> Duration {
        self.heartbeat * 5 / 2
    }

    /// How long a lease lasts to its grantor, whose clock may run faster than its holder's.
    pub(crate) fn granted_lease(&self) -> Duration {
        self.read_lease() * 9 / 8
    }

    /// How often an idle node checks that it can reach a majority, and how long it waits for a small answer.
    pub(crate) fn probe(&self) -> Duration {
        self.heartbeat * 5
    }

    /// How often a data server outside Raft tells the leader that it lives. An idle connection would ping as often.
    pub(crate) fn pulse(&self) -> Duration {
        self.heartbeat * 2
    }

    /// A node that has not answered for this long counts as down.
    pub(crate) fn alive(&self) -> Duration {
        self.heartbeat * 10
    }

    /// The pause before something that failed is tried again.
    pub(crate) fn retry(&self) -> Duration {
        self.heartbeat / 4
    }

    /// How long a message of this size may take to be sent, stored and answered.
    pub(crate) fn delivery(&self, bytes: usize) -> Duration {
        const SLOWEST_BYTES_A_SECOND: f64 = 1e6;
        self.alive() + Duration::from_secs_f64(bytes as f64 / SLOWEST_BYTES_A_SECOND)
    }
}
