//! The wire forms of the types that are held as bytes in SQL's order: `inet`, `cidr`, `tsvector` and `tsquery`.

use crate::text_search::{Query, TsVector};
use crate::{Inet, Result, Type};

pub(crate) fn parse_text(text: &str, ty: Type) -> Result<Vec<u8>> {
    match ty {
        Type::TsVector => text.parse::<TsVector<'_>>()?.to_bytes(),
        Type::TsQuery => text.parse::<Query<'_>>()?.to_bytes(),
        _ => Inet::parse(text, ty).map(Inet::to_bytes),
    }
}

pub(crate) fn parse_binary(bytes: &[u8], ty: Type) -> Result<Vec<u8>> {
    match ty {
        Type::TsVector => TsVector::from_wire(bytes)?.to_bytes(),
        Type::TsQuery => Query::from_wire(bytes)?.to_bytes(),
        _ => Inet::from_wire(bytes, ty).map(Inet::to_bytes),
    }
}

/// Printing cannot fail, so bytes that cannot be read print as the reason, which no input function accepts.
pub(crate) fn write_text(bytes: &[u8], ty: Type, out: &mut Vec<u8>) {
    let text = match ty {
        Type::TsVector => TsVector::from_bytes(bytes).map(|vector| vector.to_string()),
        Type::TsQuery => Query::from_bytes(bytes).map(|query| query.to_string()),
        _ => Inet::from_bytes(bytes).map(|inet| inet.to_text(ty)),
    };
    out.extend_from_slice(text.unwrap_or_else(|error| format!("'{error}")).as_bytes());
}

/// Bytes that cannot be read give an empty field, which no receiver accepts.
pub(crate) fn write_binary(bytes: &[u8], ty: Type, out: &mut Vec<u8>) {
    match ty {
        Type::TsVector => TsVector::from_bytes(bytes).iter().for_each(|vector| vector.write_wire(out)),
        Type::TsQuery => Query::from_bytes(bytes).iter().for_each(|query| query.write_wire(out)),
        _ => Inet::from_bytes(bytes).iter().for_each(|inet| inet.write_wire(ty, out)),
    }
}
