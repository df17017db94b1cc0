//! What must come true by itself once the faults have stopped.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use fulmar_state::Catalog;
use fulmar_types::key;
use tokio::time::{Instant, sleep};

use super::client::{Client, Operation};
use super::machine::{Order, running};
use super::operator::settled_members;
use super::servers::count_work;
use super::statement::Statement;
use super::world::{PATIENCE, World, within};
use crate::StoreLocation;
use crate::check::check_on;
use crate::tests::cluster::FOLDER;
use crate::tests::simulation::{Verdict, Violation};

pub(super) async fn check(world: &Arc<World>) -> Verdict {
    let machines = world.machines.in_service();
    let all_run = || machines.iter().all(|&machine| running(world, machine).is_some_and(|node| node.can_serve()));
    within(PATIENCE, "a node did not come back", world.until(all_run)).await?;
    within(PATIENCE, "a statement did not end", world.until(|| !world.machines.have_clients())).await?;
    within(PATIENCE, "the voters are not those with the meta role", settled_members(world)).await??;

    // Between them these take a lock of every kind, so none has been left behind.
    let statements =
        [Statement::Transfer, Statement::TakeTicket, Statement::Load, Statement::Erase, Statement::Rewrite];
    for (&machine, statement) in machines.iter().cycle().zip(statements) {
        succeed(world, machine, Operation::Write(statement)).await?;
    }
    for &machine in &machines {
        succeed(world, machine, Operation::Read).await?;
    }

    // An upload that lands very late is found only by the listing that is made every 60 lease timeouts.
    let deadline = Instant::now() + PATIENCE + world.plan.options.lease_timeout * 60;
    while let Some(unsettled) = unsettled(world).await {
        if Instant::now() > deadline {
            return Err(Violation(unsettled));
        }
        sleep(Duration::from_secs(1)).await;
    }
    succeed(world, machines[0], Operation::Read).await?;
    check_offline(world, &machines).await?;
    record_totals(world);
    Ok(())
}

async fn succeed(world: &Arc<World>, machine: usize, operation: Operation) -> Verdict {
    let (deadline, what) = (Instant::now() + PATIENCE, format!("{operation:?} on machine {machine}"));
    let mut last = None;
    while Instant::now() < deadline {
        if let Some(database) = running(world, machine) {
            let client = Client { world: world.clone(), machine, database };
            last = within(PATIENCE, &format!("{what} did not end"), client.attempt(operation)).await??;
            if last.is_none() {
                return Ok(());
            }
        }
        sleep(Duration::from_millis(500)).await;
    }
    Err(Violation(format!("no progress: {what} still fails with {last:?}")))
}

fn catalogs(world: &World) -> Vec<Arc<Catalog>> {
    world.cluster().running().map(|(_, database)| database.node().catalog()).collect()
}

/// What upkeep and replication have yet to do.
async fn unsettled(world: &World) -> Option<String> {
    let catalogs = catalogs(world);
    let Some(catalog) = catalogs.first().filter(|_| catalogs.len() == world.machines.in_service().len()) else {
        return Some("no progress: a node does not stay up".into());
    };
    if let Some(state) = catalog.states().find(|state| !state.fresh.rows().is_empty()) {
        return Some(format!("no progress: the rows of {} are not flushed", state.table.name));
    }
    let holders: Vec<_> = catalog.lease_holders().map(|(_, lease)| (lease.node, lease.on_duty)).collect();
    let members: BTreeSet<_> = catalog.cluster().members().map(|(id, _)| (id, true)).collect();
    if holders.len() != members.len() || BTreeSet::from_iter(holders.iter().copied()) != members {
        return Some(format!("no progress: the leases are those of {holders:?}, and the members {members:?}"));
    }
    let named: BTreeSet<_> = catalog.named_files().map(|file| file.id.to_string()).collect();
    let stored = world.bucket.files().await;
    if let Some(name) = named.difference(&stored).next() {
        return Some(format!("missing file: {name} is named and not stored"));
    }
    if let Some(name) = stored.difference(&named).next() {
        return Some(format!("leaked file: {name} is stored and not named"));
    }
    if world.bucket.requests().rewritten_by_another > 0 {
        return Some("two processes wrote files of one name".into());
    }
    if (0..world.plan.servers.len()).any(|server| world.cluster().work_of(server).jobs > 0) {
        return Some("no progress: a data server keeps a job".into());
    }
    if world.bucket.requests().under_way > 0 {
        return Some("no progress: the store is never left in peace".into());
    }
    let bytes: BTreeSet<_> = catalogs.iter().map(|catalog| postcard::to_stdvec(&**catalog).unwrap()).collect();
    if bytes.len() > 1 {
        return Some("the replicas differ".into());
    }
    bytes.iter().for_each(|bytes| world.trace.mix(key::hash(bytes)));
    None
}

/// `fulmar check` on any one node's folder, after all have been killed.
async fn check_offline(world: &World, machines: &[usize]) -> Verdict {
    for &machine in machines {
        world.machines.order(machine, Order::Retire);
    }
    world.until(|| world.cluster().running().next().is_none()).await;
    let machine = world.dice().pick(machines);
    let disk = Arc::new(world.cluster().machines[machine].disk.clone());
    let store = StoreLocation::objects(Arc::new(world.bucket.client()), "simulated");
    let report = check_on(Path::new(FOLDER), disk, &store).await?;
    report
        .faults
        .first()
        .map_or(Ok(()), |fault| Err(Violation(format!("the check of machine {machine} found: {fault}"))))
}

fn record_totals(world: &World) {
    let (traffic, requests, trace) = (world.network.traffic(), world.bucket.requests(), &world.trace);
    world.note("run ends", format_args!("{traffic:?}, {requests:?}"));
    world.cluster().machines.iter().for_each(|machine| trace.mix(machine.disk.fingerprint()));
    trace.count("commit unanswered, and found committed", world.ledger().unanswered_but_committed() as u64);
    (0..world.plan.servers.len()).for_each(|server| count_work(world, server));
    trace.count("message", traffic.sent);
    trace.count("message dropped", traffic.dropped);
    trace.count("message duplicated", traffic.duplicated);
    trace.count("message late", traffic.late);
    trace.count("store request", requests.sent);
    trace.count("store request failed", requests.failed);
    trace.count("store request late", requests.late);
    trace.count("store request unanswered", requests.unanswered);
}
