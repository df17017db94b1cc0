//! The members of a cluster, indexed so that no change or question walks a thousand data servers.

use imbl::{OrdMap, OrdSet};
use serde::{Deserialize, Serialize};

use crate::{Member, NodeId, Site};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Roster {
    members: OrdMap<NodeId, Member>,
    by_token: OrdMap<u64, NodeId>,
    /// Without those that are leaving.
    by_address: OrdMap<String, NodeId>,
    replicas: OrdSet<NodeId>,
    by_ordinal: OrdMap<u32, NodeId>,
    /// The data servers of each site and set, by seat. None is empty.
    seats: OrdMap<(Site, String), OrdMap<u32, NodeId>>,
}

impl Roster {
    pub fn get(&self, id: NodeId) -> Option<&Member> {
        self.members.get(&id)
    }

    pub fn all(&self) -> impl ExactSizeIterator<Item = (NodeId, &Member)> {
        self.members.iter().map(|(&id, member)| (id, member))
    }

    pub fn replicas(&self) -> impl Iterator<Item = (NodeId, &Member)> {
        self.replicas.iter().filter_map(|&id| Some((id, self.get(id)?)))
    }

    pub fn seated(&self, site: &Site, set: &str) -> impl Iterator<Item = (NodeId, &Member)> + use<'_> {
        let seats = self.seats.get(&(site.clone(), set.to_owned()));
        seats.into_iter().flat_map(OrdMap::values).filter_map(|&id| Some((id, self.get(id)?)))
    }

    pub fn with_token(&self, token: u64) -> Option<NodeId> {
        self.by_token.get(&token).copied()
    }

    pub fn at_address(&self, address: &str) -> Option<NodeId> {
        self.by_address.get(address).copied()
    }

    /// Adds or replaces a member, and chooses its seat and ordinal.
    pub fn put(&mut self, id: NodeId, mut member: Member) {
        let stays = |old: &Member| old.is_data_server() && old.site == member.site && old.set == member.set;
        let ordinal = self.get(id).map(|old| old.ordinal);
        let kept = self.remove(id).filter(stays).map(|old| old.seat);
        member.seat = 0;
        if member.is_data_server() {
            let seats = self.seats.entry((member.site.clone(), member.set.clone())).or_default();
            member.seat = kept.unwrap_or_else(|| lowest_free(seats));
            seats.insert(member.seat, id);
        }
        if !member.is_leaving {
            self.by_address.insert(member.address.clone(), id);
        }
        if member.is_replica() {
            member.ordinal = ordinal.unwrap_or_else(|| lowest_free(&self.by_ordinal));
            self.by_ordinal.insert(member.ordinal, id);
            self.replicas.insert(id);
        }
        self.by_token.insert(member.token, id);
        self.members.insert(id, member);
    }

    pub fn remove(&mut self, id: NodeId) -> Option<Member> {
        let member = self.members.remove(&id)?;
        self.by_token.remove(&member.token);
        if self.replicas.remove(&id).is_some() {
            self.by_ordinal.remove(&member.ordinal);
        }
        if !member.is_leaving {
            self.by_address.remove(&member.address);
        }
        let set = (member.site.clone(), member.set.clone());
        if let Some(seats) = self.seats.get_mut(&set).filter(|_| member.is_data_server()) {
            seats.remove(&member.seat);
            if seats.is_empty() {
                self.seats.remove(&set);
            }
        }
        Some(member)
    }
}

fn lowest_free(seats: &OrdMap<u32, NodeId>) -> u32 {
    let count = seats.len() as u32;
    let has_gap = seats.get_max().is_some_and(|&(last, _)| last >= count);
    let gap = || seats.keys().zip(0..).find(|&(&taken, seat)| taken != seat).map(|(_, seat)| seat);
    has_gap.then(gap).flatten().unwrap_or(count)
}
