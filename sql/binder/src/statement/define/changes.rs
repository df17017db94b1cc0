//! What a statement of DDL does, as data for the engine to carry out.

use std::sync::Arc;

use fulmar_functions::Expr;
use fulmar_state::{Sequence, Table, TableId};
use fulmar_types::Error;

#[derive(Debug, Default)]
pub struct Changes {
    pub created: Option<Table>,
    pub altered: Vec<TableChange>,
    pub truncated: Vec<Arc<Table>>,
    /// Their sequences go with them.
    pub dropped: Vec<Arc<Table>>,
    /// Tables that stay as they are, and must until the transaction ends.
    pub referenced: Vec<Arc<Table>>,
    /// New or changed. One that restarts has a new epoch.
    pub sequences: Vec<Sequence>,
    pub dropped_sequences: Vec<TableId>,
    pub notices: Vec<Error>,
    pub warnings: Vec<Error>,
}

/// In its expressions, a slot's number is a column's position.
#[derive(Debug)]
pub struct TableChange {
    pub old: Arc<Table>,
    pub new: Table,
    /// Constants to be evaluated into `missing`, for some of the new columns.
    pub missing: Vec<(usize, Expr)>,
    /// Absent if the files serve the new definition as they are.
    pub rewrite: Option<Rewrite>,
    /// Conditions on the new columns that may hold for no row, each with the error if it does.
    pub violations: Vec<(Expr, Error)>,
}

#[derive(Debug)]
pub struct Rewrite {
    /// Each new column, from the old ones.
    pub row: Vec<Expr>,
    /// Then these columns, from the other new ones.
    pub generated: Vec<(usize, Expr)>,
    /// Whether any value differs from the one that would be read with no rewrite.
    pub changes_values: bool,
}

impl Changes {
    /// The new definition of a table, for a change that bears on none of its rows.
    pub(super) fn table_mut(&mut self, old: &Arc<Table>) -> &mut Table {
        let index = self.altered.iter().position(|change| change.old.id == old.id).unwrap_or_else(|| {
            let (old, new) = (old.clone(), Table::clone(old));
            self.altered.push(TableChange { old, new, missing: Vec::new(), rewrite: None, violations: Vec::new() });
            self.altered.len() - 1
        });
        &mut self.altered[index].new
    }

    /// A table as it is after the changes so far.
    pub(super) fn table<'t>(&'t self, old: &'t Table) -> &'t Table {
        self.altered.iter().find(|change| change.old.id == old.id).map_or(old, |change| &change.new)
    }

    pub(super) fn put_sequence(&mut self, sequence: Sequence) {
        self.sequences.retain(|other| other.id != sequence.id);
        self.sequences.push(sequence);
    }
}
