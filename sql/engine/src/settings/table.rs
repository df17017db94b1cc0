//! Every built-in setting.

use std::sync::LazyLock;

use fulmar_functions::Optimization;
use fulmar_types::{ByteaOutput, IntervalStyle};

use super::rule::Rule::{
    AnyOf, ApplicationName, Choice, DateStyle, Encoding, Fixed, Flag, Integer, Isolation, Label, Memory, Only,
    OnlyFlag, Real, Role, SearchPath, SessionUser, Size, TextSearch, TimeZone, Timeout,
};
use super::rule::{Rule, Setting, moot};
use crate::Severity;

/// Each with its category, in the order of their names in lower case.
pub static SETTINGS: LazyLock<Vec<(Setting, &str)>> = LazyLock::new(|| {
    let switch = |&name| setting(name, "on", Flag(moot), "Moot: it steers PostgreSQL's planner.");
    let mut settings: Vec<_> = PLANNER_SWITCHES.iter().map(|name| (switch(name), TUNING)).collect();
    let own = Optimization::ALL.iter().map(|&(own, name, about)| setting(name, "on", Rule::Switch(own), about));
    settings.extend(own.map(|setting| (setting, TUNING)));
    let groups = [
        (STATEMENTS, "Client Connection Defaults / Statement Behavior"),
        (FORMATS, "Client Connection Defaults / Locale and Formatting"),
        (COMPATIBILITY, "Version and Platform Compatibility / Previous PostgreSQL Versions"),
        (FACTS, "Preset Options"),
        (OWN, "Customized Options"),
        (MOOT, TUNING),
    ];
    for (group, category) in groups {
        settings.extend(group.iter().map(|&setting| (setting, category)));
    }
    settings.sort_by_key(|(setting, _)| setting.name.to_ascii_lowercase());
    settings
});

pub fn position(name: &str) -> Option<usize> {
    fn folded(name: &str) -> impl Iterator<Item = u8> {
        name.bytes().map(|byte| byte.to_ascii_lowercase())
    }
    SETTINGS.binary_search_by(|(setting, _)| folded(setting.name).cmp(folded(name))).ok()
}

const fn setting(name: &'static str, default: &'static str, rule: Rule, description: &'static str) -> Setting {
    Setting { name, default, rule, description, is_reported: false, is_listed: true }
}

const fn reported(name: &'static str, default: &'static str, rule: Rule, description: &'static str) -> Setting {
    Setting { is_reported: true, ..setting(name, default, rule, description) }
}

const fn unlisted(setting: Setting) -> Setting {
    Setting { is_listed: false, ..setting }
}

const TUNING: &str = "Query Tuning / Other Planner Options";
const BYTEA_OUTPUT: Rule = Choice(&["escape", "hex"], |values, index| {
    values.style.bytea_output = [ByteaOutput::Escape, ByteaOutput::Hex][index];
});
const INTERVAL_STYLE: Rule = Choice(&["postgres", "postgres_verbose", "sql_standard", "iso_8601"], |values, index| {
    use IntervalStyle::{Iso8601, Postgres, PostgresVerbose, SqlStandard};
    values.style.interval_style = [Postgres, PostgresVerbose, SqlStandard, Iso8601][index];
});
const MESSAGE_LEVEL: Rule = Choice(
    &["error", "warning", "notice", "info", "log", "debug1", "debug2", "debug3", "debug4", "debug5"],
    |values, index| {
        values.min_severity = *[None, Some(Severity::Warning)].get(index).unwrap_or(&Some(Severity::Notice))
    },
);
const LOCALE: Rule = AnyOf(&["C.UTF-8", "C", "POSIX", "C.utf8"]);
const POSITIVE: Rule = Integer(1, i32::MAX, moot);
const WORKERS: Rule = Integer(0, 1024, moot);

