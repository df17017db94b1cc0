//! CREATE, ALTER, DROP and TRUNCATE.

mod alter_table;
mod column;
mod constraint;
mod sequence;
pub(crate) mod syntax;

use fulmar_types::{Error, Result};

use self::syntax::{Constraint, CreateTableAs, Define, Element, Kind, Parameter, Rule};
use super::Source;
use super::cursor::Cursor;
use super::syntax::Syntax;

/// The first words of the other things that can be created, altered or dropped.
#[rustfmt::skip]
const OTHER_OBJECTS: &[&str] = &[
    "access method", "aggregate", "cast", "collation", "constraint trigger", "conversion", "database",
    "default privileges", "domain", "event trigger", "extension", "external table", "foreign table",
    "foreign data wrapper", "function", "global temporary", "group", "language", "large object", "local temp",
    "local temporary", "materialized view", "operator", "or replace", "owned", "pipe", "policy", "procedure",
    "publication", "recursive view", "role", "routine", "rule", "schema", "server", "statistics", "subscription",
    "system", "tablespace", "temp", "temporary", "tenant", "text search", "transform", "trigger", "type", "unlogged",
    "user", "view",
];

const LIKE_OPTIONS: [&str; 10] = [
    "all",
    "comments",
    "compression",
    "constraints",
    "defaults",
    "generated",
    "identity",
    "indexes",
    "statistics",
    "storage",
];

impl From<Define> for Syntax {
    fn from(define: Define) -> Self {
        Self::Define(Box::new(define))
    }
}

impl Cursor<'_, '_> {
    fn verb_and_kind(&mut self, verb: &str) -> Result<Kind> {
        let position = self.position();
        self.expect(verb)?;
        if let Some(object) = self.eat_any(OTHER_OBJECTS) {
            return Err(Error::unsupported(format!("{verb} {object}").to_uppercase()).at(position));
        }
        let kind = [Kind::Table, Kind::Index, Kind::Sequence].into_iter().find(|kind| self.eat(kind.noun()));
        kind.ok_or_else(|| self.unexpected())
    }

    fn cascades(&mut self) -> bool {
        self.eat_any(&["cascade", "restrict"]) == Some("cascade")
    }

    pub fn create(&mut self, source: &Source) -> Result<Syntax> {
        if self.eat("create unique") {
            return self.unique_index().map(Syntax::from);
        }
        let position = self.position();
        let kind = self.verb_and_kind("create")?;
        if kind == Kind::Index {
            return Err(Error::unsupported("CREATE INDEX without UNIQUE").at(position));
        }
        let if_not_exists = self.eat("if not exists");
        let name = self.qualified_name()?;
        if kind == Kind::Sequence {
            return Ok(Define::CreateSequence { name, if_not_exists, options: self.sequence_options()? }.into());
        }
        self.refuse(&["of", "partition of"])?;
        let declares = self.at("(") && !matches!(self.spelling(2), "," | ")") || self.at("( )");
        let elements = if declares { Some(self.table_elements(source)?) } else { None };
        let columns = if declares { Vec::new() } else { self.column_list()? };
        self.refuse(&["inherits", "partition by", "using"])?;
        self.eat("without oids");
        let parameters = if self.eat("with") { self.parenthesized(Self::storage_parameter)? } else { Vec::new() };
        self.refuse(&["on commit", "tablespace"])?;
        if let Some(elements) = elements {
            return Ok(Define::CreateTable { name, if_not_exists, elements, parameters }.into());
        }
        self.expect("as")?;
        self.refuse(&["execute"])?;
        let query = self.query()?;
        let with_data = self.eat_any(&["with no data", "with data"]) != Some("with no data");
        Ok(Syntax::CreateTableAs(CreateTableAs { name, if_not_exists, columns, parameters, query, with_data }))
    }

    fn storage_parameter(&mut self) -> Result<Parameter> {
        let name = self.label()?;
        Ok((name, if self.eat("=") { self.plain_value()? } else { "true".into() }))
    }

