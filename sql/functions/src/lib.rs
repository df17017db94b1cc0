//! Operators, functions, casts and aggregates, with PostgreSQL's results and errors.
//!
//! - `expr` is the typed expression; `display`, `fold` and `analyze` print, simplify and question it.
//! - `scalar/` declares each function once, over single values; `registry` finds them by name; `cast` converts.
//! - `signature` reads declarations. `construct/` and `quantified` evaluate the syntax of arrays and records.
//! - `row` evaluates an expression for one row, and `vector/` for a batch. A vector kernel is only a shortcut: it
//!   declines whatever it cannot answer, and the scalar definition then gives the result or the error.
//! - `table/` has the functions that yield rows, and `aggregate/` those that consume them.
//! - `clause` has what LIMIT, frames and TABLESAMPLE check and draw as they run.
//! - `delegate` makes a call for the owner of a function or a view.
//! - `portable` sends expressions to other nodes, and says which can go.
//! - `pattern/` matches LIKE patterns and regular expressions.

pub mod aggregate;
mod analyze;
mod cast;
pub mod clause;
mod construct;
mod context;
mod delegate;
mod display;
mod errors;
mod expr;
mod fold;
mod function;
pub mod keywords;
mod optimization;
mod pattern;
mod portable;
mod quantified;
mod registry;
mod row;
mod scalar;
mod session_access;
mod signature;
pub mod table;
mod vector;

pub use aggregate::{Accumulator, Aggregate, Groups, RowAccumulator, Runs, WindowFunction};
pub use analyze::{as_test, can_fail, is_small_whole_number, slot_under};
pub use cast::{CastContext, cast_context, cast_value};
pub use construct::Construct;
pub use context::{Context, Distribution, Sequences};
pub use delegate::Delegation;
pub use expr::{Expr, ExprKind, Literal, Slot};
pub use fold::{fold, simplify};
pub use function::{Function, Volatility};
pub use keywords::quote_ident;
pub use optimization::{Optimization, Optimizations};
pub use portable::PortableContext;
pub use quantified::{ElementTest, Quantifier};
pub use registry::{Declared, Registry, all_functions, function_taking, functions_named};
pub use row::eval_row;
pub use scalar::sequence::next_identity;
pub use scalar::{Call, FromValue, IntoValue, next_arg};
pub use session_access::{AdvisoryKey, AdvisoryLock, Identity, SessionAccess, SessionSignal};
pub use signature::Signature;
pub use vector::Program;
