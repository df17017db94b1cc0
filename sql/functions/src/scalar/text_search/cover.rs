//! A stretch of a document, in which `ts_rank_cd` and `ts_headline` look for the whole query.

use fulmar_types::text_search::{Occurrences, Position, Term};

/// A place where a lexeme that the query names occurs.
#[derive(Clone, Copy)]
pub(super) struct Occurrence<'a> {
    pub position: Position,
    pub lexeme: &'a str,
}

/// In the order of their positions. Weights are not looked at unless `is_weighted`.
pub(super) struct Stretch<'a> {
    pub occurrences: &'a [Occurrence<'a>],
    pub is_weighted: bool,
}

impl Stretch<'_> {
    fn places(&self, term: &Term<'_>) -> impl Iterator<Item = u32> {
        let counts = move |found: &&Occurrence<'_>| {
            term.names(found.lexeme) && (!self.is_weighted || term.allows(found.position.weight))
        };
        self.occurrences.iter().filter(counts).map(|found| found.position.at.into())
    }
}

impl Occurrences for Stretch<'_> {
    fn has(&self, term: &Term<'_>) -> bool {
        self.places(term).next().is_some()
    }

    fn positions(&self, term: &Term<'_>) -> Option<Vec<u32>> {
        let mut places: Vec<_> = self.places(term).collect();
        places.dedup();
        Some(places)
    }
}
