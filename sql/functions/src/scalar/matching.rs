//! LIKE, SIMILAR TO and the regular-expression operators and functions.

use std::ops::Range;

use fulmar_types::{Clue, Result, TextTest, Value};

use super::string::byte_offset;
use crate::errors::{append, invalid_parameter};
use crate::pattern::{Flags, Like, Regex, Spans, like_escape, similar_to_regex, without_global};
use crate::registry::Registry;
use crate::vector::string::matches;

pub(super) fn declare(r: &mut Registry) {
    // A `char` operand keeps its padding here, as in PostgreSQL.
    scalar!(r, "~~(T, text) -> bool for T in text bpchar", |s: &str, pattern: &str| like(s, pattern, false))
        .kernel(|args| matches("~~", args));
    scalar!(r, "~<~(text, text) -> bool", |left: &str, right: &str| left < right).total();
    scalar!(r, "~<=~(text, text) -> bool", |left: &str, right: &str| left <= right).total();
    scalar!(r, "~>=~(text, text) -> bool", |left: &str, right: &str| left >= right).total();
    scalar!(r, "~>~(text, text) -> bool", |left: &str, right: &str| left > right).total();
    scalar!(r, "~~*(T, text) -> bool for T in text bpchar", |s: &str, pattern: &str| like(s, pattern, true))
        .kernel(|args| matches("~~*", args));
    scalar!(r, "~(T, text) -> bool for T in text bpchar", |s: &str, pattern: &str| is_match(s, pattern, ""))
        .kernel(|args| matches("~", args));
    scalar!(r, "~*(T, text) -> bool for T in text bpchar", |s: &str, pattern: &str| is_match(s, pattern, "i"))
        .kernel(|args| matches("~*", args));
    scalar!(r, "^@ starts_with(text, text) -> bool", |s: &str, prefix: &str| s.starts_with(prefix))
        .total()
        .kernel(|args| matches("^@", args));
    scalar!(r, "like_escape(text, text) -> text", |pattern: &str, escape: &str| like_escape(pattern, escape));
    scalar!(r, "~~(bytea, bytea) -> bool", |s: &[u8], pattern: &[u8]| like(&widened(s), &widened(pattern), false));
    scalar!(r, "like_escape(bytea, bytea) -> bytea", |pattern: &[u8], escape: &[u8]| {
        like_escape(&widened(pattern), &widened(escape))?.chars().map(|c| c as u8).collect::<Vec<_>>()
    });
    let similar = "similar_to_escape(text) -> text; similar_to_escape(text, text) -> text";
    scalar!(r, similar, |pattern: &str, escape: Option<&str>| similar_to_regex(pattern, escape.unwrap_or("\\")));

    scalar!(r, "substring(text, text) -> text", |s: &str, pattern: &str| first_group(s, pattern));
    scalar!(r, "substring(text, text, text) -> text", |s: &str, pattern: &str, escape: &str| {
        first_group(s, &similar_to_regex(pattern, escape)?)
    });
    let regexp_like = "regexp_like(string text, pattern text) -> bool; \
        regexp_like(string text, pattern text, flags text) -> bool";
    scalar!(r, regexp_like, |s: &str, pattern: &str, flags: Option<&str>| {
        Regex::cached(pattern, without_global("regexp_like", flags)?)?.is_match(s)
    });

    let replace_one = "regexp_replace(string text, pattern text, replacement text) -> text; \
        regexp_replace(string text, pattern text, replacement text, flags text) -> text";
    scalar!(r, replace_one, |s: &str, pattern: &str, new: &str, flags: Option<&str>| {
        replace(s, pattern, new, None, None, flags)
    });
    let replace_from = "regexp_replace(string text, pattern text, replacement text, start int4) -> text; \
        regexp_replace(string text, pattern text, replacement text, start int4, N int4) -> text; \
        regexp_replace(string text, pattern text, replacement text, start int4, N int4, flags text) -> text";
    scalar!(r, replace_from, |s: &str, p: &str, new: &str, start: Option<i64>, n: Option<i64>, flags: Option<&str>| {
        replace(s, p, new, start, n, flags)
    });

    let count = "regexp_count(string text, pattern text) -> int4; \
        regexp_count(string text, pattern text, start int4) -> int4; \
        regexp_count(string text, pattern text, start int4, flags text) -> int4";
    scalar!(r, count, |s: &str, pattern: &str, start: Option<i64>, flags: Option<&str>| {
        let (start, regex) = (start_byte(s, start)?, Regex::cached(pattern, without_global("regexp_count", flags)?)?);
        start.map_or(Ok(0), |start| regex.matches(s, start).map(|found| found.map(|_| 1)).sum::<Result<usize>>())
    });
    let substr = "regexp_substr(string text, pattern text) -> text; \
        regexp_substr(string text, pattern text, start int4) -> text; \
        regexp_substr(string text, pattern text, start int4, N int4) -> text; \
        regexp_substr(string text, pattern text, start int4, N int4, flags text) -> text; \
        regexp_substr(string text, pattern text, start int4, N int4, flags text, subexpr int4) -> text";
    scalar!(r, substr, |s: &str,
                        p: &str,
                        start: Option<i64>,
                        n: Option<i64>,
                        flags: Option<&str>,
                        group: Option<i64>| {
        locate(s, p, start, n, without_global("regexp_substr", flags)?, group)?.map(|span| &s[span])
    });
    let instr = "regexp_instr(string text, pattern text) -> int4; \
        regexp_instr(string text, pattern text, start int4) -> int4; \
        regexp_instr(string text, pattern text, start int4, N int4) -> int4; \
        regexp_instr(string text, pattern text, start int4, N int4, endoption int4) -> int4; \
        regexp_instr(string text, pattern text, start int4, N int4, endoption int4, flags text) -> int4; \
        regexp_instr(string text, pattern text, start int4, N int4, endoption int4, flags text, subexpr int4) -> int4";
    scalar!(r, instr, |s: &str,
                       pattern: &str,
                       start: Option<i64>,
                       n: Option<i64>,
                       end: Option<i64>,
                       flags: Option<&str>,
                       group: Option<i64>| {
        let at_end = parameter("endoption", end, 0, 0..2)? == 1;
        let span = locate(s, pattern, start, n, without_global("regexp_instr", flags)?, group)?;
        span.map_or(0, |span| s[..if at_end { span.end } else { span.start }].chars().count() + 1)
    });
}

