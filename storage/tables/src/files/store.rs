//! Artus files in a folder.
//!
//! A file is written in place, under a name that is never used again. One that a crash cuts short harms nothing: no
//! entry names a file before it is synced, so the next start deletes it with the other orphans.

use std::collections::BTreeSet;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use fulmar_raft::{Disk, ScratchFile, blocking, file_error, require_space};
use fulmar_state::{FileId, LeaseId};
use fulmar_types::{Error, Result};

const EXTENSION: &str = ".artus";

pub(crate) struct Store {
    disk: Arc<dyn Disk>,
    folder: Arc<Path>,
    reserved_bytes: u64,
}

impl Store {
    /// Touches nothing on disk.
    pub fn new(disk: Arc<dyn Disk>, folder: &Path, reserved_bytes: u64) -> Self {
        Self { disk, folder: folder.into(), reserved_bytes }
    }

    /// Creates the folder if need be. Its name is synced either way, since its creator may have died before that.
    pub fn create_folder(&self) -> Result<()> {
        let folder = &*self.folder;
        self.disk.create_dir(folder).map_err(|error| file_error("create directory", folder, &error))?;
        let parent = folder.join("..");
        self.disk.sync_dir(&parent).map_err(|error| file_error("fsync directory", &parent, &error))
    }

    /// Refuses with 53100 unless `bytes` fit beside the space that is reserved for the log.
    pub fn require_space(&self, bytes: u64) -> Result<()> {
        require_space(&*self.disk, &self.folder, bytes.saturating_add(self.reserved_bytes))
    }

    pub fn path(&self, id: FileId) -> PathBuf {
        self.folder.join(name_of(id))
    }

    pub fn list(&self) -> Result<BTreeSet<FileId>> {
        let names = self.disk.list(&self.folder).map_err(|error| file_error("read directory", &self.folder, &error))?;
        Ok(names.iter().filter_map(|name| id_of(name)).collect())
    }

    /// Returns once the file and its name would survive a power cut.
    pub async fn put(&self, id: FileId, bytes: Bytes) -> Result<()> {
        self.require_space(bytes.len() as u64)?;
        let (disk, folder, path) = (self.disk.clone(), self.folder.clone(), self.path(id));
        blocking(move || {
            let mut file = disk.create(&path).map_err(|error| file_error("create file", &path, &error))?;
            file.write_at(0, &bytes).map_err(|error| file_error("write file", &path, &error))?;
            file.sync().map_err(|error| file_error("fsync file", &path, &error))?;
            disk.sync_dir(&folder).map_err(|error| file_error("fsync directory", &folder, &error))
        })
        .await
    }

    /// Gives fewer bytes where the file ends before the range does.
    pub async fn get(&self, id: FileId, range: Range<u64>) -> Result<Bytes> {
        self.on_file("read file", id, move |disk, path| disk.read_range(path, range).map(Bytes::from)).await
    }

    /// The file's present size.
    pub async fn size(&self, id: FileId) -> Result<u64> {
        self.on_file("open file", id, |disk, path| disk.size(path)).await
    }

    /// Need not be durable: a file that comes back is an orphan at the next start.
    pub async fn delete(&self, id: FileId) -> Result<()> {
        let remove = |disk: &dyn Disk, path: &Path| match disk.remove(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        };
        self.on_file("remove file", id, remove).await
    }

    async fn on_file<T: Send + 'static>(
        &self,
        action: &'static str,
        id: FileId,
        work: impl FnOnce(&dyn Disk, &Path) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (disk, path) = (self.disk.clone(), self.path(id));
        blocking(move || work(&*disk, &path).map_err(|error| file_error(action, &path, &error))).await
    }
}

/// A nameless temporary file beside the store's, made by its first write. Its calls block.
pub(crate) struct Scratch {
    store: Arc<Store>,
    file: OnceLock<io::Result<Box<dyn ScratchFile>>>,
}

impl Scratch {
    pub fn new(store: &Arc<Store>) -> Self {
        Self { store: store.clone(), file: OnceLock::new() }
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.store.require_space(bytes.len() as u64)?;
        self.file()?.write_at(offset, bytes).map_err(|error| self.failed(&error))
    }

    pub fn read_at(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        self.file()?.read_at(offset, bytes).map_err(|error| self.failed(&error))
    }

    fn file(&self) -> Result<&dyn ScratchFile> {
        let file = self.file.get_or_init(|| self.store.disk.scratch(&self.store.folder));
        file.as_deref().map_err(|error| self.failed(error))
    }

    fn failed(&self, error: &io::Error) -> Error {
        file_error("use a temporary file in", &self.store.folder, error)
    }
}

fn name_of(id: FileId) -> String {
    format!("{id}{EXTENSION}")
}

fn id_of(name: &str) -> Option<FileId> {
    let (lease, number) = name.strip_suffix(EXTENSION)?.split_once('-')?;
    let id = FileId { lease: LeaseId(lease.parse().ok()?), number: number.parse().ok()? };
    (name_of(id) == name).then_some(id)
}
