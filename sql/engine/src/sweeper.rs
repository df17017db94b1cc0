//! Drops the temporary schemas that no connection holds any more.
//!
//! A temporary table is stored like any other, so it outlives its connection until this has run. A schema is abandoned
//! if it is this node's and has no [`Claim`], which covers a restart, or if its node has lost its lease.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use fulmar_binder::{Settings, TableChange, discard};
use fulmar_state::{Catalog, Schema, SchemaId};
use fulmar_tables::Database;
use fulmar_types::{Result, Style};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::statement::{lock_changed, stage};
use crate::workers::{Task, Workers};

/// Between looks for the schemas of lost nodes, and before another try.
const PAUSE: Duration = Duration::from_secs(5);

pub struct Sweeper {
    shared: Arc<Shared>,
    _task: Task<()>,
}

#[derive(Default)]
struct Shared {
    claimed: Mutex<HashSet<SchemaId>>,
    released: Notify,
}

/// Keeps a schema from being swept.
pub struct Claim {
    schema: SchemaId,
    shared: Arc<Shared>,
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.shared.claimed.lock().remove(&self.schema);
        self.shared.released.notify_one();
    }
}

impl Sweeper {
    pub fn start(database: Database, workers: &Workers) -> Self {
        let shared = Arc::new(Shared::default());
        Self { _task: workers.spawn(shared.clone().run(database)), shared }
    }

    /// To be called before the schema is committed.
    pub fn claim(&self, schema: SchemaId) -> Claim {
        self.shared.claimed.lock().insert(schema);
        Claim { schema, shared: self.shared.clone() }
    }
}

impl Shared {
    async fn run(self: Arc<Self>, database: Database) -> Result<()> {
        while database.failure().is_none() {
            let failed = self.sweep(&database).await.is_err();
            if failed || database.node().has_peering() {
                tokio::time::timeout(PAUSE, self.released.notified()).await.ok();
            } else {
                self.released.notified().await;
            }
        }
        Ok(())
    }

    fn abandoned(&self, database: &Database, catalog: &Catalog) -> Vec<u32> {
        let (node, claimed) = (database.node(), self.claimed.lock());
        let is_abandoned = |schema: &Schema| match schema.temporary {
            Some(holder) if holder == node.id() => !claimed.contains(&schema.id),
            Some(holder) => node.is_leader() && catalog.lease_holders().all(|(_, lease)| lease.node != holder),
            None => false,
        };
        catalog.schemas().filter(|schema| is_abandoned(schema)).map(|schema| schema.id.0).collect()
    }

    async fn sweep(&self, database: &Database) -> Result<()> {
        let catalog = database.view().shared_catalog();
        let schemas = self.abandoned(database, &catalog);
        if schemas.is_empty() {
            return Ok(());
        }
        let (mut storage, style, viewpoint) = (database.begin(), Style::default(), Arc::default());
        storage.set_lock_timeout(Some(PAUSE));
        storage.reserve_oids().await?;
        let settings = Settings { style: &style, viewpoint: &viewpoint, parameters: false, versions: &[] };
        let changes = discard(&schemas, &catalog, &settings, &mut || storage.new_oid())?;
        lock_changed(&storage, &catalog, &changes).await?;
        // A lasting table loses what needs a temporary type or function, which changes none of its other values.
        for TableChange { new, rewrite, .. } in stage(&mut storage, &catalog, changes)? {
            match rewrite {
                Some(_) => drop(storage.rewrite_table(new, None, &style).await?),
                None => drop(storage.alter_table(new)?),
            }
        }
        storage.commit().await.map(drop)
    }
}
