//! What INSERT, UPDATE, DELETE and MERGE share: the target, its rules, and the stage that a write becomes.

use std::collections::HashSet;
use std::sync::Arc;

use fulmar_functions::{Expr, Slot};
use fulmar_state::Table;
use fulmar_types::{Error, Result, SqlState, Type};

use crate::binder::Binder;
use crate::parse::modify_syntax::{WriteKind, WriteSyntax};
use crate::parse::syntax::Positioned;
use crate::query::Relation;
use crate::scope::{Column, Item};
use crate::{Action, Change, Plan, RowRules, Stage, Write, walk};

/// The table that a statement writes, under the name that its expressions use.
pub(super) struct Target {
    pub table: Arc<Table>,
    pub name: String,
    pub position: usize,
}

impl Target {
    /// A row of the table, without its hidden columns.
    pub fn shown(&self, row: Vec<Column>) -> Vec<Column> {
        row.into_iter()
            .zip(&self.table.columns)
            .filter(|(_, stored)| !stored.hidden)
            .map(|(column, _)| column)
            .collect()
    }

    pub fn item(&self, columns: Vec<Column>) -> Item {
        let (name, table) = (Some(self.name.clone()), Some(self.table.clone()));
        Item { name, columns, open: true, table, position: self.position }
    }
}

/// A scan of the target.
pub(super) struct OldRows {
    pub plan: Plan,
    pub columns: Vec<Column>,
    pub row_id: Expr,
}

/// A write but for its RETURNING. The scope has the target as one of its items.
pub(super) struct Draft {
    pub change: Change,
    pub plan: Plan,
    /// Those that the change asks for.
    pub columns: Vec<Column>,
    pub target_item: usize,
}

pub(crate) fn refuse_aggregate(table: &Table, what: &str) -> Result<()> {
    if !table.is_aggregate() {
        return Ok(());
    }
    let message = format!("{what} is not supported on aggregate table \"{}\"", table.name);
    Err(Error::new(SqlState::FeatureNotSupported, message)
        .detail("Its rows are merged from facts when they are read.")
        .hint("Insert a fact that corrects the row, or delete its key and insert it again."))
}

pub(super) fn duplicate_alias(name: &str) -> Error {
    Error::new(SqlState::DuplicateAlias, format!("table name \"{name}\" specified more than once"))
}

impl<'a> Binder<'a> {
    /// Adds the write's stage, and gives the rows of its RETURNING.
    pub(super) fn write(&mut self, syntax: &'a WriteSyntax) -> Result<Option<Relation>> {
        let table = self.written_table(&syntax.table)?;
        let name = syntax.alias.as_ref().map_or(&table.name, |alias| &alias.value).clone();
        let target = Target { table, name, position: syntax.table.position() };
        let mut draft = match &syntax.kind {
            WriteKind::Insert { into, source, on_conflict } => {
                self.insert(&target, into, source.as_deref(), on_conflict.as_deref())?
            }
            WriteKind::Update { set, rows } => self.update(&target, set, rows)?,
            WriteKind::Delete(rows) => {
                self.need_to_delete(&target.table);
                self.delete(&target, rows)?
            }
            WriteKind::Merge { source, on, whens } => self.merge(&target, source, on, whens)?,
        };
        let (relation, output, returned) = match &syntax.returning {
            Some(list) => {
                let (relation, output, returned) = self.returning(&target, &mut draft, list)?;
                (Some(relation), Some(output), returned)
            }
            None => (None, None, Vec::new()),
        };
        let rules = match draft.change {
            Change::Delete | Change::DeleteKeys => RowRules::default(),
            _ => self.row_rules(&target.table)?,
        };
        let action = Action::Write(Box::new(Write { table: target.table, change: draft.change, rules, returned }));
        self.add_stage(Stage { query: self.finish(walk::shallow(draft.plan)?, draft.columns), action, output })?;
        Ok(relation)
    }

    pub(super) fn row_rules(&mut self, table: &Table) -> Result<RowRules> {
        let row: Vec<_> = table.columns.iter().zip(0..).map(|(column, at)| Expr::slot(Slot(at), column.ty)).collect();
        Ok(RowRules { generated: self.generated_of(table, &row)?, checks: self.checks_of(table, &row)? })
    }

    /// An aggregate table's rows have no id that a write could use, so nothing may read `row_id` there.
    pub(super) fn old_rows(&mut self, target: &Target) -> OldRows {
        let alias = Some(target.name.as_str()).filter(|name| *name != target.table.name);
        let (mut plan, columns) = self.scan(target.table.clone(), alias);
        let row_id = self.new_slot("row id");
        if let Plan::Scan { table, columns } = &mut plan
            && !table.is_aggregate()
        {
            columns.push((row_id, table.row_id_position()));
        }
        OldRows { plan, columns, row_id: Expr::slot(row_id, Type::Int8) }
    }

    /// New slots that stand for a row of the table.
    pub(super) fn row_columns(&mut self, table: &Arc<Table>, qualifier: Option<&str>) -> Vec<Column> {
        self.scan(table.clone(), qualifier).1
    }

    /// Yields a new row of `table` and then `more`, each in a slot of its own.
    pub(super) fn new_row(
        &mut self,
        plan: Plan,
        table: &Table,
        row: Vec<Expr>,
        more: Vec<(&str, Expr)>,
    ) -> (Plan, Vec<Column>) {
        let (mut computed, mut taken) = (Vec::new(), HashSet::new());
        let named = table.columns.iter().map(|column| column.name.as_str()).zip(row).chain(more);
        let columns = named.map(|(name, expr)| {
            let ty = expr.ty;
            let slot = expr.as_slot().filter(|&slot| taken.insert(slot)).unwrap_or_else(|| {
                let slot = self.slot_for(name, &expr);
                computed.push((slot, expr));
                slot
            });
            Column { name: name.into(), slot, ty }
        });
        let columns = columns.collect();
        (plan.map(computed), columns)
    }
}
