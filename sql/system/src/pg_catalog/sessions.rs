//! The sessions of the server that runs the statement, and the reader's own settings, statements and cursors.

use std::net::IpAddr;

use fulmar_types::{Style, Type, Value, parse_text};

use crate::SessionState;

fn inet(address: IpAddr) -> Option<Value> {
    parse_text(&address.to_canonical().to_string(), Type::Inet, &Style::default()).ok()
}

rows!(pg_stat_activity, Live, |source| for (session, activity) in
    source.live.sessions.iter().map(|session| (session, session.activity.as_ref())) => {
    datid = session.database,
    datname = source.catalog.database(session.database).map(|database| &database.name),
    pid = session.pid,
    usesysid = session.user.0,
    usename = source.catalog.role(session.user).map(|role| &role.name),
    application_name = &session.application,
    client_addr = activity.and_then(|activity| inet(activity.client?.ip())),
    client_port = activity.and_then(|activity| activity.client).map(|client| client.port()),
    backend_start = activity.map(|activity| activity.started_at),
    xact_start = activity.and_then(|activity| activity.transaction_at),
    query_start = activity.and_then(|activity| activity.query_at),
    state_change = activity.map(|activity| activity.changed_at),
    wait_event_type = activity.and_then(|activity| activity.wait).map(|(kind, _)| kind),
    wait_event = activity.and_then(|activity| activity.wait).map(|(_, event)| event),
    state = activity.map(|activity| activity.state),
    query = activity.map_or("<insufficient privilege>", |activity| &activity.query),
    backend_type = activity.map(|_| "client backend"),
});

rows!(pg_stat_ssl, Live, |source| for (pid, tls) in encryption(&source.live.sessions) => {
    pid = pid,
    ssl = tls.is_some(),
    version = tls.map(|(version, _)| *version),
    cipher = tls.map(|(_, cipher)| cipher),
});

fn encryption(sessions: &[SessionState]) -> impl Iterator<Item = (i32, Option<&(&'static str, String)>)> {
    sessions.iter().filter_map(|session| Some((session.pid, session.activity.as_ref()?.encryption.as_ref())))
}

rows!(pg_locks, Live, |source| for lock in &source.live.locks => {
    locktype = "advisory",
    database = lock.database,
    classid = lock.key.0,
    objid = lock.key.1,
    objsubid = lock.key.2,
    pid = lock.pid,
    mode = if lock.is_shared { "ShareLock" } else { "ExclusiveLock" },
    granted = lock.is_granted,
    fastpath = false,
});

rows!(pg_settings, Live, |source| for state in &source.live.settings => {
    name = state.name,
    setting = &state.value,
    unit = state.unit,
    category = state.category,
    short_desc = state.description,
    context = if state.is_fixed { "internal" } else { "user" },
    vartype = state.kind,
    source = state.source,
    min_val = state.bounds.as_ref().map(|(min, _)| min),
    max_val = state.bounds.as_ref().map(|(_, max)| max),
    enumvals = state.choices.map(<[_]>::to_vec),
    boot_val = &state.default,
    reset_val = &state.initial,
    pending_restart = false,
});

rows!(pg_prepared_statements, Live, |source| for state in &source.live.statements => {
    name = &state.name,
    statement = &state.text,
    prepare_time = state.prepared_at,
    parameter_types = state.parameters.clone(),
    result_types = state.results.clone(),
    from_sql = state.is_from_sql,
});

rows!(pg_cursors, Live, |source| for cursor in &source.live.cursors => {
    name = &cursor.name,
    statement = &cursor.text,
    is_holdable = cursor.is_holdable,
    is_binary = cursor.is_binary,
    is_scrollable = cursor.is_scrollable,
    creation_time = cursor.created_at,
});
