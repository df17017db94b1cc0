//! Cuts a string into rows, for `string_to_table` and `regexp_split_to_table`.

use std::ops::Range;

use fulmar_types::Result;

use crate::pattern::{Flags, Regex};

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
