//! A session's settings, which change and roll back with its transactions.
//!
//! A set of values is immutable behind an `Arc`, so saving one is a pointer copy, and a transaction that sets nothing
//! costs nothing here.

mod parse;
mod table;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fulmar_binder::Isolation;
use fulmar_types::{Error, Result, SqlState, Style, quote_identifier};

use crate::Severity;
pub use parse::isolation_name;
use table::{Rule, SETTINGS};

/// The settings that describe the current transaction. Each starts from the one with `default_` before its name.
const TRANSACTION_MODES: [&str; 3] = ["transaction_isolation", "transaction_read_only", "transaction_deferrable"];
const MAX_CUSTOM_SETTINGS: usize = 1000;

/// The value of every setting.
#[derive(Clone)]
pub struct Values {
    /// As SHOW prints them, in the order of `SETTINGS`.
    texts: Vec<Cow<'static, str>>,
    /// An application's own, whose names have a dot.
    custom: BTreeMap<String, String>,
    pub style: Style,
    pub isolation: Isolation,
    pub read_only: bool,
    pub fast_path: bool,
    pub prefetch: bool,
    pub as_of: Option<Arc<str>>,
    pub batch_id: Option<Arc<str>>,
    pub max_staleness: Duration,
    pub lock_timeout: Option<Duration>,
    /// The least severe notice to send, if any is.
    pub min_severity: Option<Severity>,
    pub statement_timeout: Option<Duration>,
    pub idle_timeout: Option<Duration>,
    pub idle_in_transaction_timeout: Option<Duration>,
}

impl Default for Values {
    fn default() -> Self {
        Self {
            texts: SETTINGS.iter().map(|setting| setting.default.into()).collect(),
            custom: BTreeMap::new(),
            style: Style::default(),
            isolation: Isolation::ReadCommitted,
            read_only: false,
            fast_path: true,
            prefetch: true,
            as_of: None,
            batch_id: None,
            max_staleness: Duration::ZERO,
            lock_timeout: None,
            min_severity: Some(Severity::Notice),
            statement_timeout: None,
            idle_timeout: None,
            idle_in_transaction_timeout: None,
        }
    }
}

fn position(name: &str) -> Option<usize> {
    SETTINGS.iter().position(|setting| setting.name.eq_ignore_ascii_case(name))
}

/// The name as PostgreSQL spells it, such as `DateStyle`.
pub fn spelling(name: &str) -> &str {
    position(name).map_or(name, |index| SETTINGS[index].name)
}

pub fn unrecognized(name: &str) -> Error {
    Error::new(SqlState::UndefinedObject, format!("unrecognized configuration parameter \"{name}\""))
}

impl Values {
    pub fn get(&self, name: &str) -> Option<&str> {
        match position(name) {
            Some(index) => Some(&self.texts[index]),
            None => self.custom.get(&name.to_ascii_lowercase()).map(String::as_str),
        }
    }

    /// The name, value and description of each built-in setting.
    pub fn all(&self) -> impl Iterator<Item = [&str; 3]> {
        SETTINGS.iter().zip(&self.texts).map(|(setting, text)| [setting.name, text, setting.description])
    }

    fn assign(&mut self, name: &str, text: &str) -> Result<()> {
        let Some(index) = position(name) else { return self.assign_custom(name, text) };
        self.texts[index] = SETTINGS[index].accept(text, self)?.into();
        Ok(())
    }

    fn assign_custom(&mut self, name: &str, text: &str) -> Result<()> {
        let name = name.to_ascii_lowercase();
        if !name.contains('.') || name.starts_with("fulmar.") {
            return Err(unrecognized(&name));
        }
        if self.custom.len() >= MAX_CUSTOM_SETTINGS && !self.custom.contains_key(&name) {
            return Err(Error::new(SqlState::ProgramLimitExceeded, "too many custom configuration parameters"));
        }
        self.custom.insert(name, text.to_owned());
        Ok(())
    }

    /// Copies the transaction's modes from `source`'s settings whose names have `prefix` before them.
    fn take_modes(&mut self, source: &Self, prefix: &str) {
        for mode in TRANSACTION_MODES {
            let taken = source.get(&format!("{prefix}{mode}")).map(|text| self.assign(mode, text));
            debug_assert!(matches!(taken, Some(Ok(()))), "a mode and its default accept the same values");
        }
    }
}

pub struct Settings {
    current: Arc<Values>,
    /// Present once the transaction has set something.
    pending: Option<Pending>,
    /// What RESET returns to: the defaults, with the client's start-up parameters.
    initial: Arc<Values>,
    /// What the client was last told.
    reported: Option<Arc<Values>>,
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

impl Settings {
    pub fn new(startup: &[(String, String)]) -> Result<Self> {
        let mut values = Values::default();
        for (name, text) in startup {
            values.assign(name, text)?;
        }
        values.take_modes(&values.clone(), "default_");
        let initial = Arc::new(values);
        Ok(Self { current: initial.clone(), pending: None, initial, reported: None })
    }

    pub fn values(&self) -> &Arc<Values> {
        &self.current
    }

    /// `items` is SET's list of values; none means the initial value.
    pub fn set(&mut self, name: &str, items: &[String], local: bool) -> Result<()> {
        let text = match (items, position(name).map(|index| &SETTINGS[index].rule)) {
            ([], _) => self.initial.get(name).unwrap_or_default().to_owned(),
            (_, Some(Rule::SearchPath)) => {
                items.iter().map(|item| quote_identifier(item)).collect::<Vec<_>>().join(", ")
            }
            ([_], _) | (_, Some(Rule::DateStyle)) => items.join(", "),
            _ => {
                return Err(Error::new(SqlState::InvalidParameterValue, format!("SET {name} takes only one argument")));
            }
        };
        self.change(local, |values| values.assign(name, &text))
    }

    pub fn reset_all(&mut self) -> Result<()> {
        let mut reset = Values::clone(&self.initial);
        reset.take_modes(&self.current, "");
        for name in self.current.custom.keys() {
            reset.custom.entry(name.clone()).or_default();
        }
        self.change(false, |values| {
            values.clone_from(&reset);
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
        (self.current, self.pending) = (saved.current.clone(), saved.pending.clone());
    }

    /// Returns whether the values may have changed.
    pub fn end_transaction(&mut self, committed: bool) -> bool {
        let Some(pending) = self.pending.take() else { return false };
        self.current = if committed {
            let mut values = Values::clone(&pending.on_commit);
            values.take_modes(&pending.on_commit, "default_");
            Arc::new(values)
        } else {
            pending.on_rollback
        };
        true
    }

    /// The settings that clients track and that have changed since the last call.
    pub fn take_changes(&mut self) -> Vec<(&'static str, String)> {
        if self.reported.as_ref().is_some_and(|reported| Arc::ptr_eq(reported, &self.current)) {
            return Vec::new();
        }
        let before = self.reported.replace(self.current.clone());
        let changed = |index: usize| before.as_ref().is_none_or(|old| old.texts[index] != self.current.texts[index]);
        let tracked = SETTINGS.iter().enumerate().filter(|&(index, setting)| setting.reported && changed(index));
        tracked.map(|(index, setting)| (setting.name, self.current.texts[index].to_string())).collect()
    }
}
