//! CREATE TABLE and DROP TABLE.

use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::Ident;

use super::Source;
use super::cursor::Cursor;
use super::operators::Precedence;
use super::syntax::{ColumnSyntax, CreateTable, KeySyntax, Syntax, TableContents};

/// The first words of the other things that can be created or dropped.
#[rustfmt::skip]
const OTHER_OBJECTS: &[&str] = &[
    "access method", "aggregate", "cast", "collation", "constraint trigger", "conversion", "database", "domain",
    "event trigger", "extension", "external table", "foreign table", "foreign data wrapper", "function",
    "global temporary", "group", "index", "language", "local temp", "local temporary", "materialized view", "operator",
    "or replace", "owned", "pipe", "policy", "procedure", "publication", "recursive view", "role", "routine", "rule",
    "schema", "sequence", "server", "snapshot", "statistics", "subscription", "tablespace", "temp", "temporary",
    "text search", "transform", "trigger", "type", "unique index", "unlogged", "user", "view",
];

impl Cursor<'_, '_> {
    fn expect_table(&mut self, verb: &str) -> Result<()> {
        let position = self.position();
        self.expect(verb)?;
        match self.eat_any(OTHER_OBJECTS) {
            Some(object) => Err(Error::unsupported(format!("{verb} {object}").to_uppercase()).at(position)),
            None => self.expect("table"),
        }
    }

    pub fn drop(&mut self) -> Result<Syntax> {
        self.expect_table("drop")?;
        let if_exists = self.eat("if exists");
        let tables = self.list(Self::qualified_name)?;
        // Nothing can depend on a table.
        self.eat_any(&["cascade", "restrict"]);
        Ok(Syntax::DropTable { tables, if_exists })
    }

    pub fn create(&mut self, source: &Source) -> Result<Syntax> {
        self.expect_table("create")?;
        let if_not_exists = self.eat("if not exists");
        let name = self.qualified_name()?;
        self.refuse(&["of", "partition of"])?;
        let declares = self.at("(") && !matches!(self.spelling(2), "," | ")") || self.at("( )");
        let declared = if declares { Some(self.table_elements(source)?) } else { None };
        let names = if declares { Vec::new() } else { self.column_list()? };
        self.refuse(&["inherits", "partition by", "using"])?;
        self.eat("without oids");
        let parameters = if self.eat("with") { self.parenthesized(Self::storage_parameter)? } else { Vec::new() };
        self.refuse(&["on commit", "tablespace"])?;
        let contents = match declared {
            Some(contents) => contents,
            None => {
                self.expect("as")?;
                self.refuse(&["execute"])?;
                let query = self.query()?;
                let with_data = self.eat_any(&["with no data", "with data"]) != Some("with no data");
                TableContents::Query { names, query, with_data }
            }
        };
        Ok(Syntax::CreateTable(CreateTable { name, if_not_exists, parameters, contents }))
    }

    fn storage_parameter(&mut self) -> Result<(Ident, String)> {
        let name = self.label()?;
        Ok((name, if self.eat("=") { self.plain_value()? } else { "true".into() }))
    }

    fn table_elements(&mut self, source: &Source) -> Result<TableContents> {
        let (mut columns, mut primary_keys) = (Vec::new(), Vec::new());
        self.expect("(")?;
        let mut more = !self.at(")");
        while more {
            let position = self.position();
            let name = self.constraint_name()?;
            self.refuse(&["unique", "check", "foreign key", "like", "exclude using", "not null"])?;
            if name.is_some() || self.at("primary") {
                self.expect("primary key")?;
                primary_keys.push(KeySyntax { name, columns: self.parenthesized(Self::name)?, position });
                self.key_attributes()?;
            } else {
                columns.push(self.column(source, &mut primary_keys)?);
            }
            more = self.eat(",");
        }
        self.expect(")")?;
        Ok(TableContents::Declared { columns, primary_keys })
    }

    fn constraint_name(&mut self) -> Result<Option<Ident>> {
        if self.eat("constraint") { self.name().map(Some) } else { Ok(None) }
    }

    fn key_attributes(&mut self) -> Result<()> {
        while self.eat_any(&["not deferrable", "initially immediate"]).is_some() {}
        self.refuse(&["include", "with", "using index", "deferrable", "initially deferred"])
    }

    fn column(&mut self, source: &Source, primary_keys: &mut Vec<KeySyntax>) -> Result<ColumnSyntax> {
        let (name, ty) = (self.name()?, self.type_name()?);
        let (mut not_null, mut default) = (None, None);
        loop {
            let position = self.position();
            let conflict = |what: &str| {
                Err(Error::new(SqlState::SyntaxError, format!("{what} for column \"{}\"", name.value)).at(position))
            };
            let constraint = self.constraint_name()?;
            self.refuse(&["unique", "check", "references", "generated", "collate", "storage", "compression"])?;
            match self.eat_any(&["not null", "null", "default", "primary key"]) {
                Some("default") if default.is_some() => return conflict("multiple default values specified"),
                Some("default") => {
                    let start = self.position();
                    let expr = self.expr_above(Precedence::Not)?;
                    let end = self.parser.get_current_token().span.end.column as usize;
                    default = Some((expr, source.between(start, end).to_owned()));
                }
                Some("primary key") => {
                    primary_keys.push(KeySyntax { name: constraint, columns: vec![name.clone()], position });
                    self.key_attributes()?;
                }
                Some(nullability) => {
                    let wanted = nullability == "not null";
                    if not_null.replace(wanted) == Some(!wanted) {
                        return conflict("conflicting NULL/NOT NULL declarations");
                    }
                }
                None if constraint.is_some() => return Err(self.unexpected()),
                None => return Ok(ColumnSyntax { name, ty, not_null: not_null.unwrap_or(false), default }),
            }
        }
    }
}
