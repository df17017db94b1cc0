//! Prepared lookups that have arrived together, run without portals and on one view.
//!
//! They may share the view because all of them were sent before it was taken, and none writes. A burst is only a
//! shortcut: whatever it leaves alone is bound and executed as usual.

use std::pin::pin;
use std::sync::Arc;

use fulmar_binder::{Isolation, Statement};
use fulmar_lookup::Lookup;
use fulmar_tables::View;
use fulmar_types::{Result, Value};

use super::{Session, Status};
use crate::plan::Shortcut;
use crate::statement::needs_only_view;
use crate::{Chunk, Prepared};

pub struct Burst {
    view: View,
    /// For the caller to fill before each lookup.
    pub parameters: Vec<Value>,
    cells: Vec<Value>,
}

/// A prepared statement that can run in a burst.
#[derive(Clone, Copy)]
pub struct QuickLookup<'a> {
    pub statement: &'a Prepared,
    lookup: &'a Lookup,
}

fn lookup_of(statement: &Prepared) -> Option<&Lookup> {
    let plan = statement.plan.as_ref().filter(|plan| needs_only_view(plan))?;
    match (&plan.bound.statement, &plan.shortcuts[..]) {
        (Statement::Query(_), [Some(Shortcut::Lookup { lookup, is_cheap: true })]) => Some(lookup),
        _ => None,
    }
}

impl Session {
    /// `first` names the statement of a Bind to the unnamed portal. Gives None, having changed nothing that the Bind
    /// would not, if that is no lookup or the session has anything else to consider.
    pub fn begin_burst(&mut self, first: &str) -> Result<Option<Burst>> {
        if self.statements.get(first).is_none_or(|statement| lookup_of(statement).is_none()) {
            return Ok(None);
        }
        self.start_statement()?;
        let values = self.settings.values();
        let reads_latest = values.as_of.is_none() && values.isolation != Isolation::RepeatableRead;
        let is_plain = values.fast_path && self.status() == Status::Idle && self.transaction.storage.is_none();
        if !(is_plain && reads_latest && self.is_current()) {
            return Ok(None);
        }
        let view = self.engine.database.routing(self.engine.database.view());
        self.context.version = view.catalog().version();
        Ok(Some(Burst { view, parameters: Vec::new(), cells: Vec::new() }))
    }

    pub fn quick_lookup(&self, name: &str, burst: &Burst) -> Option<QuickLookup<'_>> {
        let statement = self.statements.get(name)?;
        let holds = statement.plan.as_ref()?.holds(burst.view.catalog(), self.viewpoint);
        Some(QuickLookup { statement, lookup: lookup_of(statement).filter(|_| holds)? })
    }

    /// None if the lookup declines. The rows may be none.
    pub async fn run_in_burst<'b>(&self, quick: QuickLookup<'_>, burst: &'b mut Burst) -> Result<Option<Chunk<'b>>> {
        let Burst { view, parameters, cells } = burst;
        let parameters = quick.statement.literals.as_ref().map_or(&parameters[..], |literals| &literals.values);
        cells.clear();
        let rows = {
            let mut gather = |row: &[Value]| {
                cells.extend_from_slice(row);
                Ok(())
            };
            self.interrupts.guard(pin!(quick.lookup.run(view, parameters, &self.context, &mut gather))).await?
        };
        Ok(rows.map(|rows| Chunk::Values { cells, rows: rows as usize }))
    }

    /// Must follow a burst that has answered a lookup. `last` names the statement of the last.
    pub fn end_burst(&mut self, last: &str) {
        if let Some(statement) = self.statements.get(last).filter(|it| self.shown.as_ptr() != Arc::as_ptr(it)) {
            self.show_statement(&statement.clone());
        }
        self.close_portal("");
        self.note_query();
        self.count_statement();
    }
}
