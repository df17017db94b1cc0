//! The catalog as SQL sees it: system tables, and the names behind `regclass`.

use std::collections::BTreeSet;
use std::sync::Arc;

use fulmar_state::{RoleId, Viewpoint};
use fulmar_system::{LentNames, Source, SystemTable};
use fulmar_tables::{Attached, View};
use fulmar_types::{Error, ErrorFields, Result, name_enums};

use super::Session;

impl Session {
    /// For a statement that looks relations up. It stays until the transaction ends, since rows are printed after
    /// their statement has run.
    pub(crate) fn lend_catalog(&mut self, view: &View) {
        let catalog = view.shared_catalog();
        self.context.style.names = Some(Arc::new(LentNames::new(catalog.clone(), self.context.viewpoint.clone())));
        self.context.catalog = Some(catalog);
    }

    /// Gives the enums in a message their names: see [`name_enums`].
    pub fn with_enum_names(&self, report: &Error) -> Error {
        let (mut report, names) = (report.clone(), self.own_names());
        let ErrorFields { message, detail, hint, context, .. } = report.fields_mut();
        for text in [message].into_iter().chain(detail).chain(hint).chain(context) {
            name_enums(text, &names);
        }
        report
    }

    pub(crate) fn own_names(&self) -> LentNames {
        LentNames::new(self.own_catalog(), self.context.viewpoint.clone())
    }

    /// Or an idle session would keep an old version's fresh rows in memory.
    pub(super) fn return_catalog(&mut self) {
        (self.context.catalog, self.context.style.names) = (None, None);
    }

    pub(crate) async fn attach_system_tables(
        &self,
        mut view: View,
        reads: &[(&'static SystemTable, RoleId)],
    ) -> Result<View> {
        for reader in reads.iter().map(|&(_, reader)| reader).collect::<BTreeSet<_>>() {
            let tables = reads.iter().filter(|(_, role)| *role == reader).map(|&(table, _)| table);
            view = self.attach_as(reader, view, tables.collect()).await?;
        }
        Ok(view)
    }

    async fn attach_as(&self, reader: RoleId, view: View, tables: Vec<&'static SystemTable>) -> Result<View> {
        let (engine, mut live) = (self.engine.clone(), self.live_state(&tables, reader).await?);
        self.describe_sites(&mut live, &tables, reader, &view).await?;
        let viewpoint = Viewpoint { user: reader, ..Viewpoint::clone(&self.context.viewpoint) };
        let attach = move || {
            tables.into_iter().try_fold(view, |view, system| {
                let source = Source::new(view.catalog(), &viewpoint, &live);
                let rows =
                    engine.system_rows.rows(system, source, |rows| Attached::rows(system.table.clone(), rows))?;
                Ok(view.attach(system.table.id, rows))
            })
        };
        self.interrupts.guard(self.engine.workers.compute(attach)).await
    }
}
