//! Puts the changes of DDL into a transaction.

use fulmar_binder::{Changes, TableChange};
use fulmar_state::Catalog;
use fulmar_tables::{TableLock, Transaction, Wait};
use fulmar_types::Result;

/// In the order of the tables' OIDs, so that two such statements do not deadlock. A rewrite lets writers go on, and
/// takes the stronger lock itself when it is nearly done.
pub async fn lock_changed(storage: &Transaction, catalog: &Catalog, changes: &Changes) -> Result<()> {
    let mut locks = Vec::new();
    locks.extend(changes.dropped.iter().chain(&changes.truncated).map(|table| (table, TableLock::AccessExclusive)));
    locks.extend(changes.referenced.iter().map(|table| (table, TableLock::AccessShare)));
    locks.extend(changes.altered.iter().map(|change| match change.rewrite {
        Some(_) => (&change.old, TableLock::ShareUpdateExclusive),
        None => (&change.old, TableLock::AccessExclusive),
    }));
    locks.sort_by_key(|(table, _)| table.id);
    for (table, lock) in locks {
        storage.lock_table(table, lock, Wait::Wait).await?;
    }
    let sequences = changes.sequences.iter().map(|new| new.id).chain(changes.dropped_sequences.iter().copied());
    for old in sequences.filter_map(|id| catalog.sequence(id)).collect::<Vec<_>>() {
        storage.lock_sequence(old).await?;
    }
    Ok(())
}

/// All but the alterations of tables, which may have to read rows and are given back. `read` is the catalog that the
/// changes were worked out from.
pub fn stage(storage: &mut Transaction, read: &Catalog, changes: Changes) -> Result<Vec<TableChange>> {
    let dropped = changes.dropped.iter().map(|table| table.id).chain(changes.dropped_sequences);
    storage.drop_together(&dropped.collect::<Vec<_>>());
    changes.truncated.iter().try_for_each(|table| storage.truncate(table.id))?;
    changes.created.into_iter().try_for_each(|table| storage.add_table(table).map(drop))?;
    changes.sequences.into_iter().try_for_each(|sequence| storage.put_sequence(sequence))?;
    storage.change_objects(read, changes.objects, changes.dropped_objects, changes.properties);
    Ok(changes.altered)
}
