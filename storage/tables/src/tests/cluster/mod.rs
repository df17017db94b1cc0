//! Several databases as one cluster, on a simulated network, simulated disks and one simulated bucket.
//!
//! Run it inside [`fulmar_raft::simulate_seed`], where time passes only while every task waits, so that a sleep of a
//! minute costs no more than the work that is done in it.

pub(crate) mod bucket;
mod chaos;
mod commits;
mod delegation;
mod locks;
mod servers;
mod sites;
mod upkeep;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fulmar_raft::{Clock, Fault, Peering, SimulatedDisk, SimulatedNetwork, salt};
use fulmar_state::Roles;
use fulmar_types::Result;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::time::{Instant, sleep};

use self::bucket::{Bucket, Client};
use self::servers::ServerMachine;
use super::simulation::plant;
use super::small_options;
use crate::{Database, Options, StoreLocation};

const FOLDER: &str = "/data";

/// Sizes at which a few hundred rows take every path, with upkeep in the background.
pub(crate) fn cluster_options() -> Options {
    Options { tick: Duration::from_millis(250), cache_bytes: 4 << 20, cache_disk_bytes: 0, ..small_options() }
}

/// Machines are numbered from 0, in the order in which they were added.
pub(crate) struct Cluster {
    pub network: SimulatedNetwork,
    pub bucket: Bucket,
    pub machines: Vec<Machine>,
    pub servers: Vec<ServerMachine>,
    /// For the next start of any machine.
    pub options: Options,
    founded: Instant,
}

pub(crate) struct Machine {
    pub address: String,
    /// Those that it joins with.
    pub roles: Roles,
    pub disk: SimulatedDisk,
    pub clock: Arc<WallClock>,
    /// While it runs.
    pub database: Option<Database>,
    pub store: Client,
}

impl Cluster {
    /// Every node has every role, and machine 0 leads.
    pub async fn start(nodes: usize, options: Options) -> Self {
        Self::with_roles(&vec![Roles::ALL; nodes], options).await
    }

    pub async fn with_roles(roles: &[Roles], options: Options) -> Self {
        let mut cluster = Self::empty(options);
        for &roles in roles {
            let machine = cluster.add(roles);
            cluster.restart(machine).await;
        }
        cluster
    }

    pub fn empty(options: Options) -> Self {
        let (network, bucket) = (SimulatedNetwork::new(salt()), Bucket::new(salt()));
        Self { network, bucket, machines: Vec::new(), servers: Vec::new(), options, founded: Instant::now() }
    }

    /// A machine with an empty disk that does not run yet.
    pub fn add(&mut self, roles: Roles) -> usize {
        self.machines.push(Machine {
            address: format!("node{}:7000", self.machines.len()),
            roles,
            disk: SimulatedDisk::default(),
            clock: Arc::new(WallClock { started: self.founded, offset_micros: AtomicI64::new(0) }),
            database: None,
            store: self.bucket.client(),
        });
        self.machines.len() - 1
    }

    pub fn database(&self, machine: usize) -> Database {
        self.machines[machine].database.clone().expect("the machine runs")
    }

    pub fn running(&self) -> impl Iterator<Item = (usize, &Database)> {
        self.machines.iter().enumerate().filter_map(|(at, machine)| Some((at, machine.database.as_ref()?)))
    }

    /// The running machine that leads in the highest term. It may be cut off and about to be replaced.
    pub fn leader_now(&self) -> Option<usize> {
        let leaders = self.running().filter(|(_, database)| database.node().is_leader());
        leaders.max_by_key(|(_, database)| database.node().leader().map(|leader| leader.term)).map(|(at, _)| at)
    }

    /// Cuts these machines off from the other machines, though not from the bucket. `network.heal()` undoes it.
    pub fn isolate(&self, machines: &[usize]) {
        self.network.isolate(&Vec::from_iter(machines.iter().map(|&at| self.machines[at].address.as_str())));
    }

    /// As `kill -9`. What is left of the process, in tasks or in clones of its database, can reach nothing.
    pub fn kill(&mut self, machine: usize) {
        self.stop(machine, SimulatedDisk::after_kill);
    }

    pub fn cut_power(&mut self, machine: usize) {
        self.stop(machine, |disk| disk.after_power_loss(salt()));
    }

    /// Kills the machine and gives it an empty disk.
    pub fn wipe(&mut self, machine: usize) {
        self.stop(machine, |_| SimulatedDisk::default());
    }

    fn stop(&mut self, machine: usize, survivor: impl FnOnce(&SimulatedDisk) -> SimulatedDisk) {
        let machine = &mut self.machines[machine];
        let survivor = survivor(&machine.disk);
        std::mem::replace(&mut machine.disk, survivor).fail_after(0, Fault::Halt);
        self.network.kill(&machine.address);
        machine.store.kill();
        machine.database = None;
    }

    /// Starts a machine that does not run, and waits until it serves. That takes a majority.
    pub async fn restart(&mut self, machine: usize) {
        self.restart_all(&[machine]).await;
    }

    pub async fn restart_all(&mut self, machines: &[usize]) {
        let opening: Vec<_> = machines.iter().map(|&machine| self.open(machine, self.any_other(machine))).collect();
        for (&machine, opened) in machines.iter().zip(futures::future::join_all(opening).await) {
            self.machines[machine].database = Some(opened.unwrap());
        }
    }

    fn any_other(&self, machine: usize) -> Option<usize> {
        self.running().map(|(at, _)| at).find(|&at| at != machine)
    }

    /// Begins a process. It is for the caller to keep the database in [`Machine::database`].
    pub fn open(&mut self, machine: usize, join: Option<usize>) -> BoxFuture<'static, Result<Database>> {
        let join = join.map(|other| self.machines[other].address.clone());
        let machine = &mut self.machines[machine];
        machine.store = self.bucket.client();
        let transport = self.network.transport(&machine.address);
        let options = Options {
            peering: Some(Peering {
                transport,
                set: fulmar_state::DEFAULT_SET.into(),
                advertise: machine.address.clone(),
                join,
                roles: machine.roles,
                site: Default::default(),
            }),
            store: StoreLocation::objects(Arc::new(machine.store.clone()), "simulated"),
            ..self.options.clone()
        };
        let (disk, clock) = (plant::disk(&machine.disk), machine.clock.clone());
        async move { Database::open_on(Path::new(FOLDER), disk, clock, options).await }.boxed()
    }
}

/// Runs with simulated time, and jumps when told to.
#[derive(Debug)]
pub(crate) struct WallClock {
    started: Instant,
    offset_micros: AtomicI64,
}

impl WallClock {
    /// Some years after the epoch, so that no jump leads before it.
    const START_MICROS: i64 = 800_000_000_000_000;

    /// How far it is ahead of the true time, or if negative behind.
    pub fn set_offset(&self, micros: i64) {
        self.offset_micros.store(micros, Relaxed);
    }
}

impl Clock for WallClock {
    fn now(&self) -> i64 {
        Self::START_MICROS + self.started.elapsed().as_micros() as i64 + self.offset_micros.load(Relaxed)
    }
}

/// Waits for up to two minutes of simulated time.
pub(crate) async fn until(what: &str, holds: impl Fn() -> bool) {
    for _ in 0..6000 {
        if holds() {
            return;
        }
        sleep(Duration::from_millis(20)).await;
    }
    panic!("it never came true that {what}");
}
