//! Finds the scans of aggregate tables whose facts need no merging, because an aggregate above does the same work.
//!
//! That holds if nothing between the two looks at a measure, and each call either is the measure's own function or
//! cannot tell how often a row is repeated.

use std::collections::HashMap;

use fulmar_binder::{AggregateCall, JoinKind};
use fulmar_functions::{Expr, Slot, slot_under};
use fulmar_state::Measure;
use fulmar_types::Type;

use crate::rewrite::equal_means_identical;
use crate::{Node, Op, Scan};

pub fn mark_absorbed(node: &mut Node) {
    node.inputs_mut().into_iter().for_each(mark_absorbed);
    let Op::Aggregate { input, keys, calls } = &mut node.op else { return };
    for candidate in candidates(input) {
        let is_absorbed =
            keys.iter().all(|(_, key)| candidate.is_blind(key)) && calls.iter().all(|(_, call)| candidate.suits(call));
        candidate.scan.absorbed = is_absorbed;
    }
}

/// A scan whose facts would each meet the same fate as their merged row, so far.
struct Candidate<'a> {
    scan: &'a mut Scan,
    /// The slots that hold its measures.
    measures: HashMap<Slot, Measure>,
}

fn candidates(node: &mut Node) -> Vec<Candidate<'_>> {
    let (mut found, read): (_, Vec<&Expr>) = match &mut node.op {
        Op::Scan(scan) => return Candidate::of(scan).into_iter().collect(),
        Op::Filter { input, terms } => (candidates(input), terms.iter().collect()),
        Op::Map { input, exprs } => {
            let mut found = candidates(input);
            let copies = exprs.iter().filter_map(|(slot, expr)| Some((*slot, expr.as_slot()?)));
            for (copy, original) in copies {
                for Candidate { measures, .. } in &mut found {
                    measures.extend(measures.get(&original).map(|&measure| (copy, measure)));
                }
            }
            (found, exprs.iter().map(|(_, expr)| expr).filter(|expr| expr.as_slot().is_none()).collect())
        }
        Op::Join(join) if join.kind != JoinKind::Full => {
            let mut found = candidates(&mut join.left);
            if join.kind == JoinKind::Inner {
                found.extend(candidates(&mut join.right));
            }
            (found, join.keys.iter().flat_map(|key| [&key.left, &key.right]).chain(&join.residual).collect())
        }
        _ => return Vec::new(),
    };
    found.retain(|candidate| read.iter().all(|expr| candidate.is_blind(expr)));
    found
}

impl<'a> Candidate<'a> {
    fn of(scan: &'a mut Scan) -> Option<Self> {
        if !scan.table.is_aggregate() {
            return None;
        }
        let mut measures = HashMap::new();
        for &(slot, position) in &scan.columns {
            let column = scan.table.columns.get(position)?;
            // A key's float sum is rounded before a query adds it, and its intervals have no bound that is cheap to prove.
            let is_exact = column.ty.is_integer() || matches!(column.ty, Type::Numeric(_));
            match column.measure {
                Some(Measure::Sum) if !is_exact => return None,
                Some(measure) => _ = measures.insert(slot, measure),
                None if !equal_means_identical(column.ty) => return None,
                None => {}
            }
        }
        let candidate = Self { scan, measures };
        candidate.scan.filters.iter().all(|term| candidate.is_blind(term)).then_some(candidate)
    }

    /// Whether the expression has one value for all the facts of a key.
    fn is_blind(&self, expr: &Expr) -> bool {
        !expr.is_volatile()
            && !expr.contains(&|part| part.as_slot().is_some_and(|slot| self.measures.contains_key(&slot)))
    }

    fn suits(&self, call: &AggregateCall) -> bool {
        if !call.filter.iter().chain(call.order.iter().map(|key| &key.expr)).all(|expr| self.is_blind(expr)) {
            return false;
        }
        if call.args.iter().all(|arg| self.is_blind(arg)) {
            return call.function.absorbs(None, call.ty, call.distinct);
        }
        let [arg] = &call.args[..] else { return false };
        let measure = slot_under(arg).and_then(|slot| self.measures.get(&slot).copied());
        measure.is_some() && call.function.absorbs(measure, arg.ty, call.distinct)
    }
}
