//! Whether a query matches a document, and where.

use std::cmp::Ordering;

use super::{Operator, QueryRef, Shape, Term, TsVector};
use crate::with_stack;

/// A document, as a query sees it.
pub trait Occurrences {
    fn has(&self, term: &Term<'_>) -> bool;

    /// Ascending and distinct. `None` if the term occurs at positions that are not known.
    fn positions(&self, term: &Term<'_>) -> Option<Vec<u32>>;
}

impl Occurrences for TsVector<'_> {
    fn has(&self, term: &Term<'_>) -> bool {
        self.find(&term.lexeme, term.is_prefix).iter().any(|entry| {
            entry.positions.is_empty() || entry.positions.iter().any(|position| term.allows(position.weight))
        })
    }

    fn positions(&self, term: &Term<'_>) -> Option<Vec<u32>> {
        let entries = self.find(&term.lexeme, term.is_prefix);
        let allowed = entries.iter().flat_map(|entry| &entry.positions).filter(|position| term.allows(position.weight));
        let mut positions: Vec<u32> = allowed.map(|position| position.at.into()).collect();
        positions.sort_unstable();
        positions.dedup();
        entries.iter().all(|entry| !entry.positions.is_empty()).then_some(positions)
    }
}

/// Where a part of a phrase matches.
#[derive(Clone, Default)]
pub struct Hits {
    /// The last position of each match, ascending.
    pub ends: Vec<u32>,
    /// How far before its end a match starts.
    pub width: u32,
    /// Whether it matches everywhere but at `ends`.
    pub is_negated: bool,
}

impl Hits {
    pub fn is_match(&self) -> bool {
        self.is_negated || !self.ends.is_empty()
    }

    /// Matches where `rule` holds of the two, once each is shifted to end where a match of `width` would.
    pub fn combine(sides: [(&Self, u32); 2], width: u32, rule: fn(bool, bool) -> bool) -> Self {
        let [mut left, mut right] = sides.map(|(hits, shift)| hits.ends.iter().map(move |end| end + shift).peekable());
        let negated = sides.map(|(hits, _)| hits.is_negated);
        let is_negated = rule(negated[0], negated[1]);
        let mut ends = Vec::new();
        loop {
            let order = match (left.peek(), right.peek()) {
                (Some(left), Some(right)) => left.cmp(right),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
                (None, None) => return Self { ends, width, is_negated },
            };
            let (in_left, in_right) = (left.next_if(|_| order.is_le()), right.next_if(|_| order.is_ge()));
            if rule(in_left.is_some() != negated[0], in_right.is_some() != negated[1]) != is_negated {
                ends.extend(in_left.or(in_right));
            }
        }
    }
}

impl QueryRef<'_> {
    pub fn matches(self, document: &impl Occurrences) -> bool {
        match self.shape() {
            Shape::Term(term) => document.has(term),
            Shape::Not(operand) => with_stack(|| !operand.matches(document)),
            Shape::Binary(Operator::And, left, right) => {
                with_stack(|| right.matches(document) && left.matches(document))
            }
            Shape::Binary(Operator::Or, left, right) => {
                with_stack(|| right.matches(document) || left.matches(document))
            }
            Shape::Binary(Operator::Phrase(_), ..) => self.hits(document).is_some_and(|hits| hits.is_match()),
        }
    }

    /// As a part of a phrase. `None` if that depends on positions that are not known.
    pub fn hits(self, document: &impl Occurrences) -> Option<Hits> {
        with_stack(|| match self.shape() {
            Shape::Term(term) => Some(Hits { ends: document.positions(term)?, ..Hits::default() }),
            Shape::Not(operand) => operand.hits(document).map(|hits| Hits { is_negated: !hits.is_negated, ..hits }),
            Shape::Binary(operator, left, right) => {
                let sides = [left.hits(document), right.hits(document)];
                let misses = sides.iter().flatten().filter(|hits| !hits.is_match()).count();
                if misses > usize::from(operator == Operator::Or) {
                    return Some(Hits::default());
                }
                let [left, right] =
                    sides.map(|side| side.map(|hits| if hits.is_match() { hits } else { Hits::default() }));
                let (left, right) = (left?, right?);
                let widest = left.width.max(right.width);
                let aligned = [(&left, widest - left.width), (&right, widest - right.width)];
                Some(match operator {
                    Operator::Or => Hits::combine(aligned, widest, |left, right| left || right),
                    Operator::And => Hits::combine(aligned, widest, |left, right| left && right),
                    Operator::Phrase(distance) => {
                        let shift = u32::from(distance) + right.width;
                        Hits::combine([(&left, shift), (&right, 0)], left.width + shift, |left, right| left && right)
                    }
                })
            }
        })
    }
}
