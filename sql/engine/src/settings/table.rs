//! Every built-in setting, and the values that it takes.

use std::sync::Arc;
use std::time::Duration;

use fulmar_types::{ByteaOutput, Error, IntervalStyle, Result, SqlState};

use super::parse::{MEMORY_UNITS, TIME_UNITS};
use super::{Values, parse};
use crate::Severity;
use Rule::{
    AnyOf, ApplicationName, Choice, DateStyle, Encoding, Fixed, Flag, FloatDigits, Isolation, Label, Memory, Only,
    OnlyFlag, SearchPath, TimeZone, Timeout, Workers,
};

const MAX_LABEL_BYTES: usize = 256;

pub struct Setting {
    pub name: &'static str,
    pub default: &'static str,
    pub rule: Rule,
    pub description: &'static str,
    /// Whether the client is told of each change.
    pub reported: bool,
}

/// A rule's function stores the value where the engine reads it. [`moot`] marks a setting that every value honours.
pub enum Rule {
    /// A fact about the server.
    Fixed,
    /// PostgreSQL has other values, which we cannot honour.
    Only,
    OnlyFlag,
    Flag(fn(&mut Values, bool)),
    Timeout(fn(&mut Values, Option<Duration>)),
    Isolation(fn(&mut Values, fulmar_binder::Isolation)),
    /// Any short text. The empty one means none.
    Label(fn(&mut Values, Option<Arc<str>>)),
    /// The function gets the word's index.
    Choice(&'static [&'static str], fn(&mut Values, usize)),
    /// The values that we honour, of the many that PostgreSQL has.
    AnyOf(&'static [&'static str]),
    ApplicationName,
    DateStyle,
    Encoding,
    FloatDigits,
    Memory,
    SearchPath,
    TimeZone,
    Workers,
}

fn moot<T>(_: &mut Values, _: T) {}

const fn setting(name: &'static str, default: &'static str, rule: Rule, description: &'static str) -> Setting {
    Setting { name, default, rule, description, reported: false }
}

const fn reported(name: &'static str, default: &'static str, rule: Rule, description: &'static str) -> Setting {
    Setting { name, default, rule, description, reported: true }
}

const BYTEA_OUTPUT: Rule = Choice(&["hex", "escape"], |values, index| {
    values.style.bytea_output = [ByteaOutput::Hex, ByteaOutput::Escape][index];
});
const INTERVAL_STYLE: Rule = Choice(&["postgres", "postgres_verbose", "sql_standard", "iso_8601"], |values, index| {
    use IntervalStyle::{Iso8601, Postgres, PostgresVerbose, SqlStandard};
    values.style.interval_style = [Postgres, PostgresVerbose, SqlStandard, Iso8601][index];
});
const MESSAGE_LEVEL: Rule = Choice(
    &["error", "warning", "notice", "info", "log", "debug", "debug1", "debug2", "debug3", "debug4", "debug5"],
    |values, index| {
        values.min_severity = *[None, Some(Severity::Warning)].get(index).unwrap_or(&Some(Severity::Notice))
    },
);
const COMMIT_LEVEL: Rule = Choice(&["on", "off", "local", "remote_write", "remote_apply"], moot);
const LOCALE: Rule = AnyOf(&["C.UTF-8", "C", "POSIX"]);

