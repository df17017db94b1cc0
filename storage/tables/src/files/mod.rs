//! Keeps one handle for each file, so that the collector can tell which files nobody here holds.
//!
//! A view holds the layouts of its version, and a writer holds its files until they are named and it has pinned the
//! catalog that names them. So a file that only the registry holds, and that the catalog names neither for now nor for
//! an old version, is one that no reader can reach. Layouts are built from the latest catalog, and files condemned,
//! under one lock: a view either shares layouts that already hold its files, or builds them from a catalog no older
//! than the collector's.

mod adapt;
mod blocks;
mod cache;
mod children;
mod collect;
mod dead;
mod indexes;
mod lazy;
mod open_file;
mod parts;
mod pin;
mod registry;
mod reserve;
mod store;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use arc_swap::ArcSwap;
use bytes::Bytes;
use foldhash::HashMap;
use fulmar_state::{Catalog, DataFile, FileId, FileList, LeaseId, Table, TableId, TableState};
use fulmar_types::Result;
use parking_lot::Mutex;

pub(crate) use self::adapt::consecutive_ids;
pub(crate) use self::blocks::{BlockReader, Stretch};
pub use self::cache::CacheStatus;
pub(crate) use self::cache::{Cache, ScanId};
use self::collect::Collector;
pub(crate) use self::collect::serve_cluster;
pub use self::dead::DeadPositions;
pub(crate) use self::dead::id_at;
pub(crate) use self::lazy::{LazyFile, Opener};
use self::open_file::Handle;
pub(crate) use self::open_file::{Hidden, OpenFile, key_order_position};
pub(crate) use self::registry::NamedIds;
use self::registry::Registry;
pub(crate) use self::reserve::Reserved;
pub use self::store::Scratch;
#[cfg(test)]
pub(crate) use self::store::move_store_on;
pub(crate) use self::store::{FILES_AT_ONCE, Heir, Store};
pub use self::store::{MoveReport, StoreLocation, move_store};
use crate::Options;
use crate::depot::Kept;
use crate::read::{Forest, LaidFiles, Layout, PastViews};

/// A file's description with its handle.
#[derive(Clone)]
pub(crate) struct StoredFile {
    pub meta: Arc<DataFile>,
    pub open: Arc<OpenFile>,
}

pub(crate) fn descriptions(files: &[StoredFile]) -> Vec<Arc<DataFile>> {
    files.iter().map(|file| file.meta.clone()).collect()
}

pub(crate) fn rows_in<'a>(files: impl IntoIterator<Item = &'a StoredFile>) -> usize {
    files.into_iter().map(|file| file.meta.rows as usize).sum()
}

/// Every table's files at one [`Catalog::files_epoch`].
#[derive(Default)]
pub(crate) struct Layouts {
    epoch: u64,
    /// Each with the catalog's list that it was built from.
    tables: HashMap<TableId, (Arc<FileList>, Arc<Layout>)>,
}

impl Layouts {
    pub fn get(&self, table: TableId) -> Option<&Arc<Layout>> {
        self.tables.get(&table).map(|(_, layout)| layout)
    }
}

pub(crate) struct Files {
    pub store: Arc<Store>,
    pub cache: Arc<Cache>,
    pub past: PastViews,
    pub kept: Kept,
    /// Those that this process has had, oldest first.
    leases: Mutex<Vec<LeaseId>>,
    next_number: AtomicU64,
    flat_tablets: usize,
    latest: ArcSwap<Layouts>,
    /// Freeing them, with their fresh rows, takes too long for the lookup that may be the first to see their successors.
    retired: Mutex<Vec<Arc<Layouts>>>,
    registry: Mutex<Registry>,
    /// Named by entries that may yet be applied without anyone here waiting for them.
    in_doubt: Arc<Mutex<Vec<StoredFile>>>,
    has_lost_upload: AtomicBool,
    collector: tokio::sync::Mutex<Collector>,
}