/// A matching operator with a constant pattern, compiled once. `None` if it could raise an error.
pub(crate) fn text_test(operator: &str, pattern: &Value) -> Option<TextTest> {
    let Value::Text(pattern) = pattern else { return None };
    match operator {
        "~~" | "~~*" => {
            let like = Like::new(pattern, operator == "~~*").ok()?;
            Some(TextTest { prefix: like.prefix(), ..TextTest::new(like.clue(), move |text| like.matches(text)) })
        }
        "~" | "~*" => {
            let flags = Flags { ignore_case: operator == "~*", ..Flags::default() };
            let automaton = Regex::new(pattern, flags).ok()?.into_automaton()?;
            let matches = move |text: &[u8]| str::from_utf8(text).is_ok_and(|text| automaton.is_match(text));
            Some(TextTest::new(Regex::clue(pattern, flags), matches))
        }
        "^@" | "starts_with" => {
            let prefix = pattern.clone().into_bytes();
            Some(TextTest::new(Some(Clue::required(&prefix, true, true)), move |text| text.starts_with(&prefix)))
        }
        _ => None,
    }
}

fn like(text: &str, pattern: &str, fold_case: bool) -> Result<bool> {
    Ok(Like::new(pattern, fold_case)?.matches(text.as_bytes()))
}

/// A character for each byte.
fn widened(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}

fn is_match(text: &str, pattern: &str, flags: &str) -> Result<bool> {
    Regex::cached(pattern, Flags::parse(flags)?)?.is_match(text)
}

fn first_group<'a>(text: &'a str, pattern: &str) -> Result<Option<&'a str>> {
    Ok(locate(text, pattern, None, None, Flags::default(), Some(1))?.map(|span| &text[span]))
}

fn parameter(name: &str, given: Option<i64>, default: i64, valid: Range<i64>) -> Result<usize> {
    match given.unwrap_or(default) {
        value if valid.contains(&value) => Ok(value as usize),
        value => Err(invalid_parameter(format!("invalid value for parameter \"{name}\": {value}"))),
    }
}

/// `None` if the search would start beyond the text's end.
fn start_byte(text: &str, start: Option<i64>) -> Result<Option<usize>> {
    let skip = parameter("start", start, 1, 1..i64::MAX)? - 1;
    Ok((skip == 0 || skip <= text.chars().count()).then(|| byte_offset(text, skip)))
}

/// A group of the nth match. In a pattern with no groups, group 1 is the whole match.
fn locate(
    text: &str,
    pattern: &str,
    start: Option<i64>,
    nth: Option<i64>,
    flags: Flags,
    group: Option<i64>,
) -> Result<Option<Range<usize>>> {
    let start = start_byte(text, start)?;
    let (nth, group) = (parameter("n", nth, 1, 1..i64::MAX)?, parameter("subexpr", group, 0, 0..i64::MAX)?);
    let regex = Regex::cached(pattern, flags)?;
    let Some(start) = start else { return Ok(None) };
    for (position, spans) in regex.matches(text, start).enumerate() {
        let spans = spans?;
        if position + 1 == nth {
            return Ok(spans.get(if spans.len() == 1 && group == 1 { 0 } else { group }).cloned().flatten());
        }
    }
    Ok(None)
}

/// Replaces the nth match, or every match if that is 0.
fn replace(
    text: &str,
    pattern: &str,
    replacement: &str,
    start: Option<i64>,
    nth: Option<i64>,
    flags: Option<&str>,
) -> Result<String> {
    let (start, flags) = (start_byte(text, start)?, Flags::parse(flags.unwrap_or(""))?);
    let nth = parameter("n", nth, i64::from(!flags.global), 0..i64::MAX)?;
    let regex = Regex::cached(pattern, flags)?;
    let (mut result, mut copied) = (String::with_capacity(text.len()), 0);
    let found = start.into_iter().flat_map(|start| regex.matches(text, start));
    for (position, spans) in found.take(if nth == 0 { usize::MAX } else { nth }).enumerate() {
        let spans = spans?;
        if let Some(whole) = spans[0].as_ref().filter(|_| position + 1 >= nth) {
            append(&mut result, &text[copied..whole.start])?;
            expand(&mut result, replacement, text, &spans)?;
            copied = whole.end;
        }
    }
    append(&mut result, &text[copied..]).map(|()| result)
}

/// Appends a replacement, in which `\1` to `\9` are groups and `\&` is the whole match.
fn expand(result: &mut String, mut replacement: &str, text: &str, spans: &Spans) -> Result<()> {
    let group = |number: u8| spans.get(usize::from(number)).cloned().flatten().map_or("", |span| &text[span]);
    while let Some((before, after)) = replacement.split_once('\\') {
        let (meaning, used) = match after.bytes().next() {
            Some(digit @ b'1'..=b'9') => (group(digit - b'0'), 1),
            Some(b'&') => (group(0), 1),
            next => ("\\", usize::from(next == Some(b'\\'))),
        };
        append(result, before)?;
        append(result, meaning)?;
        replacement = &after[used..];
    }
    append(result, replacement)
}
