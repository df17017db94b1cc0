//! The log's folder: its file operations, with errors that name the file.

use std::fmt::Display;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fulmar_types::{Error, Result, SqlState};

use crate::seam::disk::{Disk, DiskFile, FolderLock};

/// "could not `action` "`path`": `cause`", with 53100 for a full disk, 58P01 for no such file and 58030 otherwise.
pub fn file_error(action: &str, path: &Path, cause: &io::Error) -> Error {
    let message = format!("could not {action} \"{}\": {cause}", path.display());
    match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            Error::new(SqlState::DiskFull, message).hint("Check free disk space.")
        }
        io::ErrorKind::NotFound => Error::new(SqlState::UndefinedFile, message),
        _ => Error::new(SqlState::IoError, message),
    }
}

/// Refuses with 53100 unless `bytes` are free.
pub fn require_space(disk: &dyn Disk, dir: &Path, bytes: u64) -> Result<()> {
    let free = disk.free_bytes(dir).map_err(|e| file_error("stat directory", dir, &e))?;
    if free < bytes {
        let error = file_error("write to directory", dir, &io::ErrorKind::StorageFull.into());
        return Err(error.detail(format!("The write needs {bytes} free bytes, and there are {free}.")));
    }
    Ok(())
}

pub fn damaged(path: &Path, how: impl Display) -> Error {
    Error::new(SqlState::DataCorrupted, format!("file \"{}\" is damaged: {how}", path.display()))
}

pub fn missing(path: &Path) -> Error {
    Error::new(SqlState::DataCorrupted, format!("file \"{}\" is missing", path.display()))
}

#[derive(Clone, Debug)]
pub struct Folder {
    disk: Arc<dyn Disk>,
    dir: Arc<Path>,
}

impl Folder {
    pub fn new(dir: &Path, disk: Arc<dyn Disk>) -> Self {
        Self { disk, dir: dir.into() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    pub fn create_and_lock(&self) -> Result<FolderLock> {
        self.disk.create_dir(&self.dir).map_err(|e| file_error("create directory", &self.dir, &e))?;
        self.lock()
    }

    pub fn lock(&self) -> Result<FolderLock> {
        self.disk.lock(&self.dir).map_err(|e| match e.kind() {
            io::ErrorKind::WouldBlock => Error::new(
                SqlState::ObjectInUse,
                format!("directory \"{}\" is in use by another server", self.dir.display()),
            ),
            _ => file_error("lock directory", &self.dir, &e),
        })
    }

    pub fn list(&self) -> Result<Vec<String>> {
        self.disk.list(&self.dir).map_err(|e| file_error("read directory", &self.dir, &e))
    }

    pub fn sync(&self) -> Result<()> {
        self.disk.sync_dir(&self.dir).map_err(|e| file_error("fsync directory", &self.dir, &e))
    }

    pub fn require_space(&self, bytes: u64) -> Result<()> {
        require_space(&*self.disk, &self.dir, bytes)
    }

    /// Reads a file that has to exist.
    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        let path = self.path(name);
        self.disk.read(&path).map_err(|e| match e.kind() {
            io::ErrorKind::NotFound => missing(&path),
            _ => file_error("read file", &path, &e),
        })
    }

    pub fn open(&self, name: &str) -> Result<OpenFile> {
        let path = self.path(name);
        Ok(OpenFile { file: self.disk.open(&path).map_err(|e| file_error("open file", &path, &e))?, path })
    }

    /// Creates a file with its contents synced, though not yet its name.
    pub fn create(&self, name: &str, contents: &[u8]) -> Result<OpenFile> {
        let path = self.path(name);
        let file = self.disk.create(&path).map_err(|e| file_error("create file", &path, &e))?;
        let mut file = OpenFile { file, path };
        file.write_at(0, contents)?;
        file.sync()?;
        Ok(file)
    }

    pub fn rename(&self, from: &str, to: &str) -> Result<()> {
        let from = self.path(from);
        self.disk.rename(&from, &self.path(to)).map_err(|e| file_error("rename file", &from, &e))
    }

    /// Removes a file that nothing names. A failure costs only space, and the next start tries again.
    pub fn discard(&self, name: &str) {
        let path = self.path(name);
        if let Err(cause) = self.disk.remove(&path)
            && cause.kind() != io::ErrorKind::NotFound
        {
            tracing::warn!("{}", file_error("remove file", &path, &cause));
        }
    }
}

pub struct OpenFile {
    file: Box<dyn DiskFile>,
    path: PathBuf,
}

impl OpenFile {
    pub fn write_at(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.file.write_at(offset, bytes).map_err(|e| file_error("write to file", &self.path, &e))
    }

    pub fn set_len(&mut self, len: u64) -> Result<()> {
        self.file.set_len(len).map_err(|e| file_error("truncate file", &self.path, &e))
    }

    pub fn sync(&mut self) -> Result<()> {
        self.file.sync().map_err(|e| file_error("fsync file", &self.path, &e))
    }
}
