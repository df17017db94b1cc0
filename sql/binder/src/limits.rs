//! Bounds on a statement's shape, so that nothing that later walks it can run out of stack, time or memory.
//!
//! Lists have no bound: AND, OR, IN and VALUES stay flat however long they are.

use fulmar_types::{Error, SqlState};

/// Levels of operators, calls and parentheses in one expression, those of its subqueries included.
pub(crate) const EXPRESSION_DEPTH: usize = 500;
/// Brackets directly within brackets in an array constructor. Past 6 the array has too many dimensions anyway.
pub(crate) const BARE_ARRAYS: usize = 16;
/// Queries within queries.
pub(crate) const QUERY_DEPTH: usize = 64;
/// Nodes on any one path through a plan. A join, a subquery and a window each take one.
pub(crate) const PLAN_DEPTH: usize = 300;
/// sqlparser's tree for a chain of them is as deep as the chain is long.
pub(crate) const SET_OPERATORS: usize = 10_000;
/// Nodes copied for forms that use an operand twice, such as NULLIF, which double at each level of nesting.
pub(crate) const COPIED_NODES: usize = 2_000_000;
/// What each field of `(x).*` in a select list counts toward those, since `x` is bound again for it.
pub(crate) const REBOUND_RECORD_NODES: usize = 400;
/// Columns in all of a statement, which `*` multiplies.
pub(crate) const SLOTS: usize = 2_000_000;
/// Queries of one statement that write or lock rows.
pub(crate) const STAGES: usize = 1000;
/// Defaults written out in the rows of one INSERT. Past this they are computed above the rows.
pub(crate) const INLINE_DEFAULTS: usize = 100_000;
/// Expressions in one stored definition, where BETWEEN and IN repeat their operands.
pub(crate) const STORED_TERMS: usize = 1_000_000;
/// The bodies of the views and functions that one statement uses, each as often as it is used.
pub(crate) const EXPANDED_BYTES: usize = 16 << 20;

// The rest are PostgreSQL's own.
pub(crate) const NAME_BYTES: usize = 63;
pub(crate) const TABLE_COLUMNS: usize = 1600;
pub(crate) const OUTPUT_COLUMNS: usize = 1664;
pub(crate) const FUNCTION_ARGUMENTS: usize = 100;
pub(crate) const GROUPING_SETS: usize = 4096;
pub(crate) const PARAMETERS: usize = u16::MAX as usize;

pub(crate) fn too_complex(detail: impl Into<String>) -> Error {
    Error::new(SqlState::StatementTooComplex, "statement is too complex").detail(detail)
}
