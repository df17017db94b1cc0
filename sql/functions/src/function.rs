//! A scalar function or operator: its signature, and what it does to one row.

use std::fmt;
use std::ops::Deref;

use fulmar_types::{Result, Type, Value};
use smallvec::SmallVec;

use crate::scalar::Call;
use crate::table::Set;
use crate::vector::Specialize;
use crate::{Construct, Expr, ExprKind, Signature};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Volatility {
    Immutable,
    /// Constant within a statement, but reads the [`Context`](crate::Context).
    Stable,
    Volatile,
}

/// One overload. An operator is named by its symbol, and a prefix operator is the overload with one argument.
///
/// - A `result` of [`Type::Unknown`] is the arguments' common type, to which the caller casts them all. Only
///   `greatest(any...)` and `least(any...)` have one.
/// - Integer operators take two arguments of one width: implicit casts give PostgreSQL's result for mixed widths.
/// - SQL's special syntax uses PostgreSQL's names and argument order: `extract(text, x)`, `timezone(zone, x)`,
///   `position(string, sought)`, `substring`, `overlay`, `btrim`, `ltrim`, `rtrim`, `overlaps(a, b, c, d)`,
///   `x ~~ like_escape(pattern, escape)` and `x ~ similar_to_escape(pattern [, escape])`. Its keywords are functions
///   of no arguments: `current_date`, `current_timestamp`, `localtimestamp`, `localtime`, `current_user`, ...
#[derive(Clone)]
pub struct Function {
    pub signature: Signature,
    pub volatility: Volatility,
    /// Whether any null argument makes the result null.
    pub strict: bool,
    /// Whether the types of its arguments must have equality and order.
    pub compares: bool,
    /// Whether it needs [`Context::catalog`](crate::Context::catalog), as all do that take or give a `regclass`.
    pub reads_catalog: bool,
    /// Whether SQL calls it as an aggregate. Its body then has one argument: an array with a record of the declared
    /// arguments for each row of the group, in the call's order, or null if there is no row.
    pub collects: bool,
    /// Whether its last argument is an array, whose elements the body sees as arguments.
    pub spreads: bool,
    /// Of a variadic function, the twin that `spreads`, for a call that says `VARIADIC`.
    pub over_array: Option<Box<Function>>,
    /// Whether it takes the user's privileges, even if it does not read the catalog.
    pub(crate) acts_for_user: bool,
    /// Whether it reads a setting, or anything else that only its session has.
    pub(crate) reads_session: bool,
    /// Of a function that depends on the viewpoint, the twin that `is_delegated`: see [`Delegation`](crate::Delegation).
    pub(crate) delegated: Option<Box<Function>>,
    pub(crate) is_delegated: bool,
    /// Present if it yields rows.
    pub set: Option<Set>,
    pub(crate) construct: Option<Construct>,
    /// Whether some arguments make it raise an error.
    pub(crate) fallible: bool,
    pub(crate) body: fn(&Call<'_>) -> Result<Value>,
    pub(crate) specialize: Option<Specialize>,
}

impl Deref for Function {
    type Target = Signature;

    fn deref(&self) -> &Signature {
        &self.signature
    }
}

impl Function {
    pub(crate) fn spreading(&self) -> Self {
        Self { spreads: true, fallible: true, specialize: None, ..self.clone() }
    }
}

impl Expr {
    /// A call whose arguments are all present and already cast.
    pub fn call(function: &'static Function, args: Vec<Self>) -> Self {
        let ty = match (function.result, args.first()) {
            (Type::Unknown, Some(first)) if args.iter().all(|arg| arg.ty == first.ty) => first.ty,
            (Type::Unknown, Some(first)) => first.ty.base(),
            (result, _) => function.concrete(result, &args.iter().map(|arg| arg.ty).collect::<SmallVec<[Type; 4]>>()),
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