    fn table_elements(&mut self, source: &Source) -> Result<Vec<Element>> {
        let mut elements = Vec::new();
        self.expect("(")?;
        let mut more = !self.at(")");
        while more {
            elements.push(if self.eat("like") {
                self.like()?
            } else if self.at_table_constraint() {
                Element::Constraint(self.table_constraint(source)?)
            } else {
                Element::Column(Box::new(self.column(source)?))
            });
            more = self.eat(",");
        }
        self.expect(")")?;
        Ok(elements)
    }

    fn like(&mut self) -> Result<Element> {
        let (table, mut options) = (self.qualified_name()?, Vec::new());
        while let Some(verb) = self.eat_any(&["including", "excluding"]) {
            options.push((self.eat_any(&LIKE_OPTIONS).ok_or_else(|| self.unexpected())?, verb == "including"));
        }
        Ok(Element::Like(table, options))
    }

    fn unique_index(&mut self) -> Result<Define> {
        self.expect("index")?;
        // Writers go on while any key is built.
        self.eat("concurrently");
        let if_not_exists = self.eat("if not exists");
        let name = if self.at("on") && !if_not_exists { None } else { Some(self.name()?) };
        self.expect("on")?;
        self.eat("only");
        let table = self.qualified_name()?;
        if !self.eat("using btree") && self.at("using") {
            return Err(self.unsupported("a unique index that is not a btree"));
        }
        let position = self.position();
        let columns = self.parenthesized(|cursor| {
            if cursor.at("(") || cursor.spelling(1) == "(" {
                return Err(cursor.unsupported("an index on an expression"));
            }
            let column = cursor.name()?;
            // No order bears on which rows are equal.
            cursor.eat_any(&["asc", "desc"]);
            cursor.eat_any(&["nulls first", "nulls last"]);
            match cursor.spelling(0) {
                "," | ")" => Ok(column),
                ";" => Err(cursor.unexpected()),
                _ => Err(cursor.unsupported("a collation or operator class in an index")),
            }
        })?;
        self.refuse(&["include"])?;
        let rule = Rule::Key { primary: false, nulls_distinct: self.nulls_distinct(), columns };
        self.refuse(&["with", "tablespace"])?;
        if self.at("where") {
            return Err(self.unsupported("a partial index"));
        }
        Ok(Define::CreateIndex { table, if_not_exists, key: Constraint { name, position, rule } })
    }

    pub fn alter(&mut self, source: &Source) -> Result<Syntax> {
        let kind = self.verb_and_kind("alter")?;
        let if_exists = self.eat("if exists");
        self.eat("only");
        self.refuse(&["all in tablespace"])?;
        let name = self.qualified_name()?;
        self.eat("*");
        self.refuse(&["set schema", "set logged", "set unlogged"])?;
        let define = match kind {
            _ if self.eat("rename to") => Define::Rename { kind, name, if_exists, to: self.name()? },
            _ if self.eat("owner to") => {
                let is_current = self.eat_any(&["current_user", "current_role", "session_user"]).is_some();
                Define::Own { kind, name, if_exists, role: if is_current { None } else { Some(self.name()?) } }
            }
            _ if self.at(";") => return Err(self.unexpected()),
            Kind::Table => Define::AlterTable { name, if_exists, actions: self.table_actions(source)? },
            Kind::Sequence => Define::AlterSequence { name, if_exists, options: self.sequence_options()? },
            Kind::Index => return Err(self.unsupported("this form of ALTER INDEX")),
        };
        Ok(define.into())
    }

    pub fn drop(&mut self) -> Result<Syntax> {
        let kind = self.verb_and_kind("drop")?;
        // An index is dropped at once, with no work that others could go on during.
        if kind == Kind::Index {
            self.eat("concurrently");
        }
        let if_exists = self.eat("if exists");
        let names = self.list(Self::qualified_name)?;
        Ok(Define::Drop { kind, names, if_exists, cascade: self.cascades() }.into())
    }

    pub fn truncate(&mut self) -> Result<Syntax> {
        self.expect("truncate")?;
        self.eat("table");
        let names = self.list(Self::qualified_name)?;
        let restart = self.eat_any(&["restart identity", "continue identity"]) == Some("restart identity");
        Ok(Define::Truncate { names, restart, cascade: self.cascades() }.into())
    }
}
