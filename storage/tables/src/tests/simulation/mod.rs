//! A deterministic simulation of the log, the catalog and storage, held against a model in memory.
//!
//! A seed decides the sizes, the statements of several open transactions, when upkeep is planned and when it commits,
//! and how and when the disk fails. Nothing else decides anything, so a seed replays. `docs/testing.md` has the commands.
//!
//! | module | job |
//! | --- | --- |
//! | `world` | one run: its state, and the choice of each step |
//! | `dice`, `schema`, `turns` | what is random: choices, definitions and rows, delays and cancels |
//! | `model` | every version of every table, as lists of rows |
//! | `choose`, `statement`, `expect`, `commit` | the same work done by a transaction and by the model, with the same outcome |
//! | `crash` | failures, restarts, and commits whose outcome nobody saw |
//! | `read`, `verify` | scans and seeks, and what they must find at which version |
//! | `trace` | the record of a run |
//! | `plant` | bugs that the simulation has to catch |

mod choose;
mod commit;
mod crash;
mod dice;
mod expect;
mod model;
pub(crate) mod plant;
mod read;
mod schema;
mod statement;
mod trace;
mod turns;
mod verify;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::{env, thread};

use fulmar_raft::{cores, simulate};
use fulmar_types::Error;
use parking_lot::Mutex;

use self::plant::Plant;
use self::trace::Trace;
use self::world::World;

const DEFAULT_SEEDS: Range<u64> = 0..16;

/// A broken promise.
#[derive(Debug)]
struct Violation(String);

type Verdict<T = ()> = Result<T, Violation>;

impl From<Error> for Violation {
    fn from(error: Error) -> Self {
        Self(format!("an unexpected error: {error}"))
    }
}

fn require(holds: bool, violation: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(Violation(violation())) }
}

fn run(seed: u64, plant: Option<Plant>, trace: &Trace) -> Verdict {
    plant::set(plant);
    let verdict = simulate(|scheduler| World::run(seed, scheduler, trace.clone()));
    plant::set(None);
    verdict?
}

/// `FULMAR_SIM=0..5000` runs those seeds, and `FULMAR_SIM=17` runs one and prints its trace.
#[test]
fn seeds() {
    let asked = env::var("FULMAR_SIM").ok();
    let number = |text: &str| text.parse::<u64>().expect("FULMAR_SIM is a seed, or a range such as 0..1000");
    let (seeds, is_replay) = match asked.as_deref().map(|text| text.split_once("..").ok_or(text)) {
        None => (DEFAULT_SEEDS, false),
        Some(Ok((first, end))) => (number(first)..number(end), false),
        Some(Err(seed)) => (number(seed)..number(seed) + 1, true),
    };
    let (next, events, failures) = (AtomicU64::new(seeds.start), Mutex::new(BTreeMap::new()), Mutex::new(Vec::new()));
    let hash = AtomicU64::new(0);
    let work = || {
        while let Some(seed) = Some(next.fetch_add(1, Relaxed)).filter(|seed| seeds.contains(seed)) {
            let trace = Trace::new(is_replay);
            if let Err(Violation(violation)) = run(seed, None, &trace) {
                println!("seed {seed}: {violation}");
                failures.lock().push(seed);
            }
            hash.fetch_xor(trace.hash(), Relaxed);
            trace.events().into_iter().for_each(|(event, count)| *events.lock().entry(event).or_insert(0) += count);
        }
    };
    thread::scope(|scope| (0..cores()).for_each(|_| drop(scope.spawn(work))));
    events.into_inner().into_iter().for_each(|(event, count)| println!("{count:>9}  {event}"));
    println!("the traces hash to {:016x}", hash.into_inner());
    let failures = failures.into_inner();
    assert!(failures.is_empty(), "these seeds failed, and FULMAR_SIM=SEED replays one: {failures:?}");
}

#[test]
fn a_seed_replays_down_to_the_bytes_on_disk() {
    let hash = |seed| {
        let trace = Trace::new(false);
        run(seed, None, &trace).unwrap();
        trace.hash()
    };
    let first: Vec<_> = (0..4).map(hash).collect();
    // Another thread has other hash seeds and other random numbers.
    let again = thread::spawn(move || (0..4).map(hash).collect::<Vec<_>>()).join().unwrap();
    assert_eq!(first, again);
    assert!(first.windows(2).all(|two| two[0] != two[1]));
}

/// Some early seed must fail with one of `symptoms`, and pass without the bug.
fn assert_caught(plant: Plant, symptoms: &[&str]) {
    let fails = |seed| Some((seed, run(seed, Some(plant), &Trace::new(false)).err()?));
    let (seed, Violation(violation)) = (0..200).find_map(fails).expect("no seed caught the bug");
    println!("seed {seed}: {violation}");
    assert!(symptoms.iter().any(|symptom| violation.contains(symptom)), "seed {seed}: {violation}");
    run(seed, None, &Trace::new(false)).unwrap();
}

#[test]
fn catches_a_log_that_is_not_synced() {
    assert_caught(Plant::UnsyncedLog, &[".log\" is damaged", "newer than the log", "after the restart"]);
}

#[test]
fn catches_a_table_file_that_is_not_synced() {
    assert_caught(Plant::UnsyncedFiles, &[".artus"]);
}

#[test]
fn catches_a_folder_of_files_that_is_not_synced() {
    assert_caught(Plant::UnsyncedFolder("files"), &[".artus\": entity not found"]);
}

#[test]
fn catches_a_folder_of_the_log_that_is_not_synced() {
    assert_caught(Plant::UnsyncedFolder("log"), &["/log", "newer than the log", "after the restart"]);
}

#[test]
fn catches_a_commit_whose_keys_are_not_checked() {
    assert_caught(Plant::UncheckedKeys, &["was accepted, though it repeats a key"]);
}

#[test]
fn catches_a_commit_whose_deleted_rows_are_not_checked() {
    assert_caught(Plant::UncheckedDeletes, &["was accepted, though it deletes a row that is gone"]);
}
