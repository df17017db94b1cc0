//! A session's settings, which change and roll back with its transactions.
//!
//! A set of values is immutable behind an `Arc`, so saving one is a pointer copy, and a transaction that sets nothing
//! costs nothing here.

mod authority;
mod parse;
mod rule;
mod table;
#[cfg(test)]
mod tests;
mod values;

use std::sync::Arc;

use fulmar_types::Result;

pub use authority::Authority;
pub use parse::isolation_name;
pub use values::{Source, Values, spelling, unrecognized};

pub struct Settings {
    current: Arc<Values>,
    /// Present once the transaction has set something.
    pending: Option<Pending>,
    /// What RESET returns to: the defaults, with the role's and database's, and the client's start-up parameters.
    initial: Arc<Values>,
    /// What the client was last told.
    reported: Option<Arc<Values>>,
    is_in_standby: bool,
}

#[derive(Clone)]
struct Pending {
    on_commit: Arc<Values>,
    on_rollback: Arc<Values>,
}

/// The settings at a savepoint.
pub struct Saved {
    current: Arc<Values>,
    pending: Option<Pending>,
}

/// One SET or RESET.
pub struct Assignment {
    pub name: String,
    /// Absent for the initial value.
    pub text: Option<String>,
    pub local: bool,
}

impl Assignment {
    pub fn apply(&self, values: &mut Values, initial: &Values, authority: Authority<'_>) -> Result<()> {
        match &self.text {
            Some(text) => values.assign(&self.name, text, Source::Session, authority),
            None => values.reset(&self.name, initial, authority),
        }
    }
}

fn make_read_only(values: &mut Values) {
    values.record("transaction_read_only", "on");
    values.read_only = true;
}

impl Settings {
    pub fn new(mut initial: Values) -> Self {
        initial.take_modes(&initial.clone(), "default_");
        let initial = Arc::new(initial);
        Self { current: initial.clone(), pending: None, initial, reported: None, is_in_standby: false }
    }

    /// For a session in a second site, or in a fenced one: each of its transactions is read-only, whatever the default.
    pub fn in_standby(self) -> Self {
        let mut initial = Values::clone(&self.initial);
        initial.record("in_hot_standby", "on");
        make_read_only(&mut initial);
        let initial = Arc::new(initial);
        Self { current: initial.clone(), initial, is_in_standby: true, ..self }
    }

    pub fn is_in_standby(&self) -> bool {
        self.is_in_standby
    }

    pub fn values(&self) -> &Arc<Values> {
        &self.current
    }

    pub fn initial(&self) -> &Arc<Values> {
        &self.initial
    }

    pub fn set(&mut self, assignment: &Assignment, authority: Authority<'_>) -> Result<()> {
        let initial = self.initial.clone();
        self.change(assignment.local, |values| assignment.apply(values, &initial, authority))
    }

    /// The roles and the transaction's modes stay.
    pub fn reset_all(&mut self) -> Result<()> {
        let mut reset = self.initial.clone();
        reset.keep_names_of(&self.current);
        self.change(false, |values| {
            let before = std::mem::replace(values, Values::clone(&reset));
            values.take_modes(&before, "");
            values.take_roles(&before);
            Ok(())
        })
    }

    fn change(&mut self, local: bool, apply: impl Fn(&mut Values) -> Result<()>) -> Result<()> {
        let before = &self.current;
        let mut after = Values::clone(before);
        apply(&mut after)?;
        let pending =
            self.pending.get_or_insert_with(|| Pending { on_commit: before.clone(), on_rollback: before.clone() });
        if !local {
            apply(Arc::make_mut(&mut pending.on_commit))?;
        }
        self.current = Arc::new(after);
        Ok(())
    }

    pub fn save(&self) -> Saved {
        Saved { current: self.current.clone(), pending: self.pending.clone() }
    }

    pub fn restore(&mut self, saved: &Saved) {
        self.pending = saved.pending.clone();
        self.go_on_with(saved.current.clone());
    }

    /// Returns whether the values may have changed.
    pub fn end_transaction(&mut self, committed: bool) -> bool {
        let Some(pending) = self.pending.take() else { return false };
        self.go_on_with(if committed {
            let mut values = Values::clone(&pending.on_commit);
            values.take_modes(&pending.on_commit, "default_");
            if self.is_in_standby {
                make_read_only(&mut values);
            }
            Arc::new(values)
        } else {
            pending.on_rollback
        });
        true
    }

    fn go_on_with(&mut self, mut values: Arc<Values>) {
        values.keep_names_of(&self.current);
        self.current = values;
    }

    /// The settings that clients track and that have changed since the last call.
    pub fn take_changes(&mut self) -> Vec<(&'static str, String)> {
        if self.reported.as_ref().is_some_and(|reported| Arc::ptr_eq(reported, &self.current)) {
            return Vec::new();
        }
        let known = self.reported.replace(self.current.clone());
        self.current.changes_since(known.as_deref())
    }
}
