//! Reads the items of FROM and their joins.

use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::{
    Expr, Ident, Join, JoinConstraint, JoinOperator, ObjectName, TableAlias, TableAliasColumnDef, TableFactor,
    TableSampleKind, TableSampleMethod, TableVersion, TableWithJoins,
};
use sqlparser::tokenizer::Token;

use super::cursor::Cursor;
use super::operators::Precedence;
use super::syntax::{Positioned, TypeName, as_plain_call, call};
use super::{keywords, query_syntax};

pub(super) fn alias(name: Ident, columns: Vec<Ident>) -> TableAlias {
    let columns = columns.into_iter().map(|name| TableAliasColumnDef { name, data_type: None }).collect();
    TableAlias { explicit: false, name, columns, at: None }
}

impl Cursor {
    pub fn joined_tables(&mut self) -> Result<TableWithJoins> {
        let (relation, mut joins) = (self.table_item()?, Vec::new());
        while let Some((relation, join_operator)) = self.join()? {
            joins.push(Join { relation, global: false, join_operator });
        }
        Ok(TableWithJoins { relation, joins })
    }

    fn join(&mut self) -> Result<Option<(TableFactor, JoinOperator)>> {
        if self.eat("cross") {
            self.expect("join")?;
            return Ok(Some((self.table_item()?, JoinOperator::CrossJoin(JoinConstraint::None))));
        }
        let natural = self.eat("natural");
        let operator =
            match self.eat_any(&["left outer", "left", "right outer", "right", "full outer", "full", "inner"]) {
                Some("left outer" | "left") => JoinOperator::Left,
                Some("right outer" | "right") => JoinOperator::Right,
                Some("full outer" | "full") => JoinOperator::FullOuter,
                None if !natural && !self.at("join") => return Ok(None),
                _ => JoinOperator::Inner,
            };
        self.expect("join")?;
        if natural {
            return Ok(Some((self.table_item()?, operator(JoinConstraint::Natural))));
        }
        // Joins that come before this one's condition belong to its right side.
        let right = match self.nested(Self::joined_tables)? {
            TableWithJoins { relation, joins } if joins.is_empty() => relation,
            joined => TableFactor::NestedJoin { table_with_joins: Box::new(joined), alias: None },
        };
        let constraint = if self.eat("using") {
            let columns = self.parenthesized(Self::name)?;
            let alias = if self.eat("as") { Some(self.name()?) } else { None };
            JoinConstraint::Using(query_syntax::using(columns, alias))
        } else {
            self.expect("on")?;
            JoinConstraint::On(self.expr()?)
        };
        Ok(Some((right, operator(constraint))))
    }

    fn table_item(&mut self) -> Result<TableFactor> {
        let lateral = self.eat("lateral");
        if self.at_subquery() {
            let subquery = self.subquery()?;
            return Ok(TableFactor::Derived { lateral, subquery, alias: self.table_alias()?, sample: None });
        }
        if !lateral && self.eat("(") {
            let joined = self.nested(Self::joined_tables)?;
            if joined.joins.is_empty() && !matches!(joined.relation, TableFactor::NestedJoin { alias: None, .. }) {
                return Err(self.unexpected());
            }
            self.expect(")")?;
            return Ok(TableFactor::NestedJoin { table_with_joins: Box::new(joined), alias: self.table_alias()? });
        }
        if self.at("json_table (") {
            return self.json_table();
        }
        if lateral || self.at("rows from") || self.at_function() {
            return self.function_item();
        }
        let mut table = self.bare_table()?;
        if let TableFactor::Table { version, alias, sample, .. } = &mut table {
            if self.eat("for version as of") {
                // An alias may follow, so an expression with operators needs parentheses.
                *version = Some(TableVersion::VersionAsOf(self.expr_above(Precedence::Sign)?));
            }
            *alias = self.table_alias()?;
            *sample = if self.eat("tablesample") { Some(self.sample()?) } else { None };
        }
        Ok(table)
    }

    /// No table inherits from another, so ONLY and `*` name the same rows.
    pub(super) fn bare_table(&mut self) -> Result<TableFactor> {
        self.eat("only");
        let name = ObjectName::from(self.qualified_name()?);
        self.eat("*");
        Ok(TableFactor::Table {
            name,
            alias: None,
            args: None,
            with_hints: Vec::new(),
            version: None,
            with_ordinality: false,
            partitions: Vec::new(),
            json_path: None,
            sample: None,
            index_hints: Vec::new(),
        })
    }

