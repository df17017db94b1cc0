//! Decides whether a plan is a lookup: one table under a chain of simple steps, with conditions on its key.

use std::collections::{HashMap, HashSet};

use fulmar_binder::{AggregateCall, OutputColumn, Plan, Query, SortKey};
use fulmar_functions::{Aggregate, Expr, ExprKind, Slot};
use fulmar_state::Table;
use fulmar_types::Type;

use crate::Lookup;
use crate::absorb::absorbs;
use crate::key::Key;
use crate::lookup::{Call, Constants, Cutoff, Fold, Limit, Order, Step, Wanted, is_constant};

/// `None` if the query needs the general path whatever its parameters.
pub fn recognize(query: &Query) -> Option<Lookup> {
    let mut nodes = Vec::new();
    let mut plan = &query.plan;
    let (table, scan) = loop {
        match plan {
            Plan::Scan { table, columns } => break (table, columns),
            Plan::Filter { input, .. }
            | Plan::Map { input, .. }
            | Plan::Aggregate { input, .. }
            | Plan::Sort { input, .. }
            | Plan::Limit { input, .. } => nodes.push(std::mem::replace(&mut plan, input)),
            _ => return None,
        }
    };

    let mut chain = Chain { next_slot: query.slot_names.len() as u32, ..Chain::default() };
    nodes.into_iter().rev().try_for_each(|node| chain.add(node))?;
    let key = chain.take_key(table, scan)?;
    let cutoff = chain.cutoff(table, scan, &key);
    let outputs = chain.outputs(query);
    let read = chain.drop_unused(&outputs);

    let columns: Vec<_> = scan.iter().copied().filter(|(slot, _)| read.contains(slot)).collect();
    let absorbs = chain.fold.as_ref().is_some_and(|fold| absorbs(table, &columns, &chain.per_row, fold));

    let Chain { mut per_row, mut fold, mut finally, constants, .. } = chain;
    let mut cells = Cells { constants, slot_names: &query.slot_names, assigned: HashMap::new(), names: Vec::new() };
    outputs.iter().for_each(|slot| _ = cells.of(*slot));
    let (column_cells, columns) = columns.iter().map(|&(slot, position)| (cells.of(slot), position)).unzip();
    for step in per_row.iter_mut().chain(&mut finally) {
        cells.rewrite_step(step);
    }
    if let Some(Fold { keys, calls }) = &mut fold {
        keys.iter_mut().for_each(|key| *key = cells.of(*key));
        for call in calls {
            call.cell = cells.of(call.cell);
            call.argument.iter_mut().chain(&mut call.filter).for_each(|expr| cells.rewrite(expr));
        }
    }
    Some(Lookup {
        table: table.clone(),
        constants: cells.constants.0,
        key,
        columns,
        column_cells,
        per_row,
        fold,
        absorbs,
        is_served: table.is_serving(),
        finally,
        cutoff,
        cell_names: cells.names,
        outputs: outputs.len(),
    })
}

/// The steps above the scan, still over the plan's own slots.
#[derive(Default)]
struct Chain {
    per_row: Vec<Step>,
    fold: Option<Fold>,
    finally: Vec<Step>,
    constants: Constants,
    /// Slots that only copy another, which takes their place.
    aliases: HashMap<Slot, Slot>,
    next_slot: u32,
}

impl Chain {
    fn add(&mut self, node: &Plan) -> Option<()> {
        match node {
            Plan::Filter { predicate, .. } => {
                for conjunct in self.adopt(predicate)?.into_conjuncts() {
                    self.push(Step::Filter(conjunct));
                }
            }
            Plan::Map { exprs, .. } => {
                for (slot, expr) in exprs {
                    self.define(*slot, expr)?;
                }
            }
            Plan::Aggregate { keys, calls, .. } if self.is_per_row() => {
                let key = |(slot, expr): &(Slot, Expr)| self.define(*slot, expr).filter(|_| compares_as_held(expr));
                let keys = keys.iter().map(key).collect::<Option<_>>()?;
                let calls = calls.iter().map(|(slot, call)| self.call(*slot, call)).collect::<Option<_>>()?;
                self.fold = Some(Fold { keys, calls });
            }
            Plan::Sort { keys, .. } => {
                let order = keys.iter().map(|key| self.order(key)).collect::<Option<_>>()?;
                self.finally.push(Step::Sort(order));
            }
            Plan::Limit { offset, count, .. } => {
                let offset = self.adopt_optional(offset.as_ref())?.map(|expr| self.constants.add(expr));
                let count = self.adopt_optional(count.as_ref())?.map(|expr| self.constants.add(expr));
                self.finally.push(Step::Limit(Limit { offset, count }));
            }
            _ => return None,
        }
        Some(())
    }

