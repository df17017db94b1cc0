//! A table's constraints of every kind, as one list.

use std::borrow::Cow;
use std::sync::Arc;

use fulmar_state::{Catalog, Check, Column, ForeignKey, Table, UniqueKey};
use fulmar_types::clip_name;

use crate::Names;

#[derive(Clone, Copy)]
pub(crate) struct Constraint<'a> {
    pub table: &'a Arc<Table>,
    pub rule: Rule<'a>,
}

#[derive(Clone, Copy)]
pub(crate) enum Rule<'a> {
    Check(&'a Check),
    NotNull(&'a Column),
    Key(&'a UniqueKey),
    Foreign(&'a ForeignKey),
}

impl<'a> Names<'a> {
    pub(crate) fn constraints(self) -> impl Iterator<Item = Constraint<'a>> {
        self.tables().flat_map(Constraint::all_of)
    }
}

impl<'a> Constraint<'a> {
    pub fn all_of(table: &'a Arc<Table>) -> impl Iterator<Item = Self> {
        let not_null = table.columns.iter().filter(|column| column.not_null && !column.hidden).map(Rule::NotNull);
        let keys = table.keys.iter().filter(|key| key.is_constraint).map(Rule::Key);
        let rules = table.checks.iter().map(Rule::Check).chain(not_null).chain(keys);
        rules.chain(table.foreign_keys.iter().map(Rule::Foreign)).map(move |rule| Self { table, rule })
    }

    pub fn oid(self) -> u32 {
        match self.rule {
            Rule::Check(check) => check.oid,
            Rule::NotNull(column) => column.oid + 1,
            Rule::Key(key) => key.oid + 1,
            Rule::Foreign(key) => key.oid,
        }
    }

    pub fn name(self) -> Cow<'a, str> {
        let implied = |column: &Column| clip_name(&format!("{}_{}_not_null", self.table.name, column.name)).to_owned();
        match self.rule {
            Rule::Check(Check { name, .. }) | Rule::Key(UniqueKey { name, .. }) => name.into(),
            Rule::Foreign(ForeignKey { name, .. }) | Rule::NotNull(Column { not_null_name: Some(name), .. }) => {
                name.into()
            }
            Rule::NotNull(column) => implied(column).into(),
        }
    }

    /// `contype`.
    pub fn letter(self) -> char {
        match self.rule {
            Rule::Check(_) => 'c',
            Rule::NotNull(_) => 'n',
            Rule::Key(key) if key.primary => 'p',
            Rule::Key(_) => 'u',
            Rule::Foreign(_) => 'f',
        }
    }

    /// By id.
    pub fn columns(self) -> Vec<u32> {
        match self.rule {
            Rule::Check(check) => check.expr.columns(),
            Rule::NotNull(column) => vec![column.id],
            Rule::Key(key) => key.columns.iter().map(|&position| self.table.columns[position].id).collect(),
            Rule::Foreign(key) => key.columns.clone(),
        }
    }

    pub fn foreign(self) -> Option<&'a ForeignKey> {
        if let Rule::Foreign(key) = self.rule { Some(key) } else { None }
    }

    /// The key that a foreign key refers to.
    pub fn target(self, catalog: &'a Catalog) -> Option<(&'a Arc<Table>, &'a UniqueKey)> {
        let foreign = self.foreign()?;
        let table = catalog.table(foreign.references)?;
        let is_referenced = |&position: &usize| foreign.referenced.contains(&table.columns[position].id);
        let fits =
            |key: &&UniqueKey| key.columns.len() == foreign.referenced.len() && key.columns.iter().all(is_referenced);
        Some((table, table.keys.iter().find(fits)?))
    }

    /// Whether it is a foreign key that was declared with these words.
    pub fn says(self, words: &str) -> bool {
        self.foreign().is_some_and(|key| key.options.contains(words))
    }

    /// What a foreign key says of `UPDATE` or `DELETE`, and the letter for that in `pg_constraint`.
    pub fn action(self, event: &str) -> (&'static str, char) {
        let actions = [("RESTRICT", 'r'), ("CASCADE", 'c'), ("SET NULL", 'n'), ("SET DEFAULT", 'd')];
        actions.into_iter().find(|(action, _)| self.says(&format!("ON {event} {action}"))).unwrap_or(("NO ACTION", 'a'))
    }
}
