//! The open folder of a data server outside Raft. It holds the node's identity and its disk cache, and no data.

use std::path::Path;
use std::sync::Arc;

use fulmar_raft::{Disk, Messenger, Node, Outpost, RealDisk, blocking};
use fulmar_state::{Catalog, LeaseId, NodeId};
use fulmar_types::{Error, Result, SqlState};
use tokio_util::task::AbortOnDropHandle;

use crate::database::LOG_FOLDER;
use crate::delegate;
use crate::files::{Cache, Files, Store};
use crate::site::{Membership, setup_for, until_promoted};
use crate::{Depot, Options, StoreLocation};

const MEMBER_FOLDER: &str = "member";

pub struct DataServer {
    outpost: Outpost,
    depot: Depot,
    /// Only in a second site, whose promotion it watches for.
    standby: Option<Options>,
    /// Runs other nodes' jobs.
    desk: AbortOnDropHandle<()>,
}

impl DataServer {
    /// Opens a folder, creating it if need be. Returns once the node is a member, and so waits for a majority. Nobody
    /// sends it work before [`Self::take_work`].
    pub async fn open(dir: &Path, options: Options) -> Result<Self> {
        Self::open_on(dir, Arc::new(RealDisk), options).await
    }

    /// Every file goes through `disk`.
    pub async fn open_on(dir: &Path, disk: Arc<dyn Disk>, options: Options) -> Result<Self> {
        if Node::is_in(&dir.join(LOG_FOLDER), &disk) {
            return Err(other_kind("this data folder has a log, and a node whose only role is data keeps none"));
        }
        let store = Store::open(disk.clone(), dir, &options.store, options.reserved_bytes);
        store.share();
        let known = Outpost::cluster_in(&dir.join(MEMBER_FOLDER), disk.clone());
        let membership = Membership { dir, state: MEMBER_FOLDER, known, may_end: true };
        let setup = setup_for(membership, &disk, &store, &options).await?;
        let standby = setup.is_standby.then(|| options.clone());
        // Its lock stands for the whole folder.
        let outpost = Outpost::open(&dir.join(MEMBER_FOLDER), disk, options.log, setup).await?;
        let cache = Cache::open(dir, outpost.cluster_id(), &options).await?;
        let files = Arc::new(Files::new(store, LeaseId::default(), cache, &Catalog::default(), &options));
        let depot = Depot::open(outpost.messenger(), dir, files);
        crate::serving::serve_roots(&depot);
        let desk = AbortOnDropHandle::new(tokio::spawn(delegate::serve(&depot, &options)));
        Ok(Self { outpost, depot, standby, desk })
    }

    /// Verifies a stopped data server's folder, and that the store is its cluster's if one is named. Gives None for any
    /// other folder, and otherwise the node's id, which is 0 until it has been admitted.
    pub async fn check(dir: &Path, store: &StoreLocation) -> Result<Option<NodeId>> {
        let (folder, disk) = (dir.join(MEMBER_FOLDER), Arc::new(RealDisk) as Arc<dyn Disk>);
        if !Outpost::is_in(&folder, &disk) {
            return Ok(None);
        }
        let named = (!matches!(store, StoreLocation::Default)).then(|| Store::open(disk.clone(), dir, store, 0));
        let Some((cluster, node)) = blocking(move || Outpost::read(&folder, disk)).await? else { return Ok(None) };
        if let Some(store) = named {
            store.require_owner(store.owner().await?, cluster)?;
        }
        Ok(Some(node.unwrap_or_default()))
    }

    /// For once its services are registered. Returns when the catalog has it as up.
    pub async fn take_work(&self) -> Result<()> {
        self.outpost.report().await
    }

    pub fn messenger(&self) -> Messenger {
        self.outpost.messenger()
    }

    pub fn depot(&self) -> Depot {
        self.depot.clone()
    }

    /// Whether the leader has lately heard from it.
    pub fn can_serve(&self) -> bool {
        self.outpost.can_serve()
    }

    /// Returns when its cluster has no place for it any more.
    pub async fn stopped(&self) -> Error {
        let Some(options) = &self.standby else { return self.outpost.stopped().await };
        tokio::select! {
            biased;
            error = self.outpost.stopped() => error,
            error = until_promoted(&self.depot.files().store, self.outpost.cluster_id(), options) => error,
        }
    }

    /// Ends its lease, writes out the disk cache and frees the folder.
    pub async fn shutdown(&self) {
        self.outpost.withdraw().await;
        self.desk.abort();
        self.depot.files().cache.close().await;
        self.outpost.close();
    }
}

/// For whatever needs a log in the folder.
pub(crate) fn refuse_data_servers(dir: &Path, disk: &Arc<dyn Disk>) -> Result<()> {
    match Outpost::is_in(&dir.join(MEMBER_FOLDER), disk) {
        true => Err(other_kind("this data folder has no log: it is that of a node whose only role is data")),
        false => Ok(()),
    }
}

fn other_kind(message: &str) -> Error {
    Error::new(SqlState::ObjectNotInPrerequisiteState, message)
        .hint("Start it with the --roles that it had. For other roles, DROP NODE and join on an empty data folder.")
}
