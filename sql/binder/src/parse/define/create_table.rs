//! CREATE TABLE, and SELECT INTO as another spelling of it.

use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::{Ident, Query, SelectInto, SetExpr};

use super::syntax::{CreateTableAs, Define, Element, OnCommitSyntax, Parameter, Persistence, TableHead};
use crate::parse::cursor::Cursor;
use crate::parse::syntax::{Syntax, name_parts};

#[rustfmt::skip]
const LIKE_OPTIONS: [&str; 10] = [
    "all", "comments", "compression", "constraints", "defaults", "generated", "identity", "indexes", "statistics",
    "storage",
];

impl Cursor {
    pub(super) fn create_table(&mut self, persistence: Persistence) -> Result<Syntax> {
        let (if_not_exists, name) = (self.eat("if not exists"), self.qualified_name()?);
        self.refuse(&["of"])?;
        self.refuse_partitioning(&["partition of"])?;
        let declares = self.at("(") && !matches!(self.spelling(2), "," | ")") || self.at("( )");
        let elements = if declares { Some(self.table_elements()?) } else { None };
        let columns = if declares { Vec::new() } else { self.column_list()? };
        self.refuse(&["inherits"])?;
        self.refuse_partitioning(&["partition by"])?;
        let head = self.table_options(TableHead { name, persistence, if_not_exists, ..TableHead::default() })?;
        if let Some(elements) = elements {
            return Ok(Define::CreateTable { head, elements }.into());
        }
        self.expect("as")?;
        let query = self.query()?;
        let with_data = self.eat_any(&["with no data", "with data"]) != Some("with no data");
        Ok(Syntax::CreateTableAs(CreateTableAs { head, columns, query, with_data }))
    }

    /// What may stand between a table's columns and its query.
    pub(super) fn table_options(&mut self, mut head: TableHead) -> Result<TableHead> {
        if self.eat("using") {
            self.table_access_method()?;
        }
        self.eat("without oids");
        head.parameters = self.storage_parameters()?;
        if self.eat("on commit") {
            head.on_commit = Some(match self.eat_any(&["drop", "delete rows", "preserve rows"]) {
                Some("drop") => OnCommitSyntax::Drop,
                Some("delete rows") => OnCommitSyntax::DeleteRows,
                Some(_) => OnCommitSyntax::PreserveRows,
                None => return Err(self.unexpected()),
            });
        }
        self.tablespace().map(|()| head)
    }

    pub(super) fn refuse_partitioning(&self, phrases: &[&str]) -> Result<()> {
        let hint = "Make one table and give it the parameter partition_by, as in WITH (partition_by = 'month(ts)').";
        self.refuse(phrases).map_err(|error| error.hint(hint))
    }

    /// There is one, which has the name of PostgreSQL's.
    pub(super) fn table_access_method(&mut self) -> Result<()> {
        match self.label()?.value.as_str() {
            "heap" | "default" => Ok(()),
            other => Err(Error::new(SqlState::UndefinedObject, format!("access method \"{other}\" does not exist"))),
        }
    }

    /// The same holds for these. The clause is optional.
    pub(super) fn tablespace(&mut self) -> Result<()> {
        if !self.eat("tablespace") {
            return Ok(());
        }
        match self.name()?.value.as_str() {
            "pg_default" => Ok(()),
            other => Err(Error::new(SqlState::UndefinedObject, format!("tablespace \"{other}\" does not exist"))),
        }
    }

    /// `WITH (…)`, if it comes next.
    pub(super) fn storage_parameters(&mut self) -> Result<Vec<Parameter>> {
        if self.eat("with") { self.parenthesized(Self::storage_parameter) } else { Ok(Vec::new()) }
    }

    pub(super) fn storage_parameter(&mut self) -> Result<Parameter> {
        let name = self.parameter_name()?;
        Ok((name, if self.eat("=") { self.plain_value()? } else { "true".into() }))
    }

    pub(super) fn parameter_name(&mut self) -> Result<Ident> {
        let mut name = self.label()?;
        if self.eat(".") {
            name.value = format!("{}.{}", name.value, self.label()?.value);
        }
        Ok(name)
    }

    fn table_elements(&mut self) -> Result<Vec<Element>> {
        let mut elements = Vec::new();
        self.expect("(")?;
        let mut more = !self.at(")");
        while more {
            elements.push(if self.eat("like") {
                self.like_clause()?
            } else if self.at_table_constraint() {
                Element::Constraint(self.table_constraint()?)
            } else {
                Element::Column(Box::new(self.column()?))
            });
            more = self.eat(",");
        }
        self.expect(")")?;
        Ok(elements)
    }

    fn like_clause(&mut self) -> Result<Element> {
        let (table, mut options) = (self.qualified_name()?, Vec::new());
        while let Some(verb) = self.eat_any(&["including", "excluding"]) {
            options.push((self.eat_any(&LIKE_OPTIONS).ok_or_else(|| self.unexpected())?, verb == "including"));
        }
        Ok(Element::Like(table, options))
    }
}

/// Turns `SELECT … INTO name …` into the CREATE TABLE AS that it means. Any other query stays as it is.
pub(in crate::parse) fn select_into(mut query: Box<Query>) -> Result<Syntax> {
    let mut body = &mut *query.body;
    let target = loop {
        body = match body {
            SetExpr::Select(select) => break select.into.take(),
            SetExpr::Query(inner) => &mut inner.body,
            SetExpr::SetOperation { left, .. } => left,
            _ => break None,
        };
    };
    let Some(SelectInto { temporary, unlogged, name, .. }) = target else { return Ok(Syntax::Query(query)) };
    let persistence = match (temporary, unlogged) {
        (true, _) => Persistence::Temporary,
        (_, true) => Persistence::Unlogged,
        _ => Persistence::Permanent,
    };
    let head = TableHead { name: name_parts(&name)?, persistence, ..TableHead::default() };
    Ok(Syntax::CreateTableAs(CreateTableAs { head, columns: Vec::new(), query, with_data: true }))
}
