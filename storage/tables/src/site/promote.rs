//! Makes a second site a cluster of its own, from one of its nodes that is stopped.
//!
//! The node first runs as it always does, but without clients, to fence the first site and copy what is left. Then three
//! steps each leave a state that the next run or start can go on from: the store gets a note of its heir, which only one
//! node can leave; the log is replaced; and the store is marked as the new cluster's, on which the other nodes rejoin.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fulmar_raft::{Allegiance, Clock, Disk, Fenced, RealDisk, Stage, SystemClock, blocking, salt};
use fulmar_state::{Catalog, ClusterId, NodeId, Site};
use fulmar_types::{Error, Result, SqlState};
use futures::future::join_all;
use tokio::time::{Instant, sleep};

use super::standing::Standing;
use super::{Request, copy, neighbours};
use crate::database::{LOG_FOLDER, Shared};
use crate::files::{Heir, Store};
use crate::{Database, Options};

const LOOK_EVERY: Duration = Duration::from_millis(20);
/// Without force, the copying may stand still for this many times the log's patience.
const PLANNED_PATIENCE: u32 = 6;
/// About the most that a catalog takes.
const CATALOG_BYTES: u64 = 1 << 30;

#[derive(Debug, PartialEq)]
pub struct Promotion {
    pub site: Site,
    pub former_site: Site,
    /// The last of the former site's versions that this one has.
    pub kept_version: u64,
    /// The last that it knows of. Those between are lost.
    pub known_version: u64,
    /// Whether the former site is fenced, so that it has no later one.
    pub is_fenced: bool,
    /// The one that the site is now at. It has the contents of `kept_version`.
    pub version: u64,
    /// Other nodes of the site that did not say what they have.
    pub silent_nodes: Vec<NodeId>,
    /// Files of the kept version that have vanished from the store.
    pub missing_files: Vec<PathBuf>,
}

/// Without `force` it loses nothing, or fails.
pub async fn promote(dir: &Path, options: Options, force: bool) -> Result<Promotion> {
    promote_on(dir, Arc::new(RealDisk), Arc::new(SystemClock), options, force).await
}

pub(crate) async fn promote_on(
    dir: &Path,
    disk: Arc<dyn Disk>,
    clock: Arc<dyn Clock>,
    options: Options,
    force: bool,
) -> Result<Promotion> {
    let log = dir.join(LOG_FOLDER);
    let not_standby = || {
        refusal(format!("\"{}\" is not the folder of a node that serves in a second site", dir.display()))
            .detail("It takes one that has the log and a whole version, and so none whose only role is data.")
            .hint("If its site has been promoted already, start it with fulmar serve.")
    };
    let folder =
        Allegiance::read(&log, disk.clone()).filter(|folder| folder.can_be_promoted).ok_or_else(not_standby)?;
    let store = Store::open(disk.clone(), dir, &options.store, options.reserved_bytes);
    if let Some(heir) = store.heir_of(folder.cluster).await?
        && store.owner().await? == Some(heir.cluster)
    {
        return Err(not_standby());
    }
    let options = Options { background: false, cache_disk_bytes: 0, ..options };
    let database = Database::open_on(dir, disk.clone(), clock, options).await?;
    let prepared = if database.node().is_standby() { prepare(&database, force).await } else { Err(not_standby()) };
    let stopped = database.shutdown().await;
    let (promotion, heir, catalog) = prepared?;
    stopped?;
    blocking(move || fulmar_raft::promote(&log, disk, heir.cluster, catalog)).await?;
    store.hand_to(&heir).await?;
    Ok(promotion)
}

