//! Calls of aggregates, and of GROUPING.
//!
//! A call belongs to the innermost query whose columns it reads, which need not be the one that it is written in.

use fulmar_functions::{Aggregate, Expr, ExprKind, Function, Slot, WindowFunction};
use fulmar_types::{Error, Result, SqlState, Type};
use sqlparser::ast;

use super::call::{Call, wrong_kind};
use super::hypothetical::{hypothetical, hypothetical_result};
use super::{Callee, Clause, Operand, Resolved};
use crate::binder::{Binder, Calls};
use crate::coerce::{array_type, check_comparable};
use crate::overload::Mismatch;
use crate::parse::syntax::Positioned;
use crate::{AggregateCall, Plan, SortKey};

/// The result has a bit for each.
const GROUPING_ARGUMENTS: usize = 31;

/// What makes the value of a call out of the results of the aggregates that were planned for it.
pub(super) enum Finish {
    Nothing,
    /// One that [collects](Function::collects), with the type of its result.
    Function(&'static Function, Type),
    Hypothetical(WindowFunction),
}

impl Finish {
    pub(super) fn apply(self, mut results: Vec<Expr>) -> Result<Expr> {
        match self {
            Self::Nothing => Ok(results.swap_remove(0)),
            Self::Function(function, ty) => Ok(Expr { kind: ExprKind::Call(function, results), ty }),
            Self::Hypothetical(function) => hypothetical_result(function, &results),
        }
    }
}

impl Resolved {
    pub(super) fn aggregates(&self) -> bool {
        matches!(self.callee, Callee::Aggregate(_) | Callee::Function(Function { collects: true, .. }))
    }
}

impl<'a> Binder<'a> {
    pub(super) fn aggregate_call(&mut self, syntax: &Call<'a>) -> Result<Expr> {
        let calls_before: Vec<_> = self.levels().map(|level| level.calls).collect();
        let (steps_before, first_own_slot) = (self.take_steps(), self.next_slot());
        let (mut calls, direct, finish) = if let Some(function) = hypothetical(&syntax.name) {
            let (calls, direct) = self.hypothetical_counts(function, syntax)?;
            (calls, direct, Finish::Hypothetical(function))
        } else {
            let resolved = self.resolve_call(syntax)?;
            if !resolved.aggregates() {
                self.level.steps.splice(..0, steps_before);
                return syntax.check_plain().and_then(|()| self.apply_call(resolved));
            }
            let (call, finish) = self.aggregate(resolved, syntax)?;
            let direct =
                if call.function.is_ordered_set() { call.args[..call.args.len() - 1].to_vec() } else { Vec::new() };
            (vec![call], direct, finish)
        };
        let mut steps = std::mem::replace(&mut self.level.steps, steps_before);

        let slots: Vec<_> = calls.iter_mut().flat_map(|call| call.exprs_mut()).flat_map(|expr| expr.slots()).collect();
        let depth = self.depth_of_call(&slots, &mut steps, first_own_slot);
        self.check_nesting(&calls_before, depth)?;
        for slot in slots {
            // Such a use of a column needs no grouping, so it is not where an error about that should point.
            if self.info(slot).named_at >= syntax.args.first().map_or(usize::MAX, |first| first.position()) {
                self.info(slot).named_at = 0;
            }
        }

        let level = self.level_at(depth);
        if !level.clause.follows_grouping() {
            return Err(level.clause.forbids(SqlState::GroupingError, "aggregate functions"));
        }
        level.calls.aggregates += 1;
        level.calls.aggregate_at = syntax.at;
        level.argument_steps.extend(steps);
        level.direct_arguments.extend(direct);
        finish.apply(calls.into_iter().map(|call| self.add_aggregate(call, &syntax.name, depth)).collect())
    }

    fn add_aggregate(&mut self, mut call: AggregateCall, name: &str, depth: usize) -> Expr {
        let (ty, is_volatile) = (call.ty, call.exprs_mut().any(|expr| expr.is_volatile()));
        if let Some((slot, _)) =
            self.level_at(depth).aggregates.iter().find(|(_, earlier)| !is_volatile && *earlier == call)
        {
            return Expr::slot(*slot, ty);
        }
        let slot = self.slot_carrying(name, ty, &call.args);
        self.info(slot).depth = depth;
        self.level_at(depth).aggregates.push((slot, call));
        Expr::slot(slot, ty)
    }

    /// A call belongs to the innermost query whose columns it reads, in its subqueries too.
    fn depth_of_call(&self, slots: &[Slot], steps: &mut [Plan], first_own_slot: Slot) -> usize {
        let in_steps: Vec<_> = steps.iter_mut().flat_map(|step| step.all_reads()).collect();
        let columns = in_steps.iter().chain(slots).filter(|&&slot| steps.is_empty() || slot < first_own_slot);
        columns.map(|&slot| self.depth_of(slot)).max().unwrap_or(self.depth())
    }

