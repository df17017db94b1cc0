//! A disk in memory that fails when told to and loses unsynced data on a seed.
//!
//! It is as unkind as POSIX allows: after a power loss each unsynced sector, length and name is old or new
//! independently of the others, and a failed sync leaves bytes that can be read but that no later sync stores.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::disk::{Disk, DiskFile, FolderLock, ScratchFile};

const SECTOR_BYTES: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// One change fails with an I/O error.
    Io,
    /// One change fails for lack of space.
    Full,
    /// Every change fails from then on, as if the machine had stopped.
    Halt,
}

/// Clones share one disk.
#[derive(Clone, Debug, Default)]
pub struct SimulatedDisk(Arc<Mutex<State>>);

#[derive(Clone, Debug, Default)]
struct State {
    inodes: Vec<Inode>,
    names: BTreeMap<PathBuf, usize>,
    durable_names: BTreeMap<PathBuf, usize>,
    locked: BTreeSet<PathBuf>,
    /// The changes that still succeed, and what happens to the next.
    fault: Option<(u64, Fault)>,
    free_bytes: Option<u64>,
    file_syncs: u64,
    failed_changes: u64,
    fingerprint: u64,
}

#[derive(Clone, Debug, Default)]
struct Inode {
    cached: Vec<u8>,
    durable: Vec<u8>,
    dirty_sectors: BTreeSet<usize>,
}

impl Inode {
    fn write(&mut self, offset: u64, bytes: &[u8]) {
        let (start, end) = (offset as usize, offset as usize + bytes.len());
        self.cached.resize(self.cached.len().max(end), 0);
        self.cached[start..end].copy_from_slice(bytes);
        self.dirty_sectors.extend(start / SECTOR_BYTES..end.div_ceil(SECTOR_BYTES));
    }

    fn store(&mut self, sector: usize) {
        let end = ((sector + 1) * SECTOR_BYTES).min(self.cached.len()).min(self.durable.len());
        let range = (sector * SECTOR_BYTES).min(end)..end;
        self.durable[range.clone()].copy_from_slice(&self.cached[range]);
    }
}

impl SimulatedDisk {
    /// Lets `changes` more writes, syncs, creations, renames and removals succeed before the fault.
    pub fn fail_after(&self, changes: u64, fault: Fault) {
        self.0.lock().fault = Some((changes, fault));
    }

    pub fn clear_fault(&self) {
        self.0.lock().fault = None;
    }

    pub fn set_free_bytes(&self, bytes: u64) {
        self.0.lock().free_bytes = Some(bytes);
    }

    pub fn file_syncs(&self) -> u64 {
        self.0.lock().file_syncs
    }

    /// How many changes have met a fault.
    pub fn failed_changes(&self) -> u64 {
        self.0.lock().failed_changes
    }

    /// A hash of every change that was asked for, in order, with its file's name or bytes.
    pub fn fingerprint(&self) -> u64 {
        self.0.lock().fingerprint
    }

    /// What a new process would find if this one were killed now.
    pub fn after_kill(&self) -> Self {
        let state = State { locked: BTreeSet::new(), fault: None, ..self.0.lock().clone() };
        Self(Arc::new(Mutex::new(state)))
    }

    /// What a new process would find if the power failed now.
    pub fn after_power_loss(&self, seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let survivor = self.after_kill();
        let mut state = survivor.0.lock();
        for inode in &mut state.inodes {
            if random.random() {
                inode.durable.resize(inode.cached.len(), 0);
            }
            for sector in std::mem::take(&mut inode.dirty_sectors) {
                if random.random() {
                    inode.store(sector);
                }
            }
            inode.cached = inode.durable.clone();
        }
        let paths: BTreeSet<PathBuf> = state.names.keys().chain(state.durable_names.keys()).cloned().collect();
        let mut names = BTreeMap::new();
        for path in paths {
            let source = if random.random() { &state.names } else { &state.durable_names };
            names.extend(source.get(&path).map(|&inode| (path, inode)));
        }
        state.durable_names = names.clone();
        state.names = names;
        drop(state);
        survivor
    }

    fn change_name(&self, path: &Path) -> io::Result<MutexGuard<'_, State>> {
        self.change(path.as_os_str().as_encoded_bytes())
    }

    fn change(&self, subject: &[u8]) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.0.lock();
        state.fingerprint = xxh3_64_with_seed(subject, state.fingerprint);
        match state.fault {
            None => Ok(state),
            Some((0, fault)) => {
                state.failed_changes += 1;
                state.fault.take_if(|_| fault != Fault::Halt);
                Err(io::Error::from_raw_os_error(if fault == Fault::Full { libc::ENOSPC } else { libc::EIO }))
            }
            Some((changes, fault)) => {
                state.fault = Some((changes - 1, fault));
                Ok(state)
            }
        }
    }
}

