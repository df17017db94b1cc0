//! Names of objects, types and functions as they are written in a string, such as one cast to `regclass`.

use std::ops::RangeInclusive;

use fulmar_types::datetime::IntervalModifier;
use fulmar_types::{Error, Result, SqlState, Type, clip_name};

/// The parts of a name such as `public."Orders"`, folded and unquoted.
pub(super) fn dotted_name(text: &str) -> Result<Vec<String>> {
    let mut reader = Reader(text);
    let parts = reader.dotted(|c| c == '.' || c.is_ascii_whitespace()).filter(|_| reader.at_end());
    parts.ok_or_else(|| Error::new(SqlState::InvalidName, "invalid name syntax"))
}

/// `name(type, …)`.
pub(super) fn signature(text: &str) -> Result<(Vec<String>, Vec<TypeSpelling>)> {
    let invalid = |problem| Error::new(SqlState::InvalidTextRepresentation, problem);
    let mut reader = Reader(text);
    let name = reader.dotted(|c| matches!(c, '.' | '(') || c.is_ascii_whitespace());
    let name = name.filter(|_| reader.eat("(")).ok_or_else(|| invalid("expected a left parenthesis"))?;
    let mut types = Vec::new();
    while !reader.eat(")") {
        if reader.at_end() {
            return Err(invalid("expected a right parenthesis"));
        }
        let is_separated = types.is_empty() || reader.eat(",");
        types.push(reader.type_name().filter(|_| is_separated).ok_or_else(|| invalid("improper type name"))?);
    }
    if reader.at_end() { Ok((name, types)) } else { Err(invalid("expected a right parenthesis")) }
}

pub(super) struct TypeSpelling {
    /// One that SQL spells with keywords is in `pg_catalog`, under its name there.
    pub name: Vec<String>,
    pub modifiers: Vec<i32>,
    /// Such as `day to second`.
    interval_fields: Option<String>,
    pub is_array: bool,
}

impl TypeSpelling {
    pub fn read(text: &str) -> Result<Self> {
        let mut reader = Reader(text);
        let ty = reader.type_name().filter(|_| reader.at_end());
        ty.ok_or_else(|| Error::new(SqlState::SyntaxError, format!("invalid type name \"{text}\"")))
    }

    /// `atttypmod`, if the name means `ty`.
    pub fn modifier(&self, ty: Type) -> Result<i32> {
        const PRECISIONS: RangeInclusive<i32> = 1..=1000;
        const LENGTHS: RangeInclusive<i32> = 1..=10 << 20;
        let digits = |digits: i32| digits.min(MAX_FRACTION_DIGITS);
        let interval = |digits| Type::Interval(IntervalModifier::new(self.interval_fields.as_deref(), digits));
        let modified = match (ty, &self.modifiers[..]) {
            (Type::Interval(_), []) => interval(None),
            (_, []) => ty,
            _ if ty.with_modifier(*LENGTHS.end()) == ty && !ty.is_interval() => {
                let message = format!("type modifier is not allowed for type \"{}\"", ty.name());
                return Err(Error::new(SqlState::SyntaxError, message));
            }
            (Type::Interval(_), &[given @ (0..)]) => interval(Some(digits(given) as u8)),
            (Type::Numeric(_), &[precision]) if PRECISIONS.contains(&precision) => {
                Type::Numeric(Some((precision as u16, 0)))
            }
            (Type::Numeric(_), &[precision, scale @ -1000..=1000]) if PRECISIONS.contains(&precision) => {
                Type::Numeric(Some((precision as u16, scale as i16)))
            }
            (Type::Varchar(_), &[length]) if LENGTHS.contains(&length) => Type::Varchar(Some(length as u32)),
            (Type::Char(_), &[length]) if LENGTHS.contains(&length) => Type::Char(Some(length as u32)),
            (_, &[given @ (0..)]) if ty.category() == b'D' => ty.with_modifier(digits(given)),
            _ => return Err(Error::new(SqlState::InvalidParameterValue, "invalid type modifier")),
        };
        Ok(modified.modifier())
    }
}

/// The longest of those that start alike comes first.
#[rustfmt::skip]
const KEYWORD_TYPES: &[(&str, &str)] = &[
    ("bigint", "int8"), ("boolean", "bool"), ("char varying", "varchar"), ("char", "bpchar"),
    ("character varying", "varchar"), ("character", "bpchar"), ("dec", "numeric"), ("decimal", "numeric"),
    ("double precision", "float8"), ("float", "float"), ("int", "int4"), ("integer", "int4"), ("interval", "interval"),
    ("national character varying", "varchar"), ("national character", "bpchar"), ("nchar varying", "varchar"),
    ("nchar", "bpchar"), ("numeric", "numeric"), ("real", "float4"), ("smallint", "int2"), ("time", "time"),
    ("timestamp", "timestamp"), ("varchar", "varchar"),
];

