//! FSST with 12-bit codes: one for each byte, so there is no escape, and 3,840 for symbols of up to 15 bytes.
//!
//! On prose the larger table holds whole words and pairs of them. That is a quarter to two fifths smaller than 8-bit
//! codes, and decodes about as fast. Training and matching cost more, so only large columns try it.

use std::cmp::Reverse;
use std::hint::select_unpredictable;
use std::mem::MaybeUninit;
use std::ops::Range;

use foldhash::fast::RandomState;
use fulmar_types::Result;
use hashbrown::HashMap;

use crate::kernel::{self, Frame, Lane};
use crate::layout::{Reader, ensure, put_count, word_at};

pub const CODE_BITS: u8 = 12;
pub const CODES: usize = 1 << CODE_BITS;
const BYTE_CODES: usize = 256;
pub const SYMBOL_BYTES: usize = 15;
/// Codes decoded between checks for room.
const CHUNK_CODES: usize = 256;

/// A symbol is found by a hash of the longest of these prefixes that it has. A slot holds one symbol, so a search is
/// one probe for each prefix, and no probe waits for another.
const PREFIXES: [usize; 5] = [2, 3, 5, 8, 11];
const SLOT_BITS: u32 = 13;
/// Each round reads every nth string of the sample. A round at most doubles the symbols' length.
const ROUNDS: [usize; 6] = [16, 8, 4, 2, 2, 1];
/// Text that is gathered and then encoded, in this many stretches side by side.
const BATCH_BYTES: usize = 8 << 10;
const LANES: usize = 3;
/// A rarer candidate is an accident of the sample.
const MIN_USES: u32 = 3;

/// Its bytes, then zeros, then its length in the last byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Symbol(u128);

impl Symbol {
    fn new(bytes: u128, length: usize) -> Self {
        Self(bytes & leading(length) | (length as u128) << 120)
    }

    #[inline(always)]
    fn len(self) -> usize {
        (self.0 >> 120) as usize & SYMBOL_BYTES
    }

    fn then(self, next: Self) -> Self {
        Self::new(self.0 & leading(self.len()) | next.0 << (8 * self.len()), SYMBOL_BYTES.min(self.len() + next.len()))
    }
}

/// A mask of the first bytes of a word.
#[inline(always)]
pub fn leading(length: usize) -> u128 {
    const MASKS: [u128; 16] = {
        let (mut masks, mut length) = ([0; 16], 0);
        while length < 16 {
            masks[length] = (1 << (8 * length)) - 1;
            length += 1;
        }
        masks
    };
    MASKS[length]
}

/// The place of the first code at whose symbol `stops`.
#[inline(always)]
pub fn find_symbol(packed: &[u8], codes: Range<usize>, mut stops: impl FnMut(usize) -> bool) -> Option<usize> {
    let (bits, mut at) = (usize::from(CODE_BITS), codes.start);
    while at + 4 <= codes.end {
        let word = word_at(packed, at * bits / 8) >> (at * bits % 8);
        if let Some(place) = (0..4).find(|place| stops((word >> (place * bits)) as usize % CODES)) {
            return Some(at + place);
        }
        at += 4;
    }
    (at..codes.end).find(|&index| stops(kernel::unpack_one(packed, CODE_BITS, index) as usize))
}

#[derive(Debug)]
pub struct Symbols([Symbol; CODES]);

impl Symbols {
    /// Of a stored table.
    pub const MOST_BYTES: usize = 4 + (CODES - BYTE_CODES) * (1 + SYMBOL_BYTES);

    fn of_bytes() -> Box<Self> {
        Box::new(Self(std::array::from_fn(|code| Symbol::new(code as u128, usize::from(code < BYTE_CODES)))))
    }

