//! The text forms of the types that PostgreSQL's catalogs are made of.

use super::{integer, invalid_syntax, trim_space};
use crate::{Error, RegKind, Result, SqlState, Style, Type};

/// A negative number stands for the one with the same 32 bits.
pub(crate) fn parse_oid(text: &str) -> Result<i64> {
    match integer::parse(text, Type::Int8) {
        Ok(oid) if u32::try_from(oid).is_ok() || i32::try_from(oid).is_ok() => Ok((oid as u32).into()),
        Err(error) if error.state() == SqlState::InvalidTextRepresentation => Err(invalid_syntax(Type::Oid, text)),
        _ => {
            Err(Error::new(SqlState::NumericValueOutOfRange, format!("value \"{text}\" is out of range for type oid")))
        }
    }
}

/// Whether the text of a `reg` type gives the oid itself, and so needs no catalog.
pub fn is_reg_number(text: &str) -> bool {
    text == "-" || (!text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()))
}

/// `-` is an operator's name, so for those the oid of nothing is `0`.
fn spells_nothing_as_dash(kind: RegKind) -> bool {
    !matches!(kind, RegKind::Oper | RegKind::Operator)
}

pub(crate) fn parse_reg(text: &str, kind: RegKind, style: &Style) -> Result<i64> {
    match text {
        "-" if spells_nothing_as_dash(kind) => Ok(0),
        _ if text != "-" && is_reg_number(text) => parse_oid(text),
        _ => style.names_for(Type::Reg(kind))?.oid_of(kind, text).map(i64::from),
    }
}

pub(crate) fn write_reg(oid: i64, kind: RegKind, style: &Style, out: &mut Vec<u8>) {
    if oid == 0 && spells_nothing_as_dash(kind) {
        return out.push(b'-');
    }
    match style.names.as_ref().and_then(|names| names.name_of(kind, oid as u32)) {
        Some(name) => out.extend_from_slice(name.as_bytes()),
        None => integer::write(oid, out),
    }
}

pub(crate) fn parse_enum(label: &str, oid: u32, style: &Style) -> Result<i64> {
    style.names_for(Type::Enum(oid))?.enum_rank(oid, label)
}

pub(crate) fn write_enum(rank: i64, oid: u32, style: &Style, out: &mut Vec<u8>) {
    match style.names.as_ref().and_then(|names| names.enum_label(oid, rank)) {
        Some(label) => out.extend_from_slice(label.as_bytes()),
        None => out.extend_from_slice(format!("{}({rank})", Type::Enum(oid)).as_bytes()),
    }
}

/// An `xid`, an `xid8` or a `cid`.
pub(crate) fn parse_counter(text: &str, ty: Type) -> Result<i64> {
    let number = if ty == Type::Xid8 { integer::parse(text, Type::Int8) } else { parse_oid(text) };
    match number {
        Ok(number @ 0..) => Ok(number),
        Err(error) if error.state() == SqlState::InvalidTextRepresentation => Err(invalid_syntax(ty, text)),
        _ => {
            Err(Error::new(SqlState::NumericValueOutOfRange, format!("value \"{text}\" is out of range for type {ty}")))
        }
    }
}

/// `(block,offset)`.
pub(crate) fn parse_tid(text: &str) -> Result<i64> {
    let read = || {
        let (block, offset) = trim_space(text).strip_prefix('(')?.strip_suffix(')')?.split_once(',')?;
        Some(parse_oid(block).ok()? << 16 | i64::from(trim_space(offset).parse::<u16>().ok()?))
    };
    read().ok_or_else(|| invalid_syntax(Type::Tid, text))
}

/// Two halves in hexadecimal, with a slash between.
pub(crate) fn parse_lsn(text: &str) -> Result<i64> {
    let half =
        |digits: &str| u32::from_str_radix(digits, 16).ok().filter(|_| digits.len() <= 8 && !digits.starts_with('+'));
    let halves = text.split_once('/').and_then(|(high, low)| half(high).zip(half(low)));
    let (high, low) = halves.ok_or_else(|| invalid_syntax(Type::PgLsn, text))?;
    (u64::from(high) << 32 | u64::from(low)).try_into().map_err(|_| Error::out_of_range(Type::PgLsn))
}

/// `grantee=privileges/grantor`. Only the shape is checked: the roles are names, and need not exist.
pub(crate) fn check_acl_item(text: &str) -> Result<&str> {
    let privileges = text.rsplit_once('/').and_then(|(granted, _)| granted.rsplit_once('='));
    match privileges {
        Some((_, letters)) if letters.bytes().all(|letter| b"arwdDxtXUCTcsAm*".contains(&letter)) => Ok(text),
        _ => Err(invalid_syntax(Type::AclItem, text)),
    }
}

/// A `"char"` is the text's first byte, or the byte that three octal digits after a backslash give.
pub(crate) fn parse_internal_char(text: &str) -> u8 {
    match text.as_bytes() {
        [b'\\', high @ b'0'..=b'7', middle @ b'0'..=b'7', low @ b'0'..=b'7'] => {
            (high & 7) << 6 | (middle & 7) << 3 | low & 7
        }
        bytes => bytes.first().copied().unwrap_or(0),
    }
}

pub(crate) fn write_internal_char(byte: u8, out: &mut Vec<u8>) {
    match byte {
        0 => {}
        1..0x80 => out.push(byte),
        _ => out.extend_from_slice(format!("\\{byte:o}").as_bytes()),
    }
}
