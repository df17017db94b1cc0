//! Tells the leader that this data server lives, and looks for another leader when that fails.

use std::sync::Arc;

use fulmar_state::{old_copy, removed};
use fulmar_types::Result;
use futures::FutureExt;
use futures::future::select_ok;
use tokio::time::{Instant, sleep, timeout};

use super::{Post, contacts};
use crate::cluster::message::Request;
use crate::cluster::no_majority;
use crate::cluster::peers::{cause, unanswered};
use crate::cluster::pulses::{Beat, Echo, Replicas, digest};

/// Several, so that waiting for one that is silent does not use up the time that a new leader allows.
const ASKED_AT_ONCE: usize = 3;
const LAST_ATTEMPTS: usize = 3;

impl Post {
    pub(super) async fn keep_beating(self: Arc<Self>) {
        let (mut turn, mut told) = (self.peers.id().0 as usize, Instant::now());
        while self.failure.borrow().is_none() {
            let had_leader = self.leader.lock().is_some();
            match self.beat(turn, false).await {
                Ok(replicas) => {
                    // Before it counts as noted, so that a server that was once ready needs no --join.
                    self.remember(replicas).await;
                    told = Instant::now();
                    self.noted_at.send_replace(Some(told));
                    sleep(self.timing.pulse()).await;
                }
                Err(_) if had_leader => {}
                Err(error) => {
                    if told.elapsed() >= self.timing.patience {
                        tracing::warn!("waiting for the cluster: {error}");
                        told = Instant::now();
                    }
                    turn = turn.wrapping_add(ASKED_AT_ONCE);
                    sleep(self.timing.heartbeat).await;
                }
            }
        }
    }

    /// If none arrives, the leader ends the lease in time.
    pub(super) async fn beat_for_the_last_time(&self) {
        let attempts = async {
            for attempt in 0..LAST_ATTEMPTS {
                let has_failed = self.failure.borrow().is_some();
                if has_failed || self.beat(attempt * ASKED_AT_ONCE, true).await.is_ok() {
                    return;
                }
                sleep(self.timing.retry()).await;
            }
        };
        timeout(self.timing.alive(), attempts).await.ok();
    }

    async fn remember(&self, replicas: Option<Replicas>) {
        let Some(replicas) = replicas else { return };
        self.record.lock().replicas = replicas;
        if let Err(error) = self.save().await {
            tracing::warn!("could not record the addresses of the other nodes: {error}");
        }
    }

    /// `turn` says whom to ask if the leader is not known.
    async fn beat(&self, turn: usize, is_last: bool) -> Result<Option<Replicas>> {
        let leader = self.leader.lock().clone();
        let (beat, asked) = {
            let record = self.record.lock();
            let mut asked = leader.map_or_else(|| contacts(&record, &self.peering), |leader| vec![leader]);
            let first = turn.checked_rem(asked.len()).ok_or_else(no_majority)?;
            asked.rotate_left(first);
            asked.truncate(ASKED_AT_ONCE);
            (Beat { start: record.identity.start, known: digest(&record.replicas)?, is_last }, asked)
        };
        let noted = select_ok(asked.into_iter().map(|address| self.beat_at(address, beat).boxed())).await;
        *self.leader.lock() = noted.as_ref().ok().map(|((leader, _), _)| leader.clone());
        noted.map(|((_, replicas), _)| replicas)
    }

    /// Follows one referral. Gives the leader's address too.
    async fn beat_at(&self, mut address: String, beat: Beat) -> Result<(String, Option<Replicas>)> {
        let request = Request::Beat(beat);
        for _ in 0..2 {
            let answer = timeout(self.timing.probe(), self.peers.call_at(&address, None, &request)).await;
            match answer.map_err(|_| unanswered(&address))?.map_err(cause)? {
                Ok(Echo::Noted(replicas)) => return Ok((address, replicas)),
                Ok(Echo::AskAt(leader)) => address = leader,
                Err(error) => {
                    if error == removed() || error == old_copy(self.peers.id()) {
                        self.fail(error.clone());
                    }
                    return Err(error);
                }
            }
        }
        Err(no_majority())
    }
}
