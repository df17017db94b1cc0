//! Functions of the session and server, and those that take any type.

use std::time::{Duration, Instant};

use fulmar_types::{Error, Result, SqlState, Value};

use super::Call;
use crate::registry::Registry;

/// How soon a sleep notices that it was cancelled.
const SLEEP_STEP: Duration = Duration::from_millis(10);

pub(super) fn declare(r: &mut Registry) {
    r.add("greatest(any...) -> any", |c| Ok(extreme(c, Ord::max))).lax().total().compares();
    r.add("least(any...) -> any", |c| Ok(extreme(c, Ord::min))).lax().total().compares();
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
    r.add("pg_backend_pid() -> int4", |c| Ok(Value::Int(c.context.backend_pid.into()))).stable().total();
    let user = "current_user current_role session_user user() -> name";
    r.add(user, |c| Ok(Value::Text(c.context.user.to_string()))).stable().total();
    let database = "current_database current_catalog() -> name";
    r.add(database, |c| Ok(Value::Text(c.context.database.to_string()))).stable().total();
    r.add("current_schema() -> name", |c| Ok(Value::Text(c.context.schema.to_string()))).stable().total();
    let setting = "current_setting(text) -> text; current_setting(text, bool) -> text";
    scalar!(r, setting, c, |name: &str, may_be_missing: Option<bool>| {
        let value = c.context.settings.as_ref().and_then(|lookup| lookup(&name.to_ascii_lowercase()));
        if value.is_none() && may_be_missing != Some(true) {
            let message = format!("unrecognized configuration parameter \"{name}\"");
            return Err(Error::new(SqlState::UndefinedObject, message));
        }
        value
    })
    .stable();
    // There is no `void` type; the empty string prints as one does.
    scalar!(r, "pg_sleep(float8) -> text", c, |seconds: f64| sleep(c, seconds).map(|()| "")).volatile();
    // Pools reset a connection with this. No function takes an advisory lock, so there is none to release.
    r.add("pg_advisory_unlock_all() -> text", |_| Ok(Value::Text(String::new()))).volatile();
}

fn nulls(call: &Call<'_>) -> i64 {
    call.args.iter().filter(|arg| arg.is_null()).count() as i64
}

/// Of equal values, such as `1.0` and `1.00`, the first wins.
fn extreme<'a>(call: &Call<'a>, better: fn(&'a Value, &'a Value) -> &'a Value) -> Value {
    let values = call.args.iter().filter(|arg| !arg.is_null());
    values.reduce(|best, next| if best == next { best } else { better(best, next) }).cloned().unwrap_or_default()
}

fn sleep(call: &Call<'_>, seconds: f64) -> Result<()> {
    let (start, wanted) = (Instant::now(), Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX));
    while let Some(left) = wanted.checked_sub(start.elapsed()) {
        call.context.check_cancelled()?;
        std::thread::sleep(left.min(SLEEP_STEP));
    }
    Ok(())
}
