//! Answers `count`, `min` and `max` for whole tablets from the catalog's zone maps, with no I/O.

use fulmar_binder::AggregateCall;
use fulmar_functions::{Aggregate, Slot};
use fulmar_planner::Scan;
use fulmar_tables::TabletScan;
use fulmar_types::{Result, Test, Type, Value, Zone, array_of};

use crate::chunk::Chunk;
use crate::run::GroupCounters;

/// Takes out the tablets whose zones settle every call, and gives the calls' states for them.
pub fn answer_tablets(
    scan: &Scan,
    calls: &[(Slot, AggregateCall)],
    tablets: &mut Vec<TabletScan>,
    counters: &GroupCounters,
) -> Result<Vec<Chunk>> {
    if !scan.residual.is_empty() {
        return Ok(Vec::new());
    }
    let mut states: Vec<Vec<Value>> = Vec::new();
    tablets.retain(|tablet| {
        let passes = |(position, test): &(usize, Test)| {
            own_zone(scan, tablet, *position).is_some_and(|zone| all_pass(test, zone))
        };
        let is_whole = !tablet.may_have_dead_rows() && scan.tests.iter().all(passes);
        let own = is_whole.then(|| calls.iter().map(|(_, call)| state(scan, tablet, call)).collect()).flatten();
        own.map(|own| states.push(own)).is_none()
    });
    if states.is_empty() {
        return Ok(Vec::new());
    }
    counters.tablets_from_metadata.add(states.len());
    let columns = calls.iter().enumerate().map(|(at, (_, call))| array_of(call.ty, states.iter().map(|row| &row[at])));
    Ok(vec![Chunk { columns: columns.collect::<Result<_>>()?, rows: states.len() }])
}

/// None if the catalog has only that of a file which the tablet shares.
fn own_zone<'a>(scan: &Scan, tablet: &'a TabletScan, position: usize) -> Option<&'a Zone> {
    let zone = tablet.zone(position).filter(|_| position < scan.table.columns.len());
    zone.filter(|zone| zone.rows == tablet.rows().len() as u64)
}

fn all_pass(test: &Test, zone: &Zone) -> bool {
    match test {
        Test::IsNull => zone.nulls == zone.rows,
        Test::NotNull => zone.nulls == 0,
        // An unknown bound is null, and fails.
        Test::Range(..) => zone.nulls == 0 && test.matches(&zone.min) && test.matches(&zone.max),
        _ => false,
    }
}

/// These calls' states are their results so far.
fn state(scan: &Scan, tablet: &TabletScan, call: &AggregateCall) -> Option<Value> {
    if call.distinct || call.filter.is_some() || !call.order.is_empty() {
        return None;
    }
    let Some(argument) = call.args.first() else { return Some(Value::Int(tablet.rows().len() as i64)) };
    let &(_, position) = scan.columns.iter().find(|(slot, _)| argument.as_slot() == Some(*slot))?;
    let zone = own_zone(scan, tablet, position)?;
    // A zone's bounds are values of its rows only where the column is stored as integers.
    let is_exact = |bound: &&Value| {
        zone.nulls == zone.rows
            || bound.physical_int().is_some()
            || (matches!(argument.ty, Type::Numeric(Some((..=18, _))))
                && argument.ty.fixed_decimal().is_some()
                && !bound.is_null())
    };
    match call.function {
        Aggregate::Count => Some(Value::Int((zone.rows - zone.nulls) as i64)),
        Aggregate::Min => Some(&zone.min).filter(is_exact).cloned(),
        Aggregate::Max => Some(&zone.max).filter(is_exact).cloned(),
        _ => None,
    }
}
