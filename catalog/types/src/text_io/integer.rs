//! Integers as text, and the runs of digits that other numbers are made of.

use super::{invalid_syntax, trim_space};
use crate::{Error, Result, SqlState, Type};

#[inline]
pub(crate) fn write(value: i64, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

#[inline]
pub(crate) fn parse(text: &str, ty: Type) -> Result<i64> {
    match parse_plain(text.as_bytes()) {
        Some(value) if fits(value, ty) => Ok(value),
        _ => parse_any(text, ty),
    }
}

#[inline]
fn fits(value: i64, ty: Type) -> bool {
    match ty {
        Type::Int2 => i16::try_from(value).is_ok(),
        Type::Int4 => i32::try_from(value).is_ok(),
        _ => true,
    }
}

/// An optional sign and up to 19 digits, whose magnitude cannot overflow a `u64`.
#[inline]
fn parse_plain(text: &[u8]) -> Option<i64> {
    let (negative, digits) = split_sign(text);
    if !(1..=19).contains(&digits.len()) {
        return None;
    }
    let (eights, rest) = digits.as_chunks();
    let leading = eights.iter().try_fold(0, |sum, eight| Some(sum * 100_000_000 + eight_digits(*eight)?))?;
    let magnitude =
        rest.iter().try_fold(leading, |sum, byte| byte.is_ascii_digit().then(|| sum * 10 + u64::from(byte & 15)))?;
    if negative { 0i64.checked_sub_unsigned(magnitude) } else { magnitude.try_into().ok() }
}

/// Joins neighbouring digits, then pairs, then fours, in one word.
#[inline]
fn eight_digits(text: [u8; 8]) -> Option<u64> {
    const EACH: u64 = u64::MAX / 0xff;
    let digits = u64::from_le_bytes(text) ^ (EACH * u64::from(b'0'));
    // A byte over 9 has its top bit set, or sets it when 118 is added.
    if (digits | digits.wrapping_add(EACH * 118)) & (EACH << 7) != 0 {
        return None;
    }
    let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100) + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
    Some((fours & 0xffff) * 10_000 + (fours >> 32))
}

/// The mantissa and scale of an optional sign and up to 18 digits, with or without a point among them.
#[inline]
pub(crate) fn parse_plain_decimal(text: &[u8]) -> Option<(i64, u16)> {
    let (negative, body) = split_sign(text);
    if body.len() > 18 {
        return None;
    }
    let (mut magnitude, mut scale) = (0, None);
    for (at, &byte) in body.iter().enumerate() {
        if byte.is_ascii_digit() {
            magnitude = magnitude * 10 + i64::from(byte & 15);
        } else if byte == b'.' && scale.is_none() {
            scale = Some((body.len() - at - 1) as u16);
        } else {
            return None;
        }
    }
    (body.len() > usize::from(scale.is_some()))
        .then_some((if negative { -magnitude } else { magnitude }, scale.unwrap_or(0)))
}

fn parse_any(text: &str, ty: Type) -> Result<i64> {
    let (negative, unsigned) = split_sign(trim_space(text).as_bytes());
    let (radix, mut rest) = split_radix(unsigned);
    let mut magnitude = 0i128;
    let extend = |digit| magnitude = magnitude.saturating_mul(radix.into()).saturating_add(i128::from(digit));
    let digits = take_digits(&mut rest, radix, extend);
    match i64::try_from(if negative { -magnitude } else { magnitude }).ok().filter(|&value| fits(value, ty)) {
        Some(value) if digits > 0 && rest.is_empty() => Ok(value),
        Some(_) => Err(invalid_syntax(ty, text)),
        None => {
            Err(Error::new(SqlState::NumericValueOutOfRange, format!("value \"{text}\" is out of range for type {ty}")))
        }
    }
}

/// Whether there is a minus sign, and what follows any sign.
#[inline]
pub(crate) fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [b'-', rest @ ..] => (true, rest),
        [b'+', rest @ ..] => (false, rest),
        _ => (false, text),
    }
}

/// The radix that a prefix such as `0x` names, and the digits. One underscore may follow a prefix.
pub(crate) fn split_radix(text: &[u8]) -> (u8, &[u8]) {
    let (radix, digits) = match text {
        [b'0', b'x' | b'X', digits @ ..] => (16, digits),
        [b'0', b'o' | b'O', digits @ ..] => (8, digits),
        [b'0', b'b' | b'B', digits @ ..] => (2, digits),
        _ => return (10, text),
    };
    (radix, digits.strip_prefix(b"_").unwrap_or(digits))
}

/// Consumes digits with single underscores between them, hands each digit's value to `visit`, and counts them.
pub(crate) fn take_digits(text: &mut &[u8], radix: u8, mut visit: impl FnMut(u8)) -> usize {
    let mut count = 0;
    loop {
        let next = text.strip_prefix(b"_").filter(|_| count > 0).unwrap_or(text);
        let Some(digit) = next.first().and_then(|&byte| char::from(byte).to_digit(radix.into())) else { return count };
        visit(digit as u8);
        (*text, count) = (&next[1..], count + 1);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_integers_are_read_as_the_standard_library_reads_them() {
        let texts = ["9223372036854775807", "-9223372036854775808", "+9999999999999999999", "-0000000012345678901"];
        for whole in texts {
            for length in 0..=whole.len() {
                for (at, byte) in (0..length).flat_map(|at| (0..=u8::MAX).map(move |byte| (at, byte))) {
                    let mut text = whole.as_bytes()[..length].to_vec();
                    text[at] = byte;
                    let is_short = split_sign(&text).1.len() <= 19;
                    let expected = str::from_utf8(&text).ok().and_then(|text| text.parse().ok()).filter(|_| is_short);
                    assert_eq!(parse_plain(&text), expected, "{text:?}");
                }
            }
        }
    }
}
