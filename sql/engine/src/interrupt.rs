//! How a session is stopped from outside: by a cancel request, a timeout or a shutdown.
//!
//! All three end in the same way. The session's task wakes and drops the future that it was waiting for, and whatever
//! ran on other threads for that future stops when its owner is dropped.

use std::future::{pending, poll_fn};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;
use std::time::Duration;

use fulmar_types::{Error, Result, SqlState};
use futures::future::{Either, select};
use futures::task::AtomicWaker;
use tokio::time::{Instant, sleep_until, timeout_at};

/// What other threads hold of a session.
#[derive(Default)]
pub struct Signal {
    cancelled: AtomicBool,
    terminated: AtomicBool,
    waker: AtomicWaker,
}

impl Signal {
    pub fn cancel(&self) {
        self.cancelled.store(true, Ordering::Release);
        self.waker.wake();
    }

    pub fn terminate(&self) {
        self.terminated.store(true, Ordering::Release);
        self.waker.wake();
    }

    fn check_terminated(&self) -> Result<()> {
        if self.terminated.load(Ordering::Acquire) {
            return Err(Error::new(SqlState::AdminShutdown, "terminating connection due to administrator command"));
        }
        Ok(())
    }

    /// Consumes a cancel request: it is good for one statement.
    fn check(&self) -> Result<()> {
        self.check_terminated()?;
        if self.cancelled.load(Ordering::Acquire) {
            self.cancelled.store(false, Ordering::Release);
            return Err(Error::new(SqlState::QueryCanceled, "canceling statement due to user request"));
        }
        Ok(())
    }

    async fn until(&self, check: fn(&Self) -> Result<()>) -> Error {
        poll_fn(|task| {
            self.waker.register(task.waker());
            check(self).err().map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

/// The session's own side.
pub struct Interrupts {
    signal: Arc<Signal>,
    deadline: Option<Instant>,
    transaction_deadline: Option<Instant>,
}

impl Interrupts {
    pub fn new(signal: Arc<Signal>) -> Self {
        Self { signal, deadline: None, transaction_deadline: None }
    }

    pub fn restart_timer(&mut self, limit: Option<Duration>) {
        self.deadline = limit.map(|limit| Instant::now() + limit);
    }

    /// A timer that is running goes on, as long as there is a limit.
    pub fn limit_transaction(&mut self, limit: Option<Duration>) {
        self.transaction_deadline =
            limit.map(|limit| self.transaction_deadline.unwrap_or_else(|| Instant::now() + limit));
    }

    /// Drops a cancel request that came while nothing ran.
    pub fn forget_cancel(&self) {
        self.signal.cancelled.store(false, Ordering::Release);
    }

    pub fn check(&self) -> Result<()> {
        self.signal.check()?;
        let has_passed = |deadline: Option<Instant>| deadline.is_some_and(|deadline| deadline <= Instant::now());
        if has_passed(self.transaction_deadline) {
            return Err(transaction_timed_out());
        }
        if has_passed(self.deadline) { Err(timed_out()) } else { Ok(()) }
    }

    /// Waits for a reason to end the session.
    pub async fn terminated(&self) -> Error {
        let terminated = self.signal.until(Signal::check_terminated);
        let Some(deadline) = self.transaction_deadline else { return terminated.await };
        Box::pin(timeout_at(deadline, terminated)).await.unwrap_or_else(|_| transaction_timed_out())
    }

    pub async fn raised(&self) -> Error {
        tokio::select! {
            biased;
            reason = self.signal.until(Signal::check) => reason,
            () = expiry(self.transaction_deadline) => transaction_timed_out(),
            () = expiry(self.deadline) => timed_out(),
        }
    }

    /// Runs `work` until it is done or interrupted. Work that is done at once sets no timer.
    pub async fn guard<T>(&self, mut work: impl Future<Output = Result<T>> + Unpin) -> Result<T> {
        self.check()?;
        if let Poll::Ready(result) = futures::poll!(&mut work) {
            return result;
        }
        match select(work, Box::pin(self.raised())).await {
            Either::Left((result, _)) => result,
            Either::Right((reason, _)) => Err(reason),
        }
    }
}

async fn expiry(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => pending().await,
    }
}

fn transaction_timed_out() -> Error {
    Error::new(SqlState::TransactionTimeout, "terminating connection due to transaction timeout")
}

fn timed_out() -> Error {
    Error::new(SqlState::QueryCanceled, "canceling statement due to statement timeout")
}

/// A statement's flag for loops on other threads, which is raised when this is dropped.
#[derive(Default)]
pub struct StopOnDrop(Arc<AtomicBool>);

impl StopOnDrop {
    pub fn flag(&self) -> Arc<AtomicBool> {
        self.0.clone()
    }
}

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
