//! Does before a statement runs whatever does not depend on its rows.

use fulmar_types::{CompareOp, Result, Type, Value};

use crate::cast::keeps_values;
use crate::{Context, Expr, ExprKind, Volatility, eval_row, row};

/// Substitutes parameters, evaluates what is constant within the statement, and simplifies logic.
///
/// A constant that fails raises its error here only if every row would evaluate it. Otherwise it stays as it is.
pub fn fold(expr: Expr, params: &[Value], context: &Context) -> Result<Expr> {
    Folder { run: Some((params, context)) }.fold(expr, true)
}

/// Only simplifies logic, so the result holds for any parameters, time and settings.
pub fn simplify(expr: Expr) -> Expr {
    Folder { run: None }.fold(expr.clone(), false).unwrap_or(expr)
}

struct Folder<'a> {
    /// The parameters and context, if it may evaluate.
    run: Option<(&'a [Value], &'a Context)>,
}

impl Folder<'_> {
    /// `certain` is whether every row reaches this expression.
    fn fold(&self, mut expr: Expr, certain: bool) -> Result<Expr> {
        let ty = expr.ty;
        match expr.kind {
            ExprKind::Slot(_) | ExprKind::Literal(_) => return Ok(expr),
            ExprKind::Param(index) => {
                let Some((params, _)) = self.run else { return Ok(expr) };
                return Ok(Expr::literal(row::param(params, index)?, ty));
            }
            ExprKind::And(terms) => return self.connective(terms, false, certain),
            ExprKind::Or(terms) => return self.connective(terms, true, certain),
            ExprKind::Case { branches, otherwise } => return self.case(branches, *otherwise, ty, certain),
            ExprKind::Coalesce(list) => return self.coalesce(list, ty, certain),
            _ => {}
        }
        for child in expr.children_mut() {
            *child = self.fold(std::mem::replace(child, Expr::boolean(false)), certain)?;
        }
        if is_always_null(&expr) {
            return Ok(Expr::literal(Value::Null, ty));
        }
        let volatile = matches!(expr.kind, ExprKind::Call(function, _) if function.volatility == Volatility::Volatile);
        if let Some((_, context)) = self.run.filter(|_| !volatile)
            && expr.children().iter().all(|child| child.as_literal().is_some())
        {
            return match eval_row(&expr, &|_| Value::Null, &[], context) {
                Ok(value) => Ok(Expr::literal(value, ty)),
                Err(error) if certain => Err(error),
                Err(_) => Ok(expr),
            };
        }
        Ok(match expr.kind {
            ExprKind::Not(input) => negate(*input),
            ExprKind::Cast { input, .. } if input.ty == ty => *input,
            ExprKind::Compare(op, left, right) => self
                .in_local_time(op, &left, &right)
                .or_else(|| self.in_local_time(op.flip(), &right, &left))
                .unwrap_or_else(|| Expr::compare(op, *left, *right)),
            ExprKind::InList(input, mut list) if list.len() == 1 => {
                Expr::compare(CompareOp::Eq, *input, list.swap_remove(0))
            }
            ExprKind::Quantified(quantifier, value, array) => quantifier.over(value, array),
            ExprKind::Same(input, null) | ExprKind::Same(null, input) if is_null(&null) => {
                Expr::predicate(ExprKind::IsNull(input))
            }
            kind => Expr { kind, ty },
        })
    }

    /// Where the zone's offset never changes, moves a conversion to `timestamptz` off a column and onto the constant
    /// that it is compared with, as in `day >= now() - interval '7 days'`.
    fn in_local_time(&self, op: CompareOp, column: &Expr, constant: &Expr) -> Option<Expr> {
        let (ExprKind::Cast { input, .. }, Type::Timestamptz(None)) = (&column.kind, column.ty) else { return None };
        let (zone, &Value::Timestamp(instant)) = (&self.run?.1.style.zone, constant.as_literal()?) else {
            return None;
        };
        if zone.fixed_offset().is_none() || !matches!(input.ty, Type::Date | Type::Timestamp(_)) {
            return None;
        }
        let ty = Type::Timestamp(None);
        let local = Expr::literal(Value::Timestamp(zone.to_local(instant).ok()?), ty);
        Some(Expr::compare(op, retype(Expr::clone(input), ty), local))
    }

    /// An OR if a true term is `decisive`, else an AND.
    fn connective(&self, terms: Vec<Expr>, decisive: bool, certain: bool) -> Result<Expr> {
        let mut kept = Vec::new();
        for term in terms {
            let term = self.fold(term, certain && kept.is_empty())?;
            match term.kind {
                _ if term.as_literal() == Some(&Value::Bool(decisive)) => return Ok(term),
                _ if term.as_literal() == Some(&Value::Bool(!decisive)) => {}
                ExprKind::Or(inner) if decisive => kept.extend(inner),
                ExprKind::And(inner) if !decisive => kept.extend(inner),
                _ => kept.push(term),
            }
        }
        if kept.iter().all(is_null) {
            kept.truncate(1);
        }
        Ok(if decisive { Expr::any(kept) } else { Expr::all(kept) })
    }

    fn case(&self, branches: Vec<(Expr, Expr)>, mut otherwise: Expr, ty: Type, certain: bool) -> Result<Expr> {
        let mut kept = Vec::new();
        for (when, then) in branches {
            let when = self.fold(when, certain && kept.is_empty())?;
            match when.as_literal() {
                Some(Value::Bool(true)) => {
                    otherwise = then;
                    break;
                }
                Some(_) => {}
                None => kept.push((when, self.fold(then, false)?)),
            }
        }
        let otherwise = self.fold(otherwise, certain && kept.is_empty())?;
        if kept.is_empty() {
            return Ok(retype(otherwise, ty));
        }
        Ok(Expr { kind: ExprKind::Case { branches: kept, otherwise: Box::new(otherwise) }, ty })
    }

    fn coalesce(&self, list: Vec<Expr>, ty: Type, certain: bool) -> Result<Expr> {
        let mut kept = Vec::new();
        for item in list {
            let item = self.fold(item, certain && kept.is_empty())?;
            let ends_list = item.as_literal().is_some_and(|value| !value.is_null());
            kept.extend(Some(item).filter(|item| !is_null(item)));
            if ends_list {
                break;
            }
        }
        if kept.len() > 1 {
            return Ok(Expr { kind: ExprKind::Coalesce(kept), ty });
        }
        Ok(kept.pop().map_or(Expr::literal(Value::Null, ty), |only| retype(only, ty)))
    }
}

