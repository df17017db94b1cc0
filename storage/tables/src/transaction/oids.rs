//! The OIDs that this node may give to new objects.
//!
//! A server without peering counts on from the catalog's. Any other reserves blocks through the log, even while it is
//! alone, since a transaction may still be open when a second root joins.

use std::ops::Range;

use fulmar_raft::Node;
use fulmar_state::{Entry, OIDS_PER_OBJECT, Outcome, TableId};
use fulmar_types::{Error, Result, SqlState};
use parking_lot::Mutex;

use super::nothing_at_stake;

const BLOCK_OIDS: u32 = 65536;
/// More than a statement can need: a table, with a sequence, a default and constraints for each of its columns.
const STATEMENT_OIDS: usize = 32768;

pub(crate) struct Oids {
    free: Mutex<Range<u32>>,
    /// Held while a block is reserved.
    refill: tokio::sync::Mutex<()>,
}

impl Oids {
    pub async fn open(node: &Node) -> Result<Self> {
        let free = if node.has_peering() { 0..0 } else { node.catalog().next_oid()..TableId::FIRST_ATTACHED.0 };
        let oids = Self { free: Mutex::new(free), refill: tokio::sync::Mutex::new(()) };
        oids.stock_up(node).await.map(|()| oids)
    }

    pub(super) async fn stock_up(&self, node: &Node) -> Result<()> {
        let _refill = self.refill.lock().await;
        let free = self.free.lock().clone();
        if free.len() >= STATEMENT_OIDS || node.is_standby() || free.end == TableId::FIRST_ATTACHED.0 {
            return Ok(());
        }
        match node.propose(Entry::ReserveOids(BLOCK_OIDS)).await.map_err(nothing_at_stake)? {
            Outcome::Oids(block) => *self.free.lock() = block,
            other => return Err(Error::internal(format!("a request for OIDs was answered with {other:?}"))),
        }
        Ok(())
    }

    pub(super) fn take(&self) -> Result<TableId> {
        let mut free = self.free.lock();
        free.by_ref().find(|oid| oid % OIDS_PER_OBJECT == 0).map(TableId).ok_or_else(|| {
            match free.end == TableId::FIRST_ATTACHED.0 {
                true => Error::new(SqlState::ProgramLimitExceeded, "all OIDs have been used"),
                false => {
                    Error::new(SqlState::SerializationFailure, "concurrent statements have used the reserved OIDs")
                }
            }
        })
    }
}
