//! A client of one node: it writes and reads, and has everything that it is told checked.

use std::sync::Arc;
use std::time::Duration;

use fulmar_state::{AsOf, Catalog};
use fulmar_types::{Error, SqlState};
use tokio::time::{Instant, sleep, timeout};

use super::schema::{self, Sheet};
use super::statement::{Statement, Work};
use super::world::{World, within};
use crate::tests::simulation::plant::{self, Plant};
use crate::tests::simulation::{Verdict, Violation, require};
use crate::{Database, View};

/// What a healthy cluster may answer when clients get in each other's way.
const CONFLICTS: [SqlState; 5] = [
    SqlState::SerializationFailure,
    SqlState::DeadlockDetected,
    SqlState::LockNotAvailable,
    SqlState::UniqueViolation,
    SqlState::UndefinedTable,
];

/// What it may answer while it is being harmed.
pub(super) const OUTAGES: [SqlState; 7] = [
    SqlState::CannotConnectNow,
    SqlState::TransactionResolutionUnknown,
    SqlState::ConnectionFailure,
    SqlState::AdminShutdown,
    SqlState::IoError,
    SqlState::DiskFull,
    SqlState::SnapshotTooOld,
];

/// A minority must refuse a read, and not hang. This allows for a pause of the node itself.
const LONGEST_CATCH_UP: Duration = Duration::from_secs(30);

/// Why an operation ended early.
pub(super) enum Stop {
    Error(Error),
    Violation(Violation),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl From<Violation> for Stop {
    fn from(violation: Violation) -> Self {
        Self::Violation(violation)
    }
}

type Outcome<T = ()> = Result<T, Stop>;

#[derive(Clone, Copy, Debug)]
pub(super) enum Operation {
    Write(Statement),
    /// Asks for the version alone.
    Probe,
    Read,
    StaleRead,
    /// Keeps a view for a long time before it reads it, as a cursor does.
    SlowRead,
    OldRead,
    /// Asks which version was the latest at some time.
    Date,
    Vacuum,
}

pub(super) struct Client {
    pub world: Arc<World>,
    pub machine: usize,
    pub database: Database,
}

impl Client {
    pub async fn keep_working(self) -> Verdict {
        loop {
            sleep(self.world.time_up_to(self.world.plan.think_time)).await;
            if self.world.is_calm() {
                return Ok(());
            }
            if !self.database.node().roles().root {
                continue;
            }
            let (operation, is_cancelled) = (self.choose(), self.world.dice().percent(4));
            let attempt = self.attempt(operation);
            if !is_cancelled {
                attempt.await?;
            } else if let Ok(verdict) = timeout(self.world.time_up_to(Duration::from_millis(40)), attempt).await {
                verdict?;
            } else {
                self.note("cancelled", format_args!("{operation:?}"));
            }
        }
    }

    fn choose(&self) -> Operation {
        let mut dice = self.world.dice();
        let write = Operation::Write(dice.weighted(&self.world.plan.statements));
        dice.weighted(&[
            (60, write),
            (20, Operation::Probe),
            (5, Operation::Read),
            (6, Operation::StaleRead),
            (3, Operation::SlowRead),
            (3, Operation::OldRead),
            (4, Operation::Date),
            (1, Operation::Vacuum),
        ])
    }

    fn note(&self, event: &'static str, detail: impl std::fmt::Display) {
        self.world.note(event, format_args!("machine {}, {detail}", self.machine));
    }

