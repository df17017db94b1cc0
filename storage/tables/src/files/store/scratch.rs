//! Temporary files. They are in the data folder, wherever the store is.

use std::io;
use std::sync::OnceLock;

use fulmar_raft::{ScratchFile, file_error};
use fulmar_types::{Error, Result};

use super::{Folder, Store};

/// A nameless file, made by its first write. Its calls block.
pub struct Scratch {
    folder: Folder,
    file: OnceLock<io::Result<Box<dyn ScratchFile>>>,
}

impl Scratch {
    pub(crate) fn new(store: &Store) -> Self {
        Self { folder: store.local.clone(), file: OnceLock::new() }
    }

    /// An empty one in the same folder.
    pub fn another(&self) -> Self {
        Self { folder: self.folder.clone(), file: OnceLock::new() }
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.folder.require_space(bytes.len() as u64)?;
        self.file()?.write_at(offset, bytes).map_err(|error| self.failed(&error))
    }

    pub fn read_at(&self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        self.file()?.read_at(offset, bytes).map_err(|error| self.failed(&error))
    }

    fn file(&self) -> Result<&dyn ScratchFile> {
        let file = self.file.get_or_init(|| self.folder.disk.scratch(&self.folder.path));
        file.as_deref().map_err(|error| self.failed(error))
    }

    fn failed(&self, error: &io::Error) -> Error {
        file_error("use a temporary file in", &self.folder.path, error)
    }
}
