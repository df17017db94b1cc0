//! Views and materialized views.

use std::sync::Arc;

use fulmar_functions::Expr;
use fulmar_state::{Column, Materialized, Object, Privilege, RoleId, Table, TableDefinition, TableId, Template, View};
use fulmar_system::Relation;
use fulmar_types::{Error, Result, SqlState, parse_bool};
use sqlparser::ast::Ident;

use super::Definer;
use super::alter_column::rename_column;
use super::column::push_column;
use super::resolve::wrong_kind;
use crate::binder::Binder;
use crate::coerce::cast;
use crate::deparse::Deparser;
use crate::expand::{Bodies, unreadable};
use crate::parse::define::syntax::{Action, ColumnAction, CreateTableAs, ObjectKind, Parameter, Persistence};
use crate::parse::define::view::{RefreshSyntax, ViewSyntax};
use crate::statement::insert::column_position;
use crate::statement::stored::Purpose;
use crate::{Plan, Statement};

fn set_options(options: &mut Vec<(String, String)>, given: &[Parameter]) -> Result<()> {
    for (index, (Ident { value: name, .. }, value)) in given.iter().enumerate() {
        let problem = match name.as_str() {
            _ if given[..index].iter().any(|(earlier, _)| earlier.value == *name) => {
                format!("parameter \"{name}\" specified more than once")
            }
            "security_barrier" | "security_invoker" if parse_bool(value).is_none() => {
                format!("invalid value for boolean option \"{name}\": {value}")
            }
            "check_option" if !matches!(value.as_str(), "local" | "cascaded") => {
                format!("invalid value for enum option \"{name}\": {value}")
            }
            "security_barrier" | "security_invoker" | "check_option" => {
                options.retain(|(other, _)| other != name);
                options.push((name.clone(), value.clone()));
                continue;
            }
            _ => format!("unrecognized parameter \"{name}\""),
        };
        return Err(Error::new(SqlState::InvalidParameterValue, problem));
    }
    Ok(())
}

/// A view's columns as a table's, for the code that checks and changes those.
fn as_table(view: &View) -> Table {
    let definition = TableDefinition { name: view.name.clone(), columns: view.columns.clone(), ..Default::default() };
    Table::new(view.id, view.schema, definition)
}

/// A view that is replaced may only gain columns, at its end.
fn check_replacement(old: &[Column], new: &[Column]) -> Result<()> {
    let invalid = |message| Err(Error::new(SqlState::InvalidTableDefinition, message));
    if new.len() < old.len() {
        return invalid("cannot drop columns from view".into());
    }
    for (Column { name, ty, .. }, new) in old.iter().zip(new) {
        if *name != new.name {
            return invalid(format!("cannot change name of view column \"{name}\" to \"{}\"", new.name));
        } else if *ty != new.ty {
            return invalid(format!("cannot change data type of view column \"{name}\" from {ty} to {}", new.ty));
        }
    }
    Ok(())
}

impl<'a> Binder<'a> {
    fn reads_temporary(&self, query: &Template) -> bool {
        let mut relations = query.references().filter_map(|reference| self.names().relation_with_oid(reference.oid));
        relations.any(|relation| self.is_temporary(relation.schema()))
    }

    /// Nothing is stored that could not be read.
    fn check_readable(&self, name: &str, query: &Template, columns: &[Column]) -> Result<()> {
        let bodies = Bodies::default();
        let mut binder = self.declaring(&bodies);
        binder.stored_query(TableId(0), name, query, columns, self.acting_as).map(drop).map_err(unreadable)
    }

