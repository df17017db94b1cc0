//! Reads a query: WITH, set operations, SELECT, VALUES, TABLE and the clauses that follow them.

use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::helpers::attached_token::AttachedToken;
use sqlparser::ast::{
    self, Cte, CteAsMaterialized, Distinct, Expr, GroupByExpr, LockClause, LockType, NonBlock, ObjectName, OrderByExpr,
    Query, Select, SelectItem, SelectItemQualifiedWildcardKind, SetExpr, SetOperator, SetQuantifier, TableAlias,
    TableWithJoins, WildcardAdditionalOptions,
};
use sqlparser::tokenizer::Token;

use super::cursor::Cursor;
use super::operators::Precedence;
use super::syntax::{Starred, as_starred};
use super::{keywords, query_syntax};
use crate::limits;

/// What may follow an empty select list.
const AFTER_SELECT_LIST: [&str; 19] = [
    ";",
    ")",
    "into",
    "from",
    "where",
    "group",
    "having",
    "window",
    "union",
    "intersect",
    "except",
    "order",
    "limit",
    "offset",
    "fetch",
    "for",
    "on",
    "returning",
    "with",
];

impl Cursor {
    pub fn query(&mut self) -> Result<Box<Query>> {
        self.nested(|cursor| {
            let with = if cursor.at("with") { Some(cursor.with_clause()?) } else { None };
            let mut query = Box::new(Query {
                with,
                body: cursor.unions()?,
                order_by: None,
                limit_clause: None,
                fetch: None,
                locks: Vec::new(),
                for_clause: None,
                settings: None,
                format_clause: None,
                pipe_operators: Vec::new(),
            });
            if cursor.eat("order") {
                cursor.expect("by")?;
                let kind = ast::OrderByKind::Expressions(cursor.sort_keys()?);
                query.order_by = Some(ast::OrderBy { kind, interpolate: None });
            }
            query.locks = cursor.locks()?;
            cursor.limits(&mut query)?;
            if query.locks.is_empty() {
                query.locks = cursor.locks()?;
            }
            Ok(query)
        })
    }

    /// For a query or a join within another.
    pub(super) fn nested<T>(&mut self, rule: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let depth = self.open_queries;
        if depth >= limits::PLAN_DEPTH {
            let detail = format!("It nests more than {} queries and joins.", limits::PLAN_DEPTH);
            return Err(limits::too_complex(detail).at(self.position()));
        }
        self.open_queries = depth + 1;
        let result = stacker::maybe_grow(256 << 10, 2 << 20, || rule(self));
        self.open_queries = depth;
        result
    }

    fn with_clause(&mut self) -> Result<ast::With> {
        let with_token = self.attached();
        self.advance();
        let recursive = self.eat_recursive();
        Ok(ast::With { with_token, recursive, cte_tables: self.list(Self::with_entry)? })
    }

    /// The word may also be the first query's name.
    pub fn eat_recursive(&mut self) -> bool {
        !matches!(self.spelling(1), "as" | "(") && self.eat("recursive")
    }

    /// One that is not of the statement's own WITH clause.
    pub fn with_entry(&mut self) -> Result<Cte> {
        let (alias, materialized) = self.with_entry_head()?;
        if matches!(self.spelling(1), "insert" | "update" | "delete" | "merge") {
            let message = "WITH clause containing a data-modifying statement must be at the top level";
            return Err(Error::new(SqlState::FeatureNotSupported, message).at(self.position()));
        }
        let query = self.subquery()?;
        self.with_entry_tail(alias, materialized, query)
    }

    /// What stands before the parentheses.
    pub fn with_entry_head(&mut self) -> Result<(TableAlias, Option<CteAsMaterialized>)> {
        let name = self.name()?;
        let alias = super::from::alias(name, self.column_list()?);
        self.expect("as")?;
        let materialized = match self.eat_any(&["materialized", "not materialized"]) {
            Some("materialized") => Some(CteAsMaterialized::Materialized),
            other => other.map(|_| CteAsMaterialized::NotMaterialized),
        };
        Ok((alias, materialized))
    }

