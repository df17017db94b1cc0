//! A file of a large table. It is held from the start but opened by its first reader, since an open file has a slot in
//! the cache for each column, and those take more memory than its description.

use std::sync::{Arc, OnceLock};

use fulmar_state::{DataFile, PlacedFile, Table};

use super::{Cache, Handle, OpenFile, Store, StoredFile};
use crate::read::TabletScan;

/// What the files of one table are opened with.
pub(crate) struct Opener {
    pub table: Arc<Table>,
    pub cache: Arc<Cache>,
    pub(super) store: Arc<Store>,
}

pub(crate) struct LazyFile {
    pub place: u64,
    pub meta: Arc<DataFile>,
    pub opener: Arc<Opener>,
    handle: Arc<Handle>,
    opened: OnceLock<Box<Opened>>,
}

pub(crate) struct Opened {
    pub file: StoredFile,
    pub tablets: Box<[TabletScan]>,
}

impl LazyFile {
    pub(super) fn new(placed: &PlacedFile, handle: &Arc<Handle>, opener: &Arc<Opener>) -> Self {
        let (place, meta) = (placed.place, placed.file.clone());
        let file = Self { place, meta, opener: opener.clone(), handle: handle.clone(), opened: OnceLock::new() };
        // What its writer or an earlier layout has cached or pinned would otherwise go with them.
        if handle.is_open() {
            file.opened();
        }
        file
    }

    #[cfg(test)]
    pub fn is_open(&self) -> bool {
        self.opened.get().is_some()
    }

    pub fn opened(&self) -> &Opened {
        self.opened.get_or_init(|| {
            let Opener { table, store, cache } = &*self.opener;
            let open = OpenFile::new(&self.handle, table, &self.meta, store, cache);
            let file = StoredFile { meta: self.meta.clone(), open };
            Box::new(Opened { tablets: TabletScan::all_of(&file).collect(), file })
        })
    }
}
