//! Questions about one sequence, index or view.

use std::sync::Arc;

use fulmar_functions::{Call, Registry, scalar, table};
use fulmar_state::{IndexTerm, Privilege, Securable, Sequence, TableId};
use fulmar_types::{Error, Result, SqlState};

use super::{names, reading};
use crate::built_in::ACCESS_METHODS;
use crate::{Names, Relation, TableIndex};

/// PostgreSQL's bits for UPDATE, INSERT and DELETE.
const ALL_WRITES: i64 = 28;

/// The catalog has only a mark, which may be ahead of the counter.
fn standing(call: &fulmar_functions::Call<'_>, sequence: &fulmar_state::Sequence) -> (i64, bool) {
    call.context.sequences.as_ref().map_or((sequence.last, sequence.called), |sequences| sequences.standing(sequence))
}

pub(super) fn declare(r: &mut Registry) {
    reading(scalar!(r, "pg_get_serial_sequence(text, text) -> text", c, |table: &str, column: &str| {
        serial_sequence(names(c)?, table, column)
    }));
    reading(scalar!(r, "pg_sequence_last_value(regclass) -> int8", c, |oid: u32| {
        let names = names(c)?;
        let wrong = || format!("\"{}\" is not a sequence", names.relation_name(oid).unwrap_or_else(|| oid.to_string()));
        sequence(names, oid)
            .map(|it| {
                Some(standing(c, it)).filter(|&(_, called)| called && names.may_see_value(it)).map(|(last, _)| last)
            })
            .ok_or_else(|| Error::new(SqlState::WrongObjectType, wrong()))
    }));
    reading(table!(r, "pg_get_sequence_data(regclass) -> last_value int8, is_called bool", c, |oid: u32| {
        let names = names(c)?;
        let found =
            sequence(names, oid).filter(|_| names.authority().holds(Securable::Sequence, oid, Privilege::Select));
        Ok([found.map(|sequence| standing(c, sequence)).unzip()])
    }));
    reading(scalar!(r, "pg_relation_is_updatable(regclass, bool) -> int4", c, |oid: u32| {
        if names(c)?.relation_with_oid(oid).is_some_and(Relation::is_writable) { ALL_WRITES } else { 0 }
    }));
    reading(scalar!(r, "pg_column_is_updatable(regclass, int2, bool) -> bool", c, |oid: u32, column: i64| {
        column > 0 && names(c)?.relation_with_oid(oid).is_some_and(Relation::is_writable)
    }));
    scalar!(r, "pg_indexam_has_property(oid, text) -> bool", |oid: u32, property: &str| {
        ACCESS_METHODS.iter().find(|method| method.0 == oid).and_then(|method| method_property(method.1, property))
    });
    let of_column = "pg_index_column_has_property(regclass, int4, text) -> bool";
    reading(scalar!(r, of_column, c, |oid: u32, column: i64, property: &str| {
        index(c, oid)?.and_then(|index| column_property(index, column, property))
    }));
    reading(scalar!(r, "_pg_index_position(oid, int2) -> int4", c, |oid: u32, column: i64| {
        let keys = index(c, oid)?.map(|index| index.definition().keys).unwrap_or_default();
        keys.iter().position(|key| key.term == IndexTerm::Column(column as u32)).map(|position| position + 1)
    }));
}

fn sequence<'a>(names: Names<'a>, oid: u32) -> Option<&'a Arc<Sequence>> {
    if let Relation::Sequence(sequence) = names.relation_with_oid(oid)? { Some(sequence) } else { None }
}

fn index<'a>(call: &Call<'a>, oid: u32) -> Result<Option<TableIndex<'a>>> {
    Ok(if let Some(Relation::Index(index)) = names(call)?.relation_with_oid(oid) { Some(index) } else { None })
}

/// The table is spelt as in SQL, and the column as it is.
fn serial_sequence(names: Names<'_>, table: &str, column: &str) -> Result<Option<String>> {
    let Some(relation) = names.relation_with_oid(names.oid_of(fulmar_types::RegKind::Class, table)?) else {
        return Ok(None);
    };
    let Some(found) = relation.columns().find(|candidate| candidate.name == column) else {
        let message = format!("column \"{column}\" of relation \"{}\" does not exist", relation.name());
        return Err(Error::new(SqlState::UndefinedColumn, message));
    };
    let owner = Some((TableId(relation.oid()), found.id));
    let owned = names.catalog.sequences().find(|sequence| sequence.owner == owner);
    Ok(owned.map(|sequence| names.qualified(sequence.schema, &sequence.name)))
}

fn method_property(method: &str, property: &str) -> Option<bool> {
    match &*property.to_ascii_lowercase() {
        _ if method == "heap" => None,
        "can_order" | "can_unique" => Some(method == "btree"),
        "can_multi_col" => Some(!matches!(method, "hash" | "spgist")),
        "can_include" => Some(matches!(method, "btree" | "gist" | "spgist")),
        "can_exclude" => Some(false),
        _ => None,
    }
}

/// `column` counts from 1.
fn column_property(index: TableIndex<'_>, column: i64, property: &str) -> Option<bool> {
    let definition = index.definition();
    let (key, is_ordered) = (definition.keys.get(usize::try_from(column - 1).ok()?)?, definition.method == "btree");
    match &*property.to_ascii_lowercase() {
        "orderable" => Some(is_ordered),
        "asc" => Some(is_ordered && !key.descending),
        "desc" => Some(is_ordered && key.descending),
        "nulls_first" => Some(is_ordered && key.nulls_first),
        "nulls_last" => Some(is_ordered && !key.nulls_first),
        _ => None,
    }
}
