//! A hash index from keys that are kept elsewhere to their ids.

/// Rows whose slots are fetched together.
pub const BATCH_ROWS: usize = 128;
/// A larger index does not stay in the core's own cache.
const CACHED_SLOTS: usize = 1 << 15;

/// Open addressing with linear probing, at most half full. A slot holds a hash above one more than an id, or zero, so
/// growing reads no key.
#[derive(Default)]
pub struct Slots {
    slots: Vec<u64>,
    used: usize,
}

impl Slots {
    /// Makes room for a batch of keys, and overlaps the cache misses that finding them one by one would wait for.
    pub fn expect(&mut self, hashes: &[u32]) {
        self.reserve(hashes.len());
        if self.slots.len() > CACHED_SLOTS {
            std::hint::black_box(hashes.iter().fold(0, |all, &hash| all | self.slots[self.home(hash)]));
        }
    }

    pub fn reserve(&mut self, more: usize) {
        if 2 * (self.used + more) > self.slots.len() {
            self.grow(more);
        }
    }

    /// The id for which `is_key` holds. If there is none, `unused` becomes the key's. The hash was expected.
    #[inline(always)]
    pub fn find_or_add(&mut self, hash: u32, unused: u32, is_key: impl Fn(usize) -> bool) -> u32 {
        let mut at = self.home(hash);
        loop {
            let slot = self.slots[at];
            if slot == 0 {
                self.slots[at] = u64::from(hash) << 32 | u64::from(unused + 1);
                self.used += 1;
                return unused;
            }
            if (slot >> 32) as u32 == hash && is_key(slot as u32 as usize - 1) {
                return slot as u32 - 1;
            }
            at = (at + 1) & (self.slots.len() - 1);
        }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    /// From the hash's top bits, so that growing moves slots in order.
    #[inline(always)]
    fn home(&self, hash: u32) -> usize {
        ((u64::from(hash) * self.slots.len() as u64) >> 32) as usize
    }

    #[cold]
    fn grow(&mut self, more: usize) {
        let factor = if self.used + more < CACHED_SLOTS { 4 } else { 2 };
        let size = (factor * (self.used + more)).next_power_of_two();
        // Written here, since zeroed memory from the system would fault once on the first read and again on a write.
        let mut empty = Vec::with_capacity(size);
        empty.resize(size, std::hint::black_box(0));
        for slot in std::mem::replace(&mut self.slots, empty).into_iter().filter(|&slot| slot != 0) {
            let mut at = self.home((slot >> 32) as u32);
            while self.slots[at] != 0 {
                at = (at + 1) & (size - 1);
            }
            self.slots[at] = slot;
        }
    }
}
