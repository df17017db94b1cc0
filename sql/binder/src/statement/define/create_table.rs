//! CREATE TABLE, with declared columns or from a query.

use fulmar_state::{Column, SchemaId, Table, TableDefinition, TableId};
use fulmar_types::{Error, Result, SqlState};

use super::column::push_column;
use super::constraint::name_not_nulls;
use super::{Definer, NewTable, OnCommit, parameters};
use crate::Statement;
use crate::binder::Binder;
use crate::coerce::cast;
use crate::parse::define::syntax::{Constraint, CreateTableAs, Element, OnCommitSyntax, Persistence, Rule, TableHead};
use crate::parse::syntax::Positioned;

fn empty_table(id: TableId, schema: SchemaId, name: &str, head: &TableHead) -> Table {
    let definition = TableDefinition { name: name.into(), ..TableDefinition::default() };
    Table { unlogged: head.persistence == Persistence::Unlogged, ..Table::new(id, schema, definition) }
}

impl Definer<'_, '_> {
    pub fn create_table(&mut self, head: &TableHead, elements: &[Element]) -> Result<()> {
        let (schema, name) = self.place(&head.name, head.persistence)?;
        let on_commit = self.binder.on_commit(head, schema)?;
        if !self.claim_relation_name(schema, name, head.if_not_exists)? {
            return Ok(());
        }
        let mut table = empty_table(TableId(self.new_oid()?), schema, name, head);
        let (mut columns, mut constraints, mut models) = (Vec::new(), Vec::new(), Vec::new());
        for element in elements {
            match element {
                Element::Column(column) => {
                    self.add_column(&mut table, column)?;
                    columns.push(&**column);
                    constraints.extend(&column.constraints);
                }
                Element::Constraint(constraint) => constraints.push(constraint),
                Element::Like(source, options) => models.push(self.copy_columns(&mut table, source, options)?),
            }
        }
        columns.into_iter().try_for_each(|column| self.add_filler(&mut table, column))?;
        self.add_constraints(&mut table, without_repeated_keys(constraints))?;
        models.iter().try_for_each(|model| self.copy_constraints(&mut table, model))?;
        // With no rows there is nothing left to validate.
        table.checks.iter_mut().for_each(|check| check.validated = true);
        parameters::set(&mut table, &head.parameters)?;
        parameters::settle(&mut table, &head.parameters)?;
        name_not_nulls(&mut table);
        self.changes.on_commit = on_commit.map(|action| (table.id, action));
        self.changes.created.push(table);
        Ok(())
    }
}

/// A key that says no more than the primary key or an earlier one is left out, unless it has a name.
fn without_repeated_keys(constraints: Vec<&Constraint>) -> Vec<&Constraint> {
    let repeats = |index: usize| {
        let Constraint { name: None, rule: Rule::Key { primary: false, nulls_distinct, columns, include, .. }, .. } =
            constraints[index]
        else {
            return false;
        };
        constraints.iter().enumerate().any(|(at, other)| {
            matches!(&other.rule, Rule::Key { primary, nulls_distinct: distinct, columns: same, .. }
                if (*primary || at < index || other.name.is_some())
                    && distinct == nulls_distinct
                    && include.is_empty()
                    && same.iter().map(|name| &name.value).eq(columns.iter().map(|name| &name.value)))
        })
    };
    (0..constraints.len()).filter(|&index| !repeats(index)).map(|index| constraints[index]).collect()
}

impl<'a> Binder<'a> {
    fn on_commit(&self, head: &TableHead, schema: SchemaId) -> Result<Option<OnCommit>> {
        match head.on_commit {
            Some(_) if !self.is_temporary(schema) => {
                Err(Error::new(SqlState::InvalidTableDefinition, "ON COMMIT can only be used on temporary tables"))
            }
            Some(OnCommitSyntax::DeleteRows) => Ok(Some(OnCommit::DeleteRows)),
            Some(OnCommitSyntax::Drop) => Ok(Some(OnCommit::Drop)),
            Some(OnCommitSyntax::PreserveRows) | None => Ok(None),
        }
    }

    pub fn create_table_as(&mut self, syntax: &'a CreateTableAs) -> Result<Statement> {
        let CreateTableAs { head, columns: names, query, with_data } = syntax;
        let (schema, name) = self.place_of(&head.name, head.persistence)?;
        let on_commit = self.on_commit(head, schema)?;
        // The transaction checks the names of relations.
        self.check_row_type_name(schema, name)?;
        self.expansion.is_declaring = !with_data;
        let relation = self.query(query)?;
        let (plan, outputs) = self.expose(relation)?;
        if !with_data {
            self.access.needs.clear();
        }
        if let Some(extra) = names.get(outputs.len()) {
            return Err(Error::new(SqlState::SyntaxError, "too many column names were specified").at(extra.position()));
        }
        let (mut table, mut exprs) = (empty_table(TableId(0), schema, name, head), Vec::new());
        for (index, output) in outputs.into_iter().enumerate() {
            let ty = if self.info(output.slot).modifier == -1 { output.ty.base() } else { output.ty };
            self.require_type(ty)?;
            exprs.push(cast(output.expr(), ty, false));
            push_column(&mut table, Column::new(names.get(index).map_or(&output.name, |name| &name.value), ty))?;
        }
        parameters::set(&mut table, &head.parameters)?;
        parameters::settle(&mut table, &head.parameters)?;
        let source = with_data.then(|| self.table_rows(plan, &table.columns, exprs));
        let definition = Box::new(NewTable { table, if_not_exists: head.if_not_exists, on_commit });
        Ok(Statement::CreateTableAs { definition, source })
    }
}
