//! `rank(x) WITHIN GROUP (ORDER BY key)` and its kin: where a row would stand if it were added to the group.
//!
//! Each is a count of the rows that sort before it, so nothing is sorted or kept.

use fulmar_functions::{Aggregate, Expr, ExprKind, WindowFunction};
use fulmar_types::{CompareOp, Error, Result, SqlState, Type, Value};

use super::call::Call;
use super::{not, operator, types_of};
use crate::binder::Binder;
use crate::coerce::{cast, common_type};
use crate::overload::Mismatch;
use crate::{AggregateCall, SortKey};

/// The window function that a hypothetical-set aggregate is named after.
pub(super) fn hypothetical(name: &str) -> Option<WindowFunction> {
    use WindowFunction::{CumeDist, DenseRank, PercentRank, Rank};
    WindowFunction::named(name).filter(|function| matches!(function, Rank | DenseRank | PercentRank | CumeDist))
}

fn count(distinct: Option<Expr>, tests: Vec<Expr>) -> AggregateCall {
    AggregateCall {
        function: if distinct.is_some() { Aggregate::Count } else { Aggregate::CountRows },
        distinct: distinct.is_some(),
        args: distinct.into_iter().collect(),
        filter: (!tests.is_empty()).then(|| Expr::all(tests)),
        order: Vec::new(),
        ty: Type::Int8,
    }
}

impl<'a> Binder<'a> {
    /// The count of the rows before the new one, and for a fraction that of all rows. Also gives the direct arguments.
    pub(super) fn hypothetical_counts(
        &mut self,
        function: WindowFunction,
        syntax: &Call<'a>,
    ) -> Result<(Vec<AggregateCall>, Vec<Expr>)> {
        let values = self.operands(syntax.args.iter().copied())?;
        let keys = self.operands(syntax.within_group.iter().map(|key| &key.expr))?;
        if values.len() != keys.len() {
            return Err(Mismatch::None.for_function(&syntax.name, &[], &[types_of(&values), types_of(&keys)].concat()));
        } else if !syntax.arg_names.is_empty() {
            return Err(Error::new(SqlState::FeatureNotSupported, "aggregates cannot use named arguments"));
        }
        let (mut direct, mut sorted) = (Vec::new(), Vec::new());
        let mut precedes = Expr::boolean(function == WindowFunction::CumeDist);
        for ((value, key), order) in values.into_iter().zip(keys).zip(syntax.within_group).rev() {
            let ty = common_type([&key, &value], "WITHIN GROUP")?.base();
            let (value, key) = (self.compared_as(value, ty)?, SortKey::new(self.compared_as(key, ty)?, order)?);
            let (first, last) = if key.nulls_first { (&key.expr, &value) } else { (&value, &key.expr) };
            let by_null = Expr::all(vec![Expr::null_test(self.copy(first)?), not(Expr::null_test(self.copy(last)?))]);
            let op = if key.descending { CompareOp::Gt } else { CompareOp::Lt };
            let by_value = Expr::compare(op, self.copy(&key.expr)?, self.copy(&value)?);
            let tie = Expr::predicate(ExprKind::Same(Box::new(self.copy(&key.expr)?), Box::new(self.copy(&value)?)));
            precedes = Expr::any(vec![by_null, by_value, Expr::all(vec![tie, precedes])]);
            direct.push(value);
            sorted.push(key.expr);
        }
        let filter: Vec<_> = self.filter_of(syntax)?.into_iter().collect();
        let peers = (function == WindowFunction::DenseRank).then(|| self.anonymous_record(sorted));
        let mut counts = vec![count(peers, [filter.clone(), vec![precedes]].concat())];
        counts.extend(
            matches!(function, WindowFunction::PercentRank | WindowFunction::CumeDist).then(|| count(None, filter)),
        );
        Ok((counts, direct))
    }
}

/// From the results of the counts.
pub(super) fn hypothetical_result(function: WindowFunction, counts: &[Expr]) -> Result<Expr> {
    let one = || Expr::literal(Value::Int(1), Type::Int8);
    let next = |count: &Expr| operator("+", vec![count.clone(), one()]);
    let ratio = |parts: [Expr; 2]| operator("/", parts.map(|part| cast(part, Type::Float8, false)).into());
    match (function, counts) {
        (WindowFunction::CumeDist, [before, all]) => ratio([next(before)?, next(all)?]),
        (_, [before, all]) => {
            let branches = vec![(Expr::compare(CompareOp::Lt, all.clone(), one()), one())];
            ratio([
                before.clone(),
                Expr { kind: ExprKind::Case { branches, otherwise: Box::new(all.clone()) }, ty: Type::Int8 },
            ])
        }
        _ => next(&counts[0]),
    }
}
