//! Leases, and the duties that go with them.
//!
//! A lease lets a node add files, and keeps the files that it reads. Who has a duty is a function of the leases and the
//! members' roles, so every replica agrees on it, a new table needs no entry to get a worker, and apply can refuse the
//! work of one that has been replaced.

use serde::{Deserialize, Serialize};

use crate::{Catalog, LeaseId, NodeId, Refusal, TableId};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub node: NodeId,
    /// False while its node is thought to be away. It keeps its files, and others get its duties.
    pub on_duty: bool,
}

/// Work that one lease does for the whole cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Duty {
    /// Its flushes, merges and archives.
    Table(TableId),
    /// Expiring history, and deleting the files of leases that have ended.
    Housekeeping,
}

impl Catalog {
    /// Oldest first.
    pub fn leases(&self) -> impl Iterator<Item = LeaseId> {
        self.leases.keys().copied()
    }

    /// Each lease with its node, oldest first.
    pub fn lease_holders(&self) -> impl Iterator<Item = (LeaseId, Lease)> {
        self.leases.iter().map(|(id, lease)| (*id, *lease))
    }

    /// None once it has ended.
    pub fn lease(&self, id: LeaseId) -> Option<Lease> {
        self.leases.get(&id).copied()
    }

    /// Whether the lease was ever begun, even if it has ended since.
    pub fn has_granted(&self, lease: LeaseId) -> bool {
        lease.0 < self.next_lease
    }

    pub fn ended_leases(&self) -> u64 {
        self.next_lease - 1 - self.leases.len() as u64
    }

    /// Prefers leases that are on duty, and among those the `data` nodes. Then it goes by rendezvous hashing, so a node
    /// that comes or goes moves no duty between two others. Replicas must agree on this, so it is part of the log's format.
    pub fn worker(&self, duty: Duty) -> Option<(LeaseId, NodeId)> {
        let subject = match duty {
            Duty::Table(table) => u64::from(table.0),
            Duty::Housekeeping => 0,
        };
        let rank = |&(id, lease): &(LeaseId, Lease)| {
            let has_role = self.cluster().member(lease.node).is_some_and(|member| member.roles.data);
            (lease.on_duty, has_role, mix(mix(subject) ^ lease.node.0), id)
        };
        self.lease_holders().max_by_key(rank).map(|(id, lease)| (id, lease.node))
    }

    pub(crate) fn begin_lease(&mut self, node: NodeId) -> LeaseId {
        let id = LeaseId(self.next_lease);
        self.next_lease += 1;
        self.leases.insert(id, Lease { node, on_duty: true });
        id
    }

    pub(crate) fn set_on_duty(&mut self, id: LeaseId, on_duty: bool) -> Result<(), Refusal> {
        self.leases.get_mut(&id).map(|lease| lease.on_duty = on_duty).ok_or(Refusal::LeaseEnded(id))
    }

    pub(crate) fn check_worker(&self, table: TableId, lease: LeaseId) -> Result<(), Refusal> {
        let has_duty = self.worker(Duty::Table(table)).is_some_and(|(worker, _)| worker == lease);
        if has_duty { Ok(()) } else { Err(Refusal::StaleWorker(lease)) }
    }
}

/// SplitMix64's finaliser.
fn mix(value: u64) -> u64 {
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}
