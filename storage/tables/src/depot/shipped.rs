//! A portion's fresh rows. They travel as the buffers of Arrow arrays, which a scan reads as they arrive. Rows and their
//! indexes are made only if something seeks them.

use std::sync::{Arc, OnceLock};

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, Int64Array, make_array, new_empty_array, new_null_array};
use arrow_buffer::Buffer;
use arrow_schema::DataType;
use bytes::Bytes;
use fulmar_state::{Fresh, FreshRow, Table, Tablet};
use fulmar_types::Result;
use serde::{Deserialize, Serialize};

use super::portion::Buckets;
use super::sound::malformed;
use crate::batch::{row_of, without_slack};
use crate::read::{FreshBatch, batch_of};

/// One batch of live rows.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Packed {
    /// Ascending.
    pub ids: Vec<u64>,
    pub versions: Vec<u64>,
    /// By position. Those that are left out read as null.
    pub columns: Vec<Option<PackedArray>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PackedArray {
    pub validity: Option<Bytes>,
    pub buffers: Vec<Bytes>,
}

impl PackedArray {
    /// The array is canonical.
    pub fn of(array: ArrayRef) -> Self {
        let (array, copy) = (without_slack(array), |buffer: &Buffer| Bytes::copy_from_slice(buffer));
        let buffers = match array.as_boolean_opt() {
            Some(booleans) => vec![copy(&booleans.values().sliced())],
            None => array.to_data().buffers().iter().map(copy).collect(),
        };
        Self { validity: array.nulls().map(|nulls| copy(&nulls.inner().sliced())), buffers }
    }

    /// None unless the buffers are those of such an array.
    fn unpack(self, ty: &DataType, rows: usize) -> Option<ArrayRef> {
        if self.validity.as_ref().is_some_and(|bits| bits.len() < rows.div_ceil(8)) {
            return None;
        }
        // Copied to memory that is aligned for any type, in whole elements.
        let aligned = |bytes: &Bytes| Buffer::from(&bytes[..]);
        let is_view = matches!(ty, DataType::Utf8View | DataType::BinaryView);
        let width = if is_view { size_of::<u128>() } else { ty.primitive_width().unwrap_or(1) };
        let mut buffers = vec![aligned(self.buffers.first().filter(|values| values.len() % width == 0)?)];
        buffers.extend(self.buffers.into_iter().skip(1).map(Buffer::from));
        let builder = new_empty_array(ty).into_data().into_builder().len(rows).buffers(buffers);
        builder.null_bit_buffer(self.validity.as_ref().map(aligned)).build().ok().map(make_array)
    }
}

/// What an attached portion has beside its files.
pub(crate) struct Shipped {
    pub batches: Vec<FreshBatch>,
    versions: Vec<u64>,
    rows: OnceLock<Fresh>,
    buckets: Option<Buckets>,
}

impl Shipped {
    pub(super) fn new(table: &Table, fresh: Vec<Packed>, buckets: Option<Buckets>) -> Result<Self> {
        let unfit = || malformed(table, "its fresh rows do not fit it");
        let all_ids = || fresh.iter().flat_map(|packed| &packed.ids);
        if !all_ids().is_sorted_by(|a, b| a < b) || all_ids().next_back().is_some_and(|&id| id >= i64::MAX as u64) {
            return Err(unfit());
        }
        let mut shipped = Self { batches: Vec::new(), versions: Vec::new(), rows: OnceLock::new(), buckets };
        for Packed { ids, versions, columns } in fresh {
            if ids.is_empty() || versions.len() != ids.len() || columns.len() != table.columns.len() {
                return Err(unfit());
            }
            let arrays = columns.into_iter().zip(&table.columns).map(|(packed, column)| match packed {
                Some(packed) => packed.unpack(&column.ty.arrow(), ids.len()),
                None => Some(new_null_array(&column.ty.arrow(), ids.len())),
            });
            let arrays = arrays.collect::<Option<_>>().ok_or_else(unfit)?;
            let ids = Int64Array::from_iter_values(ids.into_iter().map(|id| id as i64));
            shipped.batches.push(batch_of(table, arrays, Arc::new(ids))?);
            shipped.versions.extend(versions);
        }
        Ok(shipped)
    }

    /// Indexed by the first call.
    pub fn rows(&self, table: &Table) -> &Fresh {
        self.rows.get_or_init(|| {
            let rows = self.batches.iter().flat_map(|batch| {
                let ids = batch.rows.column(table.row_id_position()).as_primitive::<Int64Type>().values();
                ids.iter().enumerate().map(|(row, &id)| (id as u64, row_of(table, batch.rows.columns(), row)))
            });
            Fresh::new(table, rows.zip(&self.versions).map(|((id, values), &version)| FreshRow { id, version, values }))
        })
    }

    /// Whether scans are to see the tablet.
    pub fn shows(&self, tablet: &Tablet) -> bool {
        self.buckets.as_ref().is_none_or(|Buckets { place, values }| {
            tablet.buckets.get(*place).is_some_and(|bucket| values.binary_search(bucket).is_ok())
        })
    }
}
