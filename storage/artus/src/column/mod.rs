//! One column of one file: a SQL type over an encoding, with its nulls and block zone maps.
//!
//! A null row holds a neighbour's value, or an empty string, so encodings know nothing of nulls.

mod byte_form;
mod encode;
mod entries;
mod filter;
mod int_form;
mod outline;
mod search;
mod summary;

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, DictionaryArray, UInt32Array, new_null_array};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};
use bytes::Bytes;
pub use encode::{encode, zone_of};
pub use filter::Filter;
use fulmar_types::{Objective, Result, Type, Value, Zone};
pub use outline::Outline;
pub use search::Sought;
pub use summary::Summary;

use self::byte_form::ByteForm;
use self::int_form::IntForm;
use crate::frames::{self, COMPRESSED};
use crate::index::ZoneMap;
use crate::ints::Ints;
use crate::kernel::mask;
use crate::layout::{Reader, damaged, ensure};
use crate::shred::{Computed, Whole};
use crate::strings::{Flat, Scratch, Strings, Views};
use crate::{BLOCK_ROWS, ColumnEntry, MAX_ROWS, Piece, block_rows};

// Files store these tags: never renumber or reuse one.
const NULLS: u8 = 1;
const INTS: u8 = 2;
const STRINGS: u8 = 3;
const DICTIONARY: u8 = 4;

/// Parsed, verified and immutable. Methods panic on rows that the column does not have, and on nothing that a file
/// can hold.
#[derive(Debug)]
pub struct Column {
    ty: Type,
    rows: usize,
    zone: Zone,
    nulls: Option<NullBuffer>,
    zone_map: Arc<ZoneMap>,
    data: Data,
    /// Those of the piece that it keeps, once expanded.
    held_bytes: usize,
    is_compressed: bool,
}

#[derive(Debug)]
enum Data {
    /// No row has a value.
    Nulls,
    Ints {
        ints: Ints,
        form: IntForm,
    },
    Strings {
        strings: Strings,
        form: ByteForm,
        /// What the sort keys of all values start with. The zone map holds the eight bytes after it.
        stem: Vec<u8>,
    },
    Dictionary {
        codes: Ints,
        /// In SQL's order.
        entries: Views,
        form: ByteForm,
        /// The entries again, for string types.
        loose: Option<ArrayRef>,
        /// And again, to be searched. All three share their memory.
        flat: Box<Flat>,
    },
    /// From other columns, which also know its nulls: its own bitmap and zone map say nothing.
    Computed(Box<Computed>),
}

impl Data {
    fn parse(tag: u8, input: &mut Reader, rows: usize, ty: Type, nulls: Option<&NullBuffer>) -> Result<Self> {
        let unfit = || damaged("an encoding does not fit its column's type");
        match tag {
            INTS => {
                let form = IntForm::of(ty, input.byte()?).ok_or_else(unfit)?;
                Ok(Self::Ints { ints: Ints::parse(input, rows)?, form })
            }
            STRINGS => {
                let form = ByteForm::of(ty).ok_or_else(unfit)?;
                let length = input.byte()?;
                let stem = input.take(length.into())?.to_vec();
                Ok(Self::Strings { strings: parse_strings(input, rows, form, nulls)?, form, stem })
            }
            DICTIONARY => {
                let form = ByteForm::of(ty).ok_or_else(unfit)?;
                let count = input.count()?;
                ensure(count <= rows, "a dictionary is longer than its column")?;
                let (flat, entries) = Flat::parse(input, count, form == ByteForm::Text)?;
                let is_free = matches!(form, ByteForm::Text | ByteForm::Bytea);
                ensure(
                    is_free || (0..count).all(|code| !form.value(entries.get(code)).is_null()),
                    "a value is malformed",
                )?;
                input.detach();
                let codes = Ints::parse(input, rows)?;
                codes.check_indexes(rows, count)?;
                let loose = (form == ByteForm::Text).then(|| entries.clone().into_array(None));
                Ok(Self::Dictionary { codes, entries, form, loose, flat: Box::new(flat) })
            }
            _ => Err(damaged("unknown column encoding")),
        }
    }
}

fn parse_strings(input: &mut Reader, rows: usize, form: ByteForm, nulls: Option<&NullBuffer>) -> Result<Strings> {
    let strings = Strings::parse(input, rows, form == ByteForm::Text)?;
    if !matches!(form, ByteForm::Text | ByteForm::Bytea) {
        let mut scratch = Scratch::default();
        for block in mask::cut(0..rows, BLOCK_ROWS) {
            let present = presence(nulls, block.clone());
            let mut sound = present;
            strings.filter(|bytes| !form.value(bytes).is_null(), block, &mut sound, &mut scratch);
            ensure(sound == present, "a value is malformed")?;
        }
    }
    Ok(strings)
}

