//! Applies entries. Each is checked in full before anything changes, or tried on a copy, so a refusal leaves no trace.

mod commit;
mod define;
mod replace;
mod sequence;

use std::sync::Arc;

use crate::{Catalog, DataFile, Delta, DeltaKind, Entry, Object, Outcome, Refusal, RoleId, TableId, TableState};

impl Catalog {
    pub fn apply(&mut self, entry: &Entry) -> Outcome {
        if let (Some(successor), Entry::Commit(_) | Entry::Sequence(_)) = (self.cluster.successor(), entry) {
            return Outcome::Refused(Refusal::Fenced(successor.clone()));
        }
        let applied = match entry {
            Entry::Commit(commit) => self.commit(commit),
            Entry::Cluster(change) => self.change_cluster(change).map_err(Refusal::Cluster),
            Entry::Sequence(change) => return self.move_sequence(change),
            Entry::Replace(replace) => self.replace(replace),
            Entry::Expire { now } => {
                self.expire(*now);
                Ok(())
            }
            Entry::Archive { worker, era, files } => {
                self.check_leases(files).and_then(|()| self.archive(*worker, *era, files))
            }
            Entry::BeginLease(node) => return Outcome::Lease(self.begin_lease(*node)),
            Entry::BeginLockEpoch => return Outcome::LockEpoch(self.tenures.begin_epoch()),
            Entry::EndLockSession { epoch, session } => {
                self.tenures.end(*epoch, *session);
                Ok(())
            }
            Entry::ReserveOids(count) => {
                let first = self.next_oid;
                self.next_oid = first.saturating_add(*count).min(TableId::FIRST_ATTACHED.0).max(first);
                return Outcome::Oids(first..self.next_oid);
            }
            Entry::SettleTime(time) => {
                self.history.times.settle(*time);
                Ok(())
            }
            Entry::SetOnDuty { lease, on_duty } => self.set_on_duty(*lease, *on_duty),
            Entry::FirstPassword(verifier) => {
                if let Some(Object::Role(superuser)) = self.objects.get_mut(&RoleId::BOOTSTRAP.0) {
                    Arc::make_mut(superuser).verifier.get_or_insert_with(|| verifier.clone());
                }
                Ok(())
            }
            Entry::EndLease(lease) => self.end_lease(*lease),
        };
        applied.map_or_else(Outcome::Refused, |()| Outcome::Applied(self.version))
    }

    fn check_leases(&self, files: &[Arc<DataFile>]) -> Result<(), Refusal> {
        let ended = files.iter().map(|file| file.id.lease).find(|&lease| self.lease(lease).is_none());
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
