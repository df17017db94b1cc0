//! Rows kept whole until the end, for the aggregates that must sort or deduplicate them.
//!
//! As a partial state the log is a list for each group and column.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray, LargeListArray, UInt64Array, new_empty_array};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field};
use arrow_select::{concat::concat, filter::filter, take::take};
use fulmar_types::{Error, Result, Type, canonical};

use super::Groups;
use super::selection::Selection;

pub(super) struct Log {
    types: Vec<Type>,
    batches: Vec<Batch>,
    bytes: usize,
}

pub(super) struct Batch {
    /// Canonical.
    pub columns: Vec<ArrayRef>,
    /// `None` is group 0 throughout.
    ids: Option<Vec<u32>>,
}

/// A whole log, with its rows listed group by group.
pub(super) struct Grouped {
    pub columns: Vec<ArrayRef>,
    /// Positions in `columns`, in the order of their arrival within each group.
    pub rows: Vec<u64>,
    /// How many of `rows` each group has.
    pub lengths: Vec<usize>,
}

impl Batch {
    pub fn groups(&self, total: usize) -> Groups<'_> {
        Groups { rows: self.columns[0].len(), ids: self.ids.as_deref(), total }
    }

    /// Turns the lists of a partial state back into rows.
    pub fn from_state(state: &[ArrayRef], groups: Groups<'_>) -> Self {
        let offsets = state[0].as_list::<i64>().offsets();
        let ids = groups.ids.map(|ids| {
            ids.iter().zip(offsets.lengths()).flat_map(|(id, length)| std::iter::repeat_n(*id, length)).collect()
        });
        let items = |list: &ArrayRef| {
            let list = list.as_list::<i64>();
            let (start, end) = (list.value_offsets()[0] as usize, list.value_offsets()[list.len()] as usize);
            list.values().slice(start, end - start)
        };
        Self { columns: state.iter().map(items).collect(), ids }
    }

    fn group_of_each(&self) -> impl Iterator<Item = usize> {
        (0..self.columns[0].len()).map(|row| self.ids.as_ref().map_or(0, |ids| ids[row] as usize))
    }
}

impl Log {
    /// There is at least one type.
    pub fn new(types: Vec<Type>) -> Self {
        Self { types, batches: Vec::new(), bytes: 0 }
    }

    pub fn append(&mut self, columns: &[ArrayRef], selection: &Selection) -> Result<()> {
        if selection.len() == 0 {
            return Ok(());
        }
        let mask = selection.mask().map(|mask| BooleanArray::new(mask.clone(), None));
        let keep = |(column, ty): (&ArrayRef, &Type)| {
            let kept = mask.as_ref().map_or_else(|| Ok(column.clone()), |mask| filter(column, mask));
            Ok(compact(canonical(&kept.map_err(Error::internal)?, *ty)?))
        };
        let columns: Vec<_> = columns.iter().zip(&self.types).map(keep).collect::<Result<_>>()?;
        self.bytes += columns.iter().map(|column| column.get_array_memory_size()).sum::<usize>();
        self.bytes += selection.len() * size_of::<u32>();
        self.batches.push(Batch { columns, ids: selection.ids().map(|ids| ids.into_owned()) });
        Ok(())
    }

    pub fn take_batches(&mut self) -> Vec<Batch> {
        self.bytes = 0;
        std::mem::take(&mut self.batches)
    }

    pub fn take_grouped(&mut self, total: usize) -> Result<Grouped> {
        let batches = self.take_batches();
        let mut lengths = vec![0; total];
        batches.iter().flat_map(Batch::group_of_each).for_each(|group| lengths[group] += 1);
        let mut next: Vec<usize> =
            lengths.iter().scan(0, |end, length| Some(std::mem::replace(end, *end + length))).collect();
        let mut rows = vec![0; lengths.iter().sum()];
        batches.iter().flat_map(Batch::group_of_each).zip(0..).for_each(|(group, row)| {
            rows[next[group]] = row;
            next[group] += 1;
        });
        let join = |(index, ty): (usize, &Type)| {
            let parts: Vec<&dyn Array> = batches.iter().map(|batch| batch.columns[index].as_ref()).collect();
            if parts.is_empty() { Ok(new_empty_array(&ty.arrow())) } else { concat(&parts).map_err(Error::internal) }
        };
        Ok(Grouped { columns: self.types.iter().enumerate().map(join).collect::<Result<_>>()?, rows, lengths })
    }

    pub fn state_types(&self) -> Vec<DataType> {
        self.types.iter().map(|ty| DataType::new_large_list(ty.arrow(), true)).collect()
    }

    pub fn take_state(&mut self, total: usize) -> Result<Vec<ArrayRef>> {
        let Grouped { columns, rows, lengths } = self.take_grouped(total)?;
        let (rows, offsets) = (UInt64Array::from(rows), OffsetBuffer::from_lengths(lengths));
        let lists = |column: &ArrayRef| -> Result<ArrayRef> {
            let field = Arc::new(Field::new_list_field(column.data_type().clone(), true));
            let items = take(column, &rows, None).map_err(Error::internal)?;
            Ok(Arc::new(LargeListArray::new(field, offsets.clone(), items, None)))
        };
        columns.iter().map(lists).collect()
    }

    pub fn size(&self) -> usize {
        self.bytes
    }
}

/// A few kept views would otherwise hold on to all the strings of their batch.
fn compact(array: ArrayRef) -> ArrayRef {
    match array.data_type() {
        DataType::Utf8View => Arc::new(array.as_string_view().gc()),
        DataType::BinaryView => Arc::new(array.as_binary_view().gc()),
        _ => array,
    }
}
