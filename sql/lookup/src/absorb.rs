//! Finds the lookups whose own aggregates merge an aggregate table's facts.
//!
//! That holds if nothing else looks at a measure, and each call either is the measure's own function or cannot tell
//! how often a row is repeated.

use fulmar_functions::{Expr, Slot, slot_under};
use fulmar_state::Table;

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
        let fits = |argument: &Expr| {
            let measure = slot_under(argument).and_then(measure);
            (measure.is_some() || is_blind(argument)) && call.function.absorbs(measure, argument.ty, false)
        };
        call.filter.iter().all(is_blind) && call.argument.as_ref().is_some_and(fits)
    };
    per_row.iter().all(|step| matches!(step, Step::Filter(expr) | Step::Map(_, expr) if is_blind(expr)))
        && fold.keys.iter().all(|&key| measure(key).is_none())
        && fold.calls.iter().all(suits)
}
