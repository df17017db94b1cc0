//! Reading part of a piece. Each of its pages has a checksum, and a reader that lacks some says which.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use fulmar_types::{Error, Result};

use crate::frames::{self, COMPRESSED, FRAME_BYTES, Frames};
use crate::layout::{PADDING, Reader, damaged, ensure};
use crate::{Header, Piece};

/// Counted from the start of a piece. Under 4 KB, so that a page and its key fill one page of a cache on disk.
pub const PAGE_BYTES: usize = 3968;

/// A parser that lacks a page asks for this much more, since what it reads next is mostly near.
const READ_AHEAD_BYTES: usize = PAGE_BYTES;

/// The checksum of each page of each piece that has more than one, in the order of the file.
#[derive(Debug)]
pub struct PageSums(Box<[u32]>);

impl PageSums {
    pub(crate) fn encode<'a>(pieces: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
        let pages = pieces.filter(|piece| piece.len() > PAGE_BYTES).flat_map(|piece| piece.chunks(PAGE_BYTES));
        pages.flat_map(|page| crc32fast::hash(page).to_le_bytes()).collect()
    }

    /// Verifies and parses the bytes of `header.page_sums`.
    pub fn parse(header: &Header, bytes: &[u8]) -> Result<Self> {
        header.page_sums.verify(bytes)?;
        Ok(Self(bytes.as_chunks().0.iter().map(|&sum| u32::from_le_bytes(sum)).collect()))
    }

    /// One page of a piece, as a piece of its own.
    pub fn page(&self, piece: &Piece, number: usize) -> Result<Piece> {
        piece.page(number, &self.0).ok_or_else(|| damaged("a page has no checksum"))
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(&*self.0)
    }
}

/// The verified pages of one piece that are at hand, and those that a reader has asked for in vain.
#[derive(Debug)]
pub struct Pages {
    piece: Piece,
    /// The part of the piece that its reader sees, and counts places in.
    window: Range<usize>,
    /// If the window is compressed. Its reader then sees the original.
    frames: Option<Arc<Frames>>,
    /// By the start of their window, and number.
    expanded: BTreeMap<(usize, usize), Vec<u8>>,
    held: BTreeMap<usize, Bytes>,
    wanted: BTreeSet<usize>,
}

/// Why a read of pages has no result.
pub(crate) enum Stall {
    /// [`Pages::wanted`] says which.
    Missing,
    Damaged(Error),
}

pub(crate) type Paged<T> = Result<T, Stall>;

impl From<Error> for Stall {
    fn from(error: Error) -> Self {
        Self::Damaged(error)
    }
}

/// None if pages are missing.
pub(crate) fn unless_missing<T>(read: Paged<T>) -> Result<Option<T>> {
    match read {
        Ok(value) => Ok(Some(value)),
        Err(Stall::Missing) => Ok(None),
        Err(Stall::Damaged(error)) => Err(error),
    }
}

impl Pages {
    pub fn of(piece: Piece) -> Self {
        Self {
            piece,
            window: 0..piece.bytes(),
            frames: None,
            expanded: BTreeMap::new(),
            held: BTreeMap::new(),
            wanted: BTreeSet::new(),
        }
    }

    /// The pages to [`add`](Self::add) before a read is tried again, in order.
    pub fn wanted(&self, sums: &PageSums) -> Result<Vec<Piece>> {
        self.wanted.iter().map(|&number| sums.page(&self.piece, number)).collect()
    }

    /// Verifies one of those.
    pub fn add(&mut self, page: &Piece, bytes: Bytes) -> Result<()> {
        page.verify(&bytes)?;
        let number = (page.range().start - self.piece.range().start) as usize / PAGE_BYTES;
        self.wanted.remove(&number);
        self.held.insert(number, bytes);
        Ok(())
    }

    /// Reads a part of the piece as if it were the whole.
    pub(crate) fn within<T>(&mut self, window: Range<usize>, read: impl FnOnce(&mut Self) -> T) -> T {
        let whole = std::mem::replace(&mut self.window, window);
        let result = read(self);
        self.window = whole;
        result
    }

    /// None unless the window is compressed.
    pub(crate) fn parse_frames(&mut self) -> Paged<Option<Arc<Frames>>> {
        let mut input = Cursor::new(self);
        if input.read(1, Reader::byte)? != COMPRESSED {
            return Ok(None);
        }
        let length = input.count()?;
        let frames = input.read(Frames::table_bytes(length), |input| Frames::parse(input, length))?;
        input.skip(frames.stored(frames.covering(0..length)).len())?;
        input.finish()?;
        Ok(Some(Arc::new(frames)))
    }

