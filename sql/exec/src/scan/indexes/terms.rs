//! Finds the parts of a scan's predicate that its table's indexes can answer.

use fulmar_functions::{Expr, ExprKind};
use fulmar_planner::{Scan, split_tests};
use fulmar_state::Table;
use fulmar_types::{Test, TextTest, Type, Value};

use super::tree::Tree;

/// One of the conditions that a row must pass. Its leaves name columns by position.
pub struct Term {
    pub tree: Tree<(usize, Test)>,
    pub source: Source,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// It stands for the test at this place among a reader's.
    Test(usize),
    /// It equals the residual predicate at this place.
    Residual(usize),
    /// A residual predicate implies it.
    Implied,
}

/// `tests` are the scan's own, and then its joins'.
pub fn of_tests(table: &Table, tests: &[(usize, Test)]) -> Vec<Term> {
    let indexed = table.indexed_positions();
    let term = |(place, (position, test)): (usize, &(usize, Test))| {
        Some(Term { tree: leaf(table, &indexed, *position, test)?, source: Source::Test(place) })
    };
    tests.iter().enumerate().filter_map(term).collect()
}

pub fn of_residual(scan: &Scan) -> Vec<Term> {
    let indexed = scan.table.indexed_positions();
    let term = |(place, predicate)| {
        let mut is_exact = true;
        let tree = tree_of(scan, &indexed, predicate, &mut is_exact)?;
        Some(Term { tree, source: if is_exact { Source::Residual(place) } else { Source::Implied } })
    };
    scan.residual.iter().enumerate().filter(|_| !indexed.is_empty()).filter_map(term).collect()
}

/// The indexes that the scan may use.
pub fn index_names(scan: &Scan) -> Vec<&str> {
    let table = &*scan.table;
    let terms: Vec<_> = of_tests(table, &scan.tests).into_iter().chain(of_residual(scan)).collect();
    let tested = terms.iter().flat_map(|term| term.tree.leaves()).map(|(position, _)| *position);
    let indexed = table.indexed_positions();
    let joined = scan.join_filters.iter().map(|&(_, position)| position).filter(|position| indexed.contains(position));
    let ids: Vec<_> = tested.chain(joined).map(|position| table.columns[position].id).collect();
    let used = table.indexes.iter().filter(|index| index.inverted_columns().any(|id| ids.contains(&id)));
    used.map(|index| index.name.as_str()).collect()
}

/// A tree that passes every row that the predicate does. Clears `is_exact` if it may pass others.
fn tree_of(scan: &Scan, indexed: &[usize], predicate: &Expr, is_exact: &mut bool) -> Option<Tree<(usize, Test)>> {
    let conjuncts = match &predicate.kind {
        ExprKind::And(conjuncts) => conjuncts,
        _ => std::slice::from_ref(predicate),
    };
    let (tests, others) = split_tests(conjuncts);
    let tests = tests.iter().map(|(slot, test)| {
        let &(_, position) = scan.columns.iter().find(|(own, _)| own == slot)?;
        leaf(&scan.table, indexed, position, test)
    });
    let others = others.iter().map(|other| match &other.kind {
        ExprKind::And(_) => tree_of(scan, indexed, other, is_exact),
        ExprKind::Or(terms) => {
            terms.iter().map(|term| tree_of(scan, indexed, term, is_exact)).collect::<Option<_>>().map(Tree::Any)
        }
        _ => None,
    });
    let parts: Vec<_> = tests.chain(others).collect();
    *is_exact &= parts.iter().all(Option::is_some);
    Tree::all(parts.into_iter().flatten().collect())
}

/// Only for a test that need not try every value.
fn leaf(table: &Table, indexed: &[usize], position: usize, test: &Test) -> Option<Tree<(usize, Test)>> {
    let test = match test {
        _ if !indexed.contains(&position) => return None,
        Test::Text(TextTest { prefix, .. }) if prefix.as_ref().is_none_or(String::is_empty) => return None,
        Test::Ints(set) => {
            let ty = table.columns[position].ty;
            Test::In(set.few_keys()?.iter().map(|&key| key_as(ty, key)).collect::<Option<_>>()?)
        }
        _ => test.clone(),
    };
    Some(Tree::Leaf((position, test)))
}

fn key_as(ty: Type, key: i64) -> Option<Value> {
    match ty {
        Type::Date => key.try_into().ok().map(Value::Date),
        Type::Time(_) => Some(Value::Time(key)),
        Type::Timestamp(_) | Type::Timestamptz(_) => Some(Value::Timestamp(key)),
        _ => ty.is_integer().then_some(Value::Int(key)),
    }
}
