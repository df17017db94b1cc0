//! One run: a database on a simulated disk, its model, and the steps that a seed takes them through.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use fulmar_raft::{ManualClock, Scheduler, SimulatedDisk, Tuning};
use fulmar_state::SnapshotChange;

use super::crash::{FOLDER, Harm, crash_first_start};
use super::dice::Dice;
use super::model::{Changes, Model};
use super::schema::{Kind, LONGEST_HISTORY};
use super::statement::Statement;
use super::trace::Trace;
use super::turns::cancelling;
use super::{Verdict, Violation, plant, require, verify};
use crate::{Chore, Database, Options, Planned, Savepoint, Transaction, View};

const STEPS: [usize; 3] = [40, 60, 120];

#[derive(Clone, Copy, PartialEq)]
enum Step {
    Write,
    Define,
    Savepoint,
    Commit,
    Rollback,
    Race,
    PlanChore,
    CommitChore,
    Vacuum,
    PassTime,
    Read,
    SetFault,
    FillDisk,
    Restart,
}

const WEIGHTS: [(usize, Step); 14] = [
    (72, Step::Write),
    (12, Step::Define),
    (14, Step::Savepoint),
    (16, Step::Commit),
    (2, Step::Rollback),
    (6, Step::Race),
    (22, Step::PlanChore),
    (12, Step::CommitChore),
    (2, Step::Vacuum),
    (10, Step::PassTime),
    (8, Step::Read),
    (5, Step::SetFault),
    (1, Step::FillDisk),
    (1, Step::Restart),
];

/// An open transaction, in the database and in the model.
pub(super) struct Client {
    pub number: u64,
    pub transaction: Transaction,
    pub changes: Changes,
    /// The version that it holds, under REPEATABLE READ.
    pub snapshot: Option<u64>,
    savepoints: Vec<(Savepoint, Changes)>,
}

pub(super) struct World {
    pub dice: Dice,
    pub trace: Trace,
    pub scheduler: Scheduler,
    pub options: Options,
    /// Without locks, writers meet only in apply, on which alone safety may rest.
    pub takes_locks: bool,
    most_clients: usize,
    /// How often a statement is its transaction's last.
    commit_percent: usize,
    pub disk: SimulatedDisk,
    pub harm: Harm,
    pub clock: Arc<ManualClock>,
    pub database: Database,
    pub model: Model,
    pub clients: Vec<Client>,
    pub planned: Vec<Planned>,
    /// Commits that the log failed under.
    pub in_doubt: Vec<Changes>,
    /// A long query's view, with its version.
    held: Option<(View, u64)>,
    last_number: u64,
}

/// Sizes at which a few dozen rows take every path.
fn options(dice: &mut Dice) -> Options {
    let log = Tuning {
        segment_bytes: dice.pick(&[2 << 10, 32 << 10]),
        zero_ahead_bytes: dice.pick(&[0, 2 << 10]),
        snapshot_after_bytes: dice.pick(&[8 << 10, u64::MAX]),
        ..Tuning::default()
    };
    Options {
        log,
        cache_bytes: dice.pick(&[4 << 10, 1 << 30, 1 << 30, 1 << 30]),
        inline_rows: dice.pick(&[3, 8, 16]),
        flush_rows: dice.pick(&[6, 16, 40]),
        file_rows: dice.pick(&[12, 24, 100]),
        merge_files: dice.pick(&[2, 3, 32]),
        merge_threads: dice.pick(&[1, 3]),
        max_deltas: dice.pick(&[4, 48]),
        flat_tablets: dice.pick(&[0, 4, 1 << 10]),
        sieve_keys: dice.pick(&[16, 1 << 10]),
        background: false,
        ..Options::default()
    }
}

impl World {
    pub async fn run(seed: u64, scheduler: Scheduler, trace: Trace) -> Verdict {
        let mut dice = Dice::new(seed);
        let (options, takes_locks) = (options(&mut dice), dice.percent(50));
        trace.note(if takes_locks { "run with locks" } else { "run without locks" }, format_args!("{options:?}"));
        let disk = if dice.percent(10) {
            crash_first_start(&mut dice, &options, &trace).await
        } else {
            SimulatedDisk::default()
        };
        let clock = Arc::new(ManualClock::default());
        let database = Database::open_on(Path::new(FOLDER), plant::disk(&disk), clock.clone(), options.clone()).await?;
        let mut world = Self {
            most_clients: dice.pick(&[1, 2, 3, 3]),
            commit_percent: dice.pick(&[0, 20, 60]),
            dice,
            trace,
            scheduler,
            options,
            takes_locks,
            harm: Harm::none(&disk),
            disk,
            clock,
            database,
            model: Model::new(),
            clients: Vec::new(),
            planned: Vec::new(),
            in_doubt: Vec::new(),
            held: None,
            last_number: 0,
        };
        world.live().await?;
        world.end().await
    }

