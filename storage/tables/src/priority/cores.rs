//! Keeps the less urgent threads off some cores while a serving table is looked up often.
//!
//! Priorities share out a core's time, but a thread that has the core may keep it for milliseconds. A lookup that finds
//! a core of its own waits for nobody, and its data stays in that core's cache.

use std::cell::Cell;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use parking_lot::Mutex;

use super::micros;

/// Lookups that a thread counts alone before it writes shared memory.
const BATCH: u64 = 32;
const PERIOD_MICROS: u64 = 100_000;
/// Fewer a second are not worth a core.
const MIN_RATE: u64 = 1000;
/// They keep a core about half busy.
const RATE_A_CORE: u64 = 40_000;

static LOOKUPS: AtomicU64 = AtomicU64::new(0);
static PERIOD_START: AtomicU64 = AtomicU64::new(0);
static RESERVED: AtomicUsize = AtomicUsize::new(0);
/// The ids of the threads that make way.
static THREADS: Mutex<Vec<i32>> = Mutex::new(Vec::new());
/// Those that the process was started with.
static CORES: LazyLock<Vec<usize>> = LazyLock::new(system::cores);

struct Member(i32);

impl Drop for Member {
    fn drop(&mut self) {
        THREADS.lock().retain(|&thread| thread != self.0);
    }
}

/// The calling thread makes way from now until it ends.
pub fn join() {
    thread_local! {
        static MEMBER: Member = {
            let (thread, mut threads) = (system::thread(), THREADS.lock());
            // It may have inherited its starter's confinement.
            system::confine(thread, &CORES[RESERVED.load(Relaxed)..]);
            threads.push(thread);
            Member(thread)
        };
    }
    MEMBER.with(|_| ());
}

#[inline]
pub fn count_lookup() {
    thread_local!(static OWN: Cell<u64> = const { Cell::new(0) });
    OWN.set(OWN.get() + 1);
    if OWN.get().is_multiple_of(BATCH) {
        LOOKUPS.fetch_add(BATCH, Relaxed);
        review(micros());
    }
}

/// Follows the rate of lookups, once a period. The less urgent threads call it too, and so get their cores back.
pub fn review(now: u64) {
    let start = PERIOD_START.load(Relaxed);
    if now < start + PERIOD_MICROS || PERIOD_START.compare_exchange(start, now, Relaxed, Relaxed).is_err() {
        return;
    }
    let rate = LOOKUPS.swap(0, Relaxed) * 1_000_000 / (now - start);
    let wanted = cores_for(rate, CORES.len());
    if wanted != RESERVED.load(Relaxed) {
        let threads = THREADS.lock();
        RESERVED.store(wanted, Relaxed);
        threads.iter().for_each(|&thread| system::confine(thread, &CORES[wanted..]));
    }
}

/// Never more than half, so that other work goes on.
fn cores_for(rate: u64, cores: usize) -> usize {
    if rate < MIN_RATE { 0 } else { (rate.div_ceil(RATE_A_CORE) as usize).min(cores / 2) }
}

#[cfg(target_os = "linux")]
mod system {
    use libc::cpu_set_t;

    pub fn thread() -> i32 {
        // SAFETY: it takes no argument and cannot fail.
        unsafe { libc::gettid() }
    }

    /// None if the system does not say.
    pub fn cores() -> Vec<usize> {
        // SAFETY: a set is plain bits, the call is given its size, and each core that is asked for lies within it.
        unsafe {
            let mut set: cpu_set_t = std::mem::zeroed();
            libc::sched_getaffinity(libc::getpid(), size_of::<cpu_set_t>(), &raw mut set);
            (0..libc::CPU_SETSIZE as usize).filter(|&core| libc::CPU_ISSET(core, &set)).collect()
        }
    }

    /// If the system refuses, the thread stays as it was.
    pub fn confine(thread: i32, cores: &[usize]) {
        // SAFETY: as above, since the cores came from such a set.
        unsafe {
            let mut set: cpu_set_t = std::mem::zeroed();
            cores.iter().for_each(|&core| libc::CPU_SET(core, &mut set));
            libc::sched_setaffinity(thread, size_of::<cpu_set_t>(), &raw const set);
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub fn thread() -> i32 {
        0
    }

    pub fn cores() -> Vec<usize> {
        Vec::new()
    }

    pub fn confine(_thread: i32, _cores: &[usize]) {}
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cores_follow_the_rate_up_to_half_of_all() {
        let cases = [(999, 8), (1000, 1), (1000, 2), (40_001, 8), (1_000_000, 8), (1_000_000, 3)];
        assert_eq!(cases.map(|(rate, cores)| cores_for(rate, cores)), [0, 0, 1, 2, 4, 1]);
    }
}
