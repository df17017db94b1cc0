//! Groups by one integer: through an array while the keys are dense, and a hash table once they are not.

use std::hash::BuildHasher;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int16Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, Int64Array};
use arrow_buffer::{BooleanBuffer, NullBuffer, ScalarBuffer};
use arrow_schema::DataType;
use foldhash::fast::RandomState;
use fulmar_types::{Error, Result};
use hashbrown::HashTable;

pub struct IntegerGroups {
    ty: DataType,
    /// By group id.
    keys: Vec<i64>,
    null_group: Option<u32>,
    index: Index,
}

enum Index {
    /// One more than the id of the key at each offset from `base`, or zero.
    Dense {
        base: i64,
        ids: Vec<u32>,
    },
    Hashed {
        table: HashTable<(i64, u32)>,
        hasher: RandomState,
    },
}

/// The values of an integer array as 64 bits, whatever lies under its nulls.
pub fn widen(array: &dyn Array) -> Option<ScalarBuffer<i64>> {
    match array.data_type() {
        DataType::Int64 => Some(array.as_primitive::<Int64Type>().values().clone()),
        DataType::Int32 => Some(array.as_primitive::<Int32Type>().values().iter().map(|&v| i64::from(v)).collect()),
        DataType::Int16 => Some(array.as_primitive::<Int16Type>().values().iter().map(|&v| i64::from(v)).collect()),
        _ => None,
    }
}

impl IntegerGroups {
    pub fn new(ty: DataType) -> Self {
        Self { ty, keys: Vec::new(), null_group: None, index: Index::Dense { base: 0, ids: Vec::new() } }
    }

    pub fn assign(&mut self, array: &dyn Array, out: &mut Vec<u32>) -> Result<()> {
        let values = widen(array).ok_or_else(|| Error::internal("a grouping key is not an integer"))?;
        let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) else {
            self.assign_present(&values, out);
            return Ok(());
        };
        let mut present = Vec::new();
        self.assign_present(&nulls.valid_indices().map(|row| values[row]).collect::<Vec<_>>(), &mut present);
        let null_group = *self.null_group.get_or_insert_with(|| {
            self.keys.push(0);
            self.keys.len() as u32 - 1
        });
        out.clear();
        out.resize(values.len(), null_group);
        nulls.valid_indices().zip(present).for_each(|(row, id)| out[row] = id);
        Ok(())
    }

    fn assign_present(&mut self, values: &[i64], out: &mut Vec<u32>) {
        self.cover(values);
        out.clear();
        let keys = &mut self.keys;
        match &mut self.index {
            Index::Dense { base, ids } => {
                // Branch-free: whether a key is new is often unpredictable.
                let mut count = keys.len();
                keys.resize(count + values.len(), 0);
                out.extend(values.iter().map(|&key| {
                    let entry = &mut ids[key.wrapping_sub(*base) as usize];
                    let new = *entry == 0;
                    keys[count] = key;
                    count += usize::from(new);
                    *entry = std::hint::select_unpredictable(new, count as u32, *entry);
                    *entry - 1
                }));
                keys.truncate(count);
            }
            Index::Hashed { table, hasher } => out.extend(values.iter().map(|&key| {
                let entry = table.entry(hasher.hash_one(key), |entry| entry.0 == key, |entry| hasher.hash_one(entry.0));
                let entry = entry.or_insert_with(|| {
                    keys.push(key);
                    (key, keys.len() as u32 - 1)
                });
                entry.get().1
            })),
        }
    }

    /// Widens the array to hold `values`, or gives it up.
    fn cover(&mut self, values: &[i64]) {
        let (Index::Dense { base, ids }, Some(&first)) = (&mut self.index, values.first()) else { return };
        let (min, max) = values.iter().fold((first, first), |(min, max), &value| (min.min(value), max.max(value)));
        if ids.is_empty() {
            *base = min;
        }
        let (start, end) = (i128::from(*base), i128::from(*base) + ids.len() as i128);
        let (low, high) = (start.min(min.into()), end.max(i128::from(max) + 1));
        if (low, high) == (start, end) {
            return;
        }
        let groups = self.keys.len() + values.len();
        let limit = (128 * groups).min((16 * groups).max(1 << 20));
        if high - low > limit as i128 {
            let (mut table, hasher) = (HashTable::with_capacity(groups), RandomState::default());
            for (id, &key) in (0..).zip(&self.keys).filter(|&(id, _)| Some(id) != self.null_group) {
                table.insert_unique(hasher.hash_one(key), (key, id), |entry: &(i64, u32)| hasher.hash_one(entry.0));
            }
            self.index = Index::Hashed { table, hasher };
            return;
        }
        if low < start {
            // Room to spare, or descending keys would move the array for every chunk.
            let low = (low - (end - start) / 2).max(i64::MIN.into());
            ids.splice(0..0, std::iter::repeat_n(0, (start - low) as usize));
            *base = low as i64;
        }
        ids.resize((high - i128::from(*base)) as usize, 0);
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn bytes(&self) -> usize {
        let index = match &self.index {
            Index::Dense { ids, .. } => size_of_val(ids.as_slice()),
            Index::Hashed { table, .. } => table.allocation_size(),
        };
        index + size_of_val(self.keys.as_slice())
    }

    pub fn into_keys(self) -> Result<ArrayRef> {
        let Self { ty, keys, null_group, .. } = self;
        let nulls =
            null_group.map(|null| NullBuffer::new(BooleanBuffer::collect_bool(keys.len(), |id| id != null as usize)));
        Ok(arrow_cast::cast(&Int64Array::new(keys.into(), nulls), &ty)?)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use rand::rngs::StdRng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn ids_follow_keys_as_the_range_grows_moves_and_thins() {
        for seed in 0..200 {
            let mut rng = StdRng::seed_from_u64(seed);
            let (mut groups, mut model) = (IntegerGroups::new(DataType::Int64), HashMap::new());
            let mut centre = [0, i64::MIN, i64::MAX, -5000][seed as usize % 4];
            for _ in 0..6 {
                let spread: i64 = [3, 300, 300, 300, 1 << 40][rng.random_range(0..5)];
                centre = centre.saturating_add(rng.random_range(-spread..spread));
                let key = |_| rng.random_bool(0.9).then(|| centre.saturating_add(rng.random_range(-spread..spread)));
                let keys: Int64Array = (0..40).map(key).collect();
                let mut ids = Vec::new();
                groups.assign(&keys, &mut ids).unwrap();
                for (key, id) in keys.iter().zip(ids) {
                    assert_eq!(*model.entry(key).or_insert(id), id, "seed {seed}");
                }
            }
            let keys = groups.into_keys().unwrap();
            let found: HashMap<_, _> = keys.as_primitive::<Int64Type>().iter().zip(0..).collect();
            assert_eq!((keys.len(), found), (model.len(), model), "seed {seed}");
        }
    }
}
