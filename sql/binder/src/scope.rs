//! What the names of tables and columns refer to.

use std::sync::Arc;

use fulmar_functions::{Expr, Slot};
use fulmar_state::Table;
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
    /// The columns of functions that give no record. The name of such an item means its value, not a row.
    pub scalars: Vec<Slot>,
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

impl Item {
    /// Whether the column at this index is part of `*` and of the whole row. The others must be named.
    pub fn shows(&self, index: usize) -> bool {
        self.table.as_ref().is_none_or(|table| table.columns.get(index).is_some_and(|column| !column.hidden))
    }

    pub fn shown_columns(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().enumerate().filter(|(index, _)| self.shows(*index)).map(|(_, column)| column)
    }
}

impl Scope {
    fn visible(&self) -> &[Item] {
        &self.items[self.first_visible..]
    }

    fn nameable_columns(&self) -> impl Iterator<Item = &Column> {
        self.visible().iter().filter(|item| item.open).flat_map(|item| &item.columns)
    }

    /// What `*` stands for.
    pub fn open_columns(&self) -> impl Iterator<Item = &Column> {
        open_columns(self.visible())
    }
}

pub(crate) fn open_columns(items: &[Item]) -> impl Iterator<Item = &Column> {
    items.iter().filter(|item| item.open).flat_map(Item::shown_columns)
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
            [table @ .., name] => only_column(self.item(table)?.columns.iter(), &name.value)?.ok_or_else(|| {
                Error::new(SqlState::UndefinedColumn, format!("column {} does not exist", dotted(parts)))
            })?,
            [] => return Err(Error::internal("a column reference has no name")),
        };
        self.read_slot(slot, ty, parts.position())
    }

    /// A column that the query names at this position.
    pub fn read_slot(&mut self, slot: Slot, ty: Type, at: usize) -> Result<Expr> {
        self.note_read(slot);
        let depth = self.depth_of(slot);
        let clause = self.level_at(depth).clause;
        if let Clause::Count(construct) = clause {
            let message = format!("argument of {construct} must not contain variables");
            return Err(Error::new(SqlState::InvalidColumnReference, message));
        }
        if clause.follows_grouping() && self.info(slot).named_at == 0 {
            self.info(slot).named_at = at;
        }
        Ok(Expr::slot(slot, ty))
    }

    fn bare_column(&self, name: &str) -> Result<&Column> {
        for level in self.levels().rev() {
            if let Some(column) = only_column(level.scope.nameable_columns(), name)? {
                return Ok(column);
            }
        }
        let error = Error::new(SqlState::UndefinedColumn, format!("column \"{name}\" does not exist"));
        let mut columns = self.levels().flat_map(|level| level.scope.open_columns());
        Err(match columns.find(|column| column.name.eq_ignore_ascii_case(name)) {
            Some(column) => error.hint(format!("Perhaps you meant to reference the column \"{}\".", column.name)),
            None => error,
        })
    }

    /// The only column of the item, if that is a function that gives no record.
    pub fn scalar_item(&self, parts: &[Ident]) -> Result<Option<Column>> {
        let item = self.item(parts)?;
        let scope = self.levels().map(|level| &level.scope).find(|it| it.items.as_ptr_range().contains(&(item as _)));
        Ok(item.columns.first().filter(|only| scope.is_some_and(|scope| scope.scalars.contains(&only.slot))).cloned())
    }

    /// The item of a FROM clause that qualifies a column or `*`.
    pub fn item(&self, parts: &[Ident]) -> Result<&Item> {
        let (schema, name) = self.split_name(parts)?;
        let is_table = |item: &Item| item.table.as_ref().is_some_and(|table| table.name == name);
        let in_schema = |item: &Item| {
            let named = || self.find_relation(parts).ok().flatten().map(|relation| relation.oid());
            schema.is_none() || named().is_some_and(|oid| item.table.as_ref().is_none_or(|table| table.id.0 == oid))
        };
        let answers = |item: &&Item| item.name.as_deref() == Some(name) && in_schema(item);
        for level in self.levels().rev() {
            let mut found = level.scope.visible().iter().filter(answers);
            match (found.next(), found.find(|item| item.table.is_some())) {
                (Some(first), Some(_)) if first.table.is_some() => {
                    let message = format!("table reference \"{name}\" is ambiguous");
                    return Err(Error::new(SqlState::AmbiguousAlias, message).at(parts.position()));
                }
                (Some(item), _) => return Ok(item),
                (None, _) => {}
            }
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
}
