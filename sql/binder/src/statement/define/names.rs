//! The names that tables, keys and sequences share: finding, choosing and changing them.

use std::sync::Arc;

use fulmar_state::{DEFAULT_SCHEMA, SchemaId, Sequence, Table};
use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::Ident;

use super::Definer;
use crate::binder::Binder;
use crate::limits;
use crate::parse::define::syntax::Kind;
use crate::parse::syntax::Positioned;
use crate::parse::truncate_name;
use crate::scope::dotted;

/// The only role, and so the owner of everything.
const OWNER: &str = "postgres";

pub(super) enum Relation {
    Table(Arc<Table>),
    /// One of the table's keys.
    Index(Arc<Table>, usize),
    Sequence(Arc<Sequence>),
}

impl Relation {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Table(_) => Kind::Table,
            Self::Index(..) => Kind::Index,
            Self::Sequence(_) => Kind::Sequence,
        }
    }
}

pub(super) fn wrong_kind(parts: &[Ident], wanted: Kind) -> Error {
    let (name, article) = (parts.last().map_or("", |name| &name.value), article(wanted));
    Error::new(SqlState::WrongObjectType, format!("\"{name}\" is not {article} {}", wanted.noun()))
}

pub(super) fn article(kind: Kind) -> &'static str {
    if kind == Kind::Index { "an" } else { "a" }
}

pub(super) fn name_taken(name: &str) -> Error {
    Error::new(SqlState::DuplicateTable, format!("relation \"{name}\" already exists"))
}

fn no_such_relation(parts: &[Ident]) -> Error {
    Error::new(SqlState::UndefinedTable, format!("relation \"{}\" does not exist", dotted(parts)))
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
    /// The schema that a new relation goes in, with its name, and the relation's own name.
    pub(super) fn place_of<'n>(&self, parts: &'n [Ident]) -> Result<(SchemaId, &'n str, &'n str)> {
        let (schema, name) = self.split_name(parts)?;
        let schema = schema.unwrap_or(DEFAULT_SCHEMA);
        self.check_schema(schema).map_err(|error| error.at(parts.position()))?;
        let gone = || Error::internal("a schema that was checked is not there");
        Ok((self.catalog.schema_named(schema).ok_or_else(gone)?.id, schema, name))
    }

    pub(super) fn relation_in(&self, schema: SchemaId, name: &str) -> Option<Relation> {
        let catalog = self.catalog;
        if let Some(id) = catalog.relation_named(&catalog.schema(schema)?.name, name) {
            let sequence = || catalog.sequence(id).cloned().map(Relation::Sequence);
            return catalog.table(id).cloned().map(Relation::Table).or_else(sequence);
        }
        catalog
            .tables()
            .filter(|table| table.schema == schema)
            .find_map(|table| Some(Relation::Index(table.clone(), table.keys.iter().position(|key| key.name == name)?)))
    }
}

impl Definer<'_, '_> {
    pub fn find(&self, parts: &[Ident]) -> Result<Option<Relation>> {
        // Refuses a system table.
        self.binder.find_table(parts)?;
        let (schema, _, name) = self.binder.place_of(parts)?;
        Ok(self.binder.relation_in(schema, name))
    }

    /// `None`, with a notice, if it is not there and need not be.
    pub fn existing(&mut self, parts: &[Ident], if_exists: bool) -> Result<Option<Relation>> {
        let error = match self.find(parts) {
            Ok(None) => no_such_relation(parts),
            Err(error) if if_exists && error.state() == SqlState::InvalidSchemaName => no_such_relation(parts),
            found => return found,
        };
        self.skip_if(if_exists, error).map(|()| None)
    }

    pub fn existing_table(&self, parts: &[Ident]) -> Result<Arc<Table>> {
        match self.find(parts)? {
            Some(Relation::Table(table)) => Ok(table),
            Some(_) => Err(wrong_kind(parts, Kind::Table)),
            None => Err(no_such_relation(parts)),
        }
    }

    /// Whether a relation in the table's schema has the name, now that the table is to be as it is here.
    pub fn is_taken(&self, table: &Table, name: &str) -> bool {
        let in_catalog = match self.binder.relation_in(table.schema, name) {
            Some(Relation::Table(other) | Relation::Index(other, _)) => other.id != table.id,
            Some(Relation::Sequence(sequence)) => !self.changes.dropped_sequences.contains(&sequence.id),
            None => false,
        };
        in_catalog
            || table.name == name
            || table.keys.iter().any(|key| key.name == name)
            || self.changes.sequences.iter().any(|sequence| sequence.name == name)
    }

    /// As in PostgreSQL, ALTER TABLE and ALTER INDEX take any kind of relation here.
    fn any_relation(&mut self, kind: Kind, parts: &[Ident], if_exists: bool) -> Result<Option<Relation>> {
        match self.existing(parts, if_exists)? {
            Some(other) if kind == Kind::Sequence && other.kind() != kind => Err(wrong_kind(parts, kind)),
            relation => Ok(relation),
        }
    }

    pub fn rename(&mut self, kind: Kind, parts: &[Ident], if_exists: bool, to: &Ident) -> Result<()> {
        let Some(relation) = self.any_relation(kind, parts, if_exists)? else { return Ok(()) };
        let name = to.value.clone();
        if self.binder.relation_in(self.binder.place_of(parts)?.0, &name).is_some() {
            return Err(name_taken(&name));
        }
        match relation {
            Relation::Table(table) => self.changes.table_mut(&table).name = name,
            Relation::Index(table, key) => {
                super::constraint::check_name_is_free(&table, &name)?;
                self.changes.table_mut(&table).keys[key].name = name;
            }
            Relation::Sequence(sequence) => self.changes.put_sequence(Sequence { name, ..Sequence::clone(&sequence) }),
        }
        Ok(())
    }

    pub fn own(&mut self, kind: Kind, parts: &[Ident], if_exists: bool, role: Option<&Ident>) -> Result<()> {
        match (self.any_relation(kind, parts, if_exists)?, role) {
            (Some(_), Some(role)) if role.value != OWNER => {
                Err(Error::new(SqlState::UndefinedObject, format!("role \"{}\" does not exist", role.value)))
            }
            _ => Ok(()),
        }
    }
}
