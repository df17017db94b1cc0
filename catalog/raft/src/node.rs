//! A running member of the group, as the layers above see it.
//!
//! The methods return boxed futures so that openraft is compiled in this crate, and not again in each caller.

mod standby;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use fulmar_state::{Catalog, ClusterChange, ClusterId, Entry, NodeId, Outcome, Refusal, Roles};
use fulmar_types::{Error, Result};
use futures::FutureExt;
use futures::future::BoxFuture;
use openraft::ServerState;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinSet;

use crate::cluster::{Handler, Leadership, Messenger, NodeStatus, Peers, Replica, Service, Typed, decode, encode};
use crate::folder::Folder;
use crate::group::{Group, accepted, enrolment, needs_peering, shutting_down};
use crate::identity::Setup;
use crate::log::{Log, holds_log};
use crate::mirror::Mirror;
use crate::seam::disk::Disk;
use crate::seam::host::blocking;
use crate::state_machine::{LogSize, StateMachine};
use crate::tuning::Tuning;

/// Dropping a node without [`Node::shutdown`] leaves its folder as a crash would.
pub struct Node {
    replica: Arc<Replica>,
    /// The same as the replica's, one pointer nearer to every statement.
    machine: StateMachine,
    tasks: parking_lot::Mutex<JoinSet<()>>,
    _release: Release,
}

/// Frees the folder and the address however far a start got.
struct Release(Log, Setup);

impl Drop for Release {
    fn drop(&mut self) {
        self.1.peering.iter().for_each(|peering| peering.transport.close());
        self.0.abandon();
    }
}