    pub fn parse(input: &mut Reader) -> Result<Box<Self>> {
        let (mut symbols, count) = (Self::of_bytes(), input.count()?);
        ensure(count <= CODES - BYTE_CODES, "too many symbols")?;
        for symbol in &mut symbols.0[BYTE_CODES..][..count] {
            let (mut bytes, length) = ([0; 16], usize::from(input.byte()?));
            ensure(length <= SYMBOL_BYTES, "a symbol is too long")?;
            bytes[..length].copy_from_slice(input.take(length)?);
            *symbol = Symbol::new(u128::from_le_bytes(bytes), length);
        }
        Ok(symbols)
    }

    #[inline(always)]
    fn at(&self, packed: &[u8], index: usize) -> &Symbol {
        &self.0[kernel::unpack_one(packed, CODE_BITS, index) as usize]
    }

    pub fn all(&self) -> impl Iterator<Item = (u128, usize)> {
        self.0.iter().map(|symbol| (symbol.0, symbol.len()))
    }

    /// The bytes of each code in turn, and how many of them count.
    #[inline(always)]
    pub fn spell(&self, packed: &[u8], codes: Range<usize>) -> impl Iterator<Item = (u128, usize)> {
        codes.map(move |index| self.at(packed, index)).map(|symbol| (symbol.0, symbol.len()))
    }

    /// Whether the codes decode to at most `limit` bytes.
    pub fn fits(&self, packed: &[u8], codes: Range<usize>, limit: usize) -> bool {
        codes.len() * SYMBOL_BYTES <= limit || codes.map(|index| self.at(packed, index).len()).sum::<usize>() <= limit
    }

    pub fn append(&self, packed: &[u8], codes: Range<usize>, out: &mut Vec<u8>) {
        out.reserve(codes.len().min(CHUNK_CODES) * size_of::<Symbol>());
        for index in codes {
            let (symbol, at) = (self.at(packed, index), out.len());
            out.extend_from_slice(&symbol.0.to_le_bytes());
            out.truncate(at + symbol.len());
        }
    }

    /// Also notes where in `out` the bytes of each code start, and where the last end. Those must stay below 2^32.
    ///
    /// Finding all the places first keeps each copy's address off the path of the next code's loads.
    pub fn append_marking(&self, packed: &[u8], codes: Range<usize>, out: &mut Vec<u8>, positions: &mut Vec<u32>) {
        positions.resize(positions.len().max(codes.len() + 1), 0);
        let mut room = [MaybeUninit::uninit(); CHUNK_CODES];
        for chunk in kernel::mask::cut(codes.clone(), CHUNK_CODES) {
            let aligned = chunk.start / 8 * 8;
            let (unpacked, frame) = (&mut room[..chunk.end - aligned], Frame { base: 0, step: 1, width: CODE_BITS });
            i32::unpack(&packed[aligned / 8 * usize::from(CODE_BITS)..], frame, unpacked);
            // SAFETY: `unpack` initialised them.
            let unpacked = unsafe { unpacked[chunk.start - aligned..].assume_init_ref() };
            let symbol = |code: i32| &self.0[code as usize % CODES];
            let positions = &mut positions[chunk.start - codes.start..][..unpacked.len()];

            out.reserve(unpacked.len() * size_of::<Symbol>());
            let (start, mut end) = (out.as_mut_ptr(), out.len());
            for (position, &code) in positions.iter_mut().zip(unpacked) {
                *position = end as u32;
                end += symbol(code).len();
            }
            assert!(end <= u32::MAX as usize);
            // SAFETY: sixteen bytes were reserved for each code, and none moved `end` further.
            let put = |at: u32, code| unsafe {
                start.add(at as usize).cast::<u128>().write_unaligned(symbol(code).0.to_le())
            };
            let ((fours, last_positions), (code_fours, last_codes)) =
                (positions.as_chunks::<4>(), unpacked.as_chunks::<4>());
            for (&positions, &codes) in fours.iter().zip(code_fours) {
                (0..4).for_each(|place| put(positions[place], codes[place]));
            }
            last_positions.iter().zip(last_codes).for_each(|(&at, &code)| put(at, code));
            // SAFETY: every byte before `end` was written.
            unsafe { out.set_len(end) };
        }
        positions[codes.len()] = out.len() as u32;
    }
}

