//! Gives each distinct string an id, and remembers that of each entry of a dictionary.

use std::hash::{BuildHasher, Hasher};
use std::sync::Arc;

use arrow_array::builder::make_view;
use arrow_array::cast::AsArray;
use arrow_array::types::UInt32Type;
use arrow_array::{Array, ArrayRef, BinaryViewArray, DictionaryArray, UInt32Array};
use arrow_buffer::{BooleanBuffer, Buffer};
use arrow_schema::DataType;
use arrow_select::take::take;
use foldhash::fast::RandomState;
use fulmar_types::{Error, Result};

use super::slots::{BATCH_ROWS, Slots};

const INLINE_BYTES: u32 = 12;
/// A buffer is closed at this size, so that growing it never copies much and offsets fit a view.
const BUFFER_BYTES: usize = 1 << 20;
/// A dictionary's ids are remembered once it has had a row for every so many entries.
const ENTRIES_PER_ROW: usize = 16;
const UNKNOWN: u32 = u32::MAX;

pub struct Strings {
    ty: DataType,
    /// By id, as in an Arrow array over `buffers`.
    views: Vec<u128>,
    buffers: Vec<Vec<u8>>,
    null: Option<u32>,
    slots: Slots,
    hasher: RandomState,
    dictionary: Option<Dictionary>,
}

/// The latest that came. Scans give the same one with every chunk of a file.
struct Dictionary {
    entries: ArrayRef,
    rows: usize,
    ids: Vec<u32>,
}

/// An array of strings or of binary values as the latter.
pub fn bytes_of(array: &dyn Array) -> BinaryViewArray {
    array.as_string_view_opt().map_or_else(|| array.as_binary_view().clone(), |text| text.clone().to_binary_view())
}

/// The hashes of a batch of rows from `start` on.
pub fn hash_strings(hasher: &RandomState, strings: &BinaryViewArray, start: usize, hashes: &mut [u32]) {
    let rows = start..start + hashes.len();
    if !strings.data_buffers().is_empty() {
        // The bytes lie scattered, and these loads wait for them side by side.
        let ends = |bytes: &[u8]| bytes.first().zip(bytes.last()).map_or(0, |(first, last)| first | last);
        std::hint::black_box(rows.clone().fold(0, |all, row| all | ends(strings.value(row))));
    }
    for ((hash, &view), row) in hashes.iter_mut().zip(&strings.views()[rows.clone()]).zip(rows) {
        let mut hasher = hasher.build_hasher();
        if view as u32 <= INLINE_BYTES {
            hasher.write_u128(view)
        } else {
            hasher.write(strings.value(row))
        }
        *hash = hasher.finish() as u32;
    }
}

impl Strings {
    /// `ty` is that of a view array.
    pub fn new(ty: DataType) -> Self {
        let (views, buffers, slots, hasher) = Default::default();
        Self { ty, views, buffers, null: None, slots, hasher, dictionary: None }
    }

    pub fn assign(&mut self, array: &dyn Array, ids: &mut Vec<u32>) -> Result<()> {
        ids.clear();
        match array.as_dictionary_opt::<UInt32Type>() {
            Some(coded) => self.assign_coded(coded, ids),
            None => self.assign_plain(array, ids),
        }
    }

    pub fn reserve(&mut self, strings: usize) {
        self.views.reserve(strings);
        self.slots.reserve(strings);
    }

    fn assign_coded(&mut self, coded: &DictionaryArray<UInt32Type>, ids: &mut Vec<u32>) -> Result<()> {
        let (codes, entries) = (coded.keys(), coded.values());
        let known = self.dictionary.take().filter(|known| Arc::ptr_eq(&known.entries, entries));
        let mut known = known.unwrap_or_else(|| Dictionary { entries: entries.clone(), rows: 0, ids: Vec::new() });
        known.rows += codes.len();
        if known.rows * ENTRIES_PER_ROW < entries.len() {
            self.dictionary = Some(known);
            return self.assign_plain(&take(entries, codes, None)?, ids);
        }
        // One more entry stands for null, under which a code may be anything.
        let null = entries.len() as u32;
        known.ids.resize(entries.len() + 1, UNKNOWN);
        let filled: Vec<u32>;
        let codes = if codes.null_count() == 0 {
            &codes.values()[..]
        } else {
            filled = codes.iter().map(|code| code.unwrap_or(null)).collect();
            &filled
        };
        ids.extend(codes.iter().map(|&code| known.ids[code as usize]));
        if ids.iter().fold(0, |greatest, &id| greatest.max(id)) == UNKNOWN {
            let mut new = Vec::new();
            for (&code, _) in codes.iter().zip(&*ids).filter(|(_, id)| **id == UNKNOWN) {
                if std::mem::take(&mut known.ids[code as usize]) == UNKNOWN {
                    new.push(code);
                }
            }
            let wanted: UInt32Array = new.iter().map(|&code| (code != null).then_some(code)).collect();
            ids.clear();
            self.assign_plain(&take(entries, &wanted, None)?, ids)?;
            new.iter().zip(ids.drain(..)).for_each(|(&code, id)| known.ids[code as usize] = id);
            ids.extend(codes.iter().map(|&code| known.ids[code as usize]));
        }
        self.dictionary = Some(known);
        Ok(())
    }