impl Files {
    pub fn new(
        store: impl Into<Arc<Store>>,
        lease: LeaseId,
        cache: Cache,
        catalog: &Catalog,
        options: &Options,
    ) -> Self {
        // With history's files, which must be deleted once it has passed even if nobody has read them.
        let mut registry = Registry::default();
        catalog.named_files().for_each(|file| _ = registry.enter(file.id));
        let files = Self {
            store: store.into(),
            cache: Arc::new(cache),
            past: PastViews::default(),
            kept: Kept::default(),
            leases: Mutex::new(vec![lease]),
            next_number: AtomicU64::new(1),
            latest: ArcSwap::default(),
            retired: Mutex::default(),
            flat_tablets: options.flat_tablets,
            registry: Mutex::new(registry),
            in_doubt: Arc::default(),
            has_lost_upload: AtomicBool::new(false),
            collector: tokio::sync::Mutex::default(),
        };
        files.refresh(&mut files.registry.lock(), catalog);
        files
    }

    /// The latest catalog with its layouts. Takes a lock only if files have changed since the last call.
    pub fn pin(&self, latest_catalog: impl Fn() -> Arc<Catalog>) -> (Arc<Catalog>, Arc<Layouts>) {
        let (catalog, layouts) = (latest_catalog(), self.latest.load_full());
        if layouts.epoch == catalog.files_epoch() {
            return (catalog, layouts);
        }
        let mut registry = self.registry.lock();
        let catalog = latest_catalog();
        self.retired.lock().push(self.latest.load_full());
        let layouts = self.refresh(&mut registry, &catalog);
        (catalog, layouts)
    }

    /// For a worker to call.
    pub fn free_retired(&self) {
        let retired = std::mem::take(&mut *self.retired.lock());
        drop(retired);
    }

    fn refresh(&self, registry: &mut Registry, catalog: &Catalog) -> Arc<Layouts> {
        let old = self.latest.load_full();
        if old.epoch == catalog.files_epoch() {
            return old;
        }
        let new = self.lay_out(registry, catalog, &old);
        let none = Arc::default();
        for id in new.tables.keys().chain(old.tables.keys().filter(|id| !new.tables.contains_key(id))) {
            let [before, after] = [&old, &new].map(|layouts| layouts.tables.get(id).map_or(&none, |(files, _)| files));
            if !Arc::ptr_eq(before, after) {
                registry.follow(before, after);
            }
        }
        self.latest.store(new.clone());
        new
    }

    /// Layouts for a staged or a past catalog, sharing those of `similar` that still fit. The caller sees to it that
    /// the files are still there.
    pub fn layouts_of(&self, catalog: &Catalog, similar: &Layouts) -> Arc<Layouts> {
        self.lay_out(&mut self.registry.lock(), catalog, similar)
    }

    fn lay_out(&self, registry: &mut Registry, catalog: &Catalog, similar: &Layouts) -> Arc<Layouts> {
        let tables = catalog.states().map(|state| {
            let layout = match similar.tables.get(&state.table.id) {
                Some((files, layout)) if Arc::ptr_eq(files, &state.files) && layout.table == state.table => {
                    layout.clone()
                }
                earlier => {
                    let layout = if state.files.totals().tablets > self.flat_tablets {
                        self.lay_out_many(registry, state, earlier)
                    } else {
                        let files = state.files.iter().map(|file| self.open(registry, &state.table, file.clone()));
                        Layout::new(state.table.clone(), files.collect())
                    };
                    if let Some((_, earlier)) = earlier.filter(|(_, earlier)| earlier.table == state.table) {
                        layout.merged.inherit(&earlier.merged, &state.fresh);
                    }
                    Arc::new(layout)
                }
            };
            (state.table.id, (state.files.clone(), layout))
        });
        Arc::new(Layouts { epoch: catalog.files_epoch(), tables: tables.collect() })
    }

