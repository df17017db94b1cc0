//! Schemas, tables, views and sequences, and the database's own facts.

use std::collections::BTreeSet;

use fulmar_state::{Privileges, Reference, Securable};

use super::{DataType, may_see, tables_and_views};
use crate::built_in::COLLATIONS;
use crate::{Names, Relation, RelationKind, Source};

const ENCODING: &str = "UTF8";

rows!(information_schema_catalog_name, Definitions, |Source { names, .. }| for name in [names.database_name()] => {
    catalog_name = name,
});

rows!(character_sets, Definitions, |Source { names, .. }| for database in [names.database_name()] => {
    character_set_name = ENCODING,
    character_repertoire = "UCS",
    form_of_use = ENCODING,
    default_collate_catalog = database,
});

rows!(collations, Definitions, |Source { names, .. }| for collation in COLLATIONS => {
    collation_catalog = names.database_name(),
    collation_schema = "pg_catalog",
    collation_name = collation.name,
    pad_attribute = "NO PAD",
});

rows!(collation_character_set_applicability, Definitions, |Source { names, .. }| for collation in COLLATIONS => {
    collation_catalog = names.database_name(),
    collation_schema = "pg_catalog",
    collation_name = collation.name,
    character_set_name = ENCODING,
});

rows!(schemata, Reader, |Source { names, .. }, rows| {
    let reader = names.authority();
    let may_see = |oid| reader.owns(oid) || reader.privileges(Securable::Schema, oid) != Privileges::NONE;
    fill!(rows, for schema in names.schemas().filter(|schema| may_see(schema.0)) => {
        catalog_name = names.database_name(),
        schema_name = names.schema_name(schema),
        schema_owner = names.owner_name(schema.0),
    })
});

rows!(tables, Reader, |Source { names, .. }, rows| {
    let reader = names.authority();
    fill!(rows, for relation in tables_and_views(names).filter(|&relation| may_see(&reader, relation)) => {
        table_catalog = names.database_name(),
        table_schema = names.schema_name(relation.schema()),
        table_name = relation.name(),
        table_type = match relation.kind() {
            _ if names.is_temporary(relation.schema()) && relation.table().is_some() => "LOCAL TEMPORARY",
            RelationKind::View => "VIEW",
            _ => "BASE TABLE",
        },
        is_insertable_into = relation.is_writable(),
        is_typed = false,
    })
});

fn plain_views<'a>(names: Names<'a>) -> impl Iterator<Item = Relation<'a>> {
    tables_and_views(names).filter(|relation| relation.kind() == RelationKind::View)
}

rows!(views, Reader, |Source { names, .. }, rows| {
    let reader = names.authority();
    fill!(rows, for view in plain_views(names).filter(|&view| may_see(&reader, view)) => {
        table_catalog = names.database_name(),
        table_schema = names.schema_name(view.schema()),
        table_name = view.name(),
        view_definition = names.view_text(view).filter(|_| reader.owns(view.oid())),
        check_option = "NONE",
        is_updatable = false,
        is_insertable_into = false,
        is_trigger_updatable = false,
        is_trigger_deletable = false,
        is_trigger_insertable_into = false,
    })
});

/// Each view with what it needs, of those things that the reader owns.
fn view_needs<'a>(names: Names<'a>) -> impl Iterator<Item = (Relation<'a>, Reference)> {
    let reader = names.authority();
    let needs = plain_views(names).flat_map(|view| {
        let needs: BTreeSet<_> = view.query().into_iter().flat_map(|query| query.references()).collect();
        needs.into_iter().map(move |need| (view, need))
    });
    needs.filter(move |(_, need)| reader.owns(need.oid))
}

pub(super) fn column_name<'a>(relation: Relation<'a>, id: u32) -> Option<&'a String> {
    relation.columns().find(|column| column.id == id).map(|column| &column.name)
}

rows!(view_table_usage, Reader, |Source { names, .. }| for (view, table) in
    view_needs(names).filter(|(_, need)| need.column.is_none())
        .filter_map(|(view, need)| Some((view, names.relation_with_oid(need.oid)?)))
        .filter(|(_, table)| matches!(table.kind(), RelationKind::Table | RelationKind::View)) => {
    view_catalog = names.database_name(),
    view_schema = names.schema_name(view.schema()),
    view_name = view.name(),
    table_catalog = names.database_name(),
    table_schema = names.schema_name(table.schema()),
    table_name = table.name(),
});

rows!(view_column_usage, Reader, |Source { names, .. }| for (view, table, column) in
    view_needs(names).filter_map(|(view, need)| Some((view, names.relation_with_oid(need.oid)?, need.column?))) => {
    view_catalog = names.database_name(),
    view_schema = names.schema_name(view.schema()),
    view_name = view.name(),
    table_catalog = names.database_name(),
    table_schema = names.schema_name(table.schema()),
    table_name = table.name(),
    column_name = column_name(table, column),
});

rows!(view_routine_usage, Reader, |Source { catalog, names, .. }| for (view, routine) in
    view_needs(names).filter_map(|(view, need)| Some((view, catalog.routine(need.oid)?))) => {
    table_catalog = names.database_name(),
    table_schema = names.schema_name(view.schema()),
    table_name = view.name(),
    specific_catalog = names.database_name(),
    specific_schema = names.schema_name(routine.schema),
    specific_name = super::routines::specific_name(&routine.name, routine.oid),
});

rows!(sequences, Reader, |Source { names, .. }, rows| {
    let reader = names.authority();
    let listed = names.sequences().filter(|it| !names.is_identity(it) && !names.is_others_temporary(it.schema));
    fill!(rows, for sequence in listed.filter(|sequence| may_see(&reader, Relation::Sequence(sequence))) => {
        sequence_catalog = names.database_name(),
        sequence_schema = names.schema_name(sequence.schema),
        sequence_name = &sequence.name,
        data_type = sequence.ty.to_string(),
        numeric_precision = DataType(sequence.ty).precision(),
        numeric_precision_radix = 2,
        numeric_scale = 0,
        start_value = sequence.start.to_string(),
        minimum_value = sequence.min.to_string(),
        maximum_value = sequence.max.to_string(),
        increment = sequence.increment.to_string(),
        cycle_option = sequence.cycle,
    })
});
