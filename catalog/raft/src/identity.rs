//! Which node of which cluster a data folder is, and whether it may start as it is asked to.

use std::sync::Arc;

use fulmar_state::{ClusterId, NodeId, Roles, Site, Start};
use fulmar_types::{Error, Result, SqlState};
use serde::{Deserialize, Serialize};

use crate::Transport;
use crate::seam::host::salt;

#[derive(Clone, Debug, Default)]
pub struct Setup {
    /// The cluster that the store says it belongs to.
    pub store_owner: Option<ClusterId>,
    /// Whether the store is a second site's.
    pub is_standby: bool,
    /// None for a single server.
    pub peering: Option<Peering>,
}

#[derive(Clone, Debug)]
pub struct Peering {
    pub transport: Arc<dyn Transport>,
    /// Where the other nodes reach this one.
    pub advertise: String,
    /// Any member's address. Without one, a new folder founds a cluster.
    pub join: Option<String>,
    pub roles: Roles,
    pub site: Site,
    /// Its set of data servers.
    pub set: String,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Identity {
    pub cluster: ClusterId,
    /// Stored before the node asks to join, so that it is admitted once however often it asks.
    pub token: u64,
    /// None until it has been admitted.
    pub node: Option<NodeId>,
    pub start: Start,
    /// Whether it is in a second site. Only a promotion changes that.
    pub is_standby: bool,
}

impl Identity {
    pub fn for_start(stored: Option<Self>, setup: &Setup) -> Result<Self> {
        let joins = setup.peering.as_ref().is_some_and(|peering| peering.join.is_some());
        let start = Start { number: stored.map_or(1, |stored| stored.start.number + 1), nonce: salt() };
        let token = stored.map_or_else(salt, |stored| stored.token);
        let is_standby = setup.is_standby;
        // Until it is admitted, a folder is as good as new.
        match (stored.filter(|stored| stored.node.is_some()), setup.store_owner) {
            (Some(stored), Some(owner)) if owner != stored.cluster => {
                let message =
                    format!("the store belongs to cluster {owner}, and this data folder to {}", stored.cluster);
                Err(refusal(message)
                    .hint("Pass this folder's own --store. To join another cluster, use an empty data folder."))
            }
            (Some(stored), None) if stored.node != Some(NodeId::FOUNDER) => Err(unowned_store()),
            (Some(stored), _) if stored.is_standby != is_standby => {
                let [first, second] = ["the first site's", "a second site's"];
                let (store, folder) = if is_standby { (second, first) } else { (first, second) };
                Err(refusal(format!("the store is {store}, and this data folder {folder}"))
                    .hint("Pass this folder's own --store. To move to another site, use an empty data folder."))
            }
            (Some(stored), _) => Ok(Self { start, ..stored }),
            (None, Some(cluster)) if joins => Ok(Self { cluster, token, node: None, start, is_standby }),
            (None, Some(owner)) => Err(refusal(format!("the store belongs to cluster {owner}, and this log is new"))
                .detail("The log is missing, or the store is another database's.")
                .hint("To add this node to that cluster, pass --cluster-listen and --join.")),
            (None, None) if joins => Err(unowned_store()),
            (None, None) if setup.peering.as_ref().is_some_and(|peering| !peering.roles.meta) => {
                Err(refusal("the node that founds a cluster needs the meta role".into())
                    .hint("Add meta to --roles, or pass --join."))
            }
            (None, None) => {
                Ok(Self { cluster: ClusterId(salt()), token, node: Some(NodeId::FOUNDER), start, is_standby })
            }
        }
    }
}

fn unowned_store() -> Error {
    refusal("the store belongs to no cluster".into())
        .detail("All the nodes of a cluster share one store, which its founder marks when it first starts.")
        .hint(
            "Start the first node before the others, and give each the same --store. \
             To begin a second site, pass --site with a name other than main.",
        )
}

fn refusal(message: String) -> Error {
    Error::new(SqlState::ObjectNotInPrerequisiteState, message)
}
