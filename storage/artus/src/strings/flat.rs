//! Strings decoded once and end to end, as a dictionary keeps its entries.

use std::ops::Range;

use arrow_buffer::Buffer;
use fulmar_types::Result;

use super::codec::Decoder;
use super::{Needle, Strings, Views, views};
use crate::layout::{PADDING, Reader};

/// Shares no memory with the piece that it came from.
#[derive(Debug)]
pub struct Flat {
    bytes: Buffer,
    /// One more than there are strings.
    offsets: Vec<i32>,
    /// How they were stored, for people.
    pub encoding: String,
}

impl Flat {
    /// Decodes each block once, both to check it and to keep it. The views share its bytes.
    pub fn parse(input: &mut Reader, rows: usize, is_text: bool) -> Result<(Self, Views)> {
        let (mut bytes, mut offsets) = (Vec::new(), Vec::with_capacity(rows + 1));
        offsets.push(0);
        let strings = Strings::parse_blocks(input, rows, is_text, |block, ends| {
            let (first, last) = (ends[0], ends[ends.len() - 1]);
            if bytes.is_empty() {
                // A guess, so that failing to get it is no fault.
                let likely = (last - first) as usize * rows / (ends.len() - 1);
                bytes.try_reserve_exact(likely + likely / 4 + PADDING).ok();
            }
            offsets.extend(ends[1..].iter().map(|end| end - first + bytes.len() as i32));
            bytes.extend_from_slice(&block[first as usize..last as usize]);
        })?;
        bytes.extend([0; PADDING]);
        bytes.shrink_to_fit();
        let views = offsets.windows(2).map(|pair| views::view(&bytes, pair[0] as usize, pair[1] as usize)).collect();
        let bytes = Buffer::from_vec(bytes);
        // SAFETY: each view was made from a whole string in `bytes`, and parsing checked those for `is_text`.
        let views = unsafe { Views::new(views, (!strings.all_short).then(|| bytes.clone()), is_text) };
        Ok((Self { bytes, offsets, encoding: strings.describe() }, views))
    }

    /// Those of `rows` that hold the needle, in order.
    pub fn find_all(&self, needle: &Needle, rows: Range<usize>) -> Vec<usize> {
        let (offsets, mut found) = (&self.offsets[rows.start..=rows.end], Vec::new());
        needle.find_all(&Decoder::Plain, &self.bytes, offsets, |place| found.push(rows.start + place));
        found
    }

    /// With the views that parsing gave.
    pub fn heap_bytes(&self) -> usize {
        self.bytes.len() + self.offsets.len() * (size_of::<i32>() + size_of::<u128>())
    }
}
