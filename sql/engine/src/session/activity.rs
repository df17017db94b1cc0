//! What a session shows of itself and of others, and its advisory locks.

use std::sync::{Arc, Weak};

use fulmar_state::{RoleId, SchemaId};
use fulmar_system::{CursorState, Live, SessionState, StatementState};
use fulmar_types::Error;

use super::{Session, Status};
use crate::backend::State;
use crate::engine::now;
use crate::plan::Source;
use crate::{Portal, Prepared};
use fulmar_binder::without_password;

impl Session {
    /// Tells the session that it has answered all that its client asked.
    pub fn rest(&self) {
        let state = match self.status() {
            Status::Idle => State::Idle,
            Status::InTransaction => State::IdleInTransaction,
            Status::Failed => State::IdleInFailedTransaction,
        };
        self.backend.activity.enter(state, now());
    }

    pub(super) fn show_text(&mut self, sql: &str) {
        self.backend.activity.show(sql);
        self.shown = Weak::new();
    }

    pub(super) fn show_statement(&mut self, statement: &Arc<Prepared>) {
        if self.shown.as_ptr() != Arc::as_ptr(statement) {
            self.backend.activity.show(text_of(statement, statement.command.as_ref()));
            self.shown = Arc::downgrade(statement);
        }
    }

    /// The name of the schema that an error is about. Must precede [`Self::fail`], since that may undo the schema.
    pub fn schema_of(&self, error: &Error) -> Option<String> {
        let schema = SchemaId(error.fields().schema?);
        self.own_catalog().schema_name(schema).map(str::to_owned)
    }

    /// Fills in the parts whose tables `reads` names.
    pub(super) fn describe_sessions(&self, live: &mut Live, reader: RoleId, reads: impl Fn(&str) -> bool) {
        if reads("pg_stat_activity") || reads("pg_stat_ssl") || reads("pg_stat_database") {
            live.sessions = self.session_states(reader);
        }
        if reads("pg_locks") {
            live.locks = self.engine.advisory_locks.states();
        }
        if reads("pg_settings") {
            live.settings = self.settings.values().states(self.settings.initial());
        }
        if reads("pg_prepared_statements") {
            let named = self.statements.iter().filter(|(name, _)| !name.is_empty());
            live.statements = named.map(|(name, statement)| statement_state(name, statement)).collect();
        }
        if reads("pg_cursors") {
            live.cursors = self.portals.values().map(|portal| cursor_state(portal)).collect();
        }
    }

    fn session_states(&self, reader: RoleId) -> Vec<SessionState> {
        let catalog = self.own_catalog();
        let reader = catalog.authority(reader, self.context.viewpoint.database);
        let may_see = |role| reader.has_privileges_of(role) || reader.has_privileges_of(RoleId::READ_ALL_STATS);
        let mut backends = self.engine.backends();
        backends.sort_by_key(|backend| backend.identity.pid);
        backends.iter().map(|backend| backend.state(may_see(backend.user))).collect()
    }

    /// How many the transaction has taken.
    pub(super) fn advisory_mark(&self) -> usize {
        if self.backend.has_taken_advisory_lock() { self.engine.advisory_locks.mark(self.pid()) } else { 0 }
    }

    pub(super) fn release_advisory_locks_since(&self, mark: usize) {
        if self.backend.has_taken_advisory_lock() {
            self.engine.advisory_locks.unlock_since(self.pid(), mark);
        }
    }

    pub(super) fn release_advisory_locks(&self) {
        if self.backend.has_taken_advisory_lock() {
            self.engine.advisory_locks.unlock_lasting(self.pid());
            self.release_advisory_locks_since(0);
        }
    }
}

/// That of the command that made it, if one did.
fn text_of<'a>(statement: &'a Prepared, command: Option<&'a Source>) -> &'a str {
    match &statement.literals {
        Some(literals) => &literals.text,
        None => command.or(statement.plan.as_ref().map(|plan| &plan.source)).map_or("", |source| source.text()),
    }
}

fn statement_state(name: &str, statement: &Prepared) -> StatementState {
    StatementState {
        name: name.to_owned(),
        text: without_password(text_of(statement, statement.command.as_ref())),
        prepared_at: statement.prepared_at,
        parameters: statement.parameters().iter().map(|ty| ty.oid()).collect(),
        results: statement.fields().map(|fields| fields.iter().map(|field| field.ty.oid()).collect()),
        is_from_sql: statement.command.is_some(),
    }
}

fn cursor_state(portal: &Portal) -> CursorState {
    let declaration = portal.declaration.as_ref();
    let options = declaration.map(|declaration| declaration.options).unwrap_or_default();
    CursorState {
        name: portal.name.clone(),
        text: without_password(text_of(&portal.statement, declaration.map(|declaration| &declaration.command))),
        created_at: portal.created_at,
        is_holdable: options.is_holdable,
        is_binary: options.is_binary,
        is_scrollable: portal.rows.as_cursor().is_some_and(|cursor| cursor.can_scroll()),
    }
}
