//! A second site: nodes that follow the log, copy its files to a store of their own, and serve the versions that are
//! whole there. `docs/sites.md` says what it promises.
//!
//! | module | job |
//! | --- | --- |
//! | `join` | which cluster and site a starting node's store makes it part of |
//! | `copy`, `source` | fetching files and serving what is whole; the first site's side of that |
//! | `collect` | deleting the copies that no node of the site needs |
//! | `standing` | how far each site has come |
//! | `checksum` | what a version holds, read from the store |
//! | `promote` | making the site a cluster of its own |

mod checksum;
mod collect;
mod copy;
mod join;
mod promote;
mod source;
mod standing;

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use fulmar_raft::{Service, blocking};
use fulmar_state::{Catalog, Entry, FileId, NodeId};
use fulmar_types::{Error, Result};
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

pub use self::checksum::Checksum;
pub(crate) use self::copy::Copies;
use self::copy::Wanted;
pub use self::join::site_promoted;
pub(crate) use self::join::{Membership, setup_for, until_promoted};
#[cfg(test)]
pub(crate) use self::promote::promote_on;
pub use self::promote::{Promotion, promote};
use self::standing::Standing;
pub use self::standing::{SiteRole, SiteStatus};
use crate::database::{Shared, stopped};

#[derive(Serialize, Deserialize)]
enum Request {
    /// These two go to the first site.
    Read(FileId, Range<u64>),
    Hold(Vec<FileId>),
    /// These two to another node of the same site.
    Copy(Wanted),
    Served,
    Standing,
}

#[derive(Serialize, Deserialize)]
enum Answer {
    Done,
    Bytes(Bytes),
    Standing(Standing),
}

impl Answer {
    fn into_bytes(self) -> Result<Bytes> {
        if let Self::Bytes(bytes) = self { Ok(bytes) } else { Err(Error::internal("another node sent no bytes")) }
    }
}

/// For every node that has peers.
pub(crate) fn listen(shared: &Arc<Shared>) {
    let weak = Arc::downgrade(shared);
    shared.node.answer(Service::Sites, move |_, request: Request| {
        let shared = weak.upgrade();
        async move { answer(&*shared.ok_or_else(stopped)?, request).await }
    });
}

async fn answer(shared: &Shared, request: Request) -> Result<Answer> {
    match request {
        Request::Read(file, range) => source::read(shared, file, range).await.map(Answer::Bytes),
        Request::Hold(files) => {
            source::hold(shared, &files);
            Ok(Answer::Done)
        }
        Request::Copy(file) => copy::copy_here(shared, file).await.map(|()| Answer::Done),
        Request::Served => {
            let served = shared.node.served();
            blocking(move || served.encode()).await.map(Answer::Bytes)
        }
        Request::Standing => Ok(Answer::Standing(Standing::of(shared))),
    }
}

/// Starts a second site's own work, and waits until the node has a version to serve.
pub(crate) async fn follow(shared: &Arc<Shared>, tasks: &mut JoinSet<()>) -> Result<()> {
    let node = &shared.node;
    tasks.spawn(copy::keep_copying(shared.clone()));
    tasks.spawn(copy::keep_serving(shared.clone()));
    tasks.spawn(collect::keep_collecting(shared.clone()));
    tasks.spawn(keep_up(shared.clone()));
    tasks.spawn({
        let shared = shared.clone();
        async move {
            shared.node.stop(until_promoted(&shared.files.store, shared.node.cluster_id(), &shared.options).await);
        }
    });
    let mut served = node.changed();
    while *served.borrow_and_update() == 0 {
        tokio::select! {
            biased;
            error = node.stopped() => return Err(error),
            moved = timeout(shared.options.lease_timeout, served.changed()) => if moved.is_err() {
                let bytes = shared.copies.missing_bytes(&node.latest());
                tracing::info!("waiting for a whole version, with {bytes} bytes still to copy");
            }
        }
    }
    Ok(())
}

/// A lease here says only that the node is up, so that the site's roots give it work.
async fn keep_up(shared: Arc<Shared>) {
    let node = &shared.node;
    loop {
        sleep(shared.options.tick).await;
        if node.roles().data && node.is_in_touch() && !node.latest().is_up(node.id()) {
            timeout(shared.options.lease_timeout, node.propose(Entry::BeginLease(node.id()))).await.ok();
        }
    }
}

/// The members of a node's site that follow the log, itself included.
fn neighbours(catalog: &Catalog, node: NodeId) -> Vec<NodeId> {
    let site = catalog.cluster().member(node).map(|own| &own.site);
    catalog.cluster().replicas().filter(|(_, member)| Some(&member.site) == site).map(|(id, _)| id).collect()
}

/// Logs why something fails that is tried again and again, but not each time.
#[derive(Default)]
struct Complaint(Option<String>);

impl Complaint {
    /// Whether it failed.
    fn note(&mut self, action: &str, outcome: Result<()>) -> bool {
        let cause = outcome.err().map(|error| error.to_string());
        if let Some(cause) = cause.as_ref().filter(|_| cause != self.0) {
            tracing::warn!("could not {action}, and will keep trying: {cause}");
        }
        self.0 = cause;
        self.0.is_some()
    }
}
