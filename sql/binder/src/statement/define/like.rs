//! `LIKE other` in CREATE TABLE.

use fulmar_state::{
    Check, Column, Identity, Index, IndexKey, IndexTerm, Privilege, Securable, Sequence, Table, TableId, Template,
    UniqueKey,
};
use fulmar_system::called_function;
use fulmar_types::Result;
use sqlparser::ast::Ident;

use super::Definer;
use super::column::push_column;
use super::constraint::check_name_is_free;
use super::index::{column_labels, declared_index};
use super::resolve::wrong_kind;
use crate::parse::define::syntax::ObjectKind;

/// A relation whose columns have been copied.
pub(super) struct Model<'m> {
    id: TableId,
    options: &'m [(&'static str, bool)],
    /// Each column's id there, and in the new table.
    ids: Vec<(u32, u32)>,
}

impl Model<'_> {
    fn includes(&self, what: &str) -> bool {
        self.options.iter().rfind(|(option, _)| [what, "all"].contains(option)).is_some_and(|option| option.1)
    }

    fn new_id(&self, old: u32) -> u32 {
        self.ids.iter().find(|(id, _)| *id == old).map_or(0, |(_, new)| *new)
    }

    fn moved(&self, template: &Template, table: &Table) -> Template {
        template.moved_to(table.id, |id| self.new_id(id))
    }
}

impl Definer<'_, '_> {
    pub fn copy_columns<'m>(
        &mut self,
        table: &mut Table,
        source: &[Ident],
        options: &'m [(&'static str, bool)],
    ) -> Result<Model<'m>> {
        let id = TableId(self.any_relation(source)?.oid);
        let columns = self.catalog.columns(id).ok_or_else(|| wrong_kind(source, ObjectKind::Table))?;
        self.require(Privilege::Select, id.0)?;
        let originals = || columns.iter().filter(|column| !column.hidden);
        let model = Model { id, options, ids: originals().map(|it| it.id).zip(table.next_column_id..).collect() };
        for original in originals() {
            let generated = original.generated.as_ref().filter(|_| model.includes("generated"));
            let column = Column {
                not_null: original.not_null,
                not_null_name: original.not_null_name.clone().filter(|name| check_name_is_free(table, name).is_ok()),
                default: original.default.clone().filter(|_| model.includes("defaults")),
                generated: generated.map(|value| model.moved(value, table)),
                ..Column::new(&original.name, original.ty)
            };
            self.binder.require_type(column.ty)?;
            let position = push_column(table, column)?;
            if let Some(Identity { sequence, always }) = original.identity.filter(|_| model.includes("identity")) {
                let Sequence { id, schema, name, owner, .. } = self.owned_sequence(table, position, None)?;
                let original = self.sequence(sequence)?;
                let (last, called) = (original.start, false);
                self.changes.put_sequence(Sequence { id, schema, name, owner, last, called, ..original });
                table.columns[position].identity = Some(Identity { sequence: id, always });
            }
        }
        if model.includes("comments") {
            self.copy_column_comments(table, &model);
        }
        Ok(model)
    }

    fn copy_column_comments(&mut self, table: &Table, model: &Model<'_>) {
        let viewpoint = self.binder.settings.viewpoint;
        if self.changes.properties.iter().all(|(oid, _)| *oid != table.id.0) {
            let (user, database) = (viewpoint.user, viewpoint.database);
            let first = self.catalog.first_properties(Securable::Table, user, database, Some(table.schema));
            self.changes.properties.push((table.id.0, first));
        }
        let properties = self.changes.properties_mut(self.catalog, table.id.0);
        for (&id, original) in &self.catalog.properties(model.id.0).columns {
            properties.columns.entry(model.new_id(id)).or_default().comment.clone_from(&original.comment);
        }
    }

    /// Once the table has all its columns, so that the hidden ones come last.
    pub fn copy_constraints(&mut self, table: &mut Table, model: &Model<'_>) -> Result<()> {
        let Some(source) = self.catalog.table(model.id) else { return Ok(()) };
        for check in source.checks.iter().filter(|_| model.includes("constraints")) {
            check_name_is_free(table, &check.name)?;
            let oid = self.new_oid()?;
            self.copy_comment(model, check.oid, oid);
            table.checks.push(Check { oid, expr: model.moved(&check.expr, table), ..check.clone() });
        }
        for original in source.all_indexes().filter(|_| model.includes("indexes")) {
            let key = source.keys.iter().find(|key| key.oid == original.oid);
            let (old_oid, mut index) = (original.oid, moved_index(original, model, table));
            let oid = match key.filter(|key| key.is_constraint) {
                Some(key) => {
                    let position = |&at: &usize| table.position_of_id(model.new_id(source.columns[at].id));
                    let columns = key.columns.iter().filter_map(position).collect();
                    let oid = self.add_key(table, None, UniqueKey { columns, ..key.clone() }, &index.include)?;
                    if !index.parameters.is_empty() {
                        declared_index(table, oid)?.parameters = index.parameters;
                    }
                    self.copy_comment(model, old_oid + 1, oid + 1);
                    oid
                }
                None => {
                    let name = |key: &IndexKey| match &key.term {
                        IndexTerm::Expression(value, _) => called_function(&value.pieces).to_owned(),
                        IndexTerm::Column(_) => String::new(),
                    };
                    let names: Vec<_> = index.keys.iter().map(name).collect();
                    index.name = self.index_name(table, &column_labels(table, &index, &names));
                    self.add_index(table, index, key.is_none_or(|key| key.nulls_distinct))?;
                    table.indexes.last().map_or(0, |index| index.oid)
                }
            };
            self.copy_comment(model, old_oid, oid);
        }
        Ok(())
    }

    fn copy_comment(&mut self, model: &Model<'_>, from: u32, to: u32) {
        if let Some(comment) = self.catalog.properties(from).comment.clone().filter(|_| model.includes("comments")) {
            self.changes.properties_mut(self.catalog, to).comment = Some(comment);
        }
    }
}

fn moved_index(mut index: Index, model: &Model<'_>, table: &Table) -> Index {
    for key in &mut index.keys {
        match &mut key.term {
            IndexTerm::Column(id) => *id = model.new_id(*id),
            IndexTerm::Expression(value, _) => *value = model.moved(value, table),
        }
    }
    index.include.iter_mut().for_each(|id| *id = model.new_id(*id));
    index.predicate = index.predicate.map(|predicate| model.moved(&predicate, table));
    index
}
