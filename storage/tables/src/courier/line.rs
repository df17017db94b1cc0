//! A root's calls to one data server: errands that wait together travel together.
//!
//! The line also notices first when its server stops. A call that is overdue, with nothing heard since it left, makes
//! the line *silent*, and it stays so until any call or ping is answered. Lookups go elsewhere meanwhile.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use bytes::Bytes;
use fulmar_raft::Service;
use fulmar_state::NodeId;
use fulmar_types::Result;
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout};

use super::message::{Reply, malformed};
use crate::database::Shared;

/// With this many calls under way and not overdue, errands wait for the next.
const PROMPT_CALLS: usize = 2;
const MAX_CALL_ERRANDS: usize = 256;
const FIRST_PATIENCE: Duration = Duration::from_millis(10);
const MIN_PATIENCE: Duration = Duration::from_millis(1);
const MAX_PATIENCE: Duration = Duration::from_secs(1);
const PING_RETRY: Duration = Duration::from_millis(100);

pub(super) struct Line {
    queue: mpsc::UnboundedSender<Job>,
    pub server: Arc<Server>,
}

struct Job {
    errand: Bytes,
    answer: oneshot::Sender<Result<Bytes>>,
}

/// What the line knows of its other end.
pub(super) struct Server {
    pub id: NodeId,
    shared: Arc<Shared>,
    pub counts: Counts,
    replies: AtomicU64,
    usual: Mutex<Option<Latency>>,
    silent_since: Mutex<Option<Instant>>,
    is_pinged: AtomicBool,
}

#[derive(Default)]
pub(super) struct Counts {
    pub seeks: AtomicU64,
    pub errands: AtomicU64,
    pub calls: AtomicU64,
    pub hedges: AtomicU64,
    pub failures: AtomicU64,
    pub descriptions: AtomicU64,
}

/// Smoothed as TCP smooths its round trips.
#[derive(Clone, Copy)]
struct Latency {
    mean: Duration,
    deviation: Duration,
}

impl Latency {
    fn patience(self) -> Duration {
        // An errand may wait for one call before it leaves with the next.
        (2 * self.mean + 4 * self.deviation).clamp(MIN_PATIENCE, MAX_PATIENCE)
    }

    /// One stall must not teach it to wait for the next.
    fn with(usual: Option<Self>, sample: Duration) -> Self {
        let sample = sample.min(2 * usual.map_or(FIRST_PATIENCE, Self::patience));
        let Self { mean, deviation } = usual.unwrap_or(Self { mean: sample, deviation: sample / 2 });
        Self { mean: (7 * mean + sample) / 8, deviation: (3 * deviation + mean.abs_diff(sample)) / 4 }
    }
}

impl Line {
    /// Its task ends when it is dropped.
    pub fn open(id: NodeId, shared: Arc<Shared>, runtime: &Handle) -> Self {
        let server = Arc::new(Server {
            id,
            shared,
            counts: Counts::default(),
            replies: AtomicU64::new(0),
            usual: Mutex::default(),
            silent_since: Mutex::default(),
            is_pinged: AtomicBool::new(false),
        });
        let (queue, jobs) = mpsc::unbounded_channel();
        runtime.spawn(server.clone().keep_calling(jobs));
        Self { queue, server }
    }

    /// An errand whose receiver is dropped before it leaves is not sent.
    pub fn send(&self, errand: Bytes) -> oneshot::Receiver<Result<Bytes>> {
        let (answer, receiver) = oneshot::channel();
        // If the node is stopping, the receiver says so.
        self.queue.send(Job { errand, answer }).ok();
        receiver
    }
}

impl Server {
    /// How long an answer may take before it is slower than usual.
    pub fn patience(&self) -> Duration {
        self.usual.lock().map_or(FIRST_PATIENCE, Latency::patience)
    }

    pub fn silent_for(&self) -> Option<Duration> {
        self.silent_since.lock().map(|since| since.elapsed())
    }

