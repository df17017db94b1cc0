//! Sequences of byte strings: end to end, as they are or as FSST codes, with their offsets as integers.

mod dictionary;
mod fsst;
mod views;

use std::ops::Range;

use arrow_buffer::Buffer;
use bytes::Bytes;
pub use dictionary::{Distinct, distinct};
use fulmar_types::{Error, Result, SqlState};
pub use views::Views;

use self::fsst::{Encoder, Symbols};
use crate::BLOCK_ROWS;
use crate::ints::{self, Ints};
use crate::kernel;
use crate::kernel::mask::{self, BlockMask};
use crate::layout::{PADDING, Reader, damaged, ensure, put_count};

// Files store these tags: never renumber or reuse one.
const PLAIN: u8 = 1;
const FSST: u8 = 2;

/// An Arrow view reaches no further into its buffer.
const MAX_BYTES: usize = i32::MAX as usize - PADDING;
/// Above this many codes a string, decoding strings one by one is as fast as decoding a block, and needs no scratch.
const LONG_CODES: usize = 64;

#[derive(Debug)]
pub struct Strings {
    /// One more than there are rows.
    offsets: Ints,
    data: Bytes,
    symbols: Option<Box<Symbols>>,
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

impl Strings {
    pub fn write<'a>(rows: usize, value: impl Fn(usize) -> &'a [u8], out: &mut Vec<u8>) -> Result<()> {
        let total: usize = (0..rows).map(|row| value(row).len()).sum();
        let too_long = || Error::new(SqlState::ProgramLimitExceeded, "a column of an Artus file cannot exceed 2 GB");
        if total > MAX_BYTES {
            return Err(too_long());
        }
        let encoder = Encoder::train(rows, total, &value);
        out.push(if encoder.is_some() { FSST } else { PLAIN });
        encoder.iter().for_each(|encoder| encoder.write_symbols(out));
        let mut data = Vec::with_capacity(total);
        let mut offsets = Vec::with_capacity(rows + 1);
        offsets.push(0);
        for row in 0..rows {
            match &encoder {
                Some(encoder) => encoder.append(value(row), &mut data),
                None => data.extend_from_slice(value(row)),
            }
            offsets.push(data.len() as i64);
        }
        if data.len() > MAX_BYTES {
            return Err(too_long());
        }
        ints::write(&offsets, out);
        put_count(out, data.len());
        out.reserve(data.len() + PADDING);
        out.extend(&data);
        Ok(())
    }

