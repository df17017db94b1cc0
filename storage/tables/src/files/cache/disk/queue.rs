//! One first-in, first-out queue of blocks on disk, kept by foyer.
//!
//! foyer checksums each entry and finds them again after a crash. It writes entries in the order that they come, and
//! drops the oldest block whole when it needs another.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use bytes::Bytes;
use foyer::{
    Age, BlockEngineConfig, DeviceBuilder, EvictionInfo, EvictionPicker, FsDeviceBuilder, HybridCache,
    HybridCacheBuilder, HybridCachePolicy, Load, PsyncIoEngineConfig, RecoverMode,
};

use super::key::Key;
use super::{Geometry, PAGE_BYTES};

pub(super) struct Queue {
    entries: HybridCache<Key, Bytes>,
    blocks: usize,
    block_bytes: usize,
    usage: Arc<Usage>,
}

#[derive(Debug, Default)]
struct Usage {
    has_recovered: AtomicBool,
    full_blocks: AtomicUsize,
    evicted_blocks: AtomicUsize,
    /// About how much of the block that is being written is used.
    open_bytes: AtomicUsize,
}

pub(super) struct Found {
    pub bytes: Bytes,
    /// Whether its block is among the next to be dropped.
    pub is_old: bool,
}

impl Queue {
    /// Its tasks run on the caller's runtime.
    pub async fn open(folder: &Path, blocks: usize, geometry: Geometry) -> foyer::Result<Self> {
        let (usage, block_bytes) = (Arc::new(Usage::default()), geometry.block_bytes);
        std::fs::create_dir_all(folder).map_err(foyer::Error::io_error)?;
        let device = FsDeviceBuilder::new(folder).with_capacity(blocks * block_bytes).build()?;
        // foyer silently drops what does not fit its buffer, so that holds a whole batch.
        let engine = BlockEngineConfig::new(device)
            .with_block_size(block_bytes)
            .with_buffer_pool_size(geometry.batch_bytes() + geometry.chunk_bytes() + PAGE_BYTES)
            .with_submit_queue_size_threshold(usize::MAX)
            .with_eviction_pickers(vec![Box::new(Ring { oldest: 0, usage: usage.clone() })]);
        // Entries bypass its memory, which is as small as it allows.
        let entries = HybridCacheBuilder::new()
            .with_policy(HybridCachePolicy::WriteOnInsertion)
            .with_flush_on_close(false)
            .memory(1)
            .with_shards(1)
            .storage()
            .with_io_engine_config(PsyncIoEngineConfig::new())
            .with_engine_config(engine)
            .with_recover_mode(RecoverMode::Quiet)
            .build()
            .await?;
        usage.has_recovered.store(true, Relaxed);
        Ok(Self { entries, blocks, block_bytes, usage })
    }

    /// An entry that cannot be read, or fails its checksum, is not there.
    pub async fn load(&self, key: &Key) -> Option<Found> {
        match self.entries.storage().load(key).await.ok()? {
            Load::Entry { value, populated, .. } => Some(Found { bytes: value, is_old: populated.age == Age::Old }),
            Load::Piece { piece, .. } => Some(Found { bytes: piece.value().clone(), is_old: false }),
            Load::Miss | Load::Throttled => None,
        }
    }

    /// At most a batch may be pushed between two calls of [`Self::settle`].
    pub fn push(&self, key: Key, bytes: Bytes) {
        self.usage.open_bytes.fetch_add(bytes.len(), Relaxed);
        self.entries.storage_writer(key).force().insert(bytes);
    }

    /// Waits until all that was pushed is with the operating system.
    pub async fn settle(&self) {
        self.entries.storage().wait().await;
    }

    /// Whether a batch can be pushed and still leave a tenth of the queue unused.
    pub fn has_room(&self) -> bool {
        self.usage.full_blocks.load(Relaxed) + 2 < self.blocks - self.blocks / 10
    }

    pub fn used_bytes(&self) -> u64 {
        let open_bytes = self.usage.open_bytes.load(Relaxed).min(self.block_bytes);
        (self.usage.full_blocks.load(Relaxed) * self.block_bytes + open_bytes) as u64
    }

    pub fn evicted_blocks(&self) -> u64 {
        self.usage.evicted_blocks.load(Relaxed) as u64
    }
}

/// Uses the blocks as a ring, so that their order can be told after a restart, which foyer's own picker forgets. Marks
/// those that the next quarter of a turn will reach, and keeps count.
#[derive(Debug)]
struct Ring {
    oldest: u32,
    usage: Arc<Usage>,
}

impl Ring {
    /// Those that could be dropped, oldest first.
    fn full_blocks(&self, info: &EvictionInfo<'_>) -> impl Iterator<Item = u32> {
        (self.oldest..info.blocks.len() as u32).chain(0..self.oldest).filter(|block| info.evictable.contains(block))
    }
}

impl EvictionPicker for Ring {
    fn pick(&mut self, info: EvictionInfo<'_>) -> Option<u32> {
        self.full_blocks(&info).next()
    }

    fn on_block_evictable(&mut self, info: EvictionInfo<'_>, _: u32) {
        self.usage.full_blocks.store(info.evictable.len(), Relaxed);
        self.usage.open_bytes.store(0, Relaxed);
        let blocks = info.blocks.len() as u32;
        if self.usage.has_recovered.load(Relaxed) {
            for old in self.full_blocks(&info).take((info.blocks.len() / 4).saturating_sub(info.clean)) {
                info.blocks[old as usize].statistics().probation.store(true, Relaxed);
            }
        } else if let Some(empty) = (0..blocks).rfind(|block| !info.evictable.contains(block)) {
            // foyer keeps a block empty ahead of the newest.
            self.oldest = (empty + 1) % blocks;
        }
    }

    fn on_block_evict(&mut self, info: EvictionInfo<'_>, block: u32) {
        self.oldest = (block + 1) % info.blocks.len() as u32;
        self.usage.full_blocks.store(info.evictable.len(), Relaxed);
        self.usage.evicted_blocks.fetch_add(1, Relaxed);
    }
}
