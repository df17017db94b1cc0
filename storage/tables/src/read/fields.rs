//! Fields: constant parts of jsonb values and arrays, which a scan reads as if they were further columns.

use std::sync::Arc;

use arrow_array::{ArrayRef, NullArray, RecordBatch};
use fulmar_artus::{Access, Column};
use fulmar_state::Table;
use fulmar_types::{Result, Type};
use futures::future::{try_join, try_join_all};

use super::{ScanParts, TabletScan};
use crate::files::key_order_position;

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Field {
    /// The position of the column that it is part of.
    pub column: usize,
    pub access: Access,
}

impl Field {
    /// That of a scan's first field, which follows those of all the columns that a file may hold.
    pub fn first_position(table: &Table) -> usize {
        key_order_position(table, table.keys.len())
    }

    pub fn ty(&self, table: &Table) -> Type {
        self.access.ty(table.type_at(self.column))
    }
}

impl ScanParts {
    /// Lets the tablets and the fresh rows supply `fields`, at positions from [`Field::first_position`] on.
    pub fn with_fields(mut self, table: &Table, fields: &[Field]) -> Result<Self> {
        if fields.is_empty() {
            return Ok(self);
        }
        let fields: Arc<[Field]> = fields.into();
        self.tablets.iter_mut().for_each(|tablet| tablet.fields = Some(fields.clone()));
        for batch in &mut self.fresh {
            let mut columns = batch.columns().to_vec();
            columns.resize(Field::first_position(table), Arc::new(NullArray::new(batch.num_rows())) as ArrayRef);
            let compute = |field: &Field| field.access.compute(batch.column(field.column), table.type_at(field.column));
            columns.extend(fields.iter().map(compute));
            *batch = RecordBatch::try_from_iter(columns.into_iter().map(|column| ("", column)))?;
        }
        Ok(self)
    }
}

impl TabletScan {
    pub(super) fn field_at(&self, position: usize) -> Option<&Field> {
        self.fields.as_ref()?.get(position.checked_sub(Field::first_position(&self.file.open.table))?)
    }

    /// Only the children or the whole column are cached, and the field's values are worked out as they are read.
    pub(super) async fn field_column(&self, Field { column, access }: &Field) -> Result<Arc<Column>> {
        match self.file.open.part_of(*column, access, self.scan).await? {
            Some(part) => Ok(part),
            None => Ok(access.over(self.file_column(*column).await?)),
        }
    }

    /// The columns and fields at ascending positions, read together.
    pub(super) async fn load(&self, positions: &[usize]) -> Result<Vec<Arc<Column>>> {
        let (stored, fields) = self.split(positions);
        let fields: Vec<_> = fields.into_iter().map(|field| self.field_column(field)).collect();
        let (stored, fields) = try_join(self.file.open.stored_columns(stored), try_join_all(fields)).await?;
        Ok([stored, fields].concat())
    }

    /// How much there is to read for those.
    pub(super) async fn stored_bytes(&self, positions: &[usize]) -> Result<u64> {
        let (stored, fields) = self.split(positions);
        let mut bytes = self.file.open.stored_bytes(stored).await?;
        for field in fields {
            bytes += self.file.open.stored_bytes_of_part(field.column, &field.access).await?;
        }
        Ok(bytes)
    }

    fn split<'a>(&self, positions: &'a [usize]) -> (&'a [usize], Vec<&Field>) {
        let fields: Vec<_> = positions.iter().filter_map(|&position| self.field_at(position)).collect();
        (&positions[..positions.len() - fields.len()], fields)
    }
}
