//! The nodes of the cluster, as its operators want them. The leader brings Raft's own membership into line.

use std::fmt;
use std::ops::RangeInclusive;

use fulmar_types::{Error, Result, SqlState};
use imbl::OrdSet;
use serde::{Deserialize, Serialize};

use crate::roster::Roster;
use crate::{Predecessor, Roles, Site, Successor};

/// The set of a data server, and of a table, that names none.
pub const DEFAULT_SET: &str = "default";
/// Its servers take compaction and bulk loads, and queries only of the tables that name it.
pub const INGEST_SET: &str = "ingest";
const MAX_SET_NAME_BYTES: usize = 63;

/// Never reused. A cluster's founder is 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeId(pub u64);

impl NodeId {
    pub const FOUNDER: Self = Self(1);
}

impl fmt::Display for NodeId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Drawn at random by the founder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ClusterId(pub u64);

impl fmt::Display for ClusterId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// One run of a node's process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Start {
    /// Counted in the data folder.
    pub number: u64,
    /// Tells apart the runs of two copies of one folder.
    pub nonce: u64,
}

/// What a node says of itself when it starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Enrolment {
    /// Drawn at random for its data folder.
    pub token: u64,
    pub start: Start,
    /// Empty for a server that takes no peers.
    pub address: String,
    pub roles: Roles,
    pub site: Site,
    /// Whether its store is a second site's.
    pub is_standby: bool,
    pub set: String,
    pub release: String,
    /// The feature levels that its binary can run at.
    pub levels: RangeInclusive<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub address: String,
    pub roles: Roles,
    pub site: Site,
    /// Whether that is a second site.
    pub is_standby: bool,
    /// The set that it is in while it is a data server.
    pub set: String,
    /// The lowest number that was free in its site and set when it came there. Only a data server has one.
    pub seat: u32,
    /// The lowest number that no other replica had when it joined. It stays small where ids do not.
    pub ordinal: u32,
    pub release: String,
    pub max_level: u32,
    /// It is being taken out of the Raft group, and will then be forgotten.
    pub is_leaving: bool,
    pub start: Start,
    /// Those that it last started with. A restart changes `roles` only if it changes these.
    declared_roles: Roles,
    /// The same for `set`.
    declared_set: String,
    pub(crate) token: u64,
}

impl Member {
    /// Whether it follows the log. That never changes.
    pub fn is_replica(&self) -> bool {
        self.declared_roles != Roles::DATA_ONLY
    }

    pub fn is_data_server(&self) -> bool {
        self.roles.data && !self.is_leaving
    }

