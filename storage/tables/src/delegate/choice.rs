//! Chooses the node for a job, and another when that one fails. The asker itself is the last resort.

use std::collections::BTreeMap;
use std::sync::Arc;

use fulmar_state::{FileId, INGEST_SET, NodeId, Table};
use fulmar_types::{Error, Result, SqlState};
use parking_lot::Mutex;

use super::hire::{Hire, gone};
use super::{Offer, Placed};
use crate::database::Shared;

/// A larger chunk has a row that may not fit in a message.
const MAX_SHIPPED_BYTES: usize = 1 << 30;
/// After this many servers have tried and failed, the fault is likely the store's or the data's.
const MAX_FAILURES: usize = 2;

/// What this node has given to whom.
#[derive(Default)]
pub(crate) struct Agency(Mutex<Roll>);

#[derive(Default)]
struct Roll {
    jobs: BTreeMap<NodeId, usize>,
    /// Nodes that are equally busy take turns, in order of id.
    latest: NodeId,
}

/// Counts a job against a node for as long as it lives.
pub(crate) struct Shift {
    shared: Arc<Shared>,
    node: NodeId,
}

impl Drop for Shift {
    fn drop(&mut self) {
        let jobs = &mut self.shared.agency.0.lock().jobs;
        jobs.entry(self.node).and_modify(|count| *count -= 1);
        jobs.retain(|_, count| *count > 0);
    }
}

impl Shared {
    /// Work that is no larger than what a statement may put in the log is not worth sending.
    pub fn would_delegate(&self, rows: usize, bytes: usize) -> bool {
        (rows > self.options.inline_rows || bytes > self.options.inline_bytes) && self.fleet.has_servers()
    }

    /// How many nodes share the table's work.
    pub fn crew_size(&self, table: &Table) -> usize {
        if self.fleet.has_servers() { self.crew(table, &[], None).0.len().max(1) } else { 1 }
    }

    /// The nodes that may take the table's work, and which of them would be the first to read the file `name`.
    fn crew(&self, table: &Table, tried: &[NodeId], name: Option<FileId>) -> (Vec<NodeId>, Option<NodeId>) {
        let mut sets =
            [INGEST_SET, table.server_set()].into_iter().map(|set| self.fleet.placement_in(set).without(tried));
        let Some(placement) = sets.find(|set| !set.servers().is_empty()) else { return (Vec::new(), None) };
        let (mut nodes, own) = (placement.servers().to_vec(), self.node.id());
        // A root that could do the work gains nothing by giving it to another, which has clients of its own.
        if nodes.contains(&own) {
            let catalog = self.node.catalog();
            nodes
                .retain(|&node| node == own || catalog.cluster().member(node).is_some_and(|member| !member.roles.root));
        }
        (nodes, name.and_then(|name| placement.choices(name)[0]))
    }

    /// The least busy. Among equals, not this node, and then the one whose cache the file belongs in.
    fn engage(self: &Arc<Self>, table: &Table, tried: &[NodeId], name: Option<FileId>) -> Option<Shift> {
        let ((nodes, reader), own) = (self.crew(table, tried, name), self.node.id());
        let Roll { jobs, latest } = &mut *self.agency.0.lock();
        let rank =
            |&node: &NodeId| (jobs.get(&node).copied(), node == own, Some(node) != reader, node <= *latest, node);
        let node = nodes.into_iter().min_by_key(rank)?;
        *latest = node;
        *jobs.entry(node).or_default() += 1;
        Some(Shift { shared: self.clone(), node })
    }

    /// Has a data server do the work, if one should and can. Dropping this stops it.
    ///
    /// `name` is for the first file. Once a server has been told of it, it is replaced by a new one.
    pub async fn delegate(self: &Arc<Self>, offer: Offer<'_>, mut name: Option<&mut FileId>) -> Result<Placed> {
        let (mut tried, mut failures) = (Vec::new(), 0);
        while failures < MAX_FAILURES && (offer.rows.is_empty() || offer.weight.bytes <= MAX_SHIPPED_BYTES as u64) {
            let first = name.as_deref().copied();
            let shift = match self.engage(offer.table, &tried, first) {
                Some(shift) if shift.node != self.node.id() => shift,
                here => return Ok(Placed::Here(here)),
            };
            let server = shift.node;
            let done = tokio::select! {
                biased;
                done = Hire::new(self, server, first).run(&offer) => done,
                () = self.fleet.lost(server) => Err(gone("it does not answer")),
            };
            let error = match done {
                Ok(done) => return Ok(Placed::Done(done)),
                Err(error) if lies_in_the_rows(&error) => return Err(error),
                Err(error) => error,
            };
            let table = &offer.table.name;
            tracing::warn!("node {server} failed at work on table \"{table}\", which is done elsewhere: {error}");
            if error.state() == SqlState::IoError {
                self.fleet.note(server, Err(()));
            }
            failures += usize::from(error.state() != SqlState::ConnectionFailure);
            tried.push(server);
            if let Some(name) = name.as_deref_mut() {
                *name = self.files.new_id();
            }
        }
        Ok(Placed::Here(None))
    }
}

/// Data exceptions, limits and what is not supported: any node would say the same.
fn lies_in_the_rows(error: &Error) -> bool {
    matches!(error.state().code().get(..2), Some("22" | "54" | "0A"))
}
