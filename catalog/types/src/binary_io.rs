//! The binary form of every type, as the protocol and binary COPY carry it.

use crate::datetime::{MICROS_PER_DAY, TimeTz, check_date, check_timestamp, date_is_finite, timestamp_is_finite};
use crate::json::path;
use crate::text_io::{catalog, no_input, write_string};
use crate::{
    Array, Dimension, Error, Interval, Jsonb, Numeric, Result, SqlState, Style, Type, Value, apply_modifier,
    check_text, clip_name, packed, sketch,
};

/// Reads `bytes` as a value of `ty`, and fits it to the type's modifier as an assignment does.
pub fn parse_binary(bytes: &[u8], ty: Type, style: &Style) -> Result<Value> {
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
        Type::Interval(_) => Value::Interval(Interval {
            micros: i64::from_be_bytes(take(&mut rest)?),
            days: i32::from_be_bytes(take(&mut rest)?),
            months: i32::from_be_bytes(take(&mut rest)?),
        }),
        Type::Uuid => Value::Uuid(take(&mut rest)?),
        Type::Hll | Type::DdSketch => {
            sketch::check(bytes, ty, SqlState::InvalidBinaryRepresentation)?;
            Value::Bytes(std::mem::take(&mut rest).into())
        }
        Type::Oid | Type::Reg(_) | Type::Xid | Type::Cid => Value::Int(u32::from_be_bytes(take(&mut rest)?).into()),
        Type::Xid8 | Type::PgLsn => {
            Value::Int(u64::from_be_bytes(take(&mut rest)?).try_into().map_err(|_| Error::out_of_range(ty))?)
        }
        Type::Tid => Value::Int(take::<6>(&mut rest)?.iter().fold(0, |tid, &byte| tid << 8 | i64::from(byte))),
        Type::TimeTz(_) => match (i64::from_be_bytes(take(&mut rest)?), i32::from_be_bytes(take(&mut rest)?)) {
            (micros @ 0..=MICROS_PER_DAY, west) => Value::Int(TimeTz::received(micros, west.saturating_neg())?.pack()),
            _ => return Err(Error::out_of_range(Type::Time(None))),
        },
        Type::Enum(oid) => Value::Int(catalog::parse_enum(check_text(std::mem::take(&mut rest))?, oid, style)?),
        Type::AclItem => Value::Text(catalog::check_acl_item(check_text(std::mem::take(&mut rest))?)?.into()),
        Type::Void => Value::Text(String::new()),
        Type::Name => match check_text(std::mem::take(&mut rest))? {
            name if clip_name(name) == name => Value::Text(name.into()),
            _ => return Err(Error::new(SqlState::NameTooLong, "identifier too long")),
        },
        Type::InternalChar => Value::Int(u8::from_be_bytes(take(&mut rest)?).into()),
        Type::Array(element) => take_array(&mut rest, element.ty(), style)?.into(),
        Type::Int2Vector => take_vector(&mut rest, Type::Int2, style)?,
        Type::OidVector => take_vector(&mut rest, Type::Oid, style)?,
        Type::Json => crate::parse_text(check_text(std::mem::take(&mut rest))?, ty, style)?,
        Type::Jsonb => Value::Jsonb(Jsonb::from_wire(std::mem::take(&mut rest))?),
        Type::JsonPath => Value::Text(path::from_wire(std::mem::take(&mut rest))?),
        Type::Inet | Type::Cidr | Type::TsVector | Type::TsQuery => {
            Value::Bytes(packed::parse_binary(std::mem::take(&mut rest), ty)?)
        }
        Type::Record | Type::PgNodeTree | Type::Pseudo(_) => return Err(no_input(ty)),
    };
    if !rest.is_empty() {
        return Err(invalid("incorrect binary data format"));
    }
    apply_modifier(value, ty, false)
}

fn take_array(bytes: &mut &[u8], element: Type, style: &Style) -> Result<Array> {
    let word = |bytes: &mut &[u8]| take(bytes).map(i32::from_be_bytes);
    let (dimensions, flags, oid) = (word(bytes)?, word(bytes)?, word(bytes)? as u32);
    let dimensions = usize::try_from(dimensions).map_err(|_| invalid("invalid number of dimensions"))?;
    Array::check_dimensions(dimensions)?;
    if !matches!(flags, 0 | 1) {
        return Err(invalid("invalid array flags"));
    }
    // An enum's oid differs from one server to the next.
    if oid != element.oid() && !matches!(element, Type::Enum(_)) {
        let message =
            format!("binary data has array element type {oid} instead of expected {} ({element})", element.oid());
        return Err(Error::new(SqlState::DatatypeMismatch, message));
    }
    let dimension = |_| Ok(Dimension { length: word(bytes)? as u32 as usize, lower: word(bytes)? });
    let dims = (0..dimensions).map(dimension).collect::<Result<Vec<_>>>()?;
    let value = |_| match word(bytes)? {
        -1 => Ok(Value::Null),
        length => {
            let field = usize::try_from(length).ok().and_then(|length| bytes.split_off(..length));
            parse_binary(field.ok_or_else(|| invalid("insufficient data left in message"))?, element, style)
        }
    };
    let values = (0..Array::count(&dims)?).map(value).collect::<Result<_>>()?;
    Array::shaped(element, dims, values)
}

