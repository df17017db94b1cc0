//! `ANY` and `ALL` over an array.

use fulmar_types::{Array, CompareOp, Result, Value};

use crate::scalar::Call;
use crate::{Expr, ExprKind, Function, row};

/// Up to this many tests of a column are written out, so that each has a kernel.
const UNROLLED_ELEMENTS: usize = 32;

/// What is asked of a value and each element of an array.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Quantifier {
    pub test: ElementTest,
    /// `ALL`, or else `ANY`.
    pub all: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum ElementTest {
    /// With operands as for [`ExprKind::Compare`].
    Compare(CompareOp),
    /// An operator that gives a boolean, or its negation.
    Call { function: &'static Function, negated: bool },
}

impl ElementTest {
    fn of(self, value: Expr, element: Expr) -> Expr {
        match self {
            Self::Compare(op) => Expr::compare(op, value, element),
            Self::Call { function, negated: false } => Expr::call(function, vec![value, element]),
            Self::Call { function, .. } => {
                Expr::predicate(ExprKind::Not(Box::new(Expr::call(function, vec![value, element]))))
            }
        }
    }
}

impl Quantifier {
    /// `= ANY`.
    pub const IN: Self = Self { test: ElementTest::Compare(CompareOp::Eq), all: false };

    /// Whether it is `= ANY` or `<> ALL`.
    pub fn is_membership(self) -> bool {
        self.test == ElementTest::Compare(if self.all { CompareOp::NotEq } else { CompareOp::Eq })
    }

    /// `call` has the value and the array.
    pub(crate) fn eval(self, call: &Call<'_>) -> Result<Value> {
        let [value, Value::Array(array)] = call.args else { return Ok(Value::Null) };
        let mut result = Value::Bool(self.all);
        for element in &array.values {
            let truth = match self.test {
                ElementTest::Compare(op) => row::compare(op, value, element),
                ElementTest::Call { function, negated } => {
                    let (args, types) = ([value.clone(), element.clone()], [call.types[0], array.element]);
                    let truth = row::call(function, &Call { args: &args, types: &types, ..*call })?;
                    if negated { row::not(&truth) } else { truth }
                }
            };
            match truth {
                Value::Bool(truth) if truth != self.all => return Ok(Value::Bool(truth)),
                Value::Null => result = Value::Null,
                _ => {}
            }
        }
        Ok(result)
    }

    /// Membership of a constant array becomes an IN list, which storage can use and which is hashed once.
    pub(crate) fn over(self, value: Box<Expr>, array: Box<Expr>) -> Expr {
        let unrolls = |array: &Array| {
            self.is_membership() || (array.values.len() <= UNROLLED_ELEMENTS && value.as_slot().is_some())
        };
        let mut items: Vec<_> = match (array.as_literal(), array.ty.element()) {
            (Some(Value::Array(constant)), Some(ty)) if unrolls(constant) => {
                constant.values.iter().map(|item| Expr::literal(item.clone(), ty)).collect()
            }
            _ => return Expr::predicate(ExprKind::Quantified(self, value, array)),
        };
        if !self.is_membership() {
            let terms = items.into_iter().map(|item| self.test.of(Expr::clone(&value), item)).collect();
            return if self.all { Expr::all(terms) } else { Expr::any(terms) };
        }
        let member = match items.len() {
            0 => return Expr::boolean(self.all),
            1 => Expr::compare(CompareOp::Eq, *value, items.swap_remove(0)),
            _ => Expr::predicate(ExprKind::InList(value, items)),
        };
        if self.all { Expr::predicate(ExprKind::Not(Box::new(member))) } else { member }
    }
}
