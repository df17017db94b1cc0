//! Gives each distinct key a dense group id, in the cheapest way that the keys allow.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt32Array, make_array};
use arrow_schema::DataType;
use arrow_select::take::{take, take_arrays};
use fulmar_types::Result;

use super::codes::{combine_codes, run_starts};
use super::dense::Dense;
use super::packed::Packed;
use super::strings::Strings;

/// Shorter runs cost more to handle one by one than their rows cost to find in a large hash table, or in any other.
const HASHED_RUN_ROWS: usize = 2;
const CHEAP_RUN_ROWS: usize = 16;
const SMALL_TABLE_GROUPS: usize = 256;

pub struct Grouper {
    types: Vec<DataType>,
    /// Whether it may look at codes, runs and ranges, or must hash every row.
    uses_codes: bool,
    table: Table,
    /// How many groups it held when it was last emptied. It is likely to hold as many again.
    expected: usize,
    /// Those that took no hash of their own.
    pub coded_rows: usize,
}

enum Table {
    Dense(Dense),
    Strings(Strings),
    Packed(Packed),
}

impl Table {
    fn new(types: &[DataType], uses_codes: bool) -> Self {
        let held: Vec<_> = types.iter().map(held_as).collect();
        match &held[..] {
            [ty] if ty.is_signed_integer() && uses_codes => Self::Dense(Dense::new(ty.clone())),
            [ty] if !ty.is_primitive() => Self::Strings(Strings::new(ty.clone())),
            _ => Self::Packed(Packed::new(&held)),
        }
    }
}

impl Grouper {
    pub fn new(types: &[DataType], uses_codes: bool) -> Self {
        Self { types: types.to_vec(), uses_codes, table: Table::new(types, uses_codes), expected: 0, coded_rows: 0 }
    }

    /// Gives an id for each row. If it returns the rows that start runs, it gives one for each run.
    pub fn assign(&mut self, keys: &[ArrayRef], ids: &mut Vec<u32>) -> Result<Option<Vec<u32>>> {
        let keys = self.held(keys)?;
        let mean_rows =
            if self.is_dense() || self.len() < SMALL_TABLE_GROUPS { CHEAP_RUN_ROWS } else { HASHED_RUN_ROWS };
        let Some(starts) = self.uses_codes.then(|| run_starts(&keys, mean_rows)).flatten() else {
            return self.assign_rows(&keys, ids).map(|()| None);
        };
        self.coded_rows += keys[0].len() - starts.len();
        self.assign_rows(&take_arrays(&keys, &UInt32Array::from(starts.clone()), None)?, ids)?;
        Ok(Some(starts))
    }

    /// As [`Self::assign`] for each row, but a key may get several ids, if that is quicker.
    pub fn append(&mut self, keys: &[ArrayRef], ids: &mut Vec<u32>) -> Result<()> {
        let keys = self.held(keys)?;
        match &mut self.table {
            Table::Packed(packed) => packed.append(&keys, ids),
            _ => self.assign_rows(&keys, ids),
        }
    }

    fn held(&self, keys: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
        let held = |key: &ArrayRef| match key.data_type() {
            DataType::Dictionary(..) if !self.uses_codes => {
                let coded = key.as_any_dictionary();
                Ok(take(coded.values(), coded.keys(), None)?)
            }
            ty => relabel(key, held_as(ty)),
        };
        keys.iter().map(held).collect()
    }

    fn assign_rows(&mut self, keys: &[ArrayRef], ids: &mut Vec<u32>) -> Result<()> {
        let rows = keys[0].len();
        let packed = match &mut self.table {
            Table::Packed(packed) => packed,
            Table::Strings(strings) => {
                strings.reserve(std::mem::take(&mut self.expected));
                self.coded_rows += if matches!(keys[0].data_type(), DataType::Dictionary(..)) { rows } else { 0 };
                return strings.assign(&keys[0], ids);
            }
            Table::Dense(dense) => {
                if dense.assign(&keys[0], ids) {
                    self.coded_rows += rows;
                    return Ok(());
                }
                // Both give ids in order of arrival, so the groups so far keep theirs.
                let mut packed = Packed::new(&[keys[0].data_type().clone()]);
                packed.assign(&[dense.take_keys()?], ids)?;
                self.table = Table::Packed(packed);
                return self.assign_rows(keys, ids);
            }
        };
        packed.reserve(std::mem::take(&mut self.expected));
        let Some(combinations) = (self.uses_codes && keys.len() > 1).then(|| combine_codes(keys, ids)).flatten() else {
            return packed.assign(keys, ids);
        };
        // Few combinations are possible, so only the first row of each is hashed.
        const UNSEEN: u32 = u32::MAX;
        let (mut groups, mut firsts, mut found) = (vec![UNSEEN; combinations], Vec::new(), Vec::new());
        for (row, &code) in ids.iter().enumerate() {
            if groups[code as usize] == UNSEEN {
                groups[code as usize] = 0;
                firsts.push(row as u32);
            }
        }
        let firsts = UInt32Array::from(firsts);
        packed.assign(&take_arrays(keys, &firsts, None)?, &mut found)?;
        firsts.values().iter().zip(found).for_each(|(&row, id)| groups[ids[row as usize] as usize] = id);
        ids.iter_mut().for_each(|code| *code = groups[*code as usize]);
        self.coded_rows += rows - firsts.len();
        Ok(())
    }

    /// For when memory is short.
    pub fn expect_few(&mut self) {
        self.expected = 0;
    }

    /// Whether finding a group stays cheap however many there are.
    pub fn is_dense(&self) -> bool {
        matches!(self.table, Table::Dense(_))
    }

    pub fn len(&self) -> usize {
        match &self.table {
            Table::Dense(dense) => dense.len(),
            Table::Strings(strings) => strings.len(),
            Table::Packed(packed) => packed.len(),
        }
    }

    pub fn bytes(&self) -> usize {
        match &self.table {
            Table::Dense(dense) => dense.bytes(),
            Table::Strings(strings) => strings.bytes(),
            Table::Packed(packed) => packed.bytes(),
        }
    }

    /// Each group's key. Leaves no groups.
    pub fn take_keys(&mut self) -> Result<Vec<ArrayRef>> {
        self.expected = self.len();
        let keys = match std::mem::replace(&mut self.table, Table::new(&self.types, self.uses_codes)) {
            Table::Dense(mut dense) => vec![dense.take_keys()?],
            Table::Strings(strings) => vec![strings.into_array()],
            Table::Packed(packed) => packed.into_keys()?,
        };
        keys.iter().zip(&self.types).map(|(key, ty)| relabel(key, ty.clone())).collect()
    }
}

/// Keys are in a form whose equality is that of their bits, so every narrow type groups as an integer does.
pub fn held_as(ty: &DataType) -> DataType {
    match ty {
        DataType::Boolean => DataType::Int16,
        DataType::Float32 => DataType::Int32,
        DataType::Float64 | DataType::Decimal64(..) => DataType::Int64,
        other => other.clone(),
    }
}

/// The same bits as another type.
pub fn relabel(array: &ArrayRef, ty: DataType) -> Result<ArrayRef> {
    match (array.data_type(), &ty) {
        (own, wanted) if own == wanted => Ok(array.clone()),
        (DataType::Boolean, _) | (_, DataType::Boolean) => Ok(arrow_cast::cast(array, &ty)?),
        _ => Ok(make_array(array.to_data().into_builder().data_type(ty).build()?)),
    }
}
