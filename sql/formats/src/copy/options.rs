//! COPY's options, checked as PostgreSQL checks them.

use fulmar_types::{Error, Result, SqlState, Style, Type, Value, parse_text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    From,
    To,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CopyFormat {
    Text,
    Csv,
    Binary,
}

/// What follows an option's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum OptionValue {
    Absent,
    /// A string, word or number.
    Text(String),
    Columns(Vec<String>),
    /// `*`
    AllColumns,
}

/// A column that a COPY reads or writes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CopyColumn {
    pub name: String,
    pub ty: Type,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Header {
    Absent,
    Present,
    Match,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    Utf8,
    Latin1,
    Win1252,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verbosity {
    Silent,
    Default,
    Verbose,
}

/// `ON_ERROR ignore`, with the options that refine it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ignore {
    pub limit: Option<u64>,
    pub verbosity: Verbosity,
}

/// The columns that an option names.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Selection {
    Named(Vec<String>),
    All,
}

/// A consistent set of options. The delimiter, quote and escape are ASCII.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CopyOptions {
    pub(crate) format: CopyFormat,
    pub(crate) delimiter: u8,
    pub(crate) quote: u8,
    pub(crate) escape: u8,
    pub(crate) null: String,
    pub(crate) default: Option<String>,
    pub(crate) header: Header,
    pub(crate) encoding: Encoding,
    pub(crate) force_quote: Option<Selection>,
    pub(crate) force_not_null: Option<Selection>,
    pub(crate) force_null: Option<Selection>,
    pub(crate) ignore: Option<Ignore>,
}

/// The options as they were written, before defaults and before they are checked against each other.
#[derive(Default)]
struct Written {
    format: Option<CopyFormat>,
    delimiter: Option<String>,
    quote: Option<String>,
    escape: Option<String>,
    null: Option<String>,
    default: Option<String>,
    header: Option<Header>,
    encoding: Option<Encoding>,
    freeze: Option<bool>,
    force_quote: Option<Selection>,
    force_not_null: Option<Selection>,
    force_null: Option<Selection>,
    ignores: Option<bool>,
    log_verbosity: Option<Verbosity>,
    reject_limit: Option<u64>,
}

impl CopyOptions {
    /// Checks options under their lower-case names of `COPY ... WITH (...)`. The old syntax's `CSV` and `BINARY` are
    /// values of `format`.
    pub fn new(direction: Direction, options: &[(String, OptionValue)]) -> Result<Self> {
        let mut written = Written::default();
        for (name, value) in options {
            written.add(name, value, direction)?;
        }
        written.check(direction)
    }

    pub fn format(&self) -> CopyFormat {
        self.format
    }
}

impl Written {
    fn add(&mut self, name: &str, value: &OptionValue, direction: Direction) -> Result<()> {
        match name {
            "format" => set(&mut self.format, format(&text(name, value)?)),
            "delimiter" => set(&mut self.delimiter, text(name, value)),
            "quote" => set(&mut self.quote, text(name, value)),
            "escape" => set(&mut self.escape, text(name, value)),
            "null" => set(&mut self.null, text(name, value)),
            "default" => set(&mut self.default, text(name, value)),
            "header" => set(&mut self.header, header(value, direction)),
            "encoding" => set(&mut self.encoding, encoding(&text(name, value)?)),
            "freeze" => set(&mut self.freeze, boolean(value).ok_or_else(|| syntax("freeze requires a Boolean value"))),
            "force_quote" => set(&mut self.force_quote, selection(name, value)),
            "force_not_null" => set(&mut self.force_not_null, selection(name, value)),
            "force_null" => set(&mut self.force_null, selection(name, value)),
            "on_error" => set(&mut self.ignores, ignores(&text(name, value)?, direction)),
            "log_verbosity" => set(&mut self.log_verbosity, log_verbosity(&text(name, value)?)),
            "reject_limit" => set(&mut self.reject_limit, reject_limit(&text(name, value)?)),
            _ => Err(syntax(format!("option \"{name}\" not recognized"))),
        }
    }

