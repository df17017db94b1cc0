//! The value of every setting.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use fulmar_binder::Isolation;
use fulmar_functions::{Distribution, Optimizations};
use fulmar_state::RoleId;
use fulmar_system::SettingState;
use fulmar_types::{Error, Result, SqlState, Style};

use super::rule::Rule;
use super::table::{SETTINGS, position};
use super::{Authority, parse};
use crate::Severity;

/// The settings that describe the current transaction. Each starts from the one with `default_` before its name.
const TRANSACTION_MODES: [&str; 3] = ["transaction_isolation", "transaction_read_only", "transaction_deferrable"];
const MAX_CUSTOM_SETTINGS: usize = 1000;
const MAX_CUSTOM_BYTES: usize = 1 << 20;

/// Where a value came from.
#[derive(Clone, Copy)]
pub enum Source {
    Default,
    Database,
    User,
    DatabaseUser,
    Client,
    Session,
}

#[derive(Clone)]
pub struct Values {
    /// As SHOW prints them, in the order of `SETTINGS`.
    texts: Vec<(Cow<'static, str>, Source)>,
    /// An application's own, whose names have a dot.
    custom: BTreeMap<Arc<str>, Arc<str>>,
    pub style: Style,
    pub path: Arc<[String]>,
    pub session_user: RoleId,
    /// The role whose privileges apply.
    pub user: RoleId,
    pub isolation: Isolation,
    pub read_only: bool,
    pub checks_function_bodies: bool,
    pub fast_path: bool,
    pub(super) switches: Optimizations,
    pub prefetch: bool,
    pub distribution: Distribution,
    pub as_of: Option<Arc<str>>,
    pub batch_id: Option<Arc<str>>,
    pub max_staleness: Duration,
    pub lock_timeout: Option<Duration>,
    /// The least severe notice to send, if any is.
    pub min_severity: Option<Severity>,
    pub statement_timeout: Option<Duration>,
    pub transaction_timeout: Option<Duration>,
    pub idle_timeout: Option<Duration>,
    pub idle_in_transaction_timeout: Option<Duration>,
}

/// The name as PostgreSQL spells it, such as `DateStyle`.
pub fn spelling(name: &str) -> &str {
    position(name).map_or(name, |index| SETTINGS[index].0.name)
}

pub fn unrecognized(name: &str) -> Error {
    Error::new(SqlState::UndefinedObject, format!("unrecognized configuration parameter \"{name}\""))
}

impl Values {
    /// The defaults, for the role that has signed in.
    pub fn new(authority: Authority<'_>) -> Self {
        let mut values = Self {
            texts: SETTINGS.iter().map(|(setting, _)| (setting.default.into(), Source::Default)).collect(),
            custom: BTreeMap::new(),
            style: Style::default(),
            path: ["$user", "public"].map(String::from).into(),
            session_user: authority.login,
            user: authority.login,
            isolation: Isolation::ReadCommitted,
            read_only: false,
            checks_function_bodies: true,
            fast_path: true,
            switches: Optimizations::default(),
            prefetch: true,
            distribution: Distribution { least_rows: 500_000, broadcast_kb: 16 << 10 },
            as_of: None,
            batch_id: None,
            max_staleness: Duration::ZERO,
            lock_timeout: None,
            min_severity: Some(Severity::Notice),
            statement_timeout: None,
            transaction_timeout: None,
            idle_timeout: None,
            idle_in_transaction_timeout: None,
        };
        authority.start_as_login(&mut values);
        values
    }

    pub fn optimizations(&self) -> Optimizations {
        if self.fast_path { self.switches } else { self.switches.essential() }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        match position(name) {
            Some(index) => Some(&self.texts[index].0),
            None => self.custom.get(&*name.to_ascii_lowercase()).map(|text| &**text),
        }
    }

    /// The name, value and description of each listed setting.
    pub fn all(&self) -> impl Iterator<Item = [&str; 3]> {
        let listed = SETTINGS.iter().zip(&self.texts).filter(|((setting, _), _)| setting.is_listed);
        listed.map(|((setting, _), (text, _))| [setting.name, text, setting.description])
    }

    /// The rows of `pg_settings`. RESET returns to `initial`.
    pub fn states(&self, initial: &Self) -> Vec<SettingState> {
        let listed = SETTINGS.iter().enumerate().filter(|(_, (setting, _))| setting.is_listed);
        let states = listed.map(|(index, (setting, category))| {
            let (form, (text, source)) = (setting.form(), &self.texts[index]);
            let plain = |text: &str| match form.units {
                [] => text.to_owned(),
                units => parse::quantity(setting.name, text, units, 0).unwrap_or_default().to_string(),
            };
            SettingState {
                name: setting.name,
                value: plain(text),
                default: plain(setting.default),
                initial: plain(&initial.texts[index].0),
                unit: form.units.last().map(|&(unit, _)| unit),
                category,
                description: setting.description,
                is_fixed: matches!(setting.rule, Rule::Fixed),
                source: ["default", "database", "user", "database user", "client", "session"][*source as usize],
                kind: form.kind,
                choices: form.choices,
                bounds: form.bounds,
            }
        });
        states.collect()
    }

