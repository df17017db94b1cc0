//! Chooses how to run a typed plan.
//!
//! [`rewrite`] turns the binder's plan into an equivalent one with no correlation and with every predicate as
//! low as it can go. [`choose`] then orders the joins from the catalog's statistics and yields the [`Node`]
//! tree that `fulmar-exec` runs. Statistics steer choices and never decide an answer.

mod absorb;
mod choose;
mod estimate;
mod fields;
mod join;
mod node;
mod reuse;
mod rewrite;
mod slots;
mod tree;

use fulmar_binder::Query;
use fulmar_functions::{Context, Optimization};
use fulmar_state::TableId;
use fulmar_tables::TableStatistics;
use fulmar_types::{Result, Value};

pub use estimate::split_tests;
pub use node::{Join, JoinFilterId, JoinKey, Node, Op, Recursive, Scan};
pub use reuse::Reuse;
pub use rewrite::only_where;
pub use slots::{SlotSet, Slots};

pub struct Planned {
    pub root: Node,
    /// They name every slot in the plan.
    pub slots: Slots,
    /// Whether an earlier run did the rewrites.
    pub is_reused: bool,
}

/// Plans `query` for these parameter values. `reuse` must never have served another.
pub fn plan(
    query: &Query,
    reuse: Option<&Reuse>,
    params: &[Value],
    context: &Context,
    statistics: &dyn Fn(TableId) -> TableStatistics,
) -> Result<Planned> {
    let output = query.columns.iter().map(|column| column.slot).collect();
    let reuse = reuse.filter(|_| context.uses(Optimization::PlanReuse));
    let (plan, mut slots, is_reused) = match reuse.and_then(|reuse| reuse.rewritten(query, &output, params, context)) {
        Some(rewritten) => rewritten,
        None => {
            let mut slots = Slots::new(query.slot_names.clone());
            (rewrite::rewrite(query.plan.clone(), &output, params, context, &mut slots)?, slots, false)
        }
    };
    let mut node = choose::Chooser::new(statistics, context).node(plan)?;
    if context.uses(Optimization::Shredding) {
        fields::read_fields(&mut node, &output, &mut slots, context);
    }
    if context.uses(Optimization::JoinFilters) {
        join::attach_filters(&mut node);
    }
    if context.uses(Optimization::Absorption) {
        absorb::mark_absorbed(&mut node);
    }
    Ok(Planned { root: node, slots, is_reused })
}