const INTERVAL_WORDS: [&str; 7] = ["year", "month", "day", "hour", "minute", "second", "to"];
const MAX_FRACTION_DIGITS: i32 = 6;
const FLOAT4_BITS: i32 = 24;

/// What is left of a text.
#[derive(Clone, Copy)]
struct Reader<'t>(&'t str);

fn ends_word(c: char) -> bool {
    c.is_ascii() && !c.is_ascii_alphanumeric() && !matches!(c, '_' | '$')
}

impl Reader<'_> {
    fn at_end(self) -> bool {
        self.0.trim_ascii_start().is_empty()
    }

    /// Takes all the words or marks of `phrase`, or none.
    fn eat(&mut self, phrase: &str) -> bool {
        let rest = phrase.split(' ').try_fold(self.0, |text, word| {
            let (head, rest) = text.trim_ascii_start().split_at_checked(word.len())?;
            let is_whole = word.starts_with(ends_word) || rest.chars().next().is_none_or(ends_word);
            (head.eq_ignore_ascii_case(word) && is_whole).then_some(rest)
        });
        self.0 = rest.unwrap_or(self.0);
        rest.is_some()
    }

    fn identifier(&mut self, ends: fn(char) -> bool) -> Option<String> {
        let (mut text, mut name) = (self.0.trim_ascii_start(), String::new());
        if text.starts_with('"') {
            // A doubled quote ends one quoted run and starts the next.
            while let Some(quoted) = text.strip_prefix('"') {
                let run;
                (run, text) = quoted.split_once('"')?;
                name.push_str(run);
                name.extend(text.starts_with('"').then_some('"'));
            }
        } else {
            let word;
            (word, text) = text.split_at(text.find(ends).unwrap_or(text.len()));
            name = Some(word).filter(|word| !word.is_empty())?.to_ascii_lowercase();
        }
        self.0 = text;
        Some(clip_name(&name).to_owned())
    }

    fn dotted(&mut self, ends: fn(char) -> bool) -> Option<Vec<String>> {
        let mut parts = vec![self.identifier(ends)?];
        while self.eat(".") {
            parts.push(self.identifier(ends)?);
        }
        Some(parts)
    }

    fn integer(&mut self) -> Option<i32> {
        let sign = if self.eat("-") { -1 } else { 1 };
        Some(sign * self.identifier(ends_word)?.parse::<i32>().ok()?)
    }

    fn modifiers(&mut self) -> Option<Vec<i32>> {
        let mut modifiers = Vec::new();
        while self.eat(if modifiers.is_empty() { "(" } else { "," }) {
            modifiers.push(self.integer()?);
        }
        (modifiers.is_empty() || self.eat(")")).then_some(modifiers)
    }

    fn type_name(&mut self) -> Option<TypeSpelling> {
        let keyword = KEYWORD_TYPES.iter().find(|(phrase, _)| self.eat(phrase)).map(|(_, name)| *name);
        let written = if keyword.is_none() { self.dotted(ends_word)? } else { Vec::new() };
        let field = || INTERVAL_WORDS.into_iter().find(|word| keyword == Some("interval") && self.eat(word));
        let interval_fields = Some(std::iter::from_fn(field).collect::<Vec<_>>().join(" ")).filter(|it| !it.is_empty());
        let mut modifiers = self.modifiers()?;
        let keyword = keyword.map(|name| match name {
            "float" if modifiers.pop().is_some_and(|bits| bits <= FLOAT4_BITS) => "float4",
            "float" => "float8",
            "time" | "timestamp" if self.eat("without time zone") => name,
            "time" if self.eat("with time zone") => "timetz",
            "timestamp" if self.eat("with time zone") => "timestamptz",
            _ => name,
        });
        if keyword == Some("bpchar") && modifiers.is_empty() {
            modifiers.push(1);
        }
        let mut is_array = self.eat("array");
        while self.eat("[") {
            is_array = self.eat("]") || (self.integer().is_some() && self.eat("]"));
            is_array.then_some(())?;
        }
        let name = keyword.map_or(written, |name| vec!["pg_catalog".into(), name.into()]);
        Some(TypeSpelling { name, modifiers, interval_fields, is_array })
    }
}
