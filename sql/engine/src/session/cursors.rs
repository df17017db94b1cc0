//! Portals by name, whether Bind or DECLARE made them, and how long they last.

use std::mem;
use std::pin::pin;
use std::sync::Arc;

use fulmar_binder::{CursorOptions, Motion, Parsed};
use fulmar_types::{Error, Result, SqlState, Type};

use super::Session;
use super::commands::only_in_blocks;
use super::prepare::too_many;
use crate::cursor::Cursor;
use crate::plan::{Plan, source_of};
use crate::portal::Declaration;
use crate::spool::Shape;
use crate::{Format, Formats, Portal, Prepared, Response, Rows, Tag};

/// Far above what a driver keeps, so only a client that never closes any meets it.
const MAX_PORTALS: usize = 10_000;

impl Session {
    /// Lends a portal out. It is closed unless it comes back through [`Self::keep_portal`].
    pub fn take_portal(&mut self, name: &str) -> Result<Box<Portal>> {
        let portal = if name.is_empty() { self.unnamed_portal.take() } else { self.portals.remove(name) };
        if portal.is_none() {
            // The failure closed it, and is what the client needs to hear of.
            self.check_not_failed()?;
        }
        portal.ok_or_else(|| Error::new(SqlState::InvalidCursorName, format!("portal \"{name}\" does not exist")))
    }

    /// Keeps a portal under its name until its transaction ends, which its own statement may have done.
    pub fn keep_portal(&mut self, portal: Box<Portal>) {
        if !self.has_transaction() && !portal.is_held() {
            return;
        }
        if portal.name.is_empty() {
            self.unnamed_portal = Some(portal);
        } else {
            self.portals.insert(portal.name.clone(), portal);
        }
    }

    pub fn close_portal(&mut self, name: &str) {
        if name.is_empty() { self.unnamed_portal = None } else { drop(self.portals.remove(name)) }
    }

    /// No name means all.
    pub(super) fn close_cursor(&mut self, name: Option<&str>) -> Result<()> {
        let Some(name) = name else {
            self.portals.clear();
            return Ok(());
        };
        self.portals.remove(name).map(drop).ok_or_else(|| no_such_cursor(name))
    }

    pub(super) fn check_room_for_portal(&self, name: &str) -> Result<()> {
        if self.portals.contains_key(name) {
            return Err(Error::new(SqlState::DuplicateCursor, format!("cursor \"{name}\" already exists")));
        }
        if !name.is_empty() && self.portals.len() >= MAX_PORTALS {
            return Err(too_many("open portals", MAX_PORTALS));
        }
        Ok(())
    }

    /// Reads the rest of each cursor that is to outlive the transaction.
    pub(super) async fn fill_held_cursors(&mut self) -> Result<()> {
        for portal in self.portals.values_mut().filter(|portal| portal.awaits_hold()) {
            if let Some(cursor) = portal.rows.as_cursor_mut() {
                self.interrupts.guard(pin!(cursor.read_to_end())).await?;
            }
        }
        self.read_mail()
    }

    pub(super) fn end_portals(&mut self, committed: bool) {
        self.unnamed_portal = None;
        self.portals.retain(|_, portal| {
            portal.declaration.as_mut().is_some_and(|declaration| {
                declaration.is_held |= committed && declaration.options.is_holdable;
                declaration.is_held
            })
        });
    }

    /// `command` is the portal of the DECLARE, whose plan is `plan`.
    pub(super) async fn declare(
        &mut self,
        command: &Portal,
        plan: &Plan,
        name: &str,
        options: CursorOptions,
        query: &Parsed,
    ) -> Result<Response> {
        if !options.is_holdable && !self.is_in_block() {
            return Err(only_in_blocks("DECLARE CURSOR"));
        }
        self.check_room_for_portal(name)?;
        let (query, view) = self.bind_now(&source_of(query.clone()), &plan.declared()).await?;
        let query = self.rebind_to_past(&query, &command.parameters, &view).await?.unwrap_or(query);
        let mut portal = Box::new(Portal::new(name, Arc::new(Prepared::new(query)), Some(view)));
        portal.parameters = command.parameters.clone();
        portal.formats = Formats::All(if options.is_binary { Format::Binary } else { Format::Text });
        portal.created_at = self.context.statement_time;
        portal.declaration = Some(Declaration { command: plan.source.clone(), options, is_held: false });
        self.start(&mut portal).await?;
        portal.rows = Rows::of_cursor(self.take_cursor(&mut portal, options.scrolls)?);
        self.keep_portal(portal);
        Ok(Response::Done(Tag::plain("DECLARE CURSOR")))
    }

    /// `command` is the portal of the FETCH or MOVE. A cursor that fails is closed.
    pub(super) async fn move_cursor(
        &mut self,
        command: &mut Portal,
        name: &str,
        motion: Motion,
        returns_rows: bool,
    ) -> Result<Response> {
        let mut portal = self.portals.remove(name).ok_or_else(|| no_such_cursor(name))?;
        if portal.statement.fields().is_none() || portal.statement.is_indirect() {
            let message = format!("portal \"{name}\" is not that of a query");
            return Err(Error::new(SqlState::ObjectNotInPrerequisiteState, message));
        }
        if !portal.started {
            self.start(&mut portal).await?;
        }
        self.lend_catalog_for_rest_of(&portal);
        let mut cursor = self.take_cursor(&mut portal, Some(false))?;
        let response = if returns_rows {
            let named = Prepared { named: portal.statement.plan.clone(), ..Prepared::clone(&command.statement) };
            command.take_statement(Arc::new(named))?;
            if !command.has_fixed_result && portal.declaration.is_some() {
                command.formats = Formats::All(portal.formats.of(0));
            }
            command.rows = Rows::of_cursor(self.interrupts.guard(pin!(cursor.fetch(motion))).await?);
            Response::Rows
        } else {
            Response::Done(Tag::counting("MOVE", self.interrupts.guard(pin!(cursor.skip(motion))).await?))
        };
        portal.rows = Rows::of_cursor(cursor);
        self.keep_portal(portal);
        Ok(response)
    }

    /// The rows of a held cursor are printed in a later transaction than the one that its statement borrowed for.
    pub(crate) fn lend_catalog_for_rest_of(&mut self, portal: &Portal) {
        let may_need_names = |ty: Type| ty.needs_names() || ty.element().unwrap_or(ty) == Type::Record;
        let needs_names = || portal.statement.fields().into_iter().flatten().any(|field| may_need_names(field.ty));
        if portal.is_held() && self.context.catalog.is_none() && needs_names() {
            self.lend_catalog(&self.engine.database.view());
        }
    }

    fn take_cursor(&self, portal: &mut Portal, scrolls: Option<bool>) -> Result<Cursor> {
        let types = portal.statement.fields().into_iter().flatten().map(|field| field.ty).collect();
        let shape = Shape { types, folder: self.engine.folder.clone(), workers: self.engine.workers.clone() };
        mem::take(&mut portal.rows).into_cursor(shape, scrolls)
    }
}

fn no_such_cursor(name: &str) -> Error {
    Error::new(SqlState::InvalidCursorName, format!("cursor \"{name}\" does not exist"))
}
