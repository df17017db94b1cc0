//! The leader's side: takes locks on behalf of other roots, and takes them away from those that fall silent.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fulmar_raft::Node;
use fulmar_state::{Entry, LockSession, NodeId, TableId, Tenure};
use fulmar_types::Result;
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use tokio::sync::{Notify, oneshot, watch};
use tokio::time::{sleep, timeout};

use super::BEATS_TO_EXPIRE;
use super::message::{Body, Decision, GuestId, Order, Reply, WaitId};
use super::queue::Answer;
use super::request::Verdict;
use super::table::{Holder, LockTable, Step, Waiting};

pub(super) struct Keeper {
    pub table: Arc<LockTable>,
    sessions: Mutex<Sessions>,
    opened: Notify,
}

struct Sessions {
    by_number: BTreeMap<u64, Session>,
    last_number: u64,
}

struct Session {
    node: NodeId,
    /// Counted, not timed, so that a leader that has itself been stalled does not blame the roots.
    silent_beats: u32,
    last_batch: u64,
    last_replies: Vec<Reply>,
    waits: BTreeMap<WaitId, Wait>,
    holders: BTreeMap<GuestId, Arc<Holder>>,
    /// Kept until the root says that it has heard of them.
    ended_waits: watch::Sender<BTreeMap<WaitId, Decision>>,
}

struct Wait {
    _waiting: Waiting,
    holder: Arc<Holder>,
    at: usize,
    table: Option<TableId>,
}

impl Session {
    fn is_over(&self) -> bool {
        self.silent_beats >= BEATS_TO_EXPIRE
    }
}

impl Keeper {
    pub fn new(table: LockTable, last_session: u64) -> Self {
        let sessions = Mutex::new(Sessions { by_number: BTreeMap::new(), last_number: last_session });
        Self { table: Arc::new(table), sessions, opened: Notify::new() }
    }

    pub fn open(&self, node: NodeId) -> Body {
        let mut sessions = self.sessions.lock();
        sessions.last_number += 1;
        let number = sessions.last_number;
        let session = Session {
            node,
            silent_beats: 0,
            last_batch: 0,
            last_replies: Vec::new(),
            waits: BTreeMap::new(),
            holders: BTreeMap::new(),
            ended_waits: watch::Sender::default(),
        };
        sessions.by_number.insert(number, session);
        self.opened.notify_one();
        Body::Opened(Tenure { epoch: self.table.epoch, session: Some(LockSession { node, number }) })
    }

    pub fn carry_out(self: &Arc<Self>, tenure: Tenure, batch: u64, orders: Vec<(GuestId, Order)>) -> Body {
        let Some(mut session) = self.session(tenure) else { return Body::Gone };
        if batch == session.last_batch + 1 {
            let obey = |(guest, order)| self.obey(&mut session, tenure, guest, order);
            let replies = orders.into_iter().filter_map(obey).collect();
            (session.last_batch, session.last_replies) = (batch, replies);
        }
        // Nobody waits for the answer to an older batch.
        Body::Replies(session.last_replies.clone())
    }

    fn obey(self: &Arc<Self>, session: &mut Session, tenure: Tenure, guest: GuestId, order: Order) -> Option<Reply> {
        let holder = session.holders.entry(guest).or_insert_with(|| Arc::new(Holder::new(self.table.clone())));
        match order {
            Order::Acquire { wait, requests, patience } => {
                let (at, step) = holder.admit(&requests, patience);
                let (table, grants) = (requests.get(at).and_then(|request| request.table()), holder.grants());
                return Some(match step {
                    Step::Decided(verdict) => {
                        Reply::Decided(Decision { at, verdict, grants, closed_at: holder.closed_at(table) })
                    }
                    Step::Queued(_waiting, answer) => {
                        session.waits.insert(wait, Wait { _waiting, holder: holder.clone(), at, table });
                        tokio::spawn(self.clone().report(tenure, wait, answer));
                        Reply::Queued { at, grants }
                    }
                });
            }
            Order::Withdraw(wait) => {
                session.waits.remove(&wait);
                // The root may not have heard that its statement was sent back, and so keeps a place.
                holder.end_turn();
            }
            Order::RowsClosed(table, mode) => return Some(Reply::Rows(holder.rows_closed(table, mode))),
            Order::ReleaseSince(grants) => holder.release_since(grants),
            Order::EndTurn => holder.end_turn(),
            Order::NoteMiss { table, next_row } => holder.note_miss(table, next_row),
            Order::Reserve { table, deleted, next_row } => holder.reserve(table, &deleted, next_row),
            Order::HandOver { table, deleted, replacement } => {
                holder.hand_over(table, &deleted, || replacement.clone())
            }
            Order::ReleaseAll { committed } => {
                holder.release_all(committed);
                session.holders.remove(&guest);
            }
        }
        None
    }

