//! Views: named queries.

use serde::{Deserialize, Serialize};

use crate::{Column, SchemaId, TableId, Template};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct View {
    /// Views share OIDs and names with tables.
    pub id: TableId,
    pub schema: SchemaId,
    pub name: String,
    /// Numbered from 1, in the order of the query's.
    pub columns: Vec<Column>,
    pub query: Template,
    /// As they were given.
    pub options: Vec<(String, String)>,
}

/// What makes a table a materialized view.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Materialized {
    pub query: Template,
    /// False after `WITH NO DATA`, when it cannot be read.
    pub populated: bool,
}
