//! The rows of the standard's views. Each shows only what its reader owns or has some privilege on.
//!
//! A view that is not listed here is about a feature that Fulmar lacks, and is empty.

mod columns;
mod constraints;
mod data_type;
mod privileges;
mod routines;
mod tables;

use fulmar_state::{Authority, Privilege, Privileges};

pub(crate) use self::data_type::DataType;
use crate::declare::Filler;
use crate::{Names, Relation, RelationKind};

pub(crate) const FILLERS: &[Filler] = &[
    columns::columns,
    columns::element_types,
    columns::data_type_privileges,
    columns::column_udt_usage,
    columns::column_column_usage,
    constraints::table_constraints,
    constraints::check_constraints,
    constraints::referential_constraints,
    constraints::key_column_usage,
    constraints::constraint_column_usage,
    constraints::constraint_table_usage,
    privileges::table_privileges,
    privileges::role_table_grants,
    privileges::column_privileges,
    privileges::role_column_grants,
    privileges::routine_privileges,
    privileges::role_routine_grants,
    privileges::usage_privileges,
    privileges::role_usage_grants,
    privileges::enabled_roles,
    privileges::applicable_roles,
    privileges::administrable_role_authorizations,
    routines::routines,
    routines::parameters,
    tables::information_schema_catalog_name,
    tables::character_sets,
    tables::collations,
    tables::collation_character_set_applicability,
    tables::schemata,
    tables::tables,
    tables::views,
    tables::view_table_usage,
    tables::view_column_usage,
    tables::view_routine_usage,
    tables::sequences,
];

/// Its tables and plain views, less those of other connections.
fn tables_and_views<'a>(names: Names<'a>) -> impl Iterator<Item = Relation<'a>> {
    let is_listed = |relation: &Relation<'_>| matches!(relation.kind(), RelationKind::Table | RelationKind::View);
    names.relations().filter(is_listed).filter(move |relation| !names.is_others_temporary(relation.schema()))
}

/// The standard has no MAINTAIN.
fn standard(privileges: Privileges) -> Privileges {
    privileges - Privilege::Maintain.into()
}

fn may_see(reader: &Authority<'_>, relation: Relation<'_>) -> bool {
    let held = match relation {
        Relation::Sequence(_) => reader.privileges(relation.securable(), relation.oid()),
        _ => reader.any_column_privileges(relation.oid()),
    };
    reader.owns(relation.oid()) || !standard(held).is_empty()
}

fn may_see_column(reader: &Authority<'_>, relation: u32, column: u32) -> bool {
    let held = reader.column_privileges(relation, column) & fulmar_state::Securable::Column.privileges();
    reader.owns(relation) || !held.is_empty()
}