    pub fn create_materialized_view(&mut self, syntax: &'a CreateTableAs) -> Result<Statement> {
        let (statement, trace) = self.traced(|binder| binder.create_table_as(syntax));
        let mut statement = statement?;
        let query = Deparser::new(self, trace).view(&syntax.query)?;
        let Statement::CreateTableAs { definition, source } = &mut statement else { return Ok(statement) };
        if self.reads_temporary(&query) || self.is_temporary(definition.table.schema) {
            return Err(Error::new(
                SqlState::FeatureNotSupported,
                "materialized views must not use temporary tables or views",
            ));
        }
        self.check_readable(&definition.table.name, &query, &definition.table.columns)?;
        let (table, view) = (&mut definition.table, Materialized { query, populated: syntax.with_data });
        if let Some(source) = source {
            // The first rows are those that a REFRESH would give, whatever the creator's search path.
            let (plan, row) =
                self.maintaining_for(self.acting_as, |binder, owner| binder.refreshed_rows(table, &view, owner))?;
            *source = self.table_rows(plan, &table.columns, row);
        }
        table.materialized = Some(view);
        Ok(statement)
    }

    fn refreshed(&self, syntax: &RefreshSyntax) -> Result<(&'a Arc<Table>, &'a Materialized)> {
        let relation = self.relation_named(&syntax.name)?;
        let Relation::Table(table) = relation else {
            return Err(wrong_kind(&syntax.name, ObjectKind::MaterializedView));
        };
        self.require_privilege(Privilege::Maintain, table.id.0)?;
        let message = || format!("\"{}\" is not a materialized view", table.name);
        let view = table.materialized.as_ref().ok_or_else(|| Error::new(SqlState::FeatureNotSupported, message()))?;
        let is_plain = |key: &fulmar_state::UniqueKey| key.columns.iter().all(|&at| !table.columns[at].hidden);
        let (state, message) = match syntax.concurrently {
            true if !view.populated => (
                SqlState::FeatureNotSupported,
                "CONCURRENTLY cannot be used when the materialized view is not populated",
            ),
            true if !syntax.with_data => {
                (SqlState::SyntaxError, "CONCURRENTLY and WITH NO DATA options cannot be used together")
            }
            true if !table.keys.iter().any(is_plain) => {
                let name = self.names().qualified(table.schema, &table.name);
                let message = format!("cannot refresh materialized view \"{name}\" concurrently");
                return Err(Error::new(SqlState::ObjectNotInPrerequisiteState, message)
                    .hint("Give it a unique index on plain columns, with no WHERE clause."));
            }
            _ => return Ok((table, view)),
        };
        Err(Error::new(state, message))
    }

    /// The query is run as the view's owner.
    pub fn refresh(&mut self, syntax: &RefreshSyntax) -> Result<Statement> {
        let (table, view) = self.refreshed(syntax)?;
        if !syntax.with_data {
            return Ok(Statement::Refresh { table: table.clone(), source: None });
        }
        self.hide_rows_unless_readable(table);
        let (plan, row) = self.maintaining(table.id, |binder, owner| binder.refreshed_rows(table, view, owner))?;
        Ok(Statement::Refresh { table: table.clone(), source: Some(self.table_rows(plan, &table.columns, row)) })
    }

    fn refreshed_rows(&mut self, table: &Table, view: &Materialized, owner: RoleId) -> Result<(Plan, Vec<Expr>)> {
        let (plan, outputs) = self.stored_query(table.id, &table.name, &view.query, &table.columns, owner)?;
        let mut outputs = outputs.iter();
        let mut row = Vec::new();
        for column in &table.columns {
            let output = if column.hidden { None } else { outputs.next() };
            row.push(
                output.map_or_else(|| self.default_of(column), |output| Ok(cast(output.expr(), column.ty, false)))?,
            );
        }
        // The hidden columns of its unique indexes.
        for (position, value) in self.generated_of(table, &row.clone())? {
            row[position] = value;
        }
        Ok((plan, row))
    }
}

