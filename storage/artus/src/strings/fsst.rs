//! FSST (Boncz, Neumann and Leis, "FSST: Fast Random Access String Compression"): each code stands for a symbol of up
//! to eight bytes, and code 255 escapes the byte after it.
//!
//! `fsst-rs` trains the table and matches symbols. The decoder is ours, because it must be safe on any bytes and must
//! tell where each string starts when it decodes a whole block in one loop.

use std::ops::Range;

use fsst::Compressor;
use fulmar_types::Result;

use crate::layout::{Reader, ensure, word_at};

const ESCAPE: u8 = 255;
const SYMBOL_BYTES: usize = 8;
/// Codes decoded between checks for room.
const CHUNK_CODES: usize = 512;

pub struct Encoder(Compressor);

impl Encoder {
    pub fn train(sample: &Vec<&[u8]>) -> Self {
        Self(Compressor::train(sample))
    }

    pub fn write_symbols(&self, out: &mut Vec<u8>) {
        out.push(self.0.symbol_table().len() as u8);
        for (symbol, &length) in self.0.symbol_table().iter().zip(self.0.symbol_lengths()) {
            out.push(length);
            out.extend(&symbol.to_u64().to_le_bytes()[..length.into()]);
        }
    }

    #[inline]
    pub fn append(&self, string: &[u8], out: &mut Vec<u8>) {
        out.reserve(2 * string.len());
        let (start, mut written, mut read) = (out.as_mut_ptr(), out.len(), 0);
        // The last bytes, up to eight, in the high end of a word.
        let tail = match string.len().checked_sub(8) {
            Some(at) => word_at(string, at),
            None => string.iter().fold(0, |word, &byte| word >> 8 | u64::from(byte) << 56),
        };
        while read < string.len() {
            let left = string.len() - read;
            let word = if left >= 8 { word_at(string, read) } else { tail >> (64 - 8 * left) };
            // SAFETY: a step takes at least one byte and writes at most two, and that much was reserved.
            let (mut taken, mut codes) = unsafe { self.0.compress_word(word, start.add(written)) };
            if taken > left {
                // The symbol ends in zero bytes, and matched the filler after the string.
                // SAFETY: the same two bytes.
                unsafe { start.add(written).cast::<[u8; 2]>().write([ESCAPE, word as u8]) };
                (taken, codes) = (1, 2);
            }
            read += taken;
            written += codes;
        }
        // SAFETY: each step initialised the bytes that it counted.
        unsafe { out.set_len(written) };
    }
}

/// Whether the codes do not end between an escape and its byte. Strings that are complete decode alike one at a time
/// and end to end.
pub fn is_complete(codes: &[u8]) -> bool {
    codes.iter().rev().take_while(|&&code| code == ESCAPE).count() % 2 == 0
}

/// The place of the first code at whose symbol `stops`. Escaped bytes are numbered after the 256 codes.
#[inline(always)]
pub fn find_symbol(data: &[u8], codes: Range<usize>, mut stops: impl FnMut(usize) -> bool) -> Option<usize> {
    let mut rest = data[codes.clone()].iter();
    loop {
        let symbol = match *rest.next()? {
            ESCAPE => 256 + usize::from(*rest.next()?),
            code => usize::from(code),
        };
        if stops(symbol) {
            return Some(codes.end - rest.len() - 1);
        }
    }
}

/// Codes without a symbol, the escape among them, have length zero. No length exceeds eight.
#[derive(Debug)]
pub struct Symbols {
    words: [[u8; SYMBOL_BYTES]; 256],
    lengths: [u8; 256],
}

impl Symbols {
    /// Of a stored table.
    pub const MOST_BYTES: usize = 1 + u8::MAX as usize * (1 + SYMBOL_BYTES);

    pub fn parse(input: &mut Reader) -> Result<Box<Self>> {
        let mut symbols = Box::new(Self { words: [[0; SYMBOL_BYTES]; 256], lengths: [0; 256] });
        for code in 0..usize::from(input.byte()?) {
            let length = usize::from(input.byte()?);
            ensure(length <= SYMBOL_BYTES, "a symbol is too long")?;
            symbols.words[code][..length].copy_from_slice(input.take(length)?);
            symbols.lengths[code] = length as u8;
        }
        Ok(symbols)
    }

