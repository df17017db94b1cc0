//! Functions that ask about the connection that calls them, change it, or act on others.

use std::net::SocketAddr;
use std::time::{Duration, SystemTime};

use fulmar_state::{Catalog, RoleId, SchemaId};
use fulmar_types::{Error, Interval, Result, SqlState, Type, Value, datetime, parse_text};

use super::Call;
use crate::registry::Registry;
use crate::{AdvisoryKey, AdvisoryLock, SessionAccess, SessionSignal};

const SECONDS_PER_DAY: f64 = 86_400.0;
/// Prints as nothing.
const VOID: &str = "";

pub(super) fn declare(r: &mut Registry) {
    declare_names(r);
    declare_facts(r);
    declare_settings(r);
    declare_waits(r);
    declare_advisory_locks(r);
}

fn session<'a>(call: &Call<'a>) -> Result<&'a dyn SessionAccess> {
    call.context.session.as_deref().ok_or_else(|| Error::unsupported("a function of the session here"))
}

fn catalog<'a>(call: &Call<'a>) -> Result<&'a Catalog> {
    call.context.catalog.as_deref().ok_or_else(|| Error::unsupported("reading the session's names here"))
}

fn declare_names(r: &mut Registry) {
    fn role_name<'a>(call: &Call<'a>, id: RoleId) -> Result<&'a str> {
        let dropped = || Error::new(SqlState::UndefinedObject, format!("invalid role OID: {}", id.0));
        catalog(call)?.role(id).map(|role| role.name.as_str()).ok_or_else(dropped)
    }
    fn schema_name(catalog: &Catalog, id: SchemaId) -> Option<Value> {
        catalog.schema_name(id).map(|name| Value::Text(name.into()))
    }
    let user = "current_user current_role user getpgusername() -> name";
    scalar!(r, user, c, || role_name(c, c.context.viewpoint.user)).stable().reads_catalog();
    scalar!(r, "session_user() -> name", c, || role_name(c, c.context.viewpoint.session_user)).stable().reads_catalog();
    scalar!(r, "current_database current_catalog() -> name", c, || {
        catalog(c)?.database(c.context.viewpoint.database).map(|database| database.name.as_str())
    })
    .stable()
    .reads_catalog();
    scalar!(r, "current_schema() -> name", c, || {
        let catalog = catalog(c)?;
        catalog.creation_schema(&c.context.viewpoint).and_then(|id| schema_name(catalog, id))
    })
    .stable()
    .reads_catalog();
    scalar!(r, "current_schemas(bool) -> name[]", c, |with_implicit: bool| {
        let (catalog, viewpoint) = (catalog(c)?, &c.context.viewpoint);
        let schemas = if with_implicit { catalog.search_path(viewpoint) } else { catalog.listed_schemas(viewpoint) };
        Value::array(Type::Name, schemas.into_iter().filter_map(|id| schema_name(catalog, id)).collect::<Vec<_>>())
    })
    .stable()
    .reads_catalog();
}

fn declare_facts(r: &mut Registry) {
    fn host(call: &Call<'_>, address: Option<SocketAddr>) -> Result<Option<Value>> {
        let text = address.map(|address| address.ip().to_canonical().to_string());
        text.map(|text| parse_text(&text, Type::Inet, &call.context.style)).transpose()
    }
    fn port(address: Option<SocketAddr>) -> Option<i64> {
        address.map(|address| address.port().into())
    }
    scalar!(r, "pg_backend_pid() -> int4", c, || i64::from(session(c)?.identity().pid)).stable();
    scalar!(r, "inet_client_addr() -> inet", c, || host(c, session(c)?.identity().client)).stable();
    scalar!(r, "inet_server_addr() -> inet", c, || host(c, session(c)?.identity().server)).stable();
    scalar!(r, "inet_client_port() -> int4", c, || port(session(c)?.identity().client)).stable();
    scalar!(r, "inet_server_port() -> int4", c, || port(session(c)?.identity().server)).stable();
    let started = "pg_postmaster_start_time pg_conf_load_time() -> timestamptz";
    scalar!(r, started, c, || Value::Timestamp(session(c)?.identity().server_started_at)).stable();
    scalar!(r, "current_query() -> text", c, || session(c)?.query()).volatile();
    let assigned = "txid_current() -> int8; pg_current_xact_id() -> xid8";
    scalar!(r, assigned, c, || session(c)?.transaction_id(true)).stable();
    let if_assigned = "txid_current_if_assigned() -> int8; pg_current_xact_id_if_assigned() -> xid8";
    scalar!(r, if_assigned, c, || session(c)?.transaction_id(false)).stable();
    scalar!(r, "pg_is_in_recovery() -> bool", c, || setting(c, "in_hot_standby")? == "on").volatile();
    scalar!(r, "pg_client_encoding() -> name", c, || setting(c, "client_encoding")).stable();
    scalar!(r, "getdatabaseencoding() -> name", c, || setting(c, "server_encoding")).stable();
    // Each statement reads the statistics afresh, so there is never a snapshot of them to clear.
    scalar!(r, "pg_stat_clear_snapshot() -> void", _c, || VOID).volatile();
}

