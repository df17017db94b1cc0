//! How tables are stored, and which versions can be read.

mod deltas;
mod history;
mod tables;
mod tablets;

use crate::SystemTable;

pub(crate) const TABLES: &[fn() -> SystemTable] =
    &[tables::tables, deltas::deltas, tablets::tablets, history::versions, history::batches, history::snapshots];