    /// Tells the root when a wait has ended, unless it was withdrawn.
    async fn report(self: Arc<Self>, tenure: Tenure, id: WaitId, answer: oneshot::Receiver<Answer>) {
        let Ok(answer) = answer.await else { return };
        let mut sessions = self.sessions.lock();
        let Some(session) = tenure.session.and_then(|it| sessions.by_number.get_mut(&it.number)) else { return };
        if let Some(Wait { holder, at, table, .. }) = &session.waits.remove(&id) {
            let (verdict, grants, closed_at) = (Verdict::Answered(answer), holder.grants(), holder.closed_at(*table));
            session
                .ended_waits
                .send_modify(|ended| _ = ended.insert(id, Decision { at: *at, verdict, grants, closed_at }));
        }
    }

    /// Answers as soon as a wait has ended, or else after a beat.
    pub async fn listen(&self, tenure: Tenure, heard: &[WaitId], beat: Duration) -> Body {
        let Some(mut ended) = self.session(tenure).map(|session| {
            session.ended_waits.send_modify(|ended| heard.iter().for_each(|wait| _ = ended.remove(wait)));
            session.ended_waits.subscribe()
        }) else {
            return Body::Gone;
        };
        match timeout(beat, ended.wait_for(|ended| !ended.is_empty())).await {
            Ok(Ok(ended)) => Body::Ended(ended.iter().map(|(wait, decision)| (*wait, *decision)).collect()),
            Ok(Err(_)) => Body::Gone,
            Err(_) => Body::Ended(Vec::new()),
        }
    }

    /// Notes that the root has been heard from.
    fn session(&self, tenure: Tenure) -> Option<MappedMutexGuard<'_, Session>> {
        let is_ours = tenure.epoch == self.table.epoch && !self.table.is_given_up();
        let LockSession { node, number } = tenure.session.filter(|_| is_ours)?;
        let mut sessions = self.sessions.lock();
        // A root uses one session at a time, so it has been restarted or has given the earlier ones up.
        for (_, earlier) in sessions.by_number.range_mut(..number).filter(|(_, earlier)| earlier.node == node) {
            earlier.silent_beats = BEATS_TO_EXPIRE;
        }
        let session = MutexGuard::try_map(sessions, |all| all.by_number.get_mut(&number).filter(|it| !it.is_over()));
        session.ok().map(|mut session| {
            session.silent_beats = 0;
            session
        })
    }

    /// Ends silent sessions. Returns once the epoch is over, or fails if the log takes no entry.
    pub async fn watch_over(&self, node: &Node, beat: Duration) -> Result<()> {
        while node.catalog().lock_epoch() == self.table.epoch {
            while self.sessions.lock().by_number.is_empty() {
                self.opened.notified().await;
            }
            sleep(beat).await;
            for (session, holds_locks) in self.count_beat() {
                if holds_locks {
                    tracing::info!("releasing the locks that node {} held before it fell silent", session.node.0);
                    node.propose(Entry::EndLockSession { epoch: self.table.epoch, session }).await?;
                }
                let (ended, version) =
                    (self.sessions.lock().by_number.remove(&session.number), node.catalog().version());
                // A transaction may have committed and not lived to say so.
                ended.iter().flat_map(|it| it.holders.values()).for_each(|holder| holder.release_all(Some(version)));
            }
        }
        Ok(())
    }

    /// The sessions that are over, each with whether it has transactions.
    fn count_beat(&self) -> Vec<(LockSession, bool)> {
        let mut over = Vec::new();
        for (&number, session) in &mut self.sessions.lock().by_number {
            session.silent_beats += 1;
            if session.is_over() {
                session.waits.clear();
                over.push((LockSession { node: session.node, number }, !session.holders.is_empty()));
            }
        }
        over
    }
}
