//! How the build side's columns are held.
//!
//! The strings of a small side become one dictionary, so that a match copies a code, and the steps above see the same
//! entries in every chunk.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef, BooleanArray, DictionaryArray, UInt32Array, new_empty_array};
use arrow_buffer::NullBufferBuilder;
use arrow_schema::DataType;
use arrow_select::concat::concat;
use arrow_select::filter::filter;
use fulmar_types::{Result, Type, canonical};

use crate::chunk::{ARRAY_BYTES, Chunk, VIEW_BYTES};

const MAX_ENTRIES: usize = 1 << 17;
/// A piece keeps its dictionary if that has no more entries than this, or than the piece has rows.
const FEW_ENTRIES: usize = 256;

/// A piece of a column that holds on to little memory besides its own rows', and what it will take in the table.
pub fn hold(piece: &ArrayRef, ty: Type) -> Result<(ArrayRef, usize)> {
    let plain = match piece.as_dictionary_opt::<UInt32Type>().map(DictionaryArray::values) {
        Some(entries)
            if entries.len() <= piece.len().max(FEW_ENTRIES)
                && *entries.data_type() == DataType::Utf8View
                && entries.null_count() == 0 =>
        {
            return Ok((piece.clone(), VIEW_BYTES * piece.len() + bytes_of(entries)));
        }
        _ if matches!(piece.data_type(), DataType::Decimal64(..)) => piece.clone(),
        _ => canonical(piece, ty)?,
    };
    let plain = Chunk { rows: plain.len(), columns: vec![plain] }.compact()?.columns.remove(0);
    Ok((plain.clone(), bytes_of(&plain)))
}

fn bytes_of(array: &ArrayRef) -> usize {
    let used = Chunk { rows: array.len(), columns: vec![array.clone()] }.bytes();
    ARRAY_BYTES + used.min(array.get_buffer_memory_size())
}

/// One loose array of the pieces that [`hold`] gave.
pub fn combine(pieces: &[ArrayRef], ty: Type, may_code: bool) -> Result<ArrayRef> {
    let Some(first) = pieces.first() else { return Ok(new_empty_array(&ty.arrow())) };
    if may_code
        && ty.is_string()
        && let Some(coded) = as_dictionary(pieces)?
    {
        return Ok(coded);
    }
    let is_decimal = matches!(first.data_type(), DataType::Decimal64(..));
    if is_decimal && pieces.iter().all(|piece| piece.data_type() == first.data_type()) {
        return end_to_end(pieces);
    }
    end_to_end(&pieces.iter().map(|piece| canonical(piece, ty)).collect::<Result<Vec<_>>>()?)
}

fn end_to_end(pieces: &[ArrayRef]) -> Result<ArrayRef> {
    Ok(concat(&pieces.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
}

/// None if it would have too many entries, or none. Entries may repeat, but none is null.
fn as_dictionary(pieces: &[ArrayRef]) -> Result<Option<ArrayRef>> {
    let (mut entries, mut count, mut first_codes) = (Vec::new(), 0, HashMap::new());
    let (mut codes, mut nulls) = (Vec::new(), NullBufferBuilder::new(0));
    for piece in pieces {
        let start = codes.len();
        if let Some(dictionary) = piece.as_dictionary_opt::<UInt32Type>() {
            let first = *first_codes.entry(Arc::as_ptr(dictionary.values()).addr()).or_insert_with(|| {
                entries.push(dictionary.values().clone());
                count += dictionary.values().len();
                (count - dictionary.values().len()) as u32
            });
            codes.extend(dictionary.keys().values().iter().map(|code| code.wrapping_add(first)));
        } else {
            codes.extend((0..piece.len()).map(|row| {
                let code = count as u32;
                count += usize::from(piece.is_valid(row));
                code
            }));
            entries.push(match piece.nulls() {
                Some(nulls) => filter(piece, &BooleanArray::new(nulls.inner().clone(), None))?,
                None => piece.clone(),
            });
        }
        match piece.nulls() {
            Some(own) => {
                (!own.inner()).set_indices().for_each(|row| codes[start + row] = 0);
                nulls.append_buffer(own);
            }
            None => nulls.append_n_non_nulls(piece.len()),
        }
        if count > MAX_ENTRIES {
            return Ok(None);
        }
    }
    if count == 0 {
        return Ok(None);
    }
    let codes = UInt32Array::new(codes.into(), nulls.finish());
    Ok(Some(Arc::new(DictionaryArray::try_new(codes, end_to_end(&entries)?)?)))
}
