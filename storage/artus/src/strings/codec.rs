//! What stands between a string and its stored codes, and the choice of it.

use std::ops::Range;

use fulmar_types::{Objective, Result};

use super::{fsst, fsst12};
use crate::layout::{Reader, damaged};
use crate::{frames, kernel};

// Files store these tags: never renumber or reuse one.
const PLAIN: u8 = 1;
const FSST: u8 = 2;
const FSST12: u8 = 3;

/// Fewer bytes than these cannot repay a table and its training.
const FSST_MIN_BYTES: usize = 4 << 10;
const FSST12_MIN_BYTES: usize = 1 << 20;
/// Plain strings are read in place, so codes must be clearly smaller.
const FSST_MAX_RATIO: f64 = 0.8;
/// Strings that 8-bit codes shrink less than this have few long symbols to find.
const FSST12_TRIAL_RATIO: f64 = 0.6;
const FSST12_MIN_GAIN: f64 = 0.9;

const SAMPLE_BYTES: Range<usize> = 32 << 10..256 << 10;
const SAMPLE_STRING_BYTES: usize = 2048;

pub enum Encoder {
    Plain,
    Fsst(Box<fsst::Encoder>),
    Fsst12(fsst12::Encoder),
}

impl Encoder {
    pub fn choose<'a>(
        rows: usize,
        total_bytes: usize,
        value: &dyn Fn(usize) -> &'a [u8],
        objective: Objective,
    ) -> Self {
        if total_bytes < FSST_MIN_BYTES || objective == Objective::Speed {
            return Self::Plain;
        }
        let sample = |first: usize, bytes: usize| -> Vec<&[u8]> {
            let stride = (total_bytes.min(rows * SAMPLE_STRING_BYTES) / bytes) | 1;
            let strings = (first.min(stride / 2)..rows).step_by(stride).map(value).filter(|string| !string.is_empty());
            strings.map(|string| &string[..string.len().min(SAMPLE_STRING_BYTES)]).collect()
        };
        let training = sample(0, (total_bytes / 32).clamp(SAMPLE_BYTES.start, SAMPLE_BYTES.end));
        // An offset, so that tables are not judged on just the rows that trained them.
        let trial = sample(1, SAMPLE_BYTES.start);
        if training.is_empty() || trial.is_empty() {
            return Self::Plain;
        }
        let ratio = |encoder: &Self| {
            let mut table = Vec::new();
            encoder.write_symbols(&mut table);
            let (data, _) = encoder.encode(trial.len(), |row| trial[row]);
            let sampled: usize = trial.iter().map(|string| string.len()).sum();
            data.len() as f64 / sampled as f64 + table.len() as f64 / total_bytes as f64
        };
        let (max_ratio, min_gain) = match objective {
            Objective::Size => (framed_ratio(rows, value), 1.0),
            Objective::Balanced | Objective::Speed => (FSST_MAX_RATIO, FSST12_MIN_GAIN),
        };
        let mut best = Self::Fsst(Box::new(fsst::Encoder::train(&training)));
        let mut best_ratio = ratio(&best);
        if total_bytes >= FSST12_MIN_BYTES && best_ratio <= FSST12_TRIAL_RATIO {
            let wide = Self::Fsst12(fsst12::Encoder::train(&training));
            let wide_ratio = ratio(&wide);
            if wide_ratio <= min_gain * best_ratio {
                (best, best_ratio) = (wide, wide_ratio);
            }
        }
        if best_ratio <= max_ratio { best } else { Self::Plain }
    }

    pub fn write_symbols(&self, out: &mut Vec<u8>) {
        match self {
            Self::Plain => out.push(PLAIN),
            Self::Fsst(encoder) => {
                out.push(FSST);
                encoder.write_symbols(out);
            }
            Self::Fsst12(encoder) => {
                out.push(FSST12);
                encoder.write_symbols(out);
            }
        }
    }

    /// The stored codes, and how many come before each string and after the last.
    pub fn encode<'a>(&self, rows: usize, value: impl Fn(usize) -> &'a [u8]) -> (Vec<u8>, Vec<i64>) {
        let (mut bytes, mut offsets) = (Vec::new(), Vec::with_capacity(rows + 1));
        offsets.push(0);
        if let Self::Fsst12(encoder) = self {
            let codes = encoder.encode((0..rows).map(value), &mut offsets);
            kernel::pack(codes.into_iter().map(u64::from), fsst12::CODE_BITS, &mut bytes);
            return (bytes, offsets);
        }
        for string in (0..rows).map(value) {
            match self {
                Self::Fsst(encoder) => encoder.append(string, &mut bytes),
                _ => bytes.extend_from_slice(string),
            }
            offsets.push(bytes.len() as i64);
        }
        (bytes, offsets)
    }
}

