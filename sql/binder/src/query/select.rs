//! One SELECT, clause by clause.

use fulmar_functions::Expr;
use fulmar_types::{Error, Result, SqlState};
use sqlparser::ast::{self, SelectItem, SelectItemQualifiedWildcardKind, WildcardAdditionalOptions};

use super::order::{Distinct, Outputs};
use super::{Relation, Tail};
use crate::binder::Binder;
use crate::column_names::column_name;
use crate::expr::{Clause, Operand};
use crate::parse::syntax::{Positioned, checked_label, foreign_syntax, name_parts};
use crate::scope::{Column, Item};
use crate::{Plan, limits, walk};

/// An entry of the select list, once each `*` is spelled out.
pub(super) struct Target<'a> {
    /// None until binding tells it.
    pub name: Option<String>,
    pub source: TargetSource<'a>,
}

#[derive(Clone, PartialEq)]
pub(super) enum TargetSource<'a> {
    Syntax(&'a ast::Expr),
    /// With the position of its `*`.
    Column(Expr, usize),
    /// One of those that `(x).*` stands for, by position.
    Field(&'a ast::Expr, usize),
}

impl Target<'_> {
    fn of(column: &Column, at: usize) -> Self {
        Self { name: Some(column.name.clone()), source: TargetSource::Column(column.expr(), at) }
    }
}

impl<'a> Binder<'a> {
    pub(super) fn select(&mut self, select: &'a ast::Select, tail: Tail<'a>) -> Result<Relation> {
        if let Some(into) = &select.into {
            return Err(
                Error::new(SqlState::SyntaxError, "SELECT ... INTO is not allowed here").at(into.name.position())
            );
        }
        if self.slots.len() > limits::SLOTS {
            return Err(limits::too_complex("It has too many columns in all."));
        }
        let mut plan = self.from(&select.from)?;
        let locks = self.locked_scans(&mut plan, tail.locks)?;
        let targets = self.targets(&select.projection)?;
        if let Some(condition) = &select.selection {
            let predicate = self.in_clause(Clause::Where, |binder| binder.condition(condition, "WHERE"))?;
            plan = walk::attach(plan, self.take_steps())?.filter(predicate);
        }
        let grouping = self.group_by(&select.group_by, &targets)?;
        plan = walk::attach(plan, self.take_steps())?;

        let mut later = Vec::new();
        if let Some(condition) = &select.having {
            let predicate = self.in_clause(Clause::Having, |binder| binder.condition(condition, "HAVING"))?;
            later = self.take_steps();
            later.push(Plan::Filter { input: Box::new(Plan::unit()), predicate });
        }
        select.named_window.iter().try_for_each(|window| self.define_window(window))?;
        let distinct = match &select.distinct {
            None | Some(ast::Distinct::All) => Distinct::No,
            Some(ast::Distinct::Distinct) => Distinct::Rows,
            Some(ast::Distinct::On(keys)) => Distinct::On(keys),
        };
        let mut outputs = self.in_clause(Clause::Output, |binder| binder.outputs(targets, tail.order, distinct))?;
        later.extend(self.take_steps());

        self.check_lockable(select, grouping.is_some(), tail.locks)?;
        if self.level.reads_own_rounds && !self.level.aggregates.is_empty() {
            let message = "aggregate functions are not allowed in a recursive query's recursive term";
            return Err(Error::new(SqlState::InvalidRecursion, message));
        }
        let aggregates = select.having.is_some() || self.level.calls.aggregates > 0;
        if let Some(grouping) = grouping.or_else(|| aggregates.then(Default::default)) {
            plan = self.group(plan, grouping, &mut later, &mut outputs.values)?;
        }
        let relation = self.arrange(walk::attach(plan, later)?, outputs, tail)?;
        self.stage_locks(relation, locks)
    }

    /// A select list over [`Plan::unit`], which stands for the rows of the items in scope.
    pub fn select_list(&mut self, items: &'a [SelectItem]) -> Result<Relation> {
        let outputs = self.targets(items).and_then(|targets| self.outputs(targets, &[], Distinct::No))?;
        let plan = walk::attach(Plan::unit(), self.take_steps())?;
        self.arrange(plan, outputs, Tail::default())
    }

