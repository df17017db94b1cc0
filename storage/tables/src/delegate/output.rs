//! Counts the heavy work that one node has done since it started, for itself or for others.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkDone {
    /// Those of other nodes that it has in hand now, queued or running.
    pub jobs: u64,
    /// Of loads, flushes and rewrites.
    pub rows_encoded: u64,
    pub rows_merged: u64,
    pub bytes_verified: u64,
}

#[derive(Default)]
pub(crate) struct Output {
    jobs: AtomicU64,
    rows_encoded: AtomicU64,
    rows_merged: AtomicU64,
    bytes_verified: AtomicU64,
}

impl Output {
    pub(super) fn note_jobs(&self, jobs: usize) {
        self.jobs.store(jobs as u64, Relaxed);
    }

    pub fn note_encoded(&self, rows: u64) {
        self.rows_encoded.fetch_add(rows, Relaxed);
    }

    pub fn note_merged(&self, rows: u64) {
        self.rows_merged.fetch_add(rows, Relaxed);
    }

    pub fn note_verified(&self, bytes: u64) {
        self.bytes_verified.fetch_add(bytes, Relaxed);
    }

    pub fn so_far(&self) -> WorkDone {
        WorkDone {
            jobs: self.jobs.load(Relaxed),
            rows_encoded: self.rows_encoded.load(Relaxed),
            rows_merged: self.rows_merged.load(Relaxed),
            bytes_verified: self.bytes_verified.load(Relaxed),
        }
    }
}
