//! Keeps one handle for each file, and deletes the files that nobody holds.
//!
//! A view holds the layouts of its version, and a writer holds its files until they are named and it has pinned the
//! catalog that names them. So a file that only the registry holds, and that the catalog names neither for now nor for
//! an old version, is one that no reader can reach. Layouts are built from the latest catalog, and files condemned,
//! under one lock: a view either shares layouts that already hold its files, or builds them from a catalog no older
//! than the collector's.

mod adapt;
mod cache;
mod dead;
mod open_file;
mod store;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use arc_swap::ArcSwap;
use bytes::Bytes;
use foldhash::HashMap;
use fulmar_state::{Catalog, DataFile, FileId, LeaseId, Table, TableId};
use fulmar_types::Result;
use parking_lot::Mutex;

pub(crate) use self::adapt::consecutive_ids;
use self::cache::Cache;
pub use self::dead::DeadPositions;
pub(crate) use self::dead::id_at;
use self::open_file::Handle;
pub(crate) use self::open_file::{Hidden, OpenFile, key_order_position};
pub(crate) use self::store::{Scratch, Store};
use crate::read::{Layout, PastViews, named_ids};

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
    tables: HashMap<TableId, (FileList, Arc<Layout>)>,
}

type FileList = Arc<[Arc<DataFile>]>;
type Registry = HashMap<FileId, Arc<Handle>>;

impl Layouts {
    pub fn get(&self, table: TableId) -> Option<&Arc<Layout>> {
        self.tables.get(&table).map(|(_, layout)| layout)
    }

    /// In no order.
    pub fn files(&self) -> impl Iterator<Item = &StoredFile> {
        self.tables.values().flat_map(|(_, layout)| &layout.files)
    }
}

pub(crate) struct Files {
    pub store: Arc<Store>,
    pub cache: Arc<Cache>,
    pub past: PastViews,
    lease: LeaseId,
    next_number: AtomicU64,
    latest: ArcSwap<Layouts>,
    registry: Mutex<Registry>,
    /// Unreachable files, until their deletion is known to have succeeded.
    condemned: tokio::sync::Mutex<Vec<FileId>>,
}

impl Files {
    pub fn new(store: Store, lease: LeaseId, cache_bytes: usize, catalog: &Catalog) -> Self {
        let files = Self {
            store: Arc::new(store),
            cache: Arc::new(Cache::new(cache_bytes)),
            past: PastViews::default(),
            lease,
            next_number: AtomicU64::new(1),
            latest: ArcSwap::default(),
            // With history's files, which must be deleted once it has passed even if nobody has read them.
            registry: Mutex::new(catalog.named_files().map(|file| (file.id, Arc::default())).collect()),
            condemned: tokio::sync::Mutex::default(),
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
        let layouts = self.refresh(&mut registry, &catalog);
        (catalog, layouts)
    }

    fn refresh(&self, registry: &mut Registry, catalog: &Catalog) -> Arc<Layouts> {
        let old = self.latest.load_full();
        if old.epoch == catalog.files_epoch() {
            return old;
        }
        let new = self.lay_out(registry, catalog, &old);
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
                _ => {
                    let files = state.files.iter().map(|file| self.open(registry, &state.table, file.clone()));
                    Arc::new(Layout::new(state.table.clone(), files.collect()))
                }
            };
            (state.table.id, (state.files.clone(), layout))
        });
        Arc::new(Layouts { epoch: catalog.files_epoch(), tables: tables.collect() })
    }

    /// A file that the caller holds or the catalog names, under this definition and description.
    pub fn reopen(&self, table: &Arc<Table>, meta: Arc<DataFile>) -> StoredFile {
        self.open(&mut self.registry.lock(), table, meta)
    }

    fn open(&self, registry: &mut Registry, table: &Arc<Table>, meta: Arc<DataFile>) -> StoredFile {
        let handle = registry.entry(meta.id).or_default();
        StoredFile { open: OpenFile::new(handle, table, &meta, &self.store, &self.cache), meta }
    }

    pub fn new_id(&self) -> FileId {
        FileId { lease: self.lease, number: self.next_number.fetch_add(1, Relaxed) }
    }

    /// Stores a file durably. It lasts for as long as it is held, or named by the catalog.
    pub async fn create(&self, table: &Arc<Table>, meta: DataFile, bytes: Bytes) -> Result<StoredFile> {
        let file = self.reopen(table, Arc::new(meta));
        self.store.put(file.meta.id, bytes).await?;
        Ok(file)
    }

    /// Deletes the files that no view, writer or catalog holds. If this fails or is dropped, the next call goes on.
    pub async fn collect(&self, latest_catalog: impl Fn() -> Arc<Catalog>) -> Result<()> {
        let mut condemned = self.condemned.lock().await;
        {
            let mut registry = self.registry.lock();
            let catalog = latest_catalog();
            self.refresh(&mut registry, &catalog);
            let named = named_ids(&catalog);
            self.past.release_all_but(&named);
            // `get_mut` succeeds for the only holder, and sees all that the earlier holders did.
            let is_free = |file: &mut Arc<Handle>| Arc::get_mut(file).is_some_and(|file| !*file.in_doubt.get_mut());
            condemned.extend(registry.extract_if(|id, file| !named.contains(id) && is_free(file)).map(|(id, _)| id));
            // A simulated run must replay, whatever the registry's order.
            condemned.sort_unstable();
        }
        if !condemned.is_empty() {
            self.cache.sweep();
        }
        let mut deleted = Ok(());
        for index in (0..condemned.len()).rev() {
            match self.store.delete(condemned[index]).await {
                Ok(()) => drop(condemned.swap_remove(index)),
                Err(error) => deleted = Err(error),
            }
        }
        deleted
    }
}
