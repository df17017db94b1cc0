//! The threads that take slow work off a connection's thread, which other connections share.

use std::any::Any;
use std::num::NonZero;
use std::ops::Deref;
use std::pin::Pin;
use std::task::{Context, Poll};

use fulmar_types::{Error, Result, SqlState};
use futures::channel::oneshot;
use futures::future::BoxFuture;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;

/// The stack that a thread needs to parse, bind and plan the deepest statement that the parser accepts.
pub const STACK_BYTES: usize = 8 << 20;
/// The most data to copy, convert or store on a connection's thread.
pub const INLINE_BYTES: usize = 64 << 10;

#[derive(Clone)]
pub struct Workers {
    runtime: Handle,
    pub cores: usize,
}

impl Workers {
    pub fn on_current_runtime() -> Self {
        Self { runtime: Handle::current(), cores: std::thread::available_parallelism().map_or(1, NonZero::get) }
    }

    pub fn compute<T: Send + 'static>(&self, work: impl FnOnce() -> Result<T> + Send + 'static) -> Task<T> {
        Task(self.runtime.spawn_blocking(work))
    }

    pub fn spawn<T: Send + 'static>(&self, work: impl Future<Output = Result<T>> + Send + 'static) -> Task<T> {
        Task(self.runtime.spawn(work))
    }

    /// As [`Self::spawn`], but the work goes on if the result is dropped, and any executor may wait for it.
    pub fn detach<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
    ) -> BoxFuture<'static, Result<T>> {
        let (sender, receiver) = oneshot::channel();
        self.runtime.spawn(async move { drop(sender.send(work.await)) });
        Box::pin(async { receiver.await.unwrap_or_else(|_| Err(shutting_down())) })
    }

    /// Runs the work wherever it is awaited. If the caller gives up, a worker finishes it.
    pub fn see_through<T: Send + 'static>(&self, work: BoxFuture<'static, T>) -> SeenThrough<'_, T> {
        SeenThrough { workers: self, work: Some(work) }
    }
}

pub struct SeenThrough<'a, T: Send + 'static> {
    workers: &'a Workers,
    /// Absent once it has ended or panicked.
    work: Option<BoxFuture<'static, T>>,
}

impl<T: Send + 'static> Future for SeenThrough<'_, T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        let mut work = self.work.take().expect("a future is not polled after it has ended");
        let poll = work.as_mut().poll(context);
        self.work = poll.is_pending().then_some(work);
        poll
    }
}

impl<T: Send + 'static> Drop for SeenThrough<'_, T> {
    fn drop(&mut self) {
        if let Some(work) = self.work.take() {
            self.workers.runtime.spawn(work);
        }
    }
}

/// Work under way. Dropping it abandons the work, and a panic in it is an error.
pub struct Task<T>(JoinHandle<Result<T>>);

impl<T> Future for Task<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        Pin::new(&mut self.0).poll(context).map(|joined| {
            joined.unwrap_or_else(|error| match error.try_into_panic() {
                Ok(panic) => Err(panic_error(&*panic)),
                Err(_) => Err(shutting_down()),
            })
        })
    }
}

fn shutting_down() -> Error {
    Error::new(SqlState::AdminShutdown, "the database system is shutting down")
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// A tree that, if it came of a long text, takes too long to free on a connection's thread.
pub struct Bulky<T: Send + 'static> {
    /// Present until the drop.
    value: Option<T>,
    text_bytes: usize,
}

impl<T: Send + 'static> Bulky<T> {
    pub fn new(value: T, text_bytes: usize) -> Self {
        Self { value: Some(value), text_bytes }
    }
}

impl<T: Send + 'static> Deref for Bulky<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.value.as_ref().expect("only the drop takes the value")
    }
}

impl<T: Send + 'static> Drop for Bulky<T> {
    fn drop(&mut self) {
        if self.text_bytes > INLINE_BYTES
            && let Ok(runtime) = Handle::try_current()
        {
            let value = self.value.take();
            runtime.spawn_blocking(move || drop(value));
        }
    }
}

/// What a client is told of a caught panic.
pub fn panic_error(panic: &(dyn Any + Send)) -> Error {
    let reason = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
    Error::internal(format_args!("internal error: {}", reason.unwrap_or("a thread panicked")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn work_that_is_seen_through_outlives_its_caller() {
        let workers = Workers::on_current_runtime();
        let ((go, gone), (end, ended)) = (oneshot::channel(), oneshot::channel());
        let mut work = workers.see_through(Box::pin(async move { end.send(gone.await) }));
        assert!(futures::poll!(&mut work).is_pending());
        drop(work);
        go.send(7).unwrap();
        assert_eq!(ended.await, Ok(Ok(7)));
    }
}
