//! The functions of sequences. The counters themselves are the session's to supply.

use fulmar_state::{Catalog, Sequence, TableId};
use fulmar_types::{Error, Result, SqlState, Value};

use super::Call;
use crate::registry::Registry;
use crate::{Sequences, quote_ident};

pub(super) fn declare(r: &mut Registry) {
    scalar!(r, "nextval(regclass) -> int8", c, |oid: i64| counters(c)?.next(sequence(c, oid)?)).volatile();
    let setval = "setval(regclass, int8) -> int8; setval(regclass, int8, bool) -> int8";
    scalar!(r, setval, c, |oid: i64, value: i64, called: Option<bool>| {
        counters(c)?.set(sequence(c, oid)?, value, called.unwrap_or(true)).map(|()| value)
    })
    .volatile();
    scalar!(r, "currval(regclass) -> int8", c, |oid: i64| {
        let Sequence { id, name, .. } = sequence(c, oid)?;
        counters(c)?.current(Some(*id)).ok_or_else(|| undefined(&format!("currval of sequence \"{name}\"")))
    })
    .volatile();
    r.add("lastval() -> int8", |c| counters(c)?.current(None).map(Value::Int).ok_or_else(|| undefined("lastval")))
        .volatile();
    scalar!(r, "pg_get_serial_sequence(text, text) -> text", c, |table: &str, column: &str| {
        serial_sequence(c, table, column)
    })
    .stable()
    .reads_catalog();
}

fn unavailable() -> Error {
    Error::unsupported("using a sequence here")
}

fn undefined(what: &str) -> Error {
    Error::new(SqlState::ObjectNotInPrerequisiteState, format!("{what} is not yet defined in this session"))
}

fn counters<'a>(call: &Call<'a>) -> Result<&'a dyn Sequences> {
    call.context.sequences.as_deref().ok_or_else(unavailable)
}

fn catalog<'a>(call: &Call<'a>) -> Result<&'a Catalog> {
    call.context.catalog.as_deref().ok_or_else(unavailable)
}

fn sequence<'a>(call: &Call<'a>, oid: i64) -> Result<&'a Sequence> {
    if let Some(sequence) = catalog(call)?.sequence(TableId(oid as u32)) {
        return Ok(sequence);
    }
    Err(match call.context.style.relations.as_ref().and_then(|relations| relations.name_of(oid as u32)) {
        Some(name) => Error::new(SqlState::WrongObjectType, format!("\"{name}\" is not a sequence")),
        None => Error::new(SqlState::UndefinedTable, format!("relation with OID {oid} does not exist")),
    })
}

/// The table is spelt as in SQL, and the column as it is.
fn serial_sequence(call: &Call<'_>, table: &str, column: &str) -> Result<Option<String>> {
    let (catalog, relations) = (catalog(call)?, call.context.style.relations.as_ref().ok_or_else(unavailable)?);
    let Some(table) = catalog.table(TableId(relations.oid_of(table)?)) else { return Ok(None) };
    let Some(position) = table.position(column) else {
        let message = format!("column \"{column}\" of relation \"{}\" does not exist", table.name);
        return Err(Error::new(SqlState::UndefinedColumn, message));
    };
    let owned = catalog.sequences().find(|sequence| sequence.owner == Some((table.id, table.columns[position].id)));
    Ok(owned.and_then(|sequence| {
        Some(format!("{}.{}", quote_ident(&catalog.schema(sequence.schema)?.name), quote_ident(&sequence.name)))
    }))
}
