//! LOCK TABLE.

use std::pin::pin;

use fulmar_binder::LockTables;
use fulmar_state::DEFAULT_SCHEMA;
use fulmar_tables::Wait;
use fulmar_types::{Error, Result, SqlState};

use super::Session;
use super::commands::only_in_blocks;

impl Session {
    /// Takes no snapshot, so that REPEATABLE READ can start with it and then see what it waited for.
    pub(super) async fn lock_tables(&mut self, LockTables { tables, mode, nowait }: &LockTables) -> Result<()> {
        if !self.is_in_block() {
            return Err(only_in_blocks("LOCK TABLE"));
        }
        self.catch_up().await?;
        let storage = self.storage().clone();
        for (schema, name) in tables {
            let view = storage.view();
            let table = view.catalog().table_named(schema.as_deref().unwrap_or(DEFAULT_SCHEMA), name);
            let table = table.ok_or_else(|| {
                let schema = schema.as_ref().map(|schema| format!("{schema}.")).unwrap_or_default();
                Error::new(SqlState::UndefinedTable, format!("relation \"{schema}{name}\" does not exist"))
            })?;
            let wait = if *nowait { Wait::NoWait } else { Wait::Wait };
            self.interrupts.guard(pin!(storage.lock_table(table, *mode, wait))).await?;
        }
        Ok(())
    }
}
