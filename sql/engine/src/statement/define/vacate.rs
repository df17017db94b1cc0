//! Sees that nobody on this node is connected to a database that is to be dropped or renamed.

use std::pin::pin;
use std::time::Duration;

use fulmar_state::{Catalog, DatabaseId};
use fulmar_types::{Error, Result, SqlState};

use crate::Session;

/// A client that has just hung up may still have its session, so this waits five seconds, as PostgreSQL does.
const LOOKS: u32 = 250;
const BETWEEN_LOOKS: Duration = Duration::from_millis(20);

impl Session {
    pub(super) async fn vacate(&self, catalog: &Catalog, database: DatabaseId, force: bool) -> Result<()> {
        let mut remaining = 0;
        for _ in 0..LOOKS {
            let mut users = self.engine.backends();
            users.retain(|backend| backend.database == database);
            remaining = users.len();
            if remaining == 0 {
                return Ok(());
            }
            if force {
                let viewpoint = &self.context.viewpoint;
                users.iter().try_for_each(|user| user.check_may_signal(catalog, viewpoint, "terminate process"))?;
                users.iter().for_each(|user| user.signal.terminate());
            }
            let pause = async {
                tokio::time::sleep(BETWEEN_LOOKS).await;
                Ok(())
            };
            self.interrupts.guard(pin!(pause)).await?;
        }
        let name = catalog.database(database).map_or("", |database| &database.name);
        let others =
            if remaining == 1 { "is 1 other session".into() } else { format!("are {remaining} other sessions") };
        Err(Error::new(SqlState::ObjectInUse, format!("database \"{name}\" is being accessed by other users"))
            .detail(format!("There {others} using the database.")))
    }
}
