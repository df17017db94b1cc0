//! Keeps pieces of files near: parsed in memory, and as bytes on disk if the store is not in the data folder.
//!
//! Files never change, so nothing is ever invalidated. `docs/object-storage.md` describes the policy.
//!
//! | module | job |
//! | --- | --- |
//! | `memory` | slots that a lookup reads without a lock, and which of them stay filled |
//! | `shelf` | slots for single blocks and pages |
//! | `disk` | two queues of checksummed entries that outlive the process |
//! | `status` | counts for `fulmar.caches` |

mod disk;
mod memory;
mod shelf;
mod status;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use fulmar_artus::{Header, Piece};
use fulmar_state::{ClusterId, DataFile};
use fulmar_types::Result;
use futures::future::join_all;

use self::disk::{Cause, DiskTier};
use self::memory::Memory;
pub(crate) use self::memory::{Loaded, Pin, ScanId, Slot};
pub(crate) use self::shelf::{PART_OVERHEAD_BYTES, Shelf};
pub use self::status::CacheStatus;
use super::store::Store;
use crate::{Options, StoreLocation};

const FOLDER: &str = "cache";

pub(crate) struct Cache {
    memory: Arc<Memory>,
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
        Self { memory: Arc::new(Memory::new(capacity_bytes)), disk: None }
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

    /// None if the pieces do not fit beside those that are pinned.
    pub fn pin(&self, pieces: Vec<Loaded>) -> Option<Pin> {
        self.memory.pin(pieces)
    }

    /// The memory that is left for pieces that come and go.
    #[inline]
    pub fn unpinned_bytes(&self) -> usize {
        self.memory.unpinned_bytes()
    }

    pub fn capacity_bytes(&self) -> usize {
        self.memory.capacity_bytes
    }

    pub fn most_pinned_bytes(&self) -> usize {
        self.memory.most_pinned_bytes()
    }

    pub fn room_for_pins(&self) -> usize {
        self.memory.room_for_pins()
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

    /// The same for some pages of the piece `whole`, in order. The disk tier may have them alone or within it.
    pub async fn read_pages(
        &self,
        store: &Store,
        file: &DataFile,
        whole: Piece,
        pages: &[Piece],
    ) -> Result<Vec<Bytes>> {
        let runs = pages.chunk_by(|page, next| page.range().end == next.range().start);
        let reads: Vec<_> = runs.map(|run| self.read_adjacent(store, file, whole, run)).collect();
        Ok(store.overlap(reads).await?.concat())
    }

    /// In at most one request.
    async fn read_adjacent(&self, store: &Store, file: &DataFile, whole: Piece, pages: &[Piece]) -> Result<Vec<Bytes>> {
        let mut found = match &self.disk {
            Some(disk) => disk.read_pages(file, whole, pages).await,
            None => vec![None; pages.len()],
        };
        if let Some(span) = span_of_missing(pages, &found) {
            let fetched = store.get(file.id, span.clone()).await?;
            for (page, place) in pages.iter().zip(&mut found).filter(|(_, place)| place.is_none()) {
                let bytes = place.insert(page_within(page, &fetched, span.start));
                if let Some(disk) = self.disk.as_ref().filter(|_| page.verify(bytes).is_ok()) {
                    disk.admit_piece(file, *page, bytes, Cause::Missed);
                }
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
        let filters = header.key_filters.iter().map(|filter| filter.piece);
        let indexes = header.indexes.iter().map(|index| index.piece);
        for piece in columns.chain(filters).chain(indexes).chain([header.page_sums]) {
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

/// From the first of some adjacent pages that was not found to the last.
fn span_of_missing(pages: &[Piece], found: &[Option<Bytes>]) -> Option<Range<u64>> {
    let (first, last) = (found.iter().position(Option::is_none)?, found.iter().rposition(Option::is_none)?);
    Some(pages[first].range().start..pages[last].range().end)
}

/// As much of a page as there is in `bytes`, which begin at `start` in the file.
fn page_within(page: &Piece, bytes: &Bytes, start: u64) -> Bytes {
    let within = |place: u64| bytes.len().min((place - start) as usize);
    bytes.slice(within(page.range().start)..within(page.range().end))
}
