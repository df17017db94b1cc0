//! The disk tier: the headers and pieces of a store's files, kept in the data folder across restarts.
//!
//! foyer's disk engine is one FIFO queue, which a long scan would flush. So there are two, run as S3-FIFO. What is
//! read for the first time goes to the small queue, or to the main one while that has unused room. What is read again
//! goes to the main queue, and is written there anew if it is read near the queue's end.
//!
//! Nothing here can fail a query: what is absent, damaged or unreadable is read from the store.

mod key;
mod queue;
#[cfg(test)]
mod tests;
mod writer;

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use fulmar_artus::{Header, PAGE_BYTES as FILE_PAGE_BYTES, Piece};
use fulmar_raft::file_error;
use fulmar_state::{ClusterId, DataFile};
use fulmar_types::{Error, Result, SqlState};
use futures::future::join_all;
use futures::{StreamExt, stream};
use tokio::runtime::Runtime;

use self::key::Key;
use self::queue::Queue;
use self::writer::Backlog;
pub(super) use self::writer::Cause;
use super::status::{CacheStatus, Counters};
use super::{Origin, page_within, span_of_missing};

/// Covers keys, chunks, the geometry and foyer's own format.
const FORMAT_VERSION: u32 = 1;

const MIN_CAPACITY_BYTES: u64 = 16 << 20;
/// foyer keeps a file open for each block, and addresses within one by 32 bits.
const BLOCKS: u64 = 128;
const MAX_BLOCK_BYTES: u64 = 1 << 31;
/// foyer starts each entry at a multiple of this.
const PAGE_BYTES: usize = 4 << 10;
/// Covers an entry's header and key.
const ENTRY_OVERHEAD_BYTES: usize = 128;
const _: () = assert!(FILE_PAGE_BYTES + ENTRY_OVERHEAD_BYTES == PAGE_BYTES);
const CHUNKS_AT_ONCE: usize = 8;
const IO_THREADS: usize = 32;
const CLOSE_PATIENCE: Duration = Duration::from_secs(5);

pub(super) struct DiskTier {
    cluster: ClusterId,
    geometry: Geometry,
    queues: Arc<Queues>,
    backlog: Backlog,
    counters: Counters,
    _thread: Thread,
}

struct Queues {
    small: Queue,
    main: Queue,
}

#[derive(Clone, Copy)]
struct Geometry {
    blocks: usize,
    block_bytes: usize,
}

/// Copies and checksums what is written, which would stall the lookups of any thread that it shared.
struct Thread(Option<Runtime>);

impl DiskTier {
    /// Takes over what `folder` holds for this cluster, size and format, and deletes the rest.
    pub async fn open(folder: PathBuf, cluster: ClusterId, capacity_bytes: u64) -> Result<Self> {
        let geometry = Geometry::of(capacity_bytes)?;
        let mut builder = tokio::runtime::Builder::new_multi_thread();
        builder.worker_threads(1).max_blocking_threads(IO_THREADS).thread_name("cache");
        let runtime = builder.build().map_err(Error::internal)?;
        let opening = runtime.spawn(async move {
            let name = format!("v{FORMAT_VERSION}-{cluster}-{}x{}", geometry.blocks, geometry.block_bytes);
            clear_all_but(&folder, &name).map_err(|error| file_error("prepare cache directory", &folder, &error))?;
            let folder = folder.join(name);
            let failed = |error| file_error("open cache directory", &folder, &io::Error::other(error));
            let small = Queue::open(&folder.join("small"), geometry.small_blocks(), geometry).await.map_err(failed)?;
            let main = Queue::open(&folder.join("main"), geometry.main_blocks(), geometry).await.map_err(failed)?;
            let queues = Arc::new(Queues { small, main });
            Ok::<_, Error>((Backlog::start(queues.clone(), folder, geometry), queues))
        });
        let thread = Thread(Some(runtime));
        let (backlog, queues) = opening.await.map_err(Error::internal)??;
        Ok(Self { cluster, geometry, queues, backlog, counters: Counters::default(), _thread: thread })
    }

