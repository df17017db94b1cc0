//! Locks on tables, rows, keys and batch ids, which make writers wait in turn.
//!
//! The leader keeps them for all roots. No row, key or batch id is safe because of them: apply checks every commit by
//! itself. `docs/transactions.md` has the rules, and `docs/replication.md` what happens when a node is lost.
//!
//! | module | job |
//! | --- | --- |
//! | `request` | what can be locked, and how a request ends |
//! | `table`, `queue`, `holdings`, `turn` | the locks themselves: who holds, who waits and who goes next |
//! | `locker` | one transaction's locks, wherever they are kept |
//! | `guest`, `link`, `message`, `keeper` | the way from a transaction on a follower to the leader's table |
//! | `gate` | lets a commit whose keys are always overtaken go alone |

mod gate;
mod guest;
mod holdings;
mod keeper;
mod link;
mod locker;
mod message;
mod queue;
mod request;
mod table;
#[cfg(test)]
mod tests;
mod turn;

use std::future::pending;
use std::sync::{Arc, Weak};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use fulmar_raft::{Node, Service};
pub use fulmar_state::TableLock;
use fulmar_state::{Catalog, Entry, NodeId, Outcome};
use fulmar_types::{Error, Result, SqlState};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};

use self::gate::KeyGate;
use self::keeper::Keeper;
use self::link::Link;
pub(crate) use self::locker::{Grant, Locker, Mark};
use self::message::{Body, Call, Response};
pub(crate) use self::queue::Answer;
pub(crate) use self::request::{Mode, Object, Patience, Request, Target};
pub use self::request::{RowLock, Wait};
use self::table::LockTable;
pub(crate) use self::turn::Replacement;
use crate::database::{Shared, stopped};

/// A follower calls the leader at least once a beat, which is this fraction of the log's patience.
const BEATS_OF_PATIENCE: u32 = 10;
/// A session ends after this many beats of silence.
const BEATS_TO_EXPIRE: u32 = 8;
/// A node that could get no place tries again after this fraction of a beat.
const TRIES_A_BEAT: u32 = 20;

pub(crate) struct Locks {
    place: ArcSwapOption<Place>,
    has_moved: Notify,
    beat: Duration,
    pub key_gate: KeyGate,
}

/// Where this node's transactions take their locks.
enum Place {
    Here(Arc<Keeper>),
    There(Arc<Link>),
}

impl Place {
    fn here(epoch: u64, catalog: &Catalog) -> Self {
        let table = LockTable::new(epoch, catalog.version());
        Self::Here(Arc::new(Keeper::new(table, catalog.last_ended_lock_session())))
    }

    fn give_up(&self) {
        match self {
            Self::Here(keeper) => keeper.table.give_up(),
            Self::There(link) => link.give_up(),
        }
    }

    fn is_given_up(&self) -> bool {
        match self {
            Self::Here(keeper) => keeper.table.is_given_up(),
            Self::There(link) => link.is_given_up(),
        }
    }
}

/// Gives the node's place up when it is dropped.
struct Tenancy<'a>(&'a Locks);

impl Drop for Tenancy<'_> {
    fn drop(&mut self) {
        if let Some(place) = self.0.place.swap(None) {
            place.give_up();
        }
    }
}

impl Locks {
    /// A node that has peering must also run [`follow_leader`].
    pub fn new(node: &Node, patience: Duration) -> Self {
        let (catalog, beat) = (node.catalog(), patience / BEATS_OF_PATIENCE);
        // With no other member, no transaction of the last epoch is left, so that one can go on.
        // A second site commits nothing, so its readers' locks concern nobody else.
        let place =
            (node.is_alone() || node.is_standby()).then(|| Arc::new(Place::here(catalog.lock_epoch(), &catalog)));
        Self { place: place.into(), has_moved: Notify::new(), beat, key_gate: KeyGate::new(beat) }
    }

    /// Whether a request costs a call to another node.
    pub fn are_remote(&self, node: &Node) -> bool {
        !node.is_alone() && self.at_place(|place| matches!(place, Place::There(_))).unwrap_or(true)
    }

    /// How long a node waits for a leader.
    pub fn patience(&self) -> Duration {
        self.beat * BEATS_OF_PATIENCE
    }

    fn at_place<T>(&self, visit: impl FnOnce(&Place) -> T) -> Option<T> {
        self.place.load().as_deref().filter(|place| !place.is_given_up()).map(visit)
    }

