//! Takes this node's lease, takes another if it is ended, and on the leader ends those of nodes that have gone.
//!
//! A lease has no time in the log and is never renewed there, so an idle cluster writes nothing. The leader judges by
//! the answers to its heartbeats. If it judges wrongly, work is lost but no data: apply refuses what an ended lease wrote.
//! A data server outside Raft cannot propose, so the leader begins its lease when it hears from it, and judges it here.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use fulmar_raft::Node;
use fulmar_state::{Catalog, Duty, Entry, Lease, LeaseId, NodeId, Outcome};
use fulmar_types::{Error, Result, SqlState};
use tokio::time::sleep;

use crate::database::Shared;
use crate::files::Store;

/// A silent node loses its duties after this fraction of the time that ends its lease. Writers may be waiting for its
/// flushes, and a duty that moves needlessly costs little.
const OFF_DUTY_SHARE: u32 = 5;
const LOOKS_PER_TIMEOUT: u32 = 50;
const RETRY_AFTER: Duration = Duration::from_secs(1);

/// Claims a store that has no owner, ends this node's earlier leases and begins a new one. Waits for a majority.
pub(crate) async fn take_over(node: &Node, store: &Store, is_owned: bool) -> Result<LeaseId> {
    let lacks_majority = |error: &Error| {
        matches!(error.state(), SqlState::CannotConnectNow | SqlState::TransactionResolutionUnknown)
            && node.has_peering()
            && node.failure().is_none()
    };
    loop {
        match try_to_take_over(node, store, is_owned).await {
            Err(error) if lacks_majority(&error) => tracing::warn!("waiting for a lease: {error}"),
            taken => return taken,
        }
        sleep(RETRY_AFTER).await;
    }
}

async fn try_to_take_over(node: &Node, store: &Store, is_owned: bool) -> Result<LeaseId> {
    store.prepare()?;
    let mut orphans = store.list().await?;
    // Another node may have taken a lease and written under it a moment ago.
    node.catch_up(Duration::ZERO).await?;
    let catalog = node.catalog();
    // Without this, a lost or swapped log would make every file look like an orphan.
    if let Some(&stranger) = orphans.iter().find(|id| !catalog.has_granted(id.lease)) {
        return Err(newer_than_log(&store.path(stranger)));
    }
    if !is_owned && catalog.has_granted(LeaseId(1)) && store.owner().await?.is_none() {
        return Err(not_the_store(store));
    }
    if !is_owned {
        store.claim(node.cluster_id()).await?;
    }
    for (id, lease) in catalog.replica_leases() {
        if lease.node == node.id() || !is_member(&catalog, lease.node) {
            node.propose(Entry::EndLease(id)).await?;
        }
    }
    // With no lease left nobody reads, and the orphans can make room before anything more is written.
    let catalog = node.catalog();
    if catalog.replica_leases().next().is_none() {
        for file in catalog.named_files() {
            orphans.remove(&file.id);
        }
        for orphan in orphans {
            store.delete(orphan).await?;
        }
    }
    begin(node).await
}

async fn begin(node: &Node) -> Result<LeaseId> {
    match node.propose(Entry::BeginLease(node.id())).await? {
        Outcome::Lease(lease) => Ok(lease),
        other => Err(Error::internal(format!("a request for a lease was answered with {other:?}"))),
    }
}

pub(crate) async fn keep_leased(shared: Arc<Shared>) {
    while shared.node.failure().is_none() {
        sleep(shared.options.lease_timeout / LOOKS_PER_TIMEOUT).await;
        if let Err(error) = tend_own(&shared).await.and(judge_others(&shared).await) {
            tracing::debug!("could not bring the leases up to date, and will try again: {error}");
        }
    }
}

async fn tend_own(shared: &Shared) -> Result<()> {
    let pause = shared.options.lease_timeout / OFF_DUTY_SHARE;
    let can_work = shared.node.is_alone() || !shared.files.store.is_failing(pause).await;
    let (node, catalog, own) = (&shared.node, shared.node.catalog(), shared.files.lease());
    // A request whose answer was lost may have begun one too.
    let mut strays = catalog.replica_leases().filter(|&(id, lease)| lease.node == node.id() && id != own);
    match (catalog.lease(own), strays.next()) {
        (None, _) => {
            shared.files.write_under(begin(node).await?);
            tracing::warn!("this node's lease was ended while it was out of touch, and it has taken another");
        }
        // The leader cannot tell that a node has caught up. Reading of its own absence shows that it has.
        (Some(Lease { on_duty, .. }), _) if on_duty != can_work => {
            node.propose(Entry::SetOnDuty { lease: own, on_duty: can_work }).await?;
            if !can_work {
                tracing::warn!("this node cannot write to the store, so others take over its upkeep");
            }
        }
        (_, Some((stray, _))) => drop(node.propose(Entry::EndLease(stray)).await?),
        _ => {}
    }
    Ok(())
}

async fn judge_others(shared: &Shared) -> Result<()> {
    let (node, timeout) = (&shared.node, shared.options.lease_timeout);
    if !node.is_leader() {
        return Ok(());
    }
    let catalog = node.catalog();
    for (id, lease) in catalog.lease_holders().filter(|(_, lease)| lease.node != node.id()) {
        let silence = node.silence(lease.node).unwrap_or_default();
        if silence >= timeout || !is_member(&catalog, lease.node) {
            node.propose(Entry::EndLease(id)).await?;
            tracing::warn!("ended the lease of node {}, which has gone", lease.node.0);
        } else if lease.on_duty && silence >= timeout / OFF_DUTY_SHARE {
            node.propose(Entry::SetOnDuty { lease: id, on_duty: false }).await?;
            tracing::info!("node {} does not answer, so others take over its work", lease.node.0);
        }
    }
    Ok(())
}

fn is_member(catalog: &Catalog, node: NodeId) -> bool {
    catalog.cluster().member(node).is_some()
}

impl Shared {
    /// As far as this node has applied the log. Apply has the last word.
    pub fn has_duty(&self, duty: Duty) -> bool {
        self.node.catalog().worker(duty).is_some_and(|(lease, _)| lease == self.files.lease())
    }

    /// Whether background work for the duty is this node's, and could commit.
    pub fn can_work_on(&self, duty: Duty) -> bool {
        self.has_duty(duty) && (self.node.is_alone() || self.node.can_serve())
    }
}

pub(crate) fn newer_than_log(file: &Path) -> Error {
    Error::new(SqlState::DataCorrupted, format!("file \"{}\" is newer than the log", file.display()))
        .detail("The log is missing or is another database's.")
}

fn not_the_store(store: &Store) -> Error {
    Error::new(SqlState::ObjectNotInPrerequisiteState, format!("store \"{}\" is not this database's", store.name()))
        .detail(format!("The database has had a store before, and \"{}\" is missing.", store.marker_path().display()))
        .hint("Correct --store, or move the files there with fulmar move-store.")
}
