//! Turns a rewritten plan into physical nodes, bottom up, with an estimate of each one's rows.

use std::collections::HashMap;
use std::sync::Arc;

use fulmar_binder::Plan;
use fulmar_functions::{Context, Expr, Optimization, Slot, can_fail};
use fulmar_state::{Table, TableId};
use fulmar_tables::TableStatistics;
use fulmar_types::Result;

use crate::estimate::{Estimator, set_rows, split_tests};
use crate::rewrite::{conjuncts, is_late, row_count, stays_above_joins};
use crate::{Node, Op, Recursive, Scan, SlotSet, join};

/// Rounds that a recursive query is taken to have, and rows of each for every row that it starts with.
const ROUNDS: f64 = 10.0;
/// Enough that a join streams a recursive query, which may have no end, past a small table.
const MIN_RECURSIVE_ROWS: f64 = 2000.0;

pub struct Chooser<'a> {
    statistics: &'a dyn Fn(TableId) -> TableStatistics,
    pub estimator: Estimator,
    /// If not, joins keep the order that they were written in, and each builds its second input.
    pub orders_joins: bool,
    /// If not, a scan evaluates every predicate on decoded values.
    tests_encodings: bool,
    /// Each shared subplan's estimated rows, and the slots read from it.
    shared: HashMap<u32, (f64, SlotSet)>,
}

impl<'a> Chooser<'a> {
    pub fn new(statistics: &'a dyn Fn(TableId) -> TableStatistics, context: &Context) -> Self {
        let orders_joins = context.uses(Optimization::JoinOrder);
        let tests_encodings = context.uses(Optimization::EncodedFilters);
        Self { statistics, estimator: Estimator::default(), orders_joins, tests_encodings, shared: HashMap::new() }
    }

    pub fn node(&mut self, plan: Plan) -> Result<Node> {
        let (rows, op) = match plan {
            Plan::Scan { table, columns } => return Ok(self.scan(table, columns)),
            Plan::Join { .. } => return join::choose(self, plan),
            Plan::Filter { ref input, ref predicate }
                if matches!(**input, Plan::Join { .. }) && !stays_above_joins(predicate) =>
            {
                return join::choose(self, plan);
            }
            Plan::Filter { input, predicate } => {
                let input = self.node(*input)?;
                return Ok(self.filter(input, conjuncts(predicate)));
            }
            Plan::Values { columns, rows } => (rows.len() as f64, Op::Values { columns, rows }),
            Plan::Expand { input, calls, ordinality, outer } => {
                let input = self.boxed(*input)?;
                let rows = input.rows * calls.iter().map(set_rows).fold(1.0, f64::max);
                (rows, Op::Expand { input, calls, ordinality, outer })
            }
            Plan::Recursive { id, all, inputs, columns } => {
                let [(first, first_slots), (step, step_slots)] = *inputs;
                let first = self.node(first)?;
                self.shared.insert(id, (first.rows * ROUNDS, SlotSet::new()));
                let step = self.node(step)?;
                let rows = (first.rows + ROUNDS * step.rows).max(MIN_RECURSIVE_ROWS);
                let (first, step) = ((first, first_slots), (Arc::new(step), step_slots));
                (rows, Op::Recursive(Box::new(Recursive { id, all, first, step, columns })))
            }
            Plan::Map { input, exprs } => {
                let input = self.boxed(*input)?;
                exprs.iter().for_each(|(slot, expr)| self.estimator.alias(*slot, expr));
                (input.rows, Op::Map { input, exprs })
            }
            Plan::Aggregate { input, keys, calls } => {
                let input = self.boxed(*input)?;
                keys.iter().for_each(|(slot, key)| self.estimator.alias(*slot, key));
                (self.estimator.groups(&keys, input.rows), Op::Aggregate { input, keys, calls })
            }
            Plan::Window { input, partition, order, calls } => {
                let input = self.boxed(*input)?;
                (input.rows, Op::Window { input, partition, order, calls })
            }
            Plan::Sort { input, keys } => {
                let input = self.boxed(*input)?;
                (input.rows, Op::Sort { input, keys, top: None })
            }
            Plan::Limit { input, offset, count } => {
                let offset = row_count(offset.as_ref(), "OFFSET")?.unwrap_or(0) as usize;
                let count = row_count(count.as_ref(), "LIMIT")?.map(|count| count as usize);
                let mut input = self.boxed(*input)?;
                if let Some(count) = count {
                    keep_top(&mut input, offset.saturating_add(count));
                }
                (count.map_or(input.rows, |count| input.rows.min(count as f64)), Op::Limit { input, offset, count })
            }
            Plan::SetOp { inputs, columns, .. } => {
                let inputs = inputs.into_iter().map(|(input, slots)| Ok((self.node(input)?, slots)));
                let inputs: Vec<(Node, Vec<Slot>)> = inputs.collect::<Result<_>>()?;
                for (at, &(slot, _)) in columns.iter().enumerate() {
                    self.estimator.unite(slot, inputs.iter().map(|(_, slots)| slots[at]));
                }
                (inputs.iter().map(|(input, _)| input.rows).sum(), Op::UnionAll { inputs, columns })
            }
            Plan::With { id, body, input } => {
                let body = self.boxed(*body)?;
                self.shared.insert(id, (body.rows, SlotSet::new()));
                let input = self.boxed(*input)?;
                let columns = self.shared.remove(&id).into_iter().flat_map(|(_, read)| read).collect();
                (input.rows, Op::With { id, body, columns, input })
            }
            Plan::CteScan { id, columns } => {
                let (rows, read) = self.shared.entry(id).or_default();
                for &(slot, source, ty) in &columns {
                    read.insert(source);
                    self.estimator.alias(slot, &Expr::slot(source, ty));
                }
                (*rows, Op::CteScan { id, columns })
            }
        };
        Ok(Node { op, rows: rows.max(1.0) })
    }

