//! Which threads get a core when several want one. Only Linux has a priority for each thread.

/// Connections' threads, which run the lookups, and a cluster's Raft threads come before all of these.
#[derive(Clone, Copy, Debug)]
pub enum Priority {
    /// Planning, loads, commits, flushes and merges of small files.
    Work,
    Scan,
    /// It gets a quarter of a core that it shares with a scan.
    Merge,
}

impl Priority {
    /// Gives it to the calling thread. If the system refuses, the thread stays as it was.
    pub fn adopt(self) {
        let (niceness, slice_ms) = match self {
            Self::Work => (5, 4),
            Self::Scan => (10, 8),
            Self::Merge => (15, 16),
        };
        lower(niceness, slice_ms);
    }
}

/// Niceness only shares out the time: a thread that wakes may still wait for the running one's slice to end. From
/// Linux 6.12 it need not if its own slice is shorter, so the less urgent a thread, the longer the slice it asks for.
#[cfg(target_os = "linux")]
fn lower(niceness: i32, slice_ms: u64) {
    // SAFETY: `getpriority` takes no pointer, and `sched_setattr` only reads `attributes`, which says how large it is.
    unsafe {
        // A thread inherits its starter's niceness, so this counts from that of the first.
        let first = libc::getpriority(libc::PRIO_PROCESS, std::process::id());
        let attributes = libc::sched_attr {
            size: size_of::<libc::sched_attr>() as u32,
            sched_policy: libc::SCHED_OTHER as u32,
            sched_flags: 0,
            sched_nice: first + niceness,
            sched_priority: 0,
            sched_runtime: slice_ms * 1_000_000,
            sched_deadline: 0,
            sched_period: 0,
        };
        libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0);
    }
}

#[cfg(not(target_os = "linux"))]
fn lower(_niceness: i32, _slice_ms: u64) {}