    fn check(self, direction: Direction) -> Result<CopyOptions> {
        let format = self.format.unwrap_or(CopyFormat::Text);
        let csv = format == CopyFormat::Csv;
        let header = self.header.unwrap_or(Header::Absent);
        if format == CopyFormat::Binary {
            for (name, value) in [("DELIMITER", &self.delimiter), ("NULL", &self.null), ("DEFAULT", &self.default)] {
                ensure(value.is_none(), || syntax(format!("cannot specify {name} in BINARY mode")))?;
            }
            ensure(header == Header::Absent, || refused("cannot specify HEADER in BINARY mode"))?;
        }

        let delimiter = one_byte("delimiter", self.delimiter.as_deref(), if csv { b',' } else { b'\t' })?;
        ensure(!matches!(delimiter, b'\r' | b'\n'), || invalid("COPY delimiter cannot be newline or carriage return"))?;
        let null = self.null.unwrap_or_else(|| if csv { "" } else { "\\N" }.to_owned());
        for (name, marker) in [("null", Some(&null)), ("default", self.default.as_ref())] {
            ensure(marker.is_none_or(|marker| !marker.contains(['\r', '\n'])), || {
                invalid(format!("COPY {name} representation cannot use newline or carriage return"))
            })?;
        }
        // After a backslash these mean something else, so such a delimiter could not be escaped.
        ensure(csv || !matches!(delimiter, b'\\' | b'.' | b'a'..=b'z' | b'0'..=b'9'), || {
            invalid(format!("COPY delimiter cannot be \"{}\"", char::from(delimiter)))
        })?;

        let needs_csv = |name: &str| refused(format!("COPY {name} requires CSV mode"));
        ensure(csv || self.quote.is_none(), || needs_csv("QUOTE"))?;
        let quote = one_byte("quote", self.quote.as_deref(), b'"')?;
        ensure(!csv || quote != delimiter, || invalid("COPY delimiter and quote must be different"))?;
        ensure(csv || self.escape.is_none(), || needs_csv("ESCAPE"))?;
        let escape = one_byte("escape", self.escape.as_deref(), quote)?;
        ensure(![quote, escape].iter().any(|byte| matches!(byte, b'\r' | b'\n')), || {
            refused("COPY quote and escape cannot be newline or carriage return")
        })?;

        ensure(csv || self.force_quote.is_none(), || needs_csv("FORCE_QUOTE"))?;
        ensure(direction == Direction::To || self.force_quote.is_none(), || {
            refused("COPY FORCE_QUOTE cannot be used with COPY FROM")
        })?;
        for (name, selection) in [("FORCE_NOT_NULL", &self.force_not_null), ("FORCE_NULL", &self.force_null)] {
            ensure(csv || selection.is_none(), || needs_csv(name))?;
            ensure(direction == Direction::From || selection.is_none(), || invalid(only_from(name)))?;
        }

        let check_marker = |name: &str, marker: &str, error: fn(String) -> Error| {
            ensure(!marker.as_bytes().contains(&delimiter), || {
                error(format!("COPY delimiter character must not appear in the {name} specification"))
            })?;
            ensure(!csv || !marker.as_bytes().contains(&quote), || {
                error(format!("CSV quote character must not appear in the {name} specification"))
            })
        };
        check_marker("NULL", &null, invalid)?;
        // FREEZE spares PostgreSQL a later vacuum. Rows here never need one, so there is nothing more to do for it.
        ensure(direction == Direction::From || self.freeze != Some(true), || invalid(only_from("FREEZE")))?;
        if let Some(default) = &self.default {
            ensure(direction == Direction::From, || refused(only_from("DEFAULT")))?;
            check_marker("DEFAULT", default, refused)?;
            ensure(*default != null, || refused("NULL specification and DEFAULT specification cannot be the same"))?;
        }
        let ignores = self.ignores == Some(true);
        ensure(!ignores || format != CopyFormat::Binary, || syntax("only ON_ERROR STOP is allowed in BINARY mode"))?;
        ensure(ignores || self.reject_limit.is_none(), || {
            invalid("COPY REJECT_LIMIT requires ON_ERROR to be set to IGNORE")
        })?;

        Ok(CopyOptions {
            format,
            delimiter,
            quote,
            escape,
            null,
            default: self.default,
            header,
            encoding: self.encoding.unwrap_or(Encoding::Utf8),
            force_quote: self.force_quote,
            force_not_null: self.force_not_null,
            force_null: self.force_null,
            ignore: ignores.then_some(Ignore {
                limit: self.reject_limit,
                verbosity: self.log_verbosity.unwrap_or(Verbosity::Default),
            }),
        })
    }
}

/// For each of `columns`, whether the option called `name` selects it.
pub(crate) fn selected(name: &str, selection: Option<&Selection>, columns: &[CopyColumn]) -> Result<Vec<bool>> {
    let mut flags = vec![selection == Some(&Selection::All); columns.len()];
    if let Some(Selection::Named(names)) = selection {
        for wanted in names {
            let position = columns.iter().position(|column| column.name == *wanted).ok_or_else(|| {
                Error::new(
                    SqlState::InvalidColumnReference,
                    format!("{name} column \"{wanted}\" not referenced by COPY"),
                )
            })?;
            ensure(!flags[position], || {
                Error::new(SqlState::DuplicateColumn, format!("column \"{wanted}\" specified more than once"))
            })?;
            flags[position] = true;
        }
    }
    Ok(flags)
}

fn set<T>(option: &mut Option<T>, value: Result<T>) -> Result<()> {
    ensure(option.is_none(), || syntax("conflicting or redundant options"))?;
    *option = Some(value?);
    Ok(())
}

