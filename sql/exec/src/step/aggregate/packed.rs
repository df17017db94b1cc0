//! Groups by any keys, packed into a few words a row. A string is packed as its id.

use std::hash::{BuildHasher, Hasher};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Int16Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef, Decimal128Array, Int16Array, Int32Array, Int64Array, UInt32Array};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::DataType;
use arrow_select::take::take;
use foldhash::fast::RandomState;
use fulmar_types::Result;

use super::slots::{BATCH_ROWS, Slots};
use super::strings::Strings;

pub struct Packed {
    keys: Vec<Key>,
    /// Words a row.
    width: usize,
    /// By group id.
    rows: Vec<u64>,
    slots: Slots,
    hasher: RandomState,
    incoming: Vec<u64>,
}

enum Key {
    Number { ty: DataType, value: Field, is_null: Field },
    String { strings: Box<Strings>, id: Field },
}

/// Some bits of one of a row's words, or all of two.
#[derive(Clone, Copy)]
struct Field {
    word: usize,
    shift: u32,
    bits: u32,
}

impl Field {
    /// In the first word that has room. `used` has the bits that are taken in each.
    fn place(bits: u32, used: &mut Vec<u32>) -> Self {
        let word = used.iter().position(|taken| taken + bits <= u64::BITS).unwrap_or(used.len());
        used.resize(used.len().max(word + bits.div_ceil(u64::BITS) as usize), u64::BITS * u32::from(bits > u64::BITS));
        let shift = used[word] % u64::BITS;
        used[word] = (shift + bits).min(u64::BITS);
        Self { word, shift, bits }
    }

    /// The second word of a wide one.
    fn upper(self) -> Self {
        Self { word: self.word + 1, ..self }
    }

    fn mask(self) -> u64 {
        u64::MAX >> u64::BITS.saturating_sub(self.bits)
    }

    fn write(self, rows: &mut [u64], width: usize, values: impl Iterator<Item = u64>) {
        rows.chunks_exact_mut(width).zip(values).for_each(|(row, value)| row[self.word] |= value << self.shift);
    }

    fn read(self, rows: &[u64], width: usize) -> impl ExactSizeIterator<Item = u64> {
        rows.chunks_exact(width).map(move |row| row[self.word] >> self.shift & self.mask())
    }
}

impl Packed {
    /// Each type is an integer's, a `Decimal128` or a view array's.
    pub fn new(types: &[DataType]) -> Self {
        let mut used = Vec::new();
        let bits = |ty: &DataType| ty.primitive_width().map_or(u32::BITS, |bytes| 8 * bytes as u32);
        let values: Vec<_> = types.iter().map(|ty| Field::place(bits(ty), &mut used)).collect();
        let key = |(ty, value): (&DataType, Field)| match ty.is_primitive() {
            true => Key::Number { ty: ty.clone(), value, is_null: Field::place(1, &mut used) },
            false => Key::String { strings: Box::new(Strings::new(ty.clone())), id: value },
        };
        let keys = types.iter().zip(values).map(key).collect();
        let (rows, slots, hasher, incoming) = Default::default();
        Self { keys, width: used.len(), rows, slots, hasher, incoming }
    }

    pub fn assign(&mut self, arrays: &[ArrayRef], ids: &mut Vec<u32>) -> Result<()> {
        self.pack(arrays, ids)?;
        ids.clear();
        // A constant width unrolls the hash, the comparison and the copy.
        match self.width {
            1 => self.look_up(1, ids),
            2 => self.look_up(2, ids),
            3 => self.look_up(3, ids),
            width => self.look_up(width, ids),
        }
        Ok(())
    }

    pub fn reserve(&mut self, groups: usize) {
        self.rows.reserve(groups * self.width);
        self.slots.reserve(groups);
    }

    /// Makes each row a new group, whatever its key.
    pub fn append(&mut self, arrays: &[ArrayRef], ids: &mut Vec<u32>) -> Result<()> {
        self.pack(arrays, ids)?;
        let first = self.len() as u32;
        self.rows.extend_from_slice(&self.incoming);
        ids.clear();
        ids.extend(first..self.len() as u32);
        Ok(())
    }

