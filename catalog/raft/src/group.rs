//! This node's Raft instance, and what is the same with or without peers: appending, snapshots and stopping.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use fulmar_state::{DEFAULT_SET, Enrolment, Entry, NodeId, Outcome, Refusal, Roles};
use fulmar_types::{Error, Result, SqlState};
use openraft::errors::RaftError;
use openraft::{BasicNode, Config, LogIdOptionExt, Raft, SnapshotPolicy, StepDownPolicy};
use tokio::sync::{Mutex, Semaphore, watch};
use tokio::time::timeout;

use crate::cluster::{Peers, no_majority};
use crate::envelope;
use crate::folder::Folder;
use crate::identity::{Identity, Peering};
use crate::log::Log;
use crate::proposal::Proposal;
use crate::state_machine::StateMachine;
use crate::tuning::{RELEASE, Tuning};
use crate::type_config::TypeConfig;

const MAX_ENTRY_BYTES: usize = 1 << 30;
/// Proposals beyond this wait their turn. A larger one goes alone.
const MAX_BYTES_IN_FLIGHT: usize = 64 << 20;

pub struct Group {
    pub id: NodeId,
    pub raft: Raft<TypeConfig, StateMachine>,
    pub machine: StateMachine,
    pub log: Log,
    pub tuning: Tuning,
    folder: Folder,
    has_peering: bool,
    bytes_in_flight: Semaphore,
    /// Why this node will commit nothing more.
    failure: watch::Sender<Option<Error>>,
    /// Held for a snapshot and for shutdown, so that no file is written once the folder is released.
    is_shut_down: Mutex<bool>,
}

impl Group {
    pub async fn start(folder: Folder, log: Log, machine: StateMachine, peers: Peers, tuning: Tuning) -> Result<Self> {
        let (id, has_peering, timing) = (peers.id(), peers.peering().is_some(), tuning.timing);
        let millis = |duration: Duration| duration.as_millis() as u64;
        let config = Config {
            cluster_name: "fulmar".into(),
            // A single server has nobody to hear from or to reassure, so when idle it sets no timer.
            enable_tick: has_peering,
            heartbeat_interval: millis(timing.heartbeat),
            election_timeout_min: millis(timing.election_min()),
            election_timeout_max: millis(timing.election_max()),
            enable_pre_vote: Some(true),
            // A leader that has lost its majority falls silent, or those who still hear it would elect nobody.
            quorum_loss_probe_interval: Some(millis(timing.election_max() * 2)),
            backoff: format!("{}ms ...{}ms", millis(timing.retry()), millis(timing.heartbeat)),
            max_payload_entries: 4096,
            // The commit index is not stored. An election finds it again.
            enable_leader_restore: Some(false),
            // Leadership moves only once the read leases are back, which openraft knows nothing of.
            removed_leader_step_down: StepDownPolicy::Never,
            // Otherwise a follower restored from an old copy would stop the leader. Its enrolment refuses it.
            allow_log_reversion: Some(true),
            snapshot_policy: SnapshotPolicy::Never,
            max_in_snapshot_log_to_keep: 0,
            ..Config::default()
        };
        let config = Arc::new(config.validate().map_err(|e| stopped(&log, e))?);
        let address = peers.peering().map(|peering| peering.advertise.clone()).unwrap_or_default();
        let raft = Raft::new(id.0, config, peers, log.clone(), machine.clone()).await.map_err(|e| stopped(&log, e))?;
        if id == NodeId::FOUNDER && !raft.is_initialized().await.map_err(|e| stopped(&log, e))? {
            raft.initialize(BTreeMap::from([(id.0, BasicNode::new(address))])).await.map_err(|e| stopped(&log, e))?;
        } else if !has_peering {
            let voters =
                raft.with_raft_state(|state| state.membership_state.effective().voter_ids().collect::<Vec<_>>());
            if voters.await.map_err(|e| stopped(&log, e))? != [id.0] {
                return Err(needs_peering());
            }
            raft.trigger().elect(false).await.map_err(|e| stopped(&log, e))?;
        }
        let (bytes_in_flight, failure) = (Semaphore::new(MAX_BYTES_IN_FLIGHT), watch::Sender::new(None));
        let is_shut_down = Mutex::new(false);
        Ok(Self { id, raft, machine, log, tuning, folder, has_peering, bytes_in_flight, failure, is_shut_down })
    }

    pub fn failure(&self) -> Option<Error> {
        self.log.failure().or_else(|| self.failure.borrow().clone())
    }

    pub fn check_running(&self) -> Result<()> {
        self.failure().map_or(Ok(()), Err)
    }

    /// The first failure stands.
    pub fn fail(&self, error: Error) -> Error {
        self.failure.send_modify(|failure| *failure = failure.take().or_else(|| Some(error.clone())));
        self.failure().unwrap_or(error)
    }

    pub async fn failed(&self) -> Error {
        let mut failure = self.failure.subscribe();
        let failure = failure.wait_for(Option::is_some).await.ok().and_then(|failure| failure.clone());
        failure.unwrap_or_else(shutting_down)
    }

    pub fn stopped(&self, cause: impl Display) -> Error {
        self.fail(stopped(&self.log, cause))
    }

