//! The live row that has a unique key, for those who write.

use std::ops::ControlFlow;

use fulmar_state::{Row, TableId};
use fulmar_types::{Result, Value};

use super::{Hit, Part, Seek, SeekKey, View};
use crate::files::id_at;

impl Part<'_> {
    /// The id of the live row with these values in the table's `key`-th unique key.
    pub(crate) async fn find(&self, key: usize, values: &[Value]) -> Result<Option<u64>> {
        let table = &self.layout.table;
        let columns = [table.row_id_position()];
        let seek = Seek { table: table.id, key: SeekKey::Unique(key, values), tests: &[], columns: &columns };
        let mut found = None;
        let mut visit = |hit: Hit<'_>| {
            found = match hit {
                Hit::Fresh(row) => Some(row.id),
                Hit::Stored { columns, mut rows } => rows.next().map(|row| id_at(columns[0], row)),
            };
            Ok(ControlFlow::Break(()))
        };
        let _ = self.probe(&seek, &mut visit).await?;
        Ok(found)
    }
}

impl View {
    /// The live row with these values in the table's `key`-th unique key, and its id.
    pub async fn find(&self, table: TableId, key: usize, values: &[Value]) -> Result<Option<(u64, Row)>> {
        let parts = self.parts(table)?;
        let width = parts.iter().flatten().next().map_or(0, |part| part.layout.table.row_id_position());
        let columns: Vec<usize> = (0..=width).collect();
        let seek = Seek { table, key: SeekKey::Unique(key, values), tests: &[], columns: &columns };
        let mut found = None;
        let mut visit = |hit: Hit<'_>| {
            found = match hit {
                Hit::Fresh(row) => Some((row.id, row.values.clone())),
                Hit::Stored { columns, mut rows } => rows.next().map(|row| {
                    (id_at(columns[width], row), columns[..width].iter().map(|column| column.get(row)).collect())
                }),
            };
            Ok(ControlFlow::Break(()))
        };
        for part in parts.iter().flatten() {
            if part.probe(&seek, &mut visit).await?.is_break() {
                break;
            }
        }
        Ok(found)
    }
}