    /// Its length is not known beforehand, so its first few bytes have an entry of their own.
    pub async fn read_header(&self, file: &DataFile) -> Option<Bytes> {
        let read = async {
            let prefix = self.read(self.header_key(file, Header::PREFIX_BYTES), Origin::Query).await?;
            self.read(self.header_key(file, Header::length(&prefix).ok()?), Origin::Query).await
        };
        self.counted(read.await, 0)
    }

    pub async fn read_piece(&self, file: &DataFile, piece: Piece, origin: Origin) -> Option<Bytes> {
        let key = self.piece_key(file, piece);
        let found = self.read(key, origin).await;
        if origin == Origin::Query { self.counted(found, key.length()) } else { found }
    }

    /// Adjacent pages of `whole`. One that is found within it is admitted alone, to outlast the rest if it is hot.
    pub async fn read_pages(&self, file: &DataFile, whole: Piece, pages: &[Piece]) -> Vec<Option<Bytes>> {
        let reads: Vec<_> = pages.iter().map(|page| self.read(self.piece_key(file, *page), Origin::Query)).collect();
        let mut found = join_all(reads).await;
        if let Some(span) = span_of_missing(pages, &found)
            && let Some((start, bytes)) = self.read_around(file, whole, span).await
        {
            for (page, place) in pages.iter().zip(&mut found).filter(|(_, place)| place.is_none()) {
                let own = Bytes::copy_from_slice(&page_within(page, &bytes, start));
                self.admit_piece(file, *page, place.insert(own), Cause::Missed);
            }
        }
        found.into_iter().zip(pages).map(|(bytes, page)| self.counted(bytes, page.bytes())).collect()
    }

    /// The chunks of a piece that cover a span of the file, and where in the file they start.
    async fn read_around(&self, file: &DataFile, piece: Piece, span: Range<u64>) -> Option<(u64, Bytes)> {
        let (origin, mut start, mut bytes) = (piece.range().start, None, BytesMut::new());
        for (key, within) in self.piece_key(file, piece).chunks(self.geometry.chunk_bytes()) {
            let chunk = origin + within.start as u64..origin + within.end as u64;
            if chunk.start >= span.end {
                break;
            } else if chunk.end > span.start {
                start.get_or_insert(chunk.start);
                bytes.extend_from_slice(&self.read_chunk(key).await?.1);
            }
        }
        Some((start?, bytes.freeze()))
    }

    fn counted(&self, found: Option<Bytes>, length: usize) -> Option<Bytes> {
        match found {
            Some(_) => self.counters.hits.add(1),
            None => self.counters.count_miss(length as u64),
        }
        found
    }

    /// All that was admitted under the key, or nothing.
    async fn read(&self, key: Key, origin: Origin) -> Option<Bytes> {
        let loads: Vec<_> = key.chunks(self.geometry.chunk_bytes()).map(|(key, _)| self.read_chunk(key)).collect();
        let (mut loads, mut chunks) = (stream::iter(loads).buffered(CHUNKS_AT_ONCE), Vec::new());
        while let Some(chunk) = loads.next().await {
            chunks.push(chunk?);
        }
        for (key, bytes, cause) in &chunks {
            if let (Origin::Query, Some(cause)) = (origin, cause) {
                self.backlog.offer(*key, bytes.clone(), *cause);
            }
        }
        if let [(_, only, _)] = &chunks[..] {
            return Some(only.clone());
        }
        let mut whole = BytesMut::with_capacity(chunks.iter().map(|(_, bytes, _)| bytes.len()).sum());
        chunks.iter().for_each(|(_, bytes, _)| whole.extend_from_slice(bytes));
        Some(whole.freeze())
    }

    /// With the reason, if there is one, to offer it to the main queue.
    async fn read_chunk(&self, key: Key) -> Option<(Key, Bytes, Option<Cause>)> {
        match self.queues.main.load(&key).await {
            Some(found) => Some((key, found.bytes, found.is_old.then_some(Cause::Old))),
            None => Some((key, self.queues.small.load(&key).await?.bytes, Some(Cause::OnTrial))),
        }
    }

