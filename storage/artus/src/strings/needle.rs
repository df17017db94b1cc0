//! Finds a literal in many strings with one pass over their bytes or codes.
//!
//! Plain bytes go to `memmem`. Codes drive the shift-or automaton (Baeza-Yates and Gonnet, "A New Approach to Text
//! Searching"), whose steps over a symbol's bytes compose into one shift and one mask, so nothing is decoded.

use std::ops::Range;
use std::sync::OnceLock;

use memchr::memmem::Finder;

use super::codec::Decoder;
use super::fsst12::{CODES, SYMBOL_BYTES};
use crate::ints::gallop;

/// The low bits of a step, which hold its symbol's length.
const LENGTH_BITS: usize = 4;
/// A match must still be in the state at the end of the symbol in which it ends.
const MAX_BYTES: usize = 64 - LENGTH_BITS - (SYMBOL_BYTES - 1);

/// For the strings of one decoder.
#[derive(Debug)]
pub struct Needle {
    finder: Finder<'static>,
    is_whole: bool,
    /// By symbol. In the state, bit `63 - n` is clear if the text so far ends with the needle's first `n + 1` bytes.
    steps: OnceLock<Box<[u64; CODES]>>,
}

impl Needle {
    /// The literal is not empty.
    pub fn new(literal: &[u8]) -> Self {
        let finder = Finder::new(&literal[..literal.len().min(MAX_BYTES)]).into_owned();
        Self { finder, is_whole: literal.len() <= MAX_BYTES, steps: OnceLock::new() }
    }

    /// If not, it finds the start of its literal.
    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// The place of the code in which the first match ends.
    #[inline]
    pub fn find(&self, decoder: &Decoder, data: &[u8], codes: Range<usize>) -> Option<usize> {
        let length = self.finder.needle().len();
        match decoder {
            Decoder::Plain => self.finder.find(&data[codes.clone()]).map(|at| codes.start + at + length - 1),
            Decoder::Fsst(_) => super::fsst::find_symbol(data, codes, self.automaton(decoder)),
            Decoder::Fsst12(_) => super::fsst12::find_symbol(data, codes, self.automaton(decoder)),
        }
    }

    /// Calls `found` with the place of each of the strings between `offsets` that holds a match, in order.
    pub fn find_all(&self, decoder: &Decoder, data: &[u8], offsets: &[i32], mut found: impl FnMut(usize)) {
        let (offset, strings) = (|place: usize| offsets[place] as usize, offsets.len() - 1);
        let mut first = 0;
        while let Some(code) = self.find(decoder, data, offset(first)..offset(strings)) {
            let place = gallop(first..strings, |place| offset(place + 1) <= code);
            // The match may have begun in an earlier string.
            if place == first || self.find(decoder, data, offset(place)..offset(place + 1)).is_some() {
                found(place);
            }
            first = place + 1;
        }
    }

    /// Takes symbols in turn, and says when a match has ended in one.
    #[inline(always)]
    fn automaton(&self, decoder: &Decoder) -> impl FnMut(usize) -> bool {
        let steps = &**self.steps.get_or_init(|| self.compose(decoder));
        let ended = ((1 << SYMBOL_BYTES) - 1) << (MAX_BYTES + LENGTH_BITS - self.finder.needle().len());
        let mut state = u64::MAX;
        move |symbol| {
            let step = steps[symbol % CODES];
            state = state.wrapping_shr(step as u32) | step;
            state & ended != ended
        }
    }

    fn compose(&self, decoder: &Decoder) -> Box<[u64; CODES]> {
        let needle = self.finder.needle();
        let mut mismatches = [!(u64::MAX >> needle.len()); 256];
        for (place, &byte) in needle.iter().enumerate() {
            mismatches[usize::from(byte)] &= !(1 << (63 - place));
        }
        let mut steps = Box::new([0; CODES]);
        for (step, (word, length)) in steps.iter_mut().zip(decoder.symbols()) {
            let bytes = &word.to_le_bytes()[..length];
            *step = bytes.iter().fold(0, |step, &byte| step >> 1 | mismatches[usize::from(byte)]) | length as u64;
        }
        steps
    }
}
