//! Connects each hash join's build side to the scans under its probe side, so that they skip rows that cannot match.

use fulmar_binder::JoinKind;
use fulmar_functions::{Expr, ExprKind, Slot, slot_under};
use fulmar_types::Type;

use crate::{JoinFilterId, Node, Op};

pub fn attach_filters(node: &mut Node) {
    attach(node, &mut 0);
}

fn attach(node: &mut Node, next_id: &mut u32) {
    node.inputs_mut().into_iter().for_each(|input| attach(input, next_id));
    let Op::Join(join) = &mut node.op else { return };
    let drops_unmatched_probes = match join.kind {
        JoinKind::Inner | JoinKind::Semi => true,
        JoinKind::Left | JoinKind::Single | JoinKind::Anti | JoinKind::Mark(_) => join.build_left,
        JoinKind::Full => false,
    };
    if !drops_unmatched_probes {
        return;
    }
    let probe = if join.build_left { &mut join.right } else { &mut join.left };
    for key in &mut join.keys {
        let id = JoinFilterId(*next_id);
        if tested_slot(if join.build_left { &key.right } else { &key.left }).is_some_and(|slot| push(probe, slot, id)) {
            key.filter = Some(id);
            *next_id += 1;
        }
    }
}

/// The slot that `expr` is, if both have the same values, and a test of those means what `=` does.
fn tested_slot(expr: &Expr) -> Option<Slot> {
    let is_testable = match expr.ty {
        Type::Date | Type::Time(_) | Type::Timestamp(_) | Type::Timestamptz(_) => true,
        Type::Numeric(_) | Type::Text | Type::Varchar(_) | Type::Uuid => true,
        other => other.is_integer(),
    };
    match &expr.kind {
        ExprKind::Slot(slot) if is_testable => Some(*slot),
        ExprKind::Cast { input, .. } if input.ty.is_integer() => tested_slot(input).filter(|_| expr.ty.is_integer()),
        ExprKind::Cast { input, .. } if is_testable => slot_under(expr).and(tested_slot(input)),
        _ => None,
    }
}

/// Hands the filter to each scan whose rows reach `node`'s result only with their own value in `slot`.
/// Says whether there was one.
fn push(node: &mut Node, slot: Slot, id: JoinFilterId) -> bool {
    let source = |definitions: &[(Slot, Expr)]| {
        definitions.iter().find(|(defined, _)| *defined == slot).map(|(_, expr)| tested_slot(expr))
    };
    match &mut node.op {
        Op::Scan(scan) => {
            let column = scan.columns.iter().find(|(scanned, _)| *scanned == slot);
            scan.join_filters.extend(column.map(|&(_, position)| (id, position)));
            column.is_some()
        }
        Op::Filter { input, .. } | Op::Expand { input, .. } | Op::With { input, .. } => push(input, slot, id),
        Op::Map { input, exprs } => source(exprs).unwrap_or(Some(slot)).is_some_and(|slot| push(input, slot, id)),
        Op::Aggregate { input, keys, .. } => source(keys).flatten().is_some_and(|slot| push(input, slot, id)),
        Op::UnionAll { inputs, columns } => columns.iter().position(|(column, _)| *column == slot).is_some_and(|at| {
            inputs.iter_mut().fold(false, |pushed, (input, slots)| pushed | push(input, slots[at], id))
        }),
        Op::Join(join) if join.kind == JoinKind::Inner => {
            let mut pushed = push(&mut join.left, slot, id) | push(&mut join.right, slot, id);
            for key in &join.keys {
                match (tested_slot(&key.left), tested_slot(&key.right)) {
                    (Some(left), Some(right)) if left == slot => pushed |= push(&mut join.right, right, id),
                    (Some(left), Some(right)) if right == slot => pushed |= push(&mut join.left, left, id),
                    _ => {}
                }
            }
            pushed
        }
        Op::Join(join) if join.kind != JoinKind::Full => push(&mut join.left, slot, id),
        _ => false,
    }
}
