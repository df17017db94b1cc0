//! The state machine that the log replicates: schemas, tables, their files and their unflushed rows.
//!
//! A [`Catalog`] changes only by [`Catalog::apply`], which is deterministic and takes an [`Entry`] whole or
//! refuses it whole. Catalogs share structure, so a reader keeps a version by keeping a clone. Nothing here
//! does I/O or reads a clock.

mod apply;
mod catalog;
mod conflict;
mod entry;
mod object;
mod prune;
#[cfg(test)]
mod tests;

pub use catalog::{Catalog, DATABASE_NAME, DEFAULT_SCHEMA, DatabaseId, Schema, SchemaId, TableState};
pub use entry::{Commit, Entry, Outcome, Refusal, Write};
pub use object::file::{DataFile, FileId, KeySpan, LeaseId, RowIds, Tablet};
pub use object::fresh::{Fresh, FreshRow, Row, row_bytes};
pub use object::table::{Column, PartitionBy, PrimaryKey, Table, TableDefinition, TableId, TimeUnit};
pub use prune::bucket_of;
