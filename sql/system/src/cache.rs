//! Keeps the rows of system tables between statements, since one `\d` reads the same few tables ten times.

use std::sync::Arc;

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
struct Entry {
    schema_epoch: u64,
    /// The version and the files' epoch, if the rows depend on them.
    data: Option<(u64, u64)>,
    batches: Arc<[RecordBatch]>,
}

#[derive(Clone)]
struct ByBytes;

impl Weighter<Key, Entry> for ByBytes {
    fn weight(&self, _: &Key, entry: &Entry) -> u64 {
        (BYTES_PER_ENTRY + entry.batches.iter().map(RecordBatch::get_array_memory_size).sum::<usize>()) as u64
    }
}

/// For the catalogs of one server.
pub struct RowCache(Cache<Key, Entry, ByBytes>);

impl Default for RowCache {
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

impl RowCache {
    /// Canonical arrays of all the table's columns.
    pub fn rows(&self, system: &SystemTable, source: Source<'_>) -> Result<Vec<RecordBatch>> {
        let Source { catalog, viewpoint, .. } = source;
        let (reader, data) = match system.basis() {
            Basis::Definitions => (None, None),
            Basis::Reader => (Some(viewpoint.clone()), None),
            Basis::Sizes => (None, Some((catalog.version(), catalog.files_epoch()))),
            Basis::Data | Basis::Live => return system.rows(source),
        };
        let key = Key { table: system.table.id, database: viewpoint.database, reader };
        let schema_epoch = catalog.schema_epoch();
        if let Some(entry) = self.0.get(&key).filter(|entry| (entry.schema_epoch, entry.data) == (schema_epoch, data)) {
            return Ok(entry.batches.to_vec());
        }
        let batches = system.rows(source)?;
        self.0.insert(key, Entry { schema_epoch, data, batches: batches.as_slice().into() });
        Ok(batches)
    }
}