#[rustfmt::skip]
pub const SETTINGS: &[Setting] = &[
    reported("application_name", "", ApplicationName, "The name that the client gives itself."),
    setting("bytea_output", "hex", BYTEA_OUTPUT, "How bytea prints."),
    setting("check_function_bodies", "on", Flag(moot), "Moot: functions cannot be defined."),
    reported("client_encoding", "UTF8", Encoding, "The client's encoding."),
    setting("client_min_messages", "notice", MESSAGE_LEVEL, "The least severe notice to send."),
    reported("DateStyle", "ISO, MDY", DateStyle, "How dates print, and the order in which they are read."),
    setting("default_table_access_method", "heap", Only, "What dumps call an ordinary table."),
    setting("default_tablespace", "", Only, "There are no tablespaces."),
    setting("default_transaction_deferrable", "off", Flag(moot), "Moot below serializable isolation."),
    setting("default_transaction_isolation", "read committed", Isolation(moot), "The isolation of a new transaction."),
    reported("default_transaction_read_only", "off", Flag(moot), "Whether a new transaction refuses writes."),
    setting("default_with_oids", "off", OnlyFlag, "Rows have no OIDs."),
    setting("escape_string_warning", "on", Flag(moot), "Moot: a backslash in a plain string is no escape."),
    setting("extra_float_digits", "1", FloatDigits, "Above zero, floats print in their shortest exact form."),
    setting("fulmar.as_of", "", Label(|values, label| values.as_of = label),
        "The version, timestamp or snapshot that queries read. Writes are refused while it is set."),
    setting("fulmar.batch_id", "", Label(|values, label| values.batch_id = label),
        "If the role has committed this id, the transaction's writes do nothing."),
    setting("fulmar.fast_path", "on", Flag(|values, on| values.fast_path = on),
        "Whether lookups and constants may bypass the general executor."),
    setting("fulmar.max_staleness", "0", Timeout(|values, limit| values.max_staleness = limit.unwrap_or_default()),
        "A query may miss commits on other nodes that are younger than this."),
    setting("fulmar.prefetch", "on", Flag(|values, on| values.prefetch = on),
        "Whether scans load columns from an object store before they need them."),
    setting("idle_in_transaction_session_timeout", "0",
        Timeout(|values, limit| values.idle_in_transaction_timeout = limit),
        "Ends a session that idles this long in a transaction."),
    setting("idle_session_timeout", "0", Timeout(|values, limit| values.idle_timeout = limit),
        "Ends a session that idles this long outside a transaction."),
    reported("in_hot_standby", "off", Fixed, "Whether the server is a read-only standby."),
    reported("integer_datetimes", "on", Fixed, "Times are whole microseconds."),
    reported("IntervalStyle", "postgres", INTERVAL_STYLE, "How intervals print."),
    reported("is_superuser", "on", Fixed, "Whether the session's role is a superuser."),
    setting("jit", "off", Flag(moot), "Moot: queries are not compiled."),
    setting("lc_collate", "C.UTF-8", Fixed, "Text sorts by code point."),
    setting("lc_ctype", "C.UTF-8", Fixed, "Case folds by Unicode."),
    setting("lc_messages", "C.UTF-8", LOCALE, "The locale of messages."),
    setting("lc_monetary", "C.UTF-8", LOCALE, "The locale of amounts."),
    setting("lc_numeric", "C.UTF-8", LOCALE, "The locale of numbers."),
    setting("lc_time", "C.UTF-8", LOCALE, "The locale of month and day names."),
    setting("lock_timeout", "0", Timeout(|values, limit| values.lock_timeout = limit),
        "Cancels a statement that waits this long for a lock."),
    setting("maintenance_work_mem", "64MB", Memory, "Moot: loads and merges size their own buffers."),
    setting("max_connections", "10000", Fixed, "The most sessions at one time."),
    setting("max_identifier_length", "63", Fixed, "Names are cut to this many bytes."),
    setting("max_parallel_workers_per_gather", "2", Workers, "Moot: a scan may use every core."),
    setting("row_security", "on", Flag(moot), "Moot: there are no row policies."),
    reported("search_path", "\"$user\", public", SearchPath, "The schemas in which names are sought."),
    reported("server_encoding", "UTF8", Fixed, "The encoding of stored text."),
    reported("server_version", "18.0", Fixed, "The version of PostgreSQL that the server follows."),
    setting("server_version_num", "180000", Fixed, "That version as a number."),
    reported("session_authorization", "postgres", Only, "The session's role."),
    setting("ssl", "off", Fixed, "Whether connections can be encrypted."),
    setting("ssl_renegotiation_limit", "0", Only, "Sent by older drivers."),
    reported("standard_conforming_strings", "on", OnlyFlag, "A backslash in a plain string is no escape."),
    setting("statement_timeout", "0", Timeout(|values, limit| values.statement_timeout = limit),
        "Cancels a statement that runs this long."),
    setting("synchronize_seqscans", "on", Flag(moot), "Moot: scans never join one another."),
    setting("synchronous_commit", "on", COMMIT_LEVEL, "Moot: every commit is durable."),
    reported("TimeZone", "UTC", TimeZone, "The zone in which times are read and printed."),
    setting("transaction_deferrable", "off", Flag(moot), "Moot below serializable isolation."),
    setting("transaction_isolation", "read committed", Isolation(|values, level| values.isolation = level),
        "The isolation of this transaction."),
    setting("transaction_read_only", "off", Flag(|values, on| values.read_only = on),
        "Whether this transaction refuses writes."),
    setting("transaction_timeout", "0", Only, "A transaction may last any time."),
    setting("work_mem", "4MB", Memory, "Moot: all queries share one pool of memory."),
    setting("xmloption", "content", Choice(&["content", "document"], moot), "Moot: there is no XML type."),
];

