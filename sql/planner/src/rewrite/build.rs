//! Pieces of plans that several rewrites build.

use fulmar_binder::{Frame, FrameBound, FrameUnits, Plan, SortKey, WindowCall};
use fulmar_functions::{Expr, ExprKind, Slot, WindowFunction, clause};
use fulmar_types::{Error, Result, Type, Value};

use crate::Slots;

pub fn same(left: Expr, right: Expr) -> Expr {
    Expr::predicate(ExprKind::Same(Box::new(left), Box::new(right)))
}

/// Numbers the rows of each partition into `slot`.
pub fn row_numbers(input: Plan, partition: Vec<Expr>, order: Vec<SortKey>, slot: Slot) -> Plan {
    let call = WindowCall {
        function: WindowFunction::RowNumber,
        args: Vec::new(),
        filter: None,
        frame: Frame {
            units: FrameUnits::Rows,
            start: FrameBound::Unbounded,
            end: FrameBound::CurrentRow,
            exclusion: None,
        },
        ty: Type::Int8,
    };
    Plan::Window { input: Box::new(input), partition, order, calls: vec![(slot, call)] }
}

/// A scan of shared subplan `id` that yields copies of `columns` in new slots, and those slots.
pub fn shared_scan(id: u32, columns: &[(Slot, Type)], slots: &mut Slots) -> (Plan, Vec<Slot>) {
    let columns: Vec<_> = columns.iter().map(|&(slot, ty)| (slots.copy(slot), slot, ty)).collect();
    let copies = columns.iter().map(|&(copy, ..)| copy).collect();
    (Plan::CteScan { id, columns }, copies)
}

/// The distinct rows of `input`'s slots `from`, as `columns`.
pub fn distinct(input: Plan, from: &[Slot], columns: &[(Slot, Type)]) -> Plan {
    let keys = columns.iter().zip(from).map(|(&(slot, ty), &from)| (slot, Expr::slot(from, ty))).collect();
    Plan::Aggregate { input: Box::new(input), keys, calls: Vec::new() }
}

pub fn first_row(input: Plan) -> Plan {
    Plan::Limit { input: Box::new(input), offset: None, count: Some(Expr::literal(Value::Int(1), Type::Int8)) }
}

/// The value of a folded LIMIT or OFFSET; none for null.
pub fn row_count(expr: Option<&Expr>, clause: &str) -> Result<Option<i64>> {
    match expr.map(Expr::as_literal) {
        Some(Some(&Value::Int(count))) => clause::row_count(count, clause).map(Some),
        Some(None) => Err(Error::internal(format!("{clause} was not folded"))),
        _ => Ok(None),
    }
}
