//! How tables are stored, which versions can be read, and which servers there are.

mod caches;
mod cluster;
mod deltas;
mod history;
mod serving;
mod sites;
mod tables;
mod tablets;

use fulmar_state::{Privilege, Securable, TableState};

use crate::Names;
use crate::declare::Filler;

pub(crate) const FILLERS: &[Filler] = &[
    tables::tables,
    deltas::deltas,
    tablets::tablets,
    history::versions,
    history::batches,
    history::snapshots,
    cluster::nodes,
    cluster::cluster,
    cluster::data_servers,
    caches::caches,
    serving::serving_pins,
    serving::lookups,
    sites::sites,
    sites::checksums,
];

/// Those of the reader's database that the reader may select from, since a partition's name tells of its rows.
fn readable_states<'a>(names: Names<'a>) -> impl Iterator<Item = &'a TableState> {
    let reader = names.authority();
    names.catalog.states().filter(move |TableState { table, .. }| {
        names.has_schema(table.schema) && reader.holds(Securable::Table, table.id.0, Privilege::Select)
    })
}