    /// Checks every offset, and for `is_text` that every string is UTF-8, so that no read need do either.
    pub fn parse(input: &mut Reader, rows: usize, is_text: bool) -> Result<Self> {
        let symbols = match input.byte()? {
            PLAIN => None,
            FSST => Some(Symbols::parse(input)?),
            _ => return Err(damaged("unknown string encoding")),
        };
        let offsets = Ints::parse(input, rows + 1)?;
        let length = input.count()?;
        ensure(length <= MAX_BYTES && offsets.get(0) == 0 && offsets.get(rows) == length as i64, "bad string offsets")?;
        let data = input.share(length)?;
        let mut strings = Self { offsets, data, symbols, decoded_bytes: 0, all_short: true, is_text };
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
            strings.all_short &= ends.windows(2).all(|pair| (pair[1] - pair[0]) as usize <= views::INLINE_BYTES);
            strings.decoded_bytes += last - first;
            ensure(strings.decoded_bytes <= MAX_BYTES, "strings are too long")?;
        }
        Ok(strings)
    }

    fn check_offsets(&self, rows: Range<usize>) -> Result<()> {
        let mut room = kernel::scratch::<i64>();
        let offsets = self.offsets.decode(rows.start..rows.end + 1, &mut room);
        let (first, last) = (offsets[0], offsets[rows.len()]);
        ensure(offsets.is_sorted() && last <= (self.data.len() - PADDING) as i64, "bad string offsets")?;
        let Some(symbols) = &self.symbols else { return Ok(()) };
        let mut strings = offsets.windows(2).map(|pair| &self.data[pair[0] as usize..pair[1] as usize]);
        ensure(strings.all(fsst::is_complete), "a string ends inside an escape")?;
        ensure(symbols.fits(&self.data[first as usize..last as usize], MAX_BYTES), "strings are too long")
    }

    /// The strings of at most a block's worth of rows: bytes, and where in them each string starts and the last ends.
    fn block<'a>(
        &'a self,
        rows: Range<usize>,
        room: &'a mut [std::mem::MaybeUninit<i32>],
        scratch: &'a mut Scratch,
    ) -> (&'a [u8], &'a [i32]) {
        let offsets = self.offsets.decode(rows.start..rows.end + 1, room);
        let Some(symbols) = &self.symbols else { return (&self.data, offsets) };
        scratch.bytes.clear();
        self.expand(symbols, offsets, scratch);
        (&scratch.bytes, offsets)
    }

    /// Decodes the strings between `offsets` onto the end of the scratch bytes, and makes `offsets` point there.
    fn expand(&self, symbols: &Symbols, offsets: &mut [i32], Scratch { bytes, positions }: &mut Scratch) {
        let (first, last) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
        if last - first <= LONG_CODES * offsets.len() {
            symbols.append_marking(&self.data[first..last], bytes, positions);
            offsets.iter_mut().for_each(|offset| *offset = positions[*offset as usize - first] as i32);
        } else {
            let mut start = first;
            for offset in offsets {
                symbols.append(&self.data[start..*offset as usize], bytes);
                (start, *offset) = (*offset as usize, bytes.len() as i32);
            }
        }
    }

    pub fn get<'a>(&'a self, row: usize, buffer: &'a mut Vec<u8>) -> &'a [u8] {
        let mut room = [std::mem::MaybeUninit::<i32>::uninit(); 2];
        let offsets = self.offsets.decode(row..row + 2, &mut room);
        let stored = &self.data[offsets[0] as usize..offsets[1] as usize];
        let Some(symbols) = &self.symbols else { return stored };
        buffer.clear();
        symbols.append(stored, buffer);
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
        if mask::count(keep) * 8 < rows.len() {
            return mask::retain(keep, |place| passes(self.get(rows.start + place, &mut scratch.bytes)));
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
            let (bytes, origin) = if let Some(symbols) = &self.symbols {
                self.expand(symbols, offsets, &mut scratch);
                scratch.bytes.extend([0; PADDING]);
                (&scratch.bytes[..], 0)
            } else {
                (&self.data[stored.start..], stored.start)
            };
            let spans = offsets.iter().zip(&offsets[1..]);
            views
                .extend(spans.map(|(&start, &end)| views::view(bytes, start as usize - origin, end as usize - origin)));
            scratch.bytes.truncate(scratch.bytes.len().saturating_sub(PADDING));
        }
        (views, if self.symbols.is_some() { Buffer::from_vec(scratch.bytes) } else { self.data.slice(stored).into() })
    }

    /// Copies, even from plain strings, so that a few rows do not keep a whole column in memory.
    fn read_few(&self, rows: Range<usize>, selection: &[u32]) -> (Vec<u128>, Buffer) {
        let starts = self.offsets.read::<i32>(rows.clone(), Some(selection));
        let mut ends = self.offsets.read::<i32>(rows.start + 1..rows.end + 1, Some(selection));
        let mut bytes = self.room_for(starts.iter().zip(&ends).map(|(start, end)| (end - start) as usize).sum());
        for (&start, end) in starts.iter().zip(&mut ends) {
            let stored = &self.data[start as usize..*end as usize];
            match &self.symbols {
                Some(symbols) => symbols.append(stored, &mut bytes),
                None => bytes.extend_from_slice(stored),
            }
            *end = bytes.len() as i32;
        }
        bytes.extend([0; PADDING]);
        let mut start = 0;
        let views =
            ends.iter().map(|&end| views::view(&bytes, std::mem::replace(&mut start, end as usize), end as usize));
        (views.collect(), Buffer::from_vec(bytes))
    }

    /// A buffer that FSST codes are unlikely to outgrow.
    fn room_for(&self, codes: usize) -> Vec<u8> {
        if self.symbols.is_none() {
            return Vec::new();
        }
        let likely = codes * self.decoded_bytes / (self.data.len() - PADDING).max(1);
        Vec::with_capacity(likely + likely / 16 + fsst::slack_for(codes) + PADDING)
    }

    pub fn describe(&self) -> String {
        let scheme = if self.symbols.is_some() { "fsst" } else { "plain" };
        format!("{scheme}(offsets {})", self.offsets.describe())
    }

    pub fn heap_bytes(&self) -> usize {
        self.offsets.heap_bytes() + self.symbols.as_deref().map_or(0, size_of_val)
    }
}