    /// Appends to this node's own log and waits until the entry is applied. 57P03 if this node does not lead, or
    /// ceased to before it knew the outcome.
    pub async fn append(&self, proposal: Proposal, adds_data: bool) -> Result<Option<Outcome>> {
        let bytes = proposal.entry.len();
        let turn = self.bytes_in_flight.acquire_many(bytes.min(MAX_BYTES_IN_FLIGHT) as u32).await;
        let _turn = turn.map_err(|_| if self.has_peering { no_majority() } else { shutting_down() })?;
        self.check_running()?;
        // An append cannot be taken back, so one that fails stops the log. A refusal here harms nothing.
        let in_flight = (MAX_BYTES_IN_FLIGHT - self.bytes_in_flight.available_permits()).max(bytes);
        self.folder.require_space(in_flight as u64 + self.tuning.headroom_bytes / if adds_data { 1 } else { 2 })?;
        match self.raft.client_write(proposal).await {
            Ok(response) => Ok(response.data),
            Err(RaftError::APIError(_)) if self.has_peering => Err(no_majority()),
            Err(error) => Err(self.stopped(error)),
        }
    }

    /// For a leader's own entry, which is never sent again.
    pub async fn append_own(&self, entry: Entry) -> Result<Outcome> {
        let (proposal, adds_data) = (Proposal { origin: None, entry: encode(&entry)? }, entry.adds_data());
        drop(entry);
        let outcome = self.append(proposal, adds_data).await?;
        outcome.ok_or_else(|| Error::internal("a proposal was applied without an outcome"))
    }

    pub fn require_space(&self, bytes: u64) -> Result<()> {
        self.folder.require_space(bytes + self.tuning.headroom_bytes)
    }

    /// `followers` gives those that are up the time to fetch the entries up to a position, before these are purged.
    pub async fn snapshot<F: Future<Output = ()>>(&self, followers: impl FnOnce(u64) -> F) -> Result<()> {
        let _exclusive = self.is_shut_down.lock().await;
        self.machine.clear_backlog();
        self.require_space(0)?;
        // Covering all that the older segments hold lets the purge delete them whole.
        let covered = self.log.start_segment().await?;
        let wait = self.raft.wait(None);
        self.unless_held_up(wait.applied_index_at_least(covered, "snapshot")).await?;
        let saved = self.machine.save_snapshot().await?.meta.last_log_id;
        if self.log.purged() < saved {
            followers(saved.next_index()).await;
            self.raft.trigger().snapshot().await.map_err(|e| self.stopped(e))?;
            self.unless_held_up(wait.metrics(|metrics| metrics.purged >= saved, "purge")).await?;
        }
        Ok(())
    }

    /// Peers can keep an entry from being applied or purged for any length of time. That only leaves more log.
    async fn unless_held_up<T, E: Display>(&self, wait: impl Future<Output = Result<T, E>>) -> Result<()> {
        let ended =
            if self.has_peering { timeout(self.tuning.timing.probe(), wait).await.ok() } else { Some(wait.await) };
        ended.transpose().map(drop).map_err(|e| self.stopped(e))
    }

    /// Seals the log and releases the folder.
    pub async fn shutdown(&self) -> Result<()> {
        let mut is_shut_down = self.is_shut_down.lock().await;
        if std::mem::replace(&mut *is_shut_down, true) {
            return Ok(());
        }
        // Lets the proposals in flight learn their outcome.
        self.unless_held_up(self.bytes_in_flight.acquire_many(MAX_BYTES_IN_FLIGHT as u32)).await?;
        self.bytes_in_flight.close();
        self.fail(shutting_down());
        self.raft.shutdown().await.map_err(|e| stopped(&self.log, e))?;
        self.log.seal().await
    }
}

pub fn enrolment(identity: Identity, peering: Option<&Peering>, tuning: &Tuning) -> Enrolment {
    Enrolment {
        token: identity.token,
        start: identity.start,
        address: peering.map(|peering| peering.advertise.clone()).unwrap_or_default(),
        roles: peering.map_or(Roles::ALL, |peering| peering.roles),
        site: peering.map(|peering| peering.site.clone()).unwrap_or_default(),
        is_standby: identity.is_standby,
        set: peering.map_or(DEFAULT_SET, |peering| &peering.set).into(),
        release: RELEASE.into(),
        levels: tuning.levels(),
    }
}

pub fn encode(entry: &Entry) -> Result<Bytes> {
    let bytes = envelope::encode(entry, Vec::new())?;
    if bytes.len() > MAX_ENTRY_BYTES {
        return Err(Error::new(SqlState::ProgramLimitExceeded, "commit is too large for the log")
            .detail(format!("It has {} bytes, and the limit is {MAX_ENTRY_BYTES}.", bytes.len())));
    }
    Ok(bytes.into_boxed_slice().into())
}

/// The result of a change to the cluster.
pub fn accepted(outcome: Outcome) -> Result<()> {
    match outcome {
        Outcome::Refused(Refusal::Cluster(error)) => Err(error),
        _ => Ok(()),
    }
}

pub fn needs_peering() -> Error {
    Error::new(SqlState::ObjectNotInPrerequisiteState, "this data folder belongs to a cluster of several nodes")
        .hint("Pass --cluster-listen. To make it a single server again, first drop the other nodes.")
}

pub fn shutting_down() -> Error {
    Error::new(SqlState::AdminShutdown, "the database system is shutting down")
}

/// openraft keeps only the text of a storage error, so prefer the log's own, which has its SQLSTATE.
fn stopped(log: &Log, cause: impl Display) -> Error {
    log.failure().unwrap_or_else(|| Error::internal(format!("the catalog's Raft group has stopped: {cause}")))
}