/// What the block codec would leave of the plain strings, from a frame's worth at each of a few places.
fn framed_ratio<'a>(rows: usize, value: &dyn Fn(usize) -> &'a [u8]) -> f64 {
    const PLACES: usize = 4;
    let frame = |place| (place * rows / PLACES..rows).flat_map(value).copied().take(frames::FRAME_BYTES).collect();
    let samples = (0..PLACES).map(frame).filter(|sample: &Vec<u8>| !sample.is_empty());
    let ratios: Vec<f64> = samples.map(|sample| frames::ratio(&sample)).collect();
    ratios.iter().sum::<f64>() / ratios.len() as f64
}

/// Each method takes all the stored codes, and a range of them that starts and ends between strings.
#[derive(Debug)]
pub enum Decoder {
    Plain,
    Fsst(Box<fsst::Symbols>),
    Fsst12(Box<fsst12::Symbols>),
}

impl Decoder {
    /// The most room that decoding asks for beyond what it fills.
    pub const SLACK_BYTES: usize = 4096;

    pub fn parse(input: &mut Reader) -> Result<Self> {
        match input.byte()? {
            PLAIN => Ok(Self::Plain),
            FSST => fsst::Symbols::parse(input).map(Self::Fsst),
            FSST12 => fsst12::Symbols::parse(input).map(Self::Fsst12),
            _ => Err(damaged("unknown string encoding")),
        }
    }

    /// The most that [`Self::parse`] takes, from its first byte.
    pub fn most_bytes(tag: u8) -> usize {
        1 + match tag {
            FSST => fsst::Symbols::MOST_BYTES,
            FSST12 => fsst12::Symbols::MOST_BYTES,
            _ => 0,
        }
    }

    /// The bytes of each symbol, and how many count, by the numbers that `find_symbol` gives.
    pub fn symbols(&self) -> Vec<(u128, usize)> {
        match self {
            Self::Plain => Vec::new(),
            Self::Fsst(symbols) => symbols.all().collect(),
            Self::Fsst12(symbols) => symbols.all().collect(),
        }
    }

    pub fn is_plain(&self) -> bool {
        matches!(self, Self::Plain)
    }

    pub fn bytes_of(&self, codes: usize) -> usize {
        if let Self::Fsst12(_) = self { (codes * usize::from(fsst12::CODE_BITS)).div_ceil(8) } else { codes }
    }

    /// Whether the strings between ascending `offsets` are complete, and decode to at most `limit` bytes.
    pub fn is_sound(&self, data: &[u8], offsets: &[i64], limit: usize) -> bool {
        let all = offsets[0] as usize..offsets[offsets.len() - 1] as usize;
        match self {
            Self::Plain => all.len() <= limit,
            Self::Fsst(symbols) => {
                let mut strings = offsets.windows(2).map(|pair| &data[pair[0] as usize..pair[1] as usize]);
                strings.all(fsst::is_complete) && symbols.fits(&data[all], limit)
            }
            Self::Fsst12(symbols) => symbols.fits(data, all, limit),
        }
    }

    #[inline]
    pub fn append(&self, data: &[u8], codes: Range<usize>, out: &mut Vec<u8>) {
        match self {
            Self::Plain => out.extend_from_slice(&data[codes]),
            Self::Fsst(symbols) => symbols.append(&data[codes], out),
            Self::Fsst12(symbols) => symbols.append(data, codes, out),
        }
    }

    /// Decodes the strings between `offsets` onto the end of `out`, and makes `offsets` point there.
    ///
    /// Short strings go through one loop that notes where each code's bytes start, which saves a mispredicted branch
    /// for each.
    pub fn expand(&self, data: &[u8], offsets: &mut [i32], out: &mut Vec<u8>, positions: &mut Vec<u32>) {
        const SHORT_CODES: usize = 64;
        let (first, last) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
        match (self, last - first <= SHORT_CODES * offsets.len()) {
            (Self::Fsst(symbols), true) => symbols.append_marking(&data[first..last], out, positions),
            (Self::Fsst12(symbols), true) => symbols.append_marking(data, first..last, out, positions),
            _ => {
                let mut start = first;
                for offset in offsets {
                    self.append(data, start..*offset as usize, out);
                    (start, *offset) = (*offset as usize, out.len() as i32);
                }
                return;
            }
        }
        offsets.iter_mut().for_each(|offset| *offset = positions[*offset as usize - first] as i32);
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Fsst(_) => "fsst",
            Self::Fsst12(_) => "fsst12",
        }
    }

    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::Plain => 0,
            Self::Fsst(symbols) => size_of_val(&**symbols),
            Self::Fsst12(symbols) => size_of_val(&**symbols),
        }
    }
}
