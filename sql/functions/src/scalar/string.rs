//! Strings. Positions and lengths count characters, from 1.

use fulmar_types::{Error, Result, SqlState, Type, Value};
use hashbrown::{HashMap, HashSet};

use super::{Call, fit};
use crate::cast_value;
use crate::errors::{check_length, invalid_parameter};
use crate::pattern::{lower, lower_char, upper, upper_char};
use crate::registry::Registry;
use crate::vector::string as kernels;

pub(super) fn declare(r: &mut Registry) {
    r.add("||(text, text) -> text", concatenate);
    r.add("||(text, anynonarray) -> text; ||(anynonarray, text) -> text", concatenate).stable();

    scalar!(r, "length char_length character_length(text) -> int4", |s: &str| s.chars().count())
        .total()
        .kernel(|_| kernels::length(|s| s.chars().count()));
    scalar!(r, "octet_length(text) -> int4", |s: &str| s.len()).total().kernel(|_| kernels::length(str::len));
    scalar!(r, "octet_length(bpchar) -> int4", |s: &str| s.len()).total();
    scalar!(r, "bit_length(text) -> int4", |s: &str| fit(Type::Int4, Some(8 * s.len() as i64)));

    scalar!(r, "lower casefold(text) -> text", |s: &str| lower(s)).total();
    scalar!(r, "upper(text) -> text", |s: &str| upper(s)).total();
    scalar!(r, "initcap(text) -> text", |s: &str| initcap(s)).total();
    scalar!(r, "reverse(text) -> text", |s: &str| s.chars().rev().collect::<String>()).total();

    let substring = "substring substr(text, int4) -> text; substring substr(text, int4, int4) -> text";
    scalar!(r, substring, |s: &str, start: i64, count: Option<i64>| {
        let (skip, take) = substring_bounds(start, count)?;
        char_slice(s, skip, take)
    })
    .kernel(kernels::substring);
    scalar!(r, "left(text, int4) -> text", |s: &str, count: i64| left(s, count)).total().kernel(kernels::left);
    scalar!(r, "right(text, int4) -> text", |s: &str, count: i64| {
        // PostgreSQL cannot negate the least integer, and so leaves nothing out.
        let size = if count == i64::from(i32::MIN) { 0 } else { count.unsigned_abs() as usize };
        char_slice(s, if count < 0 { size } else { s.chars().count().saturating_sub(size) }, usize::MAX)
    })
    .total();
    let overlay = "overlay(text, text, int4) -> text; overlay(text, text, int4, int4) -> text";
    scalar!(r, overlay, |s: &str, new: &str, start: i64, count: Option<i64>| {
        let (_, kept) = substring_bounds(1, Some(start - 1))?;
        let end = fit(Type::Int4, Some(start + count.unwrap_or(new.chars().count() as i64)))?;
        join(&[char_slice(s, 0, kept), new, char_slice(s, substring_bounds(end, None)?.0, usize::MAX)])
    });
    scalar!(r, "position strpos(text, text) -> int4", |s: &str, sought: &str| {
        s.find(sought).map_or(0, |at| s[..at].chars().count() + 1)
    })
    .total();
    scalar!(r, "split_part(text, text, int4) -> text", |s: &str, delimiter: &str, n: i64| split_part(s, delimiter, n));

    scalar!(r, "btrim(text) -> text; btrim(text, text) -> text", |s: &str, set: Option<&str>| {
        s.trim_matches(member_of(set))
    })
    .total();
    scalar!(r, "ltrim(text) -> text; ltrim(text, text) -> text", |s: &str, set: Option<&str>| {
        s.trim_start_matches(member_of(set))
    })
    .total();
    scalar!(r, "rtrim(text) -> text; rtrim(text, text) -> text", |s: &str, set: Option<&str>| {
        s.trim_end_matches(member_of(set))
    })
    .total();
    scalar!(r, "lpad(text, int4) -> text; lpad(text, int4, text) -> text", |s: &str, n: i64, fill: Option<&str>| {
        pad(s, n, fill).map(|(kept, padding)| padding + kept)
    });
    scalar!(r, "rpad(text, int4) -> text; rpad(text, int4, text) -> text", |s: &str, n: i64, fill: Option<&str>| {
        pad(s, n, fill).map(|(kept, padding)| [kept, &padding].concat())
    });
    scalar!(r, "repeat(text, int4) -> text", |s: &str, times: i64| {
        let times = times.max(0) as usize;
        check_length(s.len().saturating_mul(times)).map(|_| s.repeat(times))
    });

    scalar!(r, "replace(text, text, text) -> text", |s: &str, old: &str, new: &str| replace(s, old, new));
    scalar!(r, "translate(text, text, text) -> text", |s: &str, from: &str, to: &str| translate(s, from, to));
    scalar!(r, "ascii(text) -> int4", |s: &str| s.chars().next().map_or(0, |c| c as usize)).total();
    scalar!(r, "chr(int4) -> text", |code: i64| chr(code));
}

fn join(parts: &[&str]) -> Result<String> {
    check_length(parts.iter().map(|part| part.len()).sum()).map(|_| parts.concat())
}

