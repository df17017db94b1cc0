//! Tables: transactions that write them, views that read them, and the upkeep of their files.
//!
//! `docs/storage.md` describes the commit path and the data folder.
//!
//! | module | job |
//! | --- | --- |
//! | `database`, `options` | opening and closing a data folder; the sizes that steer everything else |
//! | `data_server` | the folder of a node that has no log and no catalog |
//! | `priority` | which threads give way to which |
//! | `lease` | this node's right to write files and do upkeep, and ending that of nodes that have gone |
//! | `transaction` | uncommitted changes, and their one entry in the log |
//! | `lock` | locks on tables, rows, keys and batch ids |
//! | `write` | a statement's rows: constraints, chunks, sorting, encoding |
//! | `read` | views, scans, key seeks and statistics |
//! | `viewer` | views of a catalog that has no log, for simulations |
//! | `aggregate` | merging the facts of aggregate tables |
//! | `files` | the folder of files, the cache, and deleting what no view can reach |
//! | `check` | verifying a stopped server's folder |
//! | `compact` | flushing fresh rows, merging files and expiring history |
//! | `delegate` | having data servers encode, merge and verify, and doing that for others |
//! | `rewrite` | copying a table into a new definition while it is written |
//! | `depot` | cutting a table into portions, and reading one without a catalog |
//! | `fleet` | what a root knows of the data servers |
//! | `site` | a second site: copying files, comparing contents, and promotion |
//! | `courier` | sending lookups to data servers, and answering them there |
//! | `serving` | keeping a table in memory, and loading its new files before they are used |

mod aggregate;
mod batch;
mod check;
mod compact;
mod courier;
mod data_server;
mod database;
mod delegate;
mod depot;
mod files;
mod fleet;
mod lease;
mod lock;
mod options;
mod priority;
mod read;
mod rewrite;
mod serving;
mod site;
#[cfg(test)]
mod tests;
mod transaction;
mod viewer;
mod write;

pub use aggregate::{Merged, MergedScan, Overflow, Overlaps};
pub use check::{CheckReport, check};
pub use compact::{Chore, Planned, count_deltas};
pub use courier::{Extent, Fetch, Fetched, Find, Route, SeekStanding, SentRows, SentTotals, Traffic};
pub use data_server::DataServer;
pub use database::{Database, salvage};
pub use delegate::WorkDone;
pub use depot::{Depot, Division, Figures, Portion};
pub use files::{CacheStatus, DeadPositions, MoveReport, Scratch, StoreLocation, move_store};
pub use fleet::{Fleet, Standing};
pub use fulmar_artus::{Access, ArrayAccess, Column, Form, Step, Summary, can_split};
pub use lock::{RowLock, TableLock, Wait};
pub use options::Options;
pub use priority::Priority;
pub use read::{Attached, Field, Hit, LiveRows, Prefetch, ScanParts, Seek, SeekKey, TableStatistics, TabletScan, View};
pub use rewrite::Transform;
pub use serving::{Held, Pinned};
pub use site::{Checksum, Promotion, SiteRole, SiteStatus, promote, site_promoted};
pub use transaction::{Savepoint, Transaction};
pub use viewer::Viewer;
pub use write::{TableWriter, check_row, failing_row};
