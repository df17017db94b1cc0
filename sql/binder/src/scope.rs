//! What the names of tables and columns refer to.

use std::sync::Arc;

use fulmar_functions::{Expr, Slot};
use fulmar_state::{DEFAULT_SCHEMA, Table};
use fulmar_system::{FULMAR, PG_CATALOG, SystemTable};
use fulmar_types::{Error, Result, SqlState, Type};
use sqlparser::ast::Ident;

use crate::binder::Binder;
use crate::expr::Clause;
use crate::parse::syntax::Positioned;

/// The items of one FROM clause, in order.
#[derive(Default)]
pub(crate) struct Scope {
    pub items: Vec<Item>,
    /// Earlier items are out of reach: ON sees only its own join, and a subquery that is not LATERAL sees nothing.
    pub first_visible: usize,
}

pub(crate) struct Item {
    /// None for the merged columns of USING, and for a subquery or join with no alias.
    pub name: Option<String>,
    pub columns: Vec<Column>,
    /// Whether its columns answer to bare names and `*`. A join with USING speaks for the items that it joins.
    pub open: bool,
    pub table: Option<Arc<Table>>,
    pub position: usize,
}

#[derive(Clone)]
pub(crate) struct Column {
    pub name: String,
    pub slot: Slot,
    pub ty: Type,
}

impl Column {
    pub fn expr(&self) -> Expr {
        Expr::slot(self.slot, self.ty)
    }
}

impl Scope {
    fn visible(&self) -> &[Item] {
        &self.items[self.first_visible..]
    }

    /// What `*` stands for.
    pub fn open_columns(&self) -> impl Iterator<Item = &Column> {
        open_columns(self.visible())
    }
}

pub(crate) fn open_columns(items: &[Item]) -> impl Iterator<Item = &Column> {
    items.iter().filter(|item| item.open).flat_map(|item| &item.columns)
}

fn only_column<'c>(columns: impl Iterator<Item = &'c Column>, name: &str) -> Result<Option<&'c Column>> {
    let mut matches = columns.filter(|column| column.name == name);
    match (matches.next(), matches.next()) {
        (_, Some(_)) => Err(Error::new(SqlState::AmbiguousColumn, format!("column reference \"{name}\" is ambiguous"))),
        (found, None) => Ok(found),
    }
}

pub(crate) fn dotted(parts: &[Ident]) -> String {
    parts.iter().map(|part| part.value.as_str()).collect::<Vec<_>>().join(".")
}