fn setting(call: &Call<'_>, name: &str) -> Result<String> {
    let unknown = || Error::new(SqlState::UndefinedObject, format!("unrecognized configuration parameter \"{name}\""));
    call.context.setting(name).ok_or_else(unknown)
}

fn declare_settings(r: &mut Registry) {
    let current = "current_setting(text) -> text; current_setting(text, bool) -> text";
    scalar!(r, current, c, |name: &str, may_be_missing: Option<bool>| match may_be_missing {
        Some(true) => c.context.setting(name),
        _ => Some(setting(c, name)?),
    })
    .stable();
    scalar!(
        r,
        "set_config(text, text, bool) -> text",
        c,
        |name: Option<&str>, text: Option<&str>, local: Option<bool>| {
            let name = name.ok_or_else(|| Error::new(SqlState::NullValueNotAllowed, "SET requires parameter name"))?;
            session(c)?.set(name, text, local == Some(true), c.context)
        }
    )
    .volatile()
    .acts_for_user()
    .lax();
}

fn declare_waits(r: &mut Registry) {
    fn sleep(call: &Call<'_>, seconds: f64) -> Result<&'static str> {
        let time = Duration::try_from_secs_f64(seconds.max(0.0)).unwrap_or(Duration::MAX);
        session(call)?.sleep(time, call.context).map(|()| VOID)
    }
    scalar!(r, "pg_sleep(float8) -> void", c, |seconds: f64| sleep(c, seconds)).volatile();
    scalar!(r, "pg_sleep_for(interval) -> void", c, |time: Interval| {
        let days = f64::from(time.months) * 30.0 + f64::from(time.days);
        sleep(c, days * SECONDS_PER_DAY + time.micros as f64 / 1e6)
    })
    .volatile();
    scalar!(r, "pg_sleep_until(timestamptz) -> void", c, |end: i64| {
        sleep(c, end.saturating_sub(datetime::from_system_time(SystemTime::now())) as f64 / 1e6)
    })
    .volatile();
    scalar!(r, "pg_cancel_backend(int4) -> bool", c, |pid: i64| session(c)?.signal(
        pid as i32,
        SessionSignal::Cancel,
        c.context
    ))
    .volatile()
    .acts_for_user();
    scalar!(r, "pg_terminate_backend(pid int4, timeout int8 = 0) -> bool", c, |pid: i64, millis: i64| {
        let negative = |_| Error::new(SqlState::NumericValueOutOfRange, "\"timeout\" must not be negative");
        let patience = Some(Duration::from_millis(millis.try_into().map_err(negative)?)).filter(|time| !time.is_zero());
        session(c)?.signal(pid as i32, SessionSignal::Terminate(patience), c.context)
    })
    .volatile()
    .acts_for_user();
}

fn declare_advisory_locks(r: &mut Registry) {
    fn lock_of(call: &Call<'_>, is_shared: bool, is_transactional: bool) -> Result<AdvisoryLock> {
        let key = match *call.args {
            [Value::Int(key)] => AdvisoryKey::One(key),
            [Value::Int(first), Value::Int(second)] => AdvisoryKey::Two(first as i32, second as i32),
            _ => return Err(Error::internal("an advisory lock has no key")),
        };
        Ok(AdvisoryLock { key, is_shared, is_transactional })
    }
    fn lock<const SHARED: bool, const XACT: bool>(call: &Call<'_>) -> Result<Value> {
        session(call)?.lock(lock_of(call, SHARED, XACT)?, true, call.context).map(|_| Value::Text(VOID.into()))
    }
    fn try_lock<const SHARED: bool, const XACT: bool>(call: &Call<'_>) -> Result<Value> {
        session(call)?.lock(lock_of(call, SHARED, XACT)?, false, call.context).map(Value::Bool)
    }
    fn unlock<const SHARED: bool>(call: &Call<'_>) -> Result<Value> {
        session(call)?.unlock(Some(lock_of(call, SHARED, false)?), call.context).map(Value::Bool)
    }
    macro_rules! with_either_key {
        ($($name:literal -> $result:literal = $body:expr;)*) => {$(
            r.add(concat!($name, "(int8) -> ", $result, "; ", $name, "(int4, int4) -> ", $result), $body).volatile();
        )*};
    }
    with_either_key! {
        "pg_advisory_lock" -> "void" = lock::<false, false>;
        "pg_advisory_lock_shared" -> "void" = lock::<true, false>;
        "pg_advisory_xact_lock" -> "void" = lock::<false, true>;
        "pg_advisory_xact_lock_shared" -> "void" = lock::<true, true>;
        "pg_try_advisory_lock" -> "bool" = try_lock::<false, false>;
        "pg_try_advisory_lock_shared" -> "bool" = try_lock::<true, false>;
        "pg_try_advisory_xact_lock" -> "bool" = try_lock::<false, true>;
        "pg_try_advisory_xact_lock_shared" -> "bool" = try_lock::<true, true>;
        "pg_advisory_unlock" -> "bool" = unlock::<false>;
        "pg_advisory_unlock_shared" -> "bool" = unlock::<true>;
    }
    scalar!(r, "pg_advisory_unlock_all() -> void", c, || session(c)?.unlock(None, c.context).map(|_| VOID)).volatile();
}
