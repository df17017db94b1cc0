//! Joins, and the commas of a FROM clause.

use std::ops::Range;

use fulmar_functions::{Expr, ExprKind, Slot};
use fulmar_types::{CompareOp, Error, Result, SqlState};
use sqlparser::ast::{self, JoinConstraint, JoinOperator};

use crate::binder::Binder;
use crate::coerce::common_type;
use crate::expr::{Clause, Operand};
use crate::parse::syntax::{Positioned, checked_name, foreign_syntax};
use crate::scope::{Column, Item, open_columns};
use crate::{JoinKind, Plan, walk};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Inner,
    Left,
    Right,
    Full,
}

/// One side of a join, with its part of the scope and the slots that it defines.
struct Side {
    plan: Plan,
    items: Range<usize>,
    slots: Range<Slot>,
}

impl<'a> Binder<'a> {
    pub fn from(&mut self, list: &'a [ast::TableWithJoins]) -> Result<Plan> {
        let Some((first, rest)) = list.split_first() else { return Ok(Plan::unit()) };
        let mut left = self.side(|binder| binder.joins(first))?;
        for next in rest {
            let right = self.side(|binder| binder.joins(next))?;
            left = self.join(Kind::Inner, left, right, &JoinConstraint::None)?;
        }
        Ok(left.plan)
    }

    pub fn joins(&mut self, syntax: &'a ast::TableWithJoins) -> Result<Plan> {
        let mut left = self.side(|binder| binder.table_item(&syntax.relation))?;
        for ast::Join { relation, global, join_operator } in &syntax.joins {
            let (kind, constraint) = match join_operator {
                _ if *global => return Err(foreign_syntax("GLOBAL")),
                JoinOperator::CrossJoin(on) | JoinOperator::Join(on) | JoinOperator::Inner(on) => (Kind::Inner, on),
                JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => (Kind::Left, on),
                JoinOperator::Right(on) | JoinOperator::RightOuter(on) => (Kind::Right, on),
                JoinOperator::FullOuter(on) => (Kind::Full, on),
                _ => return Err(foreign_syntax("this kind of join")),
            };
            let right = self.side(|binder| binder.table_item(relation))?;
            let at = self.level.scope.items.last().map_or(0, |item| item.position);
            if matches!(constraint, JoinConstraint::None) != matches!(join_operator, JoinOperator::CrossJoin(_)) {
                return Err(foreign_syntax("a join with no ON or USING").at(at));
            }
            left = self.join(kind, left, right, constraint).map_err(|error| error.at(at))?;
        }
        Ok(left.plan)
    }

    /// Joins what two functions bind. `keeps` tells for each side whether its rows stay when they have no partner.
    pub fn join_on(
        &mut self,
        left: impl FnOnce(&mut Self) -> Result<Plan>,
        right: impl FnOnce(&mut Self) -> Result<Plan>,
        keeps: [bool; 2],
        on: &'a JoinConstraint,
    ) -> Result<Plan> {
        let kind = match keeps {
            [false, false] => Kind::Inner,
            [true, false] => Kind::Left,
            [false, true] => Kind::Right,
            [true, true] => Kind::Full,
        };
        let (left, right) = (self.side(left)?, self.side(right)?);
        Ok(self.join(kind, left, right, on)?.plan)
    }

    fn side(&mut self, bind: impl FnOnce(&mut Self) -> Result<Plan>) -> Result<Side> {
        let (first_item, first_slot) = (self.level.scope.items.len(), self.next_slot());
        let plan = bind(self)?;
        Ok(Side { plan, items: first_item..self.level.scope.items.len(), slots: first_slot..self.next_slot() })
    }

    fn join(&mut self, kind: Kind, mut left: Side, mut right: Side, constraint: &'a JoinConstraint) -> Result<Side> {
        self.check_names(&left, &right)?;
        if matches!(kind, Kind::Right | Kind::Full) && walk::reads_any(&mut right.plan, &left.slots) {
            return Err(Error::new(SqlState::InvalidColumnReference, "invalid reference to FROM-clause entry")
                .detail("The combining JOIN type must be INNER or LEFT for a LATERAL reference."));
        }
        let (first_item, first_slot) = (left.items.start, left.slots.start);
        let (on, merged) = match constraint {
            JoinConstraint::None => (Expr::boolean(true), Vec::new()),
            JoinConstraint::On(condition) => {
                self.level.scope.first_visible = first_item;
                let on = self.in_clause(Clause::On, |binder| binder.condition(condition, "JOIN/ON"))?;
                self.level.scope.first_visible = 0;
                (on, Vec::new())
            }
            JoinConstraint::Using(names) => self.using(kind, &left, &right, &using_names(names)?)?,
            JoinConstraint::Natural => self.using(kind, &left, &right, &self.shared_names(&left, &right))?,
        };
        if kind == Kind::Right {
            std::mem::swap(&mut left, &mut right);
        }
        let plan = combine(kind, left, right, on, self.take_steps())?.map(merged);
        let (items, slots) = (first_item..self.level.scope.items.len(), first_slot..self.next_slot());
        Ok(Side { plan: walk::shallow(plan)?, items, slots })
    }

