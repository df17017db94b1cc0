//! CREATE INDEX and REINDEX.

use fulmar_types::Result;
use sqlparser::ast::{Expr, Ident};

use super::syntax::{Define, IndexElement, IndexSyntax, ObjectKind};
use crate::parse::cursor::Cursor;
use crate::parse::operators::Precedence;
use crate::parse::syntax::Syntax;

impl Cursor {
    pub(super) fn create_index(&mut self) -> Result<Define> {
        let unique = self.eat("unique");
        self.expect("index")?;
        let (concurrently, if_not_exists) = (self.eat("concurrently"), self.eat("if not exists"));
        let name = if self.at("on") && !if_not_exists { None } else { Some(self.name()?) };
        self.expect("on")?;
        let table = self.changed_table()?;
        let method = if self.eat("using") { Some(self.name()?) } else { None };
        self.expect("(")?;
        let mut elements = vec![self.index_element()?];
        while self.eat(",") {
            elements.push(self.index_element()?);
        }
        self.expect(")")?;
        let (include, nulls_distinct) = (self.included_columns()?, self.nulls_distinct());
        let parameters = self.storage_parameters()?;
        self.tablespace()?;
        let predicate = if self.eat("where") { Some(self.positioned(Self::expr)?) } else { None };
        Ok(Define::CreateIndex(Box::new(IndexSyntax {
            name,
            table,
            unique,
            concurrently,
            if_not_exists,
            method,
            elements,
            include,
            nulls_distinct,
            parameters,
            predicate,
        })))
    }

    fn index_element(&mut self) -> Result<IndexElement> {
        let value = if self.at("(") {
            self.bracketed_expr()?
        } else if matches!(self.spelling(1), "(" | ".") {
            self.positioned(|cursor| cursor.expr_above(Precedence::Postfix))?
        } else {
            self.positioned(|cursor| Ok(Expr::CompoundIdentifier(vec![cursor.name()?])))?
        };
        let collation = self.collation()?;
        let has_class = !matches!(self.spelling(0), "," | ")" | "asc" | "desc" | "nulls");
        let class = if has_class { Some(self.qualified_name()?) } else { None };
        if self.at("(") {
            return Err(self.unsupported("a parameter of an operator class"));
        }
        let descending = self.eat_any(&["asc", "desc"]).map(|word| word == "desc");
        let nulls_first = self.eat_any(&["nulls first", "nulls last"]).map(|phrase| phrase == "nulls first");
        Ok(IndexElement { value, collation, class, descending, nulls_first })
    }

    pub(super) fn included_columns(&mut self) -> Result<Vec<Ident>> {
        if self.eat("include") { self.parenthesized(Self::name) } else { Ok(Vec::new()) }
    }

    pub fn reindex(&mut self) -> Result<Syntax> {
        self.expect("reindex")?;
        let options = if self.at("(") { self.parenthesized(Self::label)? } else { Vec::new() };
        if options.iter().any(|option| !matches!(option.value.as_str(), "verbose" | "concurrently")) {
            return Err(self.unexpected());
        }
        let kinds = [ObjectKind::Index, ObjectKind::Table, ObjectKind::Schema, ObjectKind::Database];
        let kind = kinds.into_iter().find(|kind| self.eat(kind.noun())).ok_or_else(|| self.unexpected())?;
        let concurrently = self.eat("concurrently") || options.iter().any(|option| option.value == "concurrently");
        let object = if kind == ObjectKind::Database && self.at(";") { None } else { Some(self.named_object(kind)?) };
        Ok(Define::Reindex { object, concurrently }.into())
    }
}
