//! Lowers a join to a step of its probe side's pipeline.

use std::sync::Arc;

use fulmar_binder::JoinKind;
use fulmar_functions::{Expr, Optimization, Slot};
use fulmar_planner::{Join, JoinKey, Node, SlotSet};
use fulmar_types::{Result, Type};

use super::flow::Flow;
use super::{Lowering, also};
use crate::scan::JoinFilter;
use crate::step::expression::Conjunction;
use crate::step::join::{Alone, Key, Side, Spec, step};

impl Lowering<'_> {
    pub(super) fn join(&mut self, node: &Node, join: &Join, needed: &SlotSet) -> Result<Flow> {
        let tested = also(&SlotSet::new(), &join.residual);
        let read = also(needed, join.residual.iter().chain(join.keys.iter().flat_map(|key| [&key.left, &key.right])));
        let filters: Vec<Option<Arc<JoinFilter>>> =
            join.keys.iter().map(|key| key.filter.map(|_| Arc::default())).collect();
        self.join_filters
            .extend(join.keys.iter().zip(&filters).filter_map(|(key, filter)| key.filter.zip(filter.clone())));
        let (mut left, mut right) = (self.lower(&join.left, &read)?, self.lower(&join.right, &read)?);

        let (yields_pairs, left_alone, right_alone) = match join.kind {
            JoinKind::Inner => (true, Alone::None, Alone::None),
            JoinKind::Left | JoinKind::Single => (true, Alone::Unmatched, Alone::None),
            JoinKind::Full => (true, Alone::Unmatched, Alone::Unmatched),
            JoinKind::Semi => (false, Alone::Matched, Alone::None),
            JoinKind::Anti => (false, Alone::Unmatched, Alone::None),
            JoinKind::Mark(_) => (false, Alone::Marked, Alone::None),
        };
        let mut left_side = side(&mut left, join, |key| &key.left, needed, &tested, left_alone)?;
        left_side.matches_once = join.kind == JoinKind::Single;
        let right_side = side(&mut right, join, |key| &key.right, needed, &tested, right_alone)?;
        let (left, right) = ((left, left_side), (right, right_side));
        let ((built, build), (mut flow, probe)) = if join.build_left { (left, right) } else { (right, left) };

        let columns = |of_probe: &[usize], of_build: &[usize]| -> Vec<(Slot, Type)> {
            of_probe.iter().map(|&at| flow.layout[at]).chain(of_build.iter().map(|&at| built.layout[at])).collect()
        };
        let tested: Vec<_> = columns(&probe.tested, &build.tested).into_iter().map(|(slot, _)| slot).collect();
        let residual = (!join.residual.is_empty()).then(|| Conjunction::new(&join.residual, &tested)).transpose()?;
        flow.layout = columns(&probe.output, &build.output);
        if let JoinKind::Mark(mark) = join.kind {
            flow.layout.push((mark, Type::Bool));
        }
        let (dense, counters) = (self.run.context.uses(Optimization::DenseJoin), self.run.counters(node));
        let spec = Spec { probe, build, yields_pairs, residual, dense, run: self.run.clone(), counters };
        flow.then(step(spec, built.into_partitions(), filters, flow.partitions));
        Ok(flow)
    }
}

/// Computes a side's keys, and leaves `flow` with only the columns that the join reads.
fn side(
    flow: &mut Flow,
    join: &Join,
    own: fn(&JoinKey) -> &Expr,
    needed: &SlotSet,
    tested: &SlotSet,
    alone: Alone,
) -> Result<Side> {
    let (mut kept, mut keys) = (flow.positions_of(&(needed | tested)), Vec::new());
    for key in &join.keys {
        let column = flow.column(own(key))?;
        let position = kept.iter().position(|&at| at == column).unwrap_or_else(|| {
            kept.push(column);
            kept.len() - 1
        });
        // Decimals of different scales meet as bare numerics.
        let ty = if key.left.ty == key.right.ty { key.left.ty } else { common_type(key.left.ty) };
        keys.push(Key { position, ty, nulls_equal: key.nulls_equal });
    }
    flow.select(kept);
    let types = flow.layout.iter().map(|&(_, ty)| ty).collect();
    Ok(Side {
        types,
        keys,
        output: flow.positions_of(needed),
        tested: flow.positions_of(tested),
        alone,
        matches_once: false,
    })
}

fn common_type(ty: Type) -> Type {
    if ty.is_string() { Type::Text } else { ty.base() }
}
