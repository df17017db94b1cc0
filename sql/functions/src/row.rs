//! Evaluates an expression for one row. This is the meaning that the vectorised evaluator is held to.

use fulmar_types::{CompareOp, Error, Result, Type, Value};
use smallvec::SmallVec;

use crate::delegate::delegated;
use crate::scalar::Call;
use crate::{Context, Expr, ExprKind, Function, Slot, cast_value};

pub fn eval_row(expr: &Expr, slots: &dyn Fn(Slot) -> Value, params: &[Value], context: &Context) -> Result<Value> {
    let eval = |expr: &Expr| eval_row(expr, slots, params, context);
    let eval_all = |list: &[Expr]| list.iter().map(eval).collect::<Result<SmallVec<[Value; 4]>>>();
    Ok(match &expr.kind {
        ExprKind::Slot(slot) => slots(*slot),
        ExprKind::Literal(literal) => literal.0.clone(),
        ExprKind::Param(index) => param(params, *index)?,
        ExprKind::Call(function, args) => {
            let types: SmallVec<[Type; 4]> = args.iter().map(|arg| arg.ty).collect();
            call(function, &Call { args: &eval_all(args)?, types: &types, result: expr.ty, context })?
        }
        ExprKind::Cast { input, explicit } => cast_value(eval(input)?, input.ty, expr.ty, *explicit, &context.style)?,
        ExprKind::Compare(op, left, right) => compare(*op, &eval(left)?, &eval(right)?),
        ExprKind::Same(left, right) => Value::Bool(eval(left)? == eval(right)?),
        ExprKind::InList(input, list) => in_list(&eval(input)?, &eval_all(list)?),
        ExprKind::Quantified(quantifier, value, array) => {
            let (args, types) = ([eval(value)?, eval(array)?], [value.ty, array.ty]);
            quantifier.eval(&Call { args: &args, types: &types, result: expr.ty, context })?
        }
        ExprKind::IsNull(input) => Value::Bool(eval(input)?.is_null()),
        ExprKind::Not(input) => not(&eval(input)?),
        ExprKind::And(terms) | ExprKind::Or(terms) => {
            let decisive = matches!(expr.kind, ExprKind::Or(_));
            let mut result = Value::Bool(!decisive);
            for term in terms {
                match eval(term)? {
                    Value::Bool(truth) if truth == decisive => return Ok(Value::Bool(decisive)),
                    Value::Null => result = Value::Null,
                    _ => {}
                }
            }
            result
        }
        ExprKind::Case { branches, otherwise } => {
            for (when, then) in branches {
                if matches!(eval(when)?, Value::Bool(true)) {
                    return eval(then);
                }
            }
            eval(otherwise)?
        }
        ExprKind::Coalesce(list) => {
            return list.iter().map(eval).find(|value| !matches!(value, Ok(Value::Null))).unwrap_or(Ok(Value::Null));
        }
    })
}

pub(crate) fn param(params: &[Value], index: usize) -> Result<Value> {
    params.get(index).cloned().ok_or_else(|| Error::internal(format!("parameter ${} has no value", index + 1)))
}

pub(crate) fn call(function: &Function, call: &Call<'_>) -> Result<Value> {
    if function.is_delegated { delegated(call, |call| call_body(function, &call)) } else { call_body(function, call) }
}

#[inline]
fn call_body(function: &Function, call: &Call<'_>) -> Result<Value> {
    match () {
        () if function.strict && call.args.iter().any(Value::is_null) => Ok(Value::Null),
        () if function.spreads => call_spread(function, call),
        () => (function.body)(call),
    }
}

/// A null array makes the result null, except that `format` takes it as an empty one.
fn call_spread(function: &Function, call: &Call<'_>) -> Result<Value> {
    let (mut args, mut types) = (call.args.to_vec(), call.types.to_vec());
    match (args.pop(), types.pop().and_then(Type::element)) {
        (Some(Value::Array(array)), Some(element)) => {
            args.extend_from_slice(&array.values);
            types.resize(args.len(), element);
        }
        _ if function.name == "format" => {}
        _ => return Ok(Value::Null),
    }
    if function.strict && args.iter().any(Value::is_null) {
        return Ok(Value::Null);
    }
    (function.body)(&Call { args: &args, types: &types, ..*call })
}

pub(crate) fn compare(op: CompareOp, left: &Value, right: &Value) -> Value {
    if left.is_null() || right.is_null() { Value::Null } else { Value::Bool(op.holds(left.cmp(right))) }
}

pub(crate) fn not(value: &Value) -> Value {
    if let Value::Bool(truth) = value { Value::Bool(!truth) } else { Value::Null }
}

pub(crate) fn in_list(value: &Value, list: &[Value]) -> Value {
    match () {
        () if list.is_empty() => Value::Bool(false),
        () if value.is_null() => Value::Null,
        () if list.contains(value) => Value::Bool(true),
        () if list.iter().any(Value::is_null) => Value::Null,
        () => Value::Bool(false),
    }
}
