//! The thread that owns the log's files. Appends that arrive during one sync share the next, so a lone commit
//! never waits for company.
//!
//! The first failure ends the thread. Nobody knows what a failed sync left on disk, so it is not retried and
//! nothing after it is acknowledged.

use std::io;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use fulmar_types::{Error, Result, SqlState};
use openraft::storage::IOFlushed;
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::files::Files;
use super::segment::Record;
use crate::type_config::TypeConfig;

type Change = Box<dyn FnOnce(&mut Files) -> Result<()> + Send>;

enum Job {
    Append(Vec<Record>, IOFlushed<TypeConfig>),
    Run(Change, oneshot::Sender<()>),
    Stop,
}

pub struct Writer {
    /// Bounded by the proposals in flight, which the node limits.
    jobs: Sender<Job>,
    failure: Arc<OnceLock<Error>>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl Writer {
    pub fn spawn(mut files: Files, witness_after: Duration) -> Result<Self> {
        let (jobs, queue) = mpsc::channel();
        let failure = Arc::new(OnceLock::new());
        let reported = Arc::clone(&failure);
        let body = move || {
            let mut waiting = Waiting::default();
            let error = match serve(&mut files, &queue, &mut waiting, witness_after) {
                Ok(()) => stopped(),
                Err(error) => {
                    tracing::error!("the log has stopped: {error}");
                    error.detail("The commit may or may not have been stored. No other is accepted until a restart.")
                }
            };
            // Before anybody is woken, so that each finds the reason.
            let error = reported.get_or_init(|| error);
            waiting.appends.extend(queue.try_iter().filter_map(|job| match job {
                Job::Append(_, flushed) => Some(flushed),
                Job::Run(..) | Job::Stop => None,
            }));
            waiting.appends.into_iter().for_each(|flushed| flushed.io_completed(Err(io::Error::other(error.clone()))));
        };
        let thread = thread::Builder::new().name("fulmar-log".into()).spawn(body).map_err(|cause| {
            Error::new(SqlState::InsufficientResources, format!("could not start the log's thread: {cause}"))
        })?;
        Ok(Self { jobs, failure, thread: Mutex::new(Some(thread)) })
    }

    pub fn failure(&self) -> Option<Error> {
        self.failure.get().cloned()
    }

    pub fn append(&self, records: Vec<Record>, flushed: IOFlushed<TypeConfig>) -> Result<()> {
        let sent = self.jobs.send(Job::Append(records, flushed));
        // A job sent while the thread is failing may never be answered.
        self.failure().map_or_else(|| sent.map_err(|_| stopped()), Err)
    }

    /// Makes a change after every append that came before it.
    pub async fn run(&self, change: impl FnOnce(&mut Files) -> Result<()> + Send + 'static) -> Result<()> {
        let (done, finished) = oneshot::channel();
        // A job that cannot be sent is dropped, and `finished` reports that.
        drop(self.jobs.send(Job::Run(Box::new(change), done)));
        finished.await.map_err(|_| self.failure().unwrap_or_else(stopped))
    }

    pub fn stop(&self) {
        let mut thread = self.thread.lock();
        drop(self.jobs.send(Job::Stop));
        if thread.take().is_some_and(|thread| thread.join().is_err()) {
            tracing::error!("the log's thread panicked");
        }
    }
}

fn stopped() -> Error {
    Error::new(SqlState::AdminShutdown, "the database system is shutting down")
}

/// Those who wait for the job in hand.
#[derive(Default)]
struct Waiting {
    appends: Vec<IOFlushed<TypeConfig>>,
    change: Option<oneshot::Sender<()>>,
}

fn serve(files: &mut Files, queue: &Receiver<Job>, waiting: &mut Waiting, witness_after: Duration) -> Result<()> {
    let mut needs_witness = false;
    while !files.is_sealed() {
        let mut next = match queue.recv_timeout(if needs_witness { witness_after } else { Duration::MAX }) {
            Ok(job) => Some(job),
            Err(RecvTimeoutError::Disconnected) => break,
            Err(RecvTimeoutError::Timeout) => {
                // Recovery has to forgive damage in the last write, so let that be one which holds nothing.
                files.write(&[])?;
                needs_witness = false;
                continue;
            }
        };

        let mut group = Vec::new();
        while let Some(Job::Append(records, flushed)) = next.take_if(|job| matches!(job, Job::Append(..))) {
            group.extend(records);
            waiting.appends.push(flushed);
            next = queue.try_recv().ok();
        }
        if !waiting.appends.is_empty() {
            files.write(&group)?;
            waiting.appends.drain(..).for_each(|flushed| flushed.io_completed(Ok(())));
            needs_witness = true;
        }

        match next {
            Some(Job::Run(change, done)) => {
                waiting.change = Some(done);
                change(files)?;
                waiting.change.take().map(|done| done.send(()));
            }
            Some(Job::Stop) => break,
            Some(Job::Append(..)) | None => {}
        }
    }
    Ok(())
}
