//! Makes a stopped member the only one, when its cluster has lost its majority for good.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use fulmar_state::{ClusterChange, Entry, NodeId, Roles};
use fulmar_types::{Error, Result, SqlState};
use openraft::{BasicNode, EntryPayload, LogIdOptionExt, Membership};

use crate::folder::Folder;
use crate::group::encode;
use crate::log::{VerifiedLog, holds_log};
use crate::offline::replay;
use crate::proposal::Proposal;
use crate::seam::disk::Disk;
use crate::type_config::{LogEntry, LogId, Vote};

#[derive(Debug, PartialEq)]
pub struct Salvaged {
    pub node: NodeId,
    pub version: u64,
    pub dropped: Vec<NodeId>,
}

/// Takes every entry of the log as committed, and adds those that drop the other nodes and lift a fence. Blocks.
pub fn salvage(dir: &Path, disk: Arc<dyn Disk>) -> Result<Salvaged> {
    let folder = Folder::new(dir, disk);
    let no_member =
        || Error::new(SqlState::ObjectNotInPrerequisiteState, format!("log \"{}\" is not a member's", dir.display()));
    if !holds_log(&folder.list()?) {
        return Err(no_member());
    }
    let log = VerifiedLog::read(folder)?;
    if log.identity().is_some_and(|identity| identity.is_standby) {
        let error = Error::new(SqlState::ObjectNotInPrerequisiteState, "a second site's node cannot be salvaged");
        return Err(error.hint("Use fulmar promote."));
    }
    let image = replay(dir, log.recovered(), true)?;
    let cluster = image.catalog.cluster();
    let node = log.identity().and_then(|identity| identity.node).ok_or_else(no_member)?;
    let own = cluster.member(node).filter(|member| !member.is_leaving).ok_or_else(no_member)?;
    let dropped: Vec<_> = cluster.members().map(|(id, _)| id).filter(|&id| id != node).collect();

    let mut changes = vec![ClusterChange::SetRoles(node, Roles::ALL), ClusterChange::Unfence];
    changes.extend(dropped.iter().map(|&id| ClusterChange::Forget(id)));
    let nodes = BTreeMap::from([(node.0, BasicNode::new(&own.address))]);
    let alone = Membership::new(vec![BTreeSet::from([node.0])], nodes).map_err(Error::internal)?;
    let mut payloads = vec![EntryPayload::Membership(alone)];
    for change in changes {
        payloads.push(EntryPayload::Normal(Proposal { origin: None, entry: encode(&Entry::Cluster(change))? }));
    }

    let last = image.meta.last_log_id;
    let term = log.recovered().control.vote.map(|vote| vote.leader_id.term).max(last.map(|id| id.leader_id.term));
    let vote = Vote::new_committed(term.unwrap_or(0) + 1, node.0);
    let numbered = payloads.into_iter().zip(last.next_index()..);
    let entries = numbered.map(|(payload, index)| LogEntry { log_id: LogId::new(vote.leader_id, index), payload });
    log.append_offline(vote, last, entries.collect())?;
    Ok(Salvaged { node, version: image.catalog.version(), dropped })
}
