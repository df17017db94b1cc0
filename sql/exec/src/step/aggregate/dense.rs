//! Groups by one integer through an array, for as long as the keys lie close together.

use arrow_array::{Array, ArrayRef, Int64Array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::DataType;
use fulmar_types::{Result, bounds};

use crate::chunk::widen;

pub struct Dense {
    ty: DataType,
    /// By group id.
    keys: Vec<i64>,
    null_group: Option<u32>,
    base: i64,
    /// One more than the id of the key at each offset from `base`, or zero.
    ids: Vec<u32>,
}

impl Dense {
    pub fn new(ty: DataType) -> Self {
        Self { ty, keys: Vec::new(), null_group: None, base: 0, ids: Vec::new() }
    }

    /// False, having added no group, if the keys are too far apart.
    pub fn assign(&mut self, array: &dyn Array, out: &mut Vec<u32>) -> bool {
        let Some(values) = widen(array) else { return false };
        let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) else {
            return self.assign_present(&values, out);
        };
        let mut present = Vec::new();
        if !self.assign_present(&nulls.valid_indices().map(|row| values[row]).collect::<Vec<_>>(), &mut present) {
            return false;
        }
        let null_group = *self.null_group.get_or_insert_with(|| {
            self.keys.push(0);
            self.keys.len() as u32 - 1
        });
        out.clear();
        out.resize(values.len(), null_group);
        nulls.valid_indices().zip(present).for_each(|(row, id)| out[row] = id);
        true
    }

    fn assign_present(&mut self, values: &[i64], out: &mut Vec<u32>) -> bool {
        out.clear();
        if values.is_empty() || !self.cover(values) {
            return values.is_empty();
        }
        let (keys, ids, base) = (&mut self.keys, &mut self.ids[..], self.base);
        if ids.len() < values.len() {
            // A small range soon has no new keys, and then needs no stores.
            out.extend(values.iter().map(|&key| ids[key.wrapping_sub(base) as usize].wrapping_sub(1)));
            if out.iter().fold(0, |greatest, &id| greatest.max(id)) < u32::MAX {
                return true;
            }
            out.clear();
        }
        // Branch-free: whether a key is new is often unpredictable.
        let mut count = keys.len();
        keys.resize(count + values.len(), 0);
        out.extend(values.iter().map(|&key| {
            let entry = &mut ids[key.wrapping_sub(base) as usize];
            let new = *entry == 0;
            keys[count] = key;
            count += usize::from(new);
            *entry = std::hint::select_unpredictable(new, count as u32, *entry);
            *entry - 1
        }));
        keys.truncate(count);
        true
    }

    /// Widens the array to hold `values`, unless it would be mostly empty.
    fn cover(&mut self, values: &[i64]) -> bool {
        let (min, max) = bounds(values);
        if self.ids.is_empty() {
            self.base = min;
        }
        let (start, end) = (i128::from(self.base), i128::from(self.base) + self.ids.len() as i128);
        let (low, high) = (start.min(min.into()), end.max(i128::from(max) + 1));
        if (low, high) == (start, end) {
            return true;
        }
        let groups = self.keys.len() + values.len();
        if high - low > (256 * groups).min((16 * groups).max(1 << 21)) as i128 {
            return false;
        }
        if low < start {
            // Room to spare, or descending keys would move the array for every chunk.
            let low = (low - (end - start) / 2).max(i64::MIN.into());
            self.ids.splice(0..0, std::iter::repeat_n(0, (start - low) as usize));
            self.base = low as i64;
        }
        self.ids.resize((high - i128::from(self.base)) as usize, 0);
        true
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.ids[..]) + size_of_val(&self.keys[..])
    }

    /// Each group's key. Leaves no groups.
    pub fn take_keys(&mut self) -> Result<ArrayRef> {
        let Self { ty, keys, null_group, .. } = std::mem::replace(self, Self::new(self.ty.clone()));
        let nulls =
            null_group.map(|null| NullBuffer::new(BooleanBuffer::collect_bool(keys.len(), |id| id != null as usize)));
        Ok(arrow_cast::cast(&Int64Array::new(keys.into(), nulls), &ty)?)
    }
}
