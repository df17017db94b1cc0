//! The operators and functions of `inet` and `cidr`.

use fulmar_types::{Error, Inet, Result, Type, Value};

use super::{FromValue, IntoValue};
use crate::errors::{invalid_parameter, out_of_range};
use crate::registry::Registry;

pub(super) fn declare(r: &mut Registry) {
    scalar!(r, ">>=(inet, inet) -> bool", |a: Inet, b: Inet| a.covers(b)).total();
    scalar!(r, "<<=(inet, inet) -> bool", |a: Inet, b: Inet| b.covers(a)).total();
    scalar!(r, ">>(inet, inet) -> bool", |a: Inet, b: Inet| a.covers(b) && a.prefix < b.prefix).total();
    scalar!(r, "<<(inet, inet) -> bool", |a: Inet, b: Inet| b.covers(a) && b.prefix < a.prefix).total();
    scalar!(r, "&&(inet, inet) -> bool", |a: Inet, b: Inet| a.covers(b) || b.covers(a)).total();
    scalar!(r, "~(inet) -> inet", |a: Inet| Inet { address: a.address ^ a.all_bits(), ..a }).total();
    scalar!(r, "&(inet, inet) -> inet", |a: Inet, b: Inet| bitwise(a, b, "AND", a.address & b.address));
    scalar!(r, "|(inet, inet) -> inet", |a: Inet, b: Inet| bitwise(a, b, "OR", a.address | b.address));
    scalar!(r, "+(inet, int8) -> inet", |a: Inet, n: i64| moved(a, n.into()));
    scalar!(r, "+(int8, inet) -> inet", |n: i64, a: Inet| moved(a, n.into()));
    scalar!(r, "-(inet, int8) -> inet", |a: Inet, n: i64| moved(a, -i128::from(n)));
    scalar!(r, "-(inet, inet) -> int8", |a: Inet, b: Inet| {
        check_families(a, b, "subtract")?;
        i64::try_from(a.address.wrapping_sub(b.address) as i128).map_err(|_| beyond_range())
    });

    scalar!(r, "abbrev(inet) -> text", |a: Inet| a.to_text(Type::Inet)).total();
    scalar!(r, "abbrev(cidr) -> text", |a: Inet| abbreviated(a)).total();
    scalar!(r, "host(inet) -> text", |a: Inet| a.to_string()).total();
    scalar!(r, "family(inet) -> int4", |a: Inet| if a.width == 32 { 4_i64 } else { 6 }).total();
    scalar!(r, "masklen(inet) -> int4", |a: Inet| i64::from(a.prefix)).total();
    scalar!(r, "network(inet) -> cidr", |a: Inet| a.network()).total();
    scalar!(r, "broadcast(inet) -> inet", |a: Inet| Inet { address: a.address | a.host_mask(), ..a }).total();
    scalar!(r, "hostmask(inet) -> inet", |a: Inet| Inet { address: a.host_mask(), ..a.host() }).total();
    scalar!(r, "netmask(inet) -> inet", |a: Inet| Inet { address: a.host_mask() ^ a.all_bits(), ..a.host() }).total();
    scalar!(r, "inet_same_family(inet, inet) -> bool", |a: Inet, b: Inet| a.width == b.width).total();
    scalar!(r, "set_masklen(inet, int4) -> inet", |a: Inet, prefix: i64| with_prefix(a, prefix));
    scalar!(r, "set_masklen(cidr, int4) -> cidr", |a: Inet, prefix: i64| with_prefix(a, prefix)?.network());
    scalar!(r, "inet_merge(inet, inet) -> cidr", |a: Inet, b: Inet| {
        check_families(a, b, "merge")?;
        let common = (a.address ^ b.address).leading_zeros() as u8 - (128 - a.width);
        Inet { prefix: common.min(a.prefix).min(b.prefix), ..a }.network()
    });
}

impl FromValue<'_> for Inet {
    fn from_value(value: &Value) -> Option<Self> {
        Self::from_bytes(<&[u8]>::from_value(value)?).ok()
    }
}

impl IntoValue for Inet {
    fn into_value(self) -> Result<Value> {
        Ok(Value::Bytes(self.to_bytes()))
    }
}

fn beyond_range() -> Error {
    out_of_range("result is out of range")
}

fn check_families(a: Inet, b: Inet, verb: &str) -> Result<()> {
    if a.width == b.width {
        Ok(())
    } else {
        Err(invalid_parameter(format!("cannot {verb} inet values of different sizes")))
    }
}

fn bitwise(a: Inet, b: Inet, verb: &str, address: u128) -> Result<Inet> {
    check_families(a, b, verb).map(|()| Inet { address, prefix: a.prefix.max(b.prefix), ..a })
}

fn moved(a: Inet, by: i128) -> Result<Inet> {
    let address = a.address.checked_add_signed(by).filter(|&address| address <= a.all_bits());
    Ok(Inet { address: address.ok_or_else(beyond_range)?, ..a })
}

/// -1 stands for the whole address.
fn with_prefix(a: Inet, prefix: i64) -> Result<Inet> {
    match u8::try_from(prefix) {
        Ok(prefix) if prefix <= a.width => Ok(Inet { prefix, ..a }),
        _ if prefix == -1 => Ok(a.host()),
        _ => Err(invalid_parameter(format!("invalid mask length: {prefix}"))),
    }
}

/// Without the octets, or for IPv6 the groups, that the prefix does not reach.
fn abbreviated(a: Inet) -> String {
    let whole = a.to_text(Type::Cidr);
    // An IPv6 address that ends in an IPv4 one keeps that form.
    if a.prefix == 128 && whole.contains('.') {
        return whole;
    }
    let (unit, least) = if a.width == 32 { (8, 1) } else { (16, 2) };
    let count = a.prefix.div_ceil(unit).max(least);
    let parts: Vec<_> = (1..=count).map(|nth| a.address >> (a.width - nth * unit) & ((1 << unit) - 1)).collect();
    let join = |parts: &[u128]| match a.width {
        32 => parts.iter().map(u128::to_string).collect::<Vec<_>>().join("."),
        _ => parts.iter().map(|group| format!("{group:x}")).collect::<Vec<_>>().join(":"),
    };
    let zeros_from = |start: usize| start..start + parts[start..].iter().take_while(|&&part| part == 0).count();
    let zeros = (0..parts.len()).rev().map(zeros_from).max_by_key(ExactSizeIterator::len);
    match zeros.filter(|zeros| a.width == 128 && !zeros.is_empty()) {
        Some(zeros) => format!("{}::{}/{}", join(&parts[..zeros.start]), join(&parts[zeros.end..]), a.prefix),
        None => format!("{}/{}", join(&parts), a.prefix),
    }
}
