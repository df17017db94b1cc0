//! `pg_catalog` and `fulmar` as tables.
//!
//! A system table is a definition that the binder treats like any other, and a pure function from a [`Catalog`] to its
//! rows. The engine calls that once for each statement that scans the table, so the rows are of the statement's own
//! version and any SQL works on them. The few that describe the running servers read a [`Live`] instead.
//!
//! | module | job |
//! | --- | --- |
//! | `declare` | the macro that makes both of those from one list of columns |
//! | `pg_catalog/` | PostgreSQL 18's tables, less the columns whose types Fulmar lacks |
//! | `fulmar/` | storage, versions and the cluster |
//! | `live` | what the engine reports of the running servers |

#[macro_use]
mod declare;
mod fulmar;
mod live;
mod pg_catalog;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::{Arc, LazyLock};

use arrow_array::RecordBatch;
use fulmar_state::{Catalog, SchemaId, Table};
use fulmar_types::Result;

use declare::Fill;
pub use live::*;

pub const PG_CATALOG: &str = "pg_catalog";
pub const FULMAR: &str = "fulmar";

/// PostgreSQL's releases give no object an oid from 8000 to 9999, so Fulmar's own have those.
const SCHEMAS: [(SchemaId, &str); 2] = [(SchemaId(11), PG_CATALOG), (SchemaId(9100), FULMAR)];

static TABLES: LazyLock<Vec<SystemTable>> =
    LazyLock::new(|| pg_catalog::TABLES.iter().chain(fulmar::TABLES).map(|declare| declare()).collect());

pub struct SystemTable {
    pub schema: &'static str,
    /// Its id is its oid, which is below those of the catalog's tables.
    pub table: Arc<Table>,
    fill: Fill,
}

impl SystemTable {
    pub fn named(schema: &str, name: &str) -> Option<&'static Self> {
        TABLES.iter().find(|system| system.table.name == name && system.schema == schema)
    }

    pub fn with_oid(oid: u32) -> Option<&'static Self> {
        TABLES.iter().find(|system| system.table.id.0 == oid)
    }

    /// Whether it describes the running servers, so that no commit bears on its rows.
    pub fn is_live(&self) -> bool {
        matches!(self.fill, Fill::Live(_))
    }

    /// Canonical arrays of all its columns.
    pub fn rows(&self, catalog: &Catalog, live: &Live) -> Result<Vec<RecordBatch>> {
        let mut rows = declare::Rows::new(self.table.clone());
        match self.fill {
            Fill::Catalog(fill) => fill(catalog, &mut rows)?,
            Fill::Live(fill) => fill(live, &mut rows)?,
        }
        rows.finish()
    }
}

impl fmt::Debug for SystemTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.schema, self.table.name)
    }
}

/// Those of the system, and then the catalog's.
fn schemas(catalog: &Catalog) -> impl Iterator<Item = (SchemaId, &str)> {
    SCHEMAS.into_iter().chain(catalog.schemas().map(|schema| (schema.id, schema.name.as_str())))
}

fn schema_name(catalog: &Catalog, id: SchemaId) -> &str {
    schemas(catalog).find(|(other, _)| *other == id).map_or("", |(_, name)| name)
}
