//! Files that one node names and holds, and another writes or reads for it.

use std::sync::Arc;

use fulmar_state::{DataFile, FileId, Table};

use super::{Files, Handle, OpenFile, StoredFile, Upload};

/// A name of this node's that another may be writing under. Unless it is filled, the file is deleted when it is
/// dropped, and looked for again later.
pub(crate) struct Reserved<'a> {
    pub id: FileId,
    _handle: Arc<Handle>,
    upload: Upload<'a>,
}

impl Files {
    pub fn reserve(&self, id: FileId) -> Reserved<'_> {
        let handle = self.registry.lock().enter(id).clone();
        Reserved { id, _handle: handle, upload: Upload { files: self, has_arrived: false } }
    }

    /// A file that another node holds. Nothing here keeps it from being deleted.
    pub fn open_for_another(&self, table: &Arc<Table>, meta: Arc<DataFile>) -> StoredFile {
        StoredFile { open: OpenFile::new(&Arc::default(), table, &meta, &self.store, &self.cache), meta }
    }
}

impl Reserved<'_> {
    /// For when the file is durable.
    pub fn fill(mut self, table: &Arc<Table>, meta: Arc<DataFile>) -> StoredFile {
        self.upload.has_arrived = true;
        self.upload.files.reopen(table, meta)
    }
}
