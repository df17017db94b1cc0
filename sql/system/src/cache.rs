//! Keeps the rows of system tables between statements, since one `\d` reads the same few tables ten times.

use arrow_array::RecordBatch;
use fulmar_state::{DatabaseId, TableId, Viewpoint};
use fulmar_types::Result;
use quick_cache::Weighter;
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder};

use crate::declare::Basis;
use crate::{Source, SystemTable};

const CAPACITY_BYTES: u64 = 64 << 20;
const EXPECTED_ENTRIES: usize = 256;
const BYTES_PER_ENTRY: usize = 1 << 10;

/// New rows take the place of stale ones, so a run of DDL leaves nothing behind.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    table: TableId,
    database: DatabaseId,
    reader: Option<Viewpoint>,
}

#[derive(Clone)]
struct Entry<T> {
    schema_epoch: u64,
    /// The version and the files' epoch, if the rows depend on them.
    data: Option<(u64, u64)>,
    rows: T,
    bytes: usize,
}

#[derive(Clone)]
struct ByBytes;

impl<T> Weighter<Key, Entry<T>> for ByBytes {
    fn weight(&self, _: &Key, entry: &Entry<T>) -> u64 {
        (BYTES_PER_ENTRY + entry.bytes) as u64
    }
}

/// For the catalogs of one server. `T` is the form that its scans read rows in, with whatever they learn of them.
pub struct RowCache<T>(Cache<Key, Entry<T>, ByBytes>);

impl<T: Clone> Default for RowCache<T> {
    fn default() -> Self {
        // With one shard, a single table may take most of the room.
        let options = OptionsBuilder::new()
            .shards(1)
            .estimated_items_capacity(EXPECTED_ENTRIES)
            .weight_capacity(CAPACITY_BYTES)
            .build()
            .expect("the options are whole");
        Self(Cache::with_options(options, ByBytes, DefaultHashBuilder::default(), DefaultLifecycle::default()))
    }
}

impl<T: Clone> RowCache<T> {
    /// `form` is given canonical arrays of all the table's columns, if they have to be built.
    pub fn rows(&self, system: &SystemTable, source: Source<'_>, form: impl Fn(Vec<RecordBatch>) -> T) -> Result<T> {
        let Source { catalog, viewpoint, .. } = source;
        let (reader, data) = match system.basis() {
            Basis::Definitions => (None, None),
            Basis::Reader => (Some(viewpoint.clone()), None),
            Basis::Sizes => (None, Some((catalog.version(), catalog.files_epoch()))),
            Basis::Data | Basis::Live => return system.rows(source).map(form),
        };
        let key = Key { table: system.table.id, database: viewpoint.database, reader };
        let schema_epoch = catalog.schema_epoch();
        if let Some(entry) = self.0.get(&key).filter(|entry| (entry.schema_epoch, entry.data) == (schema_epoch, data)) {
            return Ok(entry.rows);
        }
        let batches = system.rows(source)?;
        let bytes = batches.iter().map(RecordBatch::get_array_memory_size).sum();
        let rows = form(batches);
        self.0.insert(key, Entry { schema_epoch, data, rows: rows.clone(), bytes });
        Ok(rows)
    }
}