    async fn wait_for_place<T>(&self, node: &Node, visit: impl Fn(&Place) -> T) -> Result<T> {
        let found = timeout(self.patience(), async {
            loop {
                let has_moved = self.has_moved.notified();
                if let Some(found) = self.at_place(&visit).map(Ok).or_else(|| node.failure().map(Err)) {
                    return found;
                }
                has_moved.await;
            }
        });
        found.await.unwrap_or_else(|_| {
            Err(Error::new(SqlState::CannotConnectNow, "could not take a lock because the cluster has no leader")
                .detail("This node has reached no leader that a majority of the metadata servers follows."))
        })
    }

    /// Has a place with this leader, and another whenever that is lost.
    async fn keep_a_place(&self, node: &Node, leader: NodeId) {
        loop {
            let tenancy = Tenancy(self);
            // A node that started alone has its first place already.
            let place = match self.place.load_full().filter(|_| leader == node.id()) {
                Some(place) => Some(place),
                None => self.find_place(node, leader).await.map(Arc::new),
            };
            if let Some(lone) = self.place.swap(place.clone()).filter(|_| leader != node.id()) {
                lone.give_up();
            }
            self.has_moved.notify_waiters();
            match place.as_deref() {
                Some(Place::Here(keeper)) => tokio::select! {
                    biased;
                    () = keeper.table.given_up() => {}
                    _ = keeper.watch_over(node, self.beat) => {}
                },
                Some(Place::There(link)) => link.run(node, self.beat).await,
                None => {}
            }
            drop(tenancy);
            if node.failure().is_some() {
                return self.has_moved.notify_waiters();
            }
            sleep(self.beat / TRIES_A_BEAT).await;
        }
    }

    async fn find_place(&self, node: &Node, leader: NodeId) -> Option<Place> {
        if leader != node.id() {
            return Link::open(node, leader, self.beat).await.map(|link| Place::There(Arc::new(link)));
        }
        let Ok(Outcome::LockEpoch(epoch)) = node.propose(Entry::BeginLockEpoch).await else { return None };
        Some(Place::here(epoch, &node.catalog()))
    }
}

/// Keeps the locks while this node leads, and a session with the leader while another does.
pub(crate) async fn follow_leader(shared: Arc<Shared>) {
    let (Shared { node, locks, .. }, weak) = (&*shared, Arc::downgrade(&shared));
    node.answer(Service::Locks, move |from, call| respond(weak.clone(), from, call));
    let (_tenancy, mut leaders) = (Tenancy(locks), node.watch_leader());
    loop {
        let leader = *leaders.borrow_and_update();
        // A follower that only misses its leader keeps its session, which ends by itself if that is gone.
        let leads = leader.is_some_and(|leader| leader.node == node.id());
        let changed = async { leaders.wait_for(|now| *now != leader && (leads || now.is_some())).await.is_ok() };
        let follow = async {
            if let Some(leader) = leader {
                locks.keep_a_place(node, leader.node).await;
            }
            pending().await
        };
        let goes_on = tokio::select! {
            biased;
            goes_on = changed => goes_on,
            never = follow => never,
        };
        if !goes_on {
            return;
        }
    }
}

async fn respond(weak: Weak<Shared>, from: NodeId, call: Call) -> Result<Response> {
    let shared = || weak.upgrade().ok_or_else(stopped);
    let (keeper, beat) = shared().map(|shared| {
        let keeper = shared.locks.at_place(|place| match place {
            Place::Here(keeper) => Some(keeper.clone()),
            Place::There(_) => None,
        });
        (keeper.flatten(), shared.locks.beat)
    })?;
    let body = match (call, keeper) {
        (Call::Pause, _) => {
            KeyGate::pause(&shared()?, from).await;
            Body::Pausing(true)
        }
        (Call::IsPausing, _) => Body::Pausing(shared()?.locks.key_gate.is_pausing().await),
        (Call::Open, Some(keeper)) => keeper.open(from),
        (Call::Batch { tenure, number, orders }, Some(keeper)) => keeper.carry_out(tenure, number, orders),
        (Call::Listen { tenure, heard }, Some(keeper)) => keeper.listen(tenure, &heard, beat).await,
        (_, None) => Body::Gone,
    };
    Ok(Response { position: shared()?.node.position(), body })
}
