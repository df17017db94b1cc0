//! `pg_describe_object`: a row of a catalog in words.

use fulmar_functions::{Registry, scalar};
use fulmar_state::{DatabaseId, RoleId, SchemaId, TableId};
use fulmar_types::RegKind;

use super::{names, reading};
use crate::address::Address;
use crate::built_in::{FULMAR_EXTENSION, class};
use crate::{Names, RelationKind};

pub(super) fn declare(r: &mut Registry) {
    reading(scalar!(r, "pg_describe_object(oid, oid, int4) -> text", c, |class: u32, oid: u32, column: i64| {
        describe(names(c)?, Address { class, oid, column: column as u32 })
    }));
}

/// `None` if there is no such object.
fn describe(names: Names<'_>, Address { class, oid, column }: Address) -> Option<String> {
    let catalog = names.catalog;
    let relation = |oid| describe(names, Address::new(class::CLASS, oid));
    Some(match class {
        class::CLASS if column != 0 => {
            let attributes = names.relation_with_oid(oid)?.attributes();
            let attribute = attributes.iter().find(|attribute| attribute.number as u32 == column)?;
            format!("column {} of {}", attribute.name, relation(oid)?)
        }
        class::CLASS => {
            let noun = match names.relation_with_oid(oid)?.kind() {
                RelationKind::Table => "table",
                RelationKind::View => "view",
                RelationKind::MaterializedView => "materialized view",
                RelationKind::Sequence => "sequence",
                RelationKind::Index => "index",
            };
            format!("{noun} {}", names.relation_name(oid)?)
        }
        class::ATTRDEF => {
            let table = catalog.whole_of(oid);
            let column = catalog.columns(TableId(table))?.iter().find(|column| column.oid == oid)?;
            format!("default value for {}", describe(names, Address::column(table, column.id))?)
        }
        class::CONSTRAINT => {
            let constraint = names.constraint_with_oid(oid)?;
            format!("constraint {} on {}", constraint.name(), relation(constraint.table.id.0)?)
        }
        class::REWRITE => {
            let view = names.relation_with_oid(catalog.whole_of(oid))?;
            view.query().filter(|_| view.rule_oid() == oid)?;
            format!("rule _RETURN on {}", relation(view.oid())?)
        }
        class::TYPE => format!("type {}", names.format_type(oid, None)?),
        class::PROC => format!("function {}", names.name_of(RegKind::Procedure, oid)?),
        class::NAMESPACE if names.has_schema(SchemaId(oid)) => format!("schema {}", names.schema_name(SchemaId(oid))),
        class::EXTENSION if oid == FULMAR_EXTENSION => "extension fulmar".into(),
        class::EXTENSION => format!("extension {}", names.extensions().find(|extension| extension.oid == oid)?.name),
        class::DATABASE => format!("database {}", catalog.database(DatabaseId(oid))?.name),
        class::AUTHID => format!("role {}", catalog.role(RoleId(oid))?.name),
        _ => return None,
    })
}
