//! Failures of the disk, and what a restart must find after them.

use std::path::Path;
use std::sync::Arc;

use fulmar_raft::{Fault, ManualClock, SimulatedDisk};
use fulmar_types::{Error, SqlState};

use super::dice::Dice;
use super::model::{Changes, Model};
use super::trace::Trace;
use super::world::World;
use super::{Verdict, Violation, plant, require, verify};
use crate::check::check_on;
use crate::files::StoreLocation;
use crate::{Database, Options};

pub(super) const FOLDER: &str = "/data";

/// What the run has done to the disk since its last start.
pub(super) struct Harm {
    /// Whether the fault that is set stops the machine.
    halts: bool,
    is_full: bool,
    /// The disk's count of failed changes as the step began.
    failed_changes: u64,
}

impl Harm {
    pub fn none(disk: &SimulatedDisk) -> Self {
        Self { halts: false, is_full: false, failed_changes: disk.failed_changes() }
    }
}

impl World {
    pub(super) fn set_fault(&mut self, within: usize) {
        let (changes, fault) =
            (self.dice.below(within), self.dice.pick(&[Fault::Halt, Fault::Halt, Fault::Io, Fault::Full]));
        self.trace.note("fault set", format_args!("{fault:?} after {changes} changes"));
        self.disk.fail_after(changes as u64, fault);
        self.harm.halts = fault == Fault::Halt;
    }

    /// Leaves no room for files, for new rows, or for anything; or, if the disk is full, makes room again.
    pub(super) fn fill_or_free_disk(&mut self) {
        self.harm.is_full = !self.harm.is_full;
        let (files, log) = (self.options.reserved_bytes, self.options.log.headroom_bytes);
        let free = if self.harm.is_full { self.dice.pick(&[files + 700, files, log, 0]) } else { u64::MAX };
        self.trace.note(if self.harm.is_full { "disk filled" } else { "disk freed" }, free);
        self.disk.set_free_bytes(free);
    }

    pub(super) fn is_disk_full(&self) -> bool {
        self.harm.is_full
    }

    fn has_met_fault(&self) -> bool {
        self.disk.failed_changes() > self.harm.failed_changes
    }

    /// An error of the disk is in order only if the disk did fail.
    pub(super) fn excuse(&self, error: Error) -> Verdict {
        match error.state() {
            SqlState::IoError | SqlState::DiskFull if self.has_met_fault() => Ok(()),
            SqlState::DiskFull if self.harm.is_full => Ok(()),
            _ => Err(error.into()),
        }
    }

    /// Ends a step, with a restart if the machine or the log has stopped.
    pub(super) async fn survive(&mut self) -> Verdict {
        self.scheduler.idle().await;
        if self.database.failure().is_some() {
            // A server goes on reading and collecting, and must keep the files of a commit that may be in the log.
            self.release_all();
            self.wait(self.database.collect()).await?.or_else(|error| self.excuse(error))?;
            return self.crash().await;
        }
        if self.harm.halts && self.has_met_fault() {
            return self.crash().await;
        }
        self.harm.failed_changes = self.disk.failed_changes();
        Ok(())
    }

    pub(super) async fn shut_down(&mut self) -> Verdict {
        self.trace.note("shutdown", "");
        self.wait(self.database.shutdown()).await?.or_else(|error| self.excuse(error))
    }

    /// Starts again on what is left of the disk, however often that start is itself cut short.
    pub(super) async fn crash(&mut self) -> Verdict {
        self.database = loop {
            self.disk = self.remains();
            self.disk.set_free_bytes(u64::MAX);
            self.harm = Harm::none(&self.disk);
            if self.dice.percent(15) {
                self.check().await?;
            }
            if self.dice.percent(30) {
                self.set_fault(25);
            }
            let open =
                Database::open_on(Path::new(FOLDER), plant::disk(&self.disk), self.clock.clone(), self.options.clone());
            match self.wait(open).await? {
                Ok(database) if !self.has_met_fault() => break database,
                Ok(_) => {}
                Err(error) => self.excuse(error)?,
            }
            self.trace.note("crash in recovery", "");
        };
        self.release_all();
        self.settle_doubts().await?;
        verify::no_orphans(&self.database).await
    }

    fn remains(&mut self) -> SimulatedDisk {
        self.trace.mix(self.disk.fingerprint());
        if self.dice.percent(25) {
            self.trace.note("kill", "");
            self.disk.after_kill()
        } else {
            self.trace.note("power loss", "");
            self.disk.after_power_loss(self.dice.seed())
        }
    }

    /// `fulmar check`, on a copy of the disk.
    pub(super) async fn check(&self) -> Verdict {
        let copy = self.disk.after_kill();
        let report = self.wait(check_on(Path::new(FOLDER), plant::disk(&copy), &StoreLocation::Default)).await??;
        self.trace.note("check", format_args!("{} files, {} orphans", report.files, report.orphans.len()));
        require(copy.fingerprint() == self.disk.fingerprint(), || "the check changed the disk".into())?;
        report.faults.first().map_or(Ok(()), |fault| Err(Violation(format!("the check found: {fault}"))))
    }

    /// Each commit that got no answer is now there whole or not at all. Finds the model that says which.
    async fn settle_doubts(&mut self) -> Verdict {
        let (doubts, known) = (std::mem::take(&mut self.in_doubt), self.model.version());
        let mut models = Vec::new();
        possible_models(self.model.clone(), &doubts, self.database.now(), &mut models);
        let found = self.database.view().catalog().version();
        let mut why_not = format!("the version is {found}, and {known} was acknowledged");
        for model in models.into_iter().filter(|model| model.version() == found) {
            let mut verdict = verify::latest(&self.database, &model, &mut self.dice).await;
            for version in known..found {
                verdict = verdict.and(verify::version(&self.database, &model, version, &mut self.dice).await.map(drop));
            }
            let Err(Violation(violation)) = verdict else {
                let event = if found > known { "restart with a commit that was in doubt" } else { "restart" };
                self.trace.note(event, format_args!("version {found}"));
                self.model = model;
                return Ok(());
            };
            why_not = violation;
        }
        Err(Violation(format!("after the restart, {why_not}")))
    }
}

/// The model after any of the commits, in any order.
fn possible_models(model: Model, doubts: &[Changes], now: i64, models: &mut Vec<Model>) {
    models.push(model.clone());
    for (place, changes) in doubts.iter().enumerate() {
        if let Ok(next) = model.after(changes, now) {
            possible_models(next, &[&doubts[..place], &doubts[place + 1..]].concat(), now, models);
        }
    }
}

/// What is left of a new folder if the power fails during the first start.
pub(super) async fn crash_first_start(dice: &mut Dice, options: &Options, trace: &Trace) -> SimulatedDisk {
    let (disk, clock) = (SimulatedDisk::default(), Arc::new(ManualClock::default()));
    disk.fail_after(dice.below(30) as u64, Fault::Halt);
    let opened = Database::open_on(Path::new(FOLDER), plant::disk(&disk), clock, options.clone()).await;
    trace.note("crash in the first start", opened.is_ok());
    disk.after_power_loss(dice.seed())
}
