//! What a seed settles before its run begins.

use std::time::Duration;

use fulmar_raft::Tuning;
use fulmar_state::{DEFAULT_SET, INGEST_SET, Roles};

use super::nemesis::Harm;
use super::statement::Statement;
use crate::Options;
use crate::tests::cluster::cluster_options;
use crate::tests::simulation::dice::Dice;

const THREE_NODES: [&str; 4] = [
    "root,meta,data root,meta,data root,meta,data",
    "root,meta,data root,meta root,meta",
    "meta root,meta root,meta,data",
    "root,meta root root,data",
];

const FIVE_NODES: [&str; 3] = [
    "root,meta,data root,meta,data root,meta,data root,meta,data root,meta,data",
    "meta meta meta root,data root",
    "root,meta root,meta meta root root,data",
];

const SERVERS: [&[&str]; 5] = [&[INGEST_SET, DEFAULT_SET], &[DEFAULT_SET; 2], &[INGEST_SET], &[], &[]];

/// Longer than any run, with every jump of a clock.
const LONG_HISTORY: Duration = Duration::from_secs(24 * 3600);

#[derive(Debug)]
pub(super) struct Plan {
    /// The founder's come first.
    pub roles: Vec<Roles>,
    /// The set of each data server outside Raft.
    pub servers: &'static [&'static str],
    /// Whether the founder serves alone at first, and the others join under load and faults.
    pub grows: bool,
    pub changes_members: bool,
    /// A few kinds in each run, so that the rare ones get to meet.
    pub harms: Vec<Harm>,
    /// With their weights. One kind may be far more common than usual, so that it meets itself.
    pub statements: Vec<(usize, Statement)>,
    pub length: Duration,
    /// The longest that a client rests, and that the faults do.
    pub think_time: Duration,
    pub respite: Duration,
    pub history: Duration,
    pub options: Options,
}

impl Plan {
    /// Even seeds have three nodes, and odd ones five.
    pub fn new(seed: u64, dice: &mut Dice) -> Self {
        let roles = dice.pick(if seed.is_multiple_of(2) { &THREE_NODES[..] } else { &FIVE_NODES });
        let roles: Vec<Roles> = roles.split(' ').map(|roles| roles.parse().unwrap()).collect();
        let roots = roles.iter().filter(|roles| roles.root).count() as u32;
        let mut harms: Vec<_> = Harm::ALL.into_iter().filter(|_| dice.percent(40)).collect();
        harms.push(dice.pick(&Harm::ALL));
        let mut statements = Vec::from(Statement::WEIGHTS);
        statements.push((dice.pick(&[0, 40]), dice.weighted(&Statement::WEIGHTS)));
        Self {
            roles,
            servers: SERVERS[seed as usize % SERVERS.len()],
            grows: dice.percent(20),
            changes_members: dice.percent(40),
            harms,
            statements,
            length: Duration::from_secs(dice.pick(&[8, 12, 20])),
            think_time: Duration::from_millis(dice.pick(&[200, 500])) * roots,
            respite: Duration::from_millis(dice.pick(&[1500, 3000, 6000])),
            history: dice.pick(&[Duration::ZERO, Duration::ZERO, Duration::from_secs(3), LONG_HISTORY]),
            options: options(dice),
        }
    }

    pub fn expires(&self) -> bool {
        self.history < LONG_HISTORY
    }
}

/// Sizes and times at which a short run flushes, merges, archives, collects and takes snapshots.
fn options(dice: &mut Dice) -> Options {
    let log = Tuning {
        segment_bytes: dice.pick(&[2 << 10, 32 << 10]),
        zero_ahead_bytes: dice.pick(&[0, 1 << 10]),
        snapshot_after_bytes: dice.pick(&[4 << 10, 16 << 10, u64::MAX]),
        ..Tuning::default()
    };
    Options {
        log,
        lease_timeout: Duration::from_secs(dice.pick(&[3, 10])),
        cache_bytes: dice.pick(&[16 << 10, 4 << 20, 4 << 20]),
        inline_rows: dice.pick(&[3, 8]),
        flush_rows: dice.pick(&[8, 30]),
        flush_age: Duration::from_secs(dice.pick(&[4, 10])),
        file_rows: dice.pick(&[24, 200]),
        merge_files: dice.pick(&[2, 4, 32]),
        merge_threads: dice.pick(&[1, 3]),
        flat_tablets: dice.pick(&[0, 4, 1 << 10]),
        max_deltas: dice.pick(&[4, 48]),
        idle_after: Duration::from_secs(dice.pick(&[5, 3600])),
        tick: Duration::from_millis(500),
        ..cluster_options()
    }
}
