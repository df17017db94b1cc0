//! Which threads get a core when several want one. Only Linux has a priority for each thread.

mod cores;

use std::cell::Cell;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Instant;

const YIELD_EVERY_MICROS: u64 = 50;
/// How long after a lookup more are expected.
const SERVING_MICROS: u64 = 5000;

static HAS_LOOKED_UP: AtomicBool = AtomicBool::new(false);
static SERVING_UNTIL: AtomicU64 = AtomicU64::new(0);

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
            Self::Scan => (10, 5),
            Self::Merge => (15, 6),
        };
        lower(niceness, slice_ms);
        cores::join();
    }

    /// It seldom writes shared memory. `is_served` is whether the table has `serving = true`.
    #[inline]
    pub fn note_lookup(is_served: bool) {
        if is_served {
            cores::count_lookup();
        }
        if !HAS_LOOKED_UP.load(Relaxed) {
            HAS_LOOKED_UP.store(true, Relaxed);
        }
    }

    /// For long work to call often. Once the scheduler has picked a thread it lets it run until the next tick, which
    /// may be 4 ms away, whoever waits. Yielding forfeits a share of the core, so it is done only among lookups.
    pub fn give_way() {
        thread_local!(static NEXT_LOOK: Cell<u64> = const { Cell::new(0) });
        let now = micros();
        if now < NEXT_LOOK.get() {
            return;
        }
        cores::review(now);
        if HAS_LOOKED_UP.load(Relaxed) {
            HAS_LOOKED_UP.store(false, Relaxed);
            SERVING_UNTIL.store(now + SERVING_MICROS, Relaxed);
        }
        if now < SERVING_UNTIL.load(Relaxed) {
            std::thread::yield_now();
        }
        NEXT_LOOK.set(now + YIELD_EVERY_MICROS);
    }
}

fn micros() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_micros() as u64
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
