//! Takes predicates apart.

use fulmar_functions::{Expr, ExprKind, can_fail};
use fulmar_types::{CompareOp, Type, Value};

use crate::{SlotSet, tree};

/// `predicate`, with null turned to false.
pub fn is_true(predicate: Expr) -> Expr {
    Expr::predicate(ExprKind::Coalesce(vec![predicate, Expr::boolean(false)]))
}

/// `expr`, made null for the rows that fail `test` if it could raise an error for them.
pub fn only_where(test: Expr, expr: &Expr) -> Expr {
    if !can_fail(expr) || test == Expr::boolean(true) || test.is_volatile() {
        return expr.clone();
    }
    let otherwise = Box::new(Expr::literal(Value::Null, expr.ty));
    Expr { kind: ExprKind::Case { branches: vec![(test, expr.clone())], otherwise }, ty: expr.ty }
}

/// Whether the term looks a row's value up in the catalog. Tools apply such functions to system tables, and count on
/// the joins and other conditions to have left only the rows for which they do not fail.
pub fn is_late(term: &Expr) -> bool {
    // A join may have no other key.
    if as_equality(term).is_some_and(|(a, b, _)| !a.slots().is_empty() && !b.slots().is_empty()) {
        return false;
    }
    if let ExprKind::And(terms) = &term.kind {
        return terms.iter().any(is_late);
    }
    term.contains(&|part| {
        let looks_up = match &part.kind {
            ExprKind::Call(function, _) => function.reads_catalog,
            ExprKind::Cast { input, .. } => matches!(part.ty, Type::Reg(_)) && input.ty.is_string(),
            _ => false,
        };
        looks_up && !part.slots().is_empty()
    })
}

/// Whether a filter must see only the rows that all the joins below it yield.
pub fn stays_above_joins(predicate: &Expr) -> bool {
    predicate.is_volatile() || is_late(predicate)
}

/// The conjuncts of a predicate whose null counts as false, with those common to all arms of an OR drawn out.
pub fn conjuncts(predicate: Expr) -> Vec<Expr> {
    let mut terms = Vec::new();
    for term in predicate.into_conjuncts() {
        match term.kind {
            ExprKind::Coalesce(mut list) if list.len() == 2 && list[1] == Expr::boolean(false) => {
                terms.extend(conjuncts(list.swap_remove(0)));
            }
            ExprKind::Or(arms) => terms.extend(factor(arms)),
            _ => terms.push(term),
        }
    }
    terms
}

fn factor(arms: Vec<Expr>) -> Vec<Expr> {
    /// Comparing arms costs the square of their width.
    const MAX_TERMS: usize = 64;
    let mut arms: Vec<_> = arms.into_iter().map(Expr::into_conjuncts).collect();
    // A term that can fail may rely on the terms before it.
    let mut common: Vec<_> = arms.first().into_iter().flatten().take(MAX_TERMS).cloned().collect();
    common.retain(|term| !term.is_volatile() && !can_fail(term) && arms.iter().all(|arm| arm.contains(term)));
    for arm in &mut arms {
        arm.retain(|term| !common.contains(term));
    }
    if !arms.iter().any(Vec::is_empty) {
        common.push(Expr::any(arms.into_iter().map(Expr::all).collect()));
    }
    common
}

/// What an OR over several relations says about `slots` alone.
pub fn implied_for(term: &Expr, slots: &SlotSet) -> Option<Expr> {
    let ExprKind::Or(arms) = &term.kind else { return None };
    let implied = arms.iter().map(|arm| {
        let mut terms = arm.clone().into_conjuncts();
        terms.retain(|term| tree::reads_only(term, slots) && !term.is_volatile() && !can_fail(term));
        (!terms.is_empty()).then(|| Expr::all(terms))
    });
    implied.collect::<Option<_>>().map(Expr::any)
}

/// The two sides of an equality, and whether nulls are equal in it.
pub fn as_equality(term: &Expr) -> Option<(&Expr, &Expr, bool)> {
    match &term.kind {
        ExprKind::Compare(CompareOp::Eq, left, right) => Some((left, right, false)),
        ExprKind::Same(left, right) => Some((left, right, true)),
        _ => None,
    }
}

/// An equality between something of `left`'s and something of the other side's, in that order.
pub fn as_join_key<'a>(term: &'a Expr, left: &SlotSet) -> Option<(&'a Expr, &'a Expr, bool)> {
    let (a, b, nulls_equal) = as_equality(term).filter(|_| !term.is_volatile())?;
    let splits = |a: &Expr, b: &Expr| {
        tree::reads_any(a, left) && tree::reads_only(a, left) && !tree::reads_any(b, left) && !b.slots().is_empty()
    };
    [(a, b), (b, a)].into_iter().find(|(a, b)| splits(a, b)).map(|(a, b)| (a, b, nulls_equal))
}
