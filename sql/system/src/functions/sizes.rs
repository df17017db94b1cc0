//! How much is stored.

use fulmar_functions::{Call, Registry, scalar};
use fulmar_state::{DatabaseId, Privilege, RoleId, Securable, TableId, TableState};
use fulmar_types::{Error, Numeric, Result, SqlState, Style, Type, Value, parse_text};

use super::{names, reading};
use crate::built_in::{DEFAULT_TABLESPACE, GLOBAL_TABLESPACE};
use crate::pg_catalog::live_rows;
use crate::{Names, RelationKind};

pub(super) fn declare(r: &mut Registry) {
    let of_fork = "pg_relation_size(regclass) -> int8; pg_relation_size(regclass, text) -> int8";
    reading(scalar!(r, of_fork, c, |oid: u32, fork: Option<&str>| match fork {
        None | Some("main") => relation_size(c, oid, TableState::file_bytes),
        Some("fsm" | "vm" | "init") => measure(c, oid, |_| 0),
        Some(_) => Err(Error::new(SqlState::InvalidParameterValue, "invalid fork name")),
    }));
    reading(scalar!(r, "pg_table_size(regclass) -> int8", c, |oid: u32| relation_size(c, oid, bytes)));
    reading(scalar!(r, "pg_indexes_size(regclass) -> int8", c, |oid: u32| measure(c, oid, all_index_bytes)));
    reading(scalar!(r, "pg_total_relation_size(regclass) -> int8", c, |oid: u32| {
        relation_size(c, oid, |state| bytes(state) + all_index_bytes(state))
    }));
    reading(scalar!(r, "pg_stat_get_live_tuples(oid) -> int8", c, |oid: u32| measure(c, oid, live_rows)?.unwrap_or(0)));
    reading(scalar!(r, "pg_stat_get_dead_tuples(oid) -> int8", c, |oid: u32| {
        measure(c, oid, |state| state.dead.len())?.unwrap_or(0)
    }));
    reading(scalar!(r, "pg_relation_filenode(regclass) -> oid", c, |oid: u32| {
        names(c)?.relation_with_oid(oid).filter(|relation| relation.kind() != RelationKind::View).map(|_| oid)
    }));
    reading(scalar!(r, "pg_database_size(T) -> int8 for T in name oid", c, |which: &Value| database_size(
        names(c)?,
        which
    )));
    reading(scalar!(r, "pg_tablespace_size(T) -> int8 for T in name oid", c, |which: &Value| {
        let catalog = names(c)?.catalog;
        is_default_tablespace(which)
            .map(|holds_all| if holds_all { catalog.states().map(bytes).sum::<u64>() as i64 } else { 0 })
    }));
    scalar!(r, "pg_tablespace_location(oid) -> text", |which: &Value| is_default_tablespace(which).map(|_| ""));
    scalar!(r, "pg_size_pretty(int8) -> text", |bytes: i64| pretty_size(bytes.into())).total();
    scalar!(r, "pg_size_pretty(numeric) -> text", |bytes: &Numeric| pretty_size(bytes.clone()));
    scalar!(r, "pg_size_bytes(text) -> int8", |text: &str| read_size(text));
}

fn bytes(state: &TableState) -> u64 {
    state.file_bytes() + state.fresh.bytes() as u64
}

fn index_bytes(state: &TableState, is_counted: impl Fn(u32) -> bool) -> u64 {
    let indexes = state.files.iter().flat_map(|file| &file.indexes);
    indexes.filter(|index| is_counted(index.column)).map(|index| index.bytes).sum()
}

fn all_index_bytes(state: &TableState) -> u64 {
    index_bytes(state, |_| true)
}

/// An index's part of its table's files, or what `of` makes of a table without those parts.
fn relation_size(call: &Call<'_>, oid: u32, of: fn(&TableState) -> u64) -> Result<Option<i64>> {
    let names = names(call)?;
    let size = |state: &TableState| match state.table.indexes.iter().find(|index| index.oid == oid) {
        Some(index) => index_bytes(state, |column| index.inverted_columns().any(|own| own == column)),
        None if state.table.id.0 == oid => of(state) - all_index_bytes(state),
        None => 0,
    };
    let state = names.catalog.state(TableId(names.catalog.whole_of(oid)));
    Ok(names.relation_with_oid(oid).map(|_| state.map_or(0, size) as i64))
}

/// Null if no relation has the OID. One that stores no rows measures 0.
fn measure(call: &Call<'_>, oid: u32, of: fn(&TableState) -> u64) -> Result<Option<i64>> {
    let names = names(call)?;
    Ok(names.relation_with_oid(oid).map(|_| names.catalog.state(TableId(oid)).map_or(0, of) as i64))
}

fn database_size(names: Names<'_>, which: &Value) -> Result<i64> {
    let catalog = names.catalog;
    let database = match which {
        Value::Text(name) => catalog
            .database_named(name)
            .ok_or_else(|| Error::new(SqlState::InvalidCatalogName, format!("database \"{name}\" does not exist"))),
        oid => {
            let oid = oid.physical_int().unwrap_or_default() as u32;
            let missing = || Error::new(SqlState::UndefinedObject, format!("database with OID {oid} does not exist"));
            catalog.database(DatabaseId(oid)).ok_or_else(missing)
        }
    }?;
    let reader = names.authority();
    if !reader.holds(Securable::Database, database.id.0, Privilege::Connect)
        && !reader.has_privileges_of(RoleId::READ_ALL_STATS)
    {
        let message = format!("permission denied for database {}", database.name);
        return Err(Error::new(SqlState::InsufficientPrivilege, message));
    }
    let is_in_it =
        |state: &&TableState| catalog.schema(state.table.schema).is_some_and(|it| it.database == database.id);
    Ok(catalog.states().filter(is_in_it).map(bytes).sum::<u64>() as i64)
}

/// There is one other, which is empty.
fn is_default_tablespace(which: &Value) -> Result<bool> {
    let shown = match which {
        Value::Text(name) if name == "pg_default" || name == "pg_global" => return Ok(name == "pg_default"),
        &Value::Int(oid) if [0, DEFAULT_TABLESPACE, GLOBAL_TABLESPACE].contains(&(oid as u32)) => {
            return Ok(oid as u32 != GLOBAL_TABLESPACE);
        }
        Value::Text(name) => format!("\"{name}\""),
        oid => format!("with OID {}", oid.physical_int().unwrap_or_default()),
    };
    Err(Error::new(SqlState::UndefinedObject, format!("tablespace {shown} does not exist")))
}

/// A number, and perhaps a unit.
fn read_size(text: &str) -> Result<Value> {
    let invalid = || Error::new(SqlState::InvalidParameterValue, format!("invalid size: \"{text}\""));
    let number = text.trim_ascii_end().trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let unit = text[number.len()..].trim_ascii_end().to_ascii_lowercase();
    let power = match &*unit {
        "" | "bytes" => 0,
        _ => ["b", "kb", "mb", "gb", "tb", "pb"].iter().position(|known| *known == unit).ok_or_else(invalid)?,
    };
    let style = Style::default();
    let Ok(Value::Numeric(number)) = parse_text(number, Type::Numeric(None), &style) else { return Err(invalid()) };
    let bytes = Value::Numeric(number.mul(&(1i64 << (10 * power)).into())?);
    fulmar_functions::cast_value(bytes, Type::Numeric(None), Type::Int8, true, &style)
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
