//! Encodes the keys of many rows, a column at a time.

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal64Type, Float32Type, Float64Type, Int16Type, Int32Type, Int64Type};
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;

use super::{NULL, NULL_WORD_KEY, WORD_KEY_BYTES, encode, encode_numeric, encode_text, float_key, int_key, is_word};
use crate::{Numeric, Type, value_at};

/// The keys of some rows, end to end.
#[derive(Clone, Debug)]
pub struct Rows {
    bytes: Vec<u8>,
    layout: Layout,
    rows: usize,
}

#[derive(Clone, Debug)]
enum Layout {
    Width(usize),
    /// Where each key starts, and then where the last one ends.
    Offsets(Vec<usize>),
}

impl Rows {
    pub fn len(&self) -> usize {
        self.rows
    }

    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    #[inline]
    pub fn row(&self, row: usize) -> &[u8] {
        match &self.layout {
            Layout::Width(width) => &self.bytes[row * width..][..*width],
            Layout::Offsets(offsets) => &self.bytes[offsets[row]..offsets[row + 1]],
        }
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> + DoubleEndedIterator {
        (0..self.rows).map(|row| self.row(row))
    }

    fn build(rows: usize, expected_bytes: usize, mut write: impl FnMut(usize, &mut Vec<u8>)) -> Self {
        let mut bytes = Vec::with_capacity(expected_bytes);
        let mut offsets = Vec::with_capacity(rows + 1);
        offsets.push(0);
        for row in 0..rows {
            write(row, &mut bytes);
            offsets.push(bytes.len());
        }
        Self { bytes, layout: Layout::Offsets(offsets), rows }
    }
}

/// The key of each row of `columns`, which are of one length and may be loose. Without columns there are no rows.
pub fn encode_rows(columns: &[(&ArrayRef, Type)]) -> Rows {
    let rows = columns.first().map_or(0, |(array, _)| array.len());
    let mut parts: Vec<Rows> = columns
        .chunk_by(|left, right| is_word(left.1) && is_word(right.1))
        .map(|run| if is_word(run[0].1) { encode_words(run, rows) } else { encode_column(run[0].0, run[0].1) })
        .collect();
    if parts.len() == 1 {
        return parts.remove(0);
    }
    let bytes = parts.iter().map(|part| part.bytes.len()).sum();
    Rows::build(rows, bytes, |row, out| parts.iter().for_each(|part| out.extend_from_slice(part.row(row))))
}

/// Adjacent columns of words have a fixed width, so each is written straight into its place.
fn encode_words(columns: &[(&ArrayRef, Type)], rows: usize) -> Rows {
    type Key = [u8; WORD_KEY_BYTES];

    fn scatter<T: Copy>(values: &[T], key: impl Fn(T) -> Key, keys: &mut [Key], column: usize, columns: usize) {
        for (row, &value) in keys.chunks_exact_mut(columns).zip(values) {
            row[column] = key(value);
        }
    }

    let width = columns.len();
    let mut keys = vec![[0; WORD_KEY_BYTES]; rows * width];
    for (column, (array, _)) in columns.iter().enumerate() {
        macro_rules! scatter {
            ($arrow:ty, $key:expr) => {
                scatter(array.as_primitive::<$arrow>().values(), |value| $key(value.into()), &mut keys, column, width)
            };
        }
        match array.data_type() {
            DataType::Null => {}
            DataType::Boolean => {
                let values: Vec<bool> = array.as_boolean().values().iter().collect();
                scatter(&values, |value| int_key(value.into()), &mut keys, column, width);
            }
            DataType::Int16 => scatter!(Int16Type, int_key),
            DataType::Int32 => scatter!(Int32Type, int_key),
            DataType::Float32 => scatter!(Float32Type, float_key),
            DataType::Float64 => scatter!(Float64Type, float_key),
            _ => scatter!(Int64Type, int_key),
        }
        if let Some(nulls) = array.logical_nulls() {
            (!nulls.inner()).set_indices().for_each(|row| keys[row * width + column] = NULL_WORD_KEY);
        }
    }
    Rows { bytes: keys.into_flattened(), layout: Layout::Width(width * WORD_KEY_BYTES), rows }
}

fn encode_column(array: &ArrayRef, ty: Type) -> Rows {
    let rows = array.len();
    if let Some(strings) = array.as_string_view_opt() {
        Rows::build(rows, strings.total_bytes_len() + 2 * rows, |row, out| {
            if strings.is_null(row) { out.push(NULL) } else { encode_text(strings.value(row), ty, out) }
        })
    } else if let Some(decimals) = array.as_primitive_opt::<Decimal64Type>() {
        let scale = decimals.scale() as u16;
        Rows::build(rows, 10 * rows, |row, out| match decimals.is_null(row) {
            true => out.push(NULL),
            false => encode_numeric(&Numeric::from_decimal64(decimals.value(row), scale), out),
        })
    } else {
        Rows::build(rows, 17 * rows, |row, out| encode(&value_at(array, ty, row), ty, out))
    }
}
