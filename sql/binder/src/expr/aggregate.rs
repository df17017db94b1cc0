//! Calls of aggregates, and of GROUPING.
//!
//! A call belongs to the innermost query whose columns it reads, which need not be the one that it is written in.

use fulmar_functions::{Aggregate, Expr, ExprKind, Slot, WindowFunction};
use fulmar_types::{Error, Result, SqlState, Type};
use sqlparser::ast;

use super::call::{Call, wrong_kind};
use super::{Clause, Operand, ranking, types_of};
use crate::binder::{Binder, Calls};
use crate::coerce::check_comparable;
use crate::overload::{Mismatch, choose};
use crate::parse::syntax::{Positioned, unnested};
use crate::{AggregateCall, Plan, SortKey};

/// The result has a bit for each.
const GROUPING_ARGUMENTS: usize = 31;

impl<'a> Binder<'a> {
    pub(super) fn aggregate_call(&mut self, function: Aggregate, syntax: &Call<'a>) -> Result<Expr> {
        let calls_before: Vec<_> = self.levels().map(|level| level.calls).collect();
        let (steps_before, first_own_slot) = (self.take_steps(), self.next_slot());
        let mut call = self.aggregate(function, syntax)?;
        let mut steps = std::mem::replace(&mut self.level.steps, steps_before);

        let slots: Vec<_> = call.exprs_mut().flat_map(|expr| expr.slots()).collect();
        let depth = slots.iter().map(|&slot| self.depth_of(slot)).max().unwrap_or(self.depth());
        self.check_nesting(&calls_before, depth)?;
        self.refuse_outer_with_subquery(&slots, &mut steps, first_own_slot)?;
        if call.function.is_ordered_set() {
            self.note_direct_arguments(&call, depth)?;
        }
        for slot in slots {
            // Such a use of a column needs no grouping, so it is not where an error about that should point.
            if self.info(slot).named_at >= syntax.args.first().map_or(usize::MAX, |first| first.position()) {
                self.info(slot).named_at = 0;
            }
        }

        let (ty, is_volatile) = (call.ty, call.exprs_mut().any(|expr| expr.is_volatile()));
        let level = self.level_at(depth);
        if !level.clause.follows_grouping() {
            return Err(level.clause.forbids(SqlState::GroupingError, "aggregate functions"));
        }
        level.calls.aggregates += 1;
        level.argument_steps.extend(steps);
        if let Some((slot, _)) = level.aggregates.iter().find(|(_, earlier)| !is_volatile && *earlier == call) {
            return Ok(Expr::slot(*slot, ty));
        }
        let slot = self.new_slot(&syntax.name);
        self.info(slot).depth = depth;
        self.level_at(depth).aggregates.push((slot, call));
        Ok(Expr::slot(slot, ty))
    }

    /// The columns that a subquery in the call reads count too, and may make the call an enclosing query's.
    fn refuse_outer_with_subquery(&self, slots: &[Slot], steps: &mut [Plan], first_own_slot: Slot) -> Result<()> {
        let in_steps: Vec<_> = steps.iter_mut().flat_map(|step| step.all_reads()).collect();
        let columns = in_steps.iter().chain(slots).filter(|&&slot| slot < first_own_slot);
        if !steps.is_empty() && columns.map(|&slot| self.depth_of(slot)).max().is_some_and(|depth| depth < self.depth())
        {
            return Err(Error::unsupported("a subquery in an aggregate of an enclosing query"));
        }
        Ok(())
    }

    fn check_nesting(&self, before: &[Calls], depth: usize) -> Result<()> {
        let contains = |state, what| Err(Error::new(state, format!("aggregate function calls cannot contain {what}")));
        let own = before[self.depth()];
        if self.levels().zip(before).skip(depth).any(|(level, before)| level.calls.aggregates != before.aggregates) {
            Err(Error::new(SqlState::GroupingError, "aggregate function calls cannot be nested"))
        } else if self.level.calls.windows != own.windows {
            contains(SqlState::GroupingError, "window function calls")
        } else if self.level.calls.series != own.series {
            contains(SqlState::FeatureNotSupported, "set-returning function calls")
        } else {
            Ok(())
        }
    }

