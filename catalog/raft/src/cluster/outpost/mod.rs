//! A member outside Raft: a data server with no other role.
//!
//! It enrols as any node does, and from then on only tells the leader that it lives. Nobody waits for it, and it holds
//! nothing that the cluster could lose.
//!
//! | module | job |
//! | --- | --- |
//! | `record` | what its folder keeps |
//! | `heartbeat` | finding the leader, and being counted as up |
//! | `calls` | asking and answering other nodes |

mod calls;
mod heartbeat;
mod record;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use fulmar_state::{ClusterId, NodeId};
use fulmar_types::{Error, Result};
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::Instant;

use self::record::Record;
use super::join::{Waiting, unless_worth_another_round};
use super::services::Services;
use super::{Messenger, Peers, no_majority};
use crate::folder::Folder;
use crate::group::{enrolment, needs_peering, shutting_down};
use crate::identity::{Identity, Peering, Setup};
use crate::tuning::{Timing, Tuning};
use crate::{Disk, FolderLock, blocking};

/// Dropping it without [`Outpost::withdraw`] is as a crash.
pub struct Outpost {
    post: Arc<Post>,
    heartbeat: Mutex<JoinSet<()>>,
    lock: Mutex<Option<FolderLock>>,
}

struct Post {
    peers: Peers,
    peering: Peering,
    timing: Timing,
    services: Services,
    folder: Folder,
    record: Mutex<Record>,
    /// Where the last beat was noted, unless one has failed since.
    leader: Mutex<Option<String>>,
    /// The members that it has had to ask for.
    located: Mutex<BTreeMap<NodeId, String>>,
    noted_at: watch::Sender<Option<Instant>>,
    failure: watch::Sender<Option<Error>>,
}

impl Outpost {
    /// Locks `dir`, creating it if need be. Returns once this start is enrolled, and so waits for a majority.
    pub fn open(dir: &Path, disk: Arc<dyn Disk>, tuning: Tuning, setup: Setup) -> BoxFuture<'static, Result<Self>> {
        let folder = Folder::new(dir, disk);
        async move {
            let peering = setup.peering.clone().ok_or_else(needs_peering)?;
            let opening = folder.clone();
            let (lock, mut record) = blocking(move || begin_start(&opening, &setup)).await?;
            record.identity.node = Some(enrol(&record, &peering, tuning).await?);
            let post = Arc::new(Post {
                peers: Peers::new(record.identity.cluster, record.identity.node, Some(peering.clone()), tuning),
                peering,
                timing: tuning.timing,
                services: Services::default(),
                folder,
                record: Mutex::new(record),
                leader: Mutex::default(),
                located: Mutex::default(),
                noted_at: watch::Sender::new(None),
                failure: watch::Sender::new(None),
            });
            post.save().await?;
            post.peering.transport.listen(post.receiver());
            Ok(Self { post, heartbeat: Mutex::default(), lock: Mutex::new(Some(lock)) })
        }
        .boxed()
    }

    /// Whether one has ever started in `dir`.
    pub fn is_in(dir: &Path, disk: &Arc<dyn Disk>) -> bool {
        Record::is_in(dir, disk)
    }

    /// The cluster that has admitted it, if its folder can be read. Blocks.
    pub fn cluster_in(dir: &Path, disk: Arc<dyn Disk>) -> Option<ClusterId> {
        let identity = Record::load(&Folder::new(dir, disk)).ok()??.identity;
        identity.node.map(|_| identity.cluster)
    }

    /// Verifies a stopped one's folder. Gives its cluster, and its id if it has been admitted. Blocks.
    pub fn read(dir: &Path, disk: Arc<dyn Disk>) -> Result<Option<(ClusterId, Option<NodeId>)>> {
        let folder = Folder::new(dir, disk);
        let _lock = folder.lock()?;
        Ok(Record::load(&folder)?.map(|record| (record.identity.cluster, record.identity.node)))
    }

    pub fn id(&self) -> NodeId {
        self.post.peers.id()
    }

    pub fn cluster_id(&self) -> ClusterId {
        self.post.peers.cluster()
    }

    pub fn messenger(&self) -> Messenger {
        Messenger::new(&self.post.peers, &self.post)
    }

    /// Starts the heartbeat, and returns once the catalog has this node as up. To be called once.
    pub fn report(&self) -> BoxFuture<'_, Result<()>> {
        async move {
            let runtime = self.post.peering.transport.runtime().unwrap_or_else(Handle::current);
            self.heartbeat.lock().spawn_on(Arc::clone(&self.post).keep_beating(), &runtime);
            let mut noted = self.post.noted_at.subscribe();
            tokio::select! {
                biased;
                error = self.stopped() => Err(error),
                _ = noted.wait_for(Option::is_some) => Ok(()),
            }
        }
        .boxed()
    }

    /// Whether a leader has lately noted a beat.
    pub fn can_serve(&self) -> bool {
        let Post { noted_at, failure, timing, .. } = &*self.post;
        failure.borrow().is_none() && noted_at.borrow().is_some_and(|at| at.elapsed() < timing.alive() + timing.probe())
    }

    /// Returns when it has been removed from its cluster, or a copy of its folder has taken its place.
    pub fn stopped(&self) -> BoxFuture<'static, Error> {
        let mut failure = self.post.failure.subscribe();
        async move {
            let failure = failure.wait_for(Option::is_some).await.ok().and_then(|failure| failure.clone());
            failure.unwrap_or_else(shutting_down)
        }
        .boxed()
    }

    /// Stops the heartbeat, and ends the lease if a leader can be reached soon. Calls are still answered.
    pub fn withdraw(&self) -> BoxFuture<'_, ()> {
        let mut heartbeat = std::mem::take(&mut *self.heartbeat.lock());
        async move {
            heartbeat.shutdown().await;
            self.post.beat_for_the_last_time().await;
        }
        .boxed()
    }

    /// Frees the address and the folder.
    pub fn close(&self) {
        self.post.fail(shutting_down());
        self.post.peering.transport.close();
        self.lock.lock().take();
    }
}