    /// Returns the error that a conflict or an outage gave.
    pub async fn attempt(&self, operation: Operation) -> Verdict<Option<Error>> {
        let outcome = match operation {
            Operation::Write(statement) => self.write(statement).await,
            Operation::Probe => self.fresh_view().await.map(drop),
            Operation::Read => self.read_after(Duration::ZERO).await,
            Operation::SlowRead => self.read_after(self.world.time_up_to(Duration::from_secs(8))).await,
            Operation::StaleRead => self.stale_read().await,
            Operation::OldRead => self.old_read().await,
            Operation::Date => self.date().await,
            Operation::Vacuum => self.vacuum().await,
        };
        match outcome {
            Ok(()) => Ok(None),
            Err(Stop::Error(error)) if CONFLICTS.contains(&error.state()) => {
                self.note("conflict", format_args!("{operation:?}: {error}"));
                Ok(Some(error))
            }
            Err(Stop::Error(error)) if OUTAGES.contains(&error.state()) => {
                self.note("outage", format_args!("{operation:?}: {error}"));
                Ok(Some(error))
            }
            Err(Stop::Error(error)) => Err(Violation(format!("{operation:?} on machine {}: {error:?}", self.machine))),
            Err(Stop::Violation(Violation(why))) => Err(Violation(format!("{why}, on machine {}", self.machine))),
        }
    }

    async fn view_within(&self, staleness: Duration, oldest: u64) -> Outcome<View> {
        if !self.database.is_current(staleness) && !plant::is(Plant::UncheckedReads) {
            within(LONGEST_CATCH_UP, "a read neither began nor failed", self.database.catch_up(staleness)).await??;
        }
        let view = self.database.view();
        let version = view.catalog().version();
        require(version >= oldest, || format!("stale read: version {version} after {oldest}, within {staleness:?}"))?;
        Ok(view)
    }

    async fn fresh_view(&self) -> Outcome<View> {
        let oldest = self.world.ledger().highest();
        let view = self.view_within(Duration::ZERO, oldest).await?;
        self.world.learn(view.catalog().version())?;
        Ok(view)
    }

    async fn write(&self, statement: Statement) -> Outcome {
        self.fresh_view().await?;
        let mut work = Work::begin(&self.world, &self.database);
        let [holds_snapshot, is_impatient, has_batch, has_second, dawdles] =
            [20, 30, 20, 25, 10].map(|chance| self.world.dice().percent(chance));
        if holds_snapshot {
            work.transaction.hold_snapshot();
        }
        work.transaction.set_lock_timeout(is_impatient.then_some(Duration::from_millis(300)));
        // Transactions that begin at about the same time compete for it.
        let batch = has_batch.then_some(work.tag / 12);
        if let Some(batch) = batch
            && !work.claim_batch(batch).await?
        {
            return self.confirm_batch(batch).await;
        }
        work.run(statement).await?;
        let second = self.world.dice().weighted(&self.world.plan.statements);
        if has_second && second != statement {
            work.run(second).await?;
        }
        work.sign(batch).await?;
        if dawdles {
            sleep(self.world.time_up_to(Duration::from_millis(1500))).await;
        }
        self.commit(work, format!("{statement:?}, then {:?}", has_second.then_some(second))).await
    }

    pub async fn create_schema(&self) -> Outcome {
        let mut work = Work::begin(&self.world, &self.database);
        work.create_schema().await?;
        work.sign(None).await?;
        self.commit(work, "the schema".into()).await
    }

    async fn commit(&self, Work { tag, transaction, effect, .. }: Work<'_>, what: String) -> Outcome {
        self.world.ledger().propose(tag, effect);
        self.world.proposer.send_replace(self.machine);
        self.note("commit proposed", format_args!("tag {tag}, {what}"));
        match transaction.commit().await {
            Ok(version) => {
                let version = version.ok_or_else(|| Violation(format!("commit {tag} got no version")))?;
                self.note("commit acknowledged", format_args!("tag {tag}, version {version}"));
                self.world.ledger().acknowledge(tag, version)?;
                Ok(self.world.learn(version)?)
            }
            Err(error) => {
                let is_log_failure = matches!(error.state(), SqlState::IoError | SqlState::DiskFull)
                    && self.database.failure().is_some();
                if error.state() == SqlState::TransactionResolutionUnknown || is_log_failure {
                    self.note("commit in doubt", format_args!("tag {tag}"));
                } else {
                    self.note("commit refused", format_args!("tag {tag}"));
                    self.world.ledger().refuse(tag, error.state())?;
                }
                Err(error.into())
            }
        }
    }

