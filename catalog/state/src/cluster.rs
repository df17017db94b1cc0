//! The nodes of the cluster, as its operators want them. The leader brings Raft's own membership into line.

use std::fmt;
use std::ops::RangeInclusive;
use std::str::FromStr;

use fulmar_types::{Error, Result, SqlState};
use imbl::{OrdMap, OrdSet};
use serde::{Deserialize, Serialize};

use crate::Site;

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Roles {
    /// Serves SQL clients.
    pub root: bool,
    /// Votes, and may lead.
    pub meta: bool,
    /// Flushes, merges and collects.
    pub data: bool,
}

impl Roles {
    pub const ALL: Self = Self { root: true, meta: true, data: true };
}

impl FromStr for Roles {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut roles = Self { root: false, meta: false, data: false };
        for name in text.split(',').map(str::trim) {
            match name.to_ascii_lowercase().as_str() {
                "root" => roles.root = true,
                "meta" => roles.meta = true,
                "data" => roles.data = true,
                _ => {
                    return Err(Error::new(SqlState::InvalidParameterValue, format!("unknown role \"{name}\""))
                        .hint("Name one or more of root, meta and data, with commas between them."));
                }
            }
        }
        Ok(roles)
    }
}

impl fmt::Display for Roles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = [(self.root, "root"), (self.meta, "meta"), (self.data, "data")];
        f.write_str(&all.iter().filter(|(has, _)| *has).map(|(_, name)| *name).collect::<Vec<_>>().join(","))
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
    pub release: String,
    /// The feature levels that its binary can run at.
    pub levels: RangeInclusive<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub address: String,
    pub roles: Roles,
    pub site: Site,
    pub release: String,
    pub max_level: u32,
    /// It is being taken out of the Raft group, and will then be forgotten.
    pub is_leaving: bool,
    pub start: Start,
    /// Those that it last started with. A restart changes `roles` only if it changes these.
    declared_roles: Roles,
    token: u64,
}

impl Member {
    pub fn should_vote(&self) -> bool {
        self.roles.meta && !self.is_leaving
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
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cluster {
    members: OrdMap<NodeId, Member>,
    last_id: NodeId,
    /// The tokens of forgotten members.
    retired: OrdSet<u64>,
    feature_level: u32,
    primary_site: Site,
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
        self.member(id).is_some_and(|member| member.site != self.primary_site)
    }

    pub fn member(&self, id: NodeId) -> Option<&Member> {
        self.members.get(&id)
    }

    /// In order of id.
    pub fn members(&self) -> impl ExactSizeIterator<Item = (NodeId, &Member)> {
        self.members.iter().map(|(&id, member)| (id, member))
    }

    pub fn with_token(&self, token: u64) -> Option<NodeId> {
        self.members().find(|(_, member)| member.token == token).map(|(id, _)| id)
    }

    /// Once true it stays so.
    pub fn has_removed(&self, id: NodeId) -> bool {
        (NodeId::FOUNDER..=self.last_id).contains(&id) && !self.members.contains_key(&id)
    }

    /// The cluster with the change made.
    pub fn changed(&self, change: &ClusterChange) -> Result<Self> {
        let mut next = self.clone();
        match change {
            ClusterChange::Enrol(enrolment) => next.enrol(enrolment)?,
            ClusterChange::SetRoles(id, roles) => next.member_mut(*id)?.roles = *roles,
            ClusterChange::Leave(id) => next.member_mut(*id)?.is_leaving = true,
            ClusterChange::Forget(id) => next.retired.extend(next.members.remove(id).map(|member| member.token)),
            ClusterChange::SetFeatureLevel(level) => next.raise_level(*level)?,
        }
        if !next.members.values().any(Member::should_vote) {
            return Err(refusal("a cluster needs at least one node with the meta role"));
        }
        Ok(next)
    }

    fn member_mut(&mut self, id: NodeId) -> Result<&mut Member> {
        self.members.get_mut(&id).ok_or_else(|| no_such_node(id))
    }

    fn enrol(&mut self, new: &Enrolment) -> Result<()> {
        if self.retired.contains(&new.token) {
            return Err(removed());
        }
        if self.members.is_empty() {
            self.feature_level = *new.levels.end();
            self.primary_site = new.site.clone();
        }
        check_level(self.feature_level, &new.levels, &new.release)?;
        let id = self.with_token(new.token).unwrap_or(NodeId(self.last_id.0 + 1));
        let (mut roles, mut is_leaving) = (new.roles, false);
        if let Some(old) = self.member(id) {
            if old.start == new.start {
                return Ok(());
            }
            if old.start.number >= new.start.number {
                return Err(refusal(format!("the data folder of node {id} is an old copy"))
                    .detail("The cluster has seen a later start of it, so it may have lost entries that it voted for.")
                    .hint(REJOIN));
            }
            is_leaving = old.is_leaving;
            if old.declared_roles == new.roles {
                roles = old.roles;
            }
        }
        let displaced: Vec<_> =
            self.members().filter(|(_, old)| old.address == new.address).map(|(id, _)| id).collect();
        for old in displaced {
            self.member_mut(old)?.is_leaving = true;
        }
        let (address, release, max_level) = (new.address.clone(), new.release.clone(), *new.levels.end());
        let (start, declared_roles, token, site) = (new.start, new.roles, new.token, new.site.clone());
        self.members
            .insert(id, Member { address, roles, site, release, max_level, is_leaving, start, declared_roles, token });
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
