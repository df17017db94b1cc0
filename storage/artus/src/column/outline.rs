//! A column that stays in its file: what it takes to find a block and to read it from a few pages.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, new_null_array};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use fulmar_types::{Objective, Result, Type};

use super::byte_form::ByteForm;
use super::filter::{abbreviations_between, codes_between};
use super::int_form::IntForm;
use super::{Column, DICTIONARY, INTS, NULLS, STRINGS, Sought};
use crate::frames::Frames;
use crate::index::ZoneMap;
use crate::ints::{Ints, IntsOutline};
use crate::layout::{Reader, damaged, ensure};
use crate::pages::{Cursor, PAGE_BYTES, Paged, Pages, unless_missing};
use crate::shred::ShredsOutline;
use crate::strings::{StringsOutline, Views};
use crate::{BLOCK_ROWS, ColumnEntry, MAX_ROWS, Piece, block_rows};

/// All of a column but its validity bitmap, packed values, run starts and string codes.
///
/// A method that gives None has asked its [`Pages`] for more, and is to be called again once they are added.
#[derive(Debug)]
pub struct Outline {
    piece: Piece,
    frames: Option<Arc<Frames>>,
    ty: Type,
    rows: usize,
    /// Where the validity bitmap starts in the piece, if there is one.
    validity: Option<usize>,
    zone_map: Option<ZoneMap>,
    data: Data,
}

#[derive(Debug)]
enum Data {
    Nulls,
    Ints { ints: IntsOutline, form: IntForm },
    Strings { strings: StringsOutline, form: ByteForm, stem: Vec<u8> },
    Dictionary { codes: IntsOutline, entries: Views, form: ByteForm },
    Shredded(ShredsOutline),
}

impl Outline {
    /// Only a column that `is_searched` gets its zone map.
    pub fn parse(entry: &ColumnEntry, is_searched: bool, pages: &mut Pages) -> Result<Option<Self>> {
        ensure(entry.zone.rows <= MAX_ROWS as u64, "too many rows")?;
        unless_missing(Self::parse_pages(entry, is_searched, pages))
    }

    pub(crate) fn parse_pages(entry: &ColumnEntry, is_searched: bool, pages: &mut Pages) -> Paged<Self> {
        let (piece, ty, rows) = (entry.piece, entry.ty, entry.zone.rows as usize);
        if let Some(shreds) = &entry.shreds {
            let data = Data::Shredded(ShredsOutline::parse(entry, shreds, pages)?);
            return Ok(Self { piece, frames: None, ty, rows, validity: None, zone_map: None, data });
        }
        let validity_bytes = if entry.zone.nulls == 0 { 0 } else { rows.div_ceil(8) };
        let zone_bytes = ZoneMap::stored_bytes(rows);
        // What follows the tag, so that one request mostly brings it all.
        let values_at = 1 + validity_bytes + zone_bytes;
        pages.want(values_at - if is_searched { zone_bytes } else { 0 }..values_at + PAGE_BYTES);

        let frames = pages.parse_frames()?;
        let outline =
            Self { piece, frames: frames.clone(), ty, rows, validity: None, zone_map: None, data: Data::Nulls };
        pages.through(frames, |pages| outline.complete(validity_bytes, is_searched, Cursor::new(pages)))
    }

    fn complete(mut self, validity_bytes: usize, is_searched: bool, mut input: Cursor<'_>) -> Paged<Self> {
        let (rows, zone_bytes) = (self.rows, ZoneMap::stored_bytes(self.rows));
        let tag = input.read(1, Reader::byte)?;
        if tag != NULLS {
            self.validity = Some(input.skip(validity_bytes)?).filter(|_| validity_bytes > 0);
            if is_searched {
                self.zone_map = Some(input.read(zone_bytes, |input| ZoneMap::parse(input, rows, |_| 0))?);
            } else {
                input.skip(zone_bytes)?;
            }
            self.data = Data::parse(tag, &mut input, rows, self.ty)?;
        }
        input.finish()?;
        Ok(self)
    }

    pub fn piece(&self) -> Piece {
        self.piece
    }

    /// Those of the sorted `rows` that the zone map does not rule out.
    pub fn narrow(&self, rows: Range<usize>, sought: Sought<'_>) -> Range<usize> {
        // Bare `bpchar` is not sorted as it is stored.
        let zone_map = self.zone_map.as_ref().filter(|_| self.ty != Type::Char(None));
        let Some((zone_map, (low, high))) = zone_map.zip(sought.bounds()) else { return rows };
        let stored = match &self.data {
            Data::Nulls => None,
            Data::Shredded(_) => return rows,
            Data::Ints { form, .. } => form.between(low, high, zone_map.bounds),
            Data::Strings { stem, .. } => Some(abbreviations_between(low, high, stem)),
            Data::Dictionary { entries, form, .. } => Some(codes_between(*form, entries, low, high))
                .filter(|codes| !codes.is_empty())
                .map(|codes| (codes.start as i64, codes.end as i64 - 1)),
        };
        let Some((least, greatest)) = stored else { return rows.start..rows.start };
        zone_map.narrow(rows, |block| block.max < least, |block| block.max > greatest)
    }

