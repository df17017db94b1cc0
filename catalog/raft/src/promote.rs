//! Makes the stopped node of a second site the only member of a new cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use fulmar_state::{Catalog, ClusterId};
use fulmar_types::{Error, Result};
use openraft::BasicNode;

use crate::folder::Folder;
use crate::identity::Identity;
use crate::image::Image;
use crate::log::{Control, VerifiedLog};
use crate::proposal::Receipts;
use crate::seam::disk::Disk;
use crate::type_config::{LogId, Membership, SnapshotMeta, Vote};

/// What a log's folder says of itself.
#[derive(Clone, Copy, Debug)]
pub struct Allegiance {
    pub cluster: ClusterId,
    /// Whether it is a second site's, and has had a whole version.
    pub can_be_promoted: bool,
}

impl Allegiance {
    /// None if no cluster has admitted it, or it cannot be read, which a start then reports. Blocks.
    pub fn read(dir: &Path, disk: Arc<dyn Disk>) -> Option<Self> {
        let control = Control::load(&Folder::new(dir, disk)).ok()?;
        let identity = control.identity.filter(|identity| identity.node.is_some())?;
        Some(Self { cluster: identity.cluster, can_be_promoted: identity.is_standby && control.progress.served > 0 })
    }
}

/// Replaces all that the log holds with a [promoted](Catalog::promoted) catalog, at one stroke. Blocks.
pub fn promote(dir: &Path, disk: Arc<dyn Disk>, cluster: ClusterId, catalog: Catalog) -> Result<()> {
    let log = VerifiedLog::read(Folder::new(dir, disk))?;
    let member = log.identity().and_then(|it| Some((it, it.node?, catalog.cluster().member(it.node?)?)));
    let (identity, node, own) = member.ok_or_else(|| Error::internal("a log was promoted for another node"))?;
    let nodes = BTreeMap::from([(node.0, BasicNode::new(&own.address))]);
    let alone = openraft::Membership::new(vec![BTreeSet::from([node.0])], nodes).map_err(Error::internal)?;

    // After all that the segments hold, so that none of it counts any more.
    let (control, entries) = (&log.recovered().control, &log.recovered().entries);
    let last = entries.values().next_back().map(|entry| entry.log_id).or(control.purged);
    let term = control.vote.map(|vote| vote.leader_id.term).max(last.map(|id| id.leader_id.term));
    let indexes = control.segments.iter().map(|segment| segment.highest_index);
    let highest = indexes.chain([last.map(|id| id.index), control.snapshot]).max().flatten();
    let vote = Vote::new_committed(term.unwrap_or(0) + 1, node.0);
    let first = LogId::new(vote.leader_id, highest.unwrap_or(0) + 1);

    let meta = SnapshotMeta { last_log_id: Some(first), last_membership: Membership::new(Some(first), alone) };
    let image = Image { meta, catalog: Arc::new(catalog), receipts: Receipts::default() };
    log.begin_anew(Identity { cluster, is_standby: false, ..identity }, vote, &image)
}
