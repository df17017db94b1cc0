//! Operators other than comparisons.

use fulmar_functions::{Expr, Function, function_taking};
use fulmar_types::{Result, Type};

use super::resolve::built_in_functions;
use super::{Operand, not_if, types_of};
use crate::binder::Binder;
use crate::overload::{Mismatch, choose};

/// A call that the binder makes itself, of an overload that it knows to exist.
pub(crate) fn operator(name: &str, args: Vec<Expr>) -> Result<Expr> {
    let types: Vec<_> = args.iter().map(|arg| arg.ty).collect();
    let function = function_taking(name, &types).ok_or_else(|| Mismatch::None.for_function(name, &[], &types))?;
    Ok(Expr::call(function, args))
}

impl Binder<'_> {
    pub(super) fn apply_operator(&mut self, symbol: &str, args: Vec<Operand>) -> Result<Expr> {
        let before = args.last().map_or(0, |last| last.at);
        let (function, negated) = self.choose_operator(symbol, &types_of(&args), before)?;
        let (args, _) = self.arguments(args, &function.args)?;
        self.apply_function(function, args).map(|call| not_if(negated, call))
    }

    /// Also says whether `symbol` is the negation of that function. The operator stands `before` this position.
    pub(super) fn choose_operator(
        &self,
        symbol: &str,
        given: &[Type],
        before: usize,
    ) -> Result<(&'static Function, bool)> {
        let positive = symbol.strip_prefix('!').filter(|rest| matches!(*rest, "~" | "~*" | "~~" | "~~*"));
        let is_number = |ty: Type| ty.is_integer() || matches!(ty, Type::Float8 | Type::Numeric(_));
        let sought = match *given {
            // PostgreSQL has operators between real and double precision, so other numbers go to the latter.
            [Type::Float4, other] | [other, Type::Float4] if is_number(other) => &[Type::Float8; 2][..],
            _ => given,
        };
        let candidates = built_in_functions(positive.unwrap_or(symbol)).filter(|op| op.args.len() == given.len());
        let (function, _) = choose(candidates.map(|op| (op, op.args.clone())), sought, true)
            .map_err(|mismatch| mismatch.for_operator(symbol, given).at(self.source.find_before(symbol, before)))?;
        Ok((function, positive.is_some()))
    }
}