    /// Changes the trees of `earlier` if it has any for this definition, in time for the files that differ.
    fn lay_out_many(
        &self,
        registry: &mut Registry,
        state: &TableState,
        earlier: Option<&(Arc<FileList>, Arc<Layout>)>,
    ) -> Layout {
        let (table, store, cache) = (state.table.clone(), self.store.clone(), self.cache.clone());
        let (files, forest) = match earlier.map(|(files, layout)| (files, &layout.files)) {
            Some((files, LaidFiles::Many(forest))) if Arc::ptr_eq(&forest.opener.table, &table) => (&**files, forest),
            _ => (&FileList::default(), &Forest::empty(Arc::new(Opener { table, cache, store }))),
        };
        let [lost, gained] = files.difference(&state.files);
        let gained = gained.into_iter().map(|new| LazyFile::new(new, registry.enter(new.file.id), &forest.opener));
        Layout::of_forest(forest.edited(&lost, &gained.map(Arc::new).collect::<Vec<_>>()), state.files.totals())
    }

    /// A file that the caller holds or the catalog names, under this definition and description.
    pub fn reopen(&self, table: &Arc<Table>, meta: Arc<DataFile>) -> StoredFile {
        self.open(&mut self.registry.lock(), table, meta)
    }

    /// The same for a description that came from another node. None if it cannot be of the file that is open here.
    pub fn reopen_described(&self, table: &Arc<Table>, meta: Arc<DataFile>) -> Option<StoredFile> {
        let registry = &mut *self.registry.lock();
        registry.get(meta.id).is_none_or(|handle| handle.fits(&meta)).then(|| self.open(registry, table, meta))
    }

    /// A node that has none writes only under other nodes' leases, and so has the default for its own.
    pub fn has_catalog(&self) -> bool {
        self.lease() != LeaseId::default()
    }

    /// On a node without a catalog, which has no collector to do so: drops the handles that nobody holds.
    pub fn forget_unused(&self) {
        self.registry.lock().forget_unheld();
    }

    fn open(&self, registry: &mut Registry, table: &Arc<Table>, meta: Arc<DataFile>) -> StoredFile {
        let handle = registry.enter(meta.id);
        StoredFile { open: OpenFile::new(handle, table, &meta, &self.store, &self.cache), meta }
    }

    /// None of them is deleted while the result lives, unless that was settled already.
    pub fn hold(&self, ids: &[FileId]) -> impl Send + use<> {
        let mut registry = self.registry.lock();
        Vec::from_iter(ids.iter().map(|&id| registry.enter(id).clone()))
    }

    /// The one that new files are written under.
    pub fn lease(&self) -> LeaseId {
        self.leases.lock().last().copied().unwrap_or_default()
    }

    pub fn write_under(&self, lease: LeaseId) {
        self.leases.lock().push(lease);
    }

    pub fn new_id(&self) -> FileId {
        FileId { lease: self.lease(), number: self.next_number.fetch_add(1, Relaxed) }
    }

    /// Stores a file durably. It lasts for as long as it is held, or named by the catalog.
    pub async fn create(&self, table: &Arc<Table>, meta: DataFile, bytes: Bytes) -> Result<StoredFile> {
        let file = self.reopen(table, Arc::new(meta));
        let mut upload = Upload { files: self, has_arrived: false };
        self.store.put(file.meta.id, bytes.clone()).await?;
        upload.has_arrived = true;
        self.cache.admit_written(&file.meta, &bytes);
        Ok(file)
    }
}

/// One that fails or is dropped may still arrive, after the collector has deleted its name.
struct Upload<'a> {
    files: &'a Files,
    has_arrived: bool,
}

impl Drop for Upload<'_> {
    fn drop(&mut self) {
        self.files.has_lost_upload.fetch_or(!self.has_arrived, Relaxed);
    }
}

/// The files of an entry that is being proposed. Unless they are settled, they are held until a fence has passed.
pub(crate) struct Proposed {
    files: Vec<StoredFile>,
    in_doubt: Arc<Mutex<Vec<StoredFile>>>,
}

impl Proposed {
    pub fn new(all: &Files, files: &[StoredFile]) -> Self {
        Self { files: files.to_vec(), in_doubt: all.in_doubt.clone() }
    }

    /// For when the entry is in a catalog that has been pinned, or will never be applied.
    pub fn settle(mut self) {
        self.files.clear();
    }
}

impl Drop for Proposed {
    fn drop(&mut self) {
        self.in_doubt.lock().append(&mut self.files);
    }
}