fn is_null(expr: &Expr) -> bool {
    expr.as_literal().is_some_and(Value::is_null)
}

fn is_always_null(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Call(function, args) => function.strict && args.iter().any(is_null),
        ExprKind::Compare(_, left, right) => is_null(left) || is_null(right),
        ExprKind::Quantified(_, _, array) => is_null(array),
        _ => false,
    }
}

/// A part that replaces a whole must have the type that the rest of the plan expects, modifier included.
fn retype(arm: Expr, ty: Type) -> Expr {
    match arm.kind {
        _ if arm.ty == ty => arm,
        ExprKind::Literal(literal) if keeps_values(arm.ty, ty) => Expr::literal(literal.0, ty),
        _ => Expr { kind: ExprKind::Cast { input: Box::new(arm), explicit: false }, ty },
    }
}

/// Pushes NOT down to the comparisons, where storage can use it. Three-valued logic allows each step.
fn negate(expr: Expr) -> Expr {
    match expr.kind {
        ExprKind::Not(input) => *input,
        ExprKind::Literal(literal) => Expr::literal(row::not(&literal.0), Type::Bool),
        ExprKind::Compare(op, left, right) => Expr::compare(op.negate(), *left, *right),
        ExprKind::And(terms) => Expr::any(terms.into_iter().map(negate).collect()),
        ExprKind::Or(terms) => Expr::all(terms.into_iter().map(negate).collect()),
        _ => Expr::predicate(ExprKind::Not(Box::new(expr))),
    }
}
