//! One run: what its tasks share, and its course from founding the cluster to the last check.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::time::Duration;

use fulmar_raft::SimulatedNetwork;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::client::{Client, Stop};
use super::ledger::{Ledger, Tag};
use super::machine::Machines;
use super::plan::Plan;
use super::{ending, nemesis, operator, servers};
use crate::tests::cluster::Cluster;
use crate::tests::cluster::bucket::Bucket;
use crate::tests::simulation::dice::Dice;
use crate::tests::simulation::trace::Trace;
use crate::tests::simulation::{Verdict, Violation, require};

/// How long anything may take once the faults have stopped. The slowest is a request that the store never answers.
pub(super) const PATIENCE: Duration = Duration::from_secs(120);

pub(super) struct World {
    pub plan: Plan,
    pub network: SimulatedNetwork,
    pub bucket: Bucket,
    pub machines: Machines,
    pub trace: Trace,
    /// The machine that last sent a commit on its way.
    pub proposer: watch::Sender<usize>,
    cluster: Mutex<Cluster>,
    dice: Mutex<Dice>,
    ledger: Mutex<Ledger>,
    last_tag: AtomicI64,
    is_calm: AtomicBool,
    started: Instant,
    violations: UnboundedSender<Violation>,
}

impl World {
    pub async fn run(plan: Plan, dice: Dice, trace: Trace) -> Verdict {
        let cluster = Cluster::empty(plan.options.clone());
        let (violations, mut reported) = unbounded_channel();
        let world = Arc::new(Self {
            plan,
            network: cluster.network.clone(),
            bucket: cluster.bucket.clone(),
            machines: Machines::default(),
            trace,
            proposer: watch::Sender::new(0),
            cluster: Mutex::new(cluster),
            dice: Mutex::new(dice),
            ledger: Mutex::default(),
            last_tag: AtomicI64::new(0),
            is_calm: AtomicBool::new(false),
            started: Instant::now(),
            violations,
        });
        let verdict = tokio::select! {
            biased;
            Some(violation) = reported.recv() => Err(violation),
            verdict = world.course() => verdict,
        };
        // Handlers and transports hold each other until their process is killed.
        let cluster = &mut *world.cluster();
        (0..cluster.machines.len()).for_each(|machine| cluster.kill(machine));
        (0..cluster.servers.len()).for_each(|server| cluster.kill_server(server));
        verdict.map_err(|Violation(why)| Violation(format!("at {:.3?}, {why}", world.started.elapsed())))
    }

    async fn course(self: &Arc<Self>) -> Verdict {
        let plan = &self.plan;
        self.note(if plan.roles.len() == 3 { "run on 3 nodes" } else { "run on 5 nodes" }, format_args!("{plan:?}"));
        let (at_first, later) = plan.roles.split_at(if plan.grows { 1 } else { plan.roles.len() });
        for &roles in at_first {
            within(PATIENCE, "a node did not join", operator::join(self, roles)).await?;
        }
        plan.servers.iter().for_each(|set| servers::add(self, set));
        let database = self.cluster().database(0);
        match (Client { world: self.clone(), machine: 0, database }).create_schema().await {
            Ok(()) => self.machines.admit_clients(),
            Err(Stop::Error(error)) => return Err(error.into()),
            Err(Stop::Violation(violation)) => return Err(violation),
        }

        let harm = async {
            nemesis::run(self).await;
            self.is_calm.store(true, Relaxed);
            self.note("faults stop", "");
            sleep(PATIENCE).await;
        };
        let operate = async {
            operator::run(self, later).await?;
            self.until(|| self.is_calm()).await;
            Verdict::Ok(())
        };
        tokio::select! {
            biased;
            verdict = operate => verdict?,
            () = harm => return Err(Violation("no progress: a change of members did not end".into())),
        }
        ending::check(self).await
    }

    pub fn cluster(&self) -> MutexGuard<'_, Cluster> {
        self.cluster.try_lock().expect("a run has one thread, so waiting would not help")
    }

    pub fn dice(&self) -> Dice {
        Dice::new(self.dice.lock().seed())
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.try_lock().expect("a run has one thread, so waiting would not help")
    }

    pub fn next_tag(&self) -> Tag {
        self.last_tag.fetch_add(1, Relaxed)
    }

    /// Whether the faults have stopped.
    pub fn is_calm(&self) -> bool {
        self.is_calm.load(Relaxed)
    }

    pub fn time_up_to(&self, longest: Duration) -> Duration {
        Duration::from_millis(1 + self.dice().below(longest.as_millis() as usize) as u64)
    }

    pub fn note(&self, event: &'static str, detail: impl Display) {
        self.trace.note(event, format_args!("at {:.3?}, {detail}", self.started.elapsed()));
    }

    /// Ends the run if the verdict is a violation.
    pub fn report(&self, verdict: Verdict) {
        verdict.err().map(|violation| self.violations.send(violation));
    }

    pub async fn until(&self, holds: impl Fn() -> bool) {
        while !holds() {
            sleep(Duration::from_millis(100)).await;
        }
    }

    /// A client knows of this version. From this instant no node may be ready to serve an older one.
    pub fn learn(&self, version: u64) -> Verdict {
        self.ledger().learn(version);
        self.cluster().running().try_for_each(|(machine, database)| {
            let (is_current, its) = (database.is_current(Duration::ZERO), database.node().catalog().version());
            require(!is_current || its >= version, || {
                format!("stale read: machine {machine} would serve version {its} once {version} is known")
            })
        })
    }
}

pub(super) async fn within<T>(limit: Duration, otherwise: &str, work: impl Future<Output = T>) -> Verdict<T> {
    timeout(limit, work).await.map_err(|_| Violation(format!("no progress: {otherwise}")))
}
