//! Keeps the data servers outside Raft running, and harms each of them while it has a job in hand.
//!
//! The network's and the store's faults reach them as they do any node.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::client::OUTAGES;
use super::world::{PATIENCE, World, within};
use crate::DataServer;
use crate::tests::simulation::{Verdict, require};

const RESTART_DELAY: Duration = Duration::from_millis(500);
/// About as long as a job takes, most of it in requests to the store.
const JOB_TIME: Duration = Duration::from_millis(40);

#[derive(Clone, Copy)]
enum Mishap {
    Kill,
    ShutDown,
    Pause,
    Isolate,
    LoseStore,
}

pub(super) fn add(world: &Arc<World>, set: &str) {
    let (server, world) = (world.cluster().add_server(set), world.clone());
    tokio::spawn(async move { world.report(supervise(&world, server).await) });
}

async fn supervise(world: &World, server: usize) -> Verdict {
    loop {
        let join = world.dice().pick(&world.machines.in_service());
        let opening = world.cluster().open_server(server, join);
        // The machine that it was to join through may have been retired.
        let down_for = match timeout(PATIENCE / 4, opening).await {
            Ok(Ok(process)) => {
                world.note("data server started", format_args!("server {server}, node {}", process.depot().id()));
                world.cluster().servers[server].server = Some(process.clone());
                suffer(world, server, &process).await?
            }
            Ok(Err(error)) => {
                require(OUTAGES.contains(&error.state()), || format!("server {server} cannot start: {error:?}"))?;
                RESTART_DELAY
            }
            Err(_) => RESTART_DELAY,
        };
        count_work(world, server);
        world.cluster().kill_server(server);
        sleep(down_for).await;
    }
}

pub(super) fn count_work(world: &World, server: usize) {
    let work = world.cluster().work_of(server);
    world.trace.count("row encoded by a data server", work.rows_encoded);
    world.trace.count("row merged by a data server", work.rows_merged);
}

/// Returns when the process is to end, with the time for which it stays down.
async fn suffer(world: &World, server: usize, process: &DataServer) -> Verdict<Duration> {
    let (address, network) = (world.cluster().servers[server].address.clone(), &world.network);
    loop {
        sleep(world.time_up_to(2 * world.plan.respite)).await;
        while !world.is_calm() && world.cluster().work_of(server).jobs == 0 {
            sleep(JOB_TIME / 2).await;
        }
        sleep(world.time_up_to(JOB_TIME)).await;
        if world.is_calm() {
            return std::future::pending().await;
        }
        // Unnoticed, long enough to lose a job, or long enough for the job to lapse.
        let longest = Duration::from_millis(world.dice().pick(&[800, 3000, 8000]));
        let mishaps = [Mishap::Kill, Mishap::ShutDown, Mishap::Pause, Mishap::Isolate, Mishap::LoseStore];
        let (mishap, time) = (world.dice().pick(&mishaps), world.time_up_to(longest));
        let note = |event| world.note(event, format_args!("server {server}, for {time:?}"));
        match mishap {
            Mishap::Kill => {
                note("fault: a data server is killed");
                return Ok(time);
            }
            Mishap::ShutDown => {
                note("fault: a data server is shut down");
                return within(PATIENCE, "a data server's shutdown did not end", process.shutdown())
                    .await
                    .map(|()| time);
            }
            Mishap::Pause => {
                note("fault: a data server is paused");
                network.pause(&address);
                sleep(time).await;
                network.resume(&address);
            }
            Mishap::Isolate => {
                note("fault: a data server is cut off");
                network.isolate(&[&address]);
                sleep(time).await;
                network.heal();
            }
            Mishap::LoseStore => {
                note("fault: a data server loses the store");
                let store = world.cluster().servers[server].store.clone();
                store.kill();
                sleep(time).await;
                store.revive();
            }
        }
    }
}
