//! Enforces a unique index by a key.
//!
//! A key is over columns, so each expression of the index becomes a hidden generated column. A predicate becomes one
//! more, which is null in the rows that it leaves out, and so exempts them.

use fulmar_functions::Expr;
use fulmar_state::{Column, Index, IndexTerm, Piece, Table, Template, UniqueKey};
use fulmar_types::{Error, Result, Type};

use super::Definer;
use super::alter_table::{Draft, slots_of};
use super::column::push_column;
use crate::Plan;
use crate::binder::Binder;
use crate::statement::stored::Purpose;

fn expression(pieces: Vec<Piece>) -> Template {
    Template { pieces, ..Template::default() }
}

/// `value` where the predicate holds, and null elsewhere. As in PostgreSQL, it is not evaluated for the other rows.
fn guarded(value: &Template, predicate: Option<&Template>) -> Template {
    let Some(predicate) = predicate else { return value.clone() };
    let text = |text: &str| vec![Piece::Text(text.into())];
    expression(
        [text("CASE WHEN "), predicate.pieces.clone(), text(" THEN "), value.pieces.clone(), text(" END")].concat(),
    )
}

impl Binder<'_> {
    /// That of a hidden column, for the build of its index.
    pub(super) fn index_value(&mut self, table: &Table, position: usize, row: &[Expr]) -> Result<Expr> {
        let column = &table.columns[position];
        let stored = column.generated.as_ref().ok_or_else(|| Error::internal("a hidden column has no expression"))?;
        let (_, mut values) = self.maintaining(table.id, |binder, _| {
            Ok((Plan::unit(), vec![binder.over_row(table, stored, Purpose::Generated(column), row)?]))
        })?;
        Ok(values.swap_remove(0))
    }
}

impl Definer<'_, '_> {
    /// Gives the index its OID. Returns the ids of the hidden columns that it needs.
    pub fn add_index(&mut self, table: &mut Table, mut index: Index, nulls_distinct: bool) -> Result<Vec<u32>> {
        index.oid = self.new_oid()?;
        let first_new = table.columns.len();
        if index.unique {
            if index.predicate.is_some() && !nulls_distinct {
                return Err(Error::unsupported("a partial index with NULLS NOT DISTINCT"));
            }
            let key = UniqueKey::unique(&index.name, self.key_columns(table, &index)?);
            table.keys.push(UniqueKey { oid: index.oid, nulls_distinct, is_constraint: false, ..key });
        }
        table.indexes.push(index);
        Ok(table.columns[first_new..].iter().map(|column| column.id).collect())
    }

    /// The name of a hidden column is what the error for a duplicate calls it. That of a predicate's is empty.
    fn key_columns(&self, table: &mut Table, index: &Index) -> Result<Vec<usize>> {
        let hidden = |name: String, ty, value: &Template| Column {
            hidden: true,
            generated: Some(guarded(value, index.predicate.as_ref())),
            ..Column::new(name, ty)
        };
        let mut positions = Vec::new();
        for key in &index.keys {
            let position = match &key.term {
                IndexTerm::Column(id) => table.position_of_id(*id),
                IndexTerm::Expression(value, ty) => {
                    let name = self.text_of(table, value);
                    Some(push_column(table, hidden(name, *ty, value))?)
                }
            };
            positions.extend(position.filter(|position| !positions.contains(position)));
        }
        if index.predicate.is_some() {
            let truth = expression(vec![Piece::Text("true".into())]);
            positions.push(push_column(table, hidden(String::new(), Type::Bool, &truth))?);
        }
        Ok(positions)
    }

    /// The table need not be in the catalog yet.
    fn text_of(&self, table: &Table, value: &Template) -> String {
        let named = |piece: &Piece| match piece {
            Piece::Column(_, id) => {
                let name = table.position_of_id(*id).map_or("", |position| &table.columns[position].name);
                Piece::Text(fulmar_functions::quote_ident(name))
            }
            other => other.clone(),
        };
        fulmar_system::render(&expression(value.pieces.iter().map(named).collect()), &self.binder.names(), true)
    }

    /// Brings the indexes that read a column up to date with its new type or values.
    pub fn follow_changed_columns(&mut self, draft: &mut Draft) -> Result<()> {
        let table = draft.new.id;
        let changed: Vec<_> = draft.changed_columns().collect();
        let reads = |template: &Template| changed.iter().any(|&id| template.reads_column(table, id));
        let row = slots_of(&draft.new);
        for at in 0..draft.new.indexes.len() {
            let mut index = draft.new.indexes[at].clone();
            for key in &mut index.keys {
                let ty = match &mut key.term {
                    IndexTerm::Column(id) if draft.retyped.contains(id) => {
                        draft.new.position_of_id(*id).map(|position| draft.new.columns[position].ty)
                    }
                    IndexTerm::Expression(value, ty) if reads(value) => {
                        *ty = self.rebound(&draft.new, value, &row)?.ty;
                        Some(*ty)
                    }
                    _ => None,
                };
                if let Some(ty) = ty {
                    let class = key.operator_class.as_ref().map(|name| [name.as_str().into()]);
                    key.operator_class = self.operator_class(&index.method, class.as_ref().map(|it| &it[..]), ty)?;
                }
            }
            if let Some(predicate) = index.predicate.as_ref().filter(|predicate| reads(predicate)) {
                self.binder.over_row(&draft.new, predicate, Purpose::IndexPredicate, &row)?;
            }
            draft.new.indexes[at] = index;
        }
        for position in 0..draft.new.columns.len() {
            let column = &draft.new.columns[position];
            if let Some(value) = column.generated.as_ref().filter(|value| column.hidden && reads(value)) {
                draft.regenerated.push(column.id);
                draft.new.columns[position].ty = self.rebound(&draft.new, value, &row)?.ty;
            }
        }
        Ok(())
    }

    fn rebound(&mut self, table: &Table, value: &Template, row: &[Expr]) -> Result<Expr> {
        self.binder.over_row(table, value, Purpose::IndexKey, row)
    }
}
