//! The faults. They overlap freely, may take away the majority, and each undoes itself after a while.

use std::sync::Arc;
use std::time::Duration;

use fulmar_raft::{Fault, Weather};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};

use super::machine::{Order, running};
use super::world::World;
use crate::tests::cluster::bucket::Trouble;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Harm {
    Kill,
    CutPower,
    Blackout,
    ShutDown,
    FailDisk,
    Pause,
    Isolate,
    Split,
    CutLinks,
    Storm,
    TroubleStore,
    StopStore,
    JumpClock,
    Snapshot,
    HandOver,
}

impl Harm {
    pub const ALL: [Self; 15] = [
        Self::Kill,
        Self::CutPower,
        Self::Blackout,
        Self::ShutDown,
        Self::FailDisk,
        Self::Pause,
        Self::Isolate,
        Self::Split,
        Self::CutLinks,
        Self::Storm,
        Self::TroubleStore,
        Self::StopStore,
        Self::JumpClock,
        Self::Snapshot,
        Self::HandOver,
    ];

    fn event(self) -> &'static str {
        match self {
            Self::Kill => "fault: a node is killed",
            Self::CutPower => "fault: a machine loses power",
            Self::Blackout => "fault: every machine loses power",
            Self::ShutDown => "fault: a node is shut down",
            Self::FailDisk => "fault: a disk fails",
            Self::Pause => "fault: a node is paused",
            Self::Isolate => "fault: a node is cut off",
            Self::Split => "fault: the network splits",
            Self::CutLinks => "fault: links are cut one way",
            Self::Storm => "fault: messages are dropped, delayed and duplicated",
            Self::TroubleStore => "fault: the store errs and stalls",
            Self::StopStore => "fault: the store stops",
            Self::JumpClock => "fault: a clock jumps",
            Self::Snapshot => "fault: logs are purged",
            Self::HandOver => "fault: the lead is handed over",
        }
    }
}

/// Returns once the last fault has been undone.
pub(super) async fn run(world: &Arc<World>) {
    let (end, mut faults) = (Instant::now() + world.plan.length, JoinSet::new());
    loop {
        sleep(world.time_up_to(world.plan.respite)).await;
        if Instant::now() >= end {
            break;
        }
        if world.dice().percent(70) {
            await_commit(world).await;
        }
        let harm = world.dice().pick(&world.plan.harms);
        faults.spawn(inflict(world.clone(), harm));
    }
    faults.join_all().await;
}

/// A commit is under way for a few milliseconds, which a fault at a random time would seldom hit.
async fn await_commit(world: &World) {
    if timeout(Duration::from_secs(1), world.proposer.subscribe().changed()).await.is_ok() {
        sleep(world.time_up_to(Duration::from_millis(10))).await;
    }
}

fn victim(world: &World) -> usize {
    let (leader, anyone) = (world.cluster().leader_now(), world.dice().pick(&world.machines.in_service()));
    world.dice().pick(&[leader.unwrap_or(anyone), *world.proposer.borrow(), anyone])
}

async fn inflict(world: Arc<World>, harm: Harm) {
    // Shorter than an election, longer than one, or longer than a lease.
    let longest = world.dice().pick(&[800, 4000, 4000, 13_000]);
    let (machine, time) = (victim(&world), world.time_up_to(Duration::from_millis(longest)));
    let (machines, network) = (&world.machines, &world.network);
    let address = |machine: usize| world.cluster().machines[machine].address.clone();
    world.note(harm.event(), format_args!("machine {machine}, for {time:?}"));
    match harm {
        Harm::Kill => machines.order(machine, Order::Kill(time)),
        Harm::CutPower => machines.order(machine, Order::CutPower(time)),
        Harm::ShutDown => machines.order(machine, Order::ShutDown(time)),
        Harm::Blackout => {
            for machine in machines.in_service() {
                machines.order(machine, Order::CutPower(world.time_up_to(time.min(Duration::from_secs(2)))));
            }
        }
        Harm::FailDisk => fail_disk(&world, machine, time).await,
        Harm::Pause => {
            network.pause(&address(machine));
            sleep(time).await;
            network.resume(&address(machine));
        }
        Harm::Isolate | Harm::Split | Harm::CutLinks => {
            let others = world.dice().some(machines.in_service(), 2);
            match harm {
                Harm::Isolate => world.cluster().isolate(&[machine]),
                Harm::Split => world.cluster().isolate(&[&others[..], &[machine]].concat()),
                _ => {
                    let [is_deaf, to_all] = [50, 50].map(|chance| world.dice().percent(chance));
                    let others = if to_all { machines.in_service() } else { others };
                    for other in others.into_iter().filter(|&other| other != machine) {
                        let (from, to) = if is_deaf { (other, machine) } else { (machine, other) };
                        network.cut(&address(from), &address(to));
                    }
                }
            }
            sleep(time).await;
            network.heal();
        }
        Harm::Storm => {
            let [drop_percent, late_percent, duplicate_percent] = [(); 3].map(|()| world.dice().pick(&[0, 3, 15]));
            let delay = Duration::from_millis(1)..=Duration::from_millis(world.dice().pick(&[3, 60]));
            network.set_weather(Weather { delay, drop_percent, late_percent, duplicate_percent, ..Weather::default() });
            sleep(time * 2).await;
            network.set_weather(Weather::default());
        }
        Harm::TroubleStore | Harm::StopStore => {
            let [failed_percent, late_percent, unanswered_percent] = [(); 3].map(|()| world.dice().pick(&[0, 5, 30]));
            let trouble = Trouble { failed_percent, late_percent, unanswered_percent };
            world.bucket.set_trouble(if harm == Harm::StopStore { Trouble::STOPPED } else { trouble });
            sleep(time).await;
            world.bucket.set_trouble(Trouble::default());
        }
        Harm::JumpClock => {
            let (clock, seconds) = (world.cluster().machines[machine].clock.clone(), world.dice().pick(&[2, 60, 3600]));
            clock.set_offset(world.dice().int(-seconds * 1_000_000..seconds * 1_000_000));
            sleep(time).await;
            clock.set_offset(0);
        }
        // Whoever is behind must then be sent a snapshot. Either may fail in the present company.
        Harm::Snapshot => {
            for database in machines.in_service().into_iter().filter_map(|machine| running(&world, machine)) {
                timeout(time, database.node().snapshot()).await.ok();
            }
        }
        Harm::HandOver => {
            let heir = world.dice().pick(&machines.in_service());
            if let Some((asked, heir)) = running(&world, machine).zip(running(&world, heir)) {
                timeout(time, asked.node().make_leader(heir.node().id())).await.ok();
            }
        }
    }
}

async fn fail_disk(world: &World, machine: usize, time: Duration) {
    let disk = world.cluster().machines[machine].disk.clone();
    let (changes, failed_before) = (world.dice().below(20) as u64, disk.failed_changes());
    let fault = world.dice().pick(&[Fault::Io, Fault::Full, Fault::Halt]);
    disk.fail_after(changes, fault);
    sleep(time).await;
    if fault == Fault::Halt && disk.failed_changes() > failed_before {
        world.machines.order(machine, Order::CutPower(Duration::ZERO));
    } else {
        disk.clear_fault();
    }
}
