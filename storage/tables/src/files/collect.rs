//! Deletes the files that no reader on any node can reach.
//!
//! A node collects the files of its own leases, and the housekeeper those of leases that have ended. So whoever collects
//! a file can tell alone that it is *retired*: unnamed at some position of the log, and never to be named after it. A
//! node that has reached that position cannot take the file up anew. The collector asks each node with a lease to reach
//! it and to say whether it still holds the file, and deletes the file once none does.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use foldhash::HashSet;
use fulmar_raft::Service;
use fulmar_state::{Catalog, Duty, FileId, LeaseId, NodeId};
use fulmar_types::{Error, Result, SqlState};
use futures::future::join_all;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, timeout};

use super::{FILES_AT_ONCE, NamedIds, Registry};
use crate::database::{Shared, stopped};

const ANSWER_WITHIN: Duration = Duration::from_secs(2);
/// In lease timeouts: when the store is listed again for uploads that were on their way, and when in any case.
const LATE_UPLOADS_AFTER: u32 = 3;
const LIST_EVERY: u32 = 60;

/// What one pass leaves to the next.
#[derive(Default)]
pub(super) struct Collector {
    /// Retired files that nothing here holds, until their deletion is known to have succeeded.
    condemned: BTreeSet<FileId>,
    /// The count of ended leases at the last listing, if this node has been the housekeeper since.
    swept_leases: Option<u64>,
    list_at: Option<Instant>,
}

/// Which of the files does a node hold, once it has reached the position?
#[derive(Serialize, Deserialize)]
struct Inquiry {
    position: u64,
    files: Vec<FileId>,
}

impl Shared {
    /// One pass. If it fails or is dropped, the next goes on.
    pub async fn collect(&self) -> Result<()> {
        let collector = &mut *self.files.collector.lock().await;
        self.settle_doubts().await;
        let listed = self.find_orphans(collector).await;
        self.files.free_retired();
        let catalog = self.condemn(&mut collector.condemned);
        let free = self.held_nowhere(&catalog, &collector.condemned).await;
        self.delete(&free, &mut collector.condemned).await.and(listed)
    }

    /// After a fence, an entry whose outcome was unknown is in the catalog here or never will be.
    async fn settle_doubts(&self) {
        let count = self.files.in_doubt.lock().len();
        if count > 0 && self.node.failure().is_none() && self.node.can_serve() && self.node.fence().await.is_ok() {
            self.files.in_doubt.lock().drain(..count);
        }
    }

    /// Enters into the registry what the store has and nobody may know of: the files of a node that has gone, and
    /// uploads that arrived after they were given up.
    async fn find_orphans(&self, collector: &mut Collector) -> Result<()> {
        // Nothing else writes to a lone server's folder, and its start has cleared that.
        if !self.node.has_peering() && !self.files.store.is_remote() {
            return Ok(());
        }
        let (now, lease_timeout) = (Instant::now(), self.options.lease_timeout);
        let (soon, at_the_latest) = (now + lease_timeout * LATE_UPLOADS_AFTER, now + lease_timeout * LIST_EVERY);
        let ended = self.has_duty(Duty::Housekeeping).then(|| self.node.catalog().ended_leases());
        let is_new = ended.is_some() && ended != collector.swept_leases;
        let list_at = collector.list_at.get_or_insert(at_the_latest);
        if is_new || now >= *list_at {
            let listed = self.files.store.list().await?;
            // The lock is taken for each, since views wait for it.
            for id in listed.into_iter().filter(|id| !collector.condemned.contains(id)) {
                self.files.registry.lock().enter(id);
            }
            *list_at = if is_new { soon } else { at_the_latest };
        }
        collector.swept_leases = ended;
        if self.files.has_lost_upload.swap(false, Relaxed) {
            *list_at = soon;
        }
        Ok(())
    }

    /// Forgets the files that are neither named nor held here, and condemns those of them that are this node's to
    /// collect. Returns the catalog that it went by.
    fn condemn(&self, condemned: &mut BTreeSet<FileId>) -> Arc<Catalog> {
        let mut registry = self.files.registry.lock();
        let (catalog, _, unnamed) = self.release_unnamed(&mut registry);
        let own = self.files.leases.lock().clone();
        let is_housekeeper = catalog.worker(Duty::Housekeeping).is_some_and(|(lease, _)| own.contains(&lease));
        let has_ended = |lease: LeaseId| catalog.has_granted(lease) && catalog.lease(lease).is_none();
        let unused = unnamed.into_iter().filter(|&id| registry.forget(id));
        condemned.extend(unused.filter(|id| own.contains(&id.lease) || (is_housekeeper && has_ended(id.lease))));
        catalog
    }

