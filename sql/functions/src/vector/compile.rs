//! Turns an expression into nodes, pairing each operation's scalar definition with a kernel where there is one.

use fulmar_types::{Error, Result, Value};
use hashbrown::HashSet;

use super::apply::{Apply, Definition};
use super::{Guarded, Kernel, Node, cast, compare, in_list};
use crate::cast::keeps_values;
use crate::scalar::Call;
use crate::{Expr, ExprKind, Slot, Volatility, cast_value, row};

/// Up to this many comparisons cost less than hashing each row.
const SHORT_LIST: usize = 8;

pub(super) fn compile(expr: &Expr, layout: &[Slot]) -> Result<Node> {
    let guarded = |expr: &Expr| compile(expr, layout).map(|node| Guarded { cheap: is_cheap(&node), node });
    let all_guarded = |list: &[Expr]| list.iter().map(guarded).collect::<Result<Vec<_>>>();
    let apply = |args: Vec<&Expr>, strict: bool, kernel: Option<Kernel>, definition: Definition| {
        Ok(Node::Apply(Apply {
            args: args.iter().map(|arg| compile(arg, layout)).collect::<Result<_>>()?,
            types: args.iter().map(|arg| arg.ty).collect(),
            result: expr.ty,
            strict,
            volatile: matches!(expr.kind, ExprKind::Call(function, _) if function.volatility == Volatility::Volatile),
            kernel,
            definition,
            dictionaries: Default::default(),
        }))
    };
    let to = expr.ty;
    match &expr.kind {
        ExprKind::Slot(slot) => {
            let position = layout.iter().position(|column| column == slot);
            position.map(Node::Column).ok_or_else(|| Error::internal(format!("slot {slot} is not in the input")))
        }
        ExprKind::Literal(literal) => Ok(Node::Constant(literal.0.clone())),
        ExprKind::Param(index) => row::param(&[], *index).map(Node::Constant),
        &ExprKind::Call(function, ref args) => {
            let kernel = function.specialize.and_then(|specialize| specialize(args));
            apply(expr.children(), function.strict, kernel, Box::new(move |call| row::call(function, call)))
        }
        ExprKind::Cast { input, .. } if keeps_values(input.ty, to) => compile(input, layout),
        &ExprKind::Cast { ref input, explicit } => {
            let definition = move |call: &Call<'_>| {
                cast_value(call.args[0].clone(), call.types[0], to, explicit, &call.context.style)
            };
            apply(expr.children(), true, cast::kernel(input.ty, to), Box::new(definition))
        }
        &ExprKind::Compare(op, ref left, _) => {
            let definition = move |call: &Call<'_>| Ok(row::compare(op, &call.args[0], &call.args[1]));
            apply(expr.children(), true, Some(compare::kernel(op, left.ty)), Box::new(definition))
        }
        ExprKind::Same(left, _) => {
            let definition = |call: &Call<'_>| Ok(Value::Bool(call.args[0] == call.args[1]));
            apply(expr.children(), false, Some(compare::same_kernel(left.ty)), Box::new(definition))
        }
        ExprKind::InList(input, list) => match list.iter().map(Expr::as_literal).collect::<Option<Vec<_>>>() {
            Some(values) if values.len() > SHORT_LIST => {
                let set: HashSet<Value> = values.into_iter().cloned().collect();
                let kernel = in_list::hashed(input.ty, &set);
                let absent = if set.contains(&Value::Null) { Value::Null } else { Value::Bool(false) };
                let definition = move |call: &Call<'_>| {
                    Ok(if set.contains(&call.args[0]) { Value::Bool(true) } else { absent.clone() })
                };
                apply(vec![input], true, kernel, Box::new(definition))
            }
            _ => {
                let definition = |call: &Call<'_>| Ok(row::in_list(&call.args[0], &call.args[1..]));
                apply(expr.children(), false, Some(in_list::compared(input.ty)), Box::new(definition))
            }
        },
        &ExprKind::Quantified(quantifier, ref value, ref array) => {
            let kernel =
                quantifier.is_membership().then(|| in_list::in_repeated_array(value.ty, array.ty, quantifier.all));
            apply(expr.children(), false, kernel, Box::new(move |call| quantifier.eval(call)))
        }
        ExprKind::IsNull(input) => Ok(Node::IsNull(Box::new(compile(input, layout)?))),
        ExprKind::Not(input) => Ok(Node::Not(Box::new(compile(input, layout)?))),
        ExprKind::And(terms) => Ok(Node::Connective { terms: all_guarded(terms)?, decisive: false }),
        ExprKind::Or(terms) => Ok(Node::Connective { terms: all_guarded(terms)?, decisive: true }),
        ExprKind::Case { branches, otherwise } => Ok(Node::Case {
            branches: branches
                .iter()
                .map(|(when, then)| Ok((guarded(when)?, guarded(then)?)))
                .collect::<Result<_>>()?,
            otherwise: Box::new(guarded(otherwise)?),
            ty: to,
        }),
        ExprKind::Coalesce(list) => Ok(Node::Coalesce(all_guarded(list)?, to)),
    }
}

fn is_cheap(node: &Node) -> bool {
    match node {
        Node::Column(_) | Node::Constant(_) => true,
        Node::Apply(apply) => apply.kernel.is_some() && apply.args.iter().all(is_cheap),
        Node::IsNull(input) | Node::Not(input) => is_cheap(input),
        Node::Connective { terms: list, .. } | Node::Coalesce(list, _) => list.iter().all(|item| item.cheap),
        Node::Case { branches, otherwise, .. } => {
            otherwise.cheap && branches.iter().all(|(when, then)| when.cheap && then.cheap)
        }
    }
}