#[rustfmt::skip]
const STATEMENTS: &[Setting] = &[
    reported("application_name", "", ApplicationName, "The name that the client gives itself."),
    setting("check_function_bodies", "on", Flag(|values, on| values.checks_function_bodies = on),
        "Whether CREATE FUNCTION checks a body that is given as a string."),
    setting("client_min_messages", "notice", MESSAGE_LEVEL, "The least severe notice to send."),
    setting("default_table_access_method", "heap", Only, "What dumps call an ordinary table."),
    setting("default_tablespace", "", AnyOf(&["", "pg_default"]), "There is one tablespace."),
    setting("default_transaction_deferrable", "off", Flag(moot), "Moot below serializable isolation."),
    setting("default_transaction_isolation", "read committed", Isolation(moot), "The isolation of a new transaction."),
    reported("default_transaction_read_only", "off", Flag(moot), "Whether a new transaction refuses writes."),
    setting("idle_in_transaction_session_timeout", "0",
        Timeout(|values, limit| values.idle_in_transaction_timeout = limit),
        "Ends a session that idles this long in a transaction."),
    setting("idle_session_timeout", "0", Timeout(|values, limit| values.idle_timeout = limit),
        "Ends a session that idles this long outside a transaction."),
    setting("lock_timeout", "0", Timeout(|values, limit| values.lock_timeout = limit),
        "Cancels a statement that waits this long for a lock."),
    setting("log_min_duration_statement", "-1", Only, "Statements are never logged."),
    setting("log_statement", "none", Only, "Statements are never logged."),
    setting("password_encryption", "scram-sha-256", Only, "How passwords are kept."),
    unlisted(setting("role", "none", Role, "The role whose privileges apply, if it is not the session's.")),
    reported("scram_iterations", "4096", Only, "The rounds of hashing for a new password."),
    reported("search_path", "\"$user\", public", SearchPath, "The schemas in which names are sought."),
    unlisted(reported("session_authorization", "", SessionUser, "The session's role.")),
    setting("statement_timeout", "0", Timeout(|values, limit| values.statement_timeout = limit),
        "Cancels a statement that runs this long."),
    setting("temp_tablespaces", "", AnyOf(&["", "\"\"", "pg_default"]), "There is one tablespace."),
    setting("transaction_deferrable", "off", Flag(moot), "Moot below serializable isolation."),
    setting("transaction_isolation", "read committed", Isolation(|values, level| values.isolation = level),
        "The isolation of this transaction."),
    setting("transaction_read_only", "off", Flag(|values, on| values.read_only = on),
        "Whether this transaction refuses writes."),
    setting("transaction_timeout", "0", Timeout(|values, limit| values.transaction_timeout = limit),
        "Ends a session whose transaction lasts this long."),
];

#[rustfmt::skip]
const FORMATS: &[Setting] = &[
    setting("bytea_output", "hex", BYTEA_OUTPUT, "How bytea prints."),
    reported("client_encoding", "UTF8", Encoding, "The client's encoding."),
    reported("DateStyle", "ISO, MDY", DateStyle, "How dates print, and the order in which they are read."),
    setting("default_text_search_config", "pg_catalog.simple", TextSearch, "How text is cut into words."),
    setting("extra_float_digits", "1", Integer(-15, 3, |values, digits| values.style.extra_float_digits = digits),
        "Above zero, floats print in their shortest exact form."),
    reported("IntervalStyle", "postgres", INTERVAL_STYLE, "How intervals print."),
    setting("lc_messages", "C.UTF-8", LOCALE, "The locale of messages."),
    setting("lc_monetary", "C.UTF-8", LOCALE, "The locale of amounts."),
    setting("lc_numeric", "C.UTF-8", LOCALE, "The locale of numbers."),
    setting("lc_time", "C.UTF-8", LOCALE, "The locale of month and day names."),
    reported("TimeZone", "UTC", TimeZone, "The zone in which times are read and printed."),
    setting("timezone_abbreviations", "Default", AnyOf(&["Default"]), "The short names of zones that input may use."),
    setting("xmlbinary", "base64", Choice(&["base64", "hex"], moot), "Moot: there is no XML type."),
    setting("xmloption", "content", Choice(&["content", "document"], moot), "Moot: there is no XML type."),
];

#[rustfmt::skip]
const COMPATIBILITY: &[Setting] = &[
    setting("array_nulls", "on", OnlyFlag, "A bare NULL in an array's text is a null."),
    setting("backslash_quote", "safe_encoding", AnyOf(&["safe_encoding", "on"]), "A backslash can escape a quote."),
    unlisted(setting("default_with_oids", "off", OnlyFlag, "Rows have no OIDs.")),
    setting("escape_string_warning", "on", Flag(moot), "Moot: a backslash in a plain string is no escape."),
    setting("quote_all_identifiers", "off", OnlyFlag, "Definitions quote only the names that need it."),
    unlisted(setting("ssl_renegotiation_limit", "0", Only, "Sent by older drivers.")),
    reported("standard_conforming_strings", "on", OnlyFlag, "A backslash in a plain string is no escape."),
    setting("synchronize_seqscans", "on", Flag(moot), "Moot: scans never join one another."),
    setting("transform_null_equals", "off", OnlyFlag, "A comparison with NULL is null."),
];

