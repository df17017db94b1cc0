//! From a name to what it means to one reader, and back.
//!
//! A name with no schema is looked for along the search path. One with a schema needs USAGE on it. Nothing of another
//! database is found, by name or by OID.

mod lent;
mod routines;
mod spelling;
mod types;

use std::sync::Arc;

use fulmar_functions::quote_ident;
use fulmar_state::{Authority, Catalog, Extension, RoleId, SchemaId, Sequence, Table, TableId, Template, Viewpoint};
use fulmar_types::{Error, Result, SqlState};

pub use self::lent::LentNames;
pub(crate) use self::routines::Callable;
pub(crate) use self::types::{NamedType, TypeOrigin};
use crate::{Relation, SystemTable, TableIndex};

#[derive(Clone, Copy)]
pub struct Names<'a> {
    pub catalog: &'a Catalog,
    pub viewpoint: &'a Viewpoint,
}

impl<'a> Names<'a> {
    pub fn new(catalog: &'a Catalog, viewpoint: &'a Viewpoint) -> Self {
        Self { catalog, viewpoint }
    }

    pub fn database_name(self) -> &'a str {
        self.catalog.database(self.viewpoint.database).map_or("", |database| &database.name)
    }

    /// Of a dropped role, what PostgreSQL prints in its place.
    pub fn role_name(self, role: RoleId) -> String {
        self.catalog.role(role).map_or_else(|| format!("unknown (OID={})", role.0), |role| role.name.clone())
    }

    pub(crate) fn owner_name(self, oid: u32) -> String {
        self.role_name(self.catalog.owner(oid))
    }

    pub(crate) fn authority(self) -> Authority<'a> {
        self.catalog.authority(self.viewpoint.user, self.viewpoint.database)
    }

    /// The schema, if one is given, and the name within it.
    pub fn split(self, parts: &[impl AsRef<str>]) -> Result<(Option<&str>, &str)> {
        let (state, problem) = match parts {
            [name] => return Ok((None, name.as_ref())),
            [schema, name] => return Ok((Some(schema.as_ref()), name.as_ref())),
            [database, schema, name] if database.as_ref() == self.database_name() => {
                return Ok((Some(schema.as_ref()), name.as_ref()));
            }
            [_, _, _] => (SqlState::FeatureNotSupported, "cross-database references are not implemented"),
            _ => (SqlState::SyntaxError, "improper qualified name (too many dotted names)"),
        };
        Err(Error::new(state, format!("{problem}: {}", parts.iter().map(AsRef::as_ref).collect::<Vec<_>>().join("."))))
    }

    /// Whether the reader may use it or not. `pg_temp` is the connection's own.
    pub fn find_schema(self, name: &str) -> Option<SchemaId> {
        match name {
            "pg_temp" => self.catalog.temporary_schema(self.viewpoint),
            _ => self.catalog.schema_named(self.viewpoint.database, name),
        }
    }

    pub fn schema(self, name: &str) -> Result<SchemaId> {
        let missing = || Error::new(SqlState::InvalidSchemaName, format!("schema \"{name}\" does not exist"));
        self.find_schema(name).ok_or_else(missing)
    }

    pub fn schema_name(self, id: SchemaId) -> &'a str {
        self.catalog.schema_name(id).unwrap_or_default()
    }

    /// Whether it is a schema of the reader's database.
    pub(crate) fn has_schema(self, id: SchemaId) -> bool {
        self.catalog.schema(id).map_or(id.is_system(), |schema| schema.database == self.viewpoint.database)
    }

    pub(crate) fn is_temporary(self, id: SchemaId) -> bool {
        self.catalog.schema(id).is_some_and(|schema| schema.temporary.is_some())
    }

    pub fn is_others_temporary(self, id: SchemaId) -> bool {
        self.is_temporary(id) && self.viewpoint.temp != Some(id)
    }

    /// Those of the reader's database, the system's first.
    pub(crate) fn schemas(self) -> impl Iterator<Item = SchemaId> {
        let own = self.catalog.schemas().filter(|schema| schema.database == self.viewpoint.database);
        SchemaId::SYSTEM.into_iter().map(|(id, _)| id).chain(own.map(|schema| schema.id))
    }

    pub(crate) fn extensions(self) -> impl Iterator<Item = &'a Arc<Extension>> {
        self.catalog.extensions().filter(move |extension| extension.database == self.viewpoint.database)
    }

    /// Where to look, in order. A schema that does not exist holds nothing.
    fn places(self, schema: Option<&str>) -> Result<Vec<SchemaId>> {
        let Some(name) = schema else { return Ok(self.catalog.search_path(self.viewpoint)) };
        match self.find_schema(name) {
            Some(id) if !self.catalog.may_use_schema(self.viewpoint, id) => {
                Err(Error::new(SqlState::InsufficientPrivilege, format!("permission denied for schema {name}")))
            }
            found => Ok(found.into_iter().collect()),
        }
    }

    /// As `places`, where a schema that does not exist is an error.
    fn existing_places(self, schema: Option<&str>) -> Result<Vec<SchemaId>> {
        schema.filter(|&name| name != "pg_temp").map(|name| self.schema(name)).transpose()?;
        self.places(schema)
    }

    pub fn find_relation(self, schema: Option<&str>, name: &str) -> Result<Option<Relation<'a>>> {
        Ok(self.places(schema)?.into_iter().find_map(|schema| self.relation_in(schema, name)))
    }

    pub fn relation(self, schema: Option<&str>, name: &str) -> Result<Relation<'a>> {
        let missing = || format!("relation \"{}\" does not exist", dotted(schema, name));
        self.find_relation(schema, name)?.ok_or_else(|| Error::new(SqlState::UndefinedTable, missing()))
    }

    pub fn relation_in(self, schema: SchemaId, name: &str) -> Option<Relation<'a>> {
        match schema.is_system() {
            true => SystemTable::named(schema, name).map(Relation::System),
            false => self.relation_with_oid(self.catalog.relation_named(schema, name)?.0),
        }
    }

    pub fn relation_with_oid(self, oid: u32) -> Option<Relation<'a>> {
        let (catalog, id) = (self.catalog, TableId(oid));
        let index =
            || TableIndex::all_of(catalog.table(TableId(catalog.parent_of(oid)?))?).find(|index| index.oid == oid);
        (catalog.table(id).map(Relation::Table))
            .or_else(|| SystemTable::with_oid(oid).map(Relation::System))
            .or_else(|| catalog.view(id).map(Relation::View))
            .or_else(|| catalog.sequence(id).map(Relation::Sequence))
            .or_else(|| index().map(Relation::Index))
            .filter(|relation| self.has_schema(relation.schema()))
    }

    /// The catalog's, with its materialized views.
    pub(crate) fn tables(self) -> impl Iterator<Item = &'a Arc<Table>> {
        self.catalog.tables().filter(move |table| self.has_schema(table.schema))
    }

    pub(crate) fn indexes(self) -> impl Iterator<Item = TableIndex<'a>> {
        self.tables().flat_map(TableIndex::all_of)
    }

    pub(crate) fn sequences(self) -> impl Iterator<Item = &'a Arc<Sequence>> {
        self.catalog.sequences().filter(move |sequence| self.has_schema(sequence.schema))
    }

    /// Whether it is that of an identity column.
    pub(crate) fn is_identity(self, sequence: &Sequence) -> bool {
        let columns = sequence.owner.and_then(|(table, _)| self.catalog.columns(table)).unwrap_or_default();
        columns.iter().any(|column| column.identity.is_some_and(|identity| identity.sequence == sequence.id))
    }

    /// Those of both kinds, each with its query.
    pub(crate) fn views(self) -> impl Iterator<Item = (Relation<'a>, &'a Template)> {
        self.user_relations().filter_map(|relation| Some((relation, relation.query()?)))
    }

    /// All but the system's.
    pub(crate) fn user_relations(self) -> impl Iterator<Item = Relation<'a>> {
        let others = self.catalog.views().filter(move |view| self.has_schema(view.schema)).map(Relation::View);
        let others = others.chain(self.sequences().map(Relation::Sequence));
        self.tables().map(Relation::Table).chain(others).chain(self.indexes().map(Relation::Index))
    }

    pub(crate) fn relations(self) -> impl Iterator<Item = Relation<'a>> {
        SystemTable::all().iter().map(Relation::System).chain(self.user_relations())
    }

    /// Whether its bare name finds it.
    pub fn is_visible(self, relation: Relation<'_>) -> bool {
        matches!(self.find_relation(None, relation.name()), Ok(Some(found)) if found.oid() == relation.oid())
    }

    /// Quoted and qualified where it must be.
    pub fn relation_name(self, oid: u32) -> Option<String> {
        let relation = self.relation_with_oid(oid)?;
        Some(self.spelt(relation.schema(), relation.name(), self.is_visible(relation)))
    }

    /// With both parts quoted where they must be.
    pub fn qualified(self, schema: SchemaId, name: &str) -> String {
        let schema = if self.viewpoint.temp == Some(schema) { "pg_temp" } else { self.schema_name(schema) };
        format!("{}.{}", quote_ident(schema), quote_ident(name))
    }

    fn spelt(self, schema: SchemaId, name: &str, is_visible: bool) -> String {
        if is_visible { quote_ident(name) } else { self.qualified(schema, name) }
    }
}

/// As an error quotes it.
fn dotted(schema: Option<&str>, name: &str) -> String {
    schema.map_or_else(|| name.into(), |schema| format!("{schema}.{name}"))
}
