//! Works out what CREATE, ALTER, DROP, COMMENT and TRUNCATE change.
//!
//! As in PostgreSQL this happens when the statement runs, not when it is prepared: it hands out OIDs, and its notices
//! belong to the run. Nothing here reads a row. What must be computed or verified for the rows is left as expressions.

mod access;
mod alter_column;
mod alter_table;
mod cascade;
mod changes;
mod column;
mod constraint;
mod create_table;
mod database;
mod drop;
mod enums;
mod index;
mod like;
mod measures;
mod names;
mod parameters;
mod rename;
mod resolve;
mod routine;
mod schema;
mod sequence;
mod terms;
mod unique_index;
mod view;

use fulmar_state::{Catalog, Privilege, TableId};
use fulmar_types::{Error, Result, SqlState};

pub use self::changes::{Changes, FUTURE_TEMPORARY_SCHEMA, NewTable, OnCommit, Rewrite, TableChange};
use crate::Parsed;
use crate::binder::{Binder, Settings};
use crate::expand::Bodies;
use crate::parse::Source;
use crate::parse::define::syntax::Define;
use crate::parse::syntax::Syntax;

/// For a statement that [`bind`](crate::bind) makes a [`Statement::Define`](crate::Statement::Define).
pub fn define(
    parsed: &Parsed,
    catalog: &Catalog,
    settings: &Settings<'_>,
    new_id: &mut dyn FnMut() -> Result<TableId>,
) -> Result<Changes> {
    let Syntax::Define(syntax) = &*parsed.syntax else { return Err(Error::internal("the statement defines nothing")) };
    let bodies = Bodies::default();
    let mut definer = Definer::new(catalog, settings, &parsed.source, &bodies, new_id);
    match &**syntax {
        Define::CreateTable { head, elements } => definer.create_table(head, elements),
        Define::AlterTable { object, if_exists, actions } => definer.alter_table(object, *if_exists, actions),
        Define::CreateIndex(index) => definer.create_index(index),
        Define::Reindex { object, .. } => definer.reindex(object.as_ref()),
        Define::CreateSequence { name, persistence, if_not_exists, options } => {
            definer.create_sequence(name, *persistence, *if_not_exists, options)
        }
        Define::AlterSequence { object, if_exists, options } => definer.alter_sequence(object, *if_exists, options),
        Define::CreateSchema { name, owner, if_not_exists } => {
            definer.create_schema(name.as_ref(), owner.as_ref(), *if_not_exists)
        }
        Define::CreateDatabase { name, options } => definer.create_database(&name.value, options),
        Define::AlterDatabase { object, action } => definer.alter_database(object, action),
        Define::DropDatabase { object, if_exists, force } => definer.drop_database(object, *if_exists, *force),
        Define::CreateEnum { name, labels } => definer.create_enum(name, labels),
        Define::AlterEnum { object, action } => definer.alter_enum(object, action),
        Define::CreateExtension { name, if_not_exists, schema, version } => {
            definer.create_extension(&name.value, *if_not_exists, schema.as_ref(), version.as_deref())
        }
        Define::UpdateExtension { object, version } => definer.update_extension(object, version.as_deref()),
        Define::Rename { object, if_exists, to } => definer.rename(object, *if_exists, &to.value),
        Define::SetSchema { object, if_exists, schema } => definer.set_schema(object, *if_exists, schema),
        Define::Own { object, if_exists, role } => definer.own(object, *if_exists, role),
        Define::Access(access) => definer.change_access(access),
        Define::CreateView(view) => definer.create_view(view),
        Define::Refresh(view) => definer.refresh(view),
        Define::CreateFunction(function) => definer.create_function(function),
        Define::AlterFunction { object, attributes } => definer.alter_function(object, attributes),
        Define::Comment { object, text } => definer.comment(object, text.clone()),
        Define::Drop { objects, if_exists, cascade, .. } => definer.drop(objects, *if_exists, *cascade),
        Define::Truncate { names, restart, cascade } => definer.truncate(names, *restart, *cascade),
    }?;
    definer.into_changes()
}

/// Drops those of the objects that exist and all that depends on them, with no notice and no check of privileges.
pub fn discard(
    oids: &[u32],
    catalog: &Catalog,
    settings: &Settings<'_>,
    new_id: &mut dyn FnMut() -> Result<TableId>,
) -> Result<Changes> {
    let source = Source::default();
    let bodies = Bodies::default();
    let mut definer = Definer::new(catalog, settings, &source, &bodies, new_id);
    definer.discard(oids)?;
    definer.into_changes()
}

struct Definer<'a, 'n> {
    binder: Binder<'a>,
    catalog: &'a Catalog,
    new_id: &'n mut dyn FnMut() -> Result<TableId>,
    changes: Changes,
    /// Tables that the statement does not name, from which it has taken something.
    reduced: Vec<TableId>,
}

impl<'a, 'n> Definer<'a, 'n> {
    fn new(
        catalog: &'a Catalog,
        settings: &Settings<'a>,
        source: &'a Source,
        bodies: &'a Bodies,
        new_id: &'n mut dyn FnMut() -> Result<TableId>,
    ) -> Self {
        let binder = Binder::new(catalog, Settings { parameters: false, ..*settings }, source, bodies);
        Self { binder, catalog, new_id, changes: Changes::default(), reduced: Vec::new() }
    }

    fn into_changes(mut self) -> Result<Changes> {
        self.finish_reduced()?;
        let altered = self.changes.altered.iter_mut().map(|change| &mut change.new);
        for table in self.changes.created.iter_mut().chain(altered) {
            table.number_parts(self.new_id)?;
        }
        self.own_new_objects();
        Ok(self.changes)
    }

    fn new_oid(&mut self) -> Result<u32> {
        (self.new_id)().map(|id| id.0)
    }

    fn require(&self, privilege: Privilege, oid: u32) -> Result<()> {
        self.binder.require_privilege(privilege, oid)
    }

    fn notice(&mut self, message: String) {
        self.changes.notices.push(Error::new(SqlState::SuccessfulCompletion, message));
    }

    /// Fails with `error`, unless IF EXISTS or IF NOT EXISTS makes it a notice.
    fn skip_if(&mut self, may_skip: bool, error: Error) -> Result<()> {
        use SqlState::{DuplicateColumn, DuplicateObject, DuplicateSchema, DuplicateTable};
        let state = match error.state() {
            _ if !may_skip => return Err(error),
            state @ (DuplicateTable | DuplicateColumn | DuplicateObject | DuplicateSchema) => state,
            _ => SqlState::SuccessfulCompletion,
        };
        self.changes.notices.push(Error::new(state, format!("{error}, skipping")));
        Ok(())
    }
}