    /// `start` begins with a sound header.
    pub fn admit_header(&self, file: &DataFile, start: &Bytes, cause: Cause) {
        for length in Header::length(start).into_iter().chain([Header::PREFIX_BYTES]) {
            self.admit(self.header_key(file, length), &start.slice(..length), cause);
        }
    }

    /// `bytes` are the piece's, and sound.
    pub fn admit_piece(&self, file: &DataFile, piece: Piece, bytes: &Bytes, cause: Cause) {
        self.admit(self.piece_key(file, piece), bytes, cause);
    }

    fn admit(&self, key: Key, bytes: &Bytes, cause: Cause) {
        if bytes.len() <= self.geometry.main_bytes() / 2 {
            for (chunk, within) in key.chunks(self.geometry.chunk_bytes()) {
                self.backlog.offer(chunk, bytes.slice(within), cause);
            }
        }
    }

    fn piece_key(&self, file: &DataFile, piece: Piece) -> Key {
        Key::new(self.cluster, file.id, file.bytes, piece.range(), piece.checksum())
    }

    fn header_key(&self, file: &DataFile, length: usize) -> Key {
        Key::new(self.cluster, file.id, file.bytes, 0..length as u64, 0)
    }

    /// Waits, though not for long, until what was admitted is written.
    pub async fn settle(&self) {
        if tokio::time::timeout(CLOSE_PATIENCE, self.backlog.settle()).await.is_err() {
            tracing::warn!("the disk cache is still writing after {CLOSE_PATIENCE:?}");
        }
    }

    pub fn status(&self) -> CacheStatus {
        let (Queues { small, main }, geometry) = (&*self.queues, self.geometry);
        let capacity_bytes = (geometry.blocks * geometry.block_bytes) as u64;
        let status = self.counters.status("disk", capacity_bytes, small.used_bytes() + main.used_bytes());
        CacheStatus { evictions: small.evicted_blocks() + main.evicted_blocks(), ..status }
    }
}

impl Geometry {
    fn of(capacity_bytes: u64) -> Result<Self> {
        if capacity_bytes < MIN_CAPACITY_BYTES {
            let message = format!("a disk cache of {capacity_bytes} bytes is too small");
            return Err(Error::new(SqlState::InvalidParameterValue, message)
                .hint(format!("Set --cache-disk to at least {}MB, or to 0 for none.", MIN_CAPACITY_BYTES >> 20)));
        }
        let block_bytes = (capacity_bytes / BLOCKS).min(MAX_BLOCK_BYTES) as usize / PAGE_BYTES * PAGE_BYTES;
        Ok(Self { blocks: (capacity_bytes / block_bytes as u64) as usize, block_bytes })
    }

    fn small_blocks(self) -> usize {
        self.blocks / 5
    }

    fn main_blocks(self) -> usize {
        self.blocks - self.small_blocks()
    }

    fn main_bytes(self) -> usize {
        self.main_blocks() * self.block_bytes
    }

    /// Small enough that the end of a block wastes little, and with its overhead a whole number of pages.
    fn chunk_bytes(self) -> usize {
        (self.block_bytes / 16).min(1 << 20) / PAGE_BYTES * PAGE_BYTES - ENTRY_OVERHEAD_BYTES
    }

    /// What is handed to foyer at a time.
    fn batch_bytes(self) -> usize {
        self.block_bytes.min(4 << 20)
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        // Waiting for the thread would panic where the owner is dropped inside another runtime.
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

/// Removes only what a cache made: the folder may be a mount point, or hold something of the operator's.
fn clear_all_but(folder: &Path, kept: &str) -> io::Result<()> {
    std::fs::create_dir_all(folder)?;
    for entry in std::fs::read_dir(folder)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let version = name.strip_prefix('v').and_then(|rest| rest.split_once('-')?.0.parse::<u32>().ok());
        if name != kept && version.is_some() && path.join("small").is_dir() {
            tracing::info!("discarding cache \"{}\": it is of another format, cluster or size", path.display());
            std::fs::remove_dir_all(&path)?;
        }
    }
    Ok(())
}