fn take_vector(bytes: &mut &[u8], element: Type, style: &Style) -> Result<Value> {
    let array = take_array(bytes, element, style)?;
    let is_vector = matches!(array.dims[..], [] | [Dimension { lower: 0, .. }]) && !array.values.contains(&Value::Null);
    if is_vector { Ok(array.into()) } else { Err(invalid("invalid vector data")) }
}

fn invalid(message: &str) -> Error {
    Error::new(SqlState::InvalidBinaryRepresentation, message)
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
pub fn write_binary(value: &Value, ty: Type, style: &Style, out: &mut Vec<u8>) {
    match (value, ty) {
        (Value::Null, _) => {}
        (Value::Bool(value), _) => out.push((*value).into()),
        (Value::Int(n), Type::Int2) => out.extend_from_slice(&(*n as i16).to_be_bytes()),
        (Value::Int(n), Type::Int4 | Type::Oid | Type::Reg(_) | Type::Xid | Type::Cid) => {
            out.extend_from_slice(&(*n as i32).to_be_bytes())
        }
        (Value::Int(n), Type::Tid) => out.extend_from_slice(&n.to_be_bytes()[2..]),
        (Value::Int(rank), Type::Enum(oid)) => catalog::write_enum(*rank, oid, style, out),
        (Value::Int(packed), Type::TimeTz(_)) => {
            let TimeTz { micros, offset } = TimeTz::unpack(*packed);
            out.extend_from_slice(&micros.to_be_bytes());
            out.extend_from_slice(&(-offset).to_be_bytes());
        }
        (Value::Int(n), Type::InternalChar) => out.push(*n as u8),
        (Value::Int(n), Type::Numeric(_)) => Numeric::from(*n).write_wire(out),
        (Value::Int(n) | Value::Time(n) | Value::Timestamp(n), _) => out.extend_from_slice(&n.to_be_bytes()),
        (Value::Float(value), Type::Float4) => out.extend_from_slice(&(*value as f32).to_be_bytes()),
        (Value::Float(value), _) => out.extend_from_slice(&value.to_be_bytes()),
        (Value::Numeric(number), _) => number.write_wire(out),
        (Value::Text(text), Type::JsonPath) => path::write_wire(text, out),
        (Value::Text(text), _) => write_string(text, ty, out),
        (Value::Array(array), _) => write_array(array, array.element_in(ty), style, out),
        (Value::Record(record), _) => {
            out.extend_from_slice(&(record.fields.len() as u32).to_be_bytes());
            for field in &record.fields {
                out.extend_from_slice(&field.ty.oid().to_be_bytes());
                write_member(&field.value, field.ty, style, out);
            }
        }
        (Value::Jsonb(json), _) => json.write_wire(out),
        (Value::Bytes(bytes), Type::Inet | Type::Cidr | Type::TsVector | Type::TsQuery) => {
            packed::write_binary(bytes, ty, out);
        }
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

fn write_array(array: &Array, element: Type, style: &Style, out: &mut Vec<u8>) {
    let header = [array.dims.len() as u32, array.values.iter().any(Value::is_null).into(), element.oid()];
    let dims = array.dims.iter().flat_map(|dim| [dim.length as u32, dim.lower as u32]);
    out.extend(header.into_iter().chain(dims).flat_map(u32::to_be_bytes));
    array.values.iter().for_each(|value| write_member(value, element, style, out));
}

/// A length, which is -1 for a null, and the value.
fn write_member(value: &Value, ty: Type, style: &Style, out: &mut Vec<u8>) {
    out.extend_from_slice(&(-1i32).to_be_bytes());
    if !value.is_null() {
        let start = out.len();
        write_binary(value, ty, style, out);
        let length = (out.len() - start) as u32;
        out[start - 4..start].copy_from_slice(&length.to_be_bytes());
    }
}