#[rustfmt::skip]
const FACTS: &[Setting] = &[
    setting("archive_mode", "off", Fixed, "The log is not archived."),
    setting("block_size", "8192", Fixed, "The unit in which relpages counts."),
    setting("data_checksums", "on", Fixed, "Every stored byte is under a checksum."),
    setting("fsync", "on", Fixed, "A commit waits for the disk."),
    reported("in_hot_standby", "off", Fixed, "Whether the server is a read-only standby."),
    reported("integer_datetimes", "on", Fixed, "Times are whole microseconds."),
    unlisted(reported("is_superuser", "off", Fixed, "Whether the current role is a superuser.")),
    setting("lc_collate", "C.UTF-8", Fixed, "Text sorts by code point."),
    setting("lc_ctype", "C.UTF-8", Fixed, "Case folds by Unicode."),
    setting("max_connections", "10000", Fixed, "The most sessions at one time."),
    setting("max_function_args", "100", Fixed, "The most parameters of a function."),
    setting("max_identifier_length", "63", Fixed, "Names are cut to this many bytes."),
    setting("max_index_keys", "32", Fixed, "The most columns of an index."),
    setting("max_prepared_transactions", "0", Fixed, "There is no two-phase commit."),
    setting("max_replication_slots", "0", Fixed, "No client can stream the log."),
    setting("max_wal_senders", "0", Fixed, "No client can stream the log."),
    setting("port", "5433", Fixed, "The port that the client has connected to."),
    reported("server_encoding", "UTF8", Fixed, "The encoding of stored text."),
    reported("server_version", "18.0", Fixed, "The version of PostgreSQL that the server follows."),
    setting("server_version_num", "180000", Fixed, "That version as a number."),
    setting("shared_buffers", "0", Fixed, "There is no pool of pages."),
    setting("shared_preload_libraries", "", Fixed, "No library can be loaded."),
    setting("ssl", "off", Fixed, "Whether connections can be encrypted."),
    setting("track_activities", "on", Fixed, "Each session shows its statement in pg_stat_activity."),
    setting("track_activity_query_size", "1024", Fixed, "The bytes of a statement that pg_stat_activity shows."),
    setting("track_counts", "off", Fixed, "Statistics count no events."),
    setting("track_io_timing", "off", Fixed, "Reads and writes are not timed."),
    setting("wal_level", "minimal", Fixed, "No client can stream the log."),
];

#[rustfmt::skip]
const OWN: &[Setting] = &[
    setting("fulmar.as_of", "", Label(|values, label| values.as_of = label),
        "The version, timestamp or snapshot that queries read. Writes are refused while it is set."),
    setting("fulmar.batch_id", "", Label(|values, label| values.batch_id = label),
        "If the role has committed this id, the transaction's writes do nothing."),
    setting("fulmar.broadcast_limit", "16MB", Size(|values, kilobytes| values.distribution.broadcast_kb = kilobytes),
        "A larger build side of a join is shuffled between data servers, and not sent to each."),
    setting("fulmar.distribute_rows", "500000", Integer(0, i32::MAX, |values, rows| values.distribution.least_rows = rows as u32),
        "A query that reads fewer stored rows stays on one node."),
    setting("fulmar.fast_path", "on", Flag(|values, on| values.fast_path = on),
        "Whether lookups and constants may bypass the general executor."),
    setting("fulmar.max_staleness", "0", Timeout(|values, limit| values.max_staleness = limit.unwrap_or_default()),
        "A query may miss commits on other nodes that are younger than this."),
    setting("fulmar.prefetch", "on", Flag(|values, on| values.prefetch = on),
        "Whether scans load columns from an object store before they need them."),
];