impl Node {
    /// A single server.
    pub fn open(dir: impl AsRef<Path>, disk: Arc<dyn Disk>) -> BoxFuture<'static, Result<Self>> {
        Self::open_with(dir.as_ref(), disk, Tuning::default())
    }

    pub fn open_with(dir: &Path, disk: Arc<dyn Disk>, tuning: Tuning) -> BoxFuture<'static, Result<Self>> {
        Self::open_in(dir, disk, tuning, Setup::default())
    }

    /// Locks `dir`, creating it if need be. Returns once this node is a member and has every commit, and so waits for
    /// as long as there is no majority. A node of a second site waits only to be admitted, at its first start.
    pub fn open_in(dir: &Path, disk: Arc<dyn Disk>, tuning: Tuning, setup: Setup) -> BoxFuture<'static, Result<Self>> {
        let folder = Folder::new(dir, disk);
        async move {
            let (recovering, asked) = (folder.clone(), setup.clone());
            let (log, machine) = blocking(move || StateMachine::recover(recovering, tuning, &asked)).await?;
            let release = Release(log.clone(), setup.clone());
            let runtime = setup.peering.as_ref().and_then(|peering| peering.transport.runtime());
            let runtime = runtime.unwrap_or_else(Handle::current);
            let peers = Peers::admitted(machine.identity(), setup.peering, &log, tuning).await?;
            let starting = Group::start(folder, log, machine.clone(), peers.clone(), tuning);
            let group = runtime.spawn(starting).await.map_err(|_| shutting_down())??;
            let replica = Arc::new(Replica::new(group, peers, runtime));
            let node = Self { tasks: replica.start().into(), replica, machine, _release: release };
            if node.is_standby() {
                node.take_part_later();
            } else if node.has_peering() {
                node.replica.take_part().await?;
                node.replica.heed_successor().await?
            } else {
                node.lead_alone().await?
            }
            Ok(node)
        }
        .boxed()
    }

    async fn lead_alone(&self) -> Result<()> {
        let group = &self.replica.group;
        group.raft.wait(None).state(ServerState::Leader, "start").await.map_err(|e| group.stopped(e))?;
        // Entries apply in order, so the answer to this one means that the whole log has been.
        group.raft.write_blank().await.map_err(|e| group.stopped(e))?;
        if !self.is_alone() {
            return Err(needs_peering());
        }
        let own = enrolment(self.machine.identity(), None, &group.tuning);
        accepted(group.append_own(Entry::Cluster(ClusterChange::Enrol(own))).await?)?;
        self.replica.note_leader(Some(Leadership { node: group.id, term: self.replica.term() }));
        Ok(())
    }

    /// Whether one has ever started in `dir`.
    pub fn is_in(dir: &Path, disk: &Arc<dyn Disk>) -> bool {
        disk.list(dir).is_ok_and(|names| holds_log(&names))
    }

    pub fn id(&self) -> NodeId {
        self.replica.group.id
    }

    pub fn cluster_id(&self) -> ClusterId {
        self.machine.identity().cluster
    }

    /// Whether other nodes may join it.
    #[inline]
    pub fn has_peering(&self) -> bool {
        self.replica.peers.peering().is_some()
    }

    /// Whether none has.
    #[inline]
    pub fn is_alone(&self) -> bool {
        self.machine.is_alone()
    }

    /// None at all once it is being removed.
    pub fn roles(&self) -> Roles {
        let catalog = self.latest();
        let member = catalog.cluster().member(self.id()).filter(|member| !member.is_leaving);
        member.map_or(Roles { root: false, meta: false, data: false }, |member| member.roles)
    }

    /// The catalog as it is applied here, without a lock. It holds every proposal that this node has answered.
    /// In a second site it is the one that is served, which may be older.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.machine.mirror().map_or_else(|| self.machine.catalog(), Mirror::catalog)
    }

    /// Returns once the entry is durable on a majority and applied here. It is applied at most once.
    ///
    /// After 08007, a failure of the log, or if the future is dropped, it may still commit. After any other error it
    /// will not.
    pub fn propose(&self, entry: Entry) -> BoxFuture<'_, Result<Outcome>> {
        let unless_fenced = |outcome| match outcome {
            Ok(Outcome::Refused(Refusal::Fenced(successor))) => Err(successor.refusal()),
            outcome => outcome,
        };
        if !self.has_peering() {
            self.replica.group.append_own(entry).map(unless_fenced).boxed()
        } else if self.is_standby() && matches!(entry, Entry::Commit(_) | Entry::Sequence(_)) {
            std::future::ready(Err(self.read_only("a commit"))).boxed()
        } else {
            self.replica.propose(Some(entry)).map(unless_fenced).boxed()
        }
    }

    /// Once this returns, each earlier proposal of this process has been applied here or never will be.
    pub fn fence(&self) -> BoxFuture<'_, Result<()>> {
        self.replica.fence().boxed()
    }

    /// Whether [`Self::catalog`] is known to hold every commit that anyone saw more than `max_staleness` ago.
    #[inline]
    pub fn is_current(&self, max_staleness: Duration) -> bool {
        self.is_alone()
            || match self.machine.mirror() {
                Some(mirror) => mirror.is_current(max_staleness),
                None => self.replica.is_current(max_staleness),
            }
    }

    /// Makes that true as of this call. 57P03 without a majority.
    pub fn catch_up(&self, max_staleness: Duration) -> BoxFuture<'_, Result<()>> {
        async move {
            match self.machine.mirror() {
                _ if self.is_current(max_staleness) => Ok(()),
                Some(mirror) => self.catch_up_in(mirror).await,
                None => self.replica.catch_up().await,
            }
        }
        .boxed()
    }

    /// Whether it can commit, as far as it has lately learnt. A second site needs nobody to serve.
    pub fn can_serve(&self) -> bool {
        self.failure().is_none() && (self.is_standby() || self.is_in_touch())
    }

    /// A count of entries that covers all that this node has applied, or has told others is committed.
    pub fn position(&self) -> u64 {
        self.machine.covering_position().max(self.replica.peers.announced())
    }

    /// Waits until [`Self::catalog`] holds that many. 57P03 if they stop coming.
    pub fn reach(&self, position: u64) -> BoxFuture<'_, Result<()>> {
        let patience = self.replica.group.tuning.timing.patience;
        match self.machine.mirror() {
            Some(mirror) => mirror.reach(position, patience).boxed(),
            None => self.replica.reach(position, patience).boxed(),
        }
    }

    /// How many entries [`Self::catalog`] holds.
    pub fn changed(&self) -> watch::Receiver<u64> {
        self.machine.mirror().map_or_else(|| self.machine.watch_position(), Mirror::watch_position)
    }

    /// As far as this node knows.
    pub fn leader(&self) -> Option<Leadership> {
        self.replica.leader()
    }

    pub fn watch_leader(&self) -> watch::Receiver<Option<Leadership>> {
        self.replica.watch_leader()
    }

    pub fn is_leader(&self) -> bool {
        self.replica.is_leader()
    }

    /// For how long a node has not answered. Only a leader that a majority answers can tell.
    pub fn silence(&self, node: NodeId) -> Option<Duration> {
        self.replica.silence(node)
    }

    pub fn messenger(&self) -> Messenger {
        self.replica.messenger()
    }

    /// The handler runs on the calling runtime, and to its end even if its caller has gone.
    pub fn serve(&self, service: Service, handler: Arc<dyn Handler>) {
        self.replica.services.register(service, handler);
    }

    /// 08006 if the node cannot be reached. The caller sets the time limit. A request may be handled more than once.
    pub fn call(&self, to: NodeId, service: Service, request: Bytes) -> BoxFuture<'_, Result<Bytes>> {
        self.replica.call_service(to, service, request).boxed()
    }

    /// [`Self::serve`] for a function of typed requests.
    pub fn answer<Q, A, F>(&self, service: Service, handle: impl Fn(NodeId, Q) -> F + Send + Sync + 'static)
    where
        Q: DeserializeOwned + 'static,
        A: Serialize,
        F: Future<Output = Result<A>> + Send + 'static,
    {
        self.serve(service, Arc::new(Typed::new(handle)));
    }

    /// [`Self::call`] for typed requests.
    pub fn ask<'a, Q: Serialize, A: DeserializeOwned>(
        &'a self,
        to: NodeId,
        service: Service,
        request: &Q,
    ) -> BoxFuture<'a, Result<A>> {
        let request = encode(request);
        async move { decode(&self.call(to, service, request?).await?) }.boxed()
    }

    /// Every member as the leader sees it or, if none answers, as this node does.
    pub fn status(&self) -> BoxFuture<'_, Result<Vec<NodeStatus>>> {
        self.replica.status().boxed()
    }

    /// This and the next four return once the change has taken effect.
    pub fn set_roles(&self, node: NodeId, roles: Roles) -> BoxFuture<'_, Result<()>> {
        self.replica.change(ClusterChange::SetRoles(node, roles)).boxed()
    }

    pub fn move_to_set(&self, node: NodeId, set: &str) -> BoxFuture<'_, Result<()>> {
        self.replica.change(ClusterChange::MoveToSet(node, set.into())).boxed()
    }

    pub fn remove(&self, node: NodeId) -> BoxFuture<'_, Result<()>> {
        self.replica.change(ClusterChange::Leave(node)).boxed()
    }

    pub fn set_feature_level(&self, level: u32) -> BoxFuture<'_, Result<()>> {
        self.replica.change(ClusterChange::SetFeatureLevel(level)).boxed()
    }

    pub fn make_leader(&self, node: NodeId) -> BoxFuture<'_, Result<()>> {
        self.replica.make_leader(node).boxed()
    }

    /// Why no proposal can commit any more: a failed write, a shutdown, or removal from the cluster.
    pub fn failure(&self) -> Option<Error> {
        self.replica.group.failure()
    }

    /// Returns when a node with peering has been removed, or its log has failed. It is of no more use to them.
    pub fn stopped(&self) -> BoxFuture<'_, Error> {
        if self.has_peering() { self.replica.group.failed().boxed() } else { std::future::pending().boxed() }
    }

    pub fn log_size(&self) -> LogSize {
        self.machine.log_size()
    }

    /// Stores a snapshot and deletes the log that it covers.
    pub fn snapshot(&self) -> BoxFuture<'_, Result<()>> {
        // As a task of its own, because a caller that gave up half way would leave a file being written.
        let replica = Arc::clone(&self.replica);
        async move { tokio::spawn(async move { replica.snapshot().await }).await.map_err(Error::internal)? }.boxed()
    }

    /// Passes the lead to another voter, if this node has it and one is up.
    pub fn retire(&self) -> BoxFuture<'_, ()> {
        self.replica.retire().boxed()
    }

    /// Hands the lead over, seals the log and releases the folder. Later proposals are refused.
    pub fn shutdown(&self) -> BoxFuture<'_, Result<()>> {
        async move {
            self.replica.retire().await;
            let stopped = self.replica.group.shutdown().await;
            self.tasks.lock().abort_all();
            self.replica.peers.peering().iter().for_each(|peering| peering.transport.close());
            stopped
        }
        .boxed()
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        self.replica.group.fail(shutting_down());
    }
}
