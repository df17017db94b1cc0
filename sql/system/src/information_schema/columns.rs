//! Columns and their types.

use fulmar_state::Column;
use fulmar_types::Type;

use super::data_type::TypeNames;
use super::tables::column_name;
use super::{DataType, may_see_column, tables_and_views};
use crate::definition::render;
use crate::{Names, Relation, Source};

pub(super) fn all_columns<'a>(names: Names<'a>) -> impl Iterator<Item = (Relation<'a>, &'a Column)> {
    tables_and_views(names).flat_map(|relation| relation.columns().map(move |column| (relation, column)))
}

fn seen_columns<'a>(names: Names<'a>) -> impl Iterator<Item = (Relation<'a>, &'a Column)> {
    let reader = names.authority();
    all_columns(names).filter(move |(relation, column)| may_see_column(&reader, relation.oid(), column.id))
}

fn owned_columns<'a>(names: Names<'a>) -> impl Iterator<Item = (Relation<'a>, &'a Column)> {
    let reader = names.authority();
    all_columns(names).filter(move |(relation, _)| reader.owns(relation.oid()))
}

rows!(columns, Reader, |Source { catalog, names, .. }, rows| {
    let database = names.database_name();
    let described = seen_columns(names).map(|(relation, column)| {
        let sequence = column.identity.and_then(|identity| catalog.sequence(identity.sequence));
        (relation, column, DataType(column.ty), TypeNames::of(names, column.ty.oid()), sequence)
    });
    fill!(rows, for (relation, column, ty, type_names, sequence) in described => {
        table_catalog = database,
        table_schema = names.schema_name(relation.schema()),
        table_name = relation.name(),
        column_name = &column.name,
        ordinal_position = column.id,
        column_default = column.default.as_ref().map(|default| render(default, &names, false)),
        is_nullable = !column.not_null,
        data_type = type_names.standard,
        character_maximum_length = ty.character_length(),
        character_octet_length = ty.octet_length(),
        numeric_precision = ty.precision(),
        numeric_precision_radix = ty.radix(),
        numeric_scale = ty.scale(),
        datetime_precision = ty.datetime_precision(),
        interval_type = ty.interval_type(),
        collation_catalog = (column.ty == Type::Name).then_some(database),
        collation_schema = (column.ty == Type::Name).then_some("pg_catalog"),
        collation_name = (column.ty == Type::Name).then_some("C"),
        udt_catalog = database,
        udt_schema = type_names.schema,
        udt_name = type_names.name,
        dtd_identifier = column.id.to_string(),
        is_self_referencing = false,
        is_identity = column.identity.is_some(),
        identity_generation = column.identity.map(|identity| if identity.always { "ALWAYS" } else { "BY DEFAULT" }),
        identity_start = sequence.map(|sequence| sequence.start.to_string()),
        identity_increment = sequence.map(|sequence| sequence.increment.to_string()),
        identity_maximum = sequence.map(|sequence| sequence.max.to_string()),
        identity_minimum = sequence.map(|sequence| sequence.min.to_string()),
        identity_cycle = sequence.is_some_and(|sequence| sequence.cycle),
        is_generated = if column.generated.is_some() { "ALWAYS" } else { "NEVER" },
        generation_expression = column.generated.as_ref().map(|expression| render(expression, &names, false)),
        is_updatable = relation.is_writable(),
    })
});

rows!(element_types, Reader, |Source { names, .. }| for (relation, column, element) in
    seen_columns(names)
        .filter_map(|(relation, it)| Some((relation, it, TypeNames::of(names, it.ty.element()?.oid())))) => {
    object_catalog = names.database_name(),
    object_schema = names.schema_name(relation.schema()),
    object_name = relation.name(),
    object_type = "TABLE",
    collection_type_identifier = column.id.to_string(),
    data_type = element.standard,
    udt_catalog = names.database_name(),
    udt_schema = element.schema,
    udt_name = element.name,
    dtd_identifier = format!("a{}", column.id),
});

rows!(data_type_privileges, Reader, |Source { names, .. }| for (relation, column) in seen_columns(names) => {
    object_catalog = names.database_name(),
    object_schema = names.schema_name(relation.schema()),
    object_name = relation.name(),
    object_type = "TABLE",
    dtd_identifier = column.id.to_string(),
});

rows!(column_udt_usage, Reader, |Source { names, .. }| for (relation, column, ty) in
    owned_columns(names).map(|(relation, column)| (relation, column, TypeNames::of(names, column.ty.oid()))) => {
    udt_catalog = names.database_name(),
    udt_schema = ty.schema,
    udt_name = ty.name,
    table_catalog = names.database_name(),
    table_schema = names.schema_name(relation.schema()),
    table_name = relation.name(),
    column_name = &column.name,
});

rows!(column_column_usage, Reader, |Source { names, .. }| for (relation, generated, read) in
    owned_columns(names).flat_map(|(relation, column)| {
        column.generated.iter().flat_map(|expression| expression.columns()).map(move |read| (relation, column, read))
    }) => {
    table_catalog = names.database_name(),
    table_schema = names.schema_name(relation.schema()),
    table_name = relation.name(),
    column_name = column_name(relation, read),
    dependent_column = &generated.name,
});
