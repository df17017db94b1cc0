use std::collections::HashSet;
use std::sync::Arc;

use fulmar_state::{
    Catalog, Column, Commit, DEFAULT_SCHEMA, Definitions, Entry, FIRST_USER_OID, SchemaId, Table, TableDefinition,
    TableId, Viewpoint, Write,
};
use fulmar_types::{RegKind, Type};

use super::*;
use crate::built_in::BuiltInType;

#[test]
fn built_in_objects_have_oids_of_their_own() {
    let (catalog, viewpoint) = (Catalog::new(), Viewpoint::default());
    let names = Names::new(&catalog, &viewpoint);
    let lists: [Vec<u32>; 4] = [
        names.relations().map(Relation::oid).collect(),
        names.types().map(|ty| ty.oid()).collect(),
        Procedure::functions().iter().map(|function| function.oid).collect(),
        Procedure::operators().iter().map(|operator| operator.oid).collect(),
    ];
    for oids in lists {
        assert_eq!(oids.iter().collect::<HashSet<_>>().len(), oids.len());
        assert!(oids.iter().all(|oid| (1..FIRST_USER_OID).contains(oid)));
    }
}

#[test]
fn pg_type_agrees_with_the_types_that_values_have() {
    for ty in Type::ALL {
        let listed = BuiltInType::named(ty.name()).unwrap();
        let facts = (ty.oid(), ty.array().map_or(0, Type::oid), ty.length(), ty.category());
        assert_eq!((listed.oid, listed.array, listed.storage.length, listed.category), facts, "{ty}");
    }
}

#[test]
fn every_filler_has_its_table_and_gives_its_declared_types() {
    let (catalog, viewpoint, live) = (Catalog::new(), Viewpoint::default(), Live::default());
    for (schema, _, fillers) in system_table::SCHEMAS {
        for filler in fillers {
            let system = SystemTable::named(schema, filler.table).unwrap();
            for batch in system.rows(Source::new(&catalog, &viewpoint, &live)).unwrap() {
                let declared = system.table.columns.iter().map(|column| column.ty.arrow());
                assert!(declared.eq(batch.columns().iter().map(|array| array.data_type().clone())), "{system:?}");
            }
        }
    }
}

#[test]
fn each_printed_name_reads_back_as_its_oid() {
    let (catalog, viewpoint) = (Catalog::new(), Viewpoint::default());
    let names = Names::new(&catalog, &viewpoint);
    let relations = names.relations().map(|relation| (RegKind::Class, relation.oid()));
    let types = names.types().map(|ty| (RegKind::Type, ty.oid()));
    let functions = Procedure::functions().iter().map(|function| (RegKind::Procedure, function.oid));
    let operators = Procedure::operators().iter().map(|operator| (RegKind::Operator, operator.oid));
    for (kind, oid) in relations.chain(types).chain(functions).chain(operators) {
        let name = names.name_of(kind, oid).unwrap();
        assert_eq!(names.oid_of(kind, &name).ok(), Some(oid), "{name}");
    }
}

#[test]
fn rows_are_kept_until_what_they_depend_on_changes() {
    let (mut catalog, viewpoint, live, cache) =
        (Catalog::new(), Viewpoint::default(), Live::default(), RowCache::default());
    let first_column = |catalog: &Catalog, name| {
        let system = SystemTable::named(SchemaId::PG_CATALOG, name).unwrap();
        cache.rows(system, Source::new(catalog, &viewpoint, &live), |batches| batches[0].column(0).clone()).unwrap()
    };
    let columns = vec![Column::new("n", Type::Int4)];
    let definition = TableDefinition { name: "t".into(), columns, ..TableDefinition::default() };
    let table = Arc::new(Table::new(TableId(FIRST_USER_OID), DEFAULT_SCHEMA, definition));
    let definitions = Definitions { created: vec![table.clone()], ..Definitions::default() };
    catalog.apply(&Entry::Commit(Commit { definitions, ..Commit::default() }));
    let (types, classes) = (first_column(&catalog, "pg_type"), first_column(&catalog, "pg_class"));
    catalog.apply(&Entry::Commit(Commit { writes: vec![Write::to(&table)], ..Commit::default() }));
    assert!(Arc::ptr_eq(&types, &first_column(&catalog, "pg_type")));
    assert!(!Arc::ptr_eq(&classes, &first_column(&catalog, "pg_class")));
}
