//! Rewrites that keep a plan's meaning and need no statistics.

mod algebra;
mod build;
mod decorrelate;
mod domain;
mod existence;
mod facts;
mod hoist;
mod marks;
mod narrow;
mod postpone;
mod predicate;
mod prune;
mod pushdown;
mod recursion;
mod set_ops;

use fulmar_binder::Plan;
use fulmar_functions::{Context, Expr, Optimization, Optimizations, fold};
use fulmar_types::{Result, Value};

pub use build::row_count;
pub use facts::equal_means_identical;
pub use predicate::{as_equality, as_join_key, conjuncts, implied_for, is_late, only_where, stays_above_joins};
pub use prune::prune;

use crate::{SlotSet, Slots};

pub fn rewrite(
    mut plan: Plan,
    output: &SlotSet,
    params: &[Value],
    context: &Context,
    slots: &mut Slots,
) -> Result<Plan> {
    // Unused columns go first, so that their errors are never raised and their subqueries never run.
    prune::prune(&mut plan, output);
    fold_constants(&mut plan, params, context)?;
    reshape(plan, output, context.optimizations, slots)
}

/// The rewrites that evaluate nothing, for a plan that is pruned and folded.
pub fn reshape(mut plan: Plan, output: &SlotSet, optimizations: Optimizations, slots: &mut Slots) -> Result<Plan> {
    set_ops::expand(&mut plan, slots);
    postpone::postpone(&mut plan);
    // Decorrelation materialises a subquery's outer side, which must be filtered by then.
    plan = pushdown::push_down(plan);
    decorrelate::decorrelate(&mut plan, slots)?;
    marks::make_two_valued(&mut plan, slots);
    plan = pushdown::push_down(plan);
    narrow::narrow_shared(&mut plan);
    hoist::hoist_maps(&mut plan);
    existence::drop_repeats(&mut plan, slots);
    prune::prune(&mut plan, output);
    if optimizations.has(Optimization::AggregateAlgebra) {
        algebra::lighten_aggregates(&mut plan, slots);
    }
    recursion::share_invariants(&mut plan, slots);
    Ok(plan)
}

pub fn fold_constants(plan: &mut Plan, params: &[Value], context: &Context) -> Result<()> {
    for expr in plan.exprs_mut() {
        *expr = fold(std::mem::replace(expr, Expr::boolean(true)), params, context)?;
    }
    plan.inputs_mut().into_iter().try_for_each(|input| fold_constants(input, params, context))
}
