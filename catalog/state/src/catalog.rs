//! One version of everything: names, definitions, files and fresh rows.

use std::sync::Arc;

use imbl::{OrdMap, OrdSet, Vector};
use serde::{Deserialize, Serialize};

use crate::{DataFile, Fresh, FreshRow, LeaseId, Table, TableId};

pub const DATABASE_NAME: &str = "postgres";
pub const DEFAULT_SCHEMA: &str = "public";

// PostgreSQL's own OIDs for the same things.
const DATABASE_ID: DatabaseId = DatabaseId(5);
const DEFAULT_SCHEMA_ID: SchemaId = SchemaId(2200);
const FIRST_USER_OID: u32 = 16384;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct DatabaseId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct SchemaId(pub u32);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schema {
    pub id: SchemaId,
    pub database: DatabaseId,
    pub name: String,
    tables: OrdMap<String, TableId>,
}

/// A table with its rows.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "StoredTable", into = "StoredTable")]
pub struct TableState {
    pub table: Arc<Table>,
    /// Oldest first. While this is the same `Arc`, `fresh` only grows at its end.
    pub files: Arc<[Arc<DataFile>]>,
    pub fresh: Fresh,
    pub(crate) next_row_id: u64,
    /// No row in a file is newer than this.
    pub(crate) newest_in_files: u64,
}

/// A [`TableState`] without what can be derived.
#[derive(Serialize, Deserialize)]
struct StoredTable {
    table: Arc<Table>,
    files: Vec<Arc<DataFile>>,
    fresh: Vector<FreshRow>,
    next_row_id: u64,
}

impl From<StoredTable> for TableState {
    fn from(StoredTable { table, files, fresh, next_row_id }: StoredTable) -> Self {
        let mut state = Self { fresh: Fresh::new(&table, fresh), next_row_id, ..Self::empty(table) };
        state.set_files(files);
        state
    }
}

impl From<TableState> for StoredTable {
    fn from(TableState { table, files, fresh, next_row_id, .. }: TableState) -> Self {
        Self { table, files: files.to_vec(), fresh: fresh.rows().clone(), next_row_id }
    }
}

impl TableState {
    fn empty(table: Arc<Table>) -> Self {
        Self { table, files: Arc::new([]), fresh: Fresh::default(), next_row_id: 0, newest_in_files: 0 }
    }

    pub(crate) fn set_files(&mut self, files: Vec<Arc<DataFile>>) {
        self.newest_in_files = files.iter().map(|file| *file.versions.end()).max().unwrap_or(0);
        self.files = files.into();
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Catalog {
    pub(crate) version: u64,
    pub(crate) schema_epoch: u64,
    pub(crate) files_epoch: u64,
    pub(crate) next_oid: u32,
    pub(crate) next_lease: u64,
    pub(crate) leases: OrdSet<LeaseId>,
    databases: OrdMap<String, DatabaseId>,
    schemas: OrdMap<SchemaId, Schema>,
    pub(crate) tables: OrdMap<TableId, Arc<TableState>>,
}

impl Default for Catalog {
    fn default() -> Self {
        Self::new()
    }
}

impl Catalog {
    /// A new server's catalog: the database `postgres` with an empty schema `public`.
    pub fn new() -> Self {
        let public =
            Schema { id: DEFAULT_SCHEMA_ID, database: DATABASE_ID, name: DEFAULT_SCHEMA.into(), tables: OrdMap::new() };
        Self {
            version: 0,
            schema_epoch: 0,
            files_epoch: 0,
            next_oid: FIRST_USER_OID,
            next_lease: 1,
            leases: OrdSet::new(),
            databases: OrdMap::unit(DATABASE_NAME.into(), DATABASE_ID),
            schemas: OrdMap::unit(public.id, public),
            tables: OrdMap::new(),
        }
    }

    /// Counts the commits. Flushes and merges change no answer and leave it alone.
    pub fn version(&self) -> u64 {
        self.version
    }

    /// Catalogs with equal epochs have equal definitions, so a plan bound in one holds in the other. Compare it
    /// for equality only.
    pub fn schema_epoch(&self) -> u64 {
        self.schema_epoch
    }

    /// Moves whenever the list of tables does, or any table's list of files.
    pub fn files_epoch(&self) -> u64 {
        self.files_epoch
    }

    /// No committed object has ever had this OID or a greater one.
    pub fn next_oid(&self) -> u32 {
        self.next_oid
    }

    pub fn leases(&self) -> impl Iterator<Item = LeaseId> {
        self.leases.iter().copied()
    }

    /// Whether the lease was ever begun, even if it has ended since.
    pub fn has_granted(&self, lease: LeaseId) -> bool {
        lease.0 < self.next_lease
    }

    pub fn database_named(&self, name: &str) -> Option<DatabaseId> {
        self.databases.get(name).copied()
    }

    pub fn schema(&self, id: SchemaId) -> Option<&Schema> {
        self.schemas.get(&id)
    }

    pub fn schema_named(&self, name: &str) -> Option<&Schema> {
        self.schemas.values().find(|schema| schema.name == name)
    }

    pub fn table(&self, id: TableId) -> Option<&Arc<Table>> {
        self.state(id).map(|state| &state.table)
    }

    pub fn table_named(&self, schema: &str, name: &str) -> Option<&Arc<Table>> {
        self.table(self.resolve(self.schema_named(schema)?.id, name)?)
    }

    /// In order of creation.
    pub fn tables(&self) -> impl Iterator<Item = &Arc<Table>> {
        self.states().map(|state| &state.table)
    }

    pub fn state(&self, id: TableId) -> Option<&TableState> {
        self.tables.get(&id).map(|state| &**state)
    }

    pub fn states(&self) -> impl Iterator<Item = &TableState> {
        self.tables.values().map(|state| &**state)
    }

    /// This catalog as a transaction with uncommitted DDL sees it. Its tables hide committed ones of the same name.
    /// `stamp` must differ between any two sets of such changes, and keeps the schema epoch apart from all others.
    pub fn staged(&self, dropped: &[TableId], created: &[Arc<Table>], stamp: u32) -> Self {
        let mut staged = self.clone();
        dropped.iter().for_each(|&id| staged.remove_table(id));
        created.iter().for_each(|table| staged.add_table(table.clone()));
        staged.schema_epoch = (1 << 63) | (u64::from(stamp) << 31) | (self.schema_epoch % (1 << 31));
        staged
    }

    pub(crate) fn resolve(&self, schema: SchemaId, name: &str) -> Option<TableId> {
        self.schemas.get(&schema)?.tables.get(name).copied()
    }

    pub(crate) fn add_table(&mut self, table: Arc<Table>) {
        if let Some(schema) = self.schemas.get_mut(&table.schema) {
            schema.tables.insert(table.name.clone(), table.id);
        }
        self.tables.insert(table.id, Arc::new(TableState::empty(table)));
    }

    pub(crate) fn remove_table(&mut self, id: TableId) {
        if let Some(state) = self.tables.remove(&id)
            && let Some(schema) = self.schemas.get_mut(&state.table.schema)
        {
            schema.tables.remove(&state.table.name);
        }
    }
}
