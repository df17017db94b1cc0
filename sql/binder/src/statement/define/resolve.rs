//! From "KIND name" to the object that it names, and back to what messages call an object.

use std::sync::Arc;

use fulmar_functions::quote_ident;
use fulmar_state::{Catalog, FIRST_USER_OID, Namespace, Object, SchemaId, Table, TableId};
use fulmar_types::{Error, Result, SqlState, Type};
use sqlparser::ast::Ident;

use super::Definer;
use super::constraint::constraint_oid;
use crate::parse::define::syntax::{NamedObject, ObjectKind};
use crate::parse::syntax::TypeName;
use crate::relations::missing_relation;
use crate::scope::dotted;

#[derive(Clone, Copy)]
pub(super) struct Found {
    /// What it is, which may differ from what it was called: ALTER TABLE takes any relation.
    pub kind: ObjectKind,
    /// For a column, that of its relation.
    pub oid: u32,
    pub column: Option<u32>,
}

pub(super) fn wrong_kind(parts: &[Ident], wanted: ObjectKind) -> Error {
    let name = parts.last().map_or("", |name| &name.value);
    Error::new(SqlState::WrongObjectType, format!("\"{name}\" is not {}", wanted.with_article()))
}

/// Whether IF EXISTS excuses the error.
fn is_absence(error: &Error) -> bool {
    use SqlState::{InvalidCatalogName, InvalidSchemaName, UndefinedFunction, UndefinedObject, UndefinedTable};
    matches!(
        error.state(),
        InvalidCatalogName | InvalidSchemaName | UndefinedFunction | UndefinedObject | UndefinedTable
    )
}

/// Of a user's object. Any part of a table counts as an index, which is the only part with a name in its schema.
pub(super) fn kind_of(catalog: &Catalog, oid: u32) -> ObjectKind {
    match (catalog.table(TableId(oid)), catalog.object(oid)) {
        (Some(table), _) if table.materialized.is_some() => ObjectKind::MaterializedView,
        (Some(_), _) => ObjectKind::Table,
        (_, Some(Object::Role(_) | Object::DefaultGrants(_))) => ObjectKind::Role,
        (_, Some(Object::Database(_))) => ObjectKind::Database,
        (_, Some(Object::Schema(_))) => ObjectKind::Schema,
        (_, Some(Object::View(_))) => ObjectKind::View,
        (_, Some(Object::Enum(_))) => ObjectKind::Type,
        (_, Some(Object::Routine(_))) => ObjectKind::Function,
        (_, Some(Object::Extension(_))) => ObjectKind::Extension,
        _ if catalog.sequence(TableId(oid)).is_some() => ObjectKind::Sequence,
        _ => ObjectKind::Index,
    }
}

