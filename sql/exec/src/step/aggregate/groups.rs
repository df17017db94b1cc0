//! Gives each distinct key a dense group id, in order of first appearance.

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef, UInt32Array, make_array};
use arrow_schema::DataType;
use arrow_select::take::{take, take_arrays};
use datafusion_expr::EmitTo;
use datafusion_physical_plan::aggregates::group_values::{GroupValues, new_group_values};
use datafusion_physical_plan::aggregates::order::GroupOrdering;
use fulmar_types::{Result, bounds};

use super::integer_groups::{IntegerGroups, widen};
use crate::errors::from_datafusion;
use crate::pipeline::schema_of;

pub struct Grouper {
    types: Vec<DataType>,
    table: Table,
}

enum Table {
    Integer(IntegerGroups),
    General(Box<dyn GroupValues>),
}

impl Grouper {
    pub fn new(types: &[DataType]) -> Result<Self> {
        let held: Vec<_> = types.iter().map(held_as).collect();
        let table = match &held[..] {
            [ty] if ty.is_signed_integer() => Table::Integer(IntegerGroups::new(ty.clone())),
            _ => Table::General(new_group_values(schema_of(held), &GroupOrdering::None).map_err(from_datafusion)?),
        };
        Ok(Self { types: types.to_vec(), table })
    }

    pub fn assign(&mut self, keys: &[ArrayRef], ids: &mut Vec<u32>) -> Result<()> {
        let keys = &keys.iter().map(|key| relabel(key, held_as(key.data_type()))).collect::<Result<Vec<_>>>()?;
        let values = match &mut self.table {
            Table::Integer(groups) => return groups.assign(&keys[0], ids),
            Table::General(values) => values.as_mut(),
        };
        let Some(combinations) = combine_codes(keys, ids) else {
            let found = intern(values, keys)?;
            ids.clear();
            ids.extend(found.into_iter().map(|id| id as u32));
            return Ok(());
        };
        // Few combinations are possible, so only the first row of each is hashed.
        const UNSEEN: u32 = u32::MAX;
        let (mut groups, mut firsts) = (vec![UNSEEN; combinations], Vec::new());
        for (row, &code) in ids.iter().enumerate() {
            if groups[code as usize] == UNSEEN {
                groups[code as usize] = 0;
                firsts.push(row as u32);
            }
        }
        let firsts = UInt32Array::from(firsts);
        for (&row, id) in firsts.values().iter().zip(intern(values, &take_arrays(keys, &firsts, None)?)?) {
            groups[ids[row as usize] as usize] = id as u32;
        }
        ids.iter_mut().for_each(|code| *code = groups[*code as usize]);
        Ok(())
    }

    pub fn len(&self) -> usize {
        match &self.table {
            Table::Integer(groups) => groups.len(),
            Table::General(values) => values.len(),
        }
    }

    pub fn bytes(&self) -> usize {
        match &self.table {
            Table::Integer(groups) => groups.bytes(),
            Table::General(values) => values.size(),
        }
    }

    /// Each group's key. Leaves no groups.
    pub fn take_keys(&mut self) -> Result<Vec<ArrayRef>> {
        let keys = match std::mem::replace(self, Self::new(&self.types)?).table {
            Table::Integer(groups) => vec![groups.into_keys()?],
            Table::General(mut values) => values.emit(EmitTo::All).map_err(from_datafusion)?,
        };
        keys.iter().zip(&self.types).map(|(key, ty)| relabel(key, ty.clone())).collect()
    }
}

/// Decimals of one scale group as their integers do, and those have the fast paths.
fn held_as(ty: &DataType) -> DataType {
    if matches!(ty, DataType::Decimal64(..)) { DataType::Int64 } else { ty.clone() }
}

/// The same bytes as another type.
fn relabel(array: &ArrayRef, ty: DataType) -> Result<ArrayRef> {
    if *array.data_type() == ty {
        return Ok(array.clone());
    }
    Ok(make_array(array.to_data().into_builder().data_type(ty).build()?))
}

fn intern(values: &mut dyn GroupValues, keys: &[ArrayRef]) -> Result<Vec<usize>> {
    let plain = keys.iter().map(|key| match key.as_dictionary_opt::<UInt32Type>() {
        Some(dictionary) => take(dictionary.values(), dictionary.keys(), None),
        None => Ok(key.clone()),
    });
    let mut ids = Vec::new();
    values.intern(&plain.collect::<Result<Vec<_>, _>>()?, &mut ids).map_err(from_datafusion)?;
    Ok(ids)
}

/// If each key is a dictionary or a narrow range of integers, packs each row's into one code below the result.
fn combine_codes(keys: &[ArrayRef], codes: &mut Vec<u32>) -> Option<usize> {
    let rows = keys.first()?.len();
    let coded = |key: &ArrayRef| key.data_type().is_signed_integer() || key.as_any_dictionary_opt().is_some();
    if !keys.iter().all(coded) {
        return None;
    }
    codes.clear();
    codes.resize(rows, 0);
    let mut combinations = 1_usize;
    for key in keys {
        // One more than the values, for null.
        let mut extend = |values: usize| {
            let stride = combinations;
            combinations = combinations.checked_mul(values.checked_add(1)?).filter(|&all| all <= rows)?;
            Some((stride as u32, values as u32))
        };
        if let Some(dictionary) = key.as_dictionary_opt::<UInt32Type>() {
            let (stride, null) = extend(dictionary.values().len())?;
            add_digit(codes, dictionary.keys().values().iter().copied(), key, stride, null);
        } else {
            let values = widen(key)?;
            let (min, max) = bounds(&values);
            let (stride, null) = extend(usize::try_from(max.abs_diff(min)).ok()?.checked_add(1)?)?;
            add_digit(codes, values.iter().map(|&value| (value - min) as u32), key, stride, null);
        }
    }
    Some(combinations)
}

fn add_digit(codes: &mut [u32], digits: impl Iterator<Item = u32>, key: &ArrayRef, stride: u32, null: u32) {
    let pairs = codes.iter_mut().zip(digits);
    match key.nulls() {
        None => pairs.for_each(|(code, digit)| *code += digit * stride),
        Some(nulls) => {
            pairs.zip(nulls).for_each(|((code, digit), valid)| *code += if valid { digit } else { null } * stride)
        }
    }
}
