//! A scalar function or operator: its signature, and what it does to one row.

use std::fmt;

use fulmar_types::{Result, Type, Value};

use crate::scalar::Call;
use crate::vector::Specialize;
use crate::{Expr, ExprKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Volatility {
    Immutable,
    /// Constant within a statement, but reads the [`Context`](crate::Context).
    Stable,
    Volatile,
}

/// One overload. An operator is named by its symbol, and a prefix operator is the overload with one argument.
///
/// - An argument of [`Type::Unknown`] is PostgreSQL's `"any"`: a value of any type matches it, never exactly, and is
///   passed with no cast. So `concat(any...)`, `format(text, any...)`, `||(text, any)` and `||(any, text)`.
/// - A `result` of [`Type::Unknown`] is the arguments' common type, to which the caller casts them all. Only
///   `greatest(any...)` and `least(any...)` have one.
/// - Integer operators take two arguments of one width: implicit casts give PostgreSQL's result for mixed widths.
/// - SQL's special syntax uses PostgreSQL's names and argument order: `extract(text, x)`, `timezone(zone, x)`,
///   `position(string, sought)`, `substring`, `overlay`, `btrim`, `ltrim`, `rtrim`, `overlaps(a, b, c, d)`,
///   `x ~~ like_escape(pattern, escape)` and `x ~ similar_to_escape(pattern [, escape])`. Its keywords are functions
///   of no arguments: `current_date`, `current_timestamp`, `localtimestamp`, `localtime`, `current_user`, ...
pub struct Function {
    pub name: &'static str,
    /// Types without modifiers.
    pub args: Vec<Type>,
    /// Whether the last of `args` stands for one or more arguments.
    pub variadic: bool,
    /// A name for each of `args`, if they may be given as `name => value`; else empty.
    pub arg_names: Vec<&'static str>,
    /// What the caller passes for each of the last `defaults.len()` arguments, if it is left out.
    pub defaults: Vec<Value>,
    pub result: Type,
    pub volatility: Volatility,
    /// Whether any null argument makes the result null.
    pub strict: bool,
    /// Whether the types of its arguments must have equality and order.
    pub compares: bool,
    /// Whether it needs [`Context::catalog`](crate::Context::catalog), as all do that take or give a `regclass`.
    pub reads_catalog: bool,
    /// Whether some arguments make it raise an error.
    pub(crate) fallible: bool,
    pub(crate) body: fn(&Call<'_>) -> Result<Value>,
    pub(crate) specialize: Option<Specialize>,
}

impl Function {
    /// The types that a call with `count` arguments must give them, or `None` if it cannot have so many.
    pub fn arg_types(&self, count: usize) -> Option<Vec<Type>> {
        let declared = self.args.len();
        let fits = count + self.defaults.len() >= declared && (count <= declared || self.variadic);
        fits.then(|| (0..count).map(|position| self.args[position.min(declared - 1)]).collect())
    }

    pub fn is_operator(&self) -> bool {
        !self.name.starts_with(|first: char| first.is_ascii_alphabetic())
    }
}

impl Expr {
    /// A call whose arguments are all present and already cast.
    pub fn call(function: &'static Function, args: Vec<Self>) -> Self {
        let ty = match (function.result, args.first()) {
            (Type::Unknown, Some(first)) if args.iter().all(|arg| arg.ty == first.ty) => first.ty,
            (Type::Unknown, Some(first)) => first.ty.base(),
            (result, _) => result,
        };
        Self { kind: ExprKind::Call(function, args), ty }
    }

    /// Whether two evaluations for one row may differ.
    pub fn is_volatile(&self) -> bool {
        self.contains(&|expr| matches!(expr.kind, ExprKind::Call(f, _) if f.volatility == Volatility::Volatile))
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Function {}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.name, self.args)
    }
}
