//! From the name of a relation in a statement to the relation, for this connection's search path and privileges.

use std::sync::Arc;

use fulmar_state::{Table, TableId};
use fulmar_system::{Names, Relation};
use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::Ident;

use crate::binder::Binder;
use crate::parse::syntax::Positioned;
use crate::scope::dotted;

pub(crate) fn missing_relation(schema: Option<&str>, name: &str) -> Error {
    let spelt = schema.map_or_else(|| name.into(), |schema| format!("{schema}.{name}"));
    Error::new(SqlState::UndefinedTable, format!("relation \"{spelt}\" does not exist"))
}

impl<'a> Binder<'a> {
    pub fn names(&self) -> Names<'a> {
        Names::new(self.catalog, self.settings.viewpoint)
    }

    /// The schema, if one is given, and the name within it.
    pub fn split_name<'n>(&self, parts: &'n [Ident]) -> Result<(Option<&'n str>, &'n str)> {
        let (state, problem) = match parts {
            [name] => return Ok((None, &name.value)),
            [schema, name] => return Ok((Some(&schema.value), &name.value)),
            [database, schema, name] if database.value == self.names().database_name() => {
                return Ok((Some(&schema.value), &name.value));
            }
            [_, _, _] => (SqlState::FeatureNotSupported, "cross-database references are not implemented"),
            _ => (SqlState::SyntaxError, "improper qualified name (too many dotted names)"),
        };
        Err(Error::new(state, format!("{problem}: {}", dotted(parts))).at(parts.position()))
    }

    /// The name of a function, type or collation, if it may be a built-in one.
    pub fn built_in_name<'n>(&self, parts: &'n [Ident]) -> Result<Option<&'n str>> {
        match self.split_name(parts)? {
            (None | Some("pg_catalog"), name) => Ok(Some(name)),
            (Some(schema), _) => self.names().schema(schema).map(|_| None),
        }
    }

    pub fn find_relation(&self, parts: &[Ident]) -> Result<Option<Relation<'a>>> {
        let (schema, name) = self.split_name(parts)?;
        match self.names().find_relation(schema, name).map_err(|error| error.at(parts.position()))? {
            Some(relation) if self.names().is_others_temporary(relation.schema()) => {
                Err(Error::new(SqlState::FeatureNotSupported, "cannot access temporary tables of other sessions"))
            }
            found => Ok(found),
        }
    }

    pub fn relation_named(&self, parts: &[Ident]) -> Result<Relation<'a>> {
        let (schema, name) = self.split_name(parts)?;
        self.find_relation(parts)?.ok_or_else(|| missing_relation(schema, name).at(parts.position()))
    }

    /// The OID of a relation to change, so one of the system's is an error.
    pub fn changeable_relation(&self, parts: &[Ident]) -> Result<Option<TableId>> {
        match self.find_relation(parts)? {
            Some(system @ Relation::System(_)) => Err(unchangeable(system)),
            found => Ok(found.map(|relation| TableId(relation.oid()))),
        }
    }

    /// A table to read, which may be a system table.
    pub fn readable_table(&mut self, parts: &[Ident]) -> Result<Arc<Table>> {
        let relation = self.relation_named(parts)?;
        let Relation::System(system) = relation else { return as_table(relation, parts) };
        let reader = if system.depends_on_reader() { self.invoker() } else { self.expansion.caller.user };
        match self.system_tables.iter().find(|(known, _)| known.table.id == system.table.id) {
            Some((_, other)) if *other != reader && !self.expansion.is_declaring => {
                return Err(Error::unsupported(format!("reading {} as two roles in one statement", relation.name())));
            }
            Some(_) => {}
            None => self.system_tables.push((system, reader)),
        }
        Ok(system.table.clone())
    }

    /// A table to change.
    pub fn table(&self, parts: &[Ident]) -> Result<Arc<Table>> {
        as_table(self.relation_named(parts)?, parts)
    }
}

fn unchangeable(system: Relation<'_>) -> Error {
    Error::new(SqlState::InsufficientPrivilege, format!("permission denied: \"{}\" is a system catalog", system.name()))
}

fn as_table(relation: Relation<'_>, parts: &[Ident]) -> Result<Arc<Table>> {
    let name = relation.name();
    let message = match relation {
        Relation::Table(table) => return Ok(table.clone()),
        Relation::System(_) => return Err(unchangeable(relation)),
        Relation::Sequence(_) => format!("cannot change sequence \"{name}\""),
        Relation::Index(_) => format!("cannot open relation \"{name}\""),
        Relation::View(_) => format!("\"{name}\" is not a table"),
    };
    Err(Error::new(SqlState::WrongObjectType, message).at(parts.position()))
}
