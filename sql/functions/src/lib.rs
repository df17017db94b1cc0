//! Operators, functions, casts and aggregates, with PostgreSQL's results and errors.
//!
//! - `expr` is the typed expression; `display`, `fold` and `analyze` print, simplify and question it.
//! - `scalar/` declares each function once, over single values; `registry` finds them by name; `cast` converts.
//! - `row` evaluates an expression for one row, and `vector/` for a batch. A vector kernel is only a shortcut: it
//!   declines whatever it cannot answer, and the scalar definition then gives the result or the error.
//! - `series` and `split` have the functions that yield rows, and `aggregate/` those that consume them.
//! - `pattern/` matches LIKE patterns and regular expressions.

pub mod aggregate;
mod analyze;
mod cast;
mod context;
mod display;
mod errors;
mod expr;
mod fold;
mod function;
mod pattern;
mod registry;
mod row;
mod scalar;
mod series;
mod split;
mod vector;

pub use aggregate::{Accumulator, Aggregate, Groups, RowAccumulator, WindowFunction};
pub use analyze::{as_test, can_fail, slot_under};
pub use cast::{CastContext, cast_context, cast_value};
pub use context::{Context, Sequences, SettingLookup};
pub use expr::{Expr, ExprKind, Literal, Slot};
pub use fold::fold;
pub use function::{Function, Volatility};
pub use registry::{function_taking, functions_named};
pub use row::eval_row;
pub use scalar::quote_ident;
pub use series::{TableFunction, table_functions_named};
pub use vector::Program;