    pub fn should_vote(&self) -> bool {
        self.roles.meta && !self.is_leaving && !self.is_standby
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum ClusterChange {
    /// Adds the node or brings its record up to date. Whoever had its address leaves.
    Enrol(Enrolment),
    SetRoles(NodeId, Roles),
    Leave(NodeId),
    /// Of a leaving node that Raft no longer counts.
    Forget(NodeId),
    SetFeatureLevel(u32),
    MoveToSet(NodeId, String),
    /// Refuses every later commit. The first fence stands.
    Fence(Successor),
    Unfence,
    /// A predecessor has answered that it is fenced, at this version.
    NoteFenced(ClusterId, u64),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cluster {
    members: Roster,
    last_id: NodeId,
    /// The tokens of forgotten members.
    retired: OrdSet<u64>,
    feature_level: u32,
    primary_site: Site,
    successor: Option<Successor>,
    /// Oldest first.
    predecessors: Vec<Predecessor>,
}

impl Cluster {
    /// No node may write an entry, file or message that a binary of this level cannot read.
    pub fn feature_level(&self) -> u32 {
        self.feature_level
    }

    /// The one that takes commits. Any other is a second site.
    pub fn primary_site(&self) -> &Site {
        &self.primary_site
    }

    /// Whether the node is a member in a second site.
    pub fn is_standby(&self, id: NodeId) -> bool {
        self.member(id).is_some_and(|member| member.is_standby)
    }

    /// Some once the cluster is fenced.
    pub fn successor(&self) -> Option<&Successor> {
        self.successor.as_ref()
    }

    pub fn predecessors(&self) -> &[Predecessor] {
        &self.predecessors
    }

    /// The first site's members that follow the log.
    pub fn primary_replicas(&self) -> impl Iterator<Item = (NodeId, &Member)> {
        self.replicas().filter(|(_, member)| !member.is_standby)
    }

    pub fn member(&self, id: NodeId) -> Option<&Member> {
        self.members.get(id)
    }

    /// In order of id.
    pub fn members(&self) -> impl ExactSizeIterator<Item = (NodeId, &Member)> {
        self.members.all()
    }

    /// The members that follow the log, in order of id.
    pub fn replicas(&self) -> impl Iterator<Item = (NodeId, &Member)> {
        self.members.replicas()
    }

    /// The data servers of a set, up or not, in order of seat.
    pub fn servers(&self, site: &Site, set: &str) -> impl Iterator<Item = (NodeId, &Member)> + use<'_> {
        self.members.seated(site, set)
    }

    /// Not one that is leaving.
    pub fn at_address(&self, address: &str) -> Option<NodeId> {
        self.members.at_address(address)
    }

    pub fn with_token(&self, token: u64) -> Option<NodeId> {
        self.members.with_token(token)
    }

    /// Once true it stays so.
    pub fn has_removed(&self, id: NodeId) -> bool {
        (NodeId::FOUNDER..=self.last_id).contains(&id) && self.member(id).is_none()
    }

    /// The cluster with the change made.
    pub fn changed(&self, change: &ClusterChange) -> Result<Self> {
        let mut next = self.clone();
        match change {
            ClusterChange::Enrol(enrolment) => next.enrol(enrolment)?,
            ClusterChange::SetRoles(id, roles) => next.set_roles(*id, *roles)?,
            ClusterChange::Leave(id) => next.dismiss(*id)?,
            ClusterChange::Forget(id) => next.forget(*id),
            ClusterChange::MoveToSet(id, set) => next.move_to_set(*id, set)?,
            ClusterChange::Fence(successor) => _ = next.successor.get_or_insert_with(|| successor.clone()),
            ClusterChange::Unfence => next.successor = None,
            ClusterChange::NoteFenced(cluster, version) => {
                let fenced = next.predecessors.iter_mut().filter(|old| old.cluster == *cluster);
                fenced.for_each(|old| old.fenced_at = Some(*version));
            }
            ClusterChange::SetFeatureLevel(level) => next.raise_level(*level)?,
        }
        if !next.replicas().any(|(_, member)| member.should_vote()) {
            return Err(refusal("a cluster needs at least one node with the meta role"));
        }
        Ok(next)
    }

    /// See [`Catalog::promoted`](crate::Catalog::promoted).
    pub(crate) fn promoted(
        &self,
        id: NodeId,
        old: ClusterId,
        shared_version: u64,
        fenced_at: Option<u64>,
    ) -> Result<Self> {
        let (mut next, own) = (self.clone(), self.copy_of(id)?);
        next.predecessors.push(Predecessor {
            cluster: old,
            site: self.primary_site.clone(),
            addresses: self.primary_replicas().map(|(_, member)| member.address.clone()).collect(),
            shared_version,
            fenced_at,
            successor: Successor { site: own.site.clone(), address: own.address.clone() },
        });
        self.members().filter(|&(other, _)| other != id).for_each(|(other, _)| next.forget(other));
        (next.primary_site, next.successor) = (own.site.clone(), None);
        let roles = Roles { root: true, meta: true, ..own.roles };
        next.members.put(id, Member { roles, is_standby: false, is_leaving: false, ..own });
        Ok(next)
    }

    /// A node that names no site is in the first, whatever that is called. A lone node may rename it.
    fn site_for(&mut self, id: NodeId, new: &Enrolment) -> Result<Site> {
        let (site, is_named) = (&new.site, new.site != Site::default());
        if is_named && !new.is_standby && self.members().all(|(other, _)| other == id) {
            self.primary_site = site.clone();
        }
        let primary = &self.primary_site;
        if new.is_standby && site == primary {
            return Err(refusal(format!("site \"{site}\" takes the commits, and this store is not its own")));
        }
        if !new.is_standby && is_named && site != primary {
            return Err(refusal(format!("the store is that of site \"{primary}\", and not of \"{site}\""))
                .hint("A second site needs a store of its own."));
        }
        let is_begun = || self.members().any(|(_, member)| member.site == *site);
        if new.is_standby && !new.roles.root && !new.roles.meta && !is_begun() {
            return Err(refusal(format!("there is no site \"{site}\""))
                .hint("Check --site. A node whose only role is data cannot begin one."));
        }
        match self.member(id).filter(|old| old.is_standby && old.site != *site) {
            Some(old) => Err(refusal(format!("node {id} is in site \"{}\"", old.site)).hint(REJOIN)),
            None => Ok(if new.is_standby { site } else { primary }.clone()),
        }
    }

    fn copy_of(&self, id: NodeId) -> Result<Member> {
        self.member(id).cloned().ok_or_else(|| no_such_node(id))
    }

    fn set_roles(&mut self, id: NodeId, roles: Roles) -> Result<()> {
        let member = self.copy_of(id)?;
        check_roles(id, &member, roles)?;
        self.members.put(id, Member { roles, ..member });
        Ok(())
    }

    fn move_to_set(&mut self, id: NodeId, set: &str) -> Result<()> {
        let member = self.copy_of(id)?;
        if !member.roles.data {
            return Err(refusal(format!("node {id} is not a data server")).hint("Give it the data role first."));
        }
        self.members.put(id, Member { set: set.into(), ..member });
        Ok(())
    }

    /// One that Raft does not count is gone at once.
    fn dismiss(&mut self, id: NodeId) -> Result<()> {
        match self.copy_of(id)? {
            member if member.is_replica() => self.members.put(id, Member { is_leaving: true, ..member }),
            _ => self.forget(id),
        }
        Ok(())
    }

    fn forget(&mut self, id: NodeId) {
        self.retired.extend(self.members.remove(id).map(|member| member.token));
    }

    fn enrol(&mut self, new: &Enrolment) -> Result<()> {
        if self.retired.contains(&new.token) {
            return Err(removed());
        }
        if self.members().len() == 0 {
            self.feature_level = *new.levels.end();
        }
        check_level(self.feature_level, &new.levels, &new.release)?;
        let id = self.with_token(new.token).unwrap_or(NodeId(self.last_id.0 + 1));
        let site = self.site_for(id, new)?;
        let (mut roles, mut set, mut is_leaving) = (new.roles, &new.set, false);
        if let Some(old) = self.member(id) {
            if old.start == new.start {
                return Ok(());
            }
            if old.start.number >= new.start.number {
                return Err(old_copy(id));
            }
            check_roles(id, old, new.roles)?;
            is_leaving = old.is_leaving;
            if old.declared_roles == new.roles {
                roles = old.roles;
            }
            if old.declared_set == new.set {
                set = &old.set;
            }
        }
        let member = Member {
            address: new.address.clone(),
            roles,
            site,
            is_standby: new.is_standby,
            set: set.clone(),
            seat: 0,
            ordinal: 0,
            release: new.release.clone(),
            max_level: *new.levels.end(),
            is_leaving,
            start: new.start,
            declared_roles: new.roles,
            declared_set: new.set.clone(),
            token: new.token,
        };
        // First, so that a server which replaces another can have its seat.
        if let Some(displaced) = self.at_address(&new.address).filter(|&holder| holder != id) {
            self.dismiss(displaced)?;
        }
        self.members.put(id, member);
        self.last_id = self.last_id.max(id);
        Ok(())
    }

    fn raise_level(&mut self, level: u32) -> Result<()> {
        if level < self.feature_level {
            return Err(refusal(format!("the feature level cannot be lowered from {} to {level}", self.feature_level)));
        }
        if let Some((id, member)) = self.members().find(|(_, member)| member.max_level < level) {
            let Member { release, max_level, .. } = member;
            return Err(refusal(format!("node {id} does not support feature level {level}"))
                .detail(format!("It runs release {release}, whose highest level is {max_level}."))
                .hint("Upgrade every node first."));
        }
        self.feature_level = level;
        Ok(())
    }
}

const REJOIN: &str = "To add this machine again, start it on an empty data folder with --join.";

fn check_roles(id: NodeId, member: &Member, roles: Roles) -> Result<()> {
    let message = match (member.is_replica(), roles == Roles::DATA_ONLY) {
        (true, true) => format!("node {id} follows the log, so data cannot be its only role"),
        (false, false) => format!("node {id} has no log, so it can have no role but data"),
        _ => return Ok(()),
    };
    Err(refusal(message).hint(format!("Drop the node, and start it on an empty data folder with --roles {roles}.")))
}

pub fn check_set_name(name: &str) -> Result<()> {
    let is_plain = name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'));
    if is_plain && (1..=MAX_SET_NAME_BYTES).contains(&name.len()) {
        return Ok(());
    }
    Err(Error::new(SqlState::InvalidParameterValue, format!("invalid name for a set of servers: \"{name}\""))
        .hint(format!("Use up to {MAX_SET_NAME_BYTES} lower-case letters, digits, hyphens and underscores.")))
}

pub fn old_copy(id: NodeId) -> Error {
    refusal(format!("the data folder of node {id} is an old copy"))
        .detail("The cluster has seen a later start of it. A voter may have lost entries that it voted for.")
        .hint(REJOIN)
}

/// Refuses a binary that cannot run at the cluster's level.
pub fn check_level(level: u32, levels: &RangeInclusive<u32>, release: &str) -> Result<()> {
    if levels.contains(&level) {
        return Ok(());
    }
    let hint = if level > *levels.end() {
        "Use the release that the other nodes run, or a later one."
    } else {
        "Upgrade to an earlier release first, and raise the cluster's feature level there."
    };
    let message = format!("release {release} is incompatible with a cluster at feature level {level}");
    Err(Error::new(SqlState::FeatureNotSupported, message)
        .detail(format!("It supports levels {} to {}.", levels.start(), levels.end()))
        .hint(hint))
}

/// For the node itself.
pub fn removed() -> Error {
    Error::new(SqlState::AdminShutdown, "this node was removed from its cluster").hint(REJOIN)
}

pub fn no_such_node(id: NodeId) -> Error {
    Error::new(SqlState::UndefinedObject, format!("node {id} does not exist"))
}

fn refusal(message: impl Into<String>) -> Error {
    Error::new(SqlState::ObjectNotInPrerequisiteState, message)
}
