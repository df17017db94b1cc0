//! The state machine that the log replicates: schemas, tables, their files, their unflushed rows and their past.
//!
//! A [`Catalog`] changes only by [`Catalog::apply`], which is deterministic and takes an [`Entry`] whole or
//! refuses it whole. Catalogs share structure, so a reader keeps a version by keeping a clone. Nothing here
//! does I/O or reads a clock.
//!
//! | module | job |
//! | --- | --- |
//! | `object/` | plain data: definitions, files, fresh rows, sets of row ids |
//! | `catalog`, `table_state` | one version of everything, and of one table |
//! | `file_list`, `tree`, `ids` | a table's files, the persistent tree that holds them, and its live row ids |
//! | `directory`, `dependency` | names, and what each definition needs of others |
//! | `viewpoint`, `authority`, `reauthorize` | the search path, what a role may do, and that in an older catalog |
//! | `entry`, `apply/`, `conflict` | what the log holds, its effect, and when it is refused |
//! | `reshape` | the changes of definition that need no rewrite |
//! | `history/` | what old versions need, reading them, and letting them go |
//! | `lease` | which nodes may add files, and which of them does what upkeep |
//! | `cluster`, `roles`, `roster` | the nodes, their roles, sets and seats, and the feature level |
//! | `placement` | which data server reads which file |
//! | `site`, `promote` | the groups of nodes that share a store, and making a second one take the commits |
//! | `tenure` | which locks are still held, as far as a commit needs to know |
//! | `prune` | ruling out tablets without reading them |

mod apply;
mod authority;
mod catalog;
mod cluster;
mod conflict;
mod dependency;
mod directory;
mod entry;
mod file_list;
mod history;
mod ids;
mod lease;
mod object;
mod placement;
mod promote;
mod prune;
mod reauthorize;
mod reshape;
mod roles;
mod roster;
mod site;
mod table_state;
mod tenure;
#[cfg(test)]
mod tests;
mod tree;
mod viewpoint;

pub use authority::Authority;
pub use catalog::{Catalog, FIRST_USER_OID, OIDS_PER_OBJECT};
pub use cluster::{
    Cluster, ClusterChange, ClusterId, DEFAULT_SET, Enrolment, INGEST_SET, Member, NodeId, Start, check_level,
    check_set_name, no_such_node, old_copy, removed,
};
pub use dependency::{Dependency, Holder, Reference};
pub use directory::Namespace;
pub use entry::{
    Alteration, Commit, Definitions, Entry, Inputs, ObjectChange, Outcome, PropertiesChange, Refusal, Replace,
    Rewritten, SnapshotChange, Write,
};
pub use file_list::{FileList, FileTotals, PlacedFile};
pub use history::{AsOf, Era, EraId, Past, Snapshot, version_expired};
pub use lease::{Duty, Lease};
pub use object::Object;
pub use object::batch::{BATCH_RETENTION, Batch, BatchId, MAX_BATCHES};
pub use object::enum_type::{EnumType, Label};
pub use object::file::{DataFile, Delta, DeltaKind, FileId, KeySpan, LeaseId, RowIds, Tablet};
pub use object::file_index::{FileIndex, ValueTablets};
pub use object::fresh::{Fresh, FreshRow, OWN_ROWS, Row, row_bytes};
pub use object::grant::{ColumnProperties, DefaultGrants, Grant, Privilege, Privileges, Properties, Securable};
pub use object::index::{Index, IndexKey, IndexTerm};
pub use object::role::{Membership, Role, RoleId, RoleSetting, Verifier};
pub use object::routine::{Argument, Routine, RoutineBody};
pub use object::row_set::RowSet;
pub use object::schema::{DEFAULT_DATABASE, DEFAULT_SCHEMA, Database, DatabaseId, Extension, Schema, SchemaId};
pub use object::sequence::{Reservation, Sequence, SequenceAction, SequenceChange, SequenceMark, Steps};
pub use object::table::{
    Check, Column, DEFAULT_HISTORY, ForeignKey, Identity, Measure, PartitionBy, Table, TableDefinition, TableId,
    TableLock, TimeUnit, UniqueKey,
};
pub use object::template::{self, Piece, Template};
pub use object::view::{Materialized, View};
pub use placement::{Placement, Seating};
pub use prune::bucket_of;
pub use reshape::{is_widening, reshape_row, widen};
pub use roles::Roles;
pub use site::{Predecessor, Site, Successor};
pub use table_state::TableState;
pub use tenure::{LockSession, Tenure};
pub use tree::{Cursor, Tree, TreeItem, TreeIter};
pub use viewpoint::Viewpoint;
