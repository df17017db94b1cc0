//! Keeps out of a shared subplan the rows that none of its readers wants.
//!
//! If every reader tests a column, a row must pass one of those tests. The readers keep their own.

use std::collections::BTreeMap;

use fulmar_binder::Plan;
use fulmar_functions::{Expr, Slot, can_fail};

use super::predicate::conjuncts;
use super::pushdown::push_down;
use crate::tree;

/// Past this many different tests of a column, their union costs more than it is likely to save.
const MAX_ALTERNATIVES: usize = 16;

/// One reader's tests of single columns, by the body's slots.
type Tests = BTreeMap<Slot, Vec<Expr>>;

/// Predicates must have been pushed down.
pub fn narrow_shared(plan: &mut Plan) {
    let Plan::With { id, body, input } = plan else { return plan.inputs_mut().into_iter().for_each(narrow_shared) };
    narrow_shared(input);
    let mut readers = Vec::new();
    find_readers(input, *id, &mut readers);
    let columns = readers.first().into_iter().flat_map(Tests::keys);
    let wanted: Vec<_> = columns.filter_map(|column| any_test(&readers, *column)).collect();
    if !wanted.is_empty() && !body.is_volatile() {
        **body = push_down(tree::take(body).filter(Expr::all(wanted)));
    }
    narrow_shared(body);
}

fn find_readers(plan: &mut Plan, id: u32, readers: &mut Vec<Tests>) {
    match plan {
        Plan::Filter { input, predicate }
            if let Plan::CteScan { id: read, columns } = &**input
                && *read == id =>
        {
            let sources = columns.iter().map(|&(slot, source, _)| (slot, source)).collect();
            let mut tests = Tests::new();
            for mut term in conjuncts(predicate.clone()) {
                tree::rename(&mut term, &sources);
                if let ([source], false) = (&term.slots()[..], can_fail(&term) || term.is_volatile()) {
                    tests.entry(*source).or_default().push(term);
                }
            }
            readers.push(tests);
        }
        Plan::CteScan { id: read, .. } if *read == id => readers.push(Tests::new()),
        _ => plan.inputs_mut().into_iter().for_each(|input| find_readers(input, id, readers)),
    }
}

fn any_test(readers: &[Tests], column: Slot) -> Option<Expr> {
    let mut alternatives = Vec::new();
    for reader in readers {
        let test = Expr::all(reader.get(&column)?.clone());
        if !alternatives.contains(&test) {
            alternatives.push(test);
        }
        if alternatives.len() > MAX_ALTERNATIVES {
            return None;
        }
    }
    Some(Expr::any(alternatives))
}
