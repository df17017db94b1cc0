//! `sketch_union`, which reads each sketch where it lies.

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_buffer::BooleanBuffer;
use arrow_schema::DataType;
use fulmar_types::sketch::Union;
use fulmar_types::{ColumnBuilder, Result, Type, Value, canonical};

use super::selection::{Selection, bytes_of, grow, take};
use super::{Accumulator, Groups};

/// The result so far is the whole state, so merging is updating.
pub(super) struct SketchUnion {
    ty: Type,
    unions: Vec<Option<Union>>,
    heap_bytes: usize,
}

impl SketchUnion {
    pub fn new(ty: Type) -> Self {
        Self { ty, unions: Vec::new(), heap_bytes: 0 }
    }
}

impl Accumulator for SketchUnion {
    fn update(&mut self, args: &[ArrayRef], groups: Groups<'_>, filter: Option<&BooleanBuffer>) -> Result<()> {
        grow(&mut self.unions, groups.total, None);
        let array = canonical(&args[0], self.ty)?;
        let sketches = array.as_binary_view();
        Selection::new(groups, filter, Some(sketches)).try_for_each(|row, group| {
            let union = self.unions[group].get_or_insert_with(|| Union::new(self.ty));
            self.heap_bytes -= union.heap_size();
            union.add(sketches.value(row));
            self.heap_bytes += union.heap_size();
            Ok(())
        })
    }

    fn state_types(&self) -> Vec<DataType> {
        vec![self.ty.arrow()]
    }

    fn take_state(&mut self, total: usize) -> Result<Vec<ArrayRef>> {
        Ok(vec![self.finish(total)?])
    }

    fn merge(&mut self, state: &[ArrayRef], groups: Groups<'_>) -> Result<()> {
        self.update(state, groups, None)
    }

    fn finish(&mut self, total: usize) -> Result<ArrayRef> {
        self.heap_bytes = 0;
        let mut results = ColumnBuilder::with_capacity(self.ty, total);
        for union in take(&mut self.unions, total, None) {
            results.push(&union.map_or(Value::Null, |union| Value::Bytes(union.to_bytes())))?;
        }
        Ok(results.finish())
    }

    fn size(&self) -> usize {
        bytes_of(&self.unions) + self.heap_bytes
    }
}