    fn at_alias(&self) -> bool {
        matches!(self.token(0), Token::Word(_)) && !keywords::is_reserved(self.spelling(0))
    }

    pub(super) fn table_alias(&mut self) -> Result<Option<TableAlias>> {
        if !self.eat("as") && !self.at_alias() {
            return Ok(None);
        }
        let name = self.name()?;
        Ok(Some(alias(name, self.column_list()?)))
    }

    fn sample(&mut self) -> Result<TableSampleKind> {
        self.eat("pg_catalog .");
        let name = self.name()?;
        let mut args = self.parenthesized(Self::expr)?;
        let error = |state, problem: &str| {
            Err(Error::new(state, format!("tablesample method {} {problem}", name.value)).at(name.position()))
        };
        let method = match name.value.as_str() {
            "system" => TableSampleMethod::System,
            "bernoulli" => TableSampleMethod::Bernoulli,
            _ => return error(SqlState::UndefinedObject, "does not exist"),
        };
        if args.len() != 1 {
            return error(SqlState::InvalidTablesampleArgument, &format!("requires 1 argument, not {}", args.len()));
        }
        let mut seed = None;
        if self.eat("repeatable (") {
            seed = Some(self.expr()?);
            self.expect(")")?;
        }
        Ok(query_syntax::sample(method, args.swap_remove(0), seed))
    }

    /// A reserved word can only start a function here, such as `user` or `cast`.
    fn at_function(&self) -> bool {
        let qualifiers = (0..).take_while(|at| self.spelling(2 * at + 1) == ".").count();
        let is_call = matches!(self.token(0), Token::Word(_)) && self.spelling(2 * qualifiers + 1) == "(";
        (is_call || keywords::is_reserved(self.spelling(0))) && !self.at("only")
    }

    fn function_item(&mut self) -> Result<TableFactor> {
        let mut calls = if self.eat("rows from") {
            let entries = self.parenthesized(|cursor| {
                let calls = cursor.row_functions()?;
                if cursor.eat("as") { cursor.defined(calls) } else { Ok(calls) }
            });
            entries?.concat()
        } else {
            self.row_functions()?
        };
        let with_ordinality = self.eat("with ordinality");
        let has_as = self.eat("as");
        let name = if self.at_alias() || (has_as && !self.at("(")) { Some(self.name()?) } else { None };
        let has_types = self.at("(") && !matches!(self.spelling(2), "," | ")");
        let mut columns = Vec::new();
        if has_types && with_ordinality {
            let message = "WITH ORDINALITY cannot be used with a column definition list";
            return Err(Error::new(SqlState::SyntaxError, message)
                .hint("Put the column definition list inside ROWS FROM().")
                .at(self.position()));
        } else if (has_types && name.is_some()) || (has_as && name.is_none()) {
            calls = self.defined(calls)?;
        } else if name.is_some() {
            columns = self.column_list()?;
        }
        let alias = name.map(|name| alias(name, columns));
        Ok(TableFactor::UNNEST {
            alias,
            array_exprs: calls,
            with_offset: false,
            with_offset_alias: None,
            with_ordinality,
        })
    }

    /// One call, but `unnest(a, b)` is short for one of each array.
    fn row_functions(&mut self) -> Result<Vec<Expr>> {
        let (refusal, span, is_cast) = (self.unexpected(), self.span(), self.at("cast"));
        let function = self.operand()?;
        match (&function, as_plain_call(&function)) {
            (_, Some(("unnest", arrays))) if arrays.len() > 1 => {
                Ok(arrays.into_iter().map(|array| call("unnest", span, vec![array.clone()])).collect())
            }
            (Expr::Function(call), _) if call.over.is_none() && call.filter.is_none() => Ok(vec![function]),
            _ if is_cast => Ok(vec![function]),
            _ => Err(refusal),
        }
    }

    /// Reads the column definition list of what must be one call.
    fn defined(&mut self, mut calls: Vec<Expr>) -> Result<Vec<Expr>> {
        if calls.len() > 1 || !query_syntax::as_row_function(&calls[0]).1.is_empty() {
            let message = "a column definition list must belong to exactly one function";
            return Err(Error::new(SqlState::SyntaxError, message)
                .hint("Put a separate column definition list for each function inside ROWS FROM().")
                .at(self.position()));
        }
        let column = |cursor: &mut Self| -> Result<(Ident, TypeName)> { Ok((cursor.name()?, cursor.type_name()?)) };
        Ok(vec![query_syntax::with_definitions(calls.swap_remove(0), self.parenthesized(column)?)])
    }
}
