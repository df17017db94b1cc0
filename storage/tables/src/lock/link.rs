//! A follower's side: its one session with the leader, which carries the orders of all its transactions.
//!
//! One batch is under way at a time, and the orders given meanwhile make the next. Once a link is given up it sends
//! nothing more, and the leader releases its locks after it has ended the session in the log.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use fulmar_raft::{Node, Service};
use fulmar_state::{NodeId, Tenure};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::{sleep, timeout};

use super::BEATS_TO_EXPIRE;
use super::message::{Body, Call, Decision, GuestId, Order, Reply, Response, WaitId};

const MAX_BATCH_ORDERS: usize = 1024;
/// A call that has failed is repeated after this fraction of a beat.
const RETRIES_A_BEAT: u32 = 20;

/// With the position in the log that the root must reach before it acts on it.
pub(super) type Heard<T> = oneshot::Receiver<(T, u64)>;

pub(super) struct Link {
    pub tenure: Tenure,
    leader: NodeId,
    /// None once it is given up.
    pending: Mutex<Option<Pending>>,
    numbers: AtomicU64,
    is_given_up: AtomicBool,
    has_orders: Notify,
    given_up: Notify,
}

/// A transaction adds only a few orders before it waits for a reply, and a link that gets no reply is given up.
#[derive(Default)]
struct Pending {
    orders: VecDeque<(GuestId, Order)>,
    /// For the orders that have a reply, sent or not, oldest first.
    replies: VecDeque<oneshot::Sender<(Reply, u64)>>,
    waits: BTreeMap<WaitId, oneshot::Sender<(Decision, u64)>>,
}

impl Link {
    pub async fn open(node: &Node, leader: NodeId, beat: Duration) -> Option<Self> {
        let Body::Opened(tenure) = insist(node, leader, &Call::Open, beat).await?.body else { return None };
        Some(Self {
            tenure,
            leader,
            pending: Mutex::new(Some(Pending::default())),
            numbers: AtomicU64::new(0),
            is_given_up: AtomicBool::new(false),
            has_orders: Notify::new(),
            given_up: Notify::new(),
        })
    }

    /// Returns once the session has ended or the leader has stopped answering.
    pub async fn run(&self, node: &Node, beat: Duration) {
        tokio::select! {
            biased;
            () = self.given_up.notified() => {}
            _ = self.keep_sending(node, beat) => {}
            _ = self.keep_listening(node, beat) => {}
        }
    }

    async fn keep_sending(&self, node: &Node, beat: Duration) -> Option<()> {
        let mut number = 0;
        loop {
            let orders: Vec<_> =
                self.with_pending(|it| it.orders.drain(..it.orders.len().min(MAX_BATCH_ORDERS)).collect())?;
            if orders.is_empty() {
                self.has_orders.notified().await;
                continue;
            }
            number += 1;
            let batch = Call::Batch { tenure: self.tenure, number, orders };
            let Response { position, body: Body::Replies(replies) } = insist(node, self.leader, &batch, beat).await?
            else {
                return None;
            };
            for reply in replies {
                _ = self.with_pending(|pending| pending.replies.pop_front())??.send((reply, position));
            }
        }
    }

    async fn keep_listening(&self, node: &Node, beat: Duration) -> Option<()> {
        let mut heard = Vec::new();
        loop {
            let listen = Call::Listen { tenure: self.tenure, heard };
            let Response { position, body: Body::Ended(ended) } = insist(node, self.leader, &listen, beat).await?
            else {
                return None;
            };
            heard = ended.iter().map(|(wait, _)| *wait).collect();
            for (wait, decision) in ended {
                if let Some(waiter) = self.with_pending(|pending| pending.waits.remove(&wait))? {
                    _ = waiter.send((decision, position));
                }
            }
        }
    }

    pub fn next_number(&self) -> u64 {
        self.numbers.fetch_add(1, Relaxed)
    }

    /// For an order that has no reply.
    pub fn tell(&self, guest: GuestId, order: Order) {
        self.with_pending(|pending| pending.orders.push_back((guest, order)));
        self.has_orders.notify_one();
    }

    pub fn ask(&self, guest: GuestId, order: Order) -> Heard<Reply> {
        let (sender, reply) = oneshot::channel();
        self.with_pending(|pending| {
            pending.orders.push_back((guest, order));
            pending.replies.push_back(sender);
        });
        self.has_orders.notify_one();
        reply
    }

    /// To be called before the request is sent, since the end of its wait may overtake the reply that it is queued.
    pub fn expect(&self, wait: WaitId) -> Heard<Decision> {
        let (sender, decision) = oneshot::channel();
        self.with_pending(|pending| pending.waits.insert(wait, sender));
        decision
    }

    pub fn forget(&self, wait: WaitId) {
        self.with_pending(|pending| pending.waits.remove(&wait));
    }

    /// Ends every wait.
    pub fn give_up(&self) {
        self.is_given_up.store(true, Relaxed);
        self.pending.lock().take();
        self.given_up.notify_one();
    }

    pub fn is_given_up(&self) -> bool {
        self.is_given_up.load(Relaxed)
    }

    fn with_pending<T>(&self, change: impl FnOnce(&mut Pending) -> T) -> Option<T> {
        self.pending.lock().as_mut().map(change)
    }
}

/// Repeats a call until it is answered, for as long as the leader would keep a silent session.
async fn insist(node: &Node, leader: NodeId, call: &Call, beat: Duration) -> Option<Response> {
    let attempts = async {
        // The leader keeps a `Listen` for a beat on purpose.
        let mut allowed = if matches!(call, Call::Listen { .. }) { beat * 2 } else { beat };
        loop {
            match timeout(allowed, node.ask::<Call, Response>(leader, Service::Locks, call)).await {
                Ok(Ok(response)) => return response,
                Ok(Err(_)) => sleep(beat / RETRIES_A_BEAT).await,
                Err(_) => allowed += beat,
            }
        }
    };
    timeout(beat * BEATS_TO_EXPIRE, attempts).await.ok()
}
