//! Queries, clause by clause.

use fulmar_functions::quote_ident;
use fulmar_state::Piece;
use fulmar_state::template::Name;
use fulmar_types::Result;
use sqlparser::ast::{self, SelectItem, SelectItemQualifiedWildcardKind, SetExpr};

use super::call::{as_key, direction};
use super::fragment::{Form, Fragment, Part, STEP, clause, joined, line, name_list, text};
use super::{Deparser, unstorable};
use crate::column_names::{NAMELESS, column_name};
use crate::parse::query_syntax::{cycle_of, grouping_elements, search_of};
use crate::parse::syntax::{GROUPING_SETS, Starred, as_bare_name, as_plain_call, as_starred, name_parts, unnested};

/// What becomes of the names of a query's columns.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Naming {
    /// They are those of the view's.
    View,
    Read,
    Unread,
}

pub(super) struct Written {
    pub text: Fragment,
    pub names: Vec<String>,
}

/// An entry of a select list, once each `*` is spelled out.
struct Output<'a> {
    name: String,
    syntax: Option<&'a ast::Expr>,
    text: Fragment,
}

/// The clauses around a query's body. Those outside parentheses belong to the query within.
#[derive(Clone, Copy, Default)]
struct Clauses<'a> {
    order: &'a [ast::OrderByExpr],
    offset: Option<&'a ast::Expr>,
    limit: Option<&'a ast::Expr>,
    fetch: Option<&'a ast::Fetch>,
}

impl<'a> Clauses<'a> {
    fn and(mut self, query: &'a ast::Query) -> Self {
        if let Some(ast::OrderBy { kind: ast::OrderByKind::Expressions(keys), .. }) = &query.order_by {
            self.order = keys;
        }
        if let Some(ast::LimitClause::LimitOffset { limit, offset, .. }) = &query.limit_clause {
            self.limit = self.limit.or(limit.as_ref());
            self.offset = self.offset.or(offset.as_ref().map(|offset| &offset.value));
        }
        Self { fetch: self.fetch.or(query.fetch.as_ref()), ..self }
    }
}

fn has_clauses(query: &ast::Query) -> bool {
    query.with.is_some() || query.order_by.is_some() || query.limit_clause.is_some() || query.fetch.is_some()
}

/// Without the parentheses that change nothing.
fn bare_body(mut body: &SetExpr) -> &SetExpr {
    while let SetExpr::Query(query) = body
        && !has_clauses(query)
        && query.locks.is_empty()
    {
        body = &query.body;
    }
    body
}

/// Of equal keys, only the first in ORDER BY was bound.
fn as_bound<'a>(key: &'a ast::Expr, order: &'a [ast::OrderByExpr]) -> &'a ast::Expr {
    order.iter().map(|first| &first.expr).find(|first| *first == key).unwrap_or(key)
}

/// The output column that a key names by its position or, if `by_name`, by its name.
fn output_named(key: &ast::Expr, names: &[&str], by_name: bool) -> Option<usize> {
    match unnested(key) {
        ast::Expr::Value(value) => match &value.value {
            ast::Value::Number(digits, _) => {
                digits.parse::<usize>().ok()?.checked_sub(1).filter(|&at| at < names.len())
            }
            _ => None,
        },
        _ => as_bare_name(key).filter(|_| by_name).and_then(|name| names.iter().position(|own| *own == name.value)),
    }
}

