//! Commits an entry from any node: sends it to whoever leads, again and again, until it is applied here.

use std::sync::Arc;

use fulmar_state::{Entry, Outcome};
use fulmar_types::{Error, Result, SqlState};
use tokio::time::{Instant, sleep, timeout};

use super::message::{Forwarded, Request, decode};
use super::{Replica, no_majority};
use crate::CallError;
use crate::group::{encode, shutting_down};
use crate::proposal::{Origin, Proposal};

impl Replica {
    /// With no entry, it only tells the replicas which of this node's proposals it has given up.
    pub async fn propose(self: &Arc<Self>, entry: Option<Entry>) -> Result<Outcome> {
        let (adds_data, changes_answers) = entry.as_ref().map(|it| (it.adds_data(), it.changes_answers())).unzip();
        let entry = entry.map(|entry| encode(&entry)).transpose()?.unwrap_or_default();
        self.group.check_running()?;
        let mut ticket = self.group.machine.awaited().issue();
        let (node, start) = (self.group.id, self.group.machine.identity().start);
        let forwarded = Forwarded {
            proposal: Proposal {
                origin: Some(Origin { node, start, number: ticket.number, floor: ticket.floor }),
                entry,
            },
            adds_data: adds_data.unwrap_or(false),
            changes_answers: changes_answers.unwrap_or(false),
        };
        let mut may_be_in_a_log = false;
        let error = tokio::select! {
            biased;
            Ok(outcome) = &mut ticket.outcome => return Ok(outcome),
            error = self.send_until_refused(forwarded, &mut may_be_in_a_log) => error,
            error = self.out_of_patience() => error,
        };
        if !may_be_in_a_log {
            return Err(error);
        }
        Err(Error::new(SqlState::TransactionResolutionUnknown, "the outcome of the commit is unknown")
            .detail(format!("It was sent to the leader, and then: {}.", error.fields().message)))
    }

    /// Ends only if the leader will not take it.
    async fn send_until_refused(self: &Arc<Self>, forwarded: Forwarded, may_be_in_a_log: &mut bool) -> Error {
        let mut leaders = self.watch_leader();
        let mut limit = self.timing.delivery(forwarded.proposal.entry.len());
        let (patience, mut refused_since) = (self.timing.patience, None);
        loop {
            let leader = *leaders.borrow_and_update();
            let mut pause = self.timing.retry();
            // A node that knows it is cut off sends nothing, so that it can say for sure that nothing was committed.
            if let Some(leader) = leader.filter(|_| !self.reads.is_failing()) {
                let before = std::mem::replace(may_be_in_a_log, true);
                let send = async {
                    if leader.node == self.group.id {
                        return Ok(self.append_forwarded(forwarded.clone()).await);
                    }
                    self.peers.call(leader.node, &Request::Propose(forwarded.clone())).await
                };
                let sent = tokio::select! {
                    biased;
                    sent = timeout(limit, send) => sent,
                    _ = leaders.changed() => continue,
                };
                match sent {
                    Ok(Ok(Ok(()))) => pause = limit,
                    Ok(Ok(Err(error))) if error.state() == SqlState::DiskFull => {
                        *may_be_in_a_log = before;
                        return error;
                    }
                    Ok(Err(CallError::NotSent(_) | CallError::Refused(_))) => *may_be_in_a_log = before,
                    Ok(Ok(Err(error))) if refused_since.get_or_insert_with(Instant::now).elapsed() > patience * 2 => {
                        return error;
                    }
                    Ok(Ok(Err(_)) | Err(CallError::Lost(_))) => {}
                    // A leader that is only slow should not be buried in copies.
                    Err(_) => limit = limit.saturating_mul(2),
                }
                if pause != limit {
                    self.reads.probe_now();
                }
            }
            timeout(pause, leaders.changed()).await.ok();
        }
    }

    /// An entry that cannot be decoded would stop every replica, at every start.
    pub(super) async fn receive_proposal(self: &Arc<Self>, forwarded: Forwarded) -> Result<()> {
        if self.is_leader() && !forwarded.proposal.entry.is_empty() {
            decode::<Entry>(&forwarded.proposal.entry)?;
        }
        self.append_forwarded(forwarded).await
    }

    async fn append_forwarded(self: &Arc<Self>, forwarded: Forwarded) -> Result<()> {
        self.append_between_leases(forwarded).await.map(drop)
    }

    /// For a leader's own entry, which is never sent again.
    pub(super) async fn append_as_leader(self: &Arc<Self>, entry: Entry) -> Result<Outcome> {
        let proposal = Proposal { origin: None, entry: encode(&entry)? };
        let forwarded = Forwarded { proposal, adds_data: false, changes_answers: entry.changes_answers() };
        self.append_between_leases(forwarded).await?.ok_or_else(no_majority)
    }

    async fn append_between_leases(self: &Arc<Self>, forwarded: Forwarded) -> Result<Option<Outcome>> {
        if !self.is_leader() {
            return Err(no_majority());
        }
        let replica = Arc::clone(self);
        // A task of its own, because no lease may be granted until the entry is applied, whether anyone waits or not.
        let appended = self.runtime.spawn(async move {
            let append = async {
                let _writing = if forwarded.changes_answers { Some(replica.begin_write().await) } else { None };
                replica.group.append(forwarded.proposal, forwarded.adds_data).await
            };
            let outcome = tokio::select! {
                biased;
                outcome = append => outcome,
                error = replica.group.failed() => Err(error),
            };
            // A log that failed may have passed the entry on first, so its error must not read as a refusal.
            outcome.map_err(|error| if replica.group.failure().is_some() { no_majority() } else { error })
        });
        appended.await.map_err(|_| shutting_down())?
    }

    pub async fn fence(self: &Arc<Self>) -> Result<()> {
        if self.peers.peering().is_none() {
            self.group.check_running()?;
            return self.group.raft.write_blank().await.map(drop).map_err(|e| self.group.stopped(e));
        }
        // A replica skips what is below the floor, which moves only past proposals that have ended.
        let (awaited, began) = (self.group.machine.awaited(), Instant::now());
        let later = awaited.next();
        while awaited.floor() < later {
            if began.elapsed() > self.timing.patience * 2 {
                return Err(no_majority());
            }
            sleep(self.timing.retry()).await;
        }
        self.propose(None).await.map(drop)
    }
}