pub struct Encoder {
    symbols: Box<Symbols>,
    count: usize,
    /// By prefix and hash, a symbol's length above its code, so that the greatest is the longest. Zero is empty.
    slots: Vec<[u16; 1 << SLOT_BITS]>,
}

/// Strings end to end, and the room in which they are encoded. All but `ends` are by place in the text.
#[derive(Default)]
struct Batch {
    text: Vec<u8>,
    ends: Vec<usize>,
    /// How many bytes a symbol may take before its string ends, after one [`RAMP`] of filler.
    limits: Vec<u8>,
    /// Those of each lane start where its text does.
    codes: Vec<u16>,
    /// Where in `codes` is the code that starts here.
    marks: Vec<u32>,
}

/// The limits of a string's last bytes.
const RAMP: [u8; 16] = [15, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1];

#[inline(always)]
fn slot_of(word: u128, prefix: usize) -> usize {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    let kept = word & leading(prefix);
    let folded = kept as u64 ^ ((kept >> 64) as u64).wrapping_mul(GOLDEN_RATIO);
    (folded.wrapping_mul(GOLDEN_RATIO) >> (64 - SLOT_BITS)) as usize
}

impl Encoder {
    /// Encodes the sample again and again, each time keeping the symbols and pairs that covered the most bytes.
    pub fn train(sample: &[&[u8]]) -> Self {
        let mut encoder = Self::of([]);
        for stride in ROUNDS {
            let mut singles = vec![0; CODES];
            let mut pairs = HashMap::<(u16, u16), u32, RandomState>::default();
            let mut offsets = vec![0];
            let codes = encoder.encode(sample.iter().copied().step_by(stride), &mut offsets);
            for codes in offsets.windows(2).map(|pair| &codes[pair[0] as usize..pair[1] as usize]) {
                codes.iter().for_each(|&code| singles[usize::from(code)] += 1);
                codes.windows(2).for_each(|pair| *pairs.entry((pair[0], pair[1])).or_default() += 1);
            }
            let symbol = |code: u16| encoder.symbols.0[usize::from(code)];
            let singles = encoder.symbols.0.iter().copied().zip(singles).skip(BYTE_CODES);
            let pairs = pairs.iter().filter(|&(&(first, _), _)| symbol(first).len() < SYMBOL_BYTES);
            let mut uses = HashMap::<Symbol, u32, RandomState>::default();
            for (candidate, count) in singles.chain(pairs.map(|(&(a, b), &count)| (symbol(a).then(symbol(b)), count))) {
                *uses.entry(candidate).or_default() += count;
            }
            let mut ranked: Vec<_> = uses.into_iter().filter(|&(_, count)| count >= MIN_USES).collect();
            ranked.sort_unstable_by_key(|&(symbol, count)| (Reverse(count as usize * symbol.len()), symbol));
            encoder = Self::of(ranked.into_iter().map(|(symbol, _)| symbol));
        }
        encoder
    }

    /// Takes candidates in order, passing over those whose slot is taken.
    fn of(candidates: impl IntoIterator<Item = Symbol>) -> Self {
        let slots = vec![[0; _]; PREFIXES.len()];
        let mut encoder = Self { symbols: Symbols::of_bytes(), count: BYTE_CODES, slots };
        for symbol in candidates {
            let Some(class) = PREFIXES.iter().rposition(|&prefix| prefix <= symbol.len()) else { continue };
            let slot = &mut encoder.slots[class][slot_of(symbol.0, PREFIXES[class])];
            if *slot == 0 && encoder.count < CODES {
                *slot = (symbol.len() << CODE_BITS | encoder.count) as u16;
                encoder.symbols.0[encoder.count] = symbol;
                encoder.count += 1;
            }
        }
        encoder
    }

