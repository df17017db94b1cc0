//! One version of everything: definitions, rows, and what is kept of earlier versions.

use std::sync::Arc;

use imbl::OrdMap;
use serde::{Deserialize, Serialize};

use crate::directory::Directory;
use crate::history::History;
use crate::lease::Leases;
use crate::object::batch::Batches;
use crate::tenure::Tenures;
use crate::{
    Batch, BatchId, Column, DEFAULT_DATABASE, DEFAULT_SCHEMA, DataFile, Database, DatabaseId, EnumType, Extension,
    Namespace, Object, Properties, Role, RoleId, Routine, Schema, SchemaId, Sequence, Table, TableId, TableState, View,
};

/// What has a lower OID is built in.
pub const FIRST_USER_OID: u32 = 16384;

/// A new OID is a multiple of this, and those up to the next are for what PostgreSQL's catalogs list beside the object:
///
/// | object | + 1 | + 2 | + 3 |
/// | --- | --- | --- | --- |
/// | table or view | its row type | the array of that | its rule |
/// | enum | its array | | |
/// | key (its index) | its constraint | | |
/// | column (its default) | its NOT NULL constraint | | |
pub const OIDS_PER_OBJECT: u32 = 4;

/// Declares the lookup by OID of one kind of [`Object`], and the list of them all in order of OID.
macro_rules! objects_of_kind {
    ($($variant:ident($kind:ty): $one:ident($id:ident: $id_type:ty => $oid:expr), $all:ident;)*) => {$(
        pub fn $one(&self, $id: $id_type) -> Option<&Arc<$kind>> {
            if let Object::$variant(found) = self.object($oid)? { Some(found) } else { None }
        }

        pub fn $all(&self) -> impl Iterator<Item = &Arc<$kind>> {
            self.objects().filter_map(|object| if let Object::$variant(found) = object { Some(found) } else { None })
        }
    )*};
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Catalog {
    pub(crate) version: u64,
    pub(crate) schema_epoch: u64,
    /// The last version that changed a definition.
    pub(crate) defined_at: u64,
    pub(crate) files_epoch: u64,
    pub(crate) next_oid: u32,
    pub(crate) leases: Leases,
    pub(crate) objects: OrdMap<u32, Object>,
    pub(crate) properties: OrdMap<u32, Arc<Properties>>,
    pub(crate) directory: Directory,
    pub(crate) tables: OrdMap<TableId, Arc<TableState>>,
    pub(crate) sequences: OrdMap<TableId, Arc<Sequence>>,
    pub(crate) history: History,
    pub(crate) batches: Batches,
    pub(crate) tenures: Tenures,
    pub(crate) cluster: Arc<crate::Cluster>,
}

impl Default for Catalog {
    fn default() -> Self {
        Self::new()
    }
}

impl Catalog {
    /// A new server's catalog: the built-in roles, and the database `postgres` with an empty schema `public`.
    pub fn new() -> Self {
        let mut catalog = Self {
            version: 0,
            schema_epoch: 0,
            defined_at: 0,
            files_epoch: 0,
            next_oid: FIRST_USER_OID,
            leases: Leases::default(),
            objects: OrdMap::new(),
            properties: OrdMap::new(),
            directory: Directory::default(),
            tables: OrdMap::new(),
            sequences: OrdMap::new(),
            history: History::default(),
            batches: Batches::default(),
            tenures: Tenures::default(),
            cluster: Arc::default(),
        };
        let public = Schema { id: DEFAULT_SCHEMA, database: DEFAULT_DATABASE, name: "public".into(), temporary: None };
        let places = [Object::from(Database::new(DEFAULT_DATABASE, "postgres")), public.into()];
        for object in Role::built_in().map(Object::from).chain(places) {
            let oid = object.oid();
            catalog.objects.insert(oid, object);
            catalog.enter(oid);
        }
        catalog.properties.insert(DEFAULT_SCHEMA.0, Arc::new(Properties::of_public_schema()));
        for (schema, _) in SchemaId::SYSTEM {
            catalog.properties.insert(schema.0, Arc::new(Properties::of_open_schema(RoleId::BOOTSTRAP)));
        }
        catalog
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

    pub fn object(&self, oid: u32) -> Option<&Object> {
        self.objects.get(&oid)
    }

    /// Of every database, by OID.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.objects.values()
    }

    objects_of_kind! {
        Role(Role): role(id: RoleId => id.0), roles;
        Database(Database): database(id: DatabaseId => id.0), databases;
        Schema(Schema): schema(id: SchemaId => id.0), schemas;
        View(View): view(id: TableId => id.0), views;
        Enum(EnumType): enum_type(oid: u32 => oid), enum_types;
        Routine(Routine): routine(oid: u32 => oid), routines;
        Extension(Extension): extension(oid: u32 => oid), extensions;
    }

    pub fn role_named(&self, name: &str) -> Option<&Arc<Role>> {
        self.role(RoleId(self.named(Namespace::Roles, name)?))
    }

    pub fn database_named(&self, name: &str) -> Option<&Arc<Database>> {
        self.database(DatabaseId(self.named(Namespace::Databases, name)?))
    }

    /// The system's schemas too, as for [`Self::schema_name`].
    pub fn schema_named(&self, database: DatabaseId, name: &str) -> Option<SchemaId> {
        let system = SchemaId::SYSTEM.iter().find(|system| system.1 == name).map(|system| system.0);
        system.or_else(|| self.named(Namespace::Schemas(database), name).map(SchemaId))
    }

    pub fn schema_name(&self, id: SchemaId) -> Option<&str> {
        let system = SchemaId::SYSTEM.iter().find(|system| system.0 == id).map(|system| system.1);
        system.or_else(|| self.schema(id).map(|schema| &*schema.name))
    }

    /// Those of a table or a view.
    pub fn columns(&self, id: TableId) -> Option<&[Column]> {
        self.table(id).map(|table| &*table.columns).or_else(|| self.view(id).map(|view| &*view.columns))
    }

    pub fn table(&self, id: TableId) -> Option<&Arc<Table>> {
        self.state(id).map(|state| &state.table)
    }

    pub fn table_named(&self, schema: SchemaId, name: &str) -> Option<&Arc<Table>> {
        self.table(self.relation_named(schema, name)?)
    }

    /// A table, view, sequence or index.
    pub fn relation_named(&self, schema: SchemaId, name: &str) -> Option<TableId> {
        self.named(Namespace::Relations(schema), name).map(TableId)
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

    pub fn sequence_named(&self, schema: SchemaId, name: &str) -> Option<&Arc<Sequence>> {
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

    /// Takes its names over from whatever had them.
    pub(crate) fn put_table(&mut self, state: Arc<TableState>) {
        let id = state.table.id;
        self.tables.insert(id, state);
        self.enter(id.0);
    }

    pub(crate) fn remove_table(&mut self, id: TableId) {
        self.strike_out(id.0);
        self.tables.remove(&id);
    }
}