async fn prepare(database: &Database, force: bool) -> Result<(Promotion, Heir, Catalog)> {
    let shared = &*database.shared;
    let (node, store) = (&shared.node, &shared.files.store);
    let own = node.latest().cluster().member(node.id()).cloned().ok_or_else(fulmar_state::removed)?;
    let fenced = if force { take_what_comes(shared).await } else { Some(take_all(shared, &own.site).await?) };
    node.failure().map_or(Ok(()), Err)?;
    // What is served now stays in the store, since no other node deletes a copy without this one's word.
    database.stop_background().await;

    let (mut kept, mut known_version, mut silent_nodes) = (node.served(), node.last_logged_version(), Vec::new());
    let nodes = neighbours(&node.latest(), node.id());
    for (&other, standing) in nodes.iter().zip(join_all(nodes.iter().map(|&it| Standing::ask(shared, it))).await) {
        let Some(standing) = standing else {
            silent_nodes.push(other);
            continue;
        };
        known_version = known_version.max(standing.latest_version);
        if standing.position > kept.position() && standing.version > kept.catalog().version() {
            let bytes = copy::ask(shared, other, &Request::Served, CATALOG_BYTES).await?.into_bytes()?;
            kept = blocking(move || Stage::decode(&bytes)).await?;
        }
    }
    let (kept, stored) = (kept.catalog(), store.list().await?);
    let missing: BTreeSet<_> = kept.named_files().map(|file| file.id).filter(|id| !stored.contains(id)).collect();
    let missing_files: Vec<_> = missing.into_iter().map(|id| store.path(id)).collect();
    if let Some(path) = missing_files.first().filter(|_| !force) {
        return Err(Error::new(SqlState::DataCorrupted, format!("file \"{}\" is missing", path.display())).hint(AGAIN));
    }

    let fenced_at = fenced.map(|fenced| fenced.version).or(kept.cluster().successor().map(|_| kept.version()));
    let catalog = kept.promoted(node.id(), node.cluster_id(), fenced_at, shared.clock.now())?;
    let heir = Heir { cluster: ClusterId(salt()), node: node.id(), address: own.address };
    let heir = store.claim_succession(node.cluster_id(), heir).await?;
    let promotion = Promotion {
        site: own.site,
        former_site: kept.cluster().primary_site().clone(),
        kept_version: kept.version(),
        known_version: fenced_at.unwrap_or(known_version.max(kept.version())),
        is_fenced: fenced_at.is_some(),
        version: catalog.version(),
        silent_nodes,
        missing_files,
    };
    Ok((promotion, heir, catalog))
}

/// Catches up before the fence too, so that nobody can write for only a moment, and not at all in vain.
async fn take_all(shared: &Shared, site: &Site) -> Result<Fenced> {
    let (node, stall) = (&shared.node, shared.options.log.timing.patience * PLANNED_PATIENCE);
    let not_begun = |why: String| {
        refusal(format!("{why}, so nothing has been changed"))
            .hint("To promote without the commits that only the first site has, pass --force.")
    };
    if node.fenced().is_none() {
        let reached = node.catch_up_with_log().await;
        node.failure().map_or(Ok(()), Err)?;
        reached.map_err(|_| not_begun("the first site cannot be reached".into()))?;
        if !serves_in_time(shared, node.position(), stall).await {
            return Err(not_begun("the first site's files cannot be copied".into()));
        }
    }
    let fenced = node.fence_first_site().await.map_err(|error| {
        refusal(format!("the first site may or may not be fenced: {}", error.message())).hint(AGAIN)
    })?;
    if fenced.successor.site != *site {
        return Err(refusal(format!("site \"{}\" has been promoted already", fenced.successor.site))
            .hint("If that site is gone for good, pass --force."));
    }
    if !serves_in_time(shared, fenced.position, stall).await {
        return Err(refusal("the first site is fenced, but its last files cannot be copied".into()).hint(AGAIN));
    }
    Ok(fenced)
}

async fn take_what_comes(shared: &Shared) -> Option<Fenced> {
    let node = &shared.node;
    let fenced = node.fence_first_site().await.ok();
    let position = fenced.as_ref().map_or_else(|| node.position(), |fenced| fenced.position);
    // A first site that cannot be fenced has no majority here, but one of its nodes may still give files.
    let stall = shared.options.log.timing.patience / if fenced.is_some() { 1 } else { 2 };
    serves_in_time(shared, position, stall).await;
    fenced.or_else(|| node.fenced())
}

/// Gives up once nothing has arrived for `stall`.
async fn serves_in_time(shared: &Shared, position: u64, stall: Duration) -> bool {
    let (mut seen, mut since) = (None, Instant::now());
    loop {
        let served = *shared.node.changed().borrow();
        if served >= position {
            return true;
        }
        let progress = Some((served, shared.copies.steps.load(Relaxed)));
        if progress != seen {
            (seen, since) = (progress, Instant::now());
        } else if since.elapsed() >= stall {
            return false;
        }
        sleep(LOOK_EVERY).await;
    }
}

const AGAIN: &str = "Run the command again, or with --force to go on without what is missing.";

fn refusal(message: String) -> Error {
    Error::new(SqlState::ObjectNotInPrerequisiteState, message)
}
