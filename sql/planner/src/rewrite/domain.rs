//! Evaluates a correlated plan for every outer value at once.
//!
//! The domain is the set of distinct outer values. It is joined in where the plan first reads them, and each
//! operator above carries it as extra key columns (Neumann and Kemper, "Unnesting Arbitrary Queries", 2015).

use std::collections::HashMap;

use fulmar_binder::{JoinKind, Plan, SetOp, SortKey};
use fulmar_functions::{Expr, ExprKind, Slot, WindowFunction};
use fulmar_types::{CompareOp, Result, Type, Value};

use super::build::{row_count, row_numbers, same, shared_scan};
use super::facts::value_of_no_rows;
use super::postpone::take_order;
use crate::{SlotSet, Slots, tree};

/// A rewritten plan, and the slots in which it yields the outer values that each row belongs to.
type Bound = (Plan, Vec<Slot>);

pub struct Domain<'a> {
    id: u32,
    outer: Vec<Slot>,
    outer_set: SlotSet,
    /// The columns of shared subplan `id`, one for each outer slot.
    values: Vec<(Slot, Type)>,
    /// The columns before this are decided by the rest, so nothing need compare, hash or sort them.
    first_key: usize,
    /// Shared subplans that are themselves correlated, and where their bodies now yield the outer values.
    bound_bodies: HashMap<u32, Vec<Slot>>,
    slots: &'a mut Slots,
}

impl<'a> Domain<'a> {
    pub fn new(
        id: u32,
        outer: &[(Slot, Type)],
        values: Vec<(Slot, Type)>,
        first_key: usize,
        slots: &'a mut Slots,
    ) -> Self {
        let outer: Vec<_> = outer.iter().map(|&(slot, _)| slot).collect();
        Self {
            id,
            outer_set: outer.iter().copied().collect(),
            outer,
            values,
            first_key,
            bound_bodies: HashMap::new(),
            slots,
        }
    }

    pub fn bind(&mut self, mut plan: Plan) -> Result<Bound> {
        if !self.is_correlated(&mut plan) {
            let (domain, bound) = self.scan();
            let joined = if plan.is_unit() { domain } else { plan.join(JoinKind::Inner, domain, Expr::boolean(true)) };
            return Ok((joined, bound));
        }
        match plan {
            Plan::Join { kind, left, right, on } => self.bind_join(kind, *left, *right, on),
            Plan::Values { columns, rows } => self.bind_values(columns, rows),
            Plan::SetOp { inputs, columns, .. } => self.bind_union(inputs, columns),
            Plan::Recursive { id, all, inputs, columns } => self.bind_recursive(id, all, inputs, columns),
            Plan::Limit { input, offset, count } => self.bind_limit(*input, offset.as_ref(), count.as_ref()),
            Plan::With { id, mut body, input } => {
                if self.is_correlated(&mut body) {
                    let bound;
                    (*body, bound) = self.bind(*body)?;
                    self.bound_bodies.insert(id, bound);
                }
                let (input, bound) = self.bind(*input)?;
                Ok((Plan::With { id, body, input: Box::new(input) }, bound))
            }
            Plan::CteScan { id, mut columns } => {
                let bound = self.copies();
                let sources = self.bound_bodies.get(&id).into_iter().flatten();
                columns.extend(self.typed(&bound).into_iter().zip(sources).map(|((slot, ty), &from)| (slot, from, ty)));
                Ok((Plan::CteScan { id, columns }, bound))
            }
            _ => self.bind_unary(plan),
        }
    }

