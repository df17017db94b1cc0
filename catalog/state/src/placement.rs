//! Which data server reads which file. Every root works it out alike from the catalog, and nothing is stored.
//!
//! Hashing is too uneven for a table of a dozen files. But the files of a load or a merge have consecutive numbers, so
//! they are dealt like cards: each seat in turn takes an equal part of what every earlier one holds. A new seat
//! therefore takes only its share, and no file moves between two others. Past [`DEALT_SEATS`], where dealing would be
//! slow and a table of few files cannot be even anyway, jump consistent hashing does the same by chance.
//!
//! After its own seat a file has an order of preference among all the others, which does not depend on who is up. So a
//! server that goes down moves only its own files, each to its second choice.

use std::sync::Arc;

use imbl::OrdMap;

use crate::lease::mix;
use crate::{Catalog, Cluster, FileId, Lease, LeaseId, NodeId, Site};

const DEALT_SEATS: u64 = 16;
/// Seats that a file draws before it ranks the servers that are up, which takes time in proportion to their number.
const DRAWS: u64 = 24;
/// A server keeps its first choices until they weigh this many hundredths of an equal share.
const TOLERATED_PERCENT: u128 = 110;

/// The servers of one set that are up. Clones are cheap.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Placement {
    /// By seat, up to the last that is taken. None where it is empty or its server is down.
    seats: Arc<[Option<NodeId>]>,
    /// Ascending.
    servers: Arc<[NodeId]>,
}

/// All that placements depend on in a catalog, to tell in constant time whether they still hold in a later one.
#[derive(Clone, Debug)]
pub struct Seating {
    cluster: Arc<Cluster>,
    leases: OrdMap<LeaseId, Lease>,
}

impl Seating {
    pub fn of(catalog: &Catalog) -> Self {
        Self { cluster: catalog.cluster.clone(), leases: catalog.leases.all.clone() }
    }

    /// May be false although nothing that matters has changed.
    pub fn holds_in(&self, catalog: &Catalog) -> bool {
        Arc::ptr_eq(&self.cluster, &catalog.cluster) && self.leases.ptr_eq(&catalog.leases.all)
    }
}

impl Placement {
    /// Takes time in proportion to the set's size, so keep it while its [`Seating`] holds.
    pub fn of(catalog: &Catalog, site: &Site, set: &str) -> Self {
        let mut seats = Vec::new();
        for (id, member) in catalog.cluster().servers(site, set) {
            seats.resize(member.seat as usize, None);
            seats.push(catalog.is_up(id).then_some(id));
        }
        Self::seated(seats)
    }

    /// Everything on one node.
    pub fn only(node: NodeId) -> Self {
        Self::seated(vec![Some(node)])
    }

    pub(crate) fn seated(seats: Vec<Option<NodeId>>) -> Self {
        let mut servers: Vec<_> = seats.iter().flatten().copied().collect();
        servers.sort_unstable();
        Self { seats: seats.into(), servers: servers.into() }
    }

    /// In order of id.
    pub fn servers(&self) -> &[NodeId] {
        &self.servers
    }

    /// As if these were down.
    pub fn without(&self, gone: &[NodeId]) -> Self {
        if !gone.iter().any(|id| self.servers.binary_search(id).is_ok()) {
            return self.clone();
        }
        Self::seated(self.seats.iter().map(|seat| seat.filter(|id| !gone.contains(id))).collect())
    }

    /// The server that reads the file, and the one that would in its place.
    pub fn choices(&self, file: FileId) -> [Option<NodeId>; 2] {
        let first = self.best(file, None);
        [first, first.and_then(|_| self.best(file, first))]
    }

    /// A server for each file, or nothing if none is up. It is the first choice, unless that server would have much
    /// more than its share of the weight and the second choice has less.
    pub fn spread(&self, files: &[(FileId, u64)]) -> Vec<NodeId> {
        let mut chosen: Vec<_> = files.iter().filter_map(|&(file, _)| self.best(file, None)).collect();
        let place = |server: NodeId| self.servers.partition_point(|&other| other < server);
        let mut loads = vec![0; self.servers.len()];
        for (&server, &(_, weight)) in chosen.iter().zip(files) {
            loads[place(server)] += u128::from(weight);
        }
        let limit = loads.iter().sum::<u128>() * TOLERATED_PERCENT / 100 / loads.len().max(1) as u128;
        let mut has_moved = vec![false; chosen.len()];
        // First the moves that overload nobody, and then any that makes the two more even.
        for may_overload in [false, true] {
            // The last files are the newest, and so the least likely to be cached already.
            for (index, server) in chosen.iter_mut().enumerate().rev() {
                let (from, (file, weight)) = (place(*server), files[index]);
                if loads[from] <= limit || weight == 0 || has_moved[index] {
                    continue;
                }
                let Some(second) = self.best(file, Some(*server)) else { continue };
                let (to, weight) = (place(second), u128::from(weight));
                if loads[to] + weight < loads[from] && (may_overload || loads[to] + weight <= limit) {
                    (loads[from], loads[to]) = (loads[from] - weight, loads[to] + weight);
                    (*server, has_moved[index]) = (second, true);
                }
            }
        }
        chosen
    }

    /// The first server in the file's order of preference that is up, other than `except`.
    fn best(&self, file: FileId, except: Option<NodeId>) -> Option<NodeId> {
        if self.servers.len() <= usize::from(except.is_some()) {
            return None;
        }
        let (seats, hash) = (self.seats.len() as u64, mix(mix(file.lease.0) ^ file.number));
        let own = Some(jump(hash, seats)).filter(|&seat| seat >= DEALT_SEATS);
        let own = own.unwrap_or_else(|| deal(file, seats.min(DEALT_SEATS)));
        let drawn = (1..=DRAWS).map(|draw| jump(mix(hash ^ draw), seats));
        let is_allowed = |id: &NodeId| Some(*id) != except;
        let seated = [own].into_iter().chain(drawn).find_map(|seat| self.seats[seat as usize].filter(is_allowed));
        seated.or_else(|| self.servers.iter().copied().filter(is_allowed).max_by_key(|id| mix(hash ^ mix(id.0))))
    }
}

/// The file's seat among so many. Of every `count` files that follow each other at a seat, the `count`-th seat takes one.
fn deal(file: FileId, seats: u64) -> u64 {
    let (mut seat, mut index) = (0, file.number);
    for count in 2..=seats {
        let (block, place) = (index / count, index % count);
        // Which one is drawn for each block, so that tables whose files are written in turns are spread too.
        let taken = (seat + mix(mix(file.lease.0 ^ (count << 56)) ^ block) % count) % count;
        let within =
            if place == taken { std::mem::replace(&mut seat, count - 1) } else { place - u64::from(place > taken) };
        index = block * (count - 1) + within;
    }
    seat
}

/// Lamping and Veach's jump consistent hash.
fn jump(mut hash: u64, seats: u64) -> u64 {
    let (mut seat, mut next) = (0, 0);
    while next < seats {
        seat = next;
        hash = hash.wrapping_mul(2_862_933_555_777_941_757).wrapping_add(1);
        next = ((seat + 1) << 31) / ((hash >> 33) + 1);
    }
    seat
}
