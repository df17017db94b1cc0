//! The one encoding that defines equality and order for sorting, uniqueness and Bloom filters.
//!
//! Keys of one type compare bytewise as their values do in SQL, with nulls last. No key is a prefix of another, so the
//! key of a row is its columns' keys end to end. Files hold keys and their hashes: any change needs a new [`VERSION`].
//!
//! | value | bytes |
//! | --- | --- |
//! | null | `FE`, padded with zeros to nine bytes if the type's values are words |
//! | bool, integer, float, date, time, timestamp | `10`, then an eight-byte word |
//! | string, bytea | `10`, the bytes with `00` as `01 01` and `01` as `01 02`, then `00` |
//! | interval, uuid | `10`, then sixteen bytes |
//! | jsonb | `10`, then as [`Jsonb::write_key`](crate::Jsonb::write_key) has it |
//! | record | `10`, the keys of its fields with each null as `FE` alone, then `00` |
//! | array | as a record of its elements, then its count of dimensions, their lengths and their lower bounds |
//! | numeric | its class; if finite and not zero, its weight, base-10,000 digits and `00`, all inverted if negative |

mod comparable;
mod rows;
#[cfg(test)]
mod tests;

pub use comparable::{comparable, comparable_type};
pub use rows::{Rows, encode_rows};

use crate::modifier::trim_padding;
use crate::numeric::Groups;
use crate::value::normal_float;
use crate::{Numeric, Type, Value};

pub const VERSION: u32 = 1;

const PRESENT: u8 = 0x10;
/// Below `FF`, so that a key followed by that byte bounds all the longer keys that start with it.
const NULL: u8 = 0xfe;
const WORD_KEY_BYTES: usize = 9;
const NULL_WORD_KEY: [u8; WORD_KEY_BYTES] = [NULL, 0, 0, 0, 0, 0, 0, 0, 0];
const SIGN_BIT: u64 = 1 << 63;

/// The hash of a key, the same on every machine and in every release of this [`VERSION`].
#[inline]
pub fn hash(key: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(key)
}

/// Appends the key of `value`. An `Int` may stand for a numeric, and a whole `Numeric` for an integer.
pub fn encode(value: &Value, ty: Type, out: &mut Vec<u8>) {
    match value {
        Value::Null if is_word(ty) => out.extend_from_slice(&NULL_WORD_KEY),
        Value::Null => out.push(NULL),
        Value::Bool(value) => out.extend_from_slice(&int_key((*value).into())),
        Value::Int(n) if matches!(ty, Type::Numeric(_)) => encode_numeric(&(*n).into(), out),
        Value::Int(n) | Value::Time(n) | Value::Timestamp(n) => out.extend_from_slice(&int_key(*n)),
        Value::Date(days) => out.extend_from_slice(&int_key((*days).into())),
        Value::Float(value) => out.extend_from_slice(&float_key(*value)),
        Value::Numeric(number)
            if ty.is_integer()
                && number.is_integral()
                && let Some(n) = number.to_i64() =>
        {
            out.extend_from_slice(&int_key(n));
        }
        Value::Numeric(number) => encode_numeric(number, out),
        Value::Text(text) => encode_text(text, ty, out),
        Value::Bytes(bytes) => encode_bytes(bytes, out),
        Value::Interval(interval) => encode_wide((interval.span() ^ i128::MIN).to_be_bytes(), out),
        Value::Uuid(bytes) => encode_wide(*bytes, out),
        Value::Array(array) => {
            encode_members(array.values.iter().map(|value| (value, array.element)), out);
            out.push(array.dims.len() as u8);
            out.extend(array.dims.iter().flat_map(|dim| (dim.length as u32).to_be_bytes()));
            out.extend(array.dims.iter().flat_map(|dim| (dim.lower ^ i32::MIN).to_be_bytes()));
        }
        Value::Record(record) => encode_members(record.fields.iter().map(|field| (&field.value, field.ty)), out),
        Value::Jsonb(json) => {
            out.push(PRESENT);
            json.write_key(out);
        }
    }
}

fn encode_members<'a>(members: impl Iterator<Item = (&'a Value, Type)>, out: &mut Vec<u8>) {
    out.push(PRESENT);
    members.for_each(|(value, ty)| if value.is_null() { out.push(NULL) } else { encode(value, ty, out) });
    out.push(0);
}

/// Whether every key of the type is `WORD_KEY_BYTES` long.
fn is_word(ty: Type) -> bool {
    ty.holds_int64()
        || ty.is_float()
        || matches!(ty, Type::Bool | Type::Int2 | Type::Int4 | Type::Date | Type::InternalChar)
}

#[inline]
fn word_key(word: u64) -> [u8; WORD_KEY_BYTES] {
    let mut key = [PRESENT; WORD_KEY_BYTES];
    key[1..].copy_from_slice(&word.to_be_bytes());
    key
}

#[inline]
fn int_key(value: i64) -> [u8; WORD_KEY_BYTES] {
    word_key(value as u64 ^ SIGN_BIT)
}

#[inline]
fn float_key(value: f64) -> [u8; WORD_KEY_BYTES] {
    let bits = normal_float(value).to_bits();
    word_key(if bits & SIGN_BIT == 0 { bits | SIGN_BIT } else { !bits })
}

fn encode_wide(bytes: [u8; 16], out: &mut Vec<u8>) {
    out.push(PRESENT);
    out.extend_from_slice(&bytes);
}

#[inline]
fn encode_text(text: &str, ty: Type, out: &mut Vec<u8>) {
    encode_bytes(if matches!(ty, Type::Char(_)) { trim_padding(text) } else { text }.as_bytes(), out);
}

#[inline]
pub(crate) fn encode_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    out.push(PRESENT);
    if bytes.iter().fold(u8::MAX, |least, &byte| least.min(byte)) > 1 {
        out.extend_from_slice(bytes);
    } else {
        for &byte in bytes {
            if byte > 1 { out.push(byte) } else { out.extend_from_slice(&[1, byte + 1]) }
        }
    }
    out.push(0);
}

pub(crate) fn encode_numeric(number: &Numeric, out: &mut Vec<u8>) {
    // From 1 for minus infinity to 6 for NaN.
    let class = 3 + number.signum() * if number.is_finite() { 1 } else { 2 } + i32::from(number.is_nan());
    out.push(class as u8);
    let Groups { weight, digits } = number.groups();
    if digits.is_empty() {
        return;
    }
    let invert = if number.is_negative() { u16::MAX } else { 0 };
    out.extend_from_slice(&((weight ^ i16::MIN) as u16 ^ invert).to_be_bytes());
    for digit in digits {
        // Lifted so that its first byte is above the terminator.
        out.extend_from_slice(&((digit + 0x100) ^ invert).to_be_bytes());
    }
    out.push(invert as u8);
}
