//! Picks the conditions that a seek can answer.

use std::ops::{Bound, Range};

use fulmar_functions::{Expr, ExprKind, Quantifier, Slot, slot_under};
use fulmar_state::Table;
use fulmar_types::CompareOp;

use crate::lookup::{Constants, is_constant};

/// IN lists that multiply out to more keys than this are left to a scan.
pub(crate) const MAX_KEYS: usize = 1024;
/// An OR that must also be evaluated for each row may have this many arms.
const MAX_FILTERING_ARMS: usize = 32;

/// Values are given as indexes of the lookup's constants.
#[derive(Debug)]
pub(crate) struct Key {
    /// The unique key that `equal` covers. Without one it covers the start of the sort order.
    pub unique: Option<usize>,
    /// For each column, the values that it may have. Each range starts where the one before it ends.
    pub equal: Vec<Range<usize>>,
    /// The constants in `equal` that are arrays of values, from `= ANY`.
    pub arrays: Vec<usize>,
    /// The indexes into `equal` whose values come from the arms of one OR, and so are chosen together.
    pub paired: Vec<usize>,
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
    values: Vec<&'a Expr>,
    /// Whether the one value is an array of them.
    is_array: bool,
    /// If the conjunct is an OR with a value in each arm: the most terms that an arm has.
    arm_terms: Option<usize>,
}

impl Key {
    /// Gives the key and the indexes of the `conjuncts` that it answers. `scan` pairs slots with positions.
    pub fn choose(
        table: &Table,
        scan: &[(Slot, usize)],
        conjuncts: &[(usize, &Expr)],
        constants: &mut Constants,
    ) -> Option<(Self, Vec<usize>)> {
        let mut conditions: Vec<_> =
            conjuncts.iter().filter_map(|&(index, expr)| Condition::of(index, expr, scan)).collect();
        let mut of_arms = conjuncts.iter().map(|&(index, expr)| Condition::of_arms(index, expr, scan));
        conditions.extend(of_arms.find(|found| !found.is_empty()).unwrap_or_default());
        let find = |position: usize, ops: &[CompareOp]| {
            let fitting = conditions.iter().filter(|found| found.position == position && ops.contains(&found.op));
            fitting.min_by_key(|found| (found.is_array, found.values.len()))
        };
        let equalities = |columns: &[usize]| {
            let (mut keys, mut has_arms) = (1_usize, false);
            let within_limit = |found: &&Condition| {
                if found.arm_terms.is_none() || !std::mem::replace(&mut has_arms, true) {
                    keys = keys.saturating_mul(found.values.len());
                }
                keys <= MAX_KEYS
            };
            let found = columns.iter().map_while(|&position| find(position, &[CompareOp::Eq]));
            found.take_while(within_limit).collect::<Vec<_>>()
        };

        let covered =
            table.keys.iter().map(|key| Some(equalities(&key.columns)).filter(|all| all.len() == key.columns.len()));
        let cost = |(key, equal): &(usize, Vec<&Condition>)| {
            (equal.iter().map(|found| found.values.len()).fold(1, usize::saturating_mul), !table.is_sorted_by(*key))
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

        let paired: Vec<_> = (0..equal.len()).filter(|&column| equal[column].arm_terms.is_some()).collect();
        let is_answered = |found: &&Condition| found.arm_terms.is_none_or(|terms| terms == paired.len());
        if equal.iter().any(|found| !is_answered(found) && found.values.len() > MAX_FILTERING_ARMS) {
            return None;
        }
        let answered = equal.iter().copied().filter(is_answered).chain(low).chain(high);
        let used: Vec<usize> = answered.map(|found| found.conjunct).collect();
        let ranges: Vec<_> = equal.iter().map(|found| constants.add_all(&found.values)).collect();
        let arrays = equal.iter().zip(&ranges).filter(|(found, _)| found.is_array).map(|(_, at)| at.start).collect();
        let mut add = |value: &Expr| constants.add(value.clone());
        let mut bound = |found: Option<&Condition>| match found {
            None => Bound::Unbounded,
            Some(Condition { op: CompareOp::Gt | CompareOp::Lt, values, .. }) => Bound::Excluded(add(values[0])),
            Some(Condition { values, .. }) => Bound::Included(add(values[0])),
        };
        let range = (bound(low), bound(high));
        let prunes = |found: &&Condition| {
            let partitions = table.partition_by.iter().any(|term| term.column() == found.position);
            partitions && found.values.len() == 1 && !found.is_array && !used.contains(&found.conjunct)
        };
        let pruning = conditions.iter().filter(prunes).map(|found| (found.position, found.op, add(found.values[0])));
        Some((Self { unique, equal: ranges, arrays, paired, range, pruning: pruning.collect() }, used))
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
        let is_array = matches!(expr.kind, ExprKind::Quantified(..));
        Some(Self { conjunct, position, op, values: values.iter().collect(), is_array, arm_terms: None })
    }

    /// One for each column that every arm of an OR holds equal to a value, as in `(a, b) IN ((1, 2), (3, 4))`.
    fn of_arms(conjunct: usize, expr: &'a Expr, scan: &[(Slot, usize)]) -> Vec<Self> {
        let ExprKind::Or(arms) = &expr.kind else { return Vec::new() };
        let terms =
            |arm: &'a Expr| if let ExprKind::And(terms) = &arm.kind { terms } else { std::slice::from_ref(arm) };
        let is_equality = |found: &Self| found.op == CompareOp::Eq && found.values.len() == 1 && !found.is_array;
        let equalities = |arm| terms(arm).iter().filter_map(|term| Self::of(conjunct, term, scan)).filter(is_equality);
        let arm_terms = arms.iter().map(|arm| terms(arm).len()).max();
        let in_every_arm = |first: Self| {
            let value = |arm| Some(equalities(arm).find(|found| found.position == first.position)?.values[0]);
            Some(Self { values: arms.iter().map(value).collect::<Option<_>>()?, arm_terms, ..first })
        };
        arms.iter().take(1).flat_map(equalities).filter_map(in_every_arm).collect()
    }
}
