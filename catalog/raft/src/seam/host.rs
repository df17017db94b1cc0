//! What the machine decides: the order in which threads run, the number of cores, and random numbers.
//!
//! In a simulation it decides none of them. Everything runs on the calling thread, tasks in the order that they were
//! woken, and time passes only when all of them wait. So the same calls have the same course on any machine.

use std::cell::RefCell;
use std::num::NonZero;
use std::pin::pin;
use std::sync::LazyLock;
use std::thread;
use std::time::Duration;

use fulmar_types::{Error, Result};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};
use tokio::runtime::{Builder, RngSeed, UnhandledPanic};

/// Enough that work which is spread over cores is still split.
const SIMULATED_CORES: usize = 3;
/// openraft reports syncs at least a microsecond apart, which on a paused clock takes a millisecond each time.
const LONGER_THAN_ANY_WORK: Duration = Duration::from_secs(2);

thread_local! {
    /// The random numbers of the simulation that runs on this thread.
    static SIMULATED: RefCell<Option<SmallRng>> = const { RefCell::new(None) };
}

/// Whether work that would have a thread of its own must be a task instead.
pub fn is_simulated() -> bool {
    SIMULATED.with_borrow(Option::is_some)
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

/// A number that no client can guess, and another at each call.
pub fn salt() -> u64 {
    SIMULATED.with_borrow_mut(|random| random.as_mut().map_or_else(rand::random, RngExt::random))
}

/// Tells a simulation of a single server when nothing is left to run. Work takes no simulated time.
#[derive(Clone)]
pub struct Scheduler(());

impl Scheduler {
    /// Returns once every other task waits for something other than a brief timer.
    pub async fn idle(&self) {
        tokio::time::sleep(LONGER_THAN_ANY_WORK).await;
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
    let (_simulation, mut builder) = Simulation::enter(0);
    let runtime = builder.build().map_err(Error::internal)?;
    // As a task, so that it takes its turn among the others and its panic is an error.
    runtime.block_on(runtime.spawn(body(Scheduler(())))).map_err(Error::internal)
}

/// The same for code that lives by timers. `seed` decides [`salt`] and tokio's own choices.
///
/// # Panics
///
/// If any task does.
pub fn simulate_seed<T>(seed: u64, body: impl Future<Output = T>) -> T {
    let (_simulation, mut builder) = Simulation::enter(seed);
    let runtime = builder.unhandled_panic(UnhandledPanic::ShutdownRuntime).build();
    runtime.expect("a runtime with no threads and no I/O needs nothing from the system").block_on(body)
}

/// Marks this thread as simulated until it is dropped, which must be after the runtime is.
struct Simulation {
    outer: Option<SmallRng>,
}

impl Simulation {
    fn enter(seed: u64) -> (Self, Builder) {
        let mut builder = Builder::new_current_thread();
        builder.enable_time().start_paused(true).rng_seed(RngSeed::from_bytes(&seed.to_le_bytes()));
        (Self { outer: SIMULATED.replace(Some(SmallRng::seed_from_u64(seed))) }, builder)
    }
}

impl Drop for Simulation {
    fn drop(&mut self) {
        SIMULATED.set(self.outer.take());
    }
}
