//! Columns, and their defaults.

use fulmar_state::{Column, Template};
use fulmar_types::Type;

use crate::built_in::Storage;
use crate::declare::unless_empty;
use crate::definition::node_tree;
use crate::relation::Attribute;
use crate::{Names, Relation, RelationKind, Source};

const TABLEOID_NUMBER: i16 = -6;

fn attributes<'a>(names: Names<'a>) -> impl Iterator<Item = (u32, Attribute<'a>)> {
    names.relations().flat_map(|relation| {
        let has_tableoid = matches!(relation.kind(), RelationKind::Table | RelationKind::MaterializedView);
        let tableoid = || Attribute { number: TABLEOID_NUMBER, name: "tableoid".into(), ty: Type::Oid, column: None };
        relation.attributes().into_iter().chain(has_tableoid.then(tableoid)).map(move |it| (relation.oid(), it))
    })
}

fn expression(column: &Column) -> Option<&Template> {
    column.default.as_ref().or(column.generated.as_ref())
}

rows!(pg_attribute, Definitions, |Source { catalog, names, .. }|
    for (storage, (relation, Attribute { number, name, ty, column })) in
        attributes(names).map(|attribute| (Storage::of(attribute.1.ty), attribute)) => {
        attrelid = relation,
        attname = &*name,
        atttypid = ty.oid(),
        attlen = storage.length,
        attnum = number,
        atttypmod = ty.modifier(),
        attndims = i16::from(ty.element().is_some()),
        attbyval = storage.is_by_value(),
        attalign = storage.alignment,
        attstorage = storage.strategy,
        attnotnull = column.map_or(number < 0 || catalog.parent_of(relation).is_none(), |column| column.not_null),
        atthasdef = column.and_then(expression).is_some(),
        atthasmissing = column.is_some_and(|column| !column.missing.is_null()),
        attidentity = column.and_then(|column| column.identity).map_or('\0', |it| if it.always { 'a' } else { 'd' }),
        attgenerated = column.and_then(|column| column.generated.as_ref()).map_or('\0', |_| 's'),
        attislocal = true,
        attcollation = storage.collation,
        attacl = unless_empty(names.acl_items(catalog.column_grants(relation, number as u32))),
    }
    for (table, number) in
        names.tables().flat_map(|table| Relation::Table(table).vacant_numbers().map(|number| (table.id, number))) => {
        attrelid = table,
        attname = format!("........pg.dropped.{number}........"),
        attlen = -1,
        attnum = number,
        atttypmod = -1,
        attalign = 'i',
        attstorage = 'x',
        attisdropped = true,
        attislocal = true,
    }
);

/// Each with its relation's OID. A generated column's expression counts as one.
pub(super) fn defaults<'a>(names: Names<'a>) -> impl Iterator<Item = (u32, &'a Column, &'a Template)> {
    let of =
        |relation: Relation<'a>| relation.columns().filter_map(move |it| Some((relation.oid(), it, expression(it)?)));
    names.user_relations().flat_map(of)
}

rows!(pg_attrdef, Definitions, |Source { names, .. }| for (relation, column, expression) in defaults(names) => {
    oid = column.oid,
    adrelid = relation,
    adnum = column.id,
    adbin = node_tree(expression),
});
