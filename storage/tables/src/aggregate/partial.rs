//! The measures' algebra. Merging is commutative and associative and cannot fail.

use std::cmp::Ordering;
use std::mem;

use fulmar_state::{Measure, Table};
use fulmar_types::{Result, Type, Value, apply_modifier, sketch};
use serde::{Deserialize, Serialize};

use super::exact::{Exact, WideInterval};

/// One measure over some facts, with all that a later merge needs.
// Stored by position: add variants at the end.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Partial {
    /// Null if every fact's value is. Otherwise never the state of a `last`, which [`Rule::place`] sees to.
    Value(Value),
    Decimal(Exact<10>),
    Binary(Exact<2>),
    Interval(WideInterval),
    /// In a file, no id means that of the row.
    Last {
        value: Value,
        order: Value,
        id: Option<u64>,
    },
}

impl Default for Partial {
    fn default() -> Self {
        Self::Value(Value::Null)
    }
}

/// How one column merges.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rule {
    pub measure: Measure,
    pub ty: Type,
    /// The position of the column that orders a `last`.
    pub order_by: Option<usize>,
}

impl Rule {
    /// None for a key column, and for the row id.
    pub fn of(table: &Table, position: usize) -> Option<Self> {
        let column = table.columns.get(position)?;
        let measure = column.measure?;
        let order_by = match measure {
            Measure::Last { order_by } => order_by.and_then(|id| table.position_of_id(id)),
            _ => None,
        };
        Some(Self { measure, ty: column.ty, order_by })
    }

    pub fn is_last(&self) -> bool {
        matches!(self.measure, Measure::Last { .. })
    }

    /// Completes a cell with what its row implies. `column` gives the row's value at a position.
    #[inline]
    pub fn place(&self, cell: Partial, row_id: u64, column: impl FnOnce(usize) -> Value) -> Partial {
        match cell {
            Partial::Value(value) if self.is_last() && !value.is_null() => {
                Partial::Last { value, order: self.order_by.map_or(Value::Null, column), id: Some(row_id) }
            }
            Partial::Last { value, order, id: None } => Partial::Last { value, order, id: Some(row_id) },
            cell => cell,
        }
    }

    /// Both must have been placed.
    pub fn merge(&self, state: &mut Partial, other: Partial) {
        if other.is_null() {
            return;
        }
        match (self.measure, &mut *state, other) {
            (_, Partial::Value(Value::Null), other) => *state = other,
            (Measure::Sum, Partial::Value(Value::Int(sum)), Partial::Value(Value::Int(term)))
                if let Some(total) = sum.checked_add(term) =>
            {
                *sum = total;
            }
            (Measure::Sum, _, other) => {
                *state = mem::take(state).widened();
                match (state, other.widened()) {
                    (Partial::Decimal(sum), Partial::Decimal(term)) => sum.add(&term),
                    (Partial::Binary(sum), Partial::Binary(term)) => sum.add(&term),
                    (Partial::Interval(sum), Partial::Interval(term)) => sum.add(&term),
                    _ => debug_assert!(false, "the terms of a sum are of one family"),
                }
            }
            (Measure::Min | Measure::Max, Partial::Value(best), Partial::Value(value)) => {
                let wanted = if self.measure == Measure::Min { Ordering::Less } else { Ordering::Greater };
                if total_order(&value, best, self.ty) == wanted {
                    *best = value;
                }
            }
            (Measure::BitOr, Partial::Value(Value::Int(bits)), Partial::Value(Value::Int(more))) => *bits |= more,
            (Measure::SketchUnion, Partial::Value(Value::Bytes(union)), Partial::Value(Value::Bytes(more))) => {
                *union = sketch::union(self.ty, union, &more);
            }
            (Measure::Last { .. }, _, other) => {
                if other.rank() > state.rank() {
                    *state = other;
                }
            }
            _ => debug_assert!(false, "a value does not fit its measure"),
        }
    }

    /// As [`Rule::merge`], but a sketch is not copied at each step.
    #[inline]
    pub fn merge_all(&self, cells: impl Iterator<Item = Result<Partial>>) -> Result<Partial> {
        let mut state = Partial::default();
        let mut union = None;
        for cell in cells {
            match (self.measure, &state, cell?) {
                (Measure::SketchUnion, Partial::Value(Value::Bytes(first)), Partial::Value(Value::Bytes(more))) => {
                    let begin = || {
                        let mut union = sketch::Union::new(self.ty);
                        union.add(first);
                        union
                    };
                    union.get_or_insert_with(begin).add(&more);
                }
                (.., cell) => self.merge(&mut state, cell),
            }
        }
        Ok(union.map_or(state, |union| Partial::Value(Value::Bytes(union.to_bytes()))))
    }