impl<'a> Definer<'a, '_> {
    /// The object must be of just the kind that is named.
    pub fn resolve(&mut self, NamedObject { kind, name, arguments }: &NamedObject) -> Result<Found> {
        let (catalog, database) = (self.catalog, self.binder.settings.viewpoint.database);
        let Some((own, outer)) = name.split_last() else { return Err(Error::internal("a name has no parts")) };
        let missing = |state| Error::new(state, format!("{} \"{}\" does not exist", kind.noun(), own.value));
        let named = |space, state| catalog.named(space, &own.value).ok_or_else(|| missing(state));
        let oid = match kind {
            ObjectKind::Role => named(Namespace::Roles, SqlState::UndefinedObject)?,
            ObjectKind::Database => named(Namespace::Databases, SqlState::InvalidCatalogName)?,
            ObjectKind::Extension => named(Namespace::Extensions(database), SqlState::UndefinedObject)?,
            ObjectKind::Schema => {
                catalog.schema_named(database, &own.value).ok_or_else(|| missing(SqlState::InvalidSchemaName))?.0
            }
            ObjectKind::Type => self.type_oid(name)?,
            ObjectKind::Function | ObjectKind::Routine => self.routine_oid(name, arguments.as_deref())?,
            ObjectKind::Column => return self.column_of(outer, &own.value),
            ObjectKind::Constraint => {
                let table = self.existing_table(outer)?;
                constraint_oid(&table, &own.value).ok_or_else(|| {
                    let message = format!("constraint \"{}\" for table \"{}\" does not exist", own.value, table.name);
                    Error::new(SqlState::UndefinedObject, message)
                })?
            }
            _ => match self.any_relation(name)? {
                found if found.kind == *kind => found.oid,
                _ => return Err(wrong_kind(name, *kind)),
            },
        };
        let kind = if *kind == ObjectKind::Routine { ObjectKind::Function } else { *kind };
        Ok(Found { kind, oid, column: None })
    }

    /// `None`, with a notice, if it is not there and need not be.
    pub fn unless_absent(&mut self, found: Result<Found>, if_exists: bool) -> Result<Option<Found>> {
        match found {
            Err(error) if is_absence(&error) => self.skip_if(if_exists, error).map(|()| None),
            found => found.map(Some),
        }
    }

    /// For ALTER, so the user must own it. As in PostgreSQL, ALTER TABLE and ALTER INDEX take any kind of relation.
    pub fn resolve_altered(&mut self, object: &NamedObject, if_exists: bool) -> Result<Option<Found>> {
        let found = match object.kind {
            ObjectKind::Table | ObjectKind::Index => self.any_relation(&object.name),
            _ => self.resolve(object),
        };
        let Some(found) = self.unless_absent(found, if_exists)? else { return Ok(None) };
        self.binder.require_owner(found.oid)?;
        let is_built_in = found.oid < FIRST_USER_OID && self.catalog.object(found.oid).is_none();
        if is_built_in {
            let message = format!("permission denied: {} is part of the system", self.describe(found.kind, found.oid));
            return Err(Error::new(SqlState::InsufficientPrivilege, message));
        }
        Ok(Some(found))
    }

    /// Of a user's. Unlike a query, DDL tells a missing schema from a missing relation.
    pub fn any_relation(&self, parts: &[Ident]) -> Result<Found> {
        let (schema, name) = self.binder.split_name(parts)?;
        schema.map(|schema| self.binder.names().schema(schema)).transpose()?;
        let oid = self.binder.changeable_relation(parts)?.ok_or_else(|| missing_relation(schema, name))?.0;
        Ok(Found { kind: kind_of(self.catalog, oid), oid, column: None })
    }

    pub fn existing_table(&self, parts: &[Ident]) -> Result<Arc<Table>> {
        let table = self.catalog.table(TableId(self.any_relation(parts)?.oid));
        table.filter(|table| table.materialized.is_none()).cloned().ok_or_else(|| wrong_kind(parts, ObjectKind::Table))
    }

    /// The table with this OID, or the one that has an index or constraint with it.
    pub fn table_with(&self, oid: u32) -> Result<&'a Arc<Table>> {
        self.catalog.table(TableId(self.catalog.whole_of(oid))).ok_or_else(|| Error::internal("a table is not there"))
    }

    fn column_of(&self, relation: &[Ident], name: &str) -> Result<Found> {
        if relation.is_empty() {
            return Err(Error::new(SqlState::SyntaxError, "column name must be qualified"));
        }
        let oid = self.any_relation(relation)?.oid;
        let columns = self.catalog.columns(TableId(oid)).ok_or_else(|| wrong_kind(relation, ObjectKind::Table))?;
        let column = columns.iter().find(|column| column.name == name && !column.hidden).ok_or_else(|| {
            let message = format!("column \"{name}\" of relation \"{}\" does not exist", dotted(relation));
            Error::new(SqlState::UndefinedColumn, message)
        })?;
        Ok(Found { kind: ObjectKind::Column, oid, column: Some(column.id) })
    }

    fn type_oid(&self, parts: &[Ident]) -> Result<u32> {
        let (schema, name) = self.binder.split_name(parts)?;
        schema.map(|schema| self.binder.names().schema(schema)).transpose()?;
        match (self.binder.names().find_type(schema, name), self.any_relation(parts)) {
            (Ok(Some(ty)), _) => Ok(ty.oid()),
            (_, Ok(Found { kind, oid, .. })) if self.catalog.columns(TableId(oid)).is_some() => {
                let message = format!("{} is the row type of {}", quote_ident(name), self.describe(kind, oid));
                Err(Error::new(SqlState::WrongObjectType, message))
            }
            (Err(error), _) => Err(error),
            _ => Err(Error::new(SqlState::UndefinedObject, format!("type \"{}\" does not exist", dotted(parts)))),
        }
    }

    fn routine_oid(&mut self, parts: &[Ident], arguments: Option<&[TypeName]>) -> Result<u32> {
        let (schema, name) = self.binder.split_name(parts)?;
        let routines = self.binder.names().routines(schema, name)?;
        let Some(arguments) = arguments else {
            let Some(first) = routines.first() else {
                let message = format!("could not find a function named \"{}\"", dotted(parts));
                return Err(Error::new(SqlState::UndefinedFunction, message));
            };
            if routines.iter().all(|other| other.has_arguments_of(first)) {
                return Ok(first.oid);
            }
            let message = format!("function name \"{}\" is not unique", dotted(parts));
            let hint = "Specify the argument list to select the function unambiguously.";
            return Err(Error::new(SqlState::AmbiguousFunction, message).hint(hint));
        };
        let types = arguments.iter().map(|ty| self.binder.named_type(ty).map(Type::base));
        let types = types.collect::<Result<Vec<_>>>()?;
        let mut matches = routines
            .iter()
            .filter(|routine| routine.arguments.iter().map(|argument| argument.ty.base()).eq(types.iter().copied()));
        matches.next().map(|routine| routine.oid).ok_or_else(|| {
            let message = format!("function {}({}) does not exist", dotted(parts), self.type_list(types));
            Error::new(SqlState::UndefinedFunction, message)
        })
    }

    pub fn type_list(&self, types: impl IntoIterator<Item = Type>) -> String {
        types.into_iter().map(|ty| self.binder.names().type_name(ty)).collect::<Vec<_>>().join(", ")
    }

    /// Such as `table sales.orders`.
    pub fn describe(&self, kind: ObjectKind, oid: u32) -> String {
        let names = self.binder.names();
        let name = match self.catalog.routine(oid) {
            Some(routine) => {
                let types = self.type_list(routine.arguments.iter().map(|argument| argument.ty));
                Some(format!("{}({})", names.routine_name(routine), types.replace(", ", ",")))
            }
            None if kind.is_relation() => names.relation_name(oid),
            None if kind == ObjectKind::Type => Some(names.type_name(Type::from_oid(oid).unwrap_or(Type::Enum(oid)))),
            None if kind == ObjectKind::Schema => self.catalog.schema_name(SchemaId(oid)).map(String::from),
            None => self.catalog.object(oid).map(|object| object.name().into()),
        };
        format!("{} {}", kind.noun(), name.unwrap_or_else(|| oid.to_string()))
    }
}