impl Definer<'_, '_> {
    pub fn create_view(&mut self, syntax: &ViewSyntax) -> Result<()> {
        let bodies = Bodies::default();
        let mut binder = self.binder.declaring(&bodies);
        let (bound, trace) = binder.traced(|binder| binder.query(&syntax.query).and_then(|rows| binder.expose(rows)));
        let (_, outputs) = bound?;
        if syntax.columns.len() > outputs.len() {
            return Err(Error::new(SqlState::SyntaxError, "CREATE VIEW specifies more column names than columns"));
        }
        let mut shape = Table::new(TableId(0), fulmar_state::DEFAULT_SCHEMA, TableDefinition::default());
        for (index, output) in outputs.iter().enumerate() {
            let ty = if binder.info(output.slot).modifier == -1 { output.ty.base() } else { output.ty };
            binder.require_type(ty)?;
            push_column(&mut shape, Column::new(syntax.columns.get(index).map_or(&output.name, |it| &it.value), ty))?;
        }
        let (query, mut columns) = (Deparser::new(&mut binder, trace).view(&syntax.query)?, shape.columns);
        drop(binder);
        let mut persistence = syntax.persistence;
        if persistence == Persistence::Permanent && self.binder.reads_temporary(&query) {
            persistence = Persistence::Temporary;
            self.notice(format!("view \"{}\" will be a temporary view", syntax.name.last().map_or("", |it| &it.value)));
        }
        let (schema, name) = self.place(&syntax.name, persistence)?;
        self.binder.check_readable(name, &query, &columns)?;
        let mut options = Vec::new();
        set_options(&mut options, &syntax.options)?;
        let id = match self.catalog.relation_named(schema, name).filter(|_| syntax.or_replace) {
            Some(id) => {
                self.binder.require_owner(id.0)?;
                let old = self.catalog.view(id).ok_or_else(|| wrong_kind(&syntax.name, ObjectKind::View))?;
                check_replacement(&old.columns, &columns)?;
                columns[..old.columns.len()].clone_from_slice(&old.columns);
                id
            }
            None => self.claim_relation_name(schema, name, false).and_then(|_| self.new_oid()).map(TableId)?,
        };
        self.put_view(View { id, schema, name: name.into(), columns, query, options });
        Ok(())
    }

    fn put_view(&mut self, view: View) {
        self.changes.objects.push(Object::View(Arc::new(view)));
    }

    pub fn alter_view(&mut self, id: TableId, actions: &[Action]) -> Result<()> {
        let mut view = View::clone(self.catalog.view(id).ok_or_else(|| Error::internal("a view has gone"))?);
        let mut shape = as_table(&view);
        for action in actions {
            match action {
                Action::RenameColumn(from, to) => rename_column(&mut shape, &from.value, &to.value)?,
                Action::Set(given) => set_options(&mut view.options, given)?,
                Action::Reset(names) => view.options.retain(|(option, _)| names.iter().all(|it| it.value != *option)),
                Action::AlterColumn(name, action)
                    if matches!(**action, ColumnAction::SetDefault(_) | ColumnAction::DropDefault) =>
                {
                    let position = column_position(&shape, name)?;
                    let purpose = Purpose::Default(&shape.columns[position]);
                    let given = if let ColumnAction::SetDefault(syntax) = &**action { Some(syntax) } else { None };
                    let default = given.map(|syntax| self.binder.declared_expr(&shape, syntax, purpose)).transpose()?;
                    shape.columns[position].default = default;
                }
                _ => {
                    let message = format!("this ALTER action cannot be performed on relation \"{}\"", view.name);
                    return Err(Error::new(SqlState::WrongObjectType, message).detail("It is a view."));
                }
            }
        }
        shape.number_parts(self.new_id)?;
        self.put_view(View { columns: shape.columns, ..view });
        Ok(())
    }

    /// Empties it. Its new rows are those of [`Statement::Refresh`].
    pub fn refresh(&mut self, syntax: &RefreshSyntax) -> Result<()> {
        let (table, view) = self.binder.refreshed(syntax)?;
        self.changes.truncated.push(table.clone());
        if view.populated != syntax.with_data {
            self.changes.table_mut(table).materialized =
                Some(Materialized { populated: syntax.with_data, ..view.clone() });
        }
        Ok(())
    }
}
