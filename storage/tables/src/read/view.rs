//! One version of the database, with a transaction's own changes on top.

use std::fmt;
use std::sync::Arc;

use fulmar_state::{Catalog, TableId};
use fulmar_types::{Error, Result, SqlState};

use super::Part;
use crate::files::Layouts;
use crate::transaction::OwnWrites;

/// Its answers never change, and its files are not deleted while it lives.
#[derive(Clone)]
pub struct View {
    catalog: Arc<Catalog>,
    layouts: Arc<Layouts>,
    own: Option<Arc<OwnWrites>>,
}

impl View {
    pub(crate) fn new(catalog: Arc<Catalog>, layouts: Arc<Layouts>) -> Self {
        Self { catalog, layouts, own: None }
    }

    pub(crate) fn with_changes(self, staged: Option<Catalog>, own: Option<Arc<OwnWrites>>) -> Self {
        Self { catalog: staged.map_or(self.catalog, Arc::new), layouts: self.layouts, own }
    }

    pub fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    pub(crate) fn committed(&self, table: TableId) -> Option<Part<'_>> {
        Some(Part { fresh: &self.catalog.state(table)?.fresh, layout: self.layouts.get(table)? })
    }

    /// The committed rows and the transaction's own. At least one is there.
    pub(crate) fn parts(&self, table: TableId) -> Result<[Option<Part<'_>>; 2]> {
        let own = self.own.as_ref().and_then(|own| own.get(&table));
        let committed = match own {
            Some(own) if own.truncate => None,
            _ => Some(self.committed(table).ok_or_else(|| table_gone(table))?),
        };
        Ok([committed, own.map(|own| own.part())])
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
