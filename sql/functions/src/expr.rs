//! The typed scalar expression that the binder yields and that every way of answering evaluates.
//!
//! Every coercion is an explicit [`ExprKind::Cast`]: evaluation never guesses a type.

use std::fmt;

use fulmar_types::{CompareOp, Type, Value};
use serde::{Deserialize, Serialize};

use crate::{Function, Quantifier};

/// Names a value that flows through one statement's plan. Unique within the statement, so a correlated
/// reference is simply an id that an enclosing query produces.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Slot(pub u32);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ExprKind {
    Slot(Slot),
    /// Two literals are the same expression only if they print alike: `1.0` is not `1.00`.
    Literal(Literal),
    /// `$1` is index 0.
    Param(usize),
    /// Operators other than comparisons are functions too, named by their symbol.
    Call(&'static Function, Vec<Expr>),
    /// To `Expr::ty`. Only an explicit cast may cut a string to its type's length.
    Cast {
        input: Box<Expr>,
        explicit: bool,
    },
    /// Both sides have one type, modifiers aside. `char` operands arrive cast to text.
    Compare(CompareOp, Box<Expr>, Box<Expr>),
    /// `IS NOT DISTINCT FROM`, with operands as for `Compare`.
    Same(Box<Expr>, Box<Expr>),
    /// With operands as for `Compare`.
    InList(Box<Expr>, Vec<Expr>),
    /// A value and an array, of the types that the test takes.
    Quantified(Quantifier, Box<Expr>, Box<Expr>),
    IsNull(Box<Expr>),
    Not(Box<Expr>),
    And(Vec<Expr>),
    Or(Vec<Expr>),
    /// A branch is evaluated only for the rows that reach it.
    Case {
        branches: Vec<(Expr, Expr)>,
        otherwise: Box<Expr>,
    },
    /// An argument is evaluated only for the rows that reach it.
    Coalesce(Vec<Expr>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Literal(pub Value);

impl PartialEq for Literal {
    fn eq(&self, other: &Self) -> bool {
        self.0.identical(&other.0)
    }
}

impl Expr {
    pub fn slot(slot: Slot, ty: Type) -> Self {
        Self { kind: ExprKind::Slot(slot), ty }
    }

    pub fn literal(value: Value, ty: Type) -> Self {
        Self { kind: ExprKind::Literal(Literal(value)), ty }
    }

    pub fn boolean(value: bool) -> Self {
        Self::literal(Value::Bool(value), Type::Bool)
    }

    pub fn predicate(kind: ExprKind) -> Self {
        Self { kind, ty: Type::Bool }
    }

    pub fn compare(op: CompareOp, left: Self, right: Self) -> Self {
        Self::predicate(ExprKind::Compare(op, Box::new(left), Box::new(right)))
    }

    pub fn null_test(input: Self) -> Self {
        Self::predicate(ExprKind::IsNull(Box::new(input)))
    }

    /// The conjunction of `terms`; true when there are none.
    pub fn all(mut terms: Vec<Self>) -> Self {
        if terms.len() > 1 { Self::predicate(ExprKind::And(terms)) } else { terms.pop().unwrap_or(Self::boolean(true)) }
    }

    /// The disjunction of `terms`; false when there are none.
    pub fn any(mut terms: Vec<Self>) -> Self {
        if terms.len() > 1 { Self::predicate(ExprKind::Or(terms)) } else { terms.pop().unwrap_or(Self::boolean(false)) }
    }

    pub fn as_slot(&self) -> Option<Slot> {
        if let ExprKind::Slot(slot) = self.kind { Some(slot) } else { None }
    }

    pub fn as_literal(&self) -> Option<&Value> {
        if let ExprKind::Literal(Literal(value)) = &self.kind { Some(value) } else { None }
    }

    /// The terms of a conjunction, however it nests. Literal truths are left out.
    pub fn into_conjuncts(self) -> Vec<Self> {
        match self.kind {
            ExprKind::And(terms) => terms.into_iter().flat_map(Self::into_conjuncts).collect(),
            ExprKind::Literal(Literal(Value::Bool(true))) => Vec::new(),
            _ => vec![self],
        }
    }

    pub fn children(&self) -> Vec<&Self> {
        match &self.kind {
            ExprKind::Slot(_) | ExprKind::Literal(_) | ExprKind::Param(_) => Vec::new(),
            ExprKind::Cast { input, .. } | ExprKind::IsNull(input) | ExprKind::Not(input) => vec![input],
            ExprKind::Compare(_, left, right) | ExprKind::Same(left, right) | ExprKind::Quantified(_, left, right) => {
                vec![left, right]
            }
            ExprKind::InList(input, list) => std::iter::once(&**input).chain(list).collect(),
            ExprKind::Call(_, list) | ExprKind::And(list) | ExprKind::Or(list) | ExprKind::Coalesce(list) => {
                list.iter().collect()
            }
            ExprKind::Case { branches, otherwise } => {
                branches.iter().flat_map(|(when, then)| [when, then]).chain([&**otherwise]).collect()
            }
        }
    }

    pub fn children_mut(&mut self) -> Vec<&mut Self> {
        match &mut self.kind {
            ExprKind::Slot(_) | ExprKind::Literal(_) | ExprKind::Param(_) => Vec::new(),
            ExprKind::Cast { input, .. } | ExprKind::IsNull(input) | ExprKind::Not(input) => vec![input],
            ExprKind::Compare(_, left, right) | ExprKind::Same(left, right) | ExprKind::Quantified(_, left, right) => {
                vec![left, right]
            }
            ExprKind::InList(input, list) => std::iter::once(&mut **input).chain(list).collect(),
            ExprKind::Call(_, list) | ExprKind::And(list) | ExprKind::Or(list) | ExprKind::Coalesce(list) => {
                list.iter_mut().collect()
            }
            ExprKind::Case { branches, otherwise } => {
                branches.iter_mut().flat_map(|(when, then)| [when, then]).chain([&mut **otherwise]).collect()
            }
        }
    }

    /// Visits this expression and then everything under it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self)) {
        visit(self);
        for child in self.children() {
            child.walk(visit);
        }
    }

    /// Whether this expression or one under it passes `test`.
    pub fn contains(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.children().into_iter().any(|child| child.contains(test))
    }

    /// The distinct slots that this expression reads, in ascending order.
    pub fn slots(&self) -> Vec<Slot> {
        let mut slots = Vec::new();
        self.walk(&mut |expr| slots.extend(expr.as_slot()));
        slots.sort_unstable();
        slots.dedup();
        slots
    }

    /// Swaps each outermost subexpression for which `replacement` has one.
    pub fn replace(&mut self, replacement: &mut impl FnMut(&Self) -> Option<Self>) {
        match replacement(self) {
            Some(new) => *self = new,
            None => self.children_mut().into_iter().for_each(|child| child.replace(replacement)),
        }
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{}", self.0)
    }
}
