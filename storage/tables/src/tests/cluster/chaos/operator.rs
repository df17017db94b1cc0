//! Changes the members while the faults go on: one change at a time, each repeated until it has taken effect.

use std::sync::Arc;
use std::time::Duration;

use fulmar_raft::NodeStatus;
use fulmar_state::{NodeId, Roles};
use fulmar_types::{Result, SqlState};
use tokio::time::{sleep, timeout};

use super::client::OUTAGES;
use super::machine::{self, Order, running};
use super::world::World;
use crate::Database;
use crate::tests::simulation::{Verdict, Violation};

/// After this long the operator tries another node, since this one may have been killed.
const ATTEMPT: Duration = Duration::from_secs(8);

/// A change is refused, or only recorded, while nodes that it needs are down.
const NOT_YET: [SqlState; 2] = [SqlState::ObjectNotInPrerequisiteState, SqlState::StatementCompletionUnknown];

pub(super) async fn run(world: &Arc<World>, late_joiners: &[Roles]) -> Verdict {
    for &roles in late_joiners {
        sleep(world.time_up_to(Duration::from_secs(2))).await;
        join(world, roles).await;
    }
    loop {
        sleep(world.time_up_to(Duration::from_secs(4))).await;
        if world.is_calm() || !world.plan.changes_members {
            return Ok(());
        }
        change(world).await?;
    }
}

pub(super) async fn join(world: &Arc<World>, roles: Roles) {
    let machine = machine::add(world, roles);
    world.until(|| running(world, machine).is_some()).await;
    world.note("member joined", format_args!("machine {machine} as {roles}"));
}

async fn change(world: &Arc<World>) -> Verdict {
    let members = settled_members(world).await?;
    let (member, kind) = (world.dice().pick(&members), world.dice().below(4));
    let machine = world.cluster().machines.iter().position(|machine| machine.address == member.address).unwrap();
    let roles = world.dice().pick(&["root,meta,data", "root,meta", "meta", "root", "root,data"]).parse()?;
    let others = || members.iter().filter(|other| other.id != member.id);
    let is_dispensable = others().any(|other| other.roles.meta) && others().any(|other| other.roles.root);
    let id = member.id;
    match kind {
        0 if members.len() <= world.plan.roles.len() => join(world, roles).await,
        1 if members.len() >= world.plan.roles.len() && is_dispensable => remove(world, machine, id).await?,
        2 if is_dispensable => {
            world.note("member given roles", format_args!("machine {machine}, from {} to {roles}", member.roles));
            persist(world, None, |database| async move { database.node().set_roles(id, roles).await }).await?;
        }
        // The others must be a majority without it.
        3 if !member.is_voter || others().filter(|other| other.is_voter).count() >= 2 => {
            world.note("member wiped and replaced", format_args!("machine {machine}"));
            world.cluster().machines[machine].roles = member.roles;
            world.machines.order(machine, Order::Wipe);
            world.until(|| running(world, machine).is_some_and(|database| database.node().id() != id)).await;
        }
        _ => {}
    }
    Ok(())
}

async fn remove(world: &World, machine: usize, id: NodeId) -> Verdict {
    world.note("member removed", format_args!("machine {machine}"));
    let remove = |database: Database| async move {
        // An earlier attempt may have succeeded unheard.
        let removed = database.node().remove(id).await;
        removed.or_else(|error| if error.state() == SqlState::UndefinedObject { Ok(()) } else { Err(error) })
    };
    persist(world, Some(machine), remove).await?;
    // It is left to run for a while, which must harm nobody.
    sleep(world.time_up_to(Duration::from_secs(3))).await;
    world.machines.order(machine, Order::Retire);
    Ok(())
}

/// The members that follow the log, once they are the machines in service and those vote that should.
pub(super) async fn settled_members(world: &World) -> Verdict<Vec<NodeStatus>> {
    loop {
        let status = |database: Database| async move {
            database.catch_up(Duration::ZERO).await?;
            database.node().status().await
        };
        let mut members = persist(world, None, status).await?;
        members.retain(|member| member.roles != Roles::DATA_ONLY);
        let is_settled = members.iter().all(|member| member.is_voter == member.roles.meta)
            && members.iter().any(|member| member.is_leader)
            && members.len() == world.machines.in_service().len();
        if is_settled {
            return Ok(members);
        }
        sleep(Duration::from_millis(500)).await;
    }
}

/// Asks one node after another until one succeeds.
async fn persist<T, F>(world: &World, not_of: Option<usize>, ask: impl Fn(Database) -> F) -> Verdict<T>
where
    F: Future<Output = Result<T>>,
{
    loop {
        let machine = world.dice().pick(&world.machines.in_service());
        if let Some(database) = running(world, machine).filter(|_| Some(machine) != not_of) {
            match timeout(ATTEMPT, ask(database)).await {
                Ok(Ok(answer)) => return Ok(answer),
                Ok(Err(error)) if !OUTAGES.contains(&error.state()) && !NOT_YET.contains(&error.state()) => {
                    return Err(Violation(format!("machine {machine} refused the operator: {error:?}")));
                }
                Ok(Err(_)) | Err(_) => {}
            }
        }
        sleep(Duration::from_millis(200)).await;
    }
}
