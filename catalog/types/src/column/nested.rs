//! The bytes that a column, and so a file, holds for an array, a record or jsonb.
//!
//! jsonb is in its own form. The others are a version and then a value. A value is a tag and, for an array, its element
//! type, dimensions and values; for a record, its count of fields and each one's name, type and value. Everything else
//! is as postcard writes it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::record::MAX_DEPTH;
use crate::{Array, Dimension, Error, Field, Jsonb, Record, Result, SqlState, Type, Value};

const VERSION: u8 = 1;
// The places of these variants in `Value`, so that no other value starts with them.
const ARRAY: u8 = 12;
const RECORD: u8 = 13;

pub(super) fn encode(value: &Value, out: &mut Vec<u8>) -> Result<()> {
    out.push(VERSION);
    put_value(value, out)
}

fn put_value(value: &Value, out: &mut Vec<u8>) -> Result<()> {
    match value {
        Value::Array(array) => {
            put(&(ARRAY, array.element, &array.dims), out)?;
            array.values.iter().try_for_each(|value| put_value(value, out))
        }
        Value::Record(record) => {
            put(&(RECORD, record.fields.len()), out)?;
            record.fields.iter().try_for_each(|field| {
                put(&(&*field.name, field.ty), out)?;
                put_value(&field.value, out)
            })
        }
        _ => put(value, out),
    }
}

fn put(part: &impl Serialize, out: &mut Vec<u8>) -> Result<()> {
    *out = postcard::to_extend(part, std::mem::take(out)).map_err(Error::internal)?;
    Ok(())
}

/// The value that a column of a [nested](Type::is_nested) type holds as `bytes`, all of which are checked.
pub fn decode_nested(bytes: &[u8], ty: Type) -> Result<Value> {
    let damaged = || Error::new(SqlState::DataCorrupted, format!("invalid stored value of type {ty}"));
    match bytes {
        _ if ty == Type::Jsonb => Jsonb::from_bytes(bytes).map(Value::Jsonb),
        [VERSION, tag, ..] if *tag == if ty == Type::Record { RECORD } else { ARRAY } => {
            let mut rest = &bytes[1..];
            take_value(&mut rest, 0).filter(|_| rest.is_empty()).ok_or_else(damaged)
        }
        [version, ..] if *version > VERSION => Err(Error::unsupported(format!("a stored {ty} of version {version}"))),
        _ => Err(damaged()),
    }
}

fn take_value(bytes: &mut &[u8], depth: u32) -> Option<Value> {
    match *bytes.first()? {
        // An array of the deepest records is the deepest value.
        ARRAY | RECORD if depth > MAX_DEPTH + 1 => None,
        ARRAY => {
            let (_, element, dims): (u8, Type, Vec<Dimension>) = take(bytes)?;
            let count = Array::count(&dims).ok().filter(|&count| count <= bytes.len())?;
            let values = (0..count).map(|_| take_value(bytes, depth + 1)).collect::<Option<_>>()?;
            Array::shaped(element, dims, values).ok().map(Value::from)
        }
        RECORD => {
            let (_, count): (u8, usize) = take(bytes)?;
            let field = |_| {
                let (name, ty): (&str, Type) = take(bytes)?;
                Some(Field { name: name.into(), ty, value: take_value(bytes, depth + 1)? })
            };
            Some(Value::Record(Arc::new(Record { fields: (0..count).map(field).collect::<Option<_>>()? })))
        }
        // A longer spelling of a tag could hide one of those above.
        0x80.. => None,
        _ => take(bytes),
    }
}

fn take<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8]) -> Option<T> {
    let part;
    (part, *bytes) = postcard::take_from_bytes(bytes).ok()?;
    Some(part)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Value {
        let tags = Value::array(Type::Text, [Value::Text("a".into()), Value::Null]);
        let field = Field { name: "tags".into(), ty: Type::Text.array().unwrap(), value: tags };
        Value::record(vec![field]).unwrap()
    }

    #[test]
    fn the_tags_are_the_variants_own() {
        let tag = |value: &Value| postcard::to_stdvec(value).unwrap()[0];
        assert_eq!((tag(&Value::array(Type::Bool, [])), tag(&sample())), (ARRAY, RECORD));
    }

    #[test]
    fn cut_deep_and_newer_bytes_are_refused() {
        let mut bytes = Vec::new();
        encode(&sample(), &mut bytes).unwrap();
        assert!(decode_nested(&bytes, Type::Record).unwrap().identical(&sample()));
        let state = |bytes: &[u8]| decode_nested(bytes, Type::Record).unwrap_err().state();
        (0..bytes.len()).for_each(|length| assert_eq!(state(&bytes[..length]), SqlState::DataCorrupted));
        let endless = [&[VERSION][..], &[RECORD, 1, 0, 0].repeat(1 << 20)].concat();
        assert_eq!(state(&endless), SqlState::DataCorrupted);
        bytes[0] += 1;
        assert_eq!(state(&bytes), SqlState::FeatureNotSupported);
    }
}
