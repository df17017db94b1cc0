//! Finds the repeats among any number of hashes, in bounded memory.
//!
//! Hashes are dealt by value into buckets that each fit in memory, and wait in a nameless temporary file.

use std::ops::Range;

use fulmar_types::Result;

use crate::files::Scratch;

pub(super) struct Sieve {
    buckets: Vec<Bucket>,
    in_memory: usize,
    memory_limit: usize,
    scratch: Scratch,
    spilled_bytes: u64,
}

#[derive(Default)]
struct Bucket {
    hashes: Vec<u64>,
    /// Byte ranges of the temporary file.
    spilled: Vec<Range<u64>>,
}

impl Sieve {
    /// For about `expected` hashes, of which `memory_limit` are held at a time.
    pub fn new(expected: usize, memory_limit: usize, scratch: Scratch) -> Self {
        let buckets = (0..=expected / memory_limit).map(|_| Bucket::default()).collect();
        Self { buckets, in_memory: 0, memory_limit, scratch, spilled_bytes: 0 }
    }

    pub fn add(&mut self, hashes: impl Iterator<Item = u64>) -> Result<()> {
        let count = self.buckets.len() as u128;
        for hash in hashes {
            self.buckets[((u128::from(hash) * count) >> 64) as usize].hashes.push(hash);
            self.in_memory += 1;
        }
        if self.in_memory > self.memory_limit { self.spill() } else { Ok(()) }
    }

    fn spill(&mut self) -> Result<()> {
        let start = self.spilled_bytes;
        let mut bytes = Vec::with_capacity(self.in_memory);
        for bucket in &mut self.buckets {
            let end = self.spilled_bytes + size_of_val(&bucket.hashes[..]) as u64;
            bucket.spilled.push(self.spilled_bytes..end);
            bytes.extend(bucket.hashes.drain(..).map(u64::to_le_bytes));
            self.spilled_bytes = end;
        }
        self.scratch.write_at(start, bytes.as_flattened())?;
        self.in_memory = 0;
        Ok(())
    }

    /// Some of the hashes that were added more than once, sorted. Empty once all have been given.
    pub fn next_repeats(&mut self) -> Result<Vec<u64>> {
        while let Some(Bucket { mut hashes, spilled }) = self.buckets.pop() {
            for range in spilled {
                let mut bytes = vec![[0; 8]; (range.end - range.start) as usize / 8];
                self.scratch.read_at(range.start, bytes.as_flattened_mut())?;
                hashes.extend(bytes.into_iter().map(u64::from_le_bytes));
            }
            hashes.sort_unstable();
            let repeated = hashes.chunk_by(|a, b| a == b).filter(|same| same.len() > 1);
            let repeats: Vec<_> = repeated.map(|same| same[0]).collect();
            if !repeats.is_empty() {
                return Ok(repeats);
            }
        }
        Ok(Vec::new())
    }
}
