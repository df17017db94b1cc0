//! What a planner needs to know of an expression: whether storage can evaluate it, and whether it can fail.

use std::sync::Arc;

use fulmar_types::datetime::{split_timestamp, timestamp_is_finite, timestamp_to_date};
use fulmar_types::{CompareOp, Test, TextTest, Type, Value};
use hashbrown::HashSet;

use crate::cast::keeps_values;
use crate::scalar::datetime::Field;
use crate::scalar::text_test;
use crate::{ElementTest, Expr, ExprKind, Function, Quantifier, Slot};

/// A folded predicate as a test on one slot, if the two pass exactly the same rows.
pub fn as_test(predicate: &Expr) -> Option<(Slot, Test)> {
    match &predicate.kind {
        ExprKind::Slot(slot) => Some((*slot, Test::compare(CompareOp::Eq, Value::Bool(true)))),
        ExprKind::IsNull(input) => Some((slot_under(input)?, Test::IsNull)),
        ExprKind::Compare(op, left, right) => {
            comparison(*op, left, right).or_else(|| comparison(op.flip(), right, left))
        }
        ExprKind::Same(left, right) => {
            comparison(CompareOp::Eq, left, right).or_else(|| comparison(CompareOp::Eq, right, left))
        }
        ExprKind::InList(..) | ExprKind::Or(_) => {
            let (slot, mut values) = alternatives(predicate)?;
            values.retain(|value| !value.is_null());
            (!values.is_empty()).then_some((slot, Test::In(values)))
        }
        ExprKind::Call(function, args) => pattern(function, args).map(|(slot, test)| (slot, Test::Text(test))),
        ExprKind::Not(input) => negation(input),
        _ => None,
    }
}

fn negation(predicate: &Expr) -> Option<(Slot, Test)> {
    match &predicate.kind {
        ExprKind::Slot(slot) => Some((*slot, Test::compare(CompareOp::Eq, Value::Bool(false)))),
        ExprKind::IsNull(input) => Some((slot_under(input)?, Test::NotNull)),
        ExprKind::Call(function, args) => {
            let (slot, test) = pattern(function, args)?;
            Some((slot, Test::Text(test.negated())))
        }
        ExprKind::InList(input, _) if input.ty.is_string() => {
            let (slot, values) = alternatives(predicate)?;
            let bytes = |value| if let Value::Text(text) = value { Some(text.into_bytes()) } else { None };
            let set: HashSet<Vec<u8>> = values.into_iter().map(bytes).collect::<Option<_>>()?;
            Some((slot, Test::Text(TextTest::new(None, move |text| !set.contains(text)))))
        }
        _ => None,
    }
}

/// Whether a cast keeps the value and the order of everything.
fn is_exact(from: Type, to: Type) -> bool {
    let wider_integer = to.is_integer() && to.length() >= from.length();
    keeps_values(from, to) || (from.is_integer() && (wider_integer || to == Type::Numeric(None)))
}

/// The slot that `expr` is, under any casts that keep both value and order.
pub fn slot_under(expr: &Expr) -> Option<Slot> {
    match &expr.kind {
        ExprKind::Cast { input, .. } if is_exact(input.ty, expr.ty) => slot_under(input),
        _ => expr.as_slot(),
    }
}

fn comparison(op: CompareOp, column: &Expr, constant: &Expr) -> Option<(Slot, Test)> {
    let value = constant.as_literal().filter(|value| !value.is_null())?;
    match (&column.kind, column.ty, value) {
        (ExprKind::Cast { input, .. }, Type::Timestamp(_), &Value::Timestamp(micros)) if input.ty == Type::Date => {
            let op = match op {
                _ if !timestamp_is_finite(micros) || split_timestamp(micros).1 == 0 => op,
                CompareOp::Lt | CompareOp::LtEq => CompareOp::LtEq,
                CompareOp::Gt | CompareOp::GtEq => CompareOp::Gt,
                CompareOp::Eq | CompareOp::NotEq => return None,
            };
            Some((input.as_slot()?, Test::compare(op, Value::Date(timestamp_to_date(micros)))))
        }
        _ => Some((slot_under(column)?, Test::compare(op, value.clone()))),
    }
}

/// The slot and the constants of an IN list, or of a disjunction that amounts to one.
fn alternatives(predicate: &Expr) -> Option<(Slot, Vec<Value>)> {
    let listed = |input: &Expr, list: &[Expr]| {
        Some((slot_under(input)?, list.iter().map(|item| item.as_literal().cloned()).collect::<Option<_>>()?))
    };
    match &predicate.kind {
        ExprKind::InList(input, list) => listed(input, list),
        ExprKind::Compare(CompareOp::Eq, input, item) => listed(input, std::slice::from_ref(item)),
        ExprKind::Or(terms) => {
            let (slot, mut values) = alternatives(terms.first()?)?;
            for term in &terms[1..] {
                values.extend(alternatives(term).filter(|(other, _)| *other == slot)?.1);
            }
            Some((slot, values))
        }
        _ => None,
    }
}

