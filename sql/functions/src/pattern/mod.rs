//! Text patterns: LIKE, and PostgreSQL's dialect of regular expressions.

mod backtrack;
mod like;
mod regex;
mod syntax;

use fulmar_types::Result;

pub(crate) use self::like::{Like, like_escape};
pub(crate) use self::regex::{Regex, Spans};
pub(crate) use self::syntax::{Flags, similar_to_regex};
use crate::errors::invalid_parameter;

/// The flags of a function that has no use for `g`.
pub(crate) fn without_global(function: &str, flags: Option<&str>) -> Result<Flags> {
    let flags = Flags::parse(flags.unwrap_or(""))?;
    if flags.global {
        return Err(invalid_parameter(format!("{function}() does not support the \"global\" option")));
    }
    Ok(flags)
}

/// Unicode's simple mapping, one character for one, as in PostgreSQL's `C.UTF-8` locale.
pub(crate) fn lower_char(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

pub(crate) fn upper_char(c: char) -> char {
    let mut upper = c.to_uppercase();
    if upper.len() == 1 { upper.next().unwrap_or(c) } else { c }
}

pub(crate) fn lower(text: &str) -> String {
    if text.is_ascii() { text.to_ascii_lowercase() } else { text.chars().map(lower_char).collect() }
}

pub(crate) fn upper(text: &str) -> String {
    if text.is_ascii() { text.to_ascii_uppercase() } else { text.chars().map(upper_char).collect() }
}
