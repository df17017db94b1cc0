//! CREATE TABLE, with declared columns or from a query.

use std::collections::HashSet;

use fulmar_state::{Column, DEFAULT_SCHEMA, PrimaryKey, TableDefinition};
use fulmar_types::{Error, Result, SqlState, Style, to_text};
use sqlparser::ast::{self, Ident};

use super::insert::duplicate_column;
use super::storage_parameters;
use crate::binder::Binder;
use crate::coerce::{Category, cast, category};
use crate::parse::syntax::{ColumnSyntax, CreateTable, KeySyntax, Positioned, TableContents};
use crate::parse::truncate_name;
use crate::{Query, Statement, limits};

impl<'a> Binder<'a> {
    pub(super) fn create_table(&mut self, syntax: &'a CreateTable) -> Result<Statement> {
        let CreateTable { name: parts, if_not_exists, parameters, contents } = syntax;
        let (schema, name) = self.split_name(parts)?;
        let schema = schema.unwrap_or(DEFAULT_SCHEMA);
        self.check_schema(schema).map_err(|error| error.at(parts.position()))?;
        let define = |columns: Vec<Column>, keys| {
            check_columns(&columns)?;
            let mut definition = TableDefinition {
                schema: schema.into(),
                name: name.into(),
                primary_key: primary_key(name, &columns, keys)?,
                columns,
                sort_by: Vec::new(),
                partition_by: Vec::new(),
            };
            storage_parameters::apply(parameters, &mut definition).map(|()| definition)
        };
        let if_not_exists = *if_not_exists;
        match contents {
            TableContents::Declared { columns, primary_keys } => {
                let columns = columns.iter().zip(1..).map(|(column, id)| self.declared_column(column, id));
                let definition = define(columns.collect::<Result<_>>()?, &primary_keys[..])?;
                Ok(Statement::CreateTable { definition, if_not_exists })
            }
            TableContents::Query { names, query, with_data } => {
                let (columns, source) = self.columns_of_query(names, query)?;
                let source = with_data.then_some(source);
                Ok(Statement::CreateTableAs { definition: define(columns, &[])?, if_not_exists, source })
            }
        }
    }

    fn declared_column(&mut self, syntax: &ColumnSyntax, id: u32) -> Result<Column> {
        let ty = self.named_type(&syntax.ty)?;
        let mut column = Column { id, name: syntax.name.value.clone(), ty, not_null: syntax.not_null, default: None };
        if let Some((expr, text)) = &syntax.default {
            let is_temporal = matches!(category(ty), Category::DateTime | Category::Timespan);
            column.default = Some(match self.default_expr(expr, &column)?.as_literal() {
                // Stored so that it means the same at any later time, in any zone.
                Some(value) if is_temporal && !value.is_null() => {
                    format!("'{}'", to_text(value, ty, &Style::default()))
                }
                _ => text.clone(),
            });
        }
        Ok(column)
    }

    fn columns_of_query(&mut self, names: &[Ident], query: &'a ast::Query) -> Result<(Vec<Column>, Query)> {
        let relation = self.query(query)?;
        let (plan, outputs) = self.expose(relation)?;
        if let Some(extra) = names.get(outputs.len()) {
            return Err(Error::new(SqlState::SyntaxError, "too many column names were specified").at(extra.position()));
        }
        let (mut columns, mut exprs) = (Vec::new(), Vec::new());
        for (index, output) in outputs.into_iter().enumerate() {
            let ty = if self.info(output.slot).modifier == -1 { output.ty.base() } else { output.ty };
            exprs.push(cast(output.expr(), ty, false));
            let name = names.get(index).map_or(output.name, |name| name.value.clone());
            columns.push(Column { id: index as u32 + 1, name, ty, not_null: false, default: None });
        }
        let source = self.table_rows(plan, &columns, exprs);
        Ok((columns, source))
    }
}

fn check_columns(columns: &[Column]) -> Result<()> {
    if columns.is_empty() {
        return Err(Error::unsupported("a table with no columns"));
    }
    if columns.len() > limits::TABLE_COLUMNS {
        let message = format!("tables can have at most {} columns", limits::TABLE_COLUMNS);
        return Err(Error::new(SqlState::TooManyColumns, message));
    }
    let mut names = HashSet::new();
    columns.iter().find(|column| !names.insert(&column.name)).map_or(Ok(()), |again| Err(duplicate_column(&again.name)))
}

fn primary_key(table: &str, columns: &[Column], keys: &[KeySyntax]) -> Result<Option<PrimaryKey>> {
    const SUFFIX: &str = "_pkey";
    let key = match keys {
        [] => return Ok(None),
        [only] => only,
        [_, second, ..] => {
            let message = format!("multiple primary keys for table \"{table}\" are not allowed");
            return Err(Error::new(SqlState::InvalidTableDefinition, message).at(second.position));
        }
    };
    let mut positions = Vec::new();
    for Ident { value: name, .. } in &key.columns {
        let (state, problem) = match columns.iter().position(|column| column.name == *name) {
            None => (SqlState::UndefinedColumn, "named in key does not exist"),
            Some(again) if positions.contains(&again) => {
                (SqlState::DuplicateColumn, "appears twice in primary key constraint")
            }
            Some(position) => {
                positions.push(position);
                continue;
            }
        };
        return Err(Error::new(state, format!("column \"{name}\" {problem}")).at(key.position));
    }
    let default_name = || format!("{}{SUFFIX}", truncate_name(table, limits::NAME_BYTES - SUFFIX.len()));
    Ok(Some(PrimaryKey {
        name: key.name.as_ref().map_or_else(default_name, |name| name.value.clone()),
        columns: positions,
    }))
}