impl Setting {
    /// Checks `text`, stores its meaning in `values`, and returns it as SHOW prints it.
    pub fn accept(&self, text: &str, values: &mut Values) -> Result<String> {
        let name = self.name;
        let invalid = || parse::invalid(name, text);
        let refused = |honoured: &[&str]| {
            Error::unsupported(format_args!("the value \"{text}\" for parameter \"{name}\""))
                .hint(format!("Available values: {}.", honoured.join(", ")))
        };
        let find = |words: &[&str]| words.iter().position(|word| word.eq_ignore_ascii_case(text));
        Ok(match self.rule {
            Fixed => {
                let message = format!("parameter \"{name}\" cannot be changed");
                return Err(Error::new(SqlState::CantChangeRuntimeParam, message));
            }
            Only if text == self.default => text.to_owned(),
            OnlyFlag if parse::flag_name(parse::flag(name, text)?) == self.default => self.default.to_owned(),
            Only | OnlyFlag => return Err(refused(&[&format!("\"{}\"", self.default)])),
            AnyOf(words) => words[find(words).ok_or_else(|| refused(words))?].to_owned(),
            Flag(store) => {
                let on = parse::flag(name, text)?;
                store(values, on);
                parse::flag_name(on).to_owned()
            }
            Timeout(store) => {
                let millis = parse::quantity(name, text, TIME_UNITS)?;
                store(values, (millis > 0).then(|| Duration::from_millis(millis)));
                parse::quantity_name(millis, TIME_UNITS)
            }
            Isolation(store) => {
                let level = parse::isolation(name, text)?;
                store(values, level);
                parse::isolation_name(level).to_owned()
            }
            Label(_) if text.len() > MAX_LABEL_BYTES => {
                let message = format!("parameter \"{name}\" is longer than {MAX_LABEL_BYTES} bytes");
                return Err(Error::new(SqlState::InvalidParameterValue, message));
            }
            Label(store) => {
                store(values, (!text.is_empty()).then(|| text.into()));
                text.to_owned()
            }
            Choice(words, store) => {
                let index =
                    find(words).ok_or_else(|| invalid().hint(format!("Available values: {}.", words.join(", "))))?;
                store(values, index);
                words[index].to_owned()
            }
            ApplicationName => parse::application_name(text),
            DateStyle => parse::date_style(text, &mut values.style).ok_or_else(invalid)?,
            Encoding => parse::encoding(text).ok_or_else(|| refused(&["UTF8", "SQL_ASCII"]))?.to_owned(),
            FloatDigits => {
                values.style.extra_float_digits = parse::integer(name, text, -15..=3)?;
                values.style.extra_float_digits.to_string()
            }
            Memory => parse::quantity_name(parse::quantity(name, text, MEMORY_UNITS)?, MEMORY_UNITS),
            Workers => parse::integer(name, text, 0..=1024)?.to_string(),
            SearchPath => parse::search_path(text)?,
            TimeZone => {
                values.style.zone = parse::time_zone(text).ok_or_else(invalid)?;
                values.style.zone.name().to_owned()
            }
        })
    }
}
