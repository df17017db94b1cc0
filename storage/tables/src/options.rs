//! The sizes and times that steer storage.

use std::time::Duration;

use fulmar_raft::{Peering, Tuning};
use fulmar_types::{Error, Result, SqlState};

const MIN_MEMORY_BYTES: u64 = 2 << 20;

use crate::StoreLocation;

#[derive(Clone, Debug)]
pub struct Options {
    pub log: Tuning,
    /// How this node reaches the others of its cluster. Without it the server stays alone.
    pub peering: Option<Peering>,
    /// A node that has been silent for this long loses its lease, and for a fifth of it, its duties.
    pub lease_timeout: Duration,
    pub store: StoreLocation,
    /// The most memory that cached columns, key filters and headers may take.
    pub cache_bytes: usize,
    /// The most that the data folder keeps of a store that is elsewhere. Zero for nothing.
    pub cache_disk_bytes: u64,
    /// The most memory that running queries may take together.
    pub query_memory_bytes: usize,
    /// The most heavy queries that run at once. Without it, the cores decide.
    pub heavy_queries: Option<usize>,
    /// A statement that writes more rows or bytes than these writes files, and not the log.
    pub inline_rows: usize,
    pub inline_bytes: usize,
    /// A table's fresh rows are flushed when they reach either size, or when the oldest reaches this age.
    pub flush_rows: usize,
    pub flush_bytes: usize,
    pub flush_age: Duration,
    /// A file is cut when it reaches either size. Bytes are those of the rows before encoding.
    pub file_rows: usize,
    pub file_bytes: usize,
    /// The most tablets that one statement may write. The catalog holds each in memory.
    pub statement_tablets: usize,
    /// A table with more tablets is kept in trees, which are slower to seek in than lists but quick to change.
    pub flat_tablets: usize,
    /// Free space that files leave for the log, so that a load which fills the disk does not stop it.
    pub reserved_bytes: u64,
    /// The most files that a merge reads at once, by count and by stored size.
    pub merge_files: usize,
    pub merge_bytes: u64,
    /// The most key ranges that a large merge is split into, to be merged at once.
    pub merge_threads: usize,
    /// Writers of a table that has more deltas than this merge some before they commit.
    pub max_deltas: usize,
    /// A table that has not been written for this long is tidied, and a log that has not is shortened.
    pub idle_after: Duration,
    /// The most key hashes that a uniqueness check holds in memory.
    pub sieve_keys: usize,
    /// How often background work looks for something to do.
    pub tick: Duration,
    /// Without it no task starts, and the caller drives upkeep through [`Database::plan_upkeep`](crate::Database).
    pub background: bool,
}

impl Options {
    /// Shares `bytes` equally between the cache and running queries.
    pub fn with_memory(self, bytes: u64) -> Result<Self> {
        if bytes < MIN_MEMORY_BYTES {
            return Err(Error::new(SqlState::InvalidParameterValue, format!("{bytes} bytes of memory are too few"))
                .hint(format!("Set --memory to at least {}MB.", MIN_MEMORY_BYTES >> 20)));
        }
        let half = usize::try_from(bytes / 2).unwrap_or(usize::MAX);
        Ok(Self { cache_bytes: half, query_memory_bytes: half, ..self })
    }
}

fn physical_memory_bytes() -> usize {
    // SAFETY: `sysconf` takes no pointer and only reads.
    let read = |name| usize::try_from(unsafe { libc::sysconf(name) }).unwrap_or(usize::MAX);
    read(libc::_SC_PHYS_PAGES).saturating_mul(read(libc::_SC_PAGESIZE))
}

impl Default for Options {
    fn default() -> Self {
        let half = physical_memory_bytes() / 8 * 3;
        Self {
            log: Tuning::default(),
            peering: None,
            lease_timeout: Duration::from_secs(10),
            store: StoreLocation::Default,
            cache_bytes: half,
            cache_disk_bytes: 0,
            query_memory_bytes: half,
            heavy_queries: None,
            inline_rows: 8 << 10,
            inline_bytes: 4 << 20,
            flush_rows: 32 << 10,
            flush_bytes: 16 << 20,
            flush_age: Duration::from_secs(10),
            file_rows: 384 << 10,
            file_bytes: 64 << 20,
            statement_tablets: 1 << 20,
            flat_tablets: 1024,
            reserved_bytes: 8 << 20,
            merge_files: 32,
            merge_bytes: 256 << 20,
            merge_threads: fulmar_raft::cores().min(4),
            max_deltas: 48,
            idle_after: Duration::from_secs(1),
            sieve_keys: 512 << 10,
            tick: Duration::from_millis(500),
            background: true,
        }
    }
}
