//! Tables: transactions that write them, views that read them, and the upkeep of their files.
//!
//! `docs/storage.md` describes the commit path and the data folder.
//!
//! | module | job |
//! | --- | --- |
//! | `database`, `options` | opening and closing a data folder; the sizes that steer everything else |
//! | `transaction` | uncommitted changes, and their one entry in the log |
//! | `write` | a statement's rows: constraints, chunks, sorting, encoding |
//! | `read` | views, scans, key seeks and statistics |
//! | `files` | the object store, the cache, and deleting what no view can reach |
//! | `compact` | flushing fresh rows and merging files |

mod batch;
mod compact;
mod database;
mod files;
mod options;
mod read;
#[cfg(test)]
mod tests;
mod transaction;
mod write;

pub use database::Database;
pub use options::Options;
pub use read::{Hit, ScanParts, Seek, SeekKey, TableStatistics, TabletScan, View};
pub use transaction::Transaction;
pub use write::{TableWriter, check_not_null};