    /// The value that a query sees. None if it is beyond the column's type.
    pub fn narrow(&self, state: &Partial) -> Option<Value> {
        match state {
            Partial::Value(Value::Int(sum)) if self.measure == Measure::Sum => self.fitting_int(*sum),
            Partial::Value(value) | Partial::Last { value, .. } => Some(value.clone()),
            Partial::Decimal(sum) if self.ty.is_integer() => self.fitting_int(sum.to_numeric()?.to_i64()?),
            Partial::Decimal(sum) => apply_modifier(Value::Numeric(sum.to_numeric()?), self.ty, false).ok(),
            Partial::Binary(sum) => sum.to_float(self.ty == Type::Float4).map(Value::Float),
            Partial::Interval(sum) => sum.to_interval().map(Value::Interval),
        }
    }

    fn fitting_int(&self, sum: i64) -> Option<Value> {
        match self.ty {
            Type::Int2 => i16::try_from(sum).is_ok().then_some(Value::Int(sum)),
            Type::Int4 => i32::try_from(sum).is_ok().then_some(Value::Int(sum)),
            // A stored sum of integers outlives its column's widening to numeric.
            _ => apply_modifier(Value::Int(sum), self.ty, false).ok(),
        }
    }

    /// The inverse of [`Rule::place`]: the least that a row must hold. `row_id` is None if the row's id is yet to be
    /// given, and will stand for all its facts.
    pub fn reduce(&self, state: Partial, row_id: Option<u64>, column: impl FnOnce(usize) -> Value) -> Cell {
        match state {
            Partial::Last { value, order, id } => {
                let id = id.filter(|&id| row_id.is_some_and(|row_id| row_id != id));
                if id.is_none() && order.identical(&self.order_by.map_or(Value::Null, column)) {
                    return Cell::Plain(value);
                }
                Cell::Partial(Partial::Last { value, order, id })
            }
            state => match (self.narrow(&state), &state) {
                (Some(Value::Float(rounded)), Partial::Binary(sum)) if Exact::of_float(rounded) != *sum => {
                    Cell::Partial(state)
                }
                (Some(value), _) => Cell::Plain(value),
                (None, _) => Cell::Partial(state),
            },
        }
    }
}

/// A merged measure on its way to a file.
pub(super) enum Cell {
    /// The declared type loses nothing.
    Plain(Value),
    Partial(Partial),
}

impl Partial {
    #[inline]
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Value(Value::Null))
    }

    /// A sum in the form that cannot overflow.
    pub fn widened(self) -> Self {
        match self {
            Self::Value(Value::Int(term)) => Self::Decimal(Exact::of_numeric(&term.into())),
            Self::Value(Value::Numeric(term)) => Self::Decimal(Exact::of_numeric(&term)),
            Self::Value(Value::Float(term)) => Self::Binary(Exact::of_float(term)),
            Self::Value(Value::Interval(term)) => Self::Interval(WideInterval::of(term)),
            other => other,
        }
    }

    /// The greatest is last. A fact with no order value loses to any that has one.
    fn rank(&self) -> Option<(Option<&Value>, Option<u64>)> {
        let Self::Last { order, id, .. } = self else { return None };
        Some(((!order.is_null()).then_some(order), *id))
    }
}

/// SQL's order, with ties such as `1.0` and `1.00` broken so that the order of the facts cannot show.
fn total_order(a: &Value, b: &Value, ty: Type) -> Ordering {
    match (a, b) {
        (Value::Text(a), Value::Text(b)) if ty == Type::Char(None) => {
            (a.trim_end_matches(' '), a).cmp(&(b.trim_end_matches(' '), b))
        }
        _ => a.cmp(b).then_with(|| match (a, b) {
            (Value::Float(a), Value::Float(b)) => a.total_cmp(b),
            (Value::Numeric(a), Value::Numeric(b)) => a.scale().cmp(&b.scale()),
            (Value::Interval(a), Value::Interval(b)) => (a.months, a.days).cmp(&(b.months, b.days)),
            _ => Ordering::Equal,
        }),
    }
}