    /// What stands after them: SEARCH and CYCLE.
    pub fn with_entry_tail(
        &mut self,
        alias: TableAlias,
        materialized: Option<CteAsMaterialized>,
        mut query: Box<Query>,
    ) -> Result<Cte> {
        if self.eat("search") {
            let order = self.eat_any(&["depth", "breadth"]).ok_or_else(|| self.unexpected())?;
            self.expect("first by")?;
            let by = self.list(Self::name)?;
            self.expect("set")?;
            query.settings.get_or_insert_default().push(query_syntax::search(order, by, self.name()?));
        }
        if self.eat("cycle") {
            let by = self.list(Self::name)?;
            self.expect("set")?;
            let mark = self.name()?;
            let mut values = [true, false].map(|truth| Expr::Value(ast::Value::Boolean(truth).with_span(mark.span)));
            if self.eat("to") {
                values[0] = self.expr_above(Precedence::Sign)?;
                self.expect("default")?;
                values[1] = self.expr_above(Precedence::Sign)?;
            }
            self.expect("using")?;
            query.settings.get_or_insert_default().push(query_syntax::cycle(by, mark, self.name()?, values));
        }
        Ok(Cte { alias, query, from: None, materialized, closing_paren_token: AttachedToken::empty() })
    }

    fn unions(&mut self) -> Result<Box<SetExpr>> {
        self.set_operations(&["union", "except"], |cursor| cursor.set_operations(&["intersect"], Self::set_operand))
    }