    /// Leaves only readers and writers holding the files that the latest catalog does not name. Gives that catalog, the
    /// files that it names, and the others that are known here.
    fn release_unnamed(&self, registry: &mut Registry) -> (Arc<Catalog>, NamedIds, HashSet<FileId>) {
        let catalog = self.node.catalog();
        self.files.refresh(registry, &catalog);
        let named = NamedIds::of(&catalog);
        // Old versions' files must be deleted once history has passed, even if nobody here has read them.
        named.others.iter().for_each(|&id| _ = registry.enter(id));
        let unnamed = registry.unnamed(&named);
        self.files.past.release(&unnamed);
        self.files.kept.retain(|id| !unnamed.contains(&id));
        (catalog, named, unnamed)
    }

    /// None, unless every other node that has a lease answers. One that stays silent loses its lease in time.
    async fn held_nowhere(&self, catalog: &Catalog, condemned: &BTreeSet<FileId>) -> Vec<FileId> {
        let others = || catalog.replica_leases().map(|(_, lease)| lease).filter(|lease| lease.node != self.node.id());
        if condemned.is_empty() || others().any(|lease| !lease.on_duty) {
            return Vec::new();
        }
        let inquiry = Inquiry { position: self.node.position(), files: condemned.iter().copied().collect() };
        let ask = |node| timeout(ANSWER_WITHIN, self.node.ask::<_, Vec<FileId>>(node, Service::Files, &inquiry));
        let mut free = condemned.clone();
        for answer in join_all(others().map(|lease| ask(lease.node))).await {
            let Ok(Ok(held)) = answer else { return Vec::new() };
            for id in held {
                free.remove(&id);
            }
        }
        free.into_iter().collect()
    }

    async fn delete(&self, free: &[FileId], condemned: &mut BTreeSet<FileId>) -> Result<()> {
        let (store, mut outcome) = (&self.files.store, Ok(()));
        for ids in free.chunks(if store.is_remote() { FILES_AT_ONCE } else { 1 }) {
            for (id, deleted) in ids.iter().zip(join_all(ids.iter().map(|&id| store.delete(id))).await) {
                match deleted {
                    Ok(()) => drop(condemned.remove(id)),
                    Err(error) => outcome = Err(error),
                }
            }
            // Each further call to a store that is down would take as long to fail.
            if outcome.is_err() && store.is_remote() {
                break;
            }
        }
        outcome
    }

    /// Those of the files that a node holds once it has reached the position, in the same order.
    pub async fn held_by(&self, node: NodeId, position: u64, files: Vec<FileId>) -> Result<Vec<FileId>> {
        let silent = |_| Error::new(SqlState::ConnectionFailure, format!("node {node} did not answer in time"));
        timeout(ANSWER_WITHIN * 2, self.node.ask(node, Service::Files, &Inquiry { position, files }))
            .await
            .map_err(silent)?
    }

    async fn held_here(&self, Inquiry { position, mut files }: Inquiry) -> Result<Vec<FileId>> {
        let behind = |_| Error::new(SqlState::CannotConnectNow, "this node is behind the log");
        timeout(ANSWER_WITHIN, self.node.reach(position)).await.map_err(behind)??;
        let mut registry = self.files.registry.lock();
        let (_, named, _) = self.release_unnamed(&mut registry);
        files.retain(|id| named.contains(id) || registry.is_held(*id));
        Ok(files)
    }

    /// Why the store lacks a file that a reader holds: `error` itself if the file should be there.
    async fn explain_missing(&self, id: FileId, error: Error) -> Error {
        let is_current = self.node.catch_up(Duration::ZERO).await.is_ok();
        if is_current && NamedIds::of(&self.node.catalog()).contains(&id) {
            return error;
        }
        let path = self.files.store.path(id);
        Error::new(SqlState::SnapshotTooOld, "snapshot too old")
            .detail(format!(
                "File \"{}\" was deleted while this node was out of touch with its cluster.",
                path.display()
            ))
            .hint("Run the transaction again.")
    }
}

/// Lets the other nodes ask which files this one holds, and readers here learn that they did not ask.
pub(crate) fn serve_cluster(shared: &Arc<Shared>) {
    shared.files.store.share();
    let weak = Arc::downgrade(shared);
    shared.files.store.explain_missing_by(Box::new(move |id, error| {
        let shared = weak.upgrade();
        Box::pin(async move {
            let Some(shared) = shared else { return error };
            shared.explain_missing(id, error).await
        })
    }));
    let weak = Arc::downgrade(shared);
    shared.node.answer(Service::Files, move |_, inquiry: Inquiry| {
        let shared = weak.upgrade();
        async move { shared.ok_or_else(stopped)?.held_here(inquiry).await }
    });
}
