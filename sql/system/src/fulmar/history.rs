//! Commits: the recent ones, those with a batch id, and those with a name.

system_table!(fulmar.versions, oid = 9104, |catalog| for (version, time) in catalog.versions() => {
    version: Int8 = version,
    committed_at: Timestamptz = time,
});

system_table!(fulmar.batches, oid = 9105, |catalog| for batch in catalog.batches() => {
    role_name: Name = &*batch.id.role,
    batch_id: Text = &*batch.id.id,
    version: Int8 = batch.version,
    committed_at: Timestamptz = batch.time,
});

system_table!(fulmar.snapshots, oid = 9106, |catalog| for snapshot in catalog.snapshots() => {
    name: Text = &snapshot.name,
    version: Int8 = snapshot.version,
    created_at: Timestamptz = snapshot.time,
});