    fn note_direct_arguments(&mut self, call: &AggregateCall, depth: usize) -> Result<()> {
        for direct in &call.args[..call.args.len() - 1] {
            let direct = self.copy(direct)?;
            self.level_at(depth).direct_arguments.push(direct);
        }
        Ok(())
    }

    /// Also for a call with a window.
    pub(super) fn aggregate(&mut self, function: Aggregate, syntax: &Call<'a>) -> Result<AggregateCall> {
        let name = &syntax.name;
        let function =
            if function == Aggregate::Count && syntax.args.is_empty() { Aggregate::CountRows } else { function };
        if function == Aggregate::CountRows && !syntax.star {
            return Err(wrong_kind("count(*) must be used to call a parameterless aggregate function".into()));
        }
        if !syntax.within_group.is_empty() && (syntax.distinct || !syntax.order.is_empty()) {
            return Err(Error::new(SqlState::SyntaxError, "cannot use DISTINCT or ORDER BY with WITHIN GROUP"));
        }
        let args = syntax.args.iter().copied().chain(syntax.within_group.iter().map(|key| &key.expr));
        let args = args.map(|arg| match unnested(arg) {
            ast::Expr::Tuple(fields) if function == Aggregate::Count && syntax.over.is_none() => {
                self.row_identity(fields)
            }
            _ => self.ordered_operand(arg),
        });
        let args = args.collect::<Result<_>>()?;
        let args = self.aggregate_arguments(function, syntax, args)?;
        if syntax.distinct {
            args.iter().try_for_each(|arg| check_comparable(arg.ty, "equality"))?;
        }
        let order = match (function.is_ordered_set(), syntax.within_group, args.last()) {
            (true, [key], Some(ordered)) => vec![SortKey::new(self.copy(ordered)?, key)?],
            (true, [], _) => {
                return Err(wrong_kind(format!("WITHIN GROUP is required for ordered-set aggregate {name}")));
            }
            (true, ..) => {
                return Err(Mismatch::None.for_function(name, &args.iter().map(|arg| arg.ty).collect::<Vec<_>>()));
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
        if syntax.distinct && !order.iter().all(is_argument) {
            let message = "in an aggregate with DISTINCT, ORDER BY expressions must appear in argument list";
            return Err(Error::new(SqlState::InvalidColumnReference, message));
        }
        let filter =
            syntax.filter.map(|filter| self.in_clause(Clause::Filter, |binder| binder.condition(filter, "FILTER")));
        let ty = function.result_type(&args.iter().map(|arg| arg.ty).collect::<Vec<_>>())?;
        Ok(AggregateCall { function, args, distinct: syntax.distinct, filter: filter.transpose()?, order, ty })
    }

    /// For `count(DISTINCT (a, b))`: a number that equal rows share, and that is never null, as a row is not.
    fn row_identity(&mut self, fields: &'a [ast::Expr]) -> Result<Operand> {
        let keys = fields.iter().map(|field| self.value(field).map(SortKey::ascending)).collect::<Result<Vec<_>>>()?;
        keys.iter().try_for_each(|key| check_comparable(key.expr.ty, "equality"))?;
        if !keys.iter().flat_map(|key| key.expr.slots()).any(|slot| self.depth_of(slot) == self.depth()) {
            return Err(Error::unsupported("a row as a value"));
        }
        let slot = self.new_slot("row");
        self.level.steps.push(ranking(Plan::unit(), WindowFunction::DenseRank, slot, Vec::new(), keys));
        Ok(Operand { expr: Expr::slot(slot, Type::Int8), at: 0 })
    }

    fn aggregate_arguments(&mut self, function: Aggregate, syntax: &Call<'_>, args: Vec<Operand>) -> Result<Vec<Expr>> {
        let given = types_of(&args);
        let signatures = function.signatures().iter().filter(|_| syntax.arg_names.is_empty());
        let ((), mut wanted) = choose(signatures.map(|signature| ((), signature.args.to_vec())), &given, false)
            .map_err(|mismatch| mismatch.for_function(&syntax.name, &given))?;
        // Picking a `char(n)` needs no padding.
        if let ([Type::Char(_)], [wanted @ Type::Char(_)]) = (&given[..], &mut wanted[..]) {
            *wanted = Type::Unknown;
        }
        self.arguments(args, &wanted)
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
