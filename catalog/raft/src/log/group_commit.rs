//! The thread that owns the log's files. Appends that arrive during one sync share the next, so a lone commit
//! never waits for company.
//!
//! The first failure ends the thread. Nobody knows what a failed sync left on disk, so it is not retried and
//! nothing after it is acknowledged.
//!
//! A simulation has no second thread, so there each job starts a task that takes the same steps.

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
use crate::seam::host;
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
    runner: Runner,
}

enum Runner {
    Thread(Mutex<Option<JoinHandle<()>>>),
    Tasks(Arc<Mutex<Option<Worker>>>),
}

impl Writer {
    pub fn spawn(files: Files, witness_after: Duration) -> Result<Self> {
        let (jobs, queue) = mpsc::channel();
        let failure = Arc::new(OnceLock::new());
        let worker = Worker { files, queue, appends: Vec::new(), change: None, failure: Arc::clone(&failure) };
        if host::is_simulated() {
            return Ok(Self { jobs, failure, runner: Runner::Tasks(Arc::new(Mutex::new(Some(worker)))) });
        }
        let thread = thread::Builder::new().name("fulmar-log".into()).spawn(move || worker.serve(witness_after));
        let thread = thread.map_err(|cause| {
            Error::new(SqlState::InsufficientResources, format!("could not start the log's thread: {cause}"))
        })?;
        Ok(Self { jobs, failure, runner: Runner::Thread(Mutex::new(Some(thread))) })
    }

    /// Whether the job was queued. One that was not is dropped.
    fn send(&self, job: Job) -> bool {
        if let Runner::Tasks(worker) = &self.runner {
            let worker = Arc::clone(worker);
            tokio::spawn(async move { Worker::serve_queued(&worker) });
        }
        self.jobs.send(job).is_ok()
    }

    pub fn failure(&self) -> Option<Error> {
        self.failure.get().cloned()
    }

    /// The first failure stands.
    pub fn fail(&self, error: &Error) {
        self.failure.get_or_init(|| error.clone());
    }

    pub fn append(&self, records: Vec<Record>, flushed: IOFlushed<TypeConfig>) -> Result<()> {
        let sent = self.send(Job::Append(records, flushed));
        // A job sent while the thread is failing may never be answered.
        self.failure().map_or_else(|| sent.then_some(()).ok_or_else(stopped), Err)
    }

    /// Makes a change after every append that came before it.
    pub async fn run(&self, change: impl FnOnce(&mut Files) -> Result<()> + Send + 'static) -> Result<()> {
        let (done, finished) = oneshot::channel();
        // A job that cannot be sent is dropped, and `finished` reports that.
        self.send(Job::Run(Box::new(change), done));
        finished.await.map_err(|_| self.failure().unwrap_or_else(stopped))
    }

    pub fn stop(&self) {
        drop(self.jobs.send(Job::Stop));
        match &self.runner {
            Runner::Thread(thread) => {
                let mut thread = thread.lock();
                if thread.take().is_some_and(|thread| thread.join().is_err()) {
                    tracing::error!("the log's thread panicked");
                }
            }
            Runner::Tasks(worker) => Worker::serve_queued(worker),
        }
    }
}

fn stopped() -> Error {
    Error::new(SqlState::AdminShutdown, "the database system is shutting down")
}

struct Worker {
    files: Files,
    queue: Receiver<Job>,
    /// Those who wait for the job in hand.
    appends: Vec<IOFlushed<TypeConfig>>,
    change: Option<oneshot::Sender<()>>,
    failure: Arc<OnceLock<Error>>,
}

/// Why the worker ends: it was told to, or a change failed.
type End = Option<Error>;

impl Worker {
    fn serve(mut self, witness_after: Duration) {
        let mut needs_witness = false;
        let end = loop {
            let step = match self.queue.recv_timeout(if needs_witness { witness_after } else { Duration::MAX }) {
                Ok(job) => {
                    needs_witness |= matches!(job, Job::Append(..));
                    self.work(job)
                }
                Err(RecvTimeoutError::Disconnected) => Err(None),
                Err(RecvTimeoutError::Timeout) => {
                    // Recovery has to forgive damage in the last write, so let that be one which holds nothing.
                    needs_witness = false;
                    self.files.write(&[]).map_err(Some)
                }
            };
            if let Err(end) = step {
                break end;
            }
        };
        self.end(end);
    }

    fn serve_queued(slot: &Mutex<Option<Self>>) {
        let mut slot = slot.lock();
        let Some(mut worker) = slot.take() else { return };
        while let Ok(job) = worker.queue.try_recv() {
            if let Err(end) = worker.work(job) {
                return worker.end(end);
            }
        }
        *slot = Some(worker);
    }

    /// Does the job, and with an append all those that are queued behind it.
    fn work(&mut self, job: Job) -> Result<(), End> {
        let mut next = Some(job);
        let mut group = Vec::new();
        while let Some(Job::Append(records, flushed)) = next.take_if(|job| matches!(job, Job::Append(..))) {
            group.extend(records);
            self.appends.push(flushed);
            next = self.queue.try_recv().ok();
        }
        let change = match next {
            Some(Job::Run(change, done)) => {
                self.change = Some(done);
                Ok(Some(change))
            }
            Some(Job::Stop) => Err(None),
            Some(Job::Append(..)) | None => Ok(None),
        };
        if !self.appends.is_empty() {
            self.files.write(&group)?;
            self.appends.drain(..).for_each(|flushed| flushed.io_completed(Ok(())));
        }
        if let Some(change) = change? {
            change(&mut self.files)?;
            self.change.take().map(|done| done.send(()));
        }
        if self.files.is_sealed() { Err(None) } else { Ok(()) }
    }

    fn end(mut self, end: End) {
        let error = end.map_or_else(stopped, |error| {
            tracing::error!("the log has stopped: {error}");
            error.detail("The commit may or may not have been stored. No other is accepted until a restart.")
        });
        // Before anybody is woken, so that each finds the reason.
        let error = self.failure.get_or_init(|| error);
        self.appends.extend(self.queue.try_iter().filter_map(|job| match job {
            Job::Append(_, flushed) => Some(flushed),
            Job::Run(..) | Job::Stop => None,
        }));
        self.appends.drain(..).for_each(|flushed| flushed.io_completed(Err(io::Error::other(error.clone()))));
    }
}
