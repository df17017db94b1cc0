//! The values that a setting takes.

use std::sync::Arc;
use std::time::Duration;

use fulmar_functions::Optimization;
use fulmar_types::{Error, Result, SqlState, parse_bool};

use super::parse::{MEMORY_UNITS, TIME_UNITS};
use super::{Authority, Values, parse};

const MAX_LABEL_BYTES: usize = 256;
const MIN_MEMORY_KB: i32 = 64;

#[derive(Clone, Copy)]
pub struct Setting {
    pub name: &'static str,
    pub default: &'static str,
    pub rule: Rule,
    pub description: &'static str,
    /// Whether the client is told of each change.
    pub is_reported: bool,
    /// Whether SHOW ALL and `pg_settings` have it.
    pub is_listed: bool,
}

/// A rule's function stores the value where the engine reads it. [`moot`] marks a setting that every value honours.
#[derive(Clone, Copy)]
pub enum Rule {
    /// A fact about the server.
    Fixed,
    /// PostgreSQL has other values, which we cannot honour.
    Only,
    OnlyFlag,
    Flag(fn(&mut Values, bool)),
    Switch(Optimization),
    Timeout(fn(&mut Values, Option<Duration>)),
    Isolation(fn(&mut Values, fulmar_binder::Isolation)),
    /// Any short text. The empty one means none.
    Label(fn(&mut Values, Option<Arc<str>>)),
    /// The function gets the word's index.
    Choice(&'static [&'static str], fn(&mut Values, usize)),
    /// The values that we honour, of the many that PostgreSQL has.
    AnyOf(&'static [&'static str]),
    /// Between these bounds.
    Integer(i32, i32, fn(&mut Values, i32)),
    /// No less than this. Moot, as is the next.
    Real(f64),
    Memory,
    /// In kilobytes, from none.
    Size(fn(&mut Values, u32)),
    ApplicationName,
    DateStyle,
    Encoding,
    Role,
    SearchPath,
    SessionUser,
    TextSearch,
    TimeZone,
}

pub fn moot<T>(_: &mut Values, _: T) {}

/// How `pg_settings` describes a rule.
#[derive(Default)]
pub struct Form {
    pub kind: &'static str,
    /// The last is that of its numbers.
    pub units: parse::Units,
    pub bounds: Option<(String, String)>,
    pub choices: Option<&'static [&'static str]>,
}