    fn bind_unary(&mut self, mut plan: Plan) -> Result<Bound> {
        let (mut bound, keeps_arrival) = (Vec::new(), matches!(&plan, Plan::Window { input, .. } if has_order(input)));
        for input in plan.inputs_mut() {
            (*input, bound) = self.bind(tree::take(input))?;
        }
        plan.exprs_mut().into_iter().for_each(|expr| self.rename(expr, &bound));
        match &mut plan {
            Plan::Window { input, partition, order, calls } => {
                // A key would part the rows that tie, which only these calls cannot tell.
                let counts_rows = calls.iter().all(|(_, call)| {
                    matches!(call.function, WindowFunction::RowNumber | WindowFunction::Lag | WindowFunction::Lead)
                });
                order.extend((keeps_arrival && counts_rows).then(|| self.arrival_order(input)));
                partition.extend(self.keys(&bound));
            }
            Plan::Aggregate { keys, calls, .. } => {
                let (grouped, scalar) = (self.copies(), keys.is_empty());
                keys.extend(grouped.iter().copied().zip(self.read(&bound)).skip(self.first_key));
                if !scalar && self.first_key == 0 {
                    return Ok((plan, grouped));
                } else if !scalar {
                    let (domain, bound) = self.scan();
                    return Ok((plan.join(JoinKind::Inner, domain, Expr::all(self.agree(&bound, &grouped))), bound));
                }
                // An outer value with no rows still gets the aggregates of no rows.
                let mut defaults = Vec::new();
                for (slot, call) in calls {
                    if let Some(value) = value_of_no_rows(call.function) {
                        let found = self.slots.copy(*slot);
                        let list = vec![Expr::slot(found, call.ty), Expr::literal(value, call.ty)];
                        defaults.push((*slot, Expr { kind: ExprKind::Coalesce(list), ty: call.ty }));
                        *slot = found;
                    }
                }
                let (domain, bound) = self.scan();
                let on = Expr::all(self.agree(&bound, &grouped));
                return Ok((domain.join(JoinKind::Left, plan, on).map(defaults), bound));
            }
            _ => {}
        }
        Ok((plan, bound))
    }

    fn bind_join(&mut self, kind: JoinKind, mut left: Plan, mut right: Plan, mut on: Expr) -> Result<Bound> {
        if kind == JoinKind::Inner && !self.is_correlated(&mut left) {
            std::mem::swap(&mut left, &mut right);
        }
        let (left, bound) = self.bind(left)?;
        self.rename(&mut on, &bound);
        if kind != JoinKind::Full && !self.is_correlated(&mut right) {
            return Ok((left.join(kind, right, on), bound));
        }
        let (right, right_bound) = self.bind(right)?;
        let mut terms = self.agree(&bound, &right_bound);
        terms.push(on);
        let joined = left.join(kind, right, Expr::all(terms));
        if kind != JoinKind::Full {
            return Ok((joined, bound));
        }
        let merged = self.copies();
        let either = (self.read(&bound).into_iter().zip(self.read(&right_bound)))
            .map(|(left, right)| Expr { ty: left.ty, kind: ExprKind::Coalesce(vec![left, right]) });
        Ok((joined.map(merged.iter().copied().zip(either).collect()), merged))
    }

    fn bind_values(&mut self, columns: Vec<(Slot, Type)>, rows: Vec<Vec<Expr>>) -> Result<Bound> {
        let selects = rows.into_iter().map(|row| {
            let slots: Vec<_> = columns.iter().map(|&(slot, _)| self.slots.copy(slot)).collect();
            (Plan::unit().map(slots.iter().copied().zip(row).collect()), slots)
        });
        let selects = selects.collect();
        self.bind_union(selects, columns)
    }

    fn bind_union(&mut self, mut inputs: Vec<(Plan, Vec<Slot>)>, mut columns: Vec<(Slot, Type)>) -> Result<Bound> {
        self.bind_inputs(&mut inputs)?;
        let bound = self.copies();
        columns.extend(self.typed(&bound));
        Ok((Plan::SetOp { op: SetOp::Union, all: true, inputs, columns }, bound))
    }

    /// Each outer value has rounds of its own, which all run together.
    fn bind_recursive(
        &mut self,
        id: u32,
        all: bool,
        mut inputs: Box<[(Plan, Vec<Slot>); 2]>,
        mut columns: Vec<(Slot, Type)>,
    ) -> Result<Bound> {
        let bound = self.copies();
        columns.extend(self.typed(&bound));
        self.bound_bodies.insert(id, bound.clone());
        self.bind_inputs(&mut inputs[..])?;
        Ok((Plan::Recursive { id, all, inputs, columns }, bound))
    }

