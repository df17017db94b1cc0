//! Leases, and the duties that go with them.
//!
//! A lease lets a node add files, and keeps the files that it reads. Who has a duty is a function of the leases and the
//! members' roles, so every replica agrees on it, a new table needs no entry to get a worker, and apply can refuse the
//! work of one that has been replaced.
//!
//! A data server outside Raft reads and writes files only for a node that asks it to, so its own lease says no more than
//! that it is up. It has no duty, and nobody waits for it. The same holds for every node of a second site.

use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use serde::{Deserialize, Serialize};

use crate::{Catalog, ClusterChange, INGEST_SET, LeaseId, Member, NodeId, Refusal, TableId};

const LEASES_OF_A_CLUSTER: u64 = 1_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub node: NodeId,
    /// False while its node is thought to be away. It keeps its files, and others get its duties.
    pub on_duty: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Leases {
    pub all: OrdMap<LeaseId, Lease>,
    of_replicas: OrdSet<LeaseId>,
    /// Each of the other members has at most one.
    of_others: OrdMap<NodeId, LeaseId>,
    granted: u64,
    ended_of_replicas: u64,
}

impl Leases {
    /// All have ended, and so have as many more as the old cluster could ever grant.
    pub fn of_a_new_cluster(&self) -> Self {
        let granted = (self.granted / LEASES_OF_A_CLUSTER + 1) * LEASES_OF_A_CLUSTER;
        Self { granted, ended_of_replicas: self.ended_of_replicas + 1, ..Self::default() }
    }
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
        self.leases.all.keys().copied()
    }

    /// Each lease with its node, oldest first.
    pub fn lease_holders(&self) -> impl Iterator<Item = (LeaseId, Lease)> {
        self.leases.all.iter().map(|(id, lease)| (*id, *lease))
    }

    /// Only those of the first site's nodes that follow the log, which alone hold files and have duties.
    pub fn replica_leases(&self) -> impl Iterator<Item = (LeaseId, Lease)> {
        self.leases.of_replicas.iter().filter_map(|&id| Some((id, self.lease(id)?)))
    }

    /// The node's latest.
    pub fn lease_of(&self, node: NodeId) -> Option<(LeaseId, Lease)> {
        match self.leases.of_others.get(&node) {
            Some(&id) => Some((id, self.lease(id)?)),
            None => self.replica_leases().filter(|(_, lease)| lease.node == node).last(),
        }
    }

    /// Whether the node has a lease that is on duty.
    pub fn is_up(&self, node: NodeId) -> bool {
        self.lease_of(node).is_some_and(|(_, lease)| lease.on_duty)
    }

    /// None once it has ended.
    pub fn lease(&self, id: LeaseId) -> Option<Lease> {
        self.leases.all.get(&id).copied()
    }

    /// Whether the lease was ever begun, even if it has ended since.
    pub fn has_granted(&self, lease: LeaseId) -> bool {
        lease.0 <= self.leases.granted
    }

    /// How many have ended that may have left files behind.
    pub fn ended_leases(&self) -> u64 {
        self.leases.ended_of_replicas
    }

    /// Prefers leases that are on duty, and among those the data servers: first those set apart for ingestion, and then
    /// those of the table's set. Then it goes by rendezvous hashing, so a node that comes or goes moves no duty between
    /// two others. Replicas must agree on this, so it is part of the log's format.
    pub fn worker(&self, duty: Duty) -> Option<(LeaseId, NodeId)> {
        let (subject, set) = match duty {
            Duty::Table(id) => (u64::from(id.0), self.table(id).map(|table| table.server_set())),
            Duty::Housekeeping => (0, None),
        };
        let rank = |&(id, lease): &(LeaseId, Lease)| {
            let server = self.cluster().member(lease.node).filter(|member| member.roles.data);
            let fitness = server.map(|server| (server.set == INGEST_SET, Some(server.set.as_str()) == set));
            (lease.on_duty, fitness, mix(mix(subject) ^ lease.node.0), id)
        };
        self.replica_leases().max_by_key(rank).map(|(id, lease)| (id, lease.node))
    }

    /// A node outside Raft that has a lease keeps it, back on duty.
    pub(crate) fn begin_lease(&mut self, node: NodeId) -> LeaseId {
        let works = |member: &Member| member.is_replica() && !member.is_standby;
        let is_replica = self.cluster.member(node).map_or(!self.cluster.has_removed(node), works);
        let (new, leases) = (LeaseId(self.leases.granted + 1), &mut self.leases);
        let id = if is_replica {
            leases.of_replicas.insert(new);
            new
        } else {
            *leases.of_others.entry(node).or_insert(new)
        };
        leases.granted = leases.granted.max(id.0);
        leases.all.insert(id, Lease { node, on_duty: true });
        id
    }

    pub(crate) fn end_lease(&mut self, id: LeaseId) -> Result<(), Refusal> {
        let lease = self.leases.all.remove(&id).ok_or(Refusal::LeaseEnded(id))?;
        match self.leases.of_replicas.remove(&id) {
            Some(_) => self.leases.ended_of_replicas += 1,
            None => _ = self.leases.of_others.remove(&lease.node),
        }
        Ok(())
    }

    /// The lease of a node outside Raft ends with the change that removes, replaces or restarts it.
    pub(crate) fn change_cluster(&mut self, change: &ClusterChange) -> fulmar_types::Result<()> {
        let next = Arc::new(self.cluster.changed(change)?);
        let old = std::mem::replace(&mut self.cluster, next);
        let concerned = match change {
            ClusterChange::Enrol(new) => [old.with_token(new.token), old.at_address(&new.address)],
            ClusterChange::Leave(node) | ClusterChange::Forget(node) => [Some(*node), None],
            _ => return Ok(()),
        };
        for node in concerned.into_iter().flatten() {
            let [before, after] = [&old, &self.cluster].map(|cluster| cluster.member(node).map(|member| member.start));
            if before != after
                && let Some(id) = self.leases.of_others.remove(&node)
            {
                self.leases.all.remove(&id);
            }
        }
        Ok(())
    }

    pub(crate) fn set_on_duty(&mut self, id: LeaseId, on_duty: bool) -> Result<(), Refusal> {
        self.leases.all.get_mut(&id).map(|lease| lease.on_duty = on_duty).ok_or(Refusal::LeaseEnded(id))
    }

    pub(crate) fn check_worker(&self, table: TableId, lease: LeaseId) -> Result<(), Refusal> {
        let has_duty = self.worker(Duty::Table(table)).is_some_and(|(worker, _)| worker == lease);
        if has_duty { Ok(()) } else { Err(Refusal::StaleWorker(lease)) }
    }
}

/// SplitMix64's finaliser.
pub(crate) fn mix(value: u64) -> u64 {
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}
