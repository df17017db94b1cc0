//! Finds the lookups whose own aggregates merge an aggregate table's facts.
//!
//! That holds if nothing else looks at a measure, and each call either is the measure's own function or cannot tell
//! how often a row is repeated.

use fulmar_functions::{Aggregate, Expr, Slot, slot_under};
use fulmar_state::{Measure, Table};

use crate::lookup::{Call, Fold, Step};

/// `columns` pairs the slots that are read with their positions.
pub(crate) fn absorbs(table: &Table, columns: &[(Slot, usize)], per_row: &[Step], fold: &Fold) -> bool {
    let is_plain =
        |&(_, position): &(Slot, usize)| table.columns.get(position).is_some_and(|it| !it.ty.has_unlike_equals());
    if !table.is_aggregate() || !columns.iter().all(is_plain) {
        return false;
    }
    let measure = |slot: Slot| table.columns[columns.iter().find(|(of, _)| *of == slot)?.1].measure;
    let is_blind = |expr: &Expr| expr.slots().into_iter().all(|slot| measure(slot).is_none());
    let suits = |call: &Call| {
        use Aggregate::{BitAnd, BitOr, BoolAnd, BoolOr, Max, Min, Sum};
        let fits = |argument: &Expr| match (call.function, slot_under(argument).and_then(measure)) {
            (Min, Some(Measure::Min)) | (Max, Some(Measure::Max)) | (BitOr, Some(Measure::BitOr)) => true,
            (Sum, Some(Measure::Sum)) => !argument.ty.is_float(),
            (Min | Max | BoolAnd | BoolOr | BitAnd | BitOr, None) => is_blind(argument),
            _ => false,
        };
        call.filter.iter().all(is_blind) && call.argument.as_ref().is_some_and(fits)
    };
    per_row.iter().all(|step| matches!(step, Step::Filter(expr) | Step::Map(_, expr) if is_blind(expr)))
        && fold.keys.iter().all(|&key| measure(key).is_none())
        && fold.calls.iter().all(suits)
}
