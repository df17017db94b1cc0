//! Functions of the server's versions, and those that take any type.

use fulmar_types::Value;

use super::Call;
use crate::registry::Registry;

pub(super) fn declare(r: &mut Registry) {
    r.add("greatest(any...) -> any", |c| Ok(extreme(c, Ord::max))).lax().total().compares();
    r.add("least(any...) -> any", |c| Ok(extreme(c, Ord::min))).lax().total().compares();
    r.add("pg_typeof(any) -> regtype", |c| Ok(Value::Int(c.types[0].oid().into()))).lax().stable().total();
    r.add("num_nulls(any...) -> int4", |c| Ok(Value::Int(nulls(c)))).lax().total();
    r.add("num_nonnulls(any...) -> int4", |c| Ok(Value::Int(c.args.len() as i64 - nulls(c)))).lax().total();

    r.add("version() -> text", |_| {
        let (release, arch, os) = (env!("CARGO_PKG_VERSION"), std::env::consts::ARCH, std::env::consts::OS);
        Ok(Value::Text(format!("PostgreSQL 18.0 (Fulmar {release}) on {arch}-{os}, {}-bit", usize::BITS)))
    })
    .total();
    r.add("fulmar_version() -> int8", |c| Ok(Value::Int(c.context.version as i64))).stable().total();
    let last_commit =
        |c: &Call<'_>| Ok(c.context.last_commit.map_or(Value::Null, |version| Value::Int(version as i64)));
    r.add("fulmar_last_commit() -> int8", last_commit).stable().total();
}

fn nulls(call: &Call<'_>) -> i64 {
    call.args.iter().filter(|arg| arg.is_null()).count() as i64
}

/// Of equal values, such as `1.0` and `1.00`, the first wins.
fn extreme<'a>(call: &Call<'a>, better: fn(&'a Value, &'a Value) -> &'a Value) -> Value {
    let values = call.args.iter().filter(|arg| !arg.is_null());
    values.reduce(|best, next| if best == next { best } else { better(best, next) }).cloned().unwrap_or_default()
}
