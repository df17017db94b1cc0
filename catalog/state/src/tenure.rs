//! Which locks are still held, as far as a commit needs to know.
//!
//! The locks themselves are in the leader's memory. But it gives nothing that was locked to anyone else until the log
//! says that the holder's tenure is over, and apply refuses a commit of such a tenure. So whoever commits has held its
//! locks up to that very entry.

use imbl::OrdMap;
use serde::{Deserialize, Serialize};

use crate::{Catalog, NodeId};

/// What a transaction holds its locks under.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tenure {
    /// Counts the tables of locks that leaders have begun.
    pub epoch: u64,
    /// None on the leader itself.
    pub session: Option<LockSession>,
}

/// A root's connection to one table of locks. A node's later sessions have greater numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LockSession {
    pub node: NodeId,
    pub number: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tenures {
    epoch: u64,
    /// By node, the number up to which its sessions of this epoch have ended.
    ended: OrdMap<NodeId, u64>,
}

impl Tenures {
    pub fn begin_epoch(&mut self) -> u64 {
        *self = Self { epoch: self.epoch + 1, ended: OrdMap::new() };
        self.epoch
    }

    pub fn end(&mut self, epoch: u64, session: LockSession) {
        if epoch == self.epoch {
            let ended = self.ended.entry(session.node).or_default();
            *ended = session.number.max(*ended);
        }
    }
}

impl Catalog {
    pub fn lock_epoch(&self) -> u64 {
        self.tenures.epoch
    }

    /// No session of this epoch with a greater number has ended.
    pub fn last_ended_lock_session(&self) -> u64 {
        self.tenures.ended.values().copied().max().unwrap_or(0)
    }

    /// A tenure of an epoch that this replica has yet to learn of counts as in force.
    pub fn has_ended(&self, Tenure { epoch, session }: Tenure) -> bool {
        let Tenures { epoch: now, ended } = &self.tenures;
        let is_ended = |session: LockSession| ended.get(&session.node).is_some_and(|&last| session.number <= last);
        epoch < *now || (epoch == *now && session.is_some_and(is_ended))
    }
}
