//! All the replicated state, with the place in the log that it stands for.

use std::sync::Arc;

use fulmar_state::{Catalog, ClusterChange, Entry, Outcome};
use openraft::{EntryPayload, LogIdOptionExt};

use crate::proposal::{Proposal, Receipts};
use crate::type_config::{LogEntry, Membership, SnapshotMeta};

#[derive(Clone, Default)]
pub struct Image {
    pub meta: SnapshotMeta,
    pub catalog: Arc<Catalog>,
    pub receipts: Receipts,
}

impl Image {
    /// How many entries it holds.
    pub fn position(&self) -> u64 {
        self.meta.last_log_id.next_index()
    }

    /// Gives an outcome for a proposal that took its turn here.
    pub fn apply(&mut self, entry: &LogEntry) -> Result<Option<Outcome>, String> {
        self.meta.last_log_id = Some(entry.log_id);
        match &entry.payload {
            EntryPayload::Blank => Ok(None),
            EntryPayload::Membership(members) => {
                self.meta.last_membership = Membership::new(Some(entry.log_id), members.clone());
                Ok(None)
            }
            EntryPayload::Normal(proposal) => {
                let outcome = self.apply_once(proposal);
                outcome.map_err(|cause| format!("could not decode entry {}: {cause}", entry.log_id.index))
            }
        }
    }

    fn apply_once(&mut self, proposal: &Proposal) -> postcard::Result<Option<Outcome>> {
        if proposal.origin.is_some_and(|origin| !self.receipts.is_new(&origin, self.catalog.cluster())) {
            return Ok(None);
        }
        let mut outcome = Outcome::Applied(self.catalog.version());
        if !proposal.entry.is_empty() {
            let entry = postcard::from_bytes(&proposal.entry)?;
            outcome = Arc::make_mut(&mut self.catalog).apply(&entry);
            if let (Entry::Cluster(ClusterChange::Forget(node)), Outcome::Applied(_)) = (entry, &outcome) {
                self.receipts.forget(node);
            }
        }
        if let Some(origin) = &proposal.origin {
            self.receipts.record(origin, outcome.clone());
        }
        Ok(Some(outcome))
    }
}
