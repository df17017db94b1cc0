//! Constraints, and the columns and tables that they use.

use std::sync::Arc;

use fulmar_state::{Catalog, Privilege, Table};

use super::tables::column_name;
use super::{may_see_column, standard};
use crate::constraint::{Constraint, Rule};
use crate::definition::render;
use crate::{Names, Relation, Source};

fn all<'a>(names: Names<'a>) -> impl Iterator<Item = Constraint<'a>> {
    names.constraints().filter(move |constraint| !names.is_others_temporary(constraint.table.schema))
}

/// The right to read a table is not enough to see its constraints here.
fn seen<'a>(names: Names<'a>) -> impl Iterator<Item = Constraint<'a>> {
    let reader = names.authority();
    all(names).filter(move |Constraint { table, .. }| {
        reader.owns(table.id.0)
            || !(standard(reader.any_column_privileges(table.id.0)) - Privilege::Select.into()).is_empty()
    })
}

rows!(table_constraints, Reader, |Source { names, .. }| for constraint in seen(names) => {
    constraint_catalog = names.database_name(),
    constraint_schema = names.schema_name(constraint.table.schema),
    constraint_name = &*constraint.name(),
    table_catalog = names.database_name(),
    table_schema = names.schema_name(constraint.table.schema),
    table_name = &constraint.table.name,
    constraint_type = match constraint.rule {
        Rule::Check(_) | Rule::NotNull(_) => "CHECK",
        Rule::Key(key) if key.primary => "PRIMARY KEY",
        Rule::Key(_) => "UNIQUE",
        Rule::Foreign(_) => "FOREIGN KEY",
    },
    is_deferrable = constraint.says("DEFERRABLE"),
    initially_deferred = constraint.says("INITIALLY DEFERRED"),
    enforced = constraint.foreign().is_none(),
    nulls_distinct = match constraint.rule {
        Rule::Key(key) if !key.primary => Some(key.nulls_distinct),
        _ => None,
    },
});

fn clause(names: Names<'_>, constraint: Constraint<'_>) -> Option<String> {
    match constraint.rule {
        Rule::Check(check) => Some(render(&check.expr, &names, false)),
        Rule::NotNull(column) => Some(format!("{} IS NOT NULL", column.name)),
        Rule::Key(_) | Rule::Foreign(_) => None,
    }
}

rows!(check_constraints, Reader, |Source { names, .. }, rows| {
    let reader = names.authority();
    let owned = all(names).filter(|constraint| reader.owns(constraint.table.id.0));
    fill!(rows, for (constraint, clause) in owned.filter_map(|it| Some((it, clause(names, it)?))) => {
        constraint_catalog = names.database_name(),
        constraint_schema = names.schema_name(constraint.table.schema),
        constraint_name = &*constraint.name(),
        check_clause = clause,
    })
});

rows!(referential_constraints, Reader, |Source { catalog, names, .. }| for (constraint, target) in
    seen(names).filter(|constraint| constraint.foreign().is_some())
        .map(|constraint| (constraint, constraint.target(catalog).filter(|(_, key)| key.is_constraint))) => {
    constraint_catalog = names.database_name(),
    constraint_schema = names.schema_name(constraint.table.schema),
    constraint_name = &*constraint.name(),
    unique_constraint_catalog = target.map(|_| names.database_name()),
    unique_constraint_schema = target.map(|(table, _)| names.schema_name(table.schema)),
    unique_constraint_name = target.map(|(_, key)| &key.name),
    match_option = if constraint.says("MATCH FULL") { "FULL" } else { "NONE" },
    update_rule = constraint.action("UPDATE").0,
    delete_rule = constraint.action("DELETE").0,
});

/// Where the column that a foreign key's column at `position` refers to stands in its own key, from 1.
fn place_in_target(catalog: &Catalog, constraint: Constraint<'_>, position: usize) -> Option<usize> {
    let (referenced, (table, key)) = (constraint.foreign()?.referenced[position], constraint.target(catalog)?);
    key.columns.iter().position(|&column| table.columns[column].id == referenced).map(|place| place + 1)
}

rows!(key_column_usage, Reader, |Source { catalog, names, .. }, rows| {
    let reader = names.authority();
    let keys = all(names).filter(|constraint| matches!(constraint.rule, Rule::Key(_) | Rule::Foreign(_)));
    let columns = keys.flat_map(|key| key.columns().into_iter().enumerate().map(move |column| (key, column)));
    let columns = columns.filter(|(key, (_, id))| may_see_column(&reader, key.table.id.0, *id));
    fill!(rows, for (key, (position, id)) in columns => {
        constraint_catalog = names.database_name(),
        constraint_schema = names.schema_name(key.table.schema),
        constraint_name = &*key.name(),
        table_catalog = names.database_name(),
        table_schema = names.schema_name(key.table.schema),
        table_name = &key.table.name,
        column_name = column_name(Relation::Table(key.table), id),
        ordinal_position = position + 1,
        position_in_unique_constraint = place_in_target(catalog, key, position),
    })
});

/// Each constraint with the table and columns that it uses, if the reader owns those. A foreign key uses its target.
fn uses<'a>(names: Names<'a>) -> impl Iterator<Item = (Constraint<'a>, &'a Arc<Table>, Vec<u32>)> {
    let reader = names.authority();
    let uses = all(names).filter_map(move |constraint| match constraint.foreign() {
        Some(key) => Some((constraint, names.catalog.table(key.references)?, key.referenced.clone())),
        None => Some((constraint, constraint.table, constraint.columns())),
    });
    uses.filter(move |(_, table, _)| reader.owns(table.id.0))
}

rows!(constraint_column_usage, Reader, |Source { names, .. }| for (constraint, table, id) in
    uses(names).flat_map(|(constraint, table, ids)| ids.into_iter().map(move |id| (constraint, table, id))) => {
    table_catalog = names.database_name(),
    table_schema = names.schema_name(table.schema),
    table_name = &table.name,
    column_name = column_name(Relation::Table(table), id),
    constraint_catalog = names.database_name(),
    constraint_schema = names.schema_name(constraint.table.schema),
    constraint_name = &*constraint.name(),
});

rows!(constraint_table_usage, Reader, |Source { names, .. }| for (constraint, table, _) in
    uses(names).filter(|(constraint, ..)| matches!(constraint.rule, Rule::Key(_) | Rule::Foreign(_))) => {
    table_catalog = names.database_name(),
    table_schema = names.schema_name(table.schema),
    table_name = &table.name,
    constraint_catalog = names.database_name(),
    constraint_schema = names.schema_name(constraint.table.schema),
    constraint_name = &*constraint.name(),
});
