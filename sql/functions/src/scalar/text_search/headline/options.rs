//! The options of `ts_headline`, as in `MaxWords=10, StartSel="<em>"`.

use fulmar_types::{Error, Result, SqlState, Style, Type, parse_bool, parse_text};

use crate::errors::invalid_parameter;

pub(super) struct Options {
    pub max_words: usize,
    pub min_words: usize,
    /// An excerpt does not end on a word of this many bytes or fewer.
    pub short_word: usize,
    pub max_fragments: usize,
    pub highlight_all: bool,
    pub start_mark: String,
    pub stop_mark: String,
    pub fragment_delimiter: String,
}

impl Options {
    pub fn parse(text: &str) -> Result<Self> {
        let [mut max_words, mut min_words, mut short_word, mut max_fragments] = [35, 15, 3, 0];
        let [mut start_mark, mut stop_mark, mut fragment_delimiter] = ["<b>", "</b>", " ... "].map(String::from);
        let mut highlight_all = false;
        let mut rest = text.trim_start_matches(is_separator);
        while !rest.is_empty() {
            let malformed = || Error::new(SqlState::SyntaxError, format!("invalid parameter list format: \"{text}\""));
            let (name, value) = next_option(&mut rest).ok_or_else(malformed)?;
            let number = || parse_text(&value, Type::Int4, &Style::default()).map(|n| n.physical_int().unwrap_or(0));
            match &*name.to_ascii_lowercase() {
                "maxwords" => max_words = number()?,
                "minwords" => min_words = number()?,
                "shortword" => short_word = number()?,
                "maxfragments" => max_fragments = number()?,
                "highlightall" => highlight_all = parse_bool(&value) == Some(true),
                "startsel" => start_mark = value,
                "stopsel" => stop_mark = value,
                "fragmentdelimiter" => fragment_delimiter = value,
                _ => return Err(invalid_parameter(format!("unrecognized headline parameter: \"{name}\""))),
            }
            rest = rest.trim_start_matches(is_separator);
        }
        let rules = [
            (min_words < max_words, "MinWords must be less than MaxWords"),
            (min_words > 0, "MinWords must be positive"),
            (short_word >= 0, "ShortWord must be >= 0"),
            (max_fragments >= 0, "MaxFragments must be >= 0"),
        ];
        if let Some((_, broken)) = rules.into_iter().find(|(holds, _)| !holds && !highlight_all) {
            return Err(invalid_parameter(broken));
        }
        let [max_words, min_words, short_word, max_fragments] =
            [max_words, min_words, short_word, max_fragments].map(|count| count.max(0) as usize);
        Ok(Self {
            max_words,
            min_words,
            short_word,
            max_fragments,
            highlight_all,
            start_mark,
            stop_mark,
            fragment_delimiter,
        })
    }
}

fn is_separator(c: char) -> bool {
    c == ',' || c.is_ascii_whitespace()
}

/// A value is bare, or in either kind of quotes, which are doubled within it.
fn next_option<'a>(rest: &mut &'a str) -> Option<(&'a str, String)> {
    let (name, after) = rest.split_once('=')?;
    let (name, after) = (name.trim_end().trim_matches('"'), after.trim_start());
    let quote @ ('"' | '\'') = after.chars().next()? else {
        let value;
        (value, *rest) = after.split_at(after.find(is_separator).unwrap_or(after.len()));
        return Some((name, value.into()));
    };
    let mut parts = Vec::new();
    *rest = after;
    while let Some(inside) = rest.strip_prefix(quote) {
        let part;
        (part, *rest) = inside.split_once(quote)?;
        parts.push(part);
    }
    Some((name, parts.join(&after[..1])))
}