    fn set_operations(
        &mut self,
        operators: &[&'static str],
        operand: fn(&mut Self) -> Result<Box<SetExpr>>,
    ) -> Result<Box<SetExpr>> {
        let mut left = operand(self)?;
        while let Some(word) = self.eat_any(operators) {
            let op = match word {
                "union" => SetOperator::Union,
                "except" => SetOperator::Except,
                _ => SetOperator::Intersect,
            };
            let all = self.eat_any(&["all", "distinct"]) == Some("all");
            let set_quantifier = if all { SetQuantifier::All } else { SetQuantifier::None };
            left = Box::new(SetExpr::SetOperation { left, op, set_quantifier, right: operand(self)? });
        }
        Ok(left)
    }

    fn set_operand(&mut self) -> Result<Box<SetExpr>> {
        Ok(Box::new(match self.spelling(0) {
            "(" => SetExpr::Query(self.subquery()?),
            "select" => SetExpr::Select(self.select()?),
            "table" => {
                let mut select = self.empty_select();
                select.projection.push(SelectItem::Wildcard(self.star()));
                select.from.push(TableWithJoins { relation: self.bare_table()?, joins: Vec::new() });
                SetExpr::Select(select)
            }
            _ => {
                self.expect("values")?;
                let rows = self.list(|cursor| {
                    let opening_token = cursor.attached();
                    let content = cursor.parenthesized(Self::expr)?;
                    Ok(ast::Parens { opening_token, content, closing_token: AttachedToken::empty() })
                })?;
                SetExpr::Values(ast::Values { explicit_row: false, value_keyword: false, rows })
            }
        }))
    }

    fn empty_select(&self) -> Box<Select> {
        Box::new(Select {
            select_token: self.attached(),
            optimizer_hints: Vec::new(),
            distinct: None,
            select_modifiers: None,
            top: None,
            top_before_distinct: false,
            projection: Vec::new(),
            exclude: None,
            into: None,
            from: Vec::new(),
            lateral_views: Vec::new(),
            prewhere: None,
            selection: None,
            connect_by: Vec::new(),
            group_by: GroupByExpr::Expressions(Vec::new(), Vec::new()),
            cluster_by: Vec::new(),
            distribute_by: Vec::new(),
            sort_by: Vec::new(),
            having: None,
            named_window: Vec::new(),
            qualify: None,
            window_before_qualify: false,
            value_table_mode: None,
            flavor: ast::SelectFlavor::Standard,
        })
    }

    fn select(&mut self) -> Result<Box<Select>> {
        let mut select = self.empty_select();
        self.advance();
        select.distinct = match self.eat_any(&["distinct on", "distinct", "all"]) {
            Some("distinct on") => Some(Distinct::On(self.parenthesized(Self::expr)?)),
            Some("distinct") => Some(Distinct::Distinct),
            _ => None,
        };
        if select.distinct.is_some() || !AFTER_SELECT_LIST.contains(&self.spelling(0)) {
            select.projection = self.list(Self::select_item)?;
        }
        if self.eat("into") {
            select.into = Some(self.select_target()?);
        }
        if self.eat("from") {
            select.from = self.list(Self::joined_tables)?;
        }
        select.selection = self.expr_after("where")?;
        if self.eat("group") {
            self.expect("by")?;
            let distinct = self.eat_any(&["distinct", "all"]) == Some("distinct");
            let elements = self.list(Self::expr)?;
            let elements = if distinct { query_syntax::distinct_sets(elements) } else { elements };
            select.group_by = GroupByExpr::Expressions(elements, Vec::new());
        }
        select.having = self.expr_after("having")?;
        if self.eat("window") {
            select.named_window = self.list(Self::window_definition)?;
        }
        Ok(select)
    }

    pub fn expr_after(&mut self, word: &str) -> Result<Option<Expr>> {
        if self.eat(word) { self.expr().map(Some) } else { Ok(None) }
    }

    fn select_target(&mut self) -> Result<ast::SelectInto> {
        // Each of these words may also be the table's name.
        let is_name = self.spelling(1) == "." || AFTER_SELECT_LIST.contains(&self.spelling(1));
        let kinds =
            ["temporary", "temp", "local temporary", "local temp", "global temporary", "global temp", "unlogged"];
        let kind = if is_name { None } else { self.eat_any(&kinds) };
        let (unlogged, table) = (kind == Some("unlogged"), self.eat("table"));
        let name = ObjectName::from(self.qualified_name()?);
        Ok(ast::SelectInto { temporary: kind.is_some() && !unlogged, unlogged, table, name })
    }

    /// Takes the next token for a `*`.
    fn star(&mut self) -> WildcardAdditionalOptions {
        let wildcard_token = self.attached();
        self.advance();
        WildcardAdditionalOptions { wildcard_token, ..WildcardAdditionalOptions::default() }
    }

    pub fn select_item(&mut self) -> Result<SelectItem> {
        if self.at("*") {
            return Ok(SelectItem::Wildcard(self.star()));
        }
        let qualifies = |at: &usize| matches!(self.token(2 * at), Token::Word(_)) && self.spelling(2 * at + 1) == ".";
        let parts = (0..).take_while(qualifies).count();
        let ends_item = |word| matches!(word, "," | "as") || AFTER_SELECT_LIST.contains(&word);
        let qualifier = if parts > 0 && self.spelling(2 * parts) == "*" && ends_item(self.spelling(2 * parts + 1)) {
            let mut names = vec![self.name()?];
            while !self.at(". *") {
                self.advance();
                names.push(self.label()?);
            }
            SelectItemQualifiedWildcardKind::ObjectName(ObjectName::from(names))
        } else {
            let (expr, alias) = (self.expr()?, self.column_label()?);
            let qualifier = match (as_starred(&expr), alias) {
                (Some(Starred::Table(names)), _) => SelectItemQualifiedWildcardKind::ObjectName(names.to_vec().into()),
                (Some(Starred::Record(record)), _) => SelectItemQualifiedWildcardKind::Expr(record.clone()),
                (None, Some(alias)) => return Ok(SelectItem::ExprWithAlias { expr, alias }),
                (None, None) => return Ok(SelectItem::UnnamedExpr(expr)),
            };
            return Ok(SelectItem::QualifiedWildcard(qualifier, WildcardAdditionalOptions::default()));
        };
        self.advance();
        let star = self.star();
        // PostgreSQL lets one stand here, though it names nothing.
        self.column_label()?;
        Ok(SelectItem::QualifiedWildcard(qualifier, star))
    }

    fn column_label(&mut self) -> Result<Option<ast::Ident>> {
        let is_bare_label = matches!(self.token(0), Token::Word(_)) && !keywords::needs_as(self.spelling(0));
        if is_bare_label || self.eat("as") { self.label().map(Some) } else { Ok(None) }
    }

    /// What follows ORDER BY.
    pub fn sort_keys(&mut self) -> Result<Vec<OrderByExpr>> {
        self.list(|cursor| {
            let expr = cursor.expr()?;
            let direction = cursor.eat_any(&["asc", "desc", "using <", "using >"]);
            if cursor.eat("using") {
                let Token::CustomBinaryOperator(symbol) = cursor.token(0) else { return Err(cursor.unexpected()) };
                if matches!(symbol.as_str(), "~<~" | "~>~") {
                    return Err(cursor.unsupported("ORDER BY with a pattern operator"));
                }
                let message = format!("operator {symbol} is not a valid ordering operator");
                return Err(Error::new(SqlState::WrongObjectType, message).at(cursor.position()));
            }
            let asc = direction.map(|direction| matches!(direction, "asc" | "using <"));
            let nulls_first = cursor.eat_any(&["nulls first", "nulls last"]).map(|phrase| phrase == "nulls first");
            Ok(OrderByExpr { expr, options: ast::OrderByOptions { asc, nulls_first }, with_fill: None })
        })
    }

    /// OFFSET, and LIMIT or FETCH, in either order.
    fn limits(&mut self, query: &mut Query) -> Result<()> {
        let mut offset = self.offset()?;
        let mut limit = None;
        if self.eat("fetch") {
            self.eat_any(&["first", "next"]).ok_or_else(|| self.unexpected())?;
            let is_counted = !matches!(self.spelling(0), "row" | "rows");
            let quantity = if is_counted { Some(self.expr_above(Precedence::Sign)?) } else { None };
            self.eat_any(&["row", "rows"]).ok_or_else(|| self.unexpected())?;
            let ending = self.eat_any(&["only", "with ties"]).ok_or_else(|| self.unexpected())?;
            query.fetch = Some(ast::Fetch { with_ties: ending != "only", percent: false, quantity });
        } else if self.eat("limit all") {
            limit = Some(ast::Expr::value(ast::Value::Null));
        } else {
            limit = self.expr_after("limit")?;
        }
        if offset.is_none() {
            offset = self.offset()?;
        }
        if limit.is_some() || offset.is_some() {
            query.limit_clause = Some(ast::LimitClause::LimitOffset { limit, offset, limit_by: Vec::new() });
        }
        Ok(())
    }

    fn offset(&mut self) -> Result<Option<ast::Offset>> {
        let Some(value) = self.expr_after("offset")? else { return Ok(None) };
        self.eat_any(&["row", "rows"]);
        Ok(Some(ast::Offset { value, rows: ast::OffsetRows::None }))
    }

    /// One for each table that a clause names. Each of the two strengths that Fulmar lacks becomes the next stronger.
    fn locks(&mut self) -> Result<Vec<LockClause>> {
        let mut locks = Vec::new();
        if self.eat("for read only") {
            return Ok(locks);
        }
        while self.eat("for") {
            let lock_type = match self.eat_any(&["update", "no key update", "share", "key share"]) {
                Some("update" | "no key update") => LockType::Update,
                Some(_) => LockType::Share,
                None => return Err(self.unexpected()),
            };
            let table = |cursor: &mut Self| Ok(Some(ObjectName::from(cursor.qualified_name()?)));
            let tables = if self.eat("of") { self.list(table)? } else { vec![None] };
            let nonblock = match self.eat_any(&["nowait", "skip locked"]) {
                Some("nowait") => Some(NonBlock::Nowait),
                other => other.map(|_| NonBlock::SkipLocked),
            };
            locks.extend(tables.into_iter().map(|of| LockClause { lock_type, of, nonblock }));
        }
        Ok(locks)
    }
}