    fn boxed(&mut self, plan: Plan) -> Result<Box<Node>> {
        self.node(plan).map(Box::new)
    }

    fn scan(&mut self, table: Arc<Table>, columns: Vec<(Slot, usize)>) -> Node {
        let statistics = (self.statistics)(table.id);
        for &(slot, at) in &columns {
            if let Some(zone) = statistics.columns.get(at) {
                self.estimator.learn(slot, zone.clone());
            }
        }
        let (fields, filters, tests, residual, join_filters) = Default::default();
        let op = Op::Scan(Scan { table, columns, fields, filters, tests, residual, join_filters, absorbed: false });
        Node { op, rows: statistics.rows.max(1) as f64 }
    }

    /// Applies `terms` to `input`, inside it if it is a scan.
    pub fn filter(&self, mut input: Node, mut terms: Vec<Expr>) -> Node {
        if terms.is_empty() {
            return input;
        }
        // PostgreSQL tests cheap terms first, and queries rely on it to keep rows from those that can fail.
        terms.sort_by_cached_key(|term| (is_late(term), can_fail(term)));
        let rows = (input.rows * self.estimator.conjunction(&terms)).max(1.0);
        let Op::Scan(scan) = &mut input.op else {
            return Node { op: Op::Filter { input: Box::new(input), terms }, rows };
        };
        scan.filters.extend(terms);
        let tests;
        (tests, scan.residual) =
            if self.tests_encodings { split_tests(&scan.filters) } else { (Vec::new(), scan.filters.clone()) };
        let positions: HashMap<_, _> = scan.columns.iter().copied().collect();
        scan.tests = tests.into_iter().map(|(slot, test)| (positions[&slot], test)).collect();
        Node { rows, ..input }
    }
}

fn keep_top(node: &mut Node, rows: usize) {
    /// Past this a full sort beats a heap.
    const MAX_TOP: usize = 100_000;
    match &mut node.op {
        Op::Sort { top, .. } if (1..=MAX_TOP).contains(&rows) => *top = Some(rows),
        Op::Map { input, .. } | Op::With { input, .. } => keep_top(input, rows),
        _ => {}
    }
}
