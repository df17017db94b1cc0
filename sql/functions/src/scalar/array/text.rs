//! Functions that join an array into a string, or cut a string into an array.

use std::ops::Range;

use fulmar_types::{Array, Dimension, Result, Type, Value, to_text};

use crate::errors::{append, invalid_parameter};
use crate::pattern::{Flags, Regex, Spans, without_global};
use crate::registry::Registry;
use crate::table;
use crate::table::split::{at_delimiter, at_pattern};

pub(super) fn declare(r: &mut Registry) {
    let join = "array_to_string(anyarray, text) -> text; array_to_string(anyarray, text, text) -> text";
    scalar!(r, join, c, |array: Option<&Array>, delimiter: Option<&str>, null: Option<&str>| {
        let Some((array, delimiter)) = array.zip(delimiter) else { return Ok(Value::Null) };
        let printed = array.values.iter().filter_map(|value| match value {
            Value::Null => null.map(String::from),
            _ => Some(to_text(value, array.element, &c.context.style)),
        });
        let mut joined = String::new();
        for (position, text) in printed.enumerate() {
            append(&mut joined, if position > 0 { delimiter } else { "" })?;
            append(&mut joined, &text)?;
        }
        joined
    })
    .lax()
    .stable();

    let split = "string_to_array(text, text) -> text[]; string_to_array(text, text, text) -> text[]";
    scalar!(r, split, |text: Option<&str>, delimiter: Option<&str>, null: Option<&str>| {
        text.map(|text| pieces(text, at_delimiter(text, delimiter), null))
    })
    .lax();
    let split = "regexp_split_to_array(string text, pattern text) -> text[]; \
        regexp_split_to_array(string text, pattern text, flags text) -> text[]";
    scalar!(r, split, |text: &str, pattern: &str, flags: Option<&str>| {
        pieces(text, at_pattern(text, pattern, without_global("regexp_split_to_array", flags)?)?, None)
    });

    let first = "regexp_match(string text, pattern text) -> text[]; \
        regexp_match(string text, pattern text, flags text) -> text[]";
    scalar!(r, first, |text: &str, pattern: &str, flags: Option<&str>| {
        let regex = Regex::cached(pattern, without_global("regexp_match", flags)?)?;
        regex.matches(text, 0).next().transpose()?.map(|spans| groups(text, &spans))
    });
    let each = "regexp_matches(string text, pattern text) -> text[]; \
        regexp_matches(string text, pattern text, flags text) -> text[]";
    table!(r, each, |text: &str, pattern: &str, flags: Option<&str>| {
        let flags = Flags::parse(flags.unwrap_or(""))?;
        let (regex, limit) = (Regex::cached(pattern, flags)?, if flags.global { usize::MAX } else { 1 });
        let (found, text) = (regex.matches(text, 0).take(limit).collect::<Result<Vec<_>>>()?, text.to_owned());
        Ok(found.into_iter().map(move |spans| groups(&text, &spans)))
    });

    scalar!(r, "parse_ident(str text, strict bool = true) -> text[]", |text: &str, strict: bool| {
        let invalid = || invalid_parameter(format!("string is not a valid identifier: \"{text}\""));
        let (names, _) = dotted_names(text).filter(|(_, rest)| !strict || rest.is_empty()).ok_or_else(invalid)?;
        Value::array(Type::Text, names.into_iter().map(Value::Text))
    });
}

fn pieces(text: &str, spans: Vec<Range<usize>>, null: Option<&str>) -> Result<Value> {
    Array::count(&[Dimension { length: spans.len(), lower: 1 }])?;
    let piece = |span| {
        Some(&text[span])
            .filter(|&piece| Some(piece) != null)
            .map_or(Value::Null, |piece: &str| Value::Text(piece.into()))
    };
    Ok(Value::array(Type::Text, spans.into_iter().map(piece)))
}

/// The groups of a match, or the whole of it if the pattern has none.
fn groups(text: &str, spans: &Spans) -> Value {
    let group = |span: &Option<Range<usize>>| span.clone().map_or(Value::Null, |span| Value::Text(text[span].into()));
    Value::array(Type::Text, spans[usize::from(spans.len() > 1)..].iter().map(group))
}

/// The parts of a qualified name, and what follows it.
fn dotted_names(mut rest: &str) -> Option<(Vec<String>, &str)> {
    let mut names = Vec::new();
    loop {
        let (name, after) = leading_name(rest.trim_ascii_start())?;
        names.push(name);
        match after.trim_ascii_start().strip_prefix('.') {
            Some(more) if names.len() < Array::MAX_ELEMENTS => rest = more,
            _ => return Some((names, after.trim_ascii_start())),
        }
    }
}

fn leading_name(text: &str) -> Option<(String, &str)> {
    let Some(quoted) = text.strip_prefix('"') else {
        let is_letter = |c: char| c.is_ascii_alphabetic() || c == '_' || !c.is_ascii();
        let end = text.find(|c: char| !is_letter(c) && !c.is_ascii_digit() && c != '$').unwrap_or(text.len());
        return text.starts_with(is_letter).then(|| (text[..end].to_ascii_lowercase(), &text[end..]));
    };
    let mut end = quoted.find('"')?;
    while quoted[end + 1..].starts_with('"') {
        end += 2 + quoted[end + 2..].find('"')?;
    }
    (end > 0).then(|| (quoted[..end].replace("\"\"", "\""), &quoted[end + 1..]))
}
