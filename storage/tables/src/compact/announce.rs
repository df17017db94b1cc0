//! Raises this node's barriers at the workers of their tables.
//!
//! Each message lists all the barriers that its sender wants there, so a later one makes up for any that was lost. It is
//! repeated while the list is not empty, which also tells a new worker. A list that is not repeated lapses.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use fulmar_raft::Service;
use fulmar_state::{Duty, NodeId, TableId};
use futures::future::join_all;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

use super::Stamp;
use super::barrier::Hold;
use crate::database::{Shared, stopped};

const REPEAT_EVERY: Duration = Duration::from_millis(500);
const ANSWER_WITHIN: Duration = Duration::from_secs(1);
const LAPSE_AFTER: Duration = Duration::from_secs(5);

/// A table and a version.
type Place = (TableId, u64);

#[derive(Serialize, Deserialize)]
struct List {
    stamp: Stamp,
    places: BTreeSet<Place>,
}

#[derive(Serialize, Deserialize)]
struct Receipt {
    /// Where facts from both sides have been combined already, or are being.
    passed: BTreeSet<Place>,
    position: u64,
}

/// This node's own barriers.
#[derive(Default)]
pub(super) struct Announcer {
    state: Mutex<Announced>,
    lowered: Notify,
}

#[derive(Default)]
struct Announced {
    /// How many hold each.
    places: BTreeMap<Place, usize>,
    /// The nodes whose last list was not empty.
    told: BTreeSet<NodeId>,
}

/// Keeps a barrier on this node's lists.
pub(super) struct Announcement {
    announcer: Arc<Announcer>,
    place: Place,
}

impl Announcement {
    pub fn new(shared: &Shared, table: TableId, version: u64) -> Self {
        let (announcer, place) = (shared.upkeep.announcer.clone(), (table, version));
        *announcer.state.lock().places.entry(place).or_default() += 1;
        Self { announcer, place }
    }

    /// False if the worker has passed the version. This node has then caught up with it. If the worker does not
    /// answer, the holder goes on and leaves the verdict to apply.
    pub async fn stands(&self, shared: &Shared) -> bool {
        let Some(worker) = other_worker(shared, self.place.0) else { return true };
        match tell(shared, worker).await {
            Some(receipt) if receipt.passed.contains(&self.place) => {
                timeout(ANSWER_WITHIN, shared.node.reach(receipt.position)).await.ok();
                false
            }
            _ => true,
        }
    }
}

impl Drop for Announcement {
    fn drop(&mut self) {
        let places = &mut self.announcer.state.lock().places;
        match places.remove(&self.place) {
            Some(holders) if holders > 1 => drop(places.insert(self.place, holders - 1)),
            _ => self.announcer.lowered.notify_one(),
        }
    }
}

fn other_worker(shared: &Shared, table: TableId) -> Option<NodeId> {
    shared.node.catalog().worker(Duty::Table(table)).map(|(_, node)| node).filter(|&node| node != shared.node.id())
}

async fn tell(shared: &Shared, node: NodeId) -> Option<Receipt> {
    let list = {
        let state = &mut *shared.upkeep.announcer.state.lock();
        let theirs = state.places.keys().filter(|(table, _)| other_worker(shared, *table) == Some(node));
        let places: BTreeSet<_> = theirs.copied().collect();
        if places.is_empty() {
            state.told.remove(&node);
        } else {
            state.told.insert(node);
        }
        List { stamp: shared.stamp(), places }
    };
    timeout(ANSWER_WITHIN, shared.node.ask(node, Service::Barriers, &list)).await.ok()?.ok()
}

/// Brings every worker's list up to date.
pub(super) async fn tell_all(shared: &Shared) {
    let nodes: BTreeSet<_> = {
        let state = shared.upkeep.announcer.state.lock();
        let workers = state.places.keys().filter_map(|(table, _)| other_worker(shared, *table));
        workers.chain(state.told.iter().copied()).collect()
    };
    join_all(nodes.into_iter().map(|node| tell(shared, node))).await;
}

/// Another node's barriers here.
struct Guest {
    stamp: Stamp,
    heard_at: Instant,
    holds: BTreeMap<Place, Hold>,
}

fn receive(shared: &Shared, guests: &mut BTreeMap<NodeId, Guest>, from: NodeId, list: List) -> Receipt {
    let new = || Guest { stamp: list.stamp, heard_at: Instant::now(), holds: BTreeMap::new() };
    let guest = guests.entry(from).or_insert_with(new);
    if list.stamp >= guest.stamp {
        (guest.stamp, guest.heard_at) = (list.stamp, Instant::now());
        guest.holds.retain(|place, _| list.places.contains(place));
        for &(table, version) in &list.places {
            if !guest.holds.contains_key(&(table, version))
                && let Some(hold) = Hold::at(shared, table, version)
            {
                guest.holds.insert((table, version), hold);
            }
        }
    }
    let passed = list.places.into_iter().filter(|place| !guest.holds.contains_key(place)).collect();
    Receipt { passed, position: shared.node.position() }
}

/// Repeats this node's lists and keeps those of others, for as long as the returned future runs.
pub(super) fn serve(shared: &Arc<Shared>) -> impl Future<Output = ()> + use<> {
    let guests = Arc::new(Mutex::new(BTreeMap::new()));
    let weak = (Arc::downgrade(shared), Arc::downgrade(&guests));
    shared.node.answer(Service::Barriers, move |from, list: List| {
        let alive = weak.0.upgrade().zip(weak.1.upgrade()).ok_or_else(stopped);
        std::future::ready(alive.map(|(shared, guests)| receive(&shared, &mut guests.lock(), from, list)))
    });
    let shared = shared.clone();
    async move {
        loop {
            timeout(REPEAT_EVERY, shared.upkeep.announcer.lowered.notified()).await.ok();
            guests.lock().retain(|_, guest| guest.heard_at.elapsed() < LAPSE_AFTER);
            tell_all(&shared).await;
        }
    }
}
