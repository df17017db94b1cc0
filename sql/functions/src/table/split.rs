//! Cuts a string into rows, for `string_to_table` and `regexp_split_to_table`.

use std::ops::Range;

use fulmar_types::Result;

use crate::pattern::{Flags, Regex, without_global};
use crate::registry::Registry;
use crate::table;

pub(super) fn declare(r: &mut Registry) {
    let plain = "string_to_table(text, text) -> text; string_to_table(text, text, text) -> text";
    table!(r, plain, |text: Option<&str>, delimiter: Option<&str>, null: Option<&str>| {
        let text = text.unwrap_or_default();
        Ok(pieces(text, at_delimiter(text, delimiter), null))
    })
    .lax();
    let regex = "regexp_split_to_table(string text, pattern text) -> text; \
        regexp_split_to_table(string text, pattern text, flags text) -> text";
    table!(r, regex, |text: &str, pattern: &str, flags: Option<&str>| {
        Ok(pieces(text, at_pattern(text, pattern, without_global("regexp_split_to_table", flags)?)?, None))
    });
}

fn pieces(text: &str, spans: Vec<Range<usize>>, null: Option<&str>) -> impl Iterator<Item = Option<String>> + use<> {
    let (text, null) = (text.to_owned(), null.map(str::to_owned));
    spans.into_iter().map(move |span| Some(text[span].to_owned()).filter(|piece| Some(piece) != null.as_ref()))
}

/// With no delimiter, each character is a piece. With an empty one, the whole text is.
pub(crate) fn at_delimiter(text: &str, delimiter: Option<&str>) -> Vec<Range<usize>> {
    match delimiter {
        _ if text.is_empty() => Vec::new(),
        None => text.char_indices().map(|(at, c)| at..at + c.len_utf8()).collect(),
        Some("") => between(text, []),
        Some(delimiter) => between(text, text.match_indices(delimiter).map(|(at, found)| at..at + found.len())),
    }
}

/// An empty match cuts nothing at either end of the text, or just after another match.
pub(crate) fn at_pattern(text: &str, pattern: &str, flags: Flags) -> Result<Vec<Range<usize>>> {
    let (mut cuts, mut previous_end) = (Vec::new(), 0);
    for spans in Regex::cached(pattern, flags)?.matches(text, 0) {
        if let Some(cut) = spans?.swap_remove(0).filter(|cut| cut.start < text.len() && cut.end > previous_end) {
            previous_end = cut.end;
            cuts.push(cut);
        }
    }
    Ok(between(text, cuts))
}

fn between(text: &str, cuts: impl IntoIterator<Item = Range<usize>>) -> Vec<Range<usize>> {
    let mut start = 0;
    let cuts = cuts.into_iter().chain(std::iter::once(text.len()..text.len()));
    cuts.map(|cut| std::mem::replace(&mut start, cut.end)..cut.start).collect()
}
