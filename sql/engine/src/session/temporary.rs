//! A connection's temporary schema, and what ON COMMIT does to the tables in it.

use std::pin::pin;

use fulmar_binder::OnCommit;
use fulmar_state::{Properties, RoleId, Schema, SchemaId, TableId};
use fulmar_tables::{TableLock, Transaction as Storage, Wait};
use fulmar_types::Result;

use super::Session;
use crate::sweeper::Claim;

#[derive(Default)]
pub struct Temporary {
    claim: Option<Claim>,
    /// Some of these tables may have been dropped or rolled back.
    pub on_commit: Vec<(TableId, OnCommit)>,
}

impl Session {
    /// In this transaction, which has reserved OIDs.
    pub(crate) fn make_temporary_schema(&mut self) -> Result<SchemaId> {
        let catalog = self.storage().view().shared_catalog();
        let id = SchemaId(self.storage().new_oid()?.0);
        self.temporary.claim = Some(self.engine.sweeper.claim(id));
        let (database, temporary) = (self.backend.database, Some(self.engine.node().id()));
        let schema = Schema { id, database, name: format!("pg_temp_{}", id.0), temporary };
        let properties = vec![(id.0, Properties::owned_by(RoleId::BOOTSTRAP))];
        self.storage().change_objects(&catalog, vec![schema.into()], Vec::new(), properties);
        self.set_temp_schema(Some(id));
        self.sequences.set_temporary(id);
        Ok(id)
    }

    /// DISCARD TEMP. The schema stays.
    pub(super) async fn discard_temporary(&mut self) -> Result<()> {
        let Some(schema) = self.context.viewpoint.temp else { return Ok(()) };
        let mut contents: Vec<_> = self.storage().view().catalog().dependents(schema.0).map(|need| need.oid).collect();
        contents.dedup();
        if contents.is_empty() { Ok(()) } else { self.discard(contents).await }
    }

    /// A transaction that has written nothing has neither made nor filled such a table.
    pub(super) async fn apply_on_commit(&mut self) -> Result<()> {
        if !self.transaction.storage.as_ref().is_some_and(Storage::has_writes) {
            return Ok(());
        }
        let (own, committed) = (self.storage().view().shared_catalog(), self.engine.database.view().shared_catalog());
        self.temporary.on_commit.retain(|&(id, _)| own.table(id).or(committed.table(id)).is_some());
        let mut dropped = Vec::new();
        for (id, action) in self.temporary.on_commit.clone() {
            match (own.table(id), action) {
                (Some(table), OnCommit::DeleteRows) => {
                    let (storage, interrupts, ..) = self.storage_and_rest();
                    interrupts.guard(pin!(storage.lock_table(table, TableLock::AccessExclusive, Wait::Wait))).await?;
                    storage.truncate(id)?;
                }
                (Some(_), OnCommit::Drop) => dropped.push(id.0),
                (None, _) => {}
            }
        }
        if dropped.is_empty() { Ok(()) } else { self.discard(dropped).await }
    }
}
