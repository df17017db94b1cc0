//! The block codec: a column's piece cut into frames, each compressed with zstd on its own, so that a lookup expands
//! only those that hold its block.
//!
//! The stored form is a tag, the original's length, each frame's length, the frames, and padding.

use std::ops::Range;

use fulmar_types::{Error, Result, SqlState};
use zstd::bulk::{Compressor, Decompressor};

use crate::kernel::mask;
use crate::layout::{PADDING, Reader, ensure, put_count};

/// In the place of a column's tag.
pub const COMPRESSED: u8 = 0x80;
/// Before compression.
pub const FRAME_BYTES: usize = 64 << 10;
/// Higher levels take twice the time for a hundredth of the size.
const LEVEL: i32 = 6;
/// A piece that keeps more of its size than this stays as it is, to be read in place.
const MAX_RATIO: f64 = 0.97;

/// The piece compressed, or as it is if that gains too little.
pub fn compress(piece: Vec<u8>) -> Result<Vec<u8>> {
    if u32::try_from(piece.len()).is_err() {
        return Ok(piece);
    }
    let mut compressor = Compressor::new(LEVEL).map_err(Error::internal)?;
    let (mut out, mut frames) = (vec![COMPRESSED], Vec::new());
    put_count(&mut out, piece.len());
    for original in piece.chunks(FRAME_BYTES) {
        let frame = compressor.compress(original).map_err(Error::internal)?;
        put_count(&mut out, frame.len());
        frames.extend(frame);
    }
    out.extend(frames);
    out.extend([0; PADDING]);
    Ok(if out.len() as f64 <= MAX_RATIO * piece.len() as f64 { out } else { piece })
}

/// The share of their size that a frame would leave of these bytes.
pub fn ratio(sample: &[u8]) -> f64 {
    zstd::bulk::compress(sample, LEVEL).map_or(1.0, |frame| frame.len() as f64 / sample.len().max(1) as f64)
}

/// The original of a whole piece, from the byte after its tag.
pub fn expand(mut input: Reader) -> Result<Vec<u8>> {
    let length = input.count()?;
    let frames = Frames::parse(&mut input, length)?;
    let (mut decompressor, mut out) = (decompressor()?, Vec::new());
    // The length is only claimed so far. Memory is touched as the frames bear it out.
    out.try_reserve_exact(length).map_err(|_| Error::new(SqlState::OutOfMemory, "out of memory"))?;
    for number in frames.covering(0..length) {
        frames.append(number, input.take(frames.stored(number..number + 1).len())?, &mut decompressor, &mut out)?;
    }
    input.finish()?;
    Ok(out)
}

pub fn decompressor() -> Result<Decompressor<'static>> {
    Decompressor::new().map_err(Error::internal)
}

#[derive(Debug)]
pub struct Frames {
    /// Of the original.
    pub length: usize,
    /// Where in the piece each frame starts, and the last ends.
    starts: Vec<usize>,
}

impl Frames {
    /// How much [`Self::parse`] takes.
    pub fn table_bytes(length: usize) -> usize {
        4 * length.div_ceil(FRAME_BYTES)
    }

    pub fn parse(input: &mut Reader, length: usize) -> Result<Self> {
        let mut starts = vec![1 + 4 + Self::table_bytes(length)];
        for number in 0..length.div_ceil(FRAME_BYTES) {
            starts.push(starts[number] + input.count()?);
        }
        Ok(Self { length, starts })
    }

    /// The numbers of the frames that hold these bytes, as far as the original has them.
    pub fn covering(&self, bytes: Range<usize>) -> Range<usize> {
        let end = bytes.end.min(self.length);
        if bytes.start < end { bytes.start / FRAME_BYTES..end.div_ceil(FRAME_BYTES) } else { 0..0 }
    }

    /// Where some frames are in the piece.
    pub fn stored(&self, numbers: Range<usize>) -> Range<usize> {
        self.starts[numbers.start]..self.starts[numbers.end]
    }

    /// Expands one frame. It gets just the room that it should fill, whatever it says of itself.
    pub fn append(&self, number: usize, frame: &[u8], codec: &mut Decompressor<'_>, out: &mut Vec<u8>) -> Result<()> {
        let length = mask::cut(number * FRAME_BYTES..self.length, FRAME_BYTES).next().unwrap_or_default().len();
        let start = out.len();
        out.resize(start + length, 0);
        let filled = codec.decompress_to_buffer(frame, &mut out[start..]);
        ensure(filled.is_ok_and(|filled| filled == length), "a compressed frame is malformed")
    }

    pub fn heap_bytes(&self) -> usize {
        size_of::<Self>() + size_of_val(&*self.starts)
    }
}
