//! Tells the work that is sure to be short, and so may run on a connection's thread.

use fulmar_binder::{Plan, Query};
use fulmar_functions::{Expr, ExprKind, Volatility};
use fulmar_state::row_bytes;
use fulmar_types::Value;

use crate::INLINE_BYTES;

/// The most expression nodes to evaluate for constants.
pub const INLINE_NODES: usize = 1024;

/// On text or numeric, these can make much work of short arguments. So can all that start with `regexp_`.
const AMPLIFIERS: [&str; 17] = [
    "repeat",
    "lpad",
    "rpad",
    "format",
    "replace",
    "translate",
    "~",
    "~*",
    "substring",
    "factorial",
    "^",
    "pow",
    "power",
    "exp",
    "ln",
    "log",
    "log10",
];

pub fn are_small(values: &[Value]) -> bool {
    row_bytes(values) <= INLINE_BYTES
}

/// A call may be slow if it takes or makes a value of any length, like `repeat`, or has an effect, like `pg_sleep`.
pub fn of_constant(expr: &Expr) -> usize {
    let mut cost = 0;
    expr.walk(&mut |node| {
        cost += match &node.kind {
            ExprKind::Call(_, args) if !args.is_empty() => {
                if is_fixed(node, args) && !may_wait(node) {
                    1
                } else {
                    INLINE_NODES + 1
                }
            }
            _ => 1,
        }
    });
    cost
}

/// A lookup limits the rows and bytes that it reads, which leaves only its functions to make it slow.
pub fn is_cheap_lookup(query: &Query) -> bool {
    let mut plan = &query.plan;
    loop {
        let (exprs, input): (Vec<&Expr>, _) = match plan {
            Plan::Filter { input, predicate } => (vec![predicate], input),
            Plan::Map { input, exprs } => (exprs.iter().map(|(_, expr)| expr).collect(), input),
            Plan::Aggregate { input, keys, calls } => {
                let arguments = calls.iter().flat_map(|(_, call)| call.args.iter().chain(&call.filter));
                (keys.iter().map(|(_, key)| key).chain(arguments).collect(), input)
            }
            Plan::Sort { input, keys } => (keys.iter().map(|key| &key.expr).collect(), input),
            Plan::Limit { input, offset, count } => (offset.iter().chain(count).collect(), input),
            other => return matches!(other, Plan::Scan { .. }),
        };
        if exprs.iter().any(|expr| expr.contains(&amplifies)) {
            return false;
        }
        plan = input;
    }
}

/// Whether evaluating it for a few small rows is sure to be short.
pub fn is_cheap(expr: &Expr) -> bool {
    !expr.contains(&|part| amplifies(part) || may_wait(part))
}

fn may_wait(expr: &Expr) -> bool {
    let ExprKind::Call(function, args) = &expr.kind else { return false };
    function.volatility == Volatility::Volatile && !args.is_empty() && function.name != "nextval"
}

fn amplifies(expr: &Expr) -> bool {
    let ExprKind::Call(function, args) = &expr.kind else { return false };
    (AMPLIFIERS.contains(&function.name) || function.name.starts_with("regexp_")) && !is_fixed(expr, args)
}

fn is_fixed(call: &Expr, args: &[Expr]) -> bool {
    args.iter().chain([call]).all(|value| value.ty.length() > 0)
}
