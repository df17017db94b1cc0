//! The items of FROM, and their joins.

use std::collections::HashSet;

use fulmar_functions::quote_ident;
use fulmar_state::Piece;
use fulmar_state::template::{Name, Range};
use fulmar_system::unused_name;
use fulmar_types::{Result, Type};
use sqlparser::ast::{self, JoinConstraint, JoinOperator, TableAlias, TableFactor};

use super::fragment::{Form, Fragment, clause, joined, name_list, text};
use super::query::Naming;
use super::scope::{Column, Item, Source};
use super::{Deparser, unstorable};
use crate::column_names::column_name;
use crate::expr::comparison_type;
use crate::parse::JSON_TABLE;
use crate::parse::query_syntax::{as_row_function, as_sample, using_parts};
use crate::parse::syntax::{TypeName, as_plain_call, name_parts};

/// Where a join's part of its level starts.
#[derive(Clone, Copy)]
struct Start {
    item: usize,
    open: usize,
    range: usize,
}

fn alias_names(alias: Option<&TableAlias>) -> impl Iterator<Item = &str> {
    alias.into_iter().flat_map(|alias| &alias.columns).map(|column| column.name.value.as_str())
}

impl<'a> Deparser<'_, 'a> {
    pub(super) fn from(&mut self, list: &'a [ast::TableWithJoins]) -> Result<Fragment> {
        let mut text = Fragment::default();
        for (index, item) in list.iter().enumerate() {
            let lead = if index == 0 { clause(" FROM ", 2) } else { text![",", clause("", 4)] };
            text.push(text![lead, self.joins(item)?]);
        }
        let is_single = matches!(&self.level().items[..], [Item { range: Some(_), .. }]);
        self.level().is_plain = is_single && self.is_view;
        Ok(text)
    }

    fn start(&mut self) -> Start {
        Start { item: self.level().items.len(), open: self.level().open.len(), range: self.ranges.len() }
    }

    /// The text is `Loose` if it is a join.
    fn joins(&mut self, syntax: &'a ast::TableWithJoins) -> Result<Fragment> {
        let start = self.start();
        let mut text = self.item(&syntax.relation)?;
        for ast::Join { relation, join_operator, .. } in &syntax.joins {
            let (mut words, constraint) = match join_operator {
                JoinOperator::CrossJoin(on) => (" CROSS JOIN ", on),
                JoinOperator::Inner(on) => (" JOIN ", on),
                JoinOperator::Left(on) => (" LEFT JOIN ", on),
                JoinOperator::Right(on) => (" RIGHT JOIN ", on),
                JoinOperator::FullOuter(on) => (" FULL JOIN ", on),
                _ => return Err(unstorable("this kind of join")),
            };
            let middle = self.level().open.len();
            let right = self.item(relation)?;
            let right = if right.form == Form::Loose { right.prettily_grouped() } else { right };
            let condition = match (constraint, self.merged_names(constraint, start.open, middle)) {
                (JoinConstraint::On(condition), _) => {
                    self.level().first_visible = (start.item, start.open);
                    let condition = self.uncast(condition)?;
                    self.level().first_visible = (0, 0);
                    text![" ON ", condition.grouped(Form::Closed)]
                }
                (_, names) if !names.is_empty() => {
                    self.merge(&names, join_operator, start, middle)?;
                    self.name_merged(constraint, start.open..start.open + names.len());
                    format!(" USING ({})", name_list(names.iter().map(String::as_str))).into()
                }
                _ if matches!(join_operator, JoinOperator::CrossJoin(_) | JoinOperator::Inner(_)) => {
                    words = " CROSS JOIN ";
                    Fragment::default()
                }
                _ => " ON TRUE".into(),
            };
            text = text![text, clause(words, 4), right, condition].grouped(Form::Loose);
        }
        Ok(text)
    }

    fn merged_names(&mut self, constraint: &JoinConstraint, first: usize, middle: usize) -> Vec<String> {
        let (left, right) = self.level().open[first..].split_at(middle - first);
        match constraint {
            JoinConstraint::Using(list) => using_parts(list).0.iter().map(|name| name.value.clone()).collect(),
            JoinConstraint::Natural => {
                let shared = left.iter().filter(|column| right.iter().any(|other| other.name == column.name));
                shared.map(|column| column.name.clone()).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Puts the columns of USING in place of their parts, whose names must from now on stay as they are.
    fn merge(&mut self, names: &[String], operator: &JoinOperator, start: Start, middle: usize) -> Result<()> {
        let right = self.level().open.split_off(middle);
        let left = self.level().open.split_off(start.open);
        for name in names {
            let part = |side: &[Column]| side.iter().find(|column| column.name == *name).cloned();
            let (first, second) = part(&left).zip(part(&right)).ok_or_else(|| unstorable("this join"))?;
            self.keep_name(&first);
            self.keep_name(&second);
            let is_alike = first.ty.base() == second.ty.base();
            let ty = if is_alike { first.ty } else { comparison_type(first.ty, second.ty).unwrap_or(first.ty) };
            let parts = match operator {
                JoinOperator::FullOuter(_) => vec![first, second],
                JoinOperator::Right(_) => vec![second],
                JoinOperator::Inner(_) if first.ty != ty && second.ty == ty => vec![second],
                _ => vec![first],
            };
            self.level().open.push(Column { name: name.clone(), ty, source: Source::Merged(parts.into()) });
        }
        self.level().open.extend(left.into_iter().chain(right).filter(|column| !names.contains(&column.name)));
        let scope = self.level().scope;
        for range in self.ranges[start.range..].iter_mut().filter(|range| range.scope == scope) {
            range.joined_on.extend_from_slice(names);
        }
        Ok(())
    }

    /// The parts of a merged column have kept theirs already.
    fn keep_name(&mut self, column: &Column) {
        if let Source::Range(range, Name::Input { id, .. }) = column.source {
            self.ranges[range].kept_names.push((id, column.name.clone()));
        }
    }

    fn name_merged(&mut self, constraint: &JoinConstraint, merged: std::ops::Range<usize>) {
        if let JoinConstraint::Using(list) = constraint
            && let (_, Some(alias)) = using_parts(list)
        {
            let columns = self.level().open[merged].to_vec();
            self.level().items.push(Item { name: alias.value.clone(), range: None, columns, hidden: Vec::new() });
        }
    }

    fn item(&mut self, syntax: &'a TableFactor) -> Result<Fragment> {
        match syntax {
            TableFactor::Table { version: Some(_), .. } => Err(unstorable("FOR VERSION AS OF")),
            TableFactor::Table { name, alias, sample, .. } => {
                let mut text = match &name_parts(name)?[..] {
                    [own] if self.levels.iter().any(|level| self.scopes[level.scope].queries.contains(&own.value)) => {
                        text![quote_ident(&own.value), self.derived(syntax, &own.value, alias.as_ref(), false)]
                    }
                    parts => self.relation(parts, alias.as_ref())?,
                };
                if let Some(sample) = as_sample(sample.as_ref()) {
                    text.push(text![" TABLESAMPLE ", sample.method, " (", self.uncast(sample.percent)?, ")"]);
                    if let Some(seed) = sample.seed {
                        text.push(text![" REPEATABLE (", self.uncast(seed)?, ")"]);
                    }
                }
                Ok(text)
            }
            TableFactor::Derived { lateral, subquery, alias, .. } => {
                if !lateral {
                    self.level().first_visible = (self.level().items.len(), self.level().open.len());
                }
                let query = self.query(subquery, Naming::Read)?.text;
                self.level().first_visible = (0, 0);
                let alias = self.derived(syntax, "unnamed_subquery", alias.as_ref(), false);
                Ok(text![lateral.then_some("LATERAL "), "(", query, ")", alias])
            }
            TableFactor::UNNEST { alias, array_exprs, with_ordinality, .. } => {
                self.functions(syntax, array_exprs, *with_ordinality, alias.as_ref())
            }
            TableFactor::NestedJoin { table_with_joins, alias } => self.nested_join(table_with_joins, alias.as_ref()),
            _ => Err(unstorable("this item of FROM")),
        }
    }

    /// An alias is left out of the text, which names the tables within instead.
    fn nested_join(&mut self, syntax: &'a ast::TableWithJoins, alias: Option<&TableAlias>) -> Result<Fragment> {
        let start = self.start();
        let text = self.joins(syntax)?;
        if let Some(alias) = alias {
            let level = self.level();
            let columns = &mut level.open[start.open..];
            columns.iter_mut().zip(alias_names(Some(alias))).for_each(|(column, name)| column.name = name.into());
            let item =
                Item { name: alias.name.value.clone(), range: None, columns: columns.to_vec(), hidden: Vec::new() };
            level.items.truncate(start.item);
            level.items.push(item);
        }
        Ok(text)
    }

    fn new_range(&mut self, name: Option<&str>, has_alias: bool) -> usize {
        let (scope, name) = (self.level().scope, name.map(String::from));
        self.ranges.push(Range {
            scope,
            relation: None,
            name,
            has_alias,
            kept_names: Vec::new(),
            joined_on: Vec::new(),
        });
        self.ranges.len() - 1
    }

    fn add(&mut self, name: &str, range: usize, columns: Vec<Column>, hidden: Vec<Column>) {
        self.level().open.extend_from_slice(&columns);
        self.level().items.push(Item { name: name.into(), range: Some(range), columns, hidden });
    }

    fn relation(&mut self, parts: &[ast::Ident], alias: Option<&TableAlias>) -> Result<Fragment> {
        let (id, declared) = self.binder.relation_columns(parts)?;
        let range = self.new_range(alias.map(|alias| alias.name.value.as_str()), alias.is_some());
        self.ranges[range].relation = Some(id);
        let (mut renames, mut columns, mut hidden) = (alias_names(alias), Vec::new(), Vec::new());
        for own in declared {
            let rename = if own.hidden { None } else { renames.next() };
            let source = Source::Range(range, Name::Input { range, id: own.id });
            let column = Column { name: rename.map_or(own.name, String::from), ty: own.ty, source };
            if rename.is_some() {
                self.keep_name(&column);
            }
            if own.hidden { hidden.push(column) } else { columns.push(column) }
        }
        if hidden.iter().all(|column| column.name != "tableoid") {
            let source = Source::Range(range, Name::Fixed("tableoid".into()));
            hidden.push(Column { name: "tableoid".into(), ty: Type::Oid, source });
        }
        let name = alias.map(|alias| &alias.name).or(parts.last()).map_or("", |name| &name.value);
        self.add(name, range, columns, hidden);
        Ok(text![Piece::Relation(id), Piece::RangeAlias(range)])
    }

    /// Adds an item whose columns have names that no rename changes. Gives its alias, and theirs if they need any.
    fn derived(
        &mut self,
        syntax: &TableFactor,
        own: &str,
        alias: Option<&TableAlias>,
        lists_columns: bool,
    ) -> Fragment {
        let name = alias.map_or(own, |alias| &alias.name.value);
        let bound = self.trace.items.get(&std::ptr::from_ref(syntax)).cloned().unwrap_or_default();
        let mut taken = HashSet::new();
        let distinct: Vec<_> = bound.iter().map(|(name, _)| unused_name(name, &mut taken)).collect();
        let is_renamed =
            alias_names(alias).next().is_some() || bound.iter().zip(&distinct).any(|(it, new)| it.0 != *new);
        let list = ((lists_columns || is_renamed) && !bound.is_empty())
            .then(|| name_list(distinct.iter().map(String::as_str)));
        let has_alias = alias.is_some() || list.is_some() || !matches!(syntax, TableFactor::Table { .. });
        let range = self.new_range(Some(name), has_alias);
        let column = |((name, ty), printed)| Column { name, ty, source: Source::Range(range, Name::Fixed(printed)) };
        self.add(name, range, bound.into_iter().zip(distinct).map(column).collect(), Vec::new());
        text![Piece::RangeAlias(range), list.map(|list| format!("({list})"))]
    }

    fn functions(
        &mut self,
        syntax: &TableFactor,
        entries: &'a [ast::Expr],
        with_ordinality: bool,
        alias: Option<&TableAlias>,
    ) -> Result<Fragment> {
        let reads_before = self.level().reads;
        let mut calls = Vec::new();
        for (call, definitions) in entries.iter().map(as_row_function) {
            if let Some((JSON_TABLE, args)) = as_plain_call(call) {
                let table = self.json_table(&args, &definitions)?;
                let lateral = (self.level().reads > reads_before).then_some("LATERAL ");
                return Ok(text![lateral, table, self.derived(syntax, JSON_TABLE, alias, false)]);
            }
            let definitions = definitions.into_iter().map(|(name, ty)| {
                Ok(text![quote_ident(&name.value), " ", Piece::Type(self.binder.named_type(&TypeName::of(ty)?)?)])
            });
            let definitions = definitions.collect::<Result<Vec<_>>>()?;
            let definitions = (!definitions.is_empty()).then(|| text!["(", joined(definitions, ", "), ")"]);
            calls.push((self.function_item(call)?, definitions));
        }
        let lateral = (self.level().reads > reads_before).then_some("LATERAL ");
        let own = entries.first().and_then(|entry| column_name(as_row_function(entry).0)).unwrap_or_default();
        let ordinality = with_ordinality.then_some(" WITH ORDINALITY");
        let is_renamed = alias_names(alias).next().is_some();
        Ok(match <[_; 1]>::try_from(calls) {
            Ok([(call, None)]) => text![lateral, call, ordinality, self.derived(syntax, own, alias, true)],
            Ok([(call, definitions)]) if !with_ordinality && !is_renamed => {
                text![lateral, call, self.derived(syntax, own, alias, false), definitions]
            }
            calls => {
                let calls = calls.map_or_else(|calls| calls, Vec::from).into_iter();
                let calls = calls.map(|(call, definitions)| text![call, definitions.map(|list| text![" AS ", list])]);
                text![
                    lateral,
                    "ROWS FROM(",
                    joined(calls, ", "),
                    ")",
                    ordinality,
                    self.derived(syntax, own, alias, true)
                ]
            }
        })
    }

    /// Only the longer form of a cast may stand in FROM.
    fn function_item(&mut self, call: &'a ast::Expr) -> Result<Fragment> {
        let ast::Expr::Cast { expr, data_type, .. } = call else { return self.term(call) };
        let ty = self.binder.named_type(&TypeName::of(data_type)?)?;
        Ok(text!["CAST(", self.uncast(expr)?, " AS ", Piece::Type(ty), ")"])
    }
}
