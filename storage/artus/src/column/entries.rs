//! A pattern held against the sorted entries of a dictionary.

use std::ops::Range;

use fulmar_types::TextTest;

use crate::ints::{Matcher, partition_point};
use crate::strings::{Flat, Needle, Views};

/// Fewer entries than these are all tested at once.
const FEW_ENTRIES: usize = 256;
/// How many entries a search for a literal passes over in the time that a row takes to be tested on its own.
const ENTRIES_PER_ROW: usize = 16;

#[derive(Debug)]
pub(super) struct EntryTest {
    pub test: TextTest,
    /// No other entry passes.
    pub candidates: Range<usize>,
    /// Until this many rows have been tested one by one, that is cheaper than [`Self::on_codes`].
    pub cost_rows: usize,
}

impl EntryTest {
    pub fn new(test: &TextTest, entries: &Views) -> Self {
        let candidates = starting_with(test.prefix.as_deref().unwrap_or_default().as_bytes(), entries);
        let cost_rows = match &test.clue {
            _ if candidates.len() < FEW_ENTRIES => 0,
            Some(clue) if clue.is_prefix && clue.if_present.is_some() => 0,
            Some(clue) if !clue.is_prefix => candidates.len() / ENTRIES_PER_ROW,
            _ => candidates.len() / 2,
        };
        Self { test: test.clone(), candidates, cost_rows }
    }

    /// Matches the codes of the entries that pass.
    pub fn on_codes(&self, entries: &Views, flat: &Flat) -> Matcher {
        let clue = self.test.clue.as_ref().filter(|clue| !clue.literal.is_empty());
        let if_absent = clue.is_some_and(|clue| clue.if_absent);
        // The entries whose answer is not that for an absent literal, in ascending ranges.
        let among = |codes: &mut dyn Iterator<Item = usize>, if_present: Option<bool>| -> Vec<Range<usize>> {
            let passes = |code| if_present.unwrap_or_else(|| (self.test.matches)(entries.get(code)));
            codes.filter(|&code| passes(code) != if_absent).map(|code| code..code + 1).collect()
        };
        let others = match clue {
            None => among(&mut self.candidates.clone(), None),
            Some(clue) if clue.is_prefix => match (starting_with(&clue.literal, entries), clue.if_present) {
                (present, Some(passes)) => Vec::from_iter((passes != if_absent).then_some(present)),
                (mut present, None) => among(&mut present, None),
            },
            Some(clue) => {
                let needle = Needle::new(&clue.literal);
                let present = flat.find_all(&needle, self.candidates.clone());
                among(&mut present.into_iter(), clue.if_present.filter(|_| needle.is_whole()))
            }
        };
        let (bounds, inclusive) = ((0, entries.len() as i64 - 1), |start, end| (start as i64, end as i64 - 1));
        if !if_absent {
            return Matcher::of_ranges(others.iter().map(|codes| inclusive(codes.start, codes.end)), bounds);
        }
        let starts = [self.candidates.start].into_iter().chain(others.iter().map(|codes| codes.end));
        let ends = others.iter().map(|codes| codes.start).chain([self.candidates.end]);
        Matcher::of_ranges(starts.zip(ends).map(|(start, end)| inclusive(start, end)), bounds)
    }
}

fn starting_with(prefix: &[u8], entries: &Views) -> Range<usize> {
    let start = partition_point(0..entries.len(), |code| entries.get(code) < prefix);
    start..partition_point(start..entries.len(), |code| entries.get(code).starts_with(prefix))
}
