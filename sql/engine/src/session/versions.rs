//! Old versions, named snapshots and batch ids.

use std::pin::pin;
use std::sync::Arc;

use fulmar_binder::{PastRead, as_of_named};
use fulmar_functions::eval_row;
use fulmar_state::{AsOf, BatchId, Catalog, Table};
use fulmar_tables::View;
use fulmar_types::{Error, Result, SqlState, Value};

use super::{Session, Severity};
use crate::plan::Plan;

impl Session {
    /// Fails unless the text names a version.
    pub(super) fn check_as_of(&self, as_of: &str) -> Result<()> {
        let as_of = self.as_of_named(&Value::Text(as_of.into()))?;
        self.engine.database.view().catalog().resolve_version(&as_of).map(drop)
    }

    fn as_of_named(&self, value: &Value) -> Result<AsOf> {
        let database = &self.engine.database;
        as_of_named(value, database.view().catalog(), &self.context.style, database.now())
    }

    /// Against the latest version, whatever the transaction reads: the past does not change.
    async fn resolve_version(&self, value: &Value) -> Result<u64> {
        let (as_of, database) = (self.as_of_named(value)?, &self.engine.database);
        if let AsOf::Time(time) = as_of {
            self.interrupts.guard(pin!(database.settled_until(time))).await?;
        }
        database.view().catalog().resolve_version(&as_of)
    }

    /// The database as of `fulmar.as_of`.
    pub(super) async fn past_view(&self, as_of: &str) -> Result<View> {
        let version = self.resolve_version(&Value::Text(as_of.into())).await?;
        let database = self.engine.database.clone();
        self.interrupts.guard(self.engine.workers.spawn(async move { database.view_at(version).await })).await
    }

    async fn version_read(&self, read: &PastRead, params: &[Value]) -> Result<u64> {
        self.resolve_version(&eval_row(&read.version, &|_| Value::Null, params, &self.context)?).await
    }

    /// Another plan, if a table of a `FOR VERSION AS OF` had another definition then than this one was bound to.
    pub(crate) async fn rebind_to_past(
        &mut self,
        plan: &Plan,
        params: &[Value],
        view: &View,
    ) -> Result<Option<Arc<Plan>>> {
        let (reads, catalog) = (&plan.bound.past_reads, view.catalog());
        self.context.version = catalog.version();
        let mut versions = Vec::new();
        for read in reads {
            versions.push(self.version_read(read, params).await?);
        }
        let differs = |(read, &version): (&PastRead, &u64)| {
            let then = catalog.table_as_of(read.schema, &read.name, version);
            then.is_some_and(|table| table.id != read.table || !reads_alike(&read.stand_in, table))
        };
        if !reads.iter().zip(&versions).any(differs) {
            return Ok(None);
        }
        self.bind_again(plan, view, versions).await.map(Some)
    }

    /// Gives the view the rows of each `FOR VERSION AS OF`.
    pub(crate) async fn attach_past(&self, mut view: View, reads: &[PastRead], params: &[Value]) -> Result<View> {
        for read @ PastRead { stand_in, table, .. } in reads {
            let version = self.version_read(read, params).await?;
            let (database, table) = (self.engine.database.clone(), *table);
            let is_later = |latest: &Catalog| match latest.state(table) {
                Some(state) => state.created_at > version,
                // It has been dropped, or is the transaction's own.
                None => latest.table_as_of(read.schema, &read.name, version).is_none(),
            };
            if is_later(database.view().catalog()) {
                let message = format!("relation \"{}\" did not exist at version {version}", stand_in.name);
                return Err(Error::new(SqlState::UndefinedTable, message));
            }
            let load = self.engine.workers.spawn(async move { database.table_at(table, version).await });
            let rows = self.interrupts.guard(load).await?;
            if !reads_alike(stand_in, rows.table()) {
                let message = format!("table \"{}\" had another definition at version {version}", stand_in.name);
                let hint = "Write the version as a literal, or set fulmar.as_of.";
                return Err(Error::new(SqlState::FeatureNotSupported, message).hint(hint));
            }
            view = view.attach(stand_in.id, rows);
        }
        Ok(view)
    }

    /// Admits a statement that writes. False if it must do nothing, because its batch is already committed.
    pub(crate) async fn begin_write(&mut self, command: &str) -> Result<bool> {
        self.check_writable(command)?;
        self.admit_batch().await
    }

    /// The same for one that writes rows, which a read-only transaction may do in a temporary table.
    pub(crate) async fn begin_write_to(&mut self, table: &Table, command: &str) -> Result<bool> {
        if self.context.viewpoint.temp != Some(table.schema) || self.settings.values().as_of.is_some() {
            self.check_writable(command)?;
        }
        self.admit_batch().await
    }

    async fn admit_batch(&mut self) -> Result<bool> {
        match (self.transaction.batch_is_new, &self.settings.values().batch_id) {
            (Some(is_new), _) => Ok(is_new),
            (None, Some(id)) => Box::pin(self.claim_batch(id.clone())).await,
            (None, None) => Ok(true),
        }
    }

    async fn claim_batch(&mut self, id: Arc<str>) -> Result<bool> {
        let role = self.own_catalog().role(self.context.viewpoint.user).map(|role| role.name.as_str().into());
        let batch = BatchId { role: role.unwrap_or_default(), id: id.clone() };
        let mut storage = self.storage().clone();
        let is_new = self.interrupts.guard(pin!(storage.claim_batch(batch))).await?;
        self.restore_storage(storage);
        if !is_new {
            let message = format!("batch \"{id}\" is already committed, skipping this transaction's writes");
            self.notify(Severity::Notice, Error::new(SqlState::SuccessfulCompletion, message));
        }
        self.transaction.batch_is_new = Some(is_new);
        Ok(is_new)
    }

    pub(super) async fn change_snapshot(&mut self, name: &str, create: bool, may_skip: bool) -> Result<&'static str> {
        let tag = if create { "CREATE SNAPSHOT" } else { "DROP SNAPSHOT" };
        self.catch_up().await?;
        if !self.begin_write(tag).await? {
            return Ok(tag);
        }
        if create && name.parse::<i64>().is_ok() {
            let message = format!("snapshot name \"{name}\" would hide the version with that number");
            return Err(Error::new(SqlState::InvalidName, message));
        }
        let storage = self.storage();
        match if create { storage.create_snapshot(name) } else { storage.drop_snapshot(name) } {
            Err(error)
                if may_skip && matches!(error.state(), SqlState::DuplicateObject | SqlState::UndefinedObject) =>
            {
                self.notify(Severity::Notice, Error::new(SqlState::SuccessfulCompletion, format!("{error}, skipping")));
            }
            changed => changed?,
        }
        Ok(tag)
    }
}

/// Whether a plan for one definition gives the right answer on rows of the other.
fn reads_alike(bound: &Table, found: &Table) -> bool {
    let columns = |table: &Table| Vec::from_iter(table.columns.iter().map(|c| (c.id, c.ty, c.not_null, c.measure)));
    let keys = |table: &Table| Vec::from_iter(table.keys.iter().map(|key| (key.columns.clone(), key.nulls_distinct)));
    columns(bound) == columns(found) && keys(bound) == keys(found) && bound.sort_by == found.sort_by
}
