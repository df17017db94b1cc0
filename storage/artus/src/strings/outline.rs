//! Strings without their codes, which stay in the file's pages until some rows are gathered.

use std::ops::Range;

use arrow_buffer::Buffer;

use super::codec::Decoder;
use super::{MAX_BYTES, Views, views};
use crate::ints::IntsOutline;
use crate::layout::{PADDING, ensure};
use crate::pages::{Cursor, Paged, Pages};

#[derive(Debug)]
pub struct StringsOutline {
    decoder: Decoder,
    offsets: IntsOutline,
    codes: usize,
    /// Where the codes start in the piece.
    at: usize,
    is_text: bool,
}

impl StringsOutline {
    pub fn parse(input: &mut Cursor<'_>, rows: usize, is_text: bool) -> Paged<Self> {
        let most_bytes = Decoder::most_bytes(input.peek()?);
        let decoder = input.read(most_bytes, Decoder::parse)?;
        let (offsets, codes) = (IntsOutline::parse(input, rows + 1)?, input.count()?);
        Ok(Self { at: input.skip(decoder.bytes_of(codes))?, decoder, offsets, codes, is_text })
    }

    pub fn gather(&self, rows: Range<usize>, pages: &mut Pages) -> Paged<Views> {
        let mut offsets = self.offsets.gather(rows.start..rows.end + 1, pages)?;
        let (first, last) = (offsets[0], offsets[rows.len()]);
        ensure(offsets.is_sorted() && 0 <= first && last <= self.codes as i64, "bad string offsets")?;
        // Of 12-bit codes, only every other starts a byte.
        let origin = first / 2 * 2;
        let place = |code: i64| self.at + self.decoder.bytes_of(code as usize);
        let data = pages.get(place(origin)..place(last))?;
        offsets.iter_mut().for_each(|offset| *offset -= origin);
        ensure(self.decoder.is_sound(&data, &offsets, MAX_BYTES), "bad string codes")?;

        let (mut bytes, mut spans) = (Vec::new(), Vec::with_capacity(rows.len()));
        for codes in offsets.windows(2) {
            let start = bytes.len();
            self.decoder.append(&data, codes[0] as usize..codes[1] as usize, &mut bytes);
            ensure(!self.is_text || simdutf8::basic::from_utf8(&bytes[start..]).is_ok(), "a string is not UTF-8")?;
            spans.push(start..bytes.len());
        }
        bytes.extend([0; PADDING]);
        bytes.shrink_to_fit();
        let views = spans.into_iter().map(|span| views::view(&bytes, span.start, span.end)).collect();
        // SAFETY: each view was made from a whole string in `bytes`, which was checked above for `is_text`.
        Ok(unsafe { Views::new(views, Some(Buffer::from_vec(bytes)), self.is_text) })
    }

    pub fn heap_bytes(&self) -> usize {
        self.decoder.heap_bytes() + self.offsets.heap_bytes()
    }
}
