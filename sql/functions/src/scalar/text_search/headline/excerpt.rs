//! Chooses which tokens of a document a headline shows.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fulmar_types::text_search::TokenKind as K;

use super::{Document, Span};

/// A part of a cover, with a word of the query at each end.
struct Fragment {
    first: usize,
    last: usize,
    words: usize,
}

impl Document<'_> {
    /// What the token counts for towards MinWords and MaxWords. PostgreSQL counts a word once for each term naming it.
    fn words_at(&self, index: usize) -> usize {
        let kind = self.pieces[index].token.kind;
        usize::from(!matches!(kind, K::Blank | K::Tag) && !kind.is_compound()) * self.pieces[index].terms.max(1)
    }

    fn is_hit(&self, index: usize) -> bool {
        self.pieces[index].hit.is_some()
    }

    fn hits_in(&self, span: Span) -> usize {
        span.filter(|&index| self.is_hit(index)).count()
    }

    fn is_poor_end(&self, index: usize) -> bool {
        let token = self.pieces[index].token;
        let is_number = matches!(token.kind, K::Scientific | K::Version | K::Float | K::Int | K::Unsigned);
        let is_poor = is_number
            || token.kind.is_compound()
            || !token.kind.is_indexed()
            || token.text.len() <= self.options.short_word;
        is_poor && !self.is_hit(index)
    }

    /// The first MinWords words.
    pub(super) fn opening(&self) -> Option<Span> {
        let mut words = 0;
        let shown = (0..self.pieces.len()).take_while(|&index| {
            words += self.words_at(index);
            words - self.words_at(index) < self.options.min_words
        });
        shown.last().map(|last| 0..=last)
    }

    /// Of the excerpts around the covers, the first that shows its whole cover, most hits, and a good last word.
    pub(super) fn best_excerpt(&self, covers: &[Span]) -> Option<Span> {
        let scored = covers.iter().map(|cover| {
            let span = self.around(cover);
            ((span.end() >= cover.end(), self.hits_in(span.clone()), !self.is_poor_end(*span.end())), span)
        });
        scored.min_by_key(|(score, _)| Reverse(*score)).map(|(_, span)| span)
    }

    /// Grows a short cover forwards and then backwards, or cuts a long one.
    fn around(&self, cover: &Span) -> Span {
        let (least, most) = (self.options.min_words, self.options.max_words);
        let (mut first, mut last) = (*cover.start(), *cover.start());
        let mut words = self.words_at(first);
        while last < *cover.end() && words < most {
            last += 1;
            words += self.words_at(last);
        }
        if words >= most {
            let mut next = (last + 1).min(*cover.end());
            while words > least && next > first && self.is_poor_end(next) {
                words -= self.words_at(next);
                next -= 1;
                last = next;
            }
            return first..=last;
        }
        let is_done = |words, end| words >= most || (words >= least && !self.is_poor_end(end));
        while !is_done(words, last) && last + 1 < self.pieces.len() {
            last += 1;
            words += self.words_at(last);
        }
        let is_short = words < least;
        while is_short && first > 0 && !is_done(words, first) {
            first -= 1;
            words += self.words_at(first);
        }
        first..=last
    }

    /// Up to MaxFragments spans that do not overlap, in the document's order. Those with most hits are taken first.
    pub(super) fn fragments(&self, covers: &[Span]) -> Vec<Span> {
        let mut candidates: Vec<_> = covers.iter().flat_map(|cover| self.cut(cover)).collect();
        candidates
            .sort_by_cached_key(|fragment| (Reverse(self.hits_in(fragment.first..=fragment.last)), fragment.words));
        // The last token of each chosen span, by its first.
        let mut chosen = BTreeMap::<usize, usize>::new();
        for fragment in candidates {
            let free_from = chosen.range(..=fragment.last).next_back().map_or(0, |(_, last)| last + 1);
            if chosen.len() < self.options.max_fragments && free_from <= fragment.first {
                let free_until = chosen.range(fragment.last..).next().map_or(self.pieces.len(), |(first, _)| *first);
                let (first, last) = self.stretched(fragment, free_from, free_until);
                chosen.insert(first, last);
            }
        }
        chosen.into_iter().map(|(first, last)| first..=last).collect()
    }

    /// Into parts of at most MaxWords.
    fn cut(&self, cover: &Span) -> Vec<Fragment> {
        let (mut fragments, mut from) = (Vec::new(), *cover.start());
        while let Some(first) = (from..=*cover.end()).find(|&index| self.is_hit(index)) {
            let (mut next, mut words) = (first, 0);
            while next <= *cover.end() && words < self.options.max_words {
                words += self.words_at(next);
                next += 1;
            }
            let mut last = next.min(*cover.end());
            while !self.is_hit(last) {
                words = words.saturating_sub(self.words_at(last));
                last -= 1;
            }
            fragments.push(Fragment { first, last, words });
            from = last + 1;
        }
        fragments
    }

    /// Fills MaxWords, with up to half of the spare words before the fragment.
    fn stretched(&self, fragment: Fragment, free_from: usize, free_until: usize) -> (usize, usize) {
        let Fragment { mut first, mut last, mut words } = fragment;
        let most = self.options.max_words;
        let most_before = words + most.saturating_sub(words) / 2;
        while first > free_from && words < most_before {
            first -= 1;
            words += self.words_at(first);
        }
        while first < fragment.first && self.is_poor_end(first) {
            words -= self.words_at(first);
            first += 1;
        }
        while last + 1 < free_until && words < most {
            last += 1;
            words += self.words_at(last);
        }
        while last > fragment.last && self.is_poor_end(last) {
            last -= 1;
        }
        (first, last)
    }
}
