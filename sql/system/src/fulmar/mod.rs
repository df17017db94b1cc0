//! How tables are stored, which versions can be read, and which servers there are.

mod caches;
mod cluster;
mod deltas;
mod history;
mod tables;
mod tablets;

use crate::SystemTable;

pub(crate) const TABLES: &[fn() -> SystemTable] = &[
    tables::tables,
    deltas::deltas,
    tablets::tablets,
    history::versions,
    history::batches,
    history::snapshots,
    cluster::nodes,
    cluster::cluster,
    caches::caches,
];