    /// Applies ORDER BY and LIMIT to a VALUES list or a set operation.
    pub(super) fn select_all(
        &mut self,
        input: Relation,
        tail: Tail<'a>,
        sorts_by_expressions: bool,
    ) -> Result<Relation> {
        let (plan, columns) = self.expose(input)?;
        let (width, targets) = (columns.len(), columns.iter().map(|column| Target::of(column, 0)).collect());
        self.level.scope.items.push(Item { name: None, columns, open: true, table: None, position: 0 });
        let outputs: Outputs =
            self.in_clause(Clause::Output, |binder| binder.outputs(targets, tail.order, Distinct::No))?;
        if self.level.calls.aggregates > 0 || (outputs.values.len() > width && !sorts_by_expressions) {
            let error = Error::new(SqlState::FeatureNotSupported, "invalid UNION/INTERSECT/EXCEPT ORDER BY clause")
                .detail("Only result column names can be used, not expressions or functions.");
            return Err(error.at(outputs.values.get(width).map_or(0, |value| value.at)));
        }
        let plan = walk::attach(plan, self.take_steps())?;
        self.arrange(plan, outputs, tail)
    }

    fn targets(&mut self, projection: &'a [SelectItem]) -> Result<Vec<Target<'a>>> {
        let mut targets = Vec::new();
        for item in projection {
            match item {
                SelectItem::UnnamedExpr(expr) => {
                    targets
                        .push(Target { name: column_name(expr).map(String::from), source: TargetSource::Syntax(expr) });
                }
                SelectItem::ExprWithAlias { expr, alias } => {
                    let name = checked_label(alias).map_err(|error| error.at(expr.position()))?;
                    targets.push(Target { name: Some(name.into()), source: TargetSource::Syntax(expr) });
                }
                SelectItem::Wildcard(options) => {
                    let at = star_position(options)?;
                    if self.level.scope.items.is_empty() {
                        return Err(Error::new(
                            SqlState::SyntaxError,
                            "SELECT * with no tables specified is not valid",
                        )
                        .at(at));
                    }
                    targets.extend(self.level.scope.open_columns().map(|column| Target::of(column, at)));
                }
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), options) => {
                    star_position(options)?;
                    let columns = self.item(&name_parts(name)?)?.shown_columns();
                    targets.extend(columns.map(|column| Target::of(column, name.position())));
                }
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::Expr(record), _) => {
                    let shape = self.shape_of_output(record)?;
                    let fields = shape.fields.iter().enumerate();
                    targets.extend(fields.map(|(at, field)| Target {
                        name: Some(field.name.clone()),
                        source: TargetSource::Field(record, at),
                    }));
                }
                _ => return Err(foreign_syntax("this entry of a select list")),
            }
            if targets.len() > limits::OUTPUT_COLUMNS {
                let message = format!("target lists can have at most {} entries", limits::OUTPUT_COLUMNS);
                return Err(Error::new(SqlState::TooManyColumns, message));
            }
        }
        Ok(targets)
    }

    pub(super) fn target_value(&mut self, source: &TargetSource<'a>) -> Result<Operand> {
        match source {
            TargetSource::Syntax(syntax) => self.operand(syntax),
            &TargetSource::Field(syntax, position) => {
                self.count_repeated(limits::REBOUND_RECORD_NODES)?;
                let Operand { expr: record, at } = self.operand(syntax)?;
                let shape = self.known_shape(&record)?;
                Ok(Operand { expr: self.field(&record, position, &shape.fields[position])?, at })
            }
            TargetSource::Column(expr, at) => {
                expr.as_slot().into_iter().for_each(|slot| self.note_read(slot));
                Ok(Operand { expr: expr.clone(), at: *at })
            }
        }
    }
}

fn star_position(options: &WildcardAdditionalOptions) -> Result<usize> {
    let plain = *options == WildcardAdditionalOptions::default();
    if plain { Ok(options.wildcard_token.0.span.position()) } else { Err(foreign_syntax("an option of *")) }
}
