//! The sizes and times that steer storage.

use std::time::Duration;

use fulmar_raft::Tuning;

#[derive(Clone, Debug)]
pub struct Options {
    pub log: Tuning,
    /// The most memory that cached columns, key filters and headers may take.
    pub cache_bytes: usize,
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

impl Default for Options {
    fn default() -> Self {
        Self {
            log: Tuning::default(),
            cache_bytes: 1 << 30,
            inline_rows: 8 << 10,
            inline_bytes: 4 << 20,
            flush_rows: 32 << 10,
            flush_bytes: 16 << 20,
            flush_age: Duration::from_secs(10),
            file_rows: 384 << 10,
            file_bytes: 64 << 20,
            statement_tablets: 1 << 20,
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
