//! Sequences of 64-bit integers. Every fixed-width type is stored as one, and so are dictionary codes, string offsets
//! and the parts of these encodings themselves, which is how encodings cascade.

mod alp;
mod choose;
mod constant;
mod delta;
mod dictionary;
pub mod float;
mod matcher;
mod outline;
mod packed;
mod runs;
#[cfg(test)]
mod tests;

use std::mem::MaybeUninit;
use std::ops::Range;

pub use choose::{write, write_floats, write_with_distinct};
use fulmar_types::Result;
pub use matcher::Matcher;
pub(crate) use outline::IntsOutline;

use self::alp::Alp;
use self::constant::Constant;
use self::delta::Delta;
use self::dictionary::Dictionary;
use self::packed::Packed;
use self::runs::Runs;
use crate::BLOCK_ROWS;
use crate::kernel::mask::{self, BlockMask};
use crate::kernel::{self, Lane};
use crate::layout::{PADDING, Reader, damaged, ensure};

/// The longest cascade is ALP or a dictionary, then runs or delta, then packed.
const MAX_DEPTH: usize = 3;

/// A `rows` argument lies within the sequence, is not empty, and is as long as the `out` beside it.
///
/// # Safety
/// `decode` must initialise all of `out`.
unsafe trait Encoding: Sized {
    /// Checks every length and offset once, so that reads cannot fail.
    fn parse(input: &mut Reader, rows: usize, depth: usize) -> Result<Self>;

    fn get(&self, row: usize) -> i64;

    /// Decodes rows of one block.
    fn decode<L: Lane>(&self, rows: Range<usize>, out: &mut [MaybeUninit<L>]);

    /// How many rows a bulk decode gets through in the time of one `get`.
    fn get_cost(&self) -> usize;

    /// Sets the bit of each matching row of one block in a zeroed mask, or declines with false.
    fn mark(&self, _matcher: &Matcher, _rows: Range<usize>, _mask: &mut BlockMask) -> bool {
        false
    }

    /// The first of sorted `rows` whose value is at least `bound`.
    fn seek(&self, rows: Range<usize>, bound: i64) -> usize {
        partition_point(rows, |row| self.get(row) < bound)
    }

    /// Those of sorted `rows` whose values are at least `low` and below `limit`. They are likely to be few.
    fn seek_between(&self, rows: Range<usize>, low: i64, limit: i64) -> Range<usize> {
        let start = self.seek(rows.clone(), low);
        start..gallop(start..rows.end, |row| self.get(row) < limit)
    }

    /// Starts loading what a read of a few rows will need, if it can tell where that is.
    fn prefetch(&self, _rows: Range<usize>) {}

    fn describe(&self) -> String;

    /// What parsing built beside the stored bytes.
    fn heap_bytes(&self) -> usize;
}

macro_rules! encodings {
    ($($tag:literal => $name:ident),*) => {
        #[derive(Debug)]
        pub enum Ints {
            $($name(Box<$name>)),*
        }

        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        enum Scheme {
            $($name = $tag),*
        }

        impl Scheme {
            fn parse(input: &mut Reader, depth: usize) -> Result<Self> {
                ensure(depth < MAX_DEPTH, "encodings nest too deeply")?;
                match input.byte()? {
                    $($tag => Ok(Self::$name),)*
                    _ => Err(damaged("unknown integer encoding")),
                }
            }
        }

        impl Ints {
            fn parse_within(input: &mut Reader, rows: usize, depth: usize) -> Result<Self> {
                match Scheme::parse(input, depth)? {
                    $(Scheme::$name => Ok(Self::$name(Box::new($name::parse(input, rows, depth + 1)?))),)*
                }
            }
        }

        macro_rules! dispatch {
            ($ints:expr, $encoding:ident => $call:expr) => {
                match $ints {
                    $(Ints::$name($encoding) => $call),*
                }
            };
        }
    };
}

// Files store these tags: never renumber or reuse one.
encodings!(1 => Constant, 2 => Packed, 3 => Delta, 4 => Runs, 5 => Dictionary, 6 => Alp);

impl Ints {
    pub fn parse(input: &mut Reader, rows: usize) -> Result<Self> {
        Self::parse_within(input, rows, 0)
    }

    /// A short sequence that is in no file, in the encoding that is quickest to write.
    pub fn of(values: &[i64]) -> Result<Self> {
        let mut bytes = Vec::new();
        choose::write_packed(values, &mut bytes);
        bytes.extend([0; PADDING]);
        Self::parse(&mut Reader::new(bytes.into()), values.len())
    }

    /// Checks that each of the `rows` values indexes something of this length.
    pub fn check_indexes(&self, rows: usize, length: usize) -> Result<()> {
        let mut scratch = kernel::scratch();
        mask::cut(0..rows, BLOCK_ROWS).try_for_each(|block| {
            let (min, max) = kernel::bounds(self.decode(block, &mut scratch));
            ensure(min >= 0 && max < length as i64, "a code is outside its dictionary")
        })
    }

