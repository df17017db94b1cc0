//! Puts rows that are in memory in the order of their keys.

use arrow_array::cast::AsArray;
use arrow_array::{Array, BinaryArray};
use arrow_select::interleave::interleave;
use fulmar_types::Result;

use crate::chunk::{CHUNK_ROWS, Chunk};

const WORD_BYTES: usize = 16;
pub const ENTRY_BYTES: usize = size_of::<Entry>();

/// Some bytes of a row's key, so that most comparisons follow no pointer.
#[derive(Clone, Copy)]
struct Entry {
    /// In halves, since a `u128` would be padded.
    halves: [u64; 2],
    chunk: u32,
    row: u32,
}

impl Entry {
    fn word(&self) -> u128 {
        u128::from(self.halves[0]) << 64 | u128::from(self.halves[1])
    }
}

pub fn keys_of(chunk: &Chunk) -> &BinaryArray {
    chunk.columns[chunk.columns.len() - 1].as_binary()
}

/// The first bytes of `key`. No key is a prefix of another, so padding a short one cannot make two differ or agree.
#[inline]
pub fn word(key: &[u8]) -> u128 {
    u128::from_be_bytes(key.first_chunk().copied().unwrap_or_else(|| {
        let mut padded = [0; WORD_BYTES];
        padded[..key.len()].copy_from_slice(key);
        padded
    }))
}

/// The first `limit` rows in order. Rows with equal keys stay in the order that they came in.
pub fn sorted(chunks: &[Chunk], limit: usize) -> Result<Vec<Chunk>> {
    let (entries, width) = (order(chunks, limit), chunks.first().map_or(0, |chunk| chunk.columns.len()));
    let places = |piece: &[Entry]| piece.iter().map(|it| (it.chunk as usize, it.row as usize)).collect::<Vec<_>>();
    entries.chunks(CHUNK_ROWS).map(|piece| gather(chunks, width, &places(piece))).collect()
}

/// The first `width` columns of the rows at `places`, each of which is a chunk and a row of it.
pub fn gather(chunks: &[Chunk], width: usize, places: &[(usize, usize)]) -> Result<Chunk> {
    let column =
        |at: usize| interleave(&chunks.iter().map(|chunk| &*chunk.columns[at]).collect::<Vec<&dyn Array>>(), places);
    Ok(Chunk { columns: (0..width).map(column).collect::<Result<_, _>>()?, rows: places.len() })
}

/// Sorts by the keys' first words, and then each group that ties by its next.
fn order(chunks: &[Chunk], limit: usize) -> Vec<Entry> {
    let keys: Vec<_> = chunks.iter().map(keys_of).collect();
    let key = |entry: &Entry| keys[entry.chunk as usize].value(entry.row as usize);
    let mut entries = Vec::with_capacity(chunks.iter().map(|chunk| chunk.rows).sum());
    for (chunk, rows) in (0..).zip(chunks.iter().map(|chunk| chunk.rows as u32)) {
        entries.extend((0..rows).map(|row| Entry { halves: [0; 2], chunk, row }));
    }
    let mut tied = vec![(0..entries.len(), 0)];
    while let Some((range, depth)) = tied.pop() {
        let (mut start, part) = (range.start, &mut entries[range]);
        for entry in part.iter_mut() {
            let word = word(&key(entry)[depth..]);
            entry.halves = [(word >> 64) as u64, word as u64];
        }
        let part = least_with_ties(part, limit - start);
        part.sort_unstable_by_key(Entry::word);
        for group in part.chunk_by_mut(|a, b| a.halves == b.halves) {
            match group {
                [_] => {}
                _ if key(&group[0]).len() > depth + WORD_BYTES => {
                    tied.push((start..start + group.len(), depth + WORD_BYTES));
                }
                _ => group.sort_unstable_by_key(|entry| (entry.chunk, entry.row)),
            }
            start += group.len();
        }
    }
    entries.truncate(limit);
    entries
}

/// Moves to the front the `count` least words, and those that equal the last of them.
fn least_with_ties(entries: &mut [Entry], count: usize) -> &mut [Entry] {
    if count >= entries.len() {
        return entries;
    }
    let (last, mut end) = (entries.select_nth_unstable_by_key(count - 1, Entry::word).1.halves, count);
    for at in count..entries.len() {
        if entries[at].halves == last {
            entries.swap(end, at);
            end += 1;
        }
    }
    &mut entries[..end]
}