impl Setting {
    /// Checks `text`, stores its meaning in `values`, and returns it as SHOW prints it.
    pub fn accept(&self, text: &str, values: &mut Values, authority: Authority<'_>) -> Result<String> {
        let name = self.name;
        let invalid = || parse::invalid(name, text);
        let refused = |honoured: &[&str]| {
            Error::unsupported(format_args!("the value \"{text}\" for parameter \"{name}\""))
                .hint(format!("Available values: {}.", honoured.join(", ")))
        };
        let find = |words: &[&str], text: &str| words.iter().position(|word| word.eq_ignore_ascii_case(text));
        Ok(match self.rule {
            Rule::Fixed => {
                let message = format!("parameter \"{name}\" cannot be changed");
                return Err(Error::new(SqlState::CantChangeRuntimeParam, message));
            }
            Rule::Only if text == self.default => text.to_owned(),
            Rule::OnlyFlag if parse::flag_name(parse::flag(name, text)?) == self.default => self.default.to_owned(),
            Rule::Only | Rule::OnlyFlag => return Err(refused(&[&format!("\"{}\"", self.default)])),
            Rule::AnyOf(words) => words[find(words, text).ok_or_else(|| refused(words))?].to_owned(),
            Rule::Flag(store) => {
                let on = parse::flag(name, text)?;
                store(values, on);
                parse::flag_name(on).to_owned()
            }
            Rule::Switch(optimization) => {
                let on = parse::flag(name, text)?;
                values.switches.set(optimization, on);
                parse::flag_name(on).to_owned()
            }
            Rule::Timeout(store) => {
                let millis = parse::quantity(name, text, TIME_UNITS, 0)?;
                store(values, (millis > 0).then(|| Duration::from_millis(millis)));
                parse::quantity_name(millis, TIME_UNITS)
            }
            Rule::Isolation(store) => {
                let level = parse::isolation(name, text)?;
                store(values, level);
                parse::isolation_name(level).to_owned()
            }
            Rule::Label(_) if text.len() > MAX_LABEL_BYTES => {
                let message = format!("parameter \"{name}\" is longer than {MAX_LABEL_BYTES} bytes");
                return Err(Error::new(SqlState::InvalidParameterValue, message));
            }
            Rule::Label(store) => {
                store(values, (!text.is_empty()).then(|| text.into()));
                text.to_owned()
            }
            Rule::Choice(words, store) => {
                let text = if text.eq_ignore_ascii_case("debug") { "debug2" } else { text };
                let index = find(words, text).or_else(|| find(words, parse::flag_name(parse_bool(text)?)));
                let index = index.ok_or_else(|| invalid().hint(format!("Available values: {}.", words.join(", "))))?;
                store(values, index);
                words[index].to_owned()
            }
            Rule::Integer(min, max, store) => {
                let number = parse::integer(name, text, min..=max)?;
                store(values, number);
                number.to_string()
            }
            Rule::Real(min) => parse::number(text).filter(|&number| number >= min).ok_or_else(invalid)?.to_string(),
            Rule::Memory => {
                parse::quantity_name(parse::quantity(name, text, MEMORY_UNITS, MIN_MEMORY_KB)?, MEMORY_UNITS)
            }
            Rule::Size(store) => {
                let kilobytes = parse::quantity(name, text, MEMORY_UNITS, 0)?;
                store(values, kilobytes as u32);
                parse::quantity_name(kilobytes, MEMORY_UNITS)
            }
            Rule::ApplicationName => parse::application_name(text),
            Rule::DateStyle => parse::date_style(text, &mut values.style).ok_or_else(invalid)?,
            Rule::Encoding => parse::encoding(text).ok_or_else(|| refused(&["UTF8", "SQL_ASCII"]))?.to_owned(),
            Rule::Role => authority.set_role(text, values).map(|()| text.to_owned())?,
            Rule::SessionUser => authority.set_session_user(text, values).map(|()| text.to_owned())?,
            Rule::SearchPath => {
                values.path = parse::search_path(text)?.into();
                text.to_owned()
            }
            Rule::TextSearch => find(&["simple", self.default], text)
                .map(|_| self.default.to_owned())
                .ok_or_else(|| refused(&["simple"]))?,
            Rule::TimeZone => {
                values.style.zone = parse::time_zone(text).ok_or_else(invalid)?;
                values.style.zone.name().to_owned()
            }
        })
    }

    pub fn form(&self) -> Form {
        let of_kind = |kind| Form { kind, ..Form::default() };
        let integer =
            |min: i32, max: i32| Form { bounds: Some((min.to_string(), max.to_string())), ..of_kind("integer") };
        let choice = |words| Form { choices: Some(words), ..of_kind("enum") };
        match self.rule {
            Rule::Flag(_) | Rule::Switch(_) | Rule::OnlyFlag => of_kind("bool"),
            Rule::Fixed if matches!(self.default, "on" | "off") => of_kind("bool"),
            Rule::Fixed | Rule::Only => self.default.parse().map_or(of_kind("string"), |only| integer(only, only)),
            Rule::Timeout(_) => Form { units: TIME_UNITS, ..integer(0, i32::MAX) },
            Rule::Memory => Form { units: MEMORY_UNITS, ..integer(MIN_MEMORY_KB, i32::MAX) },
            Rule::Size(_) => Form { units: MEMORY_UNITS, ..integer(0, i32::MAX) },
            Rule::Integer(min, max, _) => integer(min, max),
            Rule::Real(min) => Form { bounds: Some((min.to_string(), "1.79769e+308".into())), ..of_kind("real") },
            Rule::Isolation(_) => choice(&["repeatable read", "read committed", "read uncommitted"]),
            Rule::Choice(words, _) => choice(words),
            _ => of_kind("string"),
        }
    }
}
