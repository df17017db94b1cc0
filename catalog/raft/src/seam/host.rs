//! What the machine decides: the order in which threads run, the number of cores, and random numbers.
//!
//! Inside [`simulate`] it decides none of them. Everything runs on the calling thread, tasks in the order that they
//! were woken, so the same calls have the same course on any machine.

use std::cell::Cell;
use std::num::NonZero;
use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::thread;

use fulmar_types::{Error, Result};
use tokio::sync::Notify;

/// Enough that work which is spread over cores is still split.
const SIMULATED_CORES: usize = 3;
const SIMULATED_SALT: u64 = 0x9e37_79b9_7f4a_7c15;

thread_local! {
    static SIMULATED: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn is_simulated() -> bool {
    SIMULATED.get()
}

/// Runs work that would stall the tasks that share a thread with its caller.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let task = if is_simulated() { tokio::spawn(async move { work() }) } else { tokio::task::spawn_blocking(work) };
    task.await.map_err(Error::internal)?
}

pub fn cores() -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));
    if is_simulated() { SIMULATED_CORES } else { *CORES }
}

/// A number that no client can guess.
pub(crate) fn salt() -> u64 {
    if is_simulated() { SIMULATED_SALT } else { rand::random() }
}

/// Tells a simulation when nothing is left to run, which takes the place of a timeout.
#[derive(Clone, Default)]
pub struct Scheduler {
    idle: Arc<Notify>,
}

impl Scheduler {
    /// Returns once every other task waits.
    pub async fn idle(&self) {
        self.idle.notified().await;
    }

    /// The future's output, or nothing if it waits for something that no task is going to do.
    pub async fn unless_stuck<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            output = pin!(future) => Some(output),
            () = self.idle() => None,
        }
    }
}

/// Runs `body` and all that it starts on this thread, then drops whatever has not finished, as a crash would.
pub fn simulate<F>(body: impl FnOnce(Scheduler) -> F) -> Result<F::Output>
where
    F: Future<Output: Send> + Send + 'static,
{
    let scheduler = Scheduler::default();
    let idle = Arc::clone(&scheduler.idle);
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_time().on_thread_park(move || idle.notify_waiters()).build();
    let runtime = runtime.map_err(Error::internal)?;
    let before = SIMULATED.replace(true);
    // As a task, because the runtime also parks while the future that it blocks on is ready.
    let output = runtime.block_on(runtime.spawn(body(scheduler)));
    drop(runtime);
    SIMULATED.set(before);
    output.map_err(Error::internal)
}
