//! Keeps a node running on each machine, as a service manager would, with clients that die with it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use fulmar_state::Roles;
use futures::future::try_join_all;
use parking_lot::Mutex;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::time::sleep;

use super::client::{Client, OUTAGES};
use super::world::{PATIENCE, World, within};
use crate::Database;
use crate::tests::simulation::{Verdict, plant, require};

const CLIENTS: usize = 3;
const RESTART_DELAY: Duration = Duration::from_millis(500);

/// Most say for how long the machine stays down.
#[derive(Clone, Copy, Debug)]
pub(super) enum Order {
    Kill(Duration),
    CutPower(Duration),
    ShutDown(Duration),
    Wipe,
    Retire,
}

#[derive(Default)]
pub(super) struct Machines {
    /// Of those that are not retired.
    orders: Mutex<BTreeMap<usize, UnboundedSender<Order>>>,
    admits_clients: AtomicBool,
    with_clients: Arc<AtomicUsize>,
}

impl Machines {
    pub fn in_service(&self) -> Vec<usize> {
        self.orders.lock().keys().copied().collect()
    }

    pub fn order(&self, machine: usize, order: Order) {
        let mut orders = self.orders.lock();
        orders.get(&machine).map(|orders| orders.send(order));
        if matches!(order, Order::Retire) {
            orders.remove(&machine);
        }
    }

    pub fn admit_clients(&self) {
        self.admits_clients.store(true, Relaxed);
    }

    pub fn have_clients(&self) -> bool {
        self.with_clients.load(Relaxed) > 0
    }
}

pub(super) fn add(world: &Arc<World>, roles: Roles) -> usize {
    let (world, (sender, orders)) = (world.clone(), unbounded_channel());
    let machine = world.cluster().add(roles);
    world.machines.orders.lock().insert(machine, sender);
    tokio::spawn(async move { world.report(supervise(&world, machine, orders).await) });
    machine
}

async fn supervise(world: &Arc<World>, machine: usize, mut orders: UnboundedReceiver<Order>) -> Verdict {
    let (mut down_for, mut founds) = (Duration::ZERO, machine == 0);
    loop {
        let order = tokio::select! {
            biased;
            order = orders.recv() => order.unwrap_or(Order::Retire),
            ended = live(world, machine, down_for, founds) => {
                ended?;
                world.dice().pick(&[Order::Kill(RESTART_DELAY), Order::CutPower(RESTART_DELAY)])
            }
        };
        if let (Order::ShutDown(_), Some(database)) = (order, running(world, machine)) {
            let stopped = within(PATIENCE, "a shutdown did not end", database.shutdown()).await?;
            world.note("node shut down", format_args!("machine {machine}, {stopped:?}"));
        }
        let cluster = &mut *world.cluster();
        cluster.machines[machine].disk.clear_fault();
        match order {
            Order::Kill(_) | Order::ShutDown(_) | Order::Retire => cluster.kill(machine),
            Order::CutPower(_) => cluster.cut_power(machine),
            Order::Wipe => cluster.wipe(machine),
        }
        match order {
            Order::Kill(time) | Order::CutPower(time) | Order::ShutDown(time) => down_for = time,
            Order::Wipe => (down_for, founds) = (RESTART_DELAY, false),
            Order::Retire => return Ok(()),
        }
    }
}

pub(super) fn running(world: &World, machine: usize) -> Option<Database> {
    world.cluster().machines[machine].database.clone()
}

/// One process, until it fails.
async fn live(world: &Arc<World>, machine: usize, after: Duration, founds: bool) -> Verdict {
    sleep(after).await;
    let others = world.machines.in_service().into_iter().filter(|&other| other != machine && !founds);
    let join = world.dice().any(others);
    let opening = world.cluster().open(machine, join);
    let database = match opening.await {
        Ok(database) => database,
        Err(error) => {
            world.note("start failed", format_args!("machine {machine}, {error}"));
            return require(OUTAGES.contains(&error.state()), || format!("machine {machine} cannot start: {error:?}"));
        }
    };
    world.note("node started", format_args!("machine {machine}, node {}", database.node().id()));
    plant::infect(&database);
    world.cluster().machines[machine].database = Some(database.clone());

    let serve = async {
        world.until(|| world.machines.admits_clients.load(Relaxed)).await;
        let busy = Busy::new(&world.machines.with_clients);
        let client = || Client { world: world.clone(), machine, database: database.clone() };
        try_join_all((0..CLIENTS).map(|_| client().keep_working())).await?;
        drop(busy);
        std::future::pending().await
    };
    let watch = async {
        loop {
            sleep(RESTART_DELAY).await;
            if let Some(failure) = database.failure() {
                break failure;
            }
        }
    };
    let failure = tokio::select! {
        biased;
        verdict = serve => return verdict,
        failure = watch => failure,
    };
    world.note("node failed", format_args!("machine {machine}, {failure}"));
    require(OUTAGES.contains(&failure.state()), || format!("machine {machine} stopped: {failure:?}"))
}

/// Counts for as long as it lives.
struct Busy(Arc<AtomicUsize>);

impl Busy {
    fn new(count: &Arc<AtomicUsize>) -> Self {
        count.fetch_add(1, Relaxed);
        Self(count.clone())
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}
