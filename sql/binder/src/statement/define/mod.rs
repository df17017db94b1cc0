//! Works out what CREATE, ALTER, DROP and TRUNCATE change.
//!
//! As in PostgreSQL this happens when the statement runs, not when it is prepared: it hands out OIDs, and its notices
//! belong to the run. Nothing here reads a row. What must be computed or verified for the rows is left as expressions.

mod alter_column;
mod alter_table;
mod changes;
mod column;
mod constraint;
mod create_table;
mod drop;
mod measures;
mod names;
mod parameters;
mod sequence;
mod terms;

use fulmar_state::{Catalog, TableId};
use fulmar_types::{Error, Result, SqlState};

pub use self::changes::{Changes, Rewrite, TableChange};
use crate::Parsed;
use crate::binder::{Binder, Settings};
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
    let binder = Binder::new(catalog, Settings { parameters: false, ..*settings }, &parsed.source);
    let mut definer = Definer { binder, catalog, new_id, changes: Changes::default() };
    match &**syntax {
        Define::CreateTable { name, if_not_exists, elements, parameters } => {
            definer.create_table(name, *if_not_exists, elements, parameters)
        }
        Define::AlterTable { name, if_exists, actions } => definer.alter_table(name, *if_exists, actions),
        Define::CreateIndex { table, if_not_exists, key } => definer.create_index(table, *if_not_exists, key),
        Define::CreateSequence { name, if_not_exists, options } => {
            definer.create_sequence(name, *if_not_exists, options)
        }
        Define::AlterSequence { name, if_exists, options } => definer.alter_sequence(name, *if_exists, options),
        Define::Rename { kind, name, if_exists, to } => definer.rename(*kind, name, *if_exists, to),
        Define::Own { kind, name, if_exists, role } => definer.own(*kind, name, *if_exists, role.as_ref()),
        Define::Drop { kind, names, if_exists, cascade } => definer.drop(*kind, names, *if_exists, *cascade),
        Define::Truncate { names, restart, cascade } => definer.truncate(names, *restart, *cascade),
    }?;
    Ok(definer.changes)
}

struct Definer<'a, 'n> {
    binder: Binder<'a>,
    catalog: &'a Catalog,
    new_id: &'n mut dyn FnMut() -> Result<TableId>,
    changes: Changes,
}

impl Definer<'_, '_> {
    fn notice(&mut self, message: String) {
        self.changes.notices.push(Error::new(SqlState::SuccessfulCompletion, message));
    }

    /// Fails with `error`, unless IF EXISTS or IF NOT EXISTS makes it a notice.
    fn skip_if(&mut self, may_skip: bool, error: Error) -> Result<()> {
        let state = match error.state() {
            _ if !may_skip => return Err(error),
            state @ (SqlState::DuplicateTable | SqlState::DuplicateColumn) => state,
            _ => SqlState::SuccessfulCompletion,
        };
        self.changes.notices.push(Error::new(state, format!("{error}, skipping")));
        Ok(())
    }
}
