//! Which item of FROM each name of a column refers to. Binding has shown that there is exactly one.

use std::rc::Rc;

use fulmar_functions::quote_ident;
use fulmar_state::Piece;
use fulmar_state::template::{Name, Scope};
use fulmar_types::{Result, Type};
use sqlparser::ast::{self, Ident};

use super::expr::cast;
use super::fragment::{Form, Fragment, text};
use super::{Deparser, unstorable};
use crate::parse::syntax::{Positioned, Starred, as_starred, unnested};

/// One query.
#[derive(Default)]
pub(super) struct Level {
    /// Its index in the template.
    pub scope: usize,
    pub items: Vec<Item>,
    /// What `*` stands for.
    pub open: Vec<Column>,
    /// Earlier ones of `items` and of `open` are out of reach.
    pub first_visible: (usize, usize),
    /// Whether its columns are printed with no table's name.
    pub is_plain: bool,
    /// How often its columns have been named.
    pub reads: usize,
}

pub(super) struct Item {
    pub name: String,
    /// Absent for the alias of a join, which is not printed.
    pub range: Option<usize>,
    pub columns: Vec<Column>,
    /// Those that `*` leaves out.
    pub hidden: Vec<Column>,
}

#[derive(Clone)]
pub(super) struct Column {
    pub name: String,
    pub ty: Type,
    pub source: Source,
}

#[derive(Clone)]
pub(super) enum Source {
    Range(usize, Name),
    /// A column of USING, which is the first of these that is not null.
    Merged(Rc<[Column]>),
}

impl Column {
    fn text(&self, is_plain: bool) -> Fragment {
        let part = |part: &Self| {
            let text = part.text(is_plain);
            if part.ty.base() == self.ty.base() { text } else { cast(text, part.ty, self.ty.base()) }
        };
        match &self.source {
            Source::Range(range, name) => {
                let qualifier = (!is_plain).then(|| text![Piece::Range(*range), "."]);
                let form = Form::Column { range: is_plain.then_some(*range), name: name.clone() };
                text![qualifier, Piece::Name(name.clone())].with_form(form)
            }
            Source::Merged(parts) => match &parts[..] {
                [first, second] => text!["COALESCE(", part(first), ", ", part(second), ")"],
                only => only.first().map(part).into(),
            },
        }
    }
}

impl Item {
    fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().chain(&self.hidden).find(|column| column.name == name)
    }
}

impl Level {
    fn visible_items(&self) -> &[Item] {
        &self.items[self.first_visible.0..]
    }

    fn bare_column(&self, name: &str) -> Option<&Column> {
        let hidden = self.visible_items().iter().flat_map(|item| &item.hidden);
        self.open[self.first_visible.1..].iter().chain(hidden).find(|column| column.name == name)
    }
}

impl<'a> Deparser<'_, 'a> {
    pub(super) fn in_new_level<T>(&mut self, write: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.scopes.push(Scope { parent: self.levels.last().map(|level| level.scope), queries: Vec::new() });
        self.levels.push(Level { scope: self.scopes.len() - 1, ..Level::default() });
        let written = write(self);
        self.levels.pop();
        written
    }

    pub(super) fn level(&mut self) -> &mut Level {
        self.levels.last_mut().expect("a clause is within a query")
    }

    /// The depth of its level, and its index there.
    fn item_named(&self, name: &str) -> Option<(usize, usize)> {
        self.levels.iter().enumerate().rev().find_map(|(depth, level)| {
            let index = level.visible_items().iter().position(|item| item.name == name)?;
            Some((depth, level.first_visible.0 + index))
        })
    }

    fn read(&mut self, depth: usize, column: &Column) -> Fragment {
        self.levels[depth].reads += 1;
        column.text(self.levels[depth].is_plain && self.levels.len() == 1)
    }

    /// An argument of the function whose body this is. Where a column could take its name, it goes by its number.
    pub(super) fn argument(&self, syntax: &ast::Expr) -> Option<Fragment> {
        let (position, name) = self.trace.arguments.get(&syntax.position())?;
        let name = name.as_deref().filter(|_| self.levels.iter().all(|level| level.items.is_empty()));
        Some(Fragment::from(name.map_or_else(|| format!("${}", position + 1), quote_ident)).with_form(Form::Field))
    }

    /// A column, a function's argument, or a whole row.
    pub(super) fn named(&mut self, syntax: &'a ast::Expr, parts: &[Ident]) -> Result<Fragment> {
        let Some((own, qualifier)) = parts.split_last() else { return Err(unstorable("this name")) };
        if let Some(argument) = self.argument(syntax) {
            return Ok(argument);
        }
        if let Some(table) = self.table {
            let column = table.position(&own.value).ok_or_else(|| unstorable("a whole-row reference"))?;
            return Ok(Fragment::from(Piece::Column(table.id, table.columns[column].id)).with_form(Form::Field));
        }
        let found = match qualifier.last() {
            Some(table) => self
                .item_named(&table.value)
                .and_then(|(depth, index)| Some((depth, self.levels[depth].items[index].column(&own.value)?.clone()))),
            None => self.bare_column(&own.value),
        };
        if let Some((depth, column)) = found {
            return Ok(self.read(depth, &column));
        }
        let (depth, index) = self.row_named(syntax).ok_or_else(|| unstorable("this name"))?;
        let range = self.levels[depth].items[index].range.ok_or_else(|| unstorable("the whole row of a join"))?;
        self.levels[depth].reads += 1;
        Ok(text![Piece::Range(range), ".*"])
    }

    fn bare_column(&self, name: &str) -> Option<(usize, Column)> {
        self.levels.iter().enumerate().rev().find_map(|(depth, level)| Some((depth, level.bare_column(name)?.clone())))
    }

    /// The item of which an expression is the whole row.
    fn row_named(&self, syntax: &ast::Expr) -> Option<(usize, usize)> {
        match (as_starred(syntax), unnested(syntax)) {
            (Some(Starred::Table([.., table])), _) => self.item_named(&table.value),
            (_, ast::Expr::CompoundIdentifier(parts)) => match &parts[..] {
                [table] if self.bare_column(&table.value).is_none() => self.item_named(&table.value),
                _ => None,
            },
            _ => None,
        }
    }

    /// `(t).name`, which follows a rename as `t.name` does.
    pub(super) fn column_of_row(&mut self, row: &ast::Expr, name: &str) -> Option<Fragment> {
        let (depth, index) = self.row_named(row)?;
        let column = self.levels[depth].items[index].column(name)?.clone();
        Some(self.read(depth, &column))
    }

    /// A whole row in a select list, where `t.*` would be its columns.
    pub(super) fn row_as_output(&mut self, syntax: &ast::Expr) -> Option<Fragment> {
        let (depth, index) = self.row_named(syntax)?;
        self.levels[depth].reads += 1;
        Some(Piece::Range(self.levels[depth].items[index].range?).into())
    }

    /// What `*` or `table.*` stands for.
    pub(super) fn columns_of(&mut self, table: Option<&[Ident]>) -> Result<Vec<(String, Fragment)>> {
        let (depth, columns) = match table.and_then(<[Ident]>::last) {
            Some(table) => {
                let (depth, index) = self.item_named(&table.value).ok_or_else(|| unstorable("this name"))?;
                (depth, self.levels[depth].items[index].columns.clone())
            }
            None => (self.levels.len() - 1, self.level().open.clone()),
        };
        Ok(columns.iter().map(|column| (column.name.clone(), self.read(depth, column))).collect())
    }
}