fn concatenate(call: &Call<'_>) -> Result<Value> {
    if let ([Value::Text(left), Value::Text(right)], [Type::Text, Type::Text]) = (call.args, call.types) {
        return join(&[left, right]).map(Value::Text);
    }
    let as_text = |n: usize| cast_value(call.args[n].clone(), call.types[n], Type::Text, true, &call.context.style);
    concatenate(&Call { args: &[as_text(0)?, as_text(1)?], types: &[Type::Text; 2], ..*call })
}

/// How many characters `substring` skips, and how many it then takes.
pub(crate) fn substring_bounds(start: i64, count: Option<i64>) -> Result<(usize, usize)> {
    let first = start.max(1);
    let take = match count {
        Some(..0) => return Err(Error::new(SqlState::SubstringError, "negative substring length not allowed")),
        Some(count) => (start + count - first).max(0) as usize,
        None => usize::MAX,
    };
    Ok((first as usize - 1, take))
}

/// The bytes in the first `chars` characters.
#[inline]
pub(super) fn byte_offset(text: &str, chars: usize) -> usize {
    match text.as_bytes().get(..chars) {
        None => text.len(),
        Some(head) if head.is_ascii() => chars,
        Some(_) => text.char_indices().nth(chars).map_or(text.len(), |(offset, _)| offset),
    }
}

#[inline]
pub(crate) fn char_slice(text: &str, skip: usize, take: usize) -> &str {
    let rest = &text[byte_offset(text, skip)..];
    &rest[..byte_offset(rest, take)]
}

pub(crate) fn left(text: &str, count: i64) -> &str {
    let size = count.unsigned_abs() as usize;
    char_slice(text, 0, if count < 0 { text.chars().count().saturating_sub(size) } else { size })
}

fn initcap(text: &str) -> String {
    let mut in_word = false;
    let recase = |c: char| {
        let after_letter = std::mem::replace(&mut in_word, c.is_alphabetic() || c.is_ascii_digit());
        if after_letter { lower_char(c) } else { upper_char(c) }
    };
    text.chars().map(recase).collect()
}

fn split_part<'a>(text: &'a str, delimiter: &str, field: i64) -> Result<&'a str> {
    if field == 0 {
        return Err(invalid_parameter("field position must not be zero"));
    }
    if delimiter.is_empty() {
        return Ok(if field.abs() == 1 { text } else { "" });
    }
    // Fields are always cut from the left, which matters when delimiters overlap.
    let index = if field > 0 { field - 1 } else { text.split(delimiter).count() as i64 + field };
    Ok(usize::try_from(index).ok().and_then(|index| text.split(delimiter).nth(index)).unwrap_or(""))
}

fn member_of(set: Option<&str>) -> impl Fn(char) -> bool {
    const SHORT_SET_BYTES: usize = 64;
    let set = set.unwrap_or(" ");
    let hashed = (set.len() > SHORT_SET_BYTES).then(|| set.chars().collect::<HashSet<_>>());
    move |c| hashed.as_ref().map_or_else(|| set.contains(c), |hashed| hashed.contains(&c))
}

/// What stays of the text, and the padding that makes up the length.
fn pad<'a>(text: &'a str, length: i64, fill: Option<&str>) -> Result<(&'a str, String)> {
    const MAX_CHAR_BYTES: usize = 4;
    let (length, fill) = (length.max(0) as usize, fill.unwrap_or(" "));
    let kept = char_slice(text, 0, length);
    if fill.is_empty() {
        return Ok((kept, String::new()));
    }
    check_length(length * MAX_CHAR_BYTES)?;
    let (missing, period) = (length - kept.chars().count(), fill.chars().count());
    Ok((kept, fill.repeat(missing / period) + char_slice(fill, 0, missing % period)))
}

fn replace(text: &str, old: &str, new: &str) -> Result<String> {
    if old.is_empty() {
        return Ok(text.to_owned());
    }
    if new.len() > old.len() {
        check_length(text.len() + text.matches(old).count() * (new.len() - old.len()))?;
    }
    Ok(text.replace(old, new))
}

fn translate(text: &str, from: &str, to: &str) -> Result<String> {
    let (mut table, mut to) = (HashMap::new(), to.chars());
    for old in from.chars() {
        table.entry(old).or_insert(to.next());
    }
    let translated = || text.chars().filter_map(|c| table.get(&c).copied().unwrap_or(Some(c)));
    check_length(translated().map(char::len_utf8).sum()).map(|_| translated().collect())
}

fn chr(code: i64) -> Result<String> {
    let message = match (code, char::from_u32(code as u32)) {
        (..0, _) => return Err(invalid_parameter("character number must be positive")),
        (0, _) => "null character not permitted".to_owned(),
        (_, Some(c)) => return Ok(c.into()),
        (0x11_0000.., _) => format!("requested character too large for encoding: {code}"),
        _ => format!("requested character not valid for encoding: {code}"),
    };
    Err(Error::new(SqlState::ProgramLimitExceeded, message))
}
