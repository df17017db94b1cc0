//! Picks the conditions that a seek can answer.

use std::ops::{Bound, Range};

use fulmar_functions::{Expr, ExprKind, Quantifier, Slot, slot_under};
use fulmar_state::Table;
use fulmar_types::CompareOp;

use crate::lookup::{Constants, is_constant};

/// IN lists that multiply out to more keys than this are left to a scan.
pub(crate) const MAX_KEYS: usize = 1024;

/// Values are given as indexes of the lookup's constants.
#[derive(Debug)]
pub(crate) struct Key {
    /// The unique key that `equal` covers. Without one it covers the start of the sort order.
    pub unique: Option<usize>,
    /// For each column, the values that it may have. Each range starts where the one before it ends.
    pub equal: Vec<Range<usize>>,
    /// The constants in `equal` that are arrays of values, from `= ANY`.
    pub arrays: Vec<usize>,
    /// On the next column of the sort order.
    pub range: (Bound<usize>, Bound<usize>),
    /// Comparisons of partition columns, by position. They rule out tablets, and stay among the filters too.
    pub pruning: Vec<(usize, CompareOp, usize)>,
}

/// A conjunct that holds a column against constants: one of them, or for IN several under `Eq`.
struct Condition<'a> {
    conjunct: usize,
    position: usize,
    op: CompareOp,
    values: &'a [Expr],
    /// Whether the one value is an array of them.
    is_array: bool,
}

impl Key {
    /// Gives the key and the indexes of the `conjuncts` that it answers. `scan` pairs slots with positions.
    pub fn choose(
        table: &Table,
        scan: &[(Slot, usize)],
        conjuncts: &[(usize, &Expr)],
        constants: &mut Constants,
    ) -> Option<(Self, Vec<usize>)> {
        let conditions: Vec<_> =
            conjuncts.iter().filter_map(|&(index, expr)| Condition::of(index, expr, scan)).collect();
        let find = |position: usize, ops: &[CompareOp]| {
            let fitting = conditions.iter().filter(|found| found.position == position && ops.contains(&found.op));
            fitting.min_by_key(|found| (found.is_array, found.values.len()))
        };
        let equalities = |columns: &[usize]| {
            let mut keys = 1_usize;
            let within_limit = |found: &&Condition| {
                keys = keys.saturating_mul(found.values.len());
                keys <= MAX_KEYS
            };
            let found = columns.iter().map_while(|&position| find(position, &[CompareOp::Eq]));
            found.take_while(within_limit).collect::<Vec<_>>()
        };

        let covered =
            table.keys.iter().map(|key| Some(equalities(&key.columns)).filter(|all| all.len() == key.columns.len()));
        let cost = |(key, equal): &(usize, Vec<&Condition>)| {
            (equal.iter().map(|found| found.values.len()).product::<usize>(), !table.is_sorted_by(*key))
        };
        let (unique, equal) = match covered.enumerate().filter_map(|(key, all)| Some((key, all?))).min_by_key(cost) {
            Some((key, equal)) => (Some(key), equal),
            None => (None, equalities(&table.sort_by)),
        };
        let next = table.sort_by.get(equal.len()).filter(|_| unique.is_none());
        let low = next.and_then(|&next| find(next, &[CompareOp::Gt, CompareOp::GtEq]));
        let high = next.and_then(|&next| find(next, &[CompareOp::Lt, CompareOp::LtEq]));
        // A range alone is usually an analytical scan, unless it is a closed range of a unique key.
        let is_sorted_by_key = table.is_aggregate() || (0..table.keys.len()).any(|key| table.is_sorted_by(key));
        if equal.is_empty() && !(is_sorted_by_key && low.is_some() && high.is_some()) {
            return None;
        }

        let used: Vec<usize> = equal.iter().copied().chain(low).chain(high).map(|found| found.conjunct).collect();
        let ranges: Vec<_> = equal.iter().map(|found| constants.add_all(found.values)).collect();
        let arrays = equal.iter().zip(&ranges).filter(|(found, _)| found.is_array).map(|(_, at)| at.start).collect();
        let mut add = |value: &Expr| constants.add(value.clone());
        let mut bound = |found: Option<&Condition>| match found {
            None => Bound::Unbounded,
            Some(Condition { op: CompareOp::Gt | CompareOp::Lt, values, .. }) => Bound::Excluded(add(&values[0])),
            Some(Condition { values, .. }) => Bound::Included(add(&values[0])),
        };
        let range = (bound(low), bound(high));
        let prunes = |found: &&Condition| {
            let partitions = table.partition_by.iter().any(|term| term.column() == found.position);
            partitions && found.values.len() == 1 && !found.is_array && !used.contains(&found.conjunct)
        };
        let pruning = conditions.iter().filter(prunes).map(|found| (found.position, found.op, add(&found.values[0])));
        Some((Self { unique, equal: ranges, arrays, range, pruning: pruning.collect() }, used))
    }

    /// The positions of the columns that `equal`, and after it `range`, speak of.
    pub fn columns<'a>(&self, table: &'a Table) -> &'a [usize] {
        self.unique.map_or(&table.sort_by, |key| &table.keys[key].columns)
    }
}

impl<'a> Condition<'a> {
    fn of(conjunct: usize, expr: &'a Expr, scan: &[(Slot, usize)]) -> Option<Self> {
        let (column, op, values) = match &expr.kind {
            ExprKind::Compare(op, left, right) if is_constant(left) => {
                (right, op.flip(), std::slice::from_ref(&**left))
            }
            ExprKind::Compare(op, left, right) => (left, *op, std::slice::from_ref(&**right)),
            ExprKind::InList(input, list) if !list.is_empty() => (input, CompareOp::Eq, list.as_slice()),
            ExprKind::Quantified(Quantifier::IN, input, array) => {
                (input, CompareOp::Eq, std::slice::from_ref(&**array))
            }
            _ => return None,
        };
        let slot = slot_under(column).filter(|_| values.iter().all(is_constant))?;
        let &(_, position) = scan.iter().find(|(of, _)| *of == slot)?;
        Some(Self { conjunct, position, op, values, is_array: matches!(expr.kind, ExprKind::Quantified(..)) })
    }
}