    pub fn all(&self) -> impl Iterator<Item = (u128, usize)> {
        let words = self.words.iter().map(|word| u128::from(u64::from_le_bytes(*word)));
        words.zip(self.lengths.map(usize::from)).chain((0..256).map(|byte| (byte, 1)))
    }

    /// The bytes of each code in turn, and how many of them count.
    #[inline(always)]
    pub fn spell(&self, codes: &[u8]) -> impl Iterator<Item = (u128, usize)> {
        let mut escaped = false;
        codes.iter().map(move |&code| {
            let (word, length) = self.step(code, &mut escaped);
            (u64::from_le_bytes(word).into(), length)
        })
    }

    /// Whether the codes decode to at most `limit` bytes.
    pub fn fits(&self, codes: &[u8], limit: usize) -> bool {
        let mut escaped = false;
        let lengths = codes.iter().map(|&code| self.step(code, &mut escaped).1);
        codes.len() * SYMBOL_BYTES <= limit || lengths.sum::<usize>() <= limit
    }

    /// The bytes that a code yields, and how many of them count.
    #[inline(always)]
    fn step(&self, code: u8, escaped: &mut bool) -> ([u8; SYMBOL_BYTES], usize) {
        let symbol = (self.words[usize::from(code)], self.lengths[usize::from(code)].into());
        let yielded = std::hint::select_unpredictable(*escaped, (u64::from(code).to_le_bytes(), 1), symbol);
        *escaped = !*escaped & (code == ESCAPE);
        yielded
    }

    #[inline]
    pub fn append(&self, codes: &[u8], out: &mut Vec<u8>) {
        let mut escaped = false;
        for chunk in codes.chunks(CHUNK_CODES) {
            self.append_chunk(chunk, &mut escaped, out, |_, _| ());
        }
    }

    /// Also notes where in `out` the bytes of each code start, and where the last end.
    pub fn append_marking(&self, codes: &[u8], out: &mut Vec<u8>, positions: &mut Vec<u32>) {
        positions.resize(positions.len().max((codes.len() + 1).next_multiple_of(CHUNK_CODES)), 0);
        let mut escaped = false;
        for (chunk, positions) in codes.chunks(CHUNK_CODES).zip(positions.as_chunks_mut::<CHUNK_CODES>().0) {
            let groups = positions.as_chunks_mut::<8>().0;
            self.append_chunk(chunk, &mut escaped, out, |(group, place), at| groups[group][place] = at as u32);
        }
        positions[codes.len()] = out.len() as u32;
    }

    #[inline(always)]
    fn append_chunk(
        &self,
        codes: &[u8],
        escaped: &mut bool,
        out: &mut Vec<u8>,
        mut mark: impl FnMut((usize, usize), usize),
    ) {
        out.reserve(codes.len() * SYMBOL_BYTES);
        let (start, mut at) = (out.as_mut_ptr(), out.len());
        let mut put = |code, (word, length): ([u8; SYMBOL_BYTES], usize)| {
            mark(code, at);
            // SAFETY: eight bytes were reserved for each code, and none moves `at` further.
            unsafe { start.add(at).cast::<[u8; SYMBOL_BYTES]>().write(word) };
            at += length;
        };
        let (groups, rest) = codes.as_chunks::<8>();
        for (index, group) in groups.iter().enumerate() {
            if *escaped || has_escape(u64::from_le_bytes(*group)) {
                (0..8).for_each(|place| put((index, place), self.step(group[place], escaped)));
            } else {
                // All the loads come first, so that none waits for a store whose address depends on the one before.
                let symbols = group.map(|code| self.step(code, &mut false));
                (0..8).for_each(|place| put((index, place), symbols[place]));
            }
        }
        rest.iter().enumerate().for_each(|(place, &code)| put((groups.len(), place), self.step(code, escaped)));
        // SAFETY: every byte before `at` was written.
        unsafe { out.set_len(at) };
    }
}

#[inline(always)]
fn has_escape(codes: u64) -> bool {
    const EACH_BYTE: u64 = u64::MAX / 255;
    ((codes & (0x7f * EACH_BYTE)) + EACH_BYTE) & codes & (0x80 * EACH_BYTE) != 0
}