impl Drop for Outpost {
    fn drop(&mut self) {
        self.close();
    }
}

/// The start is counted on disk before the cluster hears of it.
fn begin_start(folder: &Folder, setup: &Setup) -> Result<(FolderLock, Record)> {
    let lock = folder.create_and_lock()?;
    let (identity, replicas) = Record::load(folder)?.map(|record| (record.identity, record.replicas)).unzip();
    let record = Record { identity: Identity::for_start(identity, setup)?, replicas: replicas.unwrap_or_default() };
    record.store(folder)?;
    Ok((lock, record))
}

async fn enrol(record: &Record, peering: &Peering, tuning: Tuning) -> Result<NodeId> {
    let peers = Peers::new(record.identity.cluster, None, Some(peering.clone()), tuning);
    let (own, mut waiting) = (enrolment(record.identity, Some(peering), &tuning), Waiting::new(tuning.timing));
    let addresses = contacts(record, peering);
    for (attempt, address) in addresses.iter().cycle().enumerate() {
        match peers.enrol_at(address.clone(), &own).await {
            Ok(node) => return Ok(node),
            Err(error) if record.identity.node.is_none() => waiting.after(error).await?,
            Err(error) => waiting.after(unless_worth_another_round(error, attempt, addresses.len())).await?,
        }
    }
    Err(no_majority().hint("It knows no other node. Pass --join."))
}

/// Every address at which the leader might be found, or named.
fn contacts(record: &Record, peering: &Peering) -> Vec<String> {
    let addresses: BTreeSet<_> = record.replicas.values().chain(&peering.join).collect();
    addresses.into_iter().filter(|&address| *address != peering.advertise).cloned().collect()
}

impl Post {
    async fn save(&self) -> Result<()> {
        let (record, folder) = (self.record.lock().clone(), self.folder.clone());
        blocking(move || record.store(&folder)).await
    }

    /// The first failure stands.
    fn fail(&self, error: Error) {
        self.failure.send_modify(|failure| _ = failure.get_or_insert(error));
    }
}
