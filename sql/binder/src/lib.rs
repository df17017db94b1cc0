//! SQL text to typed statements, by PostgreSQL's rules for names, operators, casts, literals and parameters.
//!
//! [`parse`] needs no catalog; [`bind`] turns one of its results into a [`Statement`], whose queries are [`Plan`]s.
//!
//! | module | job |
//! | --- | --- |
//! | `parse/` | text to syntax trees, over sqlparser |
//! | `template` | a text without its literals, to find a plan by |
//! | `plan`, `walk` | the typed plan, and ways through it |
//! | `stage` | a statement that writes or locks, as a series of queries |
//! | `binder`, `scope` | the state of one statement's binding, and what each name refers to |
//! | `coerce`, `overload`, `polymorphic`, `type_names` | casts, common types, and the choice among a function's overloads |
//! | `expr/`, `query/`, `statement/` | a file for each kind of expression, clause and statement |
//! | `relations` | from a name to a table or another relation |
//! | `access` | the privileges that a statement needs |
//! | `deparse/`, `expand/` | the text that the catalog keeps of an expression or a query, and reading it back |
//! | `column_names` | what an output column is called |
//! | `limits` | how deep and wide a statement may be |

mod access;
mod binder;
mod coerce;
mod column_names;
mod deparse;
mod expand;
mod expr;
mod limits;
mod overload;
mod parse;
mod plan;
mod polymorphic;
mod query;
mod relations;
mod scope;
mod stage;
mod statement;
mod template;
#[cfg(test)]
mod tests;
mod type_names;
mod walk;

pub use binder::{Bound, Settings, bind};
pub use parse::{Parsed, parse, without_password};
pub use plan::*;
pub use query::{PastRead, as_of_named};
pub use stage::*;
pub use statement::{
    Changes, ClusterCommand, CopyOption, Discard, ExplainOptions, Isolation, LockTables, NodeName, OptionValue,
    Rewrite, SessionCommand, Statement, TableChange, TransactionModes, define,
};
pub use statement::{CursorOptions, Execute, Motion};
pub use statement::{FUTURE_TEMPORARY_SCHEMA, NewTable, OnCommit, discard};
pub use template::Template;
