//! Refuses a statement in which a VOLATILE function would have to see what the statement has written so far.
//!
//! In PostgreSQL each call takes a new snapshot. Here every query of a statement reads one version.

use std::sync::Arc;

use fulmar_functions::{Expr, ExprKind, Slot};
use fulmar_state::{Routine, TableId};
use fulmar_types::{CompareOp, Error, Result, Value};

use crate::binder::Binder;
use crate::{Change, JoinKind, Plan, Stage, Write};

/// A scan in the body of a VOLATILE function.
pub(crate) struct FreshRead {
    routine: Arc<Routine>,
    table: TableId,
    columns: Vec<(Slot, usize)>,
    /// It runs once, before its query yields a row.
    pub is_early: bool,
}

impl FreshRead {
    fn is_in(&self, plan: &mut Plan) -> bool {
        matches!(plan, Plan::Scan { table, columns } if table.id == self.table && *columns == self.columns)
            || plan.inputs_mut().into_iter().any(|input| self.is_in(input))
    }
}

fn has_at_most_one_row(plan: &Plan) -> bool {
    match plan {
        Plan::Values { rows, .. } => rows.len() <= 1,
        Plan::Aggregate { keys, .. } if keys.is_empty() => true,
        Plan::Limit { count: Some(count), .. } if matches!(count.as_literal(), Some(Value::Int(..=1))) => true,
        Plan::Filter { input, predicate } => pins_key(input, predicate) || has_at_most_one_row(input),
        Plan::Aggregate { input, .. }
        | Plan::Limit { input, .. }
        | Plan::Map { input, .. }
        | Plan::Sort { input, .. }
        | Plan::Window { input, .. }
        | Plan::With { input, .. }
        | Plan::Join { kind: JoinKind::Single | JoinKind::Mark(_), left: input, .. } => has_at_most_one_row(input),
        Plan::Join { kind: JoinKind::Inner | JoinKind::Left, left, right, .. } => {
            has_at_most_one_row(left) && has_at_most_one_row(right)
        }
        _ => false,
    }
}

fn pins_key(mut plan: &Plan, predicate: &Expr) -> bool {
    while let Plan::Map { input, .. } | Plan::Join { kind: JoinKind::Single | JoinKind::Mark(_), left: input, .. } =
        plan
    {
        plan = input;
    }
    let Plan::Scan { table, columns } = plan else { return false };
    let pinned = |term: &Expr| {
        let ExprKind::Compare(CompareOp::Eq, left, right) = &term.kind else { return None };
        let (column, value) = if left.slots().is_empty() { (right, left) } else { (left, right) };
        let column = match &column.kind {
            ExprKind::Cast { input, explicit: false } => input,
            _ => column,
        };
        let slot = column.as_slot().filter(|_| value.slots().is_empty() && !value.is_volatile())?;
        columns.iter().find(|(own, _)| *own == slot).map(|&(_, position)| position)
    };
    let pinned: Vec<_> = predicate.clone().into_conjuncts().iter().filter_map(pinned).collect();
    table.keys.iter().any(|key| key.columns.iter().all(|position| pinned.contains(position)))
}

impl Binder<'_> {
    pub(super) fn note_fresh_reads(&mut self, routine: &Arc<Routine>, body: &mut Plan, is_early: bool) {
        body.each_node(&mut |node| {
            if let Plan::Scan { table, columns } = node {
                let read = FreshRead { routine: routine.clone(), table: table.id, columns: columns.clone(), is_early };
                self.expansion.fresh_reads.push(read);
            }
        });
    }

    /// An UPDATE does not show in the columns that it leaves alone.
    fn shows_in(&self, write: &Write, read: &FreshRead) -> bool {
        let is_changed = |position: usize| {
            write.rules.generated.iter().any(|&(generated, _)| generated == position)
                || write.table.columns.get(position).is_some_and(|column| self.assigns(read.table, column.id))
        };
        write.table.id == read.table
            && (!matches!(write.change, Change::Update)
                || read.columns.iter().any(|&(slot, position)| self.is_named(slot) && is_changed(position)))
    }

    pub fn check_fresh_reads(&self, stages: &mut [Stage], mut result: Option<&mut Plan>) -> Result<()> {
        for read in &self.expansion.fresh_reads {
            for at in 0..stages.len() {
                if !stages[at].write().is_some_and(|write| self.shows_in(write, read)) {
                    continue;
                }
                let runs_first = read.is_early || has_at_most_one_row(&stages[at].query.plan);
                let later = stages[if runs_first { at + 1 } else { 0 }..].iter_mut().flat_map(Stage::plans_mut);
                if later.chain(result.as_deref_mut()).any(|plan| read.is_in(plan)) {
                    return Err(Error::unsupported("a volatile function that reads what its statement writes")
                        .hint(format!("Declare {} STABLE if it need not see those rows.", read.routine.name)));
                }
            }
        }
        Ok(())
    }
}
