//! CREATE TABLE, with declared columns or from a query.

use fulmar_state::{Check, Column, Identity, Sequence, StoredExpr, Table, TableDefinition, TableId, UniqueKey};
use fulmar_types::{Error, Result, SqlState, Type};
use sqlparser::ast::Ident;

use super::column::push_column;
use super::constraint::check_name_is_free;
use super::names::{Relation, name_taken};
use super::{Definer, parameters};
use crate::Statement;
use crate::binder::Binder;
use crate::coerce::cast;
use crate::parse::define::syntax::{Constraint, CreateTableAs, Element, Parameter, Rule};
use crate::parse::syntax::Positioned;

impl Definer<'_, '_> {
    pub fn create_table(
        &mut self,
        parts: &[Ident],
        if_not_exists: bool,
        elements: &[Element],
        given: &[Parameter],
    ) -> Result<()> {
        let (schema, _, name) = self.binder.place_of(parts)?;
        if self.binder.relation_in(schema, name).is_some() {
            return self.skip_if(if_not_exists, name_taken(name));
        }
        let definition = TableDefinition { name: name.into(), ..TableDefinition::default() };
        let mut table = Table::new((self.new_id)()?, schema, definition);
        let (mut columns, mut constraints) = (Vec::new(), Vec::new());
        for element in elements {
            match element {
                Element::Column(column) => {
                    self.add_column(&mut table, column)?;
                    columns.push(&**column);
                    constraints.extend(&column.constraints);
                }
                Element::Constraint(constraint) => constraints.push(constraint),
                Element::Like(source, options) => {
                    self.copy_columns(&mut table, &*self.existing_table(source)?, options)?
                }
            }
        }
        columns.into_iter().try_for_each(|column| self.add_filler(&mut table, column))?;
        self.add_constraints(&mut table, without_repeated_keys(constraints))?;
        // With no rows there is nothing left to validate.
        table.checks.iter_mut().for_each(|check| check.validated = true);
        parameters::set(&mut table, given)?;
        parameters::settle(&mut table, given)?;
        self.changes.created = Some(table);
        Ok(())
    }

    fn copy_columns(&mut self, table: &mut Table, source: &Table, options: &[(&str, bool)]) -> Result<()> {
        let includes = |what| options.iter().rfind(|(option, _)| [what, "all"].contains(option)).is_some_and(|o| o.1);
        let (first, first_id) = (table.columns.len(), table.next_column_id);
        let renumbered = |stored: &StoredExpr| {
            let mut stored = stored.clone();
            for (_, id) in &mut stored.columns {
                *id = first_id + source.position_of_id(*id).unwrap_or_default() as u32;
            }
            stored
        };
        for original in &source.columns {
            let column = Column {
                not_null: original.not_null,
                default: original.default.clone().filter(|_| includes("defaults")),
                generated: original.generated.as_ref().filter(|_| includes("generated")).map(renumbered),
                ..Column::new(&original.name, original.ty)
            };
            let position = push_column(table, column)?;
            if let Some(Identity { sequence, always }) = original.identity.filter(|_| includes("identity")) {
                let Sequence { id, schema, name, owner, .. } = self.owned_sequence(table, position, None)?;
                let model = self.sequence(sequence)?;
                let (last, called) = (model.start, false);
                self.changes.put_sequence(Sequence { id, schema, name, owner, last, called, ..model });
                table.columns[position].identity = Some(Identity { sequence: id, always });
            }
        }
        for check in source.checks.iter().filter(|_| includes("constraints")) {
            check_name_is_free(table, &check.name)?;
            table.checks.push(Check { expr: renumbered(&check.expr), ..check.clone() });
        }
        for key in source.keys.iter().filter(|_| includes("indexes")) {
            let columns = key.columns.iter().map(|position| first + position).collect();
            self.add_key(table, None, UniqueKey { columns, ..key.clone() })?;
        }
        Ok(())
    }
}

/// A key that says no more than the primary key or an earlier one is left out, unless it has a name.
fn without_repeated_keys(constraints: Vec<&Constraint>) -> Vec<&Constraint> {
    let repeats = |index: usize| {
        let Constraint { name: None, rule: Rule::Key { primary: false, nulls_distinct, columns }, .. } =
            constraints[index]
        else {
            return false;
        };
        constraints.iter().enumerate().any(|(at, other)| {
            matches!(&other.rule, Rule::Key { primary, nulls_distinct: distinct, columns: same }
                if (*primary || at < index || other.name.is_some())
                    && distinct == nulls_distinct
                    && same.iter().map(|name| &name.value).eq(columns.iter().map(|name| &name.value)))
        })
    };
    (0..constraints.len()).filter(|&index| !repeats(index)).map(|index| constraints[index]).collect()
}

impl<'a> Binder<'a> {
    pub fn create_table_as(&mut self, syntax: &'a CreateTableAs) -> Result<Statement> {
        let CreateTableAs { name: parts, if_not_exists, columns: names, parameters: given, query, with_data } = syntax;
        let (schema_id, schema, name) = self.place_of(parts)?;
        // The transaction checks the names of tables and sequences.
        if let Some(Relation::Index(..)) = self.relation_in(schema_id, name) {
            return Err(name_taken(name));
        }
        let relation = self.query(query)?;
        let (plan, outputs) = self.expose(relation)?;
        if let Some(extra) = names.get(outputs.len()) {
            return Err(Error::new(SqlState::SyntaxError, "too many column names were specified").at(extra.position()));
        }
        let blank = TableDefinition { schema: schema.into(), name: name.into(), ..TableDefinition::default() };
        let (mut table, mut exprs) = (Table::new(TableId(0), schema_id, blank.clone()), Vec::new());
        for (index, output) in outputs.into_iter().enumerate() {
            if matches!(output.ty, Type::Array(_)) {
                return Err(Error::unsupported("a column of an array type"));
            }
            let ty = if self.info(output.slot).modifier == -1 { output.ty.base() } else { output.ty };
            exprs.push(cast(output.expr(), ty, false));
            push_column(&mut table, Column::new(names.get(index).map_or(&output.name, |name| &name.value), ty))?;
        }
        parameters::set(&mut table, given)?;
        parameters::settle(&mut table, given)?;
        let source = with_data.then(|| self.table_rows(plan, &table.columns, exprs));
        let Table { columns, sort_by, partition_by, history, parameters, .. } = table;
        let definition = TableDefinition { columns, sort_by, partition_by, history, parameters, ..blank };
        Ok(Statement::CreateTableAs { definition: Box::new(definition), if_not_exists: *if_not_exists, source })
    }
}