    /// The settings that clients track, less those that are as in `known`.
    pub fn changes_since(&self, known: Option<&Self>) -> Vec<(&'static str, String)> {
        let is_new = |index: usize| known.is_none_or(|known| known.texts[index].0 != self.texts[index].0);
        let changed = SETTINGS.iter().enumerate().filter(|&(index, (setting, _))| setting.is_reported && is_new(index));
        changed.map(|(index, (setting, _))| (setting.name, self.texts[index].0.to_string())).collect()
    }

    pub fn assign(&mut self, name: &str, text: &str, source: Source, authority: Authority<'_>) -> Result<()> {
        let Some(index) = position(name) else { return self.assign_custom(name, text) };
        self.texts[index] = (SETTINGS[index].0.accept(text, self, authority)?.into(), source);
        Ok(())
    }

    /// Takes one setting's value from `initial`.
    pub fn reset(&mut self, name: &str, initial: &Self, authority: Authority<'_>) -> Result<()> {
        let Some(index) = position(name) else {
            return self.assign_custom(name, initial.get(name).unwrap_or_default());
        };
        match SETTINGS[index].0.rule {
            // These need no permission, which may have been revoked since.
            Rule::SessionUser => self.take_roles(initial),
            Rule::Role if self.session_user == initial.session_user => self.take_roles(initial),
            _ => {
                let (text, source) = &initial.texts[index];
                self.assign(name, text, *source, authority)?;
            }
        }
        Ok(())
    }

    fn assign_custom(&mut self, name: &str, text: &str) -> Result<()> {
        let name = name.to_ascii_lowercase();
        if !name.contains('.') || name.starts_with("fulmar.") {
            return Err(unrecognized(&name));
        }
        if !parse::is_custom_name(&name) {
            return Err(Error::new(SqlState::InvalidName, format!("invalid configuration parameter name \"{name}\""))
                .detail("The name of a custom parameter is two or more plain words with dots between them."));
        }
        let is_one_too_many = self.custom.len() >= MAX_CUSTOM_SETTINGS && !self.custom.contains_key(&*name);
        if is_one_too_many || name.len() + text.len() > MAX_CUSTOM_BYTES {
            let limits = format!("A session may have {MAX_CUSTOM_SETTINGS}, of up to {MAX_CUSTOM_BYTES} bytes each.");
            let message = "custom configuration parameters are too many or too long";
            return Err(Error::new(SqlState::ProgramLimitExceeded, message).detail(limits));
        }
        self.custom.insert(name.into(), text.into());
        Ok(())
    }

    /// Gives a setting a text that no client could.
    pub fn record(&mut self, name: &str, text: impl Into<Cow<'static, str>>) {
        if let Some(index) = position(name) {
            self.texts[index].0 = text.into();
        }
    }

    /// Copies the transaction's modes from `source`'s settings whose names have `prefix` before them.
    pub fn take_modes(&mut self, source: &Self, prefix: &str) {
        for mode in TRANSACTION_MODES {
            self.record(mode, source.get(&format!("{prefix}{mode}")).unwrap_or_default().to_owned());
        }
        let [isolation, read_only, _] = TRANSACTION_MODES.map(|mode| self.get(mode).unwrap_or_default());
        (self.isolation, self.read_only) =
            (parse::isolation("", isolation).unwrap_or(self.isolation), read_only == "on");
    }

    /// For a transaction that is under way.
    pub fn check_modes_since(&self, before: &Self) -> Result<()> {
        let message = if self.isolation != before.isolation {
            "SET TRANSACTION ISOLATION LEVEL must be called before any query"
        } else if before.read_only && !self.read_only {
            "transaction read-write mode must be set before any query"
        } else {
            return Ok(());
        };
        Err(Error::new(SqlState::ActiveSqlTransaction, message))
    }

    pub fn take_roles(&mut self, source: &Self) {
        (self.session_user, self.user) = (source.session_user, source.user);
        for name in ["session_authorization", "role", "is_superuser"] {
            self.record(name, source.get(name).unwrap_or_default().to_owned());
        }
    }

    /// A custom setting that has once been named stays known, with an empty value.
    pub fn keep_names_of(self: &mut Arc<Self>, other: &Self) {
        for name in other.custom.keys() {
            if !self.custom.contains_key(name) {
                Arc::make_mut(self).custom.insert(name.clone(), Arc::default());
            }
        }
    }
}
