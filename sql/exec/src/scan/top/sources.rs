//! Finds the scans whose columns are the first keys of a top-k.

use std::cmp::Ordering;

use fulmar_binder::{JoinKind, SortKey};
use fulmar_functions::{Expr, Slot, slot_under};
use fulmar_planner::{Node, Op, Scan};
use fulmar_types::{Type, Value};

pub struct KeySource<'a> {
    pub node: &'a Node,
    pub scan: &'a Scan,
    /// At least the first.
    pub keys: Vec<ScanKey>,
}

#[derive(Clone, Copy)]
pub struct ScanKey {
    /// In the table.
    pub position: usize,
    pub descending: bool,
    pub nulls_first: bool,
}

impl ScanKey {
    pub fn compare(self, a: &Value, b: &Value) -> Ordering {
        let (order, is_reversed) = match (a.is_null(), b.is_null()) {
            (false, false) => (a.cmp(b), self.descending),
            (a, b) => (a.cmp(&b), self.nulls_first),
        };
        if is_reversed { order.reverse() } else { order }
    }
}

/// Only the scans that stream into the top-k, since any other ends before there is a threshold.
pub fn sources<'a>(input: &'a Node, keys: &[SortKey]) -> Vec<KeySource<'a>> {
    if keys.iter().any(|key| key.expr.is_volatile()) {
        return Vec::new();
    }
    trace(input, keys.iter().map_while(|key| slot_of(&key.expr)).collect(), keys)
}

fn trace<'a>(node: &'a Node, slots: Vec<Slot>, keys: &[SortKey]) -> Vec<KeySource<'a>> {
    // A volatile call must see every row.
    let is_stable = |exprs: &[Expr]| !exprs.iter().any(Expr::is_volatile);
    match &node.op {
        _ if slots.is_empty() => Vec::new(),
        Op::Scan(scan) if !scan.table.is_aggregate() && is_stable(&scan.filters) => {
            let key = |(slot, &SortKey { descending, nulls_first, .. }): (Slot, &SortKey)| {
                let &(_, position) = scan.columns.iter().find(|(own, _)| *own == slot)?;
                Some(ScanKey { position, descending, nulls_first })
            };
            let keys: Vec<_> = slots.into_iter().zip(keys).map_while(key).collect();
            if keys.is_empty() { Vec::new() } else { vec![KeySource { node, scan, keys }] }
        }
        Op::With { input, .. } => trace(input, slots, keys),
        Op::Filter { input, terms } if is_stable(terms) => trace(input, slots, keys),
        Op::Map { input, exprs } if !exprs.iter().any(|(_, expr)| expr.is_volatile()) => {
            let source = |slot| exprs.iter().find(|(own, _)| *own == slot).map_or(Some(slot), |(_, it)| slot_of(it));
            trace(input, slots.into_iter().map_while(source).collect(), keys)
        }
        Op::UnionAll { inputs, columns } => {
            let at: Vec<_> = slots.iter().map_while(|slot| columns.iter().position(|(own, _)| own == slot)).collect();
            inputs.iter().flat_map(|(input, own)| trace(input, at.iter().map(|&at| own[at]).collect(), keys)).collect()
        }
        Op::Join(join)
            if is_stable(&join.residual)
                && !join.keys.iter().any(|key| key.left.is_volatile() || key.right.is_volatile()) =>
        {
            match (join.kind, join.build_left) {
                (JoinKind::Inner, true) => trace(&join.right, slots, keys),
                (JoinKind::Full | JoinKind::Single, _) | (_, true) => Vec::new(),
                (_, false) => trace(&join.left, slots, keys),
            }
        }
        _ => Vec::new(),
    }
}

/// The slot that `expr` is, if tests and [`Value`]s order it as ORDER BY does.
fn slot_of(expr: &Expr) -> Option<Slot> {
    let is_text = |ty| matches!(ty, Type::Text | Type::Varchar(_));
    match expr.ty {
        ty if is_text(ty) => slot_under(expr).filter(|_| !expr.contains(&|part| !is_text(part.ty))),
        Type::Bool | Type::Float4 | Type::Float8 | Type::Numeric(_) | Type::Uuid | Type::Bytea => expr.as_slot(),
        Type::Date | Type::Time(_) | Type::Timestamp(_) | Type::Timestamptz(_) => expr.as_slot(),
        ty => expr.as_slot().filter(|_| ty.is_integer()),
    }
}