    /// Gives the slot that will hold the value.
    fn define(&mut self, slot: Slot, expr: &Expr) -> Option<Slot> {
        let expr = self.adopt(expr)?;
        if let Some(original) = expr.as_slot() {
            self.aliases.insert(slot, original);
            return Some(original);
        }
        self.push(Step::Map(slot, expr));
        Some(slot)
    }

    fn is_per_row(&self) -> bool {
        self.fold.is_none() && self.finally.is_empty()
    }

    fn push(&mut self, step: Step) {
        if self.is_per_row() { &mut self.per_row } else { &mut self.finally }.push(step);
    }

    /// A lookup that declines has evaluated some expressions already, so none may have an effect.
    fn adopt(&self, expr: &Expr) -> Option<Expr> {
        let mut expr = (!expr.is_volatile()).then(|| expr.clone())?;
        expr.replace(&mut |part| Some(Expr::slot(*self.aliases.get(&part.as_slot()?)?, part.ty)));
        Some(expr)
    }

    fn adopt_optional(&self, expr: Option<&Expr>) -> Option<Option<Expr>> {
        expr.map_or(Some(None), |expr| self.adopt(expr).map(Some))
    }

    /// Computes `expr` into a slot of its own.
    fn compute(&mut self, expr: Expr) -> Slot {
        let slot = Slot(self.next_slot);
        self.next_slot += 1;
        self.push(Step::Map(slot, expr));
        slot
    }

    fn call(&self, cell: Slot, call: &AggregateCall) -> Option<Call> {
        use Aggregate::{Avg, BitAnd, BitOr, BitXor, BoolAnd, BoolOr, Count, CountRows, Max, Min, Sum};
        // The others show the order of their rows, which a seek and a scan do not share.
        let simple = matches!(
            call.function,
            CountRows | Count | Sum | Avg | Min | Max | BoolAnd | BoolOr | BitAnd | BitOr | BitXor
        );
        if !simple || call.distinct || !call.order.is_empty() {
            return None;
        }
        let types: Vec<Type> = call.args.iter().map(|arg| arg.ty).collect();
        Some(Call {
            cell,
            function: call.function,
            argument: self.adopt_optional(call.args.first())?,
            filter: self.adopt_optional(call.filter.as_ref())?,
            empty: call.function.row_accumulator(&types).ok()?,
        })
    }

    fn order(&mut self, key: &SortKey) -> Option<Order> {
        let expr = self.adopt(&key.expr).filter(compares_as_held)?;
        let cell = expr.as_slot().unwrap_or_else(|| self.compute(expr));
        Some(Order { cell, descending: key.descending, nulls_first: key.nulls_first })
    }

    /// Takes the filters that the key answers out of the chain.
    fn take_key(&mut self, table: &Table, scan: &[(Slot, usize)]) -> Option<Key> {
        let steps = self.per_row.iter().enumerate();
        let filters =
            steps.filter_map(|(index, step)| if let Step::Filter(expr) = step { Some((index, expr)) } else { None });
        let (key, used) = Key::choose(table, scan, &filters.collect::<Vec<_>>(), &mut self.constants)?;
        let mut index = 0..;
        self.per_row.retain(|_| index.next().is_some_and(|index| !used.contains(&index)));
        Some(key)
    }