    fn pack(&mut self, arrays: &[ArrayRef], scratch: &mut Vec<u32>) -> Result<()> {
        let (rows, width) = (&mut self.incoming, self.width);
        rows.clear();
        rows.resize(width * arrays[0].len(), 0);
        for (key, array) in self.keys.iter_mut().zip(arrays) {
            let (value, is_null) = match key {
                Key::Number { value, is_null, .. } => (*value, *is_null),
                Key::String { strings, id } => {
                    strings.assign(array, scratch)?;
                    id.write(rows, width, scratch.iter().map(|&id| id.into()));
                    continue;
                }
            };
            match value.bits {
                16 => value.write(
                    rows,
                    width,
                    array.as_primitive::<Int16Type>().values().iter().map(|&n| n as u16 as u64),
                ),
                32 => value.write(
                    rows,
                    width,
                    array.as_primitive::<Int32Type>().values().iter().map(|&n| n as u32 as u64),
                ),
                64 => value.write(rows, width, array.as_primitive::<Int64Type>().values().iter().map(|&n| n as u64)),
                _ => {
                    let numbers = array.as_primitive::<Decimal128Type>().values();
                    value.write(rows, width, numbers.iter().map(|&n| n as u64));
                    value.upper().write(rows, width, numbers.iter().map(|&n| (n >> 64) as u64));
                }
            }
            let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) else { continue };
            for row in (!nulls.inner()).set_indices() {
                let row = &mut rows[row * width..];
                let words = &mut row[value.word..][..value.bits.div_ceil(u64::BITS) as usize];
                words.iter_mut().for_each(|word| *word &= !(value.mask() << value.shift));
                row[is_null.word] |= 1 << is_null.shift;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn look_up(&mut self, width: usize, ids: &mut Vec<u32>) {
        let (mut hashes, mut unused) = ([0; BATCH_ROWS], (self.rows.len() / width) as u32);
        for batch in self.incoming.chunks(BATCH_ROWS * width) {
            let hashes = &mut hashes[..batch.len() / width];
            for (hash, key) in hashes.iter_mut().zip(batch.chunks_exact(width)) {
                let mut hasher = self.hasher.build_hasher();
                key.iter().for_each(|&word| hasher.write_u64(word));
                *hash = (hasher.finish().wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32;
            }
            self.slots.expect(hashes);
            for (&hash, key) in hashes.iter().zip(batch.chunks_exact(width)) {
                let is_key = |id: usize| self.rows[id * width..][..width].iter().zip(key).all(|(a, b)| a == b);
                let id = self.slots.find_or_add(hash, unused, is_key);
                if id == unused {
                    self.rows.extend_from_slice(key);
                    unused += 1;
                }
                ids.push(id);
            }
        }
    }

    pub fn len(&self) -> usize {
        self.rows.len() / self.width
    }

    pub fn bytes(&self) -> usize {
        let strings =
            self.keys.iter().map(|key| if let Key::String { strings, .. } = key { strings.bytes() } else { 0 });
        self.rows.capacity() * size_of::<u64>() + self.slots.bytes() + strings.sum::<usize>()
    }

    pub fn into_keys(self) -> Result<Vec<ArrayRef>> {
        let (groups, Self { keys, width, rows, .. }) = (self.len(), self);
        let array = |key| -> Result<ArrayRef> {
            let (ty, value, is_null) = match key {
                Key::Number { ty, value, is_null } => (ty, value, is_null),
                Key::String { strings, id } => {
                    let ids = UInt32Array::from_iter_values(id.read(&rows, width).map(|id| id as u32));
                    return Ok(take(&strings.into_array(), &ids, None)?);
                }
            };
            let is_valid = |group: usize| rows[group * width + is_null.word] >> is_null.shift & 1 == 0;
            let nulls = NullBuffer::new(BooleanBuffer::collect_bool(groups, is_valid));
            let (numbers, nulls) = (value.read(&rows, width), Some(nulls).filter(|nulls| nulls.null_count() > 0));
            Ok(match value.bits {
                16 => Arc::new(Int16Array::new(numbers.map(|n| n as i16).collect(), nulls)),
                32 => Arc::new(Int32Array::new(numbers.map(|n| n as i32).collect(), nulls)),
                64 => Arc::new(Int64Array::new(numbers.map(|n| n as i64).collect(), nulls)),
                _ => {
                    let joined = |(low, high): (u64, u64)| i128::from(high as i64) << 64 | i128::from(low);
                    let numbers = numbers.zip(value.upper().read(&rows, width)).map(joined);
                    Arc::new(Decimal128Array::new(numbers.collect(), nulls).with_data_type(ty))
                }
            })
        };
        keys.into_iter().map(array).collect()
    }
}
