//! The result types of the SQL standard's JSON forms, which no signature can say.

use fulmar_functions::{Expr, ExprKind};
use fulmar_types::{Type, Value};

use crate::coerce::cast;

/// Any other expression is given back as it is.
pub(super) fn with_json_type(mut call: Expr) -> Expr {
    let ExprKind::Call(function, args) = &call.kind else { return call };
    let is_jsonb = |arg: &Expr| arg.ty == Type::Jsonb || (function.spreads && arg.ty.element() == Some(Type::Jsonb));
    match (function.name, &args[..]) {
        // The defaults have the type of RETURNING, with its modifier.
        ("json_value" | "json_query" | "json_exists", [_, _, _, on_empty, ..]) => call.ty = on_empty.ty,
        ("json_object" | "json_array", [has_no_returning, rest @ ..])
            if has_no_returning.as_literal() == Some(&Value::Bool(true)) && rest.iter().any(is_jsonb) =>
        {
            return cast(call, Type::Jsonb, true);
        }
        _ => {}
    }
    call
}
