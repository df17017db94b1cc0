//! Makes a second site's catalog that of a cluster of its own.
//!
//! The old cluster may still be running, so the new one skips the versions and leases that it may yet give out. A
//! version's number then means the same on both sides or exists on one only, and so does a file's name.

use std::sync::Arc;

use fulmar_types::Result;

use crate::{Catalog, ClusterId, NodeId};

/// Where an old cluster's last version is not known, the new one goes on from the next multiple of this.
const VERSIONS_OF_A_CLUSTER: u64 = 1_000_000_000_000;

impl Catalog {
    /// With `node` as its only member. `fenced_at` is the last version of the `old` cluster, if it can commit no other.
    pub fn promoted(&self, node: NodeId, old: ClusterId, fenced_at: Option<u64>, now: i64) -> Result<Self> {
        let mut next = self.clone();
        next.cluster = Arc::new(self.cluster.promoted(node, old, self.version, fenced_at)?);
        next.leases = self.leases.of_a_new_cluster();
        if fenced_at != Some(self.version) {
            // The promotion takes a version of its own, so that the next commit's is again one more than the latest.
            let far_ahead = (self.version / VERSIONS_OF_A_CLUSTER + 1) * VERSIONS_OF_A_CLUSTER;
            next.version = fenced_at.map_or(far_ahead, |last| last + 1);
            next.history.times.skip(self.version + 1..next.version);
            next.history.times.push(now);
        }
        Ok(next)
    }
}
