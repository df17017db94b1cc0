//! Reads a stopped server's log and snapshot as its next start would, without changing a byte.

use std::path::Path;
use std::sync::Arc;

use fulmar_state::Catalog;
use fulmar_types::{Error, Result, SqlState};
use openraft::EntryPayload;

use crate::folder::Folder;
use crate::log::{holds_log, read_locked};
use crate::seam::disk::{Disk, FolderLock};
use crate::snapshot::SnapshotFile;

/// No server can start on the folder while this is held.
pub struct StoppedLog {
    /// The catalog after the last entry, or each damaged file's error.
    pub catalog: Result<Catalog, Vec<Error>>,
    _lock: Arc<FolderLock>,
}

impl StoppedLog {
    /// Gives nothing for a folder that holds no log, and 55006 for one that is in use. Blocks.
    pub fn read(dir: &Path, disk: Arc<dyn Disk>) -> Result<Option<Self>> {
        let folder = Folder::new(dir, disk);
        let lock = match folder.lock() {
            Err(error) if error.state() == SqlState::UndefinedFile => return Ok(None),
            lock => Arc::new(lock?),
        };
        if !holds_log(&folder.list()?) {
            return Ok(None);
        }
        let mut faults = Vec::new();
        let catalog = replay(dir, folder, Box::new(Arc::clone(&lock)), &mut faults).map_err(|error| faults.push(error));
        Ok(Some(Self { catalog: catalog.ok().filter(|_| faults.is_empty()).ok_or(faults), _lock: lock }))
    }
}

/// The catalog is of no use if anything is added to `faults`.
fn replay(dir: &Path, folder: Folder, lock: FolderLock, faults: &mut Vec<Error>) -> Result<Catalog> {
    let mut note = |error| {
        faults.push(error);
        Ok(())
    };
    let log = read_locked(folder.clone(), lock, &mut note)?;
    let (mut catalog, first) = match log.control.snapshot {
        Some(number) => (Arc::unwrap_or_clone(SnapshotFile { folder, number }.read()?.0.catalog), number),
        None => (Catalog::new(), 0),
    };
    if !faults.is_empty() {
        return Ok(catalog);
    }
    let damaged = |how| Error::new(SqlState::DataCorrupted, format!("log \"{}\" is damaged: {how}", dir.display()));
    if log.control.purged.is_some_and(|purged| purged.index >= first) {
        return Err(damaged(format!("entry {first} was purged, and no snapshot covers it")));
    }
    for (expected, (&index, entry)) in (first..).zip(log.entries.range(first..)) {
        if index != expected {
            return Err(damaged(format!("it lacks entry {expected}")));
        }
        if let EntryPayload::Normal(proposal) = &entry.payload {
            catalog.apply(&proposal.decode(index).map_err(damaged)?);
        }
    }
    Ok(catalog)
}
