//! The catalog as SQL sees it: names, `pg_catalog`, `information_schema`, `fulmar`, and the functions that read them.
//!
//! A system table is a definition that the binder treats like any other, and a pure function from a catalog and a
//! reader to its rows. The engine asks for those once for each statement that scans the table, so they are of the
//! statement's own version and any SQL works on them. The few that describe the running servers read a [`Live`] too.
//!
//! | module | job |
//! | --- | --- |
//! | `names/`, `relation` | what a name means to one reader, and how an object is spelt for them |
//! | `system_table`, `data/` | the columns of every system table |
//! | `declare`, `cache` | the macros that give a table its rows, and keeping those between statements |
//! | `pg_catalog/`, `information_schema/` | the rows of PostgreSQL 18's tables and views |
//! | `fulmar/` | storage, versions and the cluster |
//! | `constraint`, `acl`, `address` | constraints, grants and references, as both of those list them |
//! | `built_in/` | the types, functions, operators and other objects that every database has |
//! | `functions/` | the functions that read the catalog |
//! | `definition/` | stored definitions as SQL text |
//! | `live` | what the engine reports of the running servers |

#[macro_use]
mod declare;
mod acl;
mod address;
mod built_in;
mod cache;
mod constraint;
mod definition;
mod fulmar;
mod functions;
mod information_schema;
mod live;
mod names;
mod pg_catalog;
mod relation;
mod system_table;
#[cfg(test)]
mod tests;

pub use built_in::{OperatorClass, Procedure, default_operator_class, operator_class};
pub use cache::RowCache;
pub use declare::Source;
pub use definition::{render, render_query, unused_name};
pub use functions::{functions, name_lookup};
pub use live::*;
pub use names::{LentNames, Names};
pub use relation::{Relation, RelationKind, TableIndex, called_function};
pub use system_table::SystemTable;
