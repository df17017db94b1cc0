//! The binary form of every type, as the protocol and binary COPY carry it.

use crate::array::write_array_binary;
use crate::datetime::{MICROS_PER_DAY, check_date, check_timestamp, date_is_finite, timestamp_is_finite};
use crate::text_io::write_string;
use crate::{Error, Interval, Numeric, Result, SqlState, Type, Value, apply_modifier, check_text, clip_name, sketch};

/// Reads `bytes` as a value of `ty`, and fits it to the type's modifier as an assignment does.
pub fn parse_binary(bytes: &[u8], ty: Type) -> Result<Value> {
    let mut rest = bytes;
    let value = match ty {
        Type::Bool => Value::Bool(take(&mut rest)? != [0]),
        Type::Int2 => Value::Int(i16::from_be_bytes(take(&mut rest)?).into()),
        Type::Int4 => Value::Int(i32::from_be_bytes(take(&mut rest)?).into()),
        Type::Int8 => Value::Int(i64::from_be_bytes(take(&mut rest)?)),
        Type::Float4 => Value::Float(f32::from_be_bytes(take(&mut rest)?).into()),
        Type::Float8 => Value::Float(f64::from_be_bytes(take(&mut rest)?)),
        Type::Numeric(_) => {
            let mut word = || take(&mut rest).map(u16::from_be_bytes);
            let (count, header) = (word()?, [word()?, word()?, word()?]);
            let digits = rest.split_off(..2 * usize::from(count)).ok_or_else(too_short)?;
            Value::Numeric(Numeric::from_wire(header, digits.as_chunks().0)?)
        }
        Type::Text | Type::Varchar(_) | Type::Char(_) | Type::Unknown => {
            Value::Text(check_text(std::mem::take(&mut rest))?.into())
        }
        Type::Bytea => Value::Bytes(std::mem::take(&mut rest).into()),
        Type::Date => {
            let days = i32::from_be_bytes(take(&mut rest)?);
            Value::Date(if date_is_finite(days) { check_date(days.into())? } else { days })
        }
        Type::Time(_) => match i64::from_be_bytes(take(&mut rest)?) {
            micros @ 0..=MICROS_PER_DAY => Value::Time(micros),
            _ => return Err(Error::out_of_range(ty)),
        },
        Type::Timestamp(_) | Type::Timestamptz(_) => {
            let micros = i64::from_be_bytes(take(&mut rest)?);
            Value::Timestamp(if timestamp_is_finite(micros) { check_timestamp(micros)? } else { micros })
        }
        Type::Interval => Value::Interval(Interval {
            micros: i64::from_be_bytes(take(&mut rest)?),
            days: i32::from_be_bytes(take(&mut rest)?),
            months: i32::from_be_bytes(take(&mut rest)?),
        }),
        Type::Uuid => Value::Uuid(take(&mut rest)?),
        Type::Hll | Type::DdSketch => {
            sketch::check(bytes, ty, SqlState::InvalidBinaryRepresentation)?;
            Value::Bytes(std::mem::take(&mut rest).into())
        }
        Type::Oid | Type::RegClass => Value::Int(u32::from_be_bytes(take(&mut rest)?).into()),
        Type::Name => match check_text(std::mem::take(&mut rest))? {
            name if clip_name(name) == name => Value::Text(name.into()),
            _ => return Err(Error::new(SqlState::NameTooLong, "identifier too long")),
        },
        Type::InternalChar => Value::Int(u8::from_be_bytes(take(&mut rest)?).into()),
        Type::Array(_) => return Err(Error::unsupported("input of an array")),
    };
    if !rest.is_empty() {
        return Err(Error::new(SqlState::InvalidBinaryRepresentation, "incorrect binary data format"));
    }
    apply_modifier(value, ty, false)
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Result<[u8; N]> {
    let (first, rest) = bytes.split_first_chunk().ok_or_else(too_short)?;
    *bytes = rest;
    Ok(*first)
}

fn too_short() -> Error {
    Error::new(SqlState::ProtocolViolation, "insufficient data left in message")
}

/// Appends the binary form of `value` with no length before it, or nothing for a null.
pub fn write_binary(value: &Value, ty: Type, out: &mut Vec<u8>) {
    match (value, ty) {
        (Value::Null, _) => {}
        (Value::Bool(value), _) => out.push((*value).into()),
        (Value::Int(n), Type::Int2) => out.extend_from_slice(&(*n as i16).to_be_bytes()),
        (Value::Int(n), Type::Int4 | Type::Oid | Type::RegClass) => out.extend_from_slice(&(*n as i32).to_be_bytes()),
        (Value::Int(n), Type::InternalChar) => out.push(*n as u8),
        (Value::Int(n), Type::Numeric(_)) => Numeric::from(*n).write_wire(out),
        (Value::Int(n) | Value::Time(n) | Value::Timestamp(n), _) => out.extend_from_slice(&n.to_be_bytes()),
        (Value::Float(value), Type::Float4) => out.extend_from_slice(&(*value as f32).to_be_bytes()),
        (Value::Float(value), _) => out.extend_from_slice(&value.to_be_bytes()),
        (Value::Numeric(number), _) => number.write_wire(out),
        (Value::Text(text), _) => write_string(text, ty, out),
        (Value::Bytes(array), Type::Array(element)) => write_array_binary(array, element, out),
        (Value::Bytes(bytes), _) => out.extend_from_slice(bytes),
        (Value::Date(days), _) => out.extend_from_slice(&days.to_be_bytes()),
        (Value::Interval(interval), _) => {
            out.extend_from_slice(&interval.micros.to_be_bytes());
            out.extend_from_slice(&interval.days.to_be_bytes());
            out.extend_from_slice(&interval.months.to_be_bytes());
        }
        (Value::Uuid(bytes), _) => out.extend_from_slice(bytes),
    }
}