    fn items(&self, side: &Side) -> &[Item] {
        &self.level.scope.items[side.items.clone()]
    }

    fn check_names(&self, left: &Side, right: &Side) -> Result<()> {
        for item in self.items(right) {
            if let Some(name) = &item.name
                && self.items(left).iter().any(|earlier| earlier.name == item.name)
            {
                let message = format!("table name \"{name}\" specified more than once");
                return Err(Error::new(SqlState::DuplicateAlias, message).at(item.position));
            }
        }
        Ok(())
    }

    fn shared_names(&self, left: &Side, right: &Side) -> Vec<String> {
        let shared = |name: &&String| open_columns(self.items(right)).any(|column| column.name == **name);
        open_columns(self.items(left)).map(|column| &column.name).filter(shared).cloned().collect()
    }

    /// The condition, and the merged columns that need computing. They come first in the scope, in place of their parts.
    fn using(&mut self, kind: Kind, left: &Side, right: &Side, names: &[String]) -> Result<(Expr, Vec<(Slot, Expr)>)> {
        let (mut terms, mut computed, mut columns) = (Vec::new(), Vec::new(), Vec::new());
        for name in names {
            let parts = [self.using_column(left, "left", name)?, self.using_column(right, "right", name)?];
            let ty = common_type(&parts, "JOIN/USING")?;
            let [from_left, from_right] = parts;
            let (a, b) = self.comparable(from_left.clone(), "=", from_right.clone())?;
            terms.push(Expr::compare(CompareOp::Eq, a, b));
            let (from_left, from_right) = (self.coerce(from_left, ty)?, self.coerce(from_right, ty)?);
            let mut merged = match kind {
                Kind::Inner if from_left.as_slot().is_none() && from_right.as_slot().is_some() => from_right,
                Kind::Inner | Kind::Left => from_left,
                Kind::Right => from_right,
                Kind::Full => Expr { kind: ExprKind::Coalesce(vec![from_left, from_right]), ty },
            };
            let slot = merged.as_slot().unwrap_or_else(|| {
                computed.push(self.move_to_slot(name, &mut merged));
                computed[computed.len() - 1].0
            });
            columns.push(Column { name: name.clone(), slot, ty });
        }
        let joined = &mut self.level.scope.items[left.items.start..];
        columns.extend(open_columns(joined).filter(|column| !names.contains(&column.name)).cloned());
        joined.iter_mut().for_each(|item| item.open = false);
        self.level.scope.items.push(Item { name: None, columns, open: true, table: None, position: 0 });
        Ok((Expr::all(terms), computed))
    }

    fn using_column(&self, side: &Side, which: &str, name: &str) -> Result<Operand> {
        let mut named = open_columns(self.items(side)).filter(|column| column.name == name);
        match (named.next(), named.next()) {
            (Some(column), None) => Ok(Operand { expr: column.expr(), at: 0 }),
            (Some(_), Some(_)) => Err(Error::new(
                SqlState::AmbiguousColumn,
                format!("common column name \"{name}\" appears more than once in {which} table"),
            )),
            (None, _) => Err(Error::new(
                SqlState::UndefinedColumn,
                format!("column \"{name}\" specified in USING clause does not exist in {which} table"),
            )),
        }
    }
}

fn using_names(list: &[ast::ObjectName]) -> Result<Vec<String>> {
    let mut names = Vec::<String>::new();
    for entry in list {
        let [ast::ObjectNamePart::Identifier(name)] = &entry.0[..] else {
            return Err(foreign_syntax("a qualified name").at(entry.position()));
        };
        if names.contains(&name.value) {
            let message = format!("column name \"{}\" appears more than once in USING clause", name.value);
            return Err(Error::new(SqlState::DuplicateColumn, message).at(name.position()));
        }
        names.push(checked_name(name)?.into());
    }
    Ok(names)
}

/// `steps` are those of the condition. The sides of a right join arrive swapped.
fn combine(kind: Kind, left: Side, mut right: Side, on: Expr, mut steps: Vec<Plan>) -> Result<Plan> {
    if kind == Kind::Inner {
        let expands_each_row = matches!(&right.plan, Plan::Expand { input, .. } if input.is_unit())
            && walk::reads_any(&mut right.plan, &left.slots);
        let product = match (expands_each_row, steps.is_empty()) {
            (true, _) => walk::attach(left.plan, vec![right.plan])?,
            (false, true) => return Ok(left.plan.join(JoinKind::Inner, right.plan, on)),
            (false, false) => left.plan.join(JoinKind::Inner, right.plan, Expr::boolean(true)),
        };
        return Ok(walk::attach(product, steps)?.filter(on));
    }
    let mut reads = |side: &Side| steps.iter_mut().any(|step| walk::reads_any(step, &side.slots));
    let (left, right) = match (reads(&left), reads(&right)) {
        (true, true) if kind == Kind::Full => {
            return Err(Error::unsupported("a subquery that reads both sides of a FULL JOIN"));
        }
        (_, true) => (left.plan, walk::attach(right.plan, steps)?),
        (_, false) => (walk::attach(left.plan, steps)?, right.plan),
    };
    Ok(left.join(if kind == Kind::Full { JoinKind::Full } else { JoinKind::Left }, right, on))
}