    fn cutoff(&self, table: &Table, scan: &[(Slot, usize)], key: &Key) -> Option<Cutoff> {
        let mut steps = self.finally.iter().filter(|step| self.fold.is_none() && !matches!(step, Step::Map(..)));
        let (order, limit) = match (steps.next()?, steps.next()) {
            (Step::Limit(limit), _) => return Some(Cutoff { limit: *limit, wanted: Wanted::Any }),
            (Step::Sort(order), Some(Step::Limit(limit))) if key.unique.is_none() => (order, *limit),
            _ => return None,
        };
        // One seek's rows agree on the columns that it fixes, and are stored in the order of the rest, nulls last.
        let (fixed, rest) = table.sort_by.split_at(key.equal.len());
        let position = |order: &Order| scan.iter().find(|(slot, _)| *slot == order.cell).map(|(_, position)| position);
        let varying: Vec<&Order> =
            order.iter().filter(|order| position(order).is_none_or(|at| !fixed.contains(at))).collect();
        let descending = varying.first().is_some_and(|order| order.descending);
        let is_stored = |(index, order): (usize, &&Order)| {
            let in_place = rest.get(index).filter(|at| position(order) == Some(*at));
            let nulls_agree = |at: &usize| order.nulls_first == descending || table.columns[*at].not_null;
            order.descending == descending && in_place.is_some_and(nulls_agree)
        };
        let wanted = if descending { Wanted::Last } else { Wanted::First };
        varying.iter().enumerate().all(is_stored).then_some(Cutoff { limit, wanted })
    }

    /// A different slot for each output column.
    fn outputs(&mut self, query: &Query) -> Vec<Slot> {
        let mut taken = HashSet::new();
        let output = |column: &OutputColumn| {
            let slot = *self.aliases.get(&column.slot).unwrap_or(&column.slot);
            if taken.insert(slot) { slot } else { self.compute(Expr::slot(slot, column.ty)) }
        };
        query.columns.iter().map(output).collect()
    }

    /// Drops the maps that nothing reads, and gives the slots that are read.
    fn drop_unused(&mut self, outputs: &[Slot]) -> HashSet<Slot> {
        fn sweep(steps: &mut Vec<Step>, read: &mut HashSet<Slot>) {
            steps.reverse();
            steps.retain(|step| {
                match step {
                    Step::Map(slot, _) if !read.contains(slot) => return false,
                    Step::Map(_, expr) | Step::Filter(expr) => read.extend(expr.slots()),
                    Step::Sort(order) => read.extend(order.iter().map(|order| order.cell)),
                    Step::Limit(_) => {}
                }
                true
            });
            steps.reverse();
        }
        let mut read = outputs.iter().copied().collect();
        sweep(&mut self.finally, &mut read);
        if let Some(fold) = &self.fold {
            read.extend(fold.exprs().flat_map(Expr::slots).chain(fold.keys.iter().copied()));
        }
        sweep(&mut self.per_row, &mut read);
        read
    }
}

/// A `Value` would compare a bare `bpchar` by its padding too.
fn compares_as_held(expr: &Expr) -> bool {
    expr.ty != Type::Char(None)
}

/// Numbers the cells in the order that they are asked for, and rewrites expressions to use them.
struct Cells<'a> {
    constants: Constants,
    slot_names: &'a [String],
    assigned: HashMap<Slot, Slot>,
    names: Vec<String>,
}

impl Cells<'_> {
    fn of(&mut self, slot: Slot) -> Slot {
        *self.assigned.entry(slot).or_insert_with(|| {
            self.names.push(self.slot_names.get(slot.0 as usize).cloned().unwrap_or_else(|| slot.to_string()));
            Slot(self.names.len() as u32 - 1)
        })
    }

    fn rewrite(&mut self, expr: &mut Expr) {
        expr.replace(&mut |part| match part.kind {
            ExprKind::Slot(slot) => Some(Expr::slot(self.of(slot), part.ty)),
            ExprKind::Literal(_) => None,
            _ => {
                is_constant(part).then(|| Expr { kind: ExprKind::Param(self.constants.add(part.clone())), ty: part.ty })
            }
        });
    }

    fn rewrite_step(&mut self, step: &mut Step) {
        match step {
            Step::Filter(expr) => self.rewrite(expr),
            Step::Map(slot, expr) => {
                *slot = self.of(*slot);
                self.rewrite(expr);
            }
            Step::Sort(order) => order.iter_mut().for_each(|order| order.cell = self.of(order.cell)),
            Step::Limit(_) => {}
        }
    }
}
