//! Sequences of byte strings: end to end, as they are or as FSST codes, with their offsets as integers.

mod codec;
mod dictionary;
mod flat;
mod fsst;
mod fsst12;
mod matcher;
mod needle;
mod outline;
#[cfg(test)]
mod tests;
mod views;

use std::ops::Range;

use arrow_buffer::Buffer;
use bytes::Bytes;
pub use dictionary::{Distinct, distinct, sorted};
pub use flat::Flat;
use fulmar_types::{Error, Objective, Result, SqlState};
pub use matcher::StringMatcher;
pub use needle::Needle;
pub(crate) use outline::StringsOutline;
pub use views::Views;

use self::codec::{Decoder, Encoder};
use crate::BLOCK_ROWS;
use crate::ints::{self, Ints};
use crate::kernel;
use crate::kernel::mask::{self, BlockMask};
use crate::layout::{PADDING, Reader, ensure, put_count};

/// An Arrow view reaches no further into its buffer.
const MAX_BYTES: usize = i32::MAX as usize - PADDING;

#[derive(Debug)]
pub struct Strings {
    /// In codes. One more than there are rows.
    offsets: Ints,
    data: Bytes,
    decoder: Decoder,
    codes: usize,
    decoded_bytes: usize,
    /// Whether every string fits inside its view.
    all_short: bool,
    /// Whether every string was found to be UTF-8.
    is_text: bool,
}

/// Buffers that one call reuses from block to block.
#[derive(Default)]
pub struct Scratch {
    bytes: Vec<u8>,
    positions: Vec<u32>,
}

fn too_long() -> Error {
    Error::new(SqlState::ProgramLimitExceeded, "a column of an Artus file cannot exceed 2 GB")
}

