//! Artus files in an object store.
//!
//! `object_store` does not sync local files and hides its half-written ones from listings, so those two jobs go to
//! the folder directly.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use fulmar_raft::{RealDisk, blocking, file_error, require_space};
use fulmar_state::{FileId, LeaseId};
use fulmar_types::{Error, Result};
use object_store::ObjectStoreExt;
use object_store::local::LocalFileSystem;

const EXTENSION: &str = ".artus";
/// `object_store` appends this and a number to a file's name until it is whole.
const STAGING_MARK: char = '#';

pub(crate) struct Store {
    objects: LocalFileSystem,
    folder: PathBuf,
    reserved_bytes: u64,
}

impl Store {
    pub fn open(folder: &Path, reserved_bytes: u64) -> Result<Self> {
        fs::create_dir_all(folder).map_err(|error| file_error("create directory", folder, &error))?;
        let folder = folder.canonicalize().map_err(|error| file_error("open directory", folder, &error))?;
        folder.ancestors().take(2).try_for_each(sync)?;
        let objects =
            LocalFileSystem::new_with_prefix(&folder).map_err(|error| store_error("open", &folder, &error))?;
        Ok(Self { objects, folder, reserved_bytes })
    }

    /// Refuses with 53100 unless `bytes` fit beside the space that is reserved for the log.
    pub fn require_space(&self, bytes: u64) -> Result<()> {
        require_space(&RealDisk, &self.folder, bytes.saturating_add(self.reserved_bytes))
    }

    pub fn path(&self, id: FileId) -> PathBuf {
        self.folder.join(name_of(id))
    }

    /// The files that are whole. Removes those that are not, so nothing may be writing.
    pub fn list(&self) -> Result<BTreeSet<FileId>> {
        let failed = |error| file_error("read directory", &self.folder, &error);
        let mut ids = BTreeSet::new();
        for entry in fs::read_dir(&self.folder).map_err(failed)? {
            let entry = entry.map_err(failed)?;
            let name = entry.file_name();
            let name = name.to_string_lossy();
            if name.split_once(STAGING_MARK).is_some_and(|(whole, _)| id_of(whole).is_some()) {
                fs::remove_file(entry.path()).map_err(|error| file_error("remove file", &entry.path(), &error))?;
            }
            ids.extend(id_of(&name));
        }
        Ok(ids)
    }

    /// Returns once the file and its name would survive a power cut.
    pub async fn put(&self, id: FileId, bytes: Bytes) -> Result<()> {
        self.require_space(bytes.len() as u64)?;
        let path = self.path(id);
        let stored = self.objects.put(&name_of(id).into(), bytes.into()).await;
        stored.map_err(|error| store_error("write", &path, &error))?;
        blocking(move || path.ancestors().take(2).try_for_each(sync)).await
    }

    pub async fn get(&self, id: FileId, range: Range<u64>) -> Result<Bytes> {
        let bytes = self.objects.get_range(&name_of(id).into(), range).await;
        bytes.map_err(|error| store_error("read", &self.path(id), &error))
    }

    /// The file's present size.
    pub async fn size(&self, id: FileId) -> Result<u64> {
        let found = self.objects.head(&name_of(id).into()).await;
        found.map(|meta| meta.size).map_err(|error| store_error("open", &self.path(id), &error))
    }

    pub async fn delete(&self, id: FileId) -> Result<()> {
        match self.objects.delete(&name_of(id).into()).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(store_error("remove", &self.path(id), &error)),
        }
    }
}

/// A nameless temporary file beside the store's, made by its first write. Its calls block.
pub(crate) struct Scratch {
    store: Arc<Store>,
    file: OnceLock<io::Result<File>>,
}

impl Scratch {
    pub fn new(store: &Arc<Store>) -> Self {
        Self { store: store.clone(), file: OnceLock::new() }
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.store.require_space(bytes.len() as u64)?;
        self.file()?.write_all_at(bytes, offset).map_err(|error| self.failed(&error))
    }

    pub fn read_at(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        self.file()?.read_exact_at(bytes, offset).map_err(|error| self.failed(&error))
    }

    fn file(&self) -> Result<&File> {
        let file = self.file.get_or_init(|| tempfile::tempfile_in(&self.store.folder));
        file.as_ref().map_err(|error| self.failed(error))
    }

    fn failed(&self, error: &io::Error) -> Error {
        file_error("use a temporary file in", &self.store.folder, error)
    }
}

fn name_of(id: FileId) -> String {
    format!("{:06}-{:08}{EXTENSION}", id.lease.0, id.number)
}

fn id_of(name: &str) -> Option<FileId> {
    let (lease, number) = name.strip_suffix(EXTENSION)?.split_once('-')?;
    let id = FileId { lease: LeaseId(lease.parse().ok()?), number: number.parse().ok()? };
    (name_of(id) == name).then_some(id)
}

fn sync(path: &Path) -> Result<()> {
    File::open(path).and_then(|file| file.sync_all()).map_err(|error| file_error("fsync", path, &error))
}

fn store_error(action: &str, path: &Path, error: &object_store::Error) -> Error {
    let mut causes = std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
    let action = format!("{action} file");
    match causes.find_map(|cause| cause.downcast_ref::<io::Error>()) {
        Some(cause) => file_error(&action, path, cause),
        None => file_error(&action, path, &io::Error::other(error.to_string())),
    }
}
