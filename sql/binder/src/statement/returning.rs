//! RETURNING, as a query over the rows that a write keeps. The write keeps only the columns that the list reads.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use fulmar_functions::{Expr, Slot};
use fulmar_state::Table;
use fulmar_types::{Error, Result, SqlState, Type, Value};
use sqlparser::ast::Ident;

use super::merge::case;
use super::write::{Draft, Target, duplicate_alias};
use crate::binder::Binder;
use crate::expr::{Clause, not};
use crate::parse::modify_syntax::Returning;
use crate::parse::syntax::Positioned;
use crate::query::Relation;
use crate::scope::{Column, Item};
use crate::{Change, Plan, SortKey, walk};

/// What the names in the list stand for.
#[derive(Default)]
struct Meanings {
    /// The slots that stand for columns of the written row.
    written: HashMap<Slot, usize>,
    /// The slots that are computed from those.
    derived: Vec<(Slot, Expr)>,
}

impl<'a> Binder<'a> {
    /// Gives the rows, the table that they are computed from, and the column of the written row for each of its own.
    pub(super) fn returning(
        &mut self,
        target: &Target,
        draft: &mut Draft,
        syntax: &'a Returning,
    ) -> Result<(Relation, Arc<Table>, Vec<usize>)> {
        let Meanings { mut written, mut derived } = self.name_old_and_new(target, draft, syntax)?;
        let first_own = self.next_slot();
        let mut relation = self.in_clause(Clause::Write("RETURNING"), |binder| binder.select_list(&syntax.items))?;

        let mut reads = BTreeMap::new();
        let mut has_joins = false;
        relation.values.iter().for_each(|value| note_reads(&value.expr, &mut reads));
        walk::each_node(&mut relation.plan, &mut |node| {
            has_joins |= matches!(node, Plan::Join { .. });
            node.exprs_mut().into_iter().for_each(|expr| note_reads(expr, &mut reads));
        });
        derived.retain(|(slot, _)| reads.remove(slot).is_some());
        derived.iter().for_each(|(_, expr)| note_reads(expr, &mut reads));

        for (index, column) in draft.columns.iter().enumerate() {
            written.entry(column.slot).or_insert(index);
        }
        let (mut kept, mut returned) = (Vec::new(), Vec::new());
        for (&slot, &ty) in reads.range(..first_own) {
            let column = Column { name: self.info(slot).name.clone(), slot, ty };
            returned.push(written.get(&slot).copied().unwrap_or_else(|| {
                draft.columns.push(column.clone());
                draft.columns.len() - 1
            }));
            kept.push(column);
        }
        let (output, mut scan) = self.kept_rows("written rows", &kept);
        if let Plan::Scan { table, columns } = &mut scan
            && has_joins
        {
            // Clients pair the rows with those that they sent, and a join may reorder them.
            let place = self.new_slot("place");
            columns.push((place, table.row_id_position()));
            let keys = vec![SortKey::ascending(Expr::slot(place, Type::Int8))];
            relation.plan = Plan::Sort { input: Box::new(relation.plan), keys };
        }
        put_under(&mut relation.plan, scan.map(derived));
        Ok((relation, output, returned))
    }

    /// The target's own name means the new row, unless the row was deleted.
    fn name_old_and_new(&mut self, target: &Target, draft: &Draft, syntax: &Returning) -> Result<Meanings> {
        let (table, width) = (&target.table, target.table.columns.len());
        let mut meanings = Meanings::default();
        let mut old = self.level.scope.items[draft.target_item].columns.clone();
        let mut new = self.row_columns(table, None);
        let null = |column: &Column| (column.slot, Expr::literal(Value::Null, column.ty));
        if matches!(draft.change, Change::Delete | Change::DeleteKeys) {
            meanings.derived.extend(new.iter().map(null));
        } else {
            meanings.written.extend(new.iter().map(|column| column.slot).zip(0..));
            self.level.scope.items[draft.target_item].columns.clone_from(&new);
        }
        match draft.change {
            Change::Insert => {
                old = self.row_columns(table, None);
                meanings.derived.extend(old.iter().map(null));
            }
            Change::Upsert(_) => meanings.written.extend(old.iter().map(|column| column.slot).zip(width..)),
            Change::Merge => {
                let (row_id, stores) = (draft.columns[width].expr(), draft.columns[width + 1].expr());
                let stored = std::mem::replace(&mut new, self.row_columns(table, None));
                for (new, stored) in new.iter().zip(stored) {
                    meanings.derived.push((new.slot, case(vec![(stores.clone(), stored.expr())], null(new).1)));
                }
                let word = |word: &str| Expr::literal(Value::Text(word.into()), Type::Text);
                let branches = vec![(Expr::null_test(row_id), word("INSERT")), (not(stores), word("DELETE"))];
                let action = self.new_slot("merge_action");
                meanings.derived.push((action, case(branches, word("UPDATE"))));
                self.level.merge_action = Some(action);
            }
            Change::Update | Change::Delete | Change::DeleteKeys => {}
        }
        // A name that was asked for comes before one that is only the default.
        let mut rows = [("old", &syntax.old, old), ("new", &syntax.new, new)];
        rows.sort_by_key(|(_, alias, _)| alias.is_none());
        rows.into_iter()
            .try_for_each(|(default, alias, columns)| self.name_row(default, alias.as_ref(), target.shown(columns)))?;
        Ok(meanings)
    }

    fn name_row(&mut self, default: &str, alias: Option<&Ident>, columns: Vec<Column>) -> Result<()> {
        let name = alias.map_or(default, |alias| &alias.value);
        let items = &mut self.level.scope.items;
        if items.iter().all(|item| item.name.as_deref() != Some(name)) {
            items.push(Item { name: Some(name.into()), columns, open: false, table: None, position: 0 });
        } else if let Some(alias) = alias {
            return Err(duplicate_alias(name).at(alias.position()));
        }
        Ok(())
    }

    pub fn merge_action(&self) -> Result<Expr> {
        let slot = self.levels().find_map(|level| level.merge_action);
        slot.map(|slot| Expr::slot(slot, Type::Text)).ok_or_else(|| {
            let message = "MERGE_ACTION() can only be used in the RETURNING list of a MERGE command";
            Error::new(SqlState::SyntaxError, message)
        })
    }
}

fn note_reads(expr: &Expr, reads: &mut BTreeMap<Slot, Type>) {
    expr.walk(&mut |part| reads.extend(part.as_slot().map(|slot| (slot, part.ty))));
}

/// Puts `rows` in place of the unit that `plan` was built over.
fn put_under(plan: &mut Plan, rows: Plan) {
    match plan.inputs_mut().into_iter().next() {
        Some(input) => put_under(input, rows),
        None => *plan = rows,
    }
}