    fn bind_inputs(&mut self, inputs: &mut [(Plan, Vec<Slot>)]) -> Result<()> {
        for (input, sources) in inputs {
            let bound;
            (*input, bound) = self.bind(tree::take(input))?;
            sources.extend(bound);
        }
        Ok(())
    }

    /// Partitioning by the outer values takes a sort, which by itself would lose the order in which rows arrive.
    fn arrival_order(&mut self, input: &mut Plan) -> SortKey {
        let slot = self.slots.fresh("arrival");
        *input = row_numbers(tree::take(input), Vec::new(), Vec::new(), slot);
        SortKey { expr: Expr::slot(slot, Type::Int8), descending: false, nulls_first: false }
    }

    fn bind_limit(&mut self, mut input: Plan, offset: Option<&Expr>, count: Option<&Expr>) -> Result<Bound> {
        let (offset, count) = (row_count(offset, "OFFSET")?.unwrap_or(0), row_count(count, "LIMIT")?);
        let mut order = take_order(&mut input);
        let keeps_arrival = order.is_empty() && has_order(&input);
        let (mut input, bound) = self.bind(input)?;
        order.extend(keeps_arrival.then(|| self.arrival_order(&mut input)));
        order.iter_mut().for_each(|key| self.rename(&mut key.expr, &bound));
        let number = self.slots.fresh("row_number");
        let test =
            |op, at| Expr::compare(op, Expr::slot(number, Type::Int8), Expr::literal(Value::Int(at), Type::Int8));
        let mut terms = vec![test(CompareOp::Gt, offset)];
        terms.extend(count.map(|count| test(CompareOp::LtEq, offset.saturating_add(count))));
        Ok((row_numbers(input, self.keys(&bound), order, number).filter(Expr::all(terms)), bound))
    }

    fn is_correlated(&self, plan: &mut Plan) -> bool {
        matches!(plan, Plan::CteScan { id, .. } if self.bound_bodies.contains_key(id))
            || plan.exprs_mut().iter().any(|expr| tree::reads_any(expr, &self.outer_set) || expr.is_volatile())
            || plan.inputs_mut().into_iter().any(|input| self.is_correlated(input))
    }

    fn scan(&mut self) -> Bound {
        shared_scan(self.id, &self.values, self.slots)
    }

    fn copies(&mut self) -> Vec<Slot> {
        self.outer.iter().map(|&slot| self.slots.copy(slot)).collect()
    }

    fn typed(&self, bound: &[Slot]) -> Vec<(Slot, Type)> {
        bound.iter().zip(&self.values).map(|(&slot, &(_, ty))| (slot, ty)).collect()
    }

    fn read(&self, bound: &[Slot]) -> Vec<Expr> {
        self.typed(bound).into_iter().map(|(slot, ty)| Expr::slot(slot, ty)).collect()
    }

    fn keys(&self, bound: &[Slot]) -> Vec<Expr> {
        self.read(bound).split_off(self.first_key)
    }

    fn agree(&self, left: &[Slot], right: &[Slot]) -> Vec<Expr> {
        self.keys(left).into_iter().zip(self.keys(right)).map(|(left, right)| same(left, right)).collect()
    }

    fn rename(&self, expr: &mut Expr, bound: &[Slot]) {
        tree::rename(expr, &self.outer.iter().copied().zip(bound.iter().copied()).collect());
    }
}

/// Whether the rows come in an order that a query may count on.
fn has_order(plan: &Plan) -> bool {
    match plan {
        Plan::Map { input, .. } | Plan::Filter { input, .. } | Plan::With { input, .. } => has_order(input),
        Plan::Expand { .. } | Plan::Values { .. } | Plan::SetOp { .. } | Plan::Recursive { .. } => true,
        other => matches!(other, Plan::Sort { .. }),
    }
}
