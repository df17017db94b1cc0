//! The catalog as SQL sees it: system tables, and the names behind `regclass`.

use std::sync::Arc;

use fulmar_binder::RelationNames;
use fulmar_system::SystemTable;
use fulmar_tables::{Attached, View};
use fulmar_types::Result;

use super::Session;

impl Session {
    /// For a statement that looks relations up. It stays until the transaction ends, since rows are printed after
    /// their statement has run.
    pub(crate) fn lend_catalog(&mut self, view: &View) {
        let catalog = view.shared_catalog();
        self.context.style.relations = Some(Arc::new(RelationNames(catalog.clone())));
        self.context.catalog = Some(catalog);
    }

    /// Or an idle session would keep an old version's fresh rows in memory.
    pub(super) fn return_catalog(&mut self) {
        (self.context.catalog, self.context.style.relations) = (None, None);
    }

    pub(crate) async fn attach_system_tables(&self, view: View, tables: &[&'static SystemTable]) -> Result<View> {
        let (live, tables) = (self.live_state(tables).await?, tables.to_vec());
        let attach = move || {
            tables.into_iter().try_fold(view, |view, system| {
                let rows = Attached::rows(system.table.clone(), system.rows(view.catalog(), &live)?);
                Ok(view.attach(system.table.id, rows))
            })
        };
        self.interrupts.guard(self.engine.workers.compute(attach)).await
    }
}