    #[inline]
    pub fn get(&self, row: usize) -> i64 {
        dispatch!(self, encoding => encoding.get(row))
    }

    /// Decodes any rows into the start of `out`.
    pub fn decode<'a, L: Lane>(&self, rows: Range<usize>, out: &'a mut [MaybeUninit<L>]) -> &'a mut [L] {
        let out = &mut out[..rows.len()];
        for piece in mask::cut(rows.clone(), BLOCK_ROWS) {
            let out = &mut out[piece.start - rows.start..piece.end - rows.start];
            dispatch!(self, encoding => encoding.decode(piece, out));
        }
        // SAFETY: the pieces cover `out`, and an `Encoding` initialises what it is given.
        unsafe { out.assume_init_mut() }
    }

    /// The values of `rows`, or of those at the ascending positions of `selection` among them.
    pub fn read<L: Lane>(&self, rows: Range<usize>, selection: Option<&[u32]>) -> Vec<L> {
        let mut values = Vec::with_capacity(selection.map_or(rows.len(), <[u32]>::len));
        let Some(selection) = selection else {
            let length = self.decode(rows, values.spare_capacity_mut()).len();
            // SAFETY: `decode` initialised that many.
            unsafe { values.set_len(length) };
            return values;
        };
        let mut scratch = kernel::scratch::<L>();
        for chosen in mask::cut_selection(rows.start, selection) {
            let first_row = (rows.start + chosen[0] as usize) / BLOCK_ROWS * BLOCK_ROWS;
            let span = first_row..rows.start + chosen[chosen.len() - 1] as usize + 1;
            let places = chosen.iter().map(|&at| rows.start + at as usize - first_row);
            if chosen.len() * self.get_cost() >= span.len() {
                let block = self.decode(span, &mut scratch);
                values.extend(places.map(|place| block[place]));
            } else if let Self::Packed(packed) = self {
                let block = packed.block(first_row);
                values.extend(places.map(|place| L::truncate(block.get(place))));
            } else {
                values.extend(places.map(|place| L::truncate(self.get(first_row + place))));
            }
        }
        values
    }

    /// Restates a matcher on values as the one that [`Ints::filter`] takes, where those differ.
    pub fn prepare(&self, matcher: &Matcher) -> Option<Matcher> {
        match self {
            Self::Dictionary(dictionary) => Some(dictionary.on_codes(matcher)),
            _ => None,
        }
    }

    /// Clears the bits of those rows of one block that do not match. Bit 0 is the first of `rows`.
    pub fn filter(&self, prepared: &Matcher, rows: Range<usize>, keep: &mut BlockMask) {
        let ints = if let Self::Dictionary(dictionary) = self { dictionary.codes() } else { self };
        if mask::count(keep) * ints.get_cost() < rows.len() / 2 {
            return mask::retain(keep, |place| prepared.contains(ints.get(rows.start + place)));
        }
        let mut matches = BlockMask::default();
        if !dispatch!(ints, encoding => encoding.mark(prepared, rows.clone(), &mut matches)) {
            prepared.mark(ints, rows, &mut matches);
        }
        keep.iter_mut().zip(matches).for_each(|(keep, matches)| *keep &= matches);
    }

    /// The first of sorted `rows` whose value is at least `bound`, or their end.
    pub fn seek(&self, rows: Range<usize>, bound: i64) -> usize {
        if rows.is_empty() { rows.start } else { dispatch!(self, encoding => encoding.seek(rows, bound)) }
    }

    /// Those of sorted `rows` whose values are at least `low` and below `limit`.
    pub fn seek_between(&self, rows: Range<usize>, low: i64, limit: i64) -> Range<usize> {
        if rows.is_empty() { rows } else { dispatch!(self, encoding => encoding.seek_between(rows, low, limit)) }
    }

    pub fn prefetch(&self, rows: Range<usize>) {
        if !rows.is_empty() {
            dispatch!(self, encoding => encoding.prefetch(rows));
        }
    }

    pub fn get_cost(&self) -> usize {
        dispatch!(self, encoding => encoding.get_cost())
    }

    pub fn describe(&self) -> String {
        dispatch!(self, encoding => encoding.describe())
    }

    pub fn heap_bytes(&self) -> usize {
        dispatch!(self, encoding => encoding.heap_bytes())
    }
}

/// The first of `range` that is not `before`, where all that are come first.
#[inline]
pub fn partition_point(range: Range<usize>, mut before: impl FnMut(usize) -> bool) -> usize {
    let (mut start, mut length) = (range.start, range.len());
    while length > 0 {
        let half = length / 2;
        start = std::hint::select_unpredictable(before(start + half), start + length - half, start);
        length = half;
    }
    start
}

/// [`partition_point`] for a point that is likely to be near the start.
#[inline]
pub fn gallop(rows: Range<usize>, mut before: impl FnMut(usize) -> bool) -> usize {
    let (mut start, mut step) = (rows.start, 1);
    while start + step <= rows.end && before(start + step - 1) {
        start += step;
        step = start - rows.start;
    }
    partition_point(start..rows.end.min(start + step - 1), before)
}