impl State {
    fn inode(&self, path: &Path) -> io::Result<usize> {
        self.names.get(path).copied().ok_or_else(|| io::ErrorKind::NotFound.into())
    }
}

struct SimulatedLock(SimulatedDisk, PathBuf);

impl Drop for SimulatedLock {
    fn drop(&mut self) {
        self.0.0.lock().locked.remove(&self.1);
    }
}

impl Disk for SimulatedDisk {
    /// Folders are implied by the paths of their files.
    fn create_dir(&self, _: &Path) -> io::Result<()> {
        Ok(())
    }

    fn lock(&self, dir: &Path) -> io::Result<FolderLock> {
        if !self.0.lock().locked.insert(dir.to_owned()) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        Ok(Box::new(SimulatedLock(self.clone(), dir.to_owned())))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let state = self.0.lock();
        let names = state.names.keys().filter(|path| path.parent() == Some(dir)).filter_map(|path| path.file_name());
        Ok(names.map(|name| name.to_string_lossy().into_owned()).collect())
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        let state = &mut *self.change_name(dir)?;
        state.durable_names.retain(|path, _| path.parent() != Some(dir));
        let inside = state.names.iter().filter(|(path, _)| path.parent() == Some(dir));
        state.durable_names.extend(inside.map(|(path, &inode)| (path.clone(), inode)));
        Ok(())
    }

    fn free_bytes(&self, _: &Path) -> io::Result<u64> {
        Ok(self.0.lock().free_bytes.unwrap_or(u64::MAX))
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        let state = self.0.lock();
        Ok(state.inodes[state.inode(path)?].cached.clone())
    }

    fn read_range(&self, path: &Path, range: Range<u64>) -> io::Result<Vec<u8>> {
        let state = self.0.lock();
        let bytes = &state.inodes[state.inode(path)?].cached;
        let end = bytes.len().min(range.end as usize);
        Ok(bytes[end.min(range.start as usize)..end].to_vec())
    }

    fn size(&self, path: &Path) -> io::Result<u64> {
        let state = self.0.lock();
        Ok(state.inodes[state.inode(path)?].cached.len() as u64)
    }

    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        let mut state = self.change_name(path)?;
        let inode = state.inodes.len();
        state.inodes.push(Inode::default());
        state.names.insert(path.to_owned(), inode);
        Ok(Box::new(SimulatedFile { disk: self.clone(), inode }))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(SimulatedFile { disk: self.clone(), inode: self.0.lock().inode(path)? }))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.change_name(from)?;
        let inode = state.names.remove(from).ok_or(io::ErrorKind::NotFound)?;
        state.names.insert(to.to_owned(), inode);
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.change_name(path)?.names.remove(path).ok_or(io::ErrorKind::NotFound)?;
        Ok(())
    }

    fn scratch(&self, dir: &Path) -> io::Result<Box<dyn ScratchFile>> {
        drop(self.change_name(dir)?);
        Ok(Box::new(SimulatedScratch { disk: self.clone(), contents: Mutex::default() }))
    }
}

struct SimulatedScratch {
    disk: SimulatedDisk,
    contents: Mutex<Inode>,
}

impl ScratchFile for SimulatedScratch {
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        drop(self.disk.change(&offset.to_le_bytes())?);
        self.contents.lock().write(offset, bytes);
        Ok(())
    }

    fn read_at(&self, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let contents = self.contents.lock();
        let stored = contents.cached.get(offset as usize..offset as usize + bytes.len());
        bytes.copy_from_slice(stored.ok_or(io::ErrorKind::UnexpectedEof)?);
        Ok(())
    }
}

struct SimulatedFile {
    disk: SimulatedDisk,
    inode: usize,
}

impl DiskFile for SimulatedFile {
    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.disk.change(bytes)?.inodes[self.inode].write(offset, bytes);
        Ok(())
    }

    fn set_len(&mut self, len: u64) -> io::Result<()> {
        self.disk.change(&len.to_le_bytes())?.inodes[self.inode].cached.resize(len as usize, 0);
        Ok(())
    }

    fn sync(&mut self) -> io::Result<()> {
        let mut state = self.disk.change(b"sync").inspect_err(|_| {
            let mut state = self.disk.0.lock();
            if state.fault.is_none() {
                state.inodes[self.inode].dirty_sectors.clear();
            }
        })?;
        state.file_syncs += 1;
        let inode = &mut state.inodes[self.inode];
        inode.durable.resize(inode.cached.len(), 0);
        std::mem::take(&mut inode.dirty_sectors).into_iter().for_each(|sector| inode.store(sector));
        Ok(())
    }
}