    fn assign_plain(&mut self, array: &dyn Array, ids: &mut Vec<u32>) -> Result<()> {
        if !matches!(array.data_type(), DataType::Utf8View | DataType::BinaryView) || *array.data_type() != self.ty {
            return Err(Error::internal("a grouping key is not of its type"));
        }
        let (strings, mut hashes) = (bytes_of(array), [0; BATCH_ROWS]);
        for start in (0..strings.len()).step_by(BATCH_ROWS) {
            let hashes = &mut hashes[..BATCH_ROWS.min(strings.len() - start)];
            hash_strings(&self.hasher, &strings, start, hashes);
            self.slots.expect(hashes);
            for (&hash, row) in hashes.iter().zip(start..) {
                ids.push(if strings.is_null(row) { self.null_id() } else { self.id_of(&strings, row, hash) });
            }
        }
        Ok(())
    }

    fn null_id(&mut self) -> u32 {
        *self.null.get_or_insert_with(|| {
            self.views.push(0);
            self.views.len() as u32 - 1
        })
    }

    #[inline(always)]
    fn id_of(&mut self, strings: &BinaryViewArray, row: usize, hash: u32) -> u32 {
        let (view, unused) = (strings.views()[row], self.views.len() as u32);
        if view as u32 <= INLINE_BYTES {
            let id = self.slots.find_or_add(hash, unused, |id| self.views[id] == view);
            if id == unused {
                self.views.push(view);
            }
            return id;
        }
        let bytes = strings.value(row);
        let id = self.slots.find_or_add(hash, unused, |id| {
            // The low half of a view is the length and the first four bytes.
            let (own, buffer, offset) = (self.views[id], (self.views[id] >> 64) as u32, self.views[id] >> 96);
            own as u64 == view as u64 && self.buffers[buffer as usize][offset as usize..][..bytes.len()] == *bytes
        });
        if id == unused {
            self.keep(bytes);
        }
        id
    }

    fn keep(&mut self, bytes: &[u8]) {
        if self.buffers.last().is_none_or(|open| open.len() + bytes.len() > BUFFER_BYTES) {
            self.buffers.push(Vec::with_capacity(if self.buffers.is_empty() { 0 } else { BUFFER_BYTES }));
        }
        let last = self.buffers.len() - 1;
        self.views.push(make_view(bytes, last as u32, self.buffers[last].len() as u32));
        self.buffers[last].extend_from_slice(bytes);
    }

    pub fn len(&self) -> usize {
        self.views.len()
    }

    pub fn bytes(&self) -> usize {
        let remembered = self.dictionary.as_ref().map_or(0, |known| size_of_val(&known.ids[..]));
        let buffers: usize = self.buffers.iter().map(Vec::capacity).sum();
        self.views.capacity() * size_of::<u128>() + buffers + self.slots.bytes() + remembered
    }

    /// By id.
    pub fn into_array(self) -> ArrayRef {
        let Self { ty, views, buffers, null, .. } = self;
        let nulls = null.map(|null| BooleanBuffer::collect_bool(views.len(), |id| id != null as usize).into());
        let buffers: Vec<_> = buffers.into_iter().map(Buffer::from_vec).collect();
        // SAFETY: each view is empty, is an inline one from a valid array, or was made for the place where `keep` put
        // a whole value of such an array. Those arrays were of type `ty`, so text is UTF-8. Validating it again would
        // take as long as hashing it did.
        unsafe {
            let bytes = BinaryViewArray::new_unchecked(views.into(), buffers, nulls);
            if ty == DataType::Utf8View { Arc::new(bytes.to_string_view_unchecked()) } else { Arc::new(bytes) }
        }
    }
}
