//! Lets only so many heavy queries run at once, and the others wait in the order that they came.
//!
//! It cannot deadlock, since a query that has a turn waits for nothing that another query could hold: it gives the
//! turn up when its rows are not read, and one that may wait for a lock takes none.

mod weight;

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fulmar_functions::SessionAccess;
use fulmar_types::{Error, Result, SqlState};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
pub use weight::{is_heavy, may_wait_for_lock};

/// This many may wait for each that may run.
const WAITING_FOR_EACH: usize = 32;
/// How long a query keeps its turn while nobody takes its rows.
const READER_PATIENCE: Duration = Duration::from_millis(500);

pub struct Admission {
    turns: Arc<Semaphore>,
    most_running: usize,
    waiting: AtomicUsize,
}

/// A heavy query's leave to run.
pub struct Turn {
    admission: Arc<Admission>,
    session: Option<Arc<dyn SessionAccess>>,
    permit: Option<OwnedSemaphorePermit>,
}

impl Admission {
    pub fn new(most_running: usize) -> Arc<Self> {
        Arc::new(Self { turns: Arc::new(Semaphore::new(most_running)), most_running, waiting: AtomicUsize::new(0) })
    }

    pub async fn admit(self: Arc<Self>, session: Option<Arc<dyn SessionAccess>>) -> Result<Turn> {
        let most_waiting = self.most_running * WAITING_FOR_EACH;
        let mut turn = Turn { admission: self, session, permit: None };
        turn.wait(most_waiting).await?;
        Ok(turn)
    }
}

impl Turn {
    /// Waits for the query's reader. If that takes long, it lets another query run, and then queues again.
    pub async fn awaiting_reader<T>(&mut self, reader: impl Future<Output = T>) -> Result<T> {
        let mut reader = std::pin::pin!(reader);
        if let Ok(outcome) = tokio::time::timeout(READER_PATIENCE, &mut reader).await {
            return Ok(outcome);
        }
        self.permit = None;
        let outcome = reader.await;
        // It has sent rows, and so is not refused.
        self.wait(usize::MAX).await?;
        Ok(outcome)
    }

    async fn wait(&mut self, most_waiting: usize) -> Result<()> {
        let Admission { turns, most_running, waiting } = &*self.admission;
        self.permit = turns.clone().try_acquire_owned().ok();
        if self.permit.is_some() {
            return Ok(());
        }
        let ahead = waiting.fetch_update(Relaxed, Relaxed, |ahead| (ahead < most_waiting).then_some(ahead + 1));
        ahead.map_err(|ahead| {
            Error::new(SqlState::InsufficientResources, "too many heavy queries are waiting")
                .detail(format!("The server runs {most_running} at a time, and {ahead} more are waiting."))
                .hint("Try again later, or raise --heavy-queries.")
        })?;
        self.session.iter().for_each(|session| session.show_queued(true));
        let _place = Place { waiting, session: self.session.as_deref() };
        self.permit = Some(turns.clone().acquire_owned().await.map_err(Error::internal)?);
        Ok(())
    }
}

/// A place in the queue. A cancelled query leaves by being dropped.
struct Place<'a> {
    waiting: &'a AtomicUsize,
    session: Option<&'a dyn SessionAccess>,
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.waiting.fetch_sub(1, Relaxed);
        self.session.iter().for_each(|session| session.show_queued(false));
    }
}
