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
//! | `campaign`, `trace` | many seeds at once, and the record of a run |
//! | `plant` | bugs that the simulation has to catch |

pub(super) mod campaign;
mod choose;
mod commit;
mod crash;
pub(super) mod dice;
mod expect;
mod model;
pub(crate) mod plant;
pub(super) mod read;
mod schema;
mod statement;
pub(super) mod trace;
mod turns;
mod verify;
mod world;

use std::ops::Range;
use std::thread;

use fulmar_raft::simulate;
use fulmar_types::Error;

use self::plant::Plant;
use self::trace::Trace;
use self::world::World;

const DEFAULT_SEEDS: Range<u64> = 0..16;

/// A broken promise.
#[derive(Debug)]
pub(super) struct Violation(pub String);

pub(super) type Verdict<T = ()> = Result<T, Violation>;

impl From<Error> for Violation {
    fn from(error: Error) -> Self {
        Self(format!("an unexpected error: {error}"))
    }
}

pub(super) fn require(holds: bool, violation: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(Violation(violation())) }
}

fn run(seed: u64, plant: Option<Plant>, trace: &Trace) -> Verdict {
    plant::set(plant);
    let verdict = simulate(|scheduler| World::run(seed, scheduler, trace.clone()));
    plant::set(None);
    verdict?
}

#[test]
fn seeds() {
    campaign::run(DEFAULT_SEEDS, |seed, trace| run(seed, None, trace));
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
    assert_caught(Plant::UnsyncedFolder("files"), &[".artus\": entity not found", "is not this database's"]);
}

#[test]
fn catches_a_folder_of_the_log_that_is_not_synced() {
    assert_caught(
        Plant::UnsyncedFolder("log"),
        &["/log", "newer than the log", "this log is new", "after the restart"],
    );
}

#[test]
fn catches_a_commit_whose_keys_are_not_checked() {
    assert_caught(Plant::UncheckedKeys, &["was accepted, though it repeats a key"]);
}

#[test]
fn catches_a_commit_whose_deleted_rows_are_not_checked() {
    assert_caught(Plant::UncheckedDeletes, &["was accepted, though it deletes a row that is gone"]);
}