    /// A client that is told that its batch is in drops its own copy.
    async fn confirm_batch(&self, batch: i64) -> Outcome {
        let view = self.fresh_view().await?;
        let journal = schema::scan(&view, &*Sheet::Journal.table(&view)?).await?;
        self.note("batch skipped", batch);
        let is_there = journal.iter().any(|(row, _)| row[1] == batch);
        Ok(require(is_there, || format!("lost commit: batch {batch} was skipped, and is not in the journal"))?)
    }

    async fn check(&self, event: &'static str, view: &View) -> Outcome {
        let (version, contents) = (view.catalog().version(), schema::contents(view).await?);
        self.note(event, format_args!("version {version}"));
        Ok(self.world.ledger().check(version, &contents)?)
    }

    async fn read_after(&self, delay: Duration) -> Outcome {
        let lease = self.database.shared.files.lease();
        let view = self.fresh_view().await?;
        sleep(delay).await;
        let missing = self.missing_file(view.catalog()).await;
        let checked = self.check(if delay.is_zero() { "read" } else { "slow read" }, &view).await;
        let has_expired = matches!(&checked, Err(Stop::Error(error)) if error.state() == SqlState::SnapshotTooOld);
        if missing.is_some() || has_expired {
            let has_lease = self.fresh_view().await?.catalog().lease(lease).is_some();
            require(!has_lease, || format!("missing file: {missing:?} is gone under a reader with lease {lease:?}"))?;
            self.note("read outlived its lease", format_args!("{missing:?}"));
        }
        checked
    }

    /// Looks in the bucket itself, since a cache would hide the loss.
    async fn missing_file(&self, catalog: &Catalog) -> Option<String> {
        let stored = self.world.bucket.files().await;
        let files = catalog.states().flat_map(|state| state.files.iter());
        files.map(|file| file.id.to_string()).find(|name| !stored.contains(name))
    }

    async fn stale_read(&self) -> Outcome {
        let staleness = self.world.time_up_to(Duration::from_secs(3));
        let oldest = Instant::now().checked_sub(staleness).map_or(0, |then| self.world.ledger().highest_before(then));
        let view = self.view_within(staleness, oldest).await?;
        let is_scanned = self.world.dice().percent(30);
        if is_scanned { self.check("read with staleness", &view).await } else { Ok(()) }
    }

    async fn old_read(&self) -> Outcome {
        let latest = self.fresh_view().await?.catalog().version();
        let version = latest - self.world.dice().below(latest.min(20) as usize) as u64;
        let view = self.database.view_at(version).await?;
        match self.check("read of an old version", &view).await {
            // A table that was dropped is forgotten with its history, which may be before the others' has passed.
            Err(Stop::Violation(Violation(why)))
                if why.starts_with("fractured read: Side") && self.world.plan.expires() =>
            {
                Ok(())
            }
            checked => checked,
        }
    }

    /// The times are round, so that other nodes ask about the same ones, whatever their clocks say.
    async fn date(&self) -> Outcome {
        const STEP_MICROS: i64 = 2_000_000;
        let time = (self.database.now() / STEP_MICROS - self.world.dice().int(0..3)) * STEP_MICROS;
        self.database.settled_until(time).await?;
        let Ok(version) = self.database.view().catalog().resolve_version(&AsOf::Time(time)) else { return Ok(()) };
        self.note("time resolved", format_args!("{time} is version {version}"));
        Ok(self.world.ledger().date(time, version)?)
    }

    async fn vacuum(&self) -> Outcome {
        let sheet = self.world.dice().pick(&Sheet::PERMANENT);
        let table = sheet.table(&self.fresh_view().await?)?;
        self.database.vacuum(&[table.id]).await?;
        self.note("vacuum", &table.name);
        Ok(())
    }
}
