//! What nodes say to each other about locks. Any call may be lost, late or repeated.

use fulmar_state::{RowSet, TableId, Tenure};
use serde::{Deserialize, Serialize};

use super::request::{Mode, Patience, Request, Verdict};
use super::turn::Replacement;

/// Numbered by the root, within its session.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct GuestId(pub u64);

/// Likewise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct WaitId(pub u64);

#[derive(Serialize, Deserialize)]
pub(super) enum Call {
    Open,
    /// Batches are numbered from 1, and one is sent only when the last has been answered. So each order is carried out
    /// once, and in the order that it was given.
    Batch {
        tenure: Tenure,
        number: u64,
        orders: Vec<(GuestId, Order)>,
    },
    /// Asks for the waits that have ended, other than those `heard`, and shows that the root is alive.
    Listen {
        tenure: Tenure,
        heard: Vec<WaitId>,
    },
    /// Hold back keyed commits for as long as the caller says that it is pausing them.
    Pause,
    IsPausing,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Response {
    /// In the log. It covers the commit of everyone who held a lock before this response granted it.
    pub position: u64,
    pub body: Body,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Body {
    Opened(Tenure),
    /// One for each order that has one.
    Replies(Vec<Reply>),
    Ended(Vec<(WaitId, Decision)>),
    Pausing(bool),
    /// The session has ended, or this node keeps no locks.
    Gone,
}

/// As the methods of a [`Holder`](super::table::Holder).
#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    Acquire { wait: WaitId, requests: Vec<Request>, patience: Patience },
    Withdraw(WaitId),
    RowsClosed(TableId, Mode),
    ReleaseSince(usize),
    EndTurn,
    NoteMiss { table: TableId, next_row: u64 },
    Reserve { table: TableId, deleted: RowSet, next_row: u64 },
    HandOver { table: TableId, deleted: RowSet, replacement: Replacement },
    ReleaseAll { committed: Option<u64> },
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Reply {
    Decided(Decision),
    /// The request at this place waits, and those before it are granted.
    Queued {
        at: usize,
        grants: usize,
    },
    Rows(RowSet),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Decision {
    /// The place of the request that the verdict is about. Those before it are granted.
    pub at: usize,
    pub verdict: Verdict,
    /// How many grants the transaction has had in all.
    pub grants: usize,
    pub closed_at: u64,
}
