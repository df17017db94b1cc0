//! The names of new objects: which schema they go in, whether they are free, and those that a statement leaves out.

use fulmar_state::{Namespace, Privilege, SchemaId, Table, TableId};
use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::Ident;

use super::{Definer, FUTURE_TEMPORARY_SCHEMA};
use crate::binder::Binder;
use crate::limits;
use crate::parse::define::syntax::Persistence;
use crate::parse::syntax::Positioned;
use crate::parse::truncate_name;

pub(super) fn name_taken(name: &str) -> Error {
    Error::new(SqlState::DuplicateTable, format!("relation \"{name}\" already exists"))
}

pub(super) fn type_name_taken(name: &str) -> Error {
    Error::new(SqlState::DuplicateObject, format!("type \"{name}\" already exists"))
}

/// `table_columns_label`, as PostgreSQL shortens it, and with a number after it if it is taken.
pub(super) fn choose_name(table: &str, columns: &[&str], label: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let columns = columns.join("_");
    let mut attempt = 0;
    loop {
        let label = if attempt == 0 { label.to_owned() } else { format!("{label}{attempt}") };
        let room = limits::NAME_BYTES - label.len() - 1 - usize::from(!columns.is_empty());
        let (mut first, mut second) = (table.len(), columns.len());
        while first + second > room {
            *(if first > second { &mut first } else { &mut second }) -= 1;
        }
        let parts = [truncate_name(table, first), truncate_name(&columns, second), &label];
        let name = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("_");
        if !is_taken(&name) {
            return name;
        }
        attempt += 1;
    }
}

impl Binder<'_> {
    pub fn is_temporary(&self, schema: SchemaId) -> bool {
        let is_known = self.catalog.schema(schema).is_some_and(|schema| schema.temporary.is_some());
        is_known || schema == FUTURE_TEMPORARY_SCHEMA
    }

    /// The schema that a new object goes in, where the user may create it, and the object's own name.
    pub(super) fn place_of<'n>(&self, parts: &'n [Ident], persistence: Persistence) -> Result<(SchemaId, &'n str)> {
        let (given, name) = self.split_name(parts)?;
        let schema = self.schema_for(given, persistence).map_err(|error| error.at(parts.position()))?;
        if schema.is_system() {
            let message = format!("permission denied to create \"{}.{name}\"", self.schema_label(schema));
            let detail = "System catalog modifications are currently disallowed.";
            return Err(Error::new(SqlState::InsufficientPrivilege, message).detail(detail));
        }
        Ok((schema, name))
    }

    /// The same for a schema alone, which may be one of the system's.
    pub(super) fn schema_for(&self, given: Option<&str>, persistence: Persistence) -> Result<SchemaId> {
        let (catalog, viewpoint) = (self.catalog, self.settings.viewpoint);
        let own = catalog.temporary_schema(viewpoint).unwrap_or(FUTURE_TEMPORARY_SCHEMA);
        let schema = match given {
            Some("pg_temp") => own,
            Some(name) => catalog
                .schema_named(viewpoint.database, name)
                .ok_or_else(|| Error::new(SqlState::InvalidSchemaName, format!("schema \"{name}\" does not exist")))?,
            None if persistence == Persistence::Temporary => own,
            None if viewpoint.path.first().is_some_and(|first| first == "pg_temp") => own,
            None => catalog
                .creation_schema(viewpoint)
                .ok_or_else(|| Error::new(SqlState::InvalidSchemaName, "no schema has been selected to create in"))?,
        };
        let problem = match (persistence, schema == own) {
            (Persistence::Unlogged, true) => "only temporary relations may be created in temporary schemas",
            (_, true) => return self.require_privilege(Privilege::Temporary, viewpoint.database.0).map(|()| own),
            _ if self.is_temporary(schema) => "cannot create relations in temporary schemas of other sessions",
            (Persistence::Temporary, _) => "cannot create temporary relation in non-temporary schema",
            _ => return self.require_privilege(Privilege::Create, schema.0).map(|()| schema),
        };
        Err(Error::new(SqlState::InvalidTableDefinition, problem))
    }

    pub(super) fn schema_label(&self, schema: SchemaId) -> &str {
        self.catalog.schema_name(schema).unwrap_or("pg_temp")
    }

    /// For a table or a view, whose rows are a type. A relation that has the name is the caller's to look for.
    pub(super) fn check_row_type_name(&self, schema: SchemaId, name: &str) -> Result<()> {
        match self.catalog.named(Namespace::Types(schema), name).and_then(|oid| self.catalog.enum_type(oid)) {
            Some(_) => Err(type_name_taken(name).hint("The rows of a relation are a type, which takes its name.")),
            None => Ok(()),
        }
    }
}

impl Definer<'_, '_> {
    /// As [`Binder::place_of`], and has the temporary schema made if that is the one.
    pub fn place<'n>(&mut self, parts: &'n [Ident], persistence: Persistence) -> Result<(SchemaId, &'n str)> {
        let (schema, name) = self.binder.place_of(parts, persistence)?;
        self.changes.needs_temporary_schema |= schema == FUTURE_TEMPORARY_SCHEMA;
        Ok((schema, name))
    }

    /// For a key's index or a column's sequence. A new table's schema has been checked already.
    pub fn require_place_beside(&self, table: &Table) -> Result<()> {
        self.catalog.table(table.id).map_or(Ok(()), |_| self.require(Privilege::Create, table.schema.0))
    }

    /// For a new table or view. False, with a notice, if a relation has the name and `if_not_exists` allows that.
    pub fn claim_relation_name(&mut self, schema: SchemaId, name: &str, if_not_exists: bool) -> Result<bool> {
        if self.catalog.relation_named(schema, name).is_some() {
            return self.skip_if(if_not_exists, name_taken(name)).map(|()| false);
        }
        self.binder.check_row_type_name(schema, name).map(|()| true)
    }

    /// Whether a relation in the table's schema has the name, now that the table is to be as it is here.
    pub fn is_taken(&self, table: &Table, name: &str) -> bool {
        let is_of_another =
            |id: &TableId| !self.changes.dropped_sequences.contains(id) && self.catalog.whole_of(id.0) != table.id.0;
        self.catalog.relation_named(table.schema, name).iter().any(is_of_another)
            || table.name == name
            || table.keys.iter().any(|key| key.name == name)
            || table.indexes.iter().any(|index| index.name == name)
            || self.changes.sequences.iter().any(|sequence| sequence.name == name)
    }
}
