//! Splits a date picture into patterns and literal text.

use super::literal;

/// Each comes before any that begins it.
const PATTERNS: [&str; 54] = [
    "A.D.", "A.M.", "AD", "AM", "B.C.", "BC", "CC", "DAY", "DDD", "DD", "DY", "D", "FF1", "FF2", "FF3", "FF4", "FF5",
    "FF6", "FX", "HH24", "HH12", "HH", "IDDD", "ID", "IW", "IYYY", "IYY", "IY", "I", "J", "MI", "MM", "MONTH", "MON",
    "MS", "OF", "P.M.", "PM", "Q", "RM", "SSSSS", "SSSS", "SS", "TZH", "TZM", "TZ", "US", "WW", "W", "Y,YYY", "YYYY",
    "YYY", "YY", "Y",
];

pub(super) const ROMAN_MONTHS: [&str; 12] = ["I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX", "X", "XI", "XII"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Case {
    Upper,
    Lower,
    Capital,
}

pub(super) enum Token {
    Pattern(Pattern),
    Literal(String),
}

#[derive(Clone, Copy)]
pub(super) struct Pattern {
    /// In upper case.
    pub name: &'static str,
    pub case: Case,
    /// The prefix `FM` or `TM`.
    pub unpadded: bool,
    /// The suffix `TH`.
    pub ordinal: Option<Case>,
}

/// Takes `name` off the front of a picture, in any case that it may be written in.
fn take(picture: &mut &str, name: &str) -> Option<Case> {
    let written = picture.get(..name.len()).filter(|written| written.eq_ignore_ascii_case(name))?;
    let is_lower = |text: &str| !text.bytes().any(|byte| byte.is_ascii_uppercase());
    let case = match name {
        _ if written == name => Case::Upper,
        _ if is_lower(written) => Case::Lower,
        "DAY" | "DY" | "MONTH" | "MON" if is_lower(&written[1..]) => Case::Capital,
        _ => return None,
    };
    *picture = &picture[name.len()..];
    Some(case)
}

pub(super) fn tokens(mut picture: &str) -> impl Iterator<Item = Token> {
    std::iter::from_fn(move || {
        let unpadded = take(&mut picture, "FM").or_else(|| take(&mut picture, "TM")).is_some();
        let first = picture.bytes().next()?.to_ascii_uppercase();
        let mut candidates = PATTERNS.into_iter().filter(|name| name.as_bytes()[0] == first);
        Some(match candidates.find_map(|name| Some((name, take(&mut picture, name)?))) {
            Some((name, case)) => Token::Pattern(Pattern { name, case, unpadded, ordinal: take(&mut picture, "TH") }),
            None => Token::Literal(literal(&mut picture)),
        })
    })
}
