//! Keeps pieces of files near: parsed in memory, and as bytes on disk if the store is not in the data folder.
//!
//! Files never change, so nothing is ever invalidated. `docs/object-storage.md` describes the policy.
//!
//! | module | job |
//! | --- | --- |
//! | `memory` | slots that a lookup reads without a lock, and which of them stay filled |
//! | `disk` | two queues of checksummed entries that outlive the process |
//! | `status` | counts for `fulmar.caches` |

mod disk;
mod memory;
mod status;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use fulmar_artus::{Header, Piece};
use fulmar_state::{ClusterId, DataFile};
use fulmar_types::Result;
use futures::future::join_all;

use self::disk::{Cause, DiskTier};
use self::memory::Memory;
pub(crate) use self::memory::{ScanId, Slot};
pub use self::status::CacheStatus;
use super::store::Store;
use crate::{Options, StoreLocation};

const FOLDER: &str = "cache";

pub(crate) struct Cache {
    memory: Memory,
    disk: Option<DiskTier>,
}

/// Who reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Query,
    /// Work that reads a file once. It takes what the disk has, but changes nothing there.
    Upkeep,
}

impl Cache {
    /// Without a disk tier.
    pub fn new(capacity_bytes: usize) -> Self {
        Self { memory: Memory::new(capacity_bytes), disk: None }
    }

    /// The caller holds the lock of the data folder `dir`.
    pub async fn open(dir: &Path, cluster: ClusterId, options: &Options) -> Result<Self> {
        let mut cache = Self::new(options.cache_bytes);
        if options.cache_disk_bytes > 0 && !matches!(options.store, StoreLocation::Default) {
            cache.disk = Some(DiskTier::open(dir.join(FOLDER), cluster, options.cache_disk_bytes).await?);
        }
        Ok(cache)
    }

    /// The slot's piece. `load` gives it, with its size in bytes, if it is not in memory.
    pub async fn get<T: Send + Sync + 'static>(
        &self,
        slot: &Arc<Slot<T>>,
        load: impl Future<Output = Result<(T, usize)>>,
    ) -> Result<Arc<T>> {
        self.memory.get(slot, load).await
    }

    /// For pieces that were found by [`Slot::peek`].
    #[inline]
    pub fn count_hits(&self, pieces: usize) {
        self.memory.counters.hits.add(pieces as u64);
    }

    /// Each piece from the disk tier, or else from the store. The caller verifies them.
    pub async fn read(&self, store: &Store, file: &DataFile, pieces: &[Piece], origin: Origin) -> Result<Vec<Bytes>> {
        let fetch = async |pieces: &[Piece]| {
            let ranges: Vec<_> = pieces.iter().map(Piece::range).collect();
            store.get_ranges(file.id, &ranges).await
        };
        let Some(disk) = &self.disk else { return fetch(pieces).await };
        let reads: Vec<_> = pieces.iter().map(|piece| disk.read_piece(file, *piece, origin)).collect();
        let mut found = join_all(reads).await;
        let (places, missing): (Vec<_>, Vec<Piece>) =
            found.iter_mut().zip(pieces).filter(|(bytes, _)| bytes.is_none()).unzip();
        if !missing.is_empty() {
            let fetched = fetch(&missing).await?;
            for ((place, piece), bytes) in places.into_iter().zip(missing).zip(fetched) {
                // Damage that was kept would outlast its repair in the store.
                if origin == Origin::Query && piece.verify(&bytes).is_ok() {
                    disk.admit_piece(file, piece, &bytes, Cause::Missed);
                }
                *place = Some(bytes);
            }
        }
        Ok(found.into_iter().flatten().collect())
    }

    /// The bytes of a file's header, if the disk tier has them.
    pub async fn read_header(&self, file: &DataFile) -> Option<Bytes> {
        self.disk.as_ref()?.read_header(file).await
    }

    /// Keeps a header that came from the store, if it is sound.
    pub fn admit_header(&self, file: &DataFile, bytes: &Bytes) {
        if let Some(disk) = self.disk.as_ref().filter(|_| Header::parse(bytes).is_ok()) {
            disk.admit_header(file, bytes, Cause::Missed);
        }
    }

    /// Keeps for a while a file that this node has just stored, since new rows are the likeliest to be read.
    pub fn admit_written(&self, file: &DataFile, bytes: &Bytes) {
        let Some(disk) = &self.disk else { return };
        let Ok(header) = Header::parse(bytes) else { return };
        disk.admit_header(file, bytes, Cause::Written);
        let columns = header.columns.iter().map(|column| column.piece);
        for piece in columns.chain(header.key_filters.iter().map(|filter| filter.piece)) {
            let range = piece.range();
            disk.admit_piece(file, piece, &bytes.slice(range.start as usize..range.end as usize), Cause::Written);
        }
    }

    /// Lets the disk tier finish writing.
    pub async fn close(&self) {
        if let Some(disk) = &self.disk {
            disk.settle().await;
        }
    }

    pub fn status(&self) -> Vec<CacheStatus> {
        std::iter::once(self.memory.status()).chain(self.disk.iter().map(DiskTier::status)).collect()
    }
}
