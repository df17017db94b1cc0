//! Applies entries. Each is checked in full before anything changes, or tried on a copy, so a refusal leaves no trace.

mod commit;
mod define;
mod replace;

use std::sync::Arc;

use crate::{Catalog, DataFile, Delta, DeltaKind, Entry, LeaseId, Outcome, Refusal, TableId, TableState};

impl Catalog {
    pub fn apply(&mut self, entry: &Entry) -> Outcome {
        let applied = match entry {
            Entry::Commit(commit) => self.commit(commit),
            Entry::Replace(replace) => self.replace(replace),
            Entry::Expire { now } => {
                self.expire(*now);
                Ok(())
            }
            Entry::Archive { era, files } => self.check_leases(files).and_then(|()| self.archive(*era, files)),
            Entry::BeginLease => {
                let lease = LeaseId(self.next_lease);
                self.next_lease += 1;
                self.leases.insert(lease);
                return Outcome::Lease(lease);
            }
            Entry::EndLease(lease) => self.leases.remove(lease).map(drop).ok_or(Refusal::LeaseEnded(*lease)),
        };
        applied.map_or_else(Outcome::Refused, |()| Outcome::Applied(self.version))
    }

    fn check_leases(&self, files: &[Arc<DataFile>]) -> Result<(), Refusal> {
        let ended = files.iter().map(|file| file.id.lease).find(|lease| !self.leases.contains(lease));
        ended.map_or(Ok(()), |lease| Err(Refusal::LeaseEnded(lease)))
    }

    fn state_mut(&mut self, table: TableId) -> Result<&mut TableState, Refusal> {
        self.tables.get_mut(&table).map(Arc::make_mut).ok_or(Refusal::TableGone(table))
    }
}

/// The files as one delta, which versions from `since` on read.
fn as_delta(files: &[Arc<DataFile>], kind: DeltaKind, since: u64) -> impl Iterator<Item = DataFile> {
    files.iter().map(move |file| DataFile { since, delta: Delta { id: files[0].id, kind }, ..DataFile::clone(file) })
}
