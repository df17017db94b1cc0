//! What a session's functions do to it, and to other sessions.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use fulmar_functions::{AdvisoryLock, Context, Identity, SessionAccess, SessionSignal};
use fulmar_state::{Catalog, RoleId, Viewpoint};
use fulmar_types::{Error, Result, SqlState};
use tokio::runtime::{Handle, RuntimeFlavor};

use super::{Backend, Mail, State};
use crate::Engine;
use crate::settings::{Assignment, Values};

/// How soon a wait notices that it was cancelled.
pub const WAIT_STEP: Duration = Duration::from_millis(10);
/// Of one statement. Later ones are dropped.
const MAX_WARNINGS: usize = 1000;

impl Backend {
    fn engine(&self) -> Result<Arc<Engine>> {
        self.engine.upgrade().ok_or_else(|| Error::new(SqlState::AdminShutdown, "the database system is shutting down"))
    }

    fn post(&self, mail: &mut Mail, add: impl FnOnce(&mut Mail)) {
        add(mail);
        self.has_mail.store(true, Ordering::Release);
    }

    fn warn_of(&self, message: String) -> bool {
        self.warn(Error::new(SqlState::Warning, message));
        false
    }

    pub fn check_may_signal(&self, catalog: &Catalog, viewpoint: &Viewpoint, action: &str) -> Result<()> {
        let sender = catalog.authority(viewpoint.user, viewpoint.database);
        let detail = if catalog.is_superuser(self.user) && !sender.is_superuser() {
            "Only a superuser may stop the session of a superuser."
        } else if !sender.has_privileges_of(self.user) && !sender.has_privileges_of(RoleId::SIGNAL_BACKEND) {
            "It takes the privileges of the session's role, or those of \"pg_signal_backend\"."
        } else {
            return Ok(());
        };
        Err(Error::new(SqlState::InsufficientPrivilege, format!("permission denied to {action}")).detail(detail))
    }
}

/// Has another thread take over this one's other queries meanwhile, if it is a scan thread.
fn blocking<T>(wait: impl FnOnce() -> T) -> T {
    let can_hand_over =
        Handle::try_current().is_ok_and(|runtime| runtime.runtime_flavor() == RuntimeFlavor::MultiThread);
    if can_hand_over { tokio::task::block_in_place(wait) } else { wait() }
}

/// False if the time ran out.
fn wait_until(time: Duration, context: &Context, is_over: impl Fn() -> bool) -> Result<bool> {
    let start = Instant::now();
    blocking(|| {
        while !is_over() {
            let Some(left) = time.checked_sub(start.elapsed()) else { return Ok(false) };
            context.check_cancelled()?;
            std::thread::sleep(left.min(WAIT_STEP));
        }
        Ok(true)
    })
}

impl SessionAccess for Backend {
    fn identity(&self) -> &Identity {
        &self.identity
    }

    fn setting(&self, name: &str) -> Option<String> {
        self.values.lock().get(name).map(str::to_owned)
    }

    fn set(&self, name: &str, text: Option<&str>, local: bool, context: &Context) -> Result<String> {
        let catalog = match &context.catalog {
            Some(catalog) => catalog.clone(),
            None => self.engine()?.database.view().shared_catalog(),
        };
        let assignment = Assignment { name: name.to_ascii_lowercase(), text: text.map(str::to_owned), local };
        if context.acts_for_owner && matches!(&*assignment.name, "role" | "session_authorization") {
            let message = format!("cannot set parameter \"{}\" while acting for an object's owner", assignment.name);
            return Err(Error::new(SqlState::InsufficientPrivilege, message));
        }
        let mut mail = self.mail.lock();
        // Under the mutex, so that a statement that has failed leaves nothing for the next.
        context.check_cancelled()?;
        let before = self.values();
        let mut after = Values::clone(&before);
        assignment.apply(&mut after, &self.initial, self.authority(&catalog))?;
        after.check_modes_since(&before)?;
        let shown = after.get(name).unwrap_or_default().to_owned();
        self.publish(Arc::new(after));
        self.post(&mut mail, |mail| {
            // A call for each row must not pile up.
            mail.assignments.retain(|earlier| earlier.name != assignment.name || earlier.local != local);
            mail.assignments.push(assignment);
        });
        Ok(shown)
    }

    fn warn(&self, warning: Error) {
        let mut mail = self.mail.lock();
        if mail.warnings.len() < MAX_WARNINGS {
            self.post(&mut mail, |mail| mail.warnings.push(warning));
        }
    }

    fn query(&self) -> String {
        self.activity.query()
    }

    fn transaction_id(&self, assign: bool) -> Option<i64> {
        if assign && self.transaction_id.load(Ordering::Relaxed) == 0 {
            let new = self.engine.upgrade()?.new_transaction_id();
            let _ = self.transaction_id.compare_exchange(0, new, Ordering::Relaxed, Ordering::Relaxed);
        }
        Some(self.transaction_id.load(Ordering::Relaxed)).filter(|&id| id != 0)
    }

    fn show_queued(&self, is_queued: bool) {
        self.activity.count_queued(is_queued);
    }

    fn sleep(&self, time: Duration, context: &Context) -> Result<()> {
        self.activity.during(State::Sleeping, || wait_until(time, context, || false)).map(drop)
    }

    fn signal(&self, pid: i32, signal: SessionSignal, context: &Context) -> Result<bool> {
        let engine = self.engine()?;
        let Some(target) = engine.backend(pid) else {
            return Ok(self.warn_of(format!("PID {pid} is not a session of this server")));
        };
        let catalog = engine.database.view().shared_catalog();
        let SessionSignal::Terminate(patience) = signal else {
            target.check_may_signal(&catalog, &context.viewpoint, "cancel query")?;
            target.signal.cancel();
            return Ok(true);
        };
        target.check_may_signal(&catalog, &context.viewpoint, "terminate process")?;
        target.signal.terminate();
        let Some(patience) = patience else { return Ok(true) };
        Ok(wait_until(patience, context, || engine.backend(pid).is_none())?
            || self.warn_of(format!("backend with PID {pid} did not terminate within {} ms", patience.as_millis())))
    }

    fn lock(&self, lock: AdvisoryLock, wait: bool, context: &Context) -> Result<bool> {
        let (engine, pid) = (self.engine()?, self.identity.pid);
        if engine.node().has_peering() {
            return Err(Error::unsupported("an advisory lock in a cluster").hint("Lock a table or a row instead."));
        }
        self.has_taken_advisory_lock.store(true, Ordering::Release);
        let is_granted = engine.advisory_locks.try_lock(pid, lock, context)?;
        if is_granted || !wait {
            return Ok(is_granted);
        }
        let deadline = self.values().lock_timeout.map(|limit| Instant::now() + limit);
        let take = || blocking(|| engine.advisory_locks.lock(pid, lock, deadline, context));
        self.activity.during(State::WaitingForAdvisoryLock, take).map(|()| true)
    }

    fn unlock(&self, lock: Option<AdvisoryLock>, context: &Context) -> Result<bool> {
        let (engine, pid) = (self.engine()?, self.identity.pid);
        let Some(lock) = lock else {
            if self.has_taken_advisory_lock() {
                engine.advisory_locks.unlock_lasting(pid);
            }
            return Ok(true);
        };
        let mode = if lock.is_shared { "ShareLock" } else { "ExclusiveLock" };
        Ok(engine.advisory_locks.unlock(pid, lock, context)
            || self.warn_of(format!("you don't own a lock of type {mode}")))
    }
}