    /// Reads the window as it was before it was compressed into these frames, if it was.
    pub(crate) fn through<T>(&mut self, frames: Option<Arc<Frames>>, read: impl FnOnce(&mut Self) -> T) -> T {
        self.frames = frames;
        let result = read(self);
        self.frames = None;
        result
    }

    /// Of what its reader sees.
    fn length(&self) -> usize {
        self.frames.as_ref().map_or(self.window.len(), |frames| frames.length)
    }

    /// Where bytes of the window are in the piece, as far as the window goes.
    fn placed(&self, range: Range<usize>) -> Range<usize> {
        let place = |at: usize| self.window.start + at.min(self.window.len());
        place(range.start)..place(range.end)
    }

    /// Asks for those of the piece's pages in `range` that are not at hand. True if there are none.
    pub(crate) fn want(&mut self, range: Range<usize>) -> bool {
        let stored = self.frames.as_ref().map_or(range.clone(), |frames| frames.stored(frames.covering(range)));
        let Range { start, end } = self.placed(stored);
        let numbers = if start < end { start / PAGE_BYTES..end.div_ceil(PAGE_BYTES) } else { 0..0 };
        let missing: Vec<_> = numbers.filter(|number| !self.held.contains_key(number)).collect();
        self.wanted.extend(&missing);
        missing.is_empty()
    }

    /// These bytes of the piece, and then [`PADDING`] zeros.
    pub(crate) fn get(&mut self, range: Range<usize>) -> Paged<Vec<u8>> {
        self.check_end(range.end)?;
        if !self.want(range.clone()) {
            return Err(Stall::Missing);
        }
        let Some(frames) = self.frames.clone() else { return Ok(self.stored(range)) };
        let mut bytes = Vec::with_capacity(range.len() + PADDING);
        for number in frames.covering(range.clone()) {
            let key = (self.window.start, number);
            if !self.expanded.contains_key(&key) {
                let (stored, mut original) = (self.stored(frames.stored(number..number + 1)), Vec::new());
                frames.append(
                    number,
                    &stored[..stored.len() - PADDING],
                    &mut frames::decompressor()?,
                    &mut original,
                )?;
                self.expanded.insert(key, original);
            }
            let within = |place: usize| place.saturating_sub(number * FRAME_BYTES).min(FRAME_BYTES);
            bytes.extend_from_slice(&self.expanded[&key][within(range.start)..within(range.end)]);
        }
        bytes.extend([0; PADDING]);
        Ok(bytes)
    }

    /// Bytes of the window whose pages are at hand, and padding.
    fn stored(&self, range: Range<usize>) -> Vec<u8> {
        let range = self.placed(range);
        let mut bytes = Vec::with_capacity(range.len() + PADDING);
        for (number, page) in self.held.range(range.start / PAGE_BYTES..range.end.div_ceil(PAGE_BYTES)) {
            let within = |place: usize| place.saturating_sub(number * PAGE_BYTES).min(page.len());
            bytes.extend_from_slice(&page[within(range.start)..within(range.end)]);
        }
        bytes.extend([0; PADDING]);
        bytes
    }

    fn check_end(&self, end: usize) -> Result<()> {
        ensure(end.saturating_add(PADDING) <= self.length(), "a part runs past the end of its piece")
    }
}

/// A [`Reader`] over pages, which can pass over bytes without having them.
pub(crate) struct Cursor<'a> {
    pub pages: &'a mut Pages,
    at: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(pages: &'a mut Pages) -> Self {
        Self { pages, at: 0 }
    }

    /// Gives where the bytes start.
    pub fn skip(&mut self, length: usize) -> Result<usize> {
        self.pages.check_end(self.at.saturating_add(length))?;
        self.at += length;
        Ok(self.at - length)
    }

    /// Runs a parser that takes at most `most_bytes`, and moves past what it took.
    pub fn read<T>(&mut self, most_bytes: usize, parse: impl FnOnce(&mut Reader) -> Result<T>) -> Paged<T> {
        let end = (self.at + most_bytes).min(self.pages.length().saturating_sub(PADDING));
        let bytes = self.pages.get(self.at..end).inspect_err(|_| {
            self.pages.want(end..end + READ_AHEAD_BYTES);
        })?;
        let mut input = Reader::new(bytes.into());
        let parsed = parse(&mut input)?;
        self.at += input.position();
        Ok(parsed)
    }

    /// The next byte, without moving past it.
    pub fn peek(&mut self) -> Paged<u8> {
        let byte = self.read(1, Reader::byte)?;
        self.at -= 1;
        Ok(byte)
    }

    pub fn count(&mut self) -> Paged<usize> {
        self.read(4, Reader::count)
    }

    pub fn finish(self) -> Result<()> {
        ensure(self.at + PADDING == self.pages.length(), "a piece does not end where it should")
    }
}