/// A bit for each of these rows of one block that is not null.
fn presence(nulls: Option<&NullBuffer>, rows: Range<usize>) -> mask::BlockMask {
    let Some(nulls) = nulls else { return mask::extract(&[u64::MAX; mask::BLOCK_WORDS], 0, rows.len()) };
    let mut words = mask::BlockMask::default();
    let bits = arrow_buffer::bit_chunk_iterator::BitChunks::new(nulls.validity(), rows.start, rows.len());
    words.iter_mut().zip(bits.iter_padded()).for_each(|(word, bits)| *word = bits);
    words
}

impl Column {
    /// Verifies and parses the bytes of `entry.piece`, and goes on sharing them.
    pub fn parse(entry: &ColumnEntry, bytes: Bytes) -> Result<Self> {
        entry.piece.verify(&bytes)?;
        ensure(entry.zone.rows <= MAX_ROWS as u64, "too many rows")?;
        if let Some(shreds) = &entry.shreds {
            let whole = Computed::Whole(Whole::parse(entry, shreds, &bytes)?);
            return Ok(Self::computed(whole, entry.ty, entry.zone.clone()));
        }
        let (rows, mut input) = (entry.zone.rows as usize, Reader::new(bytes));
        let mut tag = input.byte()?;
        let is_compressed = tag == COMPRESSED;
        if is_compressed {
            input = Reader::new(frames::expand(input)?.into());
            tag = input.byte()?;
        }
        let mut held_bytes = 0;
        let nulls = match (tag, entry.zone.nulls) {
            (NULLS, _) => Some(NullBuffer::new_null(rows)),
            (_, 0) => None,
            // A dictionary lets go of its piece.
            (DICTIONARY, _) => {
                held_bytes = rows.div_ceil(8);
                Some(NullBuffer::new(BooleanBuffer::new(Buffer::from(input.take(held_bytes)?), 0, rows)))
            }
            _ => Some(NullBuffer::new(BooleanBuffer::new(Buffer::from(input.share(rows.div_ceil(8))?), 0, rows))),
        };
        ensure(nulls.as_ref().map_or(0, NullBuffer::null_count) as u64 == entry.zone.nulls, "null counts disagree")?;
        let (zone_map, data) = if tag == NULLS {
            (ZoneMap::of_nulls(rows), Data::Nulls)
        } else {
            let count_nulls = |block: Range<usize>| block.len() - mask::count(&presence(nulls.as_ref(), block));
            let zone_map = ZoneMap::parse(&mut input, rows, count_nulls)?;
            (zone_map, Data::parse(tag, &mut input, rows, entry.ty, nulls.as_ref())?)
        };
        held_bytes += input.held_bytes();
        input.finish()?;
        Ok(Self {
            ty: entry.ty,
            rows,
            zone: entry.zone.clone(),
            nulls,
            zone_map: zone_map.into(),
            data,
            held_bytes,
            is_compressed,
        })
    }

    pub(crate) fn computed(computed: Computed, ty: Type, zone: Zone) -> Self {
        let (rows, data) = (zone.rows as usize, Data::Computed(Box::new(computed)));
        let mut zone_map = ZoneMap { bounds: (i64::MIN, i64::MAX), ..ZoneMap::of_nulls(rows) };
        zone_map.blocks.iter_mut().for_each(|block| (block.min, block.max, block.nulls) = (i64::MIN, i64::MAX, 0));
        Self { ty, rows, zone, nulls: None, zone_map: zone_map.into(), data, held_bytes: 0, is_compressed: false }
    }

    /// Of a shredded column, as [`ColumnEntry::children`] numbers them.
    pub fn child(&self, number: usize) -> Option<Arc<Self>> {
        if let Data::Computed(computed) = &self.data { computed.children().nth(number).cloned() } else { None }
    }

    /// Encodes a canonical array as a column that is in no file.
    pub fn of(values: &ArrayRef, ty: Type) -> Result<Self> {
        Self::encoded(values, ty, Objective::Balanced)
    }

    /// One of its blocks, as a column of its own that shares no memory with it.
    pub fn block(&self, number: usize) -> Result<Self> {
        Self::encoded(&self.read(block_rows(number, self.rows), None), self.ty, Objective::Speed)
    }