    async fn keep_calling(self: Arc<Self>, mut queue: mpsc::UnboundedReceiver<Job>) {
        let turns = Arc::new(Semaphore::new(PROMPT_CALLS));
        while let Ok(turn) = turns.clone().acquire_owned().await {
            let mut jobs = Vec::new();
            if queue.recv_many(&mut jobs, MAX_CALL_ERRANDS).await == 0 {
                return;
            }
            jobs.retain(|job| !job.answer.is_closed());
            if !jobs.is_empty() {
                tokio::spawn(self.clone().call(jobs, turn));
            }
        }
    }

    async fn call(self: Arc<Self>, jobs: Vec<Job>, turn: OwnedSemaphorePermit) {
        let (errands, waiting): (Vec<_>, Vec<_>) = jobs.into_iter().map(|job| (job.errand, job.answer)).unzip();
        self.counts.calls.fetch_add(1, Relaxed);
        self.counts.errands.fetch_add(errands.len() as u64, Relaxed);
        let (started, replies) = (Instant::now(), self.replies.load(Relaxed));
        let mut call = self.shared.node.ask::<_, Reply>(self.id, Service::Lookups, &errands);
        let prompt = timeout(self.patience(), &mut call).await;
        drop(turn);
        let reply = match prompt {
            Ok(reply) => reply,
            Err(_) => {
                self.suspect(self.replies.load(Relaxed) == replies);
                call.await
            }
        };
        match reply.and_then(|reply| if reply.answers.len() == waiting.len() { Ok(reply) } else { Err(malformed()) }) {
            Ok(Reply { answers, was_light }) => {
                let (latency, has_failed) = (started.elapsed(), answers.iter().any(Result::is_err));
                self.note_reply();
                waiting.into_iter().zip(answers).for_each(|(waiter, answer)| drop(waiter.send(answer)));
                let mut usual = self.usual.lock();
                *usual = Some(Latency::with(*usual, latency));
                drop(usual);
                if has_failed {
                    self.note_failure();
                } else if was_light {
                    self.shared.fleet.note(self.id, Ok(latency));
                }
            }
            Err(error) => {
                self.suspect(true);
                self.note_failure();
                waiting.into_iter().for_each(|waiter| drop(waiter.send(Err(error.clone()))));
            }
        }
    }

    fn note_reply(&self) {
        self.replies.fetch_add(1, Relaxed);
        *self.silent_since.lock() = None;
    }

    fn note_failure(&self) {
        self.counts.failures.fetch_add(1, Relaxed);
        self.shared.fleet.note(self.id, Err(()));
    }

    fn note_silence(&self) {
        self.silent_since.lock().get_or_insert_with(Instant::now);
    }

    /// A ping tells a server that is reading its store from one that has stopped.
    fn suspect(self: &Arc<Self>, is_silent: bool) {
        if is_silent {
            self.note_silence();
        }
        if !self.is_pinged.swap(true, Relaxed) {
            tokio::spawn(self.clone().keep_pinging());
        }
    }

    /// Until it answers, or the catalog no longer has it up.
    async fn keep_pinging(self: Arc<Self>) {
        let node = &self.shared.node;
        while node.failure().is_none() && node.catalog().is_up(self.id) && !self.answers_ping().await {
            self.note_silence();
            sleep(PING_RETRY).await;
        }
        // In this order, so that no silence is left without a ping to end it.
        self.is_pinged.store(false, Relaxed);
        self.note_reply();
    }

    async fn answers_ping(&self) -> bool {
        let mut ping = pin!(self.shared.node.ask::<_, Reply>(self.id, Service::Lookups, &Vec::<Bytes>::new()));
        if let Ok(reply) = timeout(self.patience(), &mut ping).await {
            return reply.is_ok();
        }
        self.note_silence();
        ping.await.is_ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patience_follows_the_usual_latency_and_not_one_stall() {
        let after = |usual, millis, calls| {
            (0..calls).fold(usual, |usual, _| Some(Latency::with(usual, Duration::from_millis(millis))))
        };
        let patience = |usual: Option<Latency>| usual.unwrap().patience().as_millis();
        let quick = after(None, 1, 100);
        assert_eq!(patience(quick), 2);
        assert!(patience(after(quick, 1000, 1)) < 8);
        assert!((100..110).contains(&patience(after(quick, 50, 100))));
    }
}
