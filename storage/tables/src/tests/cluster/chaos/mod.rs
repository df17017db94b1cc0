//! A deterministic simulation of a whole cluster under faults: the real Raft group, locks, leases and background upkeep.
//!
//! A seed decides the nodes and their roles, what the clients do, and every fault. `docs/testing.md` has the commands.
//!
//! | module | job |
//! | --- | --- |
//! | `plan`, `world` | what a seed settles at the start; one run's state and course |
//! | `machine`, `operator`, `nemesis` | restarting nodes; changing the members; the faults |
//! | `servers` | data servers outside Raft, and their own faults |
//! | `schema`, `statement`, `client` | the workload |
//! | `ledger` | whether one serial history explains all that clients were told |
//! | `ending` | progress, equal replicas and a tidy store, once the faults stop |

mod client;
mod ending;
mod ledger;
mod machine;
mod nemesis;
mod operator;
mod plan;
mod schema;
mod servers;
mod statement;
mod world;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;
use std::{env, thread};

use fulmar_raft::simulate_seed;
use fulmar_state::Roles;
use tracing::Level;
use tracing::subscriber::DefaultGuard;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use self::nemesis::Harm;
use self::plan::Plan;
use self::statement::Statement;
use self::world::World;
use crate::tests::simulation::dice::Dice;
use crate::tests::simulation::plant::{self, Plant};
use crate::tests::simulation::trace::Trace;
use crate::tests::simulation::{Verdict, Violation, campaign};

const DEFAULT_SEEDS: Range<u64> = 0..2;

fn run(seed: u64, trace: &Trace) -> Verdict {
    run_with(seed, None, |_| {}, trace)
}

fn run_with(seed: u64, plant: Option<Plant>, amend: impl FnOnce(&mut Plan), trace: &Trace) -> Verdict {
    let mut dice = Dice::new(seed);
    let mut plan = Plan::new(seed, &mut dice);
    amend(&mut plan);
    let _log = trace.prints().then(print_logs);
    plant::set(plant);
    let verdict = catch_unwind(AssertUnwindSafe(|| simulate_seed(seed, World::run(plan, dice, trace.clone()))));
    plant::set(None);
    verdict.unwrap_or_else(|_| Err(Violation("a task panicked".into())))
}

/// A replay also prints what the servers log. `FULMAR_SIM_LOG=openraft=info` chooses other lines.
fn print_logs() -> DefaultGuard {
    let targets: Targets = env::var("FULMAR_SIM_LOG").as_deref().unwrap_or("fulmar=debug").parse().unwrap();
    let printer = tracing_subscriber::fmt().without_time().with_max_level(Level::TRACE).finish();
    tracing::subscriber::set_default(printer.with(targets))
}

#[test]
fn seeds() {
    campaign::run(DEFAULT_SEEDS, run);
}

#[test]
fn a_seed_replays_down_to_the_bytes_on_every_disk() {
    let hash = || {
        let trace = Trace::new(false);
        let brief = |plan: &mut Plan| {
            (plan.harms, plan.length, plan.respite) =
                (Harm::ALL.into(), Duration::from_secs(4), Duration::from_secs(1));
        };
        run_with(DEFAULT_SEEDS.end, None, brief, &trace).unwrap();
        trace.hash()
    };
    // Another thread has other hash seeds and other random numbers.
    assert_eq!(hash(), thread::spawn(hash).join().unwrap());
}

/// An early seed must fail with one of `symptoms`, on three busy nodes that run `statements` and suffer `harms`.
fn assert_caught(plant: Plant, harms: &[Harm], statements: &[Statement], symptoms: &[&str]) {
    let focus = |plan: &mut Plan| {
        (plan.roles, plan.grows, plan.changes_members) = (vec![Roles::ALL; 3], false, false);
        (plan.harms, plan.history, plan.think_time) = (harms.into(), Duration::ZERO, Duration::from_millis(200));
        (plan.servers, plan.respite) = (&[], Duration::from_secs(1));
        plan.statements = statements.iter().map(|&statement| (1, statement)).collect();
    };
    let fails = |seed| Some((seed, run_with(seed, Some(plant), focus, &Trace::new(false)).err()?));
    let (seed, Violation(violation)) = (0..100).find_map(fails).expect("no seed caught the bug");
    println!("seed {seed}: {violation}");
    assert!(symptoms.iter().any(|symptom| violation.contains(symptom)), "seed {seed}: {violation}");
}

#[test]
fn catches_logs_that_are_not_synced() {
    assert_caught(
        Plant::UnsyncedLog,
        &[Harm::Blackout],
        &[Statement::Load],
        &["lost commit", "stale read", "cannot start"],
    );
}

#[test]
fn catches_a_node_that_reads_without_catching_up() {
    assert_caught(Plant::UncheckedReads, &[Harm::Isolate], &[Statement::Load], &["stale read"]);
}

#[test]
fn catches_a_commit_whose_keys_are_not_checked() {
    assert_caught(Plant::UncheckedKeys, &[Harm::HandOver], &[Statement::Claim, Statement::Release], &["two winners"]);
}

#[test]
fn catches_a_commit_that_outlives_its_locks() {
    assert_caught(Plant::UncheckedLocks, &[Harm::Pause], &[Statement::TakeTicket], &["two winners"]);
}

#[test]
fn catches_a_collector_that_overlooks_readers_on_other_nodes() {
    assert_caught(Plant::UnpinnedFiles, &[Harm::Snapshot], &[Statement::Load, Statement::Purge], &["missing file"]);
}
