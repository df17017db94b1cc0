//! Functions that look relations up in the catalog.

use fulmar_state::{TableId, TableState};
use fulmar_types::{Error, Numeric, Result, SqlState, Type, Value, parse_text};

use super::Call;
use crate::registry::Registry;

pub(super) fn declare(r: &mut Registry) {
    scalar!(r, "to_regclass(text) -> regclass", c, |name: &str| {
        match parse_text(name, Type::RegClass, &c.context.style) {
            Err(error) if matches!(error.state(), SqlState::FeatureNotSupported | SqlState::SyntaxError) => Err(error),
            found => Ok(found.ok()),
        }
    })
    .stable();
    scalar!(r, "pg_relation_size(regclass) -> int8", c, |oid: i64| size(c, oid, TableState::file_bytes)).stable();
    scalar!(r, "pg_table_size pg_total_relation_size(regclass) -> int8", c, |oid: i64| {
        size(c, oid, |state| state.file_bytes() + state.fresh.bytes() as u64)
    })
    .stable();
    scalar!(r, "pg_size_pretty(int8) -> text", |bytes: i64| pretty_size(bytes.into())).total();
    scalar!(r, "pg_size_pretty(numeric) -> text", |bytes: &Numeric| pretty_size(bytes.clone()));
}

/// Null if no relation has the oid. One that stores no rows has size 0.
fn size(call: &Call<'_>, oid: i64, measure: fn(&TableState) -> u64) -> Result<Value> {
    let Some((catalog, relations)) = call.context.catalog.as_ref().zip(call.context.style.relations.as_ref()) else {
        return Err(Error::unsupported("reading a relation's size here"));
    };
    Ok(match catalog.state(TableId(oid as u32)) {
        Some(state) => Value::Int(measure(state) as i64),
        None => relations.name_of(oid as u32).map_or(Value::Null, |_| Value::Int(0)),
    })
}

/// In the first unit that makes it less than 10,240, rounded half away from zero.
fn pretty_size(bytes: Numeric) -> Result<String> {
    let limit = Numeric::from(10 * 1024);
    if bytes.abs() < limit {
        return Ok(format!("{bytes} bytes"));
    }
    let mut units = ["kB", "MB", "GB", "TB"].into_iter();
    let mut unit_bytes = 1024i64;
    loop {
        let half = Numeric::from(unit_bytes / 2 * i64::from(bytes.signum()));
        let rounded = bytes.add(&half)?.div_trunc(&unit_bytes.into())?;
        match units.next() {
            Some(_) if rounded.abs() >= limit => unit_bytes *= 1024,
            unit => return Ok(format!("{rounded} {}", unit.unwrap_or("PB"))),
        }
    }
}