    /// What [`Column::block`] of the whole column gives.
    pub fn block(&self, number: usize, pages: &mut Pages) -> Result<Option<Column>> {
        let values = unless_missing(self.gather(block_rows(number, self.rows), pages))?;
        values.map(|values| Column::encoded(&values, self.ty, Objective::Speed)).transpose()
    }

    pub(crate) fn gather(&self, rows: Range<usize>, pages: &mut Pages) -> Paged<ArrayRef> {
        pages.through(self.frames.clone(), |pages| self.gather_expanded(rows, pages))
    }

    fn gather_expanded(&self, rows: Range<usize>, pages: &mut Pages) -> Paged<ArrayRef> {
        debug_assert!(rows.start.is_multiple_of(BLOCK_ROWS) && !rows.is_empty());
        let bits = self.validity.map(|at| pages.get(at + rows.start / 8..at + rows.end.div_ceil(8))).transpose();
        // Looked at last, so that the values' pages are asked for together with these.
        let nulls = bits.map(|bits| bits.map(|bits| BooleanBuffer::new(Buffer::from_vec(bits), 0, rows.len()).into()));
        let (views, form) = match &self.data {
            Data::Shredded(shreds) => return shreds.gather(rows.start / BLOCK_ROWS, pages),
            Data::Nulls => return Ok(new_null_array(&self.ty.arrow(), rows.len())),
            Data::Ints { ints, form } => {
                let values = ints.gather(rows, pages)?;
                return Ok(form.read(&Ints::of(&values)?, 0..values.len(), None, nulls?));
            }
            Data::Strings { strings, form, .. } => (strings.gather(rows, pages)?, *form),
            Data::Dictionary { codes, entries, form } => {
                (entries.take(codes.gather_indexes(rows, entries.len(), pages)?), *form)
            }
        };
        let nulls: Option<NullBuffer> = nulls?;
        if !matches!(form, ByteForm::Text | ByteForm::Bytea) {
            let mut present = (0..views.len()).filter(|&row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)));
            ensure(present.all(|row| !form.value(views.get(row)).is_null()), "a value is malformed")?;
        }
        Ok(form.array(views, nulls))
    }

    pub fn memory_bytes(&self) -> usize {
        let data = match &self.data {
            Data::Nulls => 0,
            Data::Shredded(shreds) => shreds.heap_bytes(),
            Data::Ints { ints, .. } => ints.heap_bytes(),
            Data::Strings { strings, stem, .. } => strings.heap_bytes() + stem.len(),
            Data::Dictionary { codes, entries, .. } => codes.heap_bytes() + entries.heap_bytes(),
        };
        let frames = self.frames.as_deref().map_or(0, Frames::heap_bytes);
        size_of::<Self>() + frames + self.zone_map.as_ref().map_or(0, |map| size_of_val(&*map.blocks)) + data
    }
}

impl Data {
    fn parse(tag: u8, input: &mut Cursor<'_>, rows: usize, ty: Type) -> Paged<Self> {
        let unfit = || damaged("an encoding does not fit its column's type");
        match tag {
            INTS => {
                let form = IntForm::of(ty, input.read(1, Reader::byte)?).ok_or_else(unfit)?;
                Ok(Self::Ints { ints: IntsOutline::parse(input, rows)?, form })
            }
            STRINGS => {
                let form = ByteForm::of(ty).ok_or_else(unfit)?;
                let length = input.read(1, Reader::byte)?.into();
                let stem = input.read(length, |input| Ok(input.take(length)?.to_vec()))?;
                Ok(Self::Strings { strings: StringsOutline::parse(input, rows, form == ByteForm::Text)?, form, stem })
            }
            DICTIONARY => {
                let (form, count) = (ByteForm::of(ty).ok_or_else(unfit)?, input.count()?);
                ensure(count <= rows, "a dictionary is longer than its column")?;
                let entries =
                    StringsOutline::parse(input, count, form == ByteForm::Text)?.gather(0..count, input.pages);
                let codes = IntsOutline::parse(input, rows)?;
                Ok(Self::Dictionary { codes, entries: entries?, form })
            }
            _ => Err(damaged("unknown column encoding").into()),
        }
    }
}