impl Binder<'_> {
    pub fn column(&mut self, parts: &[Ident]) -> Result<Expr> {
        if self.level.clause == Clause::Default {
            return Err(Error::new(SqlState::FeatureNotSupported, "cannot use column reference in DEFAULT expression"));
        }
        let Column { slot, ty, .. } = *match parts {
            [name] => self.bare_column(&name.value)?,
            [.., name] if self.meanings.as_ref().is_some_and(|meanings| meanings.is_from_catalog) => {
                self.bare_column(&name.value)?
            }
            [table @ .., name] => only_column(self.item(table)?.columns.iter(), &name.value)?.ok_or_else(|| {
                Error::new(SqlState::UndefinedColumn, format!("column {} does not exist", dotted(parts)))
            })?,
            [] => return Err(Error::internal("a column reference has no name")),
        };
        let depth = self.depth_of(slot);
        let clause = self.level_at(depth).clause;
        if let Clause::Count(construct) = clause {
            let message = format!("argument of {construct} must not contain variables");
            return Err(Error::new(SqlState::InvalidColumnReference, message));
        }
        if clause.follows_grouping() && self.info(slot).named_at == 0 {
            self.info(slot).named_at = parts.position();
        }
        Ok(Expr::slot(slot, ty))
    }

    fn bare_column(&self, name: &str) -> Result<&Column> {
        for level in self.levels().rev() {
            if let Some(column) = only_column(level.scope.open_columns(), name)? {
                return Ok(column);
            }
        }
        if self.levels().flat_map(|level| level.scope.visible()).any(|item| item.name.as_deref() == Some(name)) {
            return Err(Error::unsupported("a whole-row reference"));
        }
        let error = Error::new(SqlState::UndefinedColumn, format!("column \"{name}\" does not exist"));
        let mut columns = self.levels().flat_map(|level| level.scope.open_columns());
        Err(match columns.find(|column| column.name.eq_ignore_ascii_case(name)) {
            Some(column) => error.hint(format!("Perhaps you meant to reference the column \"{}\".", column.name)),
            None => error,
        })
    }

    /// The item of a FROM clause that qualifies a column or `*`.
    pub fn item(&self, parts: &[Ident]) -> Result<&Item> {
        let (schema, name) = self.split_name(parts)?;
        let is_table = |item: &Item| item.table.as_ref().is_some_and(|table| table.name == name);
        let in_schema = |item: &Item| {
            let Some(schema) = schema else { return true };
            let system = SystemTable::named(schema, name).map(|system| &system.table);
            let named = system.or_else(|| self.catalog.table_named(schema, name));
            item.table.as_ref().zip(named).is_some_and(|(table, named)| table.id == named.id)
        };
        let answers = |item: &&Item| item.name.as_deref() == Some(name) && in_schema(item);
        if let Some(item) = self.levels().rev().find_map(|level| level.scope.visible().iter().find(answers)) {
            return Ok(item);
        }
        let mut items = self.levels().rev().flat_map(|level| &level.scope.items);
        let error = |problem| Error::new(SqlState::UndefinedTable, format!("{problem} entry for table \"{name}\""));
        Err(match items.find(|item| answers(item) || is_table(item)).and_then(|item| item.name.as_ref()) {
            Some(alias) if alias != name => error("invalid reference to FROM-clause")
                .hint(format!("Perhaps you meant to reference the table alias \"{alias}\".")),
            Some(_) => error("invalid reference to FROM-clause").detail(format!(
                "There is an entry for table \"{name}\", but it cannot be referenced from this part of the query."
            )),
            None => error("missing FROM-clause"),
        }
        .at(parts.position()))
    }

    /// The schema, if one is given, and the name within it.
    pub fn split_name<'n>(&self, parts: &'n [Ident]) -> Result<(Option<&'n str>, &'n str)> {
        let (state, problem) = match parts {
            [name] => return Ok((None, &name.value)),
            [schema, name] => return Ok((Some(&schema.value), &name.value)),
            [database, schema, name] if database.value == self.settings.database => {
                return Ok((Some(&schema.value), &name.value));
            }
            [_, _, _] => (SqlState::FeatureNotSupported, "cross-database references are not implemented"),
            _ => (SqlState::SyntaxError, "improper qualified name (too many dotted names)"),
        };
        Err(Error::new(state, format!("{problem}: {}", dotted(parts))).at(parts.position()))
    }

    /// The name of a function or type, if it may be a built-in one.
    pub fn built_in_name<'n>(&self, parts: &'n [Ident]) -> Result<Option<&'n str>> {
        match self.split_name(parts)? {
            (None | Some("pg_catalog"), name) => Ok(Some(name)),
            (Some(schema), _) => self.check_schema(schema).map(|()| None),
        }
    }

    pub fn check_schema(&self, schema: &str) -> Result<()> {
        if self.catalog.schema_named(schema).is_some() {
            Ok(())
        } else if is_system_schema(schema) || schema == FULMAR {
            Err(Error::unsupported(format!("schema \"{schema}\"")))
        } else {
            Err(Error::new(SqlState::InvalidSchemaName, format!("schema \"{schema}\" does not exist")))
        }
    }

    /// A table to read, which may be a system table.
    pub fn readable_table(&mut self, parts: &[Ident]) -> Result<Arc<Table>> {
        let (schema, name) = self.split_name(parts)?;
        let Some(system) = SystemTable::named(schema.unwrap_or(PG_CATALOG), name) else { return self.table(parts) };
        if !self.system_tables.iter().any(|known| known.table.id == system.table.id) {
            self.system_tables.push(system);
        }
        Ok(system.table.clone())
    }

    /// A table to change, so a system table is an error.
    pub fn find_table(&self, parts: &[Ident]) -> Result<Option<Arc<Table>>> {
        let (schema, name) = self.split_name(parts)?;
        if SystemTable::named(schema.unwrap_or(PG_CATALOG), name).is_some() {
            let message = format!("permission denied: \"{name}\" is a system catalog");
            return Err(Error::new(SqlState::InsufficientPrivilege, message));
        }
        Ok(self.catalog.table_named(schema.unwrap_or(DEFAULT_SCHEMA), name).cloned())
    }

    pub fn table(&self, parts: &[Ident]) -> Result<Arc<Table>> {
        if let Some(table) = self.find_table(parts)? {
            return Ok(table);
        }
        let (schema, name) = self.split_name(parts)?;
        let error = match self.catalog.sequence_named(schema.unwrap_or(DEFAULT_SCHEMA), name) {
            Some(_) => Error::unsupported(format!("using sequence \"{name}\" as a table")),
            None => missing_relation(schema, name),
        };
        Err(error.at(parts.position()))
    }
}

pub(crate) fn missing_relation(schema: Option<&str>, name: &str) -> Error {
    let spelt = schema.map_or_else(|| name.into(), |schema| format!("{schema}.{name}"));
    if schema.map_or(name.starts_with("pg_"), is_system_schema) {
        Error::unsupported(format!("system catalog \"{spelt}\""))
    } else {
        Error::new(SqlState::UndefinedTable, format!("relation \"{spelt}\" does not exist"))
    }
}

fn is_system_schema(schema: &str) -> bool {
    matches!(schema, "pg_catalog" | "pg_temp" | "information_schema")
}
