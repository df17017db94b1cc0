//! Joins, and the commas of a FROM clause.

use std::collections::HashMap;
use std::ops::Range;

use fulmar_functions::{Expr, ExprKind, Slot};
use fulmar_types::{CompareOp, Error, Result, SqlState, Type};
use sqlparser::ast::{self, JoinConstraint, JoinOperator};

use super::set_call::numbered;
use crate::binder::Binder;
use crate::coerce::common_type;
use crate::expr::{Clause, Operand};
use crate::parse::query_syntax::using_parts;
use crate::parse::syntax::{Positioned, foreign_syntax};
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
        for ast::Join { relation, join_operator, .. } in &syntax.joins {
            let (kind, constraint) = match join_operator {
                JoinOperator::CrossJoin(on) | JoinOperator::Join(on) | JoinOperator::Inner(on) => (Kind::Inner, on),
                JoinOperator::Left(on) | JoinOperator::LeftOuter(on) => (Kind::Left, on),
                JoinOperator::Right(on) | JoinOperator::RightOuter(on) => (Kind::Right, on),
                JoinOperator::FullOuter(on) => (Kind::Full, on),
                _ => return Err(foreign_syntax("this kind of join")),
            };
            let right = self.side(|binder| binder.table_item(relation))?;
            let at = self.level.scope.items.last().map_or(0, |item| item.position);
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
            JoinConstraint::Using(list) => {
                let (names, alias) = using_parts(list);
                let joined = self.using(kind, &left, &right, &distinct_names(&names)?)?;
                alias.map_or(Ok(()), |alias| self.name_merged_columns(alias, names.len(), first_item))?;
                joined
            }
            JoinConstraint::Natural => self.using(kind, &left, &right, &self.shared_names(&left, &right))?,
        };
        if kind == Kind::Right {
            std::mem::swap(&mut left, &mut right);
        }
        for (side, is_padded) in [(&left, kind == Kind::Full), (&right, kind != Kind::Inner)] {
            let columns = self.level.scope.items[side.items.clone()].iter().flat_map(|item| &item.columns);
            columns.for_each(|column| self.slots[column.slot.0 as usize].outer_joined |= is_padded);
        }
        let steps = self.take_steps();
        let plan = self.combine(kind, left, right, on, steps)?.map(merged);
        let (items, slots) = (first_item..self.level.scope.items.len(), first_slot..self.next_slot());
        Ok(Side { plan: walk::shallow(plan)?, items, slots })
    }

    fn items(&self, side: &Side) -> &[Item] {
        &self.level.scope.items[side.items.clone()]
    }

    fn check_names(&self, left: &Side, right: &Side) -> Result<()> {
        for item in self.items(right) {
            if let Some(name) = &item.name
                && self.items(left).iter().any(|earlier| earlier.name == item.name && !are_namesakes(earlier, item))
            {
                return Err(repeated_name(name).at(item.position));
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
            parts.iter().filter_map(|part| part.expr.as_slot()).for_each(|slot| self.note_read(slot));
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

    /// An alias after USING names the merged columns alone, which start the last item, and hides nothing.
    fn name_merged_columns(&mut self, alias: &ast::Ident, count: usize, first_item: usize) -> Result<()> {
        let items = &mut self.level.scope.items;
        if items[first_item..].iter().any(|item| item.name.as_ref() == Some(&alias.value)) {
            return Err(repeated_name(&alias.value).at(alias.position()));
        }
        let columns = items.last().into_iter().flat_map(|merged| &merged.columns[..count]).cloned().collect();
        items.push(Item {
            name: Some(alias.value.clone()),
            columns,
            open: false,
            table: None,
            position: alias.position(),
        });
        Ok(())
    }

    /// `steps` are those of the condition. The sides of a right join arrive swapped.
    fn combine(&mut self, kind: Kind, left: Side, mut right: Side, on: Expr, mut steps: Vec<Plan>) -> Result<Plan> {
        let is_lateral = kind != Kind::Full && walk::reads_any(&mut right.plan, &left.slots);
        if kind == Kind::Inner {
            let product = match (start_of_chain(&mut right.plan).filter(|_| is_lateral), steps.is_empty()) {
                (Some(start), _) => {
                    *start = left.plan;
                    right.plan
                }
                (None, true) => return Ok(left.plan.join(JoinKind::Inner, right.plan, on)),
                (None, false) => left.plan.join(JoinKind::Inner, right.plan, Expr::boolean(true)),
            };
            return Ok(walk::attach(product, steps)?.filter(on));
        }
        if let Plan::Expand { input, outer, .. } = &mut right.plan
            && is_lateral
            && input.is_unit()
            && on == Expr::boolean(true)
        {
            (**input, *outer) = (left.plan, true);
            return Ok(right.plan);
        }
        let mut reads = |side: &Side| steps.iter_mut().any(|step| walk::reads_any(step, &side.slots));
        let (left, right) = match (reads(&left), reads(&right)) {
            (true, true) if kind == Kind::Full => return self.full_join_by_pairs([left.plan, right.plan], on, steps),
            (_, true) => (left.plan, walk::attach(right.plan, steps)?),
            (_, false) => (walk::attach(left.plan, steps)?, right.plan),
        };
        Ok(left.join(if kind == Kind::Full { JoinKind::Full } else { JoinKind::Left }, right, on))
    }

    /// For a condition whose subqueries need a row of each side. The rows are numbered, an inner join finds the pairs
    /// of numbers that match, and the sides meet through those.
    fn full_join_by_pairs(&mut self, sides: [Plan; 2], on: Expr, steps: Vec<Plan>) -> Result<Plan> {
        let (mut copies, mut keys, mut bodies) = (HashMap::new(), Vec::new(), Vec::new());
        let [(left, left_copy, left_on), (right, right_copy, right_on)] = sides.map(|side| {
            let (id, [number, key]) = (self.new_cte_id(), [(); 2].map(|()| self.new_slot("row_number")));
            let body = numbered(side, number);
            let own: Vec<_> = body.output().into_iter().map(|(slot, ty)| (slot, slot, ty)).collect();
            let copied: Vec<_> = own.iter().map(|&(slot, _, ty)| (self.slot_like(slot, ty), slot, ty)).collect();
            copies.extend(copied.iter().map(|&(copy, slot, _)| (slot, copy)));
            keys.push((key, Expr::slot(copies[&number], Type::Int8)));
            bodies.push((id, Box::new(body)));
            let meets = Expr::compare(CompareOp::Eq, Expr::slot(number, Type::Int8), Expr::slot(key, Type::Int8));
            (Plan::CteScan { id, columns: own }, Plan::CteScan { id, columns: copied }, meets)
        });
        let mut pairs =
            walk::attach(left_copy.join(JoinKind::Inner, right_copy, Expr::boolean(true)), steps)?.filter(on);
        pairs.each_node(&mut |node| {
            for expr in node.exprs_mut() {
                expr.replace(&mut |part| Some(Expr::slot(*copies.get(&part.as_slot()?)?, part.ty)));
            }
        });
        let pairs = Plan::Aggregate { input: Box::new(pairs), keys, calls: Vec::new() };
        let joined = left.join(JoinKind::Left, pairs, left_on).join(JoinKind::Full, right, right_on);
        Ok(bodies.into_iter().fold(joined, |input, (id, body)| Plan::With { id, body, input: Box::new(input) }))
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

/// Whether they are tables of one name in two schemas, by which a query can tell them apart.
fn are_namesakes(one: &Item, other: &Item) -> bool {
    let unaliased = |item: &Item| item.table.as_ref().filter(|it| item.name.as_ref() == Some(&it.name)).map(|it| it.id);
    unaliased(one).zip(unaliased(other)).is_some_and(|(one, other)| one != other)
}

fn repeated_name(name: &str) -> Error {
    Error::new(SqlState::DuplicateAlias, format!("table name \"{name}\" specified more than once"))
}

fn distinct_names(list: &[&ast::Ident]) -> Result<Vec<String>> {
    let mut names = Vec::<String>::new();
    for name in list {
        if names.contains(&name.value) {
            let message = format!("column name \"{}\" appears more than once in USING clause", name.value);
            return Err(Error::new(SqlState::DuplicateColumn, message).at(name.position()));
        }
        names.push(name.value.clone());
    }
    Ok(names)
}

/// The unit under a plan that only computes, expands and filters it. Other rows may take its place, with no join.
fn start_of_chain(plan: &mut Plan) -> Option<&mut Plan> {
    if plan.is_unit() {
        return Some(plan);
    }
    match plan {
        Plan::Map { input, .. } | Plan::Expand { input, .. } | Plan::Filter { input, .. } => start_of_chain(input),
        _ => None,
    }
}