    async fn live(&mut self) -> Verdict {
        // One table is written more densely, and several are written together.
        let mut founder = self.begin(false);
        for _ in 0..self.dice.pick(&[1, 1, 2, 3]) {
            let kind = self.dice.pick(&[Kind::Plain, Kind::Keyed, Kind::Keyed, Kind::Aggregate, Kind::Aggregate]);
            let statement = self.create(kind);
            self.perform(&mut founder, &statement).await?;
        }
        self.commit(founder).await?;
        // A run that lacks some kinds of step goes deeper with the others.
        let weights = WEIGHTS.map(|(weight, step)| match step {
            Step::Write | Step::Commit => (weight, step),
            _ => (weight * self.dice.pick(&[0, 1, 1, 1, 2]), step),
        });
        for _ in 0..self.dice.pick(&STEPS) {
            let step = if self.is_disk_full() && self.dice.percent(20) {
                Step::FillDisk
            } else {
                self.dice.weighted(&weights)
            };
            self.take(step).await?;
            self.survive().await?;
        }
        Ok(())
    }

    async fn take(&mut self, step: Step) -> Verdict {
        match step {
            Step::Write | Step::Define | Step::Savepoint => self.continue_transaction(step).await?,
            Step::Commit | Step::Rollback if !self.clients.is_empty() => {
                let client = self.clients.remove(self.dice.below(self.clients.len()));
                match step {
                    Step::Commit => self.commit(client).await?,
                    _ => self.trace.note("rollback", format_args!("client {}", client.number)),
                }
            }
            Step::Race => {
                let (view, tables) = (self.database.view(), self.model.latest().clone());
                let race = self.start_race();
                verify::view(&view, &tables, &mut self.dice).await?;
                drop(view);
                self.finish_race(race).await?;
            }
            Step::PlanChore => self.plan_chore().await?,
            Step::CommitChore if !self.planned.is_empty() => {
                let planned = self.planned.remove(self.dice.below(self.planned.len()));
                self.commit_chore(planned).await?;
            }
            Step::Vacuum => self.vacuum(30).await?,
            Step::PassTime => {
                let seconds = self.dice.pick(&[1, 5, 15, 50]);
                self.trace.note("time passes", seconds);
                self.clock.advance(Duration::from_secs(seconds));
                if self.dice.percent(70) {
                    self.wait(self.database.expire()).await?.or_else(|error| self.excuse(error))?;
                }
                self.wait(self.database.collect()).await?.or_else(|error| self.excuse(error))?;
            }
            Step::Read => self.read().await?,
            Step::SetFault if !self.clients.is_empty() && self.dice.percent(50) => {
                self.set_fault(3);
                let race = self.start_race();
                self.finish_race(race).await?;
            }
            Step::SetFault => self.set_fault(40),
            Step::FillDisk => self.fill_or_free_disk(),
            Step::Restart => {
                if self.dice.percent(50) {
                    self.shut_down().await?;
                }
                self.crash().await?;
            }
            Step::Commit | Step::Rollback | Step::CommitChore => {}
        }
        Ok(())
    }

    fn begin(&mut self, holds_snapshot: bool) -> Client {
        let mut transaction = match self.takes_locks {
            true => self.database.begin(),
            false => Transaction::unguarded(self.database.shared.clone()),
        };
        let (number, snapshot) = (self.next_number(), holds_snapshot.then_some(self.model.version()));
        if holds_snapshot {
            transaction.hold_snapshot();
        }
        self.trace.note("begin", format_args!("client {number}, snapshot {snapshot:?}"));
        Client { number, transaction, changes: Changes::default(), snapshot, savepoints: Vec::new() }
    }

    async fn continue_transaction(&mut self, step: Step) -> Verdict {
        let (place, holds_snapshot) = (self.dice.below(self.most_clients), self.dice.percent(20));
        let mut client =
            if place < self.clients.len() { self.clients.remove(place) } else { self.begin(holds_snapshot) };
        // What it would read now is not defined. Its commit must still be refused.
        if client.changes.is_overtaken(self.model.latest()) {
            require(!self.takes_locks, || format!("client {} was overtaken in spite of its locks", client.number))?;
            return self.commit(client).await;
        }
        if step == Step::Savepoint || (!client.savepoints.is_empty() && self.dice.percent(25)) {
            self.use_savepoint(&mut client);
        }
        if let Some(statement) = self.choose_statement(&client, step == Step::Define) {
            self.perform(&mut client, &statement).await?;
        }
        if step != Step::Savepoint && self.dice.percent(self.commit_percent) && self.database.failure().is_none() {
            return self.commit(client).await;
        }
        self.clients.push(client);
        Ok(())
    }

    async fn perform(&mut self, client: &mut Client, statement: &Statement) -> Verdict {
        // A rewrite has to catch up with the writers that it waits for.
        let race = (statement.rewrites() && self.takes_locks).then(|| self.start_race());
        let ran = self.attempt(client, statement).await;
        self.finish_race(race.unwrap_or_default()).await?;
        self.judge(client, statement, ran).await
    }