impl<'a> Deparser<'_, 'a> {
    pub(super) fn query(&mut self, syntax: &'a ast::Query, naming: Naming) -> Result<Written> {
        let written = stacker::maybe_grow(256 << 10, 2 << 20, || {
            self.in_new_level(|this| this.with_and_body(syntax, Clauses::default(), naming))
        })?;
        Ok(Written { text: text![Part::Enter, written.text, Part::Leave], ..written })
    }

    fn with_and_body(&mut self, syntax: &'a ast::Query, outer: Clauses<'a>, naming: Naming) -> Result<Written> {
        if !syntax.locks.is_empty() {
            return Err(unstorable("FOR UPDATE or FOR SHARE"));
        }
        let with = syntax.with.as_ref().map(|with| self.with(with)).transpose()?;
        let clauses = outer.and(syntax);
        let written = match bare_body(&syntax.body) {
            SetExpr::Query(inner) if inner.with.is_none() || with.is_none() => {
                self.with_and_body(inner, clauses, naming)?
            }
            body => self.body(body, clauses, naming)?,
        };
        Ok(Written { text: text![with, written.text], ..written })
    }

    fn with(&mut self, with: &'a ast::With) -> Result<Fragment> {
        let scope = self.level().scope;
        let mut entries = Vec::new();
        if with.recursive {
            self.scopes[scope].queries.extend(with.cte_tables.iter().map(|cte| cte.alias.name.value.clone()));
        }
        for cte in &with.cte_tables {
            entries.push(self.with_entry(cte)?);
            self.scopes[scope].queries.extend((!with.recursive).then(|| cte.alias.name.value.clone()));
        }
        let words = if with.recursive { " WITH RECURSIVE " } else { " WITH " };
        Ok(text![Part::Indent(STEP), words, joined(entries, ", "), line(-STEP, 0, 0)])
    }

    fn with_entry(&mut self, cte: &'a ast::Cte) -> Result<Fragment> {
        let names = |names: &[&ast::Ident]| name_list(names.iter().map(|name| name.value.as_str()));
        let columns: Vec<_> = cte.alias.columns.iter().map(|column| &column.name).collect();
        let mut text = text![
            quote_ident(&cte.alias.name.value),
            (!columns.is_empty()).then(|| format!("({})", names(&columns))),
            " AS ",
            cte.materialized.as_ref().map(|words| format!("{words} ")),
            text!["(", line(0, 0, 0), self.query(&cte.query, Naming::Read)?.text, line(0, 0, 0), ")"],
        ];
        if let Some(search) = search_of(cte) {
            let order = if search.breadth_first { "BREADTH" } else { "DEPTH" };
            text.push(format!(" SEARCH {order} FIRST BY {} SET {}", names(&search.by), names(&[search.set])));
        }
        if let Some(cycle) = cycle_of(cte) {
            text.push(format!(" CYCLE {} SET {}", names(&cycle.by), names(&[cycle.mark])));
            let [closing, other] = cycle.values;
            if closing.to_string() != "true" || other.to_string() != "false" {
                text.push(text![" TO ", self.uncast(closing)?, " DEFAULT ", self.uncast(other)?]);
            }
            text.push(format!(" USING {}", names(&[cycle.path])));
        }
        Ok(text)
    }

    fn body(&mut self, body: &'a SetExpr, clauses: Clauses<'a>, naming: Naming) -> Result<Written> {
        let mut written = match body {
            SetExpr::Select(select) => self.select(select, clauses.order, naming)?,
            SetExpr::Values(values) => self.values(values)?,
            _ => self.set_operation(body, naming)?,
        };
        if !matches!(body, SetExpr::Select(_)) && !clauses.order.is_empty() {
            let names: Vec<_> = written.names.iter().map(String::as_str).collect();
            let keys = clauses.order.iter().map(|key| match output_named(&key.expr, &names, true) {
                Some(index) => Ok(format!("{}{}", index + 1, direction(&key.options)).into()),
                None => Err(unstorable("an expression in ORDER BY of VALUES")),
            });
            written.text.push(text![clause(" ORDER BY ", 1), joined(keys.collect::<Result<Vec<_>>>()?, ", ")]);
        }
        if let Some(offset) = clauses.offset {
            written.text.push(text![clause(" OFFSET ", 0), self.uncast(offset)?]);
        }
        let count = clauses.limit.or(clauses.fetch.and_then(|fetch| fetch.quantity.as_ref()));
        let count = count.map(|count| self.row_count(count)).transpose()?.or(clauses.fetch.map(|_| "1".into()));
        written.text.push(count.map(|count| match clauses.fetch {
            Some(ast::Fetch { with_ties: true, .. }) => text![clause(" FETCH FIRST (", 0), count, ") ROWS WITH TIES"],
            _ => text![clause(" LIMIT ", 0), count],
        }));
        Ok(written)
    }

    fn row_count(&mut self, count: &'a ast::Expr) -> Result<Fragment> {
        match count {
            ast::Expr::Value(value) if value.value == ast::Value::Null => Ok("ALL".into()),
            _ => self.uncast(count),
        }
    }

    fn values(&mut self, values: &'a ast::Values) -> Result<Written> {
        let rows = values.rows.iter().map(|row| {
            let cells = row.content.iter().map(|cell| self.uncast(cell)).collect::<Result<Vec<_>>>()?;
            Ok(text!["(", joined(cells, ","), ")"])
        });
        let text = text![Part::Indent(STEP), " VALUES ", joined(rows.collect::<Result<Vec<_>>>()?, ", ")];
        let width = values.rows.first().map_or(0, |row| row.content.len());
        Ok(Written { text, names: (1..=width).map(|number| format!("column{number}")).collect() })
    }

    /// The tree is as deep on its left as the chain is long, so that side is walked in a loop.
    fn set_operation(&mut self, body: &'a SetExpr, naming: Naming) -> Result<Written> {
        let (mut chain, mut first) = (Vec::new(), bare_body(body));
        while let SetExpr::SetOperation { left, op, set_quantifier, right } = first {
            let all = if *set_quantifier == ast::SetQuantifier::All { "ALL " } else { "" };
            chain.push((format!("{op} {all}"), bare_body(right)));
            first = bare_body(left);
        }
        let Written { mut text, names } = self.arm(first, naming)?;
        let (later, mut previous) = (if naming == Naming::View { naming } else { Naming::Unread }, None);
        for (words, arm) in chain.into_iter().rev() {
            if previous.replace(words.clone()).is_some_and(|previous| previous != words) {
                text = text!["(", line(STEP, 0, 0), text, line(-STEP, 0, 0), ") ", words];
            } else {
                text.push(text![line(0, 0, 0), words]);
            }
            text.push(match arm {
                SetExpr::SetOperation { .. } => {
                    text!["(", line(STEP, 0, 0), self.set_operation(arm, later)?.text, line(-STEP, 0, 0), ")"]
                }
                _ => text![line(0, 0, 0), self.arm(arm, later)?.text],
            });
        }
        Ok(Written { text, names })
    }

    fn arm(&mut self, arm: &'a SetExpr, naming: Naming) -> Result<Written> {
        let (written, [open, close]) = match arm {
            SetExpr::Query(query) => (self.query(query, naming)?, ["(", ")"]),
            _ => (self.in_new_level(|this| this.body(arm, Clauses::default(), naming))?, ["", ""]),
        };
        Ok(Written { text: text![open, Part::Enter, written.text, Part::Leave, close], ..written })
    }

    fn select(&mut self, select: &'a ast::Select, order: &'a [ast::OrderByExpr], naming: Naming) -> Result<Written> {
        let from = self.from(&select.from)?;
        let outputs = self.outputs(&select.projection)?;
        let mut text = text![Part::Indent(STEP), " SELECT"];
        match &select.distinct {
            Some(ast::Distinct::On(keys)) => {
                text.push(text![
                    " DISTINCT ON (",
                    self.list(keys, |this, key| this.sort_key(as_bound(key, order), &outputs))?,
                    ")"
                ]);
            }
            Some(ast::Distinct::Distinct) => text.push(" DISTINCT"),
            _ => {}
        }
        for (index, output) in outputs.iter().enumerate() {
            let lead =
                if index == 0 { text![" "] } else { text![",", (!output.text.starts_line()).then(|| clause("", 4))] };
            text.push(text![lead, output.text.clone(), alias(output, index, naming)]);
        }
        text.push(from);
        if let Some(condition) = &select.selection {
            text.push(text![clause(" WHERE ", 1), self.uncast(condition)?]);
        }
        if let ast::GroupByExpr::Expressions(list, _) = &select.group_by
            && !list.is_empty()
        {
            let (elements, distinct) = grouping_elements(list);
            let elements = self.list(elements, |this, element| this.grouping_element(element, &outputs, false))?;
            text.push(text![clause(" GROUP BY ", 1), distinct.then_some("DISTINCT "), elements]);
        }
        if let Some(condition) = &select.having {
            text.push(text![clause(" HAVING ", 0), self.uncast(condition)?]);
        }
        for (index, ast::NamedWindowDefinition(name, window)) in select.named_window.iter().enumerate() {
            let ast::NamedWindowExpr::WindowSpec(spec) = window else { return Err(unstorable("this window")) };
            let lead = if index == 0 { clause(" WINDOW ", 1) } else { ", ".into() };
            text.push(text![lead, quote_ident(&name.value), " AS ", self.window(spec)?]);
        }
        for (index, key) in order.iter().enumerate() {
            let lead = if index == 0 { clause(" ORDER BY ", 1) } else { ", ".into() };
            text.push(text![lead, self.sort_key(as_bound(&key.expr, order), &outputs)?, direction(&key.options)]);
        }
        Ok(Written { text, names: outputs.into_iter().map(|output| output.name).collect() })
    }

    fn outputs(&mut self, projection: &'a [SelectItem]) -> Result<Vec<Output<'a>>> {
        let mut outputs = Vec::new();
        for item in projection {
            let columns = match item {
                SelectItem::Wildcard(_) => self.columns_of(None)?,
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(table), _) => {
                    self.columns_of(Some(&name_parts(table)?))?
                }
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::Expr(record), _) => {
                    self.expand(Starred::Record(record))?
                }
                SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => match as_starred(expr) {
                    Some(starred) => self.expand(starred)?,
                    None => {
                        let text = self.row_as_output(expr).map_or_else(|| self.uncast(expr), Ok)?;
                        let name = match item {
                            SelectItem::ExprWithAlias { alias, .. } => &alias.value,
                            _ => column_name(expr).unwrap_or(&self.subquery_name),
                        };
                        outputs.push(Output { name: name.into(), syntax: Some(expr), text });
                        continue;
                    }
                },
                _ => return Err(unstorable("this entry of a select list")),
            };
            outputs.extend(columns.into_iter().map(|(name, text)| Output { name, syntax: None, text }));
        }
        Ok(outputs)
    }

    /// A key that names an output column is printed as that column's expression.
    fn key(&mut self, key: &'a ast::Expr, outputs: &[Output<'a>], by_name: bool) -> Result<Fragment> {
        let names: Vec<_> = outputs.iter().map(|output| output.name.as_str()).collect();
        let is_same = |output: &Output<'_>| output.syntax.is_some_and(|own| unnested(own) == unnested(key));
        match output_named(key, &names, by_name).or_else(|| outputs.iter().position(is_same)) {
            Some(index) => Ok(as_key(outputs[index].text.clone())),
            None => self.uncast(key).map(as_key),
        }
    }

    fn sort_key(&mut self, key: &'a ast::Expr, outputs: &[Output<'a>]) -> Result<Fragment> {
        let key = self.key(key, outputs, true)?;
        let Form::Column { range: Some(range), name } = &key.form else { return Ok(key) };
        let output = outputs.iter().position(|output| output.text.form == key.form);
        Ok(text![Piece::SortQualifier { range: *range, column: name.clone(), output }, key.clone()])
    }

    /// Within GROUPING SETS even one key has parentheses.
    fn grouping_element(&mut self, element: &'a ast::Expr, outputs: &[Output<'a>], is_set: bool) -> Result<Fragment> {
        let key = |this: &mut Self, key| this.grouping_element(key, outputs, false);
        match (as_plain_call(element), unnested(element)) {
            (Some((GROUPING_SETS, sets)), _) => Ok(text![
                "GROUPING SETS (",
                self.list(sets, |this, set| this.grouping_element(set, outputs, true))?,
                ")"
            ]),
            (Some((name @ ("rollup" | "cube"), parts)), _) => {
                Ok(text![name.to_uppercase(), "(", self.list(parts, key)?, ")"])
            }
            (_, ast::Expr::Tuple(keys)) => Ok(text!["(", self.list(keys, key)?, ")"]),
            _ if is_set => Ok(text!["(", key(self, element)?, ")"]),
            _ => {
                let is_input = |name: &ast::Ident| self.level().open.iter().any(|column| column.name == name.value);
                let by_name = !as_bare_name(element).is_some_and(is_input);
                self.key(element, outputs, by_name)
            }
        }
    }
}

fn alias(output: &Output<'_>, index: usize, naming: Naming) -> Piece {
    let name = if naming == Naming::View { Name::Output(index) } else { Name::Fixed(output.name.clone()) };
    let unless = match &output.text.form {
        Form::Column { name, .. } => Some(name.clone()),
        _ => (naming == Naming::Unread).then(|| Name::Fixed(NAMELESS.into())),
    };
    Piece::Alias { name, unless }
}