fn pattern(function: &Function, args: &[Expr]) -> Option<(Slot, TextTest)> {
    let [text, pattern] = args else { return None };
    let test = text_test(function.name, pattern.as_literal()?)?;
    // A pattern sees the padding of `char(n)`, which is not stored.
    if let (ExprKind::Cast { input, .. }, Type::Char(None)) = (&text.kind, text.ty)
        && let Type::Char(Some(length)) = input.ty
    {
        let prefix = test.prefix.map(|prefix| prefix.trim_end_matches(' ').to_owned());
        let clue = test.clue.filter(|clue| !clue.literal.ends_with(b" "));
        let matches = move |stored: &[u8]| {
            let missing = (length as usize).saturating_sub(String::from_utf8_lossy(stored).chars().count());
            let mut padded = stored.to_vec();
            padded.resize(stored.len() + missing, b' ');
            (test.matches)(&padded)
        };
        return Some((input.as_slot()?, TextTest { prefix, clue, matches: Arc::new(matches) }));
    }
    Some((slot_under(text)?, test))
}

/// False only if no row can make the expression raise an error.
pub fn can_fail(expr: &Expr) -> bool {
    expr.contains(&|expr| match &expr.kind {
        ExprKind::Call(function, args) => function.fallible && !is_safe_call(expr, function, args),
        ExprKind::Quantified(Quantifier { test: ElementTest::Call { function, .. }, .. }, ..) => function.fallible,
        ExprKind::Cast { input, explicit } => !is_safe_cast(input.ty, expr.ty, *explicit),
        _ => false,
    })
}

fn is_safe_cast(from: Type, to: Type, explicit: bool) -> bool {
    match (from, to) {
        _ if is_exact(from, to) => true,
        _ if to.is_string() => explicit || to == to.base(),
        (Type::Float4, Type::Float8) | (Type::Bool, Type::Int4) | (Type::Int4, Type::Bool) => true,
        (Type::Timestamp(_), Type::Date | Type::Time(_)) => true,
        _ => (from.is_integer() && to.is_float()) || (from.fixed_decimal().is_some() && to == Type::Float8),
    }
}

/// Whether a numeric is always a small whole number or null, as most of `extract`'s fields are, even of infinity.
pub fn is_small_whole_number(expr: &Expr) -> bool {
    use Field::{Day, DayOfWeek, DayOfYear, Hour, IsoDayOfWeek, Minute, Month, Quarter, Week};
    let ExprKind::Call(function, args) = &expr.kind else { return false };
    let ("extract", [field, moment]) = (function.name, &args[..]) else { return false };
    matches!(moment.ty, Type::Date | Type::Timestamp(_) | Type::Timestamptz(_))
        && matches!(
            Field::constant(field),
            Some(Minute | Hour | Day | Week | Month | Quarter | DayOfWeek | IsoDayOfWeek | DayOfYear)
        )
}

/// Whether a fallible function's arguments rule its errors out.
fn is_safe_call(call: &Expr, function: &Function, args: &[Expr]) -> bool {
    match (function.name, args) {
        ("+" | "-" | "*", _) => call.ty == Type::Numeric(None) && digits(call).is_some(),
        ("/" | "%" | "mod", [_, divisor]) => matches!(divisor.as_literal(), Some(Value::Int(1..))),
        ("->" | "->>" | "#>" | "#>>" | "jsonb_extract_path" | "jsonb_extract_path_text", [json, ..]) => {
            json.ty == Type::Jsonb
        }
        ("substring" | "substr", [_, start]) => start.ty == Type::Int4,
        ("substring" | "substr", [_, _, count]) => matches!(count.as_literal(), Some(Value::Int(0..))),
        ("extract" | "date_part", [field, moment]) => {
            matches!(moment.ty, Type::Date | Type::Timestamp(_))
                && (function.name == "extract" || moment.ty != Type::Date)
                && Field::constant(field).is_some_and(|field| field.of_date(0).is_some())
        }
        (name, [_, pattern]) => pattern.as_literal().and_then(|pattern| text_test(name, pattern)).is_some(),
        _ => false,
    }
}

/// A bound on a numeric expression's digits before the point, if it has one far short of an overflow.
fn digits(expr: &Expr) -> Option<i32> {
    const INTEGER_DIGITS: i32 = 19;
    const SAFE_DIGITS: i32 = 10_000;
    let digits = match (&expr.kind, expr.ty) {
        (_, Type::Numeric(Some((precision, scale)))) => i32::from(precision) - i32::from(scale),
        (_, ty) if ty.is_integer() => INTEGER_DIGITS,
        (ExprKind::Literal(literal), _) => match &literal.0 {
            Value::Numeric(number) => number.weight().unwrap_or(0) + 1,
            _ => return None,
        },
        (ExprKind::Cast { input, .. }, Type::Numeric(None)) => digits(input)?,
        (ExprKind::Call(function, args), Type::Numeric(None)) if matches!(function.name, "+" | "-" | "*") => {
            args.iter().map(digits).sum::<Option<i32>>()?
        }
        _ => return None,
    };
    Some(digits.max(1)).filter(|&digits| digits < SAFE_DIGITS)
}
