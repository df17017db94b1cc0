//! A Bloom filter over a file's keys, so that a lookup reads only the files that may hold its key.

use std::hash::{Hash, Hasher};

use bloomfilter::Bloom;
use fulmar_types::{Error, Result, key};

use crate::KeyFilterEntry;
use crate::layout::{damaged, ensure};

/// Passes about 0.8% of absent keys.
const BITS_PER_KEY: usize = 10;
const MIN_KEYS: usize = 8;
const MAX_PROBES: u32 = 32;
/// Stored with the filter. Its halves key two hash functions, so they must differ.
const SEED: &[u8; 32] = b"artus key filter0123456789abcdef";

#[derive(Debug)]
pub struct KeyFilter(Bloom<Key<'static>>);

/// Hashes as its bytes alone: a slice would add its length, in a form that Rust does not keep stable.
struct Key<'a>(&'a [u8]);

impl Hash for Key<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(self.0);
    }
}

impl KeyFilter {
    pub(crate) fn encode(keys: &key::Rows) -> Result<Vec<u8>> {
        // A prefix of the sort key repeats on adjacent rows.
        let fresh = (0..keys.len()).filter(|&row| row == 0 || keys.row(row) != keys.row(row - 1));
        let count = fresh.clone().count().max(MIN_KEYS);
        let mut bloom =
            Bloom::new_with_seed((count * BITS_PER_KEY).div_ceil(8), count, SEED).map_err(Error::internal)?;
        fresh.for_each(|row| bloom.set(&Key(keys.row(row))));
        Ok(bloom.into_bytes())
    }

    /// Verifies and parses the bytes of `entry.piece`.
    pub fn parse(entry: &KeyFilterEntry, bytes: &[u8]) -> Result<Self> {
        entry.piece.verify(bytes)?;
        let bloom = Bloom::from_slice(bytes).map_err(|_| damaged("the key filter is malformed"))?;
        ensure(
            bloom.len() >= MIN_KEYS as u64 && bloom.number_of_hash_functions() <= MAX_PROBES,
            "the key filter is malformed",
        )?;
        Ok(Self(bloom))
    }

    /// False only if no row has this key: the filter's columns, each through `key::encode`.
    pub fn may_contain(&self, key: &[u8]) -> bool {
        let bloom: &Bloom<Key<'_>> = &self.0;
        bloom.check(&Key(key))
    }

    pub fn memory_bytes(&self) -> usize {
        self.0.as_slice().len()
    }
}