impl Strings {
    pub fn write<'a>(
        rows: usize,
        value: impl Fn(usize) -> &'a [u8],
        objective: Objective,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let total: usize = (0..rows).map(|row| value(row).len()).sum();
        if total > MAX_BYTES {
            return Err(too_long());
        }
        let encoder = Encoder::choose(rows, total, &value, objective);
        Self::write_with(encoder, rows, value, objective, out)
    }

    fn write_with<'a>(
        encoder: Encoder,
        rows: usize,
        value: impl Fn(usize) -> &'a [u8],
        objective: Objective,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let (data, offsets) = encoder.encode(rows, value);
        if data.len() > MAX_BYTES {
            return Err(too_long());
        }
        encoder.write_symbols(out);
        ints::write(&offsets, objective, out);
        put_count(out, offsets[rows] as usize);
        out.reserve(data.len() + PADDING);
        out.extend(&data);
        Ok(())
    }

    /// Checks every offset, and for `is_text` that every string is UTF-8, so that no read need do either.
    pub fn parse(input: &mut Reader, rows: usize, is_text: bool) -> Result<Self> {
        Self::parse_blocks(input, rows, is_text, |_, _| ())
    }

    /// Shows `each` what [`Self::block`] gives for every block, once that is checked.
    fn parse_blocks(
        input: &mut Reader,
        rows: usize,
        is_text: bool,
        mut each: impl FnMut(&[u8], &[i32]),
    ) -> Result<Self> {
        let decoder = Decoder::parse(input)?;
        let offsets = Ints::parse(input, rows + 1)?;
        let codes = input.count()?;
        ensure(codes <= MAX_BYTES && offsets.get(0) == 0 && offsets.get(rows) == codes as i64, "bad string offsets")?;
        let data = input.share(decoder.bytes_of(codes))?;
        let mut strings = Self { offsets, data, decoder, codes, decoded_bytes: 0, all_short: true, is_text };
        let mut scratch = Scratch::default();
        for block in mask::cut(0..rows, BLOCK_ROWS) {
            strings.check_offsets(block.clone())?;
            let mut room = kernel::scratch();
            let (bytes, ends) = strings.block(block, &mut room, &mut scratch);
            let (first, last) = (ends[0] as usize, ends[ends.len() - 1] as usize);
            if is_text {
                let text = simdutf8::basic::from_utf8(&bytes[first..last]).ok();
                let whole =
                    text.is_some_and(|text| ends.iter().all(|&end| text.is_char_boundary(end as usize - first)));
                ensure(whole, "a string is not UTF-8")?;
            }
            each(bytes, ends);
            strings.all_short &= ends.windows(2).all(|pair| (pair[1] - pair[0]) as usize <= views::INLINE_BYTES);
            strings.decoded_bytes += last - first;
        }
        Ok(strings)
    }

    fn check_offsets(&self, rows: Range<usize>) -> Result<()> {
        let mut room = kernel::scratch::<i64>();
        let offsets = self.offsets.decode(rows.start..rows.end + 1, &mut room);
        ensure(offsets.is_sorted() && offsets[rows.len()] <= self.codes as i64, "bad string offsets")?;
        ensure(self.decoder.is_sound(&self.data, offsets, MAX_BYTES - self.decoded_bytes), "bad string codes")
    }

    /// The strings of at most a block's worth of rows: bytes, and where in them each string starts and the last ends.
    fn block<'a>(
        &'a self,
        rows: Range<usize>,
        room: &'a mut [std::mem::MaybeUninit<i32>],
        scratch: &'a mut Scratch,
    ) -> (&'a [u8], &'a [i32]) {
        let offsets = self.offsets.decode(rows.start..rows.end + 1, room);
        if self.decoder.is_plain() {
            return (&self.data, offsets);
        }
        scratch.bytes.clear();
        self.decoder.expand(&self.data, offsets, &mut scratch.bytes, &mut scratch.positions);
        (&scratch.bytes, offsets)
    }

    #[inline]
    fn codes_of(&self, row: usize) -> Range<usize> {
        if let Ints::Packed(_) = self.offsets {
            return self.offsets.get(row) as usize..self.offsets.get(row + 1) as usize;
        }
        let mut room = [std::mem::MaybeUninit::<i32>::uninit(); 2];
        let offsets = self.offsets.decode(row..row + 2, &mut room);
        offsets[0] as usize..offsets[1] as usize
    }

    /// Whether so few of some rows are wanted that their offsets are best found one by one.
    fn is_sparse(&self, wanted: usize, rows: usize) -> bool {
        wanted * (16 + self.offsets.get_cost()) < rows
    }

    pub fn get<'a>(&'a self, row: usize, buffer: &'a mut Vec<u8>) -> &'a [u8] {
        let codes = self.codes_of(row);
        if self.decoder.is_plain() {
            return &self.data[codes];
        }
        buffer.clear();
        self.decoder.append(&self.data, codes, buffer);
        buffer
    }

    /// Clears the bits of those rows of one block that fail. Bit 0 is the first of `rows`.
    pub fn filter(
        &self,
        mut passes: impl FnMut(&[u8]) -> bool,
        rows: Range<usize>,
        keep: &mut BlockMask,
        scratch: &mut Scratch,
    ) {
        if mask::count(keep) * 4 < rows.len() {
            return self.retain(rows, keep, |codes| {
                scratch.bytes.clear();
                self.decoder.append(&self.data, codes, &mut scratch.bytes);
                passes(&scratch.bytes)
            });
        }
        let mut room = kernel::scratch();
        let (bytes, ends) = self.block(rows, &mut room, scratch);
        mask::retain(keep, |place| passes(&bytes[ends[place] as usize..ends[place + 1] as usize]));
    }

    /// The strings of `rows`, or of those at the ascending positions of `selection` among them.
    pub fn read(&self, rows: Range<usize>, selection: Option<&[u32]>) -> Views {
        let (views, data) = match selection {
            Some(selection) if selection.len() * 3 < rows.len() => self.read_few(rows, selection),
            Some(selection) => return self.read(rows, None).take(selection.iter().map(|&at| at as usize)),
            None => self.read_all(rows),
        };
        // SAFETY: each view was made from a whole string in `data`, and parsing checked those for `is_text`.
        unsafe { Views::new(views, (!self.all_short).then_some(data), self.is_text) }
    }

    fn read_all(&self, rows: Range<usize>) -> (Vec<u128>, Buffer) {
        let mut views = Vec::with_capacity(rows.len());
        let stored = self.offsets.get(rows.start) as usize..self.offsets.get(rows.end) as usize;
        let mut scratch = Scratch { bytes: self.room_for(stored.len()), positions: Vec::new() };
        let mut room = kernel::scratch::<i32>();
        for block in mask::cut(rows, BLOCK_ROWS) {
            let offsets = self.offsets.decode(block.start..block.end + 1, &mut room);
            let (bytes, origin) = if self.decoder.is_plain() {
                (&self.data[stored.start..], stored.start)
            } else {
                self.decoder.expand(&self.data, offsets, &mut scratch.bytes, &mut scratch.positions);
                scratch.bytes.extend([0; PADDING]);
                (&scratch.bytes[..], 0)
            };
            let spans = offsets.iter().zip(&offsets[1..]);
            views
                .extend(spans.map(|(&start, &end)| views::view(bytes, start as usize - origin, end as usize - origin)));
            scratch.bytes.truncate(scratch.bytes.len().saturating_sub(PADDING));
        }
        (views, if self.decoder.is_plain() { self.data.slice(stored).into() } else { Buffer::from_vec(scratch.bytes) })
    }

    /// Copies, even from plain strings, so that a few rows do not keep a whole column in memory.
    fn read_few(&self, rows: Range<usize>, selection: &[u32]) -> (Vec<u128>, Buffer) {
        let (mut spans, mut room) = (Vec::with_capacity(selection.len()), kernel::scratch::<i32>());
        for chosen in mask::cut_selection(rows.start, selection) {
            let (first, last) = (rows.start + chosen[0] as usize, rows.start + chosen[chosen.len() - 1] as usize);
            let chosen = chosen.iter().map(|&at| rows.start + at as usize);
            if self.is_sparse(chosen.len(), last - first) {
                spans.extend(chosen.map(|row| self.codes_of(row)));
            } else {
                let offsets = self.offsets.decode(first..last + 2, &mut room);
                spans.extend(chosen.map(|row| offsets[row - first] as usize..offsets[row - first + 1] as usize));
            }
        }
        let codes = spans.iter().map(Range::len).sum();
        let mut bytes =
            if self.decoder.is_plain() { Vec::with_capacity(codes + PADDING) } else { self.room_for(codes) };
        for span in &mut spans {
            let start = bytes.len();
            self.decoder.append(&self.data, span.clone(), &mut bytes);
            *span = start..bytes.len();
        }
        bytes.extend([0; PADDING]);
        (spans.iter().map(|span| views::view(&bytes, span.start, span.end)).collect(), Buffer::from_vec(bytes))
    }

    /// A buffer that FSST codes are unlikely to outgrow.
    fn room_for(&self, codes: usize) -> Vec<u8> {
        if self.decoder.is_plain() {
            return Vec::new();
        }
        let likely = codes * self.decoded_bytes / self.codes.max(1);
        Vec::with_capacity(likely + likely / 16 + Decoder::SLACK_BYTES.min(16 * codes) + PADDING)
    }

    /// Only their offsets, without which the place of their codes is not known.
    pub fn prefetch(&self, rows: Range<usize>) {
        self.offsets.prefetch(rows);
    }

    pub fn describe(&self) -> String {
        format!("{}(offsets {})", self.decoder.name(), self.offsets.describe())
    }

    pub fn heap_bytes(&self) -> usize {
        self.offsets.heap_bytes() + self.decoder.heap_bytes()
    }
}