/// Scripts and tools set these, and no answer depends on them.
#[rustfmt::skip]
const MOOT: &[Setting] = &[
    setting("client_connection_check_interval", "0", Timeout(moot), "Moot: a closed socket is noticed at once."),
    setting("constraint_exclusion", "partition", Choice(&["partition", "on", "off"], moot), "Moot: scans always prune."),
    setting("cpu_index_tuple_cost", "0.005", Real(0.0), "Moot: it steers PostgreSQL's planner."),
    setting("cpu_operator_cost", "0.0025", Real(0.0), "Moot: it steers PostgreSQL's planner."),
    setting("cpu_tuple_cost", "0.01", Real(0.0), "Moot: it steers PostgreSQL's planner."),
    setting("cursor_tuple_fraction", "0.1", Real(0.0), "Moot: it steers PostgreSQL's planner."),
    setting("deadlock_timeout", "1s", Timeout(moot), "Moot: a deadlock is found when it forms."),
    setting("default_statistics_target", "100", Integer(1, 10_000, moot), "Moot: every file has its statistics."),
    setting("default_toast_compression", "pglz", Choice(&["pglz", "lz4"], moot), "Moot: files choose their encodings."),
    setting("effective_cache_size", "4GB", Memory, "Moot: it steers PostgreSQL's planner."),
    setting("effective_io_concurrency", "16", Integer(0, 1000, moot), "Moot: scans size their own reads."),
    setting("enable_partitionwise_aggregate", "off", Flag(moot), "Moot: it steers PostgreSQL's planner."),
    setting("enable_partitionwise_join", "off", Flag(moot), "Moot: it steers PostgreSQL's planner."),
    setting("from_collapse_limit", "8", POSITIVE, "Moot: it steers PostgreSQL's planner."),
    setting("geqo_threshold", "12", POSITIVE, "Moot: it steers PostgreSQL's planner."),
    setting("hash_mem_multiplier", "2", Real(1.0), "Moot: all queries share one pool of memory."),
    setting("jit", "off", Flag(moot), "Moot: queries are not compiled."),
    setting("jit_above_cost", "100000", Real(-1.0), "Moot: queries are not compiled."),
    setting("join_collapse_limit", "8", POSITIVE, "Moot: it steers PostgreSQL's planner."),
    setting("maintenance_work_mem", "64MB", Memory, "Moot: loads and merges size their own buffers."),
    setting("max_parallel_maintenance_workers", "2", WORKERS, "Moot: a load may use every core."),
    setting("max_parallel_workers", "8", WORKERS, "Moot: a scan may use every core."),
    setting("max_parallel_workers_per_gather", "2", WORKERS, "Moot: a scan may use every core."),
    setting("parallel_setup_cost", "1000", Real(0.0), "Moot: it steers PostgreSQL's planner."),
    setting("parallel_tuple_cost", "0.1", Real(0.0), "Moot: it steers PostgreSQL's planner."),
    setting("plan_cache_mode", "auto", Choice(&["auto", "force_generic_plan", "force_custom_plan"], moot),
        "Moot: a scan is planned for each run's parameters."),
    setting("random_page_cost", "4", Real(0.0), "Moot: it steers PostgreSQL's planner."),
    setting("row_security", "on", Flag(moot), "Moot: there are no row policies."),
    setting("seq_page_cost", "1", Real(0.0), "Moot: it steers PostgreSQL's planner."),
    setting("session_replication_role", "origin", Choice(&["origin", "replica", "local"], moot),
        "Moot: there are no triggers."),
    setting("synchronous_commit", "on", Choice(&["local", "remote_write", "remote_apply", "on", "off"], moot),
        "Moot: every commit is durable."),
    setting("temp_buffers", "8MB", Memory, "Moot: temporary tables share the cache."),
    setting("work_mem", "4MB", Memory, "Moot: all queries share one pool of memory."),
];

#[rustfmt::skip]
const PLANNER_SWITCHES: &[&str] = &[
    "enable_async_append", "enable_bitmapscan", "enable_distinct_reordering", "enable_gathermerge",
    "enable_group_by_reordering", "enable_hashagg", "enable_hashjoin", "enable_incremental_sort",
    "enable_indexonlyscan", "enable_indexscan", "enable_material", "enable_memoize", "enable_mergejoin",
    "enable_nestloop", "enable_parallel_append", "enable_parallel_hash", "enable_partition_pruning",
    "enable_presorted_aggregate", "enable_self_join_elimination", "enable_seqscan", "enable_sort", "enable_tidscan",
    "geqo",
];