    fn encoded(values: &ArrayRef, ty: Type, objective: Objective) -> Result<Self> {
        let (mut bytes, zone) = encode(values, ty, objective)?;
        bytes.shrink_to_fit();
        Self::parse(&ColumnEntry { id: 0, ty, zone, piece: Piece::of(&bytes), shreds: None }, bytes.into())
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn ty(&self) -> Type {
        self.ty
    }

    pub fn zone(&self) -> &Zone {
        &self.zone
    }

    /// The stored bytes that it keeps, and what parsing built beside them.
    pub fn memory_bytes(&self) -> usize {
        let built = match &self.data {
            Data::Nulls => self.rows / 8,
            Data::Computed(computed) => computed.children().map(|child| child.memory_bytes()).sum(),
            Data::Ints { ints, .. } => ints.heap_bytes(),
            Data::Strings { strings, .. } => strings.heap_bytes(),
            Data::Dictionary { codes, flat, .. } => codes.heap_bytes() + flat.heap_bytes(),
        };
        size_of::<Self>() + self.held_bytes + size_of_val(&*self.zone_map.blocks) + built
    }

    /// The cascade of encodings, for people.
    pub fn encoding(&self) -> String {
        let cascade = match &self.data {
            Data::Nulls => "nulls".into(),
            Data::Computed(computed) => format!("{computed:?}"),
            Data::Ints { ints, .. } => ints.describe(),
            Data::Strings { strings, .. } => strings.describe(),
            Data::Dictionary { codes, entries, flat, .. } => {
                format!("dictionary({} entries {}, {})", entries.len(), flat.encoding, codes.describe())
            }
        };
        if self.is_compressed { format!("zstd({cascade})") } else { cascade }
    }

    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        match &self.nulls {
            Some(nulls) => nulls.is_null(row),
            None => matches!(&self.data, Data::Computed(computed) if computed.get(self.ty, row).is_null()),
        }
    }

    pub fn get(&self, row: usize) -> Value {
        assert!(row < self.rows, "row {row} of {}", self.rows);
        match &self.data {
            Data::Computed(computed) => computed.get(self.ty, row),
            _ if self.is_null(row) => Value::Null,
            Data::Nulls => Value::Null,
            Data::Ints { ints, form } => form.value(ints.get(row)),
            Data::Strings { strings, form, .. } => form.value(strings.get(row, &mut Vec::new())),
            Data::Dictionary { codes, entries, form, .. } => form.value(entries.get(codes.get(row) as usize)),
        }
    }

    /// A canonical array of `rows`, or of those at the strictly ascending positions of `selection` among them.
    pub fn read(&self, rows: Range<usize>, selection: Option<&[u32]>) -> ArrayRef {
        let (selection, nulls) = self.select(&rows, selection);
        match &self.data {
            Data::Nulls => new_null_array(&self.ty.arrow(), selection.map_or(rows.len(), <[u32]>::len)),
            Data::Computed(computed) => computed.read(self.ty, rows, selection),
            Data::Ints { ints, form } => form.read(ints, rows, selection, nulls),
            Data::Strings { strings, form, .. } => form.array(strings.read(rows, selection), nulls),
            Data::Dictionary { codes, entries, form, .. } => {
                let codes = codes.read::<i32>(rows, selection);
                form.array(entries.take(codes.iter().map(|&code| code as usize)), nulls)
            }
        }
    }

    /// The distinct strings, in order, if [`Column::read_loose`] gives dictionary arrays.
    pub fn dictionary(&self) -> Option<&ArrayRef> {
        if let Data::Dictionary { loose, .. } = &self.data { loose.as_ref() } else { None }
    }

    /// As [`Column::read`], but strings that are stored as codes stay codes, over [`Column::dictionary`].
    pub fn read_loose(&self, rows: Range<usize>, selection: Option<&[u32]>) -> ArrayRef {
        let Data::Dictionary { codes, loose: Some(entries), .. } = &self.data else {
            return self.read(rows, selection);
        };
        let (selection, nulls) = self.select(&rows, selection);
        let codes = ScalarBuffer::from(Buffer::from_vec(codes.read::<i32>(rows, selection)));
        // SAFETY: parsing checked that every code indexes the entries.
        Arc::new(unsafe { DictionaryArray::new_unchecked(UInt32Array::new(codes, nulls), entries.clone()) })
    }

    fn check_rows(&self, rows: &Range<usize>) {
        assert!(rows.start <= rows.end && rows.end <= self.rows, "rows {rows:?} of {}", self.rows);
    }

    /// The selection, unless it leaves nothing out, and its nulls, unless it has none.
    fn select<'a>(&self, rows: &Range<usize>, selection: Option<&'a [u32]>) -> (Option<&'a [u32]>, Option<NullBuffer>) {
        self.check_rows(rows);
        let selection = selection.filter(|selection| selection.len() < rows.len());
        if let Some(selection) = selection {
            // Unchecked arrays are made from these rows, so this is no debug assertion. It does not branch.
            let ascends = selection.windows(2).fold(true, |ascends, pair| ascends & (pair[0] < pair[1]));
            assert!(ascends && selection.last().is_none_or(|&last| (last as usize) < rows.len()), "a bad selection");
        }
        let nulls = self.nulls.as_ref().map(|nulls| match selection {
            None => nulls.slice(rows.start, rows.len()),
            Some(chosen) => {
                BooleanBuffer::collect_bool(chosen.len(), |at| nulls.is_valid(rows.start + chosen[at] as usize)).into()
            }
        });
        (selection, nulls.filter(|nulls| nulls.null_count() > 0))
    }
}