    fn use_savepoint(&mut self, client: &mut Client) {
        let depth = self.dice.below(client.savepoints.len() + 1);
        if let Some((savepoint, changes)) = client.savepoints.get(depth) {
            self.trace.note("rollback to savepoint", format_args!("client {}, {depth}", client.number));
            client.transaction.rollback_to(savepoint);
            client.changes = changes.clone();
            client.savepoints.truncate(depth + 1);
        } else {
            self.trace.note("savepoint", format_args!("client {}", client.number));
            client.savepoints.push((client.transaction.savepoint(), client.changes.clone()));
        }
    }

    /// Tries the chores in turn until the policy finds one to do.
    async fn plan_chore(&mut self) -> Verdict {
        let version = if self.dice.percent(85) { self.model.version() } else { self.any_version() };
        let Some(table) = self.dice.any(self.model.at(version).values().map(|it| it.table.clone())) else {
            return Ok(());
        };
        for &chore in Chore::ALL.iter().cycle().skip(self.dice.below(Chore::ALL.len())).take(Chore::ALL.len()) {
            let planned = match self.wait(self.database.plan_upkeep(table.id, chore)).await? {
                Ok(Some(planned)) => planned,
                Ok(None) => continue,
                Err(error) => return self.excuse(error),
            };
            let event = match chore {
                Chore::Flush => "flush planned",
                Chore::Archive => "archive planned",
                _ => "merge planned",
            };
            self.trace.note(event, format_args!("{chore:?} of {}", table.name));
            if self.dice.percent(40) {
                return self.commit_chore(planned).await;
            }
            self.planned.push(planned);
            break;
        }
        Ok(())
    }

    async fn commit_chore(&mut self, planned: Planned) -> Verdict {
        let outcome = self.wait(planned.commit()).await?;
        self.trace.note(if matches!(outcome, Ok(true)) { "chore committed" } else { "chore given up" }, "");
        outcome.map(drop).or_else(|error| self.excuse(error))
    }

    async fn vacuum(&mut self, chance_of_cancel: usize) -> Verdict {
        self.trace.note("vacuum", "");
        let tables: Vec<_> = self.model.latest().keys().copied().collect();
        let patience = self.dice.percent(chance_of_cancel).then(|| self.dice.below(150));
        let vacuum = self.wait(cancelling(patience, self.database.vacuum(&tables))).await?;
        vacuum.unwrap_or(Ok(())).or_else(|error| self.excuse(error))
    }

    async fn read(&mut self) -> Verdict {
        let version = self.any_version();
        self.trace.note("read", version);
        verify::version(&self.database, &self.model, version, &mut self.dice).await?;
        match self.held.replace((self.database.view(), self.model.version())) {
            Some((view, version)) => verify::view(&view, self.model.at(version), &mut self.dice).await,
            None => Ok(()),
        }
    }

    /// Reads every version, and then lets them all go: what is left must be the data and nothing else.
    async fn end(&mut self) -> Verdict {
        self.disk.set_free_bytes(u64::MAX);
        self.disk.clear_fault();
        self.release_all();
        self.wait(self.database.collect()).await??;
        verify::no_orphans(&self.database).await?;
        for version in 0..=self.model.version() {
            let tables = verify::version(&self.database, &self.model, version, &mut self.dice).await?;
            self.trace.note(if tables > 0 { "version verified" } else { "version expired" }, version);
        }
        self.check().await?;

        let mut client = self.begin(false);
        for name in self.model.snapshots.clone().into_keys() {
            self.perform(&mut client, &Statement::Snapshot(SnapshotChange::Drop(name))).await?;
        }
        self.commit(client).await?;
        self.clock.advance(LONGEST_HISTORY);
        self.vacuum(0).await?;
        verify::latest(&self.database, &self.model, &mut self.dice).await?;
        verify::no_orphans(&self.database).await?;
        let catalog = self.database.view().shared_catalog();
        let in_use = catalog.states().map(|state| state.files.len()).sum::<usize>();
        let is_bare = catalog.states().all(|state| state.dead.is_empty() && state.fresh.is_empty());
        require(is_bare && catalog.named_files().count() == in_use && catalog.eras().next().is_none(), || {
            "dead rows or old versions have outlived their history and a VACUUM".into()
        })?;
        self.trace.mix(self.disk.fingerprint());
        Ok(())
    }

    /// Drops all that holds a file or a lock.
    pub fn release_all(&mut self) {
        (self.clients, self.planned, self.held) = (Vec::new(), Vec::new(), None);
    }

    /// For work that nothing should keep waiting.
    pub async fn wait<T>(&self, work: impl Future<Output = T>) -> Verdict<T> {
        self.scheduler.unless_stuck(work).await.ok_or_else(|| Violation("work that needs no lock hangs".into()))
    }

    pub fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }

    fn any_version(&mut self) -> u64 {
        self.dice.below(self.model.versions.len()) as u64
    }
}
