//! Commits: the recent ones, those with a batch id, and those with a name.

use fulmar_state::Batch;

use crate::{Names, Source};

/// Those of the roles whose privileges the reader has.
fn own_batches(names: Names<'_>) -> impl Iterator<Item = &Batch> {
    let (reader, catalog) = (names.authority(), names.catalog);
    let is_own =
        move |name: &str| catalog.role_named(name).map_or(reader.is_superuser(), |it| reader.has_privileges_of(it.id));
    catalog.batches().filter(move |batch| is_own(&batch.id.role))
}

rows!(versions, Data, |Source { catalog, .. }| for (version, time) in catalog.versions() => {
    version = version,
    committed_at = time,
});

rows!(batches, Data, |Source { names, .. }| for batch in own_batches(names) => {
    role_name = &*batch.id.role,
    batch_id = &*batch.id.id,
    version = batch.version,
    committed_at = batch.time,
});

rows!(snapshots, Data, |Source { catalog, .. }| for snapshot in catalog.snapshots() => {
    name = &snapshot.name,
    version = snapshot.version,
    created_at = snapshot.time,
});