fn text(name: &str, value: &OptionValue) -> Result<String> {
    match value {
        OptionValue::Text(text) => Ok(text.clone()),
        OptionValue::AllColumns => Ok("*".to_owned()),
        OptionValue::Columns(names) => Ok(names.join(".")),
        OptionValue::Absent => Err(syntax(format!("{name} requires a parameter"))),
    }
}

fn boolean(value: &OptionValue) -> Option<bool> {
    match value {
        OptionValue::Absent => Some(true),
        OptionValue::Text(text) => match text.to_ascii_lowercase().as_str() {
            "true" | "on" | "1" => Some(true),
            "false" | "off" | "0" => Some(false),
            _ => None,
        },
        OptionValue::Columns(_) | OptionValue::AllColumns => None,
    }
}

fn format(name: &str) -> Result<CopyFormat> {
    match name {
        "text" => Ok(CopyFormat::Text),
        "csv" => Ok(CopyFormat::Csv),
        "binary" => Ok(CopyFormat::Binary),
        _ => Err(invalid(format!("COPY format \"{name}\" not recognized"))),
    }
}

fn header(value: &OptionValue, direction: Direction) -> Result<Header> {
    match (boolean(value), value) {
        (Some(true), _) => Ok(Header::Present),
        (Some(false), _) => Ok(Header::Absent),
        (None, OptionValue::Text(text)) if text.eq_ignore_ascii_case("match") => match direction {
            Direction::From => Ok(Header::Match),
            Direction::To => Err(refused(format!("cannot use \"{text}\" with HEADER in COPY TO"))),
        },
        _ => Err(syntax("header requires a Boolean value or \"match\"")),
    }
}

fn encoding(name: &str) -> Result<Encoding> {
    let letters: String = name.chars().filter(char::is_ascii_alphanumeric).map(|c| c.to_ascii_lowercase()).collect();
    const FAMILIES: &[&str] = &[
        "latin", "iso8859", "win", "euc", "koi8", "sjis", "shiftjis", "big5", "gb", "uhc", "johab", "sqlascii", "mule",
    ];
    match letters.as_str() {
        "utf8" | "unicode" => Ok(Encoding::Utf8),
        "latin1" | "iso88591" => Ok(Encoding::Latin1),
        "win1252" | "windows1252" => Ok(Encoding::Win1252),
        _ if FAMILIES.iter().any(|family| letters.starts_with(family)) => {
            Err(refused(format!("COPY encoding \"{name}\" is not supported")).hint("Use UTF8, LATIN1 or WIN1252."))
        }
        _ => Err(invalid("argument to option \"encoding\" must be a valid encoding name")),
    }
}

fn selection(name: &str, value: &OptionValue) -> Result<Selection> {
    match value {
        OptionValue::Columns(names) => Ok(Selection::Named(names.clone())),
        OptionValue::AllColumns => Ok(Selection::All),
        _ => Err(invalid(format!("argument to option \"{name}\" must be a list of column names"))),
    }
}

fn ignores(action: &str, direction: Direction) -> Result<bool> {
    ensure(direction == Direction::From, || invalid(only_from("ON_ERROR")))?;
    match action.to_ascii_lowercase().as_str() {
        "stop" => Ok(false),
        "ignore" => Ok(true),
        _ => Err(invalid(format!("COPY ON_ERROR \"{action}\" not recognized"))),
    }
}

fn log_verbosity(level: &str) -> Result<Verbosity> {
    match level.to_ascii_lowercase().as_str() {
        "silent" => Ok(Verbosity::Silent),
        "default" => Ok(Verbosity::Default),
        "verbose" => Ok(Verbosity::Verbose),
        _ => Err(invalid(format!("COPY LOG_VERBOSITY \"{level}\" not recognized"))),
    }
}

fn reject_limit(text: &str) -> Result<u64> {
    match parse_text(text, Type::Int8, &Style::default())? {
        Value::Int(limit @ 1..) => Ok(limit.unsigned_abs()),
        _ => Err(invalid(format!("REJECT_LIMIT ({text}) must be greater than zero"))),
    }
}

fn one_byte(name: &str, text: Option<&str>, default: u8) -> Result<u8> {
    match text.map(str::as_bytes) {
        None => Ok(default),
        Some([byte]) => Ok(*byte),
        Some(_) => Err(refused(format!("COPY {name} must be a single one-byte character"))),
    }
}

fn ensure(holds: bool, error: impl FnOnce() -> Error) -> Result<()> {
    if holds { Ok(()) } else { Err(error()) }
}

fn only_from(name: &str) -> String {
    format!("COPY {name} cannot be used with COPY TO")
}

fn syntax(message: impl Into<String>) -> Error {
    Error::new(SqlState::SyntaxError, message.into())
}

fn invalid(message: impl Into<String>) -> Error {
    Error::new(SqlState::InvalidParameterValue, message.into())
}

fn refused(message: impl Into<String>) -> Error {
    Error::new(SqlState::FeatureNotSupported, message.into())
}
