//! What a node puts in the log, and how it is applied once however often it is sent.
//!
//! A node numbers its proposals and sends each until it has applied it itself. Every replica keeps the outcomes that
//! their proposer may still wait for. A number that has one, or that its proposer no longer waits for, is skipped.

use std::collections::BTreeMap;
use std::fmt;

use bytes::Bytes;
use fulmar_state::{Cluster, NodeId, Outcome, Start};
use imbl::OrdMap;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Proposal {
    /// None for one that the leader makes itself and never sends again.
    pub origin: Option<Origin>,
    /// A catalog entry, or nothing. Apply always decodes these bytes, so a replay cannot differ from the first time.
    pub entry: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub node: NodeId,
    pub start: Start,
    pub number: u64,
    /// The proposer waits for none with a lower number.
    pub floor: u64,
}

/// Never shows the bytes: they are users' rows.
impl fmt::Display for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes", self.entry.len())
    }
}

impl fmt::Debug for Proposal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Replicated, and bounded by the proposals in flight.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Receipts(OrdMap<NodeId, NodeReceipts>);

#[derive(Clone, Serialize, Deserialize)]
struct NodeReceipts {
    start: Start,
    floor: u64,
    outcomes: OrdMap<u64, Outcome>,
}

impl Receipts {
    /// False for a repeat, for one that was given up, and for one from a process that has been succeeded or removed.
    pub fn is_new(&self, origin: &Origin, cluster: &Cluster) -> bool {
        let own = self.0.get(&origin.node).filter(|own| own.start == origin.start);
        cluster.member(origin.node).is_some_and(|member| member.start == origin.start)
            && own.is_none_or(|own| origin.number >= own.floor && !own.outcomes.contains_key(&origin.number))
    }

    pub fn record(&mut self, origin: &Origin, outcome: Outcome) {
        let new = || NodeReceipts { start: origin.start, floor: 0, outcomes: OrdMap::new() };
        let own = self.0.entry(origin.node).or_insert_with(new);
        if own.start != origin.start {
            *own = new();
        }
        own.floor = own.floor.max(origin.floor);
        while let Some(&(number, _)) = own.outcomes.get_min().filter(|(number, _)| *number < own.floor) {
            own.outcomes.remove(&number);
        }
        own.outcomes.insert(origin.number, outcome);
    }

    pub fn forget(&mut self, node: NodeId) {
        self.0.remove(&node);
    }

    pub fn of(&self, start: Start) -> impl Iterator<Item = (u64, &Outcome)> {
        let own = self.0.values().filter(move |own| own.start == start);
        own.flat_map(|own| &own.outcomes).map(|(&number, outcome)| (number, outcome))
    }
}

/// This process's proposals that have not been applied here yet.
#[derive(Default)]
pub struct Awaited(Mutex<Numbers>);

#[derive(Default)]
struct Numbers {
    next: u64,
    waiting: BTreeMap<u64, oneshot::Sender<Outcome>>,
}

/// Dropping it gives the proposal up.
pub struct Ticket<'a> {
    awaited: &'a Awaited,
    pub number: u64,
    pub floor: u64,
    pub outcome: oneshot::Receiver<Outcome>,
}

impl Awaited {
    pub fn issue(&self) -> Ticket<'_> {
        let (sender, outcome) = oneshot::channel();
        let mut numbers = self.0.lock();
        let (number, floor) = (numbers.next, numbers.floor());
        numbers.next += 1;
        numbers.waiting.insert(number, sender);
        Ticket { awaited: self, number, floor, outcome }
    }

    pub fn answer(&self, number: u64, outcome: Outcome) {
        if let Some(sender) = self.0.lock().waiting.remove(&number) {
            sender.send(outcome).ok();
        }
    }

    pub fn next(&self) -> u64 {
        self.0.lock().next
    }

    pub fn floor(&self) -> u64 {
        self.0.lock().floor()
    }
}

impl Numbers {
    fn floor(&self) -> u64 {
        self.waiting.keys().next().copied().unwrap_or(self.next)
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.awaited.0.lock().waiting.remove(&self.number);
    }
}
