//! Reads a stopped server's log and snapshot as its next start would, without changing a byte.

use std::path::Path;
use std::sync::Arc;

use fulmar_state::{Catalog, ClusterId};
use fulmar_types::{Error, Result, SqlState};

use crate::folder::Folder;
use crate::image::Image;
use crate::log::{Recovered, holds_log, read_locked};
use crate::mirror::Stages;
use crate::seam::disk::{Disk, FolderLock};
use crate::snapshot::SnapshotFile;

/// No server can start on the folder while this is held.
pub struct StoppedLog {
    /// The catalog after the last entry, or the one that a node of a second site serves, or each damaged file's error.
    pub catalog: Result<Catalog, Vec<Error>>,
    /// None if the control file cannot be read.
    pub cluster: Option<ClusterId>,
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
        let mut note = |error| {
            faults.push(error);
            Ok(())
        };
        let log = read_locked(folder, Box::new(Arc::clone(&lock)), &mut note);
        let cluster = log.as_ref().ok().and_then(|log| log.control.identity).map(|identity| identity.cluster);
        let catalog = log.and_then(|log| shown(dir, &log, faults.is_empty())).map_err(|error| faults.push(error));
        let catalog = catalog.map(|image| Arc::unwrap_or_clone(image.catalog));
        Ok(Some(Self { catalog: catalog.ok().filter(|_| faults.is_empty()).ok_or(faults), cluster, _lock: lock }))
    }
}

fn shown(dir: &Path, log: &Recovered, is_intact: bool) -> Result<Image> {
    let latest = replay(dir, log, is_intact)?;
    if !is_intact || log.control.identity.is_none_or(|identity| !identity.is_standby) {
        return Ok(latest);
    }
    Ok(Stages::recover(log, &mut replay(dir, log, false)?)?.served)
}

/// Unless the segments are intact this only verifies the snapshot, and the catalog is of no use.
pub fn replay(dir: &Path, log: &Recovered, is_intact: bool) -> Result<Image> {
    let (mut image, first) = match log.control.snapshot {
        Some(number) => (SnapshotFile { folder: log.folder.clone(), number }.read()?.0, number),
        None => (Image::default(), 0),
    };
    let damaged = |how| Error::new(SqlState::DataCorrupted, format!("log \"{}\" is damaged: {how}", dir.display()));
    if is_intact {
        if log.control.purged.is_some_and(|purged| purged.index >= first) {
            return Err(damaged(format!("entry {first} was purged, and no snapshot covers it")));
        }
        for (expected, (&index, entry)) in (first..).zip(log.entries.range(first..)) {
            if index != expected {
                return Err(damaged(format!("it lacks entry {expected}")));
            }
            image.apply(entry).map_err(damaged)?;
        }
    }
    Ok(image)
}