    pub fn write_symbols(&self, out: &mut Vec<u8>) {
        put_count(out, self.count - BYTE_CODES);
        for symbol in &self.symbols.0[BYTE_CODES..self.count] {
            out.push(symbol.len() as u8);
            out.extend(&symbol.0.to_le_bytes()[..symbol.len()]);
        }
    }

    /// Gives the codes, and appends to `offsets` how many there are after each string.
    pub fn encode<'a>(&self, strings: impl Iterator<Item = &'a [u8]>, offsets: &mut Vec<i64>) -> Vec<u16> {
        let (mut batch, mut codes) = (Batch::default(), Vec::new());
        for string in strings {
            batch.text.extend_from_slice(string);
            batch.ends.push(batch.text.len());
            if batch.text.len() >= BATCH_BYTES {
                self.drain(&mut batch, &mut codes, offsets);
            }
        }
        self.drain(&mut batch, &mut codes, offsets);
        codes
    }

    /// Each search waits for the length of the symbol before it, so the lanes take turns. No branch depends on where
    /// a string ends.
    fn drain(&self, batch: &mut Batch, out: &mut Vec<u16>, offsets: &mut Vec<i64>) {
        let Batch { text, ends, limits, codes, marks } = batch;
        let length = text.len();
        text.extend([0; size_of::<u128>()]);
        limits.clear();
        limits.resize(length + RAMP.len(), SYMBOL_BYTES as u8);
        // Backward, since a short string's ramp reaches into the strings before it.
        ends.iter().rev().for_each(|&end| limits[end..end + RAMP.len()].copy_from_slice(&RAMP));
        codes.resize(length, 0);
        marks.resize(length, 0);

        let cuts: [usize; LANES + 1] = std::array::from_fn(|lane| lane * ends.len() / LANES);
        let borders = cuts.map(|string| string.checked_sub(1).map_or(0, |before| ends[before]));
        // Each has its next byte and its next code.
        let mut lanes: [(usize, usize); LANES] = std::array::from_fn(|lane| (borders[lane], borders[lane]));
        let (bytes, limits, found, starts) = (&text[..], &limits[RAMP.len()..], &mut codes[..], &mut marks[..]);
        while (0..LANES).all(|lane| lanes[lane].0 < borders[lane + 1]) {
            for lane in &mut lanes {
                self.step(lane, bytes, limits, found, starts);
            }
        }
        for (number, mut lane) in lanes.into_iter().enumerate() {
            let (start, end) = (borders[number], borders[number + 1]);
            while lane.0 < end {
                self.step(&mut lane, bytes, limits, found, starts);
            }
            let code_at = |place: usize| if place < end { starts[place] as usize } else { lane.1 };
            let ends = &ends[cuts[number]..cuts[number + 1]];
            offsets.extend(ends.iter().map(|&place| (out.len() + code_at(place) - start) as i64));
            out.extend_from_slice(&found[start..lane.1]);
        }
        text.clear();
        ends.clear();
    }

    /// Takes the longest symbol at a lane's next byte.
    #[inline(always)]
    fn step(&self, (at, code): &mut (usize, usize), text: &[u8], limits: &[u8], codes: &mut [u16], marks: &mut [u32]) {
        let word = u128::from_le_bytes(text[*at..*at + 16].try_into().expect("sixteen bytes"));
        let (slots, limit) = (&self.slots[..PREFIXES.len()], usize::from(limits[*at]));
        let matching = |class: usize| {
            let slot = usize::from(slots[class][slot_of(word, PREFIXES[class])]);
            let differing = (word ^ self.symbols.0[slot % CODES].0) & leading(slot / CODES);
            select_unpredictable((differing == 0) & (slot / CODES <= limit), slot, 0)
        };
        let best = (0..PREFIXES.len()).fold(CODES + usize::from(word as u8), |best, class| best.max(matching(class)));
        (codes[*code], marks[*at]) = ((best % CODES) as u16, *code as u32);
        (*at, *code) = (*at + best / CODES, *code + 1);
    }
}
