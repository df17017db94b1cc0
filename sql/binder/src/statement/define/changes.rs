//! What a statement of DDL does, as data for the engine to carry out.

use std::sync::Arc;

use fulmar_functions::Expr;
use fulmar_state::{Catalog, DatabaseId, Object, Properties, SchemaId, Sequence, Table, TableId};
use fulmar_types::Error;

/// Stands for the connection's temporary schema while it has none.
pub const FUTURE_TEMPORARY_SCHEMA: SchemaId = SchemaId(0);

/// What each commit does to a temporary table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OnCommit {
    DeleteRows,
    Drop,
}

#[derive(Debug, Default)]
pub struct Changes {
    pub created: Vec<Table>,
    pub on_commit: Option<(TableId, OnCommit)>,
    pub altered: Vec<TableChange>,
    pub truncated: Vec<Arc<Table>>,
    pub dropped: Vec<Arc<Table>>,
    /// Tables that stay as they are, and must until the transaction ends.
    pub referenced: Vec<Arc<Table>>,
    /// New or changed. One that restarts has a new epoch.
    pub sequences: Vec<Sequence>,
    pub dropped_sequences: Vec<TableId>,
    /// New or replaced.
    pub objects: Vec<Object>,
    pub dropped_objects: Vec<u32>,
    pub properties: Vec<(u32, Properties)>,
    /// A database that nobody may be connected to, and whether to end the connections that there are.
    pub vacated: Option<(DatabaseId, bool)>,
    /// If so the rest is void, and the statement is to be worked out again once that schema has been made.
    pub needs_temporary_schema: bool,
    /// What is wrong with a function's body, which fails the statement unless `check_function_bodies` is off.
    pub unsound_body: Option<Error>,
    pub notices: Vec<Error>,
    pub warnings: Vec<Error>,
}

/// What CREATE TABLE AS makes.
#[derive(Clone, Debug)]
pub struct NewTable {
    /// It has no OID yet, and may be in [`FUTURE_TEMPORARY_SCHEMA`].
    pub table: Table,
    pub if_not_exists: bool,
    pub on_commit: Option<OnCommit>,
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

    pub(super) fn properties_mut(&mut self, catalog: &Catalog, oid: u32) -> &mut Properties {
        let index = self.properties.iter().position(|(other, _)| *other == oid).unwrap_or_else(|| {
            self.properties.push((oid, catalog.properties(oid).clone()));
            self.properties.len() - 1
        });
        &mut self.properties[index].1
    }

    pub(super) fn drops(&self, oid: u32) -> bool {
        self.dropped.iter().any(|table| table.id.0 == oid)
            || self.dropped_sequences.contains(&TableId(oid))
            || self.dropped_objects.contains(&oid)
    }

    pub(super) fn put_sequence(&mut self, sequence: Sequence) {
        self.sequences.retain(|other| other.id != sequence.id);
        self.sequences.push(sequence);
    }
}
