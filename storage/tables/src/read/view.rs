//! One version of the database, with a transaction's own changes on top.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use fulmar_state::{Catalog, RowSet, Table, TableId, TableState};
use fulmar_types::{Error, Result, SqlState};

use super::{Attached, NO_ROWS, Part};
use crate::courier::Courier;
use crate::files::{Files, Layouts};
use crate::transaction::{OwnWrite, OwnWrites};

/// Its answers never change, and its files are not deleted while it lives.
#[derive(Clone)]
pub struct View {
    catalog: Arc<Catalog>,
    layouts: Arc<Layouts>,
    own: Option<Arc<OwnWrites>>,
    overrides: Option<Arc<BTreeMap<TableId, Override>>>,
    /// Set if its lookups may go to data servers.
    pub(crate) courier: Option<Courier>,
}

/// Makes a table read as other than its catalog and its transaction have it.
#[derive(Clone)]
enum Override {
    Attached(Attached),
    /// The rows that the transaction has deleted, and more.
    Hiding(RowSet),
    Unreadable(Error),
}

impl View {
    pub(crate) fn new(catalog: Arc<Catalog>, layouts: Arc<Layouts>) -> Self {
        Self { catalog, layouts, own: None, overrides: None, courier: None }
    }

    /// If `staged` alters a table, [`Self::laid_out`] must follow.
    pub(crate) fn with_changes(self, staged: Option<Arc<Catalog>>, own: Option<Arc<OwnWrites>>) -> Self {
        Self { catalog: staged.unwrap_or(self.catalog), own, ..self }
    }

    /// With layouts for the tables whose staged definition or files are not the committed ones.
    pub(crate) fn laid_out(self, files: &Files) -> Self {
        Self { layouts: files.layouts_of(&self.catalog, &self.layouts), ..self }
    }

    /// Scans, seeks and statistics of `as_id` then read `rows`.
    pub fn attach(self, as_id: TableId, rows: Attached) -> Self {
        self.overriding(as_id, Override::Attached(rows))
    }

    /// As if these rows had been deleted.
    pub fn hiding(self, table: TableId, mut rows: RowSet) -> Self {
        let hiding = match self.override_of(table) {
            Some(Override::Unreadable(_)) => return self,
            Some(Override::Attached(attached)) => Override::Attached(attached.hiding(&rows)),
            _ => {
                rows.add(self.hidden(table));
                Override::Hiding(rows)
            }
        };
        self.overriding(table, hiding)
    }

    /// Reading the table then fails with `error`.
    pub(super) fn refusing(self, table: &Table, error: Error) -> Self {
        self.overriding(table.id, Override::Unreadable(error))
    }

    /// A table's committed rows, for another view to attach.
    pub(super) fn detach(&self, table: TableId) -> Result<Attached> {
        if let Some(Override::Unreadable(error)) = self.override_of(table) {
            return Err(error.clone());
        }
        let (state, layout) = self.state(table).zip(self.layouts.get(table)).ok_or_else(|| table_gone(table))?;
        Ok(Attached::state(state, layout.clone()))
    }

    fn overriding(mut self, table: TableId, how: Override) -> Self {
        Arc::make_mut(self.overrides.get_or_insert_default()).insert(table, how);
        self
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    pub fn shared_catalog(&self) -> Arc<Catalog> {
        self.catalog.clone()
    }

    /// The table's committed rows, whatever the transaction has done to them.
    pub fn state(&self, table: TableId) -> Option<&TableState> {
        self.catalog.state(table)
    }

    /// The committed rows, less those that the transaction has deleted.
    pub(crate) fn committed(&self, table: TableId) -> Option<Part<'_>> {
        let state = self.state(table)?;
        Some(Part {
            fresh: &state.fresh,
            layout: self.layouts.get(table)?,
            dead: [&state.dead, self.hidden(table)],
            shipped: None,
        })
    }

    /// The committed rows and the transaction's own. At least one is there.
    pub(crate) fn parts(&self, table: TableId) -> Result<[Option<Part<'_>>; 2]> {
        match self.override_of(table) {
            Some(Override::Attached(attached)) => return Ok([Some(attached.part()), None]),
            Some(Override::Unreadable(error)) => return Err(error.clone()),
            Some(Override::Hiding(_)) | None => {}
        }
        let own = self.own_write(table);
        let committed = match own {
            Some(own) if own.truncate => None,
            _ => Some(self.committed(table).ok_or_else(|| table_gone(table))?),
        };
        let own = own.map(|own| Part { dead: [&NO_ROWS, self.hidden(table)], ..own.part() });
        Ok([committed, own])
    }

    /// The same for a reader that takes fresh rows only as batches. A portion's `fresh` is then empty.
    pub(crate) fn parts_to_scan(&self, table: TableId) -> Result<[Option<Part<'_>>; 2]> {
        match self.override_of(table) {
            Some(Override::Attached(attached)) => Ok([Some(attached.part_to_scan()), None]),
            _ => self.parts(table),
        }
    }

    /// The rows that are dead to this view alone.
    fn hidden(&self, table: TableId) -> &RowSet {
        match self.override_of(table) {
            Some(Override::Hiding(rows)) => rows,
            _ => self.own_write(table).map_or(&NO_ROWS, |own| &own.dead),
        }
    }

    pub(crate) fn own_write(&self, table: TableId) -> Option<&OwnWrite> {
        self.own.as_ref()?.get(&table).map(Arc::as_ref)
    }

    fn override_of(&self, table: TableId) -> Option<&Override> {
        self.overrides.as_ref()?.get(&table)
    }
}

impl fmt::Debug for View {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("View").field("version", &self.catalog.version()).finish_non_exhaustive()
    }
}

pub(crate) fn table_gone(table: TableId) -> Error {
    Error::new(SqlState::UndefinedTable, format!("relation with OID {} does not exist", table.0))
}
