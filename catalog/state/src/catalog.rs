//! One version of everything: names, tables, sequences, and what is kept of earlier versions.

use std::sync::Arc;

use imbl::OrdMap;
use serde::{Deserialize, Serialize};

use crate::history::History;
use crate::object::batch::Batches;
use crate::tenure::Tenures;
use crate::{Batch, BatchId, DataFile, Lease, LeaseId, Sequence, Table, TableId, TableState};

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
    /// Tables and sequences.
    relations: OrdMap<String, TableId>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Catalog {
    pub(crate) version: u64,
    pub(crate) schema_epoch: u64,
    /// The last version that changed a definition.
    pub(crate) defined_at: u64,
    pub(crate) files_epoch: u64,
    pub(crate) next_oid: u32,
    pub(crate) next_lease: u64,
    pub(crate) leases: OrdMap<LeaseId, Lease>,
    databases: OrdMap<String, DatabaseId>,
    schemas: OrdMap<SchemaId, Schema>,
    pub(crate) tables: OrdMap<TableId, Arc<TableState>>,
    pub(crate) sequences: OrdMap<TableId, Arc<Sequence>>,
    pub(crate) history: History,
    pub(crate) batches: Batches,
    pub(crate) password_verifier: Option<Arc<str>>,
    pub(crate) tenures: Tenures,
    pub(crate) cluster: Arc<crate::Cluster>,
}

impl Default for Catalog {
    fn default() -> Self {
        Self::new()
    }
}

impl Catalog {
    /// A new server's catalog: the database `postgres` with an empty schema `public`.
    pub fn new() -> Self {
        let public = Schema {
            id: DEFAULT_SCHEMA_ID,
            database: DATABASE_ID,
            name: DEFAULT_SCHEMA.into(),
            relations: OrdMap::new(),
        };
        Self {
            version: 0,
            schema_epoch: 0,
            defined_at: 0,
            files_epoch: 0,
            next_oid: FIRST_USER_OID,
            next_lease: 1,
            leases: OrdMap::new(),
            databases: OrdMap::unit(DATABASE_NAME.into(), DATABASE_ID),
            schemas: OrdMap::unit(public.id, public),
            tables: OrdMap::new(),
            sequences: OrdMap::new(),
            history: History::default(),
            batches: Batches::default(),
            password_verifier: None,
            tenures: Tenures::default(),
            cluster: Arc::default(),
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

    /// Moves whenever a definition does, any table's list of files, or the list of those kept for old versions.
    pub fn files_epoch(&self) -> u64 {
        self.files_epoch
    }

    /// No committed object has ever had this OID or a greater one, and no node has reserved any of them.
    pub fn next_oid(&self) -> u32 {
        self.next_oid
    }

    pub fn cluster(&self) -> &crate::Cluster {
        &self.cluster
    }

    /// The superuser's, in PostgreSQL's form for SCRAM-SHA-256.
    pub fn password_verifier(&self) -> Option<&Arc<str>> {
        self.password_verifier.as_ref()
    }

    pub fn database_named(&self, name: &str) -> Option<DatabaseId> {
        self.databases.get(name).copied()
    }

    pub fn schema(&self, id: SchemaId) -> Option<&Schema> {
        self.schemas.get(&id)
    }

    pub fn schemas(&self) -> impl Iterator<Item = &Schema> {
        self.schemas.values()
    }

    pub fn schema_named(&self, name: &str) -> Option<&Schema> {
        self.schemas.values().find(|schema| schema.name == name)
    }

    pub fn table(&self, id: TableId) -> Option<&Arc<Table>> {
        self.state(id).map(|state| &state.table)
    }

    pub fn table_named(&self, schema: &str, name: &str) -> Option<&Arc<Table>> {
        self.table(self.relation_named(schema, name)?)
    }

    /// A table or a sequence.
    pub fn relation_named(&self, schema: &str, name: &str) -> Option<TableId> {
        self.resolve(self.schema_named(schema)?.id, name)
    }

    /// By OID, which for the tables of one root is in order of creation.
    pub fn tables(&self) -> impl Iterator<Item = &Arc<Table>> {
        self.states().map(|state| &state.table)
    }

    pub fn state(&self, id: TableId) -> Option<&TableState> {
        self.tables.get(&id).map(|state| &**state)
    }

    pub fn states(&self) -> impl Iterator<Item = &TableState> {
        self.tables.values().map(|state| &**state)
    }

    pub fn sequence(&self, id: TableId) -> Option<&Arc<Sequence>> {
        self.sequences.get(&id)
    }

    pub fn sequence_named(&self, schema: &str, name: &str) -> Option<&Arc<Sequence>> {
        self.sequence(self.relation_named(schema, name)?)
    }

    pub fn sequences(&self) -> impl Iterator<Item = &Arc<Sequence>> {
        self.sequences.values()
    }

    pub fn batch(&self, id: &BatchId) -> Option<&Batch> {
        self.batches.get(id)
    }

    /// Oldest first.
    pub fn batches(&self) -> impl Iterator<Item = &Batch> {
        self.batches.iter()
    }

    /// Every file that this version or a retained one reads. A file may come more than once.
    pub fn named_files(&self) -> impl Iterator<Item = &Arc<DataFile>> {
        self.states().chain(self.eras().map(|(_, era)| &*era.state)).flat_map(TableState::named_files)
    }

    pub(crate) fn resolve(&self, schema: SchemaId, name: &str) -> Option<TableId> {
        self.schemas.get(&schema)?.relations.get(name).copied()
    }

    /// Takes the name over from whatever had it.
    pub(crate) fn name(&mut self, id: TableId, schema: SchemaId, name: &str) {
        if let Some(schema) = self.schemas.get_mut(&schema) {
            schema.relations.insert(name.into(), id);
        }
    }

    pub(crate) fn forget_name(&mut self, id: TableId) {
        let of_table = self.tables.get(&id).map(|state| (state.table.schema, &state.table.name));
        let of_sequence = || self.sequences.get(&id).map(|sequence| (sequence.schema, &sequence.name));
        if let Some((schema, name)) = of_table.or_else(of_sequence)
            && let Some(schema) = self.schemas.get_mut(&schema)
            && schema.relations.get(name) == Some(&id)
        {
            schema.relations.remove(name);
        }
    }

    pub(crate) fn put_table(&mut self, state: Arc<TableState>) {
        self.name(state.table.id, state.table.schema, &state.table.name);
        self.tables.insert(state.table.id, state);
    }

    pub(crate) fn remove_relation(&mut self, id: TableId) {
        self.forget_name(id);
        self.tables.remove(&id);
        self.sequences.remove(&id);
    }
}
