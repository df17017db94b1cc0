//! Bugs that are put in on purpose. They live here, in code that only tests compile.

use std::cell::Cell;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use fulmar_raft::{Disk, DiskFile, FolderLock, ScratchFile, Service, SimulatedDisk};
use fulmar_state::{Catalog, Entry, FileId};

use crate::Database;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Plant {
    /// The sync after each append. Those of a new segment and of a trimmed one stay.
    UnsyncedLog,
    UnsyncedFiles,
    UnsyncedFolder(&'static str),
    /// Apply takes it that nothing was written since a commit's keys were checked.
    UncheckedKeys,
    /// Apply does not ask whether the rows that a commit deletes are still there.
    UncheckedDeletes,
    /// A node reads its own replica without asking whether that is current.
    UncheckedReads,
    /// Apply does not ask whether a commit's locks have been lost.
    UncheckedLocks,
    /// A node tells the collector that it holds no file.
    UnpinnedFiles,
}

thread_local! {
    static PLANT: Cell<Option<Plant>> = const { Cell::new(None) };
}

/// For the runs on this thread.
pub(crate) fn set(plant: Option<Plant>) {
    PLANT.set(plant);
}

pub(crate) fn is(plant: Plant) -> bool {
    PLANT.get() == Some(plant)
}

/// Sees each entry as it is proposed, and takes out of it what the skipped check would have refused.
pub(crate) fn tamper(mut entry: Entry, catalog: &Catalog) -> Entry {
    if let Entry::Commit(commit) = &mut entry {
        commit.tenure.take_if(|_| is(Plant::UncheckedLocks));
        for write in &mut commit.writes {
            match (PLANT.get(), catalog.state(write.table)) {
                (Some(Plant::UncheckedKeys), _) => write.checked_at = u64::MAX,
                (Some(Plant::UncheckedDeletes), Some(state)) => {
                    write.deletes = write.deletes.iter().filter(|&id| state.is_live(id)).collect();
                }
                _ => {}
            }
        }
    }
    entry
}

/// Sees each node of a cluster once it has started.
pub(crate) fn infect(database: &Database) {
    if is(Plant::UnpinnedFiles) {
        database.node().answer(Service::Files, |_, ()| async { Ok(Vec::<FileId>::new()) });
    }
}

/// The disk as the database is to see it.
pub(crate) fn disk(disk: &SimulatedDisk) -> Arc<dyn Disk> {
    match PLANT.get() {
        Some(plant) => Arc::new(Unsynced(disk.clone(), plant)),
        None => Arc::new(disk.clone()),
    }
}

/// Some syncs never reach the disk, as if their line had been deleted.
#[derive(Debug)]
struct Unsynced(SimulatedDisk, Plant);

impl Unsynced {
    fn wrap(&self, path: &Path, file: Box<dyn DiskFile>) -> Box<dyn DiskFile> {
        let from_offset = match (self.1, path.extension().and_then(|extension| extension.to_str())) {
            (Plant::UnsyncedLog, Some("log")) => 1,
            (Plant::UnsyncedFiles, Some("artus")) => 0,
            _ => return file,
        };
        Box::new(UnsyncedFile { file, from_offset, skips: false })
    }
}

impl Disk for Unsynced {
    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        if matches!(self.1, Plant::UnsyncedFolder(name) if dir.ends_with(name)) { Ok(()) } else { self.0.sync_dir(dir) }
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        Ok(self.wrap(path, self.0.create(path)?))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        Ok(self.wrap(path, self.0.open(path)?))
    }

    fn create_dir(&self, dir: &Path) -> io::Result<()> {
        self.0.create_dir(dir)
    }

    fn lock(&self, dir: &Path) -> io::Result<FolderLock> {
        self.0.lock(dir)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        self.0.list(dir)
    }

    fn free_bytes(&self, dir: &Path) -> io::Result<u64> {
        self.0.free_bytes(dir)
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.0.read(path)
    }

    fn read_range(&self, path: &Path, range: Range<u64>) -> io::Result<Vec<u8>> {
        self.0.read_range(path, range)
    }

    fn size(&self, path: &Path) -> io::Result<u64> {
        self.0.size(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.0.rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.0.remove(path)
    }

    fn scratch(&self, dir: &Path) -> io::Result<Box<dyn ScratchFile>> {
        self.0.scratch(dir)
    }
}

/// Skips a sync that follows a write at or after `from_offset`.
struct UnsyncedFile {
    file: Box<dyn DiskFile>,
    from_offset: u64,
    skips: bool,
}

impl DiskFile for UnsyncedFile {
    fn sync(&mut self) -> io::Result<()> {
        if self.skips { Ok(()) } else { self.file.sync() }
    }

    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.skips = offset >= self.from_offset;
        self.file.write_at(offset, bytes)
    }

    fn set_len(&mut self, len: u64) -> io::Result<()> {
        self.skips = false;
        self.file.set_len(len)
    }
}
