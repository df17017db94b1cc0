//! Chooses how to run a typed plan.
//!
//! [`rewrite`] turns the binder's plan into an equivalent one with no correlation and with every predicate as
//! low as it can go. [`choose`] then orders the joins from the catalog's statistics and yields the [`Node`]
//! tree that `fulmar-exec` runs. Statistics steer choices and never decide an answer.

mod absorb;
mod choose;
mod estimate;
mod join;
mod node;
mod rewrite;
mod slots;
mod tree;

use fulmar_binder::Query;
use fulmar_functions::{Context, Optimization};
use fulmar_state::TableId;
use fulmar_tables::TableStatistics;
use fulmar_types::{Result, Value};

pub use node::{Join, JoinFilterId, JoinKey, Node, Op, Recursive, Scan};
pub use rewrite::only_where;
pub use slots::{SlotSet, Slots};

/// Plans `query` for these parameter values. The returned [`Slots`] name every slot in the plan.
pub fn plan(
    query: &Query,
    params: &[Value],
    context: &Context,
    statistics: &dyn Fn(TableId) -> TableStatistics,
) -> Result<(Node, Slots)> {
    let mut slots = Slots::new(query.slot_names.clone());
    let output = query.columns.iter().map(|column| column.slot).collect();
    let plan = rewrite::rewrite(query.plan.clone(), &output, params, context, &mut slots)?;
    let mut node = choose::Chooser::new(statistics).node(plan)?;
    if context.uses(Optimization::JoinFilters) {
        join::attach_filters(&mut node);
    }
    if context.uses(Optimization::Absorption) {
        absorb::mark_absorbed(&mut node);
    }
    Ok((node, slots))
}