    fn check_nesting(&self, before: &[Calls], depth: usize) -> Result<()> {
        let contains = |state, what| Err(Error::new(state, format!("aggregate function calls cannot contain {what}")));
        let own = before[self.depth()];
        if self.levels().zip(before).skip(depth).any(|(level, before)| level.calls.aggregates != before.aggregates) {
            Err(Error::new(SqlState::GroupingError, "aggregate function calls cannot be nested")
                .at(self.level.calls.aggregate_at))
        } else if self.level.calls.windows != own.windows {
            contains(SqlState::GroupingError, "window function calls")
        } else if self.level.calls.series != own.series {
            contains(SqlState::FeatureNotSupported, "set-returning function calls")
        } else {
            Ok(())
        }
    }

    /// Also for a call with a window.
    pub(super) fn aggregate(&mut self, resolved: Resolved, syntax: &Call<'a>) -> Result<(AggregateCall, Finish)> {
        let Resolved { callee, mut args, result } = resolved;
        let function = if let Callee::Aggregate(function) = callee { function } else { Aggregate::ArrayAgg };
        if args.is_empty() && !syntax.star {
            return Err(wrong_kind("count(*) must be used to call a parameterless aggregate function".into()));
        } else if !syntax.arg_names.is_empty() {
            return Err(Error::new(SqlState::FeatureNotSupported, "aggregates cannot use named arguments"));
        } else if syntax.distinct {
            args.iter().try_for_each(|arg| check_comparable(arg.ty, "equality"))?;
        }
        let order = self.order_of(function, syntax, &args)?;
        let (ty, finish) = match callee {
            Callee::Function(finisher) => {
                self.reads_catalog |= finisher.reads_catalog;
                args = vec![self.anonymous_record(args)];
                (array_type(Type::Record)?, Finish::Function(finisher, result))
            }
            _ => (function.result_type(&args.iter().map(|arg| arg.ty).collect::<Vec<_>>())?, Finish::Nothing),
        };
        let filter = self.filter_of(syntax)?;
        Ok((AggregateCall { function, args, distinct: syntax.distinct, filter, order, ty }, finish))
    }

    fn order_of(&mut self, function: Aggregate, syntax: &Call<'a>, args: &[Expr]) -> Result<Vec<SortKey>> {
        let name = &syntax.name;
        let order: Vec<_> = match (function.is_ordered_set(), syntax.within_group, args.last()) {
            (true, [key], Some(ordered)) => vec![SortKey::new(self.copy(ordered)?, key)?],
            (true, [], _) => {
                return Err(wrong_kind(format!("WITHIN GROUP is required for ordered-set aggregate {name}")));
            }
            (true, ..) => {
                return Err(Mismatch::None.for_function(name, &[], &args.iter().map(|arg| arg.ty).collect::<Vec<_>>()));
            }
            (false, [], _) => syntax.order.iter().map(|key| self.sort_key(key)).collect::<Result<_>>()?,
            (false, ..) => {
                return Err(wrong_kind(format!(
                    "{name} is not an ordered-set aggregate, so it cannot have WITHIN GROUP"
                )));
            }
        };
        let is_argument = |key: &SortKey| {
            let converts =
                |arg: &Expr| matches!(&arg.kind, ExprKind::Cast { input, explicit: false } if **input == key.expr);
            args.iter().any(|arg| *arg == key.expr || converts(arg))
        };
        match order.iter().position(|key| syntax.distinct && !is_argument(key)) {
            Some(stray) => {
                let message = "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list";
                Err(Error::new(SqlState::InvalidColumnReference, message).at(syntax.order[stray].expr.position()))
            }
            None => Ok(order),
        }
    }

    pub(super) fn filter_of(&mut self, syntax: &Call<'a>) -> Result<Option<Expr>> {
        syntax
            .filter
            .map(|filter| self.in_clause(Clause::Filter, |binder| binder.condition(filter, "FILTER")))
            .transpose()
    }

    pub(super) fn grouping(&mut self, args: Vec<&'a ast::Expr>) -> Result<Expr> {
        if args.len() > GROUPING_ARGUMENTS {
            return Err(Error::new(SqlState::TooManyArguments, "GROUPING must have fewer than 32 arguments"));
        }
        let args = self.operands(args)?;
        let depth = args.iter().flat_map(|arg| arg.expr.slots()).map(|slot| self.depth_of(slot)).max();
        let depth = depth.unwrap_or(self.depth());
        let level = self.level_at(depth);
        if !level.clause.follows_grouping() {
            return Err(level.clause.forbids(SqlState::GroupingError, "grouping operations"));
        }
        level.calls.aggregates += 1;
        let same = |earlier: &[Operand]| earlier.iter().map(|arg| &arg.expr).eq(args.iter().map(|arg| &arg.expr));
        if let Some((slot, _)) = level.groupings.iter().find(|(_, earlier)| same(earlier)) {
            return Ok(Expr::slot(*slot, Type::Int4));
        }
        let slot = self.new_slot("grouping");
        self.info(slot).depth = depth;
        self.level_at(depth).groupings.push((slot, args));
        Ok(Expr::slot(slot, Type::Int4))
    }
}
