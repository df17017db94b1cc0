//! A node's store says which cluster it is in, and whether in a second site. So that is also where a site's other nodes
//! learn that it has been promoted.

use std::path::Path;
use std::sync::Arc;

use fulmar_raft::{Disk, Introduction, Peering, Setup, file_error};
use fulmar_state::{ClusterId, Site};
use fulmar_types::{Error, Result, SqlState};
use tokio::time::sleep;

use super::Complaint;
use crate::Options;
use crate::files::Store;

/// Comes between a folder's name and its cluster, once it has been set aside.
const FORMER: &str = "-of-cluster-";

/// What a data folder holds of a membership.
pub(crate) struct Membership<'a> {
    pub dir: &'a Path,
    /// The name of the folder in `dir` that records it.
    pub state: &'a str,
    pub known: Option<ClusterId>,
    /// Whether a promotion may end it. A first site's log is never set aside, whatever store it is given.
    pub may_end: bool,
}

/// Readies the store and the folder for a start.
pub(crate) async fn setup_for(
    Membership { dir, state, known, may_end }: Membership<'_>,
    disk: &Arc<dyn Disk>,
    store: &Store,
    options: &Options,
) -> Result<Setup> {
    let mut peering = options.peering.clone();
    if let Some(peering) = peering.as_ref().filter(|peering| known.is_none() && peering.site != Site::default()) {
        found_site(store, peering, options).await?;
    }
    let Some(mut owner) = store.owner().await? else { return Ok(Setup { peering, ..Setup::default() }) };
    // A promotion that was cut short before its last step.
    if known.is_some_and(|known| known != owner)
        && let Some(heir) = store.heir_of(owner).await?.filter(|heir| Some(heir.cluster) == known)
        && store.copying_site().await?.is_some()
    {
        store.hand_to(&heir).await?;
        owner = heir.cluster;
    }
    if let Some(peering) = peering.as_mut().filter(|_| may_end && known != Some(owner)) {
        for former in known.map_or_else(|| set_aside_in(dir, state, disk), |known| vec![known]) {
            let Some(heir) = store.heir_of(former).await?.filter(|heir| heir.cluster == owner) else { continue };
            if known.is_some() {
                set_aside(dir, state, former, disk)?;
            }
            tracing::info!("this site has been promoted, so the node joins it anew at {}", heir.address);
            peering.join = Some(heir.address);
        }
    }
    let site = store.copying_site().await?;
    if let Some(site) = site.as_ref().filter(|&site| peering.as_ref().is_none_or(|peering| peering.site != *site)) {
        return Err(refusal(format!("store \"{}\" holds the copies of site \"{site}\"", store.name()))
            .hint(format!("Pass --site {site} and --cluster-listen, or give the first site's store.")));
    }
    Ok(Setup { store_owner: Some(owner), is_standby: site.is_some(), peering })
}

/// Marks a store that has no owner as that of the site which the node names.
async fn found_site(store: &Store, peering: &Peering, options: &Options) -> Result<()> {
    let (Some(join), mut complaint) = (&peering.join, Complaint::default()) else { return Ok(()) };
    while store.owner().await?.is_none() {
        match Introduction::ask(peering, join, options.log).await {
            Ok(Introduction { cluster, addresses }) if addresses.iter().all(|other| *other == peering.advertise) => {
                store.claim_for_site(cluster, &peering.site).await?;
            }
            // Unless the site's first node has marked it meanwhile.
            Ok(_) if store.owner().await?.is_some() => {}
            Ok(_) => {
                return Err(refusal(format!("store \"{}\" is not that of site \"{}\"", store.name(), peering.site))
                    .hint(
                        "Give the --store that the site's other nodes have. If it is lost, drop those nodes first.",
                    ));
            }
            Err(error) if matches!(error.state(), SqlState::ConnectionFailure | SqlState::CannotConnectNow) => {
                complaint.note("reach the cluster", Err(error));
                sleep(options.tick).await;
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// It is not deleted, since it may hold commits that the promotion lost.
fn set_aside(dir: &Path, state: &str, cluster: ClusterId, disk: &Arc<dyn Disk>) -> Result<()> {
    let path = dir.join(state);
    let _lock = disk.lock(&path).map_err(|error| file_error("lock directory", &path, &error))?;
    let renamed = disk.rename(&path, &dir.join(format!("{state}{FORMER}{cluster}"))).and_then(|()| disk.sync_dir(dir));
    renamed.map_err(|error| file_error("rename directory", &path, &error))
}

fn set_aside_in(dir: &Path, state: &str, disk: &Arc<dyn Disk>) -> Vec<ClusterId> {
    let cluster = |name: String| u64::from_str_radix(name.strip_prefix(state)?.strip_prefix(FORMER)?, 16).ok();
    disk.list(dir).unwrap_or_default().into_iter().filter_map(cluster).map(ClusterId).collect()
}

/// Returns once a second site's store has become another cluster's.
pub(crate) async fn until_promoted(store: &Store, cluster: ClusterId, options: &Options) -> Error {
    while !store.owner().await.is_ok_and(|owner| owner.is_some_and(|owner| owner != cluster)) {
        sleep(options.tick * 2).await;
    }
    site_promoted()
}

/// Why a node of a second site stops when another of them has been promoted.
pub fn site_promoted() -> Error {
    Error::new(SqlState::AdminShutdown, "this node's site has been promoted")
        .hint("Start it again, and it joins the node that was.")
}

fn refusal(message: String) -> Error {
    Error::new(SqlState::ObjectNotInPrerequisiteState, message)
}
